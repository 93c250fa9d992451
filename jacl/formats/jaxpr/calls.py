"""Calls of jacl's own operators and models."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core.primitives import dispatch_at_lowering
from jacl.core.quantization import QuantizedArray
from jacl.formats.jaxpr.step import expands, translates
from jacl.formats.jaxpr.terms import Term, Unsupported, held_dtype
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.graph.ir import Graph, Value
from jacl.graph.passes.remove_state import start_from_initial_state
from jacl.ops.linear.weighted import PreparedWeights
from jacl.ops.quantization.bitcast import bitcast
from jacl.ops.quantization.cast import cast


@translates("result")
def _result(term: Term, editor: ViewEditor, results: list[View]) -> View:
    return results[term.params["index"]]


@translates("operator")
def _operator(term: Term, editor: ViewEditor, *operands: View) -> list[View]:
    def value_of(argument: Any) -> Value:
        if isinstance(argument, PreparedWeights):
            raise Unsupported("prepared weights cannot be traced: pass the weights and the bias themselves")
        is_quantized = isinstance(argument, QuantizedArray)
        stored, quantization = (argument.values, argument.quantization) if is_quantized else (argument, None)
        value = editor.array(stored) if isinstance(stored, View) else editor.constant(np.asarray(stored))
        return _as_held(editor, value).with_quantization(quantization)

    request = term.params["request"]
    if request.operator is bitcast and term.reads_narrow_floats:
        raise Unsupported("the bits of a float narrower than float32 cannot be read")
    arrays = [tuple(array) if isinstance(array, list) else array for array in request.arguments(operands)]
    inputs = jax.tree.map(value_of, arrays, is_leaf=lambda node: isinstance(node, QuantizedArray | PreparedWeights))
    results = editor.call_many(request.operator, *inputs, **request.static)
    return [View.of(_as_held(editor, value)) for value in results]


def inline_model(editor: ViewEditor, graph: Graph, takes_state: bool, arguments: Sequence[View]) -> list[View]:
    """Add a model's nodes, and return its outputs as the plain arrays that a call gives. A step has the state first."""
    if takes_state:
        inputs = (*(state.current for state in graph.states), *graph.inputs)
        outputs = (*(state.next for state in graph.states), *graph.outputs)
        graph = dataclasses.replace(graph, inputs=inputs, outputs=outputs, states=())
    graph = start_from_initial_state(graph)
    pairs = zip(arguments, graph.inputs, strict=True)
    results = editor.inline(graph, [_converted(editor, editor.array(view), x.spec.dtype) for view, x in pairs])
    return [View.of(_as_held(editor, value.with_quantization(None))) for value in results]


def _as_held(editor: ViewEditor, value: Value) -> Value:
    return _converted(editor, value, held_dtype(value.spec.dtype) if value.spec.dtype.kind != "i" else value.spec.dtype)


def _converted(editor: ViewEditor, value: Value, dtype: np.dtype) -> Value:
    return value if value.spec.dtype == dtype else editor.apply(cast, value, dtype=dtype)


@expands("jacl_dispatch_at_lowering", when=lambda term: hasattr(term.params["request"], "mapped"))
def _mapped_call(term: Term, *operands: jax.Array) -> list[jax.Array]:
    """A call under `vmap` is repeated for each index."""
    request = term.params["request"]
    pairs = list(zip(operands, request.mapped, strict=True))
    rows = [[x[at] if is_mapped else x for x, is_mapped in pairs] for at in range(term.shape[0])]
    return _stacked_results(request.request, rows)


def _batch_size(term: Term) -> int:
    pairs = zip(term.operands, term.params["request"].batched, strict=True)
    return next((x.shape[0] for x, is_batched in pairs if is_batched), 1)


@expands("model", when=lambda term: _batch_size(term) != 1)
def _batched_model(term: Term, *operands: jax.Array) -> list[jax.Array]:
    """A model's graph computes one sample, so it is repeated for each."""
    request = term.params["request"]
    pairs = list(zip(operands, request.batched, strict=True))
    samples = [[x[at : at + 1] if is_batched else x for x, is_batched in pairs] for at in range(_batch_size(term))]
    return _stacked_results(request, samples)


def _stacked_results(request: Any, calls: Sequence[Sequence[jax.Array]]) -> list[jax.Array]:
    return [
        jnp.stack(parts)
        for parts in zip(*(dispatch_at_lowering(request, *operands) for operands in calls), strict=True)
    ]
