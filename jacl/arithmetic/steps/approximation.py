"""The steps that the elementary functions of float32 and of float64 share."""

import math
from collections.abc import Sequence

import numpy as np

from jacl.arithmetic.values import Value


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate by Horner's rule. The coefficients start with the constant term."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.multiply_add(x, coefficient)
    return total


def nearest_whole(x: Value, factor: float | Value) -> tuple[Value, Value]:
    """Round `x * factor` by adding a large number. Return the result, and that sum, whose last bits hold it too."""
    large = 1.5 * 2.0 ** np.finfo(x.dtype).nmant
    total = x.multiply_add(factor, large)
    return total - large, total


def with_special_powers(x: Value, y: Value, power_of_size: Value) -> Value:
    """Turn `abs(x)**y` into `x**y`, with C's results for a negative base, a base of 1 and an exponent of 0."""
    result = (abs(x).equals(1) & y.equals(y) | x.equals(1) | y.equals(0)).select(1, power_of_size)
    is_whole, is_even = (part.equals(part.apply("floor")) for part in (y, y * 0.5))
    is_undefined = (x < 0) & (x > -math.inf) & ~is_whole
    return is_undefined.select(math.nan, (is_whole & ~is_even).select(result.times_sign_of(x), result))


def short_remainder(x: Value, y: Value) -> Value:
    """Return `x % y`, for positive floats whose quotient is so small that rounding adds at most 1 to its whole part."""
    rest = (x / y).apply("floor").multiply_add(y.negated(), x)
    return (rest < 0).select(rest + y, rest)
