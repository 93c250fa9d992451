"""Writes small `.tflite` files, through LiteRT's own schema. It shares no code with jacl's reader."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

PADDINGS = {"same": schema.Padding.SAME, "valid": schema.Padding.VALID}
ACTIVATIONS = {None: 0, "relu": 1, "relu_n1_to_1": 2, "relu6": 3}

_OPTION_TABLES = {
    "ADD": "AddOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "BATCH_MATMUL": "BatchMatMulOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "MIRROR_PAD": "MirrorPadOptions",
    "RESHAPE": "ReshapeOptions",
    "SOFTMAX": "SoftmaxOptions",
}


class ModelWriter:
    """Builds a model of one graph. Tensors are named by the indices that `tensor` and `constant` return."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(
        self, shape: Sequence[int], dtype: Any, scale: Any = None, zero_point: Any = 0, axis: int = 0, name: Any = None
    ) -> int:
        """Add an activation. A sequence of scales runs along `axis`."""
        tensor = schema.TensorT()
        tensor.name = f"tensor{len(self.graph.tensors)}" if name is None else name
        tensor.shape = [int(length) for length in shape]
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(np.float32(scale))
            tensor.quantization.zeroPoint = np.full(np.size(scale), zero_point, np.int64)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values: np.ndarray, *quantization: Any, **options: Any) -> int:
        """Add a constant. The other arguments are those of `tensor`."""
        index = self.tensor(values.shape, values.dtype, *quantization, **options)
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return index

    def operator(self, name: str, inputs: Sequence[int], output: int, **options: Any) -> int:
        """Add an operator and return `output`. Options have the schema's names; an unknown `name` is custom."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = name if code.builtinCode == schema.BuiltinOperator.CUSTOM else None
        operator = schema.OperatorT()
        operator.opcodeIndex, operator.inputs, operator.outputs = (
            len(self.model.operatorCodes),
            list(inputs),
            [output],
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, _OPTION_TABLES[name])
            operator.builtinOptions = getattr(schema, f"{_OPTION_TABLES[name]}T")(**options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return output

    def finish(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        """Return the file's bytes."""
        self.graph.inputs, self.graph.outputs = list(inputs), list(outputs)
        return serialize(self.model)


def serialize(model: Any) -> bytes:
    """Return the bytes of one of the schema's `ModelT` objects."""
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def window_options(stride: Sequence[int], padding: str, activation: str | None = None) -> dict[str, int]:
    """Return the options that convolutions and pools share."""
    return {
        "strideH": int(stride[0]),
        "strideW": int(stride[1]),
        "padding": PADDINGS[padding],
        "fusedActivationFunction": ACTIVATIONS[activation],
    }
