"""Parts of a stack of packed matrices, and products by them. Whole panels are read where they lie."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.core.sharding import MeshAxis
from jacl.kernels.blocks import DEPTH_STEP, PANEL, BlockPanels
from jacl.ops.linear.scaled_matrix import ScaledMatrix
from jacl.weights.derivatives import with_derivative_of
from jacl.weights.placement import names_of, shard_count
from jacl.weights.views import Offset, Run, is_range, size_of, taken

# A range of rows is multiplied in place if it takes no more calls than this.
_MOST_CALLS = 8


def _changed(matrix: ScaledMatrix, change: Callable[[Any], Any], outputs: int | None = None) -> ScaledMatrix:
    """Apply one function to the values and to the scales."""
    layout = matrix.layout
    layout = layout if outputs is None else BlockPanels.of(outputs, layout.depth, layout.bits, layout.block)
    return ScaledMatrix(change(matrix.values), change(matrix.scales), layout)


def _restacked(matrix: ScaledMatrix, outputs: int | None = None) -> ScaledMatrix:
    """Return the same panels as a stack with one axis, and with so many outputs in each matrix."""
    panels = matrix.layout.panels if outputs is None else outputs // PANEL
    return _changed(matrix, lambda array: jnp.reshape(array, (-1, panels, array.shape[-1])), outputs)


def layer_range(matrix: ScaledMatrix, start: Any, count: int) -> ScaledMatrix:
    return _changed(_restacked(matrix), lambda array: lax.dynamic_slice_in_dim(array, start, count))


def layers_at(matrix: ScaledMatrix, layers: jax.Array) -> ScaledMatrix:
    return _changed(_restacked(matrix), lambda array: array[layers])


def _as_one(matrix: ScaledMatrix) -> ScaledMatrix:
    outputs = math.prod(matrix.values.shape[:-1]) * PANEL
    return _changed(matrix, lambda array: jnp.reshape(array, (-1, array.shape[-1])), outputs)


def rows(matrix: ScaledMatrix, layers: jax.Array, outputs: jax.Array) -> jax.Array:
    """Dequantize some rows, each of which has a layer of its own."""
    return _as_one(matrix).rows(layers * (matrix.layout.panels * PANEL) + outputs)


def product_by_rows(
    matrix: ScaledMatrix,
    x: jax.Array,
    layer: Any,
    runs: Sequence[Run],
    start: Offset,
    dtype: np.dtype,
    split: tuple[MeshAxis, ...],
) -> jax.Array:
    """Multiply by the rows of one layer that some runs visit."""
    size, padded = size_of(runs), matrix.layout.panels * PANEL
    part = math.gcd(start.alignment, size, padded)
    is_part = is_range(runs) and size < matrix.layout.outputs and not any(split)
    if is_part and part % PANEL == 0 and size <= _MOST_CALLS * part:
        first, stack = layer * (padded // part) + start.value // part, _restacked(matrix, part)
        return jnp.concatenate([_product(stack, x, first + at, dtype) for at in range(size // part)], -1)
    if is_part and 4 * size <= padded:  # Copying these panels costs less than multiplying by all.
        panels = -(-size // PANEL) + 1
        first = jnp.minimum(start.value // PANEL, matrix.layout.panels - panels)
        corner = layer * matrix.layout.panels + first
        copy = _changed(_as_one(matrix), lambda array: lax.dynamic_slice_in_dim(array, corner, panels), panels * PANEL)
        return taken(_product(copy, x, 0, dtype), runs, start.plus(first, -PANEL))
    return taken(_product(matrix, x, layer, dtype, split), runs, start)


def _product(
    matrix: ScaledMatrix, x: jax.Array, layer: Any, dtype: np.dtype, split: tuple[MeshAxis, ...] = (None, None)
) -> jax.Array:
    index = jnp.asarray(layer, np.int32) if matrix.stack_shape else None
    return _differentiable(matrix, x, index, np.dtype(dtype), split)


@functools.partial(jax.jit, static_argnums=(3, 4), inline=True)
def _differentiable(
    matrix: ScaledMatrix, x: jax.Array, layer: Any, dtype: np.dtype, split: tuple[MeshAxis, ...]
) -> jax.Array:
    """The backward pass dequantizes the matrix when it needs it, so that no float copy of the weights is kept."""
    multiply = functools.partial(_on_each_shard if any(split) else _multiply, dtype=dtype, split=split)
    return with_derivative_of(multiply, jax.checkpoint(multiply), matrix, x, layer)


def _multiply(matrix: ScaledMatrix, x: jax.Array, layer: Any, dtype: np.dtype, split: object = None) -> jax.Array:
    return matrix.multiply(x, layer, dtype=x.dtype if x.dtype == dtype else dtypes.FLOAT32).astype(dtype)


def _on_each_shard(
    matrix: ScaledMatrix, x: jax.Array, layer: Any, dtype: np.dtype, split: tuple[MeshAxis, ...]
) -> jax.Array:
    """XLA cannot partition a kernel, so each device multiplies by its own shard, if shards hold whole blocks."""
    layout, mesh = matrix.layout, jax.sharding.get_abstract_mesh()
    across, along = (shard_count(mesh, axis) for axis in split)
    step = layout.block if layout.blocks > 1 else DEPTH_STEP
    if (across > 1 and layout.outputs % (across * PANEL)) or (along > 1 and layout.depth % (along * step)):
        return _multiply(matrix, x, layer, dtype)
    shard = BlockPanels.of(layout.outputs // across, layout.depth // along, layout.bits, layout.block)

    def multiply(values: jax.Array, scales: jax.Array, x: jax.Array, layer: Any) -> jax.Array:
        y = _multiply(ScaledMatrix(values, scales, shard), x, layer, dtypes.FLOAT32 if along > 1 else dtype)
        return lax.psum(y, split[1]).astype(dtype) if split[1] else y

    stack, own = [None] * len(matrix.stack_shape), [None] * (x.ndim - 1)
    scales = jax.P(*stack, split[0], split[1] if layout.blocks > 1 else None)
    specs = jax.P(*stack, *split), scales, jax.P(*own, split[1]), jax.P()
    manual, result = {*names_of(split[0]), *names_of(split[1])}, jax.P(*own, split[0])
    mapped = jax.shard_map(multiply, in_specs=specs, out_specs=result, axis_names=manual, check_vma=False)
    return mapped(matrix.values, matrix.scales, x, layer)
