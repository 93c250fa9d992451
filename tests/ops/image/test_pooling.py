"""Pooling."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jacl
from tests.support import arrays, reference
from tests.support.arrays import assert_close, assert_same

FLOATS = st.sampled_from([np.float32, np.float16, jnp.bfloat16])


@st.composite
def pools(draw):
    """(NHWC shape, config), such that every window covers some of the image."""
    window = draw(st.tuples(st.integers(1, 4), st.integers(1, 4)))
    stride = draw(st.tuples(st.integers(1, 3), st.integers(1, 3)))
    ceil_mode = draw(st.booleans()) and all(s <= k for s, k in zip(stride, window, strict=True))
    sides = [
        st.tuples(st.integers(0, k - 1), st.integers(0, k - (s if ceil_mode else 1)))
        for k, s in zip(window, stride, strict=True)
    ]
    config = jacl.Pool2dConfig(
        kind=draw(st.sampled_from(["max", "average"])),
        window=window,
        stride=stride,
        padding=draw(st.one_of(st.sampled_from(["valid", "same"]), st.tuples(*sides))),
        ceil_mode=ceil_mode,
        count_padding=draw(st.booleans()),
        layout=draw(st.sampled_from(["NHWC", "NCHW"])),
        activation=draw(arrays.ACTIVATIONS),
    )
    return (2, *(k + draw(st.integers(0, 5)) for k in window), 3), config


def in_layout(values, config):
    return values.transpose(0, 3, 1, 2) if config.layout == "NCHW" else values


@given(arrays.RANDOM, pools(), arrays.STORAGE)
def test_quantized_pool(random, pool, dtype):
    shape, config = pool
    x = arrays.quantized(random, shape, dtype)
    pooled = reference.pool(x.values.astype(np.int64), config) - x.quantization.zero_point
    actual = jacl.pool2d(jacl.QuantizedArray(in_layout(x.values, config), x.quantization), config=config)
    assert_same(actual, in_layout(reference.store(pooled, x.quantization, dtype, config.activation), config))


@given(arrays.RANDOM, pools(), FLOATS)
def test_float_pool(random, pool, dtype):
    shape, config = pool
    x = random.normal(0, 4, shape).astype(dtype)
    expected = reference.pool(x.astype(np.float64), config).clip(*reference.ACTIVATIONS[config.activation])
    assert_close(jacl.pool2d(in_layout(x, config), config=config), in_layout(expected, config), dtype)


def test_pooling_is_global_by_default():
    x = np.arange(24, dtype=np.float32).reshape(3, 4, 2)
    assert_same(jacl.pool2d(x), x.max((0, 1), keepdims=True))


@pytest.mark.parametrize("backend", ["auto", "xla"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.float32, np.float16])
def test_unpooling_keeps_the_largest_of_a_repeated_index(dtype, backend):
    """The lowest value is kept too, although it lies below the zero that fills the other cells."""
    is_float = np.dtype(dtype).kind == "f"
    lowest, zero = (-np.inf, 0) if is_float else (np.iinfo(dtype).min, 100 * (dtype != np.int16))
    values, indices = np.array([lowest, lowest, 3, 9, 5, 7, 7], dtype), np.int32([1, 1, 2, 2, 2, -1, 4])
    x = (
        values.reshape(1, 7, 1)
        if is_float
        else jacl.QuantizedArray(values.reshape(1, 7, 1), jacl.Quantization(1, zero))
    )
    with jacl.use_backend(backend):
        y = jacl.max_unpool2d(x, indices.reshape(1, 7, 1), config=jacl.UnpoolConfig(size=(1, 4)))
    assert_same(y, np.array([zero, lowest, 9, zero], dtype).reshape(1, 4, 1))
