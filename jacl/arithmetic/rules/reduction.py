"""Rules for quantized sums, means and products. Each is a pytree that reduces stored values, keeping the axes."""

import abc
import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import ArrayValue, evaluate, load
from jacl.arithmetic.arrays import as_int32
from jacl.arithmetic.parameters import InVectors, Parameter
from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.rules.output_stage import Clamped, OutputStage
from jacl.arithmetic.rules.rescale import Float64Rounding, Q15Rounding, Rescale, TiesByPosition, double_rounding
from jacl.arithmetic.steps import neon
from jacl.arithmetic.steps.multipliers import split_mean_multiplier
from jacl.arithmetic.values import AWAY, EVEN, Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.core.spec import Spec

Sum = Callable[[jax.Array, tuple[int, ...]], jax.Array]
Reduction = Callable[[jax.Array, tuple[int, ...], Sum], jax.Array]
_UNROLLED_FACTORS = 8


@dataclasses.dataclass(frozen=True)
class Terms:
    """The stored values `x` that are reduced along `axes` to `output`. `average` asks for a mean."""

    x: Spec
    output: Spec
    axes: tuple[int, ...]
    average: bool = False

    @property
    def dtype(self) -> np.dtype:
        return self.x.dtype

    @property
    def affines(self) -> tuple[Affine, Affine]:
        return Affine.for_array(self.x), Affine.for_array(self.output)

    @property
    def count(self) -> int:
        """The number of terms in each result."""
        return math.prod(self.x.shape[axis] for axis in self.axes)

    @property
    def divisor(self) -> int:
        return self.count if self.average else 1

    @property
    def ratio(self) -> float:
        """The scale of `x` over that of the output."""
        source, target = self.affines
        return float(source.scale) / float(target.scale)

    @property
    def zero_sum(self) -> int:
        """The sum of the terms' zero points."""
        return self.count * int(Affine.for_array(self.x).zero_point)

    @property
    def may_overflow(self) -> bool:
        """Whether a sum may pass int32, with the zero points or without."""
        (low, high), zero_point = dtypes.limits(self.dtype), int(Affine.for_array(self.x).zero_point)
        return self.count * min(low, low - zero_point) < -(2**31) or self.count * max(high, high - zero_point) >= 2**31


class Total:
    """A reduction that is a series of sums, each of which a rule finishes. Most have one, and are that rule."""

    def passes(self, axes: tuple[int, ...], dtype: np.dtype) -> list[tuple[tuple[int, ...], Clamped]]:
        """Return the axes and the rule of each sum. The last gives `dtype`."""
        return [(axes, Clamped(jax.tree_util.Partial(type(self).finish, self), dtype))]

    def finish(self, sums: Value) -> Value:
        raise NotImplementedError

    def __call__(self, x: jax.Array, axes: tuple[int, ...], total: Sum) -> jax.Array:
        for own_axes, rule in self.passes(axes, x.dtype):
            x = evaluate(rule, total(x, own_axes))
        return x


@pytree
class GuardedTotal:
    """A runtime's sum or mean, but where its int32 sum has wrapped. There the exact sum is scaled in float64."""

    rule: Reduction
    source: Affine
    exact: OutputStage

    @classmethod
    def of(cls, terms: Terms, rule: Reduction) -> Self:
        return cls(
            rule, terms.affines[0], OutputStage.to(terms.output, Float64Rounding.of(terms.ratio / terms.divisor))
        )

    def __call__(self, x: jax.Array, axes: tuple[int, ...], total: Sum) -> jax.Array:
        with jax.enable_x64(True):
            stored = x.sum(axes, np.int64, keepdims=True)
            centred = stored - math.prod(x.shape[axis] for axis in axes) * jnp.asarray(self.source.zero_point, np.int64)
            is_large = jnp.maximum(abs(stored), abs(centred)) >= 2**31
        own, exact = self.rule(x, axes, total), evaluate(self.exact, centred)
        return jnp.where(is_large & (abs(own.astype(np.int32) - exact.astype(np.int32)) > 1), exact, own)


@pytree
class RescaledTotal(Total):
    """LiteRT's sum or mean: the sum less the zero points, times a fixed-point multiplier that holds `1 / count`."""

    zero_sum: Parameter
    rescale: Rescale
    target: Affine

    @classmethod
    def of(cls, terms: Terms) -> Self:
        multiplier, shift = split_mean_multiplier(terms.ratio, terms.divisor)
        rescale = double_rounding(multiplier, shift, bound=terms.count * dtypes.span(terms.dtype))
        return cls(as_int32(terms.zero_sum), rescale, Affine.for_array(terms.output))

    @classmethod
    def of_stored_values(cls, terms: Terms, is_vector: InVectors | None) -> Self:
        """Return the mean that rescales the stored values and their zero point apart, with float32 factors."""
        source, target = terms.affines
        scale, output_scale = np.float32(source.scale), np.float32(target.scale)
        zero = np.float32(source.zero_point) * scale / output_scale
        offset = np.trunc(zero + np.copysign(np.float32(0.5), zero)).clip(-(2**30), 2**30)
        rescale = TiesByPosition.of(np.float64(scale / (np.float32(terms.count) * output_scale)), is_vector)
        return cls(as_int32(0), rescale, dataclasses.replace(target, zero_point=target.zero_point - as_int32(offset)))

    def finish(self, sums: Value) -> Value:
        return self.rescale(sums - self.zero_sum) + self.target.zero_point


@pytree
class ScaledTotal(Total):
    """The sum less the zero points, times a float32 factor, with ties away from zero."""

    zero_sum: Parameter
    factor: Parameter
    target: Affine

    @classmethod
    def of(cls, terms: Terms) -> Self:
        source, target = terms.affines
        return cls(as_int32(terms.zero_sum), np.asarray(source.scale / target.scale), target)

    def finish(self, sums: Value) -> Value:
        return ((sums - self.zero_sum).astype(np.float32) * self.factor).to_integers(AWAY) + self.target.zero_point


@pytree
class BiasedTotal(Total):
    """XNNPACK's `sum * factor + bias` in float32, with ties to even. The bias holds both zero points.

    Attributes:
        fused: Whether a product and the sum that it joins round once, as on Arm.
    """

    factor: Parameter
    bias: Parameter
    fused: bool = static()

    @classmethod
    def of(cls, terms: Terms, fused: bool = False) -> Self:
        source, target = terms.affines
        factor = np.asarray(source.scale / target.scale * (1 / np.float32(terms.divisor)))
        zeros, zero_point = np.float32(-terms.zero_sum), np.asarray(target.zero_point, np.float32)
        bias = neon.multiply_add(zeros, factor, zero_point) if fused else zeros * factor + zero_point
        return cls(factor, np.asarray(bias), fused)

    def finish(self, sums: Value) -> Value:
        return sums.astype(np.float32).multiply_add(self.factor, self.bias, self.fused).to_integers(EVEN)


@pytree
class _AxisMean:
    factor: Parameter
    offset: Parameter
    is_last_axis: bool = static()

    def __call__(self, sums: Value) -> Value:
        means = sums.astype(np.float32).multiply_add(self.factor, self.offset, fused=self.is_last_axis)
        return means.to_integers(AWAY if self.is_last_axis else EVEN)


@pytree
class AxisByAxisMean(Total):
    """ACL's mean, which rounds `sum * factor + offset` in float32 after each axis.

    Ties go to even. Along the array's last axis ACL uses a fused multiply-add, and ties go away from zero.
    ACL also saturates each partial mean, which can ruin the result. This saturates only the final one.
    """

    means: tuple[Clamped, ...]

    @classmethod
    def of(cls, terms: Terms) -> Self:
        (source, target), means = terms.affines, []
        for axis, following in itertools.zip_longest(terms.axes, terms.axes[1:]):
            source_zero, target_zero = (affine.zero_point.astype(np.float32) for affine in (source, target))
            factor = np.asarray(source.scale / (target.scale * terms.x.shape[axis]), np.float32)
            offset = np.asarray(target_zero - source.scale * source_zero / target.scale, np.float32)
            rule = _AxisMean(factor, offset, axis == terms.x.ndim - 1)
            if following is None:
                means.append(Clamped(rule, terms.dtype))
            else:  # The next sum must not overflow.
                most = 2**30 // terms.x.shape[following]
                means.append(Clamped(rule, dtypes.INT32, as_int32(-most), as_int32(most)))
            source = target  # Each later step reads the means of the one before.
        return cls(tuple(means))

    def passes(self, axes: tuple[int, ...], dtype: np.dtype) -> list[tuple[tuple[int, ...], Clamped]]:
        return [((axis,), rule) for axis, rule in zip(axes, self.means, strict=True)]


class Product(abc.ABC):
    """A product that rounds after each factor, and so takes them in row-major order."""

    @abc.abstractmethod
    def factor(self, stored: Value) -> Value: ...

    @abc.abstractmethod
    def times(self, product: Value, factor: Value) -> Value: ...

    @abc.abstractmethod
    def finish(self, product: Value) -> Value:
        """Return the int32 result, before it saturates."""

    def __call__(self, x: jax.Array, axes: tuple[int, ...], total: Sum) -> jax.Array:
        def multiply(product: jax.Array, factor: jax.Array) -> tuple[jax.Array, None]:
            return rule.times(ArrayValue(product, is_step=True), ArrayValue(factor)).array, None

        rule = load(self)
        factors = _merged_in_front(rule.factor(ArrayValue.of(x)).array, axes)
        product = lax.scan(multiply, factors[0], factors[1:], unroll=_UNROLLED_FACTORS)[0]
        return jnp.expand_dims(
            rule.finish(ArrayValue(product)).clip(*dtypes.limits(x.dtype)).array.astype(x.dtype), axes
        )


@pytree
class Q15Product(Product):
    """LiteRT's product, which rescales after each factor. The output's scale is spread evenly over the factors."""

    source: Affine
    rescale: Q15Rounding
    target: Affine

    @classmethod
    def of(cls, terms: Terms) -> Self:
        source, target = terms.affines
        return cls(source, Q15Rounding.of(float(source.scale) / float(target.scale) ** (1 / terms.count)), target)

    def factor(self, stored: Value) -> Value:
        return stored - self.source.zero_point

    def times(self, product: Value, factor: Value) -> Value:
        return self.rescale(product.astype(np.int64) * factor.astype(np.int64))

    def finish(self, product: Value) -> Value:
        return self.rescale(product).clip(-(2**30), 2**30) + self.target.zero_point


@pytree
class RealProduct(Product):
    """The real values, multiplied in float32. Ties go away from zero."""

    source: Affine
    target: Affine

    def factor(self, stored: Value) -> Value:
        return self.source.real(stored)

    def times(self, product: Value, factor: Value) -> Value:
        return product * factor

    def finish(self, product: Value) -> Value:
        return self.target.by_division(product)


def _merged_in_front(x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    """Merge some axes into a first one, in row-major order."""
    moved = jnp.moveaxis(x, sorted(axes), range(len(axes)))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])
