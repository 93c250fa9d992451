"""Floats and fixed point on the GPU's kernels, and every block of the kernel for Hopper, against NumPy."""

import dataclasses
import os

import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import fixed_point, warpgroup_convolution
from tests.kernels.gpu.layers import Chooser
from tests.support import arrays, reference
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

SEEDS = range(int(os.environ.get("JACL_SEEDS", "16")))
BLOCKS = [(2, 256, 4), (2, 128, 3), (2, 64, 4), (1, 64, 4), (2, 32, 4)]


def window(pick):
    size = pick((1, 1), (3, 3), (3, 3), (5, 5), (2, 3))
    return size, {"stride": pick(1, 1, 2, 3), "padding": pick("same", "valid"), "activation": pick(None, "relu")}


def check_float_layer(pick, dtype, channels, outputs):
    """One value is not finite, and must reach only its own windows."""
    (size, fields), random = window(pick), pick.random
    x = random.normal(size=(2, pick.between(5, 12), pick.between(5, 12), channels)).astype(dtype)
    w, bias = (random.normal(size=shape).astype(dtype) for shape in ((outputs, *size, channels), outputs))
    x.flat[random.integers(x.size)] = pick(np.inf, np.nan)
    config = jacl.Conv2dConfig(**fields)
    with np.errstate(invalid="ignore"):
        expected = reference.convolve(*(array.astype(np.float64) for array in (x, w, bias)), config)
    expected = np.maximum(expected, 0) if config.activation else expected
    actual = np.asarray(jacl.conv2d(x, w, bias, config=config), np.float64)
    np.testing.assert_allclose(actual, expected, rtol=float(jnp.finfo(dtype).eps), atol=1e-5 * np.sqrt(w[0].size))


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 2))
@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_half_floats_are_summed_in_float32(dtype, seed, gpu):
    pick = Chooser(np.dtype(dtype).name, seed)
    check_float_layer(pick, dtype, pick(1, 3, 4, 10, 16, 40, 104), pick(1, 3, 8, 24, 70))
    assert gpu.kernels in (["DirectGemm"], ["StagedGemm"])


@pytest.fixture(params=tiered(BLOCKS, 0, lambda block: block[1] == 128), ids=str)
def block(request, monkeypatch):
    kind = warpgroup_convolution.WarpgroupGemm
    monkeypatch.setattr(kind, "choose", lambda *sizes: kind(*sizes[:3], *request.param))
    return request.param


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32])
def test_warpgroups_multiply_floats(dtype, block, hopper):
    pick = Chooser(np.dtype(dtype).name, block[1] + block[0])
    check_float_layer(pick, dtype, pick(256, 264), pick(32, 70, 300))
    assert hopper.kernels == ["WarpgroupGemm"]


def test_three_planes_keep_every_bit_of_a_float32(hopper):
    x = np.random.default_rng(0).normal(size=(1, 4, 4, 256)).astype(np.float32)
    assert_same(jacl.conv2d(x, np.eye(256, dtype=np.float32)[:, None, None]), x)
    assert hopper.kernels == ["WarpgroupGemm"]


def test_warpgroups_multiply_int8(block, hopper):
    pick = Chooser("int8", block[1] + block[0])
    x = arrays.quantized(pick.random, (2, 9, 8, pick(64, 80, 128)), np.int8)
    layer = pick.layer(x, (pick(32, 70, 300), 3, 3, x.shape[3]), symmetric=True, padding="same", stride=pick(1, 2))
    assert_same(layer(), layer.expected())
    assert hopper.kernels == ["WarpgroupGemm"]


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
    monkeypatch.setattr(fixed_point, "_ENOUGH_BLOCKS", pick(1, 3, 256))
    (size, fields), channels, outputs = window(pick), pick(1, 3, 16, 21), pick(1, 7, 32, 64, 70)
    format, shift = jacl.FixedPoint(pick.between(1, bits - 1)), pick(0, 0, bits // 2)
    shapes = (2, pick.between(5, 12), pick.between(5, 12), channels), (outputs, *size, channels), (outputs,)
    operands = [jacl.QuantizedArray(arrays.integers(pick.random, shape, dtype) >> shift, format) for shape in shapes]
    with jacl.use_backend("xla"):
        expected = np.asarray(jacl.conv2d(*operands, config=jacl.Conv2dConfig(**fields)).values)
    assert_same(jacl.conv2d(*operands, config=jacl.Conv2dConfig(**fields)), expected)
    assert gpu.kernels == ["FixedPointGemm"]


@pytest.mark.parametrize("position", tiered(range(1, 7), 0, lambda position: position == 3))
def test_every_qs8_product_is_rounded_as_its_definition_says(position, gpu):
    """The second term takes back all but the first one's last bits, which the result can then show."""
    values, format = np.arange(-128, 128), jacl.FixedPoint(position)
    terms = (values[:, None] * values + 2 ** (position - 1)) >> position
    x, w = np.stack([values, -(values // 2), -(values // 2)], 1), np.stack([values] * 3, 1)
    expected = terms + 2 * ((x[:, 1:2] * values + 2 ** (position - 1)) >> position)
    actual = jacl.fully_connected(*(jacl.QuantizedArray(array.astype(np.int8), format) for array in (x, w)))
    assert_same(actual, expected.clip(-128, 127).astype(np.int8))
