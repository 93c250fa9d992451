"""An implicit GEMM on Hopper's `wgmma` for short sums, whose weights stay in shared memory.

A block copies the weights of its channels once. Each of its warpgroups then streams tiles of pixels past them on its
own, so one's epilogue overlaps the others' products, and the copies for a tile start during the one before.
"""

import dataclasses
from typing import Any

import jax

from jacl.kernels.call import Call
from jacl.kernels.gpu import support
from jacl.kernels.gpu.copier import PixelCopier, StageShape, WeightCopier, with_fills
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Patches
from jacl.kernels.gpu.registers import Buffer, Pointer, Word
from jacl.kernels.gpu.shared_parameters import BYTES_FOR_A_CHANNEL, with_shared_parameters
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.gpu.tiles import GROUP_ROWS, GROUP_THREADS, STEP_BYTES, Tile, finish_warpgroup
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution


def resident_convolution(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute an ungrouped layer whose channels fill pieces of 8 bytes."""
    (x, *operands), layer = call.inputs, Operands.for_call(call)
    return launch(
        ResidentGemm.choose(Patches.of(call, STEP_BYTES), layer.channels), call.result, x, with_fills(layer), operands
    )


@dataclasses.dataclass(frozen=True)
class ResidentGemm:
    """A block has `width` channels, and `groups` warpgroups that each take 64 pixels at a time."""

    patches: Patches
    channels: int
    width: int
    groups: int

    @classmethod
    def choose(cls, patches: Patches, channels: int) -> "ResidentGemm":
        """Pick the block that finishes first. A round takes longer with more warpgroups, but not in proportion."""
        options = [cls(patches, channels, 64 if -channels % 128 >= 64 else 128, groups) for groups in (4, 3)]
        return min(options, key=lambda own: (own.stages < 2, own.rounds * (own.groups + 0.5)))

    @property
    def _values(self) -> StageShape:
        return StageShape(self.patches, GROUP_ROWS, 0, Tile(16, 64))

    @property
    def _weights(self) -> StageShape:
        return StageShape(self.patches, 0, self.width, Tile(16, 64))

    @property
    def stages(self) -> int:
        """The stages of each warpgroup. It needs two or more."""
        room = support.shared_bytes() - self.patches.steps * self._weights.nbytes - self.width * BYTES_FOR_A_CHANNEL
        return min(room // (self.groups * self._values.nbytes), 4)

    @property
    def _across(self) -> int:
        return -(-self.channels // self.width)

    @property
    def _down(self) -> int:
        """The blocks that share some channels."""
        return min(max(MULTIPROCESSORS // self._across, 1), -(-self.patches.pixels // (self.groups * GROUP_ROWS)))

    @property
    def rounds(self) -> int:
        """The tiles of each warpgroup."""
        return -(-self.patches.pixels // (self._down * self.groups * GROUP_ROWS))

    @property
    def _operand_bytes(self) -> int:
        return self.patches.steps * self._weights.nbytes + self.groups * self.stages * self._values.nbytes

    @property
    def grid(self) -> Grid:
        size = self._operand_bytes + self.width * BYTES_FOR_A_CHANNEL
        return Grid(self._down * self._across, self.groups * GROUP_THREADS, None, size, "sm_90a")

    def emit(self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, operands: list[Buffer]) -> None:
        steps, weights, group = self.patches.steps, threads.dynamic_shared_memory(), threads.thread // GROUP_THREADS
        stages = weights + steps * self._weights.nbytes + group * (self.stages * self._values.nbytes)
        channel, ahead = threads.block % self._across * self.width, self.stages - 1
        first_pixel = (group * self._down + threads.block // self._across) * GROUP_ROWS

        def pixel_of(round: Word) -> Word:
            return first_pixel + round * (self._down * self.groups * GROUP_ROWS)

        def stage(round: Word, step: int) -> Pointer:
            return stages + (round * steps + step) % self.stages * self._values.nbytes

        def fetch(round: Word, step: int) -> None:
            """A step past the last belongs to a later tile."""
            copier = PixelCopier(self._values, threads, x, layer, pixel_of(round + step // steps), GROUP_THREADS)
            copier.start(stage(round, step), step % steps, True)
            threads.commit_copies()

        def compute_tile(round: Word, _: list[Any]) -> list[Any]:
            sums = [threads.variable(0) for _ in range(self.width // 2)]
            for step in range(steps):
                threads.await_copies(ahead - 1)
                threads.warpgroup_barrier(group)
                depth = self.patches.depth - step * self._values.row_bytes
                threads.multiply_in_warpgroup(
                    stage(round, step), weights + step * self._weights.nbytes, layer.factors, sums, depth
                )
                fetch(round, step + ahead)
                threads.await_products(0)
            corner = pixel_of(round) + threads.thread % GROUP_THREADS // WARP * 16, channel
            finish_warpgroup(threads, self._values.tile, layer, y, operands, corner, sums)
            return []

        copier = WeightCopier(self._weights, threads, layer, channel)
        for step in range(steps):
            copier.start(weights + step * self._weights.nbytes, step, True)
        for step in range(ahead):
            fetch(0, step)
        layer = with_shared_parameters(threads, layer, weights + self._operand_bytes, channel, self.width, 16)
        threads.await_copies(ahead - 1)
        threads.barrier()
        threads.loop(self.rounds, compute_tile, [])
