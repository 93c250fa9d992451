"""The positions of the largest values along the last axis, by sorting.

`lax.top_k` would gather a sharded batch, and puts 0.0 before -0.0.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import ArrayValue
from jacl.arithmetic.steps.order import rank
from jacl.core import dtypes
from jacl.core.sharding import placed_like

_SHORTEST_CHUNK = 4


def by_sorting(x: jax.Array, *, k: int) -> jax.Array:
    """Sort whole rows."""
    return _first(_falling_keys(x), _positions(x), k)


def chunk_length(length: int, k: int) -> int | None:
    """Return the power of two that makes both sorts of `by_chunks` about as long, or None if they would save little."""
    chunk = 1 << round(math.log2(length / k) / 2) if k else 0
    return chunk if chunk >= _SHORTEST_CHUNK else None


def by_chunks(x: jax.Array, k: int) -> jax.Array:
    """Cut each row into chunks, and sort only the `k` chunks whose best values are best. Those hold all the winners."""
    *leading, length = x.shape
    chunk, keys = chunk_length(length, k), _falling_keys(x)
    assert chunk is not None
    last = np.asarray(dtypes.limits(keys.dtype)[1], keys.dtype)
    padded = lax.pad(keys, last, [(0, 0, 0)] * len(leading) + [(0, -length % chunk, 0)])
    chunks = padded.reshape(*leading, -(-length // chunk), chunk)
    bests = chunks.min(-1)
    chosen = _first(bests, _positions(bests), k)[..., None]
    candidates = jnp.take_along_axis(chunks, chosen, -2, mode="promise_in_bounds")
    positions = chosen * chunk + _positions(candidates)
    return _first(lax.collapse(candidates, len(leading)), lax.collapse(positions, len(leading)), k)


def _falling_keys(x: jax.Array) -> jax.Array:
    return ~rank(ArrayValue(x), nan_is_largest=False).array


def _positions(x: jax.Array) -> jax.Array:
    return placed_like(x, lax.broadcasted_iota(np.int32, x.shape, x.ndim - 1))


def _first(keys: jax.Array, positions: jax.Array, k: int) -> jax.Array:
    return lax.sort((keys, positions), is_stable=False, num_keys=2)[1][..., :k]
