"""Runs an integer graph exactly, and gives its real values the derivatives of the float operators."""

import dataclasses
from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jacl.graph.interpreter import run_node
from jacl.graph.ir import Array, Graph, Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import options
from jacl.quantizing.parameters import Grid
from jacl.quantizing.rules import is_float

_CONVERSIONS = ("requantize", "dequantize")
_POLE_AT_ZERO = ("rsqrt", "log")


@jax.custom_jvp
def _with_slope_of(exact: Array, smooth: Array, passes: Array) -> Array:
    return exact


_with_slope_of.defjvp(lambda primals, tangents: (primals[0], jnp.where(primals[2], tangents[1], 0)))


def _snapped(grid: Grid, stored: Array, smooth: Array) -> Array:
    """Return the real values of stored ones. Their derivative is that of `smooth`, or 0 where that saturates."""
    steps = grid.steps(jax.lax.stop_gradient(smooth))
    return _with_slope_of(grid.real(stored), smooth, (grid.low - 1.0 <= steps) & (steps <= grid.high + 1.0))


@jax.custom_vjp
def _with_inward_gradient(exact: Array, smooth: Array, side: Array) -> Array:
    """Where `side` is not 0, `smooth` has left its grid that way. Only a gradient whose descent leads back passes."""
    return exact


_with_inward_gradient.defvjp(
    lambda exact, smooth, side: (exact, side),
    lambda side, gradient: (None, jnp.where(side * gradient < 0, 0, gradient), None),
)


def snapped_parameter(grid: Grid, stored: Array, values: Array, in_steps: bool) -> Array:
    """Return the real values of a stored parameter, or its steps, with a gradient for its float `values`."""
    steps = grid.steps(values)
    side = (steps > grid.high + 1.0).astype(np.float32) - (steps < grid.low - 1.0).astype(np.float32)
    exact, smooth = (stored.astype(np.float32), steps) if in_steps else (grid.real(stored), values)
    return _with_inward_gradient(exact, smooth, side)


def run_with_slopes(
    graph: Graph, stored: Mapping[int, Array], reals: Mapping[int, Array], inputs: Sequence[Array]
) -> list[Array]:
    """Return the outputs of a graph whose inputs and outputs are not quantized.

    `stored` and `reals` hold the learned constants by id, as the kernels read them and as differentiable real values.
    """
    given = {value.id: array for value, array in zip(graph.inputs, inputs, strict=True)}
    exact: dict = {**graph.constants, **stored, **given}
    real: dict = {**reals, **given}

    def real_of(value: Value) -> Array:
        if value.id in real:
            return real[value.id]
        return Grid.of(value.spec).real(exact[value.id]) if value.spec.quantization else exact[value.id]

    for node in graph.nodes:
        operands = {value.id: real_of(value) for value in node.operands}
        if not any(value.spec.quantization for value in (*node.operands, *node.outputs)):
            results = dict(zip((value.id for value in node.outputs), run_node(node, operands), strict=True))
            exact |= results
            real |= results
            continue
        stored_results = run_node(node, {key: jax.lax.stop_gradient(exact[key]) for key in operands})
        for value, result, smooth in zip(node.outputs, stored_results, _in_floats(node, operands), strict=True):
            exact[value.id] = result
            if value.spec.quantization:
                real[value.id] = _snapped(Grid.of(value.spec), result, smooth)
            elif is_float(value):
                real[value.id] = _with_slope_of(result, smooth, True)
    return [real_of(value) for value in graph.outputs]


def _in_floats(node: Node, reals: dict[int, Array]) -> Sequence[Array]:
    """Apply a quantized node's operator to real values. XLA drops this unless a derivative needs it."""
    function, x = function_of(node), node.operands[0]
    if function in _CONVERSIONS:
        return [reals[x.id]]
    if function in _POLE_AT_ZERO:  # A stored zero stands for up to half a step, where the slope is finite.
        lifted = jnp.maximum(reals[x.id], Grid.of(x.spec).step.item() / 2)
        reals = {x.id: _with_slope_of(lifted, reals[x.id], True)}
    inputs = jax.tree.map(lambda value: value.with_quantization(None), node.inputs)
    config = dataclasses.replace(options(node), output=None) if hasattr(node.config, "output") else node.config
    return run_node(dataclasses.replace(node, inputs=inputs, config=config), reals)
