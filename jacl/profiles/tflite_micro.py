"""The profile "tflite-micro": its reference kernels, without a vendor's optimized ones.

Two defects are not followed: its int16 comparisons, and its reading of the int32 bias of a 16x8 depthwise or transposed
convolution as int64.
"""

import numpy as np

from jacl.arithmetic.rules import tables
from jacl.arithmetic.rules.lstm import Cell, CellFormat
from jacl.arithmetic.rules.softmax import Logits, SegmentSoftmax, Softmax
from jacl.arithmetic.rules.tables import Formula, Tabulation
from jacl.profiles import litert, operations
from jacl.profiles.table import RuntimeProfile, named


@named("gemmlowp")
def gemmlowp_table(job: Tabulation) -> Formula:
    """The kernel exists only for the output that fills the dtype with the function's range."""
    return tables.gemmlowp_in_32_bits if job.has_natural_output else litert.float_table(job)


@named("segments")
def segment_softmax(logits: Logits) -> Softmax:
    return SegmentSoftmax.of(logits, np.float32)


@named("sigmoid")
def int8_cell(cell: CellFormat) -> Cell:
    """tflite-micro has no peephole, layer norm, projection or coupled gate, so such a layer takes LiteRT's rule."""
    return Cell.with_sigmoid_table(cell) if cell.is_plain else litert.gemmlowp_cell(cell)


PROFILE = RuntimeProfile(
    "tflite-micro",
    [
        operations.CONVOLUTION.by(litert.double_stage, litert.q15_stage),
        operations.CONVOLUTION_IN_INT32.by(litert.double_stage),
        operations.FULLY_CONNECTED.by(litert.double_stage, litert.q15_stage),
        operations.FULLY_CONNECTED_IN_INT32.by(litert.double_stage),
        operations.MATMUL.by(litert.double_stage, litert.q15_stage),
        operations.DYNAMIC_RANGE.by(litert.mixed_samples.borrowed),
        operations.QUANTIZE.by(litert.dividing_quantizer, litert.dividing_quantizer),
        operations.REQUANTIZE.by(litert.double_requantization, litert.double_requantization),
        operations.CONCATENATE.by(litert.biased_requantization.borrowed, litert.real_requantization.borrowed),
        operations.ADD.by(litert.shifted_sum, litert.shifted_sum),
        operations.MULTIPLY.by(litert.double_product, litert.double_product),
        operations.DIVIDE.by(litert.wrapping_quotient, litert.wrapping_quotient.borrowed),
        operations.SQUARED_DIFFERENCE.by(litert.shifted_squared_difference, litert.shifted_squared_difference),
        operations.PRELU.by(litert.double_prelu, litert.double_prelu),
        operations.COMPARISON.by(litert.shifted_comparable, litert.stored_comparable.borrowed),
        operations.EQUALITY.by(litert.shifted_comparable, litert.shifted_comparable.borrowed),
        operations.CLAMP.by(litert.piecewise_linear_table, litert.piecewise_linear_table),
        operations.LEAKY_RELU.by(litert.piecewise_linear_table, litert.piecewise_linear_table),
        operations.HARD_SWISH.by(litert.hard_swish_table, litert.float_table.borrowed),
        operations.FLOAT_HARD_SWISH.by(litert.divided_hard_swish),
        operations.LOGISTIC.by(gemmlowp_table, litert.sigmoid_table),
        operations.ABS.by(litert.piecewise_linear_table, litert.piecewise_linear_table),
        operations.RSQRT.by(litert.rsqrt_table, litert.rsqrt_table),
        operations.SQRT.by(litert.truncated_table.borrowed, litert.truncated_table.borrowed),
        operations.FUNCTION.by(litert.float_table, litert.segment_table.borrowed),
        operations.SOFTMAX.by(litert.gemmlowp_softmax, segment_softmax),
        operations.LOG_SOFTMAX.by(litert.gemmlowp_softmax),
        operations.MEAN.by(litert.double_total, litert.double_total),
        operations.SUM.by(litert.double_total, litert.double_total),
        operations.PRODUCT.by(litert.q15_product.borrowed, litert.q15_product.borrowed),
        operations.RESIZE.by(litert.q10_resize, litert.q10_resize.borrowed),
        operations.LSTM.by(int8_cell, litert.sigmoid_cell),
    ],
)
