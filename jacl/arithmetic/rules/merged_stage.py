"""An output stage before a ReLU as one 64-bit multiply-add, for hardware on which that is one instruction."""

from typing import Self

import numpy as np

from jacl.arithmetic.parameters import Parameter, Wide
from jacl.arithmetic.rules.output_stage import OutputStage, Stored
from jacl.arithmetic.rules.rescale import BoundedDoubleRounding, DoubleRounding
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static


@pytree
class MergedStage(Stored):
    """The bias, both of gemmlowp's roundings and the zero point in one multiply-add.

    That is `((sums << left) * multiplier + addend) >> (32 + right)`. Negative results may be off by one, which the
    ReLU hides.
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
        if not isinstance(rule, DoubleRounding | BoundedDoubleRounding) or np.any(np.less(low, stage.zero_point)):
            return None
        left = 0 if rule.left_shift is None else rule.left_shift
        right = np.subtract(rule.right_shift, int(isinstance(rule, BoundedDoubleRounding)))
        # Python's integers do not overflow.
        reach, bias, multiplier, left, right, zero_point, low, high = (
            np.broadcast_to(values, reach.shape).astype(object)
            for values in (reach, bias, rule.multiplier, left, right, stage.zero_point, low, high)
        )
        if min(*multiplier, *left, *right) < 0:
            return None
        common_left = max(1 + max(left - right), 0)  # This makes every channel's total shift at least 32.
        if max((reach + abs(bias)) << left) >= 2**31 or max(reach) << common_left >= 2**30:
            return None
        shift = 31 + common_left + right - left
        nudge = (2**30 + (1 << right >> 1 << 31)) << common_left >> left
        addend = (bias * multiplier << common_left) + nudge + (zero_point << shift)
        ends = [(sums * multiplier << common_left) + addend for sums in (-reach, reach)]

        # Training leaves channels with tiny weights, whose shift is too long for 64 bits. They take at most two values.
        lowest, highest = (np.minimum(np.maximum(end >> shift, low), high) for end in ends)
        threshold = -((addend - ((lowest + 1) << shift)) // np.maximum(multiplier << common_left, 1))
        step_addend = ((lowest + 1) << 32) - (np.where(highest > lowest, threshold, reach + 1) << common_left)
        fits = np.maximum(-ends[0], ends[1]) < 2**63
        if np.any(~fits & (highest - lowest > 1)):
            return None
        multiplier, shift = (
            np.where(fits, multiplier, 1).astype(np.int32),
            np.where(fits, shift - 32, 0).astype(np.int32),
        )
        addend = Wide.of(np.where(fits, addend, step_addend).astype(np.int64))
        return cls(multiplier, addend, shift, stage.low, stage.high, common_left, stage.dtype).without_idle_bounds()
