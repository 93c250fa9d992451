"""Copies of a caller's NumPy arrays. JAX may read one after a call has returned, when it may be filled again."""

from typing import Any

import jax
import numpy as np

from jacl.core.quantization import QuantizedArray

_LEAST_ALIGNED_BYTES = 2**16  # A smaller array is copied twice in less time.


def snapshot(argument: Any) -> Any:
    """Return an array, or a group of arrays, with a copy of each that is in NumPy's memory."""
    if isinstance(argument, np.ndarray):
        return argument.copy() if argument.nbytes < _LEAST_ALIGNED_BYTES else _aligned_copy(argument)
    return jax.tree.map(snapshot, argument) if isinstance(argument, QuantizedArray | tuple | list) else argument


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    """On a CPU, JAX would copy an array once more unless it starts at a multiple of 64 bytes."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy: np.ndarray = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % 64)
    copy[...] = array
    return copy
