"""Which layers of a file the XNNPACK delegate takes, and which of those it then fails on.

Conditions on scales alone are also part of the rules in `profiles/xnnpack.py`, where calls of operators meet them.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from jacl.formats.tflite.runtimes import common, litert
from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer
from jacl.formats.tflite.runtimes.runtime import Oddities, Runtime
from jacl.graph.source import Tensor
from jacl.profiles import litert_optimized, xnnpack, xnnpack_arm

_HIGHEST_RANK = 6
_BYTES = ("int8", "uint8")
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_LAYERS = (*_CONVOLUTIONS, "TRANSPOSE_CONV", "FULLY_CONNECTED")
_ARITHMETIC = ("ADD", "SUB", "MUL", "BATCH_MATMUL", "CONCATENATION")
_FUNCTIONS = ("QUANTIZE", "DEQUANTIZE", "LEAKY_RELU", "LOGISTIC", "TANH", "ELU")
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
_MOVES = ("RESIZE_BILINEAR", "PAD", "SLICE", "TRANSPOSE", "SPLIT", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "MAX_POOL_2D")


def takes(layer: DeclaredLayer) -> bool:
    """Tell whether the delegate runs a layer. Of those that only move values or compute floats, few are listed."""
    if layer.operator == "HARD_SWISH":
        return layer.kind == "float32"
    if (layer.operator, layer.kind) == ("ELU", "uint8"):
        return False
    if layer.operator in _LAYERS:
        return _takes_layer(layer)
    if layer.operator == "MAX_POOL_2D" and not _takes_pool(layer):
        return False
    if layer.operator in (*_REDUCTIONS, *_MOVES):
        parameters = [tensor for tensor in layer.given if tensor is not layer.x]
        return _are_activations(layer.x, *layer.outputs) and all(x.is_constant and 0 not in x.shape for x in parameters)
    if layer.operator == "BATCH_MATMUL":
        return _takes_matmul(layer)
    if layer.operator in ("ADD", "SUB", "MUL") and layer.kind in _BYTES and not _takes_scales(layer):
        return False
    if layer.operator == "CONCATENATION" and not _takes_concatenation(layer):
        return False
    return layer.operator in (*_ARITHMETIC, *_FUNCTIONS) and _are_activations(*layer.given, layer.output)


def _are_activations(*tensors: Tensor) -> bool:
    return all(len(x.shape) <= _HIGHEST_RANK and (x.dtype == "float32" or _has_one_byte_scale(x)) for x in tensors)


def _has_one_byte_scale(tensor: Tensor) -> bool:
    """8-bit values need a single scale, and a quantized dimension of 0 although it means nothing then."""
    return tensor.dtype in _BYTES and tensor.scales.size == 1 and tensor.quantized_axis == 0


def _takes_layer(layer: DeclaredLayer) -> bool:
    weights = layer.operand(1)
    if not _are_activations(layer.x, layer.output) or layer.x.dtype != layer.output.dtype:
        return False
    if layer.operator == "TRANSPOSE_CONV" and (not layer.operand(0).is_constant or _has_gaps(layer, weights)):
        return False
    if layer.operator == "DEPTHWISE_CONV_2D":
        multiplier = layer.options.get("DepthMultiplier", 0)
        if multiplier <= 0 or (1, *weights.shape)[-1] % multiplier or layer.kind == "dynamic":
            return False
    return _takes_weights(layer, weights) and _takes_bias(layer)


def _is_static(layer: DeclaredLayer, position: int) -> bool:
    """The delegate itself expands constants that are sparse, float16 or int8."""
    stored = layer.stored_forms.get(position)
    if stored is None:
        return layer.operand(position).is_constant
    return stored.dtype in ("float16", "int8", layer.operand(position).dtype)


def _takes_weights(layer: DeclaredLayer, weights: Tensor) -> bool:
    if not _is_static(layer, 1) or not _takes_narrow_weights(layer, weights):
        return False
    if weights.blocks:
        return weights.blocks.size % common.BLOCK_MULTIPLE == 0
    if weights.dtype == "uint8" and (weights.quantized_axis != 0 or layer.kind != "uint8"):
        return False
    if weights.is_per_channel and weights.zero_points.any():
        return False
    has_zero_point = layer.kind == "int8" and weights.zero_point
    return layer.operator != "FULLY_CONNECTED" or not (weights.is_sparse or has_zero_point)


def _takes_bias(layer: DeclaredLayer) -> bool:
    bias = layer.bias
    if bias is None:
        return layer.operator not in _CONVOLUTIONS
    if not _is_static(layer, layer.bias_position):
        return False
    if bias.dtype != "float32":
        return bias.dtype == "int32" and bias.is_quantized and not bias.zero_points.any()
    is_alone_in_float16 = _is_from_float16(layer, layer.bias_position) and not _is_from_float16(layer, 1)
    return not is_alone_in_float16 or layer.kind == "dynamic" or layer.operator == "TRANSPOSE_CONV"


def _is_from_float16(layer: DeclaredLayer, position: int) -> bool:
    return position in layer.stored_forms and layer.stored_forms[position].dtype == "float16"


def _takes_narrow_weights(layer: DeclaredLayer, weights: Tensor) -> bool:
    """Weights of 4 or 2 bits are for fully connected layers whose rows are whole bytes."""
    per_byte = {"int4": 2, "int2": 4}.get(weights.dtype, 1)
    return per_byte == 1 or (layer.operator == "FULLY_CONNECTED" and (1, *weights.shape)[-1] % per_byte == 0)


def _has_gaps(layer: DeclaredLayer, weights: Tensor) -> bool:
    stride = layer.options.get("StrideH", 1), layer.options.get("StrideW", 1)
    is_same = layer.options.get("Padding") == 0
    return is_same and any(length < step for length, step in zip(weights.shape[1:3], stride, strict=False))


def _takes_matmul(layer: DeclaredLayer) -> bool:
    a, b = layer.operand(0), layer.operand(1)
    if not _are_activations(a, layer.output):
        return False
    return a.dtype == "float32" or (a.dtype == b.dtype and not b.is_per_channel and not b.zero_point)


def _takes_scales(layer: DeclaredLayer) -> bool:
    if not all(tensor.scale > 0 for tensor in (*layer.given, layer.output)):
        return True
    first, second, output = layer.x.scale, layer.operand(1).scale, layer.output.scale
    with np.errstate(over="ignore"):
        if layer.operator == "MUL":
            return xnnpack.takes_product_ratio(first * second / output)
        return xnnpack.takes_sum_ratio(first / output) and xnnpack.takes_sum_ratio(second / output)


def _takes_concatenation(layer: DeclaredLayer) -> bool:
    requantizes = layer.kind == "uint8" and not all(x.is_quantized_like(layer.output) for x in layer.given)
    return 2 <= len(layer.inputs) <= 5 and not requantizes


def _takes_pool(layer: DeclaredLayer) -> bool:
    options = layer.options
    return all(options.get(f"Stride{side[0]}", 1) <= options.get(f"Filter{side}", 1) for side in ("Height", "Width"))


def objections(layer: DeclaredLayer) -> Iterator[str]:
    """Yield what goes wrong with a layer that the delegate takes."""
    if layer.operator in (*_MOVES, "CONCATENATION"):
        yield from common.needs_one_quantization(common.values_of(layer))
    yield from common.needs_options(layer, "SPLIT")
    yield from common.needs_empty_variables(layer)
    weights = layer.weights
    if weights is not None and layer.operator in _LAYERS:
        yield from _unusual_weights(layer, weights)
    if (layer.operator, layer.kind) == ("BATCH_MATMUL", "dynamic") and not layer.operand(1).is_constant:
        yield "the runtime reads the weights before the model runs, and they are not constant"
    if weights is not None and layer.kind in _BYTES:
        if layer.operator != "BATCH_MATMUL" and weights.dtype == "int8" and weights.zero_point:
            yield "the runtime ignores or refuses the zero point of the weights"
        if float(layer.x.scale) * float(np.max(weights.scales, initial=0)) >= 256 * float(layer.output.scale):
            yield "the runtime refuses a multiplier of 256 or more"


def _unusual_weights(layer: DeclaredLayer, weights: Tensor) -> Iterator[str]:
    yield from common.needs_dense_inputs(layer)
    yield from common.needs_int4_blocks(weights)
    if layer.block_scales is not None and not np.all(np.isfinite(layer.block_scales) & (layer.block_scales > 0)):
        yield "the runtime refuses a block whose scale is not a finite number above 0"
    is_product = layer.operator == "FULLY_CONNECTED"
    if 1 in layer.stored_forms and (layer.kind == "dynamic" or (is_product and layer.kind == "int8")):
        yield "the runtime fails on integer weights that come from a DENSIFY"
    if layer.kind == "dynamic" and _is_from_float16(layer, 2) and layer.operator != "TRANSPOSE_CONV":
        yield "the runtime fails on a float16 bias beside integer weights"


def _delegate(profile: str, declined_profile: str, oddities: Oddities) -> Runtime:
    fallback = Runtime(declined_profile, oddities, litert.optimized_objections)
    own = dataclasses.replace(
        oddities, self_product_is_table=True, uint8_transposed_rounds_by_batch=False, add_rounds_by_position=False
    )
    return Runtime(profile, own, objections, takes, fallback)


ON_X86 = _delegate(xnnpack.PROFILE.name, litert_optimized.PROFILE.name, litert.OPTIMIZED_ODDITIES)
ON_ARM = _delegate(
    xnnpack_arm.PROFILE.name,
    xnnpack_arm.DECLINED.name,
    dataclasses.replace(litert.OPTIMIZED_ODDITIES, nan_in_search=("neon", "never")),
)
