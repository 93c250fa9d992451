"""A graph as plain tuples of what has a stable pickle: arrays, operators, configs and quantizations.

This is part of a pickled `Trainable`, so a change needs a new `jacl.pickles.VERSION` and a migration.
"""

from typing import Any

import jax
import numpy as np

from jacl.core.spec import Spec
from jacl.graph import control_flow
from jacl.graph.guards import Requirement, guard
from jacl.graph.ir import Graph, Node, State, Value, identity
from jacl.graph.passes.fold_constants import unfolded

_FUNCTIONS: dict[str, Any] = {
    "identity": identity,
    "unfolded": unfolded,
    "counted_loop": control_flow.counted_loop,
    "while_loop": control_flow.while_loop,
    "branch": control_flow.branch,
    "guard": guard,
}
_NAMES = {function: name for name, function in _FUNCTIONS.items()}


def stored_graph(graph: Graph) -> dict[str, Any]:
    """Return the plain form. Values go by their place in its list of them."""
    places: dict[Value, int] = {}

    def placed(tree: object) -> Any:
        return jax.tree.map(lambda value: places.setdefault(value, len(places)), tree)

    def stored(node: Node) -> tuple:
        operator, regions = _NAMES.get(node.operator, node.operator), list(map(stored_graph, node.regions))  # type: ignore[call-overload]
        keywords = {key: vars(item) if key == "requirement" else item for key, item in node.keywords.items()}
        return operator, node.config, placed(node.inputs), placed(node.outputs), regions, keywords

    return {
        "nodes": list(map(stored, graph.nodes)),
        "ends": placed((graph.inputs, graph.outputs, tuple(map(tuple, graph.states)))),
        "constants": {key: np.asarray(array) for key, array in graph.constants.items()},
        "values": [(value.id, *value.spec) for value in places],
    }


def restored_graph(stored: dict[str, Any]) -> Graph:
    values = [Value(key, Spec(*spec)) for key, *spec in stored["values"]]

    def found(tree: object) -> Any:
        return jax.tree.map(values.__getitem__, tree)

    nodes = []
    for operator, config, inputs, outputs, regions, plain in stored["nodes"]:
        keywords = {key: Requirement(**item) if key == "requirement" else item for key, item in plain.items()}
        function, graphs = _FUNCTIONS.get(operator, operator), tuple(map(restored_graph, regions))
        nodes.append(Node(function, config, found(inputs), found(outputs), graphs, keywords=keywords))
    inputs, outputs, states = found(stored["ends"])
    return Graph(tuple(nodes), inputs, outputs, stored["constants"], tuple(State(*state) for state in states))
