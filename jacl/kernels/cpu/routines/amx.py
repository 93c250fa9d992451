"""Dense convolution on AMX, whose instruction multiplies up to 16 pixels by 16 channels over up to 16 words."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import Product
from jacl.kernels.cpu.routines.dense import Dense, Work
from jacl.kernels.cpu.routines.geometry import Geometry
from jacl.kernels.cpu.routines.routine import Step
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

_SIDE = 16  # A tile register has up to this many rows, of as many words.
_SUMS, _VALUES, _WEIGHTS = 0, 4, 6  # The first of four registers of sums, and of two each of the operands.
_ROW_BYTES = 2 * _SIDE * 4  # One pixel's sums, for a block of two vectors.
_PRODUCTS = {
    dtypes.UINT8: Product("tdpbusd", dtypes.UINT8, dtypes.INT8, 4),
    dtypes.INT8: Product("tdpbssd", dtypes.INT8, dtypes.INT8, 4),
    dtypes.BFLOAT16: Product("tdpbf16ps", dtypes.BFLOAT16, dtypes.BFLOAT16, 2),
}


def _tile_words(run_words: int) -> int:
    """Return the depth of a tile. It divides a run, so that no value outside the window is multiplied."""
    return max(words for words in range(1, _SIDE + 1) if run_words % words == 0)


def tile_product(geometry: Geometry, values: np.dtype) -> Product | None:
    """Return the product on tiles, if that beats vectors: its sums pass through memory, so they must be deep enough."""
    if values not in _PRODUCTS:
        return None
    product, (rows, columns, length) = _PRODUCTS[values], geometry.runs
    words = -(-length // product.group)
    used = _tile_words(words) * min(geometry.line, _SIDE) / _SIDE**2
    is_deep = rows * columns * words >= _SIDE and geometry.outputs // geometry.groups >= _SIDE
    return product if is_deep and used >= (0.3 if product.group == 4 else 0.15) else None


class TileDense(Dense):
    """Multiplies two segments of pixels by up to 32 channels. A tile's epilogue overlaps the next's products."""

    def _choose_tile(self) -> tuple[int, int]:
        line = self.geometry.line
        self.line_segments, self.words = -(-line // _SIDE), _tile_words(self.panels.run_words)
        self.segment = _SIDE if self.geometry.is_flat and line >= 4 * _SIDE else -(-line // self.line_segments)
        self.halves = 2 if self.geometry.pixels > self.segment else 1
        return self.halves * self.segment, min(self.panels.group_panels, 2)

    def _packing(self) -> Any:
        packer = super()._packing()
        if packer is not None:
            packer.product = self.isa.byte_product or packer.product  # It sums weights in vectors.
        return packer

    @property
    def _least_rows(self) -> int:
        if self.geometry.is_flat:
            return min(self.pixels, self.geometry.line)
        return min(1 + self.line_segments % 2, self.geometry.rows)

    @property
    def step_rows(self) -> int:
        return super().step_rows if self.by_channels else max(super().step_rows, -(-256 // self.geometry.row_pixels))

    def _tile_cost(self, pixels: int, vectors: int) -> float:
        return pixels * vectors * max(2 * self.panels.words / self.words, self.epilogue.cost) + 200

    def emit(self, step: Step) -> None:
        configure_tiles(step.function, self.segment, self.words)
        super().emit(step)
        step.function.run("llvm.x86.tilerelease")

    def _segment_count(self, work: Work) -> Index:
        rows = work.stop - work.start
        return (rows + self.segment - 1) // self.segment if self.geometry.is_flat else rows * self.line_segments

    def _locate(self, work: Work, segment: Index) -> tuple[Index, Index]:
        """Return a segment's first pixel, and the position of that pixel's window."""
        geometry = self.geometry
        if geometry.is_flat:
            pixel = smaller(work.start + segment * self.segment, work.stop - self.segment)
            return pixel, pixel * geometry.pixel_step
        row = work.start + segment // self.line_segments
        column = smaller(segment % self.line_segments * self.segment, geometry.line - self.segment)
        return row * geometry.line + column, geometry.row_start(row) + column * geometry.pixel_step

    def _emit_block(self, work: Work) -> None:
        function, count, parameters = work.step.function, self._segment_count(work), list(self.load_parameters(work))
        sums, pending = function.stack(2 * _SIDE * _ROW_BYTES), function.stack(16)
        registers = [
            (_SUMS + 2 * half + at, half, at) for half in range(self.halves) for at in range(work.block.panels)
        ]
        for number in function.range(0, (count + self.halves - 1) // self.halves):
            places = [
                self._locate(work, smaller(number * self.halves + half, count - 1)) for half in range(self.halves)
            ]
            for tile, _, vector in registers:
                _move("tileloadd64", tile, work.sums + 2 * 64 * vector, 0)
            self._add_products(work, [offset for _, offset in places], registers, number)
            with function.when(function.index(number) > 0):
                self._finish_tile(work, sums, pending, parameters)
            for tile, half, vector in registers:
                _move("tilestored64", tile, sums + half * _SIDE * _ROW_BYTES + 64 * vector, _ROW_BYTES)
            for half, (pixel, _) in enumerate(places):
                (pending + 8 * half).store(function.index(pixel))
        self._finish_tile(work, sums, pending, parameters)

    def _add_products(
        self, work: Work, offsets: Sequence[Index], registers: Sequence[tuple[int, int, int]], number: Index
    ) -> None:
        size, panels = self.product.values.itemsize, self.panels
        prefetch: Callable[[Index], None] | None = self._prefetcher(work, number, panels.words // self.words)
        distances = [0, *((offset - offsets[0]) * size for offset in offsets[1:])]

        def add(values: Pointer, step: Index, _: list[Vector]) -> list[Vector]:
            function, weights = values.function, work.weights + step * (self.words * panels.word_bytes)
            for tile, half, vector in registers:
                if vector == 0:
                    _move(self._value_load, _VALUES + half, values + distances[half], self.geometry.pixel_step * size)
                if half == 0:
                    _move("tileloadd64", _WEIGHTS + vector, weights + vector * panels.panel_bytes, panels.word_bytes)
                numbers = map(
                    functools.partial(function.constant, dtype=np.int8), (tile, _VALUES + half, _WEIGHTS + vector)
                )
                function.run(f"llvm.x86.{self.product.name}", *numbers)
            if prefetch:
                prefetch(step)
            return []

        self._over_depth(work.image + offsets[0] * size, self.words, add, [])

    @property
    def _value_load(self) -> str:
        """Values that are read once, in whole lines, should not push the weights out of the first-level cache."""
        is_aligned = self.geometry.pixel_step * self.product.values.itemsize % 64 == 0
        return "tileloaddt164" if is_aligned and self.geometry.window.taps == 1 else "tileloadd64"

    def _finish_tile(self, work: Work, sums: Pointer, pending: Pointer, parameters: list[Any]) -> None:
        """`pending` holds the first pixel of each segment whose sums are in memory."""
        function, vectors = work.step.function, work.block.panels
        together = min(4 // vectors, self.segment)
        for half in function.range(0, self.halves):
            pixel = (pending + 8 * half).load(np.int64)
            for first in function.tiles(0, self.segment, together):
                rows = (sums + (half * _SIDE + first + at) * _ROW_BYTES for at in range(together))
                loaded = [[(row + 64 * at).load(self.product.sums, _SIDE) for at in range(vectors)] for row in rows]
                self.finish(work, loaded, pixel + first, parameters)


def configure_tiles(function: Function, pixels: int = _SIDE, words: int = _SIDE) -> None:
    """Shape the eight tile registers for products of `pixels` rows over a depth of `words`."""
    widths, rows = [64] * 4 + [4 * words] * 2 + [64] * 2, [pixels] * 6 + [words] * 2
    layout = function.stack(64)
    layout.store(
        function.vector(
            [1, *[0] * 15, *(byte for width in widths for byte in (width, 0)), *[0] * 16, *rows, *[0] * 8], np.uint8
        )
    )
    function.run("llvm.x86.ldtilecfg", layout)


def _move(instruction: str, tile: int, rows: Pointer, pitch: int) -> None:
    function = rows.function
    function.run(f"llvm.x86.{instruction}", function.constant(tile, np.int8), rows, function.index(pitch))
