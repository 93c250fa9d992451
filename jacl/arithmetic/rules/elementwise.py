"""Small rules that operators and epilogues share."""

import operator

import numpy as np

from jacl.arithmetic.parameters import Parameter, Rule, Table, vector_or_tail
from jacl.arithmetic.rules.output_stage import Stored
from jacl.arithmetic.values import Value
from jacl.core.pytree import pytree, static

_OPERATIONS: dict[str, Rule] = {
    "identity": lambda x: x,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "minimum": lambda a, b: b.equals(b).select(a.minimum(b), b) if a.is_float else a.minimum(b),
    "maximum": lambda a, b: b.equals(b).select(a.maximum(b), b) if a.is_float else a.maximum(b),
}


@pytree
class Plain:
    """An operation on the values as they are. A minimum or a maximum keeps a NaN."""

    name: str = static(default="identity")

    @staticmethod
    def has(name: str) -> bool:
        return name in _OPERATIONS

    def __call__(self, *values: Value) -> Value:
        return _OPERATIONS[self.name](*values)


@pytree
class AddScaledSum:
    """`x + float32(first + second) * scale`, for a float and two integers. The product is rounded on its own."""

    scale: Parameter

    def __call__(self, x: Value, first: Value, second: Value) -> Value:
        return x + (first + second).astype(np.float32) * self.scale


@pytree
class LookUp(Stored):
    """Replaces each stored value by its entry in a table."""

    table: Table
    low = high = None

    @property
    def dtype(self) -> np.dtype:  # type: ignore[override]
        return np.dtype(self.table.entries.dtype)

    def unclamped(self, *values: Value) -> Value:
        return values[0].look_up(self.table)

    __call__ = unclamped

    def without_idle_bounds(self) -> "LookUp":
        return self


@pytree
class LookUpByPosition:
    """One table for the values of a SIMD loop, and another for those of its scalar tail."""

    vector: Table
    tail: Table
    is_vector: Parameter

    def __call__(self, x: Value) -> Value:
        return vector_or_tail(self.is_vector, x.look_up(self.vector), x.look_up(self.tail))
