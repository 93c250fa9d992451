"""A model with symbolic lengths, and its file in LiteRT, give the function's values at any length."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from jacl.saving import tflite_bytes
from tests.formats.jaxpr.support import assert_close, layers
from tests.support.networks import attention, conv, dense, layer_norm, samples, weights
from tests.support.tiers import tiered
from tools.litert import LiteRT

pytestmark = pytest.mark.usefixtures("standard_promotion")


def example(shape, *constraints, dtype=np.float32):
    return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, constraints=constraints), dtype)


def in_litert(content, *inputs):
    runtime = LiteRT(content)
    for detail, x in zip(runtime.interpreter.get_input_details(), inputs, strict=True):
        runtime.interpreter.resize_tensor_input(detail["index"], x.shape, strict=True)
    runtime.interpreter.allocate_tensors()
    return runtime(*inputs)


def rotary(x):
    angles = jnp.arange(x.shape[1])[:, None] * 0.3 ** np.arange(4, dtype=np.float32)
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * jnp.cos(angles) - second * jnp.sin(angles), second * jnp.cos(angles)], -1)


def windowed(x):
    distance = jnp.arange(x.shape[1])[:, None] - jnp.arange(x.shape[1])
    return jax.nn.softmax(jnp.where((distance >= 0) & (distance < 5), x @ x.mT - distance / 2, -jnp.inf)) @ x


SEQUENCES = {
    "causal attention": lambda x: attention(layer_norm(x + jnp.asarray(weights(40, 8))[: x.shape[1]]), is_causal=True),
    "rotary positions": rotary,
    "sliding window": windowed,
    "statistics": lambda x: (x.mean(1), x.var(1), x.sum(1) * jnp.log(x.shape[1] + 1), x[:, -1], jnp.cumsum(x, 1)),
    "joins": lambda x: (jnp.concatenate([jnp.ones((1, 1, 8)), x, jnp.zeros_like(x)], 1), x.reshape(1, -1), x[:, ::-1]),
    "end of a table": lambda x: x * jnp.asarray(weights(40, 8))[40 - x.shape[1] :] + jnp.cumsum(jnp.ones(x.shape), 1),
    "gather": lambda x: jnp.take_along_axis(x, x.argmax(1, keepdims=True), 1) + x[:, x[0, 0].argmax()],
}


@pytest.mark.parametrize("name", tiered(SEQUENCES, always=lambda name: name == "rotary positions"))
def test_a_sequence_has_any_length(name):
    model = jacl.trace(SEQUENCES[name], example("1, n, 8", "n <= 40"))
    content = tflite_bytes(model)
    assert model.inputs[0].free_axes == (1,)
    for length in (1, 13, 40):
        x = samples(1, length, 8)
        expected = jax.jit(SEQUENCES[name])(x)
        assert_close(model(x), expected)
        assert_close(in_litert(content, x), expected)


@pytest.mark.thorough
def test_an_image_has_any_even_sides():
    def function(x):
        return jax.nn.relu(conv(x, 4, stride=2)).mean((1, 2)), conv(x, 2)

    model, x = jacl.trace(function, example("1, 2 * h, 2 * w, 3")), samples(2, 6, 10, 3)
    assert [info.free_axes for info in model.outputs] == [(), (1, 2)]
    assert_close(model(x), function(x))
    assert_close(in_litert(tflite_bytes(model), x[:1]), function(x[:1]))


def test_inputs_must_meet_the_constraints():
    x = example("1, n", "n <= 5")
    model = jacl.trace(lambda a, b: (a * b).mean(1), x, x)
    assert layers(model) == ["multiply", "mean", "reshape"]
    for lengths in ((6, 6), (3, 1)):
        with pytest.raises(jacl.ValidationError, match=r"(?s)cannot take the shapes.*symbolic shapes"):
            model(*(np.ones((1, length), np.float32) for length in lengths))


def test_a_scan_along_a_free_axis_runs_and_is_not_saved():
    def function(x):
        return lax.scan(lambda h, row: (jnp.tanh(dense(h + row, 8)),) * 2, jnp.zeros((1, 8)), x.swapaxes(0, 1))[0]

    model = jacl.trace(function, example("1, n, 8", "n <= 9"))
    assert_close(model(samples(2, 3, 8)), jax.vmap(function)(samples(2, 3, 8)[:, None])[:, 0])
    with pytest.raises(jacl.ModelError, match="free axes"):
        tflite_bytes(model)


def test_later_lengths_and_pickles_have_the_weights_that_were_traced():
    w, x = weights(8, 8), samples(1, 3, 8)
    model, expected = jacl.trace(lambda x: jax.jit(lambda y: y @ w)(x @ w), example("1, n, 8")), x @ w @ w
    w[...] = 0
    assert_close(model(x), expected)
    assert_close(pickle.loads(pickle.dumps(model))(x), expected)
