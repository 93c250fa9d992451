"""Elementwise arithmetic on two arrays."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.profiles import Profile
from jacl.arithmetic.rescale import Rescale, Unscaled, rescale_by
from jacl.arithmetic.stage import OutputStage, activate
from jacl.core import dtypes
from jacl.core.config import Activation, Config, Output, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.primitives import materialize
from jacl.core.pytree import pytree, static
from jacl.core.spec import Spec, broadcast_shapes, output_spec, per_tensor, require_plain, require_real


@config
class ElementwiseConfig(Config):
    """Options of `add`.

    Attributes:
        activation: A fused clamp, as in `Conv2dConfig`.
        output: The quantization of the result. If None, it is that of the first operand.
        profile: The runtime whose rounding to follow.
    """

    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"


@operator()
def add(a: Spec, b: Spec, *, config: ElementwiseConfig = ElementwiseConfig()) -> Plan:
    """Return `a + b`, for two float arrays or two `QuantizedArray`s of one dtype. Shapes broadcast.

    Quantized operands are shifted left by 20 bits (15 for int16) and brought to a common scale, twice the
    larger of theirs. Their sum is then rescaled to the output. Each of the three steps rounds twice.

    >>> import jacl, jax.numpy as jnp
    >>> a = jacl.QuantizedArray(jnp.array([10, 100], jnp.int8), jacl.Quantization(0.5))
    >>> b = jacl.QuantizedArray(jnp.array([3], jnp.int8), jacl.Quantization(2.0))
    >>> jacl.add(a, b, config=jacl.ElementwiseConfig(output=jacl.Quantization(1.0))).values.tolist()
    [11, 56]
    """
    require_real("a", a)
    shape = broadcast_shapes(a.shape, b.shape, "the shape of b", "it must broadcast with")
    if a.quantization is None:
        require_plain("b", b, [a.dtype])
        require(config.output is None, "output", config.output, "floats in give floats out: quantize the result")
        return Plan(Spec(shape, a.dtype), compiled(_add_floats, activation=config.activation))
    common_scale = 2 * max(per_tensor("a", a).scale, per_tensor("b", b).scale)
    require(b.dtype == a.dtype, "b", b, f"it must be {a.dtype}, like a")
    headroom = 15 if a.dtype == dtypes.INT16 else 20
    terms = [_Term.of(name, operand, common_scale, headroom) for name, operand in (("a", a), ("b", b))]
    output = output_spec(shape, a.dtype, config.output or a.quantization)
    real = common_scale / (2**headroom * per_tensor("output", output).scale)
    stage = OutputStage.to(output, "double", real, config.activation, bound=dtypes.span(a.dtype) << headroom)
    return Plan(output, compiled(_add_quantized), (*terms, stage))


@pytree
class _Term:
    """Brings one operand of a sum to the common scale."""

    zero_point: Any
    rescale: Rescale
    headroom: int = static()

    @classmethod
    def of(cls, name: str, operand: Spec, common_scale: float, headroom: int) -> "_Term":
        quantization = per_tensor(name, operand)
        rule = "int16 operands must have zero point 0"
        require(operand.dtype != dtypes.INT16 or quantization.zero_point == 0, name, operand, rule)
        zero_point, real = np.asarray(quantization.zero_point, np.int32), quantization.scale / common_scale
        if real == 0.5:  # The operand with the larger scale is only halved, which is exact.
            return cls(zero_point, Unscaled(), headroom - 1)
        return cls(zero_point, rescale_by("double", real, dtypes.span(operand.dtype) << headroom), headroom)

    def __call__(self, values: jax.Array) -> jax.Array:
        return self.rescale((values.astype(np.int32) - self.zero_point) << self.headroom)


def _add_quantized(a: jax.Array, b: jax.Array, a_term: _Term, b_term: _Term, stage: OutputStage) -> jax.Array:
    first, second = jnp.broadcast_arrays(a_term(a), b_term(b))
    return materialize(stage(first + second))  # Or each sum in a chain of residual blocks would redo all before it.


def _add_floats(a: jax.Array, b: jax.Array, *, activation: Activation) -> jax.Array:
    first, second = jnp.broadcast_arrays(a, b)
    return activate(first + second, activation)
