"""Three-dimensional convolution, which runs as a 2-D one on stacked planes."""

import dataclasses
from typing import Annotated

import jax
import jax.numpy as jnp

from jacl.arithmetic.arrays import Operand
from jacl.core import types
from jacl.core.config import (
    Activation,
    Config,
    Flag,
    Layout3d,
    Output,
    Padding3d,
    Precision,
    Triple,
    choice,
    config,
    optional,
)
from jacl.core.errors import require
from jacl.core.quantization import with_axis
from jacl.core.spec import Spec
from jacl.core.window import ImageLayout, Window
from jacl.kernels.layouts import is_known
from jacl.kernels.xla.windows import tap_positions
from jacl.ops.linear.as_conv2d import NHWC, channels_last_weights, rearranged_plan, stored_zero
from jacl.ops.linear.contraction import plan_layer
from jacl.ops.linear.layer_shape import LayerShape
from jacl.ops.linear.weighted import WeightedPlan, weighted_operator
from jacl.ops.movement.moves import Moves
from jacl.profiles import Profile


@config
class Conv3dConfig(Config):
    """Options of `conv3d`. Triples are (depth, height, width); an int stands for all three.

    Attributes:
        stride: The step between windows.
        padding: "valid", "same" (an odd cell goes last), an int, or a width or `(before, after)` for each axis.
        dilation: The step between a window's taps.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        layout: "NDHWC" (channels last) or "NCDHW" (channels first).
        weight_layout: "ODHWI", "OIDHW", or "DHWIO" as in ACL and Flax. By default it follows `layout`.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
    """

    stride: Triple = 1
    padding: Padding3d = "valid"
    dilation: Triple = 1
    ceil_mode: Flag = False
    layout: Layout3d = "NDHWC"
    weight_layout: Annotated[str | None, optional(choice("ODHWI", "OIDHW", "DHWIO"))] = None
    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    precision: Precision = "highest"


@weighted_operator(types.REAL, rounding=("convolution",))
def conv3d(x: Spec, w: Spec, bias: Spec | None = None, *, config: Conv3dConfig = Conv3dConfig()) -> WeightedPlan:
    """Convolve a volume: `y[n, i, o] = bias[o] + sum(x[n, i * stride + r, k] * w[o, r, k])`, for triples `i` and `r`.

    `x` has rank 5, or rank 4 without a batch. Dtypes and quantization are those of `conv2d`, but float values
    need float weights.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.conv3d(jnp.ones((3, 2, 2, 1)), jnp.ones((1, 2, 2, 2, 1))).ravel().tolist()
    [8.0, 8.0]
    """
    layout = ImageLayout.of(x, config.layout)
    require(x.quantization is not None or w.quantization is None, "w", w, "float values need float weights")
    order, w = channels_last_weights(x, w, bias, layout, config.weight_layout, "ODHWI")
    (batch, *volume, channels), (outputs, *size, _) = layout.kernel_shape(x.shape), w.shape
    window = Window.over(tuple(volume), tuple(size), config.stride, config.padding, config.dilation, config.ceil_mode)
    planes = Window(*(field[1:] for field in dataclasses.astuple(window)))
    per_channel = w.quantization is not None and w.quantization.axis is not None
    quantization = with_axis(w.quantization, -4) if w.quantization and per_channel else w.quantization
    inner_w = Spec((outputs, *size[1:], size[0] * channels), w.dtype, quantization)
    layer = LayerShape("convolution", NHWC, "OHWI", (batch * window.output[0], *planes.output, outputs), planes)
    images = x._replace(shape=(layer.output_shape[0], *volume[1:], size[0] * channels))
    inner, shape = plan_layer(layer, images, inner_w, bias, config), layout.user_shape((batch, *window.output, outputs))
    return rearranged_plan(inner, _Planes(layout, order, window), shape, stored_zero(x))


@dataclasses.dataclass(frozen=True)
class _Planes:
    """Makes an image of each output plane, whose channels hold the planes that it reads. `zero` is that of `x`."""

    layout: ImageLayout
    order: tuple[int, ...]
    window: Window

    def weights(self, w: Operand, bias: Operand | None, zero: Operand) -> tuple[Operand, Operand | None]:
        order = [self.order[axis] for axis in (0, 2, 3, 1, 4)]
        w = w.transpose(order) if is_known(w) else Moves.of(Spec(w.shape, w.dtype)).transpose(*order).plan().compute(w)
        return w.reshape(*w.shape[:3], w.shape[3] * w.shape[4]), bias

    def input(self, x: jax.Array, zero: jax.Array) -> jax.Array:
        volume, (before, after) = self.layout.to_kernel(x), self.window.padding[0]
        if before + after <= volume.shape[1] + 1:
            padded = jax.lax.pad(volume, zero, [(0, 0, 0), (before, after, 0), *[(0, 0, 0)] * 3])
            planes = Moves.of(Spec(padded.shape, padded.dtype)).windows(self.window).plan().compute(padded)
        else:  # One plane of zeros stands for all the padding.
            padded = jax.lax.pad(volume, zero, [(0, 0, 0), (1, 1, 0), *[(0, 0, 0)] * 3])
            planes = jnp.moveaxis(jnp.take(padded, tap_positions(self.window, 0) - before + 1, 1, mode="clip"), 2, -2)
        channels = self.window.size[0] * volume.shape[4]
        return planes.reshape(planes.shape[0] * planes.shape[1], *planes.shape[2:4], channels)

    def result(self, y: jax.Array) -> jax.Array:
        depth = self.window.output[0]
        return self.layout.to_user(y.reshape(y.shape[0] // depth, depth, *y.shape[1:]))
