"""Builds the graph that a finished recipe describes."""

import dataclasses
from collections.abc import Callable, Mapping

import jax
import numpy as np

from jacl.core import dtypes
from jacl.core.errors import naming
from jacl.core.operator import Operator
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec
from jacl.graph.ir import Graph, Node, Operand, Value
from jacl.graph.rewrites.editor import Editor, options, tidy
from jacl.ops.elementwise.binary import add, multiply, prelu
from jacl.ops.linear.blockwise import blockwise_fully_connected
from jacl.ops.movement.indexing import gather
from jacl.ops.quantization.cast import cast
from jacl.ops.quantization.conversion import QuantizeConfig, dequantize, requantize
from jacl.quantizing.parameters import Grid, Parameter, RoundedWeights, role_of
from jacl.quantizing.ranges import choose_quantization
from jacl.quantizing.recipe import Recipe, Smoothing
from jacl.quantizing.rules import Precision, Rule, is_float, with_declined_layers
from jacl.quantizing.stages.weights import smoothing_of, tied_layer


@dataclasses.dataclass(frozen=True, eq=False)
class Converted:
    """A quantized graph. Its `tensors` are what stands for each value of the float form, by the id of that.

    Attributes:
        names: The names of its values, by id.
        parameters: The parameter behind each learned constant, by id.
    """

    graph: Graph
    names: Mapping[int, str]
    parameters: Mapping[int, Parameter]


def convert(recipe: Recipe, float_io: bool, rounds_io: bool = False) -> Converted:
    """Return the quantized graph. With `rounds_io`, float inputs and outputs are rounded as integer ones would be."""
    return _Converter(recipe).run(float_io, rounds_io or not float_io)


class _Converter:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._form = recipe, recipe.form
        self._editor = Editor(recipe.form.graph)
        self._computed: dict[int, Value] = {}  # For each id of the float graph, what stands for it.
        self._made: dict[tuple, Value] = {}
        self._names: dict[int, str] = {}
        self._parameters: dict[int, Parameter] = {}

    def run(self, float_io: bool, rounds_io: bool) -> Converted:
        graph = self._form.graph
        inputs = [self._add_input(value, float_io, rounds_io) for value in graph.inputs]
        for node in graph.nodes:
            with naming(f"layer {self._form.name(node)!r}"):
                results = self._add_node(node)
            for value, result in zip(node.outputs, results, strict=True):
                name = self._form.names[value.id]  # `compare` must not pair an equalized value with the float one.
                self._computed[value.id] = result
                self._names[result.id] = f"{name}/equalized" if name in self._recipe.factors else name
        outputs = [
            self._add_output(*pair, float_io, rounds_io)
            for pair in zip(graph.outputs, self._form.result_names, strict=True)
        ]
        states = [state._replace(next=self._real(state.next)) for state in graph.states]
        tensors = self._computed | {value.id: output for value, output in zip(graph.outputs, outputs, strict=True)}
        quantized = tidy(self._editor.finish(inputs, outputs, states, tensors))
        return Converted(with_declined_layers(quantized, self._recipe.request.profile), self._names, self._parameters)

    def _add_input(self, value: Value, float_io: bool, rounds_io: bool) -> Value:
        given, dtype = value, self._recipe.interface.get(self._form.names[value.id])
        if dtype and not float_io:
            given = self._editor.placeholder(Spec(value.spec.shape, dtype, self._scale(value, dtype)))
        self._computed[value.id], self._names[given.id] = given, self._form.names[value.id]
        if dtype and rounds_io:
            self._computed[value.id] = self._integers(value, dtype)
        return given

    def _add_output(self, value: Value, name: str, float_io: bool, rounds_io: bool) -> Value:
        computed, dtype = self._computed[value.id], self._recipe.interface.get(name)
        result = self._integers(value, dtype) if dtype and rounds_io else computed
        result = self._dequantized(result) if float_io else result
        if result != computed:  # The output keeps its name.
            self._names[computed.id], self._names[result.id] = f"{name}/{computed.spec.dtype}", name
        return result

    def _add_node(self, node: Node) -> tuple[Value, ...]:
        precision, rule = self._precision(node), self._form.rule(node)
        if rule is Rule.LAYER:
            return (self._add_layer(node, precision),)
        if precision is Precision.DYNAMIC:
            return (self._add_lookup(node),)
        if precision is Precision.FLOAT:
            inputs = jax.tree.map(lambda value: self._float_operand(node, value), node.inputs)
            self._editor.keep(dataclasses.replace(node, inputs=inputs))
            return node.outputs
        is_join = rule is Rule.SHARES and not self._form.passes_scale_on(node)
        output = self._scale(node.outputs[0], precision.dtype) if is_join or rule is Rule.RESCALES else None
        inputs = jax.tree.map(
            lambda x: self._integer_operand(node, x, precision.dtype, output if is_join else None), node.inputs
        )
        changes: dict[str, object] = {"output": output} if rule is Rule.RESCALES else {}
        if getattr(node.config, "value", None) is not None:  # Padding holds a stored value.
            changes["value"] = int(Grid.of(inputs[0].spec).store(np.array(options(node).value, np.float32)))
        return self._call(node, *inputs, **changes)

    def _precision(self, node: Node) -> Precision:
        """At another size, a network may move values in a way that the recipe has not seen."""
        if self._form.name(node) in self._recipe.choices:
            return self._recipe.precision(node)
        stored = [self._computed.get(value.id, value).spec for value in self._form.activations(node)]
        return Precision(stored[0].dtype.name) if stored else Precision.FLOAT

    def _call(self, node: Node, *inputs: Operand, **changes: object) -> tuple[Value, ...]:
        if not isinstance(node.operator, Operator):
            return (self._editor.copy(*inputs),)  # type: ignore[arg-type]
        usual = {
            "profile": self._recipe.request.profile,
            "method": "auto",
            "asymmetric_inputs": "output" not in changes,
        }
        changes |= {name: value for name, value in usual.items() if hasattr(node.config, name)}
        return self._editor.call_many(node.operator, *inputs, config=dataclasses.replace(options(node), **changes))

    def _add_layer(self, layer: Node, precision: Precision) -> Value:
        name, x = self._form.name(layer), layer.operands[0]
        rounded, bias = self._recipe.weights[name], self._recipe.biases[name]
        weights = self._weights(layer, rounded).with_quantization(rounded.quantization)
        if precision.is_static:
            x = self._integer_operand(layer, x, precision.dtype, None)
            assert x.spec.quantization is not None
            assert rounded.quantization is not None
            terms = self._constant(layer, "bias", bias, Grid.of_bias(x.spec.quantization, rounded.quantization))
            return self._call(layer, x, weights, terms, output=self._scale(layer.outputs[0], precision.dtype))[0]
        x = self._smoothed(self._real(x), smoothing_of(self._recipe, layer))
        terms = self._constant(layer, "bias", bias, None)
        if precision is Precision.FLOAT:
            self._editor.keep(dataclasses.replace(layer, inputs=(x, weights, terms)))
            return layer.outputs[0]
        if rounded.block_scales is None:
            return self._call(layer, x, weights, terms)[0]
        scales = self._editor.constant(rounded.block_scales.astype(np.float16))
        fields = {"activation": options(layer).activation, "profile": self._recipe.request.profile}
        return self._editor.apply(blockwise_fully_connected, x, weights, scales, terms, **fields)

    def _smoothed(self, x: Value, smoothing: Smoothing | None) -> Value:
        if smoothing is None:
            return x

        def make() -> Value:
            factors, terms = 1 / smoothing.factors, -smoothing.shift / smoothing.factors
            return self._editor.apply(add, self._times(x, factors), self._editor.constant(terms))

        return self._once((x, id(smoothing)), make)

    def _times(self, x: Value, factors: np.ndarray) -> Value:
        return x if (factors == 1).all() else self._editor.apply(multiply, x, self._editor.constant(factors))

    def _add_lookup(self, node: Node) -> Value:
        """Only the rows that are taken are dequantized. A table that a layer shares has that layer's smoothing."""
        editor = self._editor
        rounded = self._recipe.weights[self._form.name(node)]
        indices = self._real(node.operands[1])
        scales = rounded.block_scales
        if rounded.quantization is not None:
            scales = np.broadcast_to(np.float32(rounded.quantization.scale), len(rounded.stored))[:, None].copy()
        assert scales is not None
        table = self._weights(node, rounded)
        rows, factors = (
            editor.call(gather, part, indices, config=node.config) for part in (table, editor.constant(scales))
        )
        rows = editor.apply(cast, rows, dtype=np.float32)
        if scales.shape[1] > 1:
            rows = editor.reshape(rows, (*factors.spec.shape, -1))
            factors = editor.reshape(factors, (*factors.spec.shape, 1))
        rows = editor.reshape(editor.apply(multiply, rows, factors), node.outputs[0].spec.shape)
        tied = tied_layer(self._recipe, node)
        smoothing = tied and smoothing_of(self._recipe, tied)
        return self._times(rows, 1 / smoothing.factors) if smoothing else rows

    def _weights(self, node: Node, rounded: RoundedWeights) -> Value:
        constant = self._editor.constant(rounded.stored)
        if rounded.values is not None:
            name, is_table = self._form.name(node), self._form.rule(node) is not Rule.LAYER
            self._parameters[constant.id] = Parameter(name, "weights", rounded.values, rounded.grid, is_table)
        return constant

    def _integer_operand(self, node: Node, value: Value, dtype: np.dtype, shared: Quantization | None) -> Value:
        if not is_float(value):
            return self._real(value)
        if not self._form.is_constant(value):
            computed = self._computed.get(value.id, value)
            return self._integers(value, dtype) if shared is None else self._requantized(computed, shared, dtype)
        values = self._recipe.constant(node, value)
        quantization = shared or self._recipe.scales[self._form.operand_name(node, value), dtype]
        if node.operator is prelu:  # Runtimes read its slopes as int8, even in 16x8.
            quantization = choose_quantization(values, np.int8) if dtype != np.int8 else quantization
            dtype = dtypes.INT8
        grid = Grid.of(Spec(values.shape, dtype, quantization))
        return self._constant(node, self._role(node, value), values, grid).with_quantization(quantization)

    def _float_operand(self, node: Node, value: Value) -> Value:
        if not is_float(value) or not self._form.is_constant(value):
            return self._real(value)
        return self._constant(node, self._role(node, value), self._recipe.constant(node, value), None)

    def _role(self, node: Node, value: Value) -> str | None:
        is_mask = self._form.operand_name(node, value) in self._recipe.limits and node not in self._form.ties
        return None if is_mask else role_of(node, value)

    def _constant(self, node: Node, role: str | None, values: np.ndarray, grid: Grid | None) -> Value:
        constant = self._editor.constant(np.asarray(grid.store(values)) if grid else values)
        if role is not None:
            self._parameters[constant.id] = Parameter(self._form.name(node), role, values, grid)
        return constant

    def _scale(self, value: Value, dtype: np.dtype) -> Quantization:
        """Return a value's scale. One that the recipe has not seen was moved, and has that of its source."""
        while (self._form.names[value.id], dtype) not in self._recipe.scales:
            (value,) = self._form.activations(self._form.producers[value.id])
        return self._recipe.scales[self._form.names[value.id], dtype]

    def _integers(self, value: Value, dtype: np.dtype) -> Value:
        """Return a float value in the quantization in which it was computed, or else in its own."""
        computed = self._computed.get(value.id, value)
        return (
            computed if computed.spec.dtype == dtype else self._requantized(computed, self._scale(value, dtype), dtype)
        )

    def _real(self, value: Value) -> Value:
        """Return a value as the float graph has it."""
        return self._dequantized(self._computed.get(value.id, value))

    def _dequantized(self, value: Value) -> Value:
        if value.spec.quantization is None:
            return value
        return self._once((value,), lambda: self._editor.apply(dequantize, value, profile=self._recipe.request.profile))

    def _requantized(self, value: Value, quantization: Quantization, dtype: np.dtype) -> Value:
        if (value.spec.quantization, value.spec.dtype) == (quantization, dtype):
            return value
        config = QuantizeConfig(profile=self._recipe.request.profile)
        return self._once(
            (value, quantization, dtype),
            lambda: self._editor.call(requantize, value, config=config, quantization=quantization, dtype=dtype),
        )

    def _once(self, key: tuple, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]
