"""Operators that put values in computed places: scatters, segment reductions, diagonals and one-hot codes."""

import functools
import math

import numpy as np

from jacl.core import dtypes
from jacl.formats.tflite import value_checks
from jacl.formats.tflite.tensor_lists import LIST_UPDATE
from jacl.formats.tflite.translation import BYTES, FLOAT, NUMBERS, Translation, Unsupported, require_short, translates
from jacl.formats.tflite.translators.movement import broadcast
from jacl.graph.ir import Value
from jacl.ops.elementwise.logic import equal, select
from jacl.ops.movement.creation import arange
from jacl.ops.movement.pad import pad
from jacl.ops.movement.updating import dynamic_update_slice, scatter_nd
from jacl.ops.quantization.cast import cast

_SEGMENTED = (*FLOAT, "int32")


def filled(node: Translation, shape: list[int], dtype: np.dtype, value: float = 0) -> Value:
    """Return a plain array that holds one value."""
    return broadcast(node, node.builder.constant(np.array(value, dtype)), shape)


def positions(node: Translation, length: int, trailing_axes: int = 0) -> Value:
    """Return the int32 values from 0 to `length`, in front of some axes of length 1."""
    return node.reshaped(node.call(arange, stop=length, dtype=np.int32), (length, *[1] * trailing_axes))


def as_int32(node: Translation, indices: Value) -> Value:
    """Return integers of any width as plain int32, saturated."""
    if indices.spec.dtype.kind not in "iu":
        raise Unsupported(f"its indices are {indices.spec}, but they must be integers")
    plain = indices.with_quantization(None)
    return plain if plain.spec.dtype == dtypes.INT32 else node.call(cast, plain, dtype=np.int32)


@translates("SCATTER_ND", (*BYTES, "int32", "int64", "bool"))
def _scatter_nd(node: Translation) -> Value:
    """Updates of one place add up. Other places hold a stored zero, whatever the zero point."""
    updates = node.input(1).with_quantization(None)
    zeros = filled(node, node.lengths(2, node.output.shape), updates.spec.dtype)
    indices = value_checks.coordinates(node, 0, zeros.spec.shape)
    return node.call(scatter_nd, zeros, indices, updates, kind="max" if zeros.spec.dtype == bool else "sum")


@translates("SPARSE_TO_DENSE", (*BYTES, "int32", "int64"))
def _sparse_to_dense(node: Translation) -> Value:
    shape = node.lengths(1, node.output.shape)
    if node.spec(0).ndim == 2:
        indices = value_checks.coordinates(node, 0, shape)
    else:
        indices = node.reshaped(value_checks.indices(node, 0, math.prod(shape[:1])), (-1, 1))
    default = broadcast(node, node.reshaped(node.stored(3), ()), shape)
    return node.call(scatter_nd, default, indices, broadcast(node, node.stored(2), [indices.spec.shape[0]]))


def reduce_segments(node: Translation, values: Value, ids: Value, count: int, kind: str) -> Value:
    """Reduce the slices of `values` that have the same id. An empty segment holds the reduction's finite identity."""
    dtype = values.spec.dtype
    if dtype.kind not in "if":
        raise Unsupported(f"its values are {values.spec}, but they must be floats or signed integers")
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    identity = {"sum": 0, "prod": 1, "min": limits.max, "max": limits.min}[kind]
    start = filled(node, [count, *values.spec.shape[ids.spec.ndim :]], dtype, identity)
    return node.call(scatter_nd, start, node.reshaped(ids, (*ids.spec.shape, 1)), values, kind=kind)


def _unsorted_segments(node: Translation, kind: str) -> Value:
    (count,) = node.lengths(2, node.output.shape[:1]) if node.spec(2).ndim else [node.integers(2, ())]
    ids = value_checks.input_within(node, 1, f"an id lies beyond its {count} segments", high=count - 1)
    return reduce_segments(node, node.input(0), ids, count, kind)


for _kind in ("sum", "prod", "min", "max"):
    translates(f"UNSORTED_SEGMENT_{_kind.upper()}", _SEGMENTED)(functools.partial(_unsorted_segments, kind=_kind))


@translates("SEGMENT_SUM", _SEGMENTED)
def _segment_sum(node: Translation) -> Value:
    """The last id gives the number of segments, so the ids must be constant."""
    return reduce_segments(node, node.input(0), node.input(1), max(node.integers(1), default=-1) + 1, "sum")


@translates("DYNAMIC_UPDATE_SLICE", (*FLOAT, "int8", "int16", "int32", "int64", "bool", "float16"))
def _dynamic_update_slice(node: Translation) -> Value:
    starts, shape = node.input(2), node.spec(0).shape
    if node.option(LIST_UPDATE, False):  # The slices that it stands for do not move their starts inside.
        first, last = (0, *[-1] * len(shape[1:])), (shape[0] - 1, *shape[1:])
        starts = value_checks.input_within(node, 2, "it writes beyond the end of a list", first, last)
    return node.call(dynamic_update_slice, node.stored(0), node.stored(1), starts)


@translates("ONE_HOT", (*BYTES, "int32", "int64", "bool"))
def _one_hot(node: Translation) -> Value:
    shape, axis = node.spec(0).shape, node.option("Axis", 0)
    axis = len(shape) if axis == -1 else axis
    if not 0 <= axis <= len(shape):
        raise Unsupported(f"its axis is {axis}, but its indices are {node.spec(0)}")
    indices = node.reshaped(as_int32(node, node.input(0)), (*shape[:axis], 1, *shape[axis:]))
    is_hot = node.call(equal, indices, positions(node, node.integers(1, ()), len(shape) - axis))
    return node.call(select, is_hot, node.reshaped(node.stored(2), ()), node.reshaped(node.stored(3), ()))


def _with_diagonal(node: Translation, diagonal: Value, others: Value, rows: int, columns: int) -> Value:
    require_short("its matrix", rows, columns)
    *batch, length = diagonal.spec.shape
    padded = node.call(pad, diagonal, widths=[*[(0, 0)] * len(batch), (0, rows - length)])
    is_diagonal = node.call(equal, positions(node, rows, 1), positions(node, columns))
    return node.call(select, is_diagonal, node.reshaped(padded, (*batch, rows, 1)), others)


@translates("MATRIX_DIAG", NUMBERS)
def _matrix_diag(node: Translation) -> Value:
    """The other places hold a stored zero, whatever the zero point."""
    diagonal = node.input(0).with_quantization(None)
    if diagonal.spec.ndim == 0:
        raise Unsupported("its input is a scalar")
    length = diagonal.spec.shape[-1]
    return _with_diagonal(node, diagonal, filled(node, [], diagonal.spec.dtype), length, length)


@translates("MATRIX_SET_DIAG", NUMBERS)
def _matrix_set_diag(node: Translation) -> Value:
    shape = node.spec(0).shape
    if len(shape) < 2 or math.prod(node.spec(1).shape) != math.prod(shape[:-2]) * min(shape[-2:]):
        raise Unsupported(f"its diagonal ({node.spec(1)}) does not suit its input ({node.spec(0)})")
    diagonal = node.reshaped(node.stored(1), (*shape[:-2], min(shape[-2:])))
    return _with_diagonal(node, diagonal, node.stored(0), *shape[-2:])
