"""Recognizes activation functions by their structure. Whatever a formula adds to one, such as an epsilon, stays."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.core.config import ACTIVATION_RANGES
from jacl.formats.jaxpr.constants import POINTWISE
from jacl.formats.jaxpr.elementwise import elementwise
from jacl.formats.jaxpr.polynomials import (
    GATE,
    ONE,
    X_CUBED,
    X_GATE,
    Clamp,
    Coefficients,
    Formula,
    Gate,
    X,
    clamp_of,
    compared_with_scalar,
    formula_of,
)
from jacl.formats.jaxpr.step import Step, pattern
from jacl.formats.jaxpr.terms import Term, argument_of, either_order
from jacl.graph.rewrites.formulas import GELU_GATE
from jacl.ops.elementwise import binary, unary

_MOST_TERMS = 16
_GATED: list[tuple[str, Formula]] = [
    ("logistic", Formula({GATE: 1}, Gate("logistic", {X: 1}))),
    ("tanh", Formula({GATE: 1}, Gate("tanh", {X: 1}))),
    ("swish", Formula({X_GATE: 1}, Gate("logistic", {X: 1}))),
    ("hard_swish", Formula({X_GATE: 1 / 6}, Gate((0, 6), {X: 1, ONE: 3}))),
    ("hard_swish", Formula({X_GATE: 1}, Gate((0, 1), {X: 1 / 6, ONE: 0.5}))),
    ("gelu", Formula({X_GATE: 0.5}, Gate("erfc", {X: -math.sqrt(0.5)}))),
    ("gelu", Formula({X: 0.5, X_GATE: 0.5}, Gate("erf", {X: math.sqrt(0.5)}))),
    ("gelu_tanh", Formula({X: 0.5, X_GATE: 0.5}, Gate("tanh", {X: GELU_GATE[0] / 2, X_CUBED: GELU_GATE[1] / 2}))),
    ("gelu_tanh", Formula({X_GATE: 1}, Gate("logistic", {X: GELU_GATE[0], X_CUBED: GELU_GATE[1]}))),
]


@pattern
def _activation(term: Term) -> Step | None:
    if term.dtype != dtypes.FLOAT32 or term.primitive not in POINTWISE:
        return None
    return _clamp(term) or _gated(term) or _softplus(term) or _linear_above_zero(term)


def _activate(x: Term, **fields: Any) -> Step:
    return Step([x], lambda editor, view: elementwise(editor, unary.activation, view, **fields))


def _clamp(term: Term) -> Step | None:
    if (found := clamp_of(term)) is None:
        return None
    x, *bounds = found
    kind = next((name for name, span in ACTIVATION_RANGES.items() if list(span) == bounds), None)
    return _activate(x, kind=kind) if kind else _activate(x, kind="clamp", bounds=bounds)


def _gated(term: Term) -> Step | None:
    for x in _sole_sources(term):
        formula = formula_of(term, lambda part, x=x: part is x)  # type: ignore[misc]
        for kind, known in _GATED:
            if formula and _is_same_formula(formula, known):
                return _activate(x, kind=kind)
    return None


def _sole_sources(term: Term) -> Iterator[Term]:
    """Yield each array from which scalars and elementwise primitives alone lead to a term, the nearest first."""
    pending = {term}
    for _ in range(_MOST_TERMS):
        last = max(pending, key=lambda item: item.position)
        if last.primitive not in POINTWISE:
            return
        pending = pending - {last} | {operand for operand in last.operands if operand.scalar is None}
        if len(pending) == 1 and (x := next(iter(pending))).dtype == dtypes.FLOAT32:
            yield x


def _is_same_formula(found: Formula, known: Formula) -> bool:
    if not found.gate or not known.gate or found.gate.function != known.gate.function:
        return False
    return _are_same(found.coefficients, known.coefficients) and _are_same(found.gate.argument, known.gate.argument)


def _are_same(found: Coefficients, known: Coefficients) -> bool:
    """A coefficient that float32 holds must be exact. Any other may be off by the rounding of a few factors."""
    return found.keys() == known.keys() and all(
        math.isclose(found[power], factor, rel_tol=0 if float(np.float32(factor)) == factor else 1e-6)
        for power, factor in known.items()
    )


def _softplus(term: Term) -> Step | None:
    """`max(x, 0) + log1p(exp(-abs(x)))`, which `jnp.logaddexp` wraps in `where(x != x, x, ...)`."""
    guarded = None
    if term.primitive == "select_n" and term.operands[0].primitive == "ne":
        is_nan, term, guarded = term.operands
        if is_nan.operands != (guarded, guarded):
            return None
    for positive, excess in either_order(term, "add"):
        x = argument_of(excess, "log1p", "exp", "neg", "abs")
        if x and guarded in (None, x) and clamp_of(positive) == Clamp(x, 0, math.inf):
            return _activate(x, kind="softplus")
    return None


def _linear_above_zero(term: Term) -> Step | None:
    """A leaky ReLU or an ELU, by its formula below zero."""
    for x, below, is_variable in _split_at_zero(term):
        coefficients, gate = formula_of(below, is_variable) or Formula({})
        alpha = coefficients.get(GATE if gate else X, 0)
        if coefficients == {X: alpha} and 0 < alpha < 1:
            return _activate(x, kind="leaky_relu", alpha=alpha)
        is_expm1 = gate == Gate("expm1", {X: 1}) and coefficients == {GATE: alpha}
        is_exp = gate == Gate("exp", {X: 1}) and coefficients == {GATE: alpha, ONE: -alpha}
        if term.primitive != "max" and (is_expm1 or is_exp) and 0 < alpha < 1e30:
            return _activate(x, kind="elu", alpha=alpha)
    return None


def _split_at_zero(term: Term) -> Iterator[tuple[Term, Term, Callable[[Term], bool]]]:
    """Yield `x`, what the term is where `x` is negative, and a test for the terms that stand for `x` in that."""

    def is_negative_part(x: Term) -> Callable[[Term], bool]:
        return lambda part: clamp_of(part) == Clamp(x, -math.inf, 0)

    if found := _choice_by_sign(term):
        x, below, _ = found
        yield x, below, lambda part: part is x or is_negative_part(x)(part)
    for positive, below in either_order(term, "add"):
        if (clamp := clamp_of(positive)) and clamp[1:] == (0, math.inf):
            yield clamp.x, below, is_negative_part(clamp.x)
    for larger, below in either_order(term, "max"):
        yield larger, below, lambda part, larger=larger: part is larger  # type: ignore[misc]


def _choice_by_sign(term: Term) -> tuple[Term, Term, bool] | None:
    """Read `where(x >= 0, x, below)` as `(x, below, whether zero takes the case of x)`, whichever way it compares."""
    comparison = compared_with_scalar(term.operands[0]) if term.primitive == "select_n" else None
    if comparison is None:
        return None
    (x, relation, threshold), (_, if_false, if_true) = comparison, term.operands
    above, below = (if_true, if_false) if relation in ("gt", "ge") else (if_false, if_true)
    return (x, below, relation in ("ge", "lt")) if threshold == 0 and above is x else None


@pattern
def _prelu(term: Term) -> Step | None:
    """`where(x >= 0, x, slopes * x)`. With `x > 0` it is the same only for finite slopes."""
    if term.dtype != dtypes.FLOAT32 or not (found := _choice_by_sign(term)):
        return None
    x, below, keeps_zero = found
    for factor, slopes in either_order(below, "mul"):
        is_finite = slopes.value is not None and np.isfinite(slopes.value).all()
        if factor is x and x.shape == term.shape and (keeps_zero or is_finite):
            return Step([x, slopes], lambda editor, *views: elementwise(editor, binary.prelu, *views))
    return None
