"""Brings a float graph to the form that is quantized.

Integers hold no NaN, and their steps are far coarser than a float's last digits. So this drops what only those need,
and spells functions in few operators that have integer kernels. The result is not for use as a float model.
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping

import numpy as np

from jacl.core import dtypes
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.rewrites import formulas, functions
from jacl.graph.rewrites.decompose import decompose, function_of
from jacl.graph.rewrites.editor import Editor, options, rewrite
from jacl.graph.rewrites.expression import Expression
from jacl.ops.elementwise import binary, logic, unary
from jacl.ops.reduction.ordered import top_k

Producers = Mapping[int, Node]


def integer_forms(graph: Graph, also: Collection[str] = ()) -> Graph:
    """Simplify a graph of standard forms for integers, and decompose it. `also` is as for `decompose`."""
    producers = {value.id: node for node in graph.nodes for value in node.outputs}

    def rule(editor: Editor, node: Node) -> Value | tuple[Value, ...] | None:
        name = function_of(node)
        if node.operator is top_k:
            return _top_k_of_floats(editor, node, producers)
        if not node.outputs or node.outputs[0].spec.dtype != dtypes.FLOAT32:
            return None
        if node.operator is logic.select:
            return _without_nan_fill(editor, node) or _select_as_clamp(editor, node, producers)
        if node.operator is binary.power:
            return _power_as_root(editor, node)
        if node.operator is functions.round_floats and node.keywords["to"] in dtypes.HALVES:
            return node.operands[0]
        formula = _ALWAYS.get(name) or (_ON_REQUEST.get(name) if name in also else None)
        return formula(*Expression.operands_of(editor, node)).value if formula else None

    return decompose(_with_first_names(rewrite(graph, rule)), also)


def _with_first_names(graph: Graph) -> Graph:
    """A value after which a node was dropped is two of the model's tensors. Keep the first, unless it is an output."""
    firsts = {value.id: index for index, value in reversed(list(graph.tensors.items()))}
    outputs = {value.id for value in graph.outputs}
    tensors = {at: value for at, value in graph.tensors.items() if firsts[value.id] == at or value.id in outputs}
    return dataclasses.replace(graph, tensors=tensors)


def _without_nan_fill(editor: Editor, node: Node) -> Value | None:
    """`jnp.take` gives NaN for an index out of range. Without this select it gives the nearest slice."""
    _, a, b = node.operands
    for kept, fill in ((a, b), (b, a)):
        known = editor.known(fill)
        if known is not None and np.isnan(known).all() and kept.spec == node.outputs[0].spec:
            return kept
    return None


def _select_as_clamp(editor: Editor, node: Node, producers: Producers) -> Value | None:
    """`where(x > 0, x, 0)` differs from a ReLU only for NaN."""
    condition, x, bound = node.operands
    comparison, known = producers.get(condition.id), editor.known(bound)
    if comparison is None or known is None or known.size != 1 or x.spec != node.outputs[0].spec:
        return None
    is_greater = comparison.operator in (logic.greater, logic.greater_equal)
    if not is_greater and comparison.operator not in (logic.less, logic.less_equal):
        return None
    is_first = comparison.operands[0] == x
    threshold = editor.known(comparison.operands[is_first])
    if x not in comparison.operands or threshold is None or (threshold != known).any():
        return None
    bounds = (known.item(), math.inf) if is_greater == is_first else (-math.inf, known.item())
    values = Expression(editor, x)
    return (values.activate("relu") if bounds == (0, math.inf) else values.clamp(*bounds)).value


def _power_as_root(editor: Editor, node: Node) -> Value | None:
    """`x ** -0.5` differs from `rsqrt(x)` only for -0 and -inf."""
    x, exponent = node.operands[0], editor.known(node.operands[1])
    if exponent is None or x.spec != node.outputs[0].spec or options(node).activation:
        return None
    root = unary.rsqrt if (exponent == -0.5).all() else unary.sqrt if (exponent == 0.5).all() else None
    return None if root is None else editor.apply(root, x)


def _top_k_of_floats(editor: Editor, node: Node, producers: Producers) -> tuple[Value, ...] | None:
    """Rank floats by their values, and not by their sort keys. A traced graph reads only the indices."""
    key = producers.get(node.operands[0].id)
    if key is None or key.operator is not functions.sort_key:
        return None
    values, indices = editor.call_many(top_k, key.operands[0], config=node.config)
    return editor.apply_function(functions.sort_key, values, dtypes.INT32), indices


def _gelu(x: Expression) -> Expression:
    """The tanh form is within 5e-4 of the exact GELU. Its gate is flat beyond 4, and the square gets finer steps."""
    bounded = x.clamp(-4, 4)
    return x * (bounded * (bounded * bounded).polynomial(formulas.GELU_GATE)).activate("logistic")


_Formula = Callable[[Expression], Expression]
_ALWAYS: dict[str, _Formula] = {
    "softplus": lambda x: x.activate("relu") - abs(x).activate("logistic").apply(unary.log),
    "expm1": lambda x: x.apply(unary.exp) - 1,
    "log1p": lambda x: (x + 1).apply(unary.log),
}
_ON_REQUEST: dict[str, _Formula] = {"gelu": _gelu, "gelu_tanh": _gelu}
