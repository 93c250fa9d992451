"""Softmax."""

import math
from typing import Annotated

import jax

from jacl.arithmetic.profiles import Profile
from jacl.arithmetic.softmax import exponential_table, fixed_point_softmax
from jacl.core import dtypes
from jacl.core.config import Config, Int32, config, read_float
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, axis_of, require_real


@config
class SoftmaxConfig(Config):
    """Options of `softmax`: the factor `beta` on the logits, the axis, and the runtime to follow."""

    beta: Annotated[float, read_float] = 1.0
    axis: Int32 = -1
    profile: Profile = "acl"


@operator()
def softmax(x: Spec, *, config: SoftmaxConfig = SoftmaxConfig()) -> Plan:
    """Return `exp(beta * x) / sum(exp(beta * x))` along an axis.

    An int8 or uint8 `QuantizedArray` goes through fixed-point arithmetic. The result has its dtype, scale
    1/256, and the dtype's smallest value as the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([0, 0, 11], jnp.uint8), jacl.Quantization(0.063))
    >>> jacl.softmax(x).values.tolist()
    [64, 64, 128]
    """
    require_real("x", x)
    axis = axis_of("axis", config.axis, x)
    require(x.shape[axis] != 0, "x", x, f"axis {config.axis} must not be empty")
    require(math.isfinite(config.beta), "beta", config.beta, "it must be finite")
    if x.quantization is None:
        return Plan(x, compiled(_float_softmax, beta=config.beta, axis=axis))
    require(x.dtype in dtypes.BYTES, "x", x, "a quantized softmax takes int8 or uint8")
    output = x._replace(quantization=Quantization(1 / 256, dtypes.limits(x.dtype)[0]))
    table = exponential_table(x.quantization.scale, config.beta)
    return Plan(output, compiled(fixed_point_softmax, axis=axis), (table,))


def _float_softmax(x: jax.Array, *, beta: float, axis: int) -> jax.Array:
    return jax.nn.softmax(x.astype(dtypes.accumulator(x.dtype)) * beta, axis).astype(x.dtype)
