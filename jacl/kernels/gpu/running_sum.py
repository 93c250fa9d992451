"""Running sums along the last axis. A warp takes a row, of which each lane has a run in each round."""

import dataclasses
import itertools
import math
from typing import Any

import jax

from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch_on_rows
from jacl.kernels.gpu.registers import Buffer, Register
from jacl.kernels.gpu.threads import WARP, Threads

LONGEST_ROW = 2048


def running_sum(call: Call[operations.RunningSum, Any]) -> jax.Array:
    return launch_on_rows(RunningSum, call.x)


@dataclasses.dataclass(frozen=True)
class RunningSum:
    rows: int
    length: int

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows * WARP)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        size, row, lane = x.dtype.itemsize, threads.index() // WARP, threads.thread % WARP
        run, carried = math.gcd(self.length, 16 // size), None
        offset, starts = (row * self.length + lane * run) * size, range(0, self.length, WARP * run)
        exist = [(row < self.rows) & (lane * run < self.length - start) for start in starts]
        loaded = [
            threads.load(x + offset + start * size, run * size, where)
            for start, where in zip(starts, exist, strict=True)
        ]
        for start, where, words in zip(starts, exist, loaded, strict=True):
            sums = list(itertools.accumulate(threads.unpack(words, x.dtype)[:run]))
            before, total = _scan(threads, sums[-1])
            before, carried = (before, total) if carried is None else (before + carried, total + carried)
            results = [before + own for own in sums]
            if x.dtype in dtypes.NARROW_INTEGERS:
                results = [own.astype(x.dtype) for own in results]
            threads.store(y + offset + start * size, threads.pack(results, x.dtype), run * size, where)


def _scan(threads: Threads, value: Register) -> tuple[Register, Register]:
    """Return the sum of the earlier lanes' values, and that of all. -0 stands for no value."""
    before, total = value.like(-0.0), value
    for bit in range(WARP.bit_length() - 1):
        other = threads.exchange_value(total, 1 << bit)
        before, total = ((threads.thread & 1 << bit) > 0).select(before + other, before), total + other
    return before, total
