"""LiteRT's integer normalizations, which multiply by a fixed-point inverse square root."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jacl.arithmetic.array_values import ArrayValue
from jacl.arithmetic.steps import gemmlowp
from jacl.core import dtypes


def divide_by_norm(x: jax.Array, zero_point: jax.Array, *, axis: int) -> jax.Array:
    """Divide 8-bit values by their L2 norm along an axis. The result has scale 1/128 and a central zero point."""
    steps = x.astype(np.int32) - zero_point
    squares = (steps * steps).sum(axis, np.int32, keepdims=True)
    multiplier, shift = gemmlowp.inverse_square_root(ArrayValue(squares).astype(np.int64))
    wide = ArrayValue(steps).astype(np.int64)
    if x.dtype == dtypes.UINT8:
        result = gemmlowp.shift_and_multiply(wide << 7, multiplier, shift)
    else:
        result = gemmlowp.shift_and_multiply(wide, multiplier, shift - 7)
    return (gemmlowp.saturate(result, 8) + (dtypes.limits(x.dtype)[0] + 128)).astype(x.dtype).array


def layer_norm(
    gate: jax.Array, weights: jax.Array, bias: ArrayLike, smallest_variance: int, ties_up: bool
) -> jax.Array:
    """Normalize int16 values along their last axis, and return `(normalized * weights + bias) / 1024` as int32.

    Normalized values have 10 fraction bits. The mean square is scaled by `2**20 // length`, as in the runtimes.
    """
    length = gate.shape[-1]
    with jax.enable_x64(True):
        wide = gate.astype(np.int64)
        mean = lax.div(wide.sum(-1, keepdims=True) * 1024, np.int64(length))
        variance = lax.div((wide * wide).sum(-1, keepdims=True) * (2**20 // length) - mean * mean, np.int64(2**20))
        variance = jnp.where(variance < 1, jnp.asarray(smallest_variance).astype(np.int64), variance)
        inverse = gemmlowp.inverse_square_root(ArrayValue(variance))
        normalized = gemmlowp.shift_and_multiply(ArrayValue(1024 * wide - mean), *inverse).array
        scaled = normalized.astype(np.int32) * jnp.broadcast_to(weights, gate.shape).astype(np.int32)
        total = (scaled + jnp.broadcast_to(bias, gate.shape)).astype(np.int64)
        return ((total + 512) >> 10 if ties_up else gemmlowp.halve(total, 10)).astype(np.int32)
