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


def add_offset_contribution(
    accumulators: Any, col_sums: Any, row_sums: Any, a_offset: Any, b_offset: Any, depth: int
) -> Any:
    """Turn `a @ b` into `(a + a_offset) @ (b + b_offset)`, wrapping in int32.

    The result is `accumulators + a_offset * col_sums + b_offset * row_sums + a_offset * b_offset * depth`.
    A term with an operand of None is left out, so that callers can add the terms at different times.
    Operands are scalars, or have the rank of the result.
    """
    if a_offset is not None and col_sums is not None:
        if b_offset is not None:
            col_sums = col_sums + b_offset * depth
        accumulators = accumulators + a_offset * col_sums
    if b_offset is not None and row_sums is not None:
        accumulators = accumulators + b_offset * row_sums
    return accumulators
