"""Computes at load time the nodes that do not depend on the model's inputs."""

import dataclasses
import math
from collections.abc import Container, Iterable, Mapping

import jax
import numpy as np

from jacl.core import dtypes
from jacl.graph.guards import guard
from jacl.graph.interpreter import run_node
from jacl.graph.ir import Graph, Node, Stored, Value, identity
from jacl.ops.linear.matrix import matmul
from jacl.ops.linear.weighted import WeightedOperator
from jacl.ops.movement.shape import reshape
from jacl.ops.quantization.conversion import dequantize

# These keep a small file from filling memory, or from taking long to load. Real models stay far below them.
_MOST_GROWTH = 2**16  # The elements by which one node's results may exceed its operands.
_BASE_ELEMENTS, _ELEMENTS_PER_CONSTANT = 2**22, 4  # For all results together. Weights may be converted a few times.
_MOST_PRODUCTS = 2**28


def unfolded(x: jax.Array) -> jax.Array:
    """The operator of a node that keeps a constant from being folded into what follows it."""
    return x


def fold_constants(graph: Graph) -> Graph:
    """Replace each node whose operands are all constants by constants that hold its results, within a budget."""
    constants, nodes, budget = dict(graph.constants), [], FoldingBudget()
    for stored in graph.constants.values():
        budget.add_constant(sum(leaf.size for leaf in jax.tree.leaves(stored)))
    for node in graph.nodes:
        would_be_narrowed = not jax.enable_x64.value and any(value.spec.dtype == np.int64 for value in node.outputs)
        if not would_be_narrowed and budget.admits(node, constants):
            constants.update(fold(node, constants))
        else:
            nodes.append(node)
    return dataclasses.replace(graph, nodes=tuple(nodes), constants=constants)


class FoldingBudget:
    """What may still be computed for one graph at load time. It grows with the constants that the file holds."""

    def __init__(self) -> None:
        self._elements, self._products = _BASE_ELEMENTS, _MOST_PRODUCTS

    def add_constant(self, elements: int) -> None:
        self._elements += _ELEMENTS_PER_CONSTANT * elements

    def admits(self, node: Node, constant_ids: Container[int]) -> bool:
        """Return whether a node reads only constants and is cheap enough. If so, deduct its cost."""
        if (
            node.regions
            or node.operator in (guard, unfolded)
            or not all(value.id in constant_ids for value in node.operands)
        ):
            return False
        results, operands = _elements(node.outputs), _elements(node.operands)
        elements = 0 if node.operator in (identity, reshape) else results
        products = results * operands if _sums_many_terms(node) else 0
        if results > operands + _MOST_GROWTH or elements > self._elements or products > self._products:
            return False
        self._elements, self._products = self._elements - elements, self._products - products
        return True


def _sums_many_terms(node: Node) -> bool:
    """Return whether each result may read a whole operand, as in a product or under a window."""
    is_product = isinstance(node.operator, WeightedOperator) or node.operator is matmul
    return is_product or hasattr(node.config, "padding")


def fold(node: Node, constants: Mapping[int, Stored]) -> dict[int, np.ndarray]:
    """Return the stored values of a node's results, by id."""
    # Weights come in many shapes, and NumPy handles these two cases without compiling for each.
    if node.operator is reshape or (node.operator is dequantize and node.operands[0].spec.dtype == dtypes.FLOAT16):
        (output,), operand = node.outputs, np.asarray(constants[node.operands[0].id])
        return {output.id: operand.astype(output.spec.dtype, copy=False).reshape(output.spec.shape)}
    with jax.core.eval_context():  # A model may be loaded while a function is traced.
        results = run_node(node, constants)
    return {value.id: np.asarray(result) for value, result in zip(node.outputs, results, strict=True)}


def _elements(values: Iterable[Value]) -> int:
    return sum(math.prod(value.spec.shape) for value in values)
