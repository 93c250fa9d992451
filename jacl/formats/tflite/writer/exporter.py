"""Turns a graph into a `.tflite` file, or lists everything that stands in the way."""

import collections
from collections.abc import Sequence

from jacl.core import dtypes
from jacl.core.errors import ModelError
from jacl.formats.tflite.runtimes.missing_functions import missing_functions
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer import elementwise, layers, movement  # noqa: F401 (They register their emitters.)
from jacl.formats.tflite.writer.emission import EMITTERS, Emission, File
from jacl.formats.tflite.writer.flatbuffer import serialize
from jacl.graph.in_memory import with_distinct_outputs
from jacl.graph.ir import Graph, Node
from jacl.graph.rewrites.decompose import decompose, function_of
from jacl.graph.rewrites.standard_forms import standard_forms
from jacl.graph.source import Network

_MOST_BYTES = 2**31 - 2**20


def write_network(network: Network, input_keys: Sequence[str], output_keys: Sequence[str]) -> bytes:
    """Return the file in which the runtime of a network's profile computes it. Otherwise raise `ModelError`."""
    graph = decompose(standard_forms(network.graph), missing_functions(network.profile, dtypes.FLOAT32))
    graph = with_distinct_outputs(graph)
    ends = zip((*graph.inputs, *graph.outputs), (*network.source.inputs, *network.source.outputs), strict=True)
    names = {value.id: network.names[index] for index, value in graph.tensors.items()}
    file = File(graph, names | {value.id: network.names[index] for value, index in ends})
    inputs = {key: file.write(value, key) for key, value in zip(input_keys, graph.inputs, strict=True)}
    problems = _problems_of_whole(graph)
    for node in graph.nodes:
        name = file.names.get(node.outputs[0].id) or f"{_layer_name(network, node)}/{function_of(node)}"
        try:
            _emit(network, file, node, name)
        except Unsupported as error:
            problems[f"{function_of(node)}: {error}"].append(repr(name))
    if problems:
        lines = [f"  {problem} ({', '.join(places)})" for problem, places in problems.items()]
        raise ModelError("\n".join(["the model has parts that a .tflite file cannot hold:", *lines]))
    outputs = {key: file.read(value, key) for key, value in zip(output_keys, graph.outputs, strict=True)}
    return serialize(file.tensors, file.operators, inputs, outputs)


def _problems_of_whole(graph: Graph) -> dict[str, list[str]]:
    problems: dict[str, list[str]] = collections.defaultdict(list)
    if graph.states:
        problems["state is written only for a model as it was loaded"].append(f"{len(graph.states)} arrays")
    if (size := sum(getattr(array, "nbytes", 0) for array in graph.constants.values())) > _MOST_BYTES:
        problems["a flatbuffer holds less than 2 GiB"].append(f"{size:,} bytes of constants")
    return problems


def _emit(network: Network, file: File, node: Node, name: str) -> None:
    function = function_of(node)
    if function not in EMITTERS or node.regions:
        raise Unsupported("the writer has no TFLite operator for it")
    emission = Emission(file, node, name)
    if function in missing_functions(network.profile, emission.x.dtype):
        raise Unsupported(f"the runtime of profile {network.profile!r} has no kernel for {emission.x.dtype}")
    EMITTERS[function](emission)


def _layer_name(network: Network, node: Node) -> str:
    outputs = network.results(node.origin.layer) if node.origin else []
    return network.names[outputs[0]] if outputs else "output"
