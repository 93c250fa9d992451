"""Assembles the plan of a layer whose arithmetic has been chosen."""

from collections.abc import Callable
from typing import Any

import jax

from jacl.core.plan import compiled
from jacl.core.spec import Spec
from jacl.kernels.bundle import Bundle
from jacl.kernels.layouts import Weights
from jacl.kernels.parameters import Parameters, Unprepared
from jacl.kernels.problems import Contraction
from jacl.ops.linear.layer_shape import LayerShape
from jacl.ops.linear.weighted import WeightedPlan, concrete

Fields = dict[str, Any]


def assemble(
    layer: LayerShape,
    problem: Contraction,
    x: Spec,
    output: Spec,
    fields: Callable[[Any, Any], Fields] = lambda weights, bias: {},
) -> WeightedPlan:
    """`fields(weights, bias)` gives the other fields of `Parameters`, from the arrays' values or from None."""

    def pack(weights: Any, bias: Any) -> Bundle:
        weights, bias = concrete(weights, bias)
        return layer.prepare(problem, x, Parameters(_weights(layer, weights), bias, **fields(weights, bias)))

    compute, apply = (compiled(function, layer=layer, problem=problem) for function in (contract, contract_prepared))
    own = fields(None, None)
    return WeightedPlan(
        output, compute, (Bundle.of(own),) if own else (), layer.task(problem, x), pack=pack, apply=apply
    )


def _weights(layer: LayerShape, w: Any) -> Weights:
    return Weights(w, layer.weights(w.shape))


def contract(
    x: jax.Array, w: jax.Array, bias: Any, fields: Any = None, *, layer: LayerShape, problem: Contraction
) -> jax.Array:
    """Run a layer on the caller's own weights, which kernels read where they lie."""
    return layer.run(problem, x, Unprepared(_weights(layer, w), bias, fields))


def contract_prepared(x: jax.Array, packed: Bundle, *, layer: LayerShape, problem: Contraction) -> jax.Array:
    return layer.run(problem, x, packed)
