"""Elementary functions of float32 `Value`s, for generated kernels, which can call no math library.

Each states its largest error in units in the last place (ulp), which is that of XLA on a CPU, or less. Infinities,
NaNs and signed zeros follow C. As in XLA on a CPU, a subnormal argument or result may count as zero.

Coefficients start with the constant term. They are minimax fits of the relative error, on the range beside them.
"""

import math

import numpy as np

from jacl.arithmetic.steps.approximation import nearest_whole, polynomial, short_remainder, with_special_powers
from jacl.arithmetic.values import Value

# (e**r - 1 - r) / r**2, for |r| up to log(2) / 2
_EXP = (0.49999997, 0.16666546, 0.041667435, 0.008366273, 0.0013870707)
# (log(1 + f) - f) / f**2, for 1 + f from sqrt(1/2) to sqrt(2)
_LOG = (-0.49999988, 0.33333325, -0.2500161, 0.20002013, -0.1660843, 0.14180596, -0.132475, 0.12914729, -0.0762317)
# erfc(x) * e**(x**2) / t in powers of t = 1 / (x + 3), for x from 0 to 10.1
_ERFC = (0.5644694, 1.6754751, 5.2338514, 6.542516, 82.434044, -194.01218, 881.4718, -820.7115)
# erf(x) / x - 1 in powers of x**2, for |x| up to 1
_ERF = (0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.005187162, -0.0007997853, 7.806903e-05)

# These are evaluated in float64, as in the C library.
# sin(pi * r) / r in powers of r**2, for |r| up to 1/2
_SINE = (3.1415926535, -5.1677127571, 2.5501630675, -0.59924925847, 0.082036407077, -0.0070051261387)
# atan(t) / t in powers of t**2, for t up to 1
_ARCTANGENT = (
    0.99999998477,
    -0.33333073365,
    0.19992619666,
    -0.14203646164,
    0.10640939607,
    -0.075043049695,
    0.042691630451,
    -0.016068691921,
    0.0028499043176,
)
# log2(m) / s in powers of s**2, where s = (m - 1) / (m + 1), for m from sqrt(1/2) to sqrt(2)
_LOG2 = (2.8853900818, 0.96179666079, 0.57708598541, 0.41152958723, 0.34334691425)
# 2**r, for |r| up to 1/2
_EXP2 = (1.0, 0.69314720541, 0.24022646796, 0.055503291834, 0.0096184953123, 0.0013399817006, 0.00015344464294)

_LOG_OF_TWO = 0.6931472, -1.9046542e-09  # As a sum of two float32 numbers.
_OVER_PI = 0.31830988618379064, 3.583247455607534e-17  # As a sum of two float64 numbers.
_OVER_PI_BITS = 0x517CC1B727220A94FE13ABE8FA9A6EE06DB14ACC9E21C820FF28  # 2**208 / pi
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))
_SMALLEST_NORMAL = 2.0**-126


def _reduced(x: Value) -> tuple[Value, Value]:
    """Return the whole `n` and the small `r` for which `x = n * log(2) + r`."""
    n = nearest_whole(x, math.log2(math.e))[0]
    return n, n.multiply_add(-_LOG_OF_TWO[1], n.multiply_add(-_LOG_OF_TWO[0], x))


def exp(x: Value) -> Value:
    """Return `e**x`, within 1 ulp."""
    n, r = _reduced(x.clip(-104, 89))
    return polynomial(r, (1, 1, *_EXP)).times_power_of_two(n)


def _half_expm1(x: Value) -> Value:
    """Return `(e**x - 1) / 2`, for `x` from -18 to 89. The half keeps the power of two finite."""
    n, r = _reduced(x)
    half_power = ((n + (1.5 * 2**23 + 126)).bits << 23).view(np.float32)
    return polynomial(r, _EXP).multiply_add(r * r, r).multiply_add(half_power, half_power - 0.5)


def expm1(x: Value) -> Value:
    """Return `e**x - 1`, within 1.6 ulp."""
    return (abs(x) < 2**-25).select(x, _half_expm1(x.clip(-18, 89)) * 2)


def tanh(x: Value) -> Value:
    """Return the hyperbolic tangent, within 2.7 ulp."""
    half = _half_expm1(abs(x + x).minimum(20))
    return (abs(x) < 2**-13).select(x, (half / (half + 1)).times_sign_of(x))


def logistic(x: Value) -> Value:
    """Return `1 / (1 + e**-x)`, within 2.6 ulp."""
    return 1 / (exp(x.negated()) + 1)


def erfc(x: Value) -> Value:
    """Return `1 - erf(x)`, within 10 ulp."""
    size = abs(x).minimum(10.1)
    negated, t = size.negated(), 1 / (size + 3)
    exponent = negated * size
    n, r = _reduced(exponent)
    r = r + negated.multiply_add(size, exponent.negated())  # What the square lost by rounding.
    tail = polynomial(r, (1, 1, *_EXP)).times_power_of_two(n) * (polynomial(t, _ERFC) * t)
    return (x < 0).select(2 - tail, tail)


def erf(x: Value) -> Value:
    """Return the error function, within 2 ulp."""
    return (abs(x) < 1).select(polynomial(x * x, _ERF).multiply_add(x, x), (1 - erfc(abs(x))).times_sign_of(x))


def sqrt(x: Value) -> Value:
    """Return the square root, correctly rounded."""
    return x.apply("sqrt")


def rsqrt(x: Value) -> Value:
    """Return `x**-0.5`, within 1.5 ulp. These two roundings are LiteRT's, and the same on every CPU."""
    return 1 / sqrt(x)


def _split(x: Value) -> tuple[Value, Value]:
    """Return the whole `n`, and the `m` from sqrt(1/2) to sqrt(2), for which a positive normal `x` is `m * 2**n`."""
    shifted = x.bits - _ROOT_HALF_BITS
    return (shifted >> 23).small_to_float32(), ((shifted & (2**23 - 1)) + _ROOT_HALF_BITS).view(np.float32)


def _or_limit_of_log(x: Value, logarithm: Value) -> Value:
    """Replace a logarithm wherever its argument is not positive, normal and finite."""
    too_small = (x <= -_SMALLEST_NORMAL).select(x.like(math.nan), -math.inf)
    return (x < _SMALLEST_NORMAL).select(too_small, (x < math.inf).select(logarithm, x))


def log(x: Value) -> Value:
    """Return the natural logarithm, within 1 ulp."""
    n, m = _split(x)
    f = m - 1
    small = polynomial(f, _LOG).multiply_add(f * f, n.multiply_add(_LOG_OF_TWO[1], f))
    return _or_limit_of_log(x, n.multiply_add(_LOG_OF_TWO[0], small))


def log1p(x: Value) -> Value:
    """Return `log(1 + x)`, within 1.8 ulp. A correction makes up for the rounding of that sum."""
    total = x + 1
    correction = ((total > 0) & (total < 2**24)).select((x - (total - 1)) / total, 0)
    return x.equals(0).select(x, log(total) + correction)


def sin(x: Value) -> Value:
    """Return the sine, within 0.51 ulp for arguments of any size."""
    return _sine(x, quarter_turn=False)


def cos(x: Value) -> Value:
    """Return the cosine, within 0.51 ulp for arguments of any size."""
    return _sine(x, quarter_turn=True)


def _sine(x: Value, quarter_turn: bool) -> Value:
    """Return `sin(x)`, or `sin(x + pi / 2)`, as the sine of `n + r` half turns for a whole `n` and a small `r`."""
    wide = x.astype(np.float64)

    def of_half_turns(large: Value, factor: float, small: Value, small_factor: float) -> Value:
        """The angle is `large * factor + small * small_factor` half turns."""
        n, total = nearest_whole(large.multiply_add(factor, 0.5), 1) if quarter_turn else nearest_whole(large, factor)
        r = small.multiply_add(small_factor, large.multiply_add(factor, (0.5 if quarter_turn else -0.0) - n))
        return ((polynomial(r * r, _SINE) * r).bits ^ (total.bits << 63)).view(np.float64).astype(np.float32)

    def of_huge() -> Value:
        """Payne and Hanek's reduction: each product with 26 bits of 1 / pi is exact, and sheds its whole turns."""

        def add_product(digit: Value, sums: list[Value]) -> list[Value]:
            product = wide * digit
            product = product - (product * 0.5).apply("roundeven") * 2
            coarse = (product * 2**40).apply("roundeven") * 2**-40  # Sums of these are exact.
            return [sums[0] + coarse, sums[1] + (product - coarse)]

        digits = [math.ldexp(_OVER_PI_BITS >> (208 - end) & (2**26 - 1), -end) for end in range(26, 209, 26)]
        large, small = wide.fold(digits, add_product, [wide.like(0)] * 2)
        return of_half_turns(large, 1, small, 1)

    return (abs(x) > 2**40).select_rarely(of_huge, of_half_turns(wide, _OVER_PI[0], wide, _OVER_PI[1]))


def atan2(y: Value, x: Value) -> Value:
    """Return the angle of the point `(x, y)`, within 0.8 ulp."""
    is_steep = abs(y) > abs(x)
    shorter, longer = is_steep.select(abs(x), abs(y)), is_steep.select(abs(y), abs(x))
    quotient = shorter.astype(np.float64) / longer.astype(np.float64)
    slope = shorter.equals(longer).select((longer > 0).astype(np.float64), quotient)  # For zeros and infinities.
    angle = polynomial(slope * slope, _ARCTANGENT) * slope
    angle = is_steep.select(math.pi / 2 - angle, angle)
    return (x.bits < 0).select(math.pi - angle, angle).astype(np.float32).times_sign_of(y)


def power(x: Value, y: Value) -> Value:
    """Return `x**y`, within 0.55 ulp."""
    size = abs(x)
    n, m = _split(size)
    s = (m - 1).astype(np.float64) / (m.astype(np.float64) + 1)
    logarithm = polynomial(s * s, _LOG2).multiply_add(s, _or_limit_of_log(size, n).astype(np.float64))
    exponent = (logarithm * y.astype(np.float64)).clip(-160, 130)
    n = exponent.apply("roundeven")
    result = polynomial(exponent - n, _EXP2).astype(np.float32).times_power_of_two(n.astype(np.float32))
    return with_special_powers(x, y, result)


def remainder(x: Value, y: Value) -> Value:
    """Return C's `fmod`, which is exact and has the sign of `x`."""
    size, divisor = abs(x), abs(y)

    def of_huge_quotient() -> Value:
        """Long division in float64, 40 bits at a time."""
        rest = size.astype(np.float64)
        for shift in range(240, -1, -40):
            rest = short_remainder(rest, divisor.astype(np.float64) * 2.0**shift)
        return rest.astype(np.float32)

    rest = (size >= divisor * 2**23).select_rarely(of_huge_quotient, short_remainder(size, divisor))
    return (size < divisor).select(x, rest.times_sign_of(x))
