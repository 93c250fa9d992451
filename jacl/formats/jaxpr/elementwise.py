"""Arithmetic, logic and reductions, one primitive at a time."""

import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.formats.jaxpr.step import translates
from jacl.formats.jaxpr.terms import Term, Unsupported
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.graph.rewrites import formulas, functions
from jacl.graph.rewrites.expression import Expression
from jacl.ops.elementwise import binary, logic, plain, unary
from jacl.ops.quantization.bitcast import bitcast
from jacl.ops.quantization.cast import cast
from jacl.ops.reduction import reduce

_ARITHMETIC = {
    "add": binary.add,
    "add_any": binary.add,
    "sub": binary.subtract,
    "mul": binary.multiply,
    "div": binary.divide,
    "max": binary.maximum,
    "min": binary.minimum,
    "pow": binary.power,
}
_WITHOUT_OPTIONS = {
    **{name: getattr(unary, name) for name in ("abs", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "floor", "ceil")},
    "neg": unary.negative,
    "atan2": plain.atan2,
    "xor": logic.bitwise_xor,
    "eq": logic.equal,
    "ne": logic.not_equal,
    "lt": logic.less,
    "le": logic.less_equal,
    "gt": logic.greater,
    "ge": logic.greater_equal,
}
_REDUCTIONS = {
    **{f"reduce_{name}": getattr(reduce, f"reduce_{name}") for name in ("sum", "max", "min", "prod")},
    "reduce_or": reduce.reduce_max,
    "reduce_and": reduce.reduce_min,
}


def elementwise(editor: ViewEditor, operator: Operator, *operands: View, **fields: object) -> View:
    """Call an operator on operands that broadcast, in the arrangement in which the latest whole one is stored.

    That one usually comes from a layer, so a residual sum takes on the arrangement that the next layers need too.
    """
    shape = np.broadcast_shapes(*(view.shape for view in operands))
    whole = (view for view in operands if view.shape == shape and editor.known(view.value) is None)
    lead = max(whole, key=lambda view: view.value.id, default=None)
    if lead is None:
        return View.of(editor.apply(operator, *map(editor.array, operands), **fields))
    return lead.over(editor.apply(operator, *(editor.aligned(view, lead) for view in operands), **fields))


def number(editor: ViewEditor, like: View, value: float) -> View:
    """Return a scalar constant with the dtype of a view."""
    return View.of(editor.like(like.value, value))


def reduction(editor: ViewEditor, operator: Operator, x: View, axes: tuple[int, ...]) -> View:
    """Reduce some axes, which keep a length of 1."""
    stored = sorted(axis for axis in x.stored_axes(axes) if axis in x.long_axes)
    return x.over(editor.apply(operator, x.value, axis=stored, keepdims=True)) if stored else x


def _arithmetic(editor: ViewEditor, operator: Operator, a: View, b: View) -> View:
    return elementwise(editor, operator, a, b, overflow="saturate" if dtypes.is_float(a.value.spec.dtype) else "wrap")


@translates(*_ARITHMETIC)
def _binary(term: Term, editor: ViewEditor, a: View, b: View) -> View:
    return _arithmetic(editor, _ARITHMETIC[term.primitive], a, b)


@translates(*_WITHOUT_OPTIONS)
def _plain(term: Term, editor: ViewEditor, *operands: View) -> View:
    return elementwise(editor, _WITHOUT_OPTIONS[term.primitive], *operands)


@translates("and", "or", "not")
def _logical(term: Term, editor: ViewEditor, *operands: View) -> View:
    if term.primitive == "not" and term.dtype.kind == "i":  # TFLite has no bitwise NOT.
        return _arithmetic(editor, binary.subtract, number(editor, operands[0], -1), operands[0])
    family = "logical" if term.dtype == np.bool_ else "bitwise"
    return elementwise(editor, getattr(logic, f"{family}_{term.primitive}"), *operands)


@translates("round")
def _nearest(term: Term, editor: ViewEditor, x: View) -> View:
    if term.params["rounding_method"].name == "TO_NEAREST_EVEN":
        return elementwise(editor, unary.round, x)
    return x.over(formulas.nearest_away_from_zero(Expression(editor, x.value)).value)


@translates("sign")
def _sign(term: Term, editor: ViewEditor, x: View) -> View:
    """Two choices, as tflite-micro has no SIGN. Zeros and NaN stay as they are."""
    result = x
    for comparison, value in ((logic.greater, 1), (logic.less, -1))[: 1 if term.dtype.kind == "u" else 2]:
        is_beyond_zero = elementwise(editor, comparison, x, number(editor, x, 0))
        result = elementwise(editor, logic.select, is_beyond_zero, number(editor, x, value), result)
    return result


@translates("erf", "erfc", "expm1", "log1p")
def _function(term: Term, editor: ViewEditor, x: View) -> View:
    if term.dtype != dtypes.FLOAT32:
        raise Unsupported("only real numbers are supported")
    return x.over(editor.apply_function(getattr(functions, term.primitive), x.value))


@translates("round_floats")
def _before_rounding(term: Term, editor: ViewEditor, x: View) -> View:
    """The importer rounds the result of each term that has a narrow dtype."""
    return x


def narrowed(editor: ViewEditor, x: View, dtype: np.dtype) -> View:
    """Round float32 values to those of a narrower float dtype."""
    if not jnp.finfo(dtype).nmant:
        raise Unsupported(f"{dtype} is not supported, as it has no mantissa")
    return x.over(editor.apply_function(functions.round_floats, x.value, to=dtype))


@translates("bitcast_convert_type")
def _bitcast(term: Term, editor: ViewEditor, x: View) -> View:
    if term.reads_narrow_floats or term.rounds_to is not None:
        raise Unsupported("floats narrower than float32 are not supported")
    return View.of(editor.apply(bitcast, editor.array(x), dtype=term.dtype))


@translates("square", "integer_pow")
def _power(term: Term, editor: ViewEditor, x: View) -> View:
    exponent, result = term.params.get("y", 2), x
    if not 0 < abs(exponent) <= 4:
        return _arithmetic(editor, binary.power, x, number(editor, x, exponent))
    for _ in range(abs(exponent) - 1):
        result = _arithmetic(editor, binary.multiply, result, x)
    return result if exponent > 0 else _arithmetic(editor, binary.divide, number(editor, x, 1), result)


@translates("clamp")
def _clamp(term: Term, editor: ViewEditor, low: View, x: View, high: View) -> View:
    return _arithmetic(editor, binary.minimum, _arithmetic(editor, binary.maximum, x, low), high)


@translates("select_n")
def _select(term: Term, editor: ViewEditor, condition: View, *cases: View) -> View:
    return elementwise(editor, logic.select, condition, cases[1], cases[0])


@translates("convert_element_type")
def _convert(term: Term, editor: ViewEditor, x: View) -> View:
    return elementwise(editor, cast, x, dtype=term.dtype, overflow="wrap")


@translates(*_REDUCTIONS)
def _reduce(term: Term, editor: ViewEditor, x: View) -> View:
    if term.primitive in ("reduce_or", "reduce_and") and term.dtype != np.bool_:
        raise Unsupported("only bools are supported")
    return editor.reshaped(reduction(editor, _REDUCTIONS[term.primitive], x, term.params["axes"]), term.shape)


@translates("argmax", "argmin")
def _find(term: Term, editor: ViewEditor, x: View) -> View:
    (axis,) = term.params["axes"]
    return View.of(editor.apply(getattr(reduce, term.primitive), editor.array(x), axis=axis, dtype=term.dtype))
