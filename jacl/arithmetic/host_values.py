"""The back end of the scalar operations for NumPy arrays. It replaces no step, so each runs as `Value` defines it."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from jacl.arithmetic.parameters import Table, Wide, lane_dtype, map_parameters
from jacl.arithmetic.values import Arithmetic, ExactFunction, Relation, Value

_OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "remainder": np.fmod,
    "left": np.left_shift,
    "right": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def evaluate_on_host(rule: Any, *arrays: np.ndarray) -> np.ndarray:
    """Apply a rule whose parameters are known and do not depend on the position. It compiles nothing."""
    with np.errstate(all="ignore"):
        return map_parameters(_load, rule)(*map(HostValue.of, arrays)).array


def all_values(dtype: np.dtype) -> np.ndarray:
    """Return every value of an integer dtype, from the smallest up."""
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


def _load(parameter: Any) -> object:
    if isinstance(parameter, Wide):
        return HostValue(np.asarray(parameter.words).view(parameter.dtype)[..., 0])
    return parameter if isinstance(parameter, Table) else HostValue.of(parameter)


class HostValue(Value):
    def __init__(self, array: Any) -> None:
        self.array, self.dtype = np.asarray(array), array.dtype

    @classmethod
    def of(cls, stored: np.ndarray) -> "HostValue":
        return cls(stored.astype(lane_dtype(stored.dtype)))

    def constant(self, number: float, dtype: DTypeLike) -> Any:
        return HostValue(np.asarray(number).astype(dtype))

    def combine(self, operation: Arithmetic, other: "HostValue") -> Any:
        return HostValue(_OPERATIONS[operation](self.array, other.array))

    def compare(self, relation: Relation, other: "HostValue") -> Any:
        return HostValue(getattr(operator, relation)(self.array, other.array))

    def choose(self, chosen: "HostValue", otherwise: "HostValue") -> Any:
        return HostValue(np.where(self.array, chosen.array, otherwise.array))

    def astype(self, dtype: DTypeLike) -> Any:
        return HostValue(self.array.astype(dtype))

    def view(self, dtype: DTypeLike) -> Any:
        return HostValue(self.array.view(dtype))

    def fused_multiply_add(self, factor: "HostValue", term: "HostValue") -> Any:
        """The exact sum is rounded to odd in float64, and so reaches float32 with one rounding."""
        product, addend = self.array.astype(np.float64) * factor.array, term.array.astype(np.float64)
        total = np.asarray(product + addend)
        error = (product - (total - (total - product))) + (addend - (total - product))
        is_even = np.isfinite(total) & (error != 0) & (total.view(np.int64) % 2 == 0)
        return HostValue(np.where(is_even, np.nextafter(total, np.copysign(np.inf, error)), total).astype(self.dtype))

    def nearest_integer(self) -> Any:
        return HostValue(np.rint(self.array).astype(np.int32))

    def apply(self, function: ExactFunction) -> Any:
        return HostValue(getattr(np, "rint" if function == "roundeven" else function)(self.array))

    def leading_zeros(self) -> Any:
        return HostValue(32 - np.frexp(self.array.view(np.uint32))[1])

    def look_up(self, table: Table) -> Any:
        return self.of(np.asarray(table.entries)[self.array - table.first])
