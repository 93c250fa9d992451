"""Gives each value a quantization in each dtype that it takes, so that those that must share one do."""

import dataclasses
import math

import numpy as np

from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, abstract
from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.groups import connected_groups
from jacl.quantizing.layer_weights import equalized_layer
from jacl.quantizing.probe import Range
from jacl.quantizing.ranges import choose_quantization
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Precision, Rule, has_kernel, is_float

_RANGE_OF_ZEROS = 2**-8
_INT16_HEADROOM = 2  # Where int16 was not asked for, one of its bits goes to data that are larger than those seen.
_MOST_COARSENING = 2  # A value that others read too takes a join's scale only if that is at most so much coarser.
# Runtimes refuse or overflow if an operand's step, or a product of two, is more than so many steps of the result.
_MOST_STEPS = {dtypes.INT8: 2**5, dtypes.INT16: 2**12}
_MOST_PRODUCT_STEPS = 2**6


def share_scales(recipe: Recipe) -> Recipe:
    """Fill `scales`."""
    scales: dict[tuple[str, np.dtype], Quantization] = {}
    for dtype in {choice.precision.dtype for choice in recipe.choices.values()} | set(recipe.interface.values()):
        if dtype != dtypes.FLOAT32:
            scales |= {(name, dtype): scale for name, scale in _shared(recipe, dtype).items()}
    return dataclasses.replace(recipe, scales=scales)


def own_scales(recipe: Recipe, dtype: np.dtype) -> dict[str, Quantization]:
    """Return the quantization that each finite value would have if it shared none, and all nodes had this dtype."""
    form = recipe.form
    ranges = _ranges(recipe, dtype)
    scales = {name: _covering(recipe, [name], ranges, dtype) for name in ranges if np.isfinite(ranges[name]).all()}
    for node in form.graph.nodes:
        names = [form.operand_name(node, value) for value in form.scaled_operands(node)]
        if all(name in scales for name in (*names, form.name(node))):
            scales[form.name(node)] = _as_kernel_needs(
                recipe, node, scales[form.name(node)], [scales[name] for name in names], dtype
            )
    return scales


def _ranges(recipe: Recipe, dtype: np.dtype) -> dict[str, Range]:
    """A later input may pick rows of a table that calibration did not. A product's constant has no zero point."""
    form, ranges = recipe.form, dict(recipe.ranges[dtype])
    for node in (node for node in form.graph.nodes if form.rule(node) is not Rule.FLOAT):
        for name in (form.operand_name(node, value) for value in form.scaled_operands(node) if form.is_constant(value)):
            if function_of(node).startswith("gather"):
                ranges[form.name(node)] = ranges[name]
            elif function_of(node) == "matmul":
                ranges[name] = -np.abs(ranges[name]).max(), np.abs(ranges[name]).max()
    return ranges


def _covering(recipe: Recipe, names: list[str], ranges: dict[str, Range], dtype: np.dtype) -> Quantization:
    """Return the scale that covers some values. Small whole numbers stay exact, since a mask may be made of them."""
    ends = np.array([ranges[name] for name in names])
    ends = ends if ends.any() else np.array([-_RANGE_OF_ZEROS, _RANGE_OF_ZEROS])
    if dtype == dtypes.INT16 and recipe.request.activations is None:
        ends = np.clip(ends * _INT16_HEADROOM, np.finfo(np.float32).min, np.finfo(np.float32).max)
    symmetric = bool(dtype == dtypes.INT16 or ends.min() == -ends.max())
    finest = choose_quantization(ends, dtype, symmetric=symmetric)
    are_whole = all(recipe.statistics[name].are_whole and name not in recipe.factors for name in names)
    if not are_whole or finest.scale > 1:
        return finest
    return choose_quantization(ends, dtype, symmetric=symmetric, min_scale=2.0 ** math.ceil(math.log2(finest.scale)))


def _as_kernel_needs(
    recipe: Recipe, node: Node, result: Quantization, operands: list[Quantization], dtype: np.dtype
) -> Quantization:
    """Return the fixed quantization of a node's result, or else one that is not too fine for its operands' steps."""
    function, rule, steps = function_of(node), recipe.form.rule(node), [operand.scale for operand in operands]
    if rule is Rule.FIXED and has_kernel(node, (), recipe.request.profile, Precision(dtype.name)):
        return _fixed_scale(node, dtype)
    if rule is Rule.LAYER:
        weights = equalized_layer(recipe, node)[0]
        largest = max(weights.max(), -weights.min(), recipe.reaches.get(recipe.form.name(node), 0))
        least = steps[0] * float(largest) / dtypes.limits(recipe.request.weights)[1] / _MOST_PRODUCT_STEPS
    elif function in ("multiply", "matmul", "squared_difference"):
        least = (max(steps) ** 2 if function == "squared_difference" else math.prod(steps)) / _MOST_PRODUCT_STEPS
    else:
        least = max(steps) / _MOST_STEPS[dtype] if function in ("add", "subtract") else 0
    if result.scale >= least:
        return result
    return Quantization(min(least, float(np.finfo(np.float32).max)), result.zero_point)


def _fixed_scale(node: Node, dtype: np.dtype) -> Quantization:
    x = abstract(Spec(node.operands[0].spec.shape, dtype, Quantization(2**-6)))
    return node.operator.validate(x, config=node.config).quantization  # type: ignore[attr-defined]


def _shared(recipe: Recipe, dtype: np.dtype) -> dict[str, Quantization]:
    form, ranges = recipe.form, _ranges(recipe, dtype)
    nodes = [node for node in form.graph.nodes if recipe.precision(node).dtype == dtype]
    needed = [form.operand_name(node, value) for node in nodes for value in form.rounded_values(node)]
    needed += [name for name, kind in recipe.interface.items() if kind == dtype]
    for name in needed:
        rule = "only finite values can be quantized: pass activations='auto' and float_io=True, or use keep_float"
        require(np.isfinite(ranges[name]).all(), f"the range of tensor {name!r}", list(ranges[name]), rule)
    shared = [_sharing(recipe, node, ranges) for node in nodes if form.rule(node) is Rule.SHARES]
    links = [[name] for name in needed] + shared
    groups = {name: group for group in connected_groups(links) for name in group}
    writers = {form.names[value.id]: node for node in nodes for value in node.outputs}
    scales: dict[str, Quantization] = {}
    for name in (name for name, group in groups.items() if name == group[0]):
        scales |= dict.fromkeys(groups[name], _of_group(recipe, groups[name], writers, ranges, dtype))
    for node in (node for node in nodes if form.rule(node) in (Rule.LAYER, Rule.RESCALES)):
        operands = [_as_written(recipe, node, value, scales, dtype) for value in form.scaled_operands(node)]
        name = form.name(node)
        scales |= dict.fromkeys(groups[name], _as_kernel_needs(recipe, node, scales[name], operands, dtype))
    for node in filter(form.passes_scale_on, reversed(form.graph.nodes)):  # At another size, a move may be left out.
        if form.name(node) in scales:
            scales.setdefault(form.names[form.activations(node)[0].id], scales[form.name(node)])
    return scales


def _as_written(
    recipe: Recipe, node: Node, value: Value, scales: dict[str, Quantization], dtype: np.dtype
) -> Quantization:
    """A kernel with a fixed scale writes that, even if a join later needs the value in another."""
    writer = recipe.form.producers.get(value.id)
    if writer and recipe.form.rule(writer) is Rule.FIXED and recipe.precision(writer).dtype == dtype:
        return _fixed_scale(writer, dtype)
    return scales[recipe.form.operand_name(node, value)]


def _sharing(recipe: Recipe, node: Node, ranges: dict[str, Range]) -> list[str]:
    """Return the values that take a node's scale. A small one that others read too keeps its own, and is rescaled."""
    form = recipe.form
    names = {value: form.operand_name(node, value) for value in form.scaled_operands(node)}
    widest = max(np.ptp(ranges[name]) for name in (form.name(node), *names.values()))

    def shares(value: Value) -> bool:
        is_private = form.is_constant(value) or form.passes_scale_on(node) or _is_only_for_its_reader(recipe, value)
        return is_private or np.ptp(ranges[names[value]]) * _MOST_COARSENING >= widest

    return [
        *(form.names[value.id] for value in node.outputs if is_float(value)),
        *(names[value] for value in names if shares(value)),
    ]


def _is_only_for_its_reader(recipe: Recipe, value: Value) -> bool:
    form, writer = recipe.form, recipe.form.producers.get(value.id)
    if len(form.readers[value.id]) > 1 or value in form.graph.outputs:
        return False
    if writer is None or form.rule(writer) is not Rule.SHARES:
        return True
    return len(writer.outputs) == 1 and all(_is_only_for_its_reader(recipe, x) for x in form.activations(writer))


def _of_group(
    recipe: Recipe, group: list[str], writers: dict[str, Node], ranges: dict[str, Range], dtype: np.dtype
) -> Quantization:
    """Return the scale that covers a group. That is a fixed one if all its values come from kernels that have it."""
    form, ends = recipe.form, np.array([ranges[name] for name in group])
    rules = {name: form.rule(writers[name]) if name in writers else None for name in group}
    sources = {
        _fixed_scale(writers[name], dtype) if rule is Rule.FIXED else None
        for name, rule in rules.items()
        if rule is not Rule.SHARES
    }
    if len(sources) == 1 and (only := sources.pop()) and _covers(only, ends, dtype):
        return only
    return _covering(recipe, group, ranges, dtype)


def _covers(quantization: Quantization, values: np.ndarray, dtype: np.dtype) -> bool:
    """Return whether no value saturates by more than a step, as a probability of 1 does."""
    low, high = dtypes.limits(dtype)
    steps = values / quantization.scale + quantization.zero_point
    return bool(low - 1 <= steps.min() and steps.max() <= high + 1)
