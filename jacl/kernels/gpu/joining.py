"""Joining arrays of narrow values, which XLA would move one by one. A thread copies 16 bytes."""

import dataclasses
from typing import Any

import jax

from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer
from jacl.kernels.gpu.threads import Threads

PIECE, MOST_ARRAYS = 16, 8


def runs_of(call: Call[operations.Join, Any]) -> tuple[int, ...]:
    """Return the bytes that each array gives to a row."""
    return tuple(x.size // call.problem.rows * x.dtype.itemsize for x in call.inputs)


def join(call: Call[operations.Join, Any]) -> jax.Array:
    return launch(Join(call.problem.rows, runs_of(call)), call.result, *call.inputs)


@dataclasses.dataclass(frozen=True)
class Join:
    rows: int
    runs: tuple[int, ...]

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows * sum(self.runs) // PIECE, 256)

    def emit(self, threads: Threads, y: Buffer, *arrays: Buffer) -> None:
        first = threads.index() * PIECE
        row, column, loaded = first // sum(self.runs), first % sum(self.runs), []
        is_real = threads.within(row, self.rows)
        for x, run in zip(arrays, self.runs, strict=True):
            loaded.append(threads.load(x + (row * run + column), PIECE, is_real & threads.within(column, run)))
            column -= run
        threads.store(y + first, [sum(words) for words in zip(*loaded, strict=True)], PIECE, is_real)
