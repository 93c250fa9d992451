"""An output stage as one 64-bit multiply-add, for hardware on which that is one instruction."""

from typing import Any, NamedTuple, Self

import numpy as np

from jacl.arithmetic.host_values import evaluate_on_host
from jacl.arithmetic.parameters import Parameter, Wide
from jacl.arithmetic.rules.output_stage import OutputStage, Stored
from jacl.arithmetic.rules.rescale import BoundedDoubleRounding, DoubleRounding, Float64Rounding, Rescale
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static


@pytree
class MergedStage(Stored):
    """The bias, the rounding and the zero point in one multiply-add.

    That is `((sums << left) * multiplier + addend) >> (32 + right)`. It follows gemmlowp's two roundings only
    before a ReLU, as negative results may be off by one.
    """

    multiplier: Parameter
    addend: Parameter
    right_shift: Parameter
    low: Parameter | None
    high: Parameter | None
    left_shift: int = static()
    dtype: np.dtype = static()

    def unclamped(self, *values: Value) -> Value:
        return (values[0] << self.left_shift).high_word_of_sum(self.multiplier, self.addend) >> self.right_shift

    @classmethod
    def of(cls, stage: OutputStage, bias: np.ndarray, reach: np.ndarray) -> Self | None:
        """Return the merged form of a stage, if it is exact for all sums up to `reach` in size, before the bias."""
        rule, limits = stage.rescale, dtypes.limits(stage.dtype)
        low, high = (limit if end is None else end for end, limit in zip((stage.low, stage.high), limits, strict=True))
        scaling = _scaling(rule, np.asarray(low - stage.zero_point), np.asarray(high - stage.zero_point))
        if scaling is None:
            return None
        # Python's integers do not overflow.
        reach, bias, multiplier, left, right, half, zero_point, low, high = (
            np.broadcast_to(values, reach.shape).astype(object)
            for values in (reach, bias, *scaling, stage.zero_point, low, high)
        )
        if min(*multiplier, *left, *right) < 0:
            return None
        common_left = max(1 + max(left - right), 0)  # This makes every channel's total shift at least 32.
        if max((reach + abs(bias)) << left) >= 2**31 or max(reach) << common_left >= 2**30:
            return None
        shift = 31 + common_left + right - left
        nudge = half << common_left >> left
        addend = (bias * multiplier << common_left) + nudge + (zero_point << shift)
        ends = [(sums * multiplier << common_left) + addend for sums in (-reach, reach)]

        # Training leaves channels with tiny weights, whose shift is too long for 64 bits. They take at most two values.
        lowest, highest = (np.minimum(np.maximum(end >> shift, low), high) for end in ends)
        threshold = -((addend - ((lowest + 1) << shift)) // np.maximum(multiplier << common_left, 1))
        step_addend = ((lowest + 1) << 32) - (np.where(highest > lowest, threshold, reach + 1) << common_left)
        fits = np.maximum(-ends[0], ends[1]) < 2**63
        if np.any(~fits & (highest - lowest > 1)):
            return None
        multiplier = np.where(fits, multiplier, 1).astype(np.int32)
        shift = np.where(fits, shift - 32, 0).astype(np.int32)
        addend = Wide.of(np.where(fits, addend, step_addend).astype(np.int64))
        return cls(multiplier, addend, shift, stage.low, stage.high, common_left, stage.dtype).without_idle_bounds()


class _Scaling(NamedTuple):
    """`((accumulators << left) * multiplier + half) >> (31 + right)`."""

    multiplier: Any
    left: Any
    right: Any
    half: Any


def _scaling(rule: Rescale, least: np.ndarray, most: np.ndarray) -> _Scaling | None:
    """Return a scaling that equals a rule between two results, if one is known."""
    if isinstance(rule, Float64Rounding) and least.size == most.size == 1:
        return _matching_thresholds(rule, np.arange(least.item() + 1, most.item() + 1)[:, None])
    if not isinstance(rule, DoubleRounding | BoundedDoubleRounding) or np.any(least < 0):
        return None
    right = np.subtract(rule.right_shift, int(isinstance(rule, BoundedDoubleRounding)), dtype=np.int64)
    left = 0 if rule.left_shift is None else rule.left_shift
    return _Scaling(rule.multiplier, left, right, 2**30 + (1 << right >> 1 << 31))


def _matching_thresholds(rule: Float64Rounding, levels: np.ndarray) -> _Scaling | None:
    """Find for each channel a multiplier at which each level starts at the same accumulator. Both rules only rise."""
    fraction, exponent = np.frexp(rule.doubled_multiplier.words.view(np.float64).ravel() / 2)
    right, nearest = -exponent.astype(np.int64), np.rint(fraction * 2**31).astype(np.int64)
    if len(levels) > 255 or right.min() < 0 or right.max() > 21 or not np.all((nearest > 0) & (nearest < 2**31 - 1)):
        return None
    half, found = 1 << right + 30, np.zeros_like(nearest)
    for multiplier in (nearest, nearest + 1, nearest - 1):
        starts = (-((half - (levels << right + 31)) // multiplier)).astype(np.int32)
        rises = (evaluate_on_host(rule, starts) >= levels) & (evaluate_on_host(rule, starts - 1) < levels)
        found = np.where(rises.all(0), multiplier, found)
        if found.all():
            return _Scaling(found, 0, right, half)
    return None
