"""Rounds the real coordinates of regions and boxes to the cells of an image, step by step as ACL does.

The functions work along one axis of `length` cells, on which one region runs from `first` to `last`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.parameters import lane_dtype
from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.steps.float32 import Float32
from jacl.arithmetic.steps.order import from_key, to_key
from jacl.arithmetic.values import AWAY, Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static

MOST_SAMPLES = 1024
# Up to this many samples along a bin have two taps each. More have a tap for each cell from the first to the last.
_LISTED_SAMPLES = 4


class Taps(NamedTuple):
    """Which cells each bin reads along one axis. Each array starts with axes for the regions and for their bins.

    Attributes:
        cells: The cell of each tap, or -1 for one that lies beyond the image. Without weights, only the first is given,
            and the others follow it.
        weights: The weight of each tap, or None for a maximum.
        counts: How many taps each bin has, or None if it has all.
    """

    cells: Any
    weights: Any
    counts: Any


def aligned_taps(
    first: jax.Array, last: jax.Array, length: int, bins: int, spatial_scale: float, sampling_ratio: int
) -> Taps:
    """Return ROI align's taps. A cell that several of a bin's samples read is one tap."""
    side = Float32.of(jnp.maximum(((Float32.of(last) - first) * spatial_scale).narrow(), 1)) / bins
    edges = jnp.clip(side.multiply_add(np.arange(bins + 1), Float32.of(first) * spatial_scale).narrow(), 0, length)
    count = sampling_ratio or jnp.clip(jnp.ceil(side.narrow()).astype(np.int32), 1, MOST_SAMPLES)

    def places(sample: Any) -> jax.Array:
        return jnp.minimum((((Float32.of(sample) + 0.5) * side / count) + edges[:-1]).narrow(), length - 1)[:, None]

    if is_listed := 0 < sampling_ratio <= _LISTED_SAMPLES:
        lows = [jnp.floor(places(sample)) for sample in range(sampling_ratio)]
        pairs = zip([jnp.float32(-2), *lows], lows, strict=False)
        cells = jnp.hstack([jnp.where(low + at > before + 1, low + at, -1) for before, low in pairs for at in (0, 1)])
        counts = None
    else:
        cells = jnp.floor(places(0)) + np.arange(length, dtype=np.float32)[None]
        counts = jnp.clip((jnp.floor(places(count - 1)) - cells[:, :1]).astype(np.int32)[:, 0] + 2, 1, length)

    def add_sample(sample: jax.Array, weights: jax.Array) -> jax.Array:
        return weights + jnp.maximum(1 - jnp.abs(places(sample) - cells), 0)

    stop = count if is_listed else jnp.int32(count)
    sums = lax.fori_loop(0, stop, add_sample, jnp.zeros_like(cells), unroll=is_listed or None)
    is_read = (edges[1:] > edges[:-1])[:, None] & (sums > 0)
    weights = jnp.where(is_read, (Float32.of(sums) / count).narrow(), 0)
    return Taps(jnp.where(is_read, cells, -1).astype(np.int32), weights, counts)


def pooled_taps(first: jax.Array, last: jax.Array, length: int, bins: int, spatial_scale: float) -> Taps:
    """Return the cells that each bin of ROI pooling covers."""
    side = jnp.maximum(((Float32.of(last) - first) * spatial_scale).rounded(AWAY), 1)
    edges = jnp.floor((Float32.of(np.arange(bins + 1)) / bins * side).narrow()).astype(np.int32)
    edges = jnp.clip(edges + (Float32.of(first) * spatial_scale).rounded(AWAY), 0, length)
    return Taps(jnp.minimum(edges[:-1, None], length - 1), None, jnp.maximum(edges[1:] - edges[:-1], 0))


def crop_taps(start: jax.Array, end: jax.Array, length: int, bins: int, is_nearest: bool) -> Taps:
    """Return the one or two cells that each of a crop's samples reads. Those beyond the crop count as beyond the image.

    `start` and `end` run from 0 to 1 across the axis.
    """
    first, last = (
        jnp.floor((Float32.of(side) * (length - 1) + 0.5).narrow()).astype(np.int32) for side in (start, end)
    )
    span, direction = jnp.abs(last - first) + 1, jnp.sign(last - first)
    places = (Float32.of(span) / bins * np.arange(bins)).narrow()[:, None]
    steps, share = places.astype(np.int32) + np.arange(2 - is_nearest, dtype=np.int32)[None], places - jnp.floor(places)
    cells, weights = first + direction * steps, jnp.ones_like(share) if is_nearest else jnp.hstack([1 - share, share])
    return Taps(jnp.where((steps < span) & (cells >= 0) & (cells < length), cells, -1), weights, None)


@pytree
class BinRule:
    """Turns the cells of a bin into its result, which has this `dtype`: a weighted sum, or with no weights the largest.

    Quantized values are summed in float64, so that the order of the terms does not reach the stored result.

    Attributes:
        source: The quantization of the image, or None to take its stored values.
        target: That of the result.
        beyond: The value of a cell beyond the image.
    """

    source: Affine | None
    target: Affine | None
    dtype: np.dtype = static()
    beyond: float = static(default=0.0)

    @property
    def sums(self) -> np.dtype:
        return dtypes.FLOAT64 if self.source else dtypes.accumulator(self.dtype)

    def term(self, x: Any) -> Any:
        """Without a quantization, this takes plain arrays too, which have derivatives."""
        return (self.source.real(x.astype(np.int32)) if self.source else x).astype(self.sums)

    def key(self, x: Value) -> Any:
        """Return integers in the order of the values. A NaN is the largest."""
        return to_key(x.astype(lane_dtype(self.dtype)), largest=True)

    def of_sum(self, total: Value) -> Any:
        return self.target.by_division(total.astype(np.float32)) if self.target else total

    def of_key(self, key: Value, is_empty: Value) -> Any:
        largest = self.source.real(key) if self.source else from_key(key, lane_dtype(self.dtype), largest=True)
        return self.of_sum(is_empty.select(0, largest))


def unscaled_lengths(lengths: np.ndarray, scale: float) -> np.ndarray:
    """Return the whole number of cells that each axis of an image had before it was scaled. Ties go up."""
    return np.floor(lengths / scale + 0.5)
