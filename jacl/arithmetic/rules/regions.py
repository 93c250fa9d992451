"""Rounds the real coordinates of regions and boxes to the cells of an image, step by step as ACL does.

The functions work along one axis of `length` cells, on which a region runs from `first` to `last`.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.steps.float32 import Float32
from jacl.arithmetic.values import AWAY

MOST_SAMPLES = 1024


def aligned_bin_weights(
    first: jax.Array, last: jax.Array, length: int, bins: int, spatial_scale: float, sampling_ratio: int
) -> jax.Array:
    """Return ROI align's weight of each cell in each bin, as `[bins, length]`."""
    side = Float32.of(jnp.maximum(((Float32.of(last) - first) * spatial_scale).narrow(), 1)) / bins
    edges = jnp.clip(side.multiply_add(np.arange(bins + 1), Float32.of(first) * spatial_scale).narrow(), 0, length)
    count = sampling_ratio or jnp.clip(jnp.ceil(side.narrow()).astype(np.int32), 1, MOST_SAMPLES)
    cells = np.arange(length, dtype=np.float32)[None]

    def add_sample(sample: jax.Array, weights: jax.Array) -> jax.Array:
        places = jnp.minimum((((Float32.of(sample) + 0.5) * side / count) + edges[:-1]).narrow(), length - 1)
        return weights + jnp.maximum(1 - jnp.abs(places[:, None] - cells), 0)

    weights = lax.fori_loop(np.int32(0), jnp.int32(count), add_sample, jnp.zeros((bins, length), np.float32))
    return jnp.where((edges[1:] > edges[:-1])[:, None], (Float32.of(weights) / count).narrow(), 0)


def pooled_bin_cells(first: jax.Array, last: jax.Array, length: int, bins: int, spatial_scale: float) -> jax.Array:
    """Return which cells each bin of ROI pooling covers, as `[bins, length]` bools."""
    side = jnp.maximum(((Float32.of(last) - first) * spatial_scale).rounded(AWAY), 1)
    edges = jnp.floor((Float32.of(np.arange(bins + 1)) / bins * side).narrow()).astype(np.int32)
    edges, cells = edges + (Float32.of(first) * spatial_scale).rounded(AWAY), np.arange(length, dtype=np.int32)
    return (edges[:-1, None] <= cells[None]) & (cells[None] < edges[1:, None])


def crop_samples(start: jax.Array, end: jax.Array, length: int, size: int) -> tuple[list[jax.Array], jax.Array]:
    """Return the two cells that each of a crop's `size` samples reads, and the weight of the second.

    `start` and `end` run from 0 to 1 across the axis. A cell beyond the crop is -1.
    """
    first, last = (
        jnp.floor((Float32.of(side) * (length - 1) + 0.5).narrow()).astype(np.int32) for side in (start, end)
    )
    span, direction = jnp.abs(last - first) + 1, jnp.sign(last - first)
    places = (Float32.of(span) / size * np.arange(size)).narrow()
    steps = places.astype(np.int32)
    return [jnp.where(at < span, first + direction * at, -1) for at in (steps, steps + 1)], places - jnp.floor(places)


def unscaled_lengths(lengths: np.ndarray, scale: float) -> np.ndarray:
    """Return the whole number of cells that each axis of an image had before it was scaled. Ties go up."""
    return np.floor(lengths / scale + 0.5)
