"""Vectorized NumPy arithmetic, against which layers are checked before they are timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def same_padding(length: int, size: int, stride: int) -> tuple[int, int]:
    total = max((-(-length // stride) - 1) * stride + size - length, 0)
    return total // 2, total - total // 2


def taps(x: np.ndarray, size: int, stride: int, padding: str) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield each tap of a square window with "same" or "valid" padding, and the cells of NHWC `x` that it visits."""
    if padding == "same":
        x = np.pad(x, [(0, 0), *(same_padding(length, size, stride) for length in x.shape[1:3]), (0, 0)])
    height, width = ((length - size) // stride + 1 for length in x.shape[1:3])
    for row, column in np.ndindex(size, size):
        yield row, column, x[:, row::stride, column::stride][:, :height, :width]


def convolve(x: np.ndarray, ohwi: np.ndarray, stride: int, depthwise: bool, padding: str = "same") -> Any:
    """Sum in float64, which holds every integer that 8-bit layers reach."""
    w = ohwi.astype(np.float64)
    cells = taps(x.astype(np.float64), w.shape[1], stride, padding)
    return sum(
        c * w[:, row, column, 0] if depthwise else np.tensordot(c, w[:, row, column].T, 1) for row, column, c in cells
    )


def split(real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Q31 multipliers and right shifts, for real multipliers below 1."""
    fraction, exponent = np.frexp(real)
    return np.floor(fraction * 2**31 + 0.5).astype(np.int64), -exponent.astype(np.int64)


def requantize(
    sums: np.ndarray, multiplier: Any, shift: Any, zero_point: int, low: int | None = None, dtype: str = "int8"
) -> np.ndarray:
    """Round twice, as gemmlowp does."""
    product, limits = (sums.astype(np.int64) * multiplier + 2**30) >> 31, np.iinfo(np.dtype(dtype))
    rounded = np.sign(product) * ((np.abs(product) + (1 << shift >> 1)) >> shift)
    return np.clip(rounded + zero_point, limits.min if low is None else low, limits.max).astype(dtype)


def convolve_fixed_point(x: np.ndarray, ohwi: np.ndarray, bias: np.ndarray, stride: int, position: int) -> np.ndarray:
    """ACL's QS8 or QS16 convolution, without padding."""
    stored, wide = np.iinfo(x.dtype), np.iinfo(f"int{16 * x.itemsize}")
    total: Any = 0
    for channel in range(x.shape[3]):
        for row, column, cells in taps(x[..., channel : channel + 1].astype(np.int64), ohwi.shape[1], stride, "valid"):
            product = (cells * ohwi[:, row, column, channel] + (1 << position - 1)) >> position
            total = np.clip(total + product, wide.min, wide.max)
    return np.clip(total + bias, stored.min, stored.max).astype(x.dtype)
