"""Translates a function's jaxpr into a graph, or lists everything that stands in the way."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jacl.core.errors import ModelError, ValidationError
from jacl.core.recording import recording
from jacl.core.spec import Spec, abstract, spec_of
from jacl.formats.jaxpr import activations, calls, compounds, expansions, indexing, layers, ordering, updates  # noqa: F401 (They register their translations.)
from jacl.formats.jaxpr.elementwise import narrowed
from jacl.formats.jaxpr.flattening import Flattener
from jacl.formats.jaxpr.jaxprs import Bindings
from jacl.formats.jaxpr.lengths import free_axes
from jacl.formats.jaxpr.step import Step, step_for
from jacl.formats.jaxpr.terms import Term, Unsupported
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.graph.control_flow import STEP_COUNT, while_loop
from jacl.graph.ir import Graph
from jacl.graph.rewrites.editor import tidy
from jacl.graph.rewrites.fold_layers import fold_layers
from jacl.graph.rewrites.share_weights import share_weights

# The graph of each model that a function calls.
ModelGraphs = Mapping[Any, Graph]

# These keep the quantization of stored values. Any other primitive sees plain integers.
_KEEP_QUANTIZATION = {"reshape", "transpose", "slice", "operator"}


def record_function(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, Any]:
    """Return a function's jaxpr, with an equation for each call of an operator or a model, and its result's shapes."""
    # Without jit each equation has the line that led to it in this call. But only jit scans a symbolic length.
    is_static = not any(free_axes(leaf.shape) for leaf in jax.tree.leaves(arguments))
    with jax.core.eval_context(), jax.disable_jit(is_static), recording():
        return jax.make_jaxpr(lambda *trees: function(*trees), return_shape=True)(*arguments)


def read_function(function: Callable[..., Sequence[jax.Array]], inputs: Sequence[Spec]) -> Graph:
    """Return the graph of a function that calls no model, and that returns plain arrays."""
    jaxpr, results = record_function(function, [abstract(spec) for spec in inputs])
    return read_jaxpr(jaxpr, inputs, [spec_of("a result", result) for result in results], {})


def read_jaxpr(
    jaxpr: Any,
    inputs: Sequence[Spec],
    outputs: Sequence[Spec],
    model_graphs: ModelGraphs,
    bindings: Bindings | None = None,
) -> Graph:
    """Return the graph of a closed jaxpr. The specs give the quantizations, which a jaxpr lacks.

    Raises `ModelError` with every primitive that has no translation, and its line.
    """
    flattener, problems = Flattener(bindings or Bindings()), collections.defaultdict[str, dict[str, None]](dict)
    arguments = [flattener.terms.input(spec.shape, spec.dtype) for spec in inputs]
    with jax.core.eval_context():
        results = flattener.inline(jaxpr, arguments)
        graph = _Importer(problems, model_graphs).run(arguments, results, inputs)
    if problems:
        lines = [f"  {problem} ({', '.join(places)})" for problem, places in problems.items()]
        raise ModelError("\n".join(["the function has parts that jacl cannot trace:", *lines]))
    graph = graph if bindings else _owning_constants(graph)  # The graphs of all sizes share the bindings' copies.
    pairs = zip(graph.outputs, outputs, strict=True)
    return dataclasses.replace(graph, outputs=tuple(y.with_quantization(spec.quantization) for y, spec in pairs))


class _Importer:
    """Builds one graph: the function's, or a region of a loop. `problems` gets the lines at which each one arises."""

    def __init__(self, problems: dict[str, dict[str, None]], model_graphs: ModelGraphs) -> None:
        self._problems, self._model_graphs = problems, model_graphs
        self._editor = ViewEditor()
        self._views: dict[Term, Any] = {}

    def run(self, inputs: Sequence[Term], results: Sequence[Term], specs: Sequence[Spec] = ()) -> Graph:
        editor, quantizations = self._editor, [spec.quantization for spec in specs] or [None] * len(inputs)
        values = [editor.placeholder(Spec(x.shape, x.dtype, q)) for x, q in zip(inputs, quantizations, strict=True)]
        self._views.update(zip(inputs, map(View.of, values), strict=True))
        for term, step in sorted(self._steps(results).items(), key=lambda item: item[0].position):
            self._emit(term, step)
        graph = editor.finish(values, [editor.array(self._view(term)).with_quantization(None) for term in results])
        return graph if self._problems else fold_layers(share_weights(tidy(graph)))

    def _steps(self, results: Sequence[Term]) -> dict[Term, Step | None]:
        """Choose a step for each term that the results need. Those inside a recognized pattern need none."""
        steps: dict[Term, Step | None] = {}
        pending = list(results)
        while pending:
            term = pending.pop()
            if term not in steps and term.primitive != "input" and term.value is None:
                steps[term] = step = None if term.problem else self._graph_step(term) or step_for(term)
                pending += step.operands if step else term.operands
        return steps

    def _graph_step(self, term: Term) -> Step | None:
        """Return the step for a term that holds other graphs."""
        emit = {"while": self._loop, "model": self._model}.get(term.primitive)
        return emit and Step(term.operands, functools.partial(emit, term))

    def _loop(self, term: Term, editor: ViewEditor, *arguments: View) -> list[View]:
        regions = [
            _Importer(self._problems, self._model_graphs).run(term.params["inputs"], term.params[part])
            for part in ("condition", "body")
        ]
        values = [editor.array(view) for view in arguments]
        results = editor.control_flow(while_loop, values, regions, [*(value.spec for value in values), STEP_COUNT])
        return [View.of(value) for value in results[:-1]]

    def _model(self, term: Term, editor: ViewEditor, *arguments: View) -> list[View]:
        request = term.params["request"]
        return calls.inline_model(editor, self._model_graphs[request.model], request.takes_state, arguments)

    def _emit(self, term: Term, step: Step | None) -> None:
        try:
            if step is None:
                raise Unsupported(term.problem or "this primitive is not supported")
            result = self._translated(term, step)
            self._views[term] = result if term.rounds_to is None else narrowed(self._editor, result, term.rounds_to)
        except (Unsupported, ValidationError) as error:
            name = term.params["request"].operator.__name__ if term.primitive == "operator" else term.primitive
            self._problems[f"{name}: {error}"][term.place] = None
            self._views[term] = self._stand_in(term)

    def _translated(self, term: Term, step: Step) -> Any:
        if not all(isinstance(operand.dtype, np.dtype) for operand in (term, *step.operands)):
            raise Unsupported("random keys must not depend on the inputs")
        views = [self._view(operand) for operand in step.operands]
        if term.primitive == "result":
            return step.emit(self._editor, *views) if isinstance(views[0], list) else self._stand_in(term)
        if term.primitive not in _KEEP_QUANTIZATION:
            views = [view.over(view.value.with_quantization(None)) for view in views]
        result = step.emit(self._editor, *views)
        if isinstance(result, View) and result.value.spec.dtype != term.dtype:
            raise Unsupported(f"a result of {term.dtype} is not supported for these operands")
        return result

    def _stand_in(self, term: Term) -> View:
        """Later terms are checked against the shape of one that failed."""
        return View.of(self._editor.placeholder(Spec(term.shape, term.dtype)))

    def _view(self, term: Term) -> Any:
        if term not in self._views:
            self._views[term] = View.of(self._editor.constant(term.value))
        return self._views[term]


def _owning_constants(graph: Graph) -> Graph:
    """Copy the constants. Until now they may be views of NumPy arrays, to which the user may write later."""
    nodes = [dataclasses.replace(node, regions=tuple(map(_owning_constants, node.regions))) for node in graph.nodes]
    constants = {key: np.array(values, order="C") for key, values in graph.constants.items()}
    return dataclasses.replace(graph, nodes=tuple(nodes), constants=constants)
