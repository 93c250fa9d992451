"""The output stage: from accumulators to stored values."""

import abc
import dataclasses
import functools
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.arrays import Integers, Reals
from jacl.arithmetic.parameters import Parameter, Rule
from jacl.arithmetic.rules.rescale import Rescale, double_rounding_by
from jacl.arithmetic.steps.multipliers import round_half_away
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.config import Activation, activation_range
from jacl.core.pytree import pytree, static
from jacl.core.quantization import along_axis
from jacl.core.spec import Spec, quantization_of


class Stored(abc.ABC):
    """A rule whose result is clamped and stored as `dtype`. A bound of None is the dtype's own.

    A kernel calls `unclamped`, and clamps where that is cheapest: its stores saturate.
    """

    low: Parameter | None
    high: Parameter | None
    dtype: np.dtype

    @abc.abstractmethod
    def unclamped(self, *values: Value) -> Value:
        """Return the int32 or float32 result before the clamp."""

    def __call__(self, *values: Value) -> Value:
        low, high = dtypes.limits(self.dtype) if self.dtype in dtypes.NARROW_INTEGERS else (None, None)
        return self.unclamped(*values).clip(
            low if self.low is None else self.low, high if self.high is None else self.high
        )

    @property
    def is_float(self) -> bool:
        return dtypes.is_float(self.dtype)

    def without_idle_bounds(self) -> Self:
        """Return this rule without the bounds that are known to be the dtype's own."""
        if self.low is None and self.high is None:
            return self
        limits = (-np.inf, np.inf) if self.is_float else dtypes.limits(self.dtype)
        low, high = (
            None if isinstance(bound, np.ndarray) and np.all(bound == limit) else bound
            for bound, limit in zip((self.low, self.high), limits, strict=True)
        )
        return dataclasses.replace(self, low=low, high=high)  # type: ignore[type-var]


class StoredAsInner(Stored):
    """A rule that prepares the arguments of another `rule`, and is stored as that is."""

    rule: Stored
    low = property(lambda self: self.rule.low)
    high = property(lambda self: self.rule.high)
    dtype = property(lambda self: self.rule.dtype)  # type: ignore[assignment]

    def without_idle_bounds(self) -> Self:
        return dataclasses.replace(self, rule=self.rule.without_idle_bounds())  # type: ignore[type-var]


@pytree
class AfterBias(StoredAsInner):
    """A rule of the sum of accumulators and a bias."""

    rule: Stored

    def unclamped(self, *values: Value) -> Value:
        return self.rule.unclamped(values[0] + values[1])


@pytree
class Clamped(Stored):
    """Another rule's result, stored."""

    rule: Rule
    dtype: np.dtype = static()
    low: Parameter | None = None
    high: Parameter | None = None

    @classmethod
    def to(cls, output: Spec, rule: Rule, activation: Activation = None) -> Self:
        """Return the rule that applies `rule` and a fused activation, and stores values as `output` says."""
        if activation is None:
            return cls(rule, output.dtype)
        if not dtypes.is_float(output.dtype):
            return cls(rule, output.dtype, *stored_range(output, activation))
        bounds = (np.asarray(bound, np.float32) for bound in activation_range(activation))
        return cls(rule, output.dtype, *bounds).without_idle_bounds()

    def unclamped(self, *values: Value) -> Value:
        return self.rule(*values)


@pytree
class OutputStage(Stored):
    """`clamp(rescale(accumulators) + zero_point, low, high)`, stored as `dtype`. The addition wraps."""

    rescale: Rescale
    zero_point: Parameter
    low: Parameter | None
    high: Parameter | None
    dtype: np.dtype = static()

    @classmethod
    def to(cls, output: Spec, rescale: Rescale, activation: Activation = None) -> Self:
        """Return the stage that applies `rescale` and a fused activation, and stores values as `output` says."""
        return cls(rescale, _zero_point(output), *stored_range(output, activation), output.dtype)

    @classmethod
    def with_double_rounding(
        cls, output: Spec, real: Reals, activation: Activation = None, bound: Integers | None = None
    ) -> Self:
        """Return the stage that multiplies by `real` with the cheapest exact form of gemmlowp's rule.

        `bound` is a proven limit on `abs(accumulator)`, if there is one.
        """
        rectified = bool(np.all(stored_range(output, activation)[0] >= _zero_point(output)))
        return cls.to(output, double_rounding_by(real, bound, rectified, dtypes.span(output.dtype)), activation)

    def unclamped(self, *values: Value) -> Value:
        return self.rescale(*values) + self.zero_point


def _zero_point(output: Spec) -> np.ndarray:
    quantization = quantization_of("output", output)
    return along_axis(quantization.zero_point, quantization.axis).astype(np.int32)


def stored_range(output: Spec, activation: Activation) -> tuple[np.ndarray, np.ndarray]:
    """Return the stored values between which a fused activation clamps.

    Each end is `zero_point + round(end / scale)`, divided in float32 with ties away from zero.
    """
    limits = dtypes.limits(output.dtype)
    if activation is None:
        return np.asarray(limits[0], np.int32), np.asarray(limits[1], np.int32)
    quantization = quantization_of("output", output)
    with np.errstate(over="ignore"):
        ends = np.array(activation_range(activation), np.float32) / np.float32(quantization.scale)
    low, high = np.clip(round_half_away(ends) + quantization.zero_point, *limits)
    return np.asarray(low, np.int32), np.asarray(high, np.int32)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def activate(values: jax.Array, activation: Activation) -> jax.Array:
    """Apply a fused activation to floats, in the form that cuDNN and cuBLAS can absorb. The slope at a bound is 0."""
    low, high = activation_range(activation)
    values = jnp.maximum(values, low) if low > -np.inf else values
    return jnp.minimum(values, high) if high < np.inf else values


@activate.defjvp
def _activate_jvp(
    activation: Activation, primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (values,), (low, high) = primals, activation_range(activation)
    return activate(values, activation), jnp.where((values > low) & (values < high), tangents[0], 0)
