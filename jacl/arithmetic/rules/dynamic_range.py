"""Chooses an int8 quantization for each sample on the device, as runtimes do in dynamic-range layers."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.array_values import ArrayValue
from jacl.arithmetic.parameters import Parameter
from jacl.arithmetic.values import AWAY, EVEN, Rounding, Value
from jacl.core.pytree import pytree

Scaling = tuple[Value, Value, Value]
"""The float32 factor that quantizes a sample, its float32 scale and its int32 zero point."""


@dataclasses.dataclass(frozen=True)
class Method:
    """A way to quantize a sample.

    Attributes:
        scaling: Takes the sample's smallest and largest value.
        rounding: Of the scaled values. Ties away from zero come after the zero point is added, and others before.
    """

    scaling: Callable[[Value, Value], Scaling]
    rounding: Rounding

    def for_range(self, low: Value, high: Value) -> Scaling:
        """Return the scaling for a range that holds zero. Any range suits a sample of zeros."""
        return self.scaling(low, (high > low).select(high, 1))

    def __call__(self, x: Value, factor: Value, zero_point: Value) -> Value:
        """Return results that are yet to be saturated to int8."""
        if self.scaling is _symmetric:
            return (x * factor).to_integers(self.rounding)
        if self.rounding is AWAY:
            return (x * factor + zero_point.astype(np.float32)).to_integers(AWAY)
        return (x * factor).to_integers(self.rounding) + zero_point


def _symmetric(low: Value, high: Value) -> Scaling:
    """Map the largest magnitude to 127, with zero point 0."""
    reach = (-low).maximum(high)
    return 127 / reach, reach / 127, reach.constant(0, np.int32)


def _asymmetric_in_float64(low: Value, high: Value) -> Scaling:
    """Map the range to all of int8, with the scale and the zero point derived in float64."""
    width = high.astype(np.float64) - low.astype(np.float64)
    scale = (width / 255).astype(np.float32)
    return 1 / scale, scale, (-128 - 255 * low.astype(np.float64) / width).to_integers(AWAY)


def _asymmetric_in_float32(low: Value, high: Value) -> Scaling:
    """Map the range to all of int8, with every step in float32."""
    factor = 255 / (high - low)
    return factor, 1 / factor, (-128 - factor * low).to_integers(EVEN)


symmetric = Method(_symmetric, AWAY)
asymmetric_in_float64 = Method(_asymmetric_in_float64, AWAY)
asymmetric_in_float32 = Method(_asymmetric_in_float32, EVEN)


@dataclasses.dataclass(frozen=True)
class SampleQuantizer:
    """A `method`, and what it takes as a sample: a whole image, or with `by_cell` the channels of one cell."""

    method: Method
    by_cell: bool

    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Return the int8 values of a channels-last batch, and their samples' scales and zero points."""
        x, axes = jax.lax.stop_gradient(x), tuple(range(x.ndim - 1 if self.by_cell else 1, x.ndim))
        low, high = x.min(axes, keepdims=True, initial=0.0), x.max(axes, keepdims=True, initial=0.0)
        factor, scale, zero_point = self.method.for_range(ArrayValue.of(low), ArrayValue.of(high))
        stored: Any = self.method(ArrayValue.of(x), factor, zero_point).clip(-128, 127)
        return stored.array.astype(np.int8), scale.array, zero_point.array  # type: ignore[attr-defined]


@pytree
class ScaleSums:
    """A dynamic-range layer's `(sums - zero_point * weight_sums) * (scale * weight_scales)`, for each sample's own."""

    weight_scales: Parameter

    def __call__(self, sums: Value, weight_sums: Value, scale: Value, zero_point: Value) -> Value:
        return self.scaled(less_zero_sums(weight_sums, sums, zero_point), scale)

    def scaled(self, sums: Value, scale: Value) -> Value:
        return sums.astype(np.float32) * (self.weight_scales * scale)


def less_zero_sums(weight_sums: Value, sums: Value, zero_point: Value) -> Value:
    return sums - weight_sums * zero_point
