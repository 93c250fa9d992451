"""Transposing and shuffling values that are in registers."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from jacl.kernels.cpu.instruction_sets.base import SEGMENT_BYTES, InstructionSet, zip_segments
from jacl.kernels.cpu.vectors import Pointer, Vector

# The most bytes that one `BlockShuffle` moves.
BLOCK_BYTES = 256


def transpose_segments(rows: Sequence[Vector]) -> list[Vector]:
    """Transpose the square in each segment. There are as many rows as a segment has lanes."""
    rows, half = list(rows), len(rows) // 2
    for _ in range(half.bit_length()):
        rows = [vector for at in range(half) for vector in zip_segments(rows[at], rows[at + half])]
    return rows


def transpose_square(rows: Sequence[Vector]) -> list[Vector]:
    """Transpose as many vectors as each has lanes: within the segments, and then the segments themselves."""
    side, size = SEGMENT_BYTES // rows[0].dtype.itemsize, len(rows)
    rows = [vector for at in range(0, size, side) for vector in transpose_segments(rows[at : at + side])]
    segments = np.arange(2 * size).reshape(-1, side)
    even, odd = segments[::2].ravel().tolist(), segments[1::2].ravel().tolist()
    for _ in range((size // side).bit_length() - 1):
        pairs = [(rows[at], rows[at + side]) for at in range(size) if not at & side]
        rows = [first.shuffle(half, second) for half in (even, odd) for first, second in pairs]
    return rows


def pick(vectors: Sequence[Vector], sources: Sequence[tuple[int, int]]) -> Vector:
    """Return the vector whose lanes are these `(vector, lane)`s, merging in one vector after another."""
    result, size = vectors[0].like(0), len(sources)
    for number, vector in enumerate(vectors):
        if any(own == number for own, _ in sources):
            lanes = [size + lane if own == number else at for at, (own, lane) in enumerate(sources)]
            result = result.shuffle(lanes, vector)
    return result


def power_of_two_above(least: int) -> int:
    return 1 << (least - 1).bit_length()


def power_of_two_below(most: int) -> int:
    """Return the largest that is at most `most`."""
    return 1 << most.bit_length() - 1


@dataclasses.dataclass(frozen=True)
class BlockShuffle:
    """Writes a block of consecutive bytes, each from any place in some inputs, by loads and shuffles of whole vectors.

    It reads nothing outside the first and the last byte that it takes from an input.

    Attributes:
        dtype: The widest integers whose bytes stay together. Positions and counts are in those.
        stores: For each vector of the block, its position, the `(input, position, count)` of the loads that it takes,
            and the `(load, lane)` of each of its lanes.
    """

    dtype: np.dtype
    stores: list[tuple[int, list[tuple[int, int, int]], list[tuple[int, int]]]]

    @classmethod
    def of(cls, isa: InstructionSet, inputs: np.ndarray, positions: np.ndarray) -> Self | None:
        """Take each byte's input and position. Return None if copying run by run takes fewer instructions."""
        breaks = np.flatnonzero((np.diff(positions) != 1) | (np.diff(inputs) != 0)) + 1
        unit = int(np.gcd.reduce([8, len(positions), *breaks, *positions[breaks], positions[0]]))
        inputs, positions = inputs[::unit], positions[::unit] // unit
        width = power_of_two_below(min(len(positions), isa.vector_bytes // unit))
        extents = {int(own): positions[inputs == own] for own in np.unique(inputs)}
        stores = []
        for start in range(0, len(positions), width):
            start = min(start, len(positions) - width)
            wanted = list(zip(inputs[start:][:width].tolist(), positions[start:][:width].tolist(), strict=True))
            loads, lanes = list[tuple[int, int, int]](), dict[tuple[int, int], tuple[int, int]]()
            for own, position in sorted(wanted):
                if (own, position) not in lanes:
                    count = min(width, power_of_two_below(int(np.ptp(extents[own])) + 1))
                    first = min(position, int(extents[own].max()) + 1 - count)
                    lanes = {(own, first + lane): (len(loads), lane) for lane in range(count)} | lanes
                    loads.append((own, first, count))
            stores.append((start, loads, [lanes[each] for each in wanted]))
        is_cheaper = 2 * sum(len(loads) for _, loads, _ in stores) <= len(breaks) + 1
        return cls(np.dtype(f"i{unit}"), stores) if is_cheaper else None

    def emit(self, sources: Sequence[Pointer], target: Pointer) -> None:
        unit = self.dtype.itemsize
        for start, loads, lanes in self.stores:
            vectors = [(sources[own] + first * unit).load(self.dtype, count) for own, first, count in loads]
            (target + start * unit).store_in_stream(pick([vector.part(0, len(lanes)) for vector in vectors], lanes))
