"""Operators that make values."""

from collections.abc import Callable
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jacl.arithmetic.rules.affine import quantize_by_division, quantize_on_host
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.steps.ranges import range_length
from jacl.core import dtypes, types
from jacl.core.annotations import DependsOnConfig
from jacl.core.config import Config, Output, Real, Scalar, config, read_dtype
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.sharding import placed_like
from jacl.core.spec import Spec, output_spec
from jacl.kernels.dispatch import formula_plan, map_plan
from jacl.ops.movement.pad import fill_value

_LONGEST_RANGE = 2**28


@config
class FillConfig(Config):
    """Options of `fill`.

    Attributes:
        value: The stored value. None is real zero, which is the zero point.
    """

    value: Scalar = None


@config
class ArangeConfig(Config):
    """Options of `arange`.

    Attributes:
        start: The first real value.
        stop: The real value at which to stop. It is not included.
        step: The difference between neighbouring values. It may be negative.
        dtype: The dtype of the result.
        output: The quantization of the result, or None for a plain array.
    """

    start: Real = 0.0
    stop: Real
    step: Real = 1.0
    dtype: Annotated[DTypeLike, read_dtype] = np.float32
    output: Output = None


@operator(types.ANY)
def fill(x: Spec, *, config: FillConfig = FillConfig()) -> Plan:
    """Return an array like `x` that holds one value.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.fill(jacl.QuantizedArray(jnp.zeros(2, jnp.int8), jacl.Quantization(0.5, -3))).values.tolist()
    [-3, -3]
    """
    plan = formula_plan(x, _fill, [x, Spec((), x.dtype)])
    return Plan(x, plan.compute, (fill_value(x, config.value),))


def _fill(x: jax.Array, value: jax.Array) -> jax.Array:
    return placed_like(x, jnp.broadcast_to(value, x.shape))


@operator(types.NUMBERS, returns=DependsOnConfig)
def arange(*, config: ArangeConfig) -> Plan:
    """Return `start + i * step`, for each `i` that stays short of `stop`. Quantized ties go away from zero.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.arange(config=jacl.ArangeConfig(start=5, stop=0, step=-2, dtype=jnp.uint8)).tolist()
    [5, 3, 1]
    """
    dtype = np.dtype(config.dtype)
    is_usable = dtype.name in types.NUMBERS and jax.dtypes.canonicalize_dtype(dtype) == dtype
    require(is_usable, "dtype", dtype, "it must be a dtype of real numbers that JAX holds: 64 bits need x64")
    require(config.step != 0, "step", config.step, "it must not be 0")
    steps = (config.stop - config.start) / config.step
    require(0 <= steps <= _LONGEST_RANGE, "step", config.step, f"it must reach stop in at most {_LONGEST_RANGE} steps")
    count = int(range_length(np.float64, config.start, config.stop, config.step))
    output = Spec((count,), dtype) if config.output is None else output_spec((count,), dtype, config.output)
    rule = f"it cannot hold the range from {config.start} to {config.stop} by {config.step}"
    require(_holds_range(dtype, config, count), "dtype", dtype, rule)
    options = {"start": config.start, "step": config.step, "count": count}
    if config.output is None:
        return Plan(output, compiled(_arange, dtype=dtype, **options))
    quantize = map_plan(output, Clamped(quantize_by_division(output), dtype), [Spec((count,), dtypes.FLOAT32)])
    return Plan(output, compiled(_quantized_arange, quantize=quantize.compute, **options), quantize.operands)


def _holds_range(dtype: np.dtype, config: Any, count: int) -> bool:
    """The ends bound all values, and the first two show whether all are whole."""
    values = config.start + np.array([0, 1, count - 1][:count], np.float64) * config.step
    if dtypes.is_float(dtype):
        return bool(np.all(abs(values) <= float(jnp.finfo(dtype).max)))
    values = values if config.output is None else quantize_on_host(values, config.output)
    low, high = dtypes.limits(dtype)
    return bool(np.all((low <= values) & (values <= high) & (values % 1 == 0)))


def _arange(*, start: float, step: float, count: int, dtype: np.dtype) -> jax.Array:
    if not dtypes.is_float(dtype):
        # The step and the products may wrap, and the sums are still exact.
        first, stride = (np.uint64(int(number) % 2**64).astype(dtype) for number in (start, step))
        return first + jnp.arange(count, dtype=np.int32).astype(dtype) * stride
    with jax.enable_x64(True):
        values = start + jnp.arange(count, dtype=np.float64) * step
        # On a CPU, XLA rounds to a half float through float32 anyway, but by a call for each value.
        return values.astype(dtypes.accumulator(dtype)).astype(dtype)


def _quantized_arange(*operands: Any, quantize: Callable[..., jax.Array], **options: Any) -> jax.Array:
    return quantize(_arange(dtype=dtypes.FLOAT32, **options), *operands)
