"""`trainable`: the forward pass is the saved file's, and the gradients are close to the float network's."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jacl
from jacl.saving import tflite_bytes
from tests.support.networks import conv, dense, layer_norm, real, relative_error, samples, weights
from tests.support.tiers import tiered
from tests.test_pickles import modules_named_in
from tools.litert import LiteRT

IMAGES, TARGETS = samples(8, 4, 4, 2), samples(8, 3, seed=2)


def function(x):
    return dense(jax.nn.relu(conv(x, 4)).reshape(len(x), -1), 3)


@pytest.fixture(scope="module")
def network():
    return jacl.trainable(jacl.trace(function, IMAGES[:1]), [IMAGES], profile="xnnpack")


def loss(network, params, x):
    return ((network.apply(params, x) - TARGETS) ** 2).mean()


def test_a_step_compiles_once_and_the_frozen_file_gives_what_was_trained(network):
    optimizer, traces = optax.adam(3e-3), []

    @jax.jit
    def step(params, state):
        traces.append(None)
        value, gradients = jax.value_and_grad(loss, 1)(network, params, IMAGES)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(params, updates), state, value

    params, losses = network.params, []
    with jax.numpy_dtype_promotion("standard"):  # optax needs it.
        state = optimizer.init(params)
        for _ in range(40):
            params, state, value = step(params, state)
            losses.append(value)
    assert len(traces) == 1
    assert losses[-1] < losses[0] / 2
    runtime = LiteRT(tflite_bytes(network.freeze(params, float_io=True)), xnnpack=True)
    np.testing.assert_array_equal(network.apply(params, IMAGES), [runtime(image[None])[0][0] for image in IMAGES])
    model = network.freeze(params)
    x = jacl.quantize(IMAGES, model.inputs[0].quantization, np.int8, config=jacl.QuantizeConfig(profile="xnnpack"))
    np.testing.assert_array_equal(network.apply(params, IMAGES), np.float32(real(model(x), model.outputs[0])))


def test_gradients_follow_those_of_the_float_function(network):
    def float_loss(kernel):
        x = jax.lax.conv_general_dilated(IMAGES, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "OHWI", "NHWC"))
        return ((dense(jax.nn.relu(x + weights(4).reshape(1, 1, 1, 4)).reshape(8, -1), 3) - TARGETS) ** 2).mean()

    actual = jax.jit(jax.grad(loss, 1), static_argnums=0)(network, network.params, IMAGES)["conv2d_0"]["weights"]
    assert relative_error(actual, jax.jit(jax.grad(float_loss))(weights(3, 3, 2, 4).transpose(3, 0, 1, 2))) < 0.15


@pytest.mark.parametrize("kind", tiered([jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit], 0))
def test_a_sharded_batch_gives_the_same_loss_and_gradients(network, kind):
    mesh = jax.make_mesh((2,), ("batch",), (kind,), devices=jax.devices("cpu"))
    step = jax.jit(jax.value_and_grad(lambda params, x: (network.apply(params, x) ** 2).mean()))
    expected = step(network.params, IMAGES)
    with jax.set_mesh(mesh):
        actual = step(network.params, jax.device_put(IMAGES, jax.P("batch")))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6), actual, expected)


def test_untrained_parameters_freeze_to_the_quantized_model(network):
    model = jacl.quantize_model(jacl.trace(function, IMAGES[:1]), [IMAGES], profile="xnnpack")
    assert tflite_bytes(network.freeze(network.params)) == tflite_bytes(model)


def test_wrong_parameters_are_named(network):
    with pytest.raises(jacl.ValidationError, match=r"params\['conv2d_0'\]\['weights'\] is 'missing'"):
        network.apply({}, IMAGES)
    with pytest.raises(jacl.ValidationError, match=r"params\['conv2d_0'\]\['bias'\]\[0\] is nan"):
        network.freeze(jax.tree.map(lambda leaf: np.full(leaf.shape, np.nan, np.float32), network.params))


def test_a_pickle_names_no_internal_module_and_gives_the_same_file(network):
    content = pickle.dumps(network)
    restored = pickle.loads(content)
    assert modules_named_in(content) == {"jacl.pickles"}
    assert tflite_bytes(restored.freeze(restored.params)) == tflite_bytes(network.freeze(network.params))


ROWS, W = samples(64, 8), weights(8, 8)


def descend(network, targets, rate, x=ROWS):
    """Take a step toward each target in turn, and return the losses."""
    step = jax.jit(jax.value_and_grad(lambda params, target: ((network.apply(params, x) - target) ** 2).mean()))
    update = jax.jit(lambda params, slopes: jax.tree.map(lambda value, slope: value - rate * slope, params, slopes))
    params, losses = network.params, []
    for target in targets:
        value, slopes = step(params, target)
        params, losses = update(params, slopes), [*losses, float(value)]
    return losses


@pytest.mark.thorough
def test_a_weight_comes_back_from_beyond_its_grid_however_long_it_was_pushed():
    network = jacl.trainable(jacl.trace(lambda x: x @ W, ROWS[:1]), [ROWS])
    assert descend(network, [2 * ROWS @ W] * 500 + [ROWS @ W / 2] * 100, 0.5)[-1] < 0.005


ZEROS = np.zeros((8, 8), np.float32)
FROM_ZERO = {
    "a branch": (lambda x: x + x @ ZEROS, lambda x: x + x @ W / 4),
    "a tiny branch": (lambda x: x + x @ (W.T * 1e-6), lambda x: x + x @ W / 4),
    "an adapter": (lambda x: x + jax.nn.relu(x @ W) @ ZEROS, lambda x: x + jax.nn.relu(x @ W) @ W / 4),
    "a layer before another": (lambda x: x + jnp.tanh(x @ ZEROS) @ W, lambda x: x + jnp.tanh(x @ W / 4) @ W),
    "a head": (lambda x: x @ ZEROS, lambda x: x @ W / 2),
    "a gain": (lambda x: x + layer_norm(x) * ZEROS[:1], lambda x: x + layer_norm(x) * W[:1] / 2),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", FROM_ZERO)
def test_what_starts_at_zero_learns(name):
    start, goal = FROM_ZERO[name]
    losses = descend(jacl.trainable(jacl.trace(start, ROWS[:1]), [ROWS]), [goal(ROWS)] * 200, 0.2)
    assert losses[-1] < losses[0] / 4


@pytest.mark.thorough
def test_a_dynamic_range_network_learns_its_table_and_its_weights():
    tokens, table = np.arange(8, dtype=np.int32), weights(8, 8, seed=1)
    network = jacl.trainable(jacl.trace(lambda x: jnp.take(table, x, axis=0) @ W, tokens[:1]), activations="dynamic")
    slopes = jax.grad(lambda params: network.apply(params, tokens).sum())(network.params)
    assert relative_error(slopes["gather_0"]["weights"], np.tile(W.sum(1), (8, 1))) < 0.02
    np.testing.assert_allclose(network.freeze(network.params)(tokens), network.apply(network.params, tokens), atol=1e-6)
