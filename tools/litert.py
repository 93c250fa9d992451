"""Runs `.tflite` files in LiteRT and tflite-micro, the runtimes that tests and benchmarks compare with."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from jacl.benchmarking.litert import Session
from tools.tflite_writer import serialize


class LiteRT(Session):
    """A model in LiteRT's reference kernels or, with `xnnpack`, in its default ones, with its biases tidied first."""

    def __init__(self, content: bytes, **options: Any) -> None:
        super().__init__(with_tidy_biases(content), **options)


class Micro:
    """A model in tflite-micro, which infers no shapes: the file must declare them all."""

    def __init__(self, content: bytes) -> None:
        from tflite_micro.python.tflite_micro import runtime

        self.interpreter = runtime.Interpreter.from_bytes(content, arena_size=2**25)
        self._outputs = range(len(schema.ModelT.InitFromPackedBuf(content).subgraphs[0].outputs))

    def __call__(self, *inputs: Any) -> list[np.ndarray]:
        for position, values in enumerate(inputs):
            self.interpreter.set_input(np.array(values, order="C"), position)
        self.interpreter.invoke()
        return [self.interpreter.get_output(position).copy() for position in self._outputs]


def with_output_shapes(content: bytes, shapes: Any) -> bytes:
    """Declare the shape of each output."""
    model = schema.ModelT.InitFromPackedBuf(content)
    for index, shape in zip(model.subgraphs[0].outputs, shapes, strict=True):
        model.subgraphs[0].tensors[index].shape = list(shape)
    return serialize(model)


def with_tidy_biases(content: bytes) -> bytes:
    """Point the scales of vectors at axis 0. LiteRT refuses files that name another axis."""
    model = schema.ModelT.InitFromPackedBuf(content)
    vectors = [tensor for tensor in model.subgraphs[0].tensors if tensor.shape is not None and len(tensor.shape) == 1]
    sloppy = [tensor for tensor in vectors if tensor.quantization and tensor.quantization.quantizedDimension]
    for tensor in sloppy:
        tensor.quantization.quantizedDimension = 0
    return serialize(model) if sloppy else content


def with_batch_size(content: bytes, size: int) -> bytes:
    """Rewrite a model of batch size 1 for another, in its activations' shapes and in its reshapes.

    LiteRT refuses vectors whose scales name another axis than their only one, so those are mended at any size.
    """
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    vectors = [tensor for tensor in graph.tensors if tensor.shape is not None and len(tensor.shape) == 1]
    faulty = [vector for vector in vectors if vector.quantization and vector.quantization.quantizedDimension]
    for vector in faulty:
        vector.quantization.quantizedDimension = 0
    if size == 1:
        return serialize(model) if faulty else content
    for index in [*graph.inputs, *(output for operator in graph.operators for output in operator.outputs)]:
        graph.tensors[index].shape = [size, *graph.tensors[index].shape[1:]]
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        if max(code.builtinCode, code.deprecatedBuiltinCode) == schema.BuiltinOperator.RESHAPE:
            shape = np.array(graph.tensors[operator.outputs[0]].shape, np.int32)
            model.buffers[graph.tensors[operator.inputs[1]].buffer].data = shape.view(np.uint8)
    return serialize(model)
