"""Operators that give one array's values another shape or order. A per-channel quantization follows its axis."""

import math
from collections.abc import Sequence
from typing import Annotated

import jax.numpy as jnp

from jacl.core import sharding, types
from jacl.core.config import Axes, Config, EmptyConfig, config, integer, sequence
from jacl.core.errors import invalid, require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import with_axis
from jacl.core.spec import Spec, axes_of
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import describe_plan
from jacl.ops.movement.moves import Moves


@config
class ReshapeConfig(Config):
    """Options of `reshape`.

    Attributes:
        shape: The new shape. One length may be -1, which stands for whatever is left.
    """

    shape: Annotated[int | Sequence[int], sequence(integer(-1))]


@config
class TransposeConfig(Config):
    """Options of `transpose`.

    Attributes:
        axes: For each axis of the result, the axis that it comes from. None swaps the last two.
    """

    axes: Axes = None


@config
class ReverseConfig(Config):
    """Options of `reverse`.

    Attributes:
        axis: The axis or axes to reverse. None is all of them.
    """

    axis: Axes = None


@config
class TileConfig(Config):
    """Options of `tile`.

    Attributes:
        repeats: How many copies to lay along each axis. More counts than axes add leading axes.
    """

    repeats: Annotated[int | Sequence[int], sequence(integer(0))]


@operator(types.ANY)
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
    output = reshaped(x, tuple(size // known if length == -1 else length for length in config.shape))
    return describe_plan(Plan(output, compiled(sharding.reshape, shape=output.shape)), problems.Reshape, [x])


@operator(types.ANY)
def transpose(x: Spec, *, config: TransposeConfig = TransposeConfig()) -> Plan:
    """Permute the axes: axis `i` of the result is axis `axes[i]` of `x`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.transpose(jnp.zeros((1, 2, 3)), config=jacl.TransposeConfig(axes=(2, 0, 1))).shape
    (3, 1, 2)
    """
    require(config.axes is not None or x.ndim >= 2, "x", x, "it needs two axes to swap")
    order = axes_of("axes", (*range(x.ndim - 2), -1, -2) if config.axes is None else config.axes, x)
    require(len(order) == x.ndim, "axes", config.axes, f"it must name each of the {x.ndim} axes of x")
    return Moves.of(x).transpose(*order).plan(transposed(x, order))


@operator(types.ANY)
def reverse(x: Spec, *, config: ReverseConfig = ReverseConfig()) -> Plan:
    """Reverse the order of the values along some axes.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reverse(jnp.array([[1, 2], [3, 4]]), config=jacl.ReverseConfig(axis=1)).tolist()
    [[2, 1], [4, 3]]
    """
    axes = axes_of("axis", config.axis, x)
    require_channels_kept(x, axes)
    return Moves.of(x).reverse(*axes).plan()


@operator(types.ANY)
def tile(x: Spec, *, config: TileConfig) -> Plan:
    """Repeat an array along each axis.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.tile(jnp.array([1, 2]), config=jacl.TileConfig(repeats=(2, 2))).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    repeats = config.repeats
    assert isinstance(repeats, tuple)
    require(len(repeats) >= x.ndim, "repeats", repeats, f"x ({x}) needs a count for each of its {x.ndim} axes")
    shape = (*[1] * (len(repeats) - x.ndim), *x.shape)
    require_channels_kept(x._replace(shape=shape), [axis for axis, count in enumerate(repeats) if count != 1])
    return Moves.of(x).reshape(*shape).tile(*repeats).plan()


@operator(types.ANY)
def copy(x: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return the same values in a buffer of their own, which outlives a donation of `x`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.copy(jnp.array([1, 2])).tolist()
    [1, 2]
    """
    return Plan(x, compiled(jnp.copy))


def reshaped(x: Spec, shape: tuple[int, ...]) -> Spec:
    """Return the spec of `x` in another shape."""
    if x.quantization is None or x.quantization.axis is None:
        return x._replace(shape=shape)
    tail = x.shape[x.quantization.axis :]
    for axis in range(-len(shape), 0):
        if shape[axis] == tail[0] and math.prod(shape[axis:]) == math.prod(tail):
            return Spec(shape, x.dtype, with_axis(x.quantization, axis))
    raise invalid("x", x, f"shape {shape} splits or merges the axis that its scales run along")


def transposed(x: Spec, order: tuple[int, ...]) -> Spec:
    """Return the spec of `x` with its axes in another order."""
    quantization = x.quantization
    if quantization is not None and quantization.axis is not None:
        quantization = with_axis(quantization, order.index(quantization.axis + x.ndim) - x.ndim)
    return Spec(tuple(x.shape[axis] for axis in order), x.dtype, quantization)


def require_channels_kept(x: Spec, changed_axes: Sequence[int]) -> None:
    """Refuse to change an axis, counted from the front, along which scales run."""
    axis = None if x.quantization is None else x.quantization.axis
    rule = f"its scales run along axis {axis}, so that axis cannot change"
    require(axis is None or axis + x.ndim not in changed_axes, "x", x, rule)
