"""Operators that read or write at positions which are known only at run time."""

import functools
import math
from collections.abc import Sequence
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes, types
from jacl.core.config import Config, EmptyConfig, choice, config, integer, sequence
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_like, require_shape, require_single_scale
from jacl.kernels.dispatch import dispatch, dispatch_plan
from jacl.kernels.operations import Overwrite, SliceAt
from jacl.ops.movement.indexing import bounded

_SCATTERS = {"sum": "add", "prod": "multiply", "min": "min", "max": "max"}


@config
class DynamicSliceConfig(Config):
    """Options of `dynamic_slice`.

    Attributes:
        sizes: The shape of the result.
    """

    sizes: Annotated[int | Sequence[int], sequence(integer(0))]


@config
class ScatterConfig(Config):
    """Options of `scatter_nd`.

    Attributes:
        kind: How an update meets the value in its place: "replace", "sum", "prod", "min" or "max".
    """

    kind: Annotated[str, choice("replace", *_SCATTERS)] = "replace"


@operator(types.ANY)
def dynamic_slice(x: Spec, starts: Spec, *, config: DynamicSliceConfig) -> Plan:
    """Return `x[starts[0] : starts[0] + sizes[0], ...]`. Each start is clamped, so that the slice lies inside `x`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.dynamic_slice(jnp.arange(5), jnp.array([2]), config=jacl.DynamicSliceConfig(sizes=2)).tolist()
    [2, 3]
    """
    sizes = tuple(np.ravel(config.sizes).tolist())
    _check_slice(x, starts, "sizes", sizes)
    plan = Plan(x._replace(shape=sizes), compiled(_dynamic_slice, sizes=sizes))
    return dispatch_plan(plan, SliceAt, [x, starts])


@operator(types.ANY)
def dynamic_update_slice(x: Spec, update: Spec, starts: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return `x` with `update` written from `starts` on. Each start is clamped, so that the update lies inside `x`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.dynamic_update_slice(jnp.arange(5), jnp.array([8, 9]), jnp.array([1])).tolist()
    [0, 8, 9, 3, 4]
    """
    _check_slice(x, starts, "the shape of update", update.shape)
    _require_same_values("update", update, x)
    problem = Overwrite(_dynamic_update_slice, jax.ShapeDtypeStruct(x.shape, x.dtype), update.shape, clamps=True)
    return Plan(x, compiled(_overwrite, problem=problem))


def _overwrite(x: jax.Array, updates: jax.Array, coordinates: jax.Array, *, problem: Overwrite) -> jax.Array:
    """Plans do not offer this to a model's fusion, so that the array can still be updated in place."""
    return dispatch(problem, [x, updates, coordinates], ())


def _check_slice(x: Spec, starts: Spec, name: str, sizes: tuple[int, ...]) -> None:
    require_single_scale("x", x)
    types.require_type("starts", starts, types.INTEGERS)
    require_shape("starts", starts, (x.ndim,), "an index for each axis of x")
    fits = len(sizes) == x.ndim and all(size <= length for size, length in zip(sizes, x.shape, strict=True))
    require(fits, name, sizes, f"it must fit inside x ({x})")


def _require_same_values(name: str, values: Spec, x: Spec) -> None:
    require_like(name, values, "x", x)
    require(
        values.quantization == x.quantization, name, values, f"it must have the quantization of x, {x.quantization}"
    )


def _clamped(starts: jax.Array, shape: tuple[int, ...], sizes: tuple[int, ...]) -> list[jax.Array]:
    lengths = zip(shape, sizes, strict=True)
    return [bounded(starts[axis], length - size + 1)[0] for axis, (length, size) in enumerate(lengths)]


def _dynamic_slice(x: jax.Array, starts: jax.Array, *, sizes: tuple[int, ...]) -> jax.Array:
    return lax.dynamic_slice(x, _clamped(starts, x.shape, sizes), sizes, allow_negative_indices=False)


def _dynamic_update_slice(x: jax.Array, update: jax.Array, starts: jax.Array) -> jax.Array:
    return lax.dynamic_update_slice(x, update, _clamped(starts, x.shape, update.shape), allow_negative_indices=False)


@operator(types.ANY)
def scatter_nd(x: Spec, indices: Spec, updates: Spec, *, config: ScatterConfig = ScatterConfig()) -> Plan:
    """Write slices at the coordinates that the last axis of `indices` holds: `y[*indices[i...]] = updates[i...]`.

    The rest of `y` is `x`. A coordinate outside its axis, a negative one too, drops its update. Of updates that replace
    the same slice, the last stays. The other kinds reduce `x` and all the updates of a place, as a segment sum does.

    >>> import jacl, jax.numpy as jnp
    >>> x, segments, values = jnp.zeros(3), jnp.array([[0], [2], [0]]), jnp.array([1.0, 2.0, 4.0])
    >>> jacl.scatter_nd(x, segments, values, config=jacl.ScatterConfig(kind="sum")).tolist()
    [5.0, 0.0, 2.0]
    """
    require_single_scale("x", x)
    types.require_type("indices", indices, types.INTEGERS)
    fits = indices.ndim > 0 and 1 <= indices.shape[-1] <= x.ndim
    require(fits, "indices", indices, f"its last axis must hold from 1 to {x.ndim} coordinates")
    _require_same_values("updates", updates, x)
    shape = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    require_shape("updates", updates, shape, "a slice of x for each row of indices")
    require(math.prod(x.shape[: indices.shape[-1]]) < 2**31, "x", x, "int32 must count the slices")
    if config.kind in ("sum", "prod"):
        types.require_type("x", x, (*types.FLOATS, *types.INTEGERS))
    if config.kind != "replace":
        return Plan(x, compiled(_scatter, kind=config.kind))
    sizes = *[1] * indices.shape[-1], *x.shape[indices.shape[-1] :]
    problem = Overwrite(_scatter_blocks, jax.ShapeDtypeStruct(x.shape, x.dtype), sizes, clamps=False)
    return Plan(x, compiled(_overwrite_slices, problem=problem))


def _overwrite_slices(x: jax.Array, indices: jax.Array, updates: jax.Array, *, problem: Overwrite) -> jax.Array:
    return _overwrite(x, updates, indices, problem=problem)


def _scatter_blocks(x: jax.Array, updates: jax.Array, indices: jax.Array) -> jax.Array:
    return _scatter(x, indices, updates, kind="replace")


def _scatter(x: jax.Array, indices: jax.Array, updates: jax.Array, *, kind: str) -> jax.Array:
    if 0 in (x.size, updates.size):
        return x
    indexed, inner = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    slices, updates = jnp.asarray(x).reshape(-1, *inner), updates.reshape(-1, *inner)
    places = _flat_places(indices.reshape(-1, len(indexed)), indexed)
    if kind != "replace":
        return getattr(slices.at[places], _SCATTERS[kind])(updates, mode="drop").reshape(x.shape)
    # XLA writes in any order, so drop all but the last update of each place.
    order = jnp.arange(len(places), dtype=np.int32)
    last = jnp.zeros(len(slices), np.int32).at[places].max(order, mode="drop")
    places = jnp.where(last.at[places].get(mode="clip") == order, places, -1 - order)
    return (_replace_bits if x.dtype == dtypes.BFLOAT16 else _replace)(slices, updates, places).reshape(x.shape)


def _replace(slices: jax.Array, updates: jax.Array, places: jax.Array) -> jax.Array:
    """No two places are equal, so a GPU needs no atomic stores."""
    if slices.dtype == np.complex128:  # XLA would write these one by one, in a loop.
        sources = _replace(jnp.full(len(slices), -1, np.int32), jnp.arange(len(places), dtype=np.int32), places)
        is_updated = jax.lax.broadcast_in_dim(sources >= 0, slices.shape, [0])
        return jnp.where(is_updated, updates.at[sources].get(mode="clip"), slices)
    return slices.at[places].set(updates, mode="drop", unique_indices=True, wrap_negative_indices=False)


@jax.custom_jvp
def _replace_bits(slices: jax.Array, updates: jax.Array, places: jax.Array) -> jax.Array:
    """On a CPU, XLA would convert a whole array of bfloat16 to float32, and back."""
    return _replace(slices.view(np.uint16), updates.view(np.uint16), places).view(slices.dtype)


@_replace_bits.defjvp
def _replace_tangents(primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
    _, tangent = jax.jvp(functools.partial(_replace, places=primals[2]), primals[:2], tangents[:2])
    return _replace_bits(*primals), tangent


def _flat_places(coordinates: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Return each row's index into the flattened `shape`, or the index behind its end if the row lies outside."""
    inside, valid = zip(*map(bounded, jnp.unstack(coordinates, axis=-1), shape), strict=True)
    flat = sum(index * math.prod(shape[axis + 1 :]) for axis, index in enumerate(inside))
    return jnp.where(jnp.stack(valid).all(0), flat, math.prod(shape))
