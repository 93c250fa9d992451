"""Turns a network into a `.tflite` file, or lists everything that stands in the way."""

import dataclasses
import warnings

from jacl.core.errors import ModelError, ModelWarning
from jacl.formats.tflite.runtimes import runtime_of
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer import control, elementwise, indexing, layers, movement, recurrent  # noqa: F401 (They register their emitters.)
from jacl.formats.tflite.writer.flatbuffer import NewFile
from jacl.formats.tflite.writer.free_axes.merging import with_free_axes
from jacl.formats.tflite.writer.metadata import attachments_for
from jacl.formats.tflite.writer.nodes import in_runtime_form, write_nodes
from jacl.formats.tflite.writer.scope import File, Reasons, Scope
from jacl.formats.tflite.writer.state import assign_variables, read_variables, states_of_layers
from jacl.graph.free_axes import has_free_axes
from jacl.graph.in_memory import SIGNATURE_KEY, signature_keys
from jacl.graph.ir import Node
from jacl.graph.source import Network


def export(network: Network) -> NewFile:
    """Return the file in which the runtime of a network's profile computes it. Otherwise raise `ModelError`."""
    file, source = _file_of(network), network.source
    if file.departures:
        heading = f"the file is written, but the runtime of {network.profile!r} may not give the model's results:"
        warnings.warn(_listed(heading, file.departures), ModelWarning, stacklevel=4)
    main = file.graphs[0]
    ends = ([main.tensors[index] for index in side] for side in (main.inputs, main.outputs))
    attachments = attachments_for(source, *ends)
    return NewFile(file.graphs, source.signature or SIGNATURE_KEY, *signature_keys(network), attachments)


def _file_of(network: Network) -> File:
    """tflite-micro cannot resize a tensor, so its files keep the model's own lengths."""
    if not has_free_axes(network.source) or runtime_of(network.profile).is_for_microcontrollers:
        return _written(network, File(network.profile))
    try:
        return with_free_axes(network, _written)
    except Unsupported as error:
        advice = "give the float model fixed lengths, with input_shapes or with an example that has them"
        raise ModelError(f"a .tflite file cannot keep the model's free axes, as {error}: {advice}") from None


def _written(network: Network, file: File) -> File:
    graph = in_runtime_form(network.graph, file)
    ends = zip((*graph.inputs, *graph.outputs), (*network.source.inputs, *network.source.outputs), strict=True)
    names = {value.id: network.names[index] for index, value in graph.tensors.items()}
    names |= {value.id: network.names[index] for value, index in ends}
    _, main = file.add_graph("main")
    scope = Scope(file, main, dataclasses.replace(graph, tensors={}), names)
    main.inputs = [scope.write(value, "input") for value in graph.inputs]
    scope.states_in_place = states_of_layers(scope)
    handles = read_variables(scope)
    write_nodes(scope, lambda node: _layer_name(network, node))
    if file.problems:
        raise ModelError(_listed("the model has parts that a .tflite file cannot hold:", file.problems))
    assign_variables(scope, handles)
    main.outputs = [scope.read(value, "output") for value in graph.outputs]
    return file


def _listed(heading: str, reasons: Reasons) -> str:
    return "\n".join([heading, *(f"  {reason} ({', '.join(places)})" for reason, places in reasons.items())])


def _layer_name(network: Network, node: Node) -> str:
    outputs = network.results(node.origin.layer) if node.origin else []
    return network.names[outputs[0]] if outputs else "output"
