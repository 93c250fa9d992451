"""Pooling in any number of dimensions, and unpooling.

Few channels, and windows that overlap much, take two passes for each row of the result. The first combines the rows of
the image that its windows cover, in whole vectors. The second combines neighbouring pixels of that one row, which is
padded with the operation's identity. Other windows are read in one pass, and are cut to the image.
"""

import abc
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.pooling import StoredPooling
from jacl.arithmetic.steps.order import rank, to_key
from jacl.core import dtypes
from jacl.core.config import activation_range
from jacl.kernels import operations
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import spans
from jacl.kernels.cpu.routines.lines import lanes_for
from jacl.kernels.cpu.routines.reducers import Reducer
from jacl.kernels.cpu.routines.routine import Array, Routine, Step, load_scalars, scaled
from jacl.kernels.cpu.shuffles import power_of_two_above
from jacl.kernels.cpu.vectors import Index, Pointer, Vector, concatenate

_MOST_UNROLLED_TAPS = 8


class _Cells(NamedTuple):
    """The part of a window that lies in the image along an axis, whose cells are `pitch` values apart.

    An average divides by the `counted` cells.
    """

    start: Vector
    taps: Index
    counted: Vector
    pitch: int


class WindowRoutine(Routine):
    """Reduces the windows of a channels-last batch of this `shape`. A row spans the last two axes of the result."""

    def __init__(
        self, isa: InstructionSet, problem: operations.Pool, shape: tuple[int, ...], dtype: np.dtype, reducer: Reducer
    ) -> None:
        self.isa, self.problem, self.window, self.dtype, self.reducer = isa, problem, problem.window, dtype, reducer
        batch, *self.image, self.channels = shape
        self.row_values, self.size = self.image[-1] * self.channels, reducer.accumulator.itemsize
        self.rows, self.block = batch * math.prod(self.window.output[:-1]), 4 * isa.vector_bytes // self.size
        self.row_bytes = self.window.output[-1] * self.channels * problem.result.dtype.itemsize
        self.margins = [cells * self.channels for cells in self.window.padding[-1]]
        is_narrow = self.channels * self.size < isa.vector_bytes
        overlaps = self.window.size[-1] > 2 * self.window.stride[-1]
        self.is_separated = (is_narrow or overlaps) and not isinstance(reducer, _PairReducer)
        self.scratch_bytes = (self.row_values + sum(self.margins) + self.block) * self.size * self.is_separated
        taps = math.prod(self.window.size[:-1]) + (self.window.size[-1] + 4) / self.window.stride[-1]
        self.row_cost = 3 * taps * self.row_values * self.size / isa.vector_bytes + 50

    def terms(self, stored: Vector, image: Index, offset: Index) -> Vector:
        """Return what is reduced for some values, the first of which lies `offset` values into an image."""
        return self.reducer.term(stored)

    @abc.abstractmethod
    def finish(self, step: Step, totals: Vector, counts: Vector) -> Vector:
        """Return the results of some windows, which have these numbers of cells."""

    def reads(self, start: int, stop: int) -> Sequence[range]:
        def source_row(row: int, offset: int) -> int:
            image, own = divmod(row // math.prod(self.window.output[1:-1]), self.window.output[0])
            position = own * self.window.stride[0] - self.window.padding[0][0] + offset
            return image * self.image[0] + min(max(position, 0), self.image[0])

        rows = range(source_row(start, 0), source_row(stop - 1, self.window.size[0]))
        return [scaled(rows, math.prod(self.image[1:]) * self.channels * self.dtype.itemsize)]

    def emit(self, step: Step) -> None:
        function, (before, after) = step.function, self.margins
        for start, length in ((0, before), (before + self.row_values, after)) * self.is_separated:
            for at, count in spans(function, length, self.block):
                (step.scratch + (start + at) * self.size).store(self.reducer.identity(function, count))
        for row in function.range(step.start, step.stop):
            image, cells = function.index(row), list[_Cells]()
            for axis in reversed(range(len(self.image) - 1)):
                cells.insert(0, self._cells(image % self.window.output[axis], axis))
                image //= self.window.output[axis]
            for at, count in spans(function, self.row_values * self.is_separated, self.block):
                totals = self._in_image(step, image, cells, at, count)
                (step.scratch + (before + at) * self.size).store(totals.part(0, count))
            self._along_row(step, step.output + row * self.row_bytes, image, cells)

    def _cells(self, position: Vector, axis: int) -> _Cells:
        window, length, pitch = self.window, self.image[axis], math.prod(self.image[axis + 1 :]) * self.channels
        start, size = position * window.stride[axis] - window.padding[axis][0], window.size[axis]
        if not any(window.padding[axis]):
            return _Cells(start, size, position.like(size), pitch)
        first, padded_end = start.maximum(0), length + window.padding[axis][1] - window.overhang[axis]
        taps = (start + size).minimum(length) - first
        counted = (start + size).minimum(padded_end) - start if self.problem.count_padding else taps
        return _Cells(first, taps, counted, pitch)

    def _in_image(self, step: Step, image: Vector, cells: Sequence[_Cells], offset: Index, count: int) -> Vector:
        """Reduce `count` values from `offset` on, along the axes of some cells."""
        if not cells:
            source = step.inputs[0] + (image * (math.prod(self.image) * self.channels) + offset) * self.dtype.itemsize
            return self.terms(source.load_first(self.dtype, count, lanes_for(count)), image, offset)
        (start, taps, _, pitch), *others = cells

        def term(tap: Index) -> Vector:
            return self._in_image(step, image, others, (start + tap) * pitch + offset, count)

        return self._over_taps(step, taps, lanes_for(count), term)

    def _over_taps(self, step: Step, taps: Index, lanes: int, term: Callable[[Index], Vector]) -> Vector:
        def add(tap: Index, totals: list[Vector]) -> list[Vector]:
            return [self.reducer.combine(totals[0], term(tap))]

        if not isinstance(taps, int) or taps > _MOST_UNROLLED_TAPS:
            return step.function.fold(0, taps, add, [self.reducer.identity(step.function, lanes)])[0]
        totals = [term(0)]
        for tap in range(1, taps):
            totals = add(tap, totals)
        return totals[0]

    def _along_row(self, step: Step, target: Pointer, image: Vector, cells: Sequence[_Cells]) -> None:
        function, channels, group, last_axis = step.function, self.channels, self._group, len(self.image) - 1
        for first in function.tiles(0, self.window.output[-1], group):
            pixel = function.index(first)
            for at, count in self._pieces(function, group * channels):
                steps = [min(lane, count - 1) // channels for lane in range(lanes_for(count))]
                pixels = pixel.astype(np.int32) + function.vector(steps, np.int32) if group > 1 else pixel
                own = [*cells, self._cells(pixels, last_axis)]
                if self.is_separated:
                    totals = self._in_scratch(step, pixel * (self.window.stride[-1] * channels) + at, steps)
                else:
                    totals = self._in_image(step, image, own, at, count)
                counts: Any = math.prod(axis.counted.astype(np.int32) for axis in own)
                results = self.finish(step, self.reducer.result(totals), counts)
                (target + (pixel * channels + at) * results.dtype.itemsize).store(results.part(0, count))

    @property
    def _group(self) -> int:
        """How many pixels a vector holds: several if their channels are few, or follow each other without a gap."""
        stride = self.window.stride[-1]
        room = self.block if stride == 1 else self.block // 2 * (self.channels <= self.block // 8)
        return min(max(room * self.is_separated // (self.channels * stride), 1), self.window.output[-1])

    def _pieces(self, function: Function, length: int) -> Iterator[tuple[Index, int]]:
        rest = length % self.block
        yield from ((at, self.block) for at in function.range(0, length - rest, self.block))
        yield from [(length - rest, rest)] * (rest > 0)

    def _in_scratch(self, step: Step, offset: Index, steps: Sequence[int]) -> Vector:
        """Reduce a window for each lane, which lies `steps[lane]` windows after the first."""
        sources = [lane + own * self.channels * (self.window.stride[-1] - 1) for lane, own in enumerate(steps)]
        lanes = power_of_two_above(max(sources) + 1)

        def cells(tap: Index) -> Vector:
            return (step.scratch + (offset + tap * self.channels) * self.size).load(self.reducer.accumulator, lanes)

        return self._over_taps(step, self.window.size[-1], lanes, cells).shuffle(sources)


def reducer_of(kind: str, dtype: np.dtype) -> Reducer:
    if kind == "max":
        return Reducer("max", dtype)
    wide = dtypes.accumulator(dtype) if dtypes.is_float(dtype) else dtypes.INT32
    return Reducer("sum_of_squares" if kind == "l2" else "sum", wide)


def pooled(problem: operations.Pool, rule: Clamped | None, totals: Vector, counts: Vector) -> Any:
    """Return the results for the totals that `reducer_of` gives. Only quantized values have a rule."""
    if rule is None:
        return totals if problem.kind == "max" and problem.activation is None else _floats(problem, totals, counts)
    if problem.kind != "max":
        return rule(totals, totals.like(counts))
    if isinstance(rule.rule, StoredPooling):
        return totals.clip(*(None if bound is None else bound.astype(totals.dtype) for bound in (rule.low, rule.high)))
    return rule(totals.astype(np.int32))


def _floats(problem: operations.Pool, totals: Vector, counts: Vector) -> Vector:
    values, (low, high) = totals.astype(dtypes.accumulator(totals.dtype)), activation_range(problem.activation)
    values = values if problem.kind == "max" else values / counts.astype(values.dtype)
    values = values.apply("sqrt") if problem.kind == "l2" else values
    values = (values <= low).select(low, values) if low > -np.inf else values
    return values.minimum(high) if high < np.inf else values


class Pool(WindowRoutine):
    """Gives each window's maximum, average or L2 mean."""

    def __init__(
        self,
        isa: InstructionSet,
        problem: operations.Pool,
        shape: tuple[int, ...],
        dtype: np.dtype,
        rule: Clamped | None,
    ) -> None:
        super().__init__(isa, problem, shape, dtype, reducer_of(problem.kind, dtype))
        self.constants = rule

    def finish(self, step: Step, totals: Vector, counts: Vector) -> Vector:
        return pooled(self.problem, load_scalars(step.constants, totals.lanes), totals, counts).astype(self.dtype)


class ArgMaxPool(WindowRoutine):
    """Takes the largest of keys that have a value's rank above its inverted position. `planes` images are a sample.

    The rank of a float64 value fills its key. So the positions have lanes of their own, and a window takes one pass.
    """

    def __init__(
        self, isa: InstructionSet, problem: operations.Pool, shape: tuple[int, ...], dtype: np.dtype, planes: int
    ) -> None:
        super().__init__(
            isa, problem, shape, dtype, (_PairReducer if dtype.itemsize == 8 else Reducer)("max", dtypes.INT64)
        )
        self.planes = planes

    def terms(self, stored: Vector, image: Index, offset: Index) -> Vector:
        function, ranks = stored.function, rank(stored, nan_is_largest=True)
        first = function.index(image % self.planes * math.prod(self.image) + offset)
        countdown = function.vector([2**32 - 1 - lane for lane in range(stored.size)], np.int64) - first
        return (
            concatenate([ranks, countdown]) if self.dtype.itemsize == 8 else (ranks.astype(np.int64) << 32) | countdown
        )

    def finish(self, step: Step, totals: Vector, counts: Vector) -> Vector:
        return ~totals.astype(np.int32)


class _PairReducer(Reducer):
    """Finds the first largest of some ranks, each of which has a position. Those are the second half of a vector."""

    def identity(self, function: Function, lanes: int) -> Vector:
        return super().identity(function, 2 * lanes)

    def combine(self, first: Vector, second: Vector) -> Vector:
        is_larger = second.part(0, first.size // 2) > first.part(0, first.size // 2)
        return concatenate([is_larger, is_larger]).select(second, first)

    def result(self, accumulated: Vector) -> Vector:
        return accumulated.part(accumulated.size // 2, accumulated.size // 2)


class Unpool(Routine):
    """Scatters `count` values into each image of `size` values. A row is an image."""

    def __init__(self, isa: InstructionSet, shape: tuple[int, int, int], dtype: np.dtype, zero: Array) -> None:
        self.isa, (self.rows, self.count, self.size), self.dtype, self.constants = isa, shape, dtype, zero
        self.row_bytes, self.row_cost = self.size * dtype.itemsize, 20 * self.count
        self.scattered_bytes = self.rows * self.row_bytes

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), self.count * size) for size in (self.dtype.itemsize, 4)]

    def emit(self, step: Step) -> None:
        """After every value is stored, a second pass lets the largest of those with one index win."""
        function, zero = step.function, step.constants.pointer.load(self.dtype)

        def keep_larger(cell: Pointer, value: Vector) -> None:
            held = cell.load(self.dtype)
            with function.when(~held.bits.equals(value.bits)), function.when(to_key(value, True) > to_key(held, True)):
                cell.store(value)

        for row in function.range(step.start, step.stop):
            for at, count in spans(function, self.size, 2 * self.isa.vector_bytes // self.dtype.itemsize):
                (step.output + (row * self.size + at) * self.dtype.itemsize).store_in_stream(zero.broadcast(count))
            self._scatter(step, row, Pointer.store)
            self._scatter(step, row, keep_larger)

    def _scatter(self, step: Step, row: Index, put: Callable[[Pointer, Vector], None]) -> None:
        image, size = step.output + row * self.row_bytes, self.dtype.itemsize
        for at in step.function.range(row * self.count, (row + 1) * self.count):
            index = (step.inputs[1] + 4 * at).load(np.uint32).astype(np.int64)
            with step.function.when(index < self.size):
                put(image + index * size, (step.inputs[0] + at * size).load(self.dtype))
