"""Passes along one axis of an array, from which reductions, norms and softmax are made.

The array has the shape `(outer, length, columns)`, and a line is `length` values along its middle axis. A tile is some
neighbouring lines, which stay in the cache from one pass to the next. A statistic of a tile, such as the lines' sums,
is a vector with a lane for each line, so that the arithmetic on it is shared too.
"""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.routines.reducers import Reducer
from jacl.kernels.cpu.routines.routine import STEP_BYTES, Routine, Step, round_up, scaled
from jacl.kernels.cpu.shuffles import power_of_two_above, power_of_two_below
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

Shape = tuple[int, int, int]
# It takes a `Place`, and then each of the pass's statistics, with the value of its line in each lane.
Term = Callable[..., Any]
_CACHE_LINE = 64
_UNROLLED = 4  # A loop's step takes this many registers.


def lanes_for(count: int) -> int:
    """Return the lanes of a vector for some values. LLVM aborts on some arithmetic in vectors of one lane."""
    return max(power_of_two_above(count), 2)


@dataclasses.dataclass(frozen=True)
class Place:
    """`count` consecutive values of a tile, in the first of `lanes` lanes, or with no lanes as a scalar.

    They start `offset` values into the array, and at `position` along their line. `stride` lanes share a position.
    """

    tile: "Tile"
    offset: Index
    kept: Pointer
    position: Index
    count: int
    lanes: int | None
    stride: int = 1

    @functools.cached_property
    def x(self) -> Vector:
        """The input's values, as they are stored."""
        dtype = self.tile.routine.dtype
        source = self.tile.step.inputs[0] + self.offset * dtype.itemsize
        return source.load_first(dtype, self.count, self.lanes) if self.lanes else source.load(dtype)

    @property
    def positions(self) -> Vector:
        steps = self.tile.function.vector([lane // self.stride for lane in range(self.x.size)], np.int32)
        return steps + self.tile.function.index(self.position).astype(np.int32)

    def store(self, results: Vector) -> None:
        (self.tile.step.output + self.offset * results.dtype.itemsize).store(results.part(0, self.count))

    def prefetch(self, distance: int) -> None:
        """Ask for the input some values further on, and for the memory of this place's results."""
        routine, step = self.tile.routine, self.tile.step
        for start in range(0, self.count, _CACHE_LINE // routine.dtype.itemsize):
            (step.inputs[0] + (self.offset + (distance + start)) * routine.dtype.itemsize).prefetch(level=2)
            if not routine.reduces:
                (step.output + (self.offset + start) * routine.result_dtype.itemsize).prefetch(level=2)

    def keep(self, words: Vector) -> Vector:
        """Remember 32-bit values for a later pass, and return them."""
        self.kept.store(words)
        return words

    def recall(self, dtype: np.dtype) -> Vector:
        return self.kept.load(dtype, self.lanes)

    def term(self, reducer: Reducer, values: Vector) -> Vector:
        """Return values as a reducer's terms, with its identity in the spare lanes."""
        terms, function = reducer.term(values), self.tile.function
        if self.count == terms.size:
            return terms
        exists = function.vector([lane < self.count for lane in range(terms.size)], bool)
        return exists.select(terms, reducer.identity(function, terms.size).astype(terms.dtype))


def _stored_values(at: Place) -> Vector:
    return at.x


class Tile(abc.ABC):
    """`count` lines. The first is line number `first` of the array. Statistics may be pytrees."""

    def __init__(self, routine: "LineRoutine", step: Step, first: Index, count: int) -> None:
        self.routine, self.step, self.function, self.first, self.count = routine, step, step.function, first, count
        self.length, self.lanes = routine.length, lanes_for(count)

    @abc.abstractmethod
    def reduce(self, reducer: Reducer, term: Term = _stored_values, *statistics: Any) -> Vector:
        """Combine a term over each line, in any order."""

    @abc.abstractmethod
    def visit(self, action: Term, *statistics: Any) -> None:
        """Call an action for each place."""

    def write(self, result: Term, *statistics: Any) -> None:
        """Store a result for each value."""
        self.visit(lambda at, *own: at.store(result(at, *own).astype(self.routine.result_dtype)), *statistics)

    def write_statistic(self, results: Vector) -> None:
        """Store a result for each line."""
        dtype = self.routine.result_dtype
        (self.step.output + self.first * dtype.itemsize).store(results.astype(dtype).part(0, self.count))


class Rows(Tile):
    """Lines along the last axis. A pass takes one after the other."""

    def place(self, row: Index, start: Index, count: int, lanes: int | None) -> Place:
        kept = self.step.scratch + (row * self.routine.kept_length + start) * 4
        return Place(self, (self.first + row) * self.length + start, kept, start, count, lanes)

    def each(self, *statistics: Any) -> Iterator[tuple[Index, Any]]:
        """Loop over the rows, and give each one's number and its statistics as scalars."""
        leaves, structure = jax.tree.flatten(statistics)
        slots = [self.function.stack(8 * leaf.size) for leaf in leaves]
        for slot, leaf in zip(slots, leaves, strict=True):
            slot.store(leaf)
        for row in self.function.range(0, self.count):
            pairs = zip(slots, leaves, strict=True)
            yield (
                row,
                jax.tree.unflatten(
                    structure, [(slot + row * leaf.dtype.itemsize).load(leaf.dtype) for slot, leaf in pairs]
                ),
            )

    def reduce_each(self, reducer: Reducer, lanes: int, accumulate: Term, *statistics: Any) -> Vector:
        """Combine the lanes of each `accumulate(row, *statistics)`, in the order of `Reducer.across_lanes`."""
        size = lanes * reducer.accumulator.itemsize
        slots = self.function.stack(self.count * size)
        for row, own in self.each(*statistics):
            (slots + row * size).store(accumulate(row, *own))
        vectors = [(slots + row % self.count * size).load(reducer.accumulator, lanes) for row in range(self.lanes)]
        return reducer.result(reducer.across_lanes(vectors))

    def reduce(self, reducer: Reducer, term: Term = _stored_values, *statistics: Any) -> Vector:
        unit = self._unit(reducer.accumulator)
        width = _UNROLLED * unit

        def accumulate(row: Index, *own: Any) -> Vector:
            def terms(at: Place) -> Vector:
                return at.term(reducer, term(at, *own))

            def whole(index: Index) -> Vector:
                at = self.place(row, index * width, width, width)
                if statistics:  # A later pass finds its values in the cache, and has time to fetch the next tile's.
                    at.prefetch(self.count * self.length)
                return terms(at)

            parts = [reducer.fold(self.function, self.length // width, width, whole)] if self.length >= width else []
            parts += [terms(at).astype(reducer.accumulator) for at in self._rest(row, unit)]
            return functools.reduce(reducer.combine, [reducer.halved(part, unit) for part in parts])

        return self.reduce_each(reducer, unit, accumulate, *statistics)

    def visit(self, action: Term, *statistics: Any) -> None:
        unit = self._unit(dtypes.INT32)
        width = _UNROLLED * unit
        for row, own in self.each(*statistics):
            for start in self.function.range(0, self.length - width + 1, width):
                action(self.place(row, start, width, width), *own)
            for at in self._rest(row, unit):
                action(at, *own)

    def in_order(self, advance: Term, start: int, totals: Vector, *statistics: Vector) -> Vector:
        """Run `total = advance(place, total, *statistics)` on scalars, for each position from `start` on."""
        own = [[statistic.lane(row) for statistic in statistics] for row in range(self.count)]

        def at_position(position: Index, carry: list[Vector]) -> list[Vector]:
            return [advance(self.place(row, position, 1, None), carry[row], *own[row]) for row in range(self.count)]

        first = [totals.lane(row) for row in range(self.count)]
        for row, total in enumerate(self.function.fold(start, self.length, at_position, first)):
            totals = totals.with_lane(row, total)
        return totals

    def _unit(self, dtype: np.dtype) -> int:
        return min(self.routine.isa.vector_bytes // dtype.itemsize, lanes_for(self.length))

    def _rest(self, row: Index, unit: int) -> list[Place]:
        """Return the place of the values after the loop's whole steps, if there are any, in few spare lanes."""
        rest, places = self.length % (_UNROLLED * unit), []
        while rest:
            lanes = max(power_of_two_below(round_up(rest, unit)), unit)
            places.append(self.place(row, self.length - rest, min(rest, lanes), lanes))
            rest -= places[-1].count
        return places


class Columns(Tile):
    """Lines along another axis, from `column` on. If they are few, a vector holds a `group` of positions of each."""

    def __init__(self, routine: "LineRoutine", step: Step, outer: Index, column: Index, count: int) -> None:
        super().__init__(routine, step, outer * routine.columns + column, count)
        self._origin = outer * (self.length * routine.columns) + column
        self.group = power_of_two_below(min(max(routine.block // routine.columns, 1), self.length))
        self._width = power_of_two_above(self.group * count)

    def place(self, position: Index, group: int = 1, lanes: int | None = None) -> Place:
        kept = self.step.scratch + position * (4 * self._width // self.group)
        offset = self._origin + position * self.routine.columns
        return Place(self, offset, kept, position, group * self.count, lanes or self.lanes, self.count)

    def _grouped(self, index: Index) -> Place:
        return self.place(index * self.group, self.group, self._width)

    def _rest(self) -> list[Place]:
        rest = self.length % self.group
        return [self.place(self.length - rest, rest, self._width)] if rest else []

    def _repeated(self, statistics: Any) -> Any:
        lanes = [lane % self.count if self.group > 1 else lane for lane in range(self._width)]
        return jax.tree.map(lambda statistic: statistic.shuffle(lanes), statistics)

    def reduce(self, reducer: Reducer, term: Term = _stored_values, *statistics: Any) -> Vector:
        own, group = self._repeated(statistics), self.group

        def terms(at: Place) -> Vector:
            if self.routine.reduces and self.routine.columns > 4 * self.routine.block:
                at.prefetch(self.count)
            return at.term(reducer, term(at, *own))

        total = reducer.fold(self.function, self.length // group, self._width, lambda at: terms(self._grouped(at)))
        for at in self._rest():
            total = reducer.combine(total, terms(at).astype(total.dtype))
        while group := group // 2:
            half = total.size // 2
            total = reducer.combine(total.part(0, half), total.part(group * self.count, half))
        return reducer.result(total)

    def visit(self, action: Term, *statistics: Any) -> None:
        own = self._repeated(statistics)
        for index in self.function.range(0, self.length // self.group):
            action(self._grouped(index), *own)
        for at in self._rest():
            action(at, *own)


class LineRoutine(Routine):
    """A routine whose rows lie along the outer axis.

    Attributes:
        value_cost: About how many instructions its passes take for one register of 32-bit values.
        reduces: Whether its result has one value for each line, and not the input's shape.
        keeps: Whether its passes call `Place.keep`.
        takes_rows: Whether it takes `Rows`. If not, each of those is a single column.
        block: The most columns in a tile.
        kept_length: The length of a row in the scratch memory.
    """

    value_cost: float
    reduces: bool = False
    keeps: bool = False
    takes_rows: bool = True

    def __init__(self, isa: InstructionSet, shape: Shape, dtype: np.dtype, result_dtype: np.dtype) -> None:
        self.isa, (self.rows, self.length, self.columns) = isa, shape
        self.dtype, self.result_dtype = dtype, result_dtype
        self.block, self.kept_length = _UNROLLED * isa.lanes, round_up(self.length, isa.lanes)
        self.row_bytes = (1 if self.reduces else self.length) * self.columns * result_dtype.itemsize
        self.row_cost = self.value_cost * (self.length * self.columns / isa.lanes + 2)
        if self.columns == 1 and self.takes_rows:
            self.tile_rows = power_of_two_below(min(self.rows, isa.lanes, STEP_BYTES // (4 * self.length) or 1))
        kept_lines = self.tile_rows if self.columns == 1 else min(power_of_two_above(self.columns), self.block)
        self.scratch_bytes = 4 * (self.kept_length * kept_lines + self.block) * self.keeps

    @abc.abstractmethod
    def emit_tile(self, tile: Any) -> None:
        """Write the passes over a tile."""

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), self.length * self.columns * self.dtype.itemsize)]

    def emit(self, step: Step) -> None:
        rest = self.columns % self.block
        for row in step.function.tiles(step.start, step.stop, self.tile_rows):
            if self.columns == 1 and self.takes_rows:
                self.emit_tile(Rows(self, step, row, self.tile_rows))
                continue
            for column in step.function.range(0, self.columns - rest, self.block):
                self.emit_tile(Columns(self, step, row, column, self.block))
            if rest:
                self.emit_tile(Columns(self, step, row, self.columns - rest, rest))
