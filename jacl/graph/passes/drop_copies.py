"""Removes the nodes that only give an array a second id."""

from jacl.graph.ir import Graph, identity


def drop_copies(graph: Graph) -> Graph:
    """Remove `identity` nodes, and let their readers read the original array."""
    return graph.without(identity)
