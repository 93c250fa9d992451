"""The float parameters of a quantized network, and how each becomes stored values."""

import dataclasses
import math
from typing import Self

import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.core.quantization import Quantization, along_axis
from jacl.core.spec import Spec
from jacl.graph.ir import Array, Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.standard_forms import WEIGHT_LAYOUTS

# A bias starts within half of int32. Training may move it further, but must leave room for the sum.
BIAS_STEPS, _MOST_BIAS_STEPS = 2**30, 3 * 2**29
_ROLES = {
    **dict.fromkeys(["add", "subtract"], "bias"),
    **dict.fromkeys(["multiply", "prelu", "matmul", "gather", "gather_nd"], "weights"),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """The real values that a constant can take: `step * n`, for whole numbers `n` from `low` to `high`."""

    step: np.ndarray
    low: int
    high: int
    zero_point: int
    dtype: np.dtype

    @classmethod
    def of(cls, spec: Spec, is_weight: bool = False) -> Self:
        """Return the grid of a quantized constant. int8 weights leave out -128, which optimized kernels do not take."""
        quantization, (low, high) = spec.quantization, dtypes.limits(spec.dtype)
        assert quantization is not None
        step, zero_point = along_axis(quantization.scale, quantization.axis), quantization.zero_point
        low += is_weight and spec.dtype == dtypes.INT8
        return cls(step.astype(np.float64), low - zero_point, high - zero_point, zero_point, spec.dtype)

    @classmethod
    def of_bias(cls, x: Quantization, w: Quantization) -> Self:
        return cls(x.scale * np.asarray(w.scale, np.float64), -_MOST_BIAS_STEPS, _MOST_BIAS_STEPS, 0, dtypes.INT32)

    def steps(self, values: Array) -> Array:
        """Return real values in steps. It is one float32 product, which NumPy and every device compute alike."""
        return values * np.broadcast_to((1 / self.step).astype(np.float32), values.shape)

    def store(self, values: Array) -> Array:
        """Return the stored values nearest to real ones."""
        module = np if isinstance(values, np.ndarray) else jnp
        with np.errstate(over="ignore"):
            return (module.clip(module.round(self.steps(values)), self.low, self.high) + self.zero_point).astype(
                self.dtype
            )

    def real(self, stored: Array) -> Array:
        steps = np.broadcast_to(self.step.astype(np.float32), stored.shape)
        return (stored.astype(np.float32) - self.zero_point) * steps


@dataclasses.dataclass(frozen=True, eq=False)
class Parameter:
    """A constant that training may change.

    Attributes:
        grid: It is None in a layer that stays in float.
        is_scaled_later: Whether nodes read it as plain integers, which a later one scales, as in a lookup.
    """

    layer: str
    role: str
    values: np.ndarray
    grid: Grid | None
    is_scaled_later: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class RoundedWeights:
    """A layer's weights or a lookup's table, in the standard layout.

    Attributes:
        values: The real values before rounding, which only training and the stages need.
        stored: The integers, or the floats of a layer that stays in float.
        quantization: Their scale for each output or row, if they have one.
        block_scales: Or else a scale for each block of a row, as `[rows, blocks]`.
    """

    values: np.ndarray | None
    stored: np.ndarray
    quantization: Quantization | None = None
    block_scales: np.ndarray | None = None

    @property
    def grid(self) -> Grid | None:
        """The grid of weights with a scale for each output."""
        spec = Spec(self.stored.shape, self.stored.dtype, self.quantization)
        return None if self.quantization is None else Grid.of(spec, is_weight=True)

    def errors(self) -> np.ndarray:
        """Return what rounding has added to each weight."""
        if self.block_scales is None:
            return (np.asarray(self.grid.real(self.stored)) if self.grid else self.stored) - self.values
        blocks = self.stored.astype(np.float32).reshape(*self.block_scales.shape, -1) * self.block_scales[..., None]
        return blocks.reshape(self.stored.shape) - self.values


def role_of(node: Node, constant: Value) -> str | None:
    """Return what a float constant is called if it is learned. A scalar is not: it is part of a formula."""
    if node.operator in WEIGHT_LAYOUTS:
        return dict(zip(node.operands[1:], ("weights", "bias"), strict=False)).get(constant)
    is_learned = constant.spec.dtype == dtypes.FLOAT32 and math.prod(constant.spec.shape) > 1
    return _ROLES.get(function_of(node)) if is_learned else None
