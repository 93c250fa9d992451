"""Writes a graph node by node: each as its own operator or, failing that, as an expansion into other nodes."""

import contextlib
import dataclasses
from collections.abc import Callable

from jacl.core import dtypes
from jacl.formats.tflite.runtimes.missing_functions import missing_functions
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer.emission import EMITTERS, Emission
from jacl.formats.tflite.writer.expansions import expansions_of
from jacl.formats.tflite.writer.fusions import fuse
from jacl.formats.tflite.writer.scope import File, Scope, no_reasons
from jacl.graph.guards import guard
from jacl.graph.in_memory import with_distinct_outputs
from jacl.graph.ir import Graph, Node
from jacl.graph.rewrites.decompose import decompose, function_of
from jacl.graph.rewrites.standard_forms import standard_forms

_DEEPEST_EXPANSION = 4
_MAKE_LENGTHS = ("arange", "strided_slice", "tile", "pad")


def in_runtime_form(graph: Graph, file: File) -> Graph:
    """Return the graph with the layouts and the functions that the file's runtime has, and a node for each output."""
    graph = graph.without(guard)  # The runtime makes its own checks.
    unfolded = [node for node in graph.nodes if _stays_unfolded(node, graph, file)]
    # The rewrites fold constants, so they see the results of those nodes as inputs.
    rest = dataclasses.replace(
        graph,
        nodes=tuple(node for node in graph.nodes if node not in unfolded),
        inputs=(*graph.inputs, *(value for node in unfolded for value in node.outputs)),
    )
    rest = fuse(decompose(standard_forms(rest), missing_functions(file.profile, dtypes.FLOAT32)), file.profile)
    read = {value.id: graph.constants[value.id] for node in unfolded for value in node.operands}
    nodes, constants = (*unfolded, *rest.nodes), {**rest.constants, **read}
    return with_distinct_outputs(dataclasses.replace(rest, nodes=nodes, inputs=graph.inputs, constants=constants))


def _stays_unfolded(node: Node, graph: Graph, file: File) -> bool:
    """Quantized weights stay small in the file, and what has a free length is computed at run time."""
    functions = ("dequantize", *(_MAKE_LENGTHS if file.has_free_axes else ()))
    return function_of(node) in functions and all(value.id in graph.constants for value in node.operands)


def write_nodes(scope: Scope, stem_of: Callable[[Node], str], depth: int = 0) -> None:
    """Add the operators of all nodes, and note each problem. A node without a name is named after its stem."""
    for node in scope.graph.nodes:
        name = scope.names.get(node.outputs[0].id) or f"{stem_of(node)}/{function_of(node)}"
        try:
            _write_node(scope, node, name, depth)
        except Unsupported as error:
            scope.file.problems[f"{function_of(node)}: {error}"].append(repr(name))


def write_region(file: File, region: Graph, name: str) -> int:
    """Add a region as a subgraph, and return its index."""
    index, target = file.add_graph(name)
    scope = Scope(file, target, in_runtime_form(region, file), {})
    target.inputs = [scope.write(value, f"{name}/input") for value in scope.graph.inputs]
    write_nodes(scope, lambda node: name)
    target.outputs = [scope.read(value, f"{name}/output") for value in scope.graph.outputs]
    return index


def _write_node(scope: Scope, node: Node, name: str, depth: int) -> None:
    snapshot = scope.snapshot()
    try:
        if function_of(node) not in EMITTERS:
            raise Unsupported("TFLite has no operator for it")
        return EMITTERS[function_of(node)](Emission(scope, node, name))
    except Unsupported as error:
        obstacle = error
    scope.restore(snapshot)
    for expansion in expansions_of(node, scope.graph.constants) if depth < _DEEPEST_EXPANSION else ():
        with contextlib.suppress(Unsupported):
            return _inline(scope, node, expansion, name, depth + 1)
        scope.restore(snapshot)
    raise obstacle


def _inline(outer: Scope, node: Node, expansion: Graph, name: str, depth: int) -> None:
    """Write a graph in place of a node. Its inputs are the node's operands that are no constants."""
    graph, file = in_runtime_form(expansion, outer.file), dataclasses.replace(outer.file, problems=no_reasons())
    ends = list(zip(node.outputs, graph.outputs, strict=True))
    scope = Scope(file, outer.target, graph, {inner.id: outer.names.get(value.id, name) for value, inner in ends})
    operands = [value for value in node.operands if value.id not in outer.graph.constants]
    for value, inner in zip(operands, graph.inputs, strict=True):
        scope.bind(inner, outer.read(value, f"{name}/input"))
    write_nodes(scope, lambda node: name, depth)
    if file.problems:
        raise Unsupported(next(iter(file.problems)))
    for value, inner in ends:
        outer.bind(value, scope.read(inner, name))
