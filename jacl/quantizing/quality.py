"""How far an output is from the float network's, in a measure that neither an offset nor a large channel can fool."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from jacl.quantizing.probe import Range

POOR = 0.25  # An error above this loses the quality. Image classifiers that int8 serves well have 10% to 20%.

_FEWEST_VALUES = 8  # Fewer say too little about the spread of a channel or a row.
_MOST_HIDDEN = 2  # The factor by which a channel's own offset may widen its unit.
_SMALL_CHANNEL, _WORST_CHANNEL_WEIGHT = 1 / 16, 1 / 3  # Only a channel that small can vanish beside the others.
_LEAST_ACTIVITY = 0.5  # Mean over RMS. A channel that is active half of the time has 0.56.
_LEAST_ROW_SPREAD = 0.02  # As a share of the whole spread. Rows that are flatter than this have no shape to judge.
_FILLER_RATIO, _LEAST_FILLER = 64, 1000


def lowest_unmasked(ascending: np.ndarray, ratio: float, least: float) -> float | None:
    """Return the value above a wide gap, below which all are under `-least` and `ratio` times as large as the rest.

    >>> lowest_unmasked(np.array([-2e9, -1e9, -3.0, 1.0]), 4, 16)
    -3.0
    """
    above = np.maximum(np.abs(ascending[1:]), np.abs(ascending[-1:])).astype(np.float64)
    gaps = np.flatnonzero(ascending[:-1] <= -np.maximum(ratio * above, least))
    return float(ascending[gaps[-1] + 1]) if gaps.size else None


def unmasked(reference: np.ndarray, limits: Range) -> np.ndarray:
    """Return which of the float network's values count: those that are finite, and not a mask or another filler."""
    lowest, highest = np.nan_to_num(np.array(limits, np.float32))
    if np.fmin.reduce(reference, None, initial=0) <= -_LEAST_FILLER:
        above_gap = lowest_unmasked(np.unique(reference[reference >= lowest]), _FILLER_RATIO, _LEAST_FILLER)
        lowest = lowest if above_gap is None else above_gap
    return (lowest <= reference) & (reference <= highest)


@dataclasses.dataclass(frozen=True, eq=False)
class ErrorMeasure:
    """The units in which one output's errors are counted. Arrays have a leading axis of samples.

    The error is the largest of three RMS values: over all values, each in the unit of its channel; a third of that of
    the worst small channel; and over the differences within each row, which are all that a softmax of logits sees.

    Attributes:
        limits: Values beyond these are masks.
        spread: The standard deviation of all values.
        channel_units: For each axis of one length, the unit of each index along it. The smallest applies.
        row_spread: The standard deviation within rows along the last axis, or None if that is not judged.
    """

    limits: Range
    spread: float
    channel_units: dict[int, np.ndarray]
    row_spread: float | None

    def weights(self, reference: np.ndarray) -> np.ndarray:
        """Return the reciprocal of each value's unit, or 0 where it does not count."""
        weights = np.full([1] * reference.ndim, 1 / self.spread, np.float32)
        for axis, units in self.channel_units.items():
            weights = np.maximum(weights, np.expand_dims(1 / units, _other_axes(reference, axis)))
        return weights * unmasked(reference, self.limits)

    def cotangent(self, reference: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return a random direction. An error's product with it is about as large as that error's measure."""
        weights = self.weights(reference)
        direction = weights * random.standard_normal(reference.shape, np.float32)
        if self.row_spread is not None:
            within_rows = _centred(random.standard_normal(reference.shape, np.float32), weights > 0) / self.row_spread
            direction = (direction + within_rows) * math.sqrt(1 / 2)
        return direction / math.sqrt(max(np.count_nonzero(weights) / len(reference), 1))


class Spreads:
    """Accumulates the float network's values of one output, for its `ErrorMeasure`.

    Probabilities have one unit, as a class that is always unlikely is no small channel. Nor is a rectified feature that
    is seldom active.
    """

    def __init__(self, limits: Range, has_one_unit: bool, is_rectified: bool) -> None:
        self._limits, self._has_one_unit, self._is_rectified = limits, has_one_unit, is_rectified
        self._sums, self._row_squares = _ChannelSums(), 0.0
        self._origin: float | None = None
        self._has_rows = True

    def add(self, reference: np.ndarray) -> None:
        counts = unmasked(reference, self._limits)
        if self._origin is None:  # Squares about one of the values keep their precision beside a large offset.
            self._origin = float(reference.flat[counts.argmax()]) if counts.any() else 0.0
        self._sums.add(np.where(counts, reference.astype(np.float64) - self._origin, 0), counts)
        self._row_squares += _sum_of_squares(_centred(reference, counts))
        self._has_rows &= reference.ndim > 1 and reference.shape[-1] > 1

    def measure(self) -> ErrorMeasure:
        if self._origin is None:  # No kept sample has a size at which the value exists.
            return ErrorMeasure(self._limits, 1.0, {}, None)
        count, mean, variance = map(float, self._sums.moments(None))
        size = math.hypot(mean + self._origin, math.sqrt(variance))
        is_spread = count >= _FEWEST_VALUES and variance > (2**-20 * size) ** 2
        spread = math.sqrt(variance) if is_spread else size or 1.0
        units = {}
        for axis in () if self._has_one_unit else self._sums.axes:
            counts, means, variances = self._sums.moments(axis)
            varies = (counts >= _FEWEST_VALUES) & (variances > (2**-20 * (np.abs(means) + abs(self._origin))) ** 2)
            sizes = np.hypot(means + self._origin, np.sqrt(variances))
            if self._is_rectified:
                varies &= means + self._origin >= _LEAST_ACTIVITY * sizes
            own = np.minimum(np.minimum(_MOST_HIDDEN * np.sqrt(variances), sizes), spread)
            units[axis] = np.where(varies, own, spread).astype(np.float32)
        row_spread = max(math.sqrt(self._row_squares / max(count, 1)), _LEAST_ROW_SPREAD * spread)
        return ErrorMeasure(self._limits, spread, units, row_spread if self._has_rows and is_spread else None)


class Errors:
    """Accumulates the errors of one output."""

    def __init__(self, measure: ErrorMeasure) -> None:
        self._measure, self._sums, self._row_squares = measure, _ChannelSums(), 0.0

    def add(self, reference: np.ndarray, actual: np.ndarray) -> None:
        weights = self._measure.weights(reference)
        errors = differences(reference, actual, weights > 0)
        self._sums.add(errors * weights, weights > 0)
        self._row_squares += _sum_of_squares(_centred(errors, weights > 0))

    def total(self) -> float:
        """Return the error, as a share of the output's spread."""
        measure, count = self._measure, max(float(self._sums.moments(None)[0]), 1)
        views = [float(self._sums.mean_squares(None))]
        for axis, units in measure.channel_units.items():
            of_small = self._sums.mean_squares(axis)[units < measure.spread * _SMALL_CHANNEL]
            views.append(of_small.max(initial=0) * _WORST_CHANNEL_WEIGHT**2)
        views += [self._row_squares / count / measure.row_spread**2] if measure.row_spread else []
        return math.sqrt(max(views))


def differences(reference: np.ndarray, actual: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the errors of the values that count. A NaN in place of a number is a very large one."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.nan_to_num(np.where(counts, actual - reference, 0), copy=False, nan=1e15, posinf=1e15, neginf=-1e15)


class _ChannelSums:
    """The count, the sum and the sum of squares for each index along each axis that keeps its length."""

    def __init__(self) -> None:
        self._sums: dict[int | None, np.ndarray] = {}

    @property
    def axes(self) -> list[int]:
        return [axis for axis in self._sums if axis is not None]

    def add(self, values: np.ndarray, counts: np.ndarray) -> None:
        terms = counts, values, np.square(values, dtype=np.float64)
        axes: Iterable[int | None] = list(self._sums) or [
            None,
            *(at for at in range(1, values.ndim) if values.shape[at] > 1),
        ]
        for axis in axes:
            sums = np.array([term.sum(_other_axes(values, axis), np.float64) for term in terms])
            if self._sums.setdefault(axis, np.zeros_like(sums)).shape == sums.shape:
                self._sums[axis] += sums
            else:
                del self._sums[axis]

    def mean_squares(self, axis: int | None) -> np.ndarray:
        return self._sums[axis][2] / np.maximum(self._sums[axis][0], 1)

    def moments(self, axis: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the counts, the means and the variances."""
        counts, totals, _ = self._sums[axis]
        means = totals / np.maximum(counts, 1)
        return counts, means, np.maximum(self.mean_squares(axis) - means**2, 0)


def _other_axes(array: np.ndarray, axis: int | None) -> tuple[int, ...]:
    return tuple(other for other in range(array.ndim) if other != axis)


def _centred(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Take the mean of each row from the values that count, and make the others zero."""
    values = np.where(counts, values, 0)
    means = values.sum(-1, np.float64, keepdims=True) / np.maximum(counts.sum(-1, keepdims=True), 1)
    return (values - means.astype(np.float32)) * counts


def _sum_of_squares(values: np.ndarray) -> float:
    return float(np.square(values, dtype=np.float64).sum())
