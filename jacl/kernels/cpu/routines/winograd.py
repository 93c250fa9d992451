"""A 3x3 float convolution of stride 1 by Winograd's F(2x2, 3x3), which takes 16 products for 4 outputs, and not 36.

Each output depends only on its own window, so a NaN spreads no further than in a direct sum. The transforms could
turn an infinity into a NaN, so a result that is not finite is computed again directly.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import spans, split
from jacl.kernels.cpu.routines.dense import CACHED_BYTES, Dense, Work
from jacl.kernels.cpu.routines.geometry import Geometry
from jacl.kernels.cpu.routines.routine import Routine, Step, round_up, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

_POSITIONS = 16
# The fewest tiles for which a block's weights are transformed, if there are so many.
_LEAST_TILES = 128
Transform = Callable[..., Sequence[Vector]]


def whole_tiles(window: Window) -> Window:
    """Return the window whose output is rounded up to whole tiles."""
    return dataclasses.replace(window, output=tuple(round_up(length, 2) for length in window.output))


def _values(a: Vector, b: Vector, c: Vector, d: Vector) -> Sequence[Vector]:
    return a - c, b + c, c - b, b - d


def _weights(a: Vector, b: Vector, c: Vector) -> Sequence[Vector]:
    ends = (a + c) * 0.5
    return a, b.multiply_add(0.5, ends), b.multiply_add(-0.5, ends), c


def _results(a: Vector, b: Vector, c: Vector, d: Vector) -> Sequence[Vector]:
    return a + b + c, b - c - d


def _on_both_axes(transform: Transform, rows: Sequence[Sequence[Vector]]) -> list[Vector]:
    columns = [transform(*column) for column in zip(*rows, strict=True)]
    return [value for row in zip(*columns, strict=True) for value in transform(*row)]


def _tile_bytes(channels: int) -> int:
    """One more cache line keeps the tiles of a product from sharing a set of the cache."""
    return _POSITIONS * 4 * channels + 64


class TransformImage(Routine):
    """Writes each tile's 16 positions, with the channels innermost. A row is a row of tiles of one padded image."""

    def __init__(self, isa: InstructionSet, shape: tuple[int, ...]) -> None:
        self.isa, (images, self.height, self.width, self.channels) = isa, shape
        self.down, self.across = self.height // 2 - 1, self.width // 2 - 1
        self.rows, self.row_bytes = images * self.down, self.across * _tile_bytes(self.channels)
        self.row_cost = 64 * self.across * self.channels / isa.lanes

    def _top(self, row: Any) -> Any:
        return row // self.down * self.height + row % self.down * 2

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(self._top(start), self._top(stop - 1) + 4), 4 * self.width * self.channels)]

    def emit(self, step: Step) -> None:
        function, cell = step.function, 4 * self.channels
        for row in function.range(step.start, step.stop):
            for column in function.range(0, self.across):
                source = step.inputs[0] + (self._top(row) * self.width + 2 * column) * cell
                target = step.output + (row * self.across + column) * _tile_bytes(self.channels)
                for at, count in spans(function, self.channels, self.isa.lanes):
                    cells = [
                        (source + (4 * at + (i * self.width + j) * cell)).load(np.float32, count)
                        for i, j in np.ndindex(4, 4)
                    ]
                    for position, values in enumerate(_on_both_axes(_values, split(cells, 4))):
                        (target + (4 * at + position * cell)).store(values)


class WinogradDense(Dense):
    """Its last input is the transformed image. Its geometry has whole tiles, and `output` is the image's true size."""

    def __init__(self, *arguments: Any, output: tuple[int, ...]) -> None:
        geometry: Geometry = arguments[2]
        self.output, self.down, self.across = output, *(length // 2 for length in geometry.window.output)
        super().__init__(*arguments)

    @property
    def _units(self) -> int:
        return self.geometry.shape[0] * self.down * self.across

    _line = _units

    @property
    def _least_rows(self) -> int:
        return self.pixels

    @property
    def _panel_footprint(self) -> int:
        return _POSITIONS * self.geometry.channels * self.isa.vector_bytes

    def _goes_by_channels(self) -> bool:
        return True

    def _chunks(self) -> int:
        return max(
            min(self._units * _tile_bytes(self.geometry.channels) // CACHED_BYTES, self._units // _LEAST_TILES), 1
        )

    def _tile_cost(self, pixels: int, vectors: int) -> float:
        return super()._tile_cost(pixels, vectors) * _POSITIONS / 9 + 60 * pixels * vectors

    def _lay_out_rows(self) -> None:
        super()._lay_out_rows()
        images, size = self.geometry.shape[0], self.geometry.outputs * self.epilogue.dtype.itemsize
        self.row_cost, self.scattered_bytes = (
            self._cost(self.pixels, self.vectors) / self.rows,
            images * self.output[0] * self.output[1] * size,
        )
        self.packed_bytes = self.scratch_bytes
        self.scratch_bytes += self.vectors * self._panel_footprint

    def reads(self, start: int, stop: int) -> Sequence[range]:
        tiles, (_, height, width, channels) = self._rows_of(start, stop), self.geometry.shape
        first, last = (divmod(tile // self.across, self.down) for tile in (tiles.start, tiles.stop - 1))
        rows = range(first[0] * height + 2 * first[1], last[0] * height + 2 * last[1] + 4)
        results = range(
            first[0] * self.output[0] + 2 * first[1], last[0] * self.output[0] + min(2 * last[1] + 2, self.output[0])
        )
        operands = self._epilogue_reads(scaled(results, self.output[1]))
        return [scaled(rows, 4 * width * channels), *operands, scaled(tiles, _tile_bytes(channels))]

    def _transform_weights(self, work: Work, target: Pointer) -> None:
        """Write the block's weights as `[position, channel, vector]`."""
        function, panels, channels, size = (
            work.step.function,
            self.panels,
            self.geometry.channels,
            self.isa.vector_bytes,
        )
        for channel in function.range(0, channels):
            for vector in function.range(0, work.block.panels):
                source = work.weights + (vector * panels.panel_bytes + channel * panels.word_bytes)
                taps = [
                    (source + tap * channels * panels.word_bytes).load(panels.dtype, panels.lanes) for tap in range(9)
                ]
                own = target + (channel * work.block.panels + vector) * size
                for position, values in enumerate(
                    _on_both_axes(_weights, split([tap.astype(np.float32) for tap in taps], 3))
                ):
                    (own + position * channels * work.block.panels * size).store(values)

    def _emit_block(self, work: Work) -> None:
        function, size, channels = work.step.function, self.isa.vector_bytes, self.geometry.channels
        weights, width = work.step.scratch + self.packed_bytes, work.block.panels * size
        self._transform_weights(work, weights)
        tile = self._register_tile(work.block, self.pixels)
        tile = dataclasses.replace(tile, pixel_bytes=_tile_bytes(channels), dtype=dtypes.FLOAT32)
        tile = dataclasses.replace(tile, word_bytes=width, vector_bytes=size)
        products, steps = function.stack(self.pixels * _POSITIONS * width), channels // tile.words
        for number, first in self._numbered(work, function.tiles(work.start, work.stop, self.pixels)):
            prefetch = self._prefetcher(work, number, _POSITIONS * steps)
            for position in function.range(0, _POSITIONS):
                values = work.step.inputs[-1] + (first * tile.pixel_bytes + position * (4 * channels))

                def add(at: Index, sums: list[Vector]) -> list[Vector]:
                    step = position * steps + at  # noqa: B023
                    if prefetch:  # noqa: B023
                        prefetch(step)  # noqa: B023
                    return tile.add(values + at * (4 * tile.words), weights + step * (tile.words * width), sums)  # noqa: B023

                zeros = [function.constant(0, np.float32, self.isa.lanes)] * (self.pixels * tile.vectors)
                for pixel, row in enumerate(split(function.fold(0, steps, add, zeros), self.pixels)):
                    for vector, total in enumerate(row):
                        (products + (position * width + (pixel * _POSITIONS * width + vector * size))).store(total)
            for at in function.range(0, self.pixels):
                self._finish_tile(work, products + at * (_POSITIONS * width), first + at)

    @property
    def _loaded_words(self) -> int:
        return int(np.gcd(self.isa.loaded_words, self.geometry.channels))

    def _prefetch_streams(self, work: Work, step_bytes: int, step: Index) -> None:
        """The panels have been read by now."""

    def _finish_tile(self, work: Work, products: Pointer, tile: Index) -> None:
        function, block, size = work.step.function, work.block, self.isa.vector_bytes
        image, row, column = (
            tile // (self.down * self.across),
            tile // self.across % self.down * 2,
            tile % self.across * 2,
        )
        by_vector = []
        for vector in range(block.panels):
            starts = (products + (position * block.panels + vector) * size for position in range(_POSITIONS))
            by_vector.append(
                _on_both_axes(_results, split([start.load(np.float32, self.isa.lanes) for start in starts], 4))
            )
        sums = [values for pixel in zip(*by_vector, strict=True) for values in pixel]
        total = sum(sums[1:], sums[0]) * 0
        sums = function.if_any(~total.equals(0), lambda: self._mended(work, sums, image, row, column), sums)
        for (i, j), own in zip(np.ndindex(2, 2), split(sums, 4), strict=True):
            exists = (function.index(row + i) < self.output[0]) & (function.index(column + j) < self.output[1])
            with function.when(
                exists if i * self.output[0] % 2 or j * self.output[1] % 2 else function.constant(1, bool)
            ):
                self.finish(work, [own], (image * self.output[0] + row + i) * self.output[1] + column + j)

    def _mended(self, work: Work, sums: list[Vector], image: Index, row: Index, column: Index) -> list[Vector]:
        """Replace those of a tile's sums that are not finite by the direct ones."""
        _, height, width, channels = self.geometry.shape
        windows = (work.image + ((image * height + row + i) * width + column) * (4 * channels) for i in (0, 1))
        direct = [values for window in windows for pixel in self._multiply(work, window, 2) for values in pixel]
        return [(own * 0).equals(0).select(own, other) for own, other in zip(sums, direct, strict=True)]
