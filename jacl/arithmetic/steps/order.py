"""Integer keys that order as floats do. Comparing those needs no case for NaN, and no widening of half floats.

Integers are their own keys.
"""

from typing import TypeVar

import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.values import Value

_Values = TypeVar("_Values", bound=Value)


def key_dtype(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.kind in "iu" else np.dtype(f"i{dtype.itemsize}")


def rank(values: _Values, nan_is_largest: bool) -> _Values:
    """Return keys on which both zeros tie, and so do all NaNs."""
    if not values.is_float:
        return values
    bits = values.view(key_dtype(values.dtype))
    limits, infinity = np.iinfo(bits.dtype), int(np.asarray(np.inf, values.dtype).view(bits.dtype))
    magnitude = bits & limits.max
    signed = (bits < 0).select(-magnitude, magnitude)
    return (magnitude > infinity).select(limits.max if nan_is_largest else limits.min, signed)


def to_key(values: _Values, largest: bool) -> _Values:
    """Return keys that `from_key` inverts. -0 lies below 0, and NaNs lie past the `largest` or the smallest number."""
    if not values.is_float:
        return values
    return _in_sign_order(values.view(key_dtype(values.dtype))) + _rotation(values.dtype, largest)


def from_key(keys: _Values, dtype: np.dtype, largest: bool) -> _Values:
    return keys if dtype.kind in "iu" else _in_sign_order(keys - _rotation(dtype, largest)).view(dtype)


def _in_sign_order(bits: _Values) -> _Values:
    """Reverse the order of the negative numbers. This is its own inverse."""
    return bits ^ ((bits >> (8 * bits.dtype.itemsize - 1)) & np.iinfo(bits.dtype).max)


def _rotation(dtype: np.dtype, largest: bool) -> int:
    """Return the term that wraps the NaNs of one sign around to those of the other."""
    nans_of_a_sign = 2 ** int(jnp.finfo(dtype).nmant) - 1
    return -nans_of_a_sign if largest else nans_of_a_sign
