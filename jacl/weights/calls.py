"""A call of a user's function, in which views take the place of some leaves of the arguments."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np

from jacl.ops.linear.quantized_weight import is_quantized
from jacl.weights.combinations import computed
from jacl.weights.interpreter import interpret
from jacl.weights.stored import view_of
from jacl.weights.views import View

_TRACED = object()


@jax.tree_util.register_pytree_node_class
class Call:
    """A function and the leaves of its `(args, kwargs)`. As a pytree, it has the arrays among them as its children."""

    def __init__(self, function: Callable[..., Any], structure: Any, leaves: Sequence[Any]) -> None:
        self.function, self.structure, self.leaves = function, structure, leaves

    @classmethod
    def of(cls, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Self:
        leaves, structure = jax.tree.flatten((args, kwargs), is_leaf=is_quantized)
        return cls(function, structure, leaves)

    def run(self, given: Mapping[int, View]) -> Any:
        """Call the function with these views, and with one of each other `QuantizedWeight`.

        The other leaves reach it as they are, so Python's numbers stay static. A leaf that it hands back is not read.
        """
        views = {at: view_of(leaf, at) for at, leaf in enumerate(self.leaves) if is_quantized(leaf)} | dict(given)
        traced: list[Any] = []

        def on_floats(*floats: jax.Array) -> list[jax.Array]:
            replaced = dict(zip(views, floats, strict=True))
            args, kwargs = self.structure.unflatten(replaced.get(at, leaf) for at, leaf in enumerate(self.leaves))
            leaves, structure = jax.tree.flatten(self.function(*args, **kwargs))
            traced.extend([structure, *(_TRACED if isinstance(leaf, jax.core.Tracer) else leaf for leaf in leaves)])
            return [leaf for leaf in leaves if isinstance(leaf, jax.core.Tracer)]

        def returned(value: Any) -> Any:
            is_whole = isinstance(value, View) and _identity(value) in whole
            return whole[_identity(value)] if is_whole else computed(value)

        jaxpr = jax.make_jaxpr(on_floats)(*(view.aval for view in views.values()))
        whole = {_identity(view): self.leaves[at] for at, view in views.items()}
        results = map(returned, interpret(jaxpr, *views.values()))
        return traced[0].unflatten(next(results) if leaf is _TRACED else leaf for leaf in traced[1:])

    def tree_flatten(self) -> tuple[list[Any], Any]:
        others = tuple(_TRACED if is_array(leaf) else leaf for leaf in self.leaves)
        return [leaf for leaf in self.leaves if is_array(leaf)], (self.function, self.structure, others)

    @classmethod
    def tree_unflatten(cls, static: Any, children: Sequence[Any]) -> Self:
        (function, structure, others), arrays = static, iter(children)
        return cls(function, structure, [next(arrays) if leaf is _TRACED else leaf for leaf in others])


def is_array(leaf: object) -> bool:
    is_numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind not in "OSU"
    return is_numeric or is_quantized(leaf) or isinstance(leaf, jax.Array | jax.ShapeDtypeStruct)


def _identity(view: View) -> Any:
    """The static fields tell a whole leaf from every other leaf, and from its own parts."""
    return jax.tree.structure(view.replace(aval=view.aval.dtype))
