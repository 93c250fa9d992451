"""Turns one float leaf into a `QuantizedWeight`, a matrix at a time."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.ops.linear.quantized_weight import Arrangement, QuantizedWeight, WeightFormat
from jacl.ops.linear.scaled_matrix import ScaledMatrix
from jacl.weights.placement import sharded
from jacl.weights.rounding import round_matrix


@dataclasses.dataclass(frozen=True)
class Recipe:
    arrangement: Arrangement
    bits: int
    block: int

    def in_int8(self) -> "Recipe":
        return Recipe(self.arrangement, 8, self.arrangement.stacked_shape[-1])


def quantize_leaf(leaf: Any, recipe: Recipe, moments_of: Callable[[int], np.ndarray] | None = None) -> QuantizedWeight:
    """`moments_of` gives `x.T @ x` for the inputs of each matrix in the stack."""
    if isinstance(leaf, jax.ShapeDtypeStruct):
        return jax.eval_shape(lambda x: quantize_leaf(x, recipe), jax.ShapeDtypeStruct(leaf.shape, leaf.dtype))
    if not isinstance(leaf, jax.core.Tracer) and isinstance(getattr(leaf, "sharding", None), jax.NamedSharding):
        with jax.set_mesh(None):
            return sharded(quantize_leaf(np.asarray(leaf), recipe, moments_of), leaf.sharding)
    stack = recipe.arrangement.stacked_shape[:-2]
    matrices = _matrices(leaf, recipe.arrangement)
    if moments_of is None:
        packed = _pack_all(matrices, recipe.bits, recipe.block)
    else:
        parts = [_pack(matrices[at], moments_of(at), recipe.bits, recipe.block) for at in range(math.prod(stack))]
        packed = jax.tree.map(lambda *arrays: jnp.stack(arrays), *parts)
    matrix, columns = jax.tree.map(lambda array: array.reshape(*stack, *array.shape[1:]), packed)
    format = WeightFormat.of(recipe.arrangement, matrices.dtype, recipe.bits, recipe.block)
    return QuantizedWeight._packed(matrix, columns, format)


@functools.partial(jax.jit, static_argnums=1)
def _matrices(leaf: jax.Array, arrangement: Arrangement) -> jax.Array:
    return arrangement.to_matrices(leaf).reshape(-1, *arrangement.stacked_shape[-2:])


@functools.partial(jax.jit, static_argnums=(1, 2))
def _pack_all(matrices: jax.Array, bits: int, block: int) -> tuple[ScaledMatrix, Any]:
    return jax.lax.map(lambda matrix: _pack(matrix, None, bits, block), matrices)


@functools.partial(jax.jit, static_argnums=(2, 3))
def _pack(matrix: jax.Array, moments: jax.Array | None, bits: int, block: int) -> tuple[ScaledMatrix, Any]:
    integers, scales, columns = round_matrix(matrix.astype(np.float32), moments, bits, block)
    return ScaledMatrix.of(integers, scales, bits, block), columns
