"""Arithmetic on plain integers, which saturates or wraps, and whole quotients of floats."""

import math
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.steps.float32 import rounded_multiply_add, rounded_quotient
from jacl.core import dtypes


def _or_zero(divide: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    return lambda a, b: jnp.where(b == 0, jnp.zeros_like(a), divide(a, jnp.where(b == 0, jnp.ones_like(b), b)))


def _squared_difference(a: jax.Array, b: jax.Array) -> jax.Array:
    return lax.square(lax.max(a, b) - lax.min(a, b))


_OPERATIONS: Mapping[str, Callable[[jax.Array, jax.Array], jax.Array]] = {
    "add": lax.add,
    "subtract": lax.sub,
    "multiply": lax.mul,
    "divide": _or_zero(lax.div),
    "floor_divide": _or_zero(jnp.floor_divide),
    "minimum": lax.min,
    "maximum": lax.max,
    "squared_difference": _squared_difference,
    "power": lambda a, b: jnp.where(b < 0, jnp.zeros_like(a), jnp.power(a, jnp.maximum(b, 0))),
}


def _saturating(name: str, a: jax.Array, b: jax.Array) -> jax.Array:
    """Apply any operation but a product in the operands' own dtype, by limiting them so that nothing overflows."""
    low, high = map(a.dtype.type, dtypes.limits(a.dtype))
    if name == "squared_difference":
        distance = (lax.max(a, b) - lax.min(a, b)).astype(f"u{a.dtype.itemsize}")
        return jnp.where(distance > distance.dtype.type(math.isqrt(high)), high, _squared_difference(a, b))
    if name == "add":
        a = jnp.clip(a, low - jnp.minimum(b, 0), high - jnp.maximum(b, 0))
    elif name == "subtract":
        a = jnp.clip(a, low + jnp.maximum(b, 0), high + jnp.minimum(b, 0))
    elif low < 0:
        a = jnp.where(b == -1, jnp.maximum(a, -high), a)
    return _OPERATIONS[name](a, b)


def combine(a: jax.Array, b: jax.Array, *, name: str, dtype: np.dtype, saturate: bool, scale: float) -> jax.Array:
    """Apply an operation, and store its result as `dtype`, which holds both operands.

    A product of up to 32 bits may be scaled: by `2**-n`, which truncates towards zero, or by 1/255, which gives
    `trunc(product / 255 + 0.5)` in float32.
    """
    if not saturate and scale == 1:
        return _OPERATIONS[name](a.astype(dtype), b.astype(dtype))
    if name != "multiply":
        return _saturating(name, a.astype(dtype), b.astype(dtype))
    common = np.promote_types(a.dtype, b.dtype)
    wide = np.dtype(f"{common.kind}{2 * common.itemsize}")
    with jax.enable_x64(True):
        product = a.astype(wide) * b.astype(wide)
        if (1 / scale) % 2 == 0:
            product = (product + (product < 0).astype(wide) * (round(1 / scale) - 1)) >> round(-math.log2(scale))
        elif scale != 1:
            product = rounded_multiply_add(product, np.float32(scale), np.float32(0.5)).astype(wide)
        return narrow(product, dtype, saturate)


def floor_divide_floats(a: jax.Array, b: jax.Array) -> jax.Array:
    """Return `floor(a / b)`. The division is correctly rounded, so that a whole quotient stays whole."""
    quotient = a / lax.optimization_barrier(b) if a.dtype == dtypes.FLOAT64 else rounded_quotient(a, b)
    return jnp.floor(lax.stop_gradient(quotient))


def truncated_mean(x: jax.Array, axes: tuple[int, ...], keepdims: bool) -> jax.Array:
    """Return the mean of integers, summed in int64 and truncated towards zero."""
    with jax.enable_x64(True):
        total = jnp.sum(x, axes, np.int64, keepdims=keepdims)
        return lax.div(total, jnp.full_like(total, math.prod(x.shape[axis] for axis in axes))).astype(x.dtype)


def bounds_within(low: float, high: float, dtype: np.dtype) -> tuple[int, int]:
    """Return the smallest and the largest integer of `dtype` in the real interval from `low` to `high`."""
    smallest, largest = dtypes.limits(dtype)
    return math.ceil(min(max(low, smallest), largest)), math.floor(max(min(high, largest), smallest))


def narrow(values: jax.Array, dtype: np.dtype, saturate: bool) -> jax.Array:
    """Convert integers to another integer dtype."""
    if saturate:
        (low, high), (own_low, own_high) = dtypes.limits(dtype), dtypes.limits(values.dtype)
        values = jnp.clip(values, values.dtype.type(max(low, own_low)), values.dtype.type(min(high, own_high)))
    return values.astype(dtype)
