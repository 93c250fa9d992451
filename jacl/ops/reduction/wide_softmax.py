"""The softmax of 8-bit values with an int16 result."""

from jacl.arithmetic.rules.softmax import Logits, widened
from jacl.core import dtypes, types
from jacl.core.config import Config, Output, Real, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, output_spec, per_tensor
from jacl.ops.reduction.softmax import plan_rows
from jacl.profiles import Profile, operations, profile_named


@config
class WideSoftmaxConfig(Config):
    """Options of `wide_softmax`.

    Attributes:
        beta: The factor on the logits: the inverse of a temperature.
        output: The quantization of the result. If None, it is scale 1/65536 and zero point -32768, by which "litert"
            and "tflite-micro" compute in any case.
        profile: The runtime whose rounding to follow.
    """

    beta: Real = 1.0
    output: Output = None
    profile: Profile = "acl"


@operator(types.BYTES, rounding=("softmax",))
def wide_softmax(x: Spec, *, config: WideSoftmaxConfig = WideSoftmaxConfig()) -> Plan:
    """Return `exp(beta * x) / sum(exp(beta * x))` along the last axis of 8-bit values, as int16.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.zeros(4, jnp.int8), jacl.Quantization(0.1))
    >>> jacl.wide_softmax(x).values.tolist()
    [-16384, -16384, -16384, -16384]
    """
    require(x.ndim > 0 and x.shape[-1] != 0, "x", x, "its last axis must not be empty")
    quantization = config.output or Quantization(2**-16, -(2**15))
    logits = Logits(x.dtype, per_tensor("x", x).scale, config.beta, logarithmic=False)
    rule, zero_point = widened(profile_named(config.profile).rule(operations.SOFTMAX, logits), logits, quantization)
    return plan_rows(x, output_spec(x.shape, dtypes.INT16, quantization), rule, zero_point, x.ndim - 1)
