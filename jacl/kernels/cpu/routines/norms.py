"""Routines that normalize each line of an array by its own statistics."""

import numpy as np

from jacl.arithmetic.rules.norms import DivideByNorm
from jacl.arithmetic.steps.elementary import rsqrt
from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.routines.lines import LineRoutine, Shape, Tile
from jacl.kernels.cpu.routines.reducers import Reducer
from jacl.kernels.cpu.routines.routine import load_scalars


class Standardize(LineRoutine):
    """The variance is that of the centred values, which takes a pass of its own but loses no digits."""

    value_cost = 10

    def __init__(self, isa: InstructionSet, shape: Shape, dtype: np.dtype, problem: operations.Standardize) -> None:
        super().__init__(isa, shape, dtype, dtype)
        self.problem = problem

    def emit_tile(self, tile: Tile) -> None:
        wide, problem = dtypes.accumulator(self.dtype), self.problem
        mean = tile.reduce(Reducer("sum", wide)) / self.length
        squares = tile.reduce(Reducer("sum_of_squares", wide), lambda at, mean: at.x.astype(wide) - mean, mean)
        factor = rsqrt(squares / self.length + problem.epsilon) * problem.gamma
        tile.write(lambda at, mean, factor: (at.x.astype(wide) - mean).multiply_add(factor, problem.beta), mean, factor)


class L2Normalize(LineRoutine):
    """Divides floats by their norm, or with a `rule` bytes."""

    value_cost = 8

    def __init__(
        self, isa: InstructionSet, shape: Shape, dtype: np.dtype, epsilon: float, rule: DivideByNorm | None = None
    ) -> None:
        super().__init__(isa, shape, dtype, dtype)
        self.epsilon, self.constants = epsilon, rule

    def emit_tile(self, tile: Tile) -> None:
        if rule := load_scalars(tile.step.constants):
            squares = tile.reduce(Reducer("sum_of_squares", dtypes.INT32), lambda at: rule.steps(at.x))
            return tile.write(lambda at, divide: divide(rule.steps(at.x)), rule.divider(squares))
        wide = dtypes.accumulator(self.dtype)
        factor = rsqrt(tile.reduce(Reducer("sum_of_squares", wide)).maximum(self.epsilon))
        tile.write(lambda at, factor: at.x.astype(wide) * factor, factor)
