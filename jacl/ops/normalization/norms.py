"""Normalizations that compute their statistics from the input: instance, layer, L2 and local response norm."""

from collections.abc import Callable
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.rules.norms import DivideByNorm, divide_by_norm
from jacl.core import dtypes, types
from jacl.core.config import Config, Count, Flag, Int32, Layout, Real, choice, config, real
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, axis_of, per_tensor
from jacl.core.window import ImageLayout
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_along, formula_plan

Epsilon = Annotated[float, real(0)]


@config
class InstanceNormConfig(Config):
    """Options of `instance_norm`.

    Attributes:
        gamma: The factor on the normalized values.
        beta: The term that is added to them.
        epsilon: The term that is added to the variance.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    gamma: Real = 1.0
    beta: Real = 0.0
    epsilon: Epsilon = 1e-12
    layout: Layout = "NHWC"


@config
class MeanStddevNormConfig(Config):
    """Options of `mean_stddev_norm`.

    Attributes:
        axis: The axis to normalize.
        epsilon: The term that is added to the variance.
    """

    axis: Int32 = -1
    epsilon: Epsilon = 1e-8


@config
class L2NormalizeConfig(Config):
    """Options of `l2_normalize`.

    Attributes:
        axis: The axis to normalize.
        epsilon: The smallest sum of squares to divide by. It affects floats only.
    """

    axis: Int32 = -1
    epsilon: Epsilon = 1e-12


@config
class LocalResponseNormConfig(Config):
    """Options of `local_response_norm`.

    Attributes:
        kind: The neighbours: "cross_map" (channels), "in_map_1d" (a row) or "in_map_2d" (a square).
        size: The odd length of the neighbourhood.
        alpha: The factor on the sum of squares.
        beta: The exponent.
        kappa: The term added to the scaled sum.
        scaled: Whether `alpha` is divided by the number of neighbours.
        layout: "NHWC" or "NCHW".
    """

    kind: Annotated[str, choice("cross_map", "in_map_1d", "in_map_2d")] = "cross_map"
    size: Count = 5
    alpha: Real = 1e-4
    beta: Real = 0.5
    kappa: Real = 1.0
    scaled: Flag = True
    layout: Layout = "NHWC"


@operator(types.FLOATS)
def instance_norm(x: Spec, *, config: InstanceNormConfig = InstanceNormConfig()) -> Plan:
    """Return `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, over each channel of each image.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.instance_norm(jnp.array([[[1.0], [5.0]]])).ravel().round(4).tolist()
    [-1.0, 1.0]
    """
    axes = (-2, -1) if ImageLayout.of(x, config.layout).channels_first else (-3, -2)
    return _plan_standardize(x, axes, epsilon=config.epsilon, gamma=config.gamma, beta=config.beta)


@operator(types.FLOATS)
def mean_stddev_norm(x: Spec, *, config: MeanStddevNormConfig = MeanStddevNormConfig()) -> Plan:
    """Return `(x - mean) / sqrt(variance + epsilon)` along an axis: a layer norm without weights.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.mean_stddev_norm(jnp.array([1.0, 5.0])).round(4).tolist()
    [-1.0, 1.0]
    """
    return _plan_standardize(x, (axis_of("axis", config.axis, x),), epsilon=config.epsilon, gamma=1.0, beta=0.0)


def _plan_standardize(x: Spec, axes: tuple[int, ...], **numbers: float) -> Plan:
    return dispatch_along(
        Plan(x, compiled(_standardize, axes=axes, **numbers)), problems.Standardize, x, axes, **numbers
    )


def _standardize(x: jax.Array, *, axes: tuple[int, ...], epsilon: float, gamma: float, beta: float) -> jax.Array:
    wide = x.astype(dtypes.accumulator(x.dtype))
    centred = wide - wide.mean(axes, keepdims=True)
    return (centred * lax.rsqrt(jnp.square(centred).mean(axes, keepdims=True) + epsilon) * gamma + beta).astype(x.dtype)


@operator((*types.FLOATS, *types.BYTES))
def l2_normalize(x: Spec, *, config: L2NormalizeConfig = L2NormalizeConfig()) -> Plan:
    """Return `x / sqrt(max(sum(x * x), epsilon))` along an axis.

    Quantized values go through LiteRT's fixed-point inverse square root. The result then has scale 1/128, and its
    zero point in the middle of the dtype.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.l2_normalize(jacl.QuantizedArray(jnp.array([3, -4], jnp.int8), jacl.Quantization(0.1))).values.tolist()
    [77, -102]
    """
    axis = axis_of("axis", config.axis, x)
    if x.quantization is None:
        plan = Plan(x, compiled(_l2_normalize, axis=axis, epsilon=config.epsilon))
    else:
        require(x.shape[axis] <= 2**15, "x", x, "int32 sums allow 32,768 values along the axis")
        output = x._replace(quantization=Quantization(2**-7, dtypes.limits(x.dtype)[0] + 128))
        rule = DivideByNorm(np.asarray(per_tensor("x", x).zero_point, np.int32), x.dtype)
        plan = Plan(output, compiled(divide_by_norm, axis=axis), (rule,))
    return dispatch_along(plan, problems.L2Normalize, x, [axis], epsilon=config.epsilon)


def _l2_normalize(x: jax.Array, *, axis: int, epsilon: float) -> jax.Array:
    wide = x.astype(dtypes.accumulator(x.dtype))
    return (wide * lax.rsqrt(jnp.maximum(jnp.square(wide).sum(axis, keepdims=True), epsilon))).astype(x.dtype)


@operator(types.FLOATS)
def local_response_norm(x: Spec, *, config: LocalResponseNormConfig = LocalResponseNormConfig()) -> Plan:
    """Return `x / (kappa + alpha * sum(neighbours ** 2)) ** beta`. Neighbours beyond the edge are zero.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.LocalResponseNormConfig(size=3, alpha=1, beta=1, kappa=0, scaled=False)
    >>> jacl.local_response_norm(jnp.array([[[2.0, 2.0]]]), config=config).tolist()
    [[[0.25, 0.25]]]
    """
    require(config.size % 2 == 1, "size", config.size, "it must be odd")
    layout = ImageLayout.of(x, config.layout)
    spanned = {"cross_map": "C", "in_map_1d": "W", "in_map_2d": "HW"}[config.kind]
    window = tuple(config.size if axis in spanned else 1 for axis in config.layout[not layout.batched :])
    alpha = config.alpha / (config.size ** len(spanned) if config.scaled else 1)
    sums = Spec(x.shape, dtypes.accumulator(x.dtype))
    divide = formula_plan(x, _divide_by_response, [x, sums], alpha=alpha, beta=config.beta, kappa=config.kappa)
    return Plan(x, compiled(_local_response, window=window, divide=divide.compute))


def _local_response(x: jax.Array, *, window: tuple[int, ...], divide: Callable[..., jax.Array]) -> jax.Array:
    wide = x.astype(dtypes.accumulator(x.dtype))
    return divide(x, lax.reduce_window(wide * wide, np.zeros((), wide.dtype), lax.add, window, (1,) * x.ndim, "SAME"))


def _divide_by_response(x: jax.Array, sums: jax.Array, *, alpha: float, beta: float, kappa: float) -> jax.Array:
    return (x.astype(sums.dtype) * (kappa + alpha * sums) ** -beta).astype(x.dtype)
