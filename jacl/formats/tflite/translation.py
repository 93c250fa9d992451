"""The context in which one layer of a file is translated into operator calls."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import tflite

from jacl.core import dtypes
from jacl.core.errors import naming
from jacl.core.operator import Operator
from jacl.core.quantization import Quantization, fit
from jacl.core.spec import Spec
from jacl.formats.tflite.file import Subgraph, TfliteLayer
from jacl.formats.tflite.integer_ranges import IntegerRanges
from jacl.formats.tflite.limits import LONGEST_SIDE
from jacl.formats.tflite.options import enum_names
from jacl.formats.tflite.runtimes import runtime_of
from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer
from jacl.formats.tflite.runtimes.runtime import Oddities, Runtime
from jacl.formats.tflite.storage import DTYPES
from jacl.formats.tflite.variables import Variables
from jacl.graph.builder import GraphBuilder
from jacl.graph.ir import Operand, Value
from jacl.graph.source import Tensor
from jacl.profiles import ProfileName

_ACTIVATIONS = enum_names(tflite.ActivationFunctionType)


class Unsupported(Exception):
    """A part of a model that jacl cannot run. The importer collects these, and reports them together."""


def declared_spec(tensor: Tensor) -> Spec:
    """Return a tensor's spec as the file gives it. While x64 is off, int64 becomes int32. int4 becomes int8."""
    if tensor.unsupported or tensor.dtype == "resource":
        raise Unsupported(f"{tensor.unsupported or 'resource tensors in this place'} are not supported")
    if tensor.blocks:
        raise Unsupported("blockwise quantization is not supported in this place")
    dtype = np.dtype(jax.dtypes.canonicalize_dtype(np.int64) if tensor.dtype == "int64" else DTYPES[tensor.dtype])
    # Converters write a scale of 0 on tensors that are not quantized, and give biases a scale that nothing reads.
    holds_sums = tensor.dtype == "int32" and tensor.data is None and tensor.scales.size == 1
    is_stored = dtype in dtypes.QUANTIZED or holds_sums
    if not is_stored or not tensor.is_quantized:
        return Spec(tensor.shape, dtype)
    # Some files give a vector's scales another axis than the only one that it has.
    axis = None if tensor.scales.size == 1 else 0 if len(tensor.shape) == 1 else tensor.quantized_axis
    zero_point = tensor.zero_points[0] if tensor.zero_points.size == 1 else tensor.zero_points
    with naming(f"tensor {tensor.name!r}"):
        return Spec(tensor.shape, dtype, fit(Quantization(tensor.scales, zero_point, axis), tensor.shape, dtype))


def constant_data(tensor: Tensor) -> np.ndarray:
    """Return the values of a tensor that nothing writes. An empty one has no buffer in the file."""
    dtype = declared_spec(tensor).dtype
    if tensor.data is None:
        if 0 not in tensor.shape:
            raise Unsupported(f"tensor {tensor.name!r} has no value")
        return np.zeros(tensor.shape, dtype)
    if tensor.data.dtype != dtype and (tensor.data.astype(dtype) != tensor.data).any():
        raise Unsupported(f"tensor {tensor.name!r} holds int64 values beyond int32: load the model with x64 on")
    return tensor.data.astype(dtype, copy=False)


@dataclasses.dataclass
class Workspace:
    """What the translations of a subgraph's layers share. Tensors are named by their index."""

    graph: Subgraph
    profile: ProfileName
    builder: GraphBuilder
    variables: Variables
    # Adds a called subgraph's layers to a builder, and returns its results for some arguments.
    call: Callable[[Subgraph, Sequence[Value], GraphBuilder, Variables], tuple[Value, ...]]
    ranges: IntegerRanges
    values: dict[int, Value] = dataclasses.field(default_factory=dict)
    handles: dict[int, Hashable] = dataclasses.field(default_factory=dict)
    shape_inputs: dict[int, tuple[int, ...]] = dataclasses.field(default_factory=dict)

    def shape_of(self, index: int) -> tuple[int, ...]:
        """Return the shape that earlier layers imply for a tensor, or else the declared one."""
        return self.values[index].spec.shape if index in self.values else self.graph.tensors[index].shape


@dataclasses.dataclass(frozen=True)
class Translation:
    """What a translator sees of its layer."""

    layer: TfliteLayer
    workspace: Workspace

    @functools.cached_property
    def _declared(self) -> DeclaredLayer | None:
        """The layer as a runtime sees it before it picks a kernel, or None if it has no result."""
        graph, positions = self.workspace.graph, range(len(self.layer.inputs))
        inputs = tuple(None if index is None else self._resized(index) for index in self.layer.inputs)
        outputs = tuple(map(self._resized, self.layer.outputs))
        stored_forms = {at: form for at in positions if (form := graph.stored_form(self.layer.inputs[at]))}
        block_scales = next((graph.tensors[x.blocks.scales].data for x in inputs if x and x.blocks), None)
        if not outputs:
            return None
        return DeclaredLayer(self.layer.operator, inputs, outputs, self.layer.options, stored_forms, block_scales)

    def _resized(self, index: int) -> Tensor:
        return dataclasses.replace(self.workspace.graph.tensors[index], shape=self.workspace.shape_of(index))

    @functools.cached_property
    def runtime(self) -> Runtime:
        """The kernels that run this layer, which are others than the model's if a delegate declines it."""
        runtime = runtime_of(self.workspace.profile)
        return runtime if self._declared is None else runtime.for_layer(self._declared)

    @property
    def profile(self) -> str:
        return self.runtime.profile

    @functools.cached_property
    def objection(self) -> str | None:
        """Why the runtime has no sensible result for this layer, or None if it has one."""
        return None if self._declared is None else next(iter(self.runtime.objections(self._declared)), None)

    def objection_given(self, results: Mapping[int, Value]) -> str | None:
        """Return the objection once the results' shapes are known, as files often leave those to the runtime."""
        if self._declared is None or self.objection or results.keys() != set(self.layer.outputs):
            return self.objection
        pairs = zip(self._declared.outputs, self.layer.outputs, strict=True)
        outputs = tuple(dataclasses.replace(tensor, shape=results[index].spec.shape) for tensor, index in pairs)
        for declared, actual in zip(self._declared.outputs, outputs, strict=True):
            # tflite-micro works out no shapes.
            is_fixed = declared.shape and not declared.free_axes and self.runtime.is_for_microcontrollers
            if is_fixed and declared.shape[1:] != actual.shape[1:]:
                return f"the runtime takes the declared shape {list(declared.shape)}, and not {list(actual.shape)}"
        return next(iter(self.runtime.objections(dataclasses.replace(self._declared, outputs=outputs))), None)

    @property
    def oddities(self) -> Oddities:
        """The runtime's oddities. A layer that it objects to has none, and so follows its formula."""
        return Oddities() if self.objection else self.runtime.oddities

    @property
    def builder(self) -> GraphBuilder:
        return self.workspace.builder

    def has_input(self, position: int) -> bool:
        return position < len(self.layer.inputs) and self.layer.inputs[position] is not None

    def index(self, position: int) -> int:
        """Return the tensor at an input."""
        index = self.layer.inputs[position] if position < len(self.layer.inputs) else None
        if index is None:
            raise Unsupported(f"input {position} is missing")
        return index

    def tensor(self, position: int) -> Tensor:
        return self.workspace.graph.tensors[self.index(position)]

    def input(self, position: int) -> Value:
        """Return an input, be it an activation, a variable or a constant."""
        index, tensor = self.index(position), self.tensor(position)
        if tensor.is_variable and index not in self.workspace.values:  # A graph's input or a result has its value.
            return self.workspace.variables.read(index, declared_spec(tensor))
        if index not in self.workspace.values:
            self.workspace.values[index] = self.builder.constant(declared_spec(tensor).wrap(constant_data(tensor)))
        return self.workspace.values[index]

    def optional_input(self, position: int) -> Value | None:
        return self.input(position) if self.has_input(position) else None

    def stored(self, position: int) -> Value:
        """Return an input under the result's quantization, for kernels that only look at stored values."""
        value = self.input(position)
        if value.spec.dtype != self.output.dtype:
            raise Unsupported(f"input {position} is {value.spec.dtype}, but the result is {self.output.dtype}")
        return value.with_quantization(self.output.quantization)

    def update(self, position: int, value: Value) -> None:
        """Give the variable at an input its next value."""
        if not self.tensor(position).is_variable:
            raise Unsupported(f"input {position} must be a variable")
        index = self.index(position)
        if index in self.workspace.values:
            self.workspace.values[index] = value
        if index not in self.workspace.values or self.workspace.variables.latest(index):
            self.workspace.variables.write(index, value)

    def spec(self, position: int) -> Spec:
        """Return an input's spec, with the shape that earlier layers imply."""
        index, values = self.index(position), self.workspace.values
        return values[index].spec if index in values else declared_spec(self.tensor(position))

    def image(self, position: int = 0) -> Spec:
        """Return the spec of an input that must be a batch of images."""
        x = self.spec(position)
        if x.ndim != 4:
            raise Unsupported(f"its input has rank {x.ndim}, but it must have rank 4")
        return x

    def constant(self, position: int) -> np.ndarray:
        """Return the values of an input that must be known at load time."""
        known = self.builder.known(self.input(position))
        if known is None:
            raise Unsupported(f"input {position} depends on the model's inputs, but only a constant is supported")
        return known

    def integers(self, position: int, shape: tuple[int, ...] | None = None) -> Any:
        """Return a constant input of indices or lengths, as a flat list, or as nested lists of a required `shape`."""
        values = self.constant(position)
        if values.dtype.kind != "i":
            raise Unsupported(f"input {position} is {values.dtype}, but it must hold integers")
        if shape is not None and values.size != np.prod(shape):
            raise Unsupported(f"input {position} has shape {values.shape}, but it must have shape {shape}")
        return values.reshape(-1 if shape is None else shape).tolist()

    def lengths(self, position: int, declared: tuple[int, ...]) -> list[int]:
        """Return an input that gives a shape. If the caller gives it, it must hold what the file has `declared`."""
        index = self.index(position)
        if index not in self.workspace.graph.inputs:
            return self.integers(position)
        if self.spec(position).shape != (len(declared),) or self.spec(position).dtype.kind != "i":
            raise Unsupported(f"input {position} is a shape that the caller gives, and the file does not declare it")
        return list(self.workspace.shape_inputs.setdefault(index, declared))

    @property
    def output(self) -> Spec:
        """The spec that the file declares for the first result."""
        return self.result(0)

    def result(self, position: int) -> Spec:
        """Return the spec that the file declares for a result."""
        if position >= len(self.layer.outputs):
            raise Unsupported(f"output {position} is missing")
        return declared_spec(self.workspace.graph.tensors[self.layer.outputs[position]])

    def option(self, name: str, default: Any = None) -> Any:
        """Return an option. Without a `default`, the layer must have it."""
        value = self.layer.options.get(name, default)
        if value is None:
            raise Unsupported(f"its options lack {name}")
        return value

    def axes_option(self, name: str, per_axis: int = 1, default: int | None = None) -> list[int]:
        """Return an option that has `per_axis` integers for each axis of the first input. It may have a `default`."""
        values, count = self.list_option(name), per_axis * self.spec(0).ndim
        values = [default] * count if default is not None and not values else values
        if len(values) != count:
            raise Unsupported(f"its option {name} is {values}, but its input is {self.spec(0)}")
        return values

    def list_option(self, name: str) -> list[int]:
        """Return an option that is a list of integers. Files leave out an empty one."""
        values = self.layer.options.get(name)
        return [] if values is None else values.tolist()

    @property
    def activation_name(self) -> str:
        code = self.option("FusedActivationFunction", 0)
        return _ACTIVATIONS.get(code, str(code))

    @property
    def activation(self) -> str | None:
        """The fused activation, as configs name it."""
        name = self.activation_name
        if name not in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1"):
            raise Unsupported(f"the fused activation {name} is not supported")
        return None if name == "NONE" else name

    @property
    def rounding(self) -> dict[str, object]:
        """The config fields that say how a result is quantized."""
        return {"output": self.output.quantization, "profile": self.profile}

    @property
    def output_options(self) -> dict[str, object]:
        """The config fields that most arithmetic operators share."""
        return {"activation": self.activation, **self.rounding}

    def call(self, operator: Operator, *inputs: Operand, **fields: object) -> Value:
        """Add a call of `operator`, with a config of these `fields`."""
        return self.builder.call(operator, *inputs, config=operator.config_type(**fields))

    def call_many(self, operator: Operator, *inputs: Operand, **fields: object) -> tuple[Value, ...]:
        """Do as `call` does, for an operator with several results."""
        return self.builder.call_many(operator, *inputs, config=operator.config_type(**fields))

    def reshaped(self, value: Value, shape: Sequence[int]) -> Value:
        return self.builder.reshape(value, shape)


def require_short(what: str, *lengths: int) -> None:
    """Refuse lengths for which planning would take long, or fill memory."""
    if max(lengths) > LONGEST_SIDE:
        raise Unsupported(f"{what} is {' x '.join(map(str, lengths))}, and the limit is {LONGEST_SIDE}")


Translate = Callable[[Translation], Value | tuple[Value, ...]]


@dataclasses.dataclass(frozen=True)
class Translator:
    """A function that adds a layer's calls to the graph, and the kinds of model that it is tested on."""

    translate: Translate
    kinds: tuple[str, ...]


TRANSLATORS: dict[str, Translator] = {}

# "int16" is 16x8, and "dynamic" is float32 values with int8 weights.
FLOAT = ("float32",)
BYTES = (*FLOAT, "int8", "uint8")
REAL = (*BYTES, "int16")
NUMBERS = (*REAL, "int32")


def translates(name: str, kinds: tuple[str, ...]) -> Callable[[Translate], Translate]:
    """Register the decorated function for the TFLite operator `name`."""

    def register(translate: Translate) -> Translate:
        TRANSLATORS[name] = Translator(translate, kinds)
        return translate

    return register
