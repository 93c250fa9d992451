"""Flattens branches and loops."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import lax

from jacl.formats.jaxpr.jaxprs import equations_of, inner_jaxpr
from jacl.formats.jaxpr.term_builder import TermBuilder
from jacl.formats.jaxpr.terms import Params, Term

if TYPE_CHECKING:
    from jacl.formats.jaxpr.flattening import Flattener


def _cond(flattener: "Flattener", params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term]:
    """Compute every branch and select one, as `vmap` would. So the layers in branches can be quantized."""
    (index, *arguments), branches = operands, params["branches"]
    if index.scalar is not None:
        return flattener.inline(branches[int(index.scalar)], arguments)
    if any(inner.primitive.name == "while" for branch in branches for inner in equations_of(branch)):
        problem = "a while loop in a branch is not supported, since every branch is computed"
        return [flattener.terms.refused("cond", operands, result, problem) for result in results]
    outcomes = [flattener.inline(branch, arguments) for branch in branches]
    return [flattener.call(_choose, [index, *cases])[0] for cases in zip(*outcomes, strict=True)]


def _scan(flattener: "Flattener", params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term]:
    """Unroll the loop. Its parameters vary with JAX's version, but what is stacked has one axis more outside."""
    body, length = inner_jaxpr(params["jaxpr"]), params["length"]
    carried = sum(var.aval.ndim == result.ndim for var, result in zip(body.outvars, results, strict=True))
    unstacked = sum(var.aval.ndim == len(x.shape) for var, x in zip(body.invars, operands, strict=True))
    fixed, carry = operands[: unstacked - carried], operands[unstacked - carried : unstacked]
    steps: list[list[Term]] = []
    for step in range(length)[:: -1 if params["reverse"] else 1]:
        rows = [_row(flattener.terms, x, step) for x in operands[unstacked:]]
        outputs = flattener.inline(params["jaxpr"], [*fixed, *carry, *rows])
        carry = outputs[:carried]
        steps.insert(0 if params["reverse"] else len(steps), outputs[carried:])
    if not steps:
        return [*carry, *(flattener.terms.constant(np.zeros(y.shape, y.dtype)) for y in results[carried:])]
    return [*carry, *(flattener.call(_stack, rows)[0] for rows in zip(*steps, strict=True))]


def _row(terms: TermBuilder, x: Term, index: int) -> Term:
    return terms.reshape(terms.slice(x, [range(index, index + 1), *map(range, x.shape[1:])]), x.shape[1:])


def _while(flattener: "Flattener", params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term]:
    """Flatten the condition and the body over new inputs. Constants stay so in them, and the rest is carried."""
    middle, end = params["cond_nconsts"], len(operands) - len(results)
    carried = [at for at, operand in enumerate(operands) if at >= end or operand.value is None]
    inner = [flattener.terms.input(x.shape, x.dtype) if at in carried else x for at, x in enumerate(operands)]
    condition = flattener.inline(params["cond_jaxpr"], [*inner[:middle], *inner[end:]])
    after = [*inner[:end], *flattener.inline(params["body_jaxpr"], inner[middle:])]
    inputs, body, arguments = ([terms[at] for at in carried] for terms in (inner, after, operands))
    loop = {"inputs": inputs, "condition": condition, "body": body}
    return flattener.terms.results("while", arguments, loop, inputs)[len(inputs) - len(results) :]


def _choose(index: jax.Array, *cases: jax.Array) -> jax.Array:
    return lax.select_n(index, *cases)


def _stack(*rows: jax.Array) -> jax.Array:
    return jax.numpy.stack(rows)


CONTROL_FLOW = {"cond": _cond, "scan": _scan, "while": _while}
