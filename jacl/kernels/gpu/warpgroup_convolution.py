"""Convolution as an implicit GEMM on Hopper's `wgmma`, which reads both operands from shared memory.

It multiplies int8 and half floats. A float32 operand is cut into three planes of bfloat16, which hold all its bits.
Six of their nine products are summed: the others are below the last bit of a float32 product.
"""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.kernels.call import Call
from jacl.kernels.gpu.copier import PIECE, Copier, StageShape, with_fills
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Patches
from jacl.kernels.gpu.planes import planes
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Word
from jacl.kernels.gpu.shared_parameters import BYTES_FOR_A_CHANNEL, with_shared_parameters
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.gpu.tiles import GROUP_ROWS, GROUP_THREADS, STEP_BYTES, Tile, finish_warpgroup
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution

# Blocks walk down this many tiles of rows before they move right, so that both operands stay in the L2 cache.
_BAND = 16
# The plane of the values and that of the weights in each of a float32 product's corrections, from the smallest up.
_CORRECTIONS = ((2, 0), (0, 2), (1, 1), (1, 0), (0, 1))
# A block's warpgroups, channels and stages: for one plane, and for three.
_BLOCKS = {
    1: ((2, 256, 4), (2, 192, 4), (2, 160, 3), (2, 128, 3), (2, 96, 3), (2, 64, 3), (1, 64, 4), (2, 32, 4)),
    3: ((2, 64, 3), (2, 128, 2), (1, 64, 2), (2, 32, 3)),
}


def warpgroup_convolution(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute an ungrouped layer of float32, or one whose channels fill pieces of 8 bytes."""
    (x, *operands), layer, window = call.inputs, Operands.for_call(call), call.problem.window
    if x.dtype != dtypes.FLOAT32:
        kernel = WarpgroupGemm.choose(Patches.of(call, STEP_BYTES), layer.channels, 1)
        return launch(kernel, call.result, x, with_fills(layer), operands)
    if window.taps == 1 and not window.is_padded and not window.visits_each_cell_of(x.shape[1:3]):
        x = x[:, :: window.stride[0], :: window.stride[1]]
        window = dataclasses.replace(window, stride=(1, 1))
    x = planes(x, call.problem.result_channels_first)
    layer = dataclasses.replace(layer, weights=planes(jnp.asarray(layer.weights)), factors=dtypes.BFLOAT16)
    patches = Patches.over(window, x.shape[1:], x.dtype, PIECE, STEP_BYTES // PIECE)
    return launch(WarpgroupGemm.choose(patches, layer.channels, 3), call.result, x, with_fills(layer), operands)


@dataclasses.dataclass(frozen=True)
class WarpgroupGemm:
    """A block has `groups` warpgroups, each of which takes 64 pixels by the block's `width` channels."""

    patches: Patches
    channels: int
    planes: int
    groups: int
    width: int
    stages: int
    copies: int = 1

    @classmethod
    def choose(cls, patches: Patches, channels: int, planes: int, copies: int = 1) -> "WarpgroupGemm":
        """Pick a block by a rule measured on an H100."""
        options = [cls(patches, channels, planes, *block, copies) for block in _BLOCKS[planes]]
        return min(options, key=WarpgroupGemm._estimated_time)

    def _estimated_time(self) -> float:
        """Count the waves of blocks. One takes as long as its products or its copies, and then its epilogue."""
        pixels = self.groups * GROUP_ROWS
        step = max(pixels * self.width / (32 if self.planes == 1 else 16), 3.2 * (pixels + self.width))
        block = self.planes * self.patches.steps * step + pixels * self.width / (4 if self.width >= 192 else 10)
        return -(-self.grid.blocks * self.copies // MULTIPROCESSORS) * block

    def repeated(self, count: int) -> "WarpgroupGemm":
        return self.choose(self.patches, self.channels, self.planes, self.copies * count)

    @property
    def _stage(self) -> StageShape:
        return StageShape(self.patches, self.groups * GROUP_ROWS, self.width, Tile(16, math.gcd(self.width, 64)))

    @property
    def _blocks(self) -> tuple[int, int]:
        return -(-self.patches.pixels // self._stage.pixels), -(-self.channels // self.width)

    @property
    def _operand_bytes(self) -> int:
        return min(self.stages, self.patches.steps) * self.planes * self._stage.nbytes

    @property
    def grid(self) -> Grid:
        size = self._operand_bytes + self.width * BYTES_FOR_A_CHANNEL
        return Grid(self._blocks[0] * self._blocks[1], self.groups * GROUP_THREADS, None, size, "sm_90a")

    def _corner(self, block: Word) -> tuple[Word, Word]:
        down, across = self._blocks
        band = max(size for size in range(1, _BAND + 1) if down % size == 0) if across > 4 else 1
        row = block // (band * across) * band + block % band
        return row * self._stage.pixels, block // band % across * self.width

    def emit(self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, operands: list[Buffer]) -> None:
        shape, steps, shared = self._stage, self.patches.steps, threads.dynamic_shared_memory()
        corner = self._corner(threads.block)
        copier = Copier(shape, threads, x, layer, corner)
        sums, corrections = (
            [threads.variable(0) for _ in range(self.width // 2 * is_used)] for is_used in (1, self.planes > 1)
        )
        # A stage is free once the products of the step after it have been issued. With few, they are awaited at once.
        in_flight = int(self.stages > 3)
        ahead = steps if steps <= self.stages else self.stages - 1 - in_flight

        def stage(step: Word, plane: int) -> Pointer:
            return shared + step % self.stages * (self.planes * shape.nbytes) + plane * shape.nbytes

        def fetch(step: Word) -> None:
            for plane in range(self.planes):
                offsets = plane * (x.nbytes // self.planes), plane * (layer.weights.nbytes // self.planes)
                copier.start(stage(step, plane), step, threads.within(step, steps), offsets)

        def add_step(step: Word, totals: list[Any]) -> list[Any]:
            threads.await_copies(ahead - 1)
            threads.barrier()
            rows = threads.thread // GROUP_THREADS * (GROUP_ROWS * shape.row_bytes)
            for own, pairs in ((corrections, _CORRECTIONS if corrections else ()), (sums, [(0, 0)])):
                for first, second in pairs:
                    columns = stage(step, second) + shape.pixels * shape.row_bytes
                    threads.multiply_in_warpgroup(stage(step, first) + rows, columns, layer.factors, own)
            if ahead < steps:
                fetch(step + ahead)
            threads.commit_copies()
            threads.await_products(in_flight)
            return [_take(threads, own) + total for own, total in zip(sums, totals, strict=False)]

        for step in range(ahead):
            fetch(step)
            threads.commit_copies()
        room = shared + self._operand_bytes
        layer = with_shared_parameters(threads, layer, room, corner[1], self.width, shape.tile.channels // 4)
        totals = threads.loop(steps, add_step, [threads.constant(0, np.float32)] * len(corrections))
        threads.await_products(0)
        own = corner[0] + threads.thread // WARP * 16, corner[1]
        finish_warpgroup(
            threads, shape.tile, layer, y, operands, own, list(map(_corrected, totals, corrections)) or sums
        )


def _take(threads: Threads, sums: Register) -> Register:
    """Return a float sum, and start it again. Tensor cores round toward zero, which a long sum would show."""
    value = threads.variable(sums)
    threads.instruction("mov.b32", sums, 0)
    return value.view(np.float32)


def _corrected(total: Register, correction: Register) -> Register:
    """An infinity makes the correction NaN. The product of the first planes is then right on its own."""
    is_finite = ~(correction & 0x7F800000).equals(0x7F800000)
    return total.view(np.float32) + is_finite.select(correction, 0).view(np.float32)
