"""Describes a model's file layer by layer, whether jacl can run it or not."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jacl.analysis.inspect.costs import kernels, multiply_accumulates
from jacl.analysis.inspect.float_sections import float_layers
from jacl.analysis.inspect.ranges import Ranges
from jacl.analysis.runner import Sample
from jacl.core.explanation import Target
from jacl.graph.free_axes import translate_at_some_size
from jacl.graph.ir import Graph, Node
from jacl.graph.liveness import live_nodes
from jacl.graph.passes.fold_constants import fold_constants
from jacl.graph.passes.remove_state import expose_state
from jacl.graph.pipeline import prepare
from jacl.graph.source import Network, Source, Tensor
from jacl.profiles import ProfileName

FORMAT_VERSION = 1

JsonObject = dict[str, Any]


class Inspection:
    """A file under one profile. Its unsupported parts are reported, not raised.

    >>> import importlib.resources
    >>> from jacl.formats.tflite.opening import read_tflite
    >>> content = (importlib.resources.files("jacl") / "data" / "digits.tflite").read_bytes()
    >>> report = Inspection(read_tflite(content), "litert").report()
    >>> report["layers"][0]["operator"], report["unsupported"]
    ('CONV_2D', [])
    """

    def __init__(self, source: Source, profile: ProfileName) -> None:
        self._network = translate_at_some_size(source, profile)
        self._source = self._network.source
        self._ranges: Ranges | None = None
        self.unsupported: list[JsonObject] = [{"problem": source.refusal, "places": []}] if source.refusal else []
        self.unsupported += [{"problem": text, "places": places} for text, places in self._network.problems.items()]

    def observe(self, samples: Iterable[Sample], stream: bool = False, sized: Network | None = None) -> None:
        """Run samples, so that the report also tells of saturation and headroom. `sized` has their free lengths."""
        self._network = sized or self._network
        self._ranges = Ranges(self._network, samples, stream)

    def report(self) -> JsonObject:
        """Return what `jacl inspect --json` prints."""
        source, layers = self._source, self._layers()
        return {
            "version": FORMAT_VERSION,
            "profile": self._network.profile,
            "platform": Target.of(None).platform,
            "samples": self._ranges.samples if self._ranges else 0,
            "macs": sum(layer["macs"] or 0 for layer in layers),
            "constant_bytes": sum(tensor.data.nbytes for tensor in source.tensors if tensor.data is not None),
            "inputs": list(source.inputs),
            "outputs": list(source.outputs),
            "tensors": [self._tensor(index) for index in range(len(source.tensors))],
            "layers": layers,
            "unsupported": self.unsupported,
            "signature": source.signature,
            "signatures": [
                {"key": key, "inputs": list(inputs), "outputs": list(outputs)}
                for key, (inputs, outputs) in source.signatures.items()
            ],
            "metadata": {name: value and list(value) for name, value in vars(source.metadata).items()},
            "float_layers": float_layers(self._network),
        }

    def _layers(self) -> list[JsonObject]:
        folded = fold_constants(self._network.graph)
        prepared = prepare(folded)
        as_written, as_run = _by_layer(folded.nodes), _by_layer(self._nodes_that_run(prepared))
        layers = []
        for position, layer in enumerate(self._source.layers):
            problem = self._network.layer_problems.get(position)
            sums = self._ranges.accumulators.get(position) if self._ranges else None
            layers.append(
                {
                    "layer": position,
                    "operator": layer.operator,
                    "inputs": list(layer.inputs),
                    "outputs": list(layer.outputs),
                    "macs": None if problem else sum(map(multiply_accumulates, as_written[position])),
                    "kernels": [] if problem else kernels(as_run[position], prepared.constants),
                    "unsupported": problem,
                    "accumulator": {**vars(sums), "headroom": sums.headroom} if sums else None,
                }
            )
        return layers

    def _nodes_that_run(self, graph: Graph) -> Sequence[Node]:
        """A layer that cannot run hides which nodes before it are needed, so all of them count then."""
        return graph.nodes if self.unsupported else live_nodes(graph.nodes, expose_state(graph).outputs)

    def _tensor(self, index: int) -> JsonObject:
        tensor, value = self._source.tensors[index], self._network.graph.tensors.get(index)
        return {
            "name": self._network.names.get(index, tensor.name),
            "shape": list(value.spec.shape if value else tensor.shape),
            "free_axes": list(tensor.free_axes) if index in self._source.inputs else None,
            "dtype": tensor.dtype,
            "constant": tensor.stored is not None,
            "quantization": _quantization(tensor),
            "saturation": self._ranges and self._ranges.saturation(index),
        }


def _by_layer(nodes: Iterable[Node]) -> dict[int, list[Node]]:
    layers = collections.defaultdict(list)
    for node in nodes:
        if node.origin is not None:
            layers[node.origin.layer].append(node)
    return layers


def _quantization(tensor: Tensor) -> JsonObject | None:
    """Report the file's own numbers, even ones that jacl refuses. JSON has no infinity and no NaN."""
    if not tensor.scales.any():
        return None
    return {
        "scales": [scale if np.isfinite(scale) else str(scale) for scale in tensor.scales.tolist()],
        "zero_points": tensor.zero_points.tolist(),
        "axis": None if tensor.scales.size == 1 else tensor.quantized_axis,
    }
