"""Measures by backpropagation how much each value, and each channel of each layer, matters to the outputs."""

import collections
import dataclasses
import math

import numpy as np

from jacl.graph.rewrites.editor import options
from jacl.ops.linear.matrix import fully_connected
from jacl.quantizing.histogram import Histogram
from jacl.quantizing.recipe import LayerSensitivity, Recipe
from jacl.quantizing.rules import Precision, Rule

_ROWS = 256  # Kept of each fully connected layer's input.


def measure_sensitivity(recipe: Recipe) -> Recipe:
    """Fill `histograms` and `sensitivities`."""
    histograms: dict[str, Histogram] = collections.defaultdict(Histogram.empty)
    gains, drawn = collections.defaultdict(list), collections.defaultdict(list)
    count, random = recipe.sample_count(), np.random.default_rng(0)
    needs_histograms = recipe.request.activations is not Precision.DYNAMIC
    for form, tensors, gradients in recipe.backpropagate():
        for node in (node for node in form.graph.nodes if form.name(node) in gradients):
            name, rule = form.name(node), form.rule(node)
            if rule is Rule.LAYER or (needs_histograms and rule in (Rule.RESCALES, Rule.FLOAT)):
                squares = np.square(gradients[name], dtype=np.float64)
                histograms[name] = histograms[name].merged(Histogram.weighted(tensors[name], squares))
            if rule is Rule.LAYER:
                squares = squares * (tensors[name] != 0) if options(node).activation else squares
                squares, x = squares.reshape(-1, squares.shape[-1]), form.operand_name(node, node.operands[0])
                gains[name].append(squares.sum(0))
                if node.operator is fully_connected and x in tensors:
                    rows, wanted = tensors[x].reshape(len(squares), -1), math.ceil(_ROWS * len(tensors[x]) / count)
                    drawn[name].append(_draw(rows, squares.sum(1), wanted, random))
    sensitivities = {
        name: LayerSensitivity(np.sum(parts, 0) / count, np.concatenate(drawn[name]) if drawn[name] else None)
        for name, parts in gains.items()
    }
    return dataclasses.replace(recipe, histograms=dict(histograms), sensitivities=sensitivities)


def _draw(rows: np.ndarray, weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Half of the rows are drawn evenly, since other rows may matter in other samples."""
    shares = (weights / weights.sum() + 1 / len(rows)) / 2 if weights.any() else None
    return np.nan_to_num(rows[random.choice(len(rows), count, p=shares)], posinf=0, neginf=0)
