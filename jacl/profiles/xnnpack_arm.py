"""The profile "xnnpack-arm": LiteRT's default kernels on a 64-bit Arm core with dot-product instructions.

It was checked on an emulated Neoverse N1. It lists what differs from x86-64, in XNNPACK and in LiteRT's own kernels.
"""

import functools
import math

import numpy as np

from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules import binary, tables
from jacl.arithmetic.rules.binary import Operands
from jacl.arithmetic.rules.interpolation import Interpolation, Resizing
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.reduction import BiasedTotal, Reduction, Terms
from jacl.arithmetic.rules.requantize import BiasedRequantization, Conversion, Requantization
from jacl.arithmetic.rules.rescale import DoubleRoundingUp, SingleRounding
from jacl.arithmetic.rules.sampling import Axis
from jacl.arithmetic.rules.softmax import Logits, OrderedLogSoftmax, Softmax, Uint16Softmax
from jacl.arithmetic.rules.tables import Formula, Tabulation
from jacl.core import dtypes
from jacl.profiles import litert, litert_optimized, operations, xnnpack
from jacl.profiles.facts import QuantizedContraction
from jacl.profiles.table import RuntimeProfile, named

_HARD_SWISH = tables.ByPosition(
    functools.partial(tables.hard_swish_in_16_bits, in_neon=True), tables.hard_swish_in_16_bits, lanes=32
)
_FUSED_BIASED = tables.OnArm(functools.partial(tables.float32_biased, fused=True))
_FUSED_SEGMENTS = functools.partial(tables.interpolated_segments, fused=True)


@named("single")
def neon_stage(layer: QuantizedContraction) -> OutputStage:
    """ruy rounds once on Arm. Two kernels that x86-64 lacks round twice."""
    if _is_matrix_times_vector(layer) or _has_3x3_kernel(layer):
        return layer.stage(DoubleRoundingUp.of(layer.multiplier(np.float64)))
    if litert_optimized.uses_gemm(layer):
        return layer.stage(SingleRounding.of(layer.multiplier(np.float64)))
    return litert_optimized.simd_stage(layer)


def _is_matrix_times_vector(layer: QuantizedContraction) -> bool:
    """An 8-bit product with a single row, 4 outputs and a depth of 8 or more does not go to ruy."""
    has_one_row = math.prod(layer.output.shape) == layer.channels
    is_large = layer.channels >= 4 and math.prod(layer.w.shape) >= 8 * layer.channels
    return litert_optimized.uses_gemm(layer) and layer.dtype in dtypes.BYTES and has_one_row and is_large


def _has_3x3_kernel(layer: QuantizedContraction) -> bool:
    """Tell the uint8 depthwise layers for which LiteRT has a kernel in assembly."""
    window = layer.window
    if not layer.is_depthwise or layer.dtype != dtypes.UINT8 or layer.channels != layer.groups or layer.channels % 8:
        return False
    (top, bottom), (left, right) = window.padding
    is_line = top == 1 and (layer.x.shape[-3] == 1) != (layer.x.shape[-2] == 1)
    is_plain = window.size == (3, 3) and window.dilation == (1, 1) and window.stride in ((1, 1), (2, 2))
    return is_plain and top == left <= 1 and max(bottom, right) <= top and not is_line


@named("fixed16 up")
def neon_hard_swish_table(job: Tabulation) -> Formula:
    return _HARD_SWISH


@named("fused segments")
def fused_segment_table(job: Tabulation) -> Formula:
    return tables.OnArm(_FUSED_SEGMENTS if litert.interpolates(job) else litert.float_table(job))


@named("table")
def function_table(job: Tabulation) -> Formula:
    return tables.OnArm(litert.function_table(job))


@named("fused biased")
def fused_requantization(conversion: Conversion) -> Requantization:
    return BiasedRequantization.of(conversion, fused=True)


@named("uint16")
def uint16_softmax(logits: Logits) -> Softmax:
    return Uint16Softmax.of(logits)


@named("fused ordered")
def fused_log_softmax(logits: Logits) -> Softmax:
    return OrderedLogSoftmax.of(logits, fused=True)


@named("f32 (single32 for uint8)")
def xnnpack_stage(layer: QuantizedContraction) -> OutputStage:
    if layer.dtype != dtypes.UINT8:
        return xnnpack.f32_stage(layer)
    return layer.stage(SingleRounding.of(layer.multiplier(np.float32)))


@named("single32")
def xnnpack_product(operands: Operands) -> Rule:
    return binary.RescaledProduct.of(operands, SingleRounding.of(operands.product_multiplier(np.float32)))


@named("fused biased")
def xnnpack_table(job: Tabulation) -> Formula:
    return _FUSED_BIASED


@named("fused biased")
def xnnpack_total(terms: Terms) -> Reduction:
    return BiasedTotal.of(terms, fused=True)


@named("fused q11")
def xnnpack_resize(resizing: Resizing) -> Interpolation:
    return Interpolation.of(resizing, functools.partial(Axis.in_q11, fused=True), xnnpack.Q11_BLEND)


DECLINED = RuntimeProfile(
    "xnnpack-arm/declined",
    [
        litert_optimized.PROFILE.rules,
        operations.CONVOLUTION.by(neon_stage, litert.q15_stage),
        operations.CONVOLUTION_IN_INT32.by(neon_stage),
        operations.FULLY_CONNECTED.by(neon_stage, litert.f64_stage),
        operations.FULLY_CONNECTED_IN_INT32.by(neon_stage),
        operations.CONCATENATE.by(fused_requantization, litert.real_requantization.borrowed),
        operations.HARD_SWISH.by(neon_hard_swish_table, litert.float_table.borrowed),
        operations.RSQRT.by(litert.rsqrt_table, fused_segment_table),
        operations.FUNCTION.by(function_table, fused_segment_table),
        operations.LOGISTIC.by(function_table, litert_optimized.int16_logistic_table),
        operations.SOFTMAX.by(uint16_softmax, litert.segment_softmax),
        operations.LOG_SOFTMAX.by(fused_log_softmax),
    ],
    softmax_reads_output=True,
)

PROFILE = xnnpack.delegate(
    "xnnpack-arm", DECLINED, xnnpack_stage, xnnpack_product, xnnpack_table, xnnpack_total, xnnpack_resize
)
