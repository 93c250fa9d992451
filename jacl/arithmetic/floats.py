"""Conversions between floats and stored integers."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.rounding import spread
from jacl.arithmetic.stage import clamp
from jacl.core import dtypes
from jacl.core.pytree import pytree
from jacl.core.quantization import Quantization, along_axis


@pytree
class Affine:
    """A quantization's scales and zero points as operands that broadcast along its axis."""

    scale: Any
    zero_point: Any

    @classmethod
    def of(cls, quantization: Quantization) -> Self:
        scale = along_axis(quantization.scale, quantization.axis).astype(np.float32)
        return cls(scale, along_axis(quantization.zero_point, quantization.axis).astype(np.int32))


def quantize_values(x: jax.Array, affine: Affine, *, dtype: np.dtype) -> jax.Array:
    """Return `round(x / scale) + zero_point`, saturated: a float32 division with ties away from zero.

    NaN gives the zero point.
    """
    quotient = _divide(x.astype(np.float32), affine.scale)
    quotient = jnp.where(jnp.isnan(quotient), 0.0, jnp.clip(quotient, -(2.0**24), 2.0**24))
    steps = lax.round(quotient, lax.RoundingMethod.AWAY_FROM_ZERO).astype(np.int32)
    return clamp(steps + spread(affine.zero_point, steps), *dtypes.limits(dtype)).astype(dtype)


def dequantize_values(x: jax.Array, affine: Affine) -> jax.Array:
    """Return `scale * (x - zero_point)` in float32."""
    steps = x.astype(np.int32) - spread(affine.zero_point, x)
    return steps.astype(np.float32) * jnp.broadcast_to(affine.scale, x.shape)


def _divide(x: jax.Array, scale: Any) -> jax.Array:
    """Return the correctly rounded float32 quotient.

    XLA's own float32 division is not that: it multiplies by the reciprocal of a constant, and it
    approximates on GPUs. A quotient of two float32 numbers lies at least 2**-49 of itself away from
    any rounding boundary, so the error of a float64 reciprocal and product cannot change the result.
    """
    with jax.enable_x64(True):
        reciprocal = jnp.reciprocal(jnp.asarray(scale).astype(np.float64))
        return (x.astype(np.float64) * jnp.broadcast_to(reciprocal, x.shape)).astype(np.float32)
