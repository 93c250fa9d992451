"""A warp's tile of a matrix product on tensor cores, and how its sums are spread over the lanes."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jacl.core import dtypes
from jacl.kernels.gpu.epilogue import PixelSums, finish
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Word
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.shares import split

# A warpgroup's rows and threads, and the bytes of each row that one of its steps takes.
GROUP_ROWS, GROUP_THREADS, STEP_BYTES = 64, 4 * WARP, 128


@dataclasses.dataclass(frozen=True)
class Tile:
    """`pixels` rows, a multiple of 16, by 16, 32 or 64 `channels`.

    Lane `4 * g + q` holds the pixels `g`, `g + 8`, ..., and the `q`-th quarter of the channels.
    """

    pixels: int
    channels: int

    def channel_of(self, column: Word) -> Word:
        """Return the channel that a column of the product must hold, for each lane to get consecutive channels."""
        return column % 8 // 2 * (self.channels // 4) + column // 8 * 2 + column % 2

    def zeros(self, layer: Operands) -> list[Word]:
        """Return a lane's first sums. Weights with a zero point add a last group of columns, for the rows' sums.

        A layer that subtracts its zero point has as many rows again, which hold only that.
        """
        rows = self.pixels // 8 * (1 + layer.subtracts_zero_point)
        return [0] * (rows * (self.channels // 4 + (0 if layer.offset is None else 2)))

    def finish(
        self,
        threads: Threads,
        layer: Operands,
        y: Buffer,
        operands: Sequence[Buffer],
        corner: tuple[Word, Word],
        sums: list[Word],
    ) -> None:
        """Store the tile whose first pixel and first channel are `corner`."""
        if layer.subtracts_zero_point:
            sums = [total - of_zero for total, of_zero in zip(*split(sums, 2), strict=True)]
        lane, run, rows = threads.thread % WARP, self.channels // 4, split(sums, self.pixels // 8)
        planes = 1 + layer.has_byte_planes
        pixel, count = corner[0] // planes + lane // 4, y.size // layer.channels
        # A tile that starts at a pixel has them all, if the pixels fill whole tiles.
        step = 0 if count % (self.pixels // planes) == 0 else 8
        pixels = [
            PixelSums(8 * at, threads.within(pixel + step * at, count), row[:run], row[-1], *high)
            for at, (row, *high) in enumerate(split(rows, len(rows) // planes))
        ]
        finish(threads, layer, y, operands, (pixel, corner[1] + lane % 4 * run), pixels)


def finish_warpgroup(
    threads: Threads,
    tile: Tile,
    layer: Operands,
    y: Buffer,
    operands: Sequence[Buffer],
    corner: tuple[Word, Word],
    sums: Sequence[Word],
) -> None:
    """Store a warp's 16 rows of a warpgroup's sums, tile by tile."""
    for first in range(0, min(2 * len(sums), layer.channels), tile.channels):
        own = sums[first // 2 : (first + tile.channels) // 2]
        by_row = [own[at + half + column] for half in (0, 2) for at in range(0, len(own), 4) for column in (0, 1)]
        tile.finish(threads, layer, y, operands, (corner[0], corner[1] + first), by_row)


def multiply(
    threads: Threads,
    rows: list[list[Word]],
    columns: list[list[Word]],
    sums: list[Word],
    dtype: np.dtype = dtypes.INT8,
    column_dtype: np.dtype | None = None,
) -> list[Word]:
    """Add `rows @ columns` to `sums`, which lists a lane's two words for each group of 8 columns, row by row.

    Each of `rows` and of `columns` is a lane's words of one of 8 rows or columns. There is an even number of `rows`.
    """
    by_row = split(sums, len(rows))
    for start in range(0, len(rows[0]), 2):
        for upper in range(0, len(rows), 2):
            halves = (rows[upper][start : start + 2], rows[upper + 1][start : start + 2])
            a = [word for pair in zip(*halves, strict=True) for word in pair]
            for index, column in enumerate(columns):
                own = slice(2 * index, 2 * index + 2)
                totals = by_row[upper][own] + by_row[upper + 1][own]
                totals = threads.multiply_tiles(a, column[start : start + 2], totals, dtype, column_dtype)
                by_row[upper][own], by_row[upper + 1][own] = totals[:2], totals[2:]
    return [word for row in by_row for word in row]
