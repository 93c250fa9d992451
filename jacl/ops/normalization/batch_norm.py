"""Operators that scale and shift each channel by given statistics, such as batch norm."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.rules.batch_norm import AddMulAdd, ChannelNormalization
from jacl.arithmetic.rules.binary import Operands
from jacl.arithmetic.rules.linear_sum import with_linear_sum
from jacl.arithmetic.rules.output_stage import Clamped, activate
from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Activation, Config, Int32, Layout, Output, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, axis_of, require_like, require_plain, require_shape, require_single_scale, result_like
from jacl.kernels.dispatch import formula_plan, map_plan
from jacl.ops.normalization.norms import Epsilon


@config
class BatchNormConfig(Config):
    """Options of `batch_norm`.

    Attributes:
        epsilon: The term that is added to the variance.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
    """

    epsilon: Epsilon = 1e-3
    layout: Layout = "NHWC"
    activation: Activation = None


@config
class FuseBatchNormConfig(Config):
    """Options of `fuse_batch_norm`.

    Attributes:
        epsilon: The term that is added to the variance.
        axis: The weights' axis of output channels.
    """

    epsilon: Epsilon = 1e-3
    axis: Int32 = 0


@config
class NormalizeChannelsConfig(Config):
    """Options of `normalize_channels`.

    Attributes:
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        output: The quantization of the result. If None, it is that of the input.
    """

    layout: Layout = "NHWC"
    output: Output = None


@config
class AddMulAddConfig(Config):
    """Options of `add_mul_add`.

    Attributes:
        activation: A fused clamp of the final result.
        sum_output: The quantization of the sum. If None, it is that of `a`.
        output: The quantization of the final result. If None, it is that of `a`.
    """

    activation: Activation = None
    sum_output: Output = None
    output: Output = None


def _channel_axis(x: Spec, layout: str) -> int:
    """NHWC's channels are the last axis at any rank, and NCHW's the third from the end."""
    require(x.ndim >= (3 if layout == "NCHW" else 1), "x", x, f"it has too few axes for {layout}")
    return x.ndim - (3 if layout == "NCHW" else 1)


def _check_vectors(x: Spec, axis: int, **vectors: Spec | None) -> None:
    require_single_scale("x", x)
    for name, vector in vectors.items():
        if vector is None:
            continue
        require_shape(name, vector, (x.shape[axis],), "a value for each channel")
        if x.quantization is None:
            require_plain(name, vector, list(dict.fromkeys([x.dtype, dtypes.accumulator(x.dtype)])))
        else:
            require_like(name, vector, "the values", x)


def _for_broadcast(x: Any, axis: int, *vectors: Any) -> list[Any]:
    """Return `x`, and vectors along its `axis` in the shape in which they broadcast. They may be specs or arrays."""
    shape = (x.shape[axis], *[1] * (x.ndim - 1 - axis))
    return [x, *(each._replace(shape=shape) if isinstance(each, Spec) else each.reshape(shape) for each in vectors)]


def _widened(*arrays: jax.Array) -> list[jax.Array]:
    return jnp.broadcast_arrays(*(array.astype(dtypes.accumulator(arrays[0].dtype)) for array in arrays))


def _factor(variance: jax.Array, gamma: jax.Array | None, epsilon: float) -> jax.Array:
    wide = dtypes.accumulator(variance.dtype)
    return lax.rsqrt(variance.astype(wide) + epsilon) * (1 if gamma is None else gamma.astype(wide))


@operator(types.FLOATS)
def batch_norm(
    x: Spec,
    mean: Spec,
    variance: Spec,
    gamma: Spec | None = None,
    beta: Spec | None = None,
    *,
    config: BatchNormConfig = BatchNormConfig(),
) -> Plan:
    """Return `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, with a value of each vector for each channel.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.BatchNormConfig(epsilon=0)
    >>> jacl.batch_norm(jnp.array([[7.0]]), jnp.array([1.0]), jnp.array([4.0]), config=config).round(4).tolist()
    [[3.0]]
    """
    axis = _channel_axis(x, config.layout)
    _check_vectors(x, axis, mean=mean, variance=variance, gamma=gamma, beta=beta)
    factor = variance._replace(dtype=dtypes.accumulator(x.dtype))
    inputs = _for_broadcast(x, axis, mean, factor, *[beta] * (beta is not None))
    apply = formula_plan(x, _scale_and_shift, inputs, activation=config.activation).compute
    return Plan(x, compiled(_batch_norm, apply=apply, axis=axis, epsilon=config.epsilon))


def _batch_norm(
    x: jax.Array,
    mean: jax.Array,
    variance: jax.Array,
    gamma: jax.Array | None,
    beta: jax.Array | None,
    *,
    apply: Callable[..., jax.Array],
    axis: int,
    epsilon: float,
) -> jax.Array:
    return apply(*_for_broadcast(x, axis, mean, _factor(variance, gamma, epsilon), *[beta] * (beta is not None)))


def _scale_and_shift(*arrays: jax.Array, activation: Activation) -> jax.Array:
    x, mean, factor, *beta = _widened(*arrays)
    return activate(sum(beta, (x - mean) * factor), activation).astype(arrays[0].dtype)


@operator(types.FLOATS, returns=tuple[LikeInput, LikeInput])
def fuse_batch_norm(
    w: Spec,
    mean: Spec,
    variance: Spec,
    gamma: Spec | None = None,
    beta: Spec | None = None,
    bias: Spec | None = None,
    *,
    config: FuseBatchNormConfig = FuseBatchNormConfig(),
) -> Plan:
    """Fold a batch norm into the layer before it, and return that layer's new `(weights, bias)`.

    With `f = gamma / sqrt(variance + epsilon)`, they are `w * f` and `(bias - mean) * f + beta`.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.FuseBatchNormConfig(epsilon=0)
    >>> w, bias = jacl.fuse_batch_norm(jnp.array([[2.0, 6.0]]), jnp.array([1.0]), jnp.array([4.0]), config=config)
    >>> w.round(4).tolist(), bias.round(4).tolist()
    ([[1.0, 3.0]], [-0.5])
    """
    axis = axis_of("axis", config.axis, w)
    _check_vectors(w, axis, mean=mean, variance=variance, gamma=gamma, beta=beta, bias=bias)
    return Plan((w, Spec(mean.shape, w.dtype)), compiled(_fuse, axis=axis, epsilon=config.epsilon))


def _fuse(
    w: jax.Array,
    mean: jax.Array,
    variance: jax.Array,
    gamma: jax.Array | None,
    beta: jax.Array | None,
    bias: jax.Array | None,
    *,
    axis: int,
    epsilon: float,
) -> tuple[jax.Array, jax.Array]:
    factor = _factor(variance, gamma, epsilon)
    centre, shift, offset = (0 if vector is None else vector.astype(factor.dtype) for vector in (mean, beta, bias))
    weights = w.astype(factor.dtype) * lax.broadcast_in_dim(factor, w.shape, [axis])
    return weights.astype(w.dtype), ((offset - centre) * factor + shift).astype(w.dtype)


@operator((*types.FLOATS, *types.BYTES))
def normalize_channels(
    x: Spec, mean: Spec, stddev: Spec, *, config: NormalizeChannelsConfig = NormalizeChannelsConfig()
) -> Plan:
    """Return `(x - mean) / stddev`, with a value of each vector for each channel.

    Quantized values are computed in float32, and rounded with ties away from zero.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.normalize_channels(jnp.array([[7.0, 8.0]]), jnp.array([1.0, 0.0]), jnp.array([2.0, 4.0])).tolist()
    [[3.0, 2.0]]
    """
    axis = _channel_axis(x, config.layout)
    _check_vectors(x, axis, mean=mean, stddev=stddev)
    output, inputs = result_like(x, config.output), _for_broadcast(x, axis, mean, stddev)
    if x.quantization is None:
        plan = formula_plan(output, _normalize_floats, inputs)
    else:
        rule = ChannelNormalization(*map(Affine.for_array, (x, mean, stddev, output)))
        plan = map_plan(output, Clamped(rule, x.dtype), inputs)
    return dataclasses.replace(plan, compute=compiled(_normalize_channels, apply=plan.compute, axis=axis))


def _normalize_channels(x: jax.Array, *operands: Any, apply: Callable[..., jax.Array], axis: int) -> jax.Array:
    return apply(*_for_broadcast(x, axis, *operands[:2]), *operands[2:])


def _normalize_floats(*arrays: jax.Array) -> jax.Array:
    x, mean, stddev = _widened(*arrays)
    return ((x - mean) / stddev).astype(arrays[0].dtype)


@operator((*types.FLOATS, *types.BYTES), returns=tuple[LikeInput, LikeInput])
def add_mul_add(a: Spec, b: Spec, scale: Spec, offset: Spec, *, config: AddMulAddConfig = AddMulAddConfig()) -> Plan:
    """Return `(a + b, (a + b) * scale + offset)`: a residual sum, and a batch norm of it along the last axis.

    Quantized values follow ACL: float32 throughout, and ties away from zero.

    >>> import jacl, jax.numpy as jnp
    >>> [y.tolist() for y in jacl.add_mul_add(*jnp.array([[1.0], [2.0], [10.0], [5.0]]))]
    [[3.0], [35.0]]
    """
    require_like("b", b, "a", a)
    require_shape("b", b, a.shape, "that of a")
    _check_vectors(a, _channel_axis(a, "NHWC"), scale=scale, offset=offset)
    outputs = result_like(a, config.sum_output), result_like(a, config.output)
    if a.quantization is None:
        total = formula_plan(outputs[0], _add_mul_add, [a, b], activation=None)
        result = formula_plan(outputs[1], _add_mul_add, [a, b, scale, offset], activation=config.activation)
    else:
        of_a, of_b, of_scale, of_offset, of_sum, of_result = map(Affine.for_array, (a, b, scale, offset, *outputs))
        rule = Clamped.to(outputs[1], AddMulAdd(of_a, of_b, of_result, of_scale, of_offset), config.activation)
        sum_rule = Clamped.to(outputs[0], AddMulAdd(of_a, of_b, of_sum))
        total = map_plan(outputs[0], with_linear_sum(sum_rule, Operands.of(a, b, outputs[0])), [a, b])
        result = map_plan(outputs[1], rule, [a, b, scale, offset])
    compute = compiled(_sum_and_result, total=total.compute, result=result.compute)
    return Plan(outputs, compute, (total.operands, result.operands))


def _sum_and_result(*arguments: Any, total: Callable[..., jax.Array], result: Callable[..., jax.Array]) -> Any:
    *arrays, of_total, of_result = arguments
    return total(*arrays[:2], *of_total), result(*arrays, *of_result)


def _add_mul_add(*arrays: jax.Array, activation: Activation) -> jax.Array:
    """Without a scale and an offset, it is the sum."""
    a, b, *terms = _widened(*arrays)
    return activate((a + b) * terms[0] + terms[1] if terms else a + b, activation).astype(arrays[0].dtype)
