"""The source of a model that no file holds, such as a traced or a quantized one. Each node is a layer."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jacl.core.spec import Spec
from jacl.graph.ir import Graph, Node, Origin, Value, identity
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import options
from jacl.graph.source import Layer, Network, Source, Tensor
from jacl.profiles import ProfileName

SIGNATURE_KEY = "serving_default"


@dataclasses.dataclass(frozen=True, eq=False)
class GraphSource(Source):
    """A graph, with a name for each of its values, and one signature.

    Attributes:
        profile: The profile that the graph follows as it is, if there is one. Single nodes may then name another, as
            the layers do that a delegate declines.
    """

    graph: Graph
    profile: ProfileName | None = dataclasses.field(default=None, kw_only=True)

    def translate(self, profile: ProfileName) -> Network:
        graph = self.graph if profile == self.profile else under_profile(self.graph, profile)
        return Network(self, profile, graph, {}, shape_inputs={}, problems={}, layer_problems={})


def source_of(
    graph: Graph, names: Mapping[int, str], input_keys: Sequence[str], output_keys: Sequence[str]
) -> GraphSource:
    """Describe a graph as a source. `names` are by id, and any other result is named after its function."""
    graph = with_distinct_outputs(graph)
    indices: dict[int, int] = {}
    tensors: list[Tensor] = []
    taken, counts = set(names.values()), collections.Counter[str]()

    def declare(value: Value, name: str) -> int:
        if value.id not in indices:
            indices[value.id] = len(tensors)
            data = np.asarray(graph.constants[value.id]) if value.id in graph.constants else None
            tensors.append(describe_tensor(names.get(value.id, name), value.spec, data))
        return indices[value.id]

    def new_name(node: Node) -> str:
        function = function_of(node)
        while (name := f"{function}_{counts[function]}") in taken:
            counts[function] += 1
        taken.add(name)
        return name

    inputs = tuple(declare(value, key) for value, key in zip(graph.inputs, input_keys, strict=True))
    layers, nodes = [], []
    for position, node in enumerate(graph.nodes):
        outputs = tuple(declare(value, "" if value.id in names else new_name(node)) for value in node.outputs)
        reads = [declare(value, f"{tensors[outputs[0]].name}/input_{at}") for at, value in enumerate(node.operands)]
        layers.append(Layer(function_of(node), tuple(reads), outputs))
        nodes.append(dataclasses.replace(node, origin=Origin(position, function_of(node))))
    computed = [*graph.inputs, *(value for node in nodes for value in node.outputs)]
    graph = dataclasses.replace(graph, nodes=tuple(nodes), tensors={indices[value.id]: value for value in computed})
    outputs = tuple(indices[value.id] for value in graph.outputs)
    return GraphSource(
        tensors=tuple(tensors),
        layers=tuple(layers),
        inputs=inputs,
        outputs=outputs,
        refusal=None,
        graph=graph,
        signatures={SIGNATURE_KEY: (tuple(input_keys), tuple(output_keys))},
        signature=SIGNATURE_KEY,
        input_keys=tuple(input_keys),
        output_keys=tuple(output_keys),
    )


def signature_keys(network: Network) -> tuple[Sequence[str], Sequence[str]]:
    """Return the names by which a signature knows a network's inputs and its outputs."""
    source = network.source
    inputs, outputs = (
        [key or network.names[index] for index, key in itertools.zip_longest(indices, keys)]
        for indices, keys in ((source.inputs, source.input_keys), (source.outputs, source.output_keys))
    )
    return inputs, outputs


def with_distinct_outputs(graph: Graph) -> Graph:
    """Copy each output that is an input, a constant or an earlier output, or that reinterprets a result."""
    results = {value for node in graph.nodes for value in node.outputs}
    nodes, outputs, first_id = list(graph.nodes), list(graph.outputs), graph.first_unused_id()
    for position, value in enumerate(graph.outputs):
        if value not in results:
            outputs[position] = Value(first_id + position, value.spec)
            nodes.append(Node(identity, None, (value,), (outputs[position],)))
        results.discard(value)
    return dataclasses.replace(graph, nodes=tuple(nodes), outputs=tuple(outputs))


def describe_tensor(name: str, spec: Spec, data: np.ndarray | None) -> Tensor:
    """Return the tensor by which a file would declare an array."""
    shape, dtype, quantization = spec
    if quantization is None:
        return Tensor(name, shape, dtype.name, np.zeros(0, np.float32), np.zeros(0, np.int64), 0, data)
    scales = np.array(quantization.scale, np.float32, ndmin=1)
    zero_points = np.full(scales.shape, quantization.zero_point, np.int64)
    axis = 0 if quantization.axis is None else quantization.axis % len(shape)
    return Tensor(name, shape, dtype.name, scales, zero_points, axis, data)


def under_profile(graph: Graph, profile: ProfileName, applies: Callable[[Node], bool] = bool) -> Graph:
    """Return the graph in which these nodes, and their regions, round as a profile says."""

    def changed(node: Node) -> Node:
        if node.regions:
            return dataclasses.replace(node, regions=tuple(under_profile(x, profile, applies) for x in node.regions))
        if getattr(node.config, "profile", profile) == profile:
            return node
        return dataclasses.replace(node, config=dataclasses.replace(options(node), profile=profile))

    return dataclasses.replace(graph, nodes=tuple(changed(node) if applies(node) else node for node in graph.nodes))
