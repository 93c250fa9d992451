"""Which tensors of a file hold the values of a graph."""

import collections
import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jacl.core.spec import Spec
from jacl.formats.tflite.runtimes import runtime_of
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer.contents import FileGraph, FileOperator
from jacl.graph.ir import Graph, State, Value
from jacl.graph.liveness import use_counts
from jacl.profiles import ProfileName

# Objections with these words leave a file usable: they concern extreme values, or a rounding that jacl lacks.
_TOLERATED = ("overflows", "jacl")

Reasons = dict[str, list[str]]  # Each reason, and the layers to which it applies.


def no_reasons() -> Reasons:
    return collections.defaultdict(list)


@dataclasses.dataclass
class File:
    """The subgraphs so far, for the runtime of a profile.

    Attributes:
        has_free_axes: Whether the operators must also suit other lengths than the graph has.
        explicitly_padded: With free axes, the layers whose padding is not "same" at some size, by name.
        problems: Why the file cannot be written.
        departures: Why the runtime may not give the model's results.
    """

    profile: ProfileName
    has_free_axes: bool = False
    explicitly_padded: set[str] = dataclasses.field(default_factory=set)
    graphs: list[FileGraph] = dataclasses.field(default_factory=list)
    problems: Reasons = dataclasses.field(default_factory=no_reasons)
    departures: Reasons = dataclasses.field(default_factory=no_reasons)

    def add_graph(self, name: str) -> tuple[int, FileGraph]:
        self.graphs.append(FileGraph(name))
        return len(self.graphs) - 1, self.graphs[-1]


class Scope:
    """A graph on its way into one of a file's subgraphs. `names` are by id."""

    def __init__(self, file: File, target: FileGraph, graph: Graph, names: Mapping[int, str]) -> None:
        self.file, self.target, self.graph, self.names = file, target, graph, names
        # The states that recurrent layers update in place, by the id of their current value.
        self.states_in_place: dict[int, State] = {}
        self._indices: dict[Value, int] = {}
        self._written: dict[int, int] = {}

    @functools.cached_property
    def uses(self) -> Mapping[int, int]:
        return use_counts(self.graph)

    def bind(self, value: Value, index: int) -> int:
        """Note that a tensor holds an input or a result."""
        self._indices[value] = self._written[value.id] = index
        return index

    def write(self, value: Value, name: str) -> int:
        """Return a new tensor for an input or a result."""
        return self.bind(value, self.target.declare(self.names.get(value.id, name), value.spec))

    def read(self, value: Value, name: str) -> int:
        """Return the tensor of a value. A tensor has one quantization, so a reshape copies it for any other."""
        if value not in self._indices:
            data = self.graph.constants.get(value.id)
            self._indices[value] = self.target.declare(name, value.spec, None if data is None else np.asarray(data))
            if data is None and value.id in self._written:
                self.copy(self._written[value.id], self._indices[value])
        return self._indices[value]

    def stored(self, value: Value, name: str) -> int:
        """Return a tensor with a value's stored values, whatever its quantization."""
        return self._written[value.id] if value.id in self._written else self.read(value, name)

    def copy(self, source: int, destination: int) -> int:
        """Add a reshape from one tensor to another."""
        tensor = self.target.tensors[destination]
        shape = self.target.integers(f"{tensor.name}/shape", tensor.shape)
        self.target.operators.append(FileOperator("RESHAPE", [source, shape], [destination]))
        return destination

    def reshaped(self, source: int, spec: Spec, name: str) -> int:
        return self.copy(source, self.target.declare(name, spec))

    def add(self, operator: FileOperator, place: str) -> None:
        """Add an operator, unless the runtime fails on it."""
        layer = self.target.layer(operator)
        objections = list(runtime_of(self.file.profile).for_layer(layer).objections(layer))
        for objection in objections:
            if not any(words in objection for words in _TOLERATED):
                raise Unsupported(f"as {operator.name}, {objection}")
        for objection in objections:
            self.file.departures[f"{operator.name}: {objection}"].append(repr(place))
        self.target.operators.append(operator)

    def snapshot(self) -> "Snapshot":
        return Snapshot(len(self.target.tensors), len(self.target.operators), len(self.file.graphs))

    def restore(self, snapshot: "Snapshot") -> None:
        """Take back all that was added since a snapshot."""
        del self.target.tensors[snapshot.tensors :], self.target.operators[snapshot.operators :]
        del self.file.graphs[snapshot.graphs :]
        self._indices = {value: index for value, index in self._indices.items() if index < snapshot.tensors}
        self._written = {key: index for key, index in self._written.items() if index < snapshot.tensors}


class Snapshot(NamedTuple):
    tensors: int
    operators: int
    graphs: int
