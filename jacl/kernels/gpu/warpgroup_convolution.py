"""Convolution as an implicit GEMM on Hopper's `wgmma`, which reads both operands from shared memory.

It multiplies int8 and half floats. A float32 operand is cut into three planes of bfloat16, which hold all its bits.
Six of their nine products are summed: the others are below the last bit of a float32 product.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.kernels.call import Call
from jacl.kernels.gpu.copier import PIECE, Copier, StageShape
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Patches
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Word
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.gpu.tiles import MULTIPROCESSORS, Tile
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution

_GROUP_ROWS, _GROUP_THREADS, _STEP_PIECES = 64, 4 * WARP, 8
# Blocks walk down this many tiles of rows before they move right, so that both operands stay in the L2 cache.
_BAND = 16
# The plane of the values and that of the weights in each pass, from the smallest products to the largest.
_PASSES = ((2, 0), (0, 2), (1, 1), (1, 0), (0, 1), (0, 0))


def warpgroup_convolution(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute an ungrouped layer whose channels fill pieces of 16 bytes."""
    (x, *operands), layer, passes = call.inputs, Operands.of(call.problem, call.packed), 1
    if x.dtype == dtypes.FLOAT32:
        layer, x, passes = (
            dataclasses.replace(layer, weights=_planes(layer.weights), factors=dtypes.BFLOAT16),
            _planes(x),
            len(_PASSES),
        )
    patches = Patches.over(call.problem.window, call.x.shape, x.dtype, PIECE, _STEP_PIECES)
    return launch(WarpgroupGemm.choose(patches, layer.channels, passes), call.result, x, layer, operands)


def _planes(floats: jax.Array) -> jax.Array:
    """Return three bfloat16 arrays whose sum is `floats`. Where that is not finite, only the first is meaningful."""

    def leading_bits(values: jax.Array) -> jax.Array:
        return jnp.where(jnp.isnan(values), values, (values.view(np.int32) & -(2**16)).view(np.float32))

    first = leading_bits(jnp.asarray(floats))
    second = leading_bits(floats - first)
    return jnp.stack([first, second, floats - first - second]).astype(dtypes.BFLOAT16)


@dataclasses.dataclass(frozen=True)
class WarpgroupGemm:
    """A block has `groups` warpgroups, each of which takes 64 pixels by the block's `width` channels."""

    patches: Patches
    channels: int
    passes: int
    groups: int
    width: int
    stages: int
    copies: int = 1

    @classmethod
    def choose(cls, patches: Patches, channels: int, passes: int, copies: int = 1) -> "WarpgroupGemm":
        """Pick a block by a rule measured on an H100."""
        options = [
            cls(patches, channels, passes, *block, copies)
            for block in ((2, 256, 4), (2, 128, 3), (2, 64, 4), (1, 64, 4), (2, 32, 4))
        ]
        return min(options, key=WarpgroupGemm._estimated_time)

    def _estimated_time(self) -> float:
        """Count the waves of blocks. One takes as long as its products or its copies, and then its epilogue."""
        pixels = self.groups * _GROUP_ROWS
        step = max(pixels * self.width / 32, 3.2 * (pixels + self.width))
        block = self.passes * self.patches.steps * step + pixels * self.width / (4 if self.width == 256 else 10)
        return -(-self.grid.blocks * self.copies // MULTIPROCESSORS) * block

    def repeated(self, count: int) -> "WarpgroupGemm":
        return self.choose(self.patches, self.channels, self.passes, self.copies * count)

    @property
    def _stage(self) -> StageShape:
        return StageShape(self.patches, self.groups * _GROUP_ROWS, self.width, Tile(16, min(self.width, 64)))

    @property
    def _blocks(self) -> tuple[int, int]:
        return -(-self.patches.pixels // self._stage.pixels), -(-self.channels // self.width)

    @property
    def grid(self) -> Grid:
        stages = min(self.stages, self.passes * self.patches.steps)
        return Grid(
            self._blocks[0] * self._blocks[1], self.groups * _GROUP_THREADS, None, stages * self._stage.nbytes, "sm_90a"
        )

    def _corner(self, block: Word) -> tuple[Word, Word]:
        down, across = self._blocks
        band = max(size for size in range(1, _BAND + 1) if down % size == 0) if across > 4 else 1
        return (
            block // (band * across) * band + block % band
        ) * self._stage.pixels, block // band % across * self.width

    def _planes_of(self, threads: Threads, number: Word, x: Buffer, weights: Buffer) -> tuple[Word, Word]:
        """Return the byte offsets of a pass's planes."""
        tables = (sum(planes[side] << 4 * at for at, planes in enumerate(_PASSES)) for side in (0, 1))
        x_plane, w_plane = ((table >> number * 4) & 3 for table in tables)
        return x_plane * (x.nbytes // 3), w_plane * (weights.nbytes // 3)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, operands: list[Buffer]) -> None:
        shape, steps, total = self._stage, self.patches.steps, self.passes * self.patches.steps
        shared, corner = threads.dynamic_shared_memory(), self._corner(threads.block)
        copier, sums = Copier(shape, threads, x, layer, corner), [threads.variable(0) for _ in range(self.width // 2)]
        # A stage is free once the products of the step after it have been issued. With three, they are awaited at once.
        in_flight = int(self.stages > 3)
        ahead = total if total <= self.stages else self.stages - 1 - in_flight

        def fetch(step: Word) -> None:
            stage, is_due = shared + step % self.stages * shape.nbytes, threads.within(step, total)
            if self.passes == 1:
                return copier.start(stage, step, is_due)
            copier.start(stage, step % steps, is_due, self._planes_of(threads, step // steps, x, layer.weights))

        def add_step(step: Word) -> list[Word]:
            threads.await_copies(ahead - 1)
            threads.publish_shared_memory()
            threads.barrier()
            self._multiply(threads, shared + step % self.stages * shape.nbytes, layer.factors, sums)
            if ahead < total:
                fetch(step + ahead)
            threads.commit_copies()
            threads.await_products(in_flight)
            return []

        for step in range(ahead):
            fetch(step)
            threads.commit_copies()
        if self.passes > 1:
            threads.loop(total - steps, lambda step, _: add_step(step), [])
            self._drop_non_finite(threads, sums)
        threads.loop(steps, lambda step, _: add_step(step + (total - steps)), [])
        threads.await_products(0)
        self._finish(threads, layer, y, operands, corner, sums)

    def _multiply(self, threads: Threads, stage: Pointer, dtype: np.dtype, sums: list[Register]) -> None:
        rows = stage + threads.thread // _GROUP_THREADS * (_GROUP_ROWS * self._stage.row_bytes)
        threads.multiply_in_warpgroup(rows, stage + self._stage.pixels * self._stage.row_bytes, dtype, sums)

    def _drop_non_finite(self, threads: Threads, sums: list[Register]) -> None:
        """An infinity makes the small products NaN. The last pass alone then gives the right result."""
        threads.await_products(0)
        with threads.scope():
            for total in sums:
                threads.instruction("mov.b32", total, (total & 0x7F800000).equals(0x7F800000).select(0, total))

    def _finish(
        self,
        threads: Threads,
        layer: Operands,
        y: Buffer,
        operands: list[Buffer],
        corner: tuple[Word, Word],
        sums: list[Register],
    ) -> None:
        tile, pixel = self._stage.tile, corner[0] + threads.thread // WARP * 16
        for first in range(0, min(self.width, self.channels), tile.channels):
            own = sums[first // 2 : (first + tile.channels) // 2]
            by_row: list[Word] = [
                own[at + half + column] for half in (0, 2) for at in range(0, len(own), 4) for column in (0, 1)
            ]
            tile.finish(threads, layer, y, operands, (pixel, corner[1] + first), by_row)
