"""Evaluates a jaxpr in which some values are views. A view is read only by a primitive that has no other rule."""

from collections.abc import Sequence
from typing import Any

from jax import lax
from jax.extend import source_info_util
from jax.extend.core import JaxprEqn, Literal

from jacl.formats.jaxpr.jaxprs import inner_jaxpr
from jacl.weights.combinations import combined, computed, is_lazy
from jacl.weights.control_flow import CONTROL_FLOW, bind
from jacl.weights.movement import MOVEMENTS, moved
from jacl.weights.one_hot import looked_up
from jacl.weights.products import PRODUCTS, multiplied
from jacl.weights.views import View


def interpret(function: Any, *arguments: Any) -> list[Any]:
    """Return the results of a jaxpr, which may be views too."""
    jaxpr = inner_jaxpr(function)
    variables = [*jaxpr.constvars, *jaxpr.invars]
    values = dict(zip(variables, [*getattr(function, "consts", ()), *arguments], strict=True))
    last_uses = {atom: at for at, eqn in enumerate(jaxpr.eqns) for atom in eqn.invars if not isinstance(atom, Literal)}
    last_uses |= {atom: -1 for atom in jaxpr.outvars if not isinstance(atom, Literal)}

    def value_of(atom: Any) -> Any:
        value = atom.val if isinstance(atom, Literal) else values[atom]
        return value.replace(aval=atom.aval) if isinstance(value, View) else value

    for at, equation in enumerate(jaxpr.eqns):
        names = source_info_util.current_name_stack() + equation.source_info.name_stack
        with source_info_util.user_context(equation.source_info.traceback, name_stack=names), equation.ctx.manager:
            results = _apply(jaxpr, equation, list(map(value_of, equation.invars)))
        values.update(zip(equation.outvars, results, strict=True))
        for atom in equation.invars:  # Outside jit, this frees the arrays.
            if not isinstance(atom, Literal) and last_uses[atom] == at:
                values.pop(atom, None)
    return list(map(value_of, jaxpr.outvars))


def _apply(jaxpr: Any, equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    results = _apply_lazily(jaxpr, equation, operands) if any(map(is_lazy, operands)) else None
    return bind(equation, *map(computed, operands)) if results is None else results


def _apply_lazily(jaxpr: Any, equation: JaxprEqn, operands: list[Any]) -> Sequence[Any] | None:
    name, params, avals = equation.primitive.name, equation.params, [var.aval for var in equation.outvars]
    if name in CONTROL_FLOW:
        return CONTROL_FLOW[name](interpret, equation, operands)
    if name == "dot_general" and (rows := looked_up(jaxpr, equation, operands)):
        return [rows]
    if name in PRODUCTS:
        product = multiplied(name, params, operands, avals[0])
        return None if product is None else [product]
    if name == "optimization_barrier":
        return lax.optimization_barrier(operands)
    if name == "device_put" and all(map(is_lazy, operands)):
        return operands
    if name == "mul" and not isinstance(operands[0], View):
        operands = operands[::-1]
    if isinstance(operands[0], View) and name in (*MOVEMENTS, "split", "unstack"):
        return None if any(map(is_lazy, operands[1:])) else moved(name, params, operands, avals)
    combination = combined(name, params, operands, avals[0]) if avals else None
    return None if combination is None else [combination]
