"""Refuses the derivative of a result that was computed from quantized floats, where JAX would give zero in silence."""

from typing import NoReturn

import jax

from jacl.core import dtypes
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.liveness import live_nodes
from jacl.ops.linear.blockwise import blockwise_fully_connected


def quantized_on_the_way(graph: Graph, output: Value) -> set[int]:
    """Return the ids of the values that reach a float output through a quantization of floats."""
    if not dtypes.is_float(output.spec.dtype):
        return set()
    rounding = filter(_quantizes_floats, live_nodes(graph.nodes, [output]))
    rounded = [value for node in rounding for value in (node.operands if node.regions else node.operands[:1])]
    earlier = (value for node in live_nodes(graph.nodes, rounded) for value in node.operands)
    return {value.id for value in (*rounded, *earlier)}


def _quantizes_floats(node: Node) -> bool:
    """Dynamic-range layers do not count, as they have the derivative of the float layer."""
    if node.regions:
        return any(_quantizes_floats(inner) for region in node.regions for inner in region.nodes)
    takes_floats = bool(node.operands) and dtypes.is_float(node.operands[0].spec.dtype)
    has_quantized = any(value.spec.quantization for value in node.outputs)
    return takes_floats and (has_quantized or node.operator is blockwise_fully_connected)


@jax.custom_vjp
def without_derivative(result: jax.Array, sources: object) -> jax.Array:
    """Return `result`. Its derivative with respect to any of the arrays in `sources` raises."""
    return result


def _refuse(residuals: None, cotangent: jax.Array) -> NoReturn:
    raise TypeError(
        "the model quantizes floats on the way to this output, so its derivative is zero or meaningless: "
        "differentiate the float model, or train with jacl.trainable"
    )


without_derivative.defvjp(lambda result, sources: (result, None), _refuse)
