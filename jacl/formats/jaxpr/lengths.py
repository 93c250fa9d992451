"""A jaxpr with symbolic lengths, such as those of `jax.export.symbolic_shape`. A graph is built for each size."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from jax.extend.core import Literal

from jacl.core.errors import ModelError
from jacl.formats.jaxpr.jaxprs import Bindings, equations_of, jaxprs_in
from jacl.formats.jaxpr.terms import Shape

# The value of all variables in the model's own shapes is the first of these that the constraints allow.
_PLACEHOLDERS = (8, 16, 64, 256, 1024, 4096, 16384, 4, 2, 1)
_VARIABLE = re.compile(r"\b[A-Za-z_]\w*\b(?!\()")


def free_axes(shape: Sequence[Any]) -> tuple[int, ...]:
    return tuple(axis for axis, length in enumerate(shape) if export.is_symbolic_dim(length))


class SymbolicLengths:
    """The symbolic lengths of a jaxpr, and copies of its constants, since it is read long after it was traced."""

    def __init__(self, jaxpr: Any) -> None:
        self._inputs = [aval.shape for aval in jaxpr.in_avals]
        arrays = (x for x in _constants_in(jaxpr) if isinstance(getattr(x, "dtype", None), np.dtype))
        self._copies = {id(x): np.array(x) for x in arrays if not isinstance(x, jax.Ref)}
        self._lengths = {str(length): length for length in _lengths_in(jaxpr) if export.is_symbolic_dim(length)}
        self._solve = _solver(self._inputs, list(self._lengths.values()))

    def placeholder_shapes(self) -> list[Shape]:
        """Return shapes for the inputs that meet the constraints."""
        lengths = [shape[axis] for shape in self._inputs for axis in free_axes(shape)]
        names = dict.fromkeys(name for length in lengths for name in _VARIABLE.findall(str(length)))
        solve = _solver([export.symbolic_shape(", ".join(names), scope=lengths[0].scope)], lengths)
        for value in _PLACEHOLDERS:
            try:
                values = solve([(value,) * len(names)])
            except ModelError:
                continue
            return Bindings(dict(zip(map(str, lengths), values, strict=True))).sized(self._inputs)
        raise ModelError(f"none of the lengths {sorted(_PLACEHOLDERS)} meets the constraints on {', '.join(names)}")

    def bindings(self, shapes: Sequence[Shape]) -> Bindings:
        """Return the lengths for inputs of these shapes. Raise `ModelError` if those break a constraint."""
        return Bindings(dict(zip(self._lengths, self._solve(shapes), strict=True)), self._copies)


def _solver(shapes: Sequence[Sequence[Any]], lengths: Sequence[Any]) -> Callable[[Sequence[Shape]], list[int]]:
    """Return a function from concrete `shapes` to `lengths`. An exported function solves for them, and checks them."""

    def empty(shape: Sequence[Any]) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((*shape, 0), np.float32)

    with jax.core.eval_context():
        exported = export.export(jax.jit(lambda *_: jnp.array(lengths, np.int32)))(*map(empty, shapes))

    def solve(given: Sequence[Shape]) -> list[int]:
        try:
            with jax.core.eval_context():
                return exported.call(*(np.zeros((*shape, 0), np.float32) for shape in given)).tolist()
        except ValueError as error:
            raise ModelError(f"they do not suit the symbolic shapes {shapes}: {error}") from None

    return solve


def _lengths_in(jaxpr: Any) -> Iterator[Any]:
    yield from (length for aval in jaxpr.in_avals for length in aval.shape)
    for equation in equations_of(jaxpr):
        yield from jax.tree.leaves(equation.params)
        yield from (length for var in equation.outvars for length in getattr(var.aval, "shape", ()))


def _constants_in(jaxpr: Any) -> Iterator[Any]:
    yield from (constant for inner in jaxprs_in(jaxpr) for constant in getattr(inner, "consts", ()))
    atoms = (atom for equation in equations_of(jaxpr) for atom in equation.invars)
    yield from (atom.val for atom in atoms if isinstance(atom, Literal))
