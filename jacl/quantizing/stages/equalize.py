"""Evens out the channels of a value, where the nodes that write it and the layers that read it can absorb the factors.

That costs nothing at run time. Between two layers it is known as cross-layer equalization, and between a norm's
weights and a layer as SmoothQuant.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import options
from jacl.quantizing.balance import NoiseModel, candidate_factors
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.groups import connected_groups
from jacl.quantizing.layer_weights import equalized_layer, equalized_sensitivity
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Precision, Rule

_LEAST_GAIN = 2  # In the squared error of the layers that read the value.
_LEAST_SAVING = 0.03  # In the error of the outputs. Less is not worth the risk that other data saturate a channel.
_ELEMENTWISE = {"identity", "relu", "leaky_relu", "abs", "add", "subtract"}


def equalize(recipe: Recipe) -> Recipe:
    """Fill `factors`. A percentile refers to the values as the float network has them, so then there are none."""
    if not recipe.statistics or recipe.request.percentile < 100:
        return recipe
    form = recipe.form
    links = [[node.outputs[0], *_scaled_alike(form, node)] for node in form.graph.nodes]
    for group in connected_groups(links):
        if _can_equalize(recipe, group) and (factors := _best_factors(recipe, group)) is not None:
            recipe = dataclasses.replace(
                recipe, factors={**recipe.factors, **dict.fromkeys(_names(form, group), factors)}
            )
    return recipe


def _scaled_alike(form: FloatForm, node: Node) -> list[Value]:
    """Return the activations whose channels may be multiplied by any positive factors, which the result then has."""
    result, activations = node.outputs[0].spec, form.activations(node)
    if form.rule(node) is Rule.FLOAT or not activations or not result.shape or not _is_homogeneous(node):
        return []
    same = [value for value in activations if value.spec.shape[-1:] == result.shape[-1:]]
    if function_of(node) == "multiply":  # Of a value and its gate, the last takes the factors, unless it is the gate.
        gates = [value for value in same if value.id in form.producers and _is_gate(form.producers[value.id])]
        return [value for value in same if value not in gates][-1:] if len(set(activations)) == 2 else []
    return same if same == activations and _keeps_channels(node) else []


def _is_gate(node: Node) -> bool:
    return function_of(node) == "logistic"


def _is_homogeneous(node: Node) -> bool:
    return getattr(node.config, "activation", None) in (None, "relu")


def _keeps_channels(node: Node) -> bool:
    function, config, rank = function_of(node), options(node), node.operands[0].spec.ndim
    if function in ("mean", "reduce_sum", "reduce_max"):
        return config.axis is not None and all(axis % rank != rank - 1 for axis in config.axis)
    if function == "transpose":
        return config.axes is not None and config.axes[-1] % rank == rank - 1
    if function == "pad":
        return not config.value
    return function in ("reshape", "pool2d", "resize") or function in _ELEMENTWISE


def _can_equalize(recipe: Recipe, group: Sequence[Value]) -> bool:
    form = recipe.form
    for value in group:
        name, producer = form.names[value.id], form.producers.get(value.id)
        if (
            producer is None
            or name in form.output_names
            or name in recipe.limits
            or not _absorbs_as_writer(form, producer)
        ):
            return False
        seen, readers = recipe.statistics.get(name), form.readers[value.id]
        if seen is None or seen.lows.shape != value.spec.shape[-1:] or not np.isfinite(seen.range).all():
            return False
        if not all(_is_free_layer(form, node) or value in _scaled_alike(form, node) for node in readers):
            return False
    return any(form.rule(node) is Rule.LAYER for value in group for node in form.readers[value.id])


def _is_free_layer(form: FloatForm, node: Node) -> bool:
    """Return whether a node is a layer whose weights may change: others do not share them."""
    return form.rule(node) is Rule.LAYER and len(form.ties[node]) == 1 and form.name(node) not in form.kept


def _absorbs_as_writer(form: FloatForm, node: Node) -> bool:
    has_constant_factor = function_of(node) == "multiply" and any(map(form.is_constant, node.operands))
    absorbs = _is_free_layer(form, node) or has_constant_factor or bool(_scaled_alike(form, node))
    return absorbs and _is_homogeneous(node) and form.name(node) not in form.kept


def _names(form: FloatForm, group: Sequence[Value]) -> list[str]:
    """Return the names of the values, and of the constants that are divided with them."""
    names = [form.names[value.id] for value in group]
    for node in (form.producers[value.id] for value in group):
        names += [form.operand_name(node, value) for value in form.scaled_operands(node) if form.is_constant(value)]
    return names


def _best_factors(recipe: Recipe, group: Sequence[Value]) -> np.ndarray | None:
    form, readers = recipe.form, []
    for value in group:
        seen = recipe.statistics[form.names[value.id]]
        for layer in (node for node in form.readers[value.id] if form.rule(node) is Rule.LAYER):
            weights, gains = equalized_layer(recipe, layer)[0], equalized_sensitivity(recipe, layer).gains
            readers.append((seen, NoiseModel.of(layer, weights, seen.variances, gains, recipe.request.weights)))

    steps = 2**16 - 1 if recipe.request.activations is Precision.INT16 else 2**8 - 1

    def error(factors: np.ndarray) -> float:
        total = 0.0
        for seen, model in readers:
            width = np.ptp(seen.equalized_range(factors))
            total += model.of_inputs(factors, (float(width) / steps) ** 2) + model.of_weights(factors)
        return total

    members = [recipe.statistics[form.names[value.id]] for value in group]
    reaches = np.max([np.maximum(seen.highs, -seen.lows) for seen in members], 0)
    errors = {error(factors): factors for factors in candidate_factors(reaches, [model for _, model in readers])}
    least, before = min(errors, default=math.inf), error(np.ones_like(reaches))
    return errors[least] if least * _LEAST_GAIN < before and before - least > _LEAST_SAVING**2 else None
