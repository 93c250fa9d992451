"""Reads terms as clamps and as polynomials, so that it matters little how a library spells an activation function."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from jacl.formats.jaxpr.terms import Term, either_order

_DEEPEST_FORMULA = 12
_GATES = {"tanh", "logistic", "erf", "erfc", "exp", "expm1"}
_MIRRORED = {"gt": "lt", "ge": "le", "lt": "gt", "le": "ge"}


class Clamp(NamedTuple):
    """`x`, limited to an interval. NaN stays NaN."""

    x: Term
    low: float
    high: float


def compared_with_scalar(term: Term) -> tuple[Term, str, float] | None:
    """Read a comparison as `(x, "gt", "ge", "lt" or "le", a scalar)`."""
    if term.primitive not in _MIRRORED:
        return None
    a, b = term.operands
    if b.scalar is not None:
        return a, term.primitive, b.scalar
    return None if a.scalar is None else (b, _MIRRORED[term.primitive], a.scalar)


def clamp_of(term: Term) -> Clamp | None:
    """Read a term as a clamp by scalars: nested maxima, minima, and selects that replace what lies beyond a bound."""
    if (found := _outermost_bound(term)) is None:
        return None
    outer, compared = found
    if (inner := clamp_of(outer.x)) and compared in (outer.x, inner.x):
        low, high = max(inner.low, outer.low), min(inner.high, outer.high)
        if low < high:
            return Clamp(inner.x, low, high)
    return outer if compared is outer.x and outer.low < outer.high else None


def _outermost_bound(term: Term) -> tuple[Clamp, Term] | None:
    """Return the last step of a clamp, and the term that it compares with its bound."""
    for x, bound in (*either_order(term, "max"), *either_order(term, "min")):
        if bound.scalar is not None:
            return _one_sided(x, bound.scalar, is_lower=term.primitive == "max"), x
    if term.primitive == "clamp":
        low, x, high = term.operands
        return None if low.scalar is None or high.scalar is None else (Clamp(x, low.scalar, high.scalar), x)
    if term.primitive == "select_n" and (comparison := compared_with_scalar(term.operands[0])):
        # NaN fails every comparison, so it stays only if the bound is the case for true.
        (compared, relation, threshold), (_, x, bound) = comparison, term.operands
        if bound.scalar == threshold:
            return _one_sided(x, threshold, is_lower=relation in ("lt", "le")), compared
    return None


def _one_sided(x: Term, bound: float, is_lower: bool) -> Clamp:
    return Clamp(x, bound, math.inf) if is_lower else Clamp(x, -math.inf, bound)


# The coefficient of each product of powers of the variable and of the gate, by their two exponents.
Coefficients = Mapping[tuple[int, int], float]
ONE, X, GATE, X_GATE, X_CUBED = (0, 0), (1, 0), (0, 1), (1, 1), (3, 0)


class Gate(NamedTuple):
    """A primitive's function, or a clamp to some bounds, of a polynomial in the variable."""

    function: str | tuple[float, float]
    argument: Coefficients


class Formula(NamedTuple):
    """A polynomial in one variable and at most one gate, such as `0.5 * x + 0.5 * x * erf(0.707 * x)`."""

    coefficients: Coefficients
    gate: Gate | None = None


def formula_of(term: Term, is_variable: Callable[[Term], bool]) -> Formula | None:
    """Read a term as a formula. Like terms are never added up, so that no epsilon can vanish in a coefficient."""
    formulas: dict[Term, Formula | None] = {}

    def read(part: Term, depth: int) -> Formula | None:
        if is_variable(part):
            return Formula({X: 1.0})
        if part.scalar is not None:
            return Formula({ONE: part.scalar}) if part.scalar and math.isfinite(part.scalar) else None
        if part not in formulas and depth:
            formulas[part] = _combined(part, lambda operand: read(operand, depth - 1))
        return formulas.get(part)

    return read(term, _DEEPEST_FORMULA)


def _combined(term: Term, read: Callable[[Term], Formula | None]) -> Formula | None:
    if clamp := clamp_of(term):
        return _gated((clamp.low, clamp.high), read(clamp.x))
    if term.primitive in _GATES:
        return _gated(term.primitive, read(term.operands[0]))
    if term.primitive not in ("add", "sub", "mul", "div", "neg", "square", "integer_pow"):
        return None
    a, b = read(term.operands[0]), read(term.operands[-1])
    if term.primitive in ("square", "integer_pow"):
        return {2: _product(a, a), 3: _product(a, _product(a, a))}.get(term.params.get("y", 2))
    b = _product(b, Formula({ONE: -1.0})) if term.primitive in ("neg", "sub") else b
    if term.primitive in ("mul", "div"):
        return _product(a, b if term.primitive == "mul" else _reciprocal(b))
    return b if term.primitive == "neg" else _sum(a, b)


def _gated(function: str | tuple[float, float], argument: Formula | None) -> Formula | None:
    return Formula({GATE: 1.0}, Gate(function, argument.coefficients)) if argument and not argument.gate else None


def _sum(a: Formula | None, b: Formula | None) -> Formula | None:
    if not a or not b or (a.gate and b.gate) or a.coefficients.keys() & b.coefficients.keys():
        return None
    return Formula({**a.coefficients, **b.coefficients}, a.gate or b.gate)


def _product(a: Formula | None, b: Formula | None) -> Formula | None:
    if not a or not b or (a.gate and b.gate) or min(len(a.coefficients), len(b.coefficients)) > 1:
        return None
    coefficients = {
        (first[0] + second[0], first[1] + second[1]): a.coefficients[first] * b.coefficients[second]
        for first in a.coefficients
        for second in b.coefficients
    }
    return Formula(coefficients, a.gate or b.gate)


def _reciprocal(a: Formula | None) -> Formula | None:
    """That of a scalar is a scalar, and `1 / (1 + exp(x))` is `logistic(-x)`."""
    if a and a.coefficients.keys() == {ONE} and a.coefficients[ONE]:
        return Formula({ONE: 1 / a.coefficients[ONE]})
    if a and a.gate and a.gate.function == "exp" and a.coefficients == {ONE: 1, GATE: 1}:
        return _gated("logistic", Formula({power: -factor for power, factor in a.gate.argument.items()}))
    return None
