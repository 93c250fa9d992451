"""What tflite-micro refuses or miscomputes."""

from collections.abc import Iterator

import numpy as np

from jacl.formats.tflite.runtimes import common
from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer
from jacl.formats.tflite.runtimes.runtime import Oddities, Runtime
from jacl.graph.source import Tensor

_FOR_ANY_KIND = "SHAPE RESHAPE SQUEEZE REVERSE_V2 BROADCAST_TO BROADCAST_ARGS VAR_HANDLE READ_VARIABLE IF WHILE"
_KERNELS = common.by_operator(
    {
        "float32": "ADD_N FLOOR_DIV FLOOR_MOD CUMSUM EXP LOG SQRT SIN COS FLOOR CEIL ROUND SQUARE NEG "
        "L2_POOL_2D TFLite_Detection_PostProcess",
        "float32 int8": "ELU HARD_SWISH RESIZE_BILINEAR SPACE_TO_DEPTH DEPTH_TO_SPACE SPACE_TO_BATCH_ND "
        "BATCH_TO_SPACE_ND MIRROR_PAD GATHER GATHER_ND REDUCE_MAX REDUCE_MIN ARG_MAX ARG_MIN LOG_SOFTMAX "
        "L2_NORMALIZATION SVDF EMBEDDING_LOOKUP",
        "float32 int8 int16": "PRELU ABS RSQRT RELU LEAKY_RELU LOGISTIC TANH RELU6 SELECT_V2 CONV_2D "
        "DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL AVERAGE_POOL_2D MAX_POOL_2D "
        "RESIZE_NEAREST_NEIGHBOR EXPAND_DIMS TRANSPOSE MEAN SUM SOFTMAX UNIDIRECTIONAL_SEQUENCE_LSTM",
        "float32 int8 int32": "DIV FILL ZEROS_LIKE",
        "float32 int8 int16 int32": "ADD SUB MUL SQUARED_DIFFERENCE MINIMUM MAXIMUM PADV2 PAD PACK UNPACK SPLIT "
        "SPLIT_V DYNAMIC_UPDATE_SLICE",
        "float32 int8 int32 int64 bool": "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL",
        "float32 int8 int16 int32 bool": "CAST SLICE STRIDED_SLICE CONCATENATION",
        "float32 int8 uint8 int16 int32": "QUANTIZE",
        "int8 uint8 int16": "DEQUANTIZE",
        "bool": "LOGICAL_AND LOGICAL_OR LOGICAL_NOT REDUCE_ALL",
    }
)
_CONVERSIONS = common.by_operator(
    {"int8 int16": "float32 int32", "int8 uint8 int16 int32": "int8", "int8 int16 int32": "int16", "int8": "uint8"}
)
_TANH = 4  # The schema's code.
_NEED_OPTIONS = (
    "PACK UNPACK SQUEEZE STRIDED_SLICE MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL VAR_HANDLE SVDF "
    "UNIDIRECTIONAL_SEQUENCE_LSTM"
)
_KEEP_QUANTIZATION = "AVERAGE_POOL_2D MAX_POOL_2D REDUCE_MAX REDUCE_MIN"
_CONSTANT_INPUTS = {
    **dict.fromkeys(["BROADCAST_TO", "EXPAND_DIMS", "PAD", "PADV2", "TRANSPOSE"], (1,)),
    **dict.fromkeys(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], (1,)),
    **dict.fromkeys(["FILL", "SPLIT"], (0,)),
    "SPLIT_V": (2,),
    "STRIDED_SLICE": (1, 2, 3),
}


def objections(layer: DeclaredLayer) -> Iterator[str]:
    """Yield what goes wrong with a layer."""
    if layer.operator not in _FOR_ANY_KIND.split() and layer.kind not in _KERNELS.get(layer.operator, ()):
        yield common.no_kernel(layer)
    yield from common.needs_options(layer, _NEED_OPTIONS)
    if layer.operator.endswith(common.RECURRENCES):
        yield from common.of_any_recurrence(layer)
    yield from _missing_variant(layer)
    yield from common.needs_dense_inputs(layer)
    yield from common.of_any_resize(layer)
    yield from common.needs_constants(layer, _CONSTANT_INPUTS.get(layer.operator, ()))
    if layer.weights is not None and layer.kind in common.QUANTIZED:
        yield from _quantized_layer(layer, layer.weights)
    elif layer.kind in common.QUANTIZED and layer.x.is_quantized:
        yield from _quantized_function(layer)


def _missing_variant(layer: DeclaredLayer) -> Iterator[str]:
    """Object to the types and options that only LiteRT's kernel has."""
    operator, options, target = layer.operator, layer.options, layer.output.dtype
    targets = {
        "QUANTIZE": _CONVERSIONS.get(layer.kind, []),
        "CAST": ["float32", "int8", "int16", "int32", "uint32", "bool"],
    }
    if target not in targets.get(operator, [target]):
        yield f"the runtime has no kernel from {layer.kind} to {target}"
    if operator in ("ARG_MAX", "ARG_MIN", "GATHER", "GATHER_ND") and "int64" in (target, layer.operand(1).dtype):
        yield "the runtime has no kernel for int64 indices"
    if operator == "STRIDED_SLICE" and (options.get("EllipsisMask") or options.get("NewAxisMask")):
        yield "the runtime ignores an ellipsis and a new axis"
    if operator == "STRIDED_SLICE" and len(layer.x.shape) > 4:
        yield "the runtime slices no rank above 4"
    if operator == "RESIZE_NEAREST_NEIGHBOR" and options.get("AlignCorners") and options.get("HalfPixelCenters"):
        yield "the runtime refuses aligned corners together with half-pixel centres"
    if operator == "SPACE_TO_BATCH_ND" and np.any(layer.operand(2).data):
        yield "the runtime pads with whatever its memory held before"
    if operator == "DEPTHWISE_CONV_2D" and not options.get("DepthMultiplier"):
        yield "the runtime computes nothing if the depth multiplier is 0"
    if (
        operator == "TFLite_Detection_PostProcess"
        and not options.get("use_regular_nms")
        and options.get("max_classes_per_detection", 1) > 1
    ):
        yield "the runtime's fast suppression misplaces its results if a detection has several classes"
    if operator in ("DEQUANTIZE", "EMBEDDING_LOOKUP"):
        yield from common.needs_single_scales(layer.given)
    if operator == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        if layer.input(1) is None or any(map(layer.input, (9, 10, 11, 16, 17, 20, 21, 22, 23))):
            yield "the runtime has no peephole, layer norm, projection or coupled gate"
        elif options.get("FusedActivationFunction") != _TANH:
            yield "the runtime miscomputes an LSTM whose activation is not tanh"


def _quantized_layer(layer: DeclaredLayer, weights: Tensor) -> Iterator[str]:
    yield from common.of_any_layer(layer, weights)
    yield from common.needs_listed_bias(layer)
    if weights.dtype == "uint8":
        yield "the runtime has no kernel for uint8 weights"
    is_narrow = layer.kind == "int16" and layer.bias is not None and layer.bias.dtype == "int32"
    if is_narrow and layer.operator in ("DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"):
        yield "the runtime reads the int32 bias of this 16x8 layer as int64"


def _quantized_function(layer: DeclaredLayer) -> Iterator[str]:
    yield from common.of_any_function(layer)
    operator, is_wide = layer.operator, layer.kind == "int16"
    if operator in _KEEP_QUANTIZATION.split() or (operator == "CONCATENATION" and not is_wide):
        yield from common.needs_one_quantization(common.values_of(layer))
    elif operator in ("CONCATENATION", "PAD", "PADV2") or (operator == "SOFTMAX" and is_wide and layer.x.zero_point):
        yield from common.needs_symmetric_int16(common.values_of(layer))
    elif operator in ("LOGISTIC", "TANH") and is_wide:
        yield from common.needs_output(layer, 2**-15, 0, tolerance=6.9e-4)
    elif operator == "LOGISTIC":
        yield from common.needs_output(layer, None, -128)
    elif operator == "SOFTMAX" and layer.kind == layer.output.dtype:
        yield from common.needs_output(layer, *((2**-15, 0, 1e-3) if is_wide else (2**-8, -128, 0)))
    elif operator == "SVDF" and (bias := layer.input(3)):
        if abs(float(bias.scale) - float(layer.operand(2).scale) * float(layer.operand(4).scale)) >= 1e-5:
            yield "the runtime refuses a bias whose scale is not that of the state times that of the time weights"
    elif operator == "LOG_SOFTMAX":
        yield from common.needs_output(layer, 2**-4, 127)
    elif operator == "L2_NORMALIZATION":
        yield from common.needs_output(layer, 2**-7, 0)


RUNTIME = Runtime(
    "tflite-micro",
    Oddities(
        signed_relu6_keeps_quantization=True,
        logistic_ignores_output_scale=("int8", "int16"),
        int16_concatenation_copies=True,
        has_power_of_two_add=False,
        int32_add_ignores_activation=True,
        transposed_int16_sums_in_int64=True,
        nan_in_search=("leading", "leading"),
    ),
    objections,
    is_for_microcontrollers=True,
)
