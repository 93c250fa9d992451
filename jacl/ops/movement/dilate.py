"""Spreading values apart along any axes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Annotated

import jax
import numpy as np

from jacl.core import types
from jacl.core.config import Config, config, integer, pair, sequence
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_like, require_shape, require_single_scale
from jacl.ops.movement.pad import fill_value, plan_padding


@config
class DilateConfig(Config):
    """Options of `dilate`.

    Attributes:
        strides: For each axis, the step between the places where neighbouring values land.
        widths: One `(before, after)` for each axis, or none. A negative width crops.
    """

    strides: Annotated[int | Sequence[int], sequence(integer(1))]
    widths: Annotated[Sequence[Sequence[int]], sequence(pair(integer()))] = ()


@operator(types.ANY)
def dilate(x: Spec, value: Spec | None = None, *, config: DilateConfig) -> Plan:
    """Return `y[before + i * stride] = x[i]` along each axis, with the scalar `value`, or real zero, everywhere else.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.dilate(jnp.array([1, 2, 3]), config=jacl.DilateConfig(strides=2, widths=[(1, -1)])).tolist()
    [0, 1, 0, 2, 0]
    """
    require_single_scale("x", x)
    strides, widths = np.ravel(config.strides).tolist(), config.widths or [(0, 0)] * x.ndim
    for name, items in (("strides", strides), ("widths", widths)):
        require(len(items) == x.ndim, name, items, f"x ({x}) has {x.ndim} axes")
    if value is not None:
        require_like("value", value, "x", x)
        require_shape("value", value, (), "a scalar")
        require(value.quantization == x.quantization, "value", value, "it must have the quantization of x")
    padding = tuple((before, after, stride - 1) for (before, after), stride in zip(widths, strides, strict=True))
    lengths = zip(x.shape, padding, strict=True)
    shape = tuple(before + length + max(length - 1, 0) * gap + after for length, (before, after, gap) in lengths)
    require(all(length >= 0 for length in shape if isinstance(length, int)), "widths", widths, "they crop too much")
    if any(width < 0 for sides in widths for width in sides):
        plan = Plan(x._replace(shape=shape), compiled(jax.lax.pad, padding_config=padding), (fill_value(x),))
    else:
        plan = plan_padding(x, widths, [stride - 1 for stride in strides])
    return dataclasses.replace(plan, compute=compiled(_dilate, pad=plan.compute))


def _dilate(x: jax.Array, value: jax.Array | None, zero: jax.Array, *, pad: Callable[..., jax.Array]) -> jax.Array:
    return pad(x, zero if value is None else value)
