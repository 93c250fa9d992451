"""The position of the largest or smallest 8-bit value in short rows, such as a segmentation's scores."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.values import smaller
from jacl.core.batching import over_batch
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.patches import load_unaligned
from jacl.kernels.gpu.registers import Buffer
from jacl.kernels.gpu.threads import Threads

# One thread takes a whole row. XLA's reduction gives longer rows to whole warps.
LONGEST_ROW = 160


def arg_extreme(call: Call[operations.ArgExtreme, Any]) -> jax.Array:
    """Find the first extreme value along the last axis."""
    x, problem, keeps_axis = call.x, call.problem, len(call.result.shape) == call.x.ndim

    def run(rows: jax.Array) -> jax.Array:
        return launch(
            ArgExtreme(len(rows), x.shape[-1], problem.largest), jax.ShapeDtypeStruct((len(rows),), np.int32), rows
        )

    positions = over_batch(run)(x.reshape(-1, x.shape[-1]))
    return positions.reshape(x.shape[:-1] + (1,) * keeps_axis).astype(problem.result.dtype)


@dataclasses.dataclass(frozen=True)
class ArgExtreme:
    rows: int
    length: int
    largest: bool

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        """Take the smallest key, which has the value in its upper bits and the position in its last byte."""
        row, factor = threads.index(), -256 if self.largest else 256
        words = load_unaligned(threads, x, smaller(row, self.rows - 1) * self.length, self.length)
        best, *keys = (threads.byte(words[at // 4], at % 4, x.dtype) * factor + at for at in range(self.length))
        for key in keys:
            best = smaller(best, key)
        threads.store(y + row * 4, [best & 0xFF], 4, threads.within(row, self.rows))
