"""A float convolution by Winograd's tiles of 2x2 outputs. A 3x3 kernel then takes 16 products for a tile, and not 36.

The transforms could turn an infinity into a NaN, so a result that is not finite is computed again directly.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import spans
from jacl.kernels.cpu.routines.dense import CACHED_BYTES, Dense, Work
from jacl.kernels.cpu.routines.geometry import Geometry
from jacl.kernels.cpu.routines.register_tile import RegisterTile
from jacl.kernels.cpu.routines.routine import Routine, Step, round_up, scaled
from jacl.kernels.cpu.routines.winograd_terms import RESULTS, Combination, Term, combine, terms
from jacl.kernels.cpu.vectors import Index, Pointer, Vector
from jacl.kernels.shares import split

# The fewest tiles for which a block's weights are transformed, if there are so many.
_LEAST_TILES = 128


def whole_tiles(window: Window) -> Window:
    """Return the window whose output is rounded up to whole tiles."""
    return dataclasses.replace(window, output=tuple(round_up(length, 2) for length in window.output))


def share_of_products(window: Window) -> float:
    """Return how many products the tiles take for each of a direct sum."""
    return len(_positions(window)) * np.prod(whole_tiles(window).output) / (4 * window.taps * np.prod(window.output))


def _positions(window: Window) -> list[tuple[Term, Term]]:
    """Return a tile's products, each of a term of the rows and one of the columns. Those of a sum are together."""
    down, across = map(terms, window.size, window.stride)
    return sorted(itertools.product(down, across), key=_slots)


def _slots(position: tuple[Term, Term]) -> tuple[int, int]:
    return position[0].slot, position[1].slot


def _transform(
    pairs: Sequence[tuple[Combination, Combination]], load: Callable[[int, int], Vector], store: Callable[..., None]
) -> None:
    """Call `store(number, value)` with each pair's combination of the rows and then of the columns."""
    load = functools.cache(load)
    for down in {id(down): down for down, _ in pairs}.values():
        own = [(number, across) for number, (other, across) in enumerate(pairs) if other is down]
        columns = {column for _, across in own for column in across}
        combined = {column: combine(down, {row: load(row, column) for row in down}) for column in columns}
        for number, across in own:
            store(number, combine(across, combined))


@dataclasses.dataclass(frozen=True)
class _Tiles:
    """The tiles of a geometry that has whole ones. A band is a row of tiles of one image."""

    geometry: Geometry

    @property
    def down(self) -> int:
        return self.geometry.window.output[0] // 2

    @property
    def across(self) -> int:
        return self.geometry.window.output[1] // 2

    @property
    def bands(self) -> int:
        return self.geometry.shape[0] * self.down

    @functools.cached_property
    def positions(self) -> list[tuple[Term, Term]]:
        return _positions(self.geometry.window)

    @property
    def tile_bytes(self) -> int:
        """One more cache line keeps the tiles of a product from sharing a set of the cache."""
        return len(self.positions) * 4 * self.geometry.channels + 64

    def _top(self, band: Any) -> Any:
        """Return the first of the padded images' rows that a band reads."""
        return band // self.down * self.geometry.shape[1] + band % self.down * (2 * self.geometry.window.stride[0])

    def first_value(self, band: Any, column: Any) -> Any:
        """Return the offset in the padded images at which a tile's windows start."""
        return self._top(band) * self.row_values + column * (2 * self.geometry.pixel_step)

    @property
    def row_values(self) -> int:
        return self.geometry.shape[2] * self.geometry.channels

    def bytes_of(self, first_band: int, stop_band: int) -> range:
        height = self.geometry.window.stride[0] + self.geometry.window.size[0]
        return scaled(range(self._top(first_band), self._top(stop_band - 1) + height), 4 * self.row_values)


class TransformImage(Routine):
    """Writes each tile's positions, with the channels innermost. A row is a band of tiles."""

    def __init__(self, isa: InstructionSet, geometry: Geometry) -> None:
        self.isa, self.tiles, self.geometry = isa, _Tiles(geometry), geometry
        self.rows, self.row_bytes = self.tiles.bands, self.tiles.across * self.tiles.tile_bytes
        self.row_cost = self.row_bytes / isa.lanes

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [self.tiles.bytes_of(start, stop)]

    def emit(self, step: Step) -> None:
        function, tiles = step.function, self.tiles
        for band in function.range(step.start, step.stop):
            for column in function.range(0, tiles.across):
                source = step.inputs[0] + 4 * tiles.first_value(band, column)
                target = step.output + (band * tiles.across + column) * tiles.tile_bytes
                for at, count in spans(function, self.geometry.channels, self.isa.lanes):
                    self._transform_channels(source + 4 * at, target + 4 * at, count)

    def _transform_channels(self, source: Pointer, target: Pointer, count: int) -> None:
        cell, width = 4 * self.geometry.channels, self.geometry.shape[2]
        _transform(
            [(down.cells, across.cells) for down, across in self.tiles.positions],
            lambda row, column: (source + (row * width + column) * cell).load(np.float32, count),
            lambda position, values: (target + position * cell).store_in_stream(values, one_of_many=True),
        )


class WinogradDense(Dense):
    """Its last input is the transformed image. Its geometry has whole tiles, and `output` is the image's true size."""

    def __init__(self, *arguments: Any, output: tuple[int, ...]) -> None:
        self.output, self.tiles = output, _Tiles(arguments[2])
        self.slots = [_slots(position) for position in self.tiles.positions]
        self.sums = list(dict.fromkeys(self.slots))
        super().__init__(*arguments)

    @property
    def _units(self) -> int:
        return self.tiles.bands * self.tiles.across

    _line = _units

    @property
    def _least_rows(self) -> int:
        return self.pixels

    @property
    def _panel_footprint(self) -> int:
        return len(self.slots) * self.geometry.channels * self.isa.vector_bytes

    @property
    def _loaded_words(self) -> int:
        return int(np.gcd(self.isa.loaded_words, self.geometry.channels))

    def _goes_by_channels(self) -> bool:
        return True

    def _chunks(self) -> int:
        return max(min(self._units * self.tiles.tile_bytes // CACHED_BYTES, self._units // _LEAST_TILES), 1)

    def _tile_cost(self, pixels: int, vectors: int) -> float:
        return super()._tile_cost(pixels, vectors) * len(self.slots) / self.geometry.window.taps + 60 * pixels * vectors

    def _lay_out_rows(self) -> None:
        super()._lay_out_rows()
        pixels = self.geometry.shape[0] * self.output[0] * self.output[1]
        self.row_cost = self._cost(self.pixels, self.vectors) / self.rows
        self.scattered_bytes = pixels * self.geometry.outputs * self.epilogue.dtype.itemsize
        self.packed_bytes = self.scratch_bytes
        self.scratch_bytes += self.vectors * self._panel_footprint

    def reads(self, start: int, stop: int) -> Sequence[range]:
        own, tiles, height = self._rows_of(start, stop), self.tiles, self.output[0]
        first, last = own.start // tiles.across, (own.stop - 1) // tiles.across
        top = first // tiles.down * height + first % tiles.down * 2
        bottom = last // tiles.down * height + min(last % tiles.down * 2 + 2, height)
        operands = self._epilogue_reads(scaled(range(top, bottom), self.output[1]))
        return [tiles.bytes_of(first, last + 1), *operands, scaled(own, tiles.tile_bytes)]

    def _prefetch_streams(self, work: Work, step_bytes: int, step: Index) -> None:
        """The panels have been read by now."""

    def _emit_block(self, work: Work) -> None:
        function, size = work.step.function, self.isa.vector_bytes
        weights, width = work.step.scratch + self.packed_bytes, work.block.panels * size
        for channel in function.range(0, self.geometry.channels):
            for vector in function.range(0, work.block.panels):
                source = work.weights + (vector * self.panels.panel_bytes + channel * self.panels.word_bytes)
                self._transform_weights(source, weights + (channel * width + vector * size), width)
        tile = self._register_tile(work.block, self.pixels)
        tile = dataclasses.replace(tile, pixel_bytes=self.tiles.tile_bytes, dtype=dtypes.FLOAT32)
        tile = dataclasses.replace(tile, word_bytes=width, vector_bytes=size)
        products = function.stack(self.pixels * len(self.sums) * width)
        for number, first in self._numbered(work, function.tiles(work.start, work.stop, self.pixels)):
            prefetch = self._prefetcher(work, number, len(self.slots) * self.geometry.channels // tile.words)
            self._multiply_tiles(tile, work.step.inputs[-1] + first * tile.pixel_bytes, weights, products, prefetch)
            for at in function.range(0, self.pixels):
                self._finish_tile(work, products + at * (len(self.sums) * width), first + at)

    def _transform_weights(self, source: Pointer, target: Pointer, width: int) -> None:
        """Transform a register of one channel's taps. The block's weights become `[position, channel, vector]`."""
        panels, channels, columns = self.panels, self.geometry.channels, self.geometry.window.size[1]

        def load(row: int, column: int) -> Vector:
            tap = source + (row * columns + column) * channels * panels.word_bytes
            return tap.load(panels.dtype, panels.lanes).astype(np.float32)

        pairs = [(down.taps, across.taps) for down, across in self.tiles.positions]
        _transform(
            pairs,
            load,
            lambda position, values: (target + position * channels * width).store_in_stream(values, one_of_many=True),
        )

    def _multiply_tiles(
        self, tile: RegisterTile, values: Pointer, weights: Pointer, products: Pointer, prefetch: Any
    ) -> None:
        """Store some tiles' sums as `[tile, sum, vector]`."""
        function, steps = values.function, self.geometry.channels // tile.words
        starts = function.stack(8 * (len(self.sums) + 1))
        starts.store(function.vector([steps * at for at in (*map(self.slots.index, self.sums), len(self.slots))], "i8"))

        def add(step: Index, sums: list[Vector]) -> list[Vector]:
            if prefetch:
                prefetch(step)
            return tile.add(values + step * (4 * tile.words), weights + step * (tile.words * tile.word_bytes), sums)

        for number in function.range(0, len(self.sums)):
            start, stop = ((starts + 8 * (number + past)).load(np.int64) for past in (0, 1))
            zeros = [function.constant(0, np.float32, self.isa.lanes)] * (tile.pixels * tile.vectors)
            for at, total in enumerate(function.fold(start, stop, add, zeros)):
                offset = at // tile.vectors * len(self.sums) * tile.word_bytes + at % tile.vectors * tile.vector_bytes
                (products + number * tile.word_bytes + offset).store(total)

    def _finish_tile(self, work: Work, products: Pointer, tile: Index) -> None:
        function, (height, width) = work.step.function, self.output
        band, column = tile // self.tiles.across, tile % self.tiles.across
        by_vector = [self._results(products, work.block.panels, vector) for vector in range(work.block.panels)]
        sums = [values for pixel in zip(*by_vector, strict=True) for values in pixel]
        is_finite = (sum(sums[1:], sums[0]) * 0).equals(0)
        sums = function.if_any(~is_finite, lambda: self._mended(work, sums, band, column), sums)
        image, top = band // self.tiles.down, band % self.tiles.down * 2
        for (i, j), own in zip(np.ndindex(2, 2), split(sums, 4), strict=True):
            exists = (function.index(top + i) < height) & (function.index(2 * column + j) < width)
            with function.when(exists if i * height % 2 or j * width % 2 else function.constant(1, bool)):
                self.finish(work, [own], (image * height + top + i) * width + 2 * column + j)

    def _results(self, products: Pointer, vectors: int, vector: int) -> list[Vector]:
        """Return one register of each of a tile's four outputs."""

        def load(row: int, column: int) -> Vector:
            start = (self.sums.index((row, column)) * vectors + vector) * self.isa.vector_bytes
            return (products + start).load(np.float32, self.isa.lanes)

        down, across = (
            [{slot: factor for slot, factor in result.items() if slot in used} for result in RESULTS]
            for used in zip(*self.sums, strict=True)
        )
        results: dict[int, Vector] = {}
        _transform(list(itertools.product(down, across)), load, results.__setitem__)
        return [results[at] for at in range(4)]

    def _mended(self, work: Work, sums: list[Vector], band: Index, column: Index) -> list[Vector]:
        """Replace those of a tile's sums that are not finite by the direct ones."""
        first = self.tiles.first_value(band, column)
        starts = first, first + self.geometry.window.stride[0] * self.tiles.row_values
        pixels = [pixel for start in starts for pixel in self._multiply(work, work.image + 4 * start, 2)]
        direct = [values for pixel in pixels for values in pixel]
        return [(own * 0).equals(0).select(own, other) for own, other in zip(sums, direct, strict=True)]
