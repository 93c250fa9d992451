"""A float network in the form that is quantized, with a name for each value. Recipes refer to values by these names."""

import collections
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Self

import numpy as np

from jacl.core.errors import ModelError, require
from jacl.graph.in_memory import with_distinct_outputs
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import Editor, call_again, options, rewrite, tidy
from jacl.graph.rewrites.fold_layers import fold_layers
from jacl.graph.rewrites.integer_forms import integer_forms
from jacl.graph.rewrites.standard_forms import WEIGHT_LAYOUTS, standard_forms
from jacl.graph.source import Network
from jacl.ops.elementwise.binary import multiply
from jacl.ops.linear.blockwise import blockwise_fully_connected
from jacl.ops.linear.matrix import fully_connected, matmul
from jacl.ops.quantization.conversion import dequantize
from jacl.quantizing.request import Request
from jacl.quantizing.rules import Precision, Rule, is_float, is_lookup, replaced_functions, rule_for, weights_of


@dataclasses.dataclass(frozen=True, eq=False)
class FloatForm:
    """A graph whose norms are spelled out, and whose batch norms, biases and activations are folded into layers.

    Attributes:
        names: The name of each input, state and result, by id. A node has the name of its first result.
        kept: The names of the nodes that were asked to stay in float.
        result_names: The names of the outputs at the size that was calibrated.
    """

    graph: Graph
    names: Mapping[int, str]
    kept: frozenset[str]
    result_names: tuple[str, ...]

    @classmethod
    def of(cls, network: Network, request: Request) -> Self:
        graph = _with_float_weights(network.decoded_graph())
        values = [*graph.inputs, *(value for node in graph.nodes for value in node.outputs)]
        quantized = next((value.spec for value in values if value.spec.quantization is not None), None)
        require(quantized is None, "a tensor of the model", quantized, "the model must be a float one")
        require(any(map(is_float, values)), "model", "without float32 tensors", "only those can be quantized")
        replaced = replaced_functions(request.profile, (request.activations or Precision.INT8).dtype)
        graph = fold_layers(integer_forms(standard_forms(graph), replaced), request.kept)
        graph = rewrite(graph, _with_learnable_gain) if request.is_for_training else graph
        graph = with_distinct_outputs(graph)
        names = _names(network, graph)
        kept = {node.outputs[0].id for node in graph.nodes if node.origin and node.origin.layer in request.kept}
        results = [index for position in request.kept for index in network.results(position)]
        kept |= {graph.tensors[index].id for index in results if index in graph.tensors}
        return cls(graph, names, frozenset(names[key] for key in kept), tuple(names[y.id] for y in graph.outputs))

    def name(self, node: Node) -> str:
        return self.names[node.outputs[0].id]

    def operand_name(self, node: Node, value: Value) -> str:
        """A constant is named after its reader, since each reader may quantize it in another way."""
        return self.names.get(value.id) or f"{self.name(node)}/input_{node.operands.index(value)}"

    def rule(self, node: Node) -> Rule:
        return rule_for(node, self.graph.constants)

    def is_constant(self, value: Value) -> bool:
        return value.id in self.graph.constants

    def values(self, constant: Value) -> np.ndarray:
        return np.asarray(self.graph.constants[constant.id])

    def activations(self, node: Node) -> list[Value]:
        """Return the float operands that are not constant."""
        return [value for value in node.operands if is_float(value) and not self.is_constant(value)]

    def scaled_operands(self, node: Node) -> list[Value]:
        """Return the float operands that get one scale each in an integer kernel: all but weights and biases."""
        is_layer = self.rule(node) is Rule.LAYER
        return [value for value in node.operands[: 1 if is_layer else None] if is_float(value)]

    def rounded_values(self, node: Node) -> list[Value]:
        """Return those operands, and the float results."""
        return [*self.scaled_operands(node), *filter(is_float, node.outputs)]

    def passes_scale_on(self, node: Node) -> bool:
        """Return whether a node only moves or selects the values of one activation, so that any scale suits it."""
        operands = self.scaled_operands(node)
        is_unary = len(operands) == 1 and not self.is_constant(operands[0])
        return self.rule(node) is Rule.SHARES and is_unary and function_of(node) != "pad"

    @functools.cached_property
    def layers(self) -> list[Node]:
        """The nodes with constant weights."""
        return [node for node in self.graph.nodes if self.rule(node) is Rule.LAYER]

    @functools.cached_property
    def ties(self) -> dict[Node, list[Node]]:
        """For each layer and each lookup, all those whose weights or table are equal to its own."""
        lookups = [node for node in self.graph.nodes if is_lookup(node, self.graph.constants)]
        groups = collections.defaultdict(list)
        for node in (*self.layers, *lookups):
            weights = np.ascontiguousarray(self.values(weights_of(node)))
            groups[weights.shape, hashlib.sha256(weights.data).digest()].append(node)
        return {node: group for group in groups.values() for node in group}

    @functools.cached_property
    def producers(self) -> dict[int, Node]:
        return {value.id: node for node in self.graph.nodes for value in node.outputs}

    @functools.cached_property
    def readers(self) -> Mapping[int, Sequence[Node]]:
        found = collections.defaultdict(list)
        for node in self.graph.nodes:
            for key in {value.id for value in node.operands}:
                found[key].append(node)
        return found

    @functools.cached_property
    def computed(self) -> list[Value]:
        """The inputs, the states and every result."""
        results = (value for node in self.graph.nodes for value in node.outputs)
        return [*self.graph.inputs, *(state.current for state in self.graph.states), *results]

    @functools.cached_property
    def from_sizes(self) -> set[Node]:
        """The nodes that compute floats from the lengths of free axes alone, such as a table of sines."""
        live, found = {value.id for value in self.computed if value.id not in self.producers}, set()
        for node in self.graph.nodes:
            if any(value.id in live for value in node.operands):
                live.update(value.id for value in node.outputs)
            elif self.rule(node) is not Rule.SHARES:
                found.add(node)
        return found

    @functools.cached_property
    def output_names(self) -> set[str]:
        """The names of the outputs, and of the states that are passed on."""
        values = (*self.graph.outputs, *(state.next for state in self.graph.states))
        return {self.names[value.id] for value in values if value.id in self.names}

    @functools.cached_property
    def interface(self) -> list[Value]:
        """The float inputs and outputs."""
        return list(filter(is_float, (*self.graph.inputs, *self.graph.outputs)))

    def named_like(self, other: Self) -> Self:
        """Give each value its name in the same network at another size, where axes of length 1 may spare some moves."""
        theirs = {key: other.names[value_id] for value_id, key in other._structure().items()}
        keys = self._structure()
        for node in self.graph.nodes:
            if keys[node.outputs[0].id] not in theirs and self.activations(node) and not self.passes_scale_on(node):
                raise ModelError(f"the network was quantized at a size at which it lacks the layer {self.name(node)!r}")
        names = {value_id: theirs.get(key, f"{self.names[value_id]}/resized") for value_id, key in keys.items()}
        return dataclasses.replace(self, names=names, kept=other.kept, result_names=other.result_names)

    def _structure(self) -> dict[int, Hashable]:
        """Identify each value by what computes it. Moves and integers are left out of the history of later values."""
        ends = [*self.graph.inputs, *(state.current for state in self.graph.states)]
        keys: dict[int, Hashable] = {value.id: position for position, value in enumerate(ends)}
        histories, counts = dict(keys), collections.Counter[Hashable]()
        for node in self.graph.nodes:
            operands = tuple(histories[value.id] for value in self.activations(node))
            for value in node.outputs:
                call = function_of(node), value.spec.dtype.name, operands
                counts[call] += 1
                keys[value.id] = hash((call, counts[call]))
                histories[value.id] = operands[0] if self.passes_scale_on(node) else keys[value.id]
        return keys


def _with_float_weights(graph: Graph) -> Graph:
    """Dynamic-range layers get their weights back as floats, those in loops and branches too."""
    nodes = [dataclasses.replace(node, regions=tuple(map(_with_float_weights, node.regions))) for node in graph.nodes]
    return rewrite(tidy(dataclasses.replace(graph, nodes=tuple(nodes))), _as_float_layer)


def _as_float_layer(editor: Editor, node: Node) -> Value | None:
    if node.operator is blockwise_fully_connected:
        x, w, scales, *bias = node.operands
        stored, steps = editor.known(w), editor.known(scales)
        if stored is None or steps is None:
            return None
        blocks = stored.astype(np.float32).reshape(*steps.shape, -1) * steps.astype(np.float32)[..., None]
        weights = editor.constant(blocks.reshape(stored.shape))
        return editor.apply(fully_connected, x, weights, *bias, activation=options(node).activation)
    if node.operator not in (*WEIGHT_LAYOUTS, matmul) or not is_float(node.operands[0]):
        return None
    x, w, *bias = node.operands
    return None if w.spec.quantization is None else call_again(editor, node, x, editor.call(dequantize, w), *bias)


def _with_learnable_gain(editor: Editor, node: Node) -> Value | None:
    """A norm's weights that start at zero arrive as one number, which would not be learned. Give each channel one."""
    zeros = [x for x in node.operands if (known := editor.known(x)) is not None and known.size == 1 and not known.any()]
    if node.operator is not multiply or not zeros or not is_float(zeros[0]):
        return None
    gains = editor.like(zeros[0], np.zeros(node.outputs[0].spec.shape[-1:]))
    return call_again(editor, node, *(gains if value in zeros else value for value in node.operands))


def _names(network: Network, graph: Graph) -> dict[int, str]:
    """Values keep the names that they have in the model. A new one is named as a part of its layer."""
    names = {value.id: network.names[index] for index, value in graph.tensors.items()}
    names |= {value.id: network.names[at] for value, at in zip(graph.inputs, network.source.inputs, strict=True)}
    taken = set(names.values())

    def add(value: Value, stem: str) -> None:
        if value.id not in names:
            names[value.id] = next(name for at in itertools.count() if (name := f"{stem}_{at}") not in taken)
            taken.add(names[value.id])

    for state in graph.states:
        add(state.current, "state")
    for node in graph.nodes:
        results = network.results(node.origin.layer) if node.origin else []
        for value in node.outputs:
            add(value, f"{network.names[results[0]]}/{function_of(node)}" if results else function_of(node))
    return names
