"""The profile "acl": the formulas of the Arm Compute Library 24.11, without the defects that `docs/acl.md` lists."""

import jax
import numpy as np

from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules import binary, hard_swish, tables
from jacl.arithmetic.rules.affine import Affine, Dequantize, Quantizer, quantize_by_reciprocal
from jacl.arithmetic.rules.binary import Operands
from jacl.arithmetic.rules.interpolation import Interpolation, Resizing, interpolate_real_values
from jacl.arithmetic.rules.lstm import Cell, CellFormat
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.quotient import NewtonQuotient
from jacl.arithmetic.rules.reduction import AxisByAxisMean, RealProduct, Reduction, Terms
from jacl.arithmetic.rules.requantize import AffineRequantization, Conversion, Requantization
from jacl.arithmetic.rules.rescale import Q18Rounding
from jacl.arithmetic.rules.softmax import LaneSoftmax, Logits, Softmax
from jacl.arithmetic.rules.tables import Formula, Tabulation
from jacl.core.spec import Spec
from jacl.profiles import litert, operations
from jacl.profiles.facts import QuantizedContraction
from jacl.profiles.table import RuntimeProfile, named


@named("double32")
def double32_stage(layer: QuantizedContraction) -> OutputStage:
    return OutputStage.with_double_rounding(layer.output, layer.multiplier(np.float32), layer.activation, layer.bound)


@named("reciprocal")
def reciprocal_quantizer(output: Spec) -> Quantizer:
    return quantize_by_reciprocal


@named("affine")
def affine_requantization(conversion: Conversion) -> Requantization:
    """Between equal scales only the zero point moves, which is exact in integers."""
    if np.all(conversion.ratio(np.float32) == 1):
        return litert.double_requantization(conversion)
    return AffineRequantization.of(conversion)


@named("q11")
def q11_sum(operands: Operands) -> Rule:
    """ACL computes in float32 if a multiplier does not fit an int16 with 11 fraction bits."""
    if any(abs(real) > 15 for real in operands.sum_multipliers):
        return binary.FloatSum.of(operands)
    return binary.FixedPointSum.q11(operands)


@named("real")
def real_sum(operands: Operands) -> Rule:
    return binary.RealSum.of(operands)


@named("real")
def real_product(operands: Operands) -> Rule:
    return binary.RealOperation.of(operands, "multiply")


@named("q18")
def q18_product(operands: Operands) -> Rule:
    """ACL computes in float32 if a result might not fit an int32 with 18 fraction bits."""
    real = operands.product_multiplier(np.float32)
    if np.float32(real) * 65536 + np.float32(operands.output.zero_point) > 8191:
        return real_product(operands)
    return binary.RescaledProduct.of(operands, Q18Rounding.of(real))


@named("newton")
def newton_quotient(operands: Operands) -> Rule:
    """This is LiteRT's rule without its wrapping shift."""
    return NewtonQuotient.of(operands, wraps=False)


@named("real")
def real_squared_difference(operands: Operands) -> Rule:
    return binary.RealOperation.of(operands, "squared_difference")


@named("real")
def real_prelu(operands: Operands) -> Rule:
    return binary.RealOperation.of(operands, "prelu")


@named("real")
def real_comparable(operand: Spec) -> binary.Comparable:
    return Dequantize(Affine.for_array(operand))


@named("table")
def float_table(job: Tabulation) -> Formula:
    return tables.float32_over_scale


@named("neon")
def neon_table(job: Tabulation) -> Formula:
    return tables.neon_polynomials


@named("segments")
def segment_table(job: Tabulation) -> Formula:
    return tables.interpolated_segments if litert.interpolates(job) else float_table(job)


@named("any")
def plain_hard_swish(x: Spec) -> hard_swish.HardSwish:
    return jax.nn.hard_swish


@named("lanes")
def lane_softmax(logits: Logits) -> Softmax:
    return LaneSoftmax.of(logits)


@named("affine")
def affine_mean(terms: Terms) -> Reduction:
    """A mean over no axes only requantizes."""
    return AxisByAxisMean.of(terms) if terms.axes else litert.double_total(terms)


@named("real")
def real_reduced_product(terms: Terms) -> Reduction:
    return RealProduct(*terms.affines)


@named("real")
def real_resize(resizing: Resizing) -> Interpolation:
    return interpolate_real_values(resizing)


@named("neon")
def neon_cell(cell: CellFormat) -> Cell:
    return Cell.with_neon(cell)


PROFILE = RuntimeProfile(
    "acl",
    [
        operations.CONVOLUTION.by(double32_stage, litert.q15_stage.borrowed),
        operations.CONVOLUTION_IN_INT32.by(litert.double_stage.borrowed),
        operations.FULLY_CONNECTED.by(double32_stage, litert.f64_stage.borrowed),
        operations.FULLY_CONNECTED_IN_INT32.by(litert.f64_stage.borrowed),
        operations.MATMUL.by(double32_stage, litert.q15_stage.borrowed),
        operations.DYNAMIC_RANGE.by(litert.mixed_samples.borrowed),
        operations.QUANTIZE.by(reciprocal_quantizer, reciprocal_quantizer),
        operations.REQUANTIZE.by(affine_requantization, litert.double_requantization.borrowed),
        operations.CONCATENATE.by(litert.real_requantization, litert.real_requantization.borrowed),
        operations.ADD.by(q11_sum, real_sum),
        operations.MULTIPLY.by(q18_product, real_product),
        operations.DIVIDE.by(newton_quotient, newton_quotient),
        operations.SQUARED_DIFFERENCE.by(real_squared_difference, real_squared_difference),
        operations.PRELU.by(real_prelu, litert.double_prelu.borrowed),
        operations.COMPARISON.by(real_comparable, real_comparable),
        operations.EQUALITY.by(real_comparable, real_comparable),
        operations.CLAMP.by(float_table, neon_table),
        operations.LEAKY_RELU.by(float_table, litert.piecewise_linear_table.borrowed),
        operations.HARD_SWISH.by(float_table, float_table.borrowed),
        operations.FLOAT_HARD_SWISH.by(plain_hard_swish),
        operations.LOGISTIC.by(float_table, neon_table),
        operations.ABS.by(float_table, litert.piecewise_linear_table.borrowed),
        operations.RSQRT.by(float_table, segment_table.borrowed),
        operations.SQRT.by(float_table, litert.truncated_table.borrowed),
        operations.FUNCTION.by(float_table, segment_table.borrowed),
        operations.SOFTMAX.by(lane_softmax, litert.segment_softmax.borrowed),
        operations.LOG_SOFTMAX.by(lane_softmax),
        operations.MEAN.by(affine_mean, litert.double_total.borrowed),
        operations.SUM.by(litert.double_total, litert.double_total.borrowed),
        operations.PRODUCT.by(real_reduced_product, litert.q15_product.borrowed),
        operations.RESIZE.by(real_resize, litert.q10_resize.borrowed),
        operations.LSTM.by(neon_cell, litert.sigmoid_cell.borrowed),
    ],
)
