"""The positions at which a resized image samples its source, and the average of an area resize."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.steps.multipliers import round_half_away
from jacl.arithmetic.steps.neon import multiply_add
from jacl.core import dtypes


class Samples(NamedTuple):
    """The two source cells of each result along an axis, and the weight of the second. They may lie past the edge."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray


@dataclasses.dataclass(frozen=True)
class Axis:
    """An axis that is resized from `length` to `size` cells."""

    length: int
    size: int
    align_corners: bool
    half_pixel_centers: bool

    @property
    def _spans(self) -> tuple[int, int]:
        ends = int(self.align_corners and self.size > 1)
        return self.length - ends, self.size - ends

    @property
    def ratio(self) -> np.float32:
        return np.float32(self._spans[0]) / np.float32(self._spans[1])

    @property
    def _cells(self) -> np.ndarray:
        return np.arange(self.size, dtype=np.float32)

    @property
    def _half(self) -> np.float32:
        return np.float32(0.5 * self.half_pixel_centers)

    def nearest(self) -> np.ndarray:
        """Return the source cell of each cell of the result."""
        positions = (self._cells + self._half) * self.ratio
        indices = round_half_away(positions) if self.align_corners else np.floor(positions)
        return np.clip(indices, 0, self.length - 1).astype(np.int32)

    def _q10_positions(self, cells: np.ndarray) -> np.ndarray:
        step = (1024 * self._spans[0] + self._spans[1] // 2) // self._spans[1]
        return cells * step + (step // 2 - 512) * self.half_pixel_centers

    @property
    def last_cell_in_q10(self) -> int:
        """The first source cell of the last sample. As the step is rounded, it may lie beyond the image."""
        return int(self._q10_positions(np.array(self.size - 1)) >> 10)

    def in_q10(self) -> Samples:
        """Return bilinear samples whose positions and weights have 10 fraction bits, as in LiteRT."""
        positions = self._q10_positions(np.arange(self.size))
        first = np.maximum(positions >> 10, 0)
        return Samples(first, np.maximum((positions + 1023) >> 10, 0), (positions - 1024 * first).astype(np.int32))

    def in_q11(self, fused: bool = False) -> Samples:
        """Return bilinear samples at float32 positions, whose weights have 11 fraction bits, as in XNNPACK.

        With `fused` a position is one multiply-add, as compilers for Arm arrange.
        """
        offset = self._half * self.ratio - self._half
        positions = multiply_add(self._cells, self.ratio, offset) if fused else self._cells * self.ratio + offset
        positions = np.clip(positions, 0, self.length - 1)
        first = np.floor(positions)
        return Samples(first, first + 1, np.rint((positions - first) * 2048).astype(np.int32))

    def in_fused_float32(self) -> Samples:
        """Return bilinear samples whose positions come from one fused multiply-add, as in ACL."""
        positions = multiply_add(self._cells, self.ratio, self._half * (self.ratio - 1))
        first = np.floor(positions)
        return Samples(first, first + 1, positions - first)

    def in_float32(self, clamp_first: bool = False) -> Samples:
        """Return bilinear samples at float32 positions. With `clamp_first`, weights count from a cell in the image."""
        positions = (self._cells + self._half) * self.ratio - self._half
        first = np.maximum(np.floor(positions), 0) if clamp_first else np.floor(positions)
        return Samples(first, np.ceil(positions), positions - first)

    def area(self) -> np.ndarray:
        """Return a row for each cell of the result, with the source cells that it averages, and -1 for none.

        They count from a border cell before the image, and there is one after it. ACL's box reaches `ceil(ratio / 2)`
        cells from its centre.
        """
        centres, reach = np.floor((self._cells + 0.5) * self.ratio - 0.5).astype(np.int32), int(np.ceil(self.ratio / 2))
        sources = centres[:, None] + np.arange(-reach, reach + 1, dtype=np.int32) + 1
        return np.where((sources >= 0) & (sources <= self.length + 1), sources, -1)


def area_average(image: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    """Average the cells of an NHWC image that two tables from `Axis.area` list. Integers truncate."""
    if dtypes.is_float(image.dtype):
        return _area_average(image, rows, columns, dtypes.accumulator(image.dtype))
    if rows.shape[1] * columns.shape[1] * dtypes.span(image.dtype) < 2**31:
        return _area_average(image, rows, columns, dtypes.INT32)
    with jax.enable_x64(True):
        return _area_average(image, rows, columns, dtypes.INT64)


def _area_average(image: jax.Array, rows: jax.Array, columns: jax.Array, wide: np.dtype) -> jax.Array:
    sums = image
    for axis, sources in ((1, rows), (2, columns)):
        cells = jnp.take(sums, sources, axis, mode="clip").astype(wide)
        is_listed = jnp.expand_dims(sources >= 0, (*range(axis), *range(axis + 2, 5)))
        sums = jnp.where(is_listed, cells, np.zeros((), wide)).sum(axis + 1, wide)
    counts = (rows >= 0).sum(1, wide)[None, :, None, None] * (columns >= 0).sum(1, wide)[None, None, :, None]
    return jax.lax.div(sums, jnp.broadcast_to(counts, sums.shape)).astype(image.dtype)
