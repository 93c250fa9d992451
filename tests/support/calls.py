"""Short ways to write a call and its arrays."""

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
