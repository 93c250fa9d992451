"""Chooses the range that each value's scale covers: what was seen, less masks, and less outliers that do not matter."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jacl.core import dtypes
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.histogram import Histogram
from jacl.quantizing.measuring import error_of_clamps
from jacl.quantizing.probe import Range
from jacl.quantizing.quality import POOR
from jacl.quantizing.ranges import percentile_range
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Precision, Rule, has_dynamic_range_layers, is_float

_SHRINKINGS = 2 ** -np.arange(0, 24, 0.25)
_MARGIN = 1.25  # Other data may be this much larger than those on which a range is narrowed.
_LEAST_GAIN = 4  # The factor by which narrowing must lower a value's squared error: as much as one more bit would.
_LEAST_ERROR = 0.01  # A value that adds less to the error of the outputs keeps its range.
_MOST_TRIALS = 5


class _Narrowing(NamedTuple):
    """A narrower range, and the squared error that the value adds to the outputs without it and with it."""

    range: Range
    before: float
    after: float

    @property
    def saving(self) -> float:
        return self.before - self.after

    @property
    def is_worthwhile(self) -> bool:
        return self.before > max(_LEAST_ERROR**2, self.after * _LEAST_GAIN)


def choose_ranges(recipe: Recipe) -> Recipe:
    """Fill `ranges`."""
    observed, request = {name: _observed_range(recipe, name) for name in recipe.statistics}, recipe.request
    # Where a runtime has dynamic-range layers, "auto" prefers them and floats to int16.
    usual = [Precision.INT8] if has_dynamic_range_layers(request.profile) else [Precision.INT8, Precision.INT16]
    narrowed = [] if request.percentile < 100 else [request.activations] if request.activations else usual
    ranges = {
        precision.dtype: _narrowed(recipe, observed, precision.dtype) if precision in narrowed else observed
        for precision in (Precision.INT8, Precision.INT16)
    }
    return dataclasses.replace(recipe, ranges=ranges)


def _observed_range(recipe: Recipe, name: str) -> Range:
    seen, form = recipe.statistics[name], recipe.form
    if seen.rows and seen.range[0] > seen.range[1]:
        return math.nan, math.nan
    if name in recipe.factors:  # A constant needs no room for other data.
        exact = (seen.lows / recipe.factors[name]).min(initial=0), (seen.highs / recipe.factors[name]).max(initial=0)
        return seen.equalized_range(recipe.factors[name]) if name in form.names.values() else exact
    ends = seen.lows.min(keepdims=True), seen.highs.max(keepdims=True)
    if recipe.request.percentile < 100 and seen.histogram.keys.size and name not in form.output_names:
        ends = percentile_range(seen.histogram, ends, recipe.request.percentile)
    floor, ceiling = recipe.limits_of(name)
    return max(min(ends[0].item(), 0.0), floor), min(max(ends[1].item(), 0.0), ceiling)


def _narrowed(recipe: Recipe, observed: Mapping[str, Range], dtype: np.dtype) -> dict[str, Range]:
    """Narrow the ranges of results that get a scale of their own, and then of what is moved or joined from them."""
    form, (low, high) = recipe.form, dtypes.limits(dtype)
    narrowings = {
        name: narrowing
        for name in recipe.histograms
        if name not in recipe.measures and name not in recipe.factors
        if (narrowing := _narrowing(recipe, name, observed[name], high - low))
    }
    is_mixed = recipe.request.activations is None and any(each.after > POOR**2 for each in narrowings.values())
    if is_mixed and has_dynamic_range_layers(recipe.request.profile):
        return dict(observed)  # A value that needs narrowing will be a float, which other data cannot saturate.
    narrowings = {name: each for name, each in narrowings.items() if each.is_worthwhile}
    ranges = {**observed, **_confirmed(recipe, narrowings)}
    for node in form.graph.nodes if narrowings else ():
        if form.rule(node) is Rule.SHARES and function_of(node) != "pad":
            sources = np.array([ranges[form.operand_name(node, value)] for value in form.scaled_operands(node)])
            for name in {form.names[value.id] for value in node.outputs if is_float(value)} - form.output_names:
                ranges[name] = max(ranges[name][0], sources.min()), min(ranges[name][1], sources.max())
    return ranges


def _narrowing(recipe: Recipe, name: str, observed: Range, steps: int) -> _Narrowing | None:
    """Return the range with the least error from saturation and rounding."""
    histogram: Histogram = recipe.histograms[name]
    values = np.clip(np.mean(histogram.edges(), 0, np.float64), *recipe.limits_of(name))
    is_finite = np.isfinite(values)
    values, weights = values[is_finite], histogram.counts[is_finite] / recipe.sample_count()
    if not values.size or not np.isfinite(observed).all():
        return None
    # A mask must stay as far out as it is.
    lows, highs = (
        end * (_SHRINKINGS if math.isinf(limit) and end else _SHRINKINGS[:1])
        for end, limit in zip(observed, recipe.limits_of(name), strict=True)
    )
    below, above = (_saturation(sign * values, weights, sign * ends) for sign, ends in ((-1, lows), (1, highs)))
    errors = below[:, None] + above[None] + _rounding(values, weights, (highs[None] - lows[:, None]) / steps)
    best = np.unravel_index(errors.argmin(), errors.shape)
    return _Narrowing((float(lows[best[0]]), float(highs[best[1]])), errors[0, 0], errors[best])


def _saturation(values: np.ndarray, weights: np.ndarray, ends: np.ndarray) -> np.ndarray:
    excess = np.maximum(np.minimum(values * _MARGIN, ends[0])[None] - ends[:, None], 0)
    return excess**2 @ weights


def _rounding(values: np.ndarray, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A value has the mean error of a step, unless it is so small that it becomes zero and loses less."""
    order = np.argsort(np.abs(values))
    squares, weights, uniform = values[order] ** 2, weights[order], steps**2 / 12
    vanished, kept = np.cumsum([0, *weights * squares]), np.cumsum([0, *weights[::-1]])[::-1]
    places = np.searchsorted(squares, uniform)
    return vanished[places] + kept[places] * uniform


def _confirmed(recipe: Recipe, narrowings: Mapping[str, _Narrowing]) -> dict[str, Range]:
    """A derivative may miss what saturation does, so try the ranges on the float network. Halve a set that fails."""
    confirmed: dict[str, Range] = {}
    pending = [sorted(narrowings, key=lambda name: -narrowings[name].saving)] if narrowings else []
    so_far = 0.0
    for _ in range(_MOST_TRIALS):
        if not pending:
            break
        names = pending.pop(0)
        ranges = {name: narrowings[name].range for name in names}
        saving = math.sqrt(sum(narrowings[name].saving for name in names))
        if error_of_clamps(recipe, confirmed | ranges) < min(math.hypot(saving, so_far), POOR):
            so_far = math.hypot(saving, so_far)
            confirmed |= ranges
        elif len(names) > 1:
            pending += [names[: len(names) // 2], names[len(names) // 2 :]]
    return confirmed
