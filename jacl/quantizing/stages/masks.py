"""Finds masks by their effect: values so far out that nothing after them could tell if they were nearer.

A softmax cannot tell a logit of -1e9 from one that lies 15 below its row's largest, and a maximum cannot see any value
under its result. Such limits pass backwards through sums, products and data movement. A scale then covers only what
lies within them, and the mask saturates.
"""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from jacl.core.config import activation_range
from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import options
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.histogram import Histogram
from jacl.quantizing.probe import UNBOUNDED, Range
from jacl.quantizing.quality import lowest_unmasked
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Rule
from jacl.quantizing.statistics import Statistics

_NEGLIGIBLE = 2**-9  # The most that all the masked values of a row may add to the sum of a softmax.
_GAP_RATIO, _LEAST_MASK = 4, 16  # Logits count as masked if they are this many times the others, and this far below 0.
_LEAST_GAIN = 1.5  # A limit applies if it narrows a range by this factor.
_MARGIN = 0.25  # Other data may have a lower maximum, by this share of the range that was seen.
_FLAT_BEYOND = {"logistic": (-12.0, 12.0), "tanh": (-6.0, 6.0), "relu": (0.0, math.inf), "relu6": (0.0, 6.0)}
_MAXIMA, _MINIMA = ("maximum", "reduce_max", "top_k"), ("minimum", "reduce_min")


def find_masks(recipe: Recipe) -> Recipe:
    """Fill `limits`."""
    return dataclasses.replace(recipe, limits=mask_limits(recipe.form, recipe.statistics) if recipe.statistics else {})


def mask_limits(form: FloatForm, statistics: Mapping[str, Statistics]) -> dict[str, Range]:
    """Return the limits of each value that goes far beyond them."""
    return _MaskFinder(form, statistics).run()


class _MaskFinder:
    def __init__(self, form: FloatForm, statistics: Mapping[str, Statistics]) -> None:
        self._form, self._statistics = form, statistics
        self._limits = dict.fromkeys(form.output_names, UNBOUNDED)

    def run(self) -> dict[str, Range]:
        form = self._form
        for node in reversed(form.graph.nodes):
            if function_of(node) == "log_softmax":
                self._limit_masked_logarithms(node)
            for value in form.scaled_operands(node):
                (low, high), name = self._tolerated(node, value), form.operand_name(node, value)
                others = self._limits.get(name, (0.0, 0.0))  # Every reader must agree, and zero is in every range.
                self._limits[name] = min(low, others[0]), max(high, others[1])
        return {name: limits for name in self._limits if (limits := self._worthwhile(name)) != UNBOUNDED}

    def _worthwhile(self, name: str) -> Range:
        if name not in self._statistics:
            return UNBOUNDED
        (low, high), (floor, ceiling) = self._statistics[name].range, self._limits[name]
        width = min(max(high, 0), ceiling) - max(min(low, 0), floor)
        excess = (_LEAST_GAIN - 1) * width
        return floor if floor - low > excess else -math.inf, ceiling if high - ceiling > excess else math.inf

    def _seen(self, node: Node, value: Value) -> Statistics:
        return self._statistics[self._form.operand_name(node, value)]

    def _tolerated(self, node: Node, value: Value) -> Range:
        """Return the limits to which one operand may be clamped."""
        function, rule = function_of(node), self._form.rule(node)
        if rule in (Rule.FLOAT, Rule.LAYER):
            return UNBOUNDED
        if function in ("softmax", "log_softmax", "argmax"):
            return self._floor_of_logits(node), math.inf
        if function == "exp":
            return min(self._seen(node, value).range[1], 0) - _LEAST_MASK, math.inf
        if function in _FLAT_BEYOND:
            return _FLAT_BEYOND[function]
        low, high = self._of_result(node)
        if function in ("add", "subtract", "multiply") and node.operands[0] != node.operands[1]:
            return (self._of_factor if function == "multiply" else self._of_term)(node, value, low, high)
        if function == "pool2d" and options(node).kind == "max":
            function = "maximum"
        if rule is not Rule.SHARES or function in ("pool2d", "resize"):
            return UNBOUNDED
        lowest, highest = self._statistics[self._form.name(node)].range
        margin = _MARGIN * (min(highest, high) - max(lowest, low))
        if function.startswith("gather") and not self._form.is_constant(value):  # As after a search for the largest.
            ends = np.array([self._seen(node, value).range[0], lowest - margin, highest])
            is_masked = lowest_unmasked(ends, _GAP_RATIO, _LEAST_MASK) is not None
            return max(low, lowest - margin) if is_masked else low, high
        if function in _MAXIMA:
            return max(low, lowest - margin), math.inf if function == "top_k" else high
        return low, min(high, highest + margin) if function in _MINIMA else high

    def _of_result(self, node: Node) -> Range:
        names = [self._form.names[value.id] for value in node.outputs]
        lows, highs = zip((0.0, 0.0), *(self._limits[name] for name in names if name in self._limits), strict=True)
        low, high = activation_range(getattr(node.config, "activation", None))
        return max(min(lows), low), min(max(highs), high)

    def _floor_of_logits(self, node: Node) -> float:
        seen, config = self._seen(node, node.operands[0]), options(node)
        beta, length = getattr(config, "beta", 1), node.operands[0].spec.shape[-1]
        if beta <= 0 or not seen.row_peaks.keys.size or config.axis not in (-1, node.operands[0].spec.ndim - 1):
            return -math.inf
        above_gap = _above_gap(seen.row_peaks)  # A row may be masked as a whole.
        peak = float(seen.row_peaks.edges()[0][0]) if above_gap is None else above_gap
        if function_of(node) == "argmax":
            return peak - _MARGIN * (seen.range[1] - peak + abs(peak))
        floor = peak + math.log(_NEGLIGIBLE / length) / beta
        if function_of(node) == "softmax":
            return floor
        lowest = _above_gap(seen.histogram)  # A logarithm shows every logit that is not masked.
        return -math.inf if lowest is None else min(floor, lowest - 1 / beta)

    def _limit_masked_logarithms(self, node: Node) -> None:
        """A masked logit's logarithm of a probability is a mask too, even in an output."""
        if (floor := self._floor_of_logits(node)) > -math.inf:
            x, name = node.operands[0], self._form.name(node)
            lowest = (floor - self._seen(node, x).range[1]) * options(node).beta - math.log(x.spec.shape[-1])
            self._limits[name] = lowest, math.inf

    def _of_term(self, node: Node, value: Value, low: float, high: float) -> Range:
        is_first = value == node.operands[0]
        lowest, highest = self._seen(node, node.operands[is_first]).range
        if function_of(node) == "add":
            return _difference(low, max(highest, 0)), _difference(high, min(lowest, 0))
        if is_first:
            return _difference(low, max(-lowest, 0)), _difference(high, min(-highest, 0))
        return -_difference(high, min(lowest, 0)), -_difference(low, max(highest, 0))

    def _of_factor(self, node: Node, value: Value, low: float, high: float) -> Range:
        """The larger factor carries the mask. The other must have one sign: it is 0, or at least `least`."""
        own, other = self._seen(node, value), self._seen(node, node.operands[value == node.operands[0]])
        (lowest, highest), least = other.range, other.least
        if lowest < 0 < highest or least == math.inf or np.abs(own.range).max() <= max(-lowest, highest):
            return UNBOUNDED
        return (low / least, high / least) if highest > 0 else (-high / least, -low / least)


def _difference(limit: float, other: float) -> float:
    return limit if math.isinf(limit) else limit - other


def _above_gap(histogram: Histogram) -> float | None:
    return lowest_unmasked(histogram.edges()[0], _GAP_RATIO, _LEAST_MASK)
