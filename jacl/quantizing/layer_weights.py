"""A layer's real weights as the stages have changed them, and views of them by input channel."""

import numpy as np

from jacl.graph.ir import Node
from jacl.graph.rewrites.standard_forms import WEIGHT_LAYOUTS
from jacl.quantizing.recipe import LayerSensitivity, Recipe, Smoothing


def output_axis(layer: Node) -> int:
    return WEIGHT_LAYOUTS[layer.operator].index("O")


def by_channel(layer: Node, weights: np.ndarray) -> np.ndarray:
    """Return weights as `[groups, outputs of a group, taps, inputs of a group]`."""
    channels = layer.operands[0].spec.shape[-1]
    if output_axis(layer) > 0:  # A depthwise layer has a group for each channel.
        return weights.reshape(-1, channels, weights.shape[-1] // channels, 1).transpose(1, 2, 0, 3)
    groups = channels // weights.shape[-1]
    return weights.reshape(groups, len(weights) // groups, -1, weights.shape[-1])


def weighted_sums(layer: Node, weights: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Return each output's sum of products, for an input that has the same channels in every place."""
    grouped = by_channel(layer, weights)
    return np.einsum("goti,gi->go", grouped, channels.astype(np.float32).reshape(len(grouped), -1)).ravel()


def equalized_layer(recipe: Recipe, layer: Node, smoothing: Smoothing | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and the bias that take the layer's equalized input to its equalized result."""
    form, (x, w, *bias), axis = recipe.form, layer.operands, output_axis(layer)
    weights = form.values(w)
    terms = form.values(bias[0]) if bias else np.zeros(weights.shape[axis], np.float32)
    if (factors := recipe.factors.get(form.operand_name(layer, x))) is not None:
        weights = _times_inputs(layer, weights, factors)
    if (factors := recipe.factors.get(form.name(layer))) is not None:
        weights, terms = weights / factors.reshape(-1, *[1] * (weights.ndim - 1 - axis)), terms / factors
    if smoothing is not None:
        terms = terms + weighted_sums(layer, weights, smoothing.shift)
        weights = _times_inputs(layer, weights, smoothing.factors)
    return weights, terms


def equalized_sensitivity(recipe: Recipe, layer: Node) -> LayerSensitivity:
    """Return a layer's gains and rows, in the units of its equalized result and input."""
    name, x = recipe.form.name(layer), recipe.form.operand_name(layer, layer.operands[0])
    gains, rows = recipe.sensitivities.get(name) or (np.zeros(layer.outputs[0].spec.shape[-1]), None)
    return LayerSensitivity(
        gains * recipe.factors.get(name, 1) ** 2, None if rows is None else recipe.equalized(x, rows)
    )


def input_moments(recipe: Recipe, layer: Node, smoothing: Smoothing | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of each channel that the layer's weights meet."""
    name = recipe.form.operand_name(layer, layer.operands[0])
    means, deviations = (
        recipe.equalized(name, part)
        for part in (recipe.statistics[name].means, np.sqrt(recipe.statistics[name].variances))
    )
    if smoothing is not None:
        means, deviations = (means - smoothing.shift) / smoothing.factors, deviations / smoothing.factors
    return means, deviations**2


def _times_inputs(layer: Node, weights: np.ndarray, factors: np.ndarray) -> np.ndarray:
    if output_axis(layer) > 0:
        return weights * np.repeat(factors, weights.shape[-1] // len(factors))
    grouped = by_channel(layer, weights)
    return (grouped * factors.reshape(len(grouped), 1, 1, -1)).reshape(weights.shape)
