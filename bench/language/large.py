"""A model of 7 billion random int4 weights, which are made on the device."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from bench.language import steps
from examples import llama
from jacl.benchmarking import peers
from jacl.benchmarking.case import Case, Contender

LLAMA_7B = llama.Llama(32, 4096, 11008, 32, 32, 32000)
_MATRICES = "qkv", "out", "gate_up", "down"


def step_case(model: llama.Llama = LLAMA_7B) -> Case:
    weights = _with_layers(_random_weights(model), model.num_hidden_layers)
    return steps.case(model, weights, _dequantized(weights), 1, 0.1, {})


def matrices_case(rows: int, model: llama.Llama = LLAMA_7B) -> Case:
    """Multiply by the four matrices of a layer. Together they are too large for a GPU's cache, as a model is."""
    weights = tuple(_random_weights(model)["layers"][name] for name in _MATRICES)
    floats, random = _dequantized(weights), np.random.default_rng(0)
    some = [random.standard_normal((16, depth)) for depth in (model.hidden_size, model.intermediate_size)]
    inputs = {x.shape[1]: jax.device_put(np.resize(x.astype(jnp.bfloat16), (rows, x.shape[1]))) for x in some}

    def products(matrices: tuple[Any, ...], inputs: dict[int, jax.Array]) -> tuple[jax.Array, ...]:
        return tuple(inputs[matrix.shape[1]] @ matrix.T for matrix in matrices)

    plain = peers.jitted(products, floats, inputs)

    def check(results: list[np.ndarray]) -> bool:
        ours, theirs = (np.hstack([y[-16:] for y in ys]).astype(np.float32) for ys in (results, plain.run()))
        return bool(np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs))

    traffic = sum(matrix.nbytes + 2 * rows * sum(matrix.shape) for matrix in weights)
    others = {"jax bfloat16": lambda: Contender(plain.run, plain.wait)}
    work = 2 * rows * sum(matrix.size for matrix in floats)
    function = jacl.with_quantized_weights(products)
    return Case(function, (weights, inputs), check, others, traffic, work, "bfloat16", checks_every_result=True)


_dequantized = jax.jit(jacl.dequantize_weights)


@functools.partial(jax.jit, static_argnums=1)
def _with_layers(weights: Any, count: int) -> Any:
    return weights | {"layers": jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *x.shape)), weights["layers"])}


@functools.lru_cache(maxsize=1)
def _random_weights(model: llama.Llama) -> Any:
    """Return the tree that `quantize_weights` would, with one layer that is not stacked, and with random contents."""
    width, inner = model.hidden_size, model.intermediate_size
    projected = width + 2 * model.num_key_value_heads * model.head_size
    sides = (projected, width), (width, width), (2 * inner, width), (width, inner), (width,), (width,)
    layer = dict(zip((*_MATRICES, "attention_norm", "mlp_norm"), map(_type, sides), strict=True))
    table = (model.vocab_size, width)
    floats = {"embedding": _type(table), "head": _type(table), "norm": _type((width,)), "layers": layer}

    def one_layer(params: Any, ids: jax.Array) -> jax.Array:
        cache, places = model.empty_cache(1, dtype=jnp.bfloat16), model.places(0, 1, 1)
        return model.logits(params, model.layer(params["embedding"][ids], cache, params["layers"], 0, places)[0])

    types = jacl.quantize_weights(one_layer, floats, np.zeros((1, 1), np.int32), dtype=jnp.int4)
    fill = functools.partial(jax.tree.map, is_leaf=lambda node: isinstance(node, jacl.QuantizedWeight))
    return jax.jit(lambda: fill(_random_leaf, types))()


def _type(shape: tuple[int, ...]) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, jnp.bfloat16)


def _random_leaf(leaf: Any) -> Any:
    """Any bytes are packed integers. The scales give a table's rows a spread of 1, and halve that of a product."""
    if not isinstance(leaf, jacl.QuantizedWeight):
        return jnp.ones(leaf.shape, leaf.dtype)
    size = 1 / 74 if leaf.bits == 8 else 1 / (4.6 * leaf.shape[1] ** 0.5)

    def fill(array: Any) -> jax.Array:
        noise = _noise(array.shape)
        return noise if array.dtype == np.uint8 else jnp.where(noise < 128, size, -size).astype(array.dtype)

    return jax.tree.map(fill, leaf)


def _noise(shape: tuple[int, ...]) -> jax.Array:
    """Hash each position to a byte. That compiles far sooner than `jax.random` does."""
    bits = jnp.arange(np.prod(shape), dtype=np.uint32)
    for _ in range(3):
        bits = (bits ^ bits >> 15) * np.uint32(0x9E3779B1)
    return (bits >> 24).astype(np.uint8).reshape(shape)
