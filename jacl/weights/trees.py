"""The names of a tree's leaves."""

from typing import Any

import jax

from jacl.ops.linear.quantized_weight import is_quantized


def named_leaves(tree: Any) -> tuple[list[str], list[Any], Any]:
    """Return each leaf's keys joined by slashes, the leaves, and the structure. A `QuantizedWeight` is one leaf."""
    pairs, structure = jax.tree.flatten_with_path(tree, is_leaf=is_quantized)
    names = [jax.tree_util.keystr(path, simple=True, separator="/") for path, _ in pairs]
    return names, [leaf for _, leaf in pairs], structure
