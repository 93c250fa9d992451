"""Plans a model with free axes again for each size of input, while its weights stay the model's own leaves."""

import dataclasses
import hashlib
from collections.abc import Hashable, Mapping
from typing import Any, Self

import jax
import numpy as np

from jacl.core.errors import ModelError, ValidationError
from jacl.graph.free_axes import pinned
from jacl.graph.ir import Graph, Stored
from jacl.graph.pipeline import prepare
from jacl.graph.source import Network
from jacl.kernels.bundle import Bundle, opened
from jacl.kernels.parameters import Parameters
from jacl.ops.linear.weighted import PreparedWeights

Shapes = tuple[tuple[int, ...], ...]

MOST_SIZES_KEPT = 64


@dataclasses.dataclass(frozen=True, eq=False)
class SizedGraph:
    """A network and its prepared graph at one size.

    Attributes:
        graph: It holds only the constants that depend on the size.
        shared: For each other constant's id, the id of the same one in the model as it was loaded, and its structure.
    """

    network: Network
    graph: Graph
    shared: Mapping[int, tuple[int, Any]]

    def constants(self, loaded: Mapping[int, Stored]) -> dict[int, Stored]:
        """Return all constants, given the leaves of the loaded model, which the user may have moved or changed."""
        shared = {
            own: jax.tree.unflatten(structure, jax.tree.leaves(loaded[other]))
            for own, (other, structure) in self.shared.items()
        }
        return {**self.graph.constants, **shared}


@dataclasses.dataclass(frozen=True, eq=False)
class Resizer:
    """The network as it was loaded, and by `_identities` the id and the structure of each of its constants."""

    network: Network
    loaded: Mapping[Hashable, tuple[int, Any]]

    @classmethod
    def of(cls, network: Network, prepared: Graph) -> Self:
        structures = {key: jax.tree.structure(stored) for key, stored in prepared.constants.items()}
        return cls(network, {identity: (key, structures[key]) for key, identity in _identities(prepared).items()})

    def at(self, shapes: Shapes) -> SizedGraph:
        """Return the graph for one sample of these shapes."""
        try:
            network = pinned(self.network.source, dict(enumerate(shapes))).translate(self.network.profile)
            network.require_supported()
        except ModelError as error:
            reasons = str(error).partition("\n")[2] or str(error)
            raise ValidationError(f"model: it cannot take the shapes {list(map(list, shapes))}:\n{reasons}") from None
        if network.departures.keys() - self.network.departures.keys():
            network.warn_of_departures(stacklevel=4)
        graph = prepare(network.graph)
        shared = {
            key: _as_loaded(graph.constants[key], *self.loaded[identity])
            for key, identity in _identities(graph).items()
            if identity in self.loaded
        }
        own = {key: stored for key, stored in graph.constants.items() if key not in shared}
        return SizedGraph(network, dataclasses.replace(graph, constants=own), shared)


def _identities(graph: Graph) -> dict[int, Hashable]:
    """Identify each constant by the layer that first reads it, its content, and its place among equal ones there."""
    identities: dict[int, Hashable] = {}
    counts: dict[Hashable, int] = {}
    for node in graph.nodes:
        for value in node.operands:
            if value.id in graph.constants and value.id not in identities:
                key = node.origin, *map(_content, _parts(graph.constants[value.id]))
                counts[key] = counts.get(key, 0) + 1
                identities[value.id] = key, counts[key]
    return identities


def _parts(stored: Stored) -> list[Any]:
    """Return a constant's arrays, and the parameters of each product that it holds."""
    parts = jax.tree.leaves(stored, is_leaf=lambda node: isinstance(node, Bundle))
    return [opened(jax.tree.map(np.asarray, part)) for part in parts]


def _is_packed(part: Any) -> bool:
    return isinstance(part, Parameters) and part.layout.platform is not None


def _content(part: Any) -> Hashable:
    """The best packing depends on the size, but each serves every size. So equal weights count alike in all."""
    if not _is_packed(part):
        return tuple(map(_digest, jax.tree.leaves(part)))
    leaves, structure = jax.tree.flatten(part.unpacked())
    return structure, *map(_digest, leaves)


def _as_loaded(own: Stored, loaded_id: int, loaded_structure: Any) -> tuple[int, Any]:
    """Return the loaded constant's id, and the structure in which its leaves stand for one of another size."""
    if isinstance(own, PreparedWeights) and any(map(_is_packed, _parts(own))):
        own = dataclasses.replace(own, _packed=loaded_structure.unflatten([0] * loaded_structure.num_leaves)._packed)
    return loaded_id, jax.tree.structure(own)


def _digest(leaf: jax.Array | np.ndarray) -> Hashable:
    values = np.asarray(leaf)
    return values.shape, values.dtype.name, hashlib.sha256(values.tobytes()).digest()


def remember(cache: dict[Shapes, Any], shapes: Shapes, value: Any) -> None:
    """Add an entry, and drop the oldest if there are too many. Each holds compiled code."""
    if len(cache) >= MOST_SIZES_KEPT:
        cache.pop(next(iter(cache)), None)
    cache[shapes] = value
