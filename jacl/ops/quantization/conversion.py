"""Conversions between floats and quantized values, and between quantizations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.affine import Affine, Dequantize, FakeQuantize, quantize_by_division
from jacl.arithmetic.rules.elementwise import as_table
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.requantize import Conversion
from jacl.core import dtypes, types
from jacl.core.config import Config, config, read_dtype
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan
from jacl.core.quantization import FixedPoint, Quantization, QuantizedArray, fit
from jacl.core.spec import Spec
from jacl.kernels.dispatch import formula_plan, map_plan
from jacl.profiles import Profile, operations, profile_named

_NARROW_FLOATS = ("float32", "float16", "bfloat16")
_STORED = (*types.QUANTIZED, "quint16", "qint32")


@config
class QuantizeConfig(Config):
    """Options of `quantize`, `requantize`, `dequantize` and `fake_quantize`.

    Attributes:
        profile: The runtime whose rounding to follow.
    """

    profile: Profile = "acl"


def _read_quantization(name: str, value: Any) -> Quantization:
    require(isinstance(value, Quantization), name, value, "it must be a Quantization or a FixedPoint")
    return value


_TARGET = {"quantization": _read_quantization, "dtype": read_dtype}


@operator(_NARROW_FLOATS, rounding=("quantize",), static=_TARGET, returns=QuantizedArray)
def quantize(
    x: Spec, quantization: Quantization, dtype: np.dtype, *, config: QuantizeConfig = QuantizeConfig()
) -> Plan:
    """Return `round(x / scale) + zero_point`, saturated to `dtype`, as a `QuantizedArray`.

    LiteRT divides in float32, with ties away from zero. ACL and XNNPACK multiply by the reciprocal, with ties
    to even. `FixedPoint` ties go away from zero. Infinities saturate; NaN gives the zero point. `dtype` is int8,
    uint8, int16, uint16 or int4. Layers take int4 weights, and run them on their int8 kernels.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.quantize(jnp.array([0.3, -1.25, 99.0]), jacl.Quantization(0.5, 1), jnp.int8).values.tolist()
    [2, -1, 127]
    """
    return _plan_quantize(x, quantization, dtype, config)


def _target(x: Spec, quantization: Quantization, dtype: np.dtype) -> Spec:
    allowed = (*dtypes.QUANTIZED, dtypes.UINT16, dtypes.INT4)
    require(dtype in allowed, "dtype", dtype, f"it must be {dtypes.either(allowed)}")
    return Spec(x.shape, dtype, fit(quantization, x.shape, dtype))


def _plan_quantize(x: Spec, quantization: Quantization, dtype: np.dtype, config: QuantizeConfig) -> Plan:
    output, is_fixed_point = _target(x, quantization, dtype), isinstance(quantization, FixedPoint)
    rule = quantize_by_division if is_fixed_point else profile_named(config.profile).rule(operations.QUANTIZE, output)
    return map_plan(output, Clamped(rule(output), dtype), [x])


@operator((*_STORED, "qint4", *_NARROW_FLOATS), returns=jax.Array)
def dequantize(x: Spec, *, config: QuantizeConfig = QuantizeConfig()) -> Plan:
    """Return `scale * (x - zero_point)` in float32. Half floats are widened, as a model's weights are.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.dequantize(jacl.QuantizedArray(jnp.array([2, -2], jnp.int8), jacl.Quantization(0.5, 1))).tolist()
    [0.5, -1.5]
    """
    if x.quantization is None:
        return formula_plan(Spec(x.shape, dtypes.FLOAT32), jax.lax.convert_element_type, [x], new_dtype=dtypes.FLOAT32)
    return map_plan(Spec(x.shape, dtypes.FLOAT32), Clamped(Dequantize(Affine.for_array(x)), dtypes.FLOAT32), [x])


@operator((*_STORED, *_NARROW_FLOATS), rounding=("requantize",), static=_TARGET, returns=QuantizedArray)
def requantize(
    x: Spec, quantization: Quantization, dtype: np.dtype, *, config: QuantizeConfig = QuantizeConfig()
) -> Plan:
    """Move a `QuantizedArray` to another quantization and dtype: `(x - x_zero_point) * x_scale / scale + zero_point`.

    `dtype` may also be int32, except for a float array, which is quantized: `round(x / scale) + zero_point`.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([0, 200], jnp.uint8), jacl.Quantization(0.5, 128))
    >>> jacl.requantize(x, jacl.Quantization(1.0), jnp.int8).values.tolist()
    [-64, 36]
    """
    if x.quantization is None:
        return _plan_quantize(x, quantization, dtype, config)
    widens = dtype == dtypes.INT32
    output = Spec(x.shape, dtype, fit(quantization, x.shape, dtype)) if widens else _target(x, quantization, dtype)
    rule = Clamped(profile_named(config.profile).rule(operations.REQUANTIZE, Conversion(x, output)), dtype)
    return map_plan(output, as_table(rule, x.dtype) or rule, [x])


@operator(_NARROW_FLOATS, rounding=("quantize",), static=_TARGET)
def fake_quantize(
    x: Spec, quantization: Quantization, dtype: np.dtype, *, config: QuantizeConfig = QuantizeConfig()
) -> Plan:
    """Return `dequantize(quantize(x))` in `x`'s dtype, to train a network that will be quantized.

    The gradient passes straight through: it is 1 between the smallest and the largest real value of `dtype`,
    both included, and 0 outside.

    >>> import jacl, jax, jax.numpy as jnp
    >>> snap = lambda x: jacl.fake_quantize(x, jacl.Quantization(0.5), jnp.int8)
    >>> x = jnp.array([0.3, 99.0])
    >>> snap(x).tolist(), jax.grad(lambda x: snap(x).sum())(x).tolist()
    ([0.5, 63.5], [1.0, 0.0])
    """
    plan = _plan_quantize(x, quantization, dtype, config)
    assert plan.kernel is not None
    rule = FakeQuantize(plan.kernel.packed[0], Dequantize(Affine.for_array(plan.output)))
    return map_plan(x, Clamped(rule, x.dtype), [x], _fake_quantize)


def _fake_quantize(x: jax.Array, stored: Any) -> jax.Array:
    quantize, dequantize = stored.rule.quantize, stored.rule.dequantize
    snapped = evaluate(stored.rule, jax.lax.stop_gradient(x))
    low, high = (evaluate(dequantize, jnp.full_like(x, limit, np.int32)) for limit in dtypes.limits(quantize.dtype))
    wide = x.astype(np.float32)
    return _with_slope(wide, snapped, (low <= wide) & (wide <= high)).astype(x.dtype)


@jax.custom_jvp
def _with_slope(x: jax.Array, result: jax.Array, passes: jax.Array) -> jax.Array:
    return result


_with_slope.defjvp(lambda primals, tangents: (primals[1], jnp.where(primals[2], tangents[0], 0)))
