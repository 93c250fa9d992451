"""Finds the units in which the errors of the outputs are counted."""

import dataclasses

from jacl.graph.ir import Value
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.judged import gradient_sources
from jacl.quantizing.quality import Spreads
from jacl.quantizing.recipe import Recipe


def choose_error_measures(recipe: Recipe) -> Recipe:
    """Fill `measures`."""
    if not recipe.samples:
        return recipe
    form = recipe.form
    sources = {form.names[value.id]: value for value in gradient_sources(form)}
    spreads = {name: Spreads(recipe.limits_of(name), _is_probability(form, value)) for name, value in sources.items()}
    for sized, samples in recipe.samples:
        for chunk in sized.probe.chunks(samples):
            tensors = sized.probe(chunk)
            for name in filter(tensors.__contains__, spreads):
                spreads[name].add(tensors[name])
    return dataclasses.replace(recipe, measures={name: each.measure() for name, each in spreads.items()})


def _is_probability(form: FloatForm, value: Value) -> bool:
    """Probabilities have one unit: a class that is always unlikely is no small channel."""
    node = form.producers.get(value.id)
    while node is not None and form.passes_scale_on(node):
        node = form.producers.get(form.activations(node)[0].id)
    return node is not None and function_of(node) in ("softmax", "logistic")
