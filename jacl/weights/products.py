"""Dots, ragged dots and convolutions, as products of an array and a view. Each returns None if it has no kernel."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.weights.combinations import Combination, computed, is_lazy
from jacl.weights.movement import picked
from jacl.weights.placement import typed
from jacl.weights.views import PICK, Contraction, View

Params = Mapping[str, Any]


def _dot(params: Params, result: Any, left: Any, right: Any) -> jax.Array:
    (left_summed, right_summed), (left_batch, right_batch) = params["dimension_numbers"]
    if _rank_as_weights(right) >= _rank_as_weights(left):
        axes = Contraction(*map(tuple, (left_summed, right_summed, left_batch, right_batch)))
        return _product(_array(left), right, axes, result.dtype, params["precision"])
    axes = Contraction(*map(tuple, (right_summed, left_summed, right_batch, left_batch)))
    y = _product(_array(right), left, axes, result.dtype, params["precision"])
    batch, middle = len(right_batch), len(right.shape) - len(right_summed)
    return y.transpose(*range(batch), *range(middle, y.ndim), *range(batch, middle))


def _array(value: Any) -> jax.Array:
    return jnp.asarray(computed(value))


def _rank_as_weights(operand: Any) -> tuple[bool, bool, int]:
    """Of two views, the weights are the one that is no table's rows, or else the larger."""
    if not isinstance(operand, View):
        return False, is_lazy(operand), 0
    return operand.picks is None, True, math.prod(run.size for run in operand.runs if run.coordinate != PICK)


def _product(x: jax.Array, weights: Any, axes: Contraction, dtype: np.dtype, precision: Any) -> jax.Array:
    if isinstance(weights, Combination) and weights.axis not in axes.batch:
        return _product_by_parts(x, weights, axes, dtype, precision)
    y = weights.source.multiply(weights, x, axes, dtype) if isinstance(weights, View) else None
    if y is not None:
        return y
    numbers = (axes.x_summed, axes.summed), (axes.x_batch, axes.batch)
    return lax.dot_general(x, _array(weights), numbers, precision, preferred_element_type=dtype)


def _product_by_parts(x: jax.Array, weights: Combination, axes: Contraction, dtype: np.dtype, precision: Any) -> Any:
    axis, parts = weights.axis, weights.parts
    if axis is not None and axis not in axes.summed:
        later = sum(at not in (*axes.summed, *axes.batch) for at in range(axis, len(weights.shape)))
        return jnp.concatenate([_product(x, part, axes, dtype, precision) for part in parts], -later)
    pieces = [x] * len(parts)
    if axis is not None:
        pieces = list(lax.split(x, [part.shape[axis] for part in parts], axes.x_summed[axes.summed.index(axis)]))
    wide = dtypes.accumulator(dtype)
    first, *others = (_product(piece, part, axes, wide, precision) for piece, part in zip(pieces, parts, strict=True))
    return sum(others, first).astype(dtype)


def _ragged_dot(params: Params, result: Any, x: Any, experts: Any, sizes: Any) -> jax.Array | None:
    """Cut each group's rows into tiles of one height, and multiply each tile by its group's matrix."""
    numbers = params["ragged_dot_dimension_numbers"]
    (x_summed, summed), (batch, _) = numbers.dot_dimension_numbers
    form = tuple(x_summed), tuple(batch), tuple(numbers.lhs_ragged_dimensions), tuple(numbers.rhs_group_dimensions)
    if not isinstance(experts, View) or form != ((1,), (), (0,), (0,)) or (len(x.shape), len(experts.shape)) != (2, 3):
        return None
    count, groups, sizes = x.shape[0], experts.shape[0], jnp.asarray(sizes, np.int32)
    if params["group_offset"] is not None or not isinstance(count, int):
        return None
    height = max(count // groups, 1)
    tiles, rows = -(-sizes // height), jnp.arange(count, dtype=np.int32)
    total = count if height == 1 else count // height + groups
    by_tile = picked(experts, jnp.searchsorted(jnp.cumsum(tiles), jnp.arange(total, dtype=np.int32), side="right"))
    if by_tile is None:
        return None
    group = jnp.searchsorted(jnp.cumsum(sizes), rows, side="right")
    shifts = (jnp.cumsum(tiles) - tiles) * height - (jnp.cumsum(sizes) - sizes)
    places = jnp.where(group < groups, rows + shifts[group], total * height)  # Rows of no group give zeros.
    tiled = jnp.zeros((total * height, x.shape[1]), _array(x).dtype).at[places].set(_array(x), mode="drop")
    axes = Contraction((2,), tuple(summed), (0,), (0,))
    y = _product(tiled.reshape(total, height, -1), by_tile, axes, result.dtype, params["precision"])
    return y.reshape(total * height, -1).at[places].get(mode="fill", fill_value=0)


def _convolution(params: Params, result: Any, x: Any, kernel: Any) -> jax.Array | None:
    """Multiply each window by the kernel, unless the windows take more memory than the input and the kernel do."""
    (x_order, kernel_order, order), groups = params["dimension_numbers"], params["feature_group_count"]
    if not isinstance(kernel, View) or params["batch_group_count"] != 1:
        return None
    kernel = kernel.transposed(kernel_order)
    batch, outputs, *cells = (result.shape[axis] for axis in order)
    taps, size = kernel.shape[2:], math.prod(x.shape)
    if not all(isinstance(length, int) for length in cells):
        return None
    windows = batch * math.prod([*cells, *taps]) * x.shape[x_order[1]]
    is_small = isinstance(windows, int) and windows <= max(size, math.prod(kernel.shape))
    by_group = kernel.reshaped((groups, outputs // groups, *kernel.shape[1:]))
    if by_group is None or not (is_small or kernel.source.inspects_products):
        return None
    rank = len(taps)
    patches = _windows(_array(x).transpose(x_order[0], *x_order[2:], x_order[1]), params, cells, taps)
    patches = patches.reshape(*patches.shape[:-1], groups, kernel.shape[1])
    axes = Contraction((2 * rank + 2, *range(2, 2 * rank + 1, 2)), tuple(range(2, rank + 3)), (2 * rank + 1,), (0,))
    y = _product(patches, by_group, axes, result.dtype, params["precision"])
    y = y.transpose(1, 0, y.ndim - 1, *range(2, y.ndim - 1)).reshape(batch, outputs, *cells)
    return y.transpose(np.argsort(order).tolist())


def _windows(x: jax.Array, params: Params, cells: list[int], taps: tuple[int, ...]) -> jax.Array:
    """Split each spatial axis of a channels-last array in two: the window, and the tap within it."""
    edges = [(*edge, gap - 1) for edge, gap in zip(params["padding"], params["lhs_dilation"], strict=True)]
    x = lax.pad(x, np.zeros((), x.dtype), [(0, 0, 0), *edges, (0, 0, 0)])
    for at, (count, length) in enumerate(zip(cells, taps, strict=True)):
        axis, stride, dilation = 2 * at + 1, params["window_strides"][at], params["rhs_dilation"][at]
        places = np.add.outer(np.arange(count) * stride, np.arange(length) * dilation)
        if np.array_equal(places.ravel(), np.arange(x.shape[axis])):
            x = x.reshape(*x.shape[:axis], count, length, *x.shape[axis + 1 :])
        else:
            x = jnp.take(x, places, axis, mode="clip")
    return x


PRODUCTS: dict[str, Any] = {
    "conv_general_dilated": _convolution,
    "dot_general": _dot,
    "ragged_dot_general": _ragged_dot,
}


class _NoKernel(Exception):
    pass


def multiplied(name: str, params: Params, operands: list[Any], result: Any) -> jax.Array | None:
    """Return the result of one of the `PRODUCTS`, with the sharding of its type."""

    def compute(*operands: Any) -> jax.Array:
        if (y := PRODUCTS[name](params, result, *operands)) is None:
            raise _NoKernel
        return y

    try:
        return None if 0 in result.shape else typed(compute, result)(*operands)
    except _NoKernel:
        return None
