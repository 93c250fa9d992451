"""Chooses a `Quantization` that covers the range of one array, or of many batches."""

import math

import numpy as np
from jax.typing import ArrayLike, DTypeLike

from jacl.arithmetic.steps.multipliers import round_half_away
from jacl.core import dtypes
from jacl.core.annotations import PlainArray
from jacl.core.config import one_or_many, optional, read_dtype, read_flag, real
from jacl.core.errors import naming, require
from jacl.core.quantization import Quantization, read_integer
from jacl.core.spec import spec_of
from jacl.quantizing.float_data import read_channels, read_floats
from jacl.quantizing.histogram import Histogram

_Range = tuple[np.ndarray, np.ndarray]
_DTYPES = (*dtypes.QUANTIZED, dtypes.UINT16, dtypes.INT4)
_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal  # Devices flush smaller numbers to zero.
_read_axis = optional(read_integer)


def choose_quantization(
    x: PlainArray,
    dtype: DTypeLike,
    *,
    symmetric: bool = False,
    axis: int | None = None,
    percentile: float = 100,
    min_scale: ArrayLike = 0,
) -> Quantization:
    """Return the `Quantization` with which `dtype` covers the floats in `x`, or each of their channels along `axis`.

    The range runs from `low`, the percentile `100 - percentile`, to `high`, the percentile `percentile`: by
    default the minimum and the maximum. Between two values it takes the outer one. It always includes zero.
    For int8, and likewise for uint8, int16, uint16 and int4:

        asymmetric:  scale = (high - low) / 255      zero_point = -128 + round(-low / scale)
        symmetric:   scale = max(-low, high) / 127   zero_point = 0, or the middle of an unsigned dtype

    If the percentiles leave only zeros, the minimum and the maximum serve. A channel of zeros takes the largest
    scale of the others, and an array of zeros takes 1. No scale is below `min_scale`, a number or one for each
    channel, which makes room for a bias: see `quantize_bias`. `x` must be concrete, finite and not empty.

    >>> choose_quantization(np.array([-16.0, 47.75]), np.int8)
    Quantization(scale=0.25, zero_point=-64)
    >>> choose_quantization(np.array([[1.0, -63.5], [254.0, 3.0]]), np.int8, symmetric=True, axis=0)
    Quantization(scale=[0.5, 2.0], zero_point=0, axis=0)
    """
    with naming("choose_quantization"):
        axis = _read_axis("axis", axis)
        rows = read_channels(x, axis)
        require(rows.size > 0, "x", spec_of("x", x), "it must not be empty")
        extremes = rows.min(1), rows.max(1)
        outliers = _outliers(rows.shape[1], percentile)
        ranks = [outliers, rows.shape[1] - 1 - outliers]
        low, high = np.partition(rows, ranks)[:, ranks].T if outliers else extremes
        return _quantization_for(_first_nonzero_range((low, high), extremes), dtype, symmetric, axis, min_scale)


class RangeObserver:
    """Accumulates the range of one tensor over calibration batches, or that of each channel along `axis`.

    It keeps the extremes and a histogram, not the data. The result is that of `choose_quantization` on all the
    batches together, whatever their order and sizes, but that a percentile moves outward by less than 1%.

    >>> observer = RangeObserver()
    >>> for batch in np.array([[-16.0, 1.0], [2.0, 47.75]]):
    ...     observer.observe(batch)
    >>> observer.choose_quantization(np.int8)
    Quantization(scale=0.25, zero_point=-64)
    """

    def __init__(self, *, axis: int | None = None) -> None:
        with naming("RangeObserver"):
            self._axis = _read_axis("axis", axis)
        self._count = 0  # Of the values in each channel.
        self._extremes: _Range = np.zeros(0, np.float32), np.zeros(0, np.float32)
        self._histogram = Histogram.empty()

    def observe(self, x: PlainArray) -> None:
        """Add a batch of concrete, finite floats. An empty batch changes nothing, and nor does a refused one."""
        with naming("RangeObserver.observe"):
            rows, channels = read_channels(x, self._axis), len(self._extremes[0])
            rule = f"earlier batches had {channels} channels along axis {self._axis}"
            require(channels in (0, len(rows)), "x", spec_of("x", x), rule)
        if rows.size == 0:
            return
        low, high = rows.min(1), rows.max(1)
        if self._count:
            low, high = np.minimum(low, self._extremes[0]), np.maximum(high, self._extremes[1])
        self._histogram = self._histogram.merged(Histogram.of(rows))
        self._extremes, self._count = (low, high), self._count + rows.shape[1]

    def choose_quantization(
        self, dtype: DTypeLike, *, symmetric: bool = False, percentile: float = 100, min_scale: ArrayLike = 0
    ) -> Quantization:
        """Return the `Quantization` of the batches so far. The arguments are those of `jacl.choose_quantization`."""
        with naming("RangeObserver.choose_quantization"):
            require(self._count > 0, "the number of observed values", 0, "there must be some: call observe first")
            span = percentile_range(self._histogram, self._extremes, percentile)
            return _quantization_for(span, dtype, symmetric, self._axis, min_scale)

    def __repr__(self) -> str:
        return f"RangeObserver(axis={self._axis}, {self._count * len(self._extremes[0]):,} values)"


def percentile_range(histogram: Histogram, extremes: _Range, percentile: float) -> _Range:
    """Return the low and the high end of each channel of a histogram that holds some values."""
    smallest, largest = extremes
    count = int(histogram.counts.sum()) // len(smallest)
    outliers, starts = _outliers(count, percentile), count * np.arange(len(smallest))
    low = np.maximum(smallest, histogram.bounds(starts + outliers)[0])
    high = np.minimum(largest, histogram.bounds(starts + count - 1 - outliers)[1])
    return _first_nonzero_range((low, high), (smallest, largest))


def _outliers(count: int, percentile: float) -> int:
    """Return how many of `count` sorted values lie beyond a percentile, at each end."""
    share = (100 - real(50, 100)("percentile", percentile)) / 100
    # In binary, 100 - 99.9 is a little below 0.1, and would leave no outlier among 1,001 values.
    return math.floor((count - 1) * share + 1e-6)


def _first_nonzero_range(preferred: _Range, fallback: _Range) -> _Range:
    is_zero = np.abs(preferred).max(0) < _SMALLEST_NORMAL
    return np.where(is_zero, fallback[0], preferred[0]), np.where(is_zero, fallback[1], preferred[1])


def _quantization_for(
    span: _Range, dtype: DTypeLike, symmetric: bool, axis: int | None, min_scale: ArrayLike
) -> Quantization:
    dtype = read_dtype("dtype", dtype)
    require(dtype in _DTYPES, "dtype", dtype, f"it must be {dtypes.either(_DTYPES)}")
    first, last = dtypes.limits(dtype)
    low, high = np.minimum(span[0], 0, dtype=np.float64), np.maximum(span[1], 0, dtype=np.float64)
    if read_flag("symmetric", symmetric):
        middle = (first + last + 1) // 2
        return Quantization(_clamped_scales(np.maximum(-low, high) / (last - middle), min_scale), middle, axis)
    scales = _clamped_scales((high - low) / (last - first), min_scale)
    return Quantization(scales, first + round_half_away(-low / scales).astype(np.int32), axis)


def _clamped_scales(scales: np.ndarray, min_scale: ArrayLike) -> np.ndarray:
    floor = _read_min_scale(min_scale, len(scales))
    # Any scale holds zeros exactly, but a weight's scale also sets the step of its channel's bias.
    scales = np.where(scales > 0, scales, scales.max() or 1.0)
    return np.maximum(scales, np.maximum(floor, _SMALLEST_NORMAL)).astype(np.float32)


def _read_min_scale(min_scale: ArrayLike, channels: int) -> np.ndarray:
    if isinstance(min_scale, int | float | list | tuple):
        min_scale = np.asarray(one_or_many(real())("min_scale", min_scale))
    floor = read_floats("min_scale", min_scale, dtypes.FLOAT32)
    rule = f"it must be a number, or one for each of {channels} channels"
    require(floor.shape in ((), (channels,)), "the shape of min_scale", floor.shape, rule)
    require(floor.min() >= 0, "min_scale", floor.min(), "it must not be negative")
    return floor
