"""Scatters and dynamic updates."""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.formats.jaxpr.indexing import Windows, clip_index, window_at
from jacl.formats.jaxpr.movement import joined, sliced
from jacl.formats.jaxpr.step import Step, expands, pattern
from jacl.formats.jaxpr.terms import Term, Unsupported
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.ops.movement.updating import ScatterConfig, dynamic_update_slice, scatter_nd

# For each primitive, the kind of `scatter_nd` that it is, and how it combines a value with its update.
_SCATTERS: dict[str, tuple[str, Callable[[jax.Array, jax.Array], jax.Array]]] = {
    "scatter": ("replace", lambda old, new: new),
    "scatter-add": ("sum", jnp.add),
    "scatter-sub": ("sum", jnp.add),
    "scatter-mul": ("prod", jnp.multiply),
    "scatter-min": ("min", jnp.minimum),
    "scatter-max": ("max", jnp.maximum),
}
_SCATTERS |= {name.replace("-", "_"): how for name, how in _SCATTERS.items()}


@expands("dynamic_update_slice")
def _dynamic_update(term: Term, x: jax.Array, update: jax.Array, *starts: jax.Array) -> jax.Array:
    lengths = zip(starts, x.shape, update.shape, strict=True)
    return _written(x, update, [clip_index(start, length - size) for start, length, size in lengths])


def _written(x: jax.Array, update: jax.Array, starts: Sequence[jax.Array]) -> jax.Array:
    if update.shape == x.shape or not update.size:
        return update if update.size else x
    return dynamic_update_slice(x, update, lax.concatenate([start.reshape(1) for start in starts], 0))


@pattern
def _update_at_constant_place(term: Term) -> Step | None:
    """Such an update joins slices, which every runtime does for quantized values too."""
    is_update = term.primitive == "operator" and term.params["request"].operator is dynamic_update_slice
    if not is_update or len(term.operands) != 3 or term.operands[2].value is None:
        return None
    x, update, starts = term.operands
    first = np.clip(starts.value, 0, np.subtract(x.shape, update.shape)).tolist()
    return Step([x, update], lambda editor, *views: [_surrounded(editor, *views, starts=first)])


def _surrounded(editor: ViewEditor, x: View, update: View, *, starts: Sequence[int]) -> View:
    """Grow an update to the whole array, one axis at a time."""
    parts = [range(start, start + size) for start, size in zip(starts, update.shape, strict=True)]
    for axis, length in enumerate(x.shape):
        sides = [side for side in (range(parts[axis].start), None, range(parts[axis].stop, length)) if side != range(0)]
        pieces = [sliced(editor, x, [*parts[:axis], side, *parts[axis + 1 :]]) if side else update for side in sides]
        update, parts[axis] = joined(editor, pieces, axis), range(length)
    return update


@expands(*_SCATTERS)
def _scatter(term: Term, x: jax.Array, indices: jax.Array, updates: jax.Array) -> jax.Array:
    (kind, combine), numbers = _SCATTERS[term.primitive], term.params["dimension_numbers"]
    if kind == "replace" and term.params["update_jaxpr"] is not None:
        raise Unsupported("`.at[].apply` is not supported")
    if not updates.size:
        return x
    absent = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    lengths = (updates.shape[axis] for axis in numbers.update_window_dims)
    sizes = tuple(1 if axis in absent else next(lengths) for axis in range(x.ndim))
    batching = dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    windows = Windows.of(x.shape, sizes, indices, numbers.scatter_dims_to_operand_dims, batching)
    rows = [axis for axis in range(updates.ndim) if axis not in numbers.update_window_dims]
    updates = updates.transpose(*rows, *numbers.update_window_dims).reshape(-1, *sizes)
    updates = -updates if term.primitive.endswith("sub") else updates
    is_kept = windows.is_inside | (term.params["mode"] == lax.GatherScatterMode.CLIP)
    if len(updates) > 1:
        return _scatter_many(windows, x, updates, is_kept, kind)
    starts = [windows.starts.get(axis, jnp.int32(0)) for axis in range(x.ndim)]
    old = window_at(x, starts, sizes)
    return _written(x, jnp.where(is_kept.reshape(()), combine(old, updates[0]), old), starts)


def _scatter_many(windows: Windows, x: jax.Array, updates: jax.Array, is_kept: jax.Array, kind: str) -> jax.Array:
    """Write rows of the merged array. `scatter_nd` drops an update whose index is -1."""
    slices, places = windows.merged(x), jnp.where(is_kept[..., None], windows.places(), -1)
    updates = updates.transpose(0, *np.add(windows.order, 1, dtype=int)).reshape(-1, *slices.shape[1:])
    slices = scatter_nd(slices, places.reshape(math.prod(places.shape), 1), updates, config=ScatterConfig(kind=kind))
    return slices.reshape([x.shape[axis] for axis in windows.order]).transpose(np.argsort(windows.order))
