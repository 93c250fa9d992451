"""A function that is computed one way, and differentiated another."""

from collections.abc import Callable
from typing import Any

import jax
from jax.custom_derivatives import SymbolicZero


def with_derivative_of(function: Callable[..., Any], reference: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, with the derivatives of an equal function. The arguments are pytrees."""
    leaves, structure = jax.tree.flatten(arguments)

    @jax.custom_jvp
    def call(*leaves: Any) -> Any:
        return function(*jax.tree.unflatten(structure, leaves))

    def differentiate(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        moving = {at: tangent for at, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)}

        def partially(varied: dict[int, Any]) -> Any:
            return reference(*jax.tree.unflatten(structure, [varied.get(at, x) for at, x in enumerate(primals)]))

        return call(*primals), jax.jvp(partially, [{at: primals[at] for at in moving}], [moving])[1]

    call.defjvp(differentiate, symbolic_zeros=True)
    return call(*leaves)
