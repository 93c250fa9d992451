"""The float32 functions with which the host fills tables.

LiteRT and tflite-micro call the C library of the machine that they run on, and such libraries differ in the last bit.
That bit moves a table's entry now and then, so their x86 profiles call the same functions. NumPy's own would not do.
"""

import ctypes
import math
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jacl.arithmetic.steps.neon import multiply_add

_Function = Callable[[np.ndarray], np.ndarray]


class MathLibrary(NamedTuple):
    """Functions from float32 arrays to float32 arrays, and what the compiler makes of `a * b + c`."""

    cos: _Function
    erfc: _Function
    exp: _Function
    expm1: _Function
    log: _Function
    sin: _Function
    tanh: _Function
    multiply_add: Callable[..., np.ndarray] = lambda a, b, c: a * b + c


def _from_c(name: str) -> _Function:
    signature = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)
    return np.vectorize(signature((f"{name}f", ctypes.CDLL("ucrtbase" if os.name == "nt" else None))), [np.float32])


def _from_float64(name: str) -> _Function:
    function = np.vectorize(math.erfc, [np.float64]) if name == "erfc" else getattr(np, name)
    return lambda x: function(x.astype(np.float64)).astype(np.float32)


_NAMES = MathLibrary._fields[:-1]
C_LIBRARY = MathLibrary(*map(_from_c, _NAMES))
CORRECTLY_ROUNDED = MathLibrary(*map(_from_float64, _NAMES))
ARM_LIBRARY = CORRECTLY_ROUNDED._replace(multiply_add=multiply_add)
