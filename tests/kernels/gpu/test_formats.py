"""Floats and fixed point on the GPU's kernels, and every block of the kernel for Hopper, against NumPy."""

import dataclasses
import os

import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import (
    product_conditions,
    resident_convolution,
    scalar_convolution,
    warpgroup_convolution,
    wide_depthwise,
)
from tests.kernels.gpu.layers import Chooser
from tests.support import arrays, reference
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

SEEDS = range(int(os.environ.get("JACL_SEEDS", "16")))
BLOCKS = warpgroup_convolution._BLOCKS[1]


def window(pick):
    size = pick((1, 1), (3, 3), (3, 3), (5, 5), (2, 3))
    return size, {"stride": pick(1, 1, 2, 3), "padding": pick("same", "valid"), "activation": pick(None, "relu")}


def wide_window(pick):
    return pick((3, 3), (5, 5), (4, 3)), window(pick)[1]


def check_float_layer(pick, dtype, channels, outputs, groups=1, windows=window):
    """One value is not finite, and must reach only its own windows."""
    (size, fields), random = windows(pick), pick.random
    x = random.normal(size=(2, pick.between(5, 12), pick.between(5, 12), groups * channels)).astype(dtype)
    w, bias = (random.normal(size=shape).astype(dtype) for shape in ((outputs, *size, channels), outputs))
    x.flat[random.integers(x.size)] = pick(np.inf, np.nan)
    config = jacl.Conv2dConfig(groups=groups, **fields)
    with np.errstate(invalid="ignore"):
        expected = reference.convolve(*(array.astype(np.float64) for array in (x, w, bias)), config)
    expected = np.maximum(expected, 0) if config.activation else expected
    layout = pick("NHWC", "NCHW")
    order, config = ["NHWC".index(axis) for axis in layout], dataclasses.replace(config, layout=layout)
    actual = np.asarray(jacl.conv2d(x.transpose(order), w.transpose(order), bias, config=config), np.float64)
    expected = expected.transpose(order)
    np.testing.assert_allclose(actual, expected, rtol=float(jnp.finfo(dtype).eps), atol=1e-5 * np.sqrt(w[0].size))


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 2))
@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_half_floats_are_summed_in_float32(dtype, seed, gpu):
    pick = Chooser(np.dtype(dtype).name, seed)
    check_float_layer(pick, dtype, pick(1, 3, 4, 10, 16, 40, 104), pick(1, 3, 8, 24, 70), windows=wide_window)
    assert gpu.kernels in (["DirectGemm"], ["StagedGemm"])


@pytest.mark.parametrize("seed", tiered(SEEDS[:6], 0, lambda seed: seed < 1))
@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32])
def test_depthwise_floats(dtype, seed, gpu, monkeypatch):
    pick = Chooser(np.dtype(dtype).name, seed)
    monkeypatch.setattr(wide_depthwise, "_ENOUGH_THREADS", pick(1, 1, 40, 2**16))
    channels = pick(3, 8, 22)

    def dilated(pick):
        return pick((3, 3), (5, 7), (2, 1)), window(pick)[1] | {"padding": "same", "dilation": pick(1, 1, 2)}

    check_float_layer(pick, dtype, 1, channels * pick(1, 1, 2), groups=channels, windows=dilated)
    assert gpu.kernels == ["WideDepthwise"]


@pytest.fixture(params=tiered(BLOCKS, 0, lambda block: block[1] == 128), ids=str)
def block(request, monkeypatch):
    kind = warpgroup_convolution.WarpgroupGemm
    for_planes = {1: request.param, 3: (request.param[0], min(request.param[1], 128), 2 + (request.param[1] < 96))}
    monkeypatch.setattr(kind, "choose", lambda *sizes: kind(*sizes[:3], *for_planes[sizes[2]]))
    return request.param


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32])
def test_warpgroups_multiply_floats(dtype, block, hopper):
    pick = Chooser(np.dtype(dtype).name, block[1] + block[0])
    check_float_layer(pick, dtype, pick(256, 264), pick(32, 70, 300), windows=wide_window)
    assert hopper.kernels[-1] == "WarpgroupGemm"


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 2))
def test_float32_takes_any_number_of_channels(seed, hopper):
    pick = Chooser("float32", seed)
    check_float_layer(pick, np.float32, pick(30, 32, 42), pick(32, 33), windows=wide_window)
    assert hopper.kernels[-1] == "WarpgroupGemm"


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 2))
def test_floats_without_tensor_cores(seed, gpu, monkeypatch):
    pick = Chooser("scalar", seed)
    monkeypatch.setattr(product_conditions, "few_patches", lambda call: "too many")
    monkeypatch.setattr(scalar_convolution, "_ENOUGH_BLOCKS", pick(1, 256))
    groups, dtype = pick((1, np.float32), (3, np.float32), (2, np.float16))
    outputs = pick(1, 7, 32, 70) if groups == 1 else groups * pick(4, 12, 64)
    check_float_layer(pick, dtype, pick(1 if groups == 1 else 2, 3, 13), outputs, groups, wide_window)
    assert gpu.kernels == ["ScalarGemm"]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    "form", [(1, 32, 32, 1, 3), (32, 8, 16, 1, 7), (32, 32, 64, 1, 5), (32, 32, 12, 2, 5)], ids=str
)
def test_a_nan_reaches_only_its_own_windows_on_the_card(form, dtype):
    batch, channels, outputs, groups, size = form
    x, w = np.ones((batch, 28, 28, channels), dtype), np.ones((outputs, size, size, channels // groups), dtype)
    x[0, 13, 13, 0] = np.nan
    y = jacl.conv2d(x, w, config=jacl.Conv2dConfig(padding="same", groups=groups))
    assert np.isnan(y).sum() == size * size * outputs // groups


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
@pytest.mark.parametrize(
    ("rows", "outputs"), [(1, 64), (8, 8), (9, 1), (64, 200), pytest.param(2100, 1024, marks=pytest.mark.gpu)]
)
def test_products_of_half_floats_are_rounded_once(dtype, rows, outputs, gpu):
    """Each product needs more bits than a half float has, and the bias takes back nearly all of their sum."""
    random, eps = np.random.default_rng(0), float(jnp.finfo(dtype).eps)
    x, w = (random.uniform(1, 2, (count, 64)).astype(dtype) for count in (rows, outputs))
    bias = np.full(outputs, -144, dtype)
    expected = x.astype(float) @ w.T.astype(float) + bias.astype(float)
    np.testing.assert_allclose(np.asarray(jacl.fully_connected(x, w, bias), float), expected, rtol=eps, atol=2e-4)


def test_three_planes_keep_every_bit_of_a_float32(hopper):
    x = np.random.default_rng(0).normal(size=(1, 4, 4, 256)).astype(np.float32)
    assert_same(jacl.conv2d(x, np.eye(256, dtype=np.float32)[:, None, None]), x)
    assert hopper.kernels[-1] == "WarpgroupGemm"


def test_warpgroups_multiply_int8(block, hopper):
    pick = Chooser("int8", block[1] + block[0])
    x = arrays.quantized(pick.random, (2, 9, 8, pick(128, 136, 144)), np.int8)
    layer = pick.layer(x, (pick(128, 150, 300), 3, 3, x.shape[3]), symmetric=True, padding="same", stride=pick(1, 2))
    assert_same(layer(), layer.expected())
    assert hopper.kernels[-1] == "WarpgroupGemm"


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 2))
def test_weights_that_stay_in_shared_memory(seed, hopper, monkeypatch):
    pick = Chooser("resident", seed)
    monkeypatch.setattr(resident_convolution, "MULTIPROCESSORS", 2)
    x, size = arrays.quantized(pick.random, (3, 15, 14, pick(64, 72, 112)), np.int8), pick(1, 3)
    layer = pick.layer(x, (pick(64, 100, 200), size, size, x.shape[3]), symmetric=True, padding="same", stride=1)
    assert_same(layer(), layer.expected())
    assert hopper.kernels == ["ResidentGemm"]


@pytest.mark.parametrize("seed", tiered(SEEDS[:8], 0, lambda seed: seed < 1))
def test_a_stem_runs_over_whole_strides(seed, hopper):
    pick = Chooser("stem", seed)
    x = arrays.quantized(pick.random, (2, pick.between(20, 24), pick.between(20, 24), pick(1, 3, 4)), np.int8)
    shape = pick(32, 64, 70), *pick((7, 7), (5, 5), (6, 11)), x.shape[3]
    layer = pick.layer(x, shape, symmetric=True, padding=pick("same", "valid", 3), stride=2)
    assert_same(layer(), layer.expected())
    assert hopper.kernels == ["ResidentGemm"]


def test_the_offsets_of_gemmlowp_may_exceed_a_byte(gpu):
    a, b = (arrays.integers(np.random.default_rng(0), shape, np.int8) for shape in ((3, 7), (7, 5)))
    actual = jacl.gemmlowp(a, b, config=jacl.GemmlowpConfig(a_offset=-128, b_offset=300))
    assert_same(actual, (a.astype(np.int32) - 128) @ (b.astype(np.int32) + 300))
    assert gpu.kernels == ["DirectGemm"]


def test_integer_sums_need_no_output_stage(gpu):
    pick = Chooser("sums", 0)
    layer = pick.layer(pick.image((19, 40)), (11, 40))
    layer = dataclasses.replace(layer, config=jacl.FullyConnectedConfig(), bias=None)
    assert_same(layer(), (reference.centred(layer.x) @ reference.centred(layer.w).T).astype(np.int32))
    assert gpu.kernels == ["DirectGemm"]


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 2))
@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_fixed_point_equals_the_portable_path(dtype, seed, gpu, monkeypatch):
    pick, bits = Chooser(np.dtype(dtype).name, seed), 8 * dtype().itemsize
    monkeypatch.setattr(scalar_convolution, "_ENOUGH_BLOCKS", pick(1, 3, 256))
    (size, fields), channels, outputs = window(pick), pick(1, 3, 16, 21), pick(1, 7, 32, 64, 70)
    format, shift = jacl.FixedPoint(pick.between(1, bits - 1)), pick(0, 0, bits // 2)
    shapes = (2, pick.between(5, 12), pick.between(5, 12), channels), (outputs, *size, channels), (outputs,)
    operands = [jacl.QuantizedArray(arrays.integers(pick.random, shape, dtype) >> shift, format) for shape in shapes]
    with jacl.use_backend("xla"):
        expected = np.asarray(jacl.conv2d(*operands, config=jacl.Conv2dConfig(**fields)).values)
    assert_same(jacl.conv2d(*operands, config=jacl.Conv2dConfig(**fields)), expected)
    assert gpu.kernels == ["ScalarGemm"]


@pytest.mark.parametrize("position", tiered(range(1, 7), 0, lambda position: position == 3))
def test_every_qs8_product_is_rounded_as_its_definition_says(position, gpu):
    """The second term takes back all but the first one's last bits, which the result can then show."""
    values, format = np.arange(-128, 128), jacl.FixedPoint(position)
    terms = (values[:, None] * values + 2 ** (position - 1)) >> position
    x, w = np.stack([values, -(values // 2), -(values // 2)], 1), np.stack([values] * 3, 1)
    expected = terms + 2 * ((x[:, 1:2] * values + 2 ** (position - 1)) >> position)
    actual = jacl.fully_connected(*(jacl.QuantizedArray(array.astype(np.int8), format) for array in (x, w)))
    assert_same(actual, expected.clip(-128, 127).astype(np.int8))
