"""Saved files give jacl's bytes in the live runtime of their profile."""

import jax
import numpy as np
import pytest

import jacl
from jacl.saving import tflite_bytes
from tests.formats.tflite.writer.support import runtime
from tests.support import networks
from tests.support.networks import real, relative_error, samples, stored
from tests.support.tiers import tiered
from tools.litert import LiteRT

PROFILES = ("litert", "xnnpack", "tflite-micro")
IMAGES = samples(8, 8, 7, 3)
TOKENS = np.random.default_rng(0).integers(12, size=(32, 6), dtype=np.int32)


def assert_runs_alike(model, x):
    live_model, outputs = runtime(model.profile, tflite_bytes(model)), model(x)
    for at in range(len(x)):
        for live, ours in zip(
            live_model(x[at : at + 1]), outputs if isinstance(outputs, tuple) else [outputs], strict=True
        ):
            np.testing.assert_array_equal(ours[at : at + 1], live, strict=True)
    return outputs


def cases(count):
    return [
        (seed, PROFILES[(seed + turn) % 3], kind)
        for seed in range(count)
        for turn, kind in enumerate(("int8", "int8", "int16"))
    ]


@pytest.mark.parametrize("case", tiered(cases(13), 0, lambda case: case[0] == 3 and case[2] == "int8"))
def test_random_networks(case):
    seed, profile, kind = case
    function = networks.random_network(seed)
    floats = jacl.trace(function, IMAGES[:1])
    model = jacl.quantize_model(floats, [IMAGES], profile=profile, activations=kind)
    features, _ = assert_runs_alike(model, stored(IMAGES, model.inputs[0]))
    assert relative_error(real(features, model.outputs[0]), floats(IMAGES)[0]) < (0.15 if kind == "int8" else 0.03)


@pytest.mark.parametrize("case", tiered([("tflite-micro", "int8"), ("litert", "int16"), ("xnnpack", "int8")], 0))
def test_a_transformer_is_traced_trained_and_saved(case):
    profile, kind = case
    floats = jacl.trace(networks.transformer, TOKENS[:1])
    network = jacl.trainable(floats, [TOKENS], profile=profile, activations=kind)
    expected = floats(TOKENS)
    wanted = expected / 2
    step = jax.jit(jax.value_and_grad(lambda params: ((network.apply(params, TOKENS) - wanted) ** 2).mean()))
    assert relative_error(network.apply(network.params, TOKENS), expected) < (0.1 if kind == "int8" else 0.03)
    params, losses = network.params, []
    for _ in range(10):
        loss, gradients = step(params)
        params, losses = jax.tree.map(lambda value, slope: value - 0.05 * slope, params, gradients), [*losses, loss]
    assert losses[-1] < losses[0] / 2
    model = network.freeze(params)
    scores = real(assert_runs_alike(model, TOKENS), model.outputs[0])
    np.testing.assert_array_equal(network.apply(params, TOKENS), np.float32(scores))


@pytest.mark.thorough
def test_a_16x8_embedding_stays_in_float_for_tflite_micro():
    floats = jacl.trace(networks.transformer, TOKENS[:1])
    with pytest.warns(UserWarning, match=r"stay in float.*gather_0"):
        model = jacl.quantize_model(floats, [TOKENS[:2]], profile="tflite-micro", activations="int16")
    assert_runs_alike(model, TOKENS[:2])


def test_a_product_of_a_tensor_by_itself_keeps_its_ties_in_xnnpack():
    values = np.arange(-128, 128, dtype=np.int8)[None]
    x = jacl.QuantizedArray(values, jacl.Quantization(2**-5))
    config = jacl.multiply.config_type(output=jacl.Quantization(2**-5, -23), profile="xnnpack")
    model = jacl.trace(lambda x: jacl.multiply(x, x, config=config), x)
    expected = np.clip(np.rint(values.astype(int) ** 2 / 32) - 23, -128, 127).astype(np.int8)
    np.testing.assert_array_equal(model(values), expected)
    np.testing.assert_array_equal(LiteRT(tflite_bytes(model), xnnpack=True)(values)[0], expected)
