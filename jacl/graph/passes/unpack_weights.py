"""Unpacks the constant weights that were packed for another platform, so that the program need not on each call."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jacl.core.explanation import Target
from jacl.graph.ir import Graph
from jacl.kernels.backend import current_backend
from jacl.kernels.bundle import Bundle


def unpack_weights(graph: Graph, target: Target, samples: int) -> Graph:
    """Give plain weights to the nodes that `fuse` has left, unless the target's own kernels may yet run them."""
    is_portable = target.exported or target.devices > 1 or current_backend() == "xla"
    own = None if is_portable else target.platform

    def unpacked(node: Any) -> Any:
        if not isinstance(node, Bundle) or any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(node)):
            return node
        parameters = jax.tree.map(np.asarray, node).open()
        if parameters.layout.platform in (None, own):
            return node
        return parameters.unpacked().bundled()

    return dataclasses.replace(
        graph, constants=jax.tree.map(unpacked, graph.constants, is_leaf=lambda node: isinstance(node, Bundle))
    )
