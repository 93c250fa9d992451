"""The dtypes that operators accept, in groups."""

from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np

INT8, UINT8, INT16, INT32, INT64 = map(np.dtype, ("int8", "uint8", "int16", "int32", "int64"))
FLOAT32, FLOAT16, FLOAT64 = map(np.dtype, ("float32", "float16", "float64"))
UINT16, BOOL = np.dtype("uint16"), np.dtype("bool")
BFLOAT16, INT4 = np.dtype(jnp.bfloat16), np.dtype(jnp.int4)

BYTES = (INT8, UINT8)
QUANTIZED = (INT8, UINT8, INT16)
# Only conversions and bounding boxes take quantized uint16 and int32. int4 is for conversions and weights.
STORED = (*QUANTIZED, UINT16, INT32, INT4)
NARROW_INTEGERS = (*QUANTIZED, UINT16, INT4)
HALVES = (FLOAT16, BFLOAT16)
FLOATS = (FLOAT32, FLOAT16, BFLOAT16, FLOAT64)


def limits(dtype: np.dtype) -> tuple[int, int]:
    """Return the smallest and the largest value of an integer dtype."""
    info = jnp.iinfo(dtype)
    return int(info.min), int(info.max)


def span(dtype: np.dtype) -> int:
    """Return the largest difference between two values of an integer dtype."""
    return 2 ** (8 * dtype.itemsize) - 1


def accumulator(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which floats of `dtype` are summed: half floats use float32."""
    return FLOAT64 if dtype == FLOAT64 else FLOAT32


def is_float(dtype: np.dtype) -> bool:
    """Return whether a dtype is a real floating-point type. bfloat16 is one."""
    return jnp.issubdtype(dtype, jnp.floating)


def either(choices: Iterable[object]) -> str:
    """Join choices for a message.

    >>> either(QUANTIZED)
    'int8, uint8 or int16'
    """
    *first, last = map(str, choices)
    return f"{', '.join(first)} or {last}" if first else last
