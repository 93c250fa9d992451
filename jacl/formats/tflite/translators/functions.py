"""Elementwise functions of plain values, complex numbers and StableHLO's arithmetic."""

import functools

import numpy as np

from jacl.arithmetic.rules.fake_quantization import nudged_range
from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.core.quantization import Quantization
from jacl.formats.tflite import value_checks
from jacl.formats.tflite.translation import FLOAT, Translation, Unsupported, translates
from jacl.graph.ir import Value
from jacl.ops.elementwise import binary, logic, plain
from jacl.ops.linear.fourier import fft2d
from jacl.ops.movement.dilate import dilate
from jacl.ops.movement.indexing import strided_slice
from jacl.ops.quantization.bitcast import bitcast
from jacl.ops.quantization.cast import cast
from jacl.ops.quantization.conversion import QuantizeConfig, dequantize, quantize
from jacl.ops.reduction.reduce import reduce_sum

_INTEGERS = ("int8", "int16", "int32")


def _on_stored_values(node: Translation, operator: Operator, count: int) -> Value:
    return node.call(operator, *(node.input(position).with_quantization(None) for position in range(count)))


def _wrapping(node: Translation, operator: Operator) -> Value:
    a, b = (node.input(position).with_quantization(None) for position in (0, 1))
    return node.call(operator, a, b, overflow="wrap" if a.spec.dtype.kind in "iu" else "saturate")


for _name, _operator, _count, _kinds in (
    ("ATAN2", plain.atan2, 2, FLOAT),
    ("SIGN", plain.sign, 1, (*FLOAT, "int32")),
    ("BITWISE_XOR", logic.bitwise_xor, 2, (*_INTEGERS, "uint8")),
    ("RIGHT_SHIFT", plain.shift_right, 2, (*_INTEGERS, "uint8")),
    ("STABLEHLO_SHIFT_LEFT", plain.shift_left, 2, _INTEGERS),
    ("STABLEHLO_AND", logic.bitwise_and, 2, (*_INTEGERS, "bool")),
    ("REAL", plain.real_part, 1, ("complex64",)),
    ("IMAG", plain.imaginary_part, 1, ("complex64",)),
    ("COMPLEX_ABS", plain.complex_abs, 1, ("complex64",)),
):
    translates(_name, _kinds)(functools.partial(_on_stored_values, operator=_operator, count=_count))

for _name in ("add", "multiply", "maximum", "minimum"):
    translates(f"STABLEHLO_{_name.upper()}", (*FLOAT, *_INTEGERS))(
        functools.partial(_wrapping, operator=getattr(binary, _name))
    )


@translates("FLOOR_MOD", (*FLOAT, *_INTEGERS, "int64"))
def _floor_mod(node: Translation) -> Value:
    divisor = node.input(1) if dtypes.is_float(node.spec(1).dtype) else value_checks.divisor(node, 1)
    return node.call(plain.floor_mod, node.input(0).with_quantization(None), divisor.with_quantization(None))


@translates("BITCAST", (*FLOAT, *_INTEGERS, "uint8"))
def _bitcast(node: Translation) -> Value:
    declared = node.workspace.graph.tensors[node.layer.outputs[0]].dtype if node.layer.outputs else None
    if node.tensor(0).dtype != node.spec(0).dtype.name or declared != node.output.dtype.name:
        raise Unsupported("jacl holds its input or its result in another width: for int64, load the model with x64 on")
    return node.call(bitcast, node.input(0).with_quantization(None), dtype=node.output.dtype)


@translates("BUCKETIZE", (*FLOAT, "int32", "int64"))
def _bucketize(node: Translation) -> Value:
    """A value's bucket is the number of boundaries that it has reached."""
    dtype = dtypes.accumulator(node.spec(0).dtype)
    values = node.reshaped(node.call(cast, node.input(0), dtype=dtype), (*node.spec(0).shape, 1))
    is_below = node.call(logic.less, values, node.builder.constant(node.option("Boundaries").astype(dtype)))
    reached = node.call(cast, node.call(logic.logical_not, is_below), dtype=np.int32)
    return node.call(reduce_sum, reached, axis=-1)


@translates("FAKE_QUANT", FLOAT)
def _fake_quant(node: Translation) -> Value:
    low, high, bits = node.option("Min"), node.option("Max"), node.option("NumBits")
    if node.option("NarrowRange", False) or not 1 <= bits <= 16 or not -np.inf < low < high < np.inf:
        raise Unsupported("it must have a finite range that is not narrow, and from 1 to 16 bits")
    low, high, scale = nudged_range(low, high, bits)
    start, size, reciprocal = (node.builder.constant(np.asarray(number)) for number in (low, scale, 1 / scale))
    shifted = node.call(binary.subtract, node.input(0), start, activation=(0, high - low))
    real, ties_away = node.call(binary.multiply, shifted, reciprocal), QuantizeConfig(profile="litert")
    steps = node.builder.call(quantize, real, quantization=Quantization(1.0), dtype=np.uint16, config=ties_away)
    return node.call(binary.add, node.call(binary.multiply, node.call(dequantize, steps), size), start)


@translates("RFFT2D", FLOAT)
def _rfft_2d(node: Translation) -> Value:
    """The input is cropped or padded to the transform's lengths. Of the last axis, half is redundant."""
    x, lengths = node.spec(0), node.integers(1, (2,))
    if x.ndim < 2 or min(lengths) < 1:
        raise Unsupported(f"its input is {x}, and its lengths are {lengths}")
    widths = [(0, wanted - length) for wanted, length in zip((*x.shape[:-2], *lengths), x.shape, strict=True)]
    spectrum = node.call(fft2d, node.call(dilate, node.input(0), strides=[1] * x.ndim, widths=widths))
    return node.call(strided_slice, spectrum, stops=[*[None] * (x.ndim - 1), lengths[1] // 2 + 1])
