"""TFLite's operators in terms of jacl's. Each translator records calls and returns the node's result."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tflite

from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.models.program import Value
from jacl.models.rewrites import absorb_padding
from jacl.models.translation import Translation, Translator, Unsupported, spec
from jacl.ops.conversion import QuantizeConfig, dequantize, requantize
from jacl.ops.convolution import Conv2dConfig, conv2d, depthwise_conv2d
from jacl.ops.elementwise import ElementwiseConfig, add
from jacl.ops.matrix import FullyConnectedConfig, MatmulConfig, fully_connected, matmul
from jacl.ops.pad import PadConfig, pad
from jacl.ops.pooling import Pool2dConfig, pool2d
from jacl.ops.reduction import ReduceConfig, mean
from jacl.ops.softmax import SoftmaxConfig, softmax


def _window_options(node: Translation) -> dict[str, Any]:
    if node.spec(0).ndim != 4:
        raise Unsupported(f"its input has rank {node.spec(0).ndim}, but it must have rank 4")
    padding = "same" if node.option("Padding") == tflite.Padding.SAME else "valid"
    return {"stride": (node.option("StrideH"), node.option("StrideW")), "padding": padding}


def _convolve(node: Translation, operator: Operator, weights: Value, groups: int = 1) -> Value:
    dilation = (node.option("DilationHFactor"), node.option("DilationWFactor"))
    config = Conv2dConfig(dilation=dilation, groups=groups, **_window_options(node), **node.output_options)
    x, config = absorb_padding(node.recorder, node.input(0), config)
    return node.call(operator, x, weights, _bias(node), config=config)


def _bias(node: Translation) -> Value | None:
    """Return a layer's bias, having refused the mixtures of dtypes that follow other arithmetic."""
    x, w = node.spec(0), node.spec(1)
    if x.quantization is None and w.quantization is not None:
        raise Unsupported("dynamic-range arithmetic (float activations, integer weights) is not supported")
    bias = node.optional_input(2)
    narrow_bias = node.option("QuantizedBiasType", 0) == tflite.TensorType.INT32
    if x.dtype == dtypes.INT16 and (narrow_bias or (bias is not None and spec(bias).dtype != dtypes.INT64)):
        raise Unsupported("int16 activations with int32 accumulators are not supported")
    return bias


def _conv_2d(node: Translation) -> Value:
    x, w = node.spec(0), node.spec(1)
    if x.ndim != 4 or w.ndim != 4 or 0 in w.shape:
        raise Unsupported(f"its input is {x} and its weights are {w}, but both must be images")
    return _convolve(node, conv2d, node.input(1), groups=max(x.shape[3] // w.shape[3], 1))


def _depthwise_conv_2d(node: Translation) -> Value:
    w = node.spec(1)
    if w.ndim != 4 or w.shape[0] != 1:
        raise Unsupported(f"its weights are {w}, but they must be [1, height, width, channels]")
    return _convolve(node, depthwise_conv2d, node.reshaped(node.input(1), w.shape[1:]))


def _fully_connected(node: Translation) -> Value:
    if node.option("WeightsFormat", 0) != tflite.FullyConnectedOptionsWeightsFormat.DEFAULT:
        raise Unsupported("shuffled weights are not supported")
    x = node.input(0)
    if not node.option("KeepNumDims", False):
        x = node.reshaped(x, (-1, *node.spec(1).shape[-1:]))
    config = FullyConnectedConfig(**node.output_options)
    return node.call(fully_connected, x, node.input(1), _bias(node), config=config)


def _batch_matmul(node: Translation) -> Value:
    config = MatmulConfig(
        transpose_a=node.option("AdjX", False), transpose_b=node.option("AdjY", False), **node.output_options
    )
    return node.call(matmul, node.input(0), node.input(1), config=config)


def _add(node: Translation) -> Value:
    specs = (node.spec(0), node.spec(1), node.output)
    scales = [item.quantization.scale for item in specs if item.quantization and item.dtype == dtypes.INT16]
    # LiteRT takes a scale within 2**0.001 of a power of two for that power.
    if (
        scales
        and node.option("PotScaleInt16", True)
        and all(abs(np.log2(s) - np.round(np.log2(s))) < 1e-3 for s in scales)
    ):
        raise Unsupported("int16 addition with power-of-two scales is not supported")
    return node.call(add, node.input(0), node.input(1), config=ElementwiseConfig(**node.output_options))


def _pool(node: Translation, kind: str) -> Value:
    window = (node.option("FilterHeight"), node.option("FilterWidth"))
    config = Pool2dConfig(
        kind=kind, window=window, activation=node.activation, profile=node.profile, **_window_options(node)
    )
    # LiteRT pools stored values and clamps them in the output's quantization, whatever the input's is.
    x = node.input(0)
    return node.call(pool2d, Value(x.slot, spec(x)._replace(quantization=node.output.quantization)), config=config)


def _mean(node: Translation) -> Value:
    rank = node.spec(0).ndim
    axes = sorted({axis + rank if -rank <= axis < 0 else axis for axis in np.ravel(node.integers(1)).tolist()})
    keepdims = node.option("KeepDims", False)
    config = ReduceConfig(axis=axes, keepdims=keepdims, output=node.output.quantization, profile=node.profile)
    return node.call(mean, node.input(0), config=config)


def _softmax(node: Translation) -> Value:
    return node.call(softmax, node.input(0), config=SoftmaxConfig(beta=node.option("Beta"), profile=node.profile))


def _quantize(node: Translation) -> Value:
    output, config = node.output, QuantizeConfig(profile=node.profile)
    return node.call(requantize, node.input(0), quantization=output.quantization, dtype=output.dtype, config=config)


def _dequantize(node: Translation) -> Value:
    return node.call(dequantize, node.input(0), config=QuantizeConfig(profile=node.profile))


def _reshape(node: Translation) -> Value:
    if node.has_input(1) and node.spec(1).ndim == 1 and node.spec(1).dtype == dtypes.INT32:
        return node.reshaped(node.input(0), node.integers(1))
    shape = node.node.options.get("NewShape")
    if shape is None:
        return node.reshaped(node.input(0), node.output.shape)
    return node.reshaped(node.input(0), [] if shape.tolist() == [0] else shape.tolist())  # [0] is a scalar.


def _constant_pad(node: Translation) -> Value:
    quantization = node.output.quantization
    value = None if quantization is None else quantization.zero_point
    if node.has_input(2):
        if node.constant(2).size != 1:
            raise Unsupported(f"its padding value is {node.spec(2)}, but it must be a scalar")
        value = node.constant(2).item()
    return node.call(pad, node.input(0), config=PadConfig(widths=node.integers(1), value=value))


def _mirror_pad(node: Translation) -> Value:
    mode = "reflect" if node.option("Mode") == tflite.MirrorPadMode.REFLECT else "symmetric"
    return node.call(pad, node.input(0), config=PadConfig(widths=node.integers(1), mode=mode))


TRANSLATORS: Mapping[str, Translator] = {
    "ADD": _add,
    "AVERAGE_POOL_2D": functools.partial(_pool, kind="average"),
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _conv_2d,
    "DEPTHWISE_CONV_2D": _depthwise_conv_2d,
    "DEQUANTIZE": _dequantize,
    "FULLY_CONNECTED": _fully_connected,
    "MAX_POOL_2D": functools.partial(_pool, kind="max"),
    "MEAN": _mean,
    "MIRROR_PAD": _mirror_pad,
    "PAD": _constant_pad,
    "PADV2": _constant_pad,
    "QUANTIZE": _quantize,
    "RESHAPE": _reshape,
    "SOFTMAX": _softmax,
}
