"""Conversions between floats and stored integers."""

from collections.abc import Callable
from typing import Self

import numpy as np

from jacl.arithmetic.parameters import InVectors, Parameter, Rule, vector_or_tail
from jacl.arithmetic.steps.multipliers import round_half_away
from jacl.arithmetic.values import AWAY, EVEN, Rounding, Value
from jacl.core.pytree import pytree, static
from jacl.core.quantization import Quantization, along_axis
from jacl.core.spec import Spec, quantization_of


@pytree
class Affine:
    """A quantization's scales and zero points as operands that broadcast along its axis."""

    scale: Parameter
    reciprocal: Parameter
    zero_point: Parameter

    @classmethod
    def of(cls, quantization: Quantization) -> Self:
        scale = along_axis(quantization.scale, quantization.axis).astype(np.float32)
        with np.errstate(over="ignore"):
            reciprocal = np.asarray(1 / scale)
        return cls(scale, reciprocal, along_axis(quantization.zero_point, quantization.axis).astype(np.int32))

    @classmethod
    def for_array(cls, spec: Spec) -> Self:
        return cls.of(quantization_of("the array", spec))

    def real(self, x: Value) -> Value:
        """Return the float32 real values of stored ones."""
        return (x - self.zero_point).astype(np.float32) * self.scale

    def by_division(self, real: Value) -> Value:
        """Divide by the scale, round with ties away from zero, and add the zero point."""
        return (real / self.scale).to_integers(AWAY) + self.zero_point

    def by_reciprocal(self, real: Value, rounding: Rounding = EVEN) -> Value:
        """Multiply by the float32 reciprocal of the scale, round, and add the zero point."""
        return (real * self.reciprocal).to_integers(rounding) + self.zero_point


Affines = tuple[Affine | None, ...]


def affines_of(*specs: Spec) -> Affines:
    """Return the `Affine` of each array, or None for a plain one."""
    return tuple(None if spec.quantization is None else Affine.for_array(spec) for spec in specs)


@pytree
class Dequantize:
    """`scale * (x - zero_point)` in float32."""

    affine: Affine

    def __call__(self, x: Value) -> Value:
        return self.affine.real(x)


@pytree
class Quantize:
    """`round(x / scale) + zero_point`, by a division or by the reciprocal. NaN gives the zero point.

    With `is_vector`, only the values of a SIMD loop take the reciprocal, and the others are divided.
    """

    affine: Affine
    divides: bool = static()
    is_vector: Parameter | None = None

    def __call__(self, x: Value) -> Value:
        if self.is_vector is not None:
            return vector_or_tail(self.is_vector, self.affine.by_reciprocal(x), self.affine.by_division(x))
        return self.affine.by_division(x) if self.divides else self.affine.by_reciprocal(x)


@pytree
class FakeQuantize:
    """The real value of the stored one that `quantize`, which saturates, gives."""

    quantize: Rule
    dequantize: Dequantize

    def __call__(self, x: Value) -> Value:
        return self.dequantize(self.quantize(x))


Quantizer = Callable[[Spec], Quantize]
"""Returns the rule that gives stored values of a spec."""


def quantize_by_division(output: Spec) -> Quantize:
    """Divide by the scale in float32, and round with ties away from zero."""
    return Quantize(Affine.for_array(output), divides=True)


def quantize_by_reciprocal(output: Spec) -> Quantize:
    """Multiply by the float32 reciprocal of the scale, and round with ties to even."""
    return Quantize(Affine.for_array(output), divides=False)


def quantize_in_vectors(output: Spec) -> Quantize:
    """Multiply by the reciprocal in each sample's whole groups of 8 values, and divide the rest, as in LiteRT."""
    return Quantize(Affine.for_array(output), False, InVectors.of(output.shape, lanes=8))


def quantize_on_host(values: np.ndarray, quantization: Quantization) -> np.ndarray:
    """Round as `quantize_by_division` does, in NumPy. The results are whole floats, and do not saturate."""
    return round_half_away(values.astype(np.float32) / np.float32(quantization.scale)) + quantization.zero_point
