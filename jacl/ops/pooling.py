"""Two-dimensional pooling."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.profiles import Profile
from jacl.arithmetic.rounding import rounding_divide
from jacl.arithmetic.stage import activate, clamp, stored_range
from jacl.core import dtypes
from jacl.core.config import Activation, Config, Flag, Layout, Padding, Pair, choice, config, integer, optional, pair
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.primitives import materialize
from jacl.core.spec import Spec, require_real
from jacl.core.window import ImageLayout, Window
from jacl.kernels.sums import sum_in_int32


@config
class Pool2dConfig(Config):
    """Options of `pool2d`. Fields that it shares with `Conv2dConfig` mean the same.

    Attributes:
        kind: "max" or "average".
        window: The window's size. None is the whole image.
        stride: The step between windows. None is the window's size.
        count_padding: Whether an average counts padded cells, which then hold a stored 0, as in ACL.
    """

    kind: Annotated[str, choice("max", "average")] = "max"
    window: Annotated[Pair | None, optional(pair(integer(1)))] = None
    stride: Annotated[Pair | None, optional(pair(integer(1)))] = None
    padding: Padding = "valid"
    ceil_mode: Flag = False
    count_padding: Flag = False
    layout: Layout = "NHWC"
    activation: Activation = None
    profile: Profile = "acl"


@operator()
def pool2d(x: Spec, *, config: Pool2dConfig = Pool2dConfig()) -> Plan:
    """Return the maximum or the average of each window. A `QuantizedArray` keeps its quantization.

    A quantized average is `sum(stored values) / count`, with ties away from zero. Every window must
    cover at least one cell of the image.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.Pool2dConfig(window=(1, 3), stride=2, ceil_mode=True)
    >>> jacl.pool2d(jnp.arange(1.0, 7.0).reshape(1, 6, 1), config=config).ravel().tolist()
    [3.0, 5.0, 6.0]
    """
    require_real("x", x)
    layout = ImageLayout.of(x, config.layout)
    batch, height, width, channels = layout.kernel_shape(x.shape)
    size = config.window or (height, width)
    window = Window.over((height, width), size, config.stride or size, config.padding, ceil_mode=config.ceil_mode)
    rule = f"some {window.size} window then covers no cell of the {height}x{width} image"
    require(_counts(window, (height, width), False).min() > 0, "padding", window.padding, rule)
    output = x._replace(shape=layout.user_shape((batch, *window.output, channels)))
    options = {"layout": layout, "window": window, "kind": config.kind, "count_padding": config.count_padding}
    if x.quantization is None:
        return Plan(output, compiled(_pool_floats, activation=config.activation, **options))
    most = 2**31 // (dtypes.span(x.dtype) + 1)
    require(config.kind == "max" or window.taps < most, "window", size, f"int32 sums allow under {most} cells")
    return Plan(output, compiled(_pool_quantized, **options), stored_range(output, config.activation))


def _counts(window: Window, image: tuple[int, int], count_padding: bool) -> np.ndarray:
    """Return how many cells each window averages, shaped `[1, height, width, 1]`. An overhang never counts."""
    per_axis = []
    for axis in (0, 1):
        before, after = window.padding[axis]
        first, end = (-before, image[axis] + after - window.overhang[axis]) if count_padding else (0, image[axis])
        starts = np.arange(window.output[axis]) * window.stride[axis] - before
        per_axis.append(np.clip(starts + window.size[axis], first, end) - np.clip(starts, first, end))
    counts = np.outer(*per_axis).astype(np.int32)[None, :, :, None]
    return counts[:, :1, :1] if counts.min() == counts.max() else counts


def _is_global(x: jax.Array, window: Window) -> bool:
    return x.shape[1:3] == window.size and not window.is_padded


def _reduce(x: jax.Array, window: Window, kind: str) -> jax.Array:
    """Return each window's maximum, or its sum."""
    if _is_global(x, window):
        return x.max((1, 2), keepdims=True) if kind == "max" else x.sum((1, 2), x.dtype, keepdims=True)
    lowest = dtypes.limits(x.dtype)[0] if jnp.issubdtype(x.dtype, jnp.integer) else -np.inf
    identity, combine = (lowest, lax.max) if kind == "max" else (0, lax.add)
    padding = ((0, 0), *window.padding, (0, 0))
    return lax.reduce_window(
        x, np.asarray(identity, x.dtype), combine, (1, *window.size, 1), (1, *window.stride, 1), padding
    )


def _pool_floats(
    x: jax.Array, *, layout: ImageLayout, window: Window, kind: str, count_padding: bool, activation: Activation
) -> jax.Array:
    image = layout.to_kernel(x).astype(dtypes.accumulator(x.dtype))
    pooled = _reduce(image, window, kind)
    if kind == "average":
        pooled = pooled / _counts(window, image.shape[1:3], count_padding).astype(image.dtype)
    return layout.to_user(activate(pooled, activation).astype(x.dtype))


def _pool_quantized(
    x: jax.Array, low: Any, high: Any, *, layout: ImageLayout, window: Window, kind: str, count_padding: bool
) -> jax.Array:
    image = layout.to_kernel(x)
    if kind == "max":
        pooled = _reduce(materialize(image), window, kind).astype(np.int32)
    else:
        sums = (
            sum_in_int32(image, (1, 2)) if _is_global(image, window) else _reduce(image.astype(np.int32), window, kind)
        )
        pooled = rounding_divide(sums, _counts(window, image.shape[1:3], count_padding))
    return layout.to_user(clamp(pooled, low, high).astype(x.dtype))
