"""Runs a graph on a few samples at once, and returns the values inside it."""

import math
from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np

from jacl.graph.control_flow import require_success, with_status
from jacl.graph.guards import requirements_in
from jacl.graph.ir import Graph, Stored, Value
from jacl.graph.passes.remove_state import expose_state
from jacl.quantizing.node_programs import NodeRunner

Sample = Sequence[np.ndarray]  # One array for each input of a graph, and then one for each state.
Tensors = Mapping[str, np.ndarray]  # Values by name, with a leading axis of samples.
Range = tuple[float, float]

UNBOUNDED = (-math.inf, math.inf)
_MOST_ELEMENTS_AT_ONCE, _MOST_SAMPLES_AT_ONCE = 2**24, 32


class Probe:
    """Computes `values` for `chunk_size` samples at a time.

    Attributes:
        runner: What runs each node.
    """

    def __init__(self, graph: Graph, values: Mapping[str, Value], chunk_size: int | None = None) -> None:
        self._graph, self._values, self._states = with_status(expose_state(graph)), values, graph.states
        elements = 1 + sum(math.prod(value.spec.shape) for value in values.values())
        self.chunk_size = chunk_size or min(max(_MOST_ELEMENTS_AT_ONCE // elements, 1), _MOST_SAMPLES_AT_ONCE)
        self.runner = NodeRunner(graph.constants, self.chunk_size)
        with jax.enable_x64(True):  # int64 constants must stay so.
            self._constants = jax.device_put(dict(graph.constants))

    def chunks(self, samples: Sequence[Sample]) -> Iterator[Sequence[Sample]]:
        return (samples[start : start + self.chunk_size] for start in range(0, len(samples), self.chunk_size))

    def __call__(self, chunk: Sequence[Sample], clamps: Mapping[str, Range] | None = None) -> Tensors:
        """Return the values for some samples. `clamps` limit float results, as saturation would."""
        return self.named(self.run(chunk, clamps), len(chunk))

    def step(self, sample: Sample) -> tuple[Tensors, list[np.ndarray]]:
        """Return the values for one sample, and the state that it leaves."""
        stored = self.run([sample])
        arrays = [(np.array(stored[state.next.id]), state.next.id in self._constants) for state in self._states]
        return self.named(stored, 1), [array if is_constant else array[0] for array, is_constant in arrays]

    def run(self, chunk: Sequence[Sample], clamps: Mapping[str, Range] | None = None) -> dict[int, Stored]:
        """Return every array by id, for a chunk that is filled up."""
        bounds = {self._values[name].id: ends for name, ends in (clamps or {}).items() if name in self._values}
        columns = zip(self._graph.inputs, *chunk, strict=True)
        stored: dict = self._constants | {value.id: self.filled(np.stack(column)) for value, *column in columns}
        for node in self._graph.nodes:
            for value, result in zip(node.outputs, self.runner.results(node, stored), strict=True):
                stored[value.id] = np.clip(np.asarray(result), *bounds[value.id]) if value.id in bounds else result
        require_success(stored[self._graph.outputs[-1].id], requirements_in(self._graph))
        return stored

    def named(self, stored: Mapping[int, Stored], count: int) -> Tensors:
        """Return the values of a run's first samples."""
        return {name: np.asarray(stored[value.id])[:count] for name, value in self._values.items()}

    def filled(self, array: np.ndarray) -> np.ndarray:
        """Fill up a short chunk with its last sample, so that it needs no compilation of its own."""
        return array if len(array) == self.chunk_size else array.take(range(self.chunk_size), 0, mode="clip")
