"""Networks of Flax and Equinox, against those libraries' own results."""

import jax
import numpy as np
import pytest

import jacl
from jacl.saving import tflite_bytes
from tests.formats.jaxpr.support import IMAGES, assert_close, check, layers
from tests.support.libraries import library
from tools.litert import LiteRT

pytestmark = pytest.mark.usefixtures("standard_promotion")


def test_flax():
    nnx = library("flax.nnx")
    rngs = nnx.Rngs(0)
    norm = nnx.BatchNorm(8, use_running_average=True, rngs=rngs)
    norm.mean[...], norm.var[...] = np.linspace(-1, 1, 8, dtype=np.float32), np.linspace(1, 2, 8, dtype=np.float32)
    network = nnx.Sequential(
        *(nnx.Conv(4, 8, (3, 3), rngs=rngs), norm, nnx.relu, lambda x: nnx.avg_pool(x, (2, 2), (2, 2))),
        *(nnx.LayerNorm(8, rngs=rngs), nnx.Dropout(0.5, deterministic=True), nnx.GroupNorm(8, 2, rngs=rngs)),
        lambda x: x.reshape(len(x), -1, 8),
        nnx.MultiHeadAttention(2, 8, decode=False, rngs=rngs),
    )
    found = layers(check(lambda x: network(x), IMAGES[:1]))
    assert found[:3] == ["conv2d", "pool2d", "mean_stddev_norm"]
    assert "softmax" in found


@pytest.mark.thorough
def test_equinox():
    nn, keys = library("equinox").nn, jax.random.split(jax.random.key(0), 4)
    first, second = nn.Conv2d(6, 4, 3, padding=1, key=keys[0]), nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, key=keys[1])
    norm, attention = nn.LayerNorm(16), nn.MultiheadAttention(2, 16, key=keys[2])

    def network(x):
        rows = jax.vmap(norm)(second(nn.MaxPool2d(2, 2)(jax.nn.relu(first(x)))).reshape(2, 16))
        return attention(rows, rows, rows)

    found = layers(check(jax.vmap(network), IMAGES[:1]))
    assert found[:4] == ["transpose", "conv2d", "pool2d", "conv_transpose2d"]
    assert {"mean_stddev_norm", "softmax"} <= set(found)


@pytest.mark.thorough
def test_a_linen_language_model_with_stacked_layers_decodes_with_its_cache():
    nn = library("flax.linen")

    class Block(nn.Module):
        @nn.compact
        def __call__(self, x, _):
            return x + nn.MultiHeadDotProductAttention(2, decode=True)(nn.RMSNorm()(x)), None

    class Network(nn.Module):
        @nn.compact
        def __call__(self, tokens):
            embedding = nn.Embed(20, 8)
            stack = nn.scan(nn.remat(Block), {"params": 0, "cache": 0}, split_rngs={"params": True}, length=2)
            return embedding.attend(stack()(embedding(tokens), None)[0])

    tokens = np.int32([[3, -1, 7]])
    variables = Network().init(jax.random.key(0), tokens)

    def step(token, cache):
        logits, changed = Network().apply({**variables, "cache": cache}, token, mutable=["cache"])
        return logits, changed["cache"]

    cache, state = variables["cache"], list(map(np.asarray, jax.tree.leaves(variables["cache"])))
    model = jacl.trace(step, tokens[:, :1], cache)
    runtime = LiteRT(tflite_bytes(model))
    for token in tokens.T[:, None]:
        actual, saved = model(token, cache), runtime(token, *state)
        (logits, cache), state = jax.jit(step)(token, cache), saved[1:]
        assert_close([actual, saved], [(logits, cache)] * 2)
