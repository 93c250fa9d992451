"""Bilinear interpolation: the ways in which runtimes blend the four cells around a sample."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np

from jacl.arithmetic.parameters import Parameter
from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.rules.sampling import Axis, Samples
from jacl.arithmetic.values import AWAY, Value
from jacl.core.pytree import pytree, static
from jacl.core.spec import Spec


class Blend(Protocol):
    """Weighs the four corners around each sample.

    Every blend has the fields `down` and `across`: the weights of the lower row and of the right column, shaped to
    broadcast against an NHWC image.
    """

    def __call__(self, *corners: Value) -> Value:
        """Take the top left, top right, bottom left and bottom right. Return floats, or int32 values to clamp."""


@dataclasses.dataclass(frozen=True)
class Resizing:
    """An image `x` whose `rows` and `columns` are resized to give `output`."""

    x: Spec
    output: Spec
    rows: Axis
    columns: Axis

    @property
    def dtype(self) -> np.dtype:
        return self.x.dtype


@dataclasses.dataclass(frozen=True)
class Interpolation:
    """Where a bilinear resize samples each axis, and how it blends the samples."""

    rows: Samples
    columns: Samples
    blend: Blend

    @classmethod
    def of(cls, resizing: Resizing, sample: Callable[[Axis], Samples], blend: Callable[..., Blend]) -> Self:
        """Apply `sample` to both axes, and make the blend by `blend(down, across)`."""
        rows, columns = sample(resizing.rows), sample(resizing.columns)
        down, across = (samples.weights.astype(f"{samples.weights.dtype.kind}4") for samples in (rows, columns))
        rule = blend(down[None, :, None, None], across[None, None, :, None])
        is_wide = isinstance(rule, FixedPointBlend) and resizing.dtype.itemsize > 1
        return cls(rows, columns, dataclasses.replace(rule, is_wide=True) if is_wide else rule)  # type: ignore[type-var]


def interpolate_floats(resizing: Resizing) -> Interpolation:
    """Return the interpolation of float images, which is the same in every profile."""
    return Interpolation.of(resizing, Axis.in_float32, FloatBlend)


def interpolate_real_values(resizing: Resizing) -> Interpolation:
    """Return ACL's interpolation of integers in float32, the only one that can change the quantization."""
    x, output = resizing.x, resizing.output
    requantizes = output.quantization != x.quantization
    source, target = (Affine.for_array(x), Affine.for_array(output)) if requantizes else (None, None)
    return Interpolation.of(resizing, Axis.in_fused_float32, functools.partial(RealBlend, source=source, target=target))


@pytree
class FloatBlend:
    """Interpolates float images: across, and then down."""

    down: Parameter
    across: Parameter

    def __call__(self, *corners: Any) -> Any:
        """This takes plain arrays too, on which XLA may fuse its steps and has their derivatives."""
        top, bottom = (left + (right - left) * self.across for left, right in (corners[:2], corners[2:]))
        return top + (bottom - top) * self.down


@pytree
class FixedPointBlend:
    """Interpolates with weights of `bits` fraction bits, and rounds once. Ties go away from zero, or else up.

    The sums of 16-bit values pass 32 bits. With `is_wide`, their whole parts and their fractions go down apart.
    """

    down: Parameter
    across: Parameter
    bits: int = static()
    ties_away: bool = static()
    is_wide: bool = static(default=False)

    def __call__(self, *corners: Value) -> Value:
        bits = self.bits
        top, bottom = (self._between(left, right, self.across) for left, right in (corners[:2], corners[2:]))
        if not self.is_wide:
            total = self._between(top, bottom, self.down)
            nudged = total + (total >> 31) if self.ties_away else total
            return (nudged + (1 << (2 * bits - 1))) >> 2 * bits
        whole = self._between(top >> bits, bottom >> bits, self.down)
        fraction = self._between(top & (2**bits - 1), bottom & (2**bits - 1), self.down)
        nudged = fraction + ((whole + (fraction >> bits)) >> 31) if self.ties_away else fraction
        return (whole + (nudged >> bits) + (1 << (bits - 1))) >> bits

    def _between(self, first: Value, second: Value, weight: Value) -> Value:
        return (first << self.bits) + (second - first) * weight


def _corner_weights(down: Value, across: Value) -> list[tuple[Value, Value]]:
    """Return the weight of each corner's row and column."""
    return [(row, column) for row in (1 - down, down) for column in (1 - across, across)]


@pytree
class StoredValueBlend:
    """LiteRT's uint8 kernel: interpolates the stored values in float32, adds 0.5 and truncates."""

    down: Parameter
    across: Parameter

    def __call__(self, *corners: Value) -> Value:
        weights = _corner_weights(self.down, self.across)
        terms = [
            row * corner.small_to_float32() * column for corner, (row, column) in zip(corners, weights, strict=True)
        ]
        return (terms[0] + terms[2] + terms[1] + terms[3] + 0.5).astype(np.int32)


@pytree
class RealBlend:
    """ACL's kernel: interpolates in float32, with ties away from zero.

    With a `source` and a `target` it interpolates real values and quantizes them. Otherwise it takes stored values.
    """

    down: Parameter
    across: Parameter
    source: Affine | None
    target: Affine | None

    def __call__(self, *corners: Value) -> Value:
        values = [corner.small_to_float32() if self.source is None else self.source.real(corner) for corner in corners]
        weights = [row * column for row, column in _corner_weights(self.down, self.across)]
        total = values[0] * weights[0]
        for position in (1, 2, 3):
            total = total + values[position] * weights[position]
        if self.target is not None:
            total = total * self.target.reciprocal + self.target.zero_point.astype(np.float32)
        return total.to_integers(AWAY)
