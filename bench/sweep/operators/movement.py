"""Operators that move values, join arrays or make them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bench.sweep.call import Call, functional, sweeps, torch
from bench.sweep.draw import Draw
from jacl.core import dtypes


def _moves(draw: Draw, shape: Sequence[int], fields: dict[str, Any], counterpart: Callable[..., Any]) -> Call:
    return Call((draw.array(shape),), fields, counterpart, selects=True)


def _permutes(
    draw: Draw, shape: Sequence[int], fields: dict[str, Any], parts: Sequence[int], order: Sequence[int]
) -> Call:
    """PyTorch views the array in the shape `parts`, and copies it with its axes in another `order`."""
    return Call(
        (draw.array(shape),),
        fields,
        lambda x: x.contiguous(),
        prepare=lambda x: (x.view(*parts).permute(*order),),
        selects=True,
    )


@sweeps("copy", "reshape")
def copy(draw: Draw) -> Call:
    fields = {"shape": (draw.batch, -1)} if draw.operator == "reshape" else {}
    return _moves(draw, draw.image(), fields, lambda x: x.clone())


@sweeps("transpose", forms=("rows", "to NCHW", "heads"))
def transpose(draw: Draw) -> Call:
    shape = draw.rows() if draw.form == "rows" else draw.image()
    axes = {"rows": (0, 2, 1), "to NCHW": (0, 3, 1, 2), "heads": (0, 2, 1, 3)}[draw.form]
    return _permutes(draw, shape, {"axes": axes}, shape, axes)


@sweeps("space_to_depth", "space_to_batch")
def from_space(draw: Draw) -> Call:
    shape = batch, height, width, channels = draw.image(multiple=2)
    order = (0, 1, 3, 2, 4, 5) if draw.operator == "space_to_depth" else (2, 4, 0, 1, 3, 5)
    return _permutes(draw, shape, {"block": 2}, (batch, height // 2, 2, width // 2, 2, channels), order)


@sweeps("depth_to_space")
def depth_to_space(draw: Draw) -> Call:
    shape = draw.image()
    return _permutes(draw, shape, {"block": 2}, (*shape[:3], 2, 2, shape[3] // 4), (0, 1, 3, 2, 4, 5))


@sweeps("batch_to_space")
def batch_to_space(draw: Draw) -> Call:
    shape = draw.image(0.25)
    return _permutes(draw, (4 * shape[0], *shape[1:]), {"block": 2}, (2, 2, *shape), (2, 3, 0, 4, 1, 5))


@sweeps("channel_shuffle")
def channel_shuffle(draw: Draw) -> Call:
    shape, groups = draw.image(), 2 ** draw.length(1, 3)
    return _permutes(draw, shape, {"groups": groups}, (-1, groups, shape[3] // groups), (0, 2, 1))


@sweeps("vector_to_tensor", "convert_fully_connected_weights")
def to_channels_last(draw: Draw) -> Call:
    batch, height, width, channels = draw.image()
    is_vector = draw.operator == "vector_to_tensor"
    fields: dict[str, Any] = {"height": height, "width": width} if is_vector else {"image": (height, width, channels)}
    return _permutes(draw, (batch, height * width * channels), fields, (batch, channels, -1), (0, 2, 1))


@sweeps("reorder_weights")
def reorder_weights(draw: Draw) -> Call:
    batch, rows, length = draw.rows()
    return _permutes(draw, (batch * rows // 4 * 4, length), {}, (-1, 4, length), (0, 2, 1))


@sweeps("reverse", forms=("columns", "channels"))
def reverse(draw: Draw) -> Call:
    axis = 2 if draw.form == "columns" else 3
    return _moves(draw, draw.image(), {"axis": axis}, lambda x: x.flip(axis))


@sweeps("tile")
def tile(draw: Draw) -> Call:
    return _moves(draw, draw.image(0.25), {"repeats": (1, 2, 1, 2)}, lambda x: x.repeat(1, 2, 1, 2))


@sweeps("pad", forms=("constant", "reflect"))
def pad(draw: Draw) -> Call:
    x, rows, columns = draw.array(draw.image()), draw.length(1, 3), draw.length(1, 3)
    return Call(
        (x,),
        {"widths": ((0, 0), (rows, rows), (columns, columns), (0, 0)), "mode": draw.form},
        lambda x: functional.pad(x, (columns, columns, rows, rows), draw.form),
        channels_first=True,
        selects=True,
    )


@sweeps("dilate", "insert_zeros")
def spread(draw: Draw) -> Call:
    def reference(x: Any) -> Any:
        result = x.new_zeros((len(x), 2 * x.shape[1] - 1, 2 * x.shape[2] - 1, x.shape[3]))
        result[:, ::2, ::2] = x
        return result

    fields: dict[str, Any] = {"strides": (1, 2, 2, 1)} if draw.operator == "dilate" else {"stride": 2}
    return Call((draw.array(draw.image(0.25)),), fields, reference=reference, selects=True)


@sweeps("strided_slice")
def strided_slice(draw: Draw) -> Call:
    fields = {"starts": (0, 1, 0), "stops": (None, -1, None), "strides": (1, 1, 2)}
    return _moves(draw, draw.image(), fields, lambda x: x[:, 1:-1, ::2].contiguous())


@sweeps("dynamic_slice")
def dynamic_slice(draw: Draw) -> Call:
    shape = batch, height, width, channels = draw.image()
    x, fields = draw.array(shape), {"sizes": (batch, height - 3, width - 3, channels)}
    return Call((x, np.array([0, 1, 2, 0], np.int32)), fields, lambda x, _: x[:, 1:-2, 2:-1].contiguous(), selects=True)


@sweeps("dynamic_update_slice")
def dynamic_update_slice(draw: Draw) -> Call:
    shape = batch, rows, length = draw.rows()
    arrays = draw.array(shape), draw.array((batch, rows // 2, length)), np.array([0, 3, 0], np.int32)
    return Call(arrays, {}, lambda x, update, _: x.slice_scatter(update, 1, 3, 3 + rows // 2), selects=True)


def _coordinates(draw: Draw, shape: Sequence[int]) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Return distinct coordinates of half the rows: as one array, and as one for each of the two axes."""
    count = math.prod(shape[:2])
    by_axis = np.unravel_index(draw.random.permutation(count)[: count // 2], shape[:2])
    return np.stack(by_axis, -1).astype(np.int32), by_axis


@sweeps("gather")
def gather(draw: Draw) -> Call:
    shape = draw.rows()
    x, indices = draw.array(shape), draw.integers(shape[1:2], 0, shape[1] - 1)
    counterpart = lambda x, indices: x.index_select(1, indices)  # noqa: E731
    return Call((x, indices), {"axis": 1}, counterpart, torch_arrays=(x,), indices=(indices,), selects=True)


@sweeps("gather_nd")
def gather_nd(draw: Draw) -> Call:
    x = draw.array(draw.rows())
    indices, by_axis = _coordinates(draw, x.shape)
    return Call((x, indices), {}, lambda x, *at: x[at], torch_arrays=(x,), indices=by_axis, selects=True)


@sweeps("scatter_nd")
def scatter_nd(draw: Draw) -> Call:
    x = draw.array(draw.rows())
    indices, by_axis = _coordinates(draw, x.shape)
    updates = draw.array((len(indices), x.shape[2]))
    return Call(
        (x, indices, updates),
        torch=lambda x, updates, *at: x.index_put(at, updates),
        torch_arrays=(x, updates),
        indices=by_axis,
        selects=True,
    )


@sweeps("concatenate", "stack")
def join(draw: Draw) -> Call:
    shape = draw.image(1 / 3)
    if draw.operator == "stack":
        return Call(([draw.array(shape) for _ in range(3)],), {"axis": 2}, lambda xs: torch.stack(xs, 2), selects=True)
    arrays = [draw.array((*shape[:3], draw.channels())) for _ in range(3)]
    return Call((arrays,), {"axis": 3}, lambda xs: torch.cat(xs, 3), selects=True)


@sweeps("split")
def split(draw: Draw) -> Call:
    shape = draw.image()
    return _moves(draw, shape, {"sections": 2, "axis": 3}, lambda x: torch.split_copy(x, shape[3] // 2, 3))


@sweeps("unstack")
def unstack(draw: Draw) -> Call:
    batch, rows, length = draw.rows()
    return _moves(draw, (batch, rows // 3, 3, length), {"axis": 2}, lambda x: torch.unbind_copy(x, 2))


@sweeps("fill")
def fill(draw: Draw) -> Call:
    return _moves(draw, draw.image(), {}, lambda x: torch.full_like(x, 0))


@sweeps("arange")
def arange(draw: Draw) -> Call:
    """Plain integers count as far as their dtype goes."""
    count = draw.batch * draw.values
    stop, step = (min(count, dtypes.limits(draw.dtype)[1], 2**24), 1) if draw.is_integer else (count / 2**22, 2**-22)
    return Call(
        (),
        {"stop": stop, "step": step, "dtype": draw.dtype, "output": draw.quantization(stop)},
        lambda like: torch.arange(0, stop, step, dtype=like.dtype, device=like.device),
        torch_arrays=(draw.array([1]),),
    )
