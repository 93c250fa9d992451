"""Routines that copy bytes to other places: strided views, joins and gathers."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from jacl.kernels import operations
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import copy_bytes, fill_bytes
from jacl.kernels.cpu.routines.routine import Array, Routine, Step, scaled
from jacl.kernels.cpu.shuffles import BLOCK_BYTES, BlockShuffle, power_of_two_below
from jacl.kernels.cpu.vectors import Index, Pointer
from jacl.kernels.views import Axis, View

# A row is long enough to hide the look-up of its source, and short enough to stay in the cache.
_LEAST_ROW_BYTES, _MOST_ROW_BYTES = 2**10, 2**14
# Runs of this many bytes are copied whole. Shorter ones may be shuffled together.
_LONG_RUN = 16


class StridedCopy(Routine):
    """Copies a view of bytes. A row spans its last axes, and a table gives each row's position in the source."""

    def __init__(self, isa: InstructionSet, view: View) -> None:
        outer, self.axes = _rows_of(view.axes)
        self.isa, self.starts = isa, View(outer, view.offset).positions()
        self.constants = self.starts
        self.rows, self.row_bytes = len(self.starts), View(self.axes).size
        self.row_cost = 5 + 4 * self.row_bytes / isa.vector_bytes

    def reads(self, start: int, stop: int) -> Sequence[range]:
        reaches = [(length - 1) * stride for length, stride in self.axes]
        first = self.starts[start:stop].min() + sum(min(reach, 0) for reach in reaches)
        last = self.starts[start:stop].max() + sum(max(reach, 0) for reach in reaches)
        return [range(first, last + 1)]

    def emit(self, step: Step) -> None:
        origin = self._origin(step)
        for row in step.function.range(step.start, step.stop):
            start = (step.constants.pointer + row * 8).load(np.int64)
            self._copy(self.axes, origin + start, step.output + row * self.row_bytes)

    def _origin(self, step: Step) -> Pointer:
        return step.inputs[0]

    def _copy(self, axes: Sequence[Axis], source: Pointer, target: Pointer) -> None:
        if not axes or (len(axes) == 1 and axes[0].stride == 1):
            return copy_bytes(self.isa, source, target, View(tuple(axes)).size)
        (length, stride), inner = axes[0], View(tuple(axes[1:]))
        shuffle = None
        tile = power_of_two_below(min(length, max(BLOCK_BYTES // inner.size, 1)))
        has_long_runs = axes[-1].stride == 1 and axes[-1].length >= _LONG_RUN
        if inner.size <= BLOCK_BYTES and not has_long_runs:
            positions = View((Axis(tile, stride), *inner.axes)).positions()
            shuffle = BlockShuffle.of(self.isa, np.zeros_like(positions), positions)
        for at in source.function.tiles(0, length, tile if shuffle else 1):
            if shuffle:
                shuffle.emit([source + at * stride], target + at * inner.size)
            else:
                self._copy(inner.axes, source + at * stride, target + at * inner.size)


def _rows_of(axes: tuple[Axis, ...]) -> tuple[tuple[Axis, ...], tuple[Axis, ...]]:
    """Return the axes that count the rows, and those inside a row. A long axis may be cut in two."""
    at = max((at for at in range(len(axes)) if View(axes[at:]).size >= _LEAST_ROW_BYTES), default=None)
    if at is None:
        return (), axes
    (length, stride), size = axes[at], View(axes[at + 1 :]).size
    counts = range(min(_MOST_ROW_BYTES // size, length), (_LEAST_ROW_BYTES - 1) // size, -1)
    count = next((count for count in counts if length % count == 0), length)
    return (*axes[:at], Axis(length // count, count * stride)), (Axis(count, stride), *axes[at + 1 :])


class Join(Routine):
    """Each row has a run of bytes from each input. `runs` are their sizes."""

    def __init__(self, isa: InstructionSet, rows: int, runs: Sequence[int]) -> None:
        self.isa, self.runs, self.rows, self.row_bytes = isa, runs, rows, sum(runs)
        self.row_cost = 2 * len(runs) + 2 * self.row_bytes / isa.vector_bytes
        self.shuffle = None
        if max(runs) < _LONG_RUN and self.row_bytes <= BLOCK_BYTES:
            tile = power_of_two_below(min(rows, BLOCK_BYTES // self.row_bytes))
            inputs = np.tile(np.repeat(range(len(runs)), runs), tile)
            positions = np.hstack([np.arange(tile * run).reshape(tile, run) for run in runs]).ravel()
            self.shuffle = BlockShuffle.of(isa, inputs, positions)
            self.tile_rows = tile if self.shuffle else 1

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), run) for run in self.runs]

    def emit(self, step: Step) -> None:
        for row in step.function.tiles(step.start, step.stop, self.tile_rows):
            sources = [array + row * run for array, run in zip(step.inputs, self.runs, strict=True)]
            target = step.output + row * self.row_bytes
            if self.shuffle:
                self.shuffle.emit(sources, target)
                continue
            for source, run, start in zip(sources, self.runs, [0, *itertools.accumulate(self.runs)], strict=False):
                copy_bytes(self.isa, source, target + start, run)


class Gather(Routine):
    """A row is one slice that an index picks, or `fill` in each of its values if the index lies outside."""

    def __init__(self, isa: InstructionSet, problem: operations.Gather, indices: np.dtype, fill: Array) -> None:
        self.isa, self.problem, self.indices, self.constants = isa, problem, indices, fill
        self.rows = problem.batch * problem.outer * problem.count
        self.row_bytes = problem.inner * problem.result.dtype.itemsize
        self.row_cost = 6 * len(problem.lengths) + 2 * self.row_bytes / isa.vector_bytes
        self.table_bytes = math.prod(problem.lengths) * self.row_bytes
        self.index_bytes = len(problem.lengths) * indices.itemsize

    def reads(self, start: int, stop: int) -> Sequence[range]:
        count, outer = self.problem.count, self.problem.outer
        tables = range(start // count, -(-stop // count))
        samples = range(tables.start // outer, -(-tables.stop // outer))
        return [scaled(tables, self.table_bytes), scaled(samples, count * self.index_bytes)]

    @property
    def step_rows(self) -> int:
        return max(_MOST_ROW_BYTES // self.row_bytes, 1)

    def emit(self, step: Step) -> None:
        function, count = step.function, self.problem.count
        for table in function.range(step.start // count, (step.stop - 1) // count + 1):
            first, source = table * count, step.inputs[0] + table * self.table_bytes
            indices = step.inputs[1] + table // self.problem.outer * (count * self.index_bytes)
            for at in function.range((step.start - first).maximum(0), (step.stop - first).minimum(count)):
                target = step.output + (first + at) * self.row_bytes
                self._copy_slice(step, source, indices + at * self.index_bytes, target)

    def _copy_slice(self, step: Step, table: Pointer, coordinates: Pointer, target: Pointer) -> None:
        position: Index = 0
        is_inside = step.function.constant(True, bool)
        for at, length in enumerate(self.problem.lengths):
            index = (coordinates + at * self.indices.itemsize).load(self.indices).astype(np.int64)
            position, is_inside = index + position * length, is_inside & (index.astype(np.uint64) < length)
        if self.problem.inner == 1 and self.row_bytes <= 8:  # A branch would cost more than the value.
            word, source = f"i{self.row_bytes}", table + is_inside.select(position * self.row_bytes, 0)
            return target.store(is_inside.select(source.load(word), step.constants.pointer.load(word)))
        with step.function.when(is_inside):
            copy_bytes(self.isa, table + position * self.row_bytes, target, self.row_bytes)
        with step.function.when(~is_inside):
            fill_bytes(self.isa, step.constants.pointer, step.constants.dtype.itemsize, target, self.row_bytes)
