"""Which values show a network's quality, and through which nodes an error can be followed by derivatives."""

from collections.abc import Iterable

import jax
import numpy as np

from jacl.core.operator import Operator
from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.rules import Rule, is_float

_DETECTIONS = {"detection_postprocess", "non_max_suppression", "generate_proposals"}
_RANKINGS = {"argmax", "argmin", "top_k"}
_STEPS = {"floor", "ceil", "round", "sign", "floor_divide", *_DETECTIONS}


def judged_values(form: FloatForm) -> list[Value]:
    """Return the float outputs and states. A ranking or another decision is judged by the floats that it is made from.

    The smallest error may swap two detections, and a flipped class does not say how near it was.
    """
    reordered: set[int] = set()
    for node in form.graph.nodes:
        follows = form.rule(node) is not Rule.LAYER and any(value.id in reordered for value in node.operands)
        if follows or function_of(node) in _DETECTIONS:
            reordered.update(value.id for value in node.outputs)
        elif function_of(node) in _RANKINGS:
            reordered.add(node.outputs[-1].id)
    wanted, found = {value.id for value in form.computed if form.names[value.id] in form.output_names}, []
    for value in reversed(form.computed):
        if value.id in wanted and is_float(value) and value.id not in reordered:
            found.append(value)
        elif value.id in wanted and value.id in form.producers:
            wanted.update(operand.id for operand in form.producers[value.id].operands)
    return _not_empty(reversed(found))


def is_differentiable(node: Node) -> bool:
    """Return whether a node's derivative tells what a small error in its operands does."""
    is_plain = isinstance(node.operator, Operator) or function_of(node) == "identity"
    has_floats = is_float(node.outputs[0]) and all(value.spec.dtype != np.int64 for value in node.outputs)
    return is_plain and has_floats and function_of(node) not in _STEPS


def gradient_sources(form: FloatForm) -> list[Value]:
    """Return the judged values, and the floats that go where no derivative follows, as into a comparison or a loop."""
    opaque = [form.activations(node) for node in form.graph.nodes if not is_differentiable(node)]
    return _not_empty(dict.fromkeys([*judged_values(form), *jax.tree.leaves(opaque)]))


def _not_empty(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if 0 not in value.spec.shape]
