"""The position of the largest or smallest short integer in each row, such as a segmentation's scores."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.core.batching import over_batch
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.patches import load_unaligned
from jacl.kernels.gpu.registers import Buffer, Word
from jacl.kernels.gpu.threads import WARP, Threads

LONGEST_ROW = 4096
# One thread takes a whole row of up to this many bytes, however that is aligned.
_SHORT_ROW = 160


def arg_extreme(call: Call[operations.ArgExtreme, Any]) -> jax.Array:
    """Find the first extreme value along the last axis."""
    x, problem, keeps_axis = call.x, call.problem, len(call.result.shape) == call.x.ndim
    size = x.shape[-1] * x.dtype.itemsize
    lanes = 1 if size <= _SHORT_ROW else min(1 << (size // 64).bit_length(), WARP)

    def run(rows: jax.Array) -> jax.Array:
        return launch(
            ArgExtreme(len(rows), x.shape[-1], problem.largest, lanes),
            jax.ShapeDtypeStruct((len(rows),), np.int32),
            rows,
        )

    positions = over_batch(run)(x.reshape(-1, x.shape[-1]))
    return positions.reshape(x.shape[:-1] + (1,) * keeps_axis).astype(problem.result.dtype)


@dataclasses.dataclass(frozen=True)
class ArgExtreme:
    """Some `lanes` share a row."""

    rows: int
    length: int
    largest: bool
    lanes: int

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows * self.lanes)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        """Take the smallest key, which has the value in its upper bits and the position in its lower ones."""
        row, lane = threads.index() // self.lanes, threads.thread % self.lanes
        dtype, factor = dtypes.UINT8 if x.dtype == dtypes.BOOL else x.dtype, LONGEST_ROW * (-1 if self.largest else 1)
        keys = []
        for first, count, words in self._runs(threads, x, smaller(row, self.rows - 1) * self.length, lane):
            own = (value * factor + at for at, value in enumerate(threads.unpack(words, dtype)[:count]))
            keys.append(functools.reduce(smaller, own) + first)
        best = threads.across_lanes(smaller, functools.reduce(smaller, keys), self.lanes)
        threads.store(y + row * 4, [best & LONGEST_ROW - 1], 4, (row < self.rows) & threads.within(lane, 1))

    def _runs(self, threads: Threads, x: Buffer, start: Word, lane: Word) -> Iterator[tuple[Word, int, list[Word]]]:
        """Give the position, the length and the words of each of a lane's runs. The last stands in for later ones."""
        size = x.dtype.itemsize
        if self.lanes == 1:
            yield 0, self.length, load_unaligned(threads, x, start * size, self.length * size)
            return
        run = math.gcd(self.length, 16 // size)
        for at in range(0, self.length, self.lanes * run):
            first = smaller(lane * run + at, self.length - run)
            yield first, run, threads.load(x + (start + first) * size, run * size)
