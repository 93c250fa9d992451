"""The problem of padding, and where each row of its result comes from."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jacl.arithmetic.values import larger, smaller
from jacl.kernels.problems import Problem


@dataclasses.dataclass(frozen=True)
class Padding(Problem):
    """One `(before, after)` for each axis. Its operand is the constant, or None for the other modes.

    A constant may also fill `gaps` between the values along each axis.
    """

    widths: tuple[tuple[int, int], ...]
    mode: Any
    gaps: tuple[int, ...] = ()

    def axes(self, shape: tuple[int, ...]) -> list["PaddedAxis"]:
        gaps = self.gaps or [0] * len(shape)
        return [PaddedAxis(length, *sides, gap) for length, sides, gap in zip(shape, self.widths, gaps, strict=True)]

    def result_for(self, x: Any, packed: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(tuple(axis.padded for axis in self.axes(x.shape)), x.dtype)


class PaddedAxis(NamedTuple):
    length: int
    before: int
    after: int
    gap: int = 0

    @property
    def spread(self) -> int:
        """The length with its gaps."""
        return self.length + max(self.length - 1, 0) * self.gap if self.gap else self.length

    @property
    def padded(self) -> int:
        return self.before + self.spread + self.after

    def source(self, position: Any, mode: str) -> tuple[Any, Any]:
        """Return the position in the input that one in the result repeats, and whether there is one."""
        own = position - self.before
        if self.padded == self.length:
            return own, True
        if self.gap:
            own, is_inside = larger(own, 0), (own >= 0) & (own < self.spread)
            return own // (self.gap + 1), is_inside & (own % (self.gap + 1) < 1)
        if mode == "constant":
            return own, (own >= 0) & (own < self.length)
        if mode == "edge":
            return smaller(larger(own, 0), self.length - 1), True
        repeats_edge = int(mode == "symmetric")
        return smaller(larger(own, -repeats_edge - own), 2 * self.length - 2 + repeats_edge - own), True


@dataclasses.dataclass(frozen=True)
class PaddedRows:
    """A row spans the last padded `axis`. The axes after that one make up a cell, which moves as a whole."""

    outer: tuple[PaddedAxis, ...]
    axis: PaddedAxis
    cell_bytes: int
    mode: str

    @classmethod
    def of(cls, problem: Padding, shape: tuple[int, ...], dtype: np.dtype) -> Self:
        axes = [PaddedAxis(1, 0, 0), *problem.axes(shape)]
        last = max((at for at, axis in enumerate(axes) if axis.padded > axis.length), default=min(len(shape), 1))
        cell_bytes = math.prod(axis.length for axis in axes[last + 1 :]) * dtype.itemsize
        return cls(tuple(axis for axis in axes[:last] if axis.padded > 1), axes[last], cell_bytes, problem.mode)

    @property
    def count(self) -> int:
        return math.prod(axis.padded for axis in self.outer)

    @property
    def row_bytes(self) -> int:
        return self.axis.padded * self.cell_bytes

    def source_row(self, row: Any) -> tuple[Any, Any]:
        """Return the row of the input that a row of the result repeats, and whether it has one."""
        source, is_inside, step = 0, True, 1
        for number, axis in reversed(list(enumerate(self.outer))):
            own, exists = axis.source(row % axis.padded if number else row, self.mode)
            source = own * step + source
            is_inside = exists & is_inside
            step = step * axis.length
            row = row // axis.padded
        return source, is_inside
