"""Weights that are sharded along their outputs or their depth, on two devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.sharding import AxisType

import jacl
from tests.weights.support import assert_close, normal, readers, weights

pytestmark = pytest.mark.skipif(jax.device_count() < 2, reason="needs two devices")
X, IDS = normal(4, 64), np.array([3, 70, 0, 9])
PARAMS = {"table": weights(96, 64), "up": weights(2, 64, 128), "down": weights(2, 128, 64)}
SPECS = {"table": P("x", None), "up": P(None, None, "x"), "down": P(None, "x", None)}
DTYPES = [jnp.int4, pytest.param(np.int8, marks=pytest.mark.thorough)]


def mesh_of(kind):
    return jax.make_mesh((2,), ("x",), (kind,))


def network(params, x, whole=None, finish=lambda y: y):
    def layer(x, w):
        return x + finish(jnp.matmul(jnp.tanh(x @ w[0]), w[1], out_sharding=whole)), None

    if "table" in params:
        x += jnp.asarray(params["table"]).at[IDS].get(out_sharding=whole)
    return lax.scan(layer, x, (params["up"], params["down"]))[0]


def expected(tree):
    return network(jacl.dequantize_weights(jax.device_get(tree)), X)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_sharded_floats_give_sharded_weights_that_are_never_gathered(kind, dtype):
    mesh, whole = mesh_of(kind), P() if kind == AxisType.Explicit else None
    params = {name: jax.device_put(PARAMS[name], jax.NamedSharding(mesh, SPECS[name])) for name in ("up", "down")}
    with jax.set_mesh(mesh):
        tree = jacl.quantize_weights(lambda w, x: network(w, x, whole), params, X, dtype=dtype, batches=[X])
        run = jax.jit(jacl.with_quantized_weights(lambda w, x: network(w, x, whole)))
        actual, program = run(tree, X), run.lower(tree, X).compile().as_text()
        slope = jax.jit(jax.grad(lambda x, w: run(w, x).sum()))(X, tree)
        floats = jacl.dequantize_weights(tree)
    assert all(leaf.values.addressable_data(0).size * 2 == leaf.values.size for leaf in tree.values())
    assert not [line for line in program.splitlines() if "all-gather(" in line and "u8[" in line]
    assert ("jacl" in program.partition("custom_call_target")[2][:40]) == (kind == AxisType.Explicit)
    assert_close(actual, expected(tree), 0.02)
    assert_close(slope, jax.grad(lambda x: network(jax.device_get(floats), x).sum())(X), 0.05)
    if kind == AxisType.Explicit:
        assert jax.tree.map(jax.typeof, floats) == jax.tree.map(jax.typeof, params)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [-1, -2])
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("is_set", [True, False])
def test_one_spec_shards_all_the_arrays_of_a_leaf(kind, axis, dtype, is_set):
    mesh = mesh_of(kind)
    whole = jax.NamedSharding(mesh, P()) if kind == AxisType.Explicit else None
    tree = jacl.quantize_weights(network, PARAMS, X, dtype=dtype)
    placed = jax.tree.map(lambda a: jax.device_put(a, jax.NamedSharding(mesh, P(*[None] * (a.ndim + axis), "x"))), tree)
    with jax.set_mesh(mesh if is_set else None):
        x = jax.device_put(X, jax.NamedSharding(mesh, P()))
        actual = jax.jit(jacl.with_quantized_weights(lambda w, x: network(w, x, whole)))(placed, x)
    assert_close(actual, expected(tree), 0.02)


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_a_sharded_batch_stays_sharded(kind):
    mesh, params = mesh_of(kind), {name: PARAMS[name] for name in ("up", "down")}
    tree = jacl.quantize_weights(network, params, X, dtype=jnp.int4)
    actual = jax.jit(jacl.with_quantized_weights(network))(tree, jax.device_put(X, jax.NamedSharding(mesh, P("x"))))
    assert actual.addressable_data(0).shape == (2, 64)
    assert_close(actual, expected(tree), 0.02)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("place", ["inside", "outside"])
def test_shard_map(place, dtype):
    mesh, params = mesh_of(AxisType.Auto), {name: PARAMS[name] for name in ("up", "down")}
    specs = {name: SPECS[name] for name in params}

    def mapped(wrap, specs):
        shard = wrap(lambda w, x: network(w, x, finish=lambda y: lax.psum(y, "x")))
        return jax.shard_map(shard, mesh=mesh, in_specs=(specs, P()), out_specs=P())

    if place == "inside":
        function = mapped(lambda f: f, specs)
        tree = jacl.quantize_weights(function, params, X, dtype=dtype)
        assert readers(function, tree, X) == {"kernel"}
        actual = jax.jit(jacl.with_quantized_weights(function))(tree, X)
    else:
        placed = {name: jax.device_put(w, jax.NamedSharding(mesh, specs[name])) for name, w in params.items()}
        tree = jacl.quantize_weights(network, placed, X, dtype=dtype)
        actual = jax.jit(mapped(jacl.with_quantized_weights, jax.tree.map(lambda a: a.sharding.spec, tree)))(tree, X)
    assert_close(actual, expected(tree), 0.02)


@pytest.mark.thorough
def test_a_file_loads_with_the_shardings_of_like(tmp_path):
    mesh, tree = mesh_of(AxisType.Auto), jacl.quantize_weights(network, PARAMS, X, dtype=jnp.int4)
    jacl.save_weights(tree, tmp_path / "file")
    like = {
        n: jax.ShapeDtypeStruct(w.shape, w.dtype, sharding=jax.NamedSharding(mesh, SPECS[n])) for n, w in PARAMS.items()
    }
    loaded = jacl.load_weights(tmp_path / "file", like)
    assert [tuple(loaded[name].values.sharding.spec) for name in ("up", "down")] == [
        (None, "x", None),
        (None, None, "x"),
    ]
    jacl.save_weights(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "file").read_bytes()
