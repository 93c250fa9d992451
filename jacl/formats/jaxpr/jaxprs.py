"""Walks a jaxpr, and gives its symbolic lengths their values."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax.export import is_symbolic_dim
from jax.extend.core import JaxprEqn


def inner_jaxpr(function: Any) -> Any:
    """Return a jaxpr without the constants that it may be closed over."""
    return getattr(function, "jaxpr", function)


def jaxprs_in(function: Any) -> Iterator[Any]:
    """Yield a jaxpr, and all those that its equations hold."""
    yield function
    for equation in inner_jaxpr(function).eqns:
        for inner in jax.tree.leaves(equation.params):
            yield from jaxprs_in(inner) if hasattr(inner, "eqns") else ()


def equations_of(function: Any) -> Iterator[JaxprEqn]:
    """Yield the equations of a jaxpr, and of all those that they hold."""
    return (equation for jaxpr in jaxprs_in(function) for equation in inner_jaxpr(jaxpr).eqns)


def has_free_length(equation: JaxprEqn) -> bool:
    """Return whether an equation reads or writes an array with a symbolic length."""
    atoms = (*equation.invars, *equation.outvars)
    return any(is_symbolic_dim(length) for atom in atoms for length in getattr(atom.aval, "shape", ()))


@dataclasses.dataclass(frozen=True)
class Bindings:
    """What a jaxpr with symbolic lengths is read with.

    Attributes:
        lengths: The value of each symbolic length, by its text.
        copies: The values that each constant had when it was traced, by its `id`.
    """

    lengths: Mapping[str, int] = dataclasses.field(default_factory=dict)
    copies: Mapping[int, np.ndarray] = dataclasses.field(default_factory=dict)

    def sized(self, tree: Any) -> Any:
        """Return shapes or parameters with an integer for each symbolic length."""
        if not self.lengths:
            return tree
        return jax.tree.map(lambda leaf: self.lengths[str(leaf)] if is_symbolic_dim(leaf) else leaf, tree)

    def sized_result(self, aval: Any) -> Any:
        return aval.update(shape=self.sized(aval.shape)) if self.lengths and hasattr(aval, "shape") else aval

    def as_traced(self, constant: Any) -> Any:
        return self.copies.get(id(constant), constant)
