"""The version that an operator needs, so that a runtime which predates one of its features refuses the file.

The numbers are those that LiteRT's converter gives to each feature. An operator gets the highest among its features.
"""

from collections.abc import Callable, Iterator

import numpy as np

from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer

_LSTM, _RNN = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UNIDIRECTIONAL_SEQUENCE_RNN"
# For each group of operators, the version that first took each dtype of values.
_DTYPES_BY_GROUP: dict[str, dict[str, int]] = {
    "AVERAGE_POOL_2D MAX_POOL_2D TANH LOGISTIC SOFTMAX MEAN MIRROR_PAD REDUCE_MAX REDUCE_MIN RELU6 RSQRT LESS "
    "GREATER_EQUAL BATCH_MATMUL TOPK_V2": {"int8": 2, "int16": 3},
    "MAXIMUM MINIMUM RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND NOT_EQUAL": {
        "int8": 2,
        "int16": 4,
    },
    "L2_NORMALIZATION SPACE_TO_DEPTH DEPTH_TO_SPACE SUM LOG_SOFTMAX LESS_EQUAL GREATER SQUARED_DIFFERENCE SPLIT_V "
    "TRANSPOSE_CONV": {"int8": 2},
    "EXP LOG SQRT REDUCE_PROD FLOOR_MOD": {"int8": 2, "int16": 2},
    "ARG_MAX ARG_MIN": {"int8": 2, "bool": 3},
    "PAD PADV2": {"int8": 2, "int16": 3, "bool": 5},
    "ABS": {"int8": 2, "uint8": 2, "int16": 3, "int32": 5},
    "ADD": {"int8": 2, "int16": 3, "int64": 4},
    "BROADCAST_TO": {"int8": 3, "int16": 3, "float16": 5},
    "CAST": {"uint32": 2, "int8": 3, "uint16": 4, "float16": 5, "float64": 5, "int4": 6, "bfloat16": 7},
    "CONCATENATION": {"int8": 2, "int16": 3, "uint32": 4, "float16": 6},
    "CONV_2D": {"int8": 3, "int16": 4},
    "DEPTHWISE_CONV_2D": {"int8": 3, "int16": 5},
    "DEQUANTIZE": {"int8": 2, "int16": 3, "float16": 3, "int4": 6},
    "DYNAMIC_UPDATE_SLICE": {"float16": 3, "int16": 4},
    "EMBEDDING_LOOKUP": {"int4": 4},
    "EQUAL": {"int8": 2, "int16": 5},
    "FLOOR_DIV": {"float32": 2, "int8": 3, "int16": 3},
    "FULLY_CONNECTED": {"int8": 4, "int16": 7},
    "GATHER": {"int8": 2, "bool": 3, "int16": 4},
    "GATHER_ND": {"int16": 3, "bool": 5},
    "GELU": {"int8": 2, "uint8": 2},
    "LEAKY_RELU": {"int16": 2},
    "MUL": {"int8": 2, "int16": 4, "int64": 5, "complex64": 6},
    "PACK": {"int8": 2, "int16": 3, "uint32": 4},
    "RANGE": {"int64": 2},
    "RELU": {"int8": 2, "uint8": 2, "int16": 3},
    "REVERSE_V2": {"bool": 2, "int8": 3},
    "SIGN": {"int32": 2},
    "SLICE": {"int8": 2, "int16": 4, "uint32": 6, "float16": 8},
    "STRIDED_SLICE": {"int8": 2, "int16": 2, "bool": 3, "uint32": 7},
    "SUB": {"int8": 2, "int64": 4, "int16": 5},
    "SVDF": {"int8": 3},
    "TILE": {"int8": 3},
    "TRANSPOSE": {"int8": 2, "bool": 3, "int16": 5, "float16": 9},
    "UNPACK": {"int8": 2, "uint8": 2, "bool": 3, "int16": 4, "float16": 5},
    _LSTM: {"int16": 5},
}
_BY_DTYPE = {name: versions for names, versions in _DTYPES_BY_GROUP.items() for name in names.split()}
# The version that first took each option, if it is set.
_BY_OPTION = {
    "CONV_2D": {"QuantizedBiasType": 8},
    "FULLY_CONNECTED": {"KeepNumDims": 5, "QuantizedBiasType": 11},
    "GATHER": {"BatchDims": 5},
    "RESIZE_BILINEAR": {"HalfPixelCenters": 3},
    "RESIZE_NEAREST_NEIGHBOR": {"HalfPixelCenters": 3, "AlignCorners": 3},
    "TRANSPOSE_CONV": {"FusedActivationFunction": 4, "QuantizedBiasType": 5},
}
# With float values and quantized weights: the first version, that for asymmetric inputs, and that for channel scales.
_DYNAMIC_RANGE = {
    "BATCH_MATMUL": (1, 4, 1),
    "CONV_2D": (2, 1, 5),
    "DEPTHWISE_CONV_2D": (4, 1, 6),
    "FULLY_CONNECTED": (3, 9, 12),
    "SVDF": (2, 4, 1),
    "TRANSPOSE_CONV": (2, 1, 1),
    _LSTM: (2, 3, 1),
    _RNN: (2, 3, 1),
}
_INT4_WEIGHTS = {"BATCH_MATMUL": 5, "CONV_2D": 7, "DEPTHWISE_CONV_2D": 7, "FULLY_CONNECTED": 10}
_RANK_5 = {"PAD": 4, "PADV2": 4, "SLICE": 5, "STRIDED_SLICE": 4, "TRANSPOSE": 4}
_RANK_5_BROADCAST = {"DIV": 2, "MAXIMUM": 3, "MINIMUM": 3, "SUB": 3}


def version_of(layer: DeclaredLayer) -> int:
    """Return the lowest version of an operator that has all the features that a layer uses."""
    return max(_feature_versions(layer))


def _feature_versions(layer: DeclaredLayer) -> Iterator[int]:
    name = layer.operator
    yield 1
    if not layer.given or not layer.outputs:
        return
    yield _BY_DTYPE.get(name, {}).get(layer.x.dtype, 1)
    yield _BY_DTYPE[name].get(layer.output.dtype, 1) if name == "CAST" else 1
    yield from (version for option, version in _BY_OPTION.get(name, {}).items() if layer.options.get(option))
    if name in _DYNAMIC_RANGE:
        yield from _weight_versions(layer)
    if max(len(tensor.shape) for tensor in layer.given) > 4:
        yield _RANK_5.get(name, 1)
        yield _RANK_5_BROADCAST.get(name, 1) if len({tensor.shape for tensor in layer.given}) > 1 else 1
    yield from (version for operator, version, is_used in _SPECIAL_FEATURES if operator == name and is_used(layer))


def _weight_versions(layer: DeclaredLayer) -> Iterator[int]:
    weights = layer.operand(2 if layer.operator == _LSTM else 1)
    if weights.dtype == "int4":
        yield _INT4_WEIGHTS.get(layer.operator, 1)
    if layer.x.dtype == "float32" and weights.dtype in ("int8", "int4"):
        first, asymmetric, per_channel = _DYNAMIC_RANGE[layer.operator]
        yield first
        yield asymmetric if layer.options.get("AsymmetricQuantizeInputs") else 1
        yield per_channel if weights.is_per_channel else 1


def _is_dilated(layer: DeclaredLayer) -> bool:
    return any(layer.options.get(f"Dilation{axis}Factor", 1) != 1 for axis in "HW")


def _scales_up(layer: DeclaredLayer) -> bool:
    return layer.output.is_quantized and bool(np.prod([x.scale for x in layer.given]) / layer.output.scale >= 1)


_SPECIAL_FEATURES: list[tuple[str, int, Callable[[DeclaredLayer], object]]] = [
    ("BROADCAST_TO", 2, lambda layer: True),  # Version 1 was withdrawn.
    ("CONV_2D", 6, lambda layer: layer.x.shape[3] != layer.operand(1).shape[3]),  # It has groups.
    ("DEPTHWISE_CONV_2D", 2, _is_dilated),
    ("DEQUANTIZE", 5, lambda layer: layer.x.is_per_channel),
    ("EMBEDDING_LOOKUP", 4, lambda layer: layer.x.is_per_channel),
    ("FULLY_CONNECTED", 13, lambda layer: (layer.kind, layer.operand(1).dtype) == ("int16", "int4")),
    ("FULLY_CONNECTED", 16, lambda layer: layer.operand(1).blocks),
    ("MUL", 3, _scales_up),
    ("QUANTIZE", 2, lambda layer: layer.output.dtype == "int16"),
    ("TRANSPOSE", 6, lambda layer: len(layer.x.shape) > 5),
    ("TRANSPOSE_CONV", 3, lambda layer: layer.bias),
]
