"""Float convolutions in plain XLA. Half floats are summed in float32."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jacl.arithmetic.stage import activate
from jacl.core import dtypes
from jacl.kernels.problems import FloatConvolution, PlainWeights
from jacl.kernels.windows import fold_taps, pad_image, patches, per_channel, repeat_channels


def convolution(problem: FloatConvolution, x: jax.Array, packed: PlainWeights) -> jax.Array:
    """Call XLA's own convolution."""
    wide, window = dtypes.accumulator(x.dtype), problem.window
    sums = lax.conv_general_dilated(
        x.astype(wide),
        packed.weights.astype(wide),
        window.stride,
        window.padding,
        rhs_dilation=window.dilation,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=problem.groups,
        precision=problem.precision,
    )
    return _finish(problem, sums, packed)


def im2col(problem: FloatConvolution, x: jax.Array, packed: PlainWeights) -> jax.Array:
    """Gather each window into a row, and take one dot."""
    wide = dtypes.accumulator(x.dtype)  # Given half floats, a GPU rounds the products of a small dot to their dtype.
    rows = patches(pad_image(x.astype(wide), problem.window, 0), problem.window, problem.groups)
    groups, depth = rows.shape[3:]
    outputs = packed.weights.shape[3]
    weights = packed.weights.astype(wide).reshape(depth, groups, outputs // groups)
    if groups == 1:
        sums = lax.dot_general(rows[:, :, :, 0], weights[:, 0], (((3,), (0,)), ((), ())), problem.precision)
    else:
        sums = jnp.einsum("nhwgk,kgo->nhwgo", rows, weights, precision=problem.precision)
    return _finish(problem, sums.reshape(*rows.shape[:3], outputs), packed)


def depthwise(problem: FloatConvolution, x: jax.Array, packed: PlainWeights) -> jax.Array:
    """Sum shifted multiply-adds."""
    wide = dtypes.accumulator(x.dtype)
    weights = packed.weights.astype(wide)
    padded = repeat_channels(pad_image(x, problem.window, 0), weights.shape[-1])

    def step(total: jax.Array, cells: jax.Array, row: Any, column: int) -> jax.Array:
        return total + cells.astype(wide) * per_channel(weights[row, column])

    return _finish(problem, fold_taps(step, jnp.zeros((), wide), padded, problem.window), packed)


def _finish(problem: FloatConvolution, sums: jax.Array, packed: PlainWeights) -> jax.Array:
    if packed.bias is not None:
        sums = sums + per_channel(packed.bias).astype(sums.dtype)
    return activate(sums, problem.activation).astype(packed.weights.dtype)
