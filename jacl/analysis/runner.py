"""Runs a network eagerly, one sample at a time, so that its tensors can be read and replaced between layers."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from jacl.core.errors import require
from jacl.graph.control_flow import require_success, with_status
from jacl.graph.guards import requirements_in
from jacl.graph.interpreter import run_graph
from jacl.graph.ir import Array, Graph, Stored, Value
from jacl.graph.passes.fold_constants import fold_constants
from jacl.graph.passes.prepare_weights import prepare_weights
from jacl.graph.passes.remove_state import expose_state
from jacl.graph.source import Network
from jacl.models.model import Model, network_of, sized_for

Sample = Sequence[np.ndarray]  # One array for each of the model's inputs.
Tensors = Mapping[int, np.ndarray]  # One sample's stored values, by their index in the file.


def network_for(model: Model, samples: Sequence[Sample]) -> Network:
    """Return a model's network at the size of some samples, which must all have the same."""
    sizes = list(dict.fromkeys(tuple(array.shape for array in sample) for sample in samples))
    rule = "all must have one size: pin it with --input-shape, or give them one at a time"
    require(len(sizes) == 1, "the list of the samples' shapes", sizes, rule)
    return network_of(sized_for(model, samples[0]))


@dataclasses.dataclass(frozen=True)
class UnfusedNetwork:
    """A network after only the passes that join no two layers, so that each reads the tensors that the file names."""

    network: Network

    @functools.cached_property
    def folded(self) -> Graph:
        """The graph with its constants folded, and its weights as the file has them."""
        return fold_constants(self.network.decoded_graph())

    @functools.cached_property
    def prepared(self) -> Graph:
        """The graph that runs. Its values have the ids that they have in `folded`."""
        return prepare_weights(self.folded)

    def activations_read(self, position: int) -> set[int]:
        """Return the tensors that a layer reads, other than constants and variables."""
        source, graph = self.network.source, self.folded
        computed = (index for index in source.layers[position].inputs if index is not None and index in graph.tensors)
        return {
            index
            for index in computed
            if graph.tensors[index].id not in graph.constants and not source.tensors[index].is_variable
        }


class Runner:
    """Takes samples through a network. In a `stream`, each starts from the state that the one before it left.

    Attributes:
        computed: The constants, the inputs and every node's results for the latest sample, by id.
    """

    def __init__(self, unfused: UnfusedNetwork, stream: bool) -> None:
        unfused.network.require_supported()
        self._graph, self._stream = with_status(expose_state(unfused.prepared)), stream
        self._constants = unfused.folded.constants
        self._state: list[Array] = [np.asarray(self._constants[state.initial.id]) for state in unfused.folded.states]
        self.computed: dict[int, Stored] = {}

    def __call__(self, inputs: Sample, replacements: Tensors | None = None) -> Tensors:
        """Return each of the file's tensors as it was computed. Later layers read the `replacements` in its place."""
        graph = self._graph
        replaced = {
            graph.tensors[index].id: values.astype(graph.tensors[index].spec.dtype, copy=False)
            for index, values in (replacements or {}).items()
        }
        self.computed = dict(self._constants)

        def record_and_replace(value: Value, array: Array) -> Array:
            self.computed[value.id] = array
            return replaced.get(value.id, array)

        arrays = [record_and_replace(*pair) for pair in zip(graph.inputs, [*inputs, *self._state], strict=True)]
        constants = {key: replaced.get(key, array) for key, array in graph.constants.items()}
        *outputs, status = run_graph(dataclasses.replace(graph, constants=constants), arrays, record_and_replace)
        require_success(status, requirements_in(graph))
        if self._stream:
            self._state = list(outputs[len(outputs) - len(self._state) :])
        return {index: np.asarray(self.computed[value.id]) for index, value in graph.tensors.items()}
