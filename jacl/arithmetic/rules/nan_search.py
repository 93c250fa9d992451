"""The position of the largest value, as the runtimes find it among NaNs."""

import jax
import jax.numpy as jnp
import numpy as np

_LANES = 4


def largest_number(x: jax.Array, nan: str) -> jax.Array:
    """Return the int32 position of the first largest number along the last axis. `nan` is as in `ArgReduceConfig`."""
    if nan in ("sse", "neon") and x.shape[-1] >= _LANES:
        x = jnp.where(_lost_in_vector_loop(x, nan), np.array(np.nan, x.dtype), x)
    is_number = ~jnp.isnan(x)
    positions = jax.lax.argmax(x == _maximum(x, is_number), x.ndim - 1, np.int32)
    return jnp.where(is_number[..., 0], positions, 0) if nan == "leading" else positions


def _lost_in_vector_loop(x: jax.Array, nan: str) -> jax.Array:
    """Tell the values that LiteRT overlooks. Its loop has a maximum for each lane, which is NaN if all its values are.

    NEON's maximum of the lanes is then NaN. SSE's is `max(max(0, 1), max(2, 3))`, where each keeps a NaN on its left.
    """
    places = jax.lax.broadcasted_iota(np.int32, (1,) * (x.ndim - 1) + x.shape[-1:], x.ndim - 1)
    lanes = jnp.where(places < x.shape[-1] // _LANES * _LANES, places % _LANES, -1)
    is_void = [(jnp.isnan(x) | (lanes != lane)).all(-1, keepdims=True) for lane in range(_LANES)]
    if nan == "neon":
        return (is_void[0] | is_void[1] | is_void[2] | is_void[3]) & (lanes >= 0)
    kept, last = (_maximum(x, is_in & ~jnp.isnan(x)) for is_in in ((lanes == 0) | (lanes == 1), lanes == 3))
    return (is_void[0] & (lanes >= 0)) | (is_void[2] & (last > kept) & (lanes == 3))


def _maximum(x: jax.Array, counts: jax.Array) -> jax.Array:
    return jnp.where(counts, x, np.array(-np.inf, x.dtype)).max(-1, keepdims=True)
