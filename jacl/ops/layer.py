"""The planning that convolutions, fully connected layers and matrix products share.

An operator describes its geometry. This module checks dtypes and quantization, picks the arithmetic
(float, fixed point, 8-bit or 16x8), and connects the user's layouts to the kernels' NHWC and OHWI.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.profiles import PROFILES
from jacl.arithmetic.stage import OutputStage, stored_range
from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.plan import compiled
from jacl.core.quantization import FixedPoint
from jacl.core.spec import Spec, output_spec, per_tensor, quantization_of, require_plain, require_real
from jacl.core.window import ImageLayout, Window
from jacl.kernels.dispatch import dispatch
from jacl.kernels.problems import (
    Convolution,
    FixedPointConvolution,
    FloatConvolution,
    IntegerConvolution,
    IntegerWeights,
    PlainWeights,
    WideConvolution,
    WideWeights,
    ZeroPoints,
)
from jacl.ops.weighted import WeightedPlan


@dataclasses.dataclass(frozen=True)
class RowLayout:
    """Presents `[..., depth]` to kernels as images one cell wide. The first axis stays the batch."""

    leading: tuple[int, ...]

    @property
    def window(self) -> Window:
        return Window(output=(math.prod(self.leading[1:]), 1))

    def to_kernel(self, x: Any) -> Any:
        return x.reshape(*(self.leading[:1] or (1,)), *self.window.output, x.shape[-1])

    def to_user(self, y: Any) -> Any:
        return y.reshape(*self.leading, y.shape[-1])


@dataclasses.dataclass(frozen=True)
class Layer:
    """A contraction's geometry. `weight_layout` names the axes of `w` with letters from OHWI."""

    kind: str
    convolution: Convolution
    layout: ImageLayout | RowLayout
    weight_layout: str
    output_shape: tuple[int, ...]
    names: tuple[str, str] = ("x", "w")

    def to_ohwi(self, w: Any) -> Any:
        order = [self.weight_layout.index(axis) for axis in "OHWI" if axis in self.weight_layout]
        return w.transpose(order).reshape(ohwi_shape(w.shape, self.weight_layout))

    def run(self, problem: Convolution, x: jax.Array, packed: Any) -> jax.Array:
        return self.layout.to_user(dispatch(problem, self.layout.to_kernel(x), packed))


def ohwi_shape(shape: tuple[int, ...], layout: str) -> tuple[int, ...]:
    """Return the OHWI shape of weights in `layout`. An axis that the layout lacks has length 1."""
    return tuple(shape[layout.index(axis)] if axis in layout else 1 for axis in "OHWI")


def plan_layer(layer: Layer, x: Spec, w: Spec, bias: Spec | None, config: Any) -> WeightedPlan:
    """Check the operands' types against each other, and plan the arithmetic that they call for."""
    require_real(layer.names[0], x)
    require(0 not in w.shape, layer.names[1], w, "it must not be empty")
    outputs = ohwi_shape(w.shape, layer.weight_layout)[0]
    if bias is not None:
        require(bias.shape == (outputs,), "bias", bias, f"it must have one value for each of {outputs} outputs")
    if x.quantization is None:
        return _plan_float(layer, x, w, bias, config)
    if isinstance(x.quantization, FixedPoint):
        return _plan_fixed_point(layer, x, w, bias, config)
    return _plan_quantized(layer, x, w, bias, config)


def _plan_float(layer: Layer, x: Spec, w: Spec, bias: Spec | None, config: Any) -> WeightedPlan:
    require_plain(layer.names[1], w, [x.dtype])
    if bias is not None:
        require_plain("bias", bias, list(dict.fromkeys([x.dtype, dtypes.accumulator(x.dtype)])))
    require(config.output is None, "output", config.output, "floats in give floats out: quantize the result")
    problem = FloatConvolution(**vars(layer.convolution), precision=config.precision, activation=config.activation)
    return _plan(layer, problem, Spec(layer.output_shape, x.dtype))


def _plan_fixed_point(layer: Layer, x: Spec, w: Spec, bias: Spec | None, config: Any) -> WeightedPlan:
    assert isinstance(x.quantization, FixedPoint)
    rule = f"it must be {x.dtype} with {x.quantization}, like {layer.names[0]}"
    for name, operand in ((layer.names[1], w), ("bias", bias)):
        require(operand is None or operand[1:] == x[1:], name, operand, rule)
    require(config.output in (None, x.quantization), "output", config.output, f"the result keeps {x.quantization}")
    output = x._replace(shape=layer.output_shape)
    low, high = map(int, stored_range(output, config.activation))
    problem = FixedPointConvolution(**vars(layer.convolution), position=x.quantization.position, bounds=(low, high))
    return _plan(layer, problem, output)


def _plan_quantized(layer: Layer, x: Spec, w: Spec, bias: Spec | None, config: Any) -> WeightedPlan:
    x_quantization, w_quantization = per_tensor(layer.names[0], x), quantization_of(layer.names[1], w)
    require(w.dtype in dtypes.BYTES, layer.names[1], w, "quantized weights must be int8 or uint8")
    output_axis = layer.weight_layout.index("O") - w.ndim
    rule = f"its scales must run along the outputs, axis {output_axis}"
    require(w_quantization.axis in (None, output_axis), layer.names[1], w, rule)
    wide = x.dtype == dtypes.INT16
    if bias is not None:
        require_plain("bias", bias, [dtypes.INT32, dtypes.INT64] if wide else [dtypes.INT32])
    if wide:
        _check_wide(layer, x, w, config)
    problem = (WideConvolution if wide else IntegerConvolution)(**vars(layer.convolution))
    zeros = ZeroPoints.of(x_quantization.zero_point, w_quantization.zero_point, w.dtype)
    if config.output is None:
        require(config.activation is None, "activation", config.activation, "accumulators take none: set output")
        accumulators = Spec(layer.output_shape, dtypes.INT64 if wide else dtypes.INT32)
        return _plan(layer, problem, accumulators, x.dtype, lambda weights, bias: (zeros, None))

    output = output_spec(layer.output_shape, x.dtype, config.output)
    rules = PROFILES[config.profile]
    rounding = (rules.wide if wide else rules.narrow)[layer.kind]
    real = rounding.derive(x_quantization.scale, w_quantization.scale, config.output.scale)

    def operands(weights: Any, bias_values: Any) -> tuple[Any, ...]:
        bound = None if wide else _bound(layer, x, w, bias, weights, bias_values)
        return zeros, OutputStage.to(output, rounding.rounding, real, config.activation, bound)

    return _plan(layer, problem, output, x.dtype, operands)


def _check_wide(layer: Layer, x: Spec, w: Spec, config: Any) -> None:
    require(per_tensor("x", x).zero_point == 0, layer.names[0], x, "int16 values must have zero point 0")
    depth, most = _depth(layer, w), 2**31 // (255 * _reach(w))
    require(depth < most, "the number of terms in a sum", depth, f"16-bit layers allow fewer than {most}")
    rule = "the accumulators of int16 values are int64: set output, or turn x64 on"
    require(config.output is not None or jax.enable_x64.value, "output", None, rule)


def _depth(layer: Layer, w: Spec) -> int:
    return math.prod(ohwi_shape(w.shape, layer.weight_layout)[1:])


def _reach(spec: Spec) -> int:
    """Return the largest distance that a stored value can have from its zero point."""
    low, high = dtypes.limits(spec.dtype)
    zero_point = quantization_of("spec", spec).zero_point
    return int(max(np.max(zero_point - low), np.max(high - zero_point)))


def _bound(layer: Layer, x: Spec, w: Spec, bias: Spec | None, weights: Any, bias_values: Any) -> Any:
    """Prove a limit on `abs(accumulator)`: from the values if they are known, or from the shapes."""
    if not isinstance(weights, np.ndarray):
        return _depth(layer, w) * _reach(x) * _reach(w) if bias is None else None
    zero_point = np.reshape(quantization_of("w", w).zero_point, (-1, 1, 1, 1)).astype(np.int16)
    sums = np.abs(layer.to_ohwi(weights) - zero_point).sum((1, 2, 3), dtype=np.int64)
    return sums * _reach(x) + (0 if bias_values is None else np.abs(bias_values.astype(np.int64)))


def _plan(
    layer: Layer,
    problem: Convolution,
    output: Spec,
    x_dtype: np.dtype | None = None,
    operands: Callable[[Any, Any], tuple[Any, ...]] = lambda weights, bias: (),
) -> WeightedPlan:
    """Assemble a plan. `operands(weights, bias)` gives what is packed beside them, from their values or None."""

    def pack(weights: Any, bias: Any) -> Any:
        if not any(isinstance(values, jax.core.Tracer) for values in (weights, bias)):
            weights, bias = jax.tree.map(np.asarray, (weights, bias))
        with np.errstate(over="ignore"):  # Sums wrap, as they do in the runtimes.
            return _pack(layer, problem, x_dtype, weights, bias, *operands(weights, bias))

    compute = compiled(_contract, layer=layer, problem=problem)
    apply = compiled(_contract_prepared, layer=layer, problem=problem)
    return WeightedPlan(output, compute, operands(None, None), pack=pack, apply=apply)


def _pack(layer: Layer, problem: Convolution, x_dtype: Any, w: Any, bias: Any, *operands: Any) -> Any:
    ohwi = layer.to_ohwi(w)
    if isinstance(problem, IntegerConvolution):
        return IntegerWeights.pack(ohwi, bias, operands[0], operands[1], x_dtype, problem.depthwise)
    if isinstance(problem, WideConvolution):
        if bias is not None and bias.ndim == 1:  # An int32 bias gains its sign as the high word.
            bias = (np if isinstance(bias, np.ndarray) else jnp).stack([bias, bias >> 31], -1)
        return WideWeights.pack(ohwi, bias, operands[0], operands[1], problem.depthwise)
    return PlainWeights.pack(ohwi, bias)


def _contract(x: Any, w: Any, bias: Any, *operands: Any, layer: Layer, problem: Convolution) -> jax.Array:
    return layer.run(problem, x, _pack(layer, problem, x.dtype, w, bias, *operands))


def _contract_prepared(x: Any, packed: Any, *, layer: Layer, problem: Convolution) -> jax.Array:
    return layer.run(problem, x, packed)


def integer_product(layer: Layer, wild_offset: bool) -> Callable[..., jax.Array]:
    """Return the jitted `(x, w, bias, ZeroPoints, stage)` of an 8-bit layer, for plain arrays."""
    return compiled(
        _contract, layer=layer, problem=IntegerConvolution(**vars(layer.convolution), wild_offset=wild_offset)
    )
