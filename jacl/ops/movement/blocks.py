"""Operators that move values between an image's batch, space and channels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.core import types
from jacl.core.config import Config, Count, Layout, Pair, Widths, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan
from jacl.core.spec import Spec, require_single_scale
from jacl.core.window import ImageLayout
from jacl.ops.movement.moves import Moves, in_sequence
from jacl.ops.movement.pad import plan_padding
from jacl.ops.movement.shape import reshaped, transposed

_Shape = tuple[int, ...]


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


def _shuffled(x: Spec, layout: ImageLayout, split: _Shape, order: _Shape, merged: _Shape) -> Moves:
    """Split the axes of an image in NHWC, permute them, and merge them."""
    return Moves.of(x).to_kernel(layout).reshape(*split).transpose(*order).reshape(*merged)


def _padded(x: Spec, layout: ImageLayout, widths: Sequence[Sequence[int]], gaps: Sequence[int] = (0, 0)) -> Plan:
    """Plan to pad the height and the width of an image."""
    sides: Any = ((0, 0), *widths, (0, 0))
    return plan_padding(x, layout.user_shape(sides), layout.user_shape((0, *gaps, 0)))  # type: ignore[arg-type]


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
    split = batch, height, rows, width, columns, channels
    return _shuffled(x, layout, split, (0, 1, 3, 2, 4, 5), shape).to_user(layout).plan()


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
    split = batch, height, width, rows, columns, shape[3]
    return _shuffled(x, layout, split, (0, 1, 3, 2, 4, 5), shape).to_user(layout).plan()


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
    padding, split = _padded(x, layout, widths), (batch, height, rows, width, columns, channels)
    plan = _shuffled(padding.output, layout, split, (2, 4, 0, 1, 3, 5), shape).to_user(layout).plan()
    return in_sequence(padding, plan) if np.any(widths) else plan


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
    moves = _shuffled(x, layout, (rows, columns, merged[0], height, width, channels), (2, 3, 0, 4, 1, 5), merged)
    for axis, (before, after) in enumerate(widths, 1):
        moves = moves.take(axis, range(before, merged[axis] - after)) if before or after else moves
    return moves.to_user(layout).plan()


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
    return _shuffled(x, layout, split, (0, 1, 2, 4, 3), shape).to_user(layout).plan()


@operator(types.ANY)
def insert_zeros(x: Spec, *, config: InsertZerosConfig) -> Plan:
    """Spread an image's cells `stride` apart, with real zero between and around them.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.insert_zeros(jnp.array([[[1], [2]]]), config=jacl.InsertZerosConfig(stride=3)).ravel().tolist()
    [1, 0, 0, 2]
    """
    layout, (_, *size, _) = _image(x, config.layout)
    require(0 not in size, "x", x, "an image must not be empty")
    sides, strides = np.array(config.padding).tolist(), np.array(config.stride).tolist()
    return _padded(x, layout, sides, [stride - 1 for stride in strides])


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
        return Moves.of(x).reshape(*planes.shape).plan(planes)
    order = (*range(x.ndim - 1), x.ndim, x.ndim + 1, x.ndim - 1)
    return Moves.of(x).reshape(*planes.shape).transpose(*order).plan(transposed(planes, order))
