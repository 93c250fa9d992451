"""Zero points around a signed 8-bit dot, the only integer dot that is fast on CPUs and GPUs."""

from typing import Any

import numpy as np

from jacl.core import dtypes


def signed(values: Any) -> Any:
    """Return int8 values as they are, and uint8 values less 128, as int8."""
    return (values ^ np.uint8(128)).astype(np.int8) if values.dtype == dtypes.UINT8 else values


def signed_zero_point(zero_point: Any, dtype: np.dtype) -> Any:
    """Return the zero point of `signed(values)`, for values of `dtype`."""
    return zero_point - 128 if dtype == dtypes.UINT8 else zero_point
