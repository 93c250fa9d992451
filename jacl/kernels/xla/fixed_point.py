"""Convolution in ACL's fixed-point formats. Every product is rounded, so no dot can compute it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import ArrayValue
from jacl.arithmetic.steps.fixed_point import accumulate, rounded_product
from jacl.kernels.formats import FixedPoint
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.xla.windows import fold_taps, pad_image, per_channel, repeat_channels


def convolution(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Return the int32 sums. Products are added with saturation, in ACL's order: channel, row, column, bias."""
    assert isinstance(problem.x, FixedPoint)
    hwio, position, padded = packed.weights.hwio, problem.x.position, pad_image(x, problem.window, 0)
    planes = jnp.moveaxis(padded.reshape(*padded.shape[:3], problem.groups, hwio.shape[2]), -1, 0)

    def add(total: jax.Array, term: Any) -> jax.Array:
        return accumulate(ArrayValue.of(total), term, x.dtype).array  # type: ignore[attr-defined]

    def add_channel(channel: Any, total: jax.Array) -> jax.Array:
        def step(total: jax.Array, cells: jax.Array, row: Any, column: int) -> jax.Array:
            factors = repeat_channels(cells, problem.outputs), per_channel(hwio[row, column, channel])
            return add(total, rounded_product(ArrayValue.of(factors[0]), ArrayValue.of(factors[1]), position))

        return fold_taps(step, total, planes[channel], problem.window)

    total = lax.fori_loop(1, hwio.shape[2], add_channel, add_channel(0, jnp.zeros((), np.int32)))
    return total if packed.bias is None else add(total, ArrayValue.of(packed.bias))
