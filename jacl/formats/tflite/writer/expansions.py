"""Graphs that compute what one node does, for a node that the runtime has no operator for."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax.extend.core import subjaxprs

from jacl.core import dtypes
from jacl.core.errors import ModelError, ValidationError
from jacl.core.operator import Operator
from jacl.core.spec import abstract, values_of
from jacl.formats.jaxpr.importer import read_function, record_function
from jacl.formats.tflite.writer.expansion_rules import Rule, rules_for
from jacl.graph.ir import Graph, Node, Stored, Value
from jacl.graph.rewrites.editor import Editor

Constants = Mapping[int, Stored]


def expansions_of(node: Node, constants: Constants) -> Iterator[Graph]:
    """Yield the ways to compute a node, the best first. Their inputs are its operands that are no constants."""
    ways: list[Callable[[Node, Constants], Graph | None]] = [
        *(functools.partial(_by_rule, rule=rule) for rule in rules_for(node)),
        _by_tracing,
    ]
    for way in ways if isinstance(node.operator, Operator) else ():
        try:
            with node.precision():
                graph = way(node, constants)
        except (ModelError, ValidationError):
            continue
        pairs = [] if graph is None else list(zip(graph.outputs, node.outputs, strict=True))
        if graph is not None and all(inner.spec.dtype == outer.spec.dtype for inner, outer in pairs):
            yield dataclasses.replace(graph, outputs=tuple(Value(inner.id, outer.spec) for inner, outer in pairs))


def _by_rule(node: Node, constants: Constants, rule: Rule) -> Graph | None:
    editor, inputs = Editor(), []

    def operand(value: Value) -> Value:
        if value.id in constants:
            return editor.constant(value.spec.wrap(np.asarray(constants[value.id])))
        inputs.append(editor.placeholder(value.spec))
        return inputs[-1]

    results = rule(editor, dataclasses.replace(node, inputs=jax.tree.map(operand, node.inputs)))
    return None if results is None else editor.finish(inputs, jax.tree.leaves(results))


def _by_tracing(node: Node, constants: Constants) -> Graph | None:
    """Trace the operator's own JAX code, unless that needs 64 bits, or floats on the way to exact integers."""
    operator, given = node.operator, [value for value in node.operands if value.id not in constants]
    assert isinstance(operator, Operator)

    def compute(*arrays: Any) -> list[jax.Array]:
        stored = {**constants, **{value.id: values_of(array) for value, array in zip(given, arrays, strict=True)}}
        arguments = operator._bind(node.arguments(stored), node.static_arguments)
        plan = operator._plan(arguments)
        return jax.tree.leaves(plan.compute(*operator._values(arguments), *plan.operands))

    used = set(_dtypes_in(record_function(compute, [abstract(value.spec) for value in given])[0].jaxpr))
    is_quantized = any(value.spec.quantization for value in node.outputs)
    if any(dtype.itemsize > 4 or (is_quantized and dtypes.is_float(dtype)) for dtype in used):
        return None
    return read_function(compute, [value.spec for value in given])


def _dtypes_in(jaxpr: Any) -> Iterator[np.dtype]:
    yield from (result.aval.dtype for equation in jaxpr.eqns for result in equation.outvars)
    for inner in subjaxprs(jaxpr):
        yield from _dtypes_in(inner)
