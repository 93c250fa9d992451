"""The static part of a model: its graphs, without the arrays that are its pytree leaves."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from jacl.graph.control_flow import may_fail, with_status
from jacl.graph.guards import Requirement, drop_guards, guard, requirements_in
from jacl.graph.ir import Graph, Value
from jacl.graph.passes.drop_dead_nodes import drop_dead_nodes
from jacl.graph.passes.remove_state import expose_state, start_from_initial_state
from jacl.graph.source import Network
from jacl.models.resizing import Resizer


class Method(NamedTuple):
    """The graph that a method of a model runs. Unless `requirements` is None, its last output is a status."""

    graph: Graph
    requirements: tuple[Requirement, ...] | None


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """A model's graph before and after the load-time passes, and the graph that each method of the model runs.

    Attributes:
        network: The file's layers, and the raw graph. Its constants are views of the file's bytes.
        prepared: The graph after `pipeline.prepare`, without its constants: the model holds those.
        resizer: What plans the graph for other sizes, if the model has free axes.
        built_leaves: Weak references to the model's leaves as they were built. A pickle has none.
        is_checked: Whether its guards count.
    """

    network: Network
    prepared: Graph
    resizer: Resizer | None = None
    built_leaves: tuple[Callable[[], object], ...] = ()
    is_checked: bool = True

    def __reduce__(self) -> tuple[type[Self], tuple[Network, Graph, Resizer | None, tuple[()], bool]]:
        return type(self), (self.network, self.prepared, self.resizer, (), self.is_checked)

    @functools.cached_property
    def jitted(self) -> dict[Callable[..., Any], Callable[..., Any]]:
        """The compiled methods that take the constants as arguments. Models that differ only in those share them."""
        return {}

    @functools.cached_property
    def activations(self) -> dict[str, Value]:
        """The inputs and each layer's results, by name, in execution order."""
        source, tensors = self.network.source, self.prepared.tensors
        written = [*source.inputs, *(index for layer in source.layers for index in layer.outputs)]
        return {self.network.names[index]: tensors[index] for index in written if index in tensors}

    @functools.cached_property
    def call(self) -> Method:
        """From the inputs to the outputs, starting from the initial state."""
        return self._method(start_from_initial_state(self.prepared))

    @functools.cached_property
    def step(self) -> Method:
        """From the inputs and the state to the outputs and the next state."""
        return self._method(expose_state(self.prepared))

    @functools.cached_property
    def intermediates(self) -> Method:
        """From the inputs to the activations, starting from the initial state."""
        graph = dataclasses.replace(self.prepared, outputs=tuple(self.activations.values()))
        return self._method(start_from_initial_state(graph))

    def _method(self, graph: Graph) -> Method:
        """Keep only what the outputs need."""
        graph = drop_dead_nodes(dataclasses.replace(graph if self.is_checked else drop_guards(graph), tensors={}))
        if not may_fail(graph):
            return Method(graph, requirements=None)
        return Method(with_status(graph).without(guard), tuple(requirements_in(graph)))
