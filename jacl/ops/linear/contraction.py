"""Checks a layer's dtypes and quantization, and plans the arithmetic that they call for.

That is float, dynamic-range, fixed-point, 8-bit, 16x8 or 16x16.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.arrays import as_int32
from jacl.arithmetic.rules.elementwise import Plain
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.rescale import Wrapped
from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.plan import compiled
from jacl.core.quantization import FixedPoint
from jacl.core.spec import Spec, output_spec, per_tensor, quantization_of, require_plain, require_symmetric
from jacl.kernels import formats
from jacl.kernels.parameters import offset_of
from jacl.ops.linear.dynamic_range import plan_dynamic_range
from jacl.ops.linear.layer_shape import LayerConfig, LayerShape
from jacl.ops.linear.planning import assemble, contract
from jacl.ops.linear.weighted import WeightedPlan
from jacl.profiles import operations, profile_named
from jacl.profiles.facts import QuantizedContraction

_OPERATIONS = {
    "convolution": operations.CONVOLUTION,
    "fully_connected": operations.FULLY_CONNECTED,
    "matmul": operations.MATMUL,
}
_INT32_OPERATIONS = {
    "convolution": operations.CONVOLUTION_IN_INT32,
    "fully_connected": operations.FULLY_CONNECTED_IN_INT32,
}


def plan_layer(layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig) -> WeightedPlan:
    """Check the operands' types against each other, and plan the arithmetic that they call for."""
    require(0 not in w.shape, layer.names[1], w, "it must not be empty")
    outputs = layer.weights(w.shape).shape[0]
    if bias is not None:
        require(bias.shape == (outputs,), "bias", bias, f"it must have one value for each of {outputs} outputs")
    accumulator, is_wide = getattr(config, "accumulator", None), x.quantization is not None and x.dtype == dtypes.INT16
    allowed = (dtypes.INT32, dtypes.INT64) if is_wide and not isinstance(x.quantization, FixedPoint) else ()
    is_allowed = accumulator is None or accumulator in allowed
    require(is_allowed, "accumulator", accumulator, "only int16 values have a choice, of int32 or int64")
    if x.quantization is None and w.quantization is None:
        return plan_float(layer, x, w, bias, config)
    method = layer.method
    require(method not in ("winograd", "fft"), "method", method, "it would not be exact on quantized values")
    if isinstance(x.quantization, FixedPoint):
        return _plan_fixed_point(layer, x, w, bias, config)
    output_axis = layer.weight_layout.index("O") - w.ndim
    rule = f"its scales must run along the outputs, axis {output_axis}"
    require(quantization_of(layer.names[1], w).axis in (None, output_axis), layer.names[1], w, rule)
    return (plan_dynamic_range if x.quantization is None else _plan_quantized)(layer, x, w, bias, config)


def plan_float(
    layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig, keeps_float32: bool = False
) -> WeightedPlan:
    require_plain(layer.names[1], w, [x.dtype])
    if bias is not None:
        require_plain("bias", bias, list(dict.fromkeys([x.dtype, dtypes.accumulator(x.dtype)])))
    require(config.output is None, "output", config.output, "floats in give floats out: quantize the result")
    bias_first = profile_named(config.profile).float_sums_start_from_bias
    fields = {"precision": config.precision, "activation": config.activation, "bias_first": bias_first}
    problem = layer.problem(formats.Floats(x.dtype), formats.Floats(w.dtype), w, keeps_float32=keeps_float32, **fields)
    return assemble(layer, problem, x, Spec(layer.output_shape, problem.float_dtype))


def _plan_fixed_point(layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig) -> WeightedPlan:
    assert isinstance(x.quantization, FixedPoint)
    rule = f"it must be {x.dtype} with {x.quantization}, like {layer.names[0]}"
    for name, operand in ((layer.names[1], w), ("bias", bias)):
        require(operand is None or operand[1:] == x[1:], name, operand, rule)
    require(config.output in (None, x.quantization), "output", config.output, f"the result keeps {x.quantization}")
    output = x._replace(shape=layer.output_shape)
    format = formats.FixedPoint(x.dtype, x.quantization.position)
    epilogue = (Clamped.to(output, Plain(), config.activation),)
    return assemble(layer, layer.problem(format, format, w), x, output, lambda weights, bias: {"epilogue": epilogue})


def _plan_quantized(layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig) -> WeightedPlan:
    x_quantization, w_quantization = per_tensor(layer.names[0], x), quantization_of(layer.names[1], w)
    wide = x.dtype == dtypes.INT16
    both_wide = wide and w.dtype == dtypes.INT16 and layer.kind != "convolution"
    require(w.dtype in dtypes.BYTES or both_wide, layer.names[1], w, "quantized weights must be int8 or uint8")
    if bias is not None:
        require_plain("bias", bias, [dtypes.INT32, dtypes.INT64] if wide else [dtypes.INT32])
    if wide:
        _check_wide(layer, x, w, config)
    problem = layer.problem(formats.Integers(x.dtype), formats.Integers(w.dtype), w)
    zeros = {
        "x_zero_point": as_int32(x_quantization.zero_point),
        "offset": offset_of(w_quantization.zero_point, w.dtype),
    }
    if config.output is None:
        require(config.activation is None, "activation", config.activation, "accumulators take none: set output")
        accumulators = Spec(layer.output_shape, dtypes.INT64 if wide else dtypes.INT32)
        return assemble(layer, problem, x, accumulators, lambda weights, bias: zeros)

    output = output_spec(layer.output_shape, x.dtype, config.output)
    wraps = getattr(config, "accumulator", None) == "int32" and not both_wide
    operation = (_INT32_OPERATIONS if wraps else _OPERATIONS)["matmul" if both_wide else layer.kind]
    geometry = layer.window, problem.outputs, layer.groups, layer.is_depthwise_operator

    def fields(weights: Any, bias_values: Any) -> dict[str, Any]:
        bound = None if wide else _bound(layer, x, w, bias, weights, bias_values)
        facts = QuantizedContraction(x, w, output, config.activation, bound, layer.transposition, *geometry)
        stage = profile_named(config.profile).rule(operation, facts)
        stage = dataclasses.replace(stage, rescale=Wrapped(stage.rescale)) if wraps else stage
        return zeros | {"epilogue": (stage if weights is None else stage.without_idle_bounds(),)}

    return assemble(layer, problem, x, output, fields)


def _check_wide(layer: LayerShape, x: Spec, w: Spec, config: LayerConfig) -> None:
    require_symmetric(layer.names[0], x)
    is_symmetric = w.dtype != dtypes.INT16 or not np.any(quantization_of(layer.names[1], w).zero_point)
    require(is_symmetric, layer.names[1], w, "int16 values must have zero point 0")
    depth, most = layer.weights(w.shape).depth, 2**31 // (255 * min(_reach(w), 255))
    require(depth < most, "the number of terms in a sum", depth, f"16-bit layers allow fewer than {most}")
    rule = "the accumulators of int16 values are int64: set output, or turn x64 on"
    require(config.output is not None or jax.enable_x64.value, "output", None, rule)


def _reach(spec: Spec) -> int:
    """Return the largest distance that a stored value can have from its zero point."""
    low, high = dtypes.limits(spec.dtype)
    zero_point = quantization_of("spec", spec).zero_point
    return int(max(np.max(zero_point - low), np.max(high - zero_point)))


def _bound(
    layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, weights: np.ndarray | jax.Array | None, bias_values: Any
) -> int | np.ndarray | None:
    """Prove a limit on `abs(accumulator)`: from the values if they are known, or from the shapes."""
    if not isinstance(weights, np.ndarray):
        return layer.weights(w.shape).depth * _reach(x) * _reach(w) if bias is None else None
    zero_point = np.reshape(quantization_of("w", w).zero_point, (-1, 1, 1, 1)).astype(np.int16)
    sums = np.abs(layer.weights(w.shape).unpack(weights) - zero_point).sum((1, 2, 3), dtype=np.int64)
    return sums * _reach(x) + (0 if bias_values is None else np.abs(bias_values.astype(np.int64)))


def integer_product(layer: LayerShape, x: Spec, w: Spec) -> Callable[..., jax.Array]:
    """Return the jitted `(x, w, bias, fields of Parameters)` of an 8-bit layer, for plain arrays."""
    problem = layer.problem(formats.Integers(x.dtype), formats.Integers(w.dtype), w._replace(shape=w.shape[-2:]))
    return compiled(contract, layer=layer, problem=problem)
