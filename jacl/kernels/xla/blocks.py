"""Products by int4 or int8 weights with float scales, in plain XLA: a dot by the dequantized matrix."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.rules.output_stage import activate
from jacl.kernels.blocks import BlockPanels
from jacl.kernels.formats import DynamicRange
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Matmul


def product(problem: Matmul, x: jax.Array, packed: Parameters) -> jax.Array:
    matrix = dequantized(packed).astype(x.dtype)
    x, row_scales = quantized_rows(problem.x, x) if isinstance(problem.x, DynamicRange) else (x, None)
    sums = lax.dot_general(x, matrix, (((2,), (1,)), ((), ())), problem.precision, np.float32)
    return finish(problem, sums if row_scales is None else sums * row_scales, packed.bias)


def quantized_rows(format: DynamicRange, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return each row's integers less its zero point, as float32, and its scale."""
    values, scales, zero_points = format.quantizer(x)
    return (values.astype(np.int32) - zero_points).astype(np.float32), scales


def finish(problem: Matmul, sums: jax.Array, bias: Any) -> jax.Array:
    sums = sums if bias is None else sums.astype(np.float32) + jnp.expand_dims(bias, (0, 1)).astype(np.float32)
    return activate(sums, problem.activation).astype(problem.float_dtype)


def dequantized(packed: Parameters) -> jax.Array:
    """Return the float32 matrix `[outputs, depth]`."""
    layout = packed.layout
    if not isinstance(layout, BlockPanels):
        blocks = packed.weights.ohwi.astype(np.float32).reshape(*packed.scales.shape, -1)
        return (blocks * packed.scales.astype(np.float32)[..., None]).reshape(layout.shape[0], -1)
    values, scales = (_of_layer(array, packed.layer) for array in (packed.weights.buffer, packed.scales))
    return layout.scaled(layout.integers(values), layout.unpack_scales(scales))


def _of_layer(stack: Any, layer: Any) -> jax.Array:
    if layer is None:
        return jnp.asarray(stack)
    return lax.dynamic_index_in_dim(lax.collapse(stack[None], 0, -2), layer, keepdims=False)
