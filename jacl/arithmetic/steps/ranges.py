"""The number of values in a range of real numbers."""

import numpy as np

from jacl.arithmetic.arrays import FloatType


def range_length(precision: FloatType, start: float, stop: float, step: float) -> float:
    """Return `ceil((stop - start) / step)`, with each step rounded to `precision`. It may be infinite or NaN.

    >>> stop, step = float(np.float32(0.3)), float(np.float32(0.1))
    >>> range_length(np.float32, 0, stop, step), range_length(np.float64, 0, stop, step)
    (3.0, 4.0)
    """
    with np.errstate(all="ignore"):
        return float(np.ceil((precision(stop) - precision(start)) / precision(step)))
