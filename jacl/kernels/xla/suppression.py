"""Greedy non-maximum suppression in plain XLA. Each step picks a box, and compares it with all the others."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import ArrayValue
from jacl.arithmetic.rules.suppression import Box, Overlap
from jacl.core.primitives import materialize


def suppress(boxes: jax.Array, scores: jax.Array, *, rule: Overlap, count: int, limit: int) -> jax.Array:
    """Compute a `Suppression` problem."""
    return among_the_best(functools.partial(_greedy, rule=rule, count=count), boxes, scores, limit)


def among_the_best(
    select: Callable[[jax.Array, jax.Array], jax.Array], boxes: jax.Array, scores: jax.Array, limit: int
) -> jax.Array:
    """Let `select` see only the `limit` boxes with the best scores."""
    if limit >= len(scores):
        return select(boxes, scores)
    ranks, best = lax.top_k(scores, limit)
    kept = select(boxes[best], ranks)
    return jnp.where(kept < 0, kept, best[kept])


def _greedy(boxes: jax.Array, scores: jax.Array, rule: Overlap, count: int) -> jax.Array:
    every = rule.box(list(map(ArrayValue, jnp.asarray(boxes).T)))
    fields = materialize(jnp.stack([field.array for field in every]))
    positions = jnp.arange(len(scores), dtype=np.int32)

    def pick(scores: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        best = jnp.where(scores == scores.max(), positions, len(scores)).min()  # XLA runs this faster than `argmax`.
        drops = rule.suppresses(*(Box(*map(ArrayValue, own)) for own in (fields[:, best], fields))).array
        return jnp.where(drops | (positions == best), -np.inf, scores), jnp.where(scores[best] > -np.inf, best, -1)

    is_large = rule.is_large(every)
    return lax.scan(pick, jnp.where(getattr(is_large, "array", is_large), scores, -np.inf), length=count)[1]
