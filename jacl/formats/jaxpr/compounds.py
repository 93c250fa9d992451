"""Recognizes means, variances, layer norms and softmaxes, which JAX spells as several primitives."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.formats.jaxpr.elementwise import elementwise, reduction
from jacl.formats.jaxpr.step import Step, pattern
from jacl.formats.jaxpr.terms import Term, argument_of, either_order, unreshaped
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.ops.elementwise import binary, unary
from jacl.ops.normalization.norms import mean_stddev_norm
from jacl.ops.reduction.reduce import mean
from jacl.ops.reduction.softmax import log_softmax, softmax


class _Along(NamedTuple):
    """An array, and the axes along which something is computed from it."""

    x: Term
    axes: tuple[int, ...]

    @property
    def kept_shape(self) -> tuple[int, ...]:
        return tuple(1 if axis in self.axes else length for axis, length in enumerate(self.x.shape))

    @property
    def essence(self) -> object:
        """What is left to compare without the axes of length 1, which `vmap` moves around."""
        return unreshaped(self.x), [(size, axis in self.axes) for axis, size in enumerate(self.x.shape) if size != 1]


def _reduced(term: Term, primitive: str) -> _Along | None:
    term = unreshaped(term)
    return _Along(term.operands[0], tuple(sorted(term.params["axes"]))) if term.primitive == primitive else None


def _base_of_square(term: Term) -> Term | None:
    is_square = term.primitive == "square" or (term.primitive == "integer_pow" and term.params["y"] == 2)
    return term.operands[0] if is_square or (term.primitive == "mul" and len(set(term.operands)) == 1) else None


def _mean_of(term: Term) -> _Along | None:
    term = unreshaped(term)
    if (
        term.primitive != "div"
        or term.dtype != dtypes.FLOAT32
        or not (total := _reduced(term.operands[0], "reduce_sum"))
    ):
        return None
    count = argument_of(term.operands[1], "convert_element_type", "unfolded") or term.operands[1]
    return total if count.scalar == math.prod(total.x.shape[axis] for axis in total.axes) else None


def _centred(term: Term) -> _Along | None:
    """`x - mean(x)`"""
    found = _mean_of(term.operands[1]) if term.primitive == "sub" else None
    return found if found and found.x is term.operands[0] and term.operands[1].shape == found.kept_shape else None


def _difference_of_moments(term: Term) -> _Along | None:
    """`mean(x * x) - mean(x) ** 2`"""
    if term.primitive != "sub" or not (squares := _mean_of(term.operands[0])):
        return None
    first = _base_of_square(term.operands[1])
    found = first and _mean_of(first)
    is_aligned = term.operands[0].shape == term.operands[1].shape
    return found if found and is_aligned and found == (_base_of_square(squares.x), squares.axes) else None


def _variance_of(term: Term) -> _Along | None:
    term = unreshaped(term)
    term = next((unreshaped(other) for zero, other in either_order(term, "max") if zero.scalar == 0), term)
    if squares := _mean_of(term):
        deviations = _base_of_square(squares.x)
        found = deviations and _centred(deviations)
        return found if found and found.axes == squares.axes else None
    return _difference_of_moments(term)


def along_one_axis(editor: ViewEditor, operator: Operator, x: View, axes: tuple[int, ...], **fields: object) -> View:
    """Call an operator that has one `axis`. Several axes are merged for it."""
    if len(axes) == 1:
        x = editor.covering(x, axes)
        return x.over(editor.apply(operator, x.value, axis=x.axes[axes[0]], **fields))
    order = [*(axis for axis in range(len(x.axes)) if axis not in axes), *axes]
    moved = x.transposed(order)
    rows = editor.array(editor.reshaped(moved, (*moved.shape[: -len(axes)], math.prod(moved.shape[-len(axes) :]))))
    return editor.reshaped(View.of(editor.apply(operator, rows, **fields)), moved.shape).moved(order)


@pattern
def _mean(term: Term) -> Step | None:
    if not (found := _mean_of(term)):
        return None
    return Step([found.x], lambda editor, x: editor.reshaped(reduction(editor, mean, x, found.axes), term.shape))


@pattern
def _variance(term: Term) -> Step | None:
    """A difference of moments would cancel to noise in 8 bits, so the values are centred first."""
    if not (found := _difference_of_moments(term)):
        return None

    def emit(editor: ViewEditor, x: View) -> View:
        centred = elementwise(editor, binary.subtract, x, reduction(editor, mean, x, found.axes))
        squares = elementwise(editor, binary.multiply, centred, centred)
        return editor.reshaped(reduction(editor, mean, squares, found.axes), term.shape)

    return Step([found.x], emit)


def _radicand(term: Term, inverse: bool) -> Term | None:
    """Return `x` if a term is `sqrt(x)`, or else its inverse. `x` must not be negative, where a power differs."""
    term = unreshaped(term)
    if term.primitive == "pow" and term.operands[1].scalar == (-0.5 if inverse else 0.5):
        return term.operands[0]
    is_quotient = term.primitive == "div" and term.operands[0].scalar == 1
    if inverse and (is_quotient or (term.primitive == "integer_pow" and term.params["y"] == -1)):
        return _radicand(term.operands[-1], inverse=False)
    return argument_of(term, "rsqrt" if inverse else "sqrt")


def _with_gain(term: Term) -> Iterator[tuple[Term, list[Term]]]:
    """Yield each way to read a term as a factor, times a gain or none."""
    yield term, []
    yield from ((factor, [gain]) for factor, gain in either_order(term, "mul"))


def _normalizations(term: Term) -> Iterator[tuple[Term, Term, list[Term]]]:
    """Yield `(numerator, root, gains)` for each way to read a term as `numerator * gains`, over or times a root."""
    for left, right in [term.operands] if term.primitive == "div" else either_order(term, "mul"):
        yield from ((numerator, right, gains) for numerator, gains in _with_gain(left))
        yield from ((left, root, gains) for root, gains in _with_gain(right) if gains and term.primitive == "mul")


@pattern
def _layer_norm(term: Term) -> Step | None:
    for numerator, root, gains in _normalizations(term):
        found, radicand = _centred(numerator), _radicand(root, inverse=term.primitive == "mul")
        if found is None or radicand is None or root.shape != found.kept_shape:
            continue
        for variance, epsilon in either_order(unreshaped(radicand), "add"):
            if _variance_of(variance) == found and epsilon.scalar is not None and 0 <= epsilon.scalar < math.inf:
                return _standardized(found, epsilon.scalar, gains)
    return None


def _standardized(found: _Along, epsilon: float, gains: list[Term]) -> Step:
    def emit(editor: ViewEditor, x: View, gain: View | None = None) -> View:
        y = along_one_axis(editor, mean_stddev_norm, x, found.axes, epsilon=epsilon)
        return y if gain is None else elementwise(editor, binary.multiply, y, gain)

    return Step([found.x, *gains], emit)


@pattern
def _division_by_root(term: Term) -> Step | None:
    """Runtimes have integer kernels for a product and an inverse root, but hardly for a quotient or a root."""
    if term.primitive != "div" or term.operands[1].primitive != "sqrt":
        return None

    def emit(editor: ViewEditor, a: View, b: View) -> View:
        return elementwise(editor, binary.multiply, a, elementwise(editor, unary.rsqrt, b))

    return Step([term.operands[0], term.operands[1].operands[0]], emit)


def _sum_of_exponentials(term: Term) -> _Along | None:
    total = _reduced(term, "reduce_sum")
    if total is None or term.shape != total.kept_shape or (summed := _unmasked(total.x)).primitive != "exp":
        return None
    return _Along(summed.operands[0], total.axes) if summed.shape == total.x.shape else None


def _unmasked(term: Term) -> Term:
    """With `where=mask`, JAX sums `where(mask, exp(where(mask, x, -inf) - peak), 0)`. The outer select adds nothing."""
    if term.primitive != "select_n" or term.operands[1].scalar != 0:
        return term
    mask, _, exponentials = term.operands
    shifted = argument_of(exponentials, "exp")
    found = _without_peak(shifted) if shifted else None
    logits = found.x if found else None
    is_masked = logits and logits.primitive == "select_n" and logits.operands[1].scalar == -math.inf
    return exponentials if logits and is_masked and logits.operands[0] is mask else term


def _without_peak(term: Term) -> _Along | None:
    """`x - max(x)`"""
    if term.primitive != "sub" or not (peak := _reduced(term.operands[1], "reduce_max")):
        return None
    x, shape = term.operands[0], term.operands[1].shape
    if len(shape) != len(x.shape):
        return None
    found = _Along(x, tuple(axis for axis, length in enumerate(shape) if length == 1))
    return found if shape == found.kept_shape and found.essence == peak.essence else None


def _normalized_exponentials(operator: Operator, found: _Along) -> Step:
    """Subtracting the maximum first changes nothing."""
    shifted = _without_peak(found.x)
    x = shifted.x if shifted and shifted.kept_shape == found.kept_shape else found.x
    return Step([x], lambda editor, view: along_one_axis(editor, operator, view, found.axes))


@pattern
def _softmax(term: Term) -> Step | None:
    if term.primitive != "div" or term.operands[0].primitive != "exp":
        return None
    found = _sum_of_exponentials(term.operands[1])
    return _normalized_exponentials(softmax, found) if found and found.x is term.operands[0].operands[0] else None


@pattern
def _log_softmax(term: Term) -> Step | None:
    if term.primitive != "sub" or term.operands[1].primitive != "log":
        return None
    found = _sum_of_exponentials(term.operands[1].operands[0])
    return _normalized_exponentials(log_softmax, found) if found and found.x is term.operands[0] else None
