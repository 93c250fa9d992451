"""Counts of float32 values in bins of fixed relative width, so that no range need be known in advance."""

import dataclasses
from typing import Self

import numpy as np

# A bin holds the floats that share their sign, their exponent and the first 7 bits of their fraction.
_DROPPED_BITS = 16
_BINS = 2 ** (32 - _DROPPED_BITS)


@dataclasses.dataclass(frozen=True)
class Histogram:
    """The occupied bins of a matrix's rows. A key is `row * _BINS + bin`; keys ascend, as do the bins' values."""

    keys: np.ndarray
    counts: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        if len(rows) == 1:  # Counting beats sorting, but a table of every bin for every row would be too large.
            return cls.weighted(rows, None)
        return cls(*np.unique(_bins(rows) + _BINS * np.arange(len(rows))[:, None], return_counts=True))

    @classmethod
    def weighted(cls, values: np.ndarray, weights: np.ndarray | None) -> Self:
        """Return the histogram of one row, in which each value counts as much as its weight."""
        counts = np.bincount(_bins(values).ravel(), None if weights is None else weights.ravel())
        return cls(np.flatnonzero(counts), counts[counts > 0])

    def merged(self, other: Self) -> Self:
        keys, places = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        parts = np.concatenate([self.counts, other.counts])
        counts = np.zeros(len(keys), parts.dtype)
        np.add.at(counts, places, parts)
        return type(self)(keys, counts)

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and the upper end of each occupied bin."""
        first = ((self.keys % _BINS - _BINS // 2) << _DROPPED_BITS).astype(np.int32)
        lower, upper = (_in_order(end).view(np.float32) for end in (first, first + (2**_DROPPED_BITS - 1)))
        return lower, upper

    def bounds(self, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the bins that hold some values. `ranks` count through the sorted rows, one by one."""
        places, (lower, upper) = np.searchsorted(np.cumsum(self.counts), ranks, side="right"), self.edges()
        return lower[places], upper[places]


def _bins(values: np.ndarray) -> np.ndarray:
    return (_in_order(values.view(np.int32)) >> _DROPPED_BITS) + _BINS // 2


def _in_order(bits: np.ndarray) -> np.ndarray:
    """Map the bits of floats to int32 values that sort as the floats do. The map is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
