"""float32 arithmetic that rounds after each step as C does, on every device.

XLA may fuse a product into a sum, multiply by a reciprocal in place of a division, or approximate one. So each
step here runs in float64, where it is exact or errs by far too little to matter, and is then rounded to 24 bits.
"""

import dataclasses
from collections.abc import Callable
from typing import Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jacl.arithmetic.values import AWAY, DOWN, EVEN, SATURATION, Rounding

_METHODS = {EVEN: lax.RoundingMethod.TO_NEAREST_EVEN, AWAY: lax.RoundingMethod.AWAY_FROM_ZERO}
_UNROLLED_TERMS = 32


@dataclasses.dataclass(frozen=True)
class Float32:
    """float32 values in float64 lanes. Operands may be integers or float32 too, and broadcast.

    >>> int((Float32.of(jnp.float32(0.65)) / np.float32(0.1)).rounded(AWAY))
    6
    """

    wide: jax.Array

    @classmethod
    def of(cls, values: "Float32Like") -> "Float32":
        """Round integers or floats to float32."""
        if isinstance(values, Float32):
            return values
        with jax.enable_x64(True):
            values = jnp.asarray(np.float32(values) if isinstance(values, float | int) else values)
            is_exact = values.dtype.itemsize < 4 or values.dtype == np.float32
            return cls(values.astype(np.float64) if is_exact else _to_24_bits(values.astype(np.float64)))

    def __add__(self, other: "Float32Like") -> Self:
        return self.step(lax.add, other)

    def __sub__(self, other: "Float32Like") -> Self:
        return self.step(lax.sub, other)

    def __mul__(self, other: "Float32Like") -> Self:
        return self.step(lax.mul, other)

    def __truediv__(self, other: "Float32Like") -> Self:
        # A quotient of two float32 numbers lies at least 2**-49 of itself away from any rounding boundary.
        return self.step(lax.div, other)

    def multiply_add(self, factor: "Float32Like", term: "Float32Like", fused: bool = True) -> Self:
        """Return `self * factor + term`: with one rounding, as a fused instruction does, or else with two."""
        if not fused:
            return self * factor + term
        return self.step(lambda first, second, third: first * second + third, factor, term)

    def exp(self) -> Self:
        return self.step(lax.exp)

    def narrow(self) -> jax.Array:
        """Return the values as a float32 array."""
        with jax.enable_x64(True):
            return self.wide.astype(np.float32)

    def rounded(self, rounding: Rounding) -> jax.Array:
        """Return the nearest int32 values. See `to_integers`."""
        return to_integers(self.narrow(), rounding)

    def step(self, function: Callable[..., jax.Array], *others: "Float32Like") -> Self:
        """Apply a function in float64, and round its result."""
        with jax.enable_x64(True):
            operands = jnp.broadcast_arrays(self.wide, *(self.of(other).wide for other in others))
            return type(self)(_to_24_bits(function(*operands)))


Float32Like: TypeAlias = Float32 | ArrayLike


@jax.jit
def rounded_quotient(a: jax.Array, b: ArrayLike) -> jax.Array:
    """Divide float32 arrays with one rounding. A `Formula` knows this function by its name, as one instruction."""
    return (Float32.of(a) / b).narrow()


@jax.jit
def rounded_multiply_add(a: jax.Array, b: ArrayLike, c: ArrayLike) -> jax.Array:
    """Return `a * b + c` for float32 arrays, with one rounding. A `Formula` knows this function too.

    Pass integers as they are in `a`. On a GPU, XLA would skip the rounding of a conversion in front of this.
    """
    return Float32.of(a).multiply_add(b, c).narrow()


def _to_24_bits(wide: jax.Array) -> jax.Array:
    """Round float64 values to float32's precision. XLA may remove a pair of conversions, but it keeps this step."""
    return lax.reduce_precision(wide, exponent_bits=8, mantissa_bits=23)


def to_integers(values: jax.Array, rounding: Rounding) -> jax.Array:
    """Round a float32 array to int32, saturating at 2**30 so that a zero point can be added. NaN gives 0."""
    bounded = jnp.where(jnp.isnan(values), 0.0, jnp.clip(values, -SATURATION, SATURATION))
    return (lax.floor(bounded) if rounding is DOWN else lax.round(bounded, _METHODS[rounding])).astype(np.int32)


def ordered_sum(terms: jax.Array, start: jax.Array | None = None) -> jax.Array:
    """Add float32 `terms` to `start`, one after the other along their first axis. XLA's own sum takes any order."""
    start = jnp.zeros_like(terms.sum(0)) if start is None else start
    if len(terms) == 0:
        return start
    return lax.scan(lambda total, term: (total + term, None), start, terms, unroll=_UNROLLED_TERMS)[0]
