"""Routines that give one value for each line of an array: a reduction, or the position of an extreme."""

import numpy as np

from jacl.arithmetic.parameters import lane_dtype
from jacl.arithmetic.rules.output_stage import Stored
from jacl.arithmetic.rules.reduction import Product
from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.routines.lines import Columns, LineRoutine, Place, Shape, Tile
from jacl.kernels.cpu.routines.reducers import Reducer
from jacl.kernels.cpu.routines.routine import load_scalars
from jacl.kernels.cpu.vectors import Index, Vector

_SMALLEST = Reducer("min", dtypes.INT32)


class Reduce(LineRoutine):
    """Reduces each line. A `rule` may turn the totals into results."""

    value_cost, reduces = 3, True

    def __init__(
        self, isa: InstructionSet, shape: Shape, dtype: np.dtype, reducer: Reducer, rule: Stored | None = None
    ) -> None:
        super().__init__(isa, shape, dtype, reducer.dtype if rule is None else rule.dtype)
        of_bytes = reducer.operation == "sum" and dtype in dtypes.BYTES
        self.reducer, self.constants = Reducer(reducer.operation, reducer.dtype, of_bytes), rule
        self.block = 4 * isa.vector_bytes // (2 if of_bytes else reducer.accumulator.itemsize)

    def emit_tile(self, tile: Tile) -> None:
        totals = tile.reduce(self.reducer)
        rule = load_scalars(tile.step.constants, totals.lanes)
        tile.write_statistic(totals if rule is None else rule(totals.astype(lane_dtype(totals.dtype))))


class QuantizedProduct(LineRoutine):
    """Multiplies the values of each line in order."""

    value_cost, reduces, takes_rows = 16, True, False

    def __init__(self, isa: InstructionSet, shape: Shape, dtype: np.dtype, rule: Product) -> None:
        super().__init__(isa, shape, dtype, dtype)
        self.constants = rule

    def emit_tile(self, tile: Columns) -> None:
        rule = load_scalars(tile.step.constants, tile.lanes)

        def factor(position: Index) -> Vector:
            return rule.factor(tile.place(position).x.astype(np.int32))

        (product,) = tile.function.fold(1, self.length, lambda at, carry: [rule.times(*carry, factor(at))], [factor(0)])
        tile.write_statistic(rule.finish(product).clip(*dtypes.limits(self.dtype)))


class ArgExtreme(LineRoutine):
    """Finds the first position of each line's largest or smallest value. The first NaN beats any number."""

    value_cost, reduces = 9, True

    def __init__(self, isa: InstructionSet, shape: Shape, stored: tuple[np.dtype, np.dtype], largest: bool) -> None:
        super().__init__(isa, shape, *stored)
        self.reducer = Reducer("max" if largest else "min", self.dtype)

    def emit_tile(self, tile: Tile) -> None:
        index_bits = 31 - 8 * self.dtype.itemsize
        has_room = not dtypes.is_float(self.dtype) and self.length.bit_length() <= index_bits
        tile.write_statistic(self._by_keys(tile, index_bits) if has_room else self._in_two_passes(tile))

    def _by_keys(self, tile: Tile, index_bits: int) -> Vector:
        """Take the smallest of keys that have a value above its position."""

        def key(at: Place) -> Vector:
            values = ~at.x if self.reducer.operation == "max" else at.x
            return (values.astype(np.int32) << index_bits) | at.positions

        return tile.reduce(_SMALLEST, key) & (2**index_bits - 1)

    def _in_two_passes(self, tile: Tile) -> Vector:
        wide = dtypes.accumulator(self.dtype) if dtypes.is_float(self.dtype) else self.dtype

        def position(at: Place, extreme: Vector) -> Vector:
            x = at.x.astype(wide)
            return (x.equals(extreme) | ~x.equals(x)).select(at.positions, self.length)

        return tile.reduce(_SMALLEST, position, tile.reduce(self.reducer).astype(wide))
