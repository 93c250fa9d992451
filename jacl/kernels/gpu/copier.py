"""Asynchronous copies of an implicit GEMM's operands into a stage of shared memory.

Padding is copied too. A store would need a fence before `wgmma` reads it, and that waits for all copies in flight.
"""

import dataclasses

import numpy as np

from jacl.kernels.gpu.epilogue import zero_point_of
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Corner, Patches
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where, Word
from jacl.kernels.gpu.sizes import is_small
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.gpu.tiles import Tile

# The bytes of one copy: where the channels allow it, and otherwise.
PIECE, LEAST_PIECE = 16, 8
# All blocks read the same weights. If those are few, they would queue at a few slices of the L2 cache.
_FEW_WEIGHTS = 64 * 1024
# Cells that share the cache's sectors gain from the L1 cache, and rows of this many bytes from reading ahead.
_SECTOR, _LONG_ROW = 32, 1024


def with_fills(layer: Operands) -> Operands:
    """Give a layer the pieces that its padding is copied from."""
    return dataclasses.replace(layer, fills=np.arange(256, dtype=np.uint8).repeat(PIECE))


@dataclasses.dataclass(frozen=True)
class StageShape:
    """A stage has a row for each of a block's `pixels`, then for each of its `channels`, in a `tile`'s order."""

    patches: Patches
    pixels: int
    channels: int
    tile: Tile

    @property
    def row_bytes(self) -> int:
        return self.patches.piece * self.patches.step_pieces

    @property
    def nbytes(self) -> int:
        return (self.pixels + self.channels) * self.row_bytes

    def swizzled(self, row: Word, piece: Word) -> Word:
        """Return the offset of a row's piece of 16 bytes. The same piece of 8 rows lies in 8 different banks."""
        count = self.row_bytes // PIECE
        return row * self.row_bytes + (piece ^ (row // (8 // count) % count)) * PIECE


class _RowCopier:
    """Fills some rows of a stage. Neighbouring threads, of `count` that work together, take one row."""

    def __init__(self, shape: StageShape, threads: Threads, count: int) -> None:
        self._shape, self._threads, self._pass_rows = shape, threads, count // shape.patches.step_pieces
        own = threads.thread % count if count < threads.block_threads else threads.thread
        self._row, self._lane = own // shape.patches.step_pieces, own % shape.patches.step_pieces

    def _passes(self, rows: int) -> list[tuple[int, Where]]:
        """Return the first row of each pass over some rows, and whether this thread has a row in it."""
        size = self._pass_rows
        return [(at, at + size <= rows or self._threads.within(self._row, rows - at)) for at in range(0, rows, size)]

    def _target(self, stage: Pointer, first: int) -> Pointer:
        """Return where this thread copies to, in the pass from the `first` row on."""
        piece = self._shape.patches.piece
        whole, part = self._lane // (PIECE // piece), self._lane % (PIECE // piece)
        return stage + (self._shape.swizzled(self._row, whole) + part * piece) + first * self._shape.row_bytes

    def _copy(self, target: Pointer, source: Pointer, where: Where, through_l1: bool, ahead: bool = False) -> None:
        self._threads.start_copy(target, source, where, through_l1, self._shape.patches.piece, ahead)

    def _fill(self, target: Pointer, source: Pointer, where: Where, unless: Where) -> None:
        if isinstance(unless, Register):
            self._copy(target, source, where & ~unless, through_l1=True)


class PixelCopier(_RowCopier):
    """Copies the windows of the pixels from `pixel` on."""

    def __init__(
        self, shape: StageShape, threads: Threads, x: Buffer, layer: Operands, pixel: Word, count: int
    ) -> None:
        super().__init__(shape, threads, count)
        self._x, self._pixels = x, list[tuple[int, Where, Corner, Pointer]]()
        for first, exists in self._passes(shape.pixels):
            own = pixel + self._row + first
            is_real = exists & threads.within(own, shape.patches.pixels)
            padding = layer.fills + (zero_point_of(threads, layer, own) & 255) * PIECE
            self._pixels.append((first, is_real, shape.patches.corner_of(threads, own), padding))

    def start(self, stage: Pointer, step: Word, is_due: Where, plane: int = 0) -> None:
        """Start to copy a step's values. `plane` is a byte offset into them.

        Integers past the last piece stay as they are, since they meet weights of zero.
        """
        threads, patches = self._threads, self._shape.patches
        piece, window = patches.locate(threads, step, self._lane), patches.window
        shares_sectors = window.taps > 1 and window.stride == (1, 1) and patches.image[3] % _SECTOR > 0
        is_long = window.taps == 1 and patches.depth >= _LONG_ROW
        for row, exists, corner, padding in self._pixels:
            target, inside = self._target(stage, row), patches.inside(threads, corner, piece)
            source = self._x + (patches.offset(corner, piece) + plane)
            self._copy(target, source, is_due & exists & inside & piece.exists, shares_sectors, is_long)
            self._fill(target, padding, is_due & exists, unless=inside)


class WeightCopier(_RowCopier):
    """Copies the weights of the channels from `channel` on."""

    def __init__(self, shape: StageShape, threads: Threads, layer: Operands, channel: Word) -> None:
        super().__init__(shape, threads, threads.block_threads)
        self._weights, self._zeros, self._channels = layer.weights, layer.fills, list[tuple[int, Where, Word]]()
        self._are_few = layer.weights.nbytes <= _FEW_WEIGHTS and not is_small(shape.patches.pixels, layer.channels)
        for first, exists in self._passes(shape.channels):
            column = (self._row + first) % shape.tile.channels
            own = channel + self._row + first - column + shape.tile.channel_of(column)
            if layer.channels % shape.channels:
                exists &= threads.within(own, layer.channels)  # The sums of the other rows are never stored.
            self._channels.append((shape.pixels + first, exists, own * shape.patches.depth))

    def start(self, stage: Pointer, step: Word, is_due: Where, plane: int = 0) -> None:
        piece = self._shape.patches.locate(self._threads, step, self._lane)
        for row, exists, offset in self._channels:
            target = self._target(stage, row)
            source = self._weights + (offset + (piece.term + plane))
            self._copy(target, source, is_due & exists & piece.exists, through_l1=self._are_few)
            self._fill(target, self._zeros, is_due & exists, unless=piece.exists)


class Copier:
    """Fills the stages of a block whose first pixel and channel are `corner`."""

    def __init__(
        self, shape: StageShape, threads: Threads, x: Buffer, layer: Operands, corner: tuple[Word, Word]
    ) -> None:
        self._pixels = PixelCopier(shape, threads, x, layer, corner[0], threads.block_threads)
        self._weights = WeightCopier(shape, threads, layer, corner[1])

    def start(self, stage: Pointer, step: Word, is_due: Where, planes: tuple[int, int] = (0, 0)) -> None:
        self._pixels.start(stage, step, is_due, planes[0])
        self._weights.start(stage, step, is_due, planes[1])
