"""A model's inputs and outputs are flat. This names the arrays of a pytree, and lets a call pass that pytree whole."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from jacl.core.errors import naming, require
from jacl.core.quantization import QuantizedArray


def named_arrays(tree: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """Return a pytree's arrays in JAX's order, each with its path after a prefix.

    >>> named_arrays({"keys": [1, 2]}, "cache")
    [('cache_keys_0', 1), ('cache_keys_1', 2)]
    """
    leaves = jax.tree.leaves_with_path(tree, lambda node: isinstance(node, QuantizedArray))
    paths = (jax.tree_util.keystr(path, simple=True, separator="_") for path, _ in leaves)
    return [("_".join(filter(None, (prefix, path))), leaf) for path, (_, leaf) in zip(paths, leaves, strict=True)]


def flat_inputs(names: Sequence[str], inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Replace each pytree among a call's inputs by its arrays, whose paths must end the names of the model's inputs."""
    if all(hasattr(array, "shape") for array in inputs):
        return inputs
    arrays = [pair for tree in inputs for pair in named_arrays(tree)]
    if not arrays or not all(hasattr(array, "shape") for _, array in arrays):
        return inputs  # The checks of the call say what is wrong.
    paths = [path for path, _ in arrays]
    fits = all(not path or f"_{name}".endswith(f"_{path}") for name, path in zip(names, paths, strict=False))
    with naming("model"):
        require(fits, "the list of paths in the inputs", paths, f"the model takes {list(names)}")
    return tuple(array for _, array in arrays)


def flat_named_inputs(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Do the same for inputs that are given by name."""
    flat = dict(pair for name, tree in inputs.items() for pair in named_arrays(tree, name))
    return flat if flat and all(hasattr(array, "shape") for array in flat.values()) else dict(inputs)
