"""Functions of one float32 array in TFLite's operators. Each keeps its relative accuracy from tiny to huge values."""

import math

import jax.numpy as jnp
import numpy as np

from jacl.graph.rewrites.expression import Expression
from jacl.ops.elementwise import binary, logic, plain, unary
from jacl.ops.quantization.bitcast import bitcast

# The argument of the logistic function in GELU's tanh form is `x * (first + second * x**2)`.
GELU_GATE = (math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi))
# A weighted least-squares fit of `atanh(erf(x)) / x` in powers of `x**2`, up to x = 4. The relative error is 1e-7.
_ERF = (1.12837927, 0.102769054, -1.91823531e-4, -6.1979351e-4, 8.76416822e-5, -5.66937034e-6, 1.41915421e-7)
# The same for `log(erfc(x) / t) + x**2` in powers of `t - 1/2`, with `t = 2 / (2 + x)`, up to x = 10.5. It is 4e-6.
_ERFC = (-0.671794157, 1.34528094, 0.189370632, -0.374702666, -0.157364695, 0.272020789, 0.102152478, -0.206895192)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


def erf(x: Expression) -> Expression:
    bounded = x.clamp(-4, 4)
    return (bounded * (bounded * bounded).polynomial(_ERF)).activate("tanh")


def erfc(x: Expression) -> Expression:
    size = abs(x)
    t = x.like(2) / (size + 2)
    tail = t * ((t - 0.5).polynomial(_ERFC) - size * size).apply(unary.exp)
    return (x.like(2) - tail).where(x < 0, tail)


def expm1(x: Expression) -> Expression:
    return (x * 0.5).activate("tanh") * (x.apply(unary.exp) + 1)


def log1p(x: Expression) -> Expression:
    """Near zero, where `1 + x` loses digits, this is the series of `2 * atanh(x / (2 + x))`."""
    ratio = x / (x + 2)
    series = ratio * (ratio * ratio).polynomial((2, 2 / 3, 2 / 5))
    return series.where(abs(x) < 0.2, (x + 1).apply(unary.log))


def softplus(x: Expression) -> Expression:
    return x.activate("relu") + log1p((abs(x) * -1).apply(unary.exp))


def gelu(x: Expression) -> Expression:
    return x * 0.5 * erfc(x * -math.sqrt(0.5))


def gelu_tanh(x: Expression) -> Expression:
    return x * (x * (x * x).polynomial(GELU_GATE)).activate("logistic")


def hard_swish(x: Expression) -> Expression:
    return x * (x.apply(binary.add, 3, activation="relu6") * (1 / 6))


def nearest_away_from_zero(x: Expression) -> Expression:
    """Round to a whole number, with ties away from zero. Adding a half first would itself round."""
    size = abs(x)
    whole = size.apply(unary.floor)
    nearest = whole.where(size - whole < 0.5, whole + 1)
    return (nearest * -1).where(x < 0, nearest)


def sort_key(x: Expression) -> Expression:
    bits = x.apply(bitcast, dtype=np.int32)
    return bits.apply(logic.bitwise_xor, np.iinfo(np.int32).max).where(bits < 0, bits)


def round_floats(x: Expression, to: np.dtype) -> Expression:
    """Divide by the power of two below each value, round the mantissa, and multiply again."""
    limits, shift = jnp.finfo(to), 2**_MANTISSA_BITS
    exponent = abs(x).apply(bitcast, dtype=np.int32).apply(plain.shift_right, _MANTISSA_BITS)
    exponent = exponent.clamp(limits.minexp + _EXPONENT_BIAS, 2 * _EXPONENT_BIAS)
    unit = exponent.apply(binary.multiply, shift, overflow="wrap").apply(bitcast, dtype=np.float32)
    rounded = (x / unit * 2.0**limits.nmant).apply(unary.round) * 2.0**-limits.nmant * unit
    # What a value beyond the range becomes depends on the dtype: an infinity, NaN or the largest value.
    below, above = np.array([-np.inf, np.inf], np.float32).astype(to).astype(np.float32)
    return x.like(below).where(x < 0, above).where(x.like(float(limits.max)) < abs(rounded), rounded)
