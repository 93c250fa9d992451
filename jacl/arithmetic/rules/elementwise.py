"""Small rules that operators and epilogues share."""

import dataclasses
import math
import operator
from collections.abc import Iterator

import numpy as np

from jacl.arithmetic.host_values import all_values, evaluate_on_host
from jacl.arithmetic.parameters import Parameter, Rule, Table, shapes_of, vector_or_tail
from jacl.arithmetic.rules.output_stage import Clamped, Stored
from jacl.arithmetic.rules.tables import Tabulation
from jacl.arithmetic.steps.segments import segments_of
from jacl.arithmetic.values import ExactFunction, Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static

_OPERATIONS: dict[str, Rule] = {
    "identity": lambda x: x,
    "abs": abs,
    "negative": operator.neg,
    "add": operator.add,
    "subtract": operator.sub,
    "minimum": lambda a, b: a.minimum(b),
    "maximum": lambda a, b: a.maximum(b),
}
_ROUNDINGS: dict[str, ExactFunction] = {"floor": "floor", "ceil": "ceil", "round": "roundeven"}


@pytree
class Plain:
    """An operation on the values as they are."""

    name: str = static(default="identity")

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


def as_table(rule: Stored, x: np.dtype) -> LookUp | None:
    """Return a rule of one value as a table, if it applies one function from bytes to bytes to all elements."""
    if not {x, rule.dtype} <= set(dtypes.BYTES) or any(math.prod(shape) > 1 for shape in shapes_of(rule)):
        return None
    return LookUp(Table.of_stored_values(evaluate_on_host(rule, all_values(x)).astype(rule.dtype).ravel(), x))


@pytree
class WholeNumber:
    """Rounds the real value of a symmetric integer to a whole number, and quantizes that with ties to even."""

    scale: Parameter
    reciprocal: Parameter
    function: ExactFunction = static()

    def __call__(self, x: Value) -> Value:
        whole = (x.small_to_float32() * self.scale).apply(self.function)
        return (whole * self.reciprocal).clip_size(2**16).nearest_small_integer()


def cheapest_form(table: Table, job: Tabulation) -> Stored:
    """Return a rule for a table of int16 values, which is too large for registers: arithmetic, if some equals it."""
    entries, x = table.entries, all_values(table.entries.dtype)
    forms = _candidates(entries, job)
    found = next((form for form in forms if np.array_equal(evaluate_on_host(form, x), entries)), None)
    return found or LookUp(dataclasses.replace(table, segments=segments_of(entries)))


def _candidates(entries: np.ndarray, job: Tabulation) -> Iterator[Stored]:
    """A table may divide by the output's scale, or round ties away from zero, as a neighbour of the reciprocal does."""
    bounds = [np.asarray(bound, np.int32) for bound in (entries.min(), entries.max())]
    yield from (Clamped(Plain(name), entries.dtype, *bounds) for name in ("identity", "abs", "negative"))
    if function := _ROUNDINGS.get(job.function.name):
        scale, reciprocal = job.scales[0], np.float32(1 / max(job.target.scale, 2.0**-126))
        for factor in (reciprocal, *np.nextafter(reciprocal, np.array([np.inf, 0], np.float32))):
            yield Clamped(WholeNumber(np.asarray(scale), np.asarray(factor), function), entries.dtype)


@pytree
class LookUpByPosition:
    """One table for the values of a SIMD loop, and another for those of its scalar tail."""

    vector: Table
    tail: Table
    is_vector: Parameter

    def __call__(self, x: Value) -> Value:
        return vector_or_tail(self.is_vector, x.look_up(self.vector), x.look_up(self.tail))
