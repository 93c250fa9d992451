"""Replaces single nodes of a graph by other operator calls."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.core.spec import Spec
from jacl.graph.builder import GraphBuilder
from jacl.graph.ir import Graph, Node, Operand, Value, identity
from jacl.graph.passes.drop_copies import drop_copies
from jacl.graph.passes.drop_dead_nodes import drop_dead_nodes
from jacl.graph.passes.fold_constants import fold_constants
from jacl.ops.movement.shape import transpose


class Editor(GraphBuilder):
    """A builder that starts with the constants of a graph, and whose new ids differ from all of that graph's."""

    def __init__(self, graph: Graph | None = None) -> None:
        super().__init__()
        if graph is not None:
            self._ids = itertools.count(graph.first_unused_id())
            self._constants.update({key: np.asarray(values) for key, values in graph.constants.items()})
            self._foldable.update(self._constants)

    def apply(self, operator: Operator, *inputs: Operand, **fields: object) -> Value:
        """Add a call of `operator`, with a config of these `fields`."""
        return self.call(operator, *inputs, config=operator.config_type(**fields))

    def apply_function(
        self, function: Callable[..., object], x: Value, dtype: np.dtype = dtypes.FLOAT32, **keywords: object
    ) -> Value:
        """Add a call of one of the elementwise functions in `functions.py`, whose result has this dtype."""
        output = self._new_value(Spec(x.spec.shape, dtype))
        self._add(Node(function, None, (x,), (output,), origin=self.origin, keywords=keywords))
        return output

    def keep(self, node: Node) -> None:
        """Add a node as it is."""
        self._add(node)

    def inline(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        """Add the nodes and constants of another graph, which has no state, and return its outputs."""
        ids = {own.id: given.id for own, given in zip(graph.inputs, inputs, strict=True)}
        ids |= {key: self.constant(np.asarray(stored)).id for key, stored in graph.constants.items()}

        def renamed(value: Value) -> Value:
            return Value(ids[value.id], value.spec)

        for node in graph.nodes:
            ids |= {value.id: self._new_value(value.spec).id for value in node.outputs}
            arrays = jax.tree.map(renamed, {"inputs": node.inputs, "outputs": node.outputs})
            self._add(dataclasses.replace(node, **arrays))
        return [renamed(value) for value in graph.outputs]

    def like(self, value: Value, numbers: ArrayLike) -> Value:
        """Return a constant of stored values, with the dtype and the quantization of `value`."""
        return self.constant(value.spec.wrap(np.asarray(numbers, value.spec.dtype)))

    def transpose(self, value: Value, axes: Sequence[int]) -> Value:
        """Return `value` with its axes in another order. That is a reshape if only axes of length 1 move."""
        shape = value.spec.shape
        is_per_channel = value.spec.quantization is not None and value.spec.quantization.axis is not None
        moved = [axis for axis in axes if shape[axis] != 1 or is_per_channel]
        if moved == sorted(moved):
            return self.reshape(value, [shape[axis] for axis in axes])
        if not is_per_channel and (known := self.known(value)) is not None:
            return self.like(value, known.transpose(axes))
        return self.apply(transpose, value, axes=axes)


# It adds calls to the editor and returns their result or results, or returns None to keep the node.
Rule = Callable[[Editor, Node], Value | tuple[Value, ...] | None]


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """Apply a rule to each node. A replacement has the node's origin, and the file's tensors follow it."""
    editor = Editor(graph)
    for node in graph.nodes:
        editor.origin = node.origin
        result = rule(editor, node)
        if result is None:
            editor.keep(node)
            continue
        for new, old in zip([result] if isinstance(result, Value) else result, node.outputs, strict=True):
            editor.keep(Node(identity, None, (new,), (old,), origin=node.origin))
    return tidy(editor.finish(graph.inputs, graph.outputs, graph.states, graph.tensors))


def tidy(graph: Graph) -> Graph:
    """Fold constants, and drop copies and all that the outputs and the state do not need, the file's tensors too."""
    graph = drop_copies(fold_constants(graph))
    live = drop_dead_nodes(dataclasses.replace(graph, tensors={}))
    computed = {value.id for value in live.inputs} | {value.id for node in live.nodes for value in node.outputs}
    return dataclasses.replace(live, tensors={at: value for at, value in graph.tensors.items() if value.id in computed})


def options(node: Node) -> Any:
    """Return a node's config. Its type follows from the operator, which the caller has checked."""
    return node.config


def call_again(editor: Editor, node: Node, *inputs: Operand, **changes: object) -> Value:
    """Add a call of a node's operator on other inputs, with some fields of its config changed."""
    assert isinstance(node.operator, Operator)
    return editor.call(node.operator, *inputs, config=dataclasses.replace(options(node), **changes), **node.keywords)
