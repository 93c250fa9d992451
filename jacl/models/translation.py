"""The context in which one node of a file is translated into operator calls."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tflite

from jacl.core import dtypes
from jacl.core.errors import naming
from jacl.core.operator import Operator
from jacl.core.quantization import Quantization, fit
from jacl.core.spec import Spec
from jacl.models.graph import Graph, Node, Tensor
from jacl.models.program import Recorder, Value
from jacl.models.reader import enum_names
from jacl.ops.shape import ReshapeConfig

_ACTIVATIONS = enum_names(tflite.ActivationFunctionType)


class Unsupported(Exception):
    """A part of a model that jacl cannot run. The loader collects these, and reports them together."""


def declared_spec(tensor: Tensor) -> Spec:
    """Return a tensor's spec as the file gives it. Only 8- and 16-bit integers count as quantized."""
    if tensor.unsupported:
        raise Unsupported(f"{tensor.unsupported} are not supported")
    dtype = np.dtype(tensor.dtype)
    # Converters write a scale of 0 on tensors that are not quantized.
    if dtype not in dtypes.QUANTIZED or not tensor.scales.any():
        return Spec(tensor.shape, dtype)
    # Some files give a vector's scales another axis than the only one that it has.
    axis = None if tensor.scales.size == 1 else 0 if len(tensor.shape) == 1 else tensor.quantized_axis
    zero_point = tensor.zero_points[0] if tensor.zero_points.size == 1 else tensor.zero_points
    with naming(f"tensor {tensor.name!r}"):
        return Spec(tensor.shape, dtype, fit(Quantization(tensor.scales, zero_point, axis), tensor.shape, dtype))


def constant_data(tensor: Tensor) -> np.ndarray:
    """Return the values of a tensor that nothing writes. An empty one has no buffer in the file."""
    dtype = declared_spec(tensor).dtype
    return np.zeros(tensor.shape, dtype) if tensor.data is None else tensor.data


@dataclasses.dataclass(frozen=True)
class Translation:
    """What a translator sees of its node. `values` holds the results of earlier nodes, by tensor."""

    node: Node
    graph: Graph
    values: Mapping[int, Value]
    recorder: Recorder
    profile: str

    def has_input(self, position: int) -> bool:
        return position < len(self.node.inputs) and self.node.inputs[position] is not None

    def input(self, position: int) -> Value:
        """Return an input, be it an activation or a constant."""
        index = self._index(position)
        if index in self.values:
            return self.values[index]
        spec = declared_spec(self.graph.tensors[index])
        return self.recorder.constant(spec.wrap(self.constant(position)))

    def optional_input(self, position: int) -> Value | None:
        return self.input(position) if self.has_input(position) else None

    def spec(self, position: int) -> Spec:
        """Return an input's spec, with the shape that earlier nodes imply."""
        index = self._index(position)
        return spec(self.values[index]) if index in self.values else declared_spec(self.graph.tensors[index])

    def constant(self, position: int) -> np.ndarray:
        """Return the values of an input that must be known at load time."""
        index = self._index(position)
        if index in self.values:
            raise Unsupported(f"input {position} is computed, but only a constant is supported")
        return constant_data(self.graph.tensors[index])

    def integers(self, position: int) -> Any:
        """Return a constant input of indices or lengths, as nested lists."""
        values = self.constant(position)
        if values.dtype.kind != "i":
            raise Unsupported(f"input {position} is {values.dtype}, but it must hold integers")
        return np.atleast_1d(values).tolist()

    @property
    def output(self) -> Spec:
        """The spec that the file declares for the result."""
        return declared_spec(self.graph.tensors[self.node.outputs[0]])

    def option(self, name: str, default: Any = None) -> Any:
        """Return an option. Without a `default`, the node must have it."""
        value = self.node.options.get(name, default)
        if value is None:
            raise Unsupported(f"its options lack {name}")
        return value

    @property
    def activation(self) -> str | None:
        """The fused activation, as configs name it."""
        code = self.option("FusedActivationFunction", 0)
        name = _ACTIVATIONS.get(code, str(code))
        if name not in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1"):
            raise Unsupported(f"the fused activation {name} is not supported")
        return None if name == "NONE" else name

    @property
    def output_options(self) -> dict[str, Any]:
        """The config fields that most arithmetic operators share."""
        return {"activation": self.activation, "output": self.output.quantization, "profile": self.profile}

    def call(self, operator: Operator, *inputs: Value | None, **keywords: Any) -> Value:
        return self.recorder.call(operator, *inputs, **keywords)

    def reshaped(self, value: Value, shape: Any) -> Value:
        return self.recorder.reshape(value, ReshapeConfig(shape=shape))

    def _index(self, position: int) -> int:
        index = self.node.inputs[position] if position < len(self.node.inputs) else None
        if index is None:
            raise Unsupported(f"input {position} is missing")
        return index


def spec(value: Value) -> Spec:
    """Return the spec of a value that is an array."""
    assert value.spec is not None
    return value.spec


Translator = Callable[[Translation], Value]
