"""Cropping images, with and without a resize."""

from collections.abc import Sequence
from typing import Annotated, Any

import jax
import numpy as np
from jax import lax

from jacl.arithmetic.rules.formula import formula_of
from jacl.arithmetic.rules.regions import BinRule, crop_taps
from jacl.core import dtypes, types
from jacl.core.config import Config, Layout, Pair, Real, choice, config, integer, pair
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_plain, require_shape
from jacl.core.window import ImageLayout
from jacl.ops.image.regions import check_images, region_bins
from jacl.ops.movement.moves import Moves, in_sequence
from jacl.ops.movement.pad import plan_padding

_Corner = Annotated[Sequence[int], pair(integer(-(2**20), 2**20))]


@config
class CropConfig(Config):
    """Options of `crop`.

    Attributes:
        first: The (row, column) of the first cell.
        last: The (row, column) of the last cell, which is included.
        extrapolation: The value of cells beyond the image.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    first: _Corner
    last: _Corner
    extrapolation: Real = 0.0
    layout: Layout = "NHWC"


@config
class CropResizeConfig(Config):
    """Options of `crop_resize`.

    Attributes:
        size: The (height, width) of each result.
        kind: "bilinear" or "nearest".
        extrapolation: The value of cells beyond the image.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    size: Pair
    kind: Annotated[str, choice("bilinear", "nearest")] = "bilinear"
    extrapolation: Real = 0.0
    layout: Layout = "NHWC"


@operator(types.NUMBERS, returns=jax.Array)
def crop(x: Spec, *, config: CropConfig) -> Plan:
    """Return the cells from `first` to `last`, both included, as float32. If `last` comes first, they are mirrored.

    Of a `QuantizedArray` it takes the stored values, as `cast` does.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.crop(jnp.array([[[1], [2]]]), config=jacl.CropConfig(first=(0, 2), last=(0, 0))).ravel().tolist()
    [0.0, 2.0, 1.0]
    """
    layout = ImageLayout.of(x, config.layout)
    _, height, width, _ = layout.kernel_shape(x.shape)
    require(height != 0 and width != 0, "x", x, "an image must not be empty")
    rows, columns = (
        range(first, last + 1) or range(first, last - 1, -1)
        for first, last in zip(config.first, config.last, strict=True)
    )
    moves, widths = Moves.of(x).to_kernel(layout), [(0, 0)] * 4
    for axis, cells in ((1, rows), (2, columns)):
        inside, widths[axis] = _clipped(cells, moves.shape[axis])
        moves = moves.take(axis, inside)
    floats = Spec(layout.user_shape(moves.shape), dtypes.FLOAT32)
    convert = compiled(jax.lax.convert_element_type, new_dtype=floats.dtype)
    plans = [moves.to_user(layout).plan(floats, formula_of(convert, (x.dtype,), floats.dtype))]
    if np.any(widths):
        sides: Any = layout.user_shape(tuple(widths))  # type: ignore[arg-type]
        plans.append(plan_padding(floats, sides, value=np.asarray(config.extrapolation, np.float32)))
    return in_sequence(*plans)


def _clipped(cells: range, length: int) -> tuple[range, tuple[int, int]]:
    """Return the cells that lie inside an axis, and how many of the others come before and after them."""
    entry = -cells.start if cells.step > 0 else cells.start + 1 - length
    inside, before = cells[max(entry, 0) : max(entry + length, 0)], min(max(entry, 0), len(cells))
    return inside, (before, len(cells) - len(inside) - before)


@operator(types.NUMBERS, returns=jax.Array)
def crop_resize(x: Spec, boxes: Spec, indices: Spec, *, config: CropResizeConfig) -> Plan:
    """For each box, `crop` the image `indices[i]` and resize the crop, with a constant border. The result is float32.

    A box is float32 (top, left, bottom, right), in which 0 is an image's first cell and 1 its last. As in ACL, it is
    rounded to whole cells first. An index beyond the batch means the nearest image.

    >>> import jacl, jax.numpy as jnp
    >>> x, boxes = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0.5, 0.5, 1.0, 1.0]])
    >>> jacl.crop_resize(x, boxes, jnp.array([0]), config=jacl.CropResizeConfig(size=2)).ravel().tolist()
    [4.0, 5.0, 7.0, 8.0]
    """
    require_plain("boxes", boxes, [dtypes.FLOAT32])
    require_plain("indices", indices, [dtypes.INT32])
    require(boxes.ndim == 2 and boxes.shape[1] == 4, "boxes", boxes, "it must be [N, 4]")
    require_shape("indices", indices, boxes.shape[:1], "one for each box")
    layout, shape = check_images(x, boxes.shape[0], config.size, config.layout)
    return Plan(Spec(shape, dtypes.FLOAT32), compiled(_crop_resize, layout=layout, config=config))


def _crop_resize(x: jax.Array, boxes: jax.Array, indices: jax.Array, *, layout: ImageLayout, config: Any) -> jax.Array:
    top, left, bottom, right = lax.stop_gradient(boxes).T
    rule, options = BinRule(None, None, dtypes.FLOAT32, config.extrapolation), (config.kind == "nearest",)
    ends = (top, bottom), (left, right)
    return region_bins(x, indices, ends, rule, taps=crop_taps, layout=layout, size=config.size, options=options)
