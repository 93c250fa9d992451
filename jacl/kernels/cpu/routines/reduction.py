"""Sums along consecutive axes, and the position of a row's extreme."""

import itertools
from collections.abc import Sequence

import numpy as np

from jacl.arithmetic.parameters import lane_dtype
from jacl.arithmetic.rules.elementwise import Plain
from jacl.arithmetic.rules.output_stage import Clamped, Stored
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans, load_lanes
from jacl.kernels.cpu.routines.epilogues import Epilogue
from jacl.kernels.cpu.routines.routine import Routine, Step, load_parameters, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

INDEX_BITS = 23  # With a byte and a sign, an index of this many bits fills an int32.


def runs_of(axes: Sequence[int]) -> list[range]:
    """Cut axes into runs of consecutive ones.

    >>> runs_of((3, 0, 2)), runs_of(())
    ([range(0, 1), range(2, 4)], [range(0, 0)])
    """
    groups = itertools.groupby(enumerate(sorted(axes)), lambda pair: pair[1] - pair[0])
    runs = ([axis for _, axis in group] for _, group in groups)
    return [range(run[0], run[-1] + 1) for run in runs] or [range(0)]


class Sum(Routine):
    """Sums an array of shape `(rows, terms, columns)` along its middle axis. Without a rule it gives the sums."""

    def __init__(self, isa: InstructionSet, shape: tuple[int, int, int], dtype: np.dtype, rule: Stored | None) -> None:
        self.isa, self.dtype, self.epilogue = isa, dtype, Epilogue(isa, [rule or Clamped(Plain(), lane_dtype(dtype))])
        self.constants = self.epilogue.parameters, self.epilogue.late
        self.rows, self.terms, self.columns = shape
        self.row_bytes, self.block = self.columns * self.epilogue.dtype.itemsize, min(self.columns, 4 * isa.lanes)
        self.term_bytes, self.row_cost = self.columns * dtype.itemsize, 2 * self.terms * self.columns / isa.lanes + 30

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), self.terms * self.term_bytes)]

    def emit(self, step: Step) -> None:
        function, constants = step.function, load_parameters(self.isa, step.constants[0])
        zero = function.constant(0, lane_dtype(self.dtype), self.isa.lanes)
        for row in function.range(step.start, step.stop):
            for column in function.tiles(0, self.columns, self.block):
                source = step.inputs[0] + row * (self.terms * self.term_bytes) + column * self.dtype.itemsize
                sums = self._down_columns(source, zero) if self.columns > 1 else self._along_row(source, zero)
                results = self.epilogue.join(
                    step.constants[1], [self.epilogue.finish(constants, [total]) for total in sums]
                )
                (step.output + row * self.row_bytes + column * self.epilogue.dtype.itemsize).store(
                    results.part(0, self.block)
                )

    def _down_columns(self, source: Pointer, zero: Vector) -> list[Vector]:
        def add(term: Index, sums: list[Vector]) -> list[Vector]:
            values = load_lanes(self.isa, source + term * self.term_bytes, self.dtype, self.block)
            return [total + value for total, value in zip(sums, values, strict=True)]

        return source.function.fold(0, self.terms, add, [zero] * -(-self.block // self.isa.lanes))

    def _along_row(self, source: Pointer, zero: Vector) -> list[Vector]:
        def add(start: Index, count: int, sums: list[Vector]) -> list[Vector]:
            return [sums[0] + load_lanes(self.isa, source + start * self.dtype.itemsize, self.dtype, count)[0]]

        (total,) = fold_spans(source.function, self.terms, self.isa.lanes, add, [zero])
        for level in range(self.isa.lanes.bit_length() - 1):
            total += total.shuffle([lane ^ (1 << level) for lane in range(self.isa.lanes)])
        return [total]


class ArgExtreme(Routine):
    """Finds the first largest or smallest byte of each row, as the largest of keys that join a value and its index."""

    def __init__(
        self, isa: InstructionSet, shape: tuple[int, int], dtype: np.dtype, largest: bool, index_dtype: np.dtype
    ) -> None:
        self.isa, self.dtype, self.largest, self.index_dtype = isa, dtype, largest, index_dtype
        self.rows, self.length = shape
        self.row_bytes, self.row_cost = index_dtype.itemsize, 5 * self.length / isa.lanes + 12

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), self.length)]

    def emit(self, step: Step) -> None:
        for row in step.function.range(step.start, step.stop):
            index = self._find(step.inputs[0] + row * self.length)
            (step.output + row * self.row_bytes).store(index.astype(self.index_dtype))

    def _find(self, source: Pointer) -> Vector:
        function, width, last_index = source.function, min(self.length, self.isa.lanes), 2**INDEX_BITS - 1
        countdown = function.vector([last_index - lane for lane in range(width)], np.int32)

        def keep_best(tile: Index, best: list[Vector]) -> list[Vector]:
            start = function.index(tile * width).minimum(self.length - width)
            values = (source + start).load(self.dtype, width).astype(np.int32)
            keys = ((values if self.largest else 0 - values) << INDEX_BITS) | (countdown - start.astype(np.int32))
            return [best[0].maximum(keys)]

        (best,) = function.fold(0, -(-self.length // width), keep_best, [countdown.like(-(2**31))])
        return last_index - (best.reduce("smax") & last_index)
