"""Float32 functions that a traced graph needs, and that none of jacl's operators computes.

Each is the operator of a node. TFLite lacks them too, so `decompose.py` replaces them before a graph is saved.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def erf(x: jax.Array) -> jax.Array:
    return lax.erf(x)


def erfc(x: jax.Array) -> jax.Array:
    return lax.erfc(x)


def expm1(x: jax.Array) -> jax.Array:
    return lax.expm1(x)


def log1p(x: jax.Array) -> jax.Array:
    return lax.log1p(x)


def round_floats(x: jax.Array, *, to: np.dtype) -> jax.Array:
    """Round to the values of a narrower float dtype. Without the barrier, XLA may drop both casts."""
    return lax.optimization_barrier(jnp.asarray(x).astype(to)).astype(np.float32)


def sort_key(x: jax.Array) -> jax.Array:
    """Return int32 values in the floats' total order, by which JAX ranks them: -NaN, -inf, -0, 0, inf, NaN."""
    bits = lax.bitcast_convert_type(x, np.int32)
    return jnp.where(bits < 0, bits ^ np.iinfo(np.int32).max, bits)
