"""Times each of a model's layers alone, on the values that it gets in the model."""

import collections
import dataclasses
import functools
import math
import statistics
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jacl.analysis.inspect.costs import kernels, multiply_accumulates
from jacl.benchmarking import machine, peers, timing
from jacl.benchmarking.case import Contender
from jacl.benchmarking.results import EMPTY_CALL, Row, net_share
from jacl.graph.ir import Graph, Node, Origin, Value
from jacl.graph.passes.drop_dead_nodes import drop_unused_constants
from jacl.models.batching import Embedded, run_batch
from jacl.models.model import COMPILER_OPTIONS, Model, graph_of, split_samples
from jacl.ops.movement.shape import reshape

_ROUNDS, _SAMPLE_SECONDS = 7, 0.002


@dataclasses.dataclass(frozen=True)
class Layers:
    """The graph that a call of a model runs, cut into its file's layers.

    `batched` tells which of the graph's inputs have a batch axis.
    """

    graph: Graph
    batched: tuple[bool, ...]
    batch: int

    @classmethod
    def of(cls, model: Model, inputs: Sequence[Any]) -> "Layers":
        graph, batched = graph_of(model, inputs)
        return cls(graph, batched, next((len(x) for x, own in zip(inputs, batched, strict=True) if own), 1))

    @property
    def traffic(self) -> int:
        """The bytes of the inputs, the weights and the outputs."""
        return self._traffic(self.graph)

    @property
    def operations(self) -> int:
        return self._operations(self.graph.nodes)

    @property
    def arithmetic(self) -> str:
        return _arithmetic(self.graph.nodes)

    def measure(self, model: Model, inputs: Sequence[Any], limits: Mapping[str, float]) -> list[Row]:
        """Return a row for each layer that does any work. Layers that differ only in their values are timed once."""
        values = self._values(
            split_samples(model, [_first(*pair) for pair in zip(inputs, self.batched, strict=True)])[0]
        )
        times: dict[Hashable, float] = {}
        rows = []
        for origin, part in self._parts().items():
            if (form := _form(part)) not in times:
                times[form] = _seconds(self._contender(part, values))
            work = self._traffic(part), self._operations(part.nodes), _arithmetic(part.nodes)
            rows.append(
                origin._asdict()
                | {"shape": list(part.nodes[-1].outputs[0].spec.shape), "seconds": times[form]}
                | {"kernel": ", ".join(kernels(part.nodes, part.constants)) or "xla"}
                | machine.share_of_limit(limits, times[form], *work)
            )
        return rows

    @functools.cached_property
    def _varying(self) -> set[int]:
        """The ids of the values that differ from sample to sample."""
        ids = {value.id for value, is_batched in zip(self.graph.inputs, self.batched, strict=True) if is_batched}
        for node in self.graph.nodes:
            if any(value.id in ids for value in node.operands):
                ids.update(value.id for value in node.outputs)
        return ids

    def _parts(self) -> dict[Origin, Graph]:
        """Return each layer as a graph. A reshape costs nothing inside a model, and alone would cost a copy."""
        by_layer: dict[Origin, list[Node]] = collections.defaultdict(list)
        for node in self.graph.nodes:
            if node.origin is not None and node.outputs:
                by_layer[node.origin].append(node)
        working = (item for item in by_layer.items() if any(node.operator is not reshape for node in item[1]))
        return {origin: self._part(nodes) for origin, nodes in sorted(working, key=lambda item: item[0])}

    def _part(self, nodes: Sequence[Node]) -> Graph:
        made = {value.id: value for node in nodes for value in node.outputs}
        read = {value.id: value for node in nodes for value in node.operands}
        inputs = tuple(value for id, value in read.items() if id not in made and id not in self.graph.constants)
        outputs = tuple(value for id, value in made.items() if id not in read)
        return drop_unused_constants(Graph(tuple(nodes), inputs, outputs, self.graph.constants))

    def _values(self, sample: Sequence[Any]) -> dict[int, jax.Array]:
        """Return every value of the graph for one sample, by id."""
        computed = tuple(value for node in self.graph.nodes for value in node.outputs)
        graph = dataclasses.replace(self.graph, outputs=computed)
        results = jax.jit(lambda constants: run_batch(graph, constants, sample, self.batched))(graph.constants)
        pairs = zip((*graph.inputs, *computed), (*sample, *results), strict=True)
        return {value.id: jnp.asarray(array) for value, array in pairs}

    def _contender(self, part: Graph, values: Mapping[int, jax.Array]) -> Contender:
        """Compile a layer as a model would, with its weights as constants, for a batch that repeats the sample."""
        batched, first_id = tuple(value.id in self._varying for value in part.inputs), self.graph.first_unused_id()
        inputs, unpacking, arrays = list(part.inputs), [], [values[value.id] for value in part.inputs]
        for at, value in enumerate(part.inputs):
            if batched[at]:  # Not every value of a sample has a leading 1 along which to stack them.
                inputs[at] = Value(first_id + at, value.spec._replace(shape=(1, *value.spec.shape), quantization=None))
                unpacking.append(Node(_only_sample, None, (inputs[at],), (value,)))
                arrays[at] = jnp.broadcast_to(arrays[at], (self.batch, *value.spec.shape))
        graph = dataclasses.replace(part, nodes=(*unpacking, *part.nodes), inputs=tuple(inputs), constants={})
        constants = Embedded(part.constants)
        layer = jax.jit(lambda *arrays: run_batch(graph, constants, arrays, batched), compiler_options=COMPILER_OPTIONS)
        return Contender(functools.partial(layer, *arrays), lambda results: results[0].block_until_ready())

    def _traffic(self, graph: Graph) -> int:
        weights = {value.id: value for node in graph.nodes for value in node.operands if value.id in graph.constants}
        return sum(
            math.prod(value.spec.shape) * value.spec.dtype.itemsize * (self.batch if value.id in self._varying else 1)
            for value in (*graph.inputs, *weights.values(), *graph.outputs)
        )

    def _operations(self, nodes: Sequence[Node]) -> int:
        return 2 * self.batch * sum(map(multiply_accumulates, nodes))


def _first(array: Any, is_batched: bool) -> Any:
    return array[:1] if is_batched else array


def _only_sample(stacked: jax.Array) -> jax.Array:
    return stacked[0]


def _arithmetic(nodes: Sequence[Node]) -> str:
    """Name the peak that bounds most of the products, by the dtype of their weights."""
    products: collections.Counter[str] = collections.Counter({"float32": 0})
    for node in nodes:
        if count := multiply_accumulates(node):
            products[machine.arithmetic_of(node.operands[1].spec.dtype)] += count
    return products.most_common(1)[0][0]


def _form(part: Graph) -> Hashable:
    """Return what decides a layer's time. How long a loop or a branch takes depends on its values too."""

    def form(node: Node) -> Hashable:
        fields = {name: value for name, value in vars(node.config).items() if name[0] != "_"} if node.config else {}
        arrays = [(x.spec.shape, x.spec.dtype, x.id in part.constants) for x in (*node.operands, *node.outputs)]
        return node if node.regions else (node.operator, repr(fields | {"output": None}), *arrays)

    return tuple(map(form, part.nodes))


def _seconds(layer: Contender) -> float:
    """Return the time of a layer's kernels on a GPU, and elsewhere that of its call less an empty call's."""
    if machine.times_kernels():
        return statistics.median(timing.interleaved({"jacl": layer}, 3, kernel_time=True)["jacl"])
    samples = timing.interleaved({"jacl": layer, EMPTY_CALL: peers.empty_call()}, _ROUNDS, False, _SAMPLE_SECONDS)
    ours, empty = map(statistics.median, samples.values())
    return ours * net_share(ours / empty)
