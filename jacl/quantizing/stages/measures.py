"""Finds the units in which the errors of the outputs are counted."""

import dataclasses

from jacl.graph.ir import Value
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.judged import gradient_sources
from jacl.quantizing.quality import Spreads
from jacl.quantizing.recipe import Recipe

_PROBABILITIES, _RECTIFIERS = ("softmax", "logistic"), ("relu", "relu6")


def choose_error_measures(recipe: Recipe) -> Recipe:
    """Fill `measures`."""
    if not recipe.samples:
        return recipe
    form = recipe.form
    spreads = {}
    for value in gradient_sources(form):
        name, function = form.names[value.id], _last_function(form, value)
        spreads[name] = Spreads(recipe.limits_of(name), function in _PROBABILITIES, function in _RECTIFIERS)
    for sized, samples in recipe.samples:
        for chunk in sized.probe.chunks(samples):
            tensors = sized.probe(chunk)
            for name in filter(tensors.__contains__, spreads):
                spreads[name].add(tensors[name])
    return dataclasses.replace(recipe, measures={name: each.measure() for name, each in spreads.items()})


def _last_function(form: FloatForm, value: Value) -> object:
    """Return the function or the fused activation that computes a value, before it is moved, pooled or averaged."""
    node = form.producers.get(value.id)
    while node is not None:
        function = getattr(node.config, "activation", None) or function_of(node)
        if function in _RECTIFIERS or not (form.passes_scale_on(node) or function in ("mean", "reduce_sum")):
            return function
        node = form.producers.get(form.activations(node)[0].id)
    return None
