"""Operators that pick values by position."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import types
from jacl.core.config import Config, EmptyConfig, Int32, config, integer, optional, sequence
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.sharding import mesh_axes, sharded_as
from jacl.core.spec import Spec, axis_of, require_single_scale
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_plan
from jacl.ops.movement.moves import Moves
from jacl.ops.movement.pad import fill_value
from jacl.ops.movement.shape import require_channels_kept, reshaped

_Ends = Annotated[int | Sequence[int | None], sequence(optional(integer()))]


@config
class SliceConfig(Config):
    """Options of `strided_slice`. Each sequence starts at the first axis, and may stop early.

    Attributes:
        starts: The first index, counted from the end if it is negative. None starts at the end that the stride leaves.
        stops: The index at which to stop, which is not included. None runs to the end.
        strides: The step, which may be negative. None is 1.
        squeeze: Axes of which only the index in `starts` is taken, and which the result lacks.
    """

    starts: _Ends = ()
    stops: _Ends = ()
    strides: _Ends = ()
    squeeze: Annotated[int | Sequence[int], sequence(integer())] = ()


@config
class GatherConfig(Config):
    """Options of `gather`.

    Attributes:
        axis: The axis to index.
        batch_dims: How many leading axes `x` and `indices` share.
    """

    axis: Int32 = 0
    batch_dims: Annotated[int, integer(0)] = 0


@operator(types.ANY)
def strided_slice(x: Spec, *, config: SliceConfig = SliceConfig()) -> Plan:
    """Return `x[start:stop:stride, ...]`, as Python slices. Ends beyond an axis are clipped.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.SliceConfig(starts=(1, None), strides=(1, -2), squeeze=0)
    >>> jacl.strided_slice(jnp.arange(8).reshape(2, 4), config=config).tolist()
    [7, 5]
    """
    fields: dict[str, Any] = {name: getattr(config, name) for name in ("starts", "stops", "strides", "squeeze")}
    squeezed = {axis_of("squeeze", axis, x) for axis in fields.pop("squeeze")}
    for name, values in fields.items():
        require(len(values) <= x.ndim, name, values, f"x ({x}) has {x.ndim} axes")
    require(0 not in fields["strides"], "strides", config.strides, "a step must not be 0")
    index: list[Any] = []
    for axis, length in enumerate(x.shape):
        start, stop, stride = (values[axis] if axis < len(values) else None for values in fields.values())
        in_range = axis not in squeezed or -length <= (start or 0) < length
        require(in_range, f"starts[{axis}]", start, f"that axis has length {length}")
        index.append((start or 0) if axis in squeezed else (start, stop, stride))
    whole = [item in ((None, None, None), (0, None, None), (None, None, 1), (0, None, 1)) for item in index]
    require_channels_kept(x, [axis for axis in range(x.ndim) if not whole[axis]])
    moves = Moves.of(x)
    for axis, item in enumerate(index):
        if axis in squeezed:
            moves = moves.take(axis, range(x.shape[axis])[item:][:1])
        elif item != (None, None, None):
            moves = moves.take(axis, range(x.shape[axis])[slice(*item)])
    shape = tuple(length for axis, length in enumerate(moves.shape) if axis not in squeezed)
    return moves.reshape(*shape).plan(reshaped(x._replace(shape=moves.shape), shape))


@operator(types.ANY)
def gather(x: Spec, indices: Spec, *, config: GatherConfig = GatherConfig()) -> Plan:
    """Take slices along an axis: `y[a..., i..., b...] = x[a..., indices[i...], b...]`.

    An index outside the axis, a negative one too, gives real zero.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.gather(jnp.array([10, 20, 30]), jnp.array([[2, 0], [1, 7]])).tolist()
    [[30, 10], [20, 0]]
    """
    _check_indices(x, indices)
    axis, shared = axis_of("axis", config.axis, x), config.batch_dims
    require(shared <= min(axis, indices.ndim), "batch_dims", shared, f"axis is {axis}, and indices is {indices}")
    require(x.shape[:shared] == indices.shape[:shared], "indices", indices, f"it must start with {x.shape[:shared]}")
    require(x.shape[axis] != 0, "x", x, f"axis {config.axis} must not be empty")
    shape = (*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :])
    plan = Plan(x._replace(shape=shape), compiled(_gather, axis=axis, shared=shared), (fill_value(x),))
    return _offer(plan, x, indices, shared, slice(axis, axis + 1), math.prod(indices.shape[shared:]))


@operator(types.ANY)
def gather_nd(x: Spec, indices: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Take the slices whose leading coordinates the last axis of `indices` holds: `y[i...] = x[*indices[i...]]`.

    A coordinate outside its axis, a negative one too, gives real zero.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.gather_nd(jnp.array([[1, 2], [3, 4]]), jnp.array([[1, 0], [0, 1]])).tolist()
    [3, 2]
    """
    _check_indices(x, indices)
    fits = indices.ndim > 0 and 1 <= indices.shape[-1] <= x.ndim
    require(fits, "indices", indices, f"its last axis must hold from 1 to {x.ndim} coordinates")
    require(math.prod(x.shape[: indices.shape[-1]]) != 0, "x", x, "the indexed axes must not be empty")
    shape = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    plan = Plan(x._replace(shape=shape), compiled(_gather_nd), (fill_value(x),))
    return _offer(plan, x, indices, 0, slice(0, indices.shape[-1]), math.prod(indices.shape[:-1]))


def _offer(plan: Plan, x: Spec, indices: Spec, shared: int, indexed: slice, count: int) -> Plan:
    """Offer the kernels a gather of `count` slices along the `indexed` axes, for each index of the `shared` ones."""
    batch, outer, inner = map(math.prod, (x.shape[:shared], x.shape[shared : indexed.start], x.shape[indexed.stop :]))
    sizes = {"batch": batch, "outer": outer, "lengths": x.shape[indexed], "count": count, "inner": inner}
    return dispatch_plan(plan, problems.Gather, [x, indices], **sizes)


def _check_indices(x: Spec, indices: Spec) -> None:
    require_single_scale("x", x)
    types.require_type("indices", indices, types.INTEGERS)


def bounded(indices: jax.Array, length: int) -> tuple[jax.Array, jax.Array]:
    """Return int32 indices inside an axis, and which of them were."""
    clipped = jnp.clip(indices, 0, indices.dtype.type(min(length - 1, np.iinfo(indices.dtype).max)))
    return clipped.astype(np.int32), clipped == indices


def _gather(x: jax.Array, indices: jax.Array, zero: jax.Array, *, axis: int, shared: int) -> jax.Array:
    if shared:
        return jax.vmap(lambda x, indices: _gather(x, indices, zero, axis=axis - 1, shared=shared - 1))(x, indices)
    inside, valid = bounded(indices, x.shape[axis])
    axes = mesh_axes(x)
    sharding = sharded_as(x if any(axes) else inside, (*axes[:axis], *mesh_axes(inside), *axes[axis + 1 :]))
    taken = jnp.asarray(x).at[(*[slice(None)] * axis, inside)].get(mode="clip", out_sharding=sharding)
    return jnp.where(jax.lax.broadcast_in_dim(valid, taken.shape, range(axis, axis + valid.ndim)), taken, zero)


def _gather_nd(x: jax.Array, indices: jax.Array, zero: jax.Array) -> jax.Array:
    inside, valid = zip(*map(bounded, jnp.unstack(indices, axis=-1), x.shape), strict=True)
    sharding = sharded_as(x if any(mesh_axes(x)) else indices, (*mesh_axes(inside[0]), *mesh_axes(x)[len(inside) :]))
    taken, found = jnp.asarray(x).at[inside].get(mode="clip", out_sharding=sharding), jnp.stack(valid).all(0)
    return jnp.where(jax.lax.broadcast_in_dim(found, taken.shape, range(found.ndim)), taken, zero)
