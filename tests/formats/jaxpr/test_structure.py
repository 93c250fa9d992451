"""Control flow, pytrees, calls of models, and weights that layers share."""

import collections
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from jacl.formats.jaxpr.importer import read_jaxpr
from jacl.graph.interpreter import run_graph
from jacl.models.model import network_of
from jacl.saving import tflite_bytes
from tests.formats.jaxpr.support import ROWS, assert_close, check, layers
from tests.support.data import DATA, needs_data
from tests.support.networks import batch_norm, dense, samples, weights
from tests.support.tiers import tiered
from tools.litert import LiteRT

pytestmark = pytest.mark.usefixtures("standard_promotion")

COUNTS = np.int32([[0], [2], [-3], [9]])
VECTORS, TOKENS = samples(4, 8), np.int32([[3, 0, 11]])
DIGITS = jacl.__path__[0] + "/data/digits"


def halve_until_small(x, n):
    def step(state):
        return jnp.tanh(dense(state[0], 8)) / 8 + x / 100, state[1] + 1

    return lax.while_loop(lambda state: (abs(state[0]).max() > 0.2) | (state[1] < n[0, 0]), step, (x, 0))


CONTROL_FLOW = {
    "cond": lambda x, n: lax.cond(n[0, 0] > 0, lambda: (dense(x, 8), n), lambda: (jnp.log(abs(x)), -n)),
    "guard": lambda x, n: lax.cond(x.min() > 0, jnp.sqrt, jnp.negative, x * n + 9 * (n == 2)),
    "switch": lambda x, n: lax.switch(n[0, 0], [jnp.sin, jnp.cos, lambda x: x * 0 + 1], x),
    "constant cond": lambda x, n: lax.cond(jnp.sum(jnp.arange(3)) > 1, jnp.sin, lax.lgamma, x),
    "static fori": lambda x, n: lax.fori_loop(0, 3, lambda at, y: y.at[:, at].add(y[:, at + 1]), x),
    "computed fori": lambda x, n: lax.fori_loop(0, n[0, 0], lambda at, y: y + x[:, at], x),
    "while": halve_until_small,
}


@pytest.mark.parametrize("name", tiered(CONTROL_FLOW, 3))
def test_control_flow(name):
    check(CONTROL_FLOW[name], VECTORS, COUNTS)


def test_a_loop_in_a_branch_is_refused():
    with pytest.raises(jacl.ModelError, match="while loop in a branch"):
        jacl.trace(
            lambda x, n: lax.cond(n[0, 0] > 0, lambda: halve_until_small(x, n)[0], lambda: x), ROWS[:1], COUNTS[:1]
        )


def test_a_callback_is_refused_and_does_not_run():
    calls = []

    def function(x):
        return x + jax.pure_callback(lambda: calls.append(1) or np.float32(1), jax.ShapeDtypeStruct((), np.float32))

    with pytest.raises(jacl.ModelError, match="pure_callback: side effects"):
        jacl.trace(function, VECTORS[:1])
    assert not calls


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_in_a_jaxpr_is_unrolled(reverse):
    def function(x):
        return jax.tree.leaves(lax.scan(lambda h, w: (h @ w + x, h.sum()), x, weights(3, 8, 8), reverse=reverse))

    jaxpr, spec = jax.make_jaxpr(function)(VECTORS[:1]), jacl.core.spec.spec_of("x", VECTORS[:1])
    graph = read_jaxpr(jaxpr, [spec], [spec, spec], {})
    assert_close(run_graph(graph, [VECTORS[:1]]), function(VECTORS[:1]))


Pair = collections.namedtuple("Pair", "keys values")


def with_cache(x, cache):
    return x * cache["scale"], {"layers": [Pair(pair.values + x, None) for pair in cache["layers"]]}


def test_pytrees_are_flat_inputs_and_outputs_with_the_names_of_their_paths():
    x, cache = VECTORS[:1], {"scale": np.float32(2), "layers": [Pair(*samples(2, 1, 8, seed=at)) for at in (0, 1)]}
    model, expected = jacl.trace(with_cache, x, cache), with_cache(x, cache)
    assert model.input_names[:3] == ("x", "cache_layers_0_keys", "cache_layers_0_values")
    assert model.output_names == ("output_0", "output_1_layers_0_keys", "output_1_layers_1_keys")
    for same in (model, jacl.load_tflite(tflite_bytes(model))):
        for actual in (same(x, cache), same(x, *jax.tree.leaves(cache)), same(cache=cache, x=x)):
            assert_close(actual, expected)
    assert_close(model.predict(x, cache), expected)
    with pytest.raises(jacl.ValidationError, match="the list of paths in the inputs"):
        model(x, {"scale": cache["scale"], "other": cache["layers"]})


def test_the_keys_of_a_single_dict_name_the_inputs():
    batch = {"b": VECTORS[:1], "a_c": VECTORS[1:2], "a": {"c": VECTORS[2:3]}}
    model = jacl.trace(lambda batch: batch["a"]["c"] - batch["a_c"] * batch["b"], batch)
    assert model.input_names == ("0_a_c", "1_a_c", "2_b")
    assert_close(model(batch), VECTORS[2:3] - VECTORS[1:2] * VECTORS[:1])


@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
def test_a_function_adds_steps_around_a_quantized_model(profile):
    inner, images = jacl.load_tflite(f"{DIGITS}.tflite", profile=profile), np.load(f"{DIGITS}.npz")["images"][:8]

    @jax.jit
    def classify(image):
        scores = inner(jnp.concatenate([image, image[:, :, ::-1]])).astype(np.int32)
        return inner(image), lax.top_k(scores.sum(0, keepdims=True), 3)[1]

    expected = [np.concatenate(parts) for parts in zip(*(classify(x[None]) for x in images), strict=True)]
    model = pickle.loads(pickle.dumps(jacl.trace(classify, images[:1])))
    assert model.profile == profile
    assert_close(model(images), expected, rtol=0, atol=0)
    saved = LiteRT(tflite_bytes(model), xnnpack=profile == "xnnpack")
    assert_close(saved(images[:1]), [part[:1] for part in expected], rtol=0, atol=0)


@needs_data
@pytest.mark.parametrize("name", tiered(["keras_conv_transpose_int8", "keyword_scrambled", "okay_nabu_int8"]))
def test_a_called_model_keeps_its_state_and_the_layers_that_xnnpack_declines(name):
    inner = jacl.load_tflite(next(DATA.glob(f"models/**/{name}.tflite")), profile="xnnpack")
    x = np.random.default_rng(0).integers(100, size=inner.inputs[0].shape).astype(inner.inputs[0].dtype)

    def two_steps(state, x):
        return inner.step(inner.step(state, x)[0], x), inner(x)

    state = inner.initial_state()
    assert_close(jacl.trace(two_steps, state, x)(state, x), two_steps(state, x), rtol=0, atol=0)


def test_models_and_operators_are_traced_under_vmap():
    inner = jacl.trace(lambda x: {"y": jax.nn.relu(dense(x, 3))}, VECTORS[:1])
    model = check(lambda x: jax.vmap(lambda row: jacl.softmax(inner(x=row[None])["y"]))(x[0, :2]), ROWS)
    assert layers(model).count("fully_connected") == 2


def test_a_called_model_whose_leaves_were_changed_is_refused():
    inner = jax.tree.map(lambda leaf: leaf * 2, jacl.trace(lambda x: dense(x, 3), VECTORS[:1]))
    with pytest.raises(jacl.ValidationError, match="leaves were changed"):
        jacl.trace(lambda x: inner(x) + 1, VECTORS[:1])


def matrices(model):
    return [array.shape for array in network_of(model).graph.constants.values() if array.size >= 64]


TABLE = weights(12, 8)
TIED = {
    "transposed in NumPy": lambda t: jnp.take(TABLE, t, 0) @ TABLE.T,
    "transposed in JAX": lambda t: jnp.asarray(TABLE)[t] @ jnp.asarray(TABLE).T,
    "einsum": lambda t: jnp.einsum("btd,vd->btv", jnp.asarray(TABLE)[t], TABLE),
    "a copy": lambda t: jnp.asarray(TABLE)[t] @ TABLE.T.copy(),
    "columns": lambda t: jnp.take(TABLE.T, t[0], 1).T @ TABLE.T,
    "scaled logits": lambda t: jnp.tanh(jnp.asarray(TABLE)[t] @ TABLE.T / 30 + weights(12)),
    "both ways": lambda t: jnp.tanh(jnp.asarray(TABLE)[t] @ TABLE.T) @ TABLE,
    "autoencoder": lambda t: jnp.tanh(jax.nn.one_hot(t, 12) @ TABLE) @ TABLE.T,
}


@pytest.mark.parametrize("name", tiered(TIED, 3))
def test_tied_weights_are_one_constant(name):
    assert len(matrices(check(TIED[name], TOKENS))) == 1


def test_a_repeated_layer_keeps_one_matrix_and_its_batch_norm_is_folded():
    model = check(lambda x: lax.fori_loop(0, 3, lambda _, y: jax.nn.relu(batch_norm(dense(y, 8))), x), VECTORS)
    assert (layers(model), matrices(model)) == (["fully_connected"] * 3, [(8, 8)])


def test_later_writes_to_numpy_weights_change_nothing():
    def function(x):
        return (
            x @ w + x[:, :1] * row,
            jacl.multiply(x, row),
            lax.while_loop(lambda y: y[0, 0] < 9, lambda y: y + row, x),
        )

    w, row = np.ones((8, 8), np.float32), np.arange(1, 9, dtype=np.float32)[None]
    model, expected = jacl.trace(function, VECTORS[:1]), jax.device_get(function(VECTORS[:1]))
    w[...] = row[...] = 5
    assert_close(model(VECTORS[:1]), expected)
    assert_close(LiteRT(tflite_bytes(model))(VECTORS[:1]), expected)
