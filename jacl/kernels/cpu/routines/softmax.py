"""A quantized softmax along the last axis, by any rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.arithmetic.parameters import lane_dtype, map_parameters
from jacl.arithmetic.rules import softmax as rules
from jacl.arithmetic.rules.softmax import LANE_DISTANCES, LANES, Order
from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans, load_lanes, narrow
from jacl.kernels.cpu.routines.routine import Constant, Routine, Step, round_up, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector, concatenate


class Softmax(Routine):
    """Passes over a row for its peak, for the exponentials and their sum, and for the results."""

    def __init__(
        self,
        isa: InstructionSet,
        shape: tuple[int, int],
        stored: tuple[np.dtype, np.dtype],
        rule: rules.Softmax,
        zero_point: int,
    ) -> None:
        self.isa, (self.dtype, self.result_dtype), self.zero_point, self.constants = isa, stored, zero_point, rule
        self.rows, self.length = shape
        self.row_bytes, self.row_cost = self.length * self.result_dtype.itemsize, 5 * self.length + 150
        self.scratch_bytes, self.terms = (
            4 * round_up(self.length, LANES),
            lane_dtype(np.dtype(rule.exponentials.entries.dtype)),
        )

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), self.length * self.dtype.itemsize)]

    def emit(self, step: Step) -> None:
        rule = map_parameters(
            lambda leaf: leaf.pointer.load(leaf.dtype) if isinstance(leaf, Constant) else leaf, step.constants
        )
        for row in step.function.range(step.start, step.stop):
            source = step.inputs[0] + row * (self.length * self.dtype.itemsize)
            peak = self._peak(source)
            self._write_exponentials(rule, source, peak, step.scratch)
            normalize = rule.normalizer(self._total(rule, step.scratch), peak)
            width = min(self.length, 4 * self.isa.lanes)
            for at in step.function.tiles(0, self.length, width):
                stored = load_lanes(self.isa, source + at * self.dtype.itemsize, self.dtype, width)
                pairs = zip(stored, load_lanes(self.isa, step.scratch + 4 * at, self.terms, width), strict=True)
                results = [
                    normalize(self._distances(peak, values), exponentials) + self.zero_point
                    for values, exponentials in pairs
                ]
                target = step.output + (row * self.row_bytes + at * self.result_dtype.itemsize)
                target.store(narrow(self.isa, results, self.result_dtype).part(0, width))

    def _distances(self, peak: Vector, values: Vector) -> Vector:
        """A lane past the row's end holds zero, which may lie above the peak."""
        return (peak - values).maximum(0)

    def _peak(self, source: Pointer) -> Vector:
        function, width = source.function, min(self.length, self.isa.vector_bytes // self.dtype.itemsize)

        def larger(tile: Index, best: list[Vector]) -> list[Vector]:
            start = function.index(tile * width).minimum(self.length - width)
            return [best[0].maximum((source + start * self.dtype.itemsize).load(self.dtype, width))]

        lowest = function.constant(dtypes.limits(self.dtype)[0], self.dtype, width)
        (best,) = function.fold(0, -(-self.length // width), larger, [lowest])
        return best.reduce("smax" if self.dtype.kind == "i" else "umax").astype(np.int32)

    def _write_exponentials(self, rule: rules.Softmax, source: Pointer, peak: Vector, target: Pointer) -> None:
        """Single loads and stores beat a gather."""
        whole = self.length - self.length % LANES if rule.order is Order.IN_LANES else self.length
        for first, length, in_tail in ((0, whole, False), (whole, self.length - whole, True)):

            def write(
                start: Index, count: int, _: list[Vector], first: int = first, in_tail: bool = in_tail
            ) -> list[Vector]:
                for at in (start + (first + offset) for offset in range(count)):
                    distance = peak - (source + at * self.dtype.itemsize).load(self.dtype).astype(np.int32)
                    (target + 4 * at).store(rule.exponential(distance, in_tail))  # type: ignore[arg-type]
                return []

            fold_spans(source.function, length, 8, write, [])

    def _total(self, rule: Any, exponentials: Pointer) -> Vector:
        function, lanes = exponentials.function, self.isa.lanes
        if rule.order is Order.ANY:
            wide = np.int32 if self.length * rule.largest_term < 2**31 else np.int64

            def add(start: Index, count: int, sums: list[Vector]) -> list[Vector]:
                return [
                    sums[0]
                    + rule.term(load_lanes(self.isa, exponentials + 4 * start, self.terms, count)[0]).astype(wide)
                ]

            return (
                fold_spans(function, self.length, lanes, add, [function.constant(0, wide, lanes)])[0]
                .reduce("add")
                .astype(np.int64)
            )
        whole = self.length - self.length % LANES if rule.order is Order.IN_LANES else 0
        start = self._across_lanes(exponentials, whole) if whole else function.constant(0, np.float32)
        return function.fold(
            whole, self.length, lambda at, sums: [sums[0] + (exponentials + 4 * at).load(np.float32)], [start]
        )[0]

    def _across_lanes(self, exponentials: Pointer, whole: int) -> Vector:
        function = exponentials.function

        def add(at: Index, sums: list[Vector]) -> list[Vector]:
            loaded = load_lanes(self.isa, exponentials + at * (4 * LANES), self.terms, LANES)
            return [total + values for total, values in zip(sums, loaded, strict=True)]

        zeros = [function.constant(0, np.float32, self.isa.lanes)] * (LANES // self.isa.lanes)
        total = concatenate(function.fold(0, whole // LANES, add, zeros))
        for distance in LANE_DISTANCES:
            total += total.shuffle([lane ^ distance for lane in range(LANES)])
        return total.lane(0)
