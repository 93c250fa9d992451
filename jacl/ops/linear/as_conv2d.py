"""What the layers share that rearrange their operands and run as a 2-D convolution."""

from collections.abc import Callable, Hashable
from typing import Protocol

import jax
import numpy as np

from jacl.arithmetic.arrays import Operand
from jacl.core.errors import require
from jacl.core.plan import compiled
from jacl.core.quantization import along_axis
from jacl.core.spec import Spec, require_single_scale
from jacl.core.window import ImageLayout
from jacl.ops.linear.weighted import WeightedPlan, concrete
from jacl.ops.movement.shape import transposed

NHWC = ImageLayout(channels_first=False, batched=True)


class Arrangement(Hashable, Protocol):
    """Rearranges a layer's operands into those of a 2-D convolution, and its result back. `zero` is a padding value."""

    def weights(self, w: Operand, bias: Operand | None, zero: Operand) -> tuple[Operand, Operand | None]:
        """Return OHWI weights and their bias. NumPy arrays stay on the host."""

    def input(self, x: jax.Array, zero: jax.Array) -> jax.Array:
        """Return NHWC images."""

    def result(self, y: jax.Array) -> jax.Array:
        """Return the layer's result, given that of the 2-D convolution."""


def channels_last_weights(
    x: Spec, w: Spec, bias: Spec | None, layout: ImageLayout, weight_layout: str | None, axes: str
) -> tuple[tuple[int, ...], Spec]:
    """Check the operands' shapes. Return the order that gives the weights these `axes`, and their spec then."""
    require_single_scale("x", x)
    given = weight_layout or (f"OI{axes[1:-1]}" if layout.channels_first else axes)
    require(w.ndim == len(axes) and 0 not in w.shape, "w", w, f"it must have rank {len(axes)} ({given}), and values")
    order, channels = tuple(given.index(axis) for axis in axes), layout.kernel_shape(x.shape)[-1]
    arranged = transposed(w, order)
    require(arranged.shape[-1] == channels, "w", w, f"as {given} it must have the {channels} input channels of x ({x})")
    along_outputs = arranged.quantization is None or arranged.quantization.axis in (None, -w.ndim)
    require(along_outputs, "w", w, f"its scales must run along the outputs, axis {given.index('O')}")
    rule = f"it must have one value for each of {arranged.shape[0]} outputs"
    require(bias is None or bias.shape == arranged.shape[:1], "bias", bias, rule)
    return order, arranged


def stored_zero(spec: Spec) -> np.ndarray:
    """Return the stored value of real zero, for each channel if there are several."""
    if spec.quantization is None:
        return np.zeros((), spec.dtype)
    return along_axis(spec.quantization.zero_point, spec.quantization.axis).astype(spec.dtype)


def rearranged_plan(
    inner: WeightedPlan, arrangement: Arrangement, shape: tuple[int, ...], zero: np.ndarray
) -> WeightedPlan:
    """Wrap the plan of a 2-D convolution in an arrangement, whose result has `shape`."""

    def pack(w: Operand, bias: Operand | None) -> tuple[object, np.ndarray]:
        w, bias = concrete(w, bias)
        return inner.pack(*arrangement.weights(w, bias, zero)), zero

    compute = compiled(_compute, inner=inner.compute, arrangement=arrangement)
    apply = compiled(_apply, inner=inner.apply, arrangement=arrangement)
    return WeightedPlan(inner.output._replace(shape=shape), compute, (zero, *inner.operands), pack=pack, apply=apply)


def _compute(
    x: jax.Array,
    w: Operand,
    bias: Operand | None,
    zero: jax.Array,
    *operands: object,
    inner: Callable[..., jax.Array],
    arrangement: Arrangement,
) -> jax.Array:
    return arrangement.result(inner(arrangement.input(x, zero), *arrangement.weights(w, bias, zero), *operands))


def _apply(
    x: jax.Array, packed: tuple[object, jax.Array], *, inner: Callable[..., jax.Array], arrangement: Arrangement
) -> jax.Array:
    return arrangement.result(inner(arrangement.input(x, packed[1]), packed[0]))
