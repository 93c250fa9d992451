"""Boxes that 8-bit deltas move, in float64. A thread takes one box for one class."""

import dataclasses
from typing import Any

import jax

from jacl.arithmetic.rules.boxes import Motion
from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer
from jacl.kernels.gpu.threads import Threads


def move_boxes(call: Call[operations.Boxes, Any]) -> jax.Array:
    return launch(MoveBoxes(call.result.size // 4, call.problem.motion), call.result, *call.inputs, *call.packed)


@dataclasses.dataclass(frozen=True)
class MoveBoxes:
    count: int
    motion: Motion

    @property
    def grid(self) -> Grid:
        return Grid.of(self.count)

    def emit(self, threads: Threads, y: Buffer, boxes: Buffer, deltas: Buffer, table: Buffer) -> None:
        formula, index, size = (
            self.motion.formula(boxes.dtype, deltas.dtype),
            threads.index().minimum(self.count - 1),
            4 * boxes.dtype.itemsize,
        )
        assert formula is not None
        source = boxes + index // (deltas.shape[1] // 4) * size
        corners = threads.unpack(
            [word for at in range(0, size, 16) for word in threads.load(source + at, 16)], boxes.dtype
        )
        stored = threads.unpack(threads.load(deltas + index * 4, 4), dtypes.UINT8)
        factors = threads.unpack(
            [word for at in range(4) for word in threads.load(table + stored[at] * 32 + 8 * at, 8)], dtypes.FLOAT64
        )
        sides = [
            formula.on_stored(
                *corners[at % 2 :: 2],
                *factors[at % 2 :: 2],
                *(threads.constant(number, dtypes.FLOAT64) for number in column),
            )
            for at, column in enumerate(self.motion.by_side(dtypes.FLOAT64).T)
        ]
        threads.store(y + index * 16, threads.pack(sides, y.dtype), 16, threads.index() < self.count)
