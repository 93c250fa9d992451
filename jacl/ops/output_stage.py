"""ACL's output stages, on plain arrays."""

from collections.abc import Sequence
from typing import Annotated, Any

import jax
import numpy as np
from jax.typing import DTypeLike

from jacl.arithmetic.rescale import IntegerScaling, double_rounding
from jacl.arithmetic.stage import OutputStage
from jacl.core import dtypes
from jacl.core.config import Config, Int32, choice, config, integer, interval, one_or_many, optional, read_dtype
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import along_axis
from jacl.core.spec import Spec, axis_of, require_plain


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
        kind: "fixed_point" (ACL's QUANTIZE_DOWN_FIXEDPOINT) or "integer" (QUANTIZE_DOWN).
    """

    multiplier: Annotated[int | Sequence[int] | None, optional(one_or_many(integer()))] = None
    shift: Annotated[int | Sequence[int], one_or_many(integer(-31, 31))] = 0
    offset: Int32 = 0
    dtype: Annotated[DTypeLike | None, optional(read_dtype)] = None
    bounds: Annotated[Sequence[int] | None, optional(interval(integer()))] = None
    axis: Int32 = -1
    kind: Annotated[str, choice("fixed_point", "integer")] = "fixed_point"


@operator()
def output_stage(acc: Spec, bias: Spec | None = None, *, config: OutputStageConfig = OutputStageConfig()) -> Plan:
    """Add a bias along the channel axis and, for int32 accumulators, rescale them to 8 or 16 bits.

    With `v = acc + bias`, the fixed-point kind shifts `v` left if `shift < 0`, takes
    `(v * multiplier + 2**30) >> 31`, shifts that right with ties away from zero, adds `offset` and clamps.
    The integer kind clamps `((v + offset) * multiplier) >> shift`. Sums and left shifts wrap in int32.
    To add a float bias in place, call this under `jax.jit` and donate `acc`.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.OutputStageConfig(multiplier=2**30, shift=1, dtype=jnp.int8)
    >>> jacl.output_stage(jnp.array([1, 5, -6, 1000], jnp.int32), config=config).tolist()
    [1, 2, -2, 127]
    """
    require_plain("acc", acc, [dtypes.INT32, *dtypes.FLOATS])
    axis = axis_of("axis", config.axis, acc) - acc.ndim
    if bias is not None:
        require_plain("bias", bias, [acc.dtype])
        require(
            bias.shape == (acc.shape[axis],), "bias", bias, f"axis {config.axis} of acc has length {acc.shape[axis]}"
        )
    compute = compiled(_output_stage, axis=axis)
    if acc.dtype == dtypes.INT32:
        stage = _stage(config, acc.shape[axis], axis)
        return Plan(Spec(acc.shape, stage.dtype), compute, (stage,))
    for name in ("multiplier", "shift", "offset", "bounds", "kind"):
        value = getattr(config, name)
        require(value == getattr(OutputStageConfig, name), name, value, f"acc is {acc.dtype}, which is not rescaled")
    require(config.dtype is None or config.dtype == acc.dtype, "dtype", config.dtype, f"floats stay {acc.dtype}")
    return Plan(acc, compute, (None,))


def _stage(config: OutputStageConfig, channels: int, axis: int) -> OutputStage:
    require(config.multiplier is not None, "multiplier", None, "int32 accumulators need one")
    known = config.dtype is not None and config.dtype in dtypes.QUANTIZED
    require(known, "dtype", config.dtype, f"int32 accumulators become {dtypes.either(dtypes.QUANTIZED)}")
    dtype = np.dtype(config.dtype)
    for name, values in (("multiplier", config.multiplier), ("shift", config.shift)):
        if isinstance(values, tuple):
            require(len(values) == channels, f"the length of {name}", len(values), f"acc has {channels} channels")
    multiplier, shift = (along_axis(values, axis).astype(np.int32) for values in (config.multiplier, config.shift))
    low, high = dtypes.limits(dtype)
    bounds = config.bounds or (low, high)
    require(bounds[0] <= high and bounds[1] >= low, "bounds", bounds, f"{dtype} holds {low} to {high}")
    clamp = np.asarray(max(bounds[0], low), np.int32), np.asarray(min(bounds[1], high), np.int32)
    offset = np.asarray(config.offset, np.int32)
    if config.kind == "fixed_point":
        # An offset outside the dtype could wrap the sum, and then large results would not saturate.
        saturation = dtypes.span(dtype) if low <= config.offset <= high else None
        return OutputStage(double_rounding(multiplier, shift, saturation=saturation), offset, *clamp, dtype)
    require(shift.min() >= 0, "shift", config.shift, "the integer kind only shifts right")
    return OutputStage(IntegerScaling(offset, multiplier, shift), np.zeros((), np.int32), *clamp, dtype)


def _output_stage(acc: jax.Array, bias: Any, stage: OutputStage | None, *, axis: int) -> jax.Array:
    if bias is not None:
        acc = acc + jax.lax.broadcast_in_dim(bias, acc.shape, [acc.ndim + axis])
    return acc if stage is None else stage(acc)
