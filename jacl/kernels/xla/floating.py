"""Float convolutions in plain XLA. Half floats are summed in float32."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jacl.arithmetic.rules.output_stage import activate
from jacl.core import dtypes
from jacl.core.primitives import materialize
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.xla.windows import fold_taps, pad_image, patches, per_channel, repeat_channels


def convolution(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Call XLA's own convolution."""
    wide, window = dtypes.accumulator(x.dtype), problem.window
    sums = lax.conv_general_dilated(
        materialize(x.astype(wide)),  # A GPU miscomputes a depthwise convolution that it sees was cast from int8.
        packed.weights.hwio.astype(wide),
        window.stride,
        window.padding,
        rhs_dilation=window.dilation,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=problem.groups,
        precision=_precision(problem),
    )
    return finish(problem, sums, packed)


def im2col(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Gather each window into a row, and take one dot."""
    wide = dtypes.accumulator(x.dtype)  # Given half floats, a GPU rounds the products of a small dot to their dtype.
    window, groups, outputs = problem.window, problem.groups, problem.outputs
    rows = x.astype(wide)
    if not window.visits_each_cell_of(x.shape[1:3]):
        rows = patches(pad_image(rows, window, 0), window, groups)
    depth = window.taps * x.shape[3] // groups
    weights = packed.weights.hwio.astype(wide)
    if groups == 1:
        sums = jnp.dot(
            rows.reshape(*rows.shape[:3], depth), weights.reshape(depth, outputs), precision=_precision(problem)
        )
    else:
        rows, weights = rows.reshape(*rows.shape[:3], groups, depth), weights.reshape(depth, groups, outputs // groups)
        sums = jnp.einsum("nhwgk,kgo->nhwgo", rows, weights, precision=_precision(problem))
    return finish(problem, sums.reshape(*rows.shape[:3], outputs), packed)


def depthwise(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Sum shifted multiply-adds."""
    wide = dtypes.accumulator(x.dtype)
    weights = packed.weights.hwio.astype(wide)
    padded = repeat_channels(pad_image(x, problem.window, 0), weights.shape[-1])

    def step(total: jax.Array, cells: jax.Array, row: Any, column: int) -> jax.Array:
        return total + cells.astype(wide) * per_channel(weights[row, column])

    return finish(problem, fold_taps(step, jnp.zeros((), wide), padded, problem.window), packed)


def _precision(problem: Convolution) -> str:
    """Widened half floats have so few bits that a GPU's tensor cores multiply them exactly."""
    return "high" if problem.x.dtype.itemsize == 2 and problem.precision == "highest" else problem.precision


def finish(problem: Convolution, sums: jax.Array, packed: Parameters) -> jax.Array:
    """Add the bias, apply the activation, and round to the weights' dtype."""
    if packed.bias is not None:
        sums = sums + per_channel(packed.bias).astype(sums.dtype)
    return activate(sums, problem.activation).astype(problem.float_dtype)
