"""Rules that move stored values to another quantization. They give int32 values, which the caller saturates."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np

from jacl.arithmetic.arrays import FloatType
from jacl.arithmetic.parameters import Parameter
from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.rescale import Rescale
from jacl.arithmetic.values import AWAY, EVEN, Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.core.spec import Spec

Requantization = Callable[[Value], Value]


@dataclasses.dataclass(frozen=True)
class Conversion:
    """The stored values `x`, and the `output` to which they move."""

    x: Spec
    output: Spec

    @property
    def dtype(self) -> np.dtype:
        """The dtype whose rules apply. int32 values follow those of int16."""
        return dtypes.INT16 if self.x.dtype.itemsize > 1 else self.x.dtype

    @property
    def affines(self) -> tuple[Affine, Affine]:
        return Affine.for_array(self.x), Affine.for_array(self.output)

    def ratio(self, precision: FloatType) -> np.ndarray:
        """Return the scale of `x` over that of the output."""
        source, target = (np.asarray(affine.scale, precision) for affine in self.affines)
        return np.asarray(np.divide(source, target))


@pytree
class RescaledRequantization:
    """Subtracts the input's zero point, and applies an output stage."""

    zero_point: Parameter
    stage: OutputStage

    @classmethod
    def of(cls, conversion: Conversion, rescale: Rescale) -> Self:
        return cls(Affine.for_array(conversion.x).zero_point, OutputStage.to(conversion.output, rescale))

    @classmethod
    def with_double_rounding(cls, conversion: Conversion) -> Self:
        real, bound = conversion.ratio(np.float64), dtypes.span(conversion.x.dtype)
        stage = OutputStage.with_double_rounding(conversion.output, real, bound=bound)
        return cls(Affine.for_array(conversion.x).zero_point, stage)

    def __call__(self, x: Value) -> Value:
        return self.stage.unclamped(x - self.zero_point)


@pytree
class AffineRequantization:
    """`x * factor + offset` in float32, with ties to even. The offset holds both zero points."""

    factor: Parameter
    offset: Parameter

    @classmethod
    def of(cls, conversion: Conversion) -> Self:
        source, target = conversion.affines
        source_zero, target_zero = (affine.zero_point.astype(np.float32) for affine in (source, target))
        offset = target_zero - source_zero * source.scale / target.scale
        return cls(np.asarray(1 / (target.scale / source.scale)), np.asarray(offset))

    def __call__(self, x: Value) -> Value:
        return (x.astype(np.float32) * self.factor + self.offset).to_integers(EVEN)


@pytree
class BiasedRequantization:
    """`x * factor + bias` in float32, with ties away from zero. The bias holds only the input's zero point.

    Attributes:
        fused: Whether the product and the sum round once, as on Arm.
    """

    factor: Parameter
    bias: Parameter
    target: Affine
    fused: bool = static()

    @classmethod
    def of(cls, conversion: Conversion, fused: bool = False) -> Self:
        source, target = conversion.affines
        factor = np.asarray(source.scale * target.reciprocal)
        bias = np.asarray(-source.zero_point.astype(np.float32) * factor)
        return cls(factor, bias, target, fused)

    def __call__(self, x: Value) -> Value:
        steps = x.astype(np.float32).multiply_add(self.factor, self.bias, self.fused)
        return steps.to_integers(AWAY) + self.target.zero_point


@pytree
class RealRequantization:
    """Dequantizes in float32, and multiplies by the reciprocal of the output's scale, with ties to even."""

    source: Affine
    target: Affine

    @classmethod
    def of(cls, conversion: Conversion) -> Self:
        return cls(*conversion.affines)

    def __call__(self, x: Value) -> Value:
        return self.target.by_reciprocal(self.source.real(x))
