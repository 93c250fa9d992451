"""Asynchronous copies of an implicit GEMM's operands into a stage of shared memory."""

import dataclasses

from jacl.kernels.gpu.epilogue import padding_word
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Corner, Patches
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where, Word
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.gpu.tiles import Tile, is_small

PIECE = 16
# All blocks read the same weights. If those are few, they would queue at a few slices of the L2 cache.
_FEW_WEIGHTS = 64 * 1024


@dataclasses.dataclass(frozen=True)
class StageShape:
    """A stage has a row for each of a block's `pixels`, then for each of its `channels`, in a `tile`'s order."""

    patches: Patches
    pixels: int
    channels: int
    tile: Tile

    @property
    def row_bytes(self) -> int:
        return PIECE * self.patches.step_pieces

    @property
    def nbytes(self) -> int:
        return (self.pixels + self.channels) * self.row_bytes

    def swizzled(self, row: Word, piece: Word) -> Word:
        """Return the offset of a row's piece. The same piece of 8 rows lies in 8 different banks."""
        count = self.patches.step_pieces
        return row * self.row_bytes + (piece ^ (row // (8 // count) % count)) * PIECE


class Copier:
    """Fills the stages of a block whose first pixel and channel are `corner`. Neighbouring threads take one row."""

    def __init__(
        self, shape: StageShape, threads: Threads, x: Buffer, layer: Operands, corner: tuple[Word, Word]
    ) -> None:
        patches, (pixel, channel) = shape.patches, corner
        self._shape, self._threads, self._x, self._weights = shape, threads, x, layer.weights
        self._padding = padding_word(threads, layer)
        self._are_few = layer.weights.nbytes <= _FEW_WEIGHTS and not is_small(patches.pixels, layer.channels)
        row, self._lane = threads.thread // patches.step_pieces, threads.thread % patches.step_pieces
        self._offset = shape.swizzled(row, self._lane)
        self._pixels: list[tuple[int, Where, Corner]] = [
            (
                first,
                exists & threads.within(pixel + row + first, patches.pixels),
                patches.corner_of(threads, pixel + row + first),
            )
            for first, exists in self._passes(row, shape.pixels)
        ]
        self._channels: list[tuple[int, Where, Word]] = []
        for first, exists in self._passes(row, shape.channels):
            column = (row + first) % shape.tile.channels
            own = channel + row + first - column + shape.tile.channel_of(column)
            if layer.channels % shape.channels:
                exists &= threads.within(own, layer.channels)  # The sums of the other rows are never stored.
            self._channels.append((shape.pixels + first, exists, own * patches.depth))

    def _passes(self, row: Word, rows: int) -> list[tuple[int, Where]]:
        """Return the first row of each pass of the block over some rows, and whether this thread has a row in it."""
        size = self._threads.block_threads // self._shape.patches.step_pieces
        return [(at, at + size <= rows or self._threads.within(row, rows - at)) for at in range(0, rows, size)]

    def start(self, stage: Pointer, step: Word, is_due: Where, planes: tuple[Word, Word] = (0, 0)) -> None:
        """Start to copy a step's operands. `planes` are byte offsets into the values and into the weights."""
        threads, patches, size = self._threads, self._shape.patches, self._shape.row_bytes
        piece, target = patches.locate(threads, step, self._lane), stage + self._offset
        for row, exists, corner in self._pixels:
            source, inside = (
                self._x + (patches.offset(corner, piece) + planes[0]),
                patches.inside(threads, corner, piece),
            )
            threads.start_copy(target + row * size, source, is_due & exists & inside, through_l1=False)
            self._fill(target + row * size, self._padding, is_due & exists, unless=inside)
        for row, exists, offset in self._channels:
            source = self._weights + (offset + (piece.term + planes[1]))
            threads.start_copy(target + row * size, source, is_due & exists & piece.exists, through_l1=self._are_few)
            self._fill(target + row * size, 0, is_due & exists, unless=piece.exists)

    def _fill(self, target: Pointer, word: Word, where: Where, unless: Where) -> None:
        if isinstance(unless, Register):
            self._threads.store(target, [word] * 4, PIECE, where & ~unless)
