"""Convolution as an implicit GEMM whose operands go straight into registers. A 1x1 kernel makes it a plain GEMM.

It takes any number of channels, and suits short sums, whose time goes into the epilogue.
"""

import dataclasses
from collections.abc import Sequence

import jax

from jacl.core import dtypes
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import padding_word
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Patches
from jacl.kernels.gpu.registers import Buffer, Word
from jacl.kernels.gpu.sizes import is_small
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.gpu.tiles import Tile, multiply
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution

_MOST_UNROLLED_STEPS = 3


def convolution(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute an ungrouped layer of 8-bit values or half floats."""
    (x, *operands), layer = call.inputs, Operands.for_call(call, may_subtract=True)
    return launch(DirectGemm.choose(Patches.of(call), layer.channels), call.result, x, layer, operands)


@dataclasses.dataclass(frozen=True)
class DirectGemm:
    """Each warp computes one tile. Neighbouring warps share their pixels. `vmap` runs several `copies`."""

    patches: Patches
    channels: int
    tile: Tile
    most_registers: int | None = None
    copies: int = 1

    @classmethod
    def choose(cls, patches: Patches, channels: int, copies: int = 1) -> "DirectGemm":
        """Pick a tile by a rule measured on an H100."""
        if is_small(copies * patches.pixels, channels):
            return cls(patches, channels, Tile(16, 16))
        if channels <= 16:
            return cls(patches, channels, Tile(64, 16))
        if copies > 1 and channels % 64 == 0 and patches.depth <= 64:  # Nothing is cached, and more warps hide that.
            return cls(patches, channels, Tile(32, 64), most_registers=96)
        if channels > 128 and channels % 32 and patches.depth <= 32:  # Narrow tiles would split the cache's sectors.
            return cls(patches, channels, Tile(64, 64))
        # Where the epilogue dominates, a tall tile sets up each channel less often. Else more warps hide the loads.
        return cls(patches, channels, Tile(64 if patches.depth < channels else 32, 32))

    def repeated(self, count: int) -> "DirectGemm":
        copies = self.copies * count
        return dataclasses.replace(self.choose(self.patches, self.channels, copies), copies=copies)

    @property
    def _channel_tiles(self) -> int:
        return -(-self.channels // self.tile.channels)

    @property
    def grid(self) -> Grid:
        warps = -(-self.patches.pixels // self.tile.pixels) * self._channel_tiles
        return Grid.of(WARP * warps)._replace(most_registers=self.most_registers)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, operands: Sequence[Buffer]) -> None:
        patches, tile, weights = self.patches, self.tile, layer.weights
        warp, lane = threads.index() // WARP, threads.thread % WARP
        pixel, channel = warp // self._channel_tiles * tile.pixels, warp % self._channel_tiles * tile.channels
        pixels = [pixel + lane // 4 + row for row in range(0, tile.pixels, 8)]
        corners, fills = (
            [patches.corner_of(threads, own) for own in pixels],
            [padding_word(threads, layer, own) for own in pixels],
        )
        first_channel = channel + tile.channel_of(lane // 4)

        def add_step(step: Word, sums: list[Word]) -> list[Word]:
            piece = patches.locate(threads, step, lane % 4)
            rows = [patches.load(threads, x, corner, piece, fill) for corner, fill in zip(corners, fills, strict=True)]
            if patches.steps == 1 and patches.piece > 4 and patches.dtype != dtypes.UINT8:
                # An `mma` interleaves the words of two loads, which the assembler would move again for each column.
                rows = [threads.copies(row) for row in rows]
            if layer.subtracts_zero_point:
                rows += [patches.signed([fill] * len(rows[0])) for fill in fills]
            columns = [
                patches.load_weights(threads, weights, first_channel + tile.channel_of(column), piece)
                for column in range(0, tile.channels, 8)
            ]
            if layer.offset is not None:
                columns.append(patches.ones(threads, piece))
            return multiply(threads, rows, columns, sums, layer.factors)

        sums = tile.zeros(layer)
        if patches.steps > _MOST_UNROLLED_STEPS:
            sums = threads.loop(patches.steps, add_step, sums)
        else:
            for step in range(patches.steps):
                sums = add_step(step, sums)
        tile.finish(threads, layer, y, operands, (pixel, channel), sums)
