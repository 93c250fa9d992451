"""Random arrays that favour extreme values, and exact comparison."""

import chex
import jax
import numpy as np
from hypothesis import strategies as st

import jacl

BYTES = st.sampled_from([np.int8, np.uint8])
STORAGE = st.sampled_from([np.int8, np.uint8, np.int16])
PROFILES = st.sampled_from(["acl", "litert", "tflite-micro", "xnnpack"])
ACTIVATIONS = st.sampled_from([None, "relu", "relu6", "relu_n1_to_1"])
RANDOM = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def shapes(min_rank=1, max_rank=4, most=5):
    return st.lists(st.integers(1, most), min_size=min_rank, max_size=max_rank).map(tuple)


def integers(random, shape, dtype):
    """Uniform values, of which a random share is moved to the dtype's limits."""
    info = np.iinfo(dtype)
    values = random.integers(info.min, info.max, shape, dtype, endpoint=True)
    limits = random.choice(np.array([info.min, info.max], dtype), shape)
    return np.where(random.random(shape) < random.choice([0, 0.1, 0.9]), limits, values)


def floats(random, shape, dtype):
    """Normal values, of which a random share is replaced by zeros, infinities and NaNs of both signs."""
    specials = random.choice([0, np.inf, np.nan][: random.integers(1, 4)], shape)
    specials = np.copysign(specials, random.choice([-1, 1], shape))
    is_special = random.random(shape) < random.choice([0, 0.002, 0.1, 0.9])
    return np.where(is_special, specials, random.normal(random.choice([0, -5]), 1, shape)).astype(dtype)


def accumulators(random, shape):
    """int32 values of every magnitude."""
    return np.asarray(integers(random, shape, np.int32) >> random.integers(0, 31, shape, np.int32))


def zero_point(random, dtype):
    return 0 if dtype == np.int16 else int(integers(random, (), dtype))


def scale(random, low=-8, high=0, shape=()):
    """Powers of two make ties frequent; other scales fill the multiplier's bits."""
    exponents = random.uniform(low, high, shape)
    return np.float32(2.0 ** (np.round(exponents) if random.random() < 0.3 else exponents))


def quantization(random, dtype, low=-8, high=0):
    return jacl.Quantization(scale(random, low, high), zero_point(random, dtype))


def quantized(random, shape, dtype, axis=None):
    """A QuantizedArray, with a scale for each index of `axis` if that is given."""
    if axis is None:
        return jacl.QuantizedArray(integers(random, shape, dtype), quantization(random, dtype))
    zero_points = integers(random, shape[axis], dtype) if random.random() < 0.3 else zero_point(random, dtype)
    per_channel = jacl.Quantization(scale(random, -6, -3, shape[axis]), zero_points, axis)
    return jacl.QuantizedArray(integers(random, shape, dtype), per_channel)


def layer_output(random, x, w, depth):
    """An output quantization under which most results are not saturated."""
    typical = x.quantization.scale * np.max(w.quantization.scale) * 100 * np.sqrt(depth)
    return jacl.Quantization(2.0 ** np.round(np.log2(typical)) * scale(random, -2, 2), zero_point(random, x.dtype))


def layer_bias(random, outputs, x_dtype):
    """None, small biases, or biases so large that sums wrap."""
    kind = random.choice(["none", "small", "any"])
    if kind == "none":
        return None
    bias = random.integers(-9999, 9999, outputs, np.int32) if kind == "small" else accumulators(random, outputs)
    return bias.astype(np.int64) << 4 if x_dtype == np.int16 and random.random() < 0.5 else bias


def assert_same(actual, expected):
    """Equal shape, dtype and values."""
    values = actual.values if isinstance(actual, jacl.QuantizedArray) else actual
    np.testing.assert_array_equal(np.asarray(values), expected, strict=True)


def assert_agree(actual, expected):
    """Two ways to run one call give the same structure, the same integers, and nearly the same floats."""
    chex.assert_trees_all_equal_structs(actual, expected)
    chex.assert_trees_all_equal_shapes_and_dtypes(actual, expected)
    for first, second in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        tolerance = 1e-5 * (first.dtype.kind in "fc")
        np.testing.assert_allclose(first, second, rtol=tolerance, atol=tolerance)


def assert_close(actual, expected, dtype):
    """Within the rounding of float32 sums, and of one final rounding to `dtype`."""
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    relative = {"float32": 2e-6, "float16": 2**-11, "bfloat16": 2**-8}[np.dtype(dtype).name]
    np.testing.assert_allclose(np.asarray(actual, np.float64), expected, rtol=relative, atol=3e-5)
