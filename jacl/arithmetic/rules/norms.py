"""LiteRT's integer normalizations, which multiply by a fixed-point inverse square root."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial
from jax.typing import ArrayLike

from jacl.arithmetic.array_values import ArrayValue, load
from jacl.arithmetic.parameters import Parameter
from jacl.arithmetic.steps import gemmlowp
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static


@pytree
class DivideByNorm:
    """Divides 8-bit values by their L2 norm along an axis. The result has scale 1/128 and a central zero point."""

    zero_point: Parameter
    dtype: np.dtype = static()

    def steps(self, stored: Value) -> Value:
        return stored.astype(np.int32) - self.zero_point

    def divider(self, squares: Value) -> Partial:
        """Return the function from a line's steps to its results. Its arguments so far are what the line shares."""
        multiplier, shift = (part.astype(np.int32) for part in gemmlowp.inverse_square_root(squares.astype(np.int64)))
        left, right = (
            (shift.like(7), shift) if self.dtype == dtypes.UINT8 else ((7 - shift).clip(0), (shift - 7).clip(0))
        )
        return Partial(functools.partial(_divide, middle=dtypes.limits(self.dtype)[0] + 128), left, multiplier, right)


def _divide(left: Value, multiplier: Value, right: Value, steps: Value, *, middle: int) -> Value:
    return gemmlowp.saturate((steps << left).high_multiply(multiplier).rounding_shift(right), 8) + middle


def divide_by_norm(x: jax.Array, rule: DivideByNorm, *, axis: int) -> jax.Array:
    loaded = load(rule)
    steps = loaded.steps(ArrayValue(x))
    squares = (steps * steps).array.sum(axis, np.int32, keepdims=True)
    return loaded.divider(ArrayValue(squares))(steps).array.astype(x.dtype)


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
