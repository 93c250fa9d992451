"""Conversions between floats and quantized values."""

from typing import Any

import jax
import numpy as np

from jacl.arithmetic.floats import Affine, dequantize_values, quantize_values
from jacl.arithmetic.profiles import Profile
from jacl.arithmetic.rounding import spread
from jacl.arithmetic.stage import OutputStage
from jacl.core import dtypes
from jacl.core.config import Config, config, read_dtype
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import Quantization, fit
from jacl.core.spec import Spec, quantization_of, require_plain

_NARROW_FLOATS = (dtypes.FLOAT32, dtypes.FLOAT16, dtypes.BFLOAT16)


@config
class QuantizeConfig(Config):
    """Options of `quantize`, `requantize` and `dequantize`: the runtime whose rounding to follow."""

    profile: Profile = "acl"


def _read_quantization(name: str, value: Any) -> Quantization:
    require(isinstance(value, Quantization), name, value, "it must be a Quantization or a FixedPoint")
    return value


@operator(quantization=_read_quantization, dtype=read_dtype)
def quantize(
    x: Spec, quantization: Quantization, dtype: np.dtype, *, config: QuantizeConfig = QuantizeConfig()
) -> Plan:
    """Return `round(x / scale) + zero_point`, saturated to `dtype`, as a `QuantizedArray`.

    The division is in float32, and ties go away from zero. Infinities saturate; NaN gives the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.quantize(jnp.array([0.25, -1.25, 99.0]), jacl.Quantization(0.5, 1), jnp.int8).values.tolist()
    [2, -2, 127]
    """
    return _plan_quantize(x, quantization, dtype)


def _plan_quantize(x: Spec, quantization: Quantization, dtype: np.dtype) -> Plan:
    require_plain("x", x, _NARROW_FLOATS)
    quantization = fit(quantization, x.shape, dtype)
    return Plan(Spec(x.shape, dtype, quantization), compiled(quantize_values, dtype=dtype), (Affine.of(quantization),))


@operator()
def dequantize(x: Spec, *, config: QuantizeConfig = QuantizeConfig()) -> Plan:
    """Return `scale * (x - zero_point)` in float32. Half floats are widened, as a model's weights are.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.dequantize(jacl.QuantizedArray(jnp.array([2, -2], jnp.int8), jacl.Quantization(0.5, 1))).tolist()
    [0.5, -1.5]
    """
    if x.dtype in _NARROW_FLOATS:
        return Plan(Spec(x.shape, dtypes.FLOAT32), compiled(jax.lax.convert_element_type, new_dtype=dtypes.FLOAT32))
    affine = Affine.of(quantization_of("x", x))
    return Plan(Spec(x.shape, dtypes.FLOAT32), compiled(dequantize_values), (affine,))


@operator(quantization=_read_quantization, dtype=read_dtype)
def requantize(
    x: Spec, quantization: Quantization, dtype: np.dtype, *, config: QuantizeConfig = QuantizeConfig()
) -> Plan:
    """Move a `QuantizedArray` to another quantization and dtype, in integer arithmetic.

    The result is `(x - x_zero_point) * x_scale / scale + zero_point`, rounded twice as a convolution is.
    Floats are quantized as by `quantize`.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([0, 200], jnp.uint8), jacl.Quantization(0.5, 128))
    >>> jacl.requantize(x, jacl.Quantization(1.0), jnp.int8).values.tolist()
    [-64, 36]
    """
    if x.dtype in _NARROW_FLOATS:
        return _plan_quantize(x, quantization, dtype)
    output = Spec(x.shape, dtype, fit(quantization, x.shape, dtype))
    source, target = Affine.of(quantization_of("x", x)), Affine.of(quantization_of("output", output))
    real = source.scale.astype(np.float64) / target.scale.astype(np.float64)
    stage = OutputStage.to(output, "double", real, bound=dtypes.span(x.dtype))
    return Plan(output, compiled(_requantize), (source.zero_point, stage))


def _requantize(x: jax.Array, zero_point: Any, stage: OutputStage) -> jax.Array:
    return stage(x.astype(np.int32) - spread(zero_point, x))
