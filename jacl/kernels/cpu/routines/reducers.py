"""The operations by which reductions and pools combine values."""

import dataclasses
from collections.abc import Callable
from typing import Literal

import numpy as np

from jacl.arithmetic.steps.order import from_key, key_dtype, to_key
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.vectors import Index, Vector, concatenate

Operation = Literal["sum", "sum_of_squares", "prod", "min", "max"]
# Floats are added in a tree with this many branches, so that the error grows with the logarithm of their number.
_BRANCHES = 32


@dataclasses.dataclass(frozen=True)
class Reducer:
    """An operation whose results are of `dtype`. An extreme is found among integer keys, and keeps a NaN.

    A sum `of_bytes` adds short runs of them in int16, which has twice the lanes.
    """

    operation: Operation
    dtype: np.dtype
    of_bytes: bool = False

    @property
    def compares(self) -> bool:
        return self.operation in ("min", "max")

    @property
    def accumulator(self) -> np.dtype:
        return key_dtype(self.dtype) if self.compares else self.dtype

    def identity(self, function: Function, lanes: int) -> Vector:
        number = dtypes.limits(self.accumulator)[self.operation == "min"] if self.compares else self.operation == "prod"
        return function.constant(number, self.accumulator, lanes)

    def term(self, values: Vector) -> Vector:
        """Return some values as an accumulator takes them."""
        values = values.astype(np.int16 if self.of_bytes else self.dtype)
        if self.compares:
            return to_key(values, self.operation == "max")
        return values * values if self.operation == "sum_of_squares" else values

    def combine(self, first: Vector, second: Vector) -> Vector:
        if self.compares:
            return first.maximum(second) if self.operation == "max" else first.minimum(second)
        return first * second if self.operation == "prod" else first + second

    def result(self, accumulated: Vector) -> Vector:
        return from_key(accumulated, self.dtype, self.operation == "max") if self.compares else accumulated

    def fold(self, function: Function, count: int, lanes: int, term: Callable[[Index], Vector]) -> Vector:
        """Combine `term(index)` for each index below `count`."""
        identity, span = self.identity(function, lanes), 1
        while (identity.is_float or self.of_bytes) and span * _BRANCHES < count:
            span *= _BRANCHES

        def fold_range(first: Index, length: Index, span: int) -> Vector:
            def add(branch: Index, totals: list[Vector]) -> list[Vector]:
                start = first + branch * span
                own = term(start) if span == 1 else fold_range(start, smaller(count - start, span), span // _BRANCHES)
                return [self.combine(totals[0], own)]

            nothing = identity.astype(np.int16) if self.of_bytes and span == 1 else identity
            return function.fold(0, (length + (span - 1)) // span, add, [nothing])[0].astype(self.accumulator)

        return fold_range(0, count, span)

    def halved(self, accumulated: Vector, lanes: int) -> Vector:
        """Combine the halves of a vector until it has `lanes` lanes."""
        while accumulated.size > lanes:
            half = accumulated.size // 2
            accumulated = self.combine(accumulated.part(0, half), accumulated.part(half, half))
        return accumulated

    def across_lanes(self, vectors: list[Vector]) -> Vector:
        """Return a lane for each vector, which combines that vector's halves, then its quarters, and so on."""
        width = vectors[0].size
        while width > 1:
            pairs = [concatenate(vectors[at : at + 2]) for at in range(0, len(vectors), 2)]
            width //= 2
            lower = [lane for lane in range(pairs[0].size) if not lane & width]
            upper = [lane + width for lane in lower]
            vectors = [self.combine(pair.shuffle(lower), pair.shuffle(upper)) for pair in pairs]
        return concatenate(vectors)
