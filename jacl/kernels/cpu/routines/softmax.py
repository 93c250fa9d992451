"""Softmax and its logarithm: passes over each line for its peak, for the exponentials' sum, and for the results."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jacl.arithmetic.parameters import Table, lane_dtype
from jacl.arithmetic.rules import softmax as rules
from jacl.arithmetic.rules.softmax import LANE_DISTANCES, LANES, Order
from jacl.arithmetic.steps.elementary import exp, log
from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import narrow
from jacl.kernels.cpu.routines.lines import LineRoutine, Place, Rows, Shape, Tile
from jacl.kernels.cpu.routines.reducers import Reducer
from jacl.kernels.cpu.routines.routine import Step, load_scalars
from jacl.kernels.cpu.vectors import Index, Vector, concatenate

_FLOAT_SUM = Reducer("sum", dtypes.FLOAT32)
_ENTRIES = 256


class FloatSoftmax(LineRoutine):
    """Computes in float32."""

    value_cost, keeps = 24, True

    def __init__(self, isa: InstructionSet, shape: Shape, dtype: np.dtype, problem: operations.FloatSoftmax) -> None:
        super().__init__(isa, shape, dtype, dtype)
        self.beta, self.logarithmic = problem.beta, problem.logarithmic

    def emit_tile(self, tile: Tile) -> None:
        peak = self._logits(tile.reduce(Reducer("min" if self.beta < 0 else "max", self.dtype)))
        if self.logarithmic:
            offset = log(tile.reduce(_FLOAT_SUM, lambda at, peak: exp(self._logits(at.x) - peak), peak))
            return tile.write(lambda at, peak, offset: self._logits(at.x) - peak - offset, peak, offset)
        total = tile.reduce(_FLOAT_SUM, lambda at, peak: at.keep(exp(self._logits(at.x) - peak)), peak)
        tile.write(lambda at, factor: at.recall(dtypes.FLOAT32) * factor, 1 / total)

    def _logits(self, stored: Vector) -> Vector:
        return stored.astype(np.float32) * self.beta if self.beta != 1 else stored.astype(np.float32)


class QuantizedSoftmax(LineRoutine):
    """Follows any rule. The lines must be rows."""

    value_cost, keeps = 40, True

    def __init__(
        self, isa: InstructionSet, shape: Shape, stored: tuple[np.dtype, np.dtype], rule: rules.Softmax, zero_point: int
    ) -> None:
        super().__init__(isa, shape, *stored)
        self.constants, self.zero_point = rule, zero_point
        self.terms = lane_dtype(np.dtype(rule.exponentials.entries.dtype))

    def emit(self, step: Step) -> None:
        self._rule = load_scalars(step.constants)
        self._exponential = self._rule.exponential
        if self.isa.permutes_bytes and self.dtype in dtypes.BYTES:
            self._exponential = _look_up_by_bytes(self.isa, self._rule.exponentials)
        super().emit(step)

    def emit_tile(self, tile: Rows) -> None:
        peak = tile.reduce(Reducer("max", self.dtype)).astype(np.int32)
        total = (self._integer_total if self._rule.order is Order.ANY else self._float_total)(tile, peak)
        tile.write(self._results, peak, self._rule.normalizer(total, peak))

    def _distances(self, at: Place, peak: Vector) -> Vector:
        """Spare lanes wrap around, and so stay within the table."""
        return (peak.astype(self.dtype) - at.x).astype(f"u{self.dtype.itemsize}").astype(np.int32)

    def _keep_exponentials(self, at: Place, peak: Vector) -> Vector:
        return at.keep(self._exponential(self._distances(at, peak)))

    def _integer_total(self, tile: Rows, peak: Vector) -> Vector:
        reducer = Reducer("sum", dtypes.INT32 if self.length * self._rule.largest_term < 2**31 else dtypes.INT64)
        total = tile.reduce(reducer, lambda *where: self._rule.term(self._keep_exponentials(*where)), peak)
        return total.astype(np.int64)

    def _float_total(self, tile: Rows, peak: Vector) -> Vector:
        tile.visit(self._keep_exponentials, peak)
        zeros = peak.constant(0, np.float32)
        if self._rule.order is Order.SEQUENTIAL:
            return tile.in_order(lambda at, total: total + at.recall(self.terms), 0, zeros)

        def add_tail(at: Place, total: Vector, peak: Vector) -> Vector:
            return total + at.keep(self._rule.exponential(self._distances(at, peak), in_tail=True))

        total = tile.reduce_each(_FLOAT_SUM, LANES, lambda row: self._lane_sums(tile, row))
        return tile.in_order(add_tail, self.length - self.length % LANES, total, peak)

    def _lane_sums(self, tile: Rows, row: Index) -> Vector:
        """Return the lanes in the order in which combining halves follows `LANE_DISTANCES`."""

        def add(group: Index, sums: list[Vector]) -> list[Vector]:
            return [sums[0] + tile.place(row, group * LANES, LANES, LANES).recall(self.terms)]

        (sums,) = tile.function.fold(0, self.length // LANES, add, [_FLOAT_SUM.identity(tile.function, LANES)])
        order = [0]
        for distance in reversed(LANE_DISTANCES):
            order += [lane + distance for lane in order]
        return sums.shuffle(order)

    def _results(self, at: Place, peak: Vector, normalize: Any) -> Vector:
        results, lanes = normalize(self._distances(at, peak), at.recall(self.terms)) + self.zero_point, self.isa.lanes
        return narrow(
            self.isa, [results.part(start, lanes) for start in range(0, results.size, lanes)], self.result_dtype
        )


def _look_up_by_bytes(isa: InstructionSet, table: Table) -> Callable[[Vector], Vector]:
    """Split a table of 256 words into four of bytes, which permutations read far faster than a gather would."""
    source, dtype, width = table.entries.pointer, table.entries.dtype, isa.vector_bytes
    planes = source.function.stack(4 * _ENTRIES)
    for start in source.function.range(0, _ENTRIES, isa.lanes):
        words = (source + 4 * start).load(np.int32, isa.lanes)
        for byte in range(4):
            (planes + byte * _ENTRIES + start).store((words >> 8 * byte).astype(np.uint8))

    def look_up(indices: Vector) -> Vector:
        order = np.argsort(isa.interleaved_order(4).ravel()).tolist()
        arranged = indices.astype(np.uint8).part(0, width).shuffle(order)
        parts = [isa.look_up(planes + byte * _ENTRIES, arranged) for byte in range(4)]
        return concatenate([words.view(dtype) for words in isa.interleave(parts)]).part(0, indices.size)

    return look_up
