"""Float convolutions in plain XLA. Half floats are summed in float32."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.rules.output_stage import activate
from jacl.core import dtypes
from jacl.core.primitives import materialize
from jacl.kernels.call import Call
from jacl.kernels.epilogue import apply_to_arrays
from jacl.kernels.layouts import Weights
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution, Matmul
from jacl.kernels.xla.windows import fold_taps, pad_image, patches, per_channel, repeat_channels


def convolution(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Call XLA's own convolution."""
    wide, window = dtypes.accumulator(x.dtype), problem.window
    if wide == dtypes.FLOAT64 and any(np.greater_equal(np.sum(window.padding, 1), window.size)):
        x, window = pad_image(x, window, 0), window.unpadded  # Or a CPU takes a loop that is 40 times slower.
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


def in_half_floats(call: Call[Any, Parameters]) -> jax.Array:
    """Call cuBLAS or cuDNN on half floats as they are. Both sum in float32."""
    problem, x, packed, axis = call.problem, call.x, call.packed, -1
    wide = problem.float_dtype if packed.bias is None else np.float32
    if isinstance(problem, Matmul):
        matrix = packed.weights.ohwi.reshape(problem.outputs, -1)
        sums = lax.dot_general(lax.collapse(x, 0, 2), matrix, (((1,), (1,)), ((), ())), preferred_element_type=wide)
    elif problem.channels_first:
        matrices, axis = lax.broadcast(packed.weights.ohwi.reshape(problem.outputs, -1), x.shape[:1]), 1
        sums = lax.dot_general(matrices, lax.collapse(x, 2), (((2,), (1,)), ((0,), (0,))), preferred_element_type=wide)
    else:
        window, numbers = problem.window, ("NHWC", "OHWI", "NHWC")
        sums = lax.conv_general_dilated(
            x, packed.weights.ohwi, window.stride, window.padding, None, window.dilation, numbers
        )
    if packed.bias is not None:
        sums += lax.broadcast_in_dim(packed.bias.astype(wide), sums.shape, [axis % sums.ndim])
    y = activate(sums, problem.activation).astype(problem.float_dtype).reshape(call.result.shape)
    return apply_to_arrays(packed.epilogue, y, call.inputs[1:])


def strided_convolution(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Call cuDNN with a third axis of one cell, whose stride rules out every algorithm but the direct sums."""
    wide, window = dtypes.accumulator(x.dtype), problem.window
    sums = lax.conv_general_dilated(
        materialize(x.astype(wide))[:, None],
        packed.weights.hwio.astype(wide)[None],
        (2, *window.stride),
        ((0, 1), *window.padding),
        dimension_numbers=("NDHWC", "DHWIO", "NDHWC"),
        feature_group_count=problem.groups,
        precision=_precision(problem),
    )
    return finish(problem, sums[:, 0], packed)


def im2col(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Gather each window into a row, and take one dot."""
    wide = dtypes.accumulator(x.dtype)  # Given half floats, a GPU rounds the products of a small dot to their dtype.
    window, groups, outputs = problem.window, problem.groups, problem.outputs
    rows = x.astype(wide)
    if not window.visits_each_cell_of(x.shape[1:3]):
        rows = patches(pad_image(rows, window, 0), window, groups)
    depth = window.taps * x.shape[3] // groups
    if groups == 1:
        sums = _dot(rows.reshape(*rows.shape[:3], depth), packed.weights, _precision(problem))
    else:
        weights = packed.weights.hwio.astype(wide).reshape(depth, groups, outputs // groups)
        rows = rows.reshape(*rows.shape[:3], groups, depth)
        sums = jnp.einsum("nhwgk,kgo->nhwgo", rows, weights, precision=_precision(problem))
    return finish(problem, sums.reshape(*rows.shape[:3], outputs), packed)


def _dot(rows: jax.Array, weights: Weights, precision: Any) -> jax.Array:
    """Contract the weights as they lie. On a CPU, XLA would transpose them again in each step of a loop."""
    outputs, depth = weights.layout.shape[0], weights.layout.depth
    if getattr(weights.layout, "order", "O").endswith("O"):
        matrix, axis = weights.hwio.reshape(depth, outputs), 0
    else:
        matrix, axis = weights.ohwi.reshape(outputs, depth), 1
    return lax.dot_general(rows, matrix.astype(rows.dtype), (((3,), (axis,)), ((), ())), precision)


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
