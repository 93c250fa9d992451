"""Reductions and norms of floats down columns, such as over an image's pixels. XLA gives few columns few threads."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax

from jacl.arithmetic.steps.elementary import rsqrt
from jacl.arithmetic.values import smaller
from jacl.core.batching import over_batch
from jacl.kernels import operations
from jacl.kernels.axes import lines_of
from jacl.kernels.call import AnyCall, Call
from jacl.kernels.gpu.launch import Grid, Routine, launch
from jacl.kernels.gpu.registers import Buffer, Register, Word
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import WARP, Threads

SHORTEST, LONGEST = 64, 8192
MOST_BLOCKS, FEW_VALUES = 4 * MULTIPROCESSORS, 2**20  # XLA is as fast with more of either.
_WARPS = 16
_BLOCK_THREADS = _WARPS * WARP
_WIDTHS = (8, 4, 2)
_EXTREMES = {"min": Register.ieee_minimum, "max": Register.ieee_maximum}


def reduce_columns(call: Call[operations.Reduce, Any]) -> jax.Array:
    return _launch(lambda strips: ReduceColumns(strips, call.problem.kind), call)


def standardize_columns(call: Call[operations.Standardize, Any]) -> jax.Array:
    epsilon, gamma, beta = call.problem.epsilon, call.problem.gamma, call.problem.beta
    return _launch(lambda strips: StandardizeColumns(strips, epsilon, gamma, beta), call)


def _launch(routine_for: Callable[["Strips"], Routine], call: AnyCall) -> jax.Array:
    strips = Strips.of(call)

    def run(matrices: jax.Array) -> jax.Array:
        result = jax.ShapeDtypeStruct((len(matrices), call.result.size // strips.count), call.x.dtype)
        return launch(routine_for(dataclasses.replace(strips, count=len(matrices))), result, matrices)

    return over_batch(run)(call.x.reshape(strips.count, strips.rows, strips.columns)).reshape(call.result.shape)


@dataclasses.dataclass(frozen=True)
class Strips:
    """A block takes a strip of one of `count` matrices. A strip is a few threads wide, each with a `run` of columns."""

    count: int
    rows: int
    columns: int
    run: int

    @classmethod
    def of(cls, call: AnyCall) -> "Strips":
        count, rows, columns = lines_of(call)
        return cls(count, rows, columns, math.gcd(columns, 16 // call.x.dtype.itemsize))

    def across(self, width: int) -> int:
        """Return how many strips of a width a matrix has."""
        return -(-self.columns // (width * self.run))

    @property
    def width(self) -> int:
        """The widest that leaves no multiprocessor idle."""
        return next((width for width in _WIDTHS if self.count * self.across(width) >= MULTIPROCESSORS), _WIDTHS[-1])

    @property
    def grid(self) -> Grid:
        shared_bytes = 8 * (_WARPS + 1) * self.width * self.run
        return Grid(self.count * self.across(self.width), _BLOCK_THREADS, shared_bytes=shared_bytes)


class _Strip:
    """A thread's share of its block's strip."""

    def __init__(self, threads: Threads, strips: Strips) -> None:
        self._threads, self._strips, width, across = threads, strips, strips.width, strips.across(strips.width)
        self.matrix = threads.block // across
        self.column = (threads.block % across * width + threads.thread % width) * strips.run
        self.exists = self.column < strips.columns

    def rows(self, x: Buffer) -> Iterator[tuple[Word, Register, list[Register]]]:
        """Give the offset of each of the thread's runs, whether that exists, and its values or else a neighbour's."""
        threads, strips, size = self._threads, self._strips, x.dtype.itemsize
        start = self.matrix * strips.rows * strips.columns + smaller(self.column, strips.columns - strips.run)
        for first in range(0, strips.rows, _BLOCK_THREADS // strips.width):
            row = threads.thread // strips.width + first
            offset = (smaller(row, strips.rows - 1) * strips.columns + start) * size
            values = threads.unpack(threads.load(x + offset, strips.run * size), x.dtype)
            yield offset, self.exists & (row < strips.rows), values[: strips.run]

    def means(self, x: Buffer, terms: Callable[[list[Register]], list[Register]]) -> list[Register]:
        return [total / self._strips.rows for total in self.sums(x, terms)]

    def sums(self, x: Buffer, terms: Callable[[list[Register]], list[Register]]) -> list[Register]:
        """Return the sums of the `terms` of each row's values."""
        rows = ([exists.select(term, 0) for term in terms(values)] for _, exists, values in self.rows(x))
        return self.totals(Register.__add__, rows)

    def totals(self, combine: Callable[[Any, Any], Any], rows: Iterable[list[Register]]) -> list[Register]:
        """Combine the rows of all threads. Each gets the totals of its own columns."""
        totals = [functools.reduce(combine, column) for column in zip(*rows, strict=True)]
        for bit in range(self._strips.width.bit_length() - 1, WARP.bit_length() - 1):
            totals = [combine(total, self._threads.exchange_value(total, 1 << bit)) for total in totals]
        return self._across_warps(combine, totals)

    def _across_warps(self, combine: Callable[[Any, Any], Any], totals: list[Register]) -> list[Register]:
        """Each warp writes a row of shared memory. A thread for each column then combines them into a last row."""
        threads, width, run, dtype = self._threads, self._strips.width, self._strips.run, totals[0].dtype
        shared, columns, size = threads.dynamic_shared_memory(), width * run, dtype.itemsize

        def read(position: Word) -> Register:
            return threads.load_value(shared + position * size, dtype)

        def write(position: Word, value: Register, where: Register) -> None:
            threads.store(shared + position * size, threads.pack([value], dtype), size, where)

        first, column = threads.thread % width * run, threads.thread % columns
        for at, total in enumerate(totals):
            write(threads.thread // WARP * columns + first + at, total, threads.thread % WARP < width)
        threads.barrier()
        total = functools.reduce(combine, [read(column + warp * columns) for warp in range(_WARPS)])
        write(column + _WARPS * columns, total, threads.thread < columns)
        threads.barrier()
        return [read(first + (_WARPS * columns + at)) for at in range(run)]


@dataclasses.dataclass(frozen=True)
class ReduceColumns:
    strips: Strips
    kind: str

    @property
    def grid(self) -> Grid:
        return self.strips.grid

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        strip, size = _Strip(threads, self.strips), y.dtype.itemsize
        words, position = (
            threads.pack(self._totals(strip, x), y.dtype),
            strip.matrix * self.strips.columns + strip.column,
        )
        threads.store(
            y + position * size, words, self.strips.run * size, strip.exists & (threads.thread < self.strips.width)
        )

    def _totals(self, strip: _Strip, x: Buffer) -> list[Register]:
        if self.kind in _EXTREMES:
            return strip.totals(_EXTREMES[self.kind], (values for _, _, values in strip.rows(x)))
        if self.kind == "sum_of_squares":
            return strip.sums(x, _squares)
        return strip.means(x, list) if self.kind == "mean" else strip.sums(x, list)


@dataclasses.dataclass(frozen=True)
class StandardizeColumns:
    """The variance is that of the centred values. The second and third pass find their values in the cache."""

    strips: Strips
    epsilon: float
    gamma: float
    beta: float

    @property
    def grid(self) -> Grid:
        return self.strips.grid

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        strip = _Strip(threads, self.strips)
        means = strip.means(x, list)

        def centred(values: list[Register]) -> list[Register]:
            return [value - mean for value, mean in zip(values, means, strict=True)]

        variances = strip.means(x, lambda values: _squares(centred(values)))
        factors = [rsqrt(variance + self.epsilon) * self.gamma for variance in variances]
        for offset, exists, values in strip.rows(x):
            results = [
                own.multiply_add(factor, self.beta) for own, factor in zip(centred(values), factors, strict=True)
            ]
            threads.store(y + offset, threads.pack(results, y.dtype), self.strips.run * y.dtype.itemsize, exists)


def _squares(values: list[Register]) -> list[Register]:
    return [value * value for value in values]
