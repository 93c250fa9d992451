"""Sums and extremes of floats down columns, such as over an image's pixels. XLA gives few columns few threads."""

import dataclasses
import functools
import math
from typing import Any

import jax

from jacl.arithmetic.values import smaller
from jacl.core.batching import over_batch
from jacl.kernels import operations
from jacl.kernels.call import AnyCall, Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Register, Word
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import WARP, Threads

SHORTEST, LONGEST = 64, 8192
# XLA is as fast with more blocks than these, and on more values than these unless they are half floats.
MOST_BLOCKS, FEW_VALUES = 4 * MULTIPROCESSORS, 2**20
_BLOCK_THREADS = 512
_WIDTHS = (8, 4, 2)


def reduce_columns(call: Call[operations.Reduce, Any]) -> jax.Array:
    kernel = Columns.of(call)

    def run(matrices: jax.Array) -> jax.Array:
        result = jax.ShapeDtypeStruct((len(matrices), kernel.columns), call.x.dtype)
        return launch(dataclasses.replace(kernel, count=len(matrices)), result, matrices)

    return over_batch(run)(call.x.reshape(kernel.count, kernel.rows, kernel.columns)).reshape(call.result.shape)


@dataclasses.dataclass(frozen=True)
class Columns:
    """A block takes a strip of one of `count` matrices. A strip is a few threads wide, each with a `run` of columns."""

    count: int
    rows: int
    columns: int
    run: int
    kind: str

    @classmethod
    def of(cls, call: AnyCall) -> "Columns":
        """The reduced axes must be consecutive, and lie before the last."""
        shape, first, end = call.x.shape, min(call.problem.axes), max(call.problem.axes) + 1
        count, rows, columns = map(math.prod, (shape[:first], shape[first:end], shape[end:]))
        return cls(count, rows, columns, math.gcd(columns, 16 // call.x.dtype.itemsize), call.problem.kind)

    def _strips(self, width: int) -> int:
        return -(-self.columns // (width * self.run))

    @property
    def _width(self) -> int:
        """The widest strip that leaves no multiprocessor idle."""
        return next((width for width in _WIDTHS if self.count * self._strips(width) >= MULTIPROCESSORS), _WIDTHS[-1])

    @property
    def grid(self) -> Grid:
        return Grid(self.count * self._strips(self._width), _BLOCK_THREADS)

    def _combine(self, first: Register, second: Register) -> Register:
        return {"min": Register.minimum, "max": Register.maximum}.get(self.kind, Register.__add__)(first, second)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        width, strips, size = self._width, self._strips(self._width), x.dtype.itemsize
        matrix, first = threads.block // strips, threads.block % strips * width * self.run
        column = smaller(first + threads.thread % width * self.run, self.columns - self.run)
        totals = self._own_totals(threads, x, matrix * self.rows * self.columns + column)
        for bit in range(width.bit_length() - 1, WARP.bit_length() - 1):
            totals = [self._combine(total, threads.exchange_value(total, 1 << bit)) for total in totals]
        total = self._across_warps(threads, totals)
        is_real = (threads.thread < width * self.run) & (first + threads.thread < self.columns)
        words = threads.pack([total / self.rows if self.kind == "mean" else total], y.dtype)
        threads.store(y + (matrix * self.columns + first + threads.thread) * size, words, size, is_real)

    def _own_totals(self, threads: Threads, x: Buffer, start: Word) -> list[Register]:
        """Combine a thread's rows. Past the last, a sum takes zeros, and an extreme takes the last again."""
        size, compares, loaded = x.dtype.itemsize, self.kind in ("min", "max"), []
        for first in range(0, self.rows, _BLOCK_THREADS // self._width):
            row = threads.thread // self._width + first
            source = x + (smaller(row, self.rows - 1) * self.columns + start) * size
            loaded.append(threads.load(source, self.run * size, compares or row < self.rows))
        rows = [threads.unpack(words, x.dtype)[: self.run] for words in loaded]
        if self.kind == "sum_of_squares":
            rows = [[value * value for value in row] for row in rows]
        return [functools.reduce(self._combine, column) for column in zip(*rows, strict=True)]

    def _across_warps(self, threads: Threads, totals: list[Register]) -> Register:
        """Return the total of the strip's column whose number is the thread's."""
        warps, columns, lane = _BLOCK_THREADS // WARP, self._width * self.run, threads.thread % WARP
        shared = threads.shared_memory(4 * warps * columns)
        own = shared + (threads.thread // WARP * columns + lane * self.run) * 4
        for at, total in enumerate(totals):
            threads.store(own + 4 * at, [total], 4, lane < self._width)
        threads.barrier()
        source = shared + threads.thread % columns * 4
        words = [threads.load(source + 4 * warp * columns, 4)[0] for warp in range(warps)]
        return functools.reduce(self._combine, threads.unpack(words, totals[0].dtype))
