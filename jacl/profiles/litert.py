"""The profile "litert": LiteRT's reference kernels.

The other runtimes descend from these kernels or fall back on them, so their profiles use many of these rules.
"""

import functools

import numpy as np

from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules import binary, dynamic_range, hard_swish, tables
from jacl.arithmetic.rules.affine import Affine, Quantizer, quantize_by_division
from jacl.arithmetic.rules.binary import Operands
from jacl.arithmetic.rules.dynamic_range import SampleQuantizer
from jacl.arithmetic.rules.interpolation import FixedPointBlend, Interpolation, Resizing, StoredValueBlend
from jacl.arithmetic.rules.lstm import Cell, CellFormat
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.quotient import NewtonQuotient
from jacl.arithmetic.rules.reduction import Q15Product, Reduction, RescaledTotal, Terms
from jacl.arithmetic.rules.requantize import (
    BiasedRequantization,
    Conversion,
    RealRequantization,
    Requantization,
    RescaledRequantization,
)
from jacl.arithmetic.rules.rescale import (
    Float64Rounding,
    Q15Rounding,
    Unscaled,
    double_rounding_by,
    double_rounding_on_x86,
)
from jacl.arithmetic.rules.sampling import Axis
from jacl.arithmetic.rules.softmax import GemmlowpSoftmax, Logits, SegmentSoftmax, Softmax
from jacl.arithmetic.rules.tables import Formula, Tabulation
from jacl.arithmetic.steps.multipliers import product_multiplier
from jacl.core import dtypes
from jacl.core.spec import Spec
from jacl.profiles import operations
from jacl.profiles.facts import DynamicRangeContraction, QuantizedContraction
from jacl.profiles.table import RuntimeProfile, named


@named("double")
def double_stage(layer: QuantizedContraction) -> OutputStage:
    return OutputStage.with_double_rounding(layer.output, layer.multiplier(np.float64), layer.activation, layer.bound)


@named("f64")
def f64_stage(layer: QuantizedContraction) -> OutputStage:
    return layer.stage(Float64Rounding.of(layer.multiplier(np.float64)))


@named("q15")
def q15_stage(layer: QuantizedContraction) -> OutputStage:
    return layer.stage(Q15Rounding.of(layer.multiplier(np.float64)))


@named("mixed")
def mixed_samples(layer: DynamicRangeContraction) -> SampleQuantizer:
    """A sample gets a zero point in depthwise layers, in convolutions with differing channel scales, and on request."""
    has_zero_point = layer.is_depthwise or layer.has_channel_scales if layer.is_convolution else layer.asymmetric_inputs
    method = dynamic_range.asymmetric_in_float64 if has_zero_point else dynamic_range.symmetric
    return SampleQuantizer(method, by_cell=not layer.is_convolution)


@named("divide")
def dividing_quantizer(output: Spec) -> Quantizer:
    return quantize_by_division


@named("double")
def double_requantization(conversion: Conversion) -> Requantization:
    return RescaledRequantization.with_double_rounding(conversion)


@named("biased")
def biased_requantization(conversion: Conversion) -> Requantization:
    return BiasedRequantization.of(conversion)


@named("real")
def real_requantization(conversion: Conversion) -> Requantization:
    return RealRequantization.of(conversion)


@named("shifted")
def shifted_sum(operands: Operands) -> Rule:
    return binary.ShiftedSum.of(operands)


@named("double")
def double_product(operands: Operands) -> Rule:
    return binary.RescaledProduct.of(operands, double_rounding_on_x86(operands.product_multiplier(np.float64)))


@named("newton mod 32")
def wrapping_quotient(operands: Operands) -> Rule:
    return NewtonQuotient.of(operands, wraps=True)


@named("shifted")
def shifted_squared_difference(operands: Operands) -> Rule:
    return binary.ShiftedSum.squared_difference(operands)


@named("double")
def double_prelu(operands: Operands) -> Rule:
    a_scale, slope_scale, output_scale = operands.scales
    lower = double_rounding_by(product_multiplier(np.float64, a_scale, slope_scale, output_scale))
    upper = double_rounding_by(product_multiplier(np.float64, a_scale, 1, output_scale), operands.span)
    return binary.RescaledProduct.of(operands, lower, upper)


@named("shifted")
def shifted_comparable(operand: Spec) -> binary.Comparable:
    return binary.Term.of(Affine.for_array(operand), common_scale=1.0, headroom=8, span=dtypes.span(operand.dtype))


@named("stored")
def stored_comparable(operand: Spec) -> binary.Comparable:
    """The int16 kernels that order values ignore the scales."""
    return binary.Term(Affine.for_array(operand).zero_point, Unscaled(), headroom=0)


@named("table")
def float_table(job: Tabulation) -> Formula:
    return tables.float32_times_reciprocal


@named("table")
def function_table(job: Tabulation) -> Formula:
    return tables.elu_by_expm1 if job.function.name == "elu" else float_table(job)


@named("double")
def piecewise_linear_table(job: Tabulation) -> Formula:
    return tables.piecewise_linear


@named("fixed16")
def hard_swish_table(job: Tabulation) -> Formula:
    return tables.hard_swish_in_16_bits


@named("divided")
def divided_hard_swish(x: Spec) -> hard_swish.HardSwish:
    return hard_swish.divided_last


@named("sigmoid")
def sigmoid_table(job: Tabulation) -> Formula:
    """The kernel exists only for the output that fills int16 with the function's range."""
    return tables.interpolated_sigmoid if job.has_natural_output else float_table(job)


@named("newton")
def rsqrt_table(job: Tabulation) -> Formula:
    return tables.rsqrt_by_newton


@named("truncated")
def truncated_table(job: Tabulation) -> Formula:
    return tables.float32_truncated


def interpolates(job: Tabulation) -> bool:
    """Tell the int16 functions for which LiteRT has an interpolating kernel."""
    return job.function.name in ("exp", "gelu", "gelu_tanh", "log", "rsqrt")


@named("segments")
def segment_table(job: Tabulation) -> Formula:
    return tables.interpolated_segments if interpolates(job) else float_table(job)


@named("gemmlowp")
def gemmlowp_softmax(logits: Logits) -> Softmax:
    return GemmlowpSoftmax.of(logits)


@named("segments64")
def segment_softmax(logits: Logits) -> Softmax:
    return SegmentSoftmax.of(logits, np.float64)


@named("double")
def double_total(terms: Terms) -> Reduction:
    return RescaledTotal.of(terms)


@named("q15")
def q15_product(terms: Terms) -> Reduction:
    return Q15Product.of(terms)


@named("q10")
def q10_resize(resizing: Resizing) -> Interpolation:
    """uint8 images have a float32 kernel of their own."""
    if resizing.dtype == dtypes.UINT8:
        return Interpolation.of(resizing, functools.partial(Axis.in_float32, clamp_first=True), StoredValueBlend)
    return Interpolation.of(resizing, Axis.in_q10, functools.partial(FixedPointBlend, bits=10, ties_away=True))


@named("gemmlowp")
def gemmlowp_cell(cell: CellFormat) -> Cell:
    return Cell.with_gemmlowp(cell)


@named("sigmoid")
def sigmoid_cell(cell: CellFormat) -> Cell:
    """LiteRT has no int16 LSTM, so this is tflite-micro's."""
    return Cell.with_sigmoid_table(cell)


PROFILE = RuntimeProfile(
    "litert",
    [
        operations.CONVOLUTION.by(double_stage, q15_stage),
        operations.CONVOLUTION_IN_INT32.by(double_stage),
        operations.FULLY_CONNECTED.by(f64_stage, f64_stage),
        operations.FULLY_CONNECTED_IN_INT32.by(f64_stage),
        operations.MATMUL.by(double_stage, q15_stage),
        operations.DYNAMIC_RANGE.by(mixed_samples),
        operations.QUANTIZE.by(dividing_quantizer, dividing_quantizer),
        operations.REQUANTIZE.by(double_requantization, double_requantization),
        operations.CONCATENATE.by(biased_requantization, real_requantization),
        operations.ADD.by(shifted_sum, shifted_sum),
        operations.MULTIPLY.by(double_product, double_product),
        operations.DIVIDE.by(wrapping_quotient, wrapping_quotient),
        operations.SQUARED_DIFFERENCE.by(shifted_squared_difference, shifted_squared_difference),
        operations.PRELU.by(double_prelu, double_prelu),
        operations.COMPARISON.by(shifted_comparable, stored_comparable),
        operations.EQUALITY.by(shifted_comparable, shifted_comparable),
        operations.CLAMP.by(piecewise_linear_table, piecewise_linear_table),
        operations.LEAKY_RELU.by(piecewise_linear_table, piecewise_linear_table),
        operations.HARD_SWISH.by(hard_swish_table, float_table),
        operations.FLOAT_HARD_SWISH.by(divided_hard_swish),
        operations.LOGISTIC.by(float_table, sigmoid_table),
        operations.ABS.by(piecewise_linear_table, piecewise_linear_table),
        operations.RSQRT.by(rsqrt_table, segment_table),
        operations.SQRT.by(truncated_table, truncated_table),
        operations.FUNCTION.by(function_table, segment_table),
        operations.SOFTMAX.by(gemmlowp_softmax, segment_softmax),
        operations.LOG_SOFTMAX.by(gemmlowp_softmax),
        operations.MEAN.by(double_total, double_total),
        operations.SUM.by(double_total, double_total),
        operations.PRODUCT.by(q15_product, q15_product),
        operations.RESIZE.by(q10_resize, q10_resize),
        operations.LSTM.by(gemmlowp_cell, sigmoid_cell),
    ],
)
