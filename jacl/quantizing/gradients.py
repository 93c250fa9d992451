"""Backpropagation to every value of a float network, which shows how much an error in each matters to the outputs."""

from collections.abc import Mapping

import numpy as np

from jacl.graph.ir import Node, Stored, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.judged import is_differentiable
from jacl.quantizing.probe import Probe, Tensors
from jacl.quantizing.rules import Rule


def gradients(form: FloatForm, probe: Probe, stored: Mapping[int, Stored], cotangents: Tensors) -> Tensors:
    """Return the gradient of each activation, and of each constant but weights and tables, by name.

    `stored` is a run of the probe, and `cotangents` are the gradients of some of its values.
    """
    found = {name: probe.filled(array) for name, array in cotangents.items()}
    for node in filter(is_differentiable, reversed(form.graph.nodes)):
        of_results, operands = [found.get(form.names[value.id]) for value in node.outputs], _operands(form, node)
        if operands and any(given is not None for given in of_results):
            for value, term in zip(operands, probe.runner.gradients(node, stored, operands, of_results), strict=True):
                name = form.operand_name(node, value)
                found[name] = found[name] + np.asarray(term) if name in found else np.asarray(term)
    count = len(next(iter(cotangents.values()), ()))
    return {name: array[:count] for name, array in found.items()}


def _operands(form: FloatForm, node: Node) -> list[Value]:
    has_scaled_constants = form.rule(node) is not Rule.FLOAT and not function_of(node).startswith("gather")
    return list(dict.fromkeys(form.scaled_operands(node) if has_scaled_constants else form.activations(node)))
