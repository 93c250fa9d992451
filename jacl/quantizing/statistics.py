"""What a value has held during calibration. Its size does not depend on the number of samples."""

import dataclasses
import math

import numpy as np

from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.histogram import Histogram
from jacl.quantizing.probe import Range
from jacl.quantizing.rules import Rule, is_float

_CHANNEL_HEADROOM = 2


@dataclasses.dataclass(eq=False)
class Statistics:
    """The extremes of each channel, along the last axis. The `keeps_` fields ask for more. NaN is left out.

    Attributes:
        lows: The minimum of each channel. There is only one if the last axis is free.
        highs: The maximum of each.
        are_whole: Whether all values were whole numbers, as in a mask of zeros and ones.
        means: With `keeps_moments`, the mean of each channel.
        mean_squares: With `keeps_moments`, the mean of its squares.
        histogram: With `keeps_histogram`, that of all values.
        row_peaks: With `keeps_row_peaks`, the histogram of the maximum of each row along the last axis.
        least: With `keeps_least`, the smallest magnitude other than zero, if all values have one sign.
    """

    keeps_moments: bool = False
    keeps_histogram: bool = False
    keeps_row_peaks: bool = False
    keeps_least: bool = False
    rows: int = 0
    lows: np.ndarray = dataclasses.field(default_factory=lambda: np.full(1, math.inf, np.float32))
    highs: np.ndarray = dataclasses.field(default_factory=lambda: np.full(1, -math.inf, np.float32))
    are_whole: bool = True
    means: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(1))
    mean_squares: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(1))
    histogram: Histogram = dataclasses.field(default_factory=Histogram.empty)
    row_peaks: Histogram = dataclasses.field(default_factory=Histogram.empty)
    least: float = math.inf

    @property
    def range(self) -> Range:
        return float(self.lows.min()), float(self.highs.max())

    def equalized_range(self, factors: np.ndarray) -> Range:
        """Return the range once channels are divided. Other data may make a small channel larger, so each gets room."""
        low, high = self.range
        lows, highs = np.maximum(self.lows * _CHANNEL_HEADROOM, low), np.minimum(self.highs * _CHANNEL_HEADROOM, high)
        return float((lows / factors).min(initial=0)), float((highs / factors).max(initial=0))

    @property
    def variances(self) -> np.ndarray:
        return np.maximum(self.mean_squares - self.means**2, 0)

    def add(self, array: np.ndarray) -> None:
        """Add values of any shape."""
        if not array.size:
            return
        rows = array.reshape(-1, array.shape[-1] if array.ndim else 1)
        lows, highs = np.fmin.reduce(rows, initial=math.inf), np.fmax.reduce(rows, initial=-math.inf)
        if self.rows and len(lows) != len(self.lows):
            self.lows, lows = self.lows.min(keepdims=True), lows.min(keepdims=True)
            self.highs, highs = self.highs.max(keepdims=True), highs.max(keepdims=True)
        self.lows = np.minimum(self.lows, lows)
        self.highs = np.maximum(self.highs, highs)
        self.rows = self.rows + len(rows)
        self.are_whole = self.are_whole and all((part == np.rint(part)).all() for part in (highs, rows))
        if self.keeps_moments:
            finite = rows if np.isfinite(rows).all() else np.where(np.isfinite(rows), rows, 0)
            squares = np.einsum("rc,rc->c", finite, finite, dtype=np.float64)
            self.means = self.means + (finite.sum(0, np.float64) - len(rows) * self.means) / self.rows
            self.mean_squares = self.mean_squares + (squares - len(rows) * self.mean_squares) / self.rows
        if self.keeps_histogram:
            self.histogram = self.histogram.merged(_histogram(rows))
        if self.keeps_row_peaks:
            self.row_peaks = self.row_peaks.merged(_histogram(rows.max(1)))
        if self.keeps_least and (self.range[0] >= 0 or self.range[1] <= 0):
            magnitudes = np.abs(rows)
            self.least = float(magnitudes.min(initial=self.least, where=magnitudes > 0))


def statistics_for(form: FloatForm, keeps_histograms: bool = False) -> dict[str, Statistics]:
    """Return empty statistics for each float value, and each constant that gets a scale, as its readers need them."""
    found = {
        form.names[value.id]: Statistics(keeps_histogram=keeps_histograms) for value in form.computed if is_float(value)
    }
    for node in form.graph.nodes:
        function = function_of(node)
        for value in form.scaled_operands(node) if form.rule(node) is not Rule.FLOAT else ():
            statistics = found.setdefault(form.operand_name(node, value), Statistics())
            statistics.keeps_moments |= form.rule(node) is Rule.LAYER
            statistics.keeps_histogram |= function == "log_softmax"
            statistics.keeps_row_peaks |= function in ("softmax", "log_softmax", "argmax")
            statistics.keeps_least |= function == "multiply"
    return found


def _histogram(values: np.ndarray) -> Histogram:
    return Histogram.of(np.nan_to_num(values[~np.isnan(values)])[None])
