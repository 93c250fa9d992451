"""The natural logarithm from the basic operations, so that it is the same on every back end."""

import math

import numpy as np

from jacl.arithmetic.values import Value

_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))
_TERMS = 11


def logarithm(x: Value) -> Value:
    """Return the logarithm of normal, positive float32 values. It is computed in float64, and then rounded.

    With `x = 2**n * m` and `s = (m - 1) / (m + 1)`, it is `n * log(2) + 2 * (s + s**3 / 3 + s**5 / 5 + ...)`.
    """
    exponent = (x.view(np.int32) - _ROOT_HALF_BITS) >> 23
    mantissa = (x.view(np.int32) - (exponent << 23)).view(np.float32).astype(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square, series = ratio * ratio, ratio.like(0)
    for term in reversed(range(_TERMS)):
        series = series * square + 2 / (2 * term + 1)
    return (exponent.astype(np.float64) * math.log(2) + ratio * series).astype(np.float32)
