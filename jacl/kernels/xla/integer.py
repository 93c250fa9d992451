"""The quantized contraction in plain XLA: a signed 8-bit dot and an offset contribution, which give int32 sums."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core.primitives import materialize
from jacl.core.window import Window
from jacl.kernels.offsets import signed, signed_zero_point
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.xla.windows import fold_taps, pad_image, patches, per_channel, repeat_channels

# XLA's GPU dots return wrong sums for many int8 depths that are no multiple of 4.
_SAFE_DEPTH_MULTIPLE = 32


def depthwise(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Sum shifted multiply-adds. XLA's grouped convolution is slow on CPUs and wrong on GPUs."""
    padded = repeat_channels(pad_image(x, problem.window, packed.x_zero_point), problem.outputs)
    weights = materialize(packed.weights.buffer)  # One array reads faster than a constant for each tap.

    def step(total: jax.Array, cells: jax.Array, row: Any, column: int) -> jax.Array:
        return total + cells.astype(np.int32) * per_channel(weights[row, column])

    return fold_taps(step, per_channel(packed.folded_bias), padded, problem.window)


def im2col(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Gather each window into a row, and take one dot."""
    rows = patches(signed_and_padded(x, problem.window, packed), problem.window, problem.groups)
    return dot(rows, packed.weights.buffer, packed.offset) + per_channel(packed.folded_bias)


def tap_dots(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Take one dot for each tap, which needs no buffer of patches."""

    def step(total: jax.Array, cells: jax.Array, row: Any, column: int) -> jax.Array:
        rows = materialize(cells).reshape(*cells.shape[:3], problem.groups, packed.layout.shape[3])
        return total + dot(rows, packed.weights.buffer[:, row, column], packed.offset)

    padded = signed_and_padded(x, problem.window, packed)
    return fold_taps(step, per_channel(packed.folded_bias), padded, problem.window)


def signed_and_padded(x: jax.Array, window: Window, packed: Parameters, dtype: Any = np.int8) -> jax.Array:
    """Return `signed(x)` as `dtype`, padded with its zero point."""
    return pad_image(signed(x).astype(dtype), window, signed_zero_point(packed.x_zero_point, x.dtype))


def dot(rows: jax.Array, weights: jax.Array, offset: Any) -> jax.Array:
    """Multiply `[batch, height, width, groups, depth]` by `[outputs, ...]` weights plus their `offset`."""
    *pixels, groups, depth = rows.shape
    outputs = weights.shape[0]
    left = rows.reshape(pixels[0] * pixels[1] * pixels[2], groups, depth)
    right = weights.reshape(groups, outputs // groups, depth)
    if depth % _SAFE_DEPTH_MULTIPLE:
        widths = [(0, 0), (0, 0), (0, -depth % _SAFE_DEPTH_MULTIPLE)]
        left, right = jnp.pad(left, widths), jnp.pad(right, widths)
    if left.shape[0] == 1:  # On a CPU, jax 0.12 fails to compile a batch of such dots if it fuses their operands.
        left, right = materialize(left), materialize(right)
    if groups == 1:
        products = lax.dot_general(left[:, 0], right[0], (((1,), (1,)), ((), ())), preferred_element_type=np.int32)
    else:
        products = lax.dot_general(left, right, (((2,), (2,)), ((1,), (0,))), preferred_element_type=np.int32)
        products = products.transpose(1, 0, 2)
    # With the clamp fused into a small GPU dot, XLA's autotuner sometimes picks a kernel that doubles the sums.
    products = materialize(products).reshape(*pixels, outputs)
    if offset is None:
        return products
    row_sums = repeat_channels(rows.sum(-1, dtype=np.int32), outputs)
    return products + per_channel(offset) * row_sums
