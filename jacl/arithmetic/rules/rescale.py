"""The rules by which runtimes multiply an integer by a real number.

Their parameters are scalars or have an entry for each channel, and they are called on the accumulators.
"""

import dataclasses
from typing import Any, Protocol, Self

import jax
import numpy as np

from jacl.arithmetic.arrays import Integers, Reals, as_int32
from jacl.arithmetic.parameters import InVectors, Parameter, Wide, vector_or_tail
from jacl.arithmetic.steps.multipliers import require_multiplier_in_range, split_multiplier
from jacl.arithmetic.values import AWAY, INT32_MAX, INT32_MIN, Value
from jacl.core.errors import require
from jacl.core.pytree import pytree, static


class Rescale(Protocol):
    """Multiplies accumulators by a real number, and rounds them to integers."""

    def __call__(self, accumulators: Value, /) -> Value:
        """Return the rescaled values as int32."""


def _left_shift(shift: Integers) -> np.ndarray | None:
    """Return the left shifts among signed ones, or None if there are none, as is usual."""
    return as_int32(np.maximum(np.negative(shift), 0)) if np.any(np.less(shift, 0)) else None


def _shift_left(values: Value, shift: Parameter | None) -> Value:
    return values if shift is None else values << shift


@pytree
class DoubleRounding:
    """gemmlowp's rule: shift left, wrapping; a Q31 product, ties up; shift right, ties away from zero."""

    multiplier: Parameter
    left_shift: Parameter | None
    right_shift: Parameter
    saturates: bool = static()

    @classmethod
    def of(cls, multiplier: Integers, shift: Integers) -> Self:
        saturates = bool(np.any(np.asarray(multiplier) == INT32_MIN))
        return cls(as_int32(multiplier), _left_shift(shift), as_int32(np.maximum(shift, 0)), saturates)

    def product(self, accumulators: Value) -> Value:
        product = _shift_left(accumulators, self.left_shift).high_multiply(self.multiplier)
        # Only the product that overflows comes out as -2**31.
        return product.equals(INT32_MIN).select(INT32_MAX, product) if self.saturates else product

    def __call__(self, accumulators: Value) -> Value:
        return self.product(accumulators).rounding_shift(self.right_shift)


@pytree
class DoubleRoundingUp:
    """`DoubleRounding` with the ties of its right shift rounded up, as in ruy."""

    steps: DoubleRounding

    @classmethod
    def of(cls, real: Reals) -> Self:
        return cls(DoubleRounding.of(*split_multiplier(real)))

    def __call__(self, accumulators: Value) -> Value:
        product, shift = self.steps.product(accumulators), self.steps.right_shift
        return (product >> shift) + ((product >> (shift - 1).maximum(0)) & shift.minimum(1))


@pytree
class SingleRounding:
    """A 64-bit product with a 31-bit multiplier, and one rounding with ties up, as Arm's kernels take it.

    With `h` the high word of `(a << left_shift) * multiplier`, that is `(h + 2**(right_shift - 1)) >> right_shift`.
    An accumulator that the left shift would overflow is clamped first, and its result is beyond any output's range.
    """

    multiplier: Parameter
    left_shift: Parameter | None
    right_shift: Parameter

    @classmethod
    def of(cls, real: Reals) -> Self:
        multiplier, shift = split_multiplier(real)
        return cls(as_int32(multiplier), _left_shift(np.maximum(shift - 2, -29)), as_int32(np.maximum(shift - 1, 1)))

    def __call__(self, accumulators: Value) -> Value:
        if self.left_shift is not None:
            most = INT32_MAX >> self.left_shift
            accumulators = accumulators.clip(~most, most) << self.left_shift
        return accumulators.high_word(self.multiplier, plus=1 << (self.right_shift - 1)) >> self.right_shift


@pytree
class TiesByPosition:
    """`DoubleRoundingUp` where `is_vector` is set, and `DoubleRounding` elsewhere.

    LiteRT's default kernels round ties up in their SIMD loop, and away from zero in the scalar loop that follows it.
    """

    up: DoubleRoundingUp
    is_vector: Parameter

    @classmethod
    def of(cls, real: Reals, is_vector: np.ndarray | InVectors | None) -> Rescale:
        """None stands for a loop without a tail."""
        up = DoubleRoundingUp.of(real)
        if isinstance(is_vector, np.ndarray):
            return up if is_vector.all() else cls(up, as_int32(is_vector))
        return up if is_vector is None else cls(up, is_vector)

    def __call__(self, accumulators: Value) -> Value:
        return vector_or_tail(self.is_vector, self.up(accumulators), self.up.steps(accumulators))


@pytree
class SplitMultiplier:
    """`DoubleRounding` as `floor(a * high + (a * low + offset))`, in two float32 multiply-adds that round down.

    The two roundings of a product `a * m` are one floor of `a * m + 1/2 + 2**-(shift + 1)`; for `a < 0` the last term
    is subtracted. `high` is the multiple of 2**-24 nearest to `m`, and `low` is the rest. While the result is within
    256 of zero, the inner sum is below 1 in size. The value at which it changes the result, an integer less `a * high`,
    is then a float32 number too, and rounding down never crosses one of those. Larger results stay beyond that range.

    It is no rule of its own, but a sequence for back ends that can round down. `negative_offset` is None where the
    caller discards negative results.
    """

    high: Parameter
    low: Parameter
    offset: Parameter
    negative_offset: Parameter | None

    @classmethod
    def of(cls, multiplier: np.ndarray, shift: np.ndarray, rectified: bool) -> Self | None:
        """Return None unless each multiplier is 0, or from 2**-15 to 1."""
        if not np.all((multiplier == 0) | ((multiplier >= 2**30) & (shift >= 0) & (shift <= 14))):
            return None
        real = multiplier * 2.0 ** (-31.0 - shift)
        high = np.rint(real * 2**24) / 2**24
        step = np.where((multiplier > 0) & (shift > 0), 2.0 ** (-1.0 - shift), 0)
        parts = [np.asarray(part, np.float32) for part in (high, real - high, 0.5 + step, 0.5 - step)]
        return cls(parts[0], parts[1], parts[2], None if rectified else parts[3])


@pytree
class BoundedDoubleRounding:
    """`DoubleRounding` in one multiply, for accumulators that stay below 2**29 after the left shift.

    With `h = (4 * a * multiplier) >> 32` the Q31 product is `(h + 1) >> 1`, and the right shift merges
    with that one: `(h + 1 + 2**shift - 2 * (a < 0)) >> (shift + 1)`. `if_negative` is None where the
    caller discards negative results, as a ReLU does. With `clamps`, larger accumulators are cut to that
    bound first, which is exact if the caller saturates their results anyway. If the result saturates to bytes,
    x86 computes `in_floats` instead.
    """

    multiplier: Parameter
    left_shift: Parameter | None
    nudge: Parameter
    if_negative: Parameter | None
    right_shift: Parameter
    clamps: bool = static()
    in_floats: SplitMultiplier | None = None

    @classmethod
    def of(
        cls, multiplier: np.ndarray, shift: np.ndarray, rectified: bool, clamps: bool = False, to_bytes: bool = False
    ) -> Self:
        vanishes = shift >= 30  # The product is below 2**29, so it rounds to zero.
        multiplier, shift = np.where(vanishes, 0, multiplier), np.where(vanishes, 0, shift)
        right = np.maximum(shift, 0).astype(np.int64)
        nudge = np.where(right > 0, 1 + (1 << right), 1)
        if_negative = None if rectified else as_int32(np.where(right > 0, 2, 0))
        operands = as_int32(multiplier), _left_shift(shift), as_int32(nudge), if_negative, as_int32(right + 1)
        return cls(*operands, clamps, SplitMultiplier.of(multiplier, shift, rectified) if to_bytes else None)

    def __call__(self, accumulators: Value) -> Value:
        bounded = accumulators.clip(1 - 2**29, 2**29 - 1) if self.clamps else accumulators
        high = _shift_left(bounded, self.left_shift).high_word(self.multiplier, doublings=2, plus=self.nudge)
        if self.if_negative is not None:
            high = high.less_where_negative(bounded, self.if_negative)
        return high >> self.right_shift


def without_alternatives(rules: Any) -> Any:
    """Return a pytree of rules without the parameters that only `SplitMultiplier` reads."""

    def strip(node: Any) -> Any:
        return dataclasses.replace(node, in_floats=None) if isinstance(node, BoundedDoubleRounding) else node

    return jax.tree.map(strip, rules, is_leaf=lambda node: isinstance(node, BoundedDoubleRounding))


def double_rounding(
    multiplier: Integers,
    shift: Integers,
    bound: Integers | None = None,
    rectified: bool = False,
    saturation: int | None = None,
) -> Rescale:
    """Return the cheapest exact form of gemmlowp's rule, given what the caller can prove.

    `bound` limits `abs(accumulator)`. With `rectified`, the caller discards negative results. It cannot tell
    results apart that lie beyond `saturation` on the same side of zero.
    """
    multiplier, shift = np.asarray(multiplier), np.asarray(shift)
    to_bytes = saturation is not None and saturation < 256
    if np.all(multiplier >= 0):
        if bound is not None and np.all(bound * 2.0 ** np.maximum(-shift, 0) < 2**29):
            return BoundedDoubleRounding.of(multiplier, shift, rectified, to_bytes=to_bytes)
        # An accumulator of 2**29 gives multiplier / 2**(shift + 2).
        # With no right shift a result could come near 2**31, and wrap when the caller adds a zero point.
        if saturation is not None and np.all(shift > 0) and np.all(multiplier / 2.0 ** (shift + 2) > saturation + 2):
            return BoundedDoubleRounding.of(multiplier, shift, rectified, clamps=True, to_bytes=to_bytes)
    return DoubleRounding.of(multiplier, shift)


@pytree
class Float64Rounding:
    """The product in float64, ties away from zero. It takes int32 or int64 accumulators."""

    doubled_multiplier: Parameter

    @classmethod
    def of(cls, real: Reals) -> Self:
        return cls(Wide.of(np.asarray(2 * np.asarray(real, np.float64))))

    def __call__(self, accumulators: Value) -> Value:
        # Truncating twice the product needs no float addition, which a compiler could fuse with the
        # multiplication and so skip the product's own rounding.
        halves = (accumulators.astype(np.float64) * self.doubled_multiplier).truncated()
        return (halves + 1 + (halves >> 31)) >> 1


@pytree
class Float32Rounding:
    """The product in float32, ties to even. Results beyond 2**22 saturate."""

    multiplier: Parameter

    @classmethod
    def of(cls, real: Reals) -> Self:
        return cls(np.asarray(real, np.float32))

    def __call__(self, accumulators: Value) -> Value:
        return (accumulators.astype(np.float32) * self.multiplier).clip(-(2.0**22), 2.0**22).nearest_small_integer()


@pytree
class Q15Rounding:
    """The 16x8 rule: the multiplier cut to 16 bits, a 64-bit product and one rounding, ties up."""

    multiplier: Parameter
    right_shift: Parameter

    @classmethod
    def of(cls, real: Reals) -> Self:
        multiplier, shift = split_multiplier(real)
        require(np.all(shift > -15), "the multiplier", np.max(real), "16-bit layers need it below 2**14")
        return cls(as_int32(np.minimum((multiplier + 2**15) >> 16, 2**15 - 1)), as_int32(shift + 15))

    def __call__(self, accumulators: Value) -> Value:
        product = accumulators.astype(np.int64) * self.multiplier.astype(np.int64)
        return (((product >> (self.right_shift - 1).astype(np.int64)) + 1) >> 1).astype(np.int32)


@pytree
class Q18Rounding:
    """ACL's product by a multiplier with 18 fraction bits.

    ACL drops 8 bits, and then takes rounding shifts of 8 and of 2 bits. Together they are one addition and one shift.
    """

    multiplier: Parameter

    @classmethod
    def of(cls, real: Reals) -> Self:
        return cls(as_int32(real * 2**18))

    def __call__(self, products: Value) -> Value:
        return (products * self.multiplier + (2**15 + 2**17)) >> 18


@pytree
class Q8Rounding:
    """XNNPACK's product by a multiplier with 8 fraction bits, with ties rounded up."""

    multiplier: Parameter

    @classmethod
    def of(cls, real: Reals) -> Self:
        return cls(as_int32(np.rint(256 * real)))

    def __call__(self, steps: Value) -> Value:
        return (steps * self.multiplier + 128) >> 8


@pytree
class IntegerScaling:
    """ACL's QUANTIZE_DOWN: `((a + offset) * multiplier) >> shift`, wrapping and flooring."""

    offset: Parameter
    multiplier: Parameter
    right_shift: Parameter

    def __call__(self, accumulators: Value) -> Value:
        return ((accumulators + self.offset) * self.multiplier) >> self.right_shift


@pytree
class FloatScaling:
    """ACL's QUANTIZE_DOWN_FLOAT: `a * scale + offset` in float32, with ties away from zero."""

    scale: Parameter
    offset: Parameter

    def real(self, accumulators: Value) -> Value:
        return accumulators.astype(np.float32) * self.scale + self.offset

    def __call__(self, accumulators: Value) -> Value:
        return self.real(accumulators).to_integers(AWAY)


@pytree
class Wrapped:
    """Wraps int64 accumulators to int32 and applies `rescale`, for runtimes that sum 16x8 layers in 32 bits."""

    rescale: Rescale

    def __call__(self, accumulators: Value) -> Value:
        return self.rescale(accumulators.astype(np.int32))


@pytree
class Unscaled:
    """A multiplier of exactly 1, for accumulators so small that no rule would overflow on them."""

    def __call__(self, accumulators: Value) -> Value:
        return accumulators


def double_rounding_by(
    real: Reals, bound: Integers | None = None, rectified: bool = False, saturation: int | None = None
) -> Rescale:
    """Return gemmlowp's rule for a real multiplier. See `double_rounding` for the other arguments."""
    require_multiplier_in_range(real)
    if bound is not None and np.all(real == 1) and np.all(bound < 2**30):
        return Unscaled()
    return double_rounding(*split_multiplier(real), bound, rectified, saturation)


def double_rounding_on_x86(real: Reals) -> Rescale:
    """Return gemmlowp's rule for any finite multiplier. x86 takes the count of a left shift modulo 32."""
    if np.all(real < 2.0**30):
        return double_rounding_by(real)
    require(np.all(np.isfinite(real)), "the multiplier", np.max(real), "the ratio of scales must be finite")
    multiplier, shift = split_multiplier(real)
    return DoubleRounding.of(multiplier, np.where(shift < 0, -(-shift % 32), shift))
