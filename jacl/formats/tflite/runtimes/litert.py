"""What LiteRT's own kernels refuse or miscompute: the reference ones, and the optimized ones behind XNNPACK."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from jacl.arithmetic.steps.multipliers import power_of_two_exponent
from jacl.formats.tflite.runtimes import common
from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer
from jacl.formats.tflite.runtimes.runtime import Oddities, Runtime
from jacl.graph.source import Tensor

_NO_KERNEL = common.by_operator(
    {
        "int8 uint8 int16": "ADD_N POW SIN COS FLOOR CEIL ROUND SQUARE CONV_3D SIGN CUMSUM",
        "int8 uint8 int16 bool": "ZEROS_LIKE BUCKETIZE",
        "uint8 int16": "SQUARED_DIFFERENCE ELU",
        "uint8": "ABS EXP LOG SQRT RSQRT BATCH_MATMUL REDUCE_PROD FLOOR_MOD STABLEHLO_SHIFT_LEFT",
        "int16": "RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH ARG_MAX ARG_MIN UNIDIRECTIONAL_SEQUENCE_LSTM LSTM "
        "SCATTER_ND ONE_HOT",
        "int16 bool": "SPACE_TO_DEPTH DEPTH_TO_SPACE SPARSE_TO_DENSE",
        "int8 bool": "REVERSE_SEQUENCE",
        "int8 int16": "RANGE SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MIN "
        "UNSORTED_SEGMENT_MAX",
        "bool": "PACK SPLIT SPLIT_V BITWISE_XOR",
    }
)
_NEED_OPTIONS = "ARG_MAX ARG_MIN SHAPE PACK UNPACK SPLIT SPLIT_V VAR_HANDLE SVDF LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"
_KEEP_QUANTIZATION = "PACK UNPACK REDUCE_MAX REDUCE_MIN SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND EXPAND_DIMS FILL MIRROR_PAD"
_SYMMETRIC = (
    f"{_KEEP_QUANTIZATION} CONCATENATION MEAN SUM REDUCE_PROD SOFTMAX DIV DEQUANTIZE {' '.join(common.COMPARISONS)}"
)
_BIAS_TYPES = {2: "int32", 4: "int64"}  # By the schema's codes.


def objections(layer: DeclaredLayer) -> Iterator[str]:
    """Yield what goes wrong with a layer in the reference kernels."""
    if layer.kind in _NO_KERNEL.get(layer.operator, ()):
        yield common.no_kernel(layer)
    yield from common.needs_options(layer, _NEED_OPTIONS)
    yield from common.needs_empty_variables(layer)
    yield from common.needs_listed_bias(layer)
    if layer.operator.endswith(common.RECURRENCES):
        yield from common.of_any_recurrence(layer)
    if layer.operator == "RESHAPE" and layer.input(1) is None and layer.output.shape:
        yield from common.needs_options(layer, "RESHAPE")
    if layer.operator == "CONV_2D" and layer.bias is None:
        yield "the runtime refuses a convolution without a bias"
    if layer.operator in ("CONV_2D", "DEPTHWISE_CONV_2D") and _pads_beyond_int16(layer):
        yield "the runtime refuses a padding of more than 32,767 cells"
    yield from common.of_any_resize(layer)
    yield from _unusual_weights(layer)
    if layer.operator == "SEGMENT_SUM" and (ids := layer.operand(1).data) is not None:
        yield from _segment_ids(ids.ravel())
    if layer.operator == "REDUCE_WINDOW":
        yield from common.needs_constants(layer, (2, 3, 4))
    if layer.operator.endswith("LSTM") and layer.kind == "int8":
        yield from _integer_lstm(layer)
    if layer.weights is not None and layer.kind in common.QUANTIZED:
        yield from _quantized_layer(layer, layer.weights)
    elif layer.kind in common.QUANTIZED and layer.x.is_quantized:
        yield from _quantized_function(layer)


def optimized_objections(layer: DeclaredLayer) -> Iterator[str]:
    """Yield what goes wrong with a layer in the optimized kernels."""
    yield from objections(layer)
    if (
        layer.operator == "FULLY_CONNECTED"
        and layer.kind == "float32"
        and layer.operand(1).sparse_block not in (0, 1, 4)
    ):
        yield "the runtime takes sparse float weights only singly, or in blocks of 4"
    has_sparse_halves = any(stored.is_sparse and stored.dtype == "float16" for stored in layer.stored_forms.values())
    if has_sparse_halves and layer.weights is not None:
        yield "XNNPACK keeps sparse float16 weights to itself, and it declines this layer"
    if layer.operator == "MUL" and layer.kind in ("int8", "uint8") and layer.output.is_quantized:
        yield from _overflowing_vectors(layer, "products", math.prod(map(common.reach, layer.given)))
    if layer.operator == "ADD" and layer.kind in ("int8", "uint8") and layer.output.is_quantized:
        yield from _overflowing_vectors(layer, "sums", sum(map(common.reach, layer.given)))
    if (layer.operator, layer.output.dtype) == ("SOFTMAX", "uint8") and layer.output.zero_point:
        yield "on x86-64 the runtime ignores the zero point of the result"
    if layer.operator == "SUM" and layer.x.is_quantized:
        terms = math.prod(layer.x.shape) / max(math.prod(layer.output.shape), 1)
        if terms * common.reach(layer.x) >= 2**31 * float(layer.output.scale):
            yield "the runtime overflows int32 on sums that lie far beyond the result's range"
    if layer.operator == "DEPTHWISE_CONV_2D" and layer.bias is None and layer.kind != "int16":
        yield "the runtime crashes on a depthwise convolution without a bias"


def _unusual_weights(layer: DeclaredLayer) -> Iterator[str]:
    """Only the default kernels have blockwise layers, so those stand for the reference ones there."""
    if layer.operator == "DEPTHWISE_CONV_2D" and layer.kind == "dynamic":
        weights = layer.operand(1)
        if weights.scales.size < (1, *weights.shape)[-1]:
            yield "the runtime reads a scale for each channel of the weights, and they have a single one"
    if layer.operator != "FULLY_CONNECTED":
        yield from common.needs_dense_inputs(layer) if layer.operator != "DENSIFY" else ()
        return
    weights = layer.operand(1)
    yield from common.needs_int4_blocks(weights)
    if (
        weights.blocks
        and weights.blocks.size % common.BLOCK_MULTIPLE
        and (weights.shape[:1] < (4,) or weights.shape[1:] < (32,))
    ):
        yield "the runtime needs at least 4 outputs and 32 inputs for blocks of this size"
    if weights.is_sparse and layer.kind != "float32" and (weights.sparse_block != 16 or layer.kind == "int16"):
        yield "the runtime takes sparse integer weights only in blocks of 16, with float32 or int8 values"


def _segment_ids(ids: np.ndarray) -> Iterator[str]:
    if ids.dtype.kind == "i" and ids.size and (ids[0] != 0 or not np.isin(np.diff(ids), (0, 1)).all()):
        yield "the runtime refuses ids that do not count up from 0 without a gap"


def _overflowing_vectors(layer: DeclaredLayer, results: str, reach: float) -> Iterator[str]:
    if reach / float(layer.output.scale) + abs(layer.output.zero_point) >= 2**15:
        yield f"the runtime's vector loop overflows on {results} that lie far beyond the result's range"


def _pads_beyond_int16(layer: DeclaredLayer) -> bool:
    dilation = (layer.options.get(f"Dilation{axis}Factor", 1) for axis in "HW")
    spans = ((length - 1) * step for length, step in zip(layer.operand(1).shape[1:3], dilation, strict=False))
    return layer.options.get("Padding") == 0 and max(spans, default=0) >= 2**16


def _integer_lstm(layer: DeclaredLayer) -> Iterator[str]:
    if not all(tensor.is_constant for tensor in layer.inputs[1:18] if tensor):
        yield "the runtime reads the weights before the model runs, and they are not constant"


def _quantized_layer(layer: DeclaredLayer, weights: Tensor) -> Iterator[str]:
    yield from common.of_any_layer(layer, weights)
    bias = layer.bias
    if layer.kind == "uint8":
        yield from common.needs_single_scales([weights])
    if (layer.operator, layer.kind, weights.dtype) == ("DEPTHWISE_CONV_2D", "int16", "int4"):
        yield "the runtime reads the packed 4-bit weights as int8"
    if (layer.kind == "uint8") != (weights.dtype == "uint8"):
        yield f"the runtime has no kernel for {layer.kind} values with {weights.dtype} weights"
    if bias is not None and layer.operator in common.CONVOLUTIONS and bias.zero_point and not bias.is_per_channel:
        yield "the runtime refuses a bias with a zero point"
    if layer.kind == "int16":
        yield from common.needs_options(layer, "FULLY_CONNECTED")
        named = (
            "int64"
            if layer.operator == "DEPTHWISE_CONV_2D"
            else _BIAS_TYPES.get(layer.options.get("QuantizedBiasType", 0))
        )
        if bias is not None and named not in (None, bias.dtype):
            yield f"the runtime refuses an {bias.dtype} bias here"


def _quantized_function(layer: DeclaredLayer) -> Iterator[str]:
    yield from common.of_any_function(layer)
    yield from _fixed_output(layer)
    operator, values = layer.operator, common.values_of(layer)
    if operator in _KEEP_QUANTIZATION.split() or (operator == "CONCATENATION" and layer.kind == "int8"):
        yield from common.needs_one_quantization(values)
    if operator in _SYMMETRIC.split() or (operator == "QUANTIZE" and layer.output.dtype == "int16" == layer.kind):
        yield from common.needs_symmetric_int16(values)
    if operator in ("ADD", "SUB") and layer.kind == "int16" and layer.options.get("PotScaleInt16"):
        by_shifts = all(x.scale > 0 and power_of_two_exponent(float(x.scale)) is not None for x in values)
        if by_shifts and layer.x.shape != layer.operand(1).shape:
            yield "the runtime's kernel for scales that are powers of two does not broadcast"
    if operator == "SVDF" and layer.options.get("FusedActivationFunction") != 1:
        yield "the runtime refuses an integer SVDF without a fused ReLU"
    if (
        operator == "EXP"
        and layer.kind == "int16"
        and common.reach(layer.x) > math.log(2**127 * float(layer.output.scale))
    ):
        yield "the runtime's table overflows float32 for the largest inputs"
    if operator == "SQRT" and math.sqrt(common.reach(layer.x)) >= 2**31 * float(layer.output.scale):
        yield "the runtime overflows int32 on roots that lie far beyond the result's range"
    if operator == "SQUARED_DIFFERENCE" and max(float(x.scale) for x in layer.given) ** 2 >= 2**12 * layer.output.scale:
        yield "the runtime aborts, as the result's scale is too small beside those of the operands"
    if operator == "EMBEDDING_LOOKUP" and layer.output.dtype == layer.kind:
        yield from common.needs_single_scales([layer.x])


def _fixed_output(layer: DeclaredLayer) -> Iterator[str]:
    """Object to a function of a known range whose result is not quantized as the kernel assumes."""
    operator, is_wide, low = layer.operator, layer.kind == "int16", np.iinfo(layer.kind).min
    if operator in ("LOGISTIC", "TANH") and is_wide:
        yield from common.needs_output(layer, 2**-15, 0, tolerance=6.9e-4 * (operator == "TANH"))
    elif operator == "LOGISTIC":
        yield from common.needs_output(layer, 2**-8, None)
    elif operator == "SOFTMAX" and layer.kind == layer.output.dtype != "uint8":
        yield from common.needs_output(layer, 2**-15 if is_wide else 2**-8, 0 if is_wide else low, tolerance=1e-3)
    elif operator == "LOG_SOFTMAX":
        yield from common.needs_output(layer, 2**-4, low + 255)
    elif operator == "L2_NORMALIZATION":
        yield from common.needs_output(layer, 2**-7, low + 128)


RUNTIME = Runtime(
    "litert",
    Oddities(
        logistic_ignores_output_scale=("int16",),
        int16_concatenation_copies=True,
        local_response_omits_last_channel=True,
        nan_in_search=("sse", "never"),
    ),
    objections,
)
OPTIMIZED_ODDITIES = dataclasses.replace(
    RUNTIME.oddities,
    product_copies_single_factor=True,
    unbiased_int16_sums_in_int32=True,
    uint8_transposed_rounds_by_batch=True,
    add_rounds_by_position=True,
    local_response_omits_last_channel=False,
)
