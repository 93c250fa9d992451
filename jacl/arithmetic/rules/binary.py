"""Rules for quantized arithmetic on two arrays.

Each rule gives int32 results that hold the output's zero
point, and that the caller clamps.
"""

import dataclasses
import operator
from collections.abc import Callable, Mapping
from typing import Literal, Self

import numpy as np

from jacl.arithmetic.arrays import FloatType, as_int32
from jacl.arithmetic.parameters import Parameter
from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.rules.rescale import Rescale, Unscaled, double_rounding_by
from jacl.arithmetic.steps.multipliers import product_multiplier, round_half_away
from jacl.arithmetic.steps.neon import multiply_add
from jacl.arithmetic.values import AWAY, DOWN, EVEN, Value
from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.pytree import pytree, static
from jacl.core.spec import Spec

Comparable = Callable[[Value], Value]
"""Maps an operand's stored values to the values that a comparison compares."""


@dataclasses.dataclass(frozen=True)
class Operands:
    """The quantizations from which a rule is derived.

    Attributes:
        broadcast: 0 or 1, if that operand is constant along the last axis while the other is not. Otherwise None.
        factor: A factor on `b` in a sum, where -1 subtracts, and on the result in a product.
        shapes: Those of `a` and `b`.
    """

    a: Affine
    b: Affine
    output: Affine
    dtype: np.dtype
    broadcast: int | None
    factor: float
    shapes: tuple[tuple[int, ...], tuple[int, ...]]

    @classmethod
    def of(cls, a: Spec, b: Spec, output: Spec, factor: float = 1.0) -> Self:
        lengths = [(1, *spec.shape)[-1] for spec in (a, b)]
        broadcast = None if lengths[0] == lengths[1] else int(lengths[1] == 1)
        affines = Affine.for_array(a), Affine.for_array(b), Affine.for_array(output)
        return cls(*affines, a.dtype, broadcast, factor, (a.shape, b.shape))

    @property
    def span(self) -> int:
        return dtypes.span(self.dtype)

    @property
    def scales(self) -> tuple[np.float32, np.float32, np.float32]:
        """The scales of `a`, `b` and the output."""
        return np.float32(self.a.scale), np.float32(self.b.scale), np.float32(self.output.scale)

    @property
    def zero_points(self) -> list[Parameter | None]:
        """Those of `a`, `b` and the output. In an int16 operator, where nearly all are 0, those are None."""
        points = (part.zero_point for part in (self.a, self.b, self.output))
        return [None if self.dtype == dtypes.INT16 and not np.any(point) else point for point in points]

    @property
    def sum_multipliers(self) -> tuple[np.float32, np.float32]:
        """The real multipliers of `a` and of `b` in a sum."""
        a_scale, b_scale, output_scale = self.scales
        return a_scale / output_scale, np.float32(self.factor) * (b_scale / output_scale)

    @property
    def sum_offset(self) -> np.float32:
        """The real constant of a sum of stored values, which holds all three zero points."""
        first, second = self.sum_multipliers
        a_zero, b_zero, output_zero = (np.asarray(part.zero_point) for part in (self.a, self.b, self.output))
        return np.float32(multiply_add(-second, b_zero, multiply_add(-first, a_zero, output_zero)))

    def product_multiplier(self, precision: FloatType) -> float:
        """Return the real multiplier of a product, with each step rounded to `precision`."""
        return float(precision(product_multiplier(precision, *self.scales)) * precision(self.factor))


def centered(values: Value, zero_point: Parameter | None) -> Value:
    return values if zero_point is None else values - zero_point


def with_zero_point(steps: Value, zero_point: Parameter | None) -> Value:
    return steps if zero_point is None else steps + zero_point


@pytree
class Term:
    """Subtracts the zero point, shifts left by `headroom` bits, and rescales to a scale that two operands share."""

    zero_point: Parameter
    rescale: Rescale
    headroom: int = static()

    @classmethod
    def of(cls, operand: Affine, common_scale: float, headroom: int, span: int) -> Self:
        real = float(operand.scale) / common_scale
        if real == 0.5 and headroom:  # The operand with the larger scale is only halved, which is exact.
            return cls(operand.zero_point, Unscaled(), headroom - 1)
        return cls(operand.zero_point, double_rounding_by(real, span << headroom), headroom)

    def __call__(self, values: Value) -> Value:
        return self.rescale((values - self.zero_point) << self.headroom)


def _in_common_scale(operands: Operands, headroom: int) -> tuple[float, Term, Term]:
    """Return twice the larger scale of the two operands, and the terms that bring them to it."""
    require(not any(map(np.ndim, operands.scales)), "an array", "quantized by channel", "this rule takes one scale")
    common = 2 * float(max(operands.scales[:2]))
    a_term, b_term = (Term.of(operand, common, headroom, operands.span) for operand in (operands.a, operands.b))
    return common, a_term, b_term


@pytree
class ShiftedSum:
    """LiteRT's sum: both operands become a `Term` of one scale, and their sum or difference is rescaled."""

    a: Term
    b: Term
    rescale: Rescale
    zero_point: Parameter
    operation: Literal["add", "subtract", "squared_difference"] = static()

    @classmethod
    def of(cls, operands: Operands) -> Self:
        """Return the rule for `a + b`, or for `a - b` if the factor is negative."""
        headroom, span = 15 if operands.dtype == dtypes.INT16 else 20, operands.span
        common, a_term, b_term = _in_common_scale(operands, headroom)
        real = common / (2**headroom * float(operands.output.scale))
        rescale = double_rounding_by(real, span << headroom, saturation=span)
        return cls(a_term, b_term, rescale, operands.output.zero_point, "add" if operands.factor > 0 else "subtract")

    @classmethod
    def squared_difference(cls, operands: Operands) -> Self:
        """Return the rule for `(a - b) ** 2`."""
        headroom = 0 if operands.dtype == dtypes.INT16 else 7
        common, a_term, b_term = _in_common_scale(operands, headroom)
        rescale = double_rounding_by(common**2 / float(np.float32(4**headroom) * operands.output.scale))
        return cls(a_term, b_term, rescale, operands.output.zero_point, "squared_difference")

    def __call__(self, a: Value, b: Value) -> Value:
        total = self.a(a) + self.b(b) if self.operation == "add" else self.a(a) - self.b(b)
        return self.rescale(total * total if self.operation == "squared_difference" else total) + self.zero_point


@pytree
class FixedPointSum:
    """`((a * a_multiplier + b * b_multiplier + bias) >> shift) + zero_point`, on the stored values.

    If `broadcast` names an operand, its term is `round(operand * broadcast_factor)` in float32 instead, as in ACL.
    """

    a_multiplier: Parameter
    b_multiplier: Parameter
    bias: Parameter
    shift: Parameter
    zero_point: Parameter
    broadcast_factor: Parameter | None
    broadcast: int | None = static()

    @classmethod
    def q11(cls, operands: Operands) -> Self:
        """Return ACL's rule, whose multipliers have 11 fraction bits."""
        reals, broadcast = operands.sum_multipliers, operands.broadcast
        first, second, offset = round_half_away(np.array([*reals, operands.sum_offset]) * 2048)
        bias = offset + 4 + 1024  # The halves of ACL's two rounding shifts, by 3 bits and then by 8.
        factor = None if broadcast is None else np.asarray(reals[broadcast] * 2048)
        return cls(as_int32(first), as_int32(second), as_int32(bias), as_int32(11), as_int32(0), factor, broadcast)

    @classmethod
    def q20(cls, operands: Operands) -> Self:
        """Return XNNPACK's rule, in which the larger multiplier lies between 2**20 and 2**21."""
        reals = np.array(operands.sum_multipliers, np.float64)
        shift = 21 - int(np.frexp(np.abs(reals).max())[1])
        first, second = (int(multiplier) for multiplier in np.rint(reals * 2**shift))
        bias = 2 ** (shift - 1) - first * int(operands.a.zero_point) - second * int(operands.b.zero_point)
        zero_point = operands.output.zero_point
        return cls(as_int32(first), as_int32(second), as_int32(bias), as_int32(shift), zero_point, None, None)

    def __call__(self, a: Value, b: Value) -> Value:
        terms = [a * self.a_multiplier, b * self.b_multiplier]
        if self.broadcast is not None:
            scaled = (a, b)[self.broadcast].astype(np.float32) * self.broadcast_factor
            terms[self.broadcast] = scaled.to_integers(AWAY)
        return ((terms[0] + self.bias + terms[1]) >> self.shift) + self.zero_point


@pytree
class FloatSum:
    """`a * a_factor + offset + b * b_factor` on the stored values, in float32 with ties to even."""

    a_factor: Parameter
    b_factor: Parameter
    offset: Parameter

    @classmethod
    def of(cls, operands: Operands) -> Self:
        return cls(*map(np.asarray, (*operands.sum_multipliers, operands.sum_offset)))

    def __call__(self, a: Value, b: Value) -> Value:
        first, second = a.astype(np.float32) * self.a_factor, b.astype(np.float32) * self.b_factor
        return (first + self.offset + second).to_integers(EVEN)


@pytree
class RealSum:
    """The float32 sum of the real values, quantized with ties to even.

    A fused multiply-add dequantizes one operand, `a` if `fuses_a`, and adds the other.
    """

    a: Affine
    b: Affine
    output: Affine
    fuses_a: bool = static()

    @classmethod
    def of(cls, operands: Operands) -> Self:
        fuses_a = operands.factor > 0 if operands.broadcast is None else operands.broadcast == 1
        b = dataclasses.replace(operands.b, scale=np.asarray(np.float32(operands.factor) * operands.b.scale))
        return cls(operands.a, b, operands.output, fuses_a)

    def __call__(self, a: Value, b: Value) -> Value:
        (fused, x), (other, y) = [(self.a, a), (self.b, b)][:: 1 if self.fuses_a else -1]
        total = (x - fused.zero_point).astype(np.float32).multiply_add(fused.scale, other.real(y))
        return self.output.by_reciprocal(total)


@pytree
class RescaledProduct:
    """`rescale((a - a_zero_point) * (b - b_zero_point)) + zero_point`.

    PReLU also has `upper`, which rescales `a - a_zero_point` alone wherever that is not negative.
    """

    a_zero_point: Parameter | None
    b_zero_point: Parameter | None
    rescale: Rescale
    upper: Rescale | None
    zero_point: Parameter | None

    @classmethod
    def of(cls, operands: Operands, rescale: Rescale, upper: Rescale | None = None) -> Self:
        a, b, output = operands.zero_points
        return cls(a, b, rescale, upper, output)

    def __call__(self, a: Value, b: Value) -> Value:
        first = centered(a, self.a_zero_point)
        result = self.rescale(first * centered(b, self.b_zero_point))
        result = result if self.upper is None else (first >= 0).select(self.upper(first), result)
        return with_zero_point(result, self.zero_point)


_REAL_OPERATIONS: Mapping[str, Callable[[Value, Value], Value]] = {
    "multiply": lambda a, b: a * b,
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "prelu": lambda a, b: (a > 0).select(a, a * b),
    "minimum": lambda a, b: a.minimum(b),
    "maximum": lambda a, b: a.maximum(b),
}


@pytree
class RealOperation:
    """Dequantize, compute in float32, and multiply by the reciprocal of the output's scale.

    Ties go to even in products, and up in the operations that share ACL's generic kernel.
    """

    a: Affine
    b: Affine
    output: Affine
    operation: str = static()

    @classmethod
    def of(cls, operands: Operands, operation: str) -> Self:
        """Return the rule for "multiply", "squared_difference", "prelu", "minimum" or "maximum"."""
        scale = np.asarray(operands.output.scale / np.float32(operands.factor))
        return cls(operands.a, operands.b, Affine(scale, np.asarray(1 / scale), operands.output.zero_point), operation)

    def __call__(self, a: Value, b: Value) -> Value:
        result = _REAL_OPERATIONS[self.operation](self.a.real(a), self.b.real(b))
        if self.operation == "multiply":
            return self.output.by_reciprocal(result)
        return (result * self.output.reciprocal + (self.output.zero_point.astype(np.float32) + 0.5)).to_integers(DOWN)


_RELATIONS: Mapping[str, Callable[[Value, Value], Value]] = {
    "equal": lambda a, b: a.equals(b),
    "not_equal": lambda a, b: ~a.equals(b),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


@pytree
class Comparison:
    """Gives bools: a relation, by its operator's name, between the comparable forms of two operands."""

    a: Comparable
    b: Comparable
    relation: str = static()

    def __call__(self, a: Value, b: Value) -> Value:
        return _RELATIONS[self.relation](self.a(a), self.b(b))
