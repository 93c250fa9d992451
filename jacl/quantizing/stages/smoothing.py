"""Finds for dynamic-range layers a shift and factors that move their inputs' outlier channels into their weights.

This is SmoothQuant for values that stay in float, where a product and a sum before the layer cost little. So unlike
`equalize`, it needs no node that can absorb the factors.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jacl.graph.ir import Node, Value
from jacl.ops.linear.matrix import fully_connected
from jacl.quantizing.balance import NoiseModel, candidate_factors
from jacl.quantizing.groups import connected_groups
from jacl.quantizing.layer_weights import equalized_layer, equalized_sensitivity, input_moments
from jacl.quantizing.recipe import Recipe, Smoothing
from jacl.quantizing.rules import Precision, has_dynamic_range_layers
from jacl.quantizing.stages.weights import weight_dtype

_LEAST_GAIN = 1.5  # In the squared error of the layers.
_LEAST_SAVING = 0.002  # In the error of the outputs.


def smooth_outliers(recipe: Recipe) -> Recipe:
    """Fill `smoothings`. Layers that share their input or their weights get the same."""
    form, request = recipe.form, recipe.request
    may_be_dynamic = request.activations in (None, Precision.DYNAMIC) and has_dynamic_range_layers(request.profile)
    if not may_be_dynamic or not recipe.samples:
        return recipe
    smoothings: dict[str, Smoothing] = {}
    links: list[Sequence[Node | Value]] = [[layer, layer.operands[0]] for layer in form.layers]
    for group in connected_groups([*links, *form.ties.values()]):
        layers = [layer for layer in form.layers if layer in group]
        if layers and all(layer.operator is fully_connected for layer in layers) and (best := _best(recipe, layers)):
            smoothings |= dict.fromkeys(map(form.name, layers), best)
    return dataclasses.replace(recipe, smoothings=smoothings)


def dynamic_range_error(model: NoiseModel, rows: np.ndarray, smoothing: Smoothing) -> float:
    """Return the squared error from rounding each row by its own range."""
    rows = (rows - smoothing.shift) / smoothing.factors
    widths = (rows.max(1, initial=0) - rows.min(1, initial=0)).astype(np.float64)
    return model.of_inputs(smoothing.factors, float(np.mean((widths / 255) ** 2)))


def no_smoothing(channels: int) -> Smoothing:
    return Smoothing(np.zeros(channels, np.float32), np.ones(channels, np.float32))


def noise_model(recipe: Recipe, layer: Node) -> NoiseModel:
    """Return the model of an equalized layer. The rows that matter may lie further from the mean than most."""
    (gains, rows), (means, variances) = equalized_sensitivity(recipe, layer), input_moments(recipe, layer, None)
    if rows is not None:
        variances = np.maximum(variances, np.mean((rows - means) ** 2, 0))
    dtype = weight_dtype(recipe, layer, Precision.INT8)
    return NoiseModel.of(layer, equalized_layer(recipe, layer)[0], variances, gains, dtype)


def _best(recipe: Recipe, layers: Sequence[Node]) -> Smoothing | None:
    """The candidates come from all the data. The few rows only judge them."""
    models = [noise_model(recipe, layer) for layer in layers]
    drawn = [rows for layer in layers if (rows := equalized_sensitivity(recipe, layer).rows) is not None]
    if len(drawn) < len(layers):
        return None

    def error(smoothing: Smoothing) -> float:
        of_inputs = sum(dynamic_range_error(*pair, smoothing) for pair in zip(models, drawn, strict=True))
        return of_inputs + sum(model.of_weights(smoothing.factors) for model in models)

    shift = np.array([input_moments(recipe, layer, None)[0] for layer in layers], np.float32).mean(0)
    deviations = np.sqrt(np.max([model.variances for model in models], 0))
    plain = no_smoothing(len(shift))
    candidates = [Smoothing(shift, factors) for factors in (plain.factors, *candidate_factors(deviations, models))]
    errors = {error(smoothing): smoothing for smoothing in candidates}
    least, before = min(errors), error(plain)
    return errors[least] if least * _LEAST_GAIN < before and before - least > _LEAST_SAVING**2 else None
