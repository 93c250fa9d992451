"""ACL's output stages, on plain arrays."""

from collections.abc import Callable, Sequence
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jacl.arithmetic.rules.output_stage import AfterBias, Clamped, OutputStage, Stored
from jacl.arithmetic.rules.rescale import FloatScaling, IntegerScaling, double_rounding
from jacl.core import dtypes, types
from jacl.core.config import (
    Config,
    Int32,
    choice,
    config,
    integer,
    interval,
    one_or_many,
    optional,
    read_dtype,
    read_positive,
)
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import along_axis
from jacl.core.spec import Spec, axis_of, require_plain
from jacl.kernels.dispatch import formula_plan, map_plan


@config
class OutputStageConfig(Config):
    """Options of `output_stage`. For floats only `axis` applies.

    Attributes:
        multiplier: An int32, or one for each channel. The fixed-point kind reads it as Q0.31.
        shift: From -31 to 31, or one for each channel. Positive is to the right.
        offset: The output's zero point. The integer kind adds it before it multiplies.
        dtype: uint8, int8 or int16.
        bounds: Stored values `(low, high)` to clamp to, besides the limits of `dtype`.
        axis: The channel axis, along which the bias and per-channel values run.
        kind: "fixed_point" (ACL's QUANTIZE_DOWN_FIXEDPOINT), "integer" (QUANTIZE_DOWN) or "float"
            (QUANTIZE_DOWN_FLOAT).
        scale: The real multiplier of the float kind, or one for each channel. That kind may also give float32.
    """

    multiplier: Annotated[int | Sequence[int] | None, optional(one_or_many(integer()))] = None
    shift: Annotated[int | Sequence[int], one_or_many(integer(-31, 31))] = 0
    offset: Int32 = 0
    dtype: Annotated[DTypeLike | None, optional(read_dtype)] = None
    bounds: Annotated[Sequence[int] | None, optional(interval(integer()))] = None
    axis: Int32 = -1
    kind: Annotated[str, choice("fixed_point", "integer", "float")] = "fixed_point"
    scale: Annotated[float | Sequence[float] | None, optional(one_or_many(read_positive))] = None


@operator(("int32", *types.FLOATS))
def output_stage(acc: Spec, bias: Spec | None = None, *, config: OutputStageConfig = OutputStageConfig()) -> Plan:
    """Add a bias along the channel axis and, for int32 accumulators, rescale them to 8 or 16 bits.

    With `v = acc + bias`, the fixed-point kind shifts `v` left if `shift < 0`, takes
    `(v * multiplier + 2**30) >> 31`, shifts that right with ties away from zero, adds `offset` and clamps.
    The integer kind clamps `((v + offset) * multiplier) >> shift`. The float kind clamps
    `v * scale + offset`, in float32 with ties away from zero. Sums and left shifts wrap in int32.
    To add a float bias in place, call this under `jax.jit` and donate `acc`.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.OutputStageConfig(multiplier=2**30, shift=1, dtype=jnp.int8)
    >>> jacl.output_stage(jnp.array([1, 5, -6, 1000], jnp.int32), config=config).tolist()
    [1, 2, -2, 127]
    """
    axis = axis_of("axis", config.axis, acc) - acc.ndim
    if bias is not None:
        require_plain("bias", bias, [acc.dtype])
        require(
            bias.shape == (acc.shape[axis],), "bias", bias, f"axis {config.axis} of acc has length {acc.shape[axis]}"
        )
    inputs = [acc] if bias is None else [acc, bias._replace(shape=(*bias.shape, *[1] * (-1 - axis)))]
    if acc.dtype == dtypes.INT32:
        stage = (_float_stage if config.kind == "float" else _stage)(config, acc.shape[axis], axis)
        plan = map_plan(Spec(acc.shape, stage.dtype), stage if bias is None else AfterBias(stage), inputs)
        return _with_bias_along(axis, plan)
    for name in ("multiplier", "shift", "offset", "bounds", "kind", "scale"):
        value = getattr(config, name)
        require(value == getattr(OutputStageConfig, name), name, value, f"acc is {acc.dtype}, which is not rescaled")
    require(config.dtype is None or config.dtype == acc.dtype, "dtype", config.dtype, f"floats stay {acc.dtype}")
    return _with_bias_along(axis, formula_plan(acc, _add_bias, inputs))


def _with_bias_along(axis: int, plan: Plan) -> Plan:
    return Plan(plan.output, compiled(_rescale, apply=plan.compute, axis=axis), plan.operands)


def _per_channel(config: OutputStageConfig, name: str, channels: int, axis: int) -> np.ndarray:
    values = getattr(config, name)
    require(values is not None, name, None, f"int32 accumulators need one for the kind {config.kind!r}")
    if isinstance(values, tuple):
        require(len(values) == channels, f"the length of {name}", len(values), f"acc has {channels} channels")
    return along_axis(values, axis)


def _stored_as(config: OutputStageConfig) -> tuple[np.ndarray, np.ndarray, np.dtype]:
    """Return the bounds and the dtype of the result."""
    known = config.dtype is not None and config.dtype in dtypes.QUANTIZED
    require(known, "dtype", config.dtype, f"int32 accumulators become {dtypes.either(dtypes.QUANTIZED)}")
    dtype = np.dtype(config.dtype)
    low, high = dtypes.limits(dtype)
    bounds = config.bounds or (low, high)
    require(bounds[0] <= high and bounds[1] >= low, "bounds", bounds, f"{dtype} holds {low} to {high}")
    return np.asarray(max(bounds[0], low), np.int32), np.asarray(min(bounds[1], high), np.int32), dtype


def _float_stage(config: OutputStageConfig, channels: int, axis: int) -> Stored:
    for name in ("multiplier", "shift"):
        require(not getattr(config, name), name, getattr(config, name), "the float kind takes a scale in its place")
    scaling = FloatScaling(
        _per_channel(config, "scale", channels, axis).astype(np.float32), np.asarray(config.offset, np.float32)
    )
    if config.dtype is None or config.dtype != dtypes.FLOAT32:
        return OutputStage(scaling, np.zeros((), np.int32), *_stored_as(config))
    require(config.bounds is None, "bounds", config.bounds, "a float32 result takes none")
    return Clamped(jax.tree_util.Partial(FloatScaling.real, scaling), dtypes.FLOAT32)


def _stage(config: OutputStageConfig, channels: int, axis: int) -> OutputStage:
    require(config.scale is None, "scale", config.scale, "only the float kind takes one")
    multiplier, shift = (
        _per_channel(config, name, channels, axis).astype(np.int32) for name in ("multiplier", "shift")
    )
    smallest, largest, dtype = _stored_as(config)
    low, high = dtypes.limits(dtype)
    offset = np.asarray(config.offset, np.int32)
    if config.kind == "fixed_point":
        # An offset outside the dtype could wrap the sum, and then large results would not saturate.
        saturation = dtypes.span(dtype) if low <= config.offset <= high else None
        return OutputStage(double_rounding(multiplier, shift, saturation=saturation), offset, smallest, largest, dtype)
    require(shift.min() >= 0, "shift", config.shift, "the integer kind only shifts right")
    return OutputStage(IntegerScaling(offset, multiplier, shift), np.zeros((), np.int32), smallest, largest, dtype)


def _rescale(
    acc: jax.Array, bias: jax.Array | None, *operands: Stored, apply: Callable[..., jax.Array], axis: int
) -> jax.Array:
    return apply(acc, *operands) if bias is None else apply(acc, bias.reshape(-1, *[1] * (-1 - axis)), *operands)


def _add_bias(acc: jax.Array, *bias: jax.Array) -> jax.Array:
    return jnp.add(*jnp.broadcast_arrays(acc, *bias)) if bias else acc
