"""Layers with float values and int8 weights, around an 8-bit convolution."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.dynamic_range import ScaleSums
from jacl.arithmetic.rules.output_stage import activate
from jacl.kernels.formats import DynamicRange, Floats
from jacl.kernels.layouts import Weights
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.xla import floating
from jacl.kernels.xla.windows import pad_image, per_channel


def convolution(
    integer_sums: Callable[[jax.Array], jax.Array], problem: Convolution, x: jax.Array, packed: Parameters
) -> jax.Array:
    """Quantize each sample, take `integer_sums` of the padded values, and scale those back to floats."""
    assert isinstance(problem.x, DynamicRange)
    # Padding comes first, as zero quantizes to each sample's own zero point.
    values, scales, zero_points = problem.x.quantizer(pad_image(x, problem.window, 0))
    y = evaluate(ScaleSums(packed.scales), integer_sums(values), packed.sums, scales, zero_points)
    y = _straight_through(problem, x, packed.weights.ohwi.astype(np.float32) * packed.scales.reshape(-1, 1, 1, 1), y)
    return activate(y if packed.bias is None else y + per_channel(packed.bias), problem.activation)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _straight_through(problem: Convolution, x: jax.Array, weights: jax.Array, y: jax.Array) -> jax.Array:
    """Return `y`, with the derivative of the float layer. That of the rounding itself is zero almost everywhere."""
    return y


@_straight_through.defjvp
def _straight_through_jvp(
    problem: Convolution, primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]
) -> tuple[jax.Array, jax.Array]:
    floats = Floats(problem.x.dtype)
    layer = dataclasses.replace(problem, x=floats, w=floats, activation=None)
    return primals[2], floating.convolution(layer, tangents[0], Parameters(Weights.in_order(primals[1])))
