"""Operators that rearrange values and compute nothing."""

import math
from collections.abc import Sequence
from typing import Annotated

import jax

from jacl.core.config import Config, Count, Layout, config, integer, sequence
from jacl.core.errors import invalid, require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import with_axis
from jacl.core.spec import Spec


@config
class ReshapeConfig(Config):
    """Options of `reshape`. One length in `shape` may be -1, which stands for whatever is left."""

    shape: Annotated[int | Sequence[int], sequence(integer(-1))]


@config
class VectorToTensorConfig(Config):
    """Options of `vector_to_tensor`: the size and the layout of the image that it makes."""

    height: Count
    width: Count
    layout: Layout = "NHWC"


@operator()
def reshape(x: Spec, *, config: ReshapeConfig) -> Plan:
    """Give the same values, in row-major order, another shape.

    A per-channel quantization follows its axis, which must come through whole.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reshape(jnp.arange(6), config=jacl.ReshapeConfig(shape=(-1, 3))).tolist()
    [[0, 1, 2], [3, 4, 5]]
    """
    assert isinstance(config.shape, tuple)
    size, known = math.prod(x.shape), math.prod(length for length in config.shape if length != -1)
    free = config.shape.count(-1)
    require(free <= 1, "shape", config.shape, "only one length may be -1")
    fits = known != 0 and size % known == 0 if free else known == size
    require(fits, "shape", config.shape, f"x ({x}) has {size} values")
    output = _reshaped(x, tuple(size // known if length == -1 else length for length in config.shape))
    return Plan(output, compiled(jax.lax.reshape, new_sizes=output.shape))


@operator()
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
    planes = _reshaped(x, (*x.shape[:-1], x.shape[-1] // cells, config.height, config.width))
    if config.layout == "NCHW":
        return Plan(planes, compiled(jax.lax.reshape, new_sizes=planes.shape))
    order = (*range(x.ndim - 1), x.ndim, x.ndim + 1, x.ndim - 1)
    return Plan(_transposed(planes, order), compiled(_reshape_and_transpose, shape=planes.shape, order=order))


def _reshaped(x: Spec, shape: tuple[int, ...]) -> Spec:
    if x.quantization is None or x.quantization.axis is None:
        return x._replace(shape=shape)
    tail = x.shape[x.quantization.axis :]
    for axis in range(-len(shape), 0):
        if shape[axis] == tail[0] and math.prod(shape[axis:]) == math.prod(tail):
            return Spec(shape, x.dtype, with_axis(x.quantization, axis))
    raise invalid("x", x, f"shape {shape} splits or merges the axis that its scales run along")


def _transposed(x: Spec, order: tuple[int, ...]) -> Spec:
    quantization = x.quantization
    if quantization is not None and quantization.axis is not None:
        quantization = with_axis(quantization, order.index(quantization.axis + x.ndim) - x.ndim)
    return Spec(tuple(x.shape[axis] for axis in order), x.dtype, quantization)


def _reshape_and_transpose(x: jax.Array, *, shape: tuple[int, ...], order: tuple[int, ...]) -> jax.Array:
    return x.reshape(shape).transpose(order)
