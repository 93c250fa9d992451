"""Runs the kept samples through the float network and through a changed one, and measures the errors."""

import collections
import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from jacl.graph.pipeline import prepare
from jacl.quantizing.conversion import convert
from jacl.quantizing.judged import judged_values
from jacl.quantizing.parameters import Grid
from jacl.quantizing.probe import Probe, Range
from jacl.quantizing.quality import Errors, differences, unmasked
from jacl.quantizing.recipe import Measurement, Recipe
from jacl.quantizing.rules import is_float


def measure(recipe: Recipe) -> Measurement:
    """Run the quantized network in the profile's arithmetic, with its inputs and outputs rounded as they will be."""
    outputs = _accumulators(recipe)
    squares: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(2))  # Of the errors, and of the values.
    for sized, samples in recipe.samples:
        converted = convert(dataclasses.replace(recipe, form=sized.form), True, rounds_io=not recipe.request.float_io)
        graph = prepare(converted.graph)
        floats = [value.id for value in sized.form.computed if is_float(value)]
        values = {sized.form.names[key]: graph.tensors[key] for key in floats if key in graph.tensors}
        probe = Probe(graph, values, sized.probe.chunk_size)
        for chunk in probe.chunks(samples):
            references = sized.probe(chunk)
            for name, stored in probe(chunk).items():
                spec, reference = values[name].spec, recipe.equalized(name, references[name])
                actual = np.asarray(Grid.of(spec).real(stored)) if spec.quantization else stored
                squares[name] += _squares(reference, actual, recipe.limits_of(name))
                if name in outputs:
                    outputs[name].add(reference, actual)
    errors = {
        name: math.sqrt(errors / values) if values else float(errors > 0) for name, (errors, values) in squares.items()
    }
    return Measurement({name: each.total() for name, each in outputs.items() if name in errors}, errors)


def error_of_clamps(recipe: Recipe, clamps: Mapping[str, Range]) -> float:
    """Return the error of the outputs if some values of the float network saturate, and nothing is rounded."""
    outputs = _accumulators(recipe)
    for sized, samples in recipe.samples:
        for chunk in sized.probe.chunks(samples):
            references, actual = sized.probe(chunk), sized.probe(chunk, clamps)
            for name in filter(actual.__contains__, outputs):
                outputs[name].add(references[name], actual[name])
    return max((errors.total() for errors in outputs.values()), default=0.0)


def _accumulators(recipe: Recipe) -> dict[str, Errors]:
    names = (recipe.form.names[value.id] for value in judged_values(recipe.form))
    return {name: Errors(recipe.measures[name]) for name in names}


def _squares(reference: np.ndarray, actual: np.ndarray, limits: Range) -> list[float]:
    counts = unmasked(reference, limits)
    parts = differences(reference, actual, counts).ravel(), np.where(counts, reference, 0).ravel()
    return [np.einsum("i,i", part, part, dtype=np.float64) for part in parts]
