"""StableHLO's general gather, scatter and windowed reduction, which JAX's and PyTorch's converters emit."""

from collections.abc import Sequence

import numpy as np

from jacl.formats.tflite.translation import FLOAT, NUMBERS, Translation, Unsupported, translates
from jacl.formats.tflite.translators.control import called_subgraph
from jacl.formats.tflite.translators.scatters import as_int32, positions
from jacl.formats.tflite.translators.windows import reduce_windows
from jacl.graph.ir import Value
from jacl.ops.elementwise.binary import add, minimum, multiply
from jacl.ops.movement.dilate import dilate
from jacl.ops.movement.indexing import gather, gather_nd
from jacl.ops.movement.shape import transpose
from jacl.ops.movement.updating import scatter_nd

_COMBINATIONS = {"ADD": "sum", "MULTIPLY": "prod", "MUL": "prod", "MINIMUM": "min", "MAXIMUM": "max"}
_COMBINATIONS |= {"LOGICAL_AND": "min", "LOGICAL_OR": "max"}


def _combination(node: Translation, role: str) -> str:
    """Return the kind of the one operator in a subgraph, or "replace" if it has none."""
    names = [inner.operator.removeprefix("STABLEHLO_") for inner in called_subgraph(node, role).layers]
    if len(names) > 1 or not set(names) <= _COMBINATIONS.keys():
        raise Unsupported("its subgraph must be one sum, product, minimum or maximum")
    return _COMBINATIONS[names[0]] if names else "replace"


def _axes(node: Translation, name: str, rank: int) -> list[int]:
    axes = node.list_option(name)
    if len(set(axes)) != len(axes) or not all(0 <= axis < rank for axis in axes):
        raise Unsupported(f"its option {name} is {axes}, but it must name distinct axes below {rank}")
    return axes


def _starts(node: Translation, indexed: Sequence[int], sizes: Sequence[int]) -> Value:
    """Return `[..., coordinates]`: where each window starts, on the axes in front of those that all windows span."""
    indices, shape, vector = as_int32(node, node.input(1)), node.spec(0).shape, node.option("IndexVectorDim")
    if vector == indices.spec.ndim:
        indices = node.reshaped(indices, (*indices.spec.shape, 1))
    if not 0 <= vector < indices.spec.ndim or indices.spec.shape[vector] != len(indexed):
        raise Unsupported(f"axis {vector} of its indices ({indices.spec}) must hold {len(indexed)} coordinates")
    depth = 1 + max([0, *indexed, *(axis for axis, size in enumerate(sizes) if size != shape[axis])])
    columns = np.array([indexed.index(axis) if axis in indexed else -1 for axis in range(depth)], np.int32)
    rows = node.call(transpose, indices, axes=[*np.delete(np.arange(indices.spec.ndim), vector), vector])
    return node.call(gather, rows, node.builder.constant(columns), axis=-1)  # Column -1 gives zeros.


def _cells(node: Translation, starts: Value, sizes: Sequence[int]) -> Value:
    """Return `[..., *window, coordinates]`: the coordinates of each cell of each window."""
    *batch, depth = starts.spec.shape
    cells = node.reshaped(starts, (*batch, *[1] * depth, depth))
    for axis, size in enumerate(sizes[:depth]):
        if size != 1:
            direction = node.builder.constant(np.eye(depth, dtype=np.int32)[axis])
            cells = node.call(add, cells, node.call(multiply, positions(node, size, depth - axis), direction))
    return cells


def _windows_last(window_axes: list[int], rank: int) -> list[int]:
    return [*(axis for axis in range(rank) if axis not in window_axes), *window_axes]


@translates("STABLEHLO_GATHER", NUMBERS)
def _gather(node: Translation) -> Value:
    """Windows are moved so that they lie inside the input."""
    x, sizes = node.input(0), node.axes_option("SliceSizes")
    room = np.subtract(x.spec.shape, sizes)
    if x.spec.ndim == 0 or min(room.min(), *sizes) < 0:
        raise Unsupported(f"its windows {sizes} do not fit its input ({x.spec})")
    starts = _starts(node, _axes(node, "StartIndexMap", x.spec.ndim), sizes)
    *batch, depth = starts.spec.shape
    starts = node.call(minimum, starts, node.builder.constant(room[:depth].astype(np.int32)), activation="relu")
    collapsed = _axes(node, "CollapsedSliceDims", x.spec.ndim)
    shape = [*batch, *(size for axis, size in enumerate(sizes) if axis not in collapsed)]
    windows = node.reshaped(node.call(gather_nd, x, _cells(node, starts, sizes)), shape)
    order = _windows_last(_axes(node, "OffsetDims", len(shape)), len(shape))
    return node.call(transpose, windows, axes=np.argsort(order))


@translates("STABLEHLO_SCATTER", NUMBERS)
def _scatter(node: Translation) -> Value:
    """Cells of a window that lie outside the input are dropped."""
    x, updates = (node.input(position).with_quantization(None) for position in (0, 2))
    window_axes = _axes(node, "UpdateWindowDims", updates.spec.ndim)
    inserted = _axes(node, "InsertedWindowDims", x.spec.ndim)
    if x.spec.ndim == 0 or len(window_axes) + len(inserted) != x.spec.ndim:
        raise Unsupported(f"its windows must have a length for each axis of its input ({x.spec})")
    lengths = (updates.spec.shape[axis] for axis in window_axes)
    sizes = [1 if axis in inserted else next(lengths) for axis in range(x.spec.ndim)]
    starts = _starts(node, _axes(node, "ScatterDimsToOperandDims", x.spec.ndim), sizes)
    updates = node.call(transpose, updates, axes=_windows_last(window_axes, updates.spec.ndim))
    windows = node.reshaped(updates, (*starts.spec.shape[:-1], *sizes))
    return node.call(scatter_nd, x, _cells(node, starts, sizes), windows, kind=_combination(node, "UpdateComputation"))


@translates("STABLEHLO_REDUCE_WINDOW", (*FLOAT, "int8", "uint8", "int16", "int32", "bool"))
def _reduce_window(node: Translation) -> Value:
    """The input is first dilated and padded with the initial value."""
    kind, padding = _combination(node, "Body"), node.axes_option("Padding", per_axis=2, default=0)
    if kind == "replace":
        raise Unsupported("its subgraph is empty")
    fields = {"strides": node.axes_option("BaseDilations", default=1), "widths": np.reshape(padding, (-1, 2))}
    x = node.call(dilate, node.stored(0), node.reshaped(node.stored(1), ()), **fields)
    strides, dilations = (node.axes_option(name, default=1) for name in ("WindowStrides", "WindowDilations"))
    return reduce_windows(
        node, x, kind, list(zip(node.axes_option("WindowDimensions"), strides, dilations, strict=True))
    )
