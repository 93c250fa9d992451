"""LiteRT's own optimized kernels on x86-64, which run the layers that XNNPACK declines. Users cannot select them alone.

Their SIMD loops round ties up, and the scalar loops that follow those round them away from zero.
"""

import math
from typing import Any

import numpy as np

from jacl.arithmetic.parameters import InVectors, Rule, in_whole_vectors
from jacl.arithmetic.rules import binary, tables
from jacl.arithmetic.rules.affine import Quantizer, quantize_by_division, quantize_in_vectors
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.reduction import Reduction, RescaledTotal, ScaledTotal, Terms
from jacl.arithmetic.rules.requantize import Conversion, Requantization, RescaledRequantization
from jacl.arithmetic.rules.rescale import TiesByPosition
from jacl.arithmetic.rules.softmax import Logits, OrderedLogSoftmax, OrderedSoftmax, ScaledOrderedSoftmax, Softmax
from jacl.arithmetic.rules.tables import Formula, Tabulation
from jacl.arithmetic.rules.vector_sum import vector_sum
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.core.spec import Spec, quantization_of
from jacl.profiles import litert, operations
from jacl.profiles.facts import QuantizedContraction, Transposition
from jacl.profiles.table import RuntimeProfile, named


def uses_gemm(layer: QuantizedContraction) -> bool:
    """Tell the layers that go to the matrix library, ruy."""
    return layer.transposition is None and layer.groups == 1 and not layer.is_depthwise


@named("double up")
def simd_stage(layer: QuantizedContraction) -> OutputStage:
    """Grouped convolutions and uint8 depthwise ones keep the reference kernels' rounding."""
    is_vector = _in_vectors(layer)
    if isinstance(is_vector, np.ndarray) and not is_vector.any():
        return litert.double_stage(layer)
    real = layer.multiplier(np.float64)
    return layer.stage(TiesByPosition.of(real, is_vector))


def _in_vectors(layer: QuantizedContraction) -> np.ndarray | InVectors:
    """Tell which of a layer's results a SIMD loop rescales."""
    channels, transposition, is_unsigned = layer.channels, layer.transposition, layer.dtype == dtypes.UINT8
    if transposition is None:
        by_channel = layer.is_depthwise and not is_unsigned
        return in_whole_vectors(channels, lanes=8) if by_channel else np.asarray(uses_gemm(layer))
    channels //= transposition.phases
    if not is_unsigned:
        return np.tile(in_whole_vectors(channels, lanes=8), transposition.phases)
    if math.prod(transposition.size) * channels % 16 == 0:
        return np.asarray(True)
    return _InVectorsByPhase((*layer.window.output, layer.channels), 16, transposition)


@pytree
class _InVectorsByPhase(InVectors):
    """For the uint8 transposed kernel, which takes an image as one row. `shape` is that of the plain convolution."""

    transposition: Transposition = static()

    def mask(self, module: Any) -> Any:
        (down, across), (top, left) = self.transposition.stride, self.transposition.start
        (height, width), channels = self.transposition.size, self.shape[2] // self.transposition.phases
        row, column, phase_row, phase_column, channel = module.indices(
            (*self.shape[:2], down, across, channels), np.int32, sparse=True
        )
        cell = (row * down + phase_row - top) * width + column * across + phase_column - left
        size = height * width * channels
        return (cell * channels + channel < size - size % self.lanes).astype(np.int8).reshape(self.shape)


@named("reciprocal or divide")
def simd_quantizer(output: Spec) -> Quantizer:
    """The reference kernel divides if there is a scale for each channel."""
    if quantization_of("output", output).axis is not None:
        return quantize_by_division
    return quantize_in_vectors


@named("double up")
def simd_requantization(conversion: Conversion) -> Requantization:
    """Ties go up in whole groups of 16 values. From a ratio of 0.5 up, no shift rounds."""
    real = conversion.ratio(np.float64)
    if conversion.output.dtype in dtypes.BYTES and real.ndim == 0 and real < 0.5:
        is_vector = InVectors.of(conversion.x.shape, lanes=16)
        return RescaledRequantization.of(conversion, TiesByPosition.of(real, is_vector))
    return litert.double_requantization(conversion)


@named("shifted in vectors")
def simd_sum(operands: binary.Operands) -> Rule:
    """Differences keep the reference kernels' rounding."""
    return litert.shifted_sum(operands) if operands.factor < 0 else vector_sum(operands)


@named("double or stored")
def simd_mean(terms: Terms) -> Reduction:
    """A global average pool of 8-bit images has a kernel of its own."""
    if (terms.x.ndim, terms.output.ndim, sorted(terms.axes)) != (4, 4, [1, 2]):
        return litert.double_total(terms)
    return RescaledTotal.of_stored_values(terms, InVectors.of((1, terms.x.shape[3]), lanes=16))


@named("sigmoid or gemmlowp")
def int16_logistic_table(job: Tabulation) -> Formula:
    """The kernel uses gemmlowp for inputs that a shift brings to Q3.12."""
    if job.has_natural_output and job.q12_shift is not None:
        return tables.gemmlowp_in_16_bits
    return litert.sigmoid_table(job)


@named("ordered")
def ordered_softmax(logits: Logits) -> Softmax:
    return OrderedSoftmax.of(logits) if logits.output_scale is None else ScaledOrderedSoftmax.of(logits)


@named("ordered")
def ordered_log_softmax(logits: Logits) -> Softmax:
    return OrderedLogSoftmax.of(logits)


@named("scaled")
def scaled_total(terms: Terms) -> Reduction:
    return ScaledTotal.of(terms)


PROFILE = RuntimeProfile(
    "xnnpack/declined",
    [
        litert.PROFILE.rules,
        operations.CONVOLUTION.by(simd_stage, litert.q15_stage),
        operations.CONVOLUTION_IN_INT32.by(simd_stage),
        operations.FULLY_CONNECTED.by(simd_stage, litert.f64_stage),
        operations.FULLY_CONNECTED_IN_INT32.by(simd_stage),
        operations.QUANTIZE.by(simd_quantizer, simd_quantizer),
        operations.REQUANTIZE.by(simd_requantization, litert.double_requantization),
        operations.CONCATENATE.by(litert.biased_requantization, litert.real_requantization.borrowed),
        operations.ADD.by(simd_sum, simd_sum),
        operations.MEAN.by(simd_mean, litert.double_total),
        operations.SQUARED_DIFFERENCE.by(litert.shifted_squared_difference, litert.shifted_squared_difference.borrowed),
        operations.HARD_SWISH.by(litert.hard_swish_table, litert.float_table.borrowed),
        operations.LOGISTIC.by(litert.float_table, int16_logistic_table),
        operations.SOFTMAX.by(ordered_softmax, litert.segment_softmax),
        operations.LOG_SOFTMAX.by(ordered_log_softmax),
        operations.SUM.by(scaled_total, scaled_total),
        operations.LSTM.by(litert.gemmlowp_cell, litert.sigmoid_cell.borrowed),
    ],
    softmax_reads_output=True,
)
