"""A step of a language model on quantized weights, beside the same function on floats."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

import jacl
from examples import llama
from jacl.benchmarking.case import Case, Contender

CACHE_LENGTH = 256


def case(
    model: llama.Llama,
    weights: Any,
    floats: Any,
    count: int,
    error: float,
    others: Mapping[str, Callable[[], Contender]],
) -> Case:
    """Time `count` tokens, each call awaited. The logits may differ from the floats' by `error` times their spread."""
    reference = _stepper(model, floats, count)
    expected = np.asarray(reference())

    def check(logits: np.ndarray) -> bool:
        return bool(np.std(logits - expected) < error * np.std(expected))

    peers = {f"jax {floats['norm'].dtype}": lambda: Contender(reference, jax.block_until_ready), **others}
    size = sum(array.nbytes for array in jax.tree.leaves(weights))
    unread = weights["embedding"].nbytes if "head" in weights else 0
    operations = 2 * count * sum(array.size for array in floats["layers"].values()) + 2 * floats["embedding"].size
    return Case(_stepper(model, weights, count), (), check, peers, size - unread, operations, eager=True)


def _stepper(model: llama.Llama, weights: Any, count: int) -> Callable[[], jax.Array]:
    """Return a function that takes the next step. It starts again when the cache is full."""
    step = functools.partial(jax.jit(jacl.with_quantized_weights(model.step), donate_argnums=1), weights)
    ids = jax.device_put(np.random.default_rng(0).integers(0, model.vocab_size, (1, count), np.int32))
    cache = model.empty_cache(CACHE_LENGTH, dtype=weights["norm"].dtype)
    positions = itertools.cycle(range(CACHE_LENGTH) if count == 1 else [0])

    def run() -> jax.Array:
        nonlocal cache
        logits, cache = step(cache, ids, next(positions))
        return logits

    return run
