"""The quotient of two quantized arrays, by a fixed-point reciprocal."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np
from jax.tree_util import Partial

from jacl.arithmetic.arrays import as_int32
from jacl.arithmetic.host_values import all_values, evaluate_on_host
from jacl.arithmetic.parameters import Parameter, Table
from jacl.arithmetic.rules.binary import Operands, centered, with_zero_point
from jacl.arithmetic.rules.estimated_quotient import EstimatedQuotient
from jacl.arithmetic.steps import gemmlowp
from jacl.arithmetic.steps.multipliers import require_multiplier_in_range, split_multiplier
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static

_MOST_DOUBTS = 1 / 64  # With more, most vectors have a lane that needs the exact quotient.


@pytree
class NewtonQuotient:
    """`a / b`, as a product with a fixed-point reciprocal. The host tabulates that for each stored value of `b`.

    Division by zero, which LiteRT refuses, saturates, and 0 / 0 is zero. A tiny quotient needs a shift of 32 or more.
    With `wraps`, that shift is taken modulo 32 as in LiteRT, which gives a wrong result.

    A back end that can skip rare work takes the `estimate`, and follows this rule only where that is in doubt.
    """

    a_zero_point: Parameter | None
    b_zero_point: Parameter | None
    reciprocals: Table
    multiplier: Parameter
    shift: Parameter
    zero_point: Parameter | None
    estimate: EstimatedQuotient | None
    wraps: bool = static()

    @classmethod
    def of(cls, operands: Operands, wraps: bool) -> Self:
        a_scale, b_scale, output_scale = map(float, operands.scales)
        real = a_scale / (b_scale * output_scale)
        require_multiplier_in_range(real)
        multiplier, shift = split_multiplier(real)
        low, high = dtypes.limits(operands.dtype)
        divisors = np.maximum(abs(np.arange(low, high + 1) - int(operands.b.zero_point)), 1)
        reciprocals, (a, b, output) = Table(as_int32(gemmlowp.reciprocal(divisors)[0]), low), operands.zero_points
        rule = cls(a, b, reciprocals, as_int32(multiplier), as_int32(shift), output, EstimatedQuotient.of(real), wraps)
        return rule._with_best_estimate(real, operands.dtype) if operands.dtype in dtypes.BYTES else rule

    def _with_best_estimate(self, real: float, dtype: np.dtype) -> Self:
        """Try all 65,536 pairs of bytes. An estimate may need no check, or be in doubt too often to save time."""

        def on_all_pairs(method: Callable[..., Value], rule: Self) -> np.ndarray:
            results = evaluate_on_host(Partial(method, rule), all_values(dtype)[:, None], all_values(dtype))
            return results.clip(*dtypes.limits(dtype))

        expected = on_all_pairs(NewtonQuotient._exact, self)
        for estimate in EstimatedQuotient.unchecked_near(real):
            rule = dataclasses.replace(self, estimate=estimate)
            if np.array_equal(on_all_pairs(NewtonQuotient._estimated, rule), expected):
                return rule
        doubts = on_all_pairs(lambda rule, a, b: rule._guess(a, b)[1], self)
        return self if doubts.mean() < _MOST_DOUBTS else dataclasses.replace(self, estimate=None)

    def __call__(self, a: Value, b: Value) -> Value:
        return self._estimated(a, b) if a.skips_rare_work and self.estimate else self._exact(a, b)

    def _guess(self, a: Value, b: Value) -> tuple[Value, Value | None]:
        """Return the estimate, and where it is in doubt. Only results that should be zero can wrap."""
        assert self.estimate is not None
        steps, is_doubtful = self.estimate(centered(a, self.a_zero_point), centered(b, self.b_zero_point))
        is_doubtful = is_doubtful | steps.equals(0) if self.wraps and is_doubtful is not None else is_doubtful
        return with_zero_point(steps, self.zero_point), is_doubtful

    def _estimated(self, a: Value, b: Value) -> Value:
        guess, is_doubtful = self._guess(a, b)
        if is_doubtful is None:
            return guess
        # The other lanes all read one reciprocal, as a table for int16 is mostly out of the cache.
        return is_doubtful.select_rarely(lambda: self._exact(a, is_doubtful.select(b, 0)), guess)

    def _exact(self, a: Value, b: Value) -> Value:
        divisor, steps = centered(b, self.b_zero_point), centered(a, self.a_zero_point)
        dividend = (divisor < 0).select(-steps, steps)
        headroom = 31 - _bit_length(dividend ^ (dividend >> 31))
        quotient = (dividend << headroom).high_multiply(b.look_up(self.reciprocals)).high_multiply(self.multiplier)
        shift = _bit_length(abs(divisor) >> 1) + self.shift + headroom
        beyond = (quotient >> (shift & 31)) + (quotient >= 0).astype(np.int32) if self.wraps else 0
        result = (shift > 31).select(beyond, quotient.rounding_shift(shift.clip(0, 31))).clip(-(2**17), 2**17)
        return with_zero_point(divisor.equals(0).select(dividend.clip(-1, 1) * 2**17, result), self.zero_point)


def _bit_length(x: Value) -> Value:
    """Count the bits of integers from 0 to 2**20, by a float's exponent: few CPUs count zeros in vectors."""
    return ((x + x + 1).small_to_float32().bits >> 23) - 127
