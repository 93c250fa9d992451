"""For training, gives a range to weights that start at zero, and to all that follows from them.

The network runs once more with such weights at the size of a usual initialization, and the ranges cover both runs.
"""

import dataclasses
import math

import numpy as np

from jacl.core import dtypes
from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.calibration import Sized
from jacl.quantizing.layer_weights import output_axis
from jacl.quantizing.parameters import role_of
from jacl.quantizing.probe import Range
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Rule

_DEVIATIONS = 3  # Of the usual initialization, which the weights' scale covers.
_INVISIBLE = 2**-8  # A branch that is this much smaller than the sum that it joins is lost in int8.


def make_room_for_training(recipe: Recipe) -> Recipe:
    """Fill `reaches`, and widen `ranges`."""
    form = recipe.form
    nodes = form.graph.nodes if recipe.request.is_for_training and recipe.samples else ()
    found = [(node, value) for node in nodes for value in node.operands if _starts_at_zero(recipe, node, value)]
    if not found:
        return recipe
    deviations = {form.operand_name(node, value): _usual_deviation(recipe, node, value) for node, value in found}
    needed = {name: (-size * _DEVIATIONS, size * _DEVIATIONS) for name, size in deviations.items()}
    for sized, samples in recipe.samples:
        probe = _with_random_constants(sized, deviations).probe
        for chunk in probe.chunks(samples):
            for name, array in probe(chunk).items():
                if name in recipe.statistics:
                    needed[name] = _union(needed.get(name, (0, 0)), _new_ends(recipe, name, array))
    reaches = {form.name(node): needed[form.operand_name(node, value)][1] for node, value in found if node in form.ties}
    ranges = {
        dtype: {name: _union(span, needed.get(name, span)) for name, span in table.items()}
        for dtype, table in recipe.ranges.items()
    }
    return dataclasses.replace(recipe, ranges=ranges, reaches=reaches)


def _starts_at_zero(recipe: Recipe, node: Node, value: Value) -> bool:
    form = recipe.form
    role = role_of(node, value) if form.is_constant(value) and form.rule(node) is not Rule.FLOAT else None
    if role is None or (role == "bias" and form.rule(node) is Rule.LAYER):
        return False
    return not form.values(value).any() or (role == "weights" and _is_invisible(recipe, node))


def _is_invisible(recipe: Recipe, node: Node) -> bool:
    """Return whether a node's result is only added to much larger values."""
    form = recipe.form
    readers = form.readers[node.outputs[0].id]
    if len(readers) == 1 and form.passes_scale_on(readers[0]):
        return _is_invisible(recipe, readers[0])
    sums = [_reach(recipe, form.name(reader)) if function_of(reader) == "add" else 0 for reader in readers]
    return _reach(recipe, form.name(node)) < _INVISIBLE * min(sums, default=0)


def _reach(recipe: Recipe, name: str) -> float:
    return float(np.abs(recipe.ranges[dtypes.INT8][name]).max())


def _usual_deviation(recipe: Recipe, node: Node, value: Value) -> float:
    """Return LeCun's for weights, that of the other term for a bias, and a third for a factor or a table."""
    form, shape = recipe.form, value.spec.shape
    if form.rule(node) is Rule.LAYER:
        return math.sqrt(shape[output_axis(node)] / math.prod(shape))
    if function_of(node) == "matmul":
        return node.operands[0].spec.shape[-2 if node.config.transpose_a else -1] ** -0.5  # type: ignore[union-attr]
    is_term = role_of(node, value) == "bias"
    return ((_reach(recipe, form.name(node)) / _DEVIATIONS if is_term else 0) or 1) / _DEVIATIONS


def _with_random_constants(sized: Sized, deviations: dict[str, float]) -> Sized:
    form, random = sized.form, np.random.default_rng(0)
    constants = dict(form.graph.constants)
    for node in form.graph.nodes:
        for value in filter(form.is_constant, node.operands):
            if deviation := deviations.get(form.operand_name(node, value)):
                constants[value.id] = random.normal(0, deviation, value.spec.shape).astype(np.float32)
    return Sized(dataclasses.replace(form, graph=dataclasses.replace(form.graph, constants=constants)))


def _new_ends(recipe: Recipe, name: str, array: np.ndarray) -> Range:
    """Return the ends that the random weights moved outward, or 0. So a range that was narrowed stays so."""
    (lowest, highest), values = recipe.statistics[name].range, recipe.equalized(name, array)
    low, high = np.clip([np.nanmin(values, initial=0), np.nanmax(values, initial=0)], *recipe.limits_of(name))
    return low if (array < lowest).any() else 0, high if (array > highest).any() else 0


def _union(first: Range, second: Range) -> Range:
    return min(first[0], second[0]), max(first[1], second[1])
