"""The fused 8-bit layers against the NumPy reference."""

import dataclasses
import os

import jax
import numpy as np
import pytest

import jacl
from jacl.kernels import selection
from jacl.kernels.bundle import opened
from jacl.kernels.gpu import operands
from jacl.kernels.gpu.expanded_depthwise import expanded_depthwise
from jacl.kernels.gpu.operands import Operands
from tests.kernels.gpu.layers import KERNELS, Chooser, Layer, random_block, random_layer
from tests.support import arrays, reference
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

SEEDS = range(int(os.environ.get("JACL_SEEDS", "16")))
SMALL_KINDS = [kind for kind in KERNELS if kind != "large_gemm"]


def with_known_parameters(layer):
    """Run a layer as a model does, whose kernels see the parameters' values."""
    call = layer.call()
    return jax.jit(lambda x: selection.run(call.replace(inputs=(x,))))(call.x)


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 2))
@pytest.mark.parametrize("kind", SMALL_KINDS)
def test_a_layer_equals_the_reference(kind, seed, gpu):
    layer = random_layer(kind, seed)
    expected = layer.expected()
    assert layer.kernel() == KERNELS[kind]
    assert_same(layer(), expected)
    assert_same(with_known_parameters(layer).reshape(expected.shape), expected)
    assert len(gpu.programs) == 2


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 1))
@pytest.mark.parametrize("kind", SMALL_KINDS)
def test_the_tiles_of_large_layers_equal_the_reference(kind, seed, large_tiles, gpu):
    layer = random_layer(kind, seed + 50)
    assert_same(layer(), layer.expected())
    assert len(gpu.programs) == 1


@pytest.mark.parametrize("seed", tiered(range(2 * len(SEEDS)), 0, lambda seed: seed < 4))
def test_an_expansion_and_a_depthwise_layer_equal_the_reference(seed, gpu, request):
    if seed % 2:
        request.getfixturevalue("large_tiles")
    layers = random_block(seed, scale=67 if gpu.is_real and seed % 4 == 3 else 1)
    calls = [layer.call() for layer in layers]

    def run(x, packed):
        return expanded_depthwise([call.replace(packed=own) for call, own in zip(calls, packed, strict=True)], [x])

    packed = [call.packed for call in calls]
    actual = jax.jit(run)(calls[0].x, packed) if seed % 5 == 4 else jax.jit(lambda x: run(x, packed))(calls[0].x)
    assert_same(actual, layers[1].expected())


@pytest.mark.parametrize("seed", tiered(SEEDS[:8], 0))
@pytest.mark.parametrize("kind", ["depthwise", "gemm", "deep_gemm"])
def test_the_rounding_of_arm_cores_equals_the_portable_path(kind, seed, gpu):
    layer = random_layer(kind, seed)
    layer = dataclasses.replace(layer, config=dataclasses.replace(layer.config, profile="xnnpack-arm"))
    with jacl.use_backend("xla"):
        expected = np.asarray(layer().values)
    assert_same(layer(), expected)
    assert_same(with_known_parameters(layer).reshape(expected.shape), expected)
    assert len(gpu.programs) == 2


@pytest.mark.parametrize("largest_scale", [1e-3, 3.0])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_merged_rounding_is_exact_for_channels_of_every_scale(largest_scale, dtype, gpu):
    """Each channel's bias puts one of its rounding thresholds among its sums, however far apart those are."""
    random, zero_point = np.random.default_rng(0), int(np.iinfo(dtype).min) + 100 * (dtype == np.uint8)
    scales = np.geomspace(2.0**-31, largest_scale, 128).astype(np.float32)
    x = jacl.QuantizedArray(np.arange(256).astype(dtype).reshape(1, 16, 16, 1), jacl.Quantization(1.0))
    w = jacl.QuantizedArray(np.ones((128, 1, 1, 1), np.int8), jacl.Quantization(scales, axis=0))
    steps = np.minimum(random.integers(0, 150, 128), (scales * 2**30).astype(np.int64))
    bias = ((steps + 0.5) / scales.astype(np.float64) - 60).astype(np.int32)
    config = jacl.Conv2dConfig(output=jacl.Quantization(1.0, zero_point), activation="relu", profile="litert")
    layer = dataclasses.replace(random_layer("convolution", 0), x=x, w=w, bias=bias, config=config)
    assert Operands.of(layer.call().problem, layer.call().packed).is_merged
    expected = layer.expected()
    assert (expected.max((0, 1, 2)) > expected.min((0, 1, 2))).all()
    assert_same(with_known_parameters(layer), expected)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"), [((3, 20, 64), (3, 64, 64)), ((2, 1, 5, 7), (3, 7, 3)), ((2, 33, 208), (2, 208, 17))]
)
def test_a_batched_matmul_is_one_kernel(a_shape, b_shape, large_tiles, gpu):
    pick = Chooser("matmul", a_shape[-1])
    a = pick.image(a_shape)
    b = arrays.quantized(pick.random, b_shape, a.dtype)
    config = jacl.MatmulConfig(output=arrays.layer_output(pick.random, a, b, a_shape[-1]), profile="litert")
    expected = reference.finish_layer(reference.centred(a) @ reference.centred(b), a, b, config, "matmul")
    assert_same(jacl.matmul(a, b, config=config), expected)
    assert len(gpu.programs) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("kind", KERNELS)
def test_a_large_layer_equals_the_portable_path(kind, seed):
    layer = random_layer(kind, seed + 100, scale=301)
    with jax.enable_x64(seed % 8 == 4):
        assert layer.kernel() in (KERNELS[kind], "gpu_warpgroup_gemm", "gpu_resident_gemm", "gpu_strided_gemm")
        fused, known = layer(), with_known_parameters(layer)
    with jacl.use_backend("xla"):
        expected = np.asarray(layer().values)
    assert_same(fused, expected)
    assert_same(known.reshape(expected.shape), expected)


@pytest.mark.parametrize("multiplier", [0.0390625, 0.75])
@pytest.mark.parametrize(("profile", "dtype"), [("xnnpack", np.int8), ("xnnpack-arm", np.uint8)])
def test_the_rules_that_round_ties_up(profile, dtype, multiplier, gpu):
    """XNNPACK declines int8 weights with a zero point, and rounds uint8 layers once on Arm."""
    random, zero = np.random.default_rng(0), 128 if dtype == np.uint8 else 2
    x, w = (
        jacl.QuantizedArray((random.integers(-5, 6, (16, 8)) + zero).astype(dtype), jacl.Quantization(scale, zero))
        for scale in (1.0, multiplier)
    )
    config = jacl.FullyConnectedConfig(output=jacl.Quantization(1.0, zero), profile=profile)
    layer = Layer(jacl.fully_connected, x, w, None, config, prepared=True)
    assert_same(layer(), layer.expected())
    assert len(gpu.programs) == 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_rounding_in_float64_is_merged_and_exact_around_every_threshold(dtype, gpu):
    """A channel's sums are its bias plus -2 to 2. Some multipliers are powers of two, which give exact ties."""
    random, output = np.random.default_rng(0), jacl.Quantization(0.5, np.iinfo(dtype).min + 100)
    scales = np.float32(2.0 ** -np.concatenate([random.uniform(2, 16, 1000), np.arange(200) % 14 + 2]))
    bias = np.rint((random.integers(-102, 158, len(scales)) + 0.5) / (2 * scales.astype(float))).astype(np.int32)
    x = jacl.QuantizedArray(np.arange(5, dtype=dtype)[:, None], jacl.Quantization(1.0, 2))
    w = jacl.QuantizedArray(np.ones((len(scales), 1), np.int8), jacl.Quantization(scales, axis=0))
    config = jacl.FullyConnectedConfig(output=output, profile="litert")
    prepared = jacl.fully_connected.prepare(x, w, bias, config=config)
    reals = (bias + np.arange(-2, 3)[:, None]) * (2 * scales.astype(float))
    expected = reference.store(np.trunc(reals + np.copysign(0.5, reals)).astype(np.int64), output, dtype, None)
    problem = jacl.fully_connected._plan(jacl.fully_connected._bind((x, w, bias), {"config": config})).kernel.problem
    parameters = opened(jax.tree.map(np.asarray, prepared._packed))
    assert operands.pack(problem, parameters).merged_stage is not None
    assert_same(jacl.fully_connected(x, prepared, config=config), expected)


@pytest.mark.parametrize("ratio", tiered([0.49, 0.25, 1e-3, 1e-6], 0, lambda ratio: ratio == 1e-3))
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_any_raw_bias_is_rounded_exactly_before_a_relu(dtype, ratio, gpu):
    """The biases lie around each tie between two results, and at the ends of int32."""
    ties = np.round((np.arange(-2, 260) + 0.5) / ratio)[:, None] + np.arange(-2, 3)
    bias = np.concatenate([ties.ravel(), [-(2**31), 2**31 - 1, 2**29, -(2**29)]]).astype(np.int32)
    x, w = (jacl.QuantizedArray(np.zeros((rows, 4), np.int8), jacl.Quantization(1.0)) for rows in (1, len(bias)))
    x = jacl.QuantizedArray(x.values.astype(dtype), x.quantization)
    output = jacl.Quantization(1 / ratio, np.iinfo(dtype).min + 9)
    layer = Layer(jacl.fully_connected, x, w, bias, jacl.FullyConnectedConfig(output=output, activation="relu"), False)
    assert_same(layer(), layer.expected())


@pytest.mark.parametrize("size", [(3, 3), (2, 5), (1, 1)], ids=str)
def test_raw_depthwise_weights_are_read_in_either_order(size, gpu):
    pick = Chooser("raw taps", 0)
    layer = pick.layer(pick.image((2, 6, 7, 12)), (12, *size, 1), symmetric=True, padding="same", groups=12)
    layer = dataclasses.replace(layer, prepared=False)
    assert_same(layer(), layer.expected())
    taps = layer.w.values[..., 0].transpose(1, 2, 0)
    scale, axis = layer.w.quantization.scale, None if layer.w.quantization.axis is None else 2
    config = jacl.depthwise_conv2d.config_type(
        padding="same", output=layer.config.output, activation=layer.config.activation, profile=layer.config.profile
    )
    arguments = layer.x, jacl.QuantizedArray(taps, jacl.Quantization(scale, 0, axis)), layer.bias
    with jacl.use_backend("xla"):
        expected = np.asarray(jacl.depthwise_conv2d(*arguments, config=config).values)
    assert_same(jacl.depthwise_conv2d(*arguments, config=config), expected)
