"""Layers that the GPU computes as ungrouped 8-bit ones: grouped, of int16 values, and of dynamic range."""

import dataclasses

import jax
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import quantizer, resident_convolution, sizes
from tests.kernels.gpu.layers import Chooser
from tests.kernels.gpu.test_formats import SEEDS, window
from tests.support import arrays, reference
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

# For each kernel: the channels of the input, the outputs, the groups, and whether the layer counts as small.
FORMS = {
    "small direct": ("DirectGemm", (3, 12, 37), (1, 10, 40), 1, True),
    "large direct": ("DirectGemm", (3, 12, 37), (1, 10, 40), 1, False),
    "small staged": ("StagedGemm", (200, 256), (7, 40), 1, True),
    "large staged": ("StagedGemm", (200, 256), (7, 24), 1, False),
    "warpgroups": ("WarpgroupGemm", (1032, 1040), (128, 150), 1, False),
    "grouped": ("Gemm", (6, 24), (3, 18), 3, True),
    "depthwise": ("Depthwise", (6,), (6, 12), 6, True),
}
CASES = tiered([(form, seed) for form in FORMS for seed in SEEDS[:4]], 0, lambda case: case[1] == 0)


def draw(form, pick, monkeypatch):
    """Return the kernel's name, the shapes of an input and of its weights, and the fields of the config."""
    (kernel, channels, outputs, groups, is_small), (size, fields) = FORMS[form], window(pick)
    monkeypatch.setattr(sizes, "_SMALL_PRODUCT", 2**18 * is_small)
    channels, size = pick(*channels), (1, 2) if form == "warpgroups" else size
    shapes = (pick(1, 3), pick(5, 6), pick(5, 7), channels), (pick(*outputs), *size, channels // groups)
    return kernel, *shapes, fields | {"groups": groups}


def int16_image(random, shape):
    values = arrays.integers(random, shape, np.int16)
    values.flat[:4] = -(2**15), 2**15 - 1, 128, -129
    return jacl.QuantizedArray(values, jacl.Quantization(2.0**-12))


def int8_weights(random, shape):
    scales = jacl.Quantization(random.uniform(0.01, 0.02, shape[0]), axis=0)
    return jacl.QuantizedArray(random.integers(-127, 128, shape, np.int8), scales)


def run(x, w, bias, config, is_prepared):
    weights = (jacl.conv2d.prepare(x, w, bias, config=config),) if is_prepared else (w, bias)
    return jacl.conv2d(x, *weights, config=config)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_int16_layers(case, hopper, monkeypatch):
    pick = Chooser(*case)
    kernel, x_shape, w_shape, fields = draw(case[0], pick, monkeypatch)
    x, w = int16_image(pick.random, x_shape), int8_weights(pick.random, w_shape)
    bias = pick(None, pick.random.integers(-(2**20), 2**20, w_shape[0], np.int32))
    output = jacl.Quantization(2.0**-11 * np.sqrt(np.prod(w_shape[1:])))
    config = jacl.Conv2dConfig(output=output, profile=pick("litert", "tflite-micro"), **fields)
    actual = run(x, w, bias, config, case[1] % 2).values
    assert hopper.kernels[-1].endswith(kernel)
    assert hopper.kernels[:-1] == ["BytePlanes"] * (kernel != "Depthwise")
    real = (
        reference.convolve(reference.centred(x), reference.centred(w), bias, config) * 2.0**-12 * w.quantization.scale
    )
    np.testing.assert_allclose(
        actual, (real / output.scale).clip(0 if config.activation else -(2**15), 2**15 - 1), atol=2
    )
    with jacl.use_backend("xla"):
        assert_same(actual, jacl.conv2d(x, w, bias, config=config).values)


def test_int16_layers_with_resident_weights_and_an_int64_bias(hopper, monkeypatch):
    monkeypatch.setattr(resident_convolution, "MULTIPROCESSORS", 2)
    random = np.random.default_rng(0)
    x, w = int16_image(random, (3, 11, 9, 72)), int8_weights(random, (70, 3, 3, 72))
    bias, config = (
        random.integers(-(2**34), 2**34, 70),
        jacl.Conv2dConfig(padding="same", output=jacl.Quantization(4.0)),
    )
    actual = run(x, w, bias, config, is_prepared=True).values
    assert hopper.kernels == ["BytePlanes", "ResidentGemm"]
    with jacl.use_backend("xla"):
        assert_same(actual, run(x, w, bias, config, is_prepared=True).values)


@pytest.mark.parametrize("seed", tiered(SEEDS[:8], 0, lambda seed: seed < 2))
def test_a_stack_of_int16_products(seed, gpu):
    pick, is_transposed = Chooser("int16 products", seed), bool(seed % 2)
    rows, depth, columns = pick(1, 7, 40), pick(4, 32, 72), pick(4, 24, 68)
    a, b = int16_image(pick.random, (3, rows, depth)), int16_image(pick.random, (3, depth, columns))
    b = b if seed % 4 < 3 else jacl.QuantizedArray((b.values >> 8).astype(np.int8), jacl.Quantization(2.0**-4))
    real = reference.centred(a) @ reference.centred(b) * 2.0**-12 * b.quantization.scale
    b = jacl.QuantizedArray(b.values.mT.copy(), b.quantization) if is_transposed else b
    config = jacl.MatmulConfig(transpose_b=is_transposed, output=jacl.Quantization(2.0**-5))
    actual = jacl.matmul(a, b, config=config).values
    assert gpu.kernels == ["WideStridedGemm"]
    np.testing.assert_allclose(actual, (real * 2**5).clip(-(2**15), 2**15 - 1), atol=2)
    with jacl.use_backend("xla"):
        assert_same(actual, jacl.matmul(a, b, config=config).values)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_dynamic_range_layers(case, hopper, monkeypatch):
    pick = Chooser(*case)
    kernel, x_shape, w_shape, fields = draw(case[0], pick, monkeypatch)
    x, bias = (pick.random.normal(1, size=shape).astype(np.float32) for shape in (x_shape, w_shape[0]))
    x *= pick.random.uniform(0.1, 2, (len(x), 1, 1, 1))
    w, config = int8_weights(pick.random, w_shape), jacl.Conv2dConfig(profile=pick("litert", "xnnpack"), **fields)
    actual = run(x, w, bias, config, case[1] % 2)
    assert hopper.kernels[-2] == "Quantize"
    assert hopper.kernels[-1].endswith(kernel)
    with jacl.use_backend("xla"):
        np.testing.assert_allclose(actual, jacl.conv2d(x, w, bias, config=config), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "length", tiered([1, 30, 32, 260, 1120, 2052, 9001], 0, lambda length: length in (30, 1120, 2052, 9001))
)
@pytest.mark.parametrize(
    "fields", [{"profile": "xnnpack"}, {"profile": "litert"}, {"profile": "litert", "asymmetric_inputs": True}], ids=str
)
def test_each_row_is_quantized_by_its_own_range(fields, length, gpu):
    random, config = np.random.default_rng(length), jacl.FullyConnectedConfig(**fields)
    x = (random.normal(size=(5, length)) * [[1], [0], [100], [1], [0.01]] + [[0], [0], [0], [-9], [1]]).astype(
        np.float32
    )
    w = int8_weights(random, (7, length))
    actual = jacl.fully_connected(x, w, config=config)
    passes = ["Ranges"] * (length > quantizer.LONGEST_WHOLE) + ["Quantize"]
    assert gpu.kernels[:-1] == (passes if length % 32 else [])
    with jacl.use_backend("xla"):
        assert_same(actual, jacl.fully_connected(x, w, config=config))


def test_the_ranges_of_very_many_parts_are_measured_again(gpu, monkeypatch):
    monkeypatch.setattr(quantizer, "_PART", 1024)
    random = np.random.default_rng(0)
    x, w = random.normal(size=(1, 520, 1024, 1)).astype(np.float32), int8_weights(random, (1, 2, 2, 1))
    config = jacl.Conv2dConfig(stride=64)
    actual = jax.jit(lambda x: jacl.conv2d(x, w, config=config))(x)
    assert gpu.kernels[:3] == ["Ranges", "Ranges", "Quantize"]
    with jacl.use_backend("xla"):
        assert_same(actual, jacl.conv2d(x, w, config=config))


@pytest.mark.parametrize("seed", tiered(SEEDS[:8], 0, lambda seed: seed < 2))
def test_grouped_layers(seed, gpu):
    pick = Chooser("grouped", seed)
    groups, channels = pick(2, 3, 8), pick(2, 5, 16)
    x = pick.image((2, 6, 7, groups * channels))
    layer = pick.layer(x, (groups * pick(1, 5), 3, 3, channels), groups=groups, padding="same", stride=pick(1, 2))
    assert_same(dataclasses.replace(layer, prepared=bool(seed % 2))(), layer.expected())
    assert gpu.kernels in (["DirectGemm"], ["StagedGemm"])
