"""The checks that the runtimes share, since their kernels have one origin."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from jacl.arithmetic.rules.sampling import Axis
from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer
from jacl.graph.source import Tensor

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
RECURRENCES = ("LSTM", "RNN", "SVDF")  # The ends of operators' names.
_RELU6 = 3  # The schema's code.
BLOCK_MULTIPLE = 32  # XNNPACK takes blockwise weights whose blocks are a multiple of this.
QUANTIZED = ("int8", "uint8", "int16")


def by_operator(groups: Mapping[str, str]) -> dict[str, list[str]]:
    """Turn a table from kinds to operators, each separated by spaces, into one from an operator to its kinds."""
    return {operator: kinds.split() for kinds, operators in groups.items() for operator in operators.split()}


def no_kernel(layer: DeclaredLayer) -> str:
    return f"the runtime has no kernel for {'dynamic-range layers' if layer.kind == 'dynamic' else layer.kind}"


def values_of(layer: DeclaredLayer) -> list[Tensor]:
    """Return the operands and results that have the dtype of `x`, which leaves out indices and shapes."""
    return [tensor for tensor in (*layer.given, *layer.outputs) if tensor.dtype == layer.x.dtype]


def reach(tensor: Tensor) -> float:
    """Return the largest magnitude among the real values of a quantized tensor."""
    limits = np.iinfo(tensor.dtype)
    return float(tensor.scale) * max(limits.max - tensor.zero_point, tensor.zero_point - limits.min)


def needs_output(
    layer: DeclaredLayer, scale: float | None, zero_point: int | None, tolerance: float = 0
) -> Iterator[str]:
    """Object to a result that lacks this scale or this zero point."""
    if scale is not None and abs(layer.output.scale - scale) > tolerance * scale:
        yield f"the runtime refuses a result whose scale is not 1/{1 / scale:g}"
    if zero_point is not None and layer.output.zero_point != zero_point:
        yield f"the runtime refuses a result whose zero point is not {zero_point}"


def needs_one_quantization(tensors: list[Tensor]) -> Iterator[str]:
    if not all(tensor.is_quantized_like(tensors[0]) for tensor in tensors):
        yield "the runtime refuses an input that is quantized differently from the result"


def needs_symmetric_int16(tensors: Iterable[Tensor]) -> Iterator[str]:
    if any(tensor.dtype == "int16" and tensor.zero_point for tensor in tensors):
        yield "the runtime refuses or ignores the zero point of int16 values"


def needs_single_scales(tensors: Iterable[Tensor]) -> Iterator[str]:
    if any(tensor.is_per_channel for tensor in tensors):
        yield "the runtime reads a single scale here, and a tensor has one for each channel"


def needs_options(layer: DeclaredLayer, operators: str) -> Iterator[str]:
    if not layer.options and layer.operator in operators.split():
        yield "the runtime needs its options, which the file leaves out"


def needs_constants(layer: DeclaredLayer, positions: Iterable[int]) -> Iterator[str]:
    for position in positions:
        if not layer.operand(position).is_constant:
            yield f"the runtime needs input {position} to be a constant of the file"


def needs_listed_bias(layer: DeclaredLayer) -> Iterator[str]:
    if (layer.operator, len(layer.inputs), layer.bias) == ("DEPTHWISE_CONV_2D", 3, None):
        yield "the runtime refuses a depthwise convolution whose bias is marked as omitted"


def needs_empty_variables(layer: DeclaredLayer) -> Iterator[str]:
    if any(tensor.is_variable and tensor.is_constant for tensor in layer.given):
        yield "the runtime refuses a variable tensor that has stored values"


def of_any_recurrence(layer: DeclaredLayer) -> Iterator[str]:
    """Object to an LSTM, an RNN or an SVDF."""
    weights = [tensor for tensor in layer.inputs[1:] if tensor and not tensor.is_variable]
    yield from needs_single_scales(layer.given)
    if any(tensor.zero_points.any() for tensor in weights):
        yield "the runtime ignores the zero point of a recurrent layer's weights"
    if "LSTM" in layer.operator and layer.x.dtype == "float32" and not layer.options.get("FusedActivationFunction"):
        yield "the runtime miscomputes a float LSTM without an activation"


def of_any_layer(layer: DeclaredLayer, weights: Tensor) -> Iterator[str]:
    """Object to a quantized convolution, fully connected layer or matrix product."""
    output_scale = float(layer.output.scale)
    yield from needs_symmetric_int16([layer.output])
    if layer.options.get("FusedActivationFunction") == _RELU6 and 2**31 * output_scale <= 6:
        yield "the runtime refuses a ReLU6 whose upper end lies beyond int32, as the result's scale is so small"
    yield from needs_single_scales([layer.output, *[weights] * (layer.operator == "BATCH_MATMUL")])
    has_zero_point = weights.dtype != "uint8" and weights.zero_points.any()
    if has_zero_point and (layer.operator in CONVOLUTIONS or weights.is_per_channel):
        yield "the runtime ignores or refuses the zero point of the weights"
    if layer.kind == "int16" and float(layer.x.scale) * float(weights.scales.max(initial=0)) >= 2**7 * output_scale:
        yield "the runtime overflows on a 16x8 multiplier of 128 or more"
    if layer.kind == "uint8" or (layer.operator == "FULLY_CONNECTED" and not weights.is_per_channel):
        product = float(layer.x.scale) * float(weights.scale)
        if layer.bias is not None and abs(product - float(layer.bias.scale)) > 0.02 * output_scale:
            yield "the runtime refuses a bias whose scale is not that of the input times that of the weights"


def of_any_function(layer: DeclaredLayer) -> Iterator[str]:
    """Object to a quantized operator without weights."""
    largest = max(float(tensor.scale) for tensor in (*layer.given, layer.x))
    headroom = 15 if layer.kind == "int16" else 20
    if layer.operator in ("ADD", "SUB") and 2 * largest >= 2**headroom * float(layer.output.scale):
        yield "the runtime aborts, as the result's scale is too small beside those of the operands"
    if layer.operator in COMPARISONS[: 2 if layer.kind == "int16" else None] and largest >= 1:
        yield "the runtime may abort or overflow on an operand whose scale is 1 or more"
    if layer.operator == "DIV" and reach(layer.x) >= 2**30 * float(layer.operand(1).scale) * float(layer.output.scale):
        yield "the runtime overflows int32 on quotients that lie far beyond the result's range"
    if layer.operator == "PADV2" and layer.input(2):
        yield from needs_one_quantization([layer.operand(2), layer.output])
    if layer.operator in ("PRELU", "SQUARED_DIFFERENCE", "QUANTIZE", *COMPARISONS):
        yield from needs_single_scales(layer.given)
    if layer.operator == "PRELU" and layer.operand(1).dtype == "int16":
        yield "the runtime reads int16 slopes as int8"
    if layer.operator == "HARD_SWISH" and float(layer.output.scale) > 256 * float(layer.x.scale):
        yield "the runtime shifts 16-bit values by more than their width, as the result's scale is so large"


def needs_int4_blocks(weights: Tensor) -> Iterator[str]:
    if weights.blocks and weights.dtype != "int4":
        yield f"the runtime has no kernel for blockwise {weights.dtype} weights"


def needs_dense_inputs(layer: DeclaredLayer) -> Iterator[str]:
    if any(tensor.is_sparse for tensor in layer.given):
        yield "the runtime reads a sparse tensor as if it were dense"


def of_any_resize(layer: DeclaredLayer) -> Iterator[str]:
    """Object to a bilinear resize whose fixed-point positions drift beyond the image."""
    if layer.operator != "RESIZE_BILINEAR" or layer.kind not in ("int8", "int16"):
        return
    placement = bool(layer.options.get("AlignCorners")), bool(layer.options.get("HalfPixelCenters"))
    for length, size in zip(layer.x.shape[1:3], layer.output.shape[1:3], strict=False):
        if size and Axis(length, size, *placement).last_cell_in_q10 >= length:
            yield f"the runtime reads beyond the image when it resizes {length} cells to {size}"
