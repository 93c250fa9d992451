"""The elementary functions of float64 `Value`s, for kernels that compute on vectors.

Each states its largest error in units in the last place (ulp). Infinities, NaNs and signed zeros follow C. Subnormal
numbers are read and written through their bits, so they are right in threads that flush them to zero, as XLA's do.

Where float64 is too short, a number is a double-double: the unrounded sum of a `high` and a much smaller `low` part.
Coefficients start with the constant term. They interpolate at Chebyshev's nodes, on the range beside them.
"""

import math

import numpy as np

from jacl.arithmetic.steps.approximation import nearest_whole, polynomial, short_remainder, with_special_powers
from jacl.arithmetic.values import Value

DoubleDouble = tuple[Value, Value]

# (sin(r) / r - 1) / r**2 in powers of r**2, for |r| up to pi / 4
_SINE = (
    -0.16666666666666666,
    0.008333333333333331,
    -0.00019841269841265052,
    2.755731921932962e-06,
    -2.5052106229132e-08,
    1.6058531093590345e-10,
    -7.586666154587021e-13,
)
# (cos(r) - 1 + r**2 / 2) / r**4 in powers of r**2, on the same range
_COSINE = (
    0.041666666666666664,
    -0.0013888888888887393,
    2.480158729875989e-05,
    -2.755731726872324e-07,
    2.087614564194615e-09,
    -1.1382587303030316e-11,
)
# (log(m) - 2 * s - 2 * s**3 / 3) / s**5 in powers of s**2, where s = (m - 1) / (m + 1), for m from sqrt(1/2) to sqrt(2)
_LOG = (
    0.4,
    0.28571428571429364,
    0.22222222221655943,
    0.18181818335379513,
    0.15384594963938195,
    0.1333480461663032,
    0.11706238407256059,
    0.11723157001232948,
)
# (e**r - 1 - r) / r**2, for |r| up to log(2) / 2
_EXP = (
    0.5,
    0.1666666666666667,
    0.04166666666666667,
    0.008333333333326136,
    0.0013888888888883666,
    0.0001984126987481881,
    2.4801587325769872e-05,
    2.7557255402509297e-06,
    2.7557273405637173e-07,
    2.510521604623924e-08,
    2.0914774745970658e-09,
)
# (atan(t) / t - 1) / t**2 in powers of t**2, for |t| up to 1/2
_ARCTANGENT = (
    -0.3333333333333333,
    0.19999999999999488,
    -0.14285714285599188,
    0.11111111100917376,
    -0.09090908620322523,
    0.07692294712540283,
    -0.06666435677235936,
    0.058795784295823265,
    -0.052400995079941365,
    0.04628024868567895,
    -0.03806653672051701,
    0.025006503566407295,
    -0.009215792047037354,
)

# Each of these is the sum of its parts.
_HALF_PI = 1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33
_LOG_OF_TWO = 0.6931471805599453, 2.3190468138462996e-17
_TWO_THIRDS = 0.6666666666666666, 3.700743415417188e-17
# The digits of 2 / pi after the point, in base 2**52.
_TWO_OVER_PI = (
    0xA2F9836E4E441,
    0x529FC2757D1F5,
    0x34DDC0DB62959,
    0x93C439041FE51,
    0x63ABDEBBC561B,
    0x7246E3A424DD2,
    0xE006492EEA09D,
    0x1921CFE1DEB1C,
    0xB129A73EE8823,
    0x5F52EBB4484E9,
    0x9C7026B45F7E4,
    0x13991D6398353,
    0x39F49C845F8BB,
    0xDF9283B1FF897,
    0xFFDE05980FEF2,
    0xF118B5A0A6D1F,
    0x6D367ECF27CB0,
    0x9B74F463F669E,
    0x5FEA2D7527BAC,
    0x7EBE5F17B3D07,
    0x39F78A5292EA6,
    0xBFB5FB11F8D5D,
    0x0856033046FC7,
)

_SMALLEST_NORMAL = 2.0**-1022
_EXPONENT_UNIT = 2**52  # Also the bits of the smallest normal number.
_ONE_BITS, _ROOT_HALF_BITS, _UNIT_BITS = np.array([1, 0.5**0.5, _EXPONENT_UNIT]).view(np.int64).tolist()
_QUOTIENT_BITS = 50  # What one step of a long division takes.


def _ordered_sum(larger: Value, smaller: Value) -> DoubleDouble:
    """Add exactly, if the first term is zero or has the larger exponent. This is Dekker's Fast2Sum."""
    high = larger + smaller
    return high, (larger - high) + smaller


def _sum(a: Value, b: Value) -> DoubleDouble:
    """Add any two terms exactly. This is Knuth's 2Sum."""
    high = a + b
    part_of_b = high - a
    return high, (a - (high - part_of_b)) + (b - part_of_b)


def _product(a: Value, b: Value | float) -> DoubleDouble:
    high = a * b
    return high, a.multiply_add(b, high.negated())


def _quotient(dividend: Value, divisor: DoubleDouble) -> DoubleDouble:
    reciprocal = 1 / divisor[0]
    high = dividend * reciprocal
    negated = high.negated()
    return high, negated.multiply_add(divisor[1], negated.multiply_add(divisor[0], dividend)) * reciprocal


def _is_zero(x: Value) -> Value:
    return abs(x).bits.equals(0)


def _split(size: Value) -> tuple[Value, Value]:
    """Return the whole `n`, and the `m` from sqrt(1/2) to sqrt(2), for which a positive finite `size` is `m * 2**n`."""
    is_subnormal = size < _SMALLEST_NORMAL
    normal = is_subnormal.select((size.bits | _ONE_BITS).view(np.float64) - 1, size)
    shifted = (normal.bits + (_ONE_BITS - _ROOT_HALF_BITS)).view(np.uint64)
    biased = ((shifted >> 52) | _UNIT_BITS).view(np.float64) - _EXPONENT_UNIT  # AVX2 cannot convert int64.
    m = ((shifted & (_EXPONENT_UNIT - 1)) + _ROOT_HALF_BITS).view(np.float64)
    return biased - is_subnormal.select(size.like(1023 + 1022), 1023), m


def _power_of_two(n: Value) -> Value:
    """Return `2**n`, for a whole `n` from -1022 to 1023."""
    return ((n + (_EXPONENT_UNIT + 1023)).bits << 52).view(np.float64)


def _scaled(m: Value, n: Value) -> Value:
    """Return `m * 2**n` for a whole `n` of up to 2044 in size, and an `m` that is 0 or from 2**-100 to 4."""
    half = (n * 0.5).apply("floor")
    result = m * _power_of_two(half) * _power_of_two(n - half)

    def subnormal() -> Value:
        return (m.multiply_add(_power_of_two(n + 1022), 1).bits - _ONE_BITS).view(np.float64)

    return (result < _SMALLEST_NORMAL).select_rarely(subnormal, result)


def exp(x: Value) -> Value:
    """Return `e**x`, within 0.9 ulp."""
    return _exponential(x, x.like(0))


def sin(x: Value) -> Value:
    """Return the sine, within 0.8 ulp for arguments of any size."""
    return (abs(x) < 2**-27).select(x, _sine(x, 0))


def cos(x: Value) -> Value:
    """Return the cosine, within 0.8 ulp for arguments of any size."""
    return _sine(x, 1)


def _sine(x: Value, quarter_turns: int) -> Value:
    """Return `sin(x + quarter_turns * pi / 2)`."""

    def of_reduced(quadrant: Value, r: Value, low: Value) -> Value:
        quadrant, square = quadrant + quarter_turns, r * r
        minus_half = r * -0.5
        near_cosine = minus_half.multiply_add(r, 1)
        lost = minus_half.multiply_add(r, 1 - near_cosine) - r * low
        cosine = near_cosine + polynomial(square, _COSINE).multiply_add(square * square, lost)
        sine = r + polynomial(square, _SINE).multiply_add(square * r, low * near_cosine)
        return (quadrant & 1).equals(0).select(sine, cosine).times_sign_of(quadrant << 62)

    return (abs(x) > 2**40).select_rarely(lambda: of_reduced(*_reduce_huge(x)), of_reduced(*_reduce(x)))


def _reduce(x: Value) -> tuple[Value, Value, Value]:
    """Return an integer whose last bits count an angle's quarter turns, and the rest. This is Cody and Waite's way."""
    n, total = nearest_whole(x, 2 / math.pi)
    second, lost = _product(n, -_HALF_PI[1])
    high, low = _sum(n.multiply_add(-_HALF_PI[0], x), second)
    return total.bits, high, low + n.multiply_add(-_HALF_PI[2], lost)


def _reduce_huge(x: Value) -> tuple[Value, Value, Value]:
    """Do as `_reduce` in Payne and Hanek's way: the exact product with each digit of 2 / pi sheds its whole turns."""

    def add_product(digit: Value, carry: list[Value]) -> list[Value]:
        shifted, coarse, middle, fine = carry[0] * 2.0**-52, *carry[1:]
        for term in _product(shifted, digit):
            term = (term * 0.25).apply("roundeven").multiply_add(-4, term)
            first = nearest_whole(term, 2.0**44)[0] * 2.0**-44  # Sums of these two are exact.
            second = nearest_whole(term - first, 2.0**88)[0] * 2.0**-88
            coarse, middle, fine = coarse + first, middle + second, fine + (term - first - second)
        return [shifted, coarse, middle, fine]

    _, coarse, middle, fine = x.fold(_TWO_OVER_PI, add_product, [x, *[x.like(0)] * 3])
    n, total = nearest_whole(coarse, 1)
    turns, rest = _sum(coarse - n, middle)
    high, low = _product(turns, _HALF_PI[0])
    return total.bits, high, turns.multiply_add(_HALF_PI[1], (rest + fine).multiply_add(_HALF_PI[0], low))


def _logarithm(size: Value) -> DoubleDouble:
    """Return the logarithm of a positive finite number, to about 64 bits."""
    n, m = _split(size)
    s, s_low = _quotient(m - 1, _ordered_sum(m.like(2), m - 1))
    square, square_low = _product(s, s)
    cube, cube_low = _product(square, s)
    factor, factor_low = _ordered_sum(s.like(_TWO_THIRDS[0]), polynomial(square, _LOG) * square)
    tail, low = _product(cube, factor)
    low = square_low.multiply_add(s, cube_low).multiply_add(factor, cube.multiply_add(factor_low + _TWO_THIRDS[1], low))
    low = s_low.multiply_add(polynomial(square, (2, 2, 2)), low)  # The slope is 2 / (1 - s**2).
    of_mantissa, first_lost = _ordered_sum(s + s, tail)
    of_exponent, second_lost = _product(n, _LOG_OF_TWO[0])
    high, third_lost = _ordered_sum(of_exponent, of_mantissa)
    return high, n.multiply_add(_LOG_OF_TWO[1], second_lost) + third_lost + (first_lost + low)


def _or_limit_of_log(size: Value, logarithm: Value) -> Value:
    return _is_zero(size).select(-math.inf, (size < math.inf).select(logarithm, size))


def log(x: Value) -> Value:
    """Return the natural logarithm, within 0.51 ulp."""
    high, low = _logarithm(abs(x))
    return ((x.bits < 0) & ~_is_zero(x)).select(math.nan, _or_limit_of_log(abs(x), high + low))


def _exponential(high: Value, low: Value) -> Value:
    """Return `e**(high + low)`. `low` may be anything if the result is 0 or infinite."""
    high, low = high.clip(-750, 750), (abs(high) < 750).select(low, 0)
    n = nearest_whole(high, 1 / _LOG_OF_TWO[0])[0]
    r, low = _ordered_sum(n.multiply_add(-_LOG_OF_TWO[0], high), n.multiply_add(-_LOG_OF_TWO[1], low))
    linear, lost = _ordered_sum(r.like(1), r)
    return _scaled(linear + polynomial(r, _EXP).multiply_add(r * r, low.multiply_add(linear, lost)), n)


def _not_subnormal(x: Value) -> Value:
    """Replace a subnormal number by a tiny normal one, which comparisons do not take for zero."""
    return ((abs(x) < _SMALLEST_NORMAL) & ~_is_zero(x)).select((x.bits | _EXPONENT_UNIT).view(np.float64), x)


def power(x: Value, y: Value) -> Value:
    """Return `x**y`, within 0.9 ulp."""
    (high, low), y = _logarithm(abs(x)), _not_subnormal(y)
    exponent, lost = _product(_or_limit_of_log(abs(x), high), y)
    return with_special_powers(_not_subnormal(x), y, _exponential(exponent, low.multiply_add(y, lost)))


def atan2(y: Value, x: Value) -> Value:
    """Return the angle of the point `(x, y)`, within 0.9 ulp."""
    is_steep, is_left = abs(y).bits > abs(x).bits, x.bits < 0
    shorter, longer = is_steep.select(abs(x), abs(y)), is_steep.select(abs(y), abs(x))
    (short_exponent, rise), (long_exponent, run) = _split(shorter), _split(longer)
    is_flat = _is_zero(shorter) | (longer.equals(math.inf) & (shorter < math.inf))
    exponent = is_flat.select(-2000, (short_exponent - long_exponent).maximum(-2000))
    bounded = exponent.maximum(-80)  # A smaller slope is its own arctangent, and is lost in any sum with pi / 2.
    angle = _angle(rise * _power_of_two(bounded), run, is_steep, is_left)
    angle = _scaled(angle, (is_steep | is_left).select(0, exponent - bounded))
    return longer.equals(longer).select(angle.times_sign_of(y), longer)


def _angle(rise: Value, run: Value, is_steep: Value, is_left: Value) -> Value:
    """Return `atan(rise / run)` for a slope of up to 1, mirrored at the diagonal and at the vertical as asked."""
    is_diagonal = rise + rise > run
    divisor = _ordered_sum(run, is_diagonal.select(rise, 0))
    dividend = is_diagonal.select(rise - run, rise)
    t, low = _quotient((is_steep ^ is_left).select(dividend.negated(), dividend), divisor)
    quarter_turns = is_diagonal.select(0.5, is_steep.select(run.like(1), 0))
    quarter_turns = is_left.select(2 - quarter_turns, quarter_turns)
    high, lost = _ordered_sum(quarter_turns * _HALF_PI[0], t)  # That product is exact.
    square = t * t
    low = low.multiply_add(polynomial(square, (1, -1, 0.8)), quarter_turns.multiply_add(_HALF_PI[1], lost))
    return high + polynomial(square, _ARCTANGENT).multiply_add(square * t, low)


def remainder(x: Value, y: Value) -> Value:
    """Return C's `fmod`, which is exact and has the sign of `x`."""
    size, divisor = abs(x), abs(y)
    is_defined = (size < math.inf) & y.equals(y) & ~_is_zero(y)
    is_hard = (size >= divisor * 2.0**_QUOTIENT_BITS) | (divisor < _SMALLEST_NORMAL * 2**52)
    rest = (is_defined & is_hard).select_rarely(lambda: _long_remainder(size, divisor), short_remainder(size, divisor))
    return is_defined.select((size.bits < divisor.bits).select(x, rest.times_sign_of(x)), math.nan)


def _long_remainder(size: Value, divisor: Value) -> Value:
    """Divide the mantissas, and bring down zeros until the exponents meet. `size` is at least `divisor`."""
    (exponent, mantissa), (last_exponent, modulus) = _split(size), _split(divisor)

    def bring_down(most: Value, carry: list[Value]) -> list[Value]:
        rest, zeros = carry[0], carry[1].minimum(most)
        return [short_remainder(rest * _power_of_two(zeros), modulus), carry[1] - zeros]

    steps = [_QUOTIENT_BITS] * math.ceil((1024 + 1074) / _QUOTIENT_BITS)
    rest = size.fold(steps, bring_down, [mantissa, exponent - last_exponent])[0]
    return rest.equals(0).select(0, _scaled(rest, last_exponent))


def refined_root(x: Value, estimate: Value) -> tuple[Value, Value]:
    """Return the square root, from 14 bits of its reciprocal, and where that is known to be correctly rounded.

    Goldschmidt's steps and a last Newton step give the root. Tuckerman's test then proves it, whatever the estimate.
    For a zero, the estimate must be positive and finite.
    """
    root, half = x * estimate, estimate * 0.5
    for _ in range(2):
        error = root.negated().multiply_add(half, 0.5)
        root, half = root.multiply_add(error, root), half.multiply_add(error, half)
    root = root.negated().multiply_add(root, x).multiply_add(half, root)
    gap_below = ((root.bits - 1) & -_EXPONENT_UNIT).view(np.float64) * 2.0**-52
    return root, (abs(root.negated().multiply_add(root, x)) < root * gap_below) | x.equals(0)
