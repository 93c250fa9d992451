"""Finds the network behind a model, for the functions that build a new model or a file from it."""

import jax
import numpy as np

from jacl.core.errors import require
from jacl.graph.ir import Array
from jacl.graph.pipeline import prepare
from jacl.graph.source import Network
from jacl.models.model import Model, network_of


def unchanged_network(model: Model) -> Network:
    """Return the network from which a model was built. Refuse a model whose leaves no longer hold its weights."""
    require(isinstance(model, Model), "model", f"a {type(model).__name__}", "it must come from trace or load_tflite")
    network, leaves = network_of(model), jax.tree.leaves(model)
    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
    require(not is_traced, "model", "traced", "its weights must be concrete: call this outside jit")
    built_leaves = [id(reference()) for reference in model._program.built_leaves]
    if built_leaves == list(map(id, leaves)):  # Arrays are immutable, and preparing them again takes their memory.
        return network
    pairs = zip(leaves, jax.tree.leaves(dict(prepare(network.graph).constants)), strict=True)
    is_same = all(_have_same_bytes(leaf, built) for leaf, built in pairs)
    rule = "prepared weights cannot be unpacked: trace the new weights, or train with jacl.trainable"
    require(is_same, "model", "a pytree whose leaves were changed", rule)
    return network


def _have_same_bytes(*arrays: Array) -> bool:
    first, second = (np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in arrays)
    return first == second
