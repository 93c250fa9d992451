"""float32 hard swish to the last bit, which decides a step when a model quantizes the result.

Converters leave this function in float32 inside 16x8 models. Only the steps that XLA would change run in float64.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.steps.float32 import rounded_multiply_add, rounded_quotient

HardSwish = Callable[[jax.Array], jax.Array]


@jax.custom_jvp
def divided_last(x: jax.Array) -> jax.Array:
    """Return `(x * clip(x + 3, 0, 6)) / 6`."""
    return rounded_quotient(x * jnp.clip(x + 3, 0, 6), np.float32(6))


@jax.custom_jvp
def with_fused_gate(x: jax.Array) -> jax.Array:
    """Return `x * clip(x / 6 + 0.5, 0, 1)`, whose gate is one fused multiply-add."""
    return x * jnp.clip(rounded_multiply_add(x, np.float32(1 / 6), np.float32(0.5)), 0, 1)


def _define_slope(function: jax.custom_jvp[jax.Array]) -> None:
    function.defjvp(lambda primals, tangents: (function(*primals), jax.jvp(jax.nn.hard_swish, primals, tangents)[1]))


_define_slope(divided_last)
_define_slope(with_fused_gate)
