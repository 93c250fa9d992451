"""Whole models on the fused kernels: what the pass for GPUs fuses, and batches on several devices."""

import jax
import numpy as np
import pytest

import jacl
from tests.deployment.test_sharding import COLLECTIVES
from tests.kernels.gpu.layers import random_layer
from tests.support import digits
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data
from tests.support.tflite import RandomModel
from tests.support.tflite.runtimes import run_in
from tests.support.tiers import tiered
from tools.tflite_writer import window_options


class Blocks(RandomModel):
    """Writes layers on images of 6x9, whose tensors are (index, channels, scale)."""

    def image(self, channels, dtype=None, quantization=None):
        quantization = quantization or (self.scale(-5, -4), self.between(-40, 10) + 128 * (self.dtype == np.uint8))
        return self.tensor((1, 6, 9, channels), dtype or self.dtype, *quantization), channels, quantization[0]

    def layer(self, x, channels=None, size=1, activation=None):
        """Without `channels`, it is depthwise."""
        shape, y = (channels, size, size, x[1]) if channels else (1, size, size, x[1]), self.image(channels or x[1])
        scale = np.float32(y[2] / x[2] / 150 / np.sqrt(size * size * (x[1] if channels else 1)))
        values = self.values(shape).clip(-127, None) if self.dtype == np.int8 else self.values(shape)
        weights = self.constant(values, scale, 0 if self.dtype == np.int8 else self.between(100, 150))
        bias = self.constant(self.random.integers(-999, 999, y[1], np.int32), np.float32(x[2]) * scale)
        name, options = ("CONV_2D", {}) if channels else ("DEPTHWISE_CONV_2D", {"depthMultiplier": 1})
        self.operator(name, [x[0], weights, bias], y[0], **window_options((1, 1), "same", activation), **options)
        return y

    def elementwise(self, name, *inputs):
        y = self.image(inputs[0][1])
        self.operator(name, [x[0] for x in inputs], y[0], **(self.fused() if len(inputs) == 2 else {}))
        return y


def inverted_residual(writer, x):
    expanded = writer.layer(writer.layer(x, 36, activation="relu6"), size=3, activation="relu6")
    return [writer.elementwise("ADD", x, writer.layer(expanded, x[1]))], ["ExpandedDepthwise", "DirectGemm"]


def tables(writer, x):
    expanded = writer.elementwise("HARD_SWISH", writer.layer(x, 8, 3))
    return [writer.elementwise("HARD_SWISH", writer.layer(expanded, size=3))], ["ExpandedDepthwise"]


def several_steps(writer, x):
    difference = writer.elementwise("SUB", x, writer.layer(x, size=5))
    return [writer.elementwise("MUL", writer.elementwise("HARD_SWISH", difference), x)], ["Depthwise"]


def shared_result(writer, x):
    expanded = writer.layer(x, 8)
    return [writer.elementwise("ADD", writer.layer(expanded, size=3), expanded), expanded], ["DirectGemm", "Depthwise"]


def two_branches(writer, x):
    first, second = writer.layer(x, 7), writer.layer(x, 7, 3)
    return [writer.elementwise("SUB", first, second)], ["DirectGemm", "DirectGemm"]


def a_sum_between(writer, x):
    total = writer.elementwise("ADD", writer.layer(writer.layer(x, 12), 8), writer.layer(x, 8))
    return [writer.layer(total, size=3)], ["DirectGemm"] * 3 + ["Depthwise"]


NETWORKS = {
    network.__name__: network
    for network in (inverted_residual, tables, several_steps, shared_result, two_branches, a_sum_between)
}
CASES = [(name, kind, profile) for name in NETWORKS for kind in ("int8", "uint8") for profile in ("litert", "xnnpack")]
SAMPLED = [
    ("inverted_residual", "int8", "litert"),
    ("several_steps", "uint8", "xnnpack"),
    ("tables", "uint8", "litert"),
]


def check(content, model, batch, run=lambda model, batch: model(batch)):
    expected = run_in(model.profile, content, [[sample[None]] for sample in batch], model)
    for actual, samples in zip(jax.tree.leaves(run(model, batch)), zip(*expected, strict=True), strict=True):
        assert len(np.unique(samples)) > 2
        assert_same(actual, np.concatenate(samples))


@pytest.mark.parametrize("case", tiered(CASES, 0, SAMPLED.__contains__))
def test_fused_layers_equal_the_runtime(case, gpu):
    name, kind, profile = case
    writer = Blocks(CASES.index(case), kind)
    x = writer.image(6)
    outputs, kernels = NETWORKS[name](writer, x)
    content, batch = writer.finish([x[0]], [y[0] for y in outputs]), writer.values((3, 6, 9, 6))
    model = jacl.load_tflite(content, profile=profile)
    check(content, model, batch)
    assert gpu.kernels == kernels
    assert "stablehlo.multiply" not in jax.jit(model).lower(batch).as_text()


def test_dynamic_range_layers_take_an_activation_and_a_sum_into_their_epilogues(gpu):
    up, down, x = (np.random.default_rng(0).standard_normal(s, np.float32) for s in ((36, 68), (68, 36), (3, 5, 36)))
    floats = jacl.trace(lambda x: x + jax.nn.gelu(x @ up) @ down, x[:1])
    model = jacl.quantize_model(floats, activations="dynamic")
    actual = model(x)
    assert gpu.kernels == ["Quantize", "DirectGemm"] * 2
    assert "tanh" not in jax.jit(model).lower(x).as_text()
    with jacl.use_backend("xla"):
        np.testing.assert_allclose(actual, jax.jit(model)(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("ratio", tiered([1, 2], 0, lambda ratio: ratio == 1))
def test_only_an_exact_change_from_uint8_folds_into_the_first_layer(ratio, gpu):
    writer = Blocks(0, np.int8)
    x, signed = writer.image(3, np.uint8, (0.05, 120)), writer.image(3, np.int8, (0.05 * ratio, -8))
    writer.operator("QUANTIZE", [x[0]], signed[0])
    content = writer.finish([x[0]], [writer.layer(signed, 8, 3)[0]])
    model, batch = jacl.load_tflite(content), writer.values((2, 6, 9, 3)).view(np.uint8)
    check(content, model, batch)
    assert ("stablehlo.convert" in jax.jit(model).lower(batch).as_text()) == (ratio != 1)


@pytest.mark.thorough
def test_a_model_that_is_an_argument_is_fused_too(gpu):
    writer = Blocks(1, np.int8)
    x = writer.image(8)
    (y,), kernels = inverted_residual(writer, x)
    content = writer.finish([x[0]], [y[0]])
    check(content, jacl.load_tflite(content), writer.values((2, 6, 9, 8)), jax.jit(lambda model, x: model(x)))
    assert gpu.kernels == kernels


@needs_data
@pytest.mark.thorough
@pytest.mark.parametrize("name", ["mobilenet_v2_224_int8", "mobilenet_v1_025_128_uint8", "keras_mobilenet_v3_int8"])
def test_published_models_give_their_recorded_outputs(name, gpu):
    path = next((DATA / "models").glob(f"*/{name}.tflite"))
    recorded = np.load(path.with_suffix(".npz"))
    assert_same(jacl.load_tflite(path)(recorded["input0"][0]), recorded["litert0"][0])
    assert "ExpandedDepthwise" in gpu.kernels


def sharded(x, axis_type):
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",), (getattr(jax.sharding.AxisType, axis_type),))
    return jax.device_put(x, jax.NamedSharding(mesh, jax.P("batch")))


def run_without_collectives(function, x):
    compiled = jax.jit(function).lower(x).compile()
    assert not COLLECTIVES.search(compiled.as_text())
    y = compiled(x)
    assert y.sharding.is_equivalent_to(x.sharding, y.ndim)
    return y


WAYS = ["Auto", "Explicit", "shard_map"]


def on_two_devices(function, x, way):
    x = sharded(x, "Auto" if way == "shard_map" else way)
    if way == "shard_map":
        function = jax.shard_map(function, mesh=x.sharding.mesh, in_specs=jax.P("batch"), out_specs=jax.P("batch"))
    return run_without_collectives(function, x)


@pytest.mark.parametrize("way", tiered(WAYS, 0, lambda way: way != "Auto"))
def test_a_layer_runs_on_each_device(way, emulator):
    layer = random_layer("convolution", 1, scale=2)
    x, weights = layer.x, layer.weights

    def function(values):
        return jacl.conv2d(jacl.QuantizedArray(values, x.quantization), weights, config=layer.config).values

    assert_same(on_two_devices(function, x.values, way), layer.expected())
    assert emulator.kernels == ["DirectGemm"]


@pytest.mark.parametrize("way", tiered(WAYS, 0, lambda way: way == "Auto"))
def test_a_model_runs_on_each_device(way, emulator):
    assert_same(on_two_devices(jacl.load_tflite(digits.PATH), digits.IMAGES[:4], way), digits.SCORES[:4])
    assert "ExpandedDepthwise" in emulator.kernels


def test_other_shardings_use_the_portable_path(emulator):
    layer = random_layer("gemm", 0)
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("rows",), (jax.sharding.AxisType.Explicit,))
    x = jax.device_put(layer.x, jax.NamedSharding(mesh, jax.P()))
    assert_same(layer.operator(x, layer.weights, config=layer.config), layer.expected())
    assert not emulator.programs
