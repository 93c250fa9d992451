"""Small models, and dumps of their tensors from live runtimes."""

import itertools

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter, serialize, window_options


def litert_dump(content, samples, *, stream=False):
    """Return every tensor of the file that LiteRT holds after each sample, by index."""
    count, rows = len(schema.ModelT.InitFromPackedBuf(content).subgraphs[0].tensors), []
    runtime = LiteRT(content, keep_all=True)
    for sample in samples:
        runtime = runtime if stream else LiteRT(content, keep_all=True)
        runtime(*sample)
        details = [d for d in runtime.interpreter.get_tensor_details() if d["index"] < count]
        readable = [d["index"] for d in details if d["dtype"] != np.object_ and 0 not in d["shape"]]
        rows.append({index: runtime.interpreter.get_tensor(index) for index in readable})
    return {index: np.stack([row[index] for row in rows]) for index in rows[0]}


def output_dump(make_runtime, content, samples):
    """Return each layer's results by name, from a runtime that shows only outputs: all of them are made outputs."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    graph.outputs = [index for operator in graph.operators for index in operator.outputs]
    runtime, names = make_runtime(serialize(model)), [graph.tensors[index].name.decode() for index in graph.outputs]
    columns = zip(*(runtime(*sample) for sample in samples), strict=True)
    return {name: np.concatenate(column) for name, column in zip(names, columns, strict=True)}


def one_by_one(*batches):
    return [[batch[at : at + 1] for batch in batches] for at in range(len(batches[0]))]


def chain(names=("x", "a", "b", "c"), dtype=np.int32):
    """Three layers, each of which negates four values."""
    writer = ModelWriter()
    tensors = [writer.tensor((1, 4), dtype, name=name) for name in names]
    for source, result in itertools.pairwise(tensors):
        writer.operator("NEG", [source], result)
    return writer.finish(tensors[:1], tensors[-1:])


def padded_convolution():
    """PAD and then CONV_2D, which a loaded model joins into one step."""
    writer = ModelWriter()
    x = writer.tensor((1, 2, 2, 1), np.int8, 1.0, name="x")
    widths = writer.constant(np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))
    padded = writer.operator("PAD", [x, widths], writer.tensor((1, 4, 4, 1), np.int8, 1.0, name="padded"))
    inputs = [padded, writer.constant(np.ones((1, 3, 3, 1), np.int8), 1.0), writer.constant(np.int32([0]), 1.0)]
    y = writer.tensor((1, 2, 2, 1), np.int8, 1.0, name="y")
    return writer.finish([x], [writer.operator("CONV_2D", inputs, y, **window_options((1, 1), "valid"))])


def dense(weights, bias, dtype=np.int8, zero_points=(0, 0, 0), scale=1.0):
    """One FULLY_CONNECTED layer. `zero_points` are those of its input, weights and result."""
    writer = ModelWriter()
    x = writer.tensor((1, weights.shape[1]), dtype, 1.0, zero_points[0], name="x")
    inputs = [x, writer.constant(weights, 1.0, zero_points[1]), writer.constant(bias, 1.0)]
    y = writer.tensor((1, len(weights)), dtype, scale, zero_points[2], name="y")
    return writer.finish([x], [writer.operator("FULLY_CONNECTED", inputs, y, keepNumDims=False)])


def partly_unsupported():
    """A custom operator between two layers that jacl runs."""
    writer = ModelWriter()
    x, a, b = (writer.tensor((1, 4), np.float32, name=name) for name in "xab")
    writer.operator("NEG", [x], a)
    writer.operator("Mystery", [a], b)
    inputs = [b, writer.constant(np.ones((3, 4), np.float32)), -1]
    y = writer.operator("FULLY_CONNECTED", inputs, writer.tensor((1, 3), np.float32), keepNumDims=False)
    return writer.finish([x], [y])
