"""Operators that move values between an image's batch, space and channels."""

import jax
import numpy as np

from jacl.core import types
from jacl.core.config import Config, Count, Layout, Pair, Widths, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.sharding import reshape
from jacl.core.spec import Spec, require_single_scale
from jacl.core.window import ImageLayout
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_plan
from jacl.ops.movement.pad import fill_value
from jacl.ops.movement.shape import reshaped, transposed

_Shuffle = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]  # A split shape, an order of axes, a merged shape.
_Widths = tuple[tuple[int, int, int], ...]  # For each spatial axis: cells before, after and between.


@config
class BlockConfig(Config):
    """Options of `space_to_depth` and `depth_to_space`.

    Attributes:
        block: A block's (height, width).
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    block: Pair
    layout: Layout = "NHWC"


@config
class BatchBlockConfig(Config):
    """Options of `space_to_batch` and `batch_to_space`.

    Attributes:
        block: A block's (height, width).
        padding: `((top, bottom), (left, right))`, which `space_to_batch` adds first and `batch_to_space` crops last.
        layout: "NHWC" or "NCHW".
    """

    block: Pair
    padding: Widths = 0
    layout: Layout = "NHWC"


@config
class ChannelShuffleConfig(Config):
    """Options of `channel_shuffle`.

    Attributes:
        groups: How many equal groups the channels form.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    groups: Count
    layout: Layout = "NHWC"


@config
class InsertZerosConfig(Config):
    """Options of `insert_zeros`.

    Attributes:
        stride: The (height, width) steps between the cells of the input.
        padding: A border of real zeros: an int, a pair, or `((top, bottom), (left, right))`.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    stride: Pair
    padding: Widths = 0
    layout: Layout = "NHWC"


@config
class VectorToTensorConfig(Config):
    """Options of `vector_to_tensor`.

    Attributes:
        height: The height of the image.
        width: The width of the image.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    height: Count
    width: Count
    layout: Layout = "NHWC"


def _image(x: Spec, layout_name: str) -> tuple[ImageLayout, tuple[int, ...]]:
    require_single_scale("x", x)
    layout = ImageLayout.of(x, layout_name)
    return layout, layout.kernel_shape(x.shape)


def _plan(
    x: Spec,
    layout: ImageLayout,
    shape: tuple[int, ...],
    shuffle: _Shuffle | None = None,
    pad: _Widths = (),
    crop: _Widths = (),
) -> Plan:
    """Plan to pad an NHWC image, split its axes, permute them, merge them, and crop it to `shape`."""
    return Plan(
        x._replace(shape=layout.user_shape(shape)),
        compiled(_move, layout=layout, shuffle=shuffle, pad=pad, crop=crop),
        (fill_value(x),),
    )


def _move(
    x: jax.Array, zero: jax.Array, *, layout: ImageLayout, shuffle: _Shuffle | None, pad: _Widths, crop: _Widths
) -> jax.Array:
    def padded(image: jax.Array, widths: _Widths) -> jax.Array:
        return jax.lax.pad(image, zero, [(0, 0, 0), *widths, (0, 0, 0)]) if widths else image

    image = padded(layout.to_kernel(x), pad)
    if shuffle is not None:
        split, order, merged = shuffle
        image = shuffle_axes(image, split=split, order=order, merged=merged)
    return layout.to_user(padded(image, crop))


def _blocks(size: tuple[int, ...], block: tuple[int, int]) -> tuple[int, int]:
    whole = size[0] % block[0] == 0 and size[1] % block[1] == 0
    require(whole, "block", block, f"it must divide the image's {size[0]}x{size[1]} cells")
    return size[0] // block[0], size[1] // block[1]


@operator(types.ANY)
def space_to_depth(x: Spec, *, config: BlockConfig) -> Plan:
    """Move each block into the channels: `y[i, j, (r * columns + c) * C + k] = x[i * rows + r, j * columns + c, k]`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.space_to_depth(jnp.arange(4).reshape(2, 2, 1), config=jacl.BlockConfig(block=2)).tolist()
    [[[0, 1, 2, 3]]]
    """
    layout, (batch, *size, channels) = _image(x, config.layout)
    block = tuple(np.array(config.block).tolist())
    (height, width), (rows, columns) = _blocks(tuple(size), block), block
    shape = (batch, height, width, rows * columns * channels)
    return _plan(x, layout, shape, shuffle=((batch, height, rows, width, columns, channels), (0, 1, 3, 2, 4, 5), shape))


@operator(types.ANY)
def depth_to_space(x: Spec, *, config: BlockConfig) -> Plan:
    """Spread each cell's channels over a block. This undoes `space_to_depth`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.depth_to_space(jnp.arange(4).reshape(1, 1, 4), config=jacl.BlockConfig(block=2)).tolist()
    [[[0], [1]], [[2], [3]]]
    """
    layout, (batch, height, width, depth) = _image(x, config.layout)
    rows, columns = np.array(config.block).tolist()
    require(depth % (rows * columns) == 0, "block", config.block, f"its cells must divide the {depth} channels of x")
    shape = (batch, height * rows, width * columns, depth // (rows * columns))
    return _plan(x, layout, shape, shuffle=((batch, height, width, rows, columns, shape[3]), (0, 1, 3, 2, 4, 5), shape))


@operator(types.ANY)
def space_to_batch(x: Spec, *, config: BatchBlockConfig) -> Plan:
    """Pad a batch with real zero, and make an image of each position in a block.

    `y[(r * columns + c) * N + n, i, j] = padded[n, i * rows + r, j * columns + c]`

    >>> import jacl, jax.numpy as jnp
    >>> y = jacl.space_to_batch(jnp.arange(4).reshape(1, 1, 4, 1), config=jacl.BatchBlockConfig(block=(1, 2)))
    >>> y[:, 0, :, 0].tolist()
    [[0, 2], [1, 3]]
    """
    require(x.ndim == 4, "x", x, "it must have rank 4")
    layout, (batch, *size, channels) = _image(x, config.layout)
    widths, (rows, columns) = np.array(config.padding).tolist(), np.array(config.block).tolist()
    height, width = _blocks((size[0] + sum(widths[0]), size[1] + sum(widths[1])), (rows, columns))
    shape = (rows * columns * batch, height, width, channels)
    shuffle = (batch, height, rows, width, columns, channels), (2, 4, 0, 1, 3, 5), shape
    return _plan(x, layout, shape, pad=tuple((before, after, 0) for before, after in widths), shuffle=shuffle)


@operator(types.ANY)
def batch_to_space(x: Spec, *, config: BatchBlockConfig) -> Plan:
    """Interleave images into blocks, and crop the padding. This undoes `space_to_batch`.

    >>> import jacl, jax.numpy as jnp
    >>> y = jacl.batch_to_space(jnp.arange(4).reshape(2, 1, 2, 1), config=jacl.BatchBlockConfig(block=(1, 2)))
    >>> y.ravel().tolist()
    [0, 2, 1, 3]
    """
    require(x.ndim == 4, "x", x, "it must have rank 4")
    layout, (images, height, width, channels) = _image(x, config.layout)
    widths, (rows, columns) = np.array(config.padding).tolist(), np.array(config.block).tolist()
    require(images % (rows * columns) == 0, "block", config.block, f"its cells must divide the batch of {images}")
    merged = (images // (rows * columns), height * rows, width * columns, channels)
    size = merged[1] - sum(widths[0]), merged[2] - sum(widths[1])
    require(min(size) > 0, "padding", config.padding, f"it crops all of a {merged[1]}x{merged[2]} image")
    shuffle = (rows, columns, merged[0], height, width, channels), (2, 3, 0, 4, 1, 5), merged
    crop = tuple((-before, -after, 0) for before, after in widths)
    return _plan(x, layout, (merged[0], *size, channels), shuffle=shuffle, crop=crop)


@operator(types.ANY)
def channel_shuffle(x: Spec, *, config: ChannelShuffleConfig) -> Plan:
    """Interleave groups of channels: channel `k` of group `g` becomes channel `k * groups + g`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.channel_shuffle(jnp.arange(6).reshape(1, 1, 6), config=jacl.ChannelShuffleConfig(groups=2)).tolist()
    [[[0, 3, 1, 4, 2, 5]]]
    """
    layout, shape = _image(x, config.layout)
    require(shape[3] % config.groups == 0, "groups", config.groups, f"it must divide the {shape[3]} channels of x")
    split = (*shape[:3], config.groups, shape[3] // config.groups)
    return _plan(x, layout, shape, shuffle=(split, (0, 1, 2, 4, 3), shape))


@operator(types.ANY)
def insert_zeros(x: Spec, *, config: InsertZerosConfig) -> Plan:
    """Spread an image's cells `stride` apart, with real zero between and around them.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.insert_zeros(jnp.array([[[1], [2]]]), config=jacl.InsertZerosConfig(stride=3)).ravel().tolist()
    [1, 0, 0, 2]
    """
    layout, (batch, *size, channels) = _image(x, config.layout)
    require(0 not in size, "x", x, "an image must not be empty")
    sides, strides = np.array(config.padding).tolist(), np.array(config.stride).tolist()
    widths = tuple((*sides[axis], strides[axis] - 1) for axis in (0, 1))
    spread = [(size[axis] - 1) * strides[axis] + 1 + sum(sides[axis]) for axis in (0, 1)]
    return _plan(x, layout, (batch, *spread, channels), pad=widths)


@operator(types.ANY)
def vector_to_tensor(x: Spec, *, config: VectorToTensorConfig) -> Plan:
    """Turn a channel-major vector into an image: `y[..., i, j, c] = x[..., (c * height + i) * width + j]`.

    The vector is the last axis, and leading axes are kept. For NCHW this is a plain reshape.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.vector_to_tensor(jnp.arange(4), config=jacl.VectorToTensorConfig(height=1, width=2)).tolist()
    [[[0, 2], [1, 3]]]
    """
    cells = config.height * config.width
    require(x.ndim > 0, "x", x, "it must have rank 1 or more")
    rule = f"its last axis must be a positive multiple of height * width = {cells}"
    require(x.shape[-1] > 0 and x.shape[-1] % cells == 0, "x", x, rule)
    planes = reshaped(x, (*x.shape[:-1], x.shape[-1] // cells, config.height, config.width))
    if config.layout == "NCHW":
        return Plan(planes, compiled(jax.lax.reshape, new_sizes=planes.shape))
    order = (*range(x.ndim - 1), x.ndim, x.ndim + 1, x.ndim - 1)
    output = transposed(planes, order)
    plan = Plan(output, compiled(shuffle_axes, split=planes.shape, order=order, merged=output.shape))
    return dispatch_plan(plan, problems.Transpose, [x], shape=planes.shape, order=order)


def shuffle_axes(x: jax.Array, *, split: tuple[int, ...], order: tuple[int, ...], merged: tuple[int, ...]) -> jax.Array:
    """Reshape to `split`, permute the axes, and reshape to `merged`."""
    return reshape(reshape(x, split).transpose(order), merged)
