"""Convolution as an implicit GEMM whose operands pass through shared memory. It suits long sums.

A block copies 64 bytes of the depth of all its pixels and channels into a stage, asynchronously, while its warps
multiply an earlier stage. A pixel's channels are a multiple of 8 bytes.
"""

import dataclasses
from collections.abc import Sequence

import jax

from jacl.kernels.call import Call
from jacl.kernels.gpu.copier import PIECE, Copier, StageShape, with_fills
from jacl.kernels.gpu.epilogue import padding_word
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Patches
from jacl.kernels.gpu.registers import Buffer, Pointer, Word
from jacl.kernels.gpu.sizes import is_small
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.gpu.tiles import Tile, multiply
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution

_SHARED_BYTES, _STEP_BYTES = 48 * 1024, 64


def staged_convolution(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute an ungrouped layer of 8-bit values or half floats."""
    (x, *operands), layer = call.inputs, Operands.for_call(call, may_subtract=True)
    patches = Patches.of(call, _STEP_BYTES)
    return launch(StagedGemm.choose(patches, layer.channels), call.result, x, with_fills(layer), operands)


@dataclasses.dataclass(frozen=True)
class StagedGemm:
    """A block has `warps[0]` tiles down the pixels, and `warps[1]` across the channels."""

    patches: Patches
    channels: int
    tile: Tile
    warps: tuple[int, int]
    most_stages: int = 4
    copies: int = 1

    @classmethod
    def choose(cls, patches: Patches, channels: int, copies: int = 1) -> "StagedGemm":
        """Pick a block by a rule measured on an H100."""
        if is_small(copies * patches.pixels, channels):
            return cls(patches, channels, Tile(16, 16), (1 if patches.pixels <= 64 else 2, 2), most_stages=12)
        if channels <= 32:
            return cls(patches, channels, Tile(32, 16 if channels <= 16 else 32), (2, 1))
        if channels % 128 == 0:
            return cls(patches, channels, Tile(48, 64), (2, 2))
        if channels % 96 == 0:
            return cls(patches, channels, Tile(48, 32), (2, 3))
        if channels % 64 == 0 and patches.depth <= 512:
            return cls(patches, channels, Tile(48, 32), (2, 2))
        return cls(patches, channels, Tile(64, 32 if channels % 64 else 64), (2, 1))

    def repeated(self, count: int) -> "StagedGemm":
        copies = self.copies * count
        return dataclasses.replace(self.choose(self.patches, self.channels, copies), copies=copies)

    @property
    def block_pixels(self) -> int:
        return self.tile.pixels * self.warps[0]

    @property
    def block_channels(self) -> int:
        return self.tile.channels * self.warps[1]

    @property
    def _stage(self) -> StageShape:
        return StageShape(self.patches, self.block_pixels, self.block_channels, self.tile)

    @property
    def _channel_blocks(self) -> int:
        return -(-self.channels // self.block_channels)

    @property
    def grid(self) -> Grid:
        blocks = -(-self.patches.pixels // self.block_pixels) * self._channel_blocks
        return Grid(blocks, WARP * self.warps[0] * self.warps[1])

    def emit(self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, operands: Sequence[Buffer]) -> None:
        steps, tile, warp = self.patches.steps, self.tile, threads.thread // WARP
        stages = min(self.most_stages, _SHARED_BYTES // self._stage.nbytes, steps)
        shared = threads.shared_memory(stages * self._stage.nbytes)
        pixel = threads.block // self._channel_blocks * self.block_pixels
        channel = threads.block % self._channel_blocks * self.block_channels
        own_pixel, own_channel = warp // self.warps[1] * tile.pixels, warp % self.warps[1] * tile.channels
        copier = Copier(self._stage, threads, x, layer, (pixel, channel))
        first_rows = range(0, tile.pixels, 8) if layer.subtracts_zero_point else ()
        fills = [padding_word(threads, layer, pixel + own_pixel + threads.thread % WARP // 4 + at) for at in first_rows]
        ahead = steps if stages == steps else stages - 1

        def stage_of(step: Word) -> Pointer:
            return shared + step % stages * self._stage.nbytes

        def add_step(step: Word, sums: list[Word]) -> list[Word]:
            threads.await_copies(ahead - 1)
            threads.barrier()  # This step's stage is full, and every warp is done with the one before.
            if ahead < steps:
                copier.start(stage_of(step + ahead), step + ahead, threads.within(step + ahead, steps))
            threads.commit_copies()
            rows = self._rows(threads, stage_of(step) + own_pixel * self._stage.row_bytes)
            columns = self._columns(threads, stage_of(step) + (self.block_pixels + own_channel) * self._stage.row_bytes)
            if layer.offset is not None:
                columns.append(self._ones(threads, step))
            rows += [self.patches.signed([fill] * len(rows[0])) for fill in fills]
            return multiply(threads, rows, columns, sums, layer.factors)

        for step in range(ahead):
            copier.start(stage_of(step), step, True)
            threads.commit_copies()
        sums = threads.loop(steps, add_step, tile.zeros(layer))
        tile.finish(threads, layer, y, operands, (pixel + own_pixel, channel + own_channel), sums)

    def _ones(self, threads: Threads, step: Word) -> list[Word]:
        """Return a lane's words of a column of ones."""
        starts = (threads.thread % 4 * 4 + first for first in range(0, _STEP_BYTES, PIECE))
        pieces = (self.patches.locate(threads, step, start // self.patches.piece) for start in starts)
        return [self.patches.ones(threads, piece)[0] for piece in pieces]

    def _rows(self, threads: Threads, first_row: Pointer) -> list[list[Word]]:
        """Return a lane's word of each piece, for each of its pixels."""
        lane, rows = threads.thread % WARP, []
        halves = [first_row + self._stage.swizzled(lane % 16, lane // 16 + piece) for piece in (0, 2)]
        for row in range(0, self.tile.pixels, 16):
            words = [word for half in halves for word in threads.load_matrices(half + row * self._stage.row_bytes)]
            rows += [self.patches.signed(words[0::2]), self.patches.signed(words[1::2])]
        return rows

    def _columns(self, threads: Threads, first_row: Pointer) -> list[list[Word]]:
        lane = threads.thread % WARP
        own = first_row + self._stage.swizzled(lane % 8, lane // 8)
        return [
            threads.load_matrices(own + column * self._stage.row_bytes) for column in range(0, self.tile.channels, 8)
        ]
