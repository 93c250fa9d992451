"""Well-known networks in plain JAX. Each asks for its weights as it runs, with its batch norms folded into them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

# Returns the next array of weights, given its shape and its standard deviation.
Weights = Callable[[tuple[int, ...], float], Any]


class Architecture(NamedTuple):
    """`function(weights, x)` takes samples of a `shape`. The batches are those of the benchmark on each device."""

    function: Callable[[Weights, jax.Array], jax.Array]
    shape: tuple[int, ...]
    cpu_batches: tuple[int, ...]
    gpu_batch: int


def _dense(weights: Weights, x: jax.Array, outputs: int, gain: float = 1) -> jax.Array:
    return x @ weights((x.shape[-1], outputs), gain / math.sqrt(x.shape[-1])) + _vector(weights, x, outputs)


def _vector(weights: Weights, like: jax.Array, length: int) -> jax.Array:
    return weights((1,) * (like.ndim - 1) + (length,), 0.1)


def _convolution(
    weights: Weights, x: jax.Array, outputs: int, size: int = 1, stride: int = 1, groups: int = 1, gain: float = 1.4
) -> jax.Array:
    shape, numbers = (size, size, x.shape[-1] // groups, outputs), ("NHWC", "HWIO", "NHWC")
    w = weights(shape, gain / math.sqrt(math.prod(shape[:3])))
    sums = lax.conv_general_dilated(x, w, (stride, stride), "SAME", None, None, numbers, groups)
    return sums + _vector(weights, x, outputs)


def _layer_norm(weights: Weights, x: jax.Array) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    normal = centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-6)
    return normal * (1 + _vector(weights, x, x.shape[-1])) + _vector(weights, x, x.shape[-1])


def _feed_forward(weights: Weights, x: jax.Array) -> jax.Array:
    hidden = jax.nn.gelu(_dense(weights, x, 4 * x.shape[-1]), approximate=False)
    return _dense(weights, hidden, x.shape[-1], 0.5)


def _resnet50(weights: Weights, x: jax.Array) -> jax.Array:
    x = jax.nn.relu(_convolution(weights, x, 64, 7, 2))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = jax.nn.relu(_convolution(weights, x, width))
            y = jax.nn.relu(_convolution(weights, y, width, 3, stride))
            y = _convolution(weights, y, 4 * width, gain=0.4)
            x = jax.nn.relu(y + (x if block else _convolution(weights, x, 4 * width, 1, stride, gain=1)))
    return _dense(weights, x.mean((1, 2)), 1000)


def _encoder(weights: Weights, x: jax.Array, layers: int, heads: int = 12) -> jax.Array:
    """BERT's layers, on tokens that are embedded already."""
    batch, tokens, width = x.shape
    for _ in range(layers):
        queries, keys, values = (_dense(weights, x, width).reshape(batch, tokens, heads, -1) for _ in range(3))
        scores = jnp.einsum("bqhd,bkhd->bhqk", queries, keys) / math.sqrt(width // heads)
        mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), values).reshape(x.shape)
        x = _layer_norm(weights, x + _dense(weights, mixed, width, 0.5))
        x = _layer_norm(weights, x + _feed_forward(weights, x))
    return x


def _convnext_stage(weights: Weights, x: jax.Array) -> jax.Array:
    """The second stage of ConvNeXt-T."""
    for _ in range(3):
        mixed = _convolution(weights, x, x.shape[-1], 7, groups=x.shape[-1])
        x = x + _feed_forward(weights, _layer_norm(weights, mixed))
    return x


def _perceptron(weights: Weights, x: jax.Array) -> jax.Array:
    for _ in range(2):
        x = jax.nn.relu(_dense(weights, x, 1024, 1.4))
    return _dense(weights, x, 10)


ARCHITECTURES = {
    "resnet50": Architecture(_resnet50, (224, 224, 3), (1,), 128),
    "minilm": Architecture(functools.partial(_encoder, layers=6), (128, 384), (1,), 256),
    "bert-base": Architecture(functools.partial(_encoder, layers=12), (128, 768), (1,), 128),
    "convnext-stage": Architecture(_convnext_stage, (28, 28, 192), (1,), 256),
    "perceptron": Architecture(_perceptron, (784,), (1, 256), 65536),
}
