"""Modules of Flax and Equinox, as their own layers spell them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from tests.support.libraries import library
from tests.weights.support import assert_like_dequantized, normal, quantized_leaves, readers

pytestmark = pytest.mark.usefixtures("usual_promotion")
IDS = np.array([[1, 5, 2, 70]], np.int32)


def check(function, params, *arguments, count):
    tree = jacl.quantize_weights(function, params, *arguments, dtype=jnp.int4)
    assert len(quantized_leaves(tree)) == count
    assert readers(function, tree, *arguments) == {"kernel"}
    assert_like_dequantized(function, tree, *arguments, tolerance=1e-4)
    return tree


@pytest.mark.parametrize("form", ["state", pytest.param("module", marks=pytest.mark.thorough)])
def test_an_nnx_transformer_with_scanned_layers(form, tmp_path):
    nnx = library("flax.nnx")

    class Block(nnx.Module):
        def __init__(self, rngs):
            self.attention = nnx.MultiHeadAttention(4, 64, decode=False, keep_rngs=False, rngs=rngs)
            self.up, self.down = nnx.Linear(64, 96, rngs=rngs), nnx.LoRALinear(96, 64, lora_rank=4, rngs=rngs)

        def __call__(self, x):
            x += self.attention(x)
            return x + self.down(nnx.gelu(self.up(x)))

    class Transformer(nnx.Module):
        def __init__(self, rngs):
            self.embedding, self.dropout = nnx.Embed(80, 64, rngs=rngs), nnx.Dropout(0.1, rngs=rngs)
            self.blocks = nnx.vmap(lambda key: Block(nnx.Rngs(key)))(jax.random.split(rngs(), 2))

        def __call__(self, ids):
            step = nnx.scan(nnx.remat(lambda x, block: block(x)), in_axes=(nnx.Carry, 0), out_axes=nnx.Carry)
            return self.embedding.attend(step(self.dropout(self.embedding(ids)), self.blocks))

    module = nnx.jit(lambda: Transformer(nnx.Rngs(0)))()
    graph, state = nnx.split(module)
    params = state if form == "state" else module

    def function(params, ids):
        return (nnx.merge(graph, params, copy=True) if form == "state" else params)(ids)

    tree = check(function, params, IDS, count=7)
    jacl.save_weights(tree, tmp_path / "file")
    assert jax.tree.structure(jacl.load_weights(tmp_path / "file", params)) == jax.tree.structure(tree)


@pytest.mark.thorough
def test_a_linen_vision_transformer_and_lstm():
    nn = library("flax.linen")

    class Block(nn.Module):
        @nn.compact
        def __call__(self, x, _):
            x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x))
            return x + nn.Dense(64)(nn.gelu(nn.Dense(96)(x))), None

    class Network(nn.Module):
        @nn.compact
        def __call__(self, image):
            x = nn.Conv(64, (8, 8), 8)(image).reshape(len(image), -1, 64)
            x += self.param("positions", nn.initializers.normal(), (1, 64, 64))
            blocks = nn.scan(nn.remat(Block), variable_axes={"params": 1}, split_rngs={"params": True}, length=2)
            return nn.RNN(nn.OptimizedLSTMCell(64))(blocks()(x, None)[0])

    image = normal(2, 64, 64, 3)
    check(Network().apply, jax.jit(Network().init)(jax.random.key(0), image), image, count=1 + 6 + 8)


@pytest.mark.thorough
def test_an_equinox_module_whole_or_partitioned():
    eqx, key = library("equinox"), jax.random.key(0)

    class Network(eqx.Module):
        embedding: eqx.nn.Embedding
        attention: eqx.nn.MultiheadAttention
        layers: eqx.nn.MLP

        def __call__(self, ids):
            x, (arrays, static) = jax.vmap(self.embedding)(ids), eqx.partition(self.layers, eqx.is_array)
            x += self.attention(x, x, x)
            return jax.lax.scan(lambda x, w: (jax.vmap(eqx.combine(w, static))(x), None), x, arrays)[0]

    layers = eqx.filter_vmap(lambda key: eqx.nn.MLP(64, 64, 96, 1, key=key))(jax.random.split(key, 2))
    module = Network(eqx.nn.Embedding(80, 64, key=key), eqx.nn.MultiheadAttention(4, 64, key=key), layers)
    arrays, static = eqx.partition(module, eqx.is_array)

    def function(arrays, ids):
        return jax.vmap(eqx.combine(arrays, static))(ids)

    tree = check(function, arrays, IDS, count=7)
    whole = jacl.quantize_weights(Network.__call__, module, IDS[0], dtype=jnp.int4)
    actual = eqx.filter_jit(jacl.with_quantized_weights(Network.__call__))(whole, IDS[0])
    np.testing.assert_allclose(actual, jacl.with_quantized_weights(function)(tree, IDS)[0], atol=2e-3)
