"""The fixed-point softmax of LiteRT's reference kernels, for 8-bit values.

The exponential depends only on a value's distance below its row's maximum, so it is tabulated on the
host. The reciprocal of the row's sum takes three Newton steps on the device.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.multipliers import split_multiplier
from jacl.arithmetic.rescale import INT32_MAX, INT32_MIN
from jacl.arithmetic.rounding import high_multiply, rounding_shift
from jacl.arithmetic.stage import clamp
from jacl.core import dtypes
from jacl.core.errors import require

_FRACTION_BITS = 26  # The exponential's argument is Q5.26.
_SUM_INTEGER_BITS = 12  # The sum of the exponentials is Q12.19.


def _fixed(real: float, fraction_bits: int = 31) -> int:
    return round(real * 2**fraction_bits)


def _multiply(first: int, second: int) -> int:
    return (first * second + 2**30) >> 31


def _halve(value: int, times: int) -> int:
    return (value + 2 ** (times - 1) - (value < 0)) >> times


def _exp_of_negative(argument: int) -> int:
    """Return gemmlowp's `exp(argument)`, from Q5.26 to Q0.31.

    A Taylor series around -1/8 covers the last quarter; each higher bit multiplies in a constant.
    """
    if argument == 0:
        return INT32_MAX
    quarters, remainder = divmod(argument, 2 ** (_FRACTION_BITS - 2))
    x = (remainder << (31 - _FRACTION_BITS)) - _fixed(1 / 8)
    square = _multiply(x, x)
    cube_and_fourth = _multiply(square, x) + _halve(_multiply(square, square), 2)
    series = x + _halve(_multiply(cube_and_fourth, _fixed(1 / 3)) + square, 1)
    centre = _fixed(math.exp(-1 / 8))
    result = centre + _multiply(centre, series)
    for bit in range(7):
        if (-quarters - 1) >> bit & 1:
            result = _multiply(result, _fixed(math.exp(-(2.0 ** (bit - 2)))))
    return result


def exponential_table(scale: float, beta: float) -> np.ndarray:
    """Return `exp(-beta * scale * distance)` in Q0.31, for distances from 0 to 255."""
    step = float(np.float32(beta)) * scale
    require(step > 2.0**-_FRACTION_BITS, "beta * scale", step, "the fixed-point softmax needs it above 2**-26")
    multiplier, shift = map(int, split_multiplier(min(step * 2**_FRACTION_BITS, INT32_MAX)))
    reach = min((31 << _FRACTION_BITS) >> -shift, 255)
    table = np.zeros(256, np.int32)
    table[: reach + 1] = [_exp_of_negative(_multiply(-gap << -shift, multiplier)) for gap in range(reach + 1)]
    return table


def fixed_point_softmax(x: jax.Array, table: jax.Array, *, axis: int) -> jax.Array:
    """Return probabilities in steps of 1/256, counted from the smallest value of `x`'s dtype."""
    distances = x.max(axis, keepdims=True).astype(np.int32) - x.astype(np.int32)
    exponentials = _look_up(table, distances)
    total = _saturating_sum(rounding_shift(exponentials, _SUM_INTEGER_BITS), axis)
    headroom = lax.clz(total)
    reciprocal = _reciprocal_of_one_plus((total << headroom) ^ np.int32(INT32_MIN))
    shift = _SUM_INTEGER_BITS - headroom + 31 - 8
    steps = rounding_shift(high_multiply(exponentials, reciprocal), jnp.minimum(shift, 31))
    # From a sum of 512 up, LiteRT aborts on its own shift. Every probability is then below half a step.
    steps = jnp.where(shift > 31, 0, steps)
    low, high = dtypes.limits(x.dtype)
    return clamp(steps + low, low, high).astype(x.dtype)


def _look_up(table: jax.Array, indices: jax.Array) -> jax.Array:
    """Return `table[indices]`, sharded like the indices. On a mesh with explicit axes, a gather must be told."""
    sharding = jax.typeof(indices).sharding
    explicit = sharding if sharding.mesh.explicit_axes else None
    entries = jnp.asarray(table).at[indices]
    return entries.get(mode="promise_in_bounds", wrap_negative_indices=False, out_sharding=explicit)


def _saturating_sum(terms: jax.Array, axis: int) -> jax.Array:
    """Sum Q12.19 terms of at most 1. A sum that may wrap is replaced by 2,048, which gives zeros too."""
    total = terms.sum(axis, keepdims=True, dtype=np.int32)
    if terms.shape[axis] < 2**_SUM_INTEGER_BITS:
        return total
    return jnp.where(terms.sum(axis, keepdims=True, dtype=np.float32) > 2.0**30, 2**30, total)


def _reciprocal_of_one_plus(fraction: jax.Array) -> jax.Array:
    """Return gemmlowp's `1 / (1 + fraction)` in Q0.31, for a fraction in [0, 1)."""
    half_denominator = (fraction >> 1) + 2**30
    estimate = _fixed(48 / 17, 29) + high_multiply(half_denominator, _fixed(-32 / 17, 29))
    for _ in range(3):
        error = 2**29 - high_multiply(half_denominator, estimate)
        estimate = estimate + (high_multiply(estimate, error) << 2)
    return jnp.where(estimate >= 2**30, INT32_MAX, estimate << 1)
