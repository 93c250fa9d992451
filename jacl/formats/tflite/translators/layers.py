"""Convolutions and matrix products."""

import math
from typing import Any

import jax
import numpy as np
import tflite

from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.core.quantization import Quantization
from jacl.formats.tflite.translation import FLOAT, REAL, Translation, Unsupported, require_short, translates
from jacl.formats.tflite.translators.blockwise import blockwise_layer
from jacl.formats.tflite.translators.mixed_layers import usual_operands
from jacl.graph.ir import Value
from jacl.ops.linear.conv3d import conv3d
from jacl.ops.linear.conv_transpose import conv_transpose2d
from jacl.ops.linear.convolution import conv2d, depthwise_conv2d
from jacl.ops.linear.matrix import fully_connected, matmul

_KINDS = (*REAL, "dynamic")


def window_options(node: Translation) -> dict[str, Any]:
    """Return the stride and the padding of a node that slides a window over an image."""
    require_short("its stride", node.option("StrideH"), node.option("StrideW"))
    padding = "same" if node.option("Padding") == tflite.Padding.SAME else "valid"
    return {"stride": (node.option("StrideH"), node.option("StrideW")), "padding": padding}


def require_small_strides(node: Translation) -> None:
    """Refuse a transposed convolution whose weights would be copied for too many positions within a stride."""
    if node.option("StrideH") * node.option("StrideW") > 1024:
        raise Unsupported("its strides multiply to more than 1024")


def _bias(node: Translation, position: int, x_position: int = 0) -> tuple[Value | None, dict[str, Any]]:
    """Return a layer's bias, and the config fields that say how it sums and rounds."""
    tensor = node.tensor(position) if node.has_input(position) else None
    ignores_option = node.layer.operator == "TRANSPOSE_CONV" and node.oddities.transposed_int16_sums_in_int64
    names_int32 = node.option("QuantizedBiasType", 0) == tflite.TensorType.INT32 and not ignores_option
    is_narrow = names_int32 if tensor is None else tensor.dtype == "int32"
    accumulator = np.int32 if is_narrow and node.spec(x_position).dtype == dtypes.INT16 else None
    fields = {"accumulator": accumulator, **node.output_options}
    if tensor is not None and tensor.dtype == "int64" and tensor.data is not None:
        is_packed = jax.enable_x64.value or node.builder.known(node.input(1)) is not None
        if not is_packed and (tensor.data.astype(np.int32) != tensor.data).any():
            raise Unsupported("its bias passes int32 and its weights are not constant: load the model with x64 on")
        return node.builder.constant(tensor.data), fields  # Layers take all 64 bits, even while x64 is off.
    return node.optional_input(position), fields


def _convolve(node: Translation, operator: Operator, weights: Value, groups: int = 1) -> Value:
    dilation, (bias, fields) = (node.option("DilationHFactor"), node.option("DilationWFactor")), _bias(node, 2)
    require_short("its dilation", *dilation)
    fields |= {"dilation": dilation, "groups": groups, **window_options(node)}
    return node.call(operator, node.input(0), weights, bias, **fields)


@translates("CONV_2D", _KINDS)
def _conv_2d(node: Translation) -> Value:
    x, w = node.image(), node.spec(1)
    if w.ndim != 4 or 0 in w.shape:
        raise Unsupported(f"its weights are {w}, but they must be [outputs, height, width, inputs]")
    return _convolve(node, conv2d, node.input(1), groups=max(x.shape[3] // w.shape[3], 1))


@translates("DEPTHWISE_CONV_2D", _KINDS)
def _depthwise_conv_2d(node: Translation) -> Value:
    w, _ = node.spec(1), node.image()
    if w.ndim != 4 or w.shape[0] != 1:
        raise Unsupported(f"its weights are {w}, but they must be [1, height, width, channels]")
    return _convolve(node, depthwise_conv2d, node.reshaped(node.input(1), w.shape[1:]))


@translates("TRANSPOSE_CONV", _KINDS)
def _transpose_conv(node: Translation) -> Value:
    shape, (bias, fields), x = node.lengths(0, node.output.shape), _bias(node, 3, 2), node.image(2)
    if len(shape) != 4 or (shape[0], shape[3]) != (x.shape[0], *node.spec(1).shape[:1]):
        raise Unsupported(f"its result has shape {shape}, which does not suit its input ({x}) and its weights")
    has_tail = x.dtype == dtypes.UINT8 and shape[0] > 1 and math.prod(shape[1:]) % 16
    if has_tail and node.oddities.uint8_transposed_rounds_by_batch:
        raise Unsupported("the runtime rounds a value by its place in the batch: give the file a batch size of 1")
    require_small_strides(node)
    arrays = node.input(2), node.input(1), bias
    return node.call(conv_transpose2d, *arrays, size=shape[1:3], **window_options(node), **fields)


@translates("CONV_3D", FLOAT)
def _conv_3d(node: Translation) -> Value:
    stride = [node.option(f"Stride{axis}") for axis in "DHW"]
    dilation = [node.option(f"Dilation{axis}Factor") for axis in "DHW"]
    fields = {**window_options(node), "stride": stride, "dilation": dilation, **node.output_options}
    return node.call(conv3d, node.input(0), node.input(1), node.optional_input(2), weight_layout="DHWIO", **fields)


@translates("FULLY_CONNECTED", _KINDS)
def _fully_connected(node: Translation) -> Value:
    if node.option("WeightsFormat", 0) != tflite.FullyConnectedOptionsWeightsFormat.DEFAULT:
        raise Unsupported("shuffled weights are not supported")
    if node.tensor(1).blocks:
        return blockwise_layer(node)
    bias, fields = _bias(node, 2)
    names_int64 = node.option("QuantizedBiasType", 0) == tflite.TensorType.INT64
    sums_in_int32 = node.oddities.unbiased_int16_sums_in_int32 and not names_int64
    if bias is None and sums_in_int32 and node.spec(0).dtype == dtypes.INT16:
        fields["accumulator"] = np.int32
    x, w, unusual = usual_operands(node)
    if not node.option("KeepNumDims", False):
        x = node.reshaped(x, (-1, *node.spec(1).shape[-1:]))
    asymmetric = node.option("AsymmetricQuantizeInputs", False)
    bias = node.reshaped(bias, (-1,)) if bias is not None and bias.spec.ndim != 1 else bias
    return node.call(fully_connected, x, w, bias, asymmetric_inputs=asymmetric, **fields | unusual)


@translates("BATCH_MATMUL", (*FLOAT, "int8", "int16", "dynamic"))
def _batch_matmul(node: Translation) -> Value:
    fields = {"transpose_a": node.option("AdjX", False), "transpose_b": node.option("AdjY", False), **node.rounding}
    asymmetric = node.option("AsymmetricQuantizeInputs", False)
    a, b = node.input(0), node.input(1)
    if node.output.dtype == dtypes.INT32:  # LiteRT then sums products of stored values, and ignores the zero points.
        a, b, fields["output"] = a.with_quantization(Quantization(1.0)), b.with_quantization(Quantization(1.0)), None
    return node.call(matmul, a, b, asymmetric_inputs=asymmetric, **fields)
