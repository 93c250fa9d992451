"""Estimates what each rounding would add to the error of the outputs: its product with the gradient, squared."""

import collections
import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from jacl.core import dtypes
from jacl.core.quantization import Quantization
from jacl.graph.ir import Node
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.layer_weights import equalized_sensitivity
from jacl.quantizing.probe import Range, Tensors
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Precision
from jacl.quantizing.stages.scales import own_scales
from jacl.quantizing.stages.smoothing import dynamic_range_error, no_smoothing, noise_model


@dataclasses.dataclass(frozen=True)
class Estimates:
    """Errors of the outputs, by name. Those of independent roundings add up in squares.

    Attributes:
        rounding: From giving a value or a constant one scale, by precision. It is infinite if no scale covers it.
        dynamic: From rounding a layer's input row by row, or sample by sample.
        weights: From rounding a layer's weights, with its smoothing if it has one.
    """

    rounding: Mapping[Precision, Mapping[str, float]]
    dynamic: Mapping[str, float]
    weights: Mapping[str, float]


def estimate_errors(recipe: Recipe) -> Estimates:
    rounding = _rounding_errors(recipe)
    pairs = {
        recipe.form.name(layer): _of_layer(recipe, layer, rounding[Precision.INT8]) for layer in recipe.form.layers
    }
    return Estimates(
        rounding, {name: pair[0] for name, pair in pairs.items()}, {name: pair[1] for name, pair in pairs.items()}
    )


def _rounding_errors(recipe: Recipe) -> dict[Precision, dict[str, float]]:
    scales = {precision: own_scales(recipe, precision.dtype) for precision in (Precision.INT8, Precision.INT16)}
    sums: dict[tuple[Precision, str], np.ndarray] = collections.defaultdict(lambda: np.zeros(2))
    for form, tensors, gradients in recipe.backpropagate():
        for name, array in _with_constants(form, tensors).items():
            if name in gradients and name in scales[Precision.INT8] and array.size:
                values = _within(recipe.equalized(name, array), recipe.limits_of(name))
                slopes = gradients[name] * recipe.factors[name] if name in recipe.factors else gradients[name]
                for precision, table in scales.items():
                    sums[precision, name] += _effect(values, slopes, table[name], precision.dtype)
    count = recipe.sample_count()
    for name in recipe.form.output_names & recipe.limits.keys() if recipe.request.float_io else ():
        for table in scales.values():
            table.pop(name, None)  # A float output can hold its masks as they are.
    return {
        precision: {
            name: math.sqrt(sums[precision, name].max() / count) if name in table else math.inf
            for name in recipe.statistics
        }
        for precision, table in scales.items()
    }


def _with_constants(form: FloatForm, tensors: Tensors) -> Tensors:
    pairs = (
        (node, value) for node in form.graph.nodes for value in form.scaled_operands(node) if form.is_constant(value)
    )
    return {**tensors, **{form.operand_name(node, value): form.values(value)[None] for node, value in pairs}}


def _within(values: np.ndarray, limits: Range) -> np.ndarray:
    return np.clip(values, *limits) if np.isfinite(limits).any() else values


def _effect(values: np.ndarray, slopes: np.ndarray, quantization: Quantization, dtype: np.dtype) -> np.ndarray:
    """Return two estimates, summed over the samples: one if the errors are independent, and a noisier one if not.

    The second shows errors that lean one way, as when all of a long row's small probabilities become zero.
    """
    low, high = (end - quantization.zero_point for end in dtypes.limits(dtype))
    with np.errstate(over="ignore", invalid="ignore"):
        steps = values * np.float32(1 / quantization.scale)
        effects = ((np.clip(np.rint(steps), low, high) - steps) * slopes).reshape(len(slopes), -1)
        if not np.isfinite(totals := effects.sum(1)).all():
            totals = np.nan_to_num(effects, copy=False, posinf=0, neginf=0).sum(1)
        squares = np.einsum("si,si->", effects, effects, dtype=np.float64), np.square(totals, dtype=np.float64).sum()
    return np.array(squares) * quantization.scale**2


def _of_layer(recipe: Recipe, layer: Node, int8: Mapping[str, float]) -> tuple[float, float]:
    """Return the errors from rounding a layer's input dynamically, and from rounding its weights."""
    name = recipe.form.name(layer)
    rows, model = equalized_sensitivity(recipe, layer).rows, noise_model(recipe, layer)
    smoothing = recipe.smoothings.get(name) or no_smoothing(layer.operands[0].spec.shape[-1])
    of_weights = math.sqrt(model.of_weights(smoothing.factors))
    if rows is None:  # The range of one image is within that of all.
        return int8[recipe.form.operand_name(layer, layer.operands[0])], of_weights
    return math.sqrt(dynamic_range_error(model, rows, smoothing)), of_weights
