"""Operators that work along axes."""

import functools

from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.formats.tflite.translation import BYTES, FLOAT, NUMBERS, REAL, Translation, Unsupported, translates
from jacl.graph.ir import Value
from jacl.ops.normalization.norms import l2_normalize
from jacl.ops.reduction import reduce
from jacl.ops.reduction.softmax import log_softmax, softmax
from jacl.ops.reduction.wide_softmax import wide_softmax
from jacl.profiles import profile_named


def _reduce(node: Translation, operator: Operator) -> Value:
    rank = node.spec(0).ndim
    axes = sorted({axis + rank if -rank <= axis < 0 else axis for axis in node.integers(1)}) if rank else []
    copies = node.oddities.product_copies_single_factor
    if operator is reduce.reduce_prod and copies and _are_single(node.spec(0).shape, axes):
        operator = reduce.reduce_max
    x = node.stored(0) if operator in (reduce.reduce_min, reduce.reduce_max) else node.input(0)
    return node.call(operator, x, axis=axes, keepdims=node.option("KeepDims", False), **node.rounding)


def _are_single(shape: tuple[int, ...], axes: list[int]) -> bool:
    return all(length == 1 for axis, length in enumerate(shape) if axis in axes)


def _find(node: Translation, operator: Operator) -> Value:
    axis, (along_last, along_others) = node.integers(1, ()), node.runtime.oddities.nan_in_search
    nan = along_last if axis in (-1, node.spec(0).ndim - 1) else along_others
    return node.call(operator, node.input(0), axis=axis, dtype=node.output.dtype, nan=nan)


for _name, _translate, _operator, _kinds in (
    ("MEAN", _reduce, reduce.mean, NUMBERS),
    ("SUM", _reduce, reduce.reduce_sum, NUMBERS),
    ("REDUCE_PROD", _reduce, reduce.reduce_prod, (*FLOAT, "int8", "int16", "int32")),
    ("REDUCE_MAX", _reduce, reduce.reduce_max, NUMBERS),
    ("REDUCE_MIN", _reduce, reduce.reduce_min, NUMBERS),
    ("REDUCE_ANY", _reduce, reduce.reduce_max, ("bool",)),
    ("REDUCE_ALL", _reduce, reduce.reduce_min, ("bool",)),
    ("ARG_MAX", _find, reduce.argmax, (*BYTES, "int32")),
    ("ARG_MIN", _find, reduce.argmin, (*BYTES, "int32")),
):
    translates(_name, _kinds)(functools.partial(_translate, operator=_operator))


@translates("SOFTMAX", REAL)
def _softmax(node: Translation) -> Value:
    if node.spec(0).dtype.itemsize == 1 and node.output.dtype.itemsize == 2:
        return node.call(wide_softmax, node.input(0), beta=node.option("Beta"), **node.rounding)
    reads_output = profile_named(node.profile).softmax_reads_output and node.output.dtype in dtypes.BYTES
    output = node.output.quantization if reads_output and not node.objection else None
    return node.call(softmax, node.input(0), beta=node.option("Beta"), profile=node.profile, output=output)


@translates("LOG_SOFTMAX", BYTES)
def _log_softmax(node: Translation) -> Value:
    return node.call(log_softmax, node.input(0), profile=node.profile)


@translates("L2_NORMALIZATION", BYTES)
def _l2_normalization(node: Translation) -> Value:
    if node.activation is not None:
        raise Unsupported("a fused activation is not supported")
    return node.call(l2_normalize, node.input(0))
