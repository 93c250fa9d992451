"""The primitives that turn a view into another. Each rule returns None if the view must be read first."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.weights.views import PICK, Offset, Picks, Run, View, advanced, merged

Params = Mapping[str, Any]


def _convert(view: View, params: Params, result: Any) -> View | None:
    return view if result.dtype in dtypes.FLOATS else None


def _reshape(view: View, params: Params, result: Any) -> View | None:
    order = params.get("dimensions")
    return (view if order is None else view.transposed(order)).reshaped(result.shape)


def _reverse(view: View, params: Params, result: Any) -> View:
    for axis in params["dimensions"]:
        view = view.reversed(axis)
    return view


def _window(view: View | None, starts: Sequence[Any], shape: Sequence[int], steps: Any = None) -> View | None:
    for axis, (start, size) in enumerate(zip(starts, shape, strict=True)):
        view = view and view.sliced(axis, start, size, int(steps[axis]) if steps else 1)
    return view


def _slice(view: View, params: Params, result: Any) -> View | None:
    return _window(view, list(map(int, params["start_indices"])), result.shape, params["strides"])


def _dynamic_slice(view: View, params: Params, result: Any, *starts: Any) -> View | None:
    limits = np.subtract(view.shape, result.shape).tolist()
    return _window(view, [_clamped(*pair) for pair in zip(starts, limits, strict=True)], result.shape)


def _clamped(index: Any, limit: int) -> Any:
    if not limit or not isinstance(index, jax.Array):
        return limit and min(max(int(index), 0), limit)
    return _clamped_array(index, limit)


def _clamped_array(index: jax.Array, limit: int) -> jax.Array:
    return jnp.clip(index, 0, min(limit, np.iinfo(index.dtype).max)).astype(np.int32)


def _gather(view: View, params: Params, result: Any, indices: jax.Array) -> View | None:
    """Follow a gather whose slices are one value long, or whole, along each axis that it indexes."""
    numbers, sizes, batch = params["dimension_numbers"], params["slice_sizes"], indices.shape[:-1]
    picked = [axis for axis in numbers.start_index_map if sizes[axis] != view.shape[axis]]
    runs = [run for axis in picked for run in view.axes[axis]]
    if view.picks or not picked or numbers.operand_batching_dims or any(sizes[axis] != 1 for axis in picked):
        return None
    if not all(run.coordinate != PICK and view.source.can_gather(run.coordinate) for run in runs):
        return None
    window = _window(view, [0] * len(sizes), sizes)
    if window is None:
        return None
    picks = _picks(view, params, result.dtype, jnp.reshape(indices, (-1, indices.shape[-1])))
    rank = len(batch) + len(numbers.offset_dims)
    kept = (axis for at, axis in enumerate(window.axes) if at not in numbers.collapsed_slice_dims)
    counted = (merged([Run(PICK, math.prod(batch[at + 1 :]), length)]) for at, length in enumerate(batch))
    axes = tuple(next(kept if at in numbers.offset_dims else counted) for at in range(rank))
    return window.replace(axes=axes, picks=picks)


def _picks(view: View, params: Params, dtype: np.dtype, indices: jax.Array) -> Picks:
    offsets, valid = (Offset(),) * len(view.offsets), jnp.ones(indices.shape[0], bool)
    for column, axis in enumerate(params["dimension_numbers"].start_index_map):
        index, limit = indices[:, column], view.shape[axis] - params["slice_sizes"][axis]
        clamped = _clamped_array(index, limit)
        valid &= clamped.astype(index.dtype) == index
        offsets = advanced(offsets, view.axes[axis] if limit else (), clamped)
    if params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return Picks(offsets, None, None)
    return Picks(offsets, valid, np.asarray(params["fill_value"], dtype).astype(np.float32))


def _parts(view: View, params: Params, results: Sequence[Any]) -> list[View] | None:
    axis, start, parts = params["axis"], 0, []
    for size, result in zip(map(int, params.get("sizes", [1] * len(results))), results, strict=True):
        part = view.sliced(axis, start, size)
        if (part := part and part.reshaped(result.shape)) is None:
            return None
        parts.append(part)
        start += size
    return parts


def _scaled(view: View, factor: Any) -> View | None:
    if np.ndim(factor) or (view.picks and view.picks.valid is not None):
        return None
    factor = jnp.asarray(factor, np.float32)
    return view.replace(gain=factor if view.gain is None else view.gain * factor)


def _same(view: View, params: Params, result: Any) -> View:
    return view


# Each takes the view, the parameters, the result's type, and the other operands as arrays.
MOVEMENTS: dict[str, Callable[..., View | None]] = {
    "broadcast_in_dim": lambda view, params, result: view.broadcast(result.shape, params["broadcast_dimensions"]),
    "convert_element_type": _convert,
    "div": lambda view, params, result, x: None if np.ndim(x) else _scaled(view, 1 / jnp.asarray(x, np.float32)),
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "mul": lambda view, params, result, x: _scaled(view, x),
    "neg": lambda view, params, result: _scaled(view, -1.0),
    "reshape": _reshape,
    "rev": _reverse,
    "slice": _slice,
    "squeeze": lambda view, params, result: view.reshaped(result.shape),
    "stop_gradient": lambda view, params, result: lax.stop_gradient(view),
    "transpose": lambda view, params, result: view.transposed(params["permutation"]),
    **dict.fromkeys(("copy", "layout_constraint", "name", "pvary", "reshard", "sharding_constraint"), _same),
}


def moved(name: str, params: Params, operands: Sequence[Any], results: Sequence[Any]) -> list[View] | None:
    """Return the results of a primitive whose first operand is a view, and whose others are arrays."""
    view, *others = operands
    lengths = [length for result in (view, *results) for length in result.shape]
    if 0 in lengths or (name != "gather" and any(map(jax.export.is_symbolic_dim, lengths))):
        return None
    if name in ("split", "unstack"):
        return _parts(view, params, results)
    result = MOVEMENTS[name](view, params, results[0], *others)
    return None if result is None else [result]


def picked(view: View, indices: jax.Array) -> View | None:
    """Return `view[indices]` for a vector of indices. One that is out of range gives zeros."""
    numbers = lax.GatherDimensionNumbers(tuple(range(1, len(view.axes))), (0,), (0,))
    params = {"dimension_numbers": numbers, "slice_sizes": (1, *view.shape[1:]), "fill_value": 0}
    return _gather(view, params | {"mode": lax.GatherScatterMode.FILL_OR_DROP}, view.aval, indices[:, None])
