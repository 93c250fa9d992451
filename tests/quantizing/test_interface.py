"""A quantized model keeps what callers know the float one by, and its state."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.saving import tflite_bytes
from tests.formats.tflite.writer.test_quantized_here import running_sum
from tests.quantizing.support import predictions
from tests.support.networks import attention, dense, relative_error, samples, weights
from tests.support.tflite import RandomModel, interfaces
from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter


def test_the_metadata_is_kept():
    writer = ModelWriter()
    x = writer.tensor((1, 1, 1, 3), np.float32)
    y = writer.operator("TANH", [x], writer.tensor((1, 1, 1, 3), np.float32))
    floats = jacl.load_tflite(interfaces.with_metadata(writer, [x], [y], "a\nb\nc\n", (127.5,), (64.0,)))
    saved = tflite_bytes(jacl.quantize_model(floats, activations="dynamic"))
    assert jacl.load_tflite(saved).metadata == jacl.Metadata(("a", "b", "c"), (127.5,), (64.0,))


@pytest.mark.thorough
def test_the_signature_is_kept():
    floats, x = jacl.load_tflite(interfaces.two_signatures(), signature="difference"), samples(8, 2)
    network = jacl.trainable(floats, [(x, x[::-1])])
    for model in (jacl.quantize_model(floats, [(x, x[::-1])]), network.freeze(network.params)):
        loaded = jacl.load_tflite(tflite_bytes(model))
        assert loaded.signatures == ("difference",)
        assert (set(loaded.input_names), loaded.output_names) == (set(floats.input_names), floats.output_names)


def encoder(tokens):
    x = jnp.take(weights(8, 12).T * 3, tokens, axis=0) + jnp.asarray(weights(8, 64).T)[None, : tokens.shape[1]]
    return dense(x + attention(x, is_causal=True), 4)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:these layers stay in float")
@pytest.mark.parametrize("activations", ["int8", "dynamic"])
def test_a_free_axis_stays_free(activations):
    random = np.random.default_rng(0)
    shape = jax.export.symbolic_shape("1, length", constraints=["length <= 64"])
    floats = jacl.trace(encoder, jax.ShapeDtypeStruct(shape, np.int32))
    batches = [random.integers(12, size=(16, length), dtype=np.int32) for length in (5, 9)]
    model = jacl.quantize_model(floats, batches, activations=activations, float_io=True)
    assert (model.inputs[0].free_axes, model.outputs[0].free_axes) == ((1,), (1,))
    live = LiteRT(tflite_bytes(model)).interpreter.get_signature_runner()
    for length in (1, 40):
        tokens = random.integers(12, size=(1, length), dtype=np.int32)
        assert relative_error(model(tokens), jax.jit(encoder)(tokens)) < 0.1
        np.testing.assert_allclose(
            model(tokens), live(tokens=tokens)["output"], atol=0 if activations == "int8" else 0.03
        )


@pytest.mark.thorough
def test_the_ranges_of_a_model_with_state_cover_a_stream():
    floats, frames = jacl.load_tflite(running_sum(RandomModel(0, "float32", modest=True))[0]), np.abs(samples(8, 4))
    model = jacl.quantize_model(floats, [frames], activations=np.int8, float_io=True)
    actual, expected = (jax.lax.scan(each.step, each.initial_state(), frames[:, None])[1] for each in (model, floats))
    assert relative_error(actual, expected) < 0.03


@pytest.mark.thorough
def test_an_output_keeps_its_scale_at_a_length_that_spares_its_transpose():
    def function(x):
        return dense(jnp.sin(x), 3).swapaxes(1, 2)

    floats = jacl.trace(function, jax.ShapeDtypeStruct(jax.export.symbolic_shape("1, length, 4"), np.float32))
    with pytest.warns(UserWarning, match="stay in float"):
        model = jacl.quantize_model(floats, [samples(16, 5, 4), samples(16, 1, 4)])
    x = samples(4, 1, 4)
    assert relative_error(predictions(model, x), function(x)) < 0.03


def test_memory_does_not_grow_with_the_batches():
    random, shape = np.random.default_rng(0), (64, 4096)
    w = random.normal(size=(4096, 8)).astype(np.float32)
    floats, held = jacl.trace(lambda x: x @ w, np.zeros((1, 4096), np.float32)), []

    def batches():
        for _ in range(60):
            held.append(tracemalloc.get_traced_memory()[0])
            yield random.normal(size=shape).astype(np.float32)

    tracemalloc.start()
    try:
        jacl.quantize_model(floats, batches())
    finally:
        tracemalloc.stop()
    assert held[59] - held[19] < 4 * (4 * np.prod(shape))  # These 40 batches leave less than 4 behind.
