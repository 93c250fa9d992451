"""Rounds each layer's weights, and each dynamic-range lookup's table."""

import dataclasses

import numpy as np

from jacl.core import dtypes
from jacl.core.quantization import Quantization, fit
from jacl.core.spec import Spec
from jacl.graph.ir import Node
from jacl.ops.linear.matrix import fully_connected
from jacl.quantizing.layer_weights import equalized_layer, output_axis, weighted_sums
from jacl.quantizing.parameters import BIAS_STEPS, Grid, RoundedWeights
from jacl.quantizing.recipe import Recipe, Smoothing
from jacl.quantizing.rules import Precision, Rule, has_one_weight_scale, takes_int4_weights

_SMALLEST_MULTIPLIER = 2**-30  # Runtimes refuse smaller ones, and such weights could change no result.
_BLOCK = 32
_INT4_CLIPPINGS = np.linspace(
    1, 0.4, 13, dtype=np.float32
)  # Shares of the largest weight, tried as the end of the grid.


def round_weights(recipe: Recipe) -> Recipe:
    """Fill `weights`, and `biases` as they are before their correction."""
    form, weights, biases = recipe.form, {}, {}
    for node in form.ties:  # Layers come before lookups.
        name, precision = form.name(node), recipe.precision(node)
        if form.rule(node) is Rule.LAYER:
            values, bias = equalized_layer(recipe, node, smoothing_of(recipe, node))
            biases[name] = _without_mask(recipe, node, values, bias) if precision.is_static else bias
            weights[name] = _of_layer(recipe, node, values, biases[name])
        elif precision is Precision.DYNAMIC:
            tied = tied_layer(recipe, node)
            weights[name] = weights[form.name(tied)] if tied else _of_table(recipe, node)
    return dataclasses.replace(recipe, weights=weights, biases=biases)


def smoothing_of(recipe: Recipe, layer: Node) -> Smoothing | None:
    return recipe.smoothings.get(recipe.form.name(layer)) if recipe.precision(layer) is Precision.DYNAMIC else None


def tied_layer(recipe: Recipe, lookup: Node) -> Node | None:
    """Return a layer whose integer weights serve as a lookup's table too."""
    layers = (node for node in recipe.form.ties[lookup] if node.operator is fully_connected)
    return next((node for node in layers if recipe.precision(node) is not Precision.FLOAT), None)


def weight_dtype(recipe: Recipe, node: Node, precision: Precision) -> np.dtype:
    return recipe.request.weights if takes_int4_weights(node, recipe.request.profile, precision) else dtypes.INT8


def _without_mask(recipe: Recipe, layer: Node, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """A mask that was folded into a bias need only saturate the result, whatever the input is."""
    name, x = recipe.form.name(layer), recipe.form.operand_name(layer, layer.operands[0])
    if name not in recipe.limits:
        return bias
    reach = weighted_sums(
        layer,
        np.abs(weights),
        np.full(layer.operands[0].spec.shape[-1], np.abs(recipe.ranges[recipe.precision(layer).dtype][x]).max()),
    )
    floor, ceiling = recipe.limits[name]
    return np.clip(bias, 2 * (floor - reach), 2 * (ceiling + reach))


def _of_layer(recipe: Recipe, layer: Node, values: np.ndarray, bias: np.ndarray) -> RoundedWeights:
    form, precision = recipe.form, recipe.precision(layer)
    if precision is Precision.FLOAT:
        return RoundedWeights(values, values)
    dtype = weight_dtype(recipe, layer, precision)
    if layer.operator is fully_connected and precision is Precision.DYNAMIC and _has_blocks(recipe, values, dtype):
        return _by_blocks(values)
    least = np.full(len(bias), recipe.reaches.get(form.name(layer), 0) / dtypes.limits(dtype)[1])
    if precision.is_static:  # The scale of a channel rises until its bias fits.
        x, y = (
            recipe.scales[name, precision.dtype].scale
            for name in (form.operand_name(layer, layer.operands[0]), form.name(layer))
        )
        least = np.maximum(
            least, np.maximum(np.abs(bias.astype(np.float64)) / BIAS_STEPS, y * _SMALLEST_MULTIPLIER) / x
        )
    if has_one_weight_scale(layer, recipe.request.profile, dtype):
        return _by_channels(values, None, dtype, least.max())
    return _by_channels(values, output_axis(layer), dtype, least)


def _of_table(recipe: Recipe, lookup: Node) -> RoundedWeights:
    values, dtype = recipe.form.values(lookup.operands[0]), weight_dtype(recipe, lookup, Precision.DYNAMIC)
    least = recipe.reaches.get(recipe.form.name(lookup), 0) / dtypes.limits(dtype)[1]
    return _by_blocks(values) if _has_blocks(recipe, values, dtype) else _by_channels(values, 0, dtype, least)


def _has_blocks(recipe: Recipe, values: np.ndarray, dtype: np.dtype) -> bool:
    """Only XNNPACK has a fast kernel for blocks, and their scales are float16."""
    request = recipe.request
    is_possible = dtype == dtypes.INT4 and request.profile.startswith("xnnpack") and not request.is_for_training
    return is_possible and values.shape[1] % _BLOCK == 0 and 2**-8 < np.abs(values).max() < 2**15


def _by_channels(values: np.ndarray, axis: int | None, dtype: np.dtype, least: np.ndarray | float) -> RoundedWeights:
    """Round with a symmetric scale for each index along `axis`, or else with one. None is below `least`."""
    rows = values.reshape(1, -1) if axis is None else np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)
    scales = _scales(rows, dtype)
    # Any scale holds zeros exactly, but it also sets the step of the channel's bias.
    scales = np.where(scales > 0, scales, scales.max() or (0 if np.any(least) else 1))
    scales = np.maximum(np.maximum(scales, least), np.finfo(np.float32).smallest_normal).astype(np.float32)
    # A file cannot tell one channel's scale from a tensor's.
    quantization = fit(
        Quantization(scales, 0, axis) if len(scales) > 1 else Quantization(scales[0]), values.shape, dtype
    )
    stored = Grid.of(Spec(values.shape, dtype, quantization), is_weight=True).store(values)
    return RoundedWeights(values, np.asarray(stored), quantization)


def _by_blocks(values: np.ndarray) -> RoundedWeights:
    """The scales are exact both in float16, as the file holds them, and in bfloat16, as XNNPACK does."""
    blocks = values.reshape(-1, _BLOCK)
    scales = _scales(blocks, dtypes.INT4).astype(dtypes.BFLOAT16).astype(np.float16)
    scales = np.maximum(scales, np.finfo(np.float16).smallest_subnormal).astype(np.float32)
    stored = np.clip(np.rint(blocks / scales[:, None]), *dtypes.limits(dtypes.INT4)).astype(dtypes.INT4)
    return RoundedWeights(values, stored.reshape(values.shape), block_scales=scales.reshape(len(values), -1))


def _scales(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return each row's step. In int4 its largest weights may saturate, if that lowers the squared error."""
    low, high = dtypes.limits(dtype)
    whole = np.maximum(rows.max(1), -rows.min(1)).astype(np.float64) / high
    if dtype != dtypes.INT4:
        return whole
    steps, errors = rows / np.where(whole > 0, whole, 1).astype(np.float32)[:, None], []
    for share in _INT4_CLIPPINGS:
        differences = np.clip(np.rint(steps / share), low, high) * share - steps
        errors.append(np.einsum("ri,ri->r", differences, differences))
    return whole * _INT4_CLIPPINGS[np.argmin(errors, 0)]
