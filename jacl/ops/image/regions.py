"""Pooling over regions of interest: ROI align and ROI pooling."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.affine import Affine, Dequantize, affines_of
from jacl.arithmetic.rules.regions import MOST_SAMPLES, BinRule, Taps, aligned_taps, pooled_taps
from jacl.core import types
from jacl.core.config import Config, Layout, Output, Pair, Positive, config, integer
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_single_scale, result_like
from jacl.core.window import ImageLayout
from jacl.kernels.dispatch import dispatch
from jacl.kernels.operations import Regions
from jacl.kernels.xla import regions


@config
class RoiPoolConfig(Config):
    """Options of `roi_pool`.

    Attributes:
        size: The (height, width) of each result.
        spatial_scale: The factor from the regions' coordinates to cells of `x`.
        layout: "NHWC" or "NCHW".
        output: The quantization of the result. If None, it is that of the input.
    """

    size: Pair
    spatial_scale: Positive = 1.0
    layout: Layout = "NHWC"
    output: Output = None


@config
class RoiAlignConfig(RoiPoolConfig):
    """Options of `roi_align`.

    Attributes:
        size: The (height, width) of each result.
        spatial_scale: The factor from the regions' coordinates to cells of `x`.
        layout: "NHWC" or "NCHW".
        output: The quantization of the result. If None, it is that of the input.
        sampling_ratio: The number of samples along each side of a bin. 0 takes one for each cell.
    """

    sampling_ratio: Annotated[int, integer(0, MOST_SAMPLES)] = 0


def check_images(
    x: Spec, count: int, size: int | Sequence[int], layout_name: str
) -> tuple[ImageLayout, tuple[int, ...]]:
    """Check a batch of images. Return its layout, and the shape of the results of `count` regions."""
    require(x.ndim == 4 and 0 not in x.shape, "x", x, f"it must have rank 4 ({layout_name}), and values")
    layout = ImageLayout.of(x, layout_name)
    return layout, layout.user_shape((count, *np.array(size).tolist(), layout.kernel_shape(x.shape)[3]))


def _plan_pooled(taps: Callable[..., Taps], x: Spec, rois: Spec, config: RoiPoolConfig, *options: int) -> Plan:
    require_single_scale("x", x)
    require_single_scale("rois", rois)
    types.require_type("rois", rois, (*types.FLOATS, "uint16", "quint16"))
    require(rois.ndim == 2 and rois.shape[1] == 5, "rois", rois, "it must be [N, 5]: image, left, top, right, bottom")
    layout, shape = check_images(x, rois.shape[0], config.size, config.layout)
    output, scale = result_like(x, config.output, shape), rois.quantization
    compute = compiled(_pooled, taps=taps, layout=layout, size=config.size, options=(config.spatial_scale, *options))
    source, target = affines_of(x, output)
    return Plan(output, compute, (BinRule(source, target, output.dtype), scale and affines_of(rois)[0]))


def _pooled(x: jax.Array, rois: jax.Array, rule: BinRule, of_rois: Affine | None, **static: Any) -> jax.Array:
    rois = lax.stop_gradient(rois)
    corners = rois[:, 1:].astype(np.float32) if of_rois is None else evaluate(Dequantize(of_rois), rois[:, 1:])
    left, top, right, bottom = corners.T
    return region_bins(x, rois[:, 0].astype(np.int32), [(top, bottom), (left, right)], rule, **static)


def region_bins(
    x: jax.Array,
    images: jax.Array,
    ends: Sequence[tuple[jax.Array, jax.Array]],
    rule: BinRule,
    *,
    taps: Callable[..., Taps],
    layout: ImageLayout,
    size: tuple[int, int],
    options: tuple[Any, ...],
) -> jax.Array:
    """Compute regions that have these `ends` along each axis, and the taps `taps(*ends, length, bins, *options)`."""
    x = layout.to_kernel(x)
    rows, columns = (
        jax.vmap(lambda first, last, axis=axis: taps(first, last, x.shape[1 + axis], size[axis], *options))(*ends[axis])
        for axis in (0, 1)
    )
    problem = Regions(regions.bins, jax.ShapeDtypeStruct((images.shape[0], *size, x.shape[3]), rule.dtype))
    return layout.to_user(dispatch(problem, [x, jnp.clip(images, 0, x.shape[0] - 1)], (rows, columns, rule)))


@operator((*types.FLOATS, *types.BYTES))
def roi_align(x: Spec, rois: Spec, *, config: RoiAlignConfig) -> Plan:
    """Cut each region into bins, and average bilinear samples in each. Samples beyond the last cell read that cell.

    A row of `rois` is (image, left, top, right, bottom), as floats or uint16. Quantized ones keep the image's index
    as its stored value. An index beyond the batch means the nearest image.

    >>> import jacl, jax.numpy as jnp
    >>> x, rois = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0.0, 0, 0, 2, 2]])
    >>> jacl.roi_align(x, rois, config=jacl.RoiAlignConfig(size=1)).item()
    4.0
    """
    return _plan_pooled(aligned_taps, x, rois, config, config.sampling_ratio)


@operator((*types.FLOATS, *types.BYTES))
def roi_pool(x: Spec, rois: Spec, *, config: RoiPoolConfig) -> Plan:
    """Round each region to whole cells, cut it into bins, and take the maximum of each. An empty bin gives real zero.

    A row of `rois` is (image, left, top, right, bottom), as floats or uint16.

    >>> import jacl, jax.numpy as jnp
    >>> x, rois = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0, 0, 0, 2, 2]], jnp.uint16)
    >>> jacl.roi_pool(x, rois, config=jacl.RoiPoolConfig(size=1)).item()
    4.0
    """
    return _plan_pooled(pooled_taps, x, rois, config)
