"""Running sums along an axis."""

import numpy as np

from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans
from jacl.kernels.cpu.routines.lines import Columns, LineRoutine, Rows, Shape, lanes_for
from jacl.kernels.cpu.vectors import Index, Vector


class RunningSum(LineRoutine):
    """Floats carry their total in float64, so that the error does not grow along a line."""

    value_cost = 14

    def __init__(self, isa: InstructionSet, shape: Shape, dtype: np.dtype, problem: operations.RunningSum) -> None:
        super().__init__(isa, shape, dtype, dtype)
        self.exclusive, self.reverse = problem.exclusive, problem.reverse
        self.terms, self.carried = (
            (dtypes.accumulator(dtype), dtypes.FLOAT64) if dtypes.is_float(dtype) else (dtype,) * 2
        )

    def emit_tile(self, tile: Rows | Columns) -> None:
        if isinstance(tile, Columns):
            return self._down_columns(tile)
        for row, _ in tile.each():
            self._along_row(tile, row)

    def _down_columns(self, tile: Columns) -> None:
        def add(index: Index, carry: list[Vector]) -> list[Vector]:
            at = tile.place(self.length - 1 - index if self.reverse else index)
            total = carry[0] + at.x.astype(self.terms).astype(self.carried)
            at.store((carry[0] if self.exclusive else total).astype(self.terms).astype(self.dtype))
            return [total]

        tile.function.fold(0, self.length, add, [tile.function.constant(0, self.carried, tile.lanes)])

    def _along_row(self, tile: Rows, row: Index) -> None:
        lanes = min(self.isa.vector_bytes // self.terms.itemsize, lanes_for(self.length))

        def add(start: Index, count: int, carry: list[Vector]) -> list[Vector]:
            at = tile.place(row, self.length - count - start if self.reverse else start, count, lanes)
            sums = at.x.astype(self.terms)
            for level in range(lanes.bit_length() - 1):
                sums += self._moved_on(sums, 1 << level)
            at.store((self._moved_on(sums, int(self.exclusive)) + carry[0].astype(self.terms)).astype(self.dtype))
            return [carry[0] + sums.lane(0 if self.reverse else lanes - 1).astype(self.carried)]

        fold_spans(tile.function, self.length, lanes, add, [tile.function.constant(0, self.carried)])

    def _moved_on(self, values: Vector, distance: int) -> Vector:
        """Shift the lanes in the direction of the sum. With a fill of 0.0, LLVM would pick a slow `vexpandps`."""
        fill = values.like(-0.0)
        if self.reverse or not distance:
            return values.shuffle(range(distance, distance + values.size), fill)
        return fill.shuffle(range(values.size - distance, 2 * values.size - distance), values)
