"""Layers with float values and quantized weights. Each sample is quantized, and goes through the 8-bit kernels."""

import jax
import numpy as np

from jacl.arithmetic.arrays import Operand
from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.plan import compiled
from jacl.core.spec import Spec, quantization_of, require_plain
from jacl.kernels.problems import DynamicRangeConvolution, DynamicRangeWeights, IntegerWeights, ZeroPoints
from jacl.ops.linear.layer import Layer, LayerConfig
from jacl.ops.linear.weighted import WeightedPlan, concrete
from jacl.profiles import operations, profile_named
from jacl.profiles.facts import DynamicRangeContraction


def plan_dynamic_range(layer: Layer, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig) -> WeightedPlan:
    """Plan a layer whose `x` is float32. A sample is an image, or a row of a matrix."""
    quantization = quantization_of(layer.names[1], w)
    require(x.dtype == dtypes.FLOAT32, layer.names[0], x, "beside quantized weights it must be float32 or quantized")
    is_symmetric = w.dtype == dtypes.INT8 and not np.any(quantization.zero_point)
    require(is_symmetric, layer.names[1], w, "weights for float values must be int8 with zero point 0")
    if bias is not None:
        require_plain("bias", bias, [dtypes.FLOAT32])
    require(config.output is None, "output", config.output, "floats in give floats out: quantize the result")
    window, is_ungrouped = layer.convolution.window, layer.convolution.groups == 1
    facts = DynamicRangeContraction(
        dtype=x.dtype,
        is_convolution=layer.kind == "convolution",
        is_depthwise=layer.is_depthwise_operator,
        is_pointwise=window.taps == 1 and window.stride == (1, 1) and not window.is_padded and is_ungrouped,
        has_channel_scales=layer.transposition is not None or bool(np.ptp(quantization.scale)),
        asymmetric_inputs=getattr(config, "asymmetric_inputs", False),
        transposition=layer.transposition,
    )
    rule = profile_named(config.profile).rule(operations.DYNAMIC_RANGE, facts)
    scales = np.asarray(quantization.scale, np.float32)
    problem = DynamicRangeConvolution(**vars(layer.convolution), quantizer=rule, activation=config.activation)

    def pack(weights: Operand, bias: Operand | None) -> DynamicRangeWeights:
        return _pack(layer, *concrete(weights, bias), scales)

    compute, apply = (compiled(function, layer=layer, problem=problem) for function in (_contract, _apply))
    output = Spec(layer.output_shape, x.dtype)
    return WeightedPlan(output, compute, (scales,), layer.task(problem, x), pack=pack, apply=apply)


def _pack(layer: Layer, w: Operand, bias: Operand | None, scales: Operand) -> DynamicRangeWeights:
    ohwi, zeros = layer.to_ohwi(w), ZeroPoints.of(0, 0, dtypes.INT8)
    integers = IntegerWeights.pack(ohwi, None, zeros, None, dtypes.INT8, layer.convolution.depthwise)
    return DynamicRangeWeights(integers, scales, bias)


def _contract(
    x: jax.Array, w: Operand, bias: Operand | None, scales: Operand, *, layer: Layer, problem: DynamicRangeConvolution
) -> jax.Array:
    return layer.run(problem, x, _pack(layer, w, bias, scales))


def _apply(x: jax.Array, packed: DynamicRangeWeights, *, layer: Layer, problem: DynamicRangeConvolution) -> jax.Array:
    return layer.run(problem, x, packed)
