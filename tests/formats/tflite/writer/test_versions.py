"""Operators have the versions that their features need, so that an older runtime refuses the file."""

import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tflite
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import jacl
from jacl.formats.tflite.reader import read_graph
from jacl.formats.tflite.writer.contents import FileGraph, FileOperator
from jacl.formats.tflite.writer.versions import version_of
from jacl.saving import tflite_bytes
from tests.support.data import DATA, needs_data
from tests.support.networks import conv, samples

IMAGE, ROWS = samples(1, 4, 4, 2), samples(1, 32)


def declared(content):
    model, versions = tflite.Model.GetRootAs(content), collections.defaultdict(int)
    for code in map(model.OperatorCodes, range(model.OperatorCodesLength())):
        name = tflite.BUILTIN_OPCODE2NAME.get(code.BuiltinCode())
        versions[name] = max(versions[name], code.Version())
    return versions


def quantized(*shape, dtype=np.int8, scale=0.1):
    return jacl.QuantizedArray(np.ones(shape, dtype), jacl.Quantization(scale, 0, 0 if np.ndim(scale) else None))


def layer(w, **fields):
    return lambda x: jacl.fully_connected(x, w, config=jacl.FullyConnectedConfig(profile="litert", **fields))


def transposed(x):
    return jax.lax.conv_transpose(x, samples(3, 3, 2, 4), (2, 2), "SAME")


OUTPUT = {"output": jacl.Quantization(0.5)}
# The versions are those of LiteRT's converter.
FEATURES = {
    "float": ("FULLY_CONNECTED", 1, layer(samples(2, 32)), ROWS),
    "int8": ("FULLY_CONNECTED", 4, layer(quantized(2, 32), **OUTPUT), quantized(1, 32)),
    "kept axes": ("FULLY_CONNECTED", 5, layer(quantized(2, 32), **OUTPUT), quantized(1, 3, 32)),
    "16x8": ("FULLY_CONNECTED", 7, layer(quantized(2, 32), **OUTPUT), quantized(1, 32, dtype=np.int16)),
    "int4": ("FULLY_CONNECTED", 10, layer(quantized(2, 32, dtype=jnp.int4), **OUTPUT), quantized(1, 32)),
    "dynamic": ("FULLY_CONNECTED", 3, layer(quantized(2, 32)), ROWS),
    "asymmetric": ("FULLY_CONNECTED", 9, layer(quantized(2, 32), asymmetric_inputs=True), ROWS),
    "channel scales": ("FULLY_CONNECTED", 12, layer(quantized(2, 32, scale=[0.1, 0.2])), ROWS),
    "fused ReLU": ("TRANSPOSE_CONV", 4, lambda x: jax.nn.relu(transposed(x)), IMAGE),
    "bias": ("TRANSPOSE_CONV", 3, transposed, IMAGE),
    "dilation": ("DEPTHWISE_CONV_2D", 2, lambda x: conv(x, 2, dilation=2, groups=2), IMAGE),
    "groups": ("CONV_2D", 6, lambda x: conv(x, 4, groups=2), samples(1, 4, 4, 4)),
    "half pixels": ("RESIZE_BILINEAR", 3, lambda x: jax.image.resize(x, (1, 8, 8, 2), "linear"), IMAGE),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_raises_the_version(feature):
    name, version, function, x = FEATURES[feature]
    content = tflite_bytes(jacl.trace(function, x))
    assert declared(content)[name] == version
    for kernels in (OpResolverType.BUILTIN_REF, OpResolverType.AUTO):
        Interpreter(model_content=content, experimental_op_resolver_type=kernels).allocate_tensors()


@needs_data
def test_no_version_is_lower_than_in_a_converters_file():
    lower, compared = set(), 0
    for path in sorted((DATA / "models").glob("*/*.tflite")):
        content = path.read_bytes()
        graph, theirs, ours = read_graph(content), declared(content), collections.defaultdict(int)
        for item in graph.layers:
            operator = FileOperator(item.operator, item.inputs, item.outputs, None, item.options)
            read = FileGraph("main", graph.tensors).layer(operator)
            if any(tensor.is_quantized for tensor in read.given):  # Older quantizers raised every operator's version.
                ours[item.operator] = max(ours[item.operator], version_of(read))
        lower |= {(path.stem, name, theirs[name], ours[name]) for name in ours if ours[name] < theirs[name]}
        compared += sum(version == theirs[name] > 1 for name, version in ours.items())
    assert lower == set()
    assert compared > 50
