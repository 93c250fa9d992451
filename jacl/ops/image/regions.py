"""Pooling over regions of interest: ROI align and ROI pooling."""

from collections.abc import Callable, Sequence
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.affine import Affine, Dequantize
from jacl.arithmetic.rules.real_values import Affines, affines_of, on_real_values
from jacl.arithmetic.rules.regions import MOST_SAMPLES, aligned_bin_weights, pooled_bin_cells
from jacl.core import types
from jacl.core.config import Config, Layout, Output, Pair, Positive, config, integer
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_single_scale, result_like
from jacl.core.window import ImageLayout
from jacl.kernels.xla.extremes import keeping_nan

_REGIONS_AT_ONCE = 16
_ImageFunction = Callable[[jax.Array], jax.Array]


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
    x: Spec, regions: int, size: int | Sequence[int], layout_name: str
) -> tuple[ImageLayout, tuple[int, ...]]:
    """Check a batch of images. Return its layout, and the shape of the regions' results."""
    require(x.ndim == 4 and 0 not in x.shape, "x", x, f"it must have rank 4 ({layout_name}), and values")
    layout = ImageLayout.of(x, layout_name)
    return layout, layout.user_shape((regions, *np.array(size).tolist(), layout.kernel_shape(x.shape)[3]))


def _plan_pooled(pool: Callable[..., _ImageFunction], x: Spec, rois: Spec, config: RoiPoolConfig) -> Plan:
    require_single_scale("x", x)
    require_single_scale("rois", rois)
    types.require_type("rois", rois, (*types.FLOATS, "uint16", "quint16"))
    require(rois.ndim == 2 and rois.shape[1] == 5, "rois", rois, "it must be [N, 5]: image, left, top, right, bottom")
    layout, shape = check_images(x, rois.shape[0], config.size, config.layout)
    output, scale = result_like(x, config.output, shape), rois.quantization
    compute = compiled(_pooled, pool=pool, layout=layout, config=config)
    return Plan(output, compute, (affines_of(x, output), scale and affines_of(rois)[0]))


def _pooled(
    x: jax.Array,
    rois: jax.Array,
    affines: Affines,
    of_rois: Affine | None,
    *,
    pool: Callable[..., _ImageFunction],
    layout: ImageLayout,
    config: RoiPoolConfig,
) -> jax.Array:
    rois = lax.stop_gradient(rois)
    corners = rois[:, 1:].astype(np.float32) if of_rois is None else evaluate(Dequantize(of_rois), rois[:, 1:])

    def pool_one(region: tuple[jax.Array, jax.Array]) -> jax.Array:
        image = lax.dynamic_index_in_dim(layout.to_kernel(x), region[0], keepdims=False)
        return on_real_values(pool(region[1], image.shape, config), (image,), affines, x.dtype)

    regions = jnp.maximum(rois[:, 0].astype(np.int32), 0), corners
    return layout.to_user(map_regions(pool_one, regions))


def map_regions(
    function: Callable[[tuple[jax.Array, jax.Array]], jax.Array], regions: tuple[jax.Array, jax.Array]
) -> jax.Array:
    """Map over regions in groups, which bounds the memory that their copies of the image take."""
    if len(regions[0]) <= _REGIONS_AT_ONCE:
        return jax.vmap(function)(regions)
    return lax.map(function, regions, batch_size=_REGIONS_AT_ONCE)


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
    return _plan_pooled(_aligned, x, rois, config)


def _aligned(corners: jax.Array, shape: tuple[int, ...], config: RoiAlignConfig) -> _ImageFunction:
    rows, columns = (
        aligned_bin_weights(
            corners[1 - axis], corners[3 - axis], shape[axis], bins, config.spatial_scale, config.sampling_ratio
        )
        for axis, bins in enumerate(np.array(config.size).tolist())
    )

    def pool(image: jax.Array) -> jax.Array:
        # Under `vmap`, `jnp.einsum` would narrow float64 to float32 while x64 is off.
        strips = lax.dot_general(rows.astype(image.dtype), image, (([1], [0]), ([], [])), "highest")
        return lax.dot_general(strips, columns.astype(image.dtype), (([1], [1]), ([], [])), "highest").mT

    return pool


@operator((*types.FLOATS, *types.BYTES))
def roi_pool(x: Spec, rois: Spec, *, config: RoiPoolConfig) -> Plan:
    """Round each region to whole cells, cut it into bins, and take the maximum of each. An empty bin gives real zero.

    A row of `rois` is (image, left, top, right, bottom), as floats or uint16.

    >>> import jacl, jax.numpy as jnp
    >>> x, rois = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0, 0, 0, 2, 2]], jnp.uint16)
    >>> jacl.roi_pool(x, rois, config=jacl.RoiPoolConfig(size=1)).item()
    4.0
    """
    return _plan_pooled(_largest, x, rois, config)


def _largest(corners: jax.Array, shape: tuple[int, ...], config: RoiPoolConfig) -> _ImageFunction:
    rows, columns = (
        pooled_bin_cells(corners[1 - axis], corners[3 - axis], shape[axis], bins, config.spatial_scale)
        for axis, bins in enumerate(np.array(config.size).tolist())
    )

    def pool(image: jax.Array) -> jax.Array:
        strips = keeping_nan(lambda cells: cells.max(1), jnp.where(rows[:, :, None, None], image[None], -np.inf))
        bins = keeping_nan(lambda cells: cells.max(2), jnp.where(columns[None, :, :, None], strips[:, None], -np.inf))
        return jnp.where(rows.any(1)[:, None, None] & columns.any(1)[None, :, None], bins, 0)

    return pool
