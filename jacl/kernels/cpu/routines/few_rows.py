"""Matrix products of a few rows by a caller's own weights, which read those where they lie.

Packing weights moves each of them once. That is as much work as multiplying them by several rows.
"""

import dataclasses

import numpy as np

from jacl.arithmetic.values import smaller
from jacl.kernels.cpu.lanes import fold_spans, sum_each
from jacl.kernels.cpu.routines.dense import Block, Dense, Work
from jacl.kernels.cpu.routines.packing import as_stored
from jacl.kernels.cpu.routines.register_tile import RegisterTile
from jacl.kernels.cpu.routines.routine import Step
from jacl.kernels.cpu.vectors import Index, Pointer, Vector
from jacl.kernels.shares import even_share, split

_MOST_ROWS = 4


class _InPlace(Dense):
    _prefetches = False

    def _packing(self) -> None:
        return None

    def _goes_by_channels(self) -> bool:
        return True

    @property
    def _stored(self) -> np.dtype:
        return np.dtype(self.factors.weights.buffer.dtype)


class InnerProducts(_InPlace):
    """A product by `[outputs, depth]` weights. Lanes run along the depth, and are added up at the end.

    Integer weights are also multiplied by a row of ones, which gives their sums.
    """

    def _choose_tile(self) -> tuple[int, int]:
        rows, most = self.geometry.line, _MOST_ROWS if self.isa.registers > 16 else _MOST_ROWS - 1
        return even_share(rows, most), 1

    def _lay_out_rows(self) -> None:
        super()._lay_out_rows()
        self.overread = 0

    def _weights(self, step: Step, block: Block) -> Pointer:
        return step.constants.weights.pointer + block.channel * (self.panels.depth * self._stored.itemsize)

    def _start_sums(self, work: Work) -> None:
        """They depend on the weights' sums, so they are added last."""

    def _multiply(self, work: Work, window: Pointer, pixels: int, prefetch: object = None) -> list[list[Vector]]:
        function, lanes, rows = window.function, self.isa.lanes, pixels + self.panels.has_sums
        fitting = [count for count in (8, 4, 2, 1) if rows * count + rows + 2 <= self.isa.registers]
        width = min(fitting[0], work.block.channels)
        partial = function.stack(rows * lanes * self.isa.vector_bytes)
        for first in function.tiles(0, work.block.channels, width):
            sums = self._add_columns(work, window, pixels, first, width)
            for row, column in np.ndindex(rows, width):
                (partial + (row * lanes + first + column) * self.isa.vector_bytes).store(sums[row][column])
        zero, totals = function.constant(0, self.product.sums, lanes), []
        for row in range(rows):
            starts = (partial + (row * lanes + column) * self.isa.vector_bytes for column in range(work.block.channels))
            totals.append(
                sum_each([start.load(zero.dtype, lanes) for start in starts] + [zero] * (lanes - work.block.channels))
            )
        first_sums, weight_sums = self._first_sums(work, 0, work.block.channels, totals[-1] if rows > pixels else None)
        if weight_sums is not None:
            (work.sums + self.isa.vector_bytes).store(weight_sums)
        return [[total + first_sums] for total in totals[:pixels]]

    def _add_columns(self, work: Work, window: Pointer, pixels: int, first: Index, width: int) -> list[list[Vector]]:
        """Return the sums, lane by lane, of each row with the weights of `width` outputs."""
        product, depth, size = self.product, self.panels.depth, self._stored.itemsize
        span, weights = self.isa.lanes * product.group, work.weights + first * (depth * size)
        row_bytes = self.geometry.pixel_step * product.values.itemsize

        def add(start: Index, count: int, sums: list[Vector]) -> list[Vector]:
            for ahead in range(
                0, count * size * width, 64
            ):  # The next outputs' weights, in the order in which they lie.
                (weights + (start * (size * width) + (self._lead(width) + ahead))).prefetch()
            sources = (window + (start * product.values.itemsize + row * row_bytes) for row in range(pixels))
            rows = [source.load_first(product.values, count, span) for source in sources]
            rows += [window.function.vector([at < count for at in range(span)], product.values)] * self.panels.has_sums
            sources = (weights + (start * size + column * depth * size) for column in range(width))
            columns = [as_stored(source.load_first(self._stored, count, span), product.weights) for source in sources]
            pairs = ((row, column) for row in rows for column in columns)
            return [self.isa.multiply_add(product, total, *pair) for total, pair in zip(sums, pairs, strict=True)]

        rows = pixels + self.panels.has_sums
        zero = window.function.constant(0, product.sums, self.isa.lanes)
        return split(fold_spans(window.function, depth, span, add, [zero] * (rows * width)), rows)

    def _lead(self, width: int) -> int:
        """Return how far ahead to prefetch: at least one pass over `width` outputs."""
        one_pass = width * self.panels.depth * self._stored.itemsize
        return one_pass * smaller(-(-2048 // one_pass), 8)


class UnpackedFloats(_InPlace):
    """A float convolution by weights whose outputs are consecutive, such as HWIO."""

    def _weights(self, step: Step, block: Block) -> Pointer:
        return step.constants.weights.pointer + block.channel * self._stored.itemsize

    def _register_tile(self, block: Block, pixels: int) -> RegisterTile:
        size, tile = self._stored.itemsize, super()._register_tile(block, pixels)
        tile = dataclasses.replace(tile, channels=block.channels, dtype=self._stored)
        return dataclasses.replace(tile, word_bytes=self.geometry.outputs * size, vector_bytes=self.isa.lanes * size)
