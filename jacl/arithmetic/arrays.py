"""Names for the kinds of array that rules are derived from and made of."""

from typing import TypeAlias

import jax
import numpy as np
from numpy.typing import ArrayLike

Operand: TypeAlias = np.ndarray | jax.Array
"""A NumPy array while a call is planned, and a JAX array inside the compiled function."""

Reals: TypeAlias = float | np.floating | np.ndarray
"""A real number on the host, or one for each channel."""

Integers: TypeAlias = int | np.integer | np.ndarray
"""An integer on the host, or one for each channel."""

FloatType: TypeAlias = type[np.float32] | type[np.float64]
"""The precision in which a runtime computes a multiplier or a table."""


def as_int32(values: ArrayLike) -> np.ndarray:
    """Return host values as an int32 array. Values that do not fit wrap."""
    return np.asarray(values).astype(np.int32)
