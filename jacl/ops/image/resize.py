"""Resizing images."""

from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.interpolation import (
    Blend,
    Interpolation,
    Resizing,
    interpolate_floats,
    interpolate_real_values,
)
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.sampling import Axis, Samples, area_average
from jacl.core import dtypes, types
from jacl.core.config import Config, Flag, Layout, Output, Pair, Scalar, choice, config
from jacl.core.deferred_plan import DeferredPlan
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_single_scale, result_like
from jacl.core.window import ImageLayout
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_plan
from jacl.ops.movement.moves import Moves
from jacl.ops.movement.pad import fill_value
from jacl.profiles import Profile, operations, profile_named


@config
class ResizeConfig(Config):
    """Options of `resize`.

    Attributes:
        size: The result's (height, width).
        kind: "bilinear", "nearest", or ACL's "area".
        align_corners: Whether the corner cells of both images coincide.
        half_pixel_centers: Whether a cell lies half a step from its corner: ACL's sampling policy CENTER.
        border: What lies beyond the edge: "replicate" or "constant".
        value: The stored value of a constant border. None is real zero.
        layout: "NHWC" or "NCHW".
        output: The quantization of a bilinear result. If None, it is that of the input.
        profile: The runtime whose rounding to follow.
    """

    size: Pair
    kind: Annotated[str, choice("bilinear", "nearest", "area")] = "bilinear"
    align_corners: Flag = False
    half_pixel_centers: Flag = False
    border: Annotated[str, choice("replicate", "constant")] = "replicate"
    value: Scalar = None
    layout: Layout = "NHWC"
    output: Output = None
    profile: Profile = "acl"


@operator((*types.REAL, "uint8", "int8", "int16", "int32"), rounding=("resize",))
def resize(x: Spec, *, config: ResizeConfig) -> Plan:
    """Resample an image. Cell `i` lies at `i * ratio`, or at `(i + 0.5) * ratio - 0.5` with half-pixel centres.

    "area" averages the cells up to `ceil(ratio / 2)` from `floor((i + 0.5) * ratio - 0.5)`, truncating integers;
    where no axis shrinks it is "nearest". int32 images take "nearest" only.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.resize(jnp.array([[[0.0], [8.0]]]), config=jacl.ResizeConfig(size=(1, 4))).ravel().tolist()
    [0.0, 4.0, 8.0, 8.0]
    """
    require_single_scale("x", x)
    layout = ImageLayout.of(x, config.layout)
    (batch, *image, channels), size = layout.kernel_shape(x.shape), np.array(config.size).tolist()
    require(0 not in image, "x", x, "an image must not be empty")
    require(config.border == "constant" or config.value is None, "value", config.value, "it is for a constant border")
    rows, columns = (Axis(image[at], size[at], config.align_corners, config.half_pixel_centers) for at in (0, 1))
    output = result_like(x, config.output, layout.user_shape((batch, *size, channels)))
    requantizes = output.quantization != x.quantization
    require(config.kind == "bilinear" or not requantizes, "output", config.output, f"{config.kind!r} keeps that of x")
    resizing = Resizing(x, output, rows, columns)
    if config.kind == "nearest" or (config.kind == "area" and max(rows.ratio, columns.ratio) <= 1):
        return DeferredPlan(output, lambda: _plan_nearest(resizing, layout))
    require(x.dtype != dtypes.INT32, "kind", config.kind, 'int32 images take only "nearest"')
    border = fill_value(x, config.value) if config.border == "constant" else None
    if config.kind == "area":
        compute = compiled(_area, layout=layout)
        return DeferredPlan(output, lambda: Plan(output, compute, (border, rows.area(), columns.area())))
    both = config.align_corners and config.half_pixel_centers
    require(not both, "half_pixel_centers", True, "align_corners places the cells already")
    return DeferredPlan(output, lambda: _plan_bilinear(resizing, layout, border, config))


def _plan_nearest(resizing: Resizing, layout: ImageLayout) -> Plan:
    rows, columns = resizing.rows.nearest(), resizing.columns.nearest()
    if (down := _repeats(rows, resizing.rows.length)) and (across := _repeats(columns, resizing.columns.length)):
        image = Moves.of(resizing.x).to_kernel(layout)
        batch, height, width, channels = image.shape
        blocks = image.reshape(batch, height, 1, width, 1, channels).tile(1, 1, down, 1, across, 1)
        return blocks.reshape(batch, len(rows), len(columns), channels).to_user(layout).plan(resizing.output)
    plan = Plan(resizing.output, compiled(_nearest, layout=layout), (rows, columns))
    if not layout.is_that_of_kernels:
        return plan
    return dispatch_plan(plan, problems.Nearest, [resizing.x], source_rows=tuple(rows.tolist()))


def _repeats(sources: np.ndarray, length: int) -> int | None:
    """Return how often each cell of an axis is repeated, if that is the same for all."""
    count = len(sources) // length
    return count if np.array_equal(sources, np.arange(length).repeat(count)) else None


def _plan_bilinear(resizing: Resizing, layout: ImageLayout, border: np.ndarray | None, config: ResizeConfig) -> Plan:
    rule = _interpolation(resizing, config)
    rows, columns = _inside(rule.rows, resizing.rows, border), _inside(rule.columns, resizing.columns, border)
    plan = Plan(resizing.output, compiled(_bilinear, layout=layout), (border, rows, columns, rule.blend))
    if border is not None or not layout.is_that_of_kernels:
        return plan
    return dispatch_plan(plan, problems.Bilinear, [resizing.x], source_rows=tuple(map(tuple, rows.tolist())))


def _interpolation(resizing: Resizing, config: ResizeConfig) -> Interpolation:
    if dtypes.is_float(resizing.dtype):
        return interpolate_floats(resizing)
    if resizing.output.quantization != resizing.x.quantization or config.border == "constant":
        return interpolate_real_values(resizing)  # Only ACL has these options.
    return profile_named(config.profile).rule(operations.RESIZE, resizing)


def _inside(samples: Samples, axis: Axis, border: np.ndarray | None) -> np.ndarray:
    """Return indices into the image, or into the image with its border."""
    margin = int(border is not None)
    return np.clip(np.stack([samples.first, samples.second]) + margin, 0, axis.length - 1 + 2 * margin).astype(np.int32)


def _take(image: jax.Array, indices: jax.Array, axis: int) -> jax.Array:
    return jnp.take(image, indices, axis, mode="clip")


def _bordered(image: jax.Array, border: jax.Array | None) -> jax.Array:
    widths = [(0, 0), (1, 1), (1, 1), (0, 0)]
    return jnp.pad(image, widths, "edge") if border is None else jnp.pad(image, widths, constant_values=border)


def _nearest(x: jax.Array, rows: jax.Array, columns: jax.Array, *, layout: ImageLayout) -> jax.Array:
    return layout.to_user(_take(_take(layout.to_kernel(x), columns, 2), rows, 1))


def _bilinear(
    x: jax.Array, border: jax.Array | None, rows: jax.Array, columns: jax.Array, blend: Blend, *, layout: ImageLayout
) -> jax.Array:
    image = layout.to_kernel(x) if border is None else _bordered(layout.to_kernel(x), border)
    is_float = dtypes.is_float(x.dtype)
    sides = [_take(image.astype(dtypes.accumulator(x.dtype)) if is_float else image, side, 2) for side in columns]
    corners = [_take(side, row, 1) for row in rows for side in sides]
    if is_float:
        weights = jax.tree.map(lambda weight: weight.astype(corners[0].dtype), blend)
        return layout.to_user(weights(*corners).astype(x.dtype))
    return layout.to_user(evaluate(Clamped(blend, x.dtype), *corners))


def _area(
    x: jax.Array, border: jax.Array | None, rows: jax.Array, columns: jax.Array, *, layout: ImageLayout
) -> jax.Array:
    return layout.to_user(area_average(_bordered(layout.to_kernel(x), border), rows, columns))
