"""Turns one float leaf into a `QuantizedWeight`, a matrix at a time."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.ops.linear.columns import Columns
from jacl.ops.linear.quantized_weight import Arrangement, QuantizedWeight, WeightFormat
from jacl.ops.linear.scaled_matrix import ScaledMatrix
from jacl.weights.placement import sharded
from jacl.weights.rounding import column_scales, round_matrix


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How to quantize a leaf. If it `is_centred`, each column's mean is stored apart."""

    arrangement: Arrangement
    bits: int
    block: int
    is_centred: bool

    def in_int8(self) -> "Recipe":
        return dataclasses.replace(self, bits=8, block=self.arrangement.stacked_shape[-1])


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
        packed = _pack_all(matrices, recipe)
    else:
        parts = [_pack(matrices[at], moments_of(at), recipe) for at in range(math.prod(stack))]
        packed = jax.tree.map(lambda *arrays: jnp.stack(arrays), *parts)
    matrix, columns = jax.tree.map(lambda array: array.reshape(*stack, *array.shape[1:]), packed)
    format = WeightFormat.of(recipe.arrangement, matrices.dtype, recipe.bits, recipe.block)
    return QuantizedWeight._packed(matrix, columns, format)


@functools.partial(jax.jit, static_argnums=1)
def _matrices(leaf: jax.Array, arrangement: Arrangement) -> jax.Array:
    return arrangement.to_matrices(leaf).reshape(-1, *arrangement.stacked_shape[-2:])


@functools.partial(jax.jit, static_argnums=1)
def _pack_all(matrices: jax.Array, recipe: Recipe) -> tuple[ScaledMatrix, Columns]:
    return jax.lax.map(lambda matrix: _pack(matrix, None, recipe), matrices)


@functools.partial(jax.jit, static_argnums=2)
def _pack(matrix: jax.Array, moments: jax.Array | None, recipe: Recipe) -> tuple[ScaledMatrix, Columns]:
    matrix, bits, block = matrix.astype(np.float32), recipe.bits, recipe.block
    means = matrix.mean(0) if recipe.is_centred else None
    matrix = matrix if means is None else matrix - means[None]
    sizes = column_scales(matrix) if bits == 4 or recipe.is_centred else None
    if sizes is not None:
        factors = Columns(sizes[None]).factors
        matrix, moments = matrix / factors, None if moments is None else moments * factors * factors.T
    return ScaledMatrix.of(*round_matrix(matrix, moments, bits, block), bits, block), Columns(sizes, means)
