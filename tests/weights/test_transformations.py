"""Quantized weights under JAX's transformations, against the same transformations of the dequantized weights."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from tests.weights.support import assert_close, normal, weights
from tests.weights.test_spellings import custom_backward, custom_forward

pytestmark = pytest.mark.usefixtures("usual_promotion")
X, IDS = normal(4, 64), np.array([3, 70, 0, 9], np.int32)


def layer(x, w):
    return x + jnp.tanh(x @ w["up"] + w["bias"]) @ w["down"]


def network(params, x, ids):
    x = x + params["table"][ids].astype(x.dtype)
    x = lax.scan(lambda x, w: (layer(x, jax.tree.map(lambda a: a.astype(x.dtype), w)), None), x, params["layers"])[0]
    return x @ params["table"].T.astype(x.dtype)


LAYERS = {"up": weights(2, 64, 128), "bias": weights(2, 128), "down": weights(2, 128, 64)}
PARAMS = {"table": weights(96, 64), "layers": LAYERS}
run = jacl.with_quantized_weights(network)


@pytest.fixture(scope="module")
def tree():
    with jax.numpy_rank_promotion("allow"):
        return jacl.quantize_weights(network, PARAMS, X, IDS, dtype=jnp.int4)


@pytest.fixture(scope="module")
def floats(tree):
    return jacl.dequantize_weights(tree)


@pytest.fixture
def portable():
    with jacl.use_backend("xla"):
        yield


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, pytest.param(np.float16, marks=pytest.mark.thorough)])
def test_the_kernels_stay_within_the_rounding_of_activations(tree, floats, dtype):
    x = X.astype(dtype)
    assert_close(jax.jit(run)(tree, x, IDS), jax.jit(network)(floats, x, IDS), 0.03)


@pytest.mark.thorough
@pytest.mark.usefixtures("portable")
def test_it_runs_eagerly_and_without_jit(tree, floats):
    expected = network(floats, X, IDS)
    assert_close(run(tree, X, ids=IDS), expected)
    with jax.disable_jit():
        assert_close(run(tree, X, IDS), expected)


def test_a_function_that_is_jitted_inside_compiles_once_and_keeps_its_donations(tree, caplog):
    step = jacl.with_quantized_weights(jax.jit(lambda w, x: (w, x + network(w, x, IDS)[:, :64]), donate_argnums=1))
    first, second = jnp.array(X), jnp.array(X)
    step(tree, first)
    with jax.log_compiles():
        returned, _ = step(tree, second)
    assert "Compiling" not in caplog.text
    assert second.is_deleted()
    assert returned["table"] is tree["table"]


def test_donated_weights_come_back_quantized(tree):
    step = jax.jit(jacl.with_quantized_weights(lambda w, x: (w, network(w, x, IDS))), donate_argnums=0)
    given = copy.deepcopy(tree)
    returned, _ = step(given, X)
    assert given["table"].values.is_deleted()
    assert_close(returned, tree, 0)


def test_other_arguments_and_results_pass_as_they_are(tree):
    def function(count, params, *, name):
        return name.upper(), None, jnp.tile(params["table"][0], count), abs

    name, nothing, tiled, same = jacl.with_quantized_weights(function)(2, tree, name="a")
    assert (name, nothing, tiled.shape, same) == ("A", None, (128,), abs)


@pytest.mark.usefixtures("portable")
@pytest.mark.parametrize("mapped", ["rows", "weights", pytest.param("layer", marks=pytest.mark.thorough)])
def test_vmap(tree, floats, mapped):
    def transformed(wrap, w):
        if mapped == "rows":
            return jax.vmap(wrap(network), (None, 0, 0))(w, X[:, None], IDS[:, None])
        if mapped == "layer":
            return jax.vmap(wrap(lambda w, at: X @ w[at]), (None, 0))(w["layers"]["up"], jnp.array([1, 0, 1]))
        return jax.vmap(wrap(layer), (None, 0))(X, w["layers"])

    actual = jax.jit(lambda w: transformed(jacl.with_quantized_weights, w))(tree)
    assert_close(actual, jax.jit(lambda w: transformed(lambda f: f, w))(floats))


@pytest.mark.usefixtures("portable")
def test_loops_and_branches_around_it_may_slice_stack_and_carry_leaves(tree, floats):
    def outside(layer, layers):
        x = lax.scan(lambda x, w: (layer(x, w), None), X, jax.tree.map(lambda a: jnp.concatenate([a, a]), layers))[0]
        first = jax.tree.map(lambda a: a[0], layers)
        x = lax.cond(x[0, 0] > 0, layer, lambda x, w: -layer(x, w), x, first)
        return lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, layer(*s[1:]), s[2]), (0, x, first))[1]

    actual = jax.jit(lambda w: outside(jacl.with_quantized_weights(layer), w))(tree["layers"])
    assert_close(actual, jax.jit(lambda w: outside(layer, w))(floats["layers"]), 1e-4)


@pytest.mark.usefixtures("portable")
def test_gradients_reach_activations_and_float_leaves(tree, floats):
    def slopes(function, w):
        def loss(x, bias):
            return jnp.sin(function(w | {"layers": w["layers"] | {"bias": bias}}, x, IDS)).sum()

        return jax.jit(jax.value_and_grad(loss, (0, 1)))(X, LAYERS["bias"])

    expected = slopes(network, floats)
    assert_close(slopes(run, tree), expected, 1e-4)
    whole = jax.jit(jax.grad(lambda w: jnp.sin(run(w, X, IDS)).sum(), allow_int=True))(tree)
    assert_close(whole["layers"]["bias"], expected[1][1], 1e-4)


@pytest.mark.thorough
@pytest.mark.usefixtures("portable")
@pytest.mark.parametrize("product", [custom_forward, custom_backward, jax.checkpoint(jnp.matmul), jacl.matmul])
def test_a_functions_own_derivative_rules_hold(tree, floats, product):
    def loss(x, w):
        return jnp.sin(lax.map(lambda w: product(x, w), w["layers"]["up"])).sum()

    expected = jax.grad(loss)(X, floats)
    assert_close(jax.grad(jacl.with_quantized_weights(loss))(X, tree), expected, 1e-4)
    assert_close(jacl.with_quantized_weights(jax.grad(loss))(X, tree), expected, 1e-4)


@pytest.mark.thorough
@pytest.mark.usefixtures("portable")
def test_forward_and_second_derivatives(tree, floats):
    def curvature(function, w):
        return jax.jit(lambda x: jax.jvp(jax.grad(lambda x: jnp.sin(function(w, x, IDS)).sum()), [x], [x]))(X)

    assert_close(curvature(run, tree), curvature(network, floats), 1e-4)


def test_the_backward_pass_keeps_no_float_copy_of_the_weights(tree):
    saved = jax.eval_shape(lambda w: jax.vjp(lambda x: run(w, x, IDS), X)[1], tree)
    assert max(leaf.size for leaf in jax.tree.leaves(saved) if leaf.dtype == np.float32) < 64 * 64


@pytest.mark.thorough
def test_an_adapter_learns_on_int4_weights(tree, floats):
    def adapted(adapter, w, x):
        return x @ w["layers"]["up"][0] + x @ adapter[0] @ adapter[1]

    x, adapter = normal(256, 64), (weights(64, 2), np.zeros((2, 128), np.float32))
    wanted = adapted((weights(64, 2, seed=1), 4 * weights(2, 128)), floats, x)
    slopes = jax.jit(
        jax.value_and_grad(lambda a: jnp.mean((jacl.with_quantized_weights(adapted)(a, tree, x) - wanted) ** 2))
    )
    first = slopes(adapter)[0]
    for _ in range(300):
        last, slope = slopes(adapter)
        adapter = jax.tree.map(lambda value, slope: value - slope / 2, adapter, slope)
    assert last < first / 100


def test_an_export_takes_quantized_weights_and_any_number_of_rows(tree, floats):
    (rows,) = jax.export.symbolic_shape("rows")
    specs = jax.ShapeDtypeStruct((rows, 64), X.dtype), jax.ShapeDtypeStruct((rows,), np.int32)
    exported = jax.export.deserialize(jax.export.export(jax.jit(run))(tree, *specs).serialize())
    assert_close(exported.call(tree, X, IDS), network(floats, X, IDS))


@pytest.mark.thorough
def test_it_runs_with_x64(tree, floats):
    with jax.enable_x64(True), jacl.use_backend("xla"):
        again = jacl.quantize_weights(network, PARAMS, X, IDS, dtype=jnp.int4)
        assert_close(jacl.dequantize_weights(again), floats)
        assert jacl.quantize_weights(network, PARAMS, X, IDS, batches=[(X, IDS)])["layers"]["up"].bits == 8
        for x in (X, X.astype(np.float64)):
            assert_close(jax.jit(run)(tree, x, IDS), jax.jit(network)(floats, x, IDS))


def test_pickles_and_copies_are_equal(tree):
    for again in (pickle.loads(pickle.dumps(tree)), copy.deepcopy(tree), copy.copy(tree)):
        assert_close(again, tree, 0)
    assert b"jacl.weights" not in pickle.dumps(tree)
