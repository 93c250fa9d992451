"""One valid quantized call and one valid float call of every operator, for the contract tests."""

import numpy as np

import jacl
from tests.support import arrays

_RANDOM = np.random.default_rng(0)
OUTPUT = jacl.Quantization(0.5, -3)


def quantized(*shape, dtype=np.int8, axis=None):
    array = arrays.quantized(_RANDOM, shape, dtype, axis)
    return (
        array
        if axis is not None
        else jacl.QuantizedArray(array.values, jacl.Quantization(0.04, 0 if dtype == np.int16 else 5))
    )


def floats(*shape):
    return _RANDOM.normal(size=shape).astype(np.float32)


def integers(*shape, dtype=np.int32):
    return _RANDOM.integers(0, 127, shape).astype(dtype)


def fixed(*shape):
    return jacl.QuantizedArray(integers(*shape, dtype=np.int8) // 8, jacl.FixedPoint(4))


def call(operator, *arguments, static=None, **fields):
    return operator, arguments, {**(static or {}), "config": operator.config_type(**fields)}


_TARGET = {"quantization": OUTPUT, "dtype": np.int8}

CALLS = {
    "add": call(jacl.add, quantized(2, 3), quantized(3), output=OUTPUT),
    "add float": call(jacl.add, floats(2, 3), floats(3), activation="relu"),
    "conv2d": call(jacl.conv2d, quantized(2, 5, 5, 3), quantized(4, 3, 3, 3, axis=0), integers(4), output=OUTPUT),
    "conv2d 16x8": call(
        jacl.conv2d, quantized(2, 3, 3, 2, dtype=np.int16), quantized(4, 2, 2, 2), output=jacl.Quantization(9)
    ),
    "conv2d fixed": call(jacl.conv2d, fixed(2, 4, 4, 2), fixed(3, 3, 3, 2), fixed(3), padding=1),
    "conv2d float": call(jacl.conv2d, floats(2, 5, 5, 3), floats(4, 3, 3, 3), floats(4), padding="same"),
    "depthwise_conv2d": call(
        jacl.depthwise_conv2d, quantized(2, 5, 5, 3), quantized(3, 3, 6), padding=1, output=OUTPUT
    ),
    "depthwise_conv2d float": call(jacl.depthwise_conv2d, floats(2, 5, 5, 3), floats(3, 3, 3), stride=2),
    "dequantize": call(jacl.dequantize, quantized(2, 3, axis=1)),
    "fully_connected": call(
        jacl.fully_connected, quantized(2, 7), quantized(3, 7), integers(3), output=OUTPUT, profile="litert"
    ),
    "fully_connected float": call(jacl.fully_connected, floats(2, 7), floats(3, 7), floats(3)),
    "gemmlowp": call(
        jacl.gemmlowp, integers(2, 7, dtype=np.uint8), integers(7, 3, dtype=np.int8), a_offset=-9, b_offset=4
    ),
    "matmul": call(jacl.matmul, quantized(2, 2, 7), quantized(1, 7, 3), output=OUTPUT),
    "matmul float": call(jacl.matmul, floats(2, 7), floats(7, 3)),
    "mean": call(jacl.mean, quantized(2, 5), axis=1, output=OUTPUT),
    "mean float": call(jacl.mean, floats(2, 5), axis=1),
    "offset_contribution": call(jacl.offset_contribution, integers(2, 4, 3), integers(3), depth=5, a_offset=2),
    "output_stage": call(jacl.output_stage, integers(2, 3), integers(3), multiplier=2**30, shift=1, dtype=np.int8),
    "output_stage float": call(jacl.output_stage, floats(2, 3), floats(3)),
    "pad": call(jacl.pad, quantized(2, 3), widths=[(0, 0), (1, 2)]),
    "pad float": call(jacl.pad, floats(2, 3), widths=[(0, 0), (1, 2)], mode="reflect"),
    "pool2d": call(jacl.pool2d, quantized(2, 5, 5, 3), kind="average", window=2, padding="same"),
    "pool2d float": call(jacl.pool2d, floats(2, 5, 5, 3), window=2),
    "quantize": call(jacl.quantize, floats(2, 3), static=_TARGET),
    "requantize": call(jacl.requantize, quantized(2, 3), static=_TARGET),
    "reshape": call(jacl.reshape, quantized(2, 6), shape=(-1, 3, 2)),
    "softmax": call(jacl.softmax, quantized(2, 9)),
    "softmax float": call(jacl.softmax, floats(2, 9)),
    "vector_to_tensor": call(jacl.vector_to_tensor, quantized(2, 12), height=2, width=3),
}
