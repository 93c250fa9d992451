"""Moving boxes by their deltas in plain XLA."""

import jax
import numpy as np
from jax import lax

from jacl.arithmetic.rules.boxes import Motion
from jacl.arithmetic.steps.float32 import Float32


def move(boxes: jax.Array, deltas: jax.Array, table: jax.Array | None = None, *, motion: Motion) -> jax.Array:
    """Compute a `Boxes` problem as `[N, classes, 2, 2]`. XLA runs a broadcast to both corners faster than a join."""
    pairs, corners = deltas.reshape(deltas.shape[0], deltas.shape[1] // 4, 2, 2), boxes.reshape(boxes.shape[0], 1, 2, 2)
    with jax.enable_x64(table is not None or deltas.dtype == np.float64):
        if table is not None:
            entries = pairs.view(np.uint8).astype(np.int32) * 4 + np.arange(4, dtype=np.int32).reshape(1, 1, 2, 2)
            pairs = lax.bitcast_convert_type(table, np.float64).ravel().take(entries, mode="clip")
        halves = (each[:, :, at, None] for each in (corners, pairs) for at in (0, 1))
        by_side = motion.by_side(pairs.dtype).reshape(-1, 1, 1, 2, 2)
        moved = motion.side(*halves, *by_side, are_factors=table is not None)
        return (moved.astype(deltas.dtype) if table is None else Float32.of(moved).narrow()).reshape(deltas.shape)
