"""Transposed convolution, which runs as a plain one with output channels for each position within a stride."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.arrays import Operand
from jacl.core import types
from jacl.core.config import (
    Activation,
    Config,
    DType,
    Layout,
    Output,
    Padding,
    Pair,
    Precision,
    choice,
    config,
    integer,
    optional,
    pair,
)
from jacl.core.errors import require
from jacl.core.quantization import Quantization
from jacl.core.sharding import reshape
from jacl.core.spec import Spec
from jacl.core.window import ImageLayout, Window
from jacl.ops.linear.as_conv2d import NHWC, channels_last_weights, rearranged_plan, stored_zero
from jacl.ops.linear.contraction import plan_layer
from jacl.ops.linear.float_phases import plan_by_kernel_shape
from jacl.ops.linear.layer_shape import LayerShape
from jacl.ops.linear.weighted import WeightedPlan, weighted_operator
from jacl.profiles import Profile
from jacl.profiles.facts import Transposition


@config
class ConvTranspose2dConfig(Config):
    """Options of `conv_transpose2d`. Pairs are (height, width); an int stands for both.

    Attributes:
        stride: The step between the places where neighbouring cells of the input land.
        padding: Cells to crop from the full result of `(n - 1) * stride + kernel`: the padding of the convolution that
            this one transposes. "same" leaves `n * stride`.
        size: The result's (height, width), if it is not what the padding leaves. It moves the far edge.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        weight_layout: "OHWI", "OIHW" or "HWIO". By default it follows `layout`.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        accumulator: int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32.
    """

    stride: Pair = 1
    padding: Padding = "valid"
    size: Annotated[int | Sequence[int] | None, optional(pair(integer(1)))] = None
    layout: Layout = "NHWC"
    weight_layout: Annotated[str | None, optional(choice("OHWI", "OIHW", "HWIO"))] = None
    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    precision: Precision = "highest"
    accumulator: DType = None


@weighted_operator(types.REAL, rounding=("convolution", "convolution in int32", "dynamic range"))
def conv_transpose2d(
    x: Spec, w: Spec, bias: Spec | None = None, *, config: ConvTranspose2dConfig = ConvTranspose2dConfig()
) -> WeightedPlan:
    """Scatter each cell through the kernel: `y[n, i * stride + r, j * stride + c, o] += x[n, i, j, k] * w[o, r, c, k]`.

    Dtypes and quantization are those of `conv2d`. It multiplies no inserted zeros: each position within a stride
    is a convolution with the taps that reach it.

    >>> import jacl, jax.numpy as jnp
    >>> x, w = jnp.array([[[1.0], [10.0]]]), jnp.array([[[[1.0], [2.0], [3.0]]]])
    >>> jacl.conv_transpose2d(x, w, config=jacl.ConvTranspose2dConfig(stride=(1, 2))).ravel().tolist()
    [1.0, 2.0, 13.0, 20.0, 30.0]
    """
    layout = ImageLayout.of(x, config.layout)
    order, w = channels_last_weights(x, w, bias, layout, config.weight_layout, "OHWI")
    batch, *image, _ = layout.kernel_shape(x.shape)
    require(0 not in image, "x", x, "an image must not be empty")
    stride = np.array(config.stride).tolist()
    crops = [_crop(image[axis], w.shape[axis + 1], stride[axis], config, axis) for axis in (0, 1)]
    taps = tuple(-(-kernel // step) for kernel, step in zip(w.shape[1:3], stride, strict=True))
    widths = [
        (count - 1, max(-(-sum(crop) // step) - length, 0))
        for count, crop, step, length in zip(taps, crops, stride, image, strict=True)
    ]
    window, phases = Window.over(tuple(image), taps, (1, 1), widths), stride[0] * stride[1]
    inner_w = Spec((phases * w.shape[0], *taps, w.shape[3]), w.dtype, _for_each_phase(x, w, phases))
    inner_bias = bias and bias._replace(shape=inner_w.shape[:1])
    inner_shape = (batch, *window.output, inner_w.shape[0])
    has_gaps = config.padding == "same" and any(np.less(w.shape[1:3], stride))
    start, size = zip(*crops, strict=True)
    transposition = Transposition(tuple(stride), start, size, has_gaps)
    layer = LayerShape("convolution", NHWC, "OHWI", inner_shape, window, transposition=transposition)
    x = x._replace(shape=layout.kernel_shape(x.shape))
    if w.quantization is None:
        inner = plan_by_kernel_shape(layer, x, inner_w, inner_bias, config, kernel=w.shape[1:3])
    else:
        inner = plan_layer(layer, x, inner_w, inner_bias, config)
    shape = layout.user_shape((batch, crops[0][1], crops[1][1], w.shape[0]))
    return rearranged_plan(inner, _Phases(layout, order, tuple(stride), taps, tuple(crops)), shape, stored_zero(w))


def _crop(length: int, kernel: int, stride: int, config: Any, axis: int) -> tuple[int, int]:
    """Return the start and the length of the result along an axis, within the full one."""
    full = (length - 1) * stride + kernel
    if config.padding == "same":
        size = config.size[axis] if config.size else length * stride
        return max((-(-size // stride) - 1) * stride + kernel - size, 0) // 2, size
    before, after = (0, 0) if config.padding == "valid" else config.padding[axis]
    require(config.size or full > before + after, "padding", config.padding, f"it crops all {full} cells of an axis")
    return before, config.size[axis] if config.size else full - before - after


def _for_each_phase(x: Spec, w: Spec, phases: int) -> Quantization | None:
    """Return the weights' quantization, repeated for each copy of the output channels."""
    quantization = w.quantization
    if quantization is None or (quantization.axis is None and x.quantization is not None):
        return quantization
    parts = quantization.scale, quantization.zero_point
    scales, zero_points = (np.tile(np.broadcast_to(part, w.shape[0]), phases) for part in parts)
    return Quantization(scales, zero_points, -4)


@dataclasses.dataclass(frozen=True)
class _Phases:
    """Gives each position within a stride its own output channels. `zero` is that of the weights."""

    layout: ImageLayout
    order: tuple[int, ...]
    stride: tuple[int, ...]
    taps: tuple[int, ...]
    crops: tuple[tuple[int, int], ...]

    def weights(self, w: Operand, bias: Operand | None, zero: Operand) -> tuple[Operand, Operand | None]:
        module = np if isinstance(w, np.ndarray) else jnp
        w, (rows, columns), (down, across) = w.transpose(self.order), self.taps, self.stride
        outputs, height, width, depth = w.shape
        widths = [(0, 0), (0, rows * down - height), (0, columns * across - width), (0, 0)]
        padded = module.where(np.pad(np.ones((1, height, width, 1), bool), widths), module.pad(w, widths), zero)
        phases = padded.reshape(outputs, rows, down, columns, across, depth)[:, ::-1, :, ::-1]
        phases = phases.transpose(2, 4, 0, 1, 3, 5).reshape(down * across * outputs, rows, columns, depth)
        return phases, None if bias is None else module.concatenate([bias] * (down * across))

    def input(self, x: jax.Array, zero: jax.Array) -> jax.Array:
        return self.layout.to_kernel(x)

    def result(self, y: jax.Array) -> jax.Array:
        (batch, height, width, depth), (down, across) = y.shape, self.stride
        (top, rows), (left, columns) = self.crops
        outputs = depth // (down * across)
        y = y.reshape(batch, height, width, down, across, outputs).transpose(0, 1, 3, 2, 4, 5)
        y = reshape(y, (batch, height * down, width * across, outputs))
        return self.layout.to_user(y[:, top : top + rows, left : left + columns])
