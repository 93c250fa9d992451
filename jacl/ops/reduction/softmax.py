"""Softmax and its logarithm."""

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.rules.softmax import Logits, Softmax, apply_to_rows
from jacl.core import dtypes, types
from jacl.core.config import Config, Int32, Output, Real, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, axis_of, per_tensor, result_like
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_along
from jacl.profiles import Profile, operations, profile_named


@config
class SoftmaxConfig(Config):
    """Options of `softmax` and `log_softmax`.

    Attributes:
        beta: The factor on the logits: the inverse of a temperature.
        axis: The axis to normalize.
        profile: The runtime whose rounding to follow.
        output: The quantization of an 8-bit softmax's result, if not the usual one. Only XNNPACK's profiles have that.
    """

    beta: Real = 1.0
    axis: Int32 = -1
    profile: Profile = "acl"
    output: Output = None


@operator(types.REAL, rounding=("softmax",))
def softmax(x: Spec, *, config: SoftmaxConfig = SoftmaxConfig()) -> Plan:
    """Return `exp(beta * x) / sum(exp(beta * x))` along an axis.

    An 8-bit result has scale 1/256, and the dtype's smallest value as its zero point. An int16 result has
    scale 1/32768 and zero point 0.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([0, 0, 11], jnp.uint8), jacl.Quantization(0.063))
    >>> jacl.softmax(x).values.tolist()
    [64, 64, 128]
    """
    return _plan("softmax", x, config)


@operator((*types.FLOATS, *types.BYTES), rounding=("log_softmax",))
def log_softmax(x: Spec, *, config: SoftmaxConfig = SoftmaxConfig()) -> Plan:
    """Return `beta * x - log(sum(exp(beta * x)))` along an axis.

    A quantized result has scale 1/16, and the dtype's largest value as its zero point.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([0, 0], jnp.int8), jacl.Quantization(0.1))
    >>> jacl.dequantize(jacl.log_softmax(x)).tolist()
    [-0.6875, -0.6875]
    """
    return _plan("log_softmax", x, config)


def _plan(name: str, x: Spec, config: SoftmaxConfig) -> Plan:
    axis = axis_of("axis", config.axis, x)
    require(x.shape[axis] != 0, "x", x, f"axis {config.axis} must not be empty")
    if x.quantization is None:
        plan = Plan(result_like(x, config.output), compiled(_of_floats, name=name, beta=config.beta, axis=axis))
        return dispatch_along(plan, problems.FloatSoftmax, x, [axis], beta=config.beta, logarithmic=name != "softmax")
    low, high = dtypes.limits(x.dtype)
    if name == "log_softmax":
        output = Quantization(1 / 16, high)
    elif x.dtype == dtypes.INT16:
        require(x.shape[axis] <= 2**16, "x", x, "int32 sums allow rows of 65,536 values")
        output = Quantization(2**-15)
    else:
        output = Quantization(1 / 256, low)
    usual, output = output, per_tensor("output", result_like(x, config.output or output))
    is_free = name == "softmax" and x.dtype in dtypes.BYTES and profile_named(config.profile).softmax_reads_output
    require(is_free or output == usual, "output", output, f"under this profile it must be {usual}")
    output_scale = None if output.scale == usual.scale else output.scale
    logits = Logits(x.dtype, per_tensor("x", x).scale, config.beta, name == "log_softmax", output_scale)
    rule = profile_named(config.profile).rule(
        operations.LOG_SOFTMAX if logits.logarithmic else operations.SOFTMAX, logits
    )
    return plan_rows(x, x._replace(quantization=output), rule, output.zero_point, axis)


def plan_rows(x: Spec, output: Spec, rule: Softmax, zero_point: int, axis: int) -> Plan:
    """Return the plan that applies a rule along an axis, and adds a zero point."""
    plan = Plan(output, compiled(_of_integers, axis=axis, zero_point=zero_point, dtype=output.dtype), (rule,))
    return dispatch_along(plan, problems.Softmax, x, [axis], zero_point=zero_point)


def _of_floats(x: jax.Array, *, name: str, beta: float, axis: int) -> jax.Array:
    return getattr(jax.nn, name)(x.astype(dtypes.accumulator(x.dtype)) * beta, axis).astype(x.dtype)


def _of_integers(x: jax.Array, rule: Softmax, *, axis: int, zero_point: int, dtype: np.dtype) -> jax.Array:
    steps = apply_to_rows(rule, jnp.moveaxis(x, axis, -1))
    return jnp.moveaxis(jnp.clip(steps + zero_point, *dtypes.limits(dtype)).astype(dtype), -1, axis)
