"""Padding with a constant or a mirror image."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes, types
from jacl.core.config import Config, Scalar, choice, config, integer, is_sequence, pair
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import KernelTask, Plan, compiled
from jacl.core.spec import Spec
from jacl.kernels.dispatch import dispatch
from jacl.kernels.padding import Padding


def _read_widths(name: str, value: Any) -> tuple[tuple[int, int], ...]:
    pairs = is_sequence(value) and all(is_sequence(item) for item in value)
    require(pairs, name, value, "it must be a sequence with one (before, after) for each axis")
    return tuple(pair(integer(0))(name, item) for item in value)


@config
class PadConfig(Config):
    """Options of `pad`.

    Attributes:
        widths: One `(before, after)` for each axis. More pairs than axes add leading axes.
        mode: "constant", "reflect" (the edge is not repeated), "symmetric" (it is) or "edge" (only the edge is).
        value: The stored value of constant padding. None is real zero, which is the zero point.
    """

    widths: Annotated[Sequence[Sequence[int]], _read_widths]
    mode: Annotated[str, choice("constant", "reflect", "symmetric", "edge")] = "constant"
    value: Scalar = None


@operator(types.ANY)
def pad(x: Spec, *, config: PadConfig) -> Plan:
    """Pad an array of any dtype and rank, as `numpy.pad` does. A `QuantizedArray` keeps its quantization.

    A mirror reaches once across an axis of length `n`: `n - 1` cells to reflect, `n` for symmetric.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.pad(jnp.array([1, 2, 3]), config=jacl.PadConfig(widths=[(2, 1)], mode="reflect")).tolist()
    [3, 2, 1, 2, 3, 2]
    """
    widths = config.widths
    require(len(widths) >= x.ndim, "widths", widths, f"x ({x}) needs a pair for each of its {x.ndim} axes")
    shape = (*[1] * (len(widths) - x.ndim), *x.shape)
    if x.quantization is not None and x.quantization.axis is not None:
        rule = f"axis {x.quantization.axis} has a scale for each channel, so it cannot grow"
        require(not any(widths[x.quantization.axis]), "widths", widths, rule)
    if config.mode == "constant":
        return plan_padding(x._replace(shape=shape), widths, value=fill_value(x, config.value))
    require(config.value is None, "value", config.value, f"mode {config.mode!r} takes none")
    for axis, (length, sides) in enumerate(zip(shape, widths, strict=True)):
        most = math.inf if config.mode == "edge" and length else length - (config.mode == "reflect")
        rule = f"{config.mode} padding of an axis of length {length} reaches at most {most}"
        require(not any(sides) or max(sides) <= most, f"widths[{axis}]", sides, rule)
    return _plan(x._replace(shape=shape), Padding(_pairs(widths), config.mode), None)


def plan_padding(
    x: Spec, widths: Sequence[Sequence[int]], gaps: Sequence[int] = (), value: np.ndarray | None = None
) -> Plan:
    """Plan to put a stored `value`, by default real zero, around the values along each axis, and in `gaps` between."""
    problem = Padding(_pairs(widths), "constant", tuple(gaps))
    return _plan(x, problem, fill_value(x) if value is None else value)


def _pairs(widths: Sequence[Sequence[int]]) -> tuple[tuple[int, int], ...]:
    return tuple((before, after) for before, after in widths)


def _plan(x: Spec, problem: Padding, value: np.ndarray | None) -> Plan:
    output = x._replace(shape=problem.result_for(x, value).shape)
    return Plan(output, compiled(_pad, problem=problem), (value,), KernelTask(problem, (x.shape,), value))


def fill_value(x: Spec, value: float | None = None) -> np.ndarray:
    """Return a stored value as a scalar of `x`'s dtype. None is real zero."""
    if value is None:
        value = 0 if x.quantization is None else x.quantization.zero_point
        require(np.ndim(value) == 0, "value", None, "the channels of x have different zero points: name a value")
    elif not jnp.issubdtype(x.dtype, jnp.inexact):
        low, high = (0, 1) if x.dtype == np.bool_ else dtypes.limits(x.dtype)
        rule = f"{x.dtype} holds whole numbers from {low} to {high}"
        require(low <= value <= high and value == int(value), "value", value, rule)
    elif math.isfinite(value):
        require(abs(value) <= float(jnp.finfo(x.dtype).max), "value", value, f"it overflows {x.dtype}")
        value = float(value)
    return np.asarray(value, x.dtype)


def _pad(x: jax.Array, value: jax.Array | None, *, problem: Padding) -> jax.Array:
    x = jax.lax.expand_dims(x, range(len(problem.widths) - x.ndim))
    return dispatch(problem, [x], value)
