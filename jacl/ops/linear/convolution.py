"""Two-dimensional convolution, dense and depthwise."""

import dataclasses
from typing import Annotated

from jacl.core import types
from jacl.core.config import (
    Activation,
    Config,
    Count,
    DType,
    Flag,
    Layout,
    Output,
    Padding,
    Pair,
    Precision,
    choice,
    config,
    optional,
)
from jacl.core.errors import require
from jacl.core.spec import Spec
from jacl.core.window import ImageLayout, Window
from jacl.kernels.layouts import Plain
from jacl.kernels.xla.spectral import LONGEST_WINOGRAD_KERNEL
from jacl.ops.linear.contraction import plan_layer
from jacl.ops.linear.layer_shape import LayerShape
from jacl.ops.linear.weighted import WeightedPlan, weighted_operator
from jacl.profiles import Profile

_DEFAULT_WEIGHT_LAYOUTS = {"NHWC": "OHWI", "NCHW": "OIHW"}
_DEPTHWISE_WEIGHT_LAYOUTS = {"NHWC": "HWO", "NCHW": "OHW"}


@config
class Conv2dConfig(Config):
    """Options of `conv2d` and `depthwise_conv2d`. Pairs are (height, width); an int stands for both.

    Attributes:
        stride: The step between windows.
        padding: "valid", "same" (an odd cell goes last), an int, a pair, or
            `((top, bottom), (left, right))`. Padded cells hold real zero.
        dilation: The step between a window's taps.
        groups: How many equal groups the input and output channels form.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        layout: "NHWC" or "NCHW", for the input and the result.
        weight_layout: "OHWI", "OIHW" or Flax's "HWIO". By default it follows `layout`.
        activation: "relu", "relu6", "relu_n1_to_1", or the real bounds `(low, high)` of a clamp.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        method: "auto", "direct" or "gemm" (im2col), which never change an integer result; or for floats "fft",
            or "winograd", which takes kernels of up to 7x7 without stride, dilation or groups.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        accumulator: int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32.
    """

    stride: Pair = 1
    padding: Padding = "valid"
    dilation: Pair = 1
    groups: Count = 1
    ceil_mode: Flag = False
    layout: Layout = "NHWC"
    weight_layout: Annotated[str | None, optional(choice("OHWI", "OIHW", "HWIO"))] = None
    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    method: Annotated[str, choice("auto", "direct", "gemm", "winograd", "fft")] = "auto"
    precision: Precision = "highest"
    accumulator: DType = None


@weighted_operator(types.REAL, rounding=("convolution", "convolution in int32", "dynamic range"))
def conv2d(x: Spec, w: Spec, bias: Spec | None = None, *, config: Conv2dConfig = Conv2dConfig()) -> WeightedPlan:
    """Convolve an image: `y[n, i, j, o] = bias[o] + sum(x[n, i * stride + r, j * stride + c, k] * w[o, r, c, k])`.

    `x` has rank 4, or rank 3 without a batch. Floats give floats. `QuantizedArray`s take an int32 bias
    in units of `x_scale * w_scale`, and give `x`'s dtype; the weights may have a scale for each output
    channel. int16 `x` also takes a NumPy int64 bias. `FixedPoint` arrays take a `FixedPoint` bias, and
    round each product. float32 `x` with int8 weights is quantized image by image, and gives floats.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([[[-9], [-8], [-7]]], jnp.int8), jacl.Quantization(1.0, -10))
    >>> w = jacl.QuantizedArray(jnp.array([[[[1], [2], [3]]]], jnp.int8), jacl.Quantization(1.0))
    >>> config = jacl.Conv2dConfig(padding="same", output=jacl.Quantization(2.0))
    >>> jacl.conv2d(x, w, config=config).values.ravel().tolist()
    [4, 7, 4]
    """
    weight_layout = config.weight_layout or _DEFAULT_WEIGHT_LAYOUTS[config.layout]
    return plan_layer(_layer(x, w, weight_layout, config.groups, config), x, w, bias, config)


@weighted_operator(types.REAL, rounding=("convolution", "convolution in int32", "dynamic range"))
def depthwise_conv2d(
    x: Spec, w: Spec, bias: Spec | None = None, *, config: Conv2dConfig = Conv2dConfig()
) -> WeightedPlan:
    """Convolve each channel with its own kernels: output channel `c * M + m` reads input channel `c`.

    Weights are `[KH, KW, C * M]` for NHWC and `[C * M, KH, KW]` for NCHW; the depth multiplier `M` follows
    from their shape. With a `weight_layout` they have rank 4 and an `I` axis of length 1, as in Flax.
    Dtypes and quantization are those of `conv2d`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.depthwise_conv2d(jnp.ones((2, 2, 1)), jnp.arange(8.0).reshape(2, 2, 2)).tolist()
    [[[12.0, 16.0]]]
    """
    channels = ImageLayout.of(x, config.layout).kernel_shape(x.shape)[3]
    require(channels > 0, "x", x, "it must have channels")
    rule = f"a depthwise convolution has a group for each of {channels} channels: leave it at 1"
    require(config.groups in (1, channels), "groups", config.groups, rule)
    weight_layout = config.weight_layout or _DEPTHWISE_WEIGHT_LAYOUTS[config.layout]
    layer = dataclasses.replace(_layer(x, w, weight_layout, channels, config), is_depthwise_operator=True)
    return plan_layer(layer, x, w, bias, config)


def _layer(x: Spec, w: Spec, weight_layout: str, groups: int, config: Conv2dConfig) -> LayerShape:
    layout = ImageLayout.of(x, config.layout)
    batch, height, width, channels = layout.kernel_shape(x.shape)
    require(w.ndim == len(weight_layout), "w", w, f"it must have rank {len(weight_layout)} ({weight_layout})")
    require(0 not in w.shape, "w", w, "it must not be empty")
    outputs, rows, columns, depth = Plain.of(w.shape, weight_layout).shape
    require(channels % groups == 0, "groups", groups, f"it must divide the {channels} channels of x")
    rule = f"as {weight_layout} it must have {channels // groups} input channels, to match x ({x}, {config.layout})"
    require(depth * groups == channels, "w", w, rule)
    rule = f"as {weight_layout} its {outputs} output channels must be a multiple of the {groups} groups"
    require(outputs % groups == 0, "w", w, rule)
    window = Window.over(
        (height, width), (rows, columns), config.stride, config.padding, config.dilation, config.ceil_mode
    )
    if config.method == "winograd":
        is_plain = window.stride == window.dilation == (1, 1) and groups == 1
        rule = f"it takes kernels of up to {LONGEST_WINOGRAD_KERNEL} cells a side, without stride, dilation or groups"
        require(is_plain and max(window.size) <= LONGEST_WINOGRAD_KERNEL, "method", config.method, rule)
    output_shape = layout.user_shape((batch, *window.output, outputs))
    return LayerShape("convolution", layout, weight_layout, output_shape, window, groups, config.method)
