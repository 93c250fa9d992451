"""Layers with float values and quantized weights. Each sample is quantized, and goes through the 8-bit kernels."""

import numpy as np

from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.spec import Spec, quantization_of, require_plain
from jacl.kernels import formats
from jacl.ops.linear.layer_shape import LayerConfig, LayerShape
from jacl.ops.linear.planning import assemble
from jacl.ops.linear.weighted import WeightedPlan
from jacl.profiles import operations, profile_named
from jacl.profiles.facts import DynamicRangeContraction


def plan_dynamic_range(layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig) -> WeightedPlan:
    """Plan a layer whose `x` is float32. A sample is an image, or a row of a matrix."""
    quantization = quantization_of(layer.names[1], w)
    require(x.dtype == dtypes.FLOAT32, layer.names[0], x, "beside quantized weights it must be float32 or quantized")
    is_symmetric = w.dtype == dtypes.INT8 and not np.any(quantization.zero_point)
    require(is_symmetric, layer.names[1], w, "weights for float values must be int8 with zero point 0")
    if bias is not None:
        require_plain("bias", bias, [dtypes.FLOAT32])
    require(config.output is None, "output", config.output, "floats in give floats out: quantize the result")
    window, is_ungrouped = layer.window, layer.groups == 1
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
    problem = layer.problem(
        formats.DynamicRange(x.dtype, rule), formats.Integers(w.dtype), w, activation=config.activation
    )
    return assemble(layer, problem, x, Spec(layer.output_shape, x.dtype), lambda weights, bias: {"scales": scales})
