"""Translates a `.tflite` file into a graph, and lists everything that stands in the way."""

import collections
import dataclasses
from collections.abc import Sequence

from jacl.core.errors import ValidationError
from jacl.core.quantization import fit
from jacl.core.spec import Spec
from jacl.formats.tflite.file import Subgraph, TfliteLayer
from jacl.formats.tflite.integer_ranges import IntegerRanges
from jacl.formats.tflite.left_out import LEFT_OUT
from jacl.formats.tflite.limits import HIGHEST_RANK, MOST_CALLED_OPERATORS
from jacl.formats.tflite.reader import compiled_for_accelerator
from jacl.formats.tflite.translation import Translation, Unsupported, Workspace, constant_data, declared_spec
from jacl.formats.tflite.translators import TRANSLATORS
from jacl.formats.tflite.variables import Variables
from jacl.formats.tflite.wide_integers import WideIntegers
from jacl.graph.builder import GraphBuilder
from jacl.graph.ir import Origin, Value
from jacl.graph.source import Network, Source
from jacl.profiles import ProfileName


def source_of(graph: Subgraph) -> "TfliteSource":
    """Return a subgraph alone, without what the file says about it."""
    return TfliteSource(
        graph.tensors, graph.layers, graph.inputs, graph.outputs, compiled_for_accelerator(graph), graph
    )


@dataclasses.dataclass(frozen=True, eq=False)
class TfliteSource(Source):
    """One subgraph of a `.tflite` file. That of a model also has the whole file's `content`."""

    subgraph: Subgraph
    content: bytes = dataclasses.field(default=b"", repr=False)

    @property
    def is_quantized(self) -> bool:
        """Whether any tensor has a scale, here or in a subgraph that this one calls."""
        called = (tensor for graph in self.subgraph.called.values() for tensor in graph.tensors)
        return super().is_quantized or any(tensor.is_quantized or tensor.blocks for tensor in called)

    def translate(self, profile: ProfileName) -> Network:
        builder = GraphBuilder()
        return _Importer(self, profile, builder, Variables(builder)).run()


class _Importer:
    """Translates a subgraph layer by layer. It carries on past unsupported layers, to find them all."""

    def __init__(
        self,
        source: TfliteSource,
        profile: ProfileName,
        builder: GraphBuilder,
        variables: Variables,
        main: "_Importer | None" = None,
    ) -> None:
        self._source, self._builder, self._main = source, builder, main or self
        ranges = IntegerRanges(source.subgraph)
        self._workspace = Workspace(source.subgraph, profile, builder, variables, self._main._call, ranges)
        self._called_operators = 0
        self._tensors: dict[int, Value] = {}
        self._tensor_ids: set[int] = set()
        self._problems: dict[str, list[str]] = collections.defaultdict(list)
        self._layer_problems: dict[int, str] = {}
        self._departures: dict[str, list[str]] = collections.defaultdict(list)
        self._wide_integers = WideIntegers(self._workspace)

    def run(self) -> Network:
        source = self._source
        for position, index in enumerate(source.inputs):
            self._add_placeholder(index, f"input {position}")
        for position, layer in enumerate(source.subgraph.layers):
            self._builder.origin = Origin(position, layer.operator)
            self._add_layer(position, layer)
        self._builder.origin = None
        for position, index in enumerate(source.outputs):
            if index not in self._tensors:
                self._add_constant_output(index, f"output {position}")
        return self._finish()

    def _call(
        self, graph: Subgraph, arguments: Sequence[Value], builder: GraphBuilder, variables: Variables
    ) -> tuple[Value, ...]:
        """Translate a subgraph that the main one calls, directly or not."""
        self._called_operators += max(len(graph.layers), len(arguments), 1)
        if self._called_operators > MOST_CALLED_OPERATORS:
            raise Unsupported(f"its calls and unrolled steps take more than {MOST_CALLED_OPERATORS:,} operators")
        if len(arguments) != len(graph.inputs):
            raise Unsupported(f"it passes {len(arguments)} values to a subgraph that takes {len(graph.inputs)}")
        if any(tensor.is_variable for tensor in graph.tensors):
            raise Unsupported("variable tensors in a called subgraph are not supported")
        return _Importer(source_of(graph), self._workspace.profile, builder, variables, self)._run_called(arguments)

    def _run_called(self, arguments: Sequence[Value]) -> tuple[Value, ...]:
        """Add the layers under the origin of the one that calls them, and raise the first problem among them."""
        source = self._source
        for index, value in zip(source.inputs, arguments, strict=True):
            self._workspace.values[index] = _as_declared(value, declared_spec(source.tensors[index]))
        for position, layer in enumerate(source.subgraph.layers):
            self._add_layer(position, layer)
            if self._problems:
                raise Unsupported(f"in a subgraph, {next(iter(self._problems))}")
        for index in source.outputs:
            if index not in self._workspace.values:
                self._define(index, self._constant(index))
        return tuple(self._workspace.values[index] for index in source.outputs)

    def _constant(self, index: int) -> Value:
        tensor = self._source.tensors[index]
        return self._builder.constant(declared_spec(tensor).wrap(constant_data(tensor)))

    def _finish(self) -> Network:
        source, workspace = self._source, self._workspace
        inputs = [self._tensors[index] for index in source.inputs if index in self._tensors]
        outputs = [self._tensors[index] for index in source.outputs if index in self._tensors]
        final_variables = self._add_variable_tensors()
        return Network(
            source,
            workspace.profile,
            self._builder.finish(inputs, outputs, workspace.variables.finish(), self._tensors),
            final_variables,
            shape_inputs={source.inputs.index(index): shape for index, shape in workspace.shape_inputs.items()},
            problems={problem: list(dict.fromkeys(places)) for problem, places in self._problems.items()},
            layer_problems=self._layer_problems,
            departures={reason: list(dict.fromkeys(places)) for reason, places in self._departures.items()},
        )

    def _define(self, index: int, value: Value) -> None:
        """Give a tensor its value, under an id that no other tensor has, so that it can be replaced alone."""
        value = self._builder.copy(value) if value.id in self._tensor_ids else value
        self._tensors[index] = self._workspace.values[index] = value
        self._tensor_ids.add(value.id)

    def _add_placeholder(self, index: int, place: str) -> None:
        try:
            self._define(index, self._builder.placeholder(declared_spec(self._source.tensors[index])))
        except (Unsupported, ValidationError) as error:
            self._problems[str(error)].append(place)

    def _add_constant_output(self, index: int, place: str) -> None:
        try:
            self._define(index, self._constant(index))
        except (Unsupported, ValidationError) as error:
            self._problems[str(error)].append(place)

    def _add_layer(self, position: int, layer: TfliteLayer) -> None:
        try:
            results = self._translate(position, layer)
        except (Unsupported, ValidationError) as error:
            place = f"operator {position}"
            self._problems[f"{layer.operator}: {error}"].append(place)
            self._layer_problems[position] = str(error)
            for index in layer.outputs:  # Later layers are checked against what the file declares.
                self._add_placeholder(index, place)
        else:
            for index, value in results.items():
                self._define(index, value)

    def _translate(self, position: int, layer: TfliteLayer) -> dict[int, Value]:
        if layer.operator not in TRANSLATORS:
            raise Unsupported(_refusal(layer.operator))
        node = Translation(layer, self._workspace)
        self._workspace.ranges.record(layer, self._workspace.shape_of)
        if self._wide_integers.is_needed(layer):
            with self._wide_integers.widened(node):
                values = self._wide_integers.keep(node, self._results(node))
        else:
            values = self._results(node)
        if objection := node.objection_given(values):
            self._add_departure(position, layer.operator, objection)
        for index, value in values.items():
            if self._source.tensors[index].is_variable and self._workspace.variables.latest(index):
                # An earlier layer reads what this one left a step before.
                self._workspace.variables.write(index, value)
        return values

    def _results(self, node: Translation) -> dict[int, Value]:
        """Call a layer's translator, and return its results by their tensors."""
        result = TRANSLATORS[node.layer.operator].translate(node)
        results = result if isinstance(result, tuple) else (result,)
        outputs = [index for index in node.layer.outputs if index not in self._workspace.handles]
        if len(results) != len(outputs):
            raise Unsupported(f"it has {len(outputs)} outputs, but it must have {len(results)}")
        return {
            index: _as_declared(value, declared_spec(self._source.tensors[index]))
            for index, value in zip(outputs, results, strict=True)
        }

    def _add_departure(self, position: int, operator: str, reason: str) -> None:
        place = f"operator {position}" if self._main is self else "a subgraph"
        self._main._departures[f"{operator}: {reason}"].append(place)

    def _add_variable_tensors(self) -> dict[int, list[int]]:
        """A runtime shows a variable tensor as the last layer to use it leaves it. Return them by that layer."""
        last_users = {index: at for at, layer in enumerate(self._source.layers) for index in layer.inputs}
        by_layer = collections.defaultdict(list)
        for index, position in last_users.items():
            if index is None or index in self._tensors or position in self._layer_problems:
                continue
            if value := self._workspace.variables.latest(index):
                self._tensors[index] = value.with_quantization(declared_spec(self._source.tensors[index]).quantization)
                by_layer[position].append(index)
        return dict(by_layer)


def _refusal(operator: str) -> str:
    return "this operator is not supported" + (f": {LEFT_OUT[operator]}" if operator in LEFT_OUT else "")


def _as_declared(value: Value, declared: Spec) -> Value:
    """Return a result with its inferred shape and the declared quantization, under which runtimes read the bytes."""
    inferred = value.spec
    if inferred.dtype != declared.dtype:
        raise Unsupported(f"it gives {inferred.dtype} here, and a result of {declared.dtype} is not supported")
    if inferred.ndim > HIGHEST_RANK:
        raise Unsupported(f"its result has rank {inferred.ndim}, and the limit is {HIGHEST_RANK}")
    if declared.quantization is not None:
        fit(declared.quantization, inferred.shape, inferred.dtype)
    return value.with_quantization(declared.quantization)
