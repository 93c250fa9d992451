"""Addition, pooling, mean and softmax."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jacl
from tests.support import arrays, reference
from tests.support.arrays import assert_close, assert_same

FLOATS = st.sampled_from([np.float32, np.float16, jnp.bfloat16])


def broadcastable(random, shape):
    return tuple(length if random.random() < 0.7 else 1 for length in shape[random.integers(len(shape)) :])


@given(arrays.RANDOM, arrays.shapes(most=7), arrays.STORAGE, arrays.ACTIVATIONS)
def test_quantized_add(random, shape, dtype, activation):
    a, b = (arrays.quantized(random, broadcastable(random, shape), dtype) for _ in range(2))
    output = arrays.quantization(random, dtype) if random.random() < 0.8 else None
    actual = jacl.add(a, b, config=jacl.ElementwiseConfig(output=output, activation=activation, profile="litert"))
    assert actual.quantization == (output or a.quantization)
    assert_same(actual, reference.add(a, b, output or a.quantization, activation))


@given(arrays.RANDOM, arrays.shapes(), FLOATS, arrays.ACTIVATIONS)
def test_float_add(random, shape, dtype, activation):
    a, b = (random.normal(0, 4, broadcastable(random, shape)).astype(dtype) for _ in range(2))
    expected = (a.astype(np.float64) + b.astype(np.float64)).clip(*reference.ACTIVATIONS[activation])
    assert_close(jacl.add(a, b, config=jacl.ElementwiseConfig(activation=activation)), expected, dtype)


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


def test_a_mean_over_several_axes_does_not_saturate_on_the_way():
    """ACL's does: the first column's mean is beyond the output's range."""
    x = jacl.QuantizedArray(np.uint8([[70, 0, 0, 0, 0, 0, 0]] * 7), jacl.Quantization(1.0))
    assert jacl.mean(x, config=jacl.ReduceConfig(output=jacl.Quantization(0.125))).values == 80


def test_pooling_is_global_by_default():
    x = np.arange(24, dtype=np.float32).reshape(3, 4, 2)
    assert_same(jacl.pool2d(x), x.max((0, 1), keepdims=True))


def some_axes(random, shape):
    return tuple(axis for axis in range(-len(shape), 0) if random.random() < 0.6)


@given(arrays.RANDOM, arrays.shapes(most=8), arrays.STORAGE, st.booleans())
def test_quantized_mean(random, shape, dtype, keepdims):
    x, axes = arrays.quantized(random, shape, dtype), some_axes(random, shape)
    output = arrays.quantization(random, dtype) if random.random() < 0.7 else None
    actual = jacl.mean(x, config=jacl.ReduceConfig(axis=axes, keepdims=keepdims, output=output, profile="litert"))
    assert_same(actual, reference.mean(x, axes, keepdims, output or x.quantization))


@given(arrays.RANDOM, arrays.shapes(most=8), FLOATS, st.booleans())
def test_float_mean(random, shape, dtype, keepdims):
    x, axes = random.normal(size=shape).astype(dtype), some_axes(random, shape)
    actual = jacl.mean(x, config=jacl.ReduceConfig(axis=axes, keepdims=keepdims))
    assert_close(actual, x.astype(np.float64).mean(axes, keepdims=keepdims), dtype)


@given(arrays.RANDOM, arrays.shapes(1, 3, most=30), arrays.BYTES, st.sampled_from([1.0, 0.3, 5.0]))
def test_quantized_softmax_is_the_real_one_rounded(random, shape, dtype, beta):
    """Its exact bytes are compared with LiteRT's in the tests of one-operator models."""
    x, axis = arrays.quantized(random, shape, dtype), int(random.integers(len(shape)))
    actual = jacl.softmax(x, config=jacl.SoftmaxConfig(beta=beta, axis=axis))
    assert actual.quantization == jacl.Quantization(1 / 256, np.iinfo(dtype).min)
    steps = 256 * reference.softmax(reference.centred(x) * x.quantization.scale * beta, axis)
    np.testing.assert_allclose(reference.centred(actual), np.minimum(steps, 255), rtol=0, atol=0.505)


@pytest.mark.parametrize(("classes", "steps"), [(256, 1), (511, 1), (513, 0), (1001, 0), (4096, 0), (8193, 0)])
@pytest.mark.parametrize("profile", ["acl", "litert", "xnnpack"])
def test_softmax_of_equal_logits_is_the_nearest_uniform_answer(classes, steps, profile):
    x = jacl.QuantizedArray(np.full((1, classes), 3, np.uint8), jacl.Quantization(0.1))
    assert_same(jacl.softmax(x, config=jacl.SoftmaxConfig(profile=profile)), np.full((1, classes), steps, np.uint8))


@given(arrays.RANDOM, arrays.shapes(1, 3, most=30), FLOATS)
def test_float_softmax(random, shape, dtype):
    x, axis = random.normal(0, 30, shape).astype(dtype), int(random.integers(len(shape)))
    actual = jacl.softmax(x, config=jacl.SoftmaxConfig(beta=0.5, axis=axis))
    assert_close(actual, reference.softmax(0.5 * x.astype(np.float64), axis), dtype)
