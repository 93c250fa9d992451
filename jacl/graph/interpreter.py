"""Runs a graph, eagerly or under a JAX trace."""

import functools
from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np

from jacl.core.primitives import materialize
from jacl.core.spec import values_of
from jacl.graph.ir import Array, Graph, Node, Stored, Value
from jacl.graph.liveness import use_counts

ResultHook = Callable[[Value, jax.Array], Array]


def run_graph(graph: Graph, inputs: Sequence[Array], on_result: ResultHook | None = None) -> list[jax.Array]:
    """Run every node of a graph that has no state, and return the stored values of its outputs.

    `on_result` sees each result of each node, and returns the array that later nodes read in its place. By default, a
    result with several readers is written to memory, or XLA would compute it again in each of them.
    """
    on_result = on_result or functools.partial(_materialize_if_shared, use_counts(graph))
    stored: dict = {**graph.constants, **{value.id: array for value, array in zip(graph.inputs, inputs, strict=True)}}
    for node in graph.nodes:
        operands = stored
        if node.operands and all(value.id in graph.constants for value in node.operands):
            # It was too costly to fold at load time. XLA must not fold it either, in its far slower evaluator.
            operands = jax.lax.optimization_barrier({value.id: stored[value.id] for value in node.operands})
        for value, result in zip(node.outputs, run_node(node, operands), strict=True):
            stored[value.id] = on_result(value, result)
    return [stored[value.id] for value in graph.outputs]


def run_node(node: Node, stored: Mapping[int, Stored]) -> list[jax.Array]:
    """Call a node's operator on arrays that are given by id, and return the stored values of its outputs."""
    with node.precision():
        if node.has_int64:  # While x64 is off, the device holds a constant of int64 in int32.
            stored = {value.id: _at_full_width(value, stored[value.id]) for value in node.operands}
        return jax.tree.leaves(values_of(node.operator(*node.arguments(stored), **node.static_arguments)))


def _at_full_width(value: Value, array: Stored) -> Stored:
    return array.astype(np.int64) if isinstance(array, jax.Array) and value.spec.dtype == np.int64 else array


def _materialize_if_shared(uses: Mapping[int, int], value: Value, result: jax.Array) -> jax.Array:
    return materialize(result) if uses[value.id] > 1 else result
