"""Reductions along axes."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.multipliers import split_mean_multiplier
from jacl.arithmetic.profiles import Profile
from jacl.arithmetic.rescale import double_rounding
from jacl.arithmetic.stage import OutputStage, stored_range
from jacl.core import dtypes
from jacl.core.config import Config, Flag, Output, config, integer, optional, sequence
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, axis_of, output_spec, per_tensor, require_real
from jacl.kernels.sums import sum_in_int32


@config
class ReduceConfig(Config):
    """Options of `mean`.

    Attributes:
        axis: The axis or axes to reduce. None is all of them.
        keepdims: Whether reduced axes stay, with length 1.
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime whose rounding to follow.
    """

    axis: Annotated[int | Sequence[int] | None, optional(sequence(integer()))] = None
    keepdims: Flag = False
    output: Output = None
    profile: Profile = "acl"


@operator()
def mean(x: Spec, *, config: ReduceConfig = ReduceConfig()) -> Plan:
    """Return the mean along some axes.

    Quantized values are summed without their zero point. The sum is then rescaled as a convolution's is,
    by a Q31 multiplier into which `1 / count` is folded with a truncating division.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([[1, 2, 6], [10, 20, 30]], jnp.int8), jacl.Quantization(0.5))
    >>> jacl.mean(x, config=jacl.ReduceConfig(axis=1)).values.tolist()
    [3, 20]
    """
    require_real("x", x)
    axes = _axes(config.axis, x)
    count = math.prod(x.shape[axis] for axis in axes)
    require(count != 0, "x", x, f"a mean along axes {axes} needs at least one value")
    lengths = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
    shape = tuple(length for axis, length in enumerate(lengths) if config.keepdims or axis not in axes)
    if x.quantization is None:
        require(config.output is None, "output", config.output, "floats in give floats out: quantize the result")
        return Plan(Spec(shape, x.dtype), compiled(_mean_of_floats, axes=axes, keepdims=config.keepdims))
    output = output_spec(shape, x.dtype, config.output or x.quantization)
    target = per_tensor("output", output)
    multiplier, shift = split_mean_multiplier(x.quantization.scale / target.scale, count)
    require(shift > -31, "output", target, "the ratio of scales must be below 2**30")
    rescale = double_rounding(multiplier, shift, bound=count * dtypes.span(x.dtype))
    stage = OutputStage(rescale, np.asarray(target.zero_point, np.int32), *stored_range(output, None), x.dtype)
    zero_sum = np.asarray(x.quantization.zero_point * count).astype(np.int32)
    return Plan(output, compiled(_mean_of_integers, axes=axes, keepdims=config.keepdims), (zero_sum, stage))


def _axes(axis: Any, x: Spec) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(x.ndim))
    axes = sorted(axis_of("axis", item, x) for item in axis)
    require(len(set(axes)) == len(axes), "axis", axis, "it names an axis twice")
    return tuple(axes)


def _mean_of_floats(x: jax.Array, *, axes: tuple[int, ...], keepdims: bool) -> jax.Array:
    return jnp.mean(x, axes, dtypes.accumulator(x.dtype), keepdims=keepdims).astype(x.dtype)


def _mean_of_integers(
    x: jax.Array, zero_sum: Any, stage: OutputStage, *, axes: tuple[int, ...], keepdims: bool
) -> jax.Array:
    means = stage(sum_in_int32(x, axes) - zero_sum)
    return means if keepdims else means.squeeze(axes)
