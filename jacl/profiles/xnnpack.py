"""The profile "xnnpack": LiteRT's default kernels on x86-64.

The XNNPACK delegate runs the layers that it takes, and LiteRT's own optimized kernels run those that it declines. The
`takes_` functions hold the delegate's conditions that a call of an operator shows. Those that only a file shows are
in `formats/tflite/runtimes/xnnpack.py`.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from jacl.arithmetic.arrays import Reals
from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules import binary, dynamic_range, hard_swish, tables
from jacl.arithmetic.rules.affine import Quantizer, quantize_by_reciprocal
from jacl.arithmetic.rules.binary import Operands
from jacl.arithmetic.rules.dynamic_range import SampleQuantizer
from jacl.arithmetic.rules.interpolation import FixedPointBlend, Interpolation, Resizing
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.reduction import BiasedTotal, Reduction, Terms
from jacl.arithmetic.rules.requantize import Conversion, Requantization, RescaledRequantization
from jacl.arithmetic.rules.rescale import Float32Rounding, Q8Rounding
from jacl.arithmetic.rules.sampling import Axis
from jacl.arithmetic.rules.tables import Formula, Tabulation
from jacl.core import dtypes
from jacl.core.spec import Spec, quantization_of
from jacl.profiles import litert_optimized, operations
from jacl.profiles.facts import DynamicRangeContraction, QuantizedContraction
from jacl.profiles.table import Facts, NamedRule, Operation, Row, RuntimeProfile, named

_Facts = TypeVar("_Facts", bound=Facts)
_Rule = TypeVar("_Rule")
Q11_BLEND = functools.partial(FixedPointBlend, bits=11, ties_away=False)


def takes_convolution(layer: QuantizedContraction | DynamicRangeContraction) -> bool:
    """XNNPACK declines a "same" transposed convolution whose kernel is smaller than its stride."""
    return layer.transposition is None or not layer.transposition.has_gaps


def takes_fully_connected(layer: QuantizedContraction) -> bool:
    """XNNPACK declines int8 weights with a zero point."""
    return layer.w.dtype != dtypes.INT8 or not np.any(layer.weight_quantization.zero_point)


def takes_matmul(layer: QuantizedContraction) -> bool:
    """XNNPACK declines a second operand with a zero point."""
    return not np.any(layer.weight_quantization.zero_point)


def takes_dynamic_range(layer: DynamicRangeContraction) -> bool:
    """XNNPACK has no depthwise dynamic-range kernel."""
    return takes_convolution(layer) and not layer.is_depthwise


def takes_quantization(output: Spec) -> bool:
    """XNNPACK declines per-channel scales."""
    return quantization_of("output", output).axis is None


def takes_requantization(conversion: Conversion) -> bool:
    """XNNPACK declines a change of dtype, per-channel scales and extreme ratios of scales."""
    ratio = conversion.ratio(np.float32)
    return conversion.x.dtype == conversion.output.dtype and ratio.ndim == 0 and bool(2**-8 <= ratio <= 2**7)


def takes_sum_ratio(ratio: Reals) -> bool:
    """Tell whether XNNPACK adds an operand whose scale is `ratio` times the result's."""
    return bool(2**-10 <= ratio < 2**8)


def takes_product_ratio(ratio: Reals) -> bool:
    """Tell whether XNNPACK multiplies operands, the product of whose scales is `ratio` times the result's."""
    return bool(2**-16 <= ratio < 2**8)


def takes_sum(operands: Operands) -> bool:
    return all(takes_sum_ratio(abs(real)) for real in operands.sum_multipliers)


def takes_product(operands: Operands) -> bool:
    return takes_product_ratio(operands.product_multiplier(np.float32))


def takes_leaky_relu(job: Tabulation) -> bool:
    """XNNPACK declines slopes that do not fit an int16 with 8 fraction bits."""
    upper, lower = tables.leaky_relu_slopes(job)
    return bool(2**-8 <= upper <= 2**7 and abs(lower) >= 2**-8 and -127.99609375 <= lower <= 2**7)


def takes_function(job: Tabulation) -> bool:
    """Of the functions without an operation of their own, XNNPACK has these two."""
    return job.function.name in ("elu", "square")


def takes_resize(resizing: Resizing) -> bool:
    """XNNPACK declines integers that are not quantized."""
    return resizing.x.quantization is not None


@named("f32")
def f32_stage(layer: QuantizedContraction) -> OutputStage:
    return layer.stage(Float32Rounding.of(layer.multiplier(np.float32)))


@named("asymmetric")
def asymmetric_samples(layer: DynamicRangeContraction) -> SampleQuantizer:
    """XNNPACK runs a pointwise convolution as a matrix product, and so quantizes it cell by cell."""
    is_product = not layer.is_convolution or (layer.is_pointwise and layer.transposition is None)
    return SampleQuantizer(dynamic_range.asymmetric_in_float32, by_cell=is_product)


@named("reciprocal")
def reciprocal_quantizer(output: Spec) -> Quantizer:
    return quantize_by_reciprocal


@named("q8")
def q8_requantization(conversion: Conversion) -> Requantization:
    return RescaledRequantization.of(conversion, Q8Rounding.of(conversion.ratio(np.float32)))


@named("q20")
def q20_sum(operands: Operands) -> Rule:
    return binary.FixedPointSum.q20(operands)


@named("f32")
def f32_product(operands: Operands) -> Rule:
    return binary.RescaledProduct.of(operands, Float32Rounding.of(operands.product_multiplier(np.float32)))


@named("q8")
def leaky_relu_table(job: Tabulation) -> Formula:
    return tables.leaky_relu_in_q8


@named("biased")
def biased_table(job: Tabulation) -> Formula:
    return tables.float32_biased


@named("fused")
def fused_hard_swish(x: Spec) -> hard_swish.HardSwish:
    return hard_swish.with_fused_gate


@named("biased")
def biased_total(terms: Terms) -> Reduction:
    return BiasedTotal.of(terms)


@named("q11")
def q11_resize(resizing: Resizing) -> Interpolation:
    return Interpolation.of(resizing, Axis.in_q11, Q11_BLEND)


def delegate(
    name: str,
    declined: RuntimeProfile,
    layer: NamedRule[QuantizedContraction, OutputStage],
    product: NamedRule[Operands, Rule],
    table: NamedRule[Tabulation, Formula],
    total: NamedRule[Terms, Reduction],
    resize: NamedRule[Resizing, Interpolation],
) -> RuntimeProfile:
    """Return XNNPACK in front of LiteRT's own kernels. The given rules depend on the processor."""

    def row(
        operation: Operation[_Facts, _Rule],
        rule: NamedRule[_Facts, _Rule],
        takes: Callable[[_Facts], bool] = lambda facts: True,
    ) -> Row:
        key = operation.name, operation.bits[0]  # XNNPACK has no 16-bit kernels.
        return {key: NamedRule(rule.name, lambda facts: (rule if takes(facts) else declined.rules[key])(facts))}

    rows = [
        declined.rules,
        row(operations.CONVOLUTION, layer, takes_convolution),
        row(operations.FULLY_CONNECTED, layer, takes_fully_connected),
        row(operations.MATMUL, f32_stage, takes_matmul),
        row(operations.DYNAMIC_RANGE, asymmetric_samples, takes_dynamic_range),
        row(operations.QUANTIZE, reciprocal_quantizer, takes_quantization),
        row(operations.REQUANTIZE, q8_requantization, takes_requantization),
        row(operations.ADD, q20_sum, takes_sum),
        row(operations.MULTIPLY, product, takes_product),
        row(operations.LEAKY_RELU, leaky_relu_table, takes_leaky_relu),
        row(operations.LOGISTIC, table),
        row(operations.FUNCTION, dataclasses.replace(table, name=f"table or {table.name}"), takes_function),
        row(operations.FLOAT_HARD_SWISH, fused_hard_swish),
        row(operations.MEAN, total),
        row(operations.SUM, total),
        row(operations.RESIZE, resize, takes_resize),
    ]
    return RuntimeProfile(name, rows, float_sums_start_from_bias=True, softmax_reads_output=True)


PROFILE = delegate("xnnpack", litert_optimized.PROFILE, f32_stage, f32_product, biased_table, biased_total, q11_resize)
