"""Gathers and dynamic slices. Runtimes fail on an index out of range, so the graph itself follows JAX's modes."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive

from jacl.core import dtypes
from jacl.formats.jaxpr.images import resized
from jacl.formats.jaxpr.movement import sliced
from jacl.formats.jaxpr.step import expands, translates
from jacl.formats.jaxpr.terms import Shape, Term
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.ops.movement.indexing import gather

_take_p = Primitive("take")
_take_p.def_impl(lambda x, indices, *, axis: np.take(x, indices, axis))
_take_p.def_abstract_eval(
    lambda x, indices, *, axis: jax.core.ShapedArray((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
)


def take(x: jax.Array, indices: jax.Array, axis: int) -> jax.Array:
    """`jnp.take`, for an expansion whose int32 indices lie inside the axis."""
    return _take_p.bind(x, indices, axis=axis)


def clip_index(index: jax.Array, last: int) -> jax.Array:
    """Return integers of any dtype as int32, limited to the range from 0 to `last`."""
    if last == 0:
        return jnp.zeros(index.shape, np.int32)
    wide = index.astype(np.int32) if index.dtype.itemsize < 4 else index
    return jnp.minimum(jnp.maximum(wide, 0), last).astype(np.int32)


@dataclasses.dataclass(frozen=True)
class Windows:
    """The windows of an array that a gather reads or a scatter writes, one for each row of its indices.

    Attributes:
        shape: That of the array.
        sizes: The shape of a window.
        starts: Where each window starts, clipped to the array, along each axis that windows do not cover whole.
        is_inside: Whether each window needed no clipping.
    """

    shape: Shape
    sizes: Shape
    starts: dict[int, jax.Array]
    is_inside: jax.Array

    @classmethod
    def of(
        cls, shape: Shape, sizes: Shape, indices: jax.Array, indexed: Sequence[int], batching: dict[int, int]
    ) -> "Windows":
        """The last axis of `indices` has a start for each `indexed` axis. `batching` maps other axes to theirs."""
        rows = indices.shape[:-1]
        starts = {axis: jnp.zeros(rows, np.int32) for axis in range(len(shape))}
        starts |= {axis: lax.broadcasted_iota(np.int32, rows, along) for axis, along in batching.items()}
        checks = []
        for column, axis in enumerate(indexed):
            start = lax.index_in_dim(indices, column, len(rows), keepdims=False)
            starts[axis] = clip_index(start, shape[axis] - sizes[axis])
            checks.append(starts[axis] == start)
        is_inside = functools.reduce(jnp.logical_and, checks) if checks else jnp.ones(rows, bool)
        return cls(shape, sizes, {axis: starts[axis] for axis in starts if sizes[axis] != shape[axis]}, is_inside)

    @property
    def order(self) -> list[int]:
        """The array's axes, with those of `starts` first."""
        return [*self.starts, *(axis for axis in range(len(self.shape)) if axis not in self.starts)]

    def merged(self, x: jax.Array) -> jax.Array:
        """Return the array with the axes of `starts` merged into its first."""
        moved = x.transpose(self.order)
        return moved.reshape(-1, *moved.shape[len(self.starts) :])

    def places(self) -> jax.Array:
        """Return the indices into `merged` that each window covers, along a last axis."""
        first, offsets = jnp.zeros(self.is_inside.shape, np.int32), np.zeros((), np.int32)
        for axis, start in self.starts.items():
            first = first * self.shape[axis] + start
            offsets = np.add.outer(offsets * self.shape[axis], np.arange(self.sizes[axis], dtype=np.int32))
        return first[..., None] + offsets.ravel()


@expands("dynamic_slice")
def _dynamic_slice(term: Term, x: jax.Array, *starts: jax.Array) -> jax.Array:
    lengths = zip(starts, x.shape, term.shape, strict=True)
    return window_at(x, [clip_index(start, length - size) for start, length, size in lengths], term.shape)


def window_at(x: jax.Array, starts: Sequence[jax.Array], sizes: Shape) -> jax.Array:
    """Return one window, which must lie inside the array. The axis that shrinks most is taken first."""
    for axis in sorted(range(x.ndim), key=lambda axis: sizes[axis] / x.shape[axis]):
        if sizes[axis] != x.shape[axis]:
            x = take(x, starts[axis].reshape(1) + jnp.arange(sizes[axis], dtype=np.int32), axis)
    return x


@expands("gather")
def _gather(term: Term, x: jax.Array, indices: jax.Array) -> jax.Array:
    numbers, sizes = term.params["dimension_numbers"], tuple(term.params["slice_sizes"])
    batching = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    windows = Windows.of(x.shape, sizes, indices, numbers.start_index_map, batching)
    rows = [axis for axis in range(len(term.shape)) if axis not in numbers.offset_dims]
    places = [*rows, *numbers.offset_dims]
    y = _read(windows, x).reshape([term.shape[axis] for axis in places]).transpose(np.argsort(places))
    if term.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return y
    is_inside = lax.broadcast_in_dim(windows.is_inside, term.shape, rows)
    return jnp.where(is_inside, y, np.asarray(term.params["fill_value"]).astype(term.dtype).astype(y.dtype))


def _read(windows: Windows, x: jax.Array) -> jax.Array:
    """Return the windows. The axes of their indices come first, and then their own."""
    rows = windows.is_inside.shape
    if math.prod(rows) == 1 or not windows.starts:
        starts = [windows.starts.get(axis, jnp.int32(0)) for axis in range(x.ndim)]
        return jnp.broadcast_to(window_at(x, starts, windows.sizes), (*rows, *windows.sizes))
    places = windows.places()
    places = places.reshape(rows) if places.shape[-1] == 1 else places
    if len(windows.starts) == 1:
        (axis,) = windows.starts
        y = jnp.moveaxis(take(x, places, axis), range(axis, axis + places.ndim), range(places.ndim))
    else:
        y = take(windows.merged(x), places, 0)
    y = y.reshape(*rows, *(windows.sizes[axis] for axis in windows.order))
    return y.transpose(*range(len(rows)), *(len(rows) + np.argsort(windows.order)))


@translates("take")
def _take(term: Term, editor: ViewEditor, x: View, indices: View) -> View:
    axis, known = term.params["axis"], term.operands[1].value
    if known is not None and (evenly := _as_range(known.ravel())):
        parts = [evenly if at == axis else range(length) for at, length in enumerate(x.shape)]
        return editor.reshaped(sliced(editor, x, parts), term.shape)
    is_image = term.dtype == dtypes.FLOAT32 and len(x.axes) > 2
    if known is not None and known.ndim == 1 and is_image and _repeats_each(known, x.shape[axis]):
        return resized(editor, x, axis, known.size, "nearest")
    if editor.known(x.value) is None:
        return View.of(editor.apply(gather, editor.array(x), editor.array(indices), axis=axis))
    # A table gets its rows first, as an embedding has them, and as a fully connected layer that shares it does.
    table, count = x.transposed([axis, *range(axis), *range(axis + 1, len(x.axes))]), len(indices.axes)
    y = View.of(editor.apply(gather, editor.array(table), editor.array(indices), axis=0))
    return y.transposed([*range(count, count + axis), *range(count), *range(count + axis, len(y.axes))])


def _as_range(indices: np.ndarray) -> range | None:
    step = int(indices[1] - indices[0]) if indices.size > 1 else 1
    return range(int(indices[0]), int(indices[-1]) + 1, step) if step > 0 and (np.diff(indices) == step).all() else None


def _repeats_each(indices: np.ndarray, length: int) -> bool:
    return indices.size > length and np.array_equal(indices, np.repeat(np.arange(length), indices.size // length))
