"""Rounds one matrix `[outputs, depth]` to int8 or int4, with a scale for each block of a row."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes

# What the value of the largest magnitude in an int4 block may become, before it is rounded and clamped. A negative
# scale lets it take the level -8, whatever its sign.
_INT4_LEVELS = np.concatenate([np.linspace(-8, -9.2, 7), np.linspace(-7.8, -6.8, 6), np.linspace(7, 7.8, 3)])
# The share by which each column's second moment is raised, so that the samples are not fitted too closely.
_DAMPING = 0.2
_CACHED_VALUES = 2**16
_COLUMNS = 32
_HIGHEST = lax.Precision.HIGHEST


def round_matrix(matrix: jax.Array, moments: jax.Array | None, bits: int, block: int) -> tuple[jax.Array, jax.Array]:
    """Return int8 integers and their scales. `moments` is `x.T @ x` over samples of the rows that meet the matrix."""
    depth = matrix.shape[1]
    block = min(block, depth)
    if moments is None:
        # Large weights matter more than their squared error says, and each column counts alike whatever its scale.
        scales = _choose_scales(matrix, jnp.sqrt(1 + _unit_rows(matrix) ** 2), bits, block)
        return _nearest(matrix, _spread(scales, block, depth), bits).astype(np.int8), scales
    moments /= _nonzero(jnp.diagonal(moments).mean())
    moments += jnp.diag(_DAMPING * (jnp.diagonal(moments) + 0.01))
    scales = _choose_scales(matrix, jnp.broadcast_to(jnp.diagonal(moments), matrix.shape), bits, block)
    return _with_error_feedback(matrix, _spread(scales, block, depth), moments, bits).astype(np.int8), scales


def column_scales(matrix: jax.Array) -> jax.Array:
    """Return each column's root mean square, in 256ths of the largest, once the rows have been scaled alike.

    A trained matrix has small weights where its inputs are large. Those would otherwise get the errors of the large
    weights in their block.
    """
    units = _unit_rows(matrix)
    # Scaling up a sparse column would make outliers of its few weights.
    least = jnp.minimum(jnp.abs(units).max(0) / 8, 1)
    sizes = jnp.clip(jnp.maximum(jnp.sqrt(jnp.mean(units**2, 0)), least), 1 / 32, 8)
    return jnp.round(255 * sizes / sizes.max()).astype(np.uint8)


def _unit_rows(matrix: jax.Array) -> jax.Array:
    """Scale each row to a root mean square of 1. The first step keeps the squares in range."""
    bounded = matrix / _nonzero(jnp.abs(matrix).max(1, keepdims=True))
    return bounded / _nonzero(jnp.sqrt(jnp.mean(bounded**2, 1, keepdims=True)))


def _nonzero(divisor: jax.Array) -> jax.Array:
    return jnp.where(divisor == 0, 1, divisor)


def _nearest(matrix: jax.Array, scales: jax.Array, bits: int) -> jax.Array:
    """Return the nearest integers, as floats. Each value has a scale."""
    quotients = matrix / _nonzero(scales)
    return jnp.clip(jnp.round(quotients), -8 if bits == 4 else -127, 2 ** (bits - 1) - 1)


def _choose_scales(matrix: jax.Array, importance: jax.Array, bits: int, block: int) -> jax.Array:
    """Return the scales `[outputs, blocks]` with the least squared error, weighted by each value's importance."""

    def of_row(row: tuple[jax.Array, jax.Array]) -> jax.Array:
        values, weights = (jnp.pad(array, (0, -len(array) % block)).reshape(-1, block).T for array in row)
        return _int4_scales(values, weights) if bits == 4 else jnp.abs(values).max(0) / 127

    return lax.map(of_row, (matrix, importance), batch_size=max(_CACHED_VALUES // matrix.shape[1], 1))


def _int4_scales(blocks: jax.Array, weights: jax.Array) -> jax.Array:
    """Round the blocks `[block, blocks]` at each level, fit a scale to those integers, and keep the best."""
    high, low = blocks.max(0), blocks.min(0)
    peak = jnp.where(high > -low, high, low)
    unit = blocks / _nonzero(peak)[None]

    def attempt(best: tuple[jax.Array, jax.Array], level: jax.Array) -> tuple[tuple[jax.Array, jax.Array], None]:
        integers = jnp.clip(jnp.round(unit * level), -8, 7)
        product, square = (weights * integers * unit).sum(0), (weights * integers * integers).sum(0)
        scale = product / _nonzero(square)
        explained = scale * product
        return (jnp.maximum(explained, best[0]), jnp.where(explained > best[0], scale, best[1])), None

    first = jnp.zeros_like(peak), jnp.full_like(peak, -1 / 8)
    return (lax.scan(attempt, first, jnp.asarray(_INT4_LEVELS, np.float32))[0][1] * peak).astype(dtypes.BFLOAT16)


def _spread(scales: jax.Array, block: int, depth: int) -> jax.Array:
    return jnp.repeat(scales.astype(np.float32), block, 1)[:, :depth]


def _with_error_feedback(matrix: jax.Array, scales: jax.Array, moments: jax.Array, bits: int) -> jax.Array:
    """Round column by column, and let the later columns make up for each one's error, as GPTQ does."""
    depth, order = matrix.shape[1], jnp.argsort(-jnp.diagonal(moments))
    # With `moments = U D U'` and U upper triangular, a column's target is its value plus the earlier errors times U.
    factor = jnp.linalg.cholesky(moments[order[::-1]][:, order[::-1]])[::-1, ::-1]
    feedback = jnp.triu(factor / jnp.diagonal(factor)[None], 1).T
    missing = -depth % _COLUMNS
    feedback = jnp.pad(feedback, (0, missing))
    columns, steps = (jnp.pad(array.T[order], ((0, missing), (0, 0))) for array in (matrix, scales))

    def round_group(errors: jax.Array, start: jax.Array) -> tuple[jax.Array, jax.Array]:
        values, step, rows = (lax.dynamic_slice_in_dim(array, start, _COLUMNS) for array in (columns, steps, feedback))
        targets = values + jnp.matmul(rows, errors, precision=_HIGHEST)

        def round_column(own: jax.Array, inputs: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
            at, value, target, scale, row = inputs
            integers = _nearest(target + jnp.matmul(row, own, precision=_HIGHEST), scale, bits)
            return own.at[at].set(value - integers * scale), integers

        inputs = jnp.arange(_COLUMNS), values, targets, step, lax.dynamic_slice_in_dim(rows, start, _COLUMNS, 1)
        own, integers = lax.scan(round_column, jnp.zeros_like(values), inputs)
        return lax.dynamic_update_slice_in_dim(errors, own, start, 0), integers

    integers = lax.scan(round_group, jnp.zeros_like(columns), jnp.arange(0, depth, _COLUMNS))[1]
    return integers.reshape(-1, len(matrix))[jnp.argsort(order)].T
