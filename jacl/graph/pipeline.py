"""The order in which passes run: some when a model is loaded, and some when it is compiled for a device."""

from collections.abc import Callable

from jacl.core.explanation import Target
from jacl.graph.ir import Graph
from jacl.graph.passes.absorb_padding import absorb_padding
from jacl.graph.passes.channels_last import channels_last
from jacl.graph.passes.drop_copies import drop_copies
from jacl.graph.passes.drop_dead_nodes import drop_dead_nodes
from jacl.graph.passes.fold_constants import fold_constants
from jacl.graph.passes.fuse import fuse
from jacl.graph.passes.prepare_regions import prepare_regions
from jacl.graph.passes.prepare_weights import prepare_weights
from jacl.graph.passes.stride_products import stride_products
from jacl.graph.passes.unpack_weights import unpack_weights

# `prepare_weights` is last, because it hides the weights' values from any pass after it.
LOAD_PASSES: tuple[Callable[[Graph], Graph], ...] = (
    channels_last,
    fold_constants,
    drop_copies,
    absorb_padding,
    drop_dead_nodes,
    prepare_weights,
)

TARGET_PASSES: tuple[Callable[[Graph, Target, int], Graph], ...] = (stride_products, fuse, unpack_weights)


def prepare(graph: Graph) -> Graph:
    """Turn a graph as it was built into the one that a model runs on any device."""
    for apply_pass in LOAD_PASSES:
        graph = apply_pass(graph)
    return prepare_regions(graph, prepare)


def specialize(graph: Graph, target: Target, samples: int = 1) -> Graph:
    """Rewrite a prepared graph for the device that it is being lowered for, which runs `samples` at once.

    The graph has no state and no dead nodes, and only its outputs must stay computable. Its constants are concrete
    arrays if they are compiled into the program, and tracers if they are arguments. `Target()` asks for the portable
    graph, which serves shape inference and derivatives.
    """
    for apply_pass in TARGET_PASSES:
        graph = drop_dead_nodes(apply_pass(graph, target, samples))
    return graph
