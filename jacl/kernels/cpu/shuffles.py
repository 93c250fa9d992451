"""Transposing values that are in registers."""

from collections.abc import Sequence

import numpy as np

from jacl.kernels.cpu.instruction_sets.base import SEGMENT_BYTES, zip_segments
from jacl.kernels.cpu.vectors import Vector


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
