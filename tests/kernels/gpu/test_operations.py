"""Softmax, resize and argmax, against the live runtimes and NumPy."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from tests.kernels.gpu.layers import Chooser
from tests.support import arrays
from tests.support.arrays import assert_same
from tests.support.tflite import RandomModel
from tests.support.tflite.random_model import BUILDERS
from tests.support.tflite.runtimes import run_in
from tests.support.tiers import tiered

LENGTHS = [1, 2, 10, 16, 33, 100, 256, 510, 1001, 1024]


def check_batch(content, x, profile):
    model, batch = jacl.load_tflite(content, profile=profile), np.concatenate([x, x[:, ::-1] // 2, x // 7])
    expected = [y for (y,) in run_in(profile, content, [[sample[None]] for sample in batch], model)]
    assert_same(model(batch), np.concatenate(expected))


@pytest.mark.parametrize("length", tiered(LENGTHS, 0, lambda length: length in (33, 256)))
def test_softmax_equals_litert(length, gpu):
    writer = RandomModel(length, (np.int8, np.uint8)[LENGTHS.index(length) % 2])
    x = writer.input((1, 37, length), writer.quantization(writer.scale(-3, 0) if length > 500 else writer.scale(-9, 0)))
    content, (values,) = writer.done("SOFTMAX", [x], writer.output((2**-8, np.iinfo(writer.dtype).min)), beta=1.0)
    assert_same(jacl.load_tflite(content)(values), run_in("litert", content, [[values]], None)[0][0])
    assert gpu.kernels == ["Softmax"]


@pytest.mark.parametrize("length", tiered(LENGTHS, 0, lambda length: length == 100))
@pytest.mark.parametrize("profile", ["acl", "litert"])
def test_softmax_equals_the_portable_path(profile, length, gpu):
    """ACL does not run here, and LiteRT aborts on long rows of equal values."""
    random, dtype = np.random.default_rng(length), (np.int8, np.uint8)[length % 2]
    values = arrays.integers(random, (5000 if gpu.is_real else 100, length), dtype)
    values[:50] >>= np.arange(50, dtype=dtype)[:, None] % 9
    x, config = jacl.QuantizedArray(values, jacl.Quantization(0.03)), jacl.SoftmaxConfig(profile=profile)
    with jacl.use_backend("xla"):
        expected = np.asarray(jacl.softmax(x, config=config).values)
    assert_same(jacl.softmax(x, config=config), expected)
    assert gpu.kernels == ["Softmax"]


@pytest.mark.parametrize("length", tiered(LENGTHS, 0, lambda length: length == 100))
def test_int16_softmax_equals_the_portable_path(length, gpu):
    values = (
        arrays.integers(np.random.default_rng(length), (40, length), np.int16)
        >> np.arange(40, dtype=np.int16)[:, None] % 16
    )
    x = jacl.QuantizedArray(values, jacl.Quantization(2e-4))
    with jacl.use_backend("xla"):
        expected = np.asarray(jacl.softmax(x).values)
    assert_same(jacl.softmax(x), expected)
    assert gpu.kernels == ["Softmax"]


@pytest.mark.parametrize("length", tiered(LENGTHS, 0, lambda length: length in (33, 100)))
def test_float64_softmax(length, gpu):
    x = np.random.default_rng(length).normal(size=(7, length)) * np.array([0, 1, 1, 1, 30, 400, 1e300])[:, None]
    x[2, 0], x[3, -1] = -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        shifted = 0.5 * x - 0.5 * x.max(-1, keepdims=True)
    totals, config = np.exp(shifted).sum(-1, keepdims=True), jacl.SoftmaxConfig(beta=0.5)
    with jax.enable_x64(True):
        np.testing.assert_allclose(jacl.softmax(x, config=config), np.exp(shifted) / totals, rtol=4e-15, atol=1e-320)
        np.testing.assert_allclose(jacl.log_softmax(x, config=config), shifted - np.log(totals), rtol=1e-15, atol=1e-15)
    assert gpu.kernels == ["Float64Softmax"] * 2


COLUMNS = [((2, 9, 8, 24), (1, 2)), ((700, 5), 0), ((1, 3, 65, 2, 7), 2), ((70, 130, 64), 1), ((8192, 1), 0)]


@pytest.mark.parametrize("case", tiered(COLUMNS, 0, lambda case: len(case[0]) > 3))
@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16, np.float64])
def test_sums_down_columns(dtype, case, gpu):
    shape, axis = case
    x, config = np.random.default_rng(0).uniform(-1, 2, shape).astype(dtype), jacl.ReduceConfig(axis=axis)
    wide, tolerance = x.astype(np.longdouble), float(jnp.finfo(dtype).eps) * (1 if x.itemsize == 2 else 8)
    sums = {
        jacl.reduce_sum: wide.sum(axis),
        jacl.mean: wide.mean(axis),
        jacl.reduce_sum_of_squares: (wide**2).sum(axis),
    }
    for operator, expected in sums.items():
        with jax.enable_x64(dtype == np.float64):
            np.testing.assert_allclose(np.asarray(operator(x, config=config), np.float64), expected, rtol=tolerance)
    assert gpu.kernels == ["ReduceColumns"] * 3


@pytest.mark.parametrize("case", tiered(COLUMNS, 0, lambda case: len(case[0]) > 3))
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64])
def test_extremes_down_columns(dtype, case, gpu):
    shape, axis = case
    x, config = np.random.default_rng(0).normal(size=shape).astype(dtype), jacl.ReduceConfig(axis=axis, keepdims=True)
    x.flat[-1] = np.nan
    with jax.enable_x64(dtype == np.float64):
        np.testing.assert_array_equal(jacl.reduce_min(x, config=config), x.min(axis, keepdims=True), strict=True)
        np.testing.assert_array_equal(jacl.reduce_max(x, config=config), x.max(axis, keepdims=True), strict=True)
    assert gpu.kernels == ["ReduceColumns"] * 2


IMAGES = [(2, 9, 8, 24), (35, 20, 5), (70, 13, 10, 64), (1, 64, 128, 1)]


@pytest.mark.parametrize("shape", tiered(IMAGES, 0, lambda shape: shape == IMAGES[0]))
@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16, np.float64])
def test_instance_norm(dtype, shape, gpu):
    """The values lie far from zero, and a NaN stays in its own channel of its own image."""
    x = np.random.default_rng(0).normal(20, 2, shape).astype(dtype)
    x.flat[-1] = np.nan
    centred = x.astype(np.longdouble) - x.astype(np.longdouble).mean((-3, -2), keepdims=True)
    expected = 1.5 * centred / np.sqrt((centred**2).mean((-3, -2), keepdims=True) + 0.125) - 0.25
    with jax.enable_x64(dtype == np.float64):
        actual = jacl.instance_norm(x, config=jacl.InstanceNormConfig(gamma=1.5, beta=-0.25, epsilon=0.125))
    epsilon = float(jnp.finfo(dtype).eps)
    rounding_of_mean = 64 * min(epsilon, 2**-23)
    np.testing.assert_allclose(np.asarray(actual, np.float64), expected, rtol=epsilon, atol=rounding_of_mean)
    assert gpu.kernels == ["StandardizeColumns"]


def test_columns_under_vmap(gpu):
    x = np.random.default_rng(0).normal(size=(3, 2, 100, 6)).astype(np.float32)
    means = jax.vmap(lambda x: jacl.mean(x, config=jacl.ReduceConfig(axis=1)))(x)
    np.testing.assert_allclose(means, x.mean(2, np.float64), atol=1e-7)
    assert gpu.kernels == ["ReduceColumns"]


RESIZES = [
    (seed, kind, profile) for seed in range(6) for kind in ("int8", "uint8") for profile in ("litert", "xnnpack")
]


@pytest.mark.parametrize("case", tiered(RESIZES, 0, lambda case: case[::2] == (0, "litert")))
def test_a_bilinear_resize_equals_its_runtime(case, gpu):
    seed, kind, profile = case
    content, (x,) = BUILDERS["RESIZE_BILINEAR"](RandomModel(seed, kind))
    check_batch(content, x, profile)
    assert gpu.kernels == ["Bilinear"]


@pytest.mark.parametrize("length", tiered([1, 3, 21, 64, 160], 0, lambda length: length == 21))
@pytest.mark.parametrize(("name", "dtype"), [("argmax", np.uint8), ("argmin", np.int8)])
def test_the_first_extreme_value_is_found(name, dtype, length, gpu):
    x = arrays.integers(np.random.default_rng(length), (3, 45, length), dtype) | 0x3F
    assert_same(getattr(jacl, name)(x), getattr(x, name)(-1).astype(np.int32))
    assert_same(jax.vmap(getattr(jacl, name))(x), getattr(x, name)(-1).astype(np.int32))
    assert gpu.kernels == ["ArgExtreme"] * 2


@pytest.mark.parametrize("seed", tiered(range(8), 0, lambda seed: seed < 2))
def test_max_pooling(seed, gpu):
    pick = Chooser("pool", seed)
    x, size, stride = pick.image((2, 9, 8, pick(4, 24, 32))), pick(2, 3, 5), pick(1, 2, 3)
    config = jacl.Pool2dConfig(window=size, stride=stride, padding=size // 2)
    padded = np.pad(np.asarray(x.values, int), [(0, 0), *[(size // 2,) * 2] * 2, (0, 0)], constant_values=-999)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]
    assert_same(jacl.pool2d(x, config=config), windows.max((4, 5)).astype(x.dtype))
    config = dataclasses.replace(config, output=jacl.Quantization(x.quantization.scale * 0.7, 9), activation="relu")
    with jacl.use_backend("xla"):
        expected = np.asarray(jacl.pool2d(x, config=config).values)
    assert_same(jacl.pool2d(x, config=config), expected)
    assert gpu.kernels == ["MaxPool"] * 2


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ["min", "max"])
def test_extremes_keep_a_nan_on_the_card(name, axis, dtype, card):
    x = np.random.default_rng(0).normal(size=(70, 9000)).astype(dtype)
    x[[0, 33, 69], [8999, 0, 4100]] = np.nan
    actual = getattr(jacl, f"reduce_{name}")(x, config=jacl.ReduceConfig(axis=axis))
    np.testing.assert_array_equal(np.asarray(actual, float), getattr(x.astype(float), name)(axis))
