"""On a GPU, lets a product of two computed 8-bit arrays take over the transpositions around it, and a later table."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.host_values import all_values, evaluate_on_host
from jacl.arithmetic.parameters import Table, varies_only_along
from jacl.arithmetic.rules.elementwise import LookUp
from jacl.core import dtypes
from jacl.core.explanation import Target
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.liveness import use_counts
from jacl.kernels import operations
from jacl.kernels.bundle import opened
from jacl.kernels.gpu.conditions import fuses_for, reachable
from jacl.kernels.gpu.strided_product import View, strided_product
from jacl.kernels.layouts import is_known, on_host
from jacl.kernels.parameters import Parameters
from jacl.ops.linear.matrix import matmul
from jacl.ops.movement.shape import reshape, transpose


def stride_products(graph: Graph, target: Target, samples: int) -> Graph:
    """The nodes that it bypasses stay behind, dead."""
    if not fuses_for(target):
        return graph
    uses, nodes = use_counts(graph), list(graph.nodes)
    producers = {node.outputs[0].id: node for node in nodes if node.outputs}
    readers = {value.id: node for node in nodes for value in node.operands if uses[value.id] == 1}
    for node in graph.nodes:
        if node.operator is matmul and (found := _strided(node, graph, producers, readers)):
            last, replacement = found
            nodes[nodes.index(last)] = replacement
    return dataclasses.replace(graph, nodes=tuple(nodes))


def _strided(
    node: Node, graph: Graph, producers: dict[int, Node], readers: dict[int, Node]
) -> tuple[Node, Node] | None:
    """Return the last node that a product takes over, and the node to put in its place."""
    (a, b), (y,), plan = node.operands, node.outputs, node.plan(graph.constants)
    are_bytes = all(value.spec.dtype in dtypes.BYTES for value in (a, b, y))
    are_stacks = are_bytes and a.spec.shape[:-2] == b.spec.shape[:-2]
    if plan is None or not are_stacks or reachable(*(math.prod(value.spec.shape) for value in (a, b, y))):
        return None
    packed = Parameters(None, **opened(plan.operands[0]))  # type: ignore[arg-type]
    (a, left), (b, right) = (_source(value, producers) for value in (a, b))
    config: Any = node.config
    left, right = left.transposed if config.transpose_a else left, right if config.transpose_b else right.transposed
    if not (left.has_words and right.has_words and varies_only_along((packed.epilogue, packed.offset), 1)):
        return None
    if (reader := readers.get(y.id)) and (table := _table(reader, y, graph)):
        node, packed = reader, packed.replace(epilogue=(*packed.epilogue, table))
    last, result = _destination(node, readers)
    result = result or View.of(y.spec.shape)
    run = functools.partial(_run, (left, right, result), packed, last.outputs[0].spec.shape)
    inputs, outputs = (tuple(value.with_quantization(None) for value in own) for own in ((a, b), last.outputs))
    return last, Node(run, None, inputs, outputs)


def _run(views: Sequence[View], packed: Parameters, shape: tuple[int, ...], *arrays: jax.Array) -> jax.Array:
    return strided_product(views, arrays, packed).reshape(shape)


def _move(node: Node | None, backward: bool) -> Callable[[np.ndarray], np.ndarray] | None:
    """Return what a transposition or a reshape does to a NumPy view. A reshape that would copy raises ValueError."""
    if node is None or node.operator not in (transpose, reshape):
        return None
    if node.operator is reshape:
        shape = (node.operands if backward else node.outputs)[0].spec.shape
        return lambda array: array.reshape(shape, copy=False)
    rank = len(node.outputs[0].spec.shape)
    order = np.array(node.config.axes or (*range(rank - 2), -1, -2)) % rank  # type: ignore[union-attr]
    return lambda array: array.transpose(np.argsort(order) if backward else order)


def _view(shape: tuple[int, ...], moves: Sequence[Any]) -> View | None:
    """Return the view that some moves make of a whole array, if the kernel can use it."""
    array = np.lib.stride_tricks.as_strided(np.empty(1, np.int8), *View.of(shape))  # Its values are never read.
    try:
        array = functools.reduce(lambda array, move: move(array), moves, array)
    except ValueError:
        return None
    return View(array.shape, array.strides) if View(array.shape, array.strides).has_words else None


def _source(value: Value, producers: dict[int, Node]) -> tuple[Value, View]:
    """Return the earliest array of which a value is a view, and that view."""
    found, moves = (value, View.of(value.spec.shape)), list[Any]()
    while move := _move(producers.get(value.id), backward=False):
        value, moves = producers[value.id].operands[0], [move, *moves]
        found = (value, view) if (view := _view(value.spec.shape, moves)) else found
    return found


def _destination(node: Node, readers: dict[int, Node]) -> tuple[Node, View | None]:
    """Return the latest node of whose result this node's is a view, and that view."""
    found: tuple[Node, View | None] = node, None
    moves = list[Any]()
    while move := _move(readers.get(node.outputs[0].id), backward=True):
        node, moves = readers[node.outputs[0].id], [move, *moves]
        found = (node, view) if (view := _view(node.outputs[0].spec.shape, moves)) else found
    return found


def _table(node: Node, x: Value, graph: Graph) -> LookUp | None:
    """Return a node as a table, if it maps bytes to bytes, and any other operand is one constant number."""
    plan, others = node.plan(graph.constants), [value for value in node.operands if value.id != x.id]
    if plan is None or plan.kernel is None or not isinstance(plan.kernel.problem, operations.Map):
        return None
    rule, is_alike = plan.kernel.packed[0], plan.output.dtype in dtypes.BYTES and plan.output.shape == x.spec.shape
    are_numbers = all(value.id in graph.constants and math.prod(value.spec.shape) == 1 for value in others)
    if not (is_alike and are_numbers and varies_only_along(rule, 1)):
        return None
    arrays = [
        all_values(x.spec.dtype) if value.id == x.id else on_host(graph.constants[value.id]).ravel()
        for value in node.operands
    ]
    entries = (evaluate_on_host if is_known(arrays) else evaluate)(rule, *arrays)
    return LookUp(Table.of_stored_values(entries.astype(plan.output.dtype).ravel(), x.spec.dtype))
