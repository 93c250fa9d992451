"""Arithmetic, activations, logic and conversions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jacl.arithmetic.steps.multipliers import power_of_two_exponent
from jacl.core import dtypes, types
from jacl.core.operator import Operator
from jacl.core.spec import per_tensor
from jacl.formats.tflite import value_checks
from jacl.formats.tflite.translation import BYTES, FLOAT, NUMBERS, REAL, Translation, Unsupported, translates
from jacl.graph.ir import Value
from jacl.ops.elementwise import binary, logic, unary
from jacl.ops.quantization.cast import cast
from jacl.ops.quantization.conversion import QuantizeConfig, dequantize, requantize
from jacl.ops.quantization.output_stage import output_stage

_SIGNED = (*FLOAT, "int8", "int16")


def _combine(node: Translation, operator: Operator, a: Value, b: Value) -> Value:
    overflow = "wrap" if types.type_of(a.spec) in types.INTEGERS else "saturate"
    return node.call(operator, a, b, overflow=overflow, **node.output_options)


def _binary(node: Translation, operator: Operator) -> Value:
    return _combine(node, operator, node.input(0), node.input(1))


def _product(node: Translation, operator: Operator) -> Value:
    is_square = node.index(0) == node.index(1) and types.type_of(node.output) in ("qint8", "quint8")
    if not (is_square and node.oddities.self_product_is_table):
        return _binary(node, operator)
    squares = node.call(unary.activation, node.input(0), kind="square", **node.rounding)
    return node.call(unary.activation, squares, kind=node.activation, **node.rounding) if node.activation else squares


def _quotient(node: Translation, operator: Operator) -> Value:
    """Only DIV of floats may divide by zero. The one quotient of integers that overflows saturates there."""
    if operator is binary.floor_divide:
        return _combine(node, operator, node.input(0), value_checks.divisor(node, 1))
    is_float = dtypes.is_float(node.spec(1).dtype)
    divisor = node.input(1) if is_float else value_checks.divisor(node, 1, node.tensor(1).zero_point)
    return node.call(operator, node.input(0), divisor, **node.output_options)


def _power(node: Translation, operator: Operator) -> Value:
    if types.type_of(node.spec(1)) not in types.INTEGERS:
        return _binary(node, operator)
    exponent = value_checks.input_within(node, 1, "it takes a negative power of an integer", low=0)
    return _combine(node, operator, node.input(0), exponent)


def _extreme(node: Translation, operator: Operator) -> Value:
    return _combine(node, operator, node.stored(0), node.stored(1))


def _sum(node: Translation, operator: Operator) -> Value:
    """With powers of two as int16 scales, LiteRT rounds each operand to the result's scale first."""
    specs = (node.spec(0), node.spec(1), node.output)
    if operator is binary.add and node.output.dtype == dtypes.INT32 and node.oddities.int32_add_ignores_activation:
        return node.call(operator, node.input(0), node.input(1), overflow="wrap")
    if not node.oddities.has_power_of_two_add or any(types.type_of(item) != "qint16" for item in specs):
        return _as_one_sample(node, operator)
    first, second, result = (power_of_two_exponent(per_tensor("an operand", item).scale) for item in specs)
    if not node.option("PotScaleInt16", False) or first is None or second is None or result is None:
        return _as_one_sample(node, operator)
    shifts = result - first, result - second
    if min(shifts) != 0:
        raise Unsupported("with power-of-two int16 scales, one operand must have the result's and the other no larger")
    return _combine(node, operator, *(_shifted_right(node, position, shifts[position]) for position in (0, 1)))


def _as_one_sample(node: Translation, operator: Operator) -> Value:
    """The rule of a declined ADD counts the values of a sample, and the runtime counts along the first axis too."""
    a, b = node.input(0), node.input(1)
    rank = max(a.spec.ndim, b.spec.ndim)
    has_rows = rank > 1 and any(x.spec.ndim == rank and x.spec.shape[0] != 1 for x in (a, b))
    if not (
        has_rows and operator is binary.add and a.spec.quantization and node.runtime.oddities.add_rounds_by_position
    ):
        return _combine(node, operator, a, b)
    a, b = (node.reshaped(x, (1, *x.spec.shape)) if x.spec.ndim == rank else x for x in (a, b))
    total = _combine(node, operator, a, b)
    return node.reshaped(total, total.spec.shape[1:])


def _shifted_right(node: Translation, position: int, shift: int) -> Value:
    if shift == 0:
        return node.stored(position)
    doubled = node.call(cast, node.input(position), dtype=np.int32, shift=1)
    rounded = node.call(output_stage, doubled, multiplier=2**30, shift=min(shift, 31), dtype=np.int16)
    return rounded.with_quantization(node.output.quantization)


@translates("ADD_N", (*FLOAT, "int32"))
def _add_n(node: Translation) -> Value:
    terms = [node.input(position) for position in range(max(len(node.layer.inputs), 1))]
    return functools.reduce(functools.partial(_combine, node, binary.add), terms)


def _activation(node: Translation, **fields: Any) -> Value:
    return node.call(unary.activation, node.input(0), **fields, **node.rounding)


def _unary(node: Translation, operator: Operator) -> Value:
    return node.call(operator, node.input(0), **node.rounding)


def _root(node: Translation, operator: Operator) -> Value:
    if node.spec(0).quantization is None:
        return _unary(node, operator)
    x = value_checks.input_within(node, 0, "it takes the root of a negative value", low=node.tensor(0).zero_point)
    return node.call(operator, x, **node.rounding)


def _comparison(node: Translation, operator: Operator) -> Value:
    return node.call(operator, node.input(0), node.input(1), profile=node.profile)


def _logical(node: Translation, operator: Operator, count: int) -> Value:
    return node.call(operator, *map(node.input, range(count)))


for _name, _translate, _operator, _kinds in (
    ("ADD", _sum, binary.add, NUMBERS),
    ("SUB", _sum, binary.subtract, NUMBERS),
    ("MUL", _product, binary.multiply, NUMBERS),
    ("DIV", _quotient, binary.divide, NUMBERS),
    ("FLOOR_DIV", _quotient, binary.floor_divide, (*FLOAT, "int32")),
    ("POW", _power, binary.power, (*FLOAT, "int32")),
    ("SQUARED_DIFFERENCE", _binary, binary.squared_difference, (*_SIGNED, "int32")),
    ("PRELU", _binary, binary.prelu, REAL),
    ("MINIMUM", _extreme, binary.minimum, NUMBERS),
    ("MAXIMUM", _extreme, binary.maximum, NUMBERS),
    ("ABS", _unary, unary.abs, (*_SIGNED, "int32")),
    *((name.upper(), _unary, getattr(unary, name), _SIGNED) for name in ("exp", "log")),
    *((name.upper(), _root, getattr(unary, name), _SIGNED) for name in ("sqrt", "rsqrt")),
    *((name.upper(), _unary, getattr(unary, name), FLOAT) for name in ("sin", "cos", "floor", "ceil", "round")),
    *(
        (name.upper(), _comparison, getattr(logic, name), NUMBERS)
        for name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")
    ),
):
    translates(_name, _kinds)(functools.partial(_translate, operator=_operator))

for _name, _kinds in (("RELU", REAL), ("RELU_N1_TO_1", BYTES), ("ELU", (*FLOAT, "int8")), ("SQUARE", FLOAT)):
    translates(_name, _kinds)(functools.partial(_activation, kind=_name))

translates("RELU_0_TO_1", BYTES)(functools.partial(_activation, kind="clamp", bounds=(0, 1)))
translates("LEAKY_RELU", REAL)(lambda node: _activation(node, kind="leaky_relu", alpha=node.option("Alpha")))
translates("GELU", REAL)(lambda node: _activation(node, kind="gelu_tanh" if node.option("Approximate", 0) else "gelu"))
translates("LOGICAL_AND", ("bool",))(functools.partial(_logical, operator=logic.logical_and, count=2))
translates("LOGICAL_OR", ("bool",))(functools.partial(_logical, operator=logic.logical_or, count=2))
translates("LOGICAL_NOT", ("bool",))(functools.partial(_logical, operator=logic.logical_not, count=1))


@translates("TANH", REAL)
@translates("LOGISTIC", REAL)
def _squash(node: Translation) -> Value:
    """Fixed-point kernels fill the dtype with the function's range, whatever the file says of the result."""
    is_assumed = node.output.dtype.name in node.oddities.logistic_ignores_output_scale
    output = None if is_assumed else node.output.quantization
    return node.call(unary.activation, node.input(0), kind=node.layer.operator, output=output, profile=node.profile)


@translates("HARD_SWISH", BYTES)
def _hard_swish(node: Translation) -> Value:
    """The last bit of a float matters only to a model that quantizes it later. Others take the faster form."""
    quantizes = any(layer.operator == "QUANTIZE" for layer in node.workspace.graph.layers)
    if node.output.quantization is None and not quantizes:
        return node.call(unary.activation, node.input(0), kind="hard_swish")
    return _in_one_loop(node, lambda x: node.call(unary.activation, x, kind="hard_swish", **node.rounding))


def _in_one_loop(node: Translation, call: Callable[[Value], Value]) -> Value:
    """Call an operator whose rule may count a sample's values. A runtime counts along the first axis too."""
    x = node.input(0)
    per_channel = any(spec.quantization and spec.quantization.axis is not None for spec in (x.spec, node.output))
    if x.spec.ndim < 2 or x.spec.shape[0] == 1 or per_channel:
        return call(x)
    return node.reshaped(call(node.reshaped(x, (1, math.prod(x.spec.shape)))), x.spec.shape)


@translates("RELU6", REAL)
def _relu6(node: Translation) -> Value:
    """tflite-micro clamps stored values, and does not move them to the result's quantization."""
    keeps = node.oddities.signed_relu6_keeps_quantization
    output = None if keeps and node.output.dtype != dtypes.UINT8 else node.output.quantization
    return node.call(unary.activation, node.input(0), kind="relu6", output=output, profile=node.profile)


@translates("NEG", (*_SIGNED, "int32"))
def _negative(node: Translation) -> Value:
    """LiteRT negates stored values, whatever their quantization."""
    return node.call(unary.negative, node.input(0).with_quantization(None))


@translates("SELECT", NUMBERS)
@translates("SELECT_V2", NUMBERS)
def _select(node: Translation) -> Value:
    condition, rank = node.input(0), node.spec(1).ndim
    if node.layer.operator == "SELECT" and condition.spec.ndim == 1 and rank > 1:  # It then picks whole rows.
        condition = node.reshaped(condition, (*condition.spec.shape, *[1] * (rank - 1)))
    return node.call(logic.select, condition, node.stored(1), node.stored(2))


@translates("CAST", (*NUMBERS, "bool"))
def _cast(node: Translation) -> Value:
    return node.call(cast, node.input(0), dtype=node.output.dtype, overflow="wrap")


@translates("QUANTIZE", NUMBERS)
def _quantize(node: Translation) -> Value:
    target = {"quantization": node.output.quantization, "dtype": node.output.dtype}
    config = QuantizeConfig(profile=node.profile)
    return _in_one_loop(node, lambda x: node.builder.call(requantize, x, **target, config=config))


@translates("DEQUANTIZE", ("int8", "uint8", "int16", "float16"))
def _dequantize(node: Translation) -> Value:
    return node.call(dequantize, node.input(0), profile=node.profile)
