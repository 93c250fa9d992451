"""gemmlowp's fixed-point functions, on int64 numbers: NumPy arrays for the host's tables, or values in a rule.

A number in Qi has `i` integer bits, and takes the rest of `bits`, less the sign, for its fraction.
"""

import math
from typing import Any

import numpy as np

from jacl.arithmetic.arrays import Reals
from jacl.arithmetic.steps.multipliers import split_multiplier
from jacl.arithmetic.values import Value

# One function serves NumPy arrays and values, and returns the kind that it was given.
Lanes = Any


def _where(condition: Lanes, first: Lanes, second: Lanes) -> Lanes:
    return condition.select(first, second) if isinstance(condition, Value) else np.where(condition, first, second)


def _fixed(real: float, integer_bits: int = 0, bits: int = 32) -> int:
    """Return a constant. The 16-bit ones are rounded from the 32-bit ones."""
    return int(halve(np.int64(round(real * 2 ** (31 - integer_bits))), 32 - bits))


def saturate(values: Lanes, bits: int = 32) -> Lanes:
    """Clamp to the range of a signed integer of `bits` bits."""
    return values.clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def multiply(first: Lanes, second: Lanes, bits: int = 32) -> Lanes:
    """Return the product of two fractions, with ties rounded up: SaturatingRoundingDoublingHighMul."""
    return saturate((first * second + 2 ** (bits - 2)) >> (bits - 1), bits)


def halve(values: Lanes, times: Lanes) -> Lanes:
    """Return `values / 2**times`, with ties away from zero: RoundingDivideByPOT."""
    half = (1 << times) >> 1
    return (values + half + ((values >> 63) & (-half >> 63))) >> times


def shift_and_multiply(values: Lanes, multiplier: Lanes, shift: Lanes) -> Lanes:
    """Rescale as `DoubleRounding` does. A negative `shift` is to the left, and wraps in int32."""
    right = shift & ~(shift >> 63)
    shifted = (values << (right - shift)).astype(np.int32).astype(np.int64)
    return halve(multiply(shifted, multiplier), right)


def scale_by(values: np.ndarray, real: Reals) -> np.ndarray:
    """Multiply by a real number as `DoubleRounding` does."""
    return shift_and_multiply(values, *split_multiplier(real))


def leading_zeros(values: Lanes) -> Lanes:
    """Count the leading zeros of positive values, as 32-bit words."""
    if isinstance(values, np.ndarray):
        return 32 - np.frexp(values)[1].astype(np.int64)
    return values.astype(np.int32).leading_zeros().astype(np.int64)


def exp_of_negative(argument: Lanes, integer_bits: int, bits: int = 32) -> Lanes:
    """Return `exp(argument)` in Q0. A series around -1/8 covers the last quarter; each higher bit is a factor."""
    quarter = 2 ** (bits - 3 - integer_bits)
    remainder = (argument & (quarter - 1)) - quarter
    x = (remainder << integer_bits) + _fixed(1 / 8, 0, bits)
    square = multiply(x, x, bits)
    cube_and_fourth = multiply(square, x, bits) + halve(multiply(square, square, bits), 2)
    series = x + halve(multiply(cube_and_fourth, _fixed(1 / 3, 0, bits), bits) + square, 1)
    centre = _fixed(math.exp(-1 / 8), 0, bits)
    result = saturate(centre + multiply(series, centre, bits), bits)
    for bit in range(min(integer_bits + 2, 7)):
        scaled = multiply(result, _fixed(math.exp(-(2.0 ** (bit - 2))), 0, bits), bits)
        result = _where((remainder - argument) & (quarter << bit) != 0, scaled, result)
    if integer_bits > 5:
        result = _where(argument < -128 * quarter, 0, result)
    return _where(argument == 0, 2 ** (bits - 1) - 1, result)


def _twice_reciprocal(fraction: Lanes, bits: int) -> Lanes:
    """Return `2 / (1 + fraction)` in Q2, after three Newton steps."""
    half_denominator = (fraction + 2 ** (bits - 1)) >> 1
    estimate = _fixed(48 / 17, 2, bits) + multiply(half_denominator, _fixed(-32 / 17, 2, bits), bits)
    for _ in range(3):
        error = 2 ** (bits - 3) - multiply(half_denominator, estimate, bits)
        estimate = estimate + saturate(multiply(estimate, error, bits) << 2, bits)
    return estimate


def reciprocal_of_one_plus(fraction: Lanes, bits: int = 32) -> Lanes:
    """Return `1 / (1 + fraction)` in Q0, for a fraction in [0, 1)."""
    return saturate(_twice_reciprocal(fraction, bits) << 1, bits)


def reciprocal(values: Lanes) -> tuple[Lanes, Lanes]:
    """Write `1 / values`, for positive integers, as a Q0 multiplier and a right shift."""
    headroom = leading_zeros(values)
    return reciprocal_of_one_plus((values << headroom) - 2**31), 31 - headroom


def logistic(argument: Lanes, integer_bits: int, bits: int) -> Lanes:
    """Return `1 / (1 + exp(-argument))` in Q0."""
    upper = reciprocal_of_one_plus(exp_of_negative(-abs(argument), integer_bits, bits), bits)
    return _where(argument == 0, 2 ** (bits - 2), _where(argument > 0, upper, 2 ** (bits - 1) - 1 - upper))


def tanh(argument: Lanes, integer_bits: int, bits: int) -> Lanes:
    """Return `tanh(argument)` in Q0."""
    twice = _twice_reciprocal(exp_of_negative(-abs(argument), integer_bits + 1, bits), bits)
    upper = saturate((twice - 2 ** (bits - 3)) << 2, bits)
    return _where(argument == 0, 0, _where(argument > 0, upper, -upper))


def inverse_square_root(values: Lanes) -> tuple[Lanes, Lanes]:
    """Write `values ** -0.5` as a Q0 multiplier and a right shift, after five Newton steps. 0 counts as 1."""
    pairs = (leading_zeros(values.clip(1)) - 1) // 2 - 1
    half = halve(((values << 2 * pairs.clip(0)) >> 2 * (-pairs).clip(0)) >> 1, 1)
    estimate = 0 * half + 2**28
    for _ in range(5):
        cube = saturate(multiply(multiply(estimate, estimate), estimate) << 6)
        estimate = saturate((multiply(estimate, _fixed(1.5, 3)) - multiply(half, cube)) << 3)
    multiplier, shift = multiply(estimate, _fixed(0.5**0.5)), 11 - pairs
    return _where(values > 1, multiplier << (-shift).clip(0), 2**31 - 1), _where(values > 1, shift.clip(0), 0)


def logarithm(values: Lanes) -> Lanes:
    """Return `log(values)` in Q5, for Q12 values of at least 1: a power of `sqrt(2)`, and a rational function."""
    root_half, fourth_root = _fixed(0.5**0.5), 2**0.25
    zeros, zeros_after = leading_zeros(values), leading_zeros(multiply(values, root_half)) - 1
    first = saturate(multiply(values << (zeros - 1), root_half) << 1)
    mantissa = first.clip(None, saturate(values << zeros_after))
    exponent = (((12 - zeros) << 25) + 2**23).clip(((12 - zeros_after) << 25) - 2**23)
    mean, gap = (mantissa + _fixed(1 / fourth_root) + 1) >> 1, 2 * (mantissa - _fixed(1 / fourth_root))
    square = multiply(gap, gap)
    numerator = multiply(gap, mantissa) + multiply(multiply(gap, square), _fixed(11 / 240 * fourth_root))
    inner = _fixed(2 / fourth_root - fourth_root) + gap + multiply(square, _fixed(fourth_root / 20))
    inverse = reciprocal_of_one_plus(multiply(mean, inner) + multiply(gap, _fixed(fourth_root / 4)))
    return saturate((multiply(exponent, _fixed(math.log(2))) + multiply(halve(numerator, 6), inverse)) << 1)
