"""Operators that follow the order along an axis: running sums, and the largest values."""

from collections.abc import Callable
from typing import Annotated

import jax
import jax.numpy as jnp
from jax import lax

from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Config, Flag, Int32, config, integer
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, axis_of, require_single_scale
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_along, dispatch_plan
from jacl.kernels.xla.top_k import by_sorting


@config
class CumsumConfig(Config):
    """Options of `cumsum`.

    Attributes:
        axis: The axis to sum along.
        exclusive: Whether each sum leaves out the value at its own position.
        reverse: Whether the sums start at the far end.
    """

    axis: Int32 = -1
    exclusive: Flag = False
    reverse: Flag = False


@config
class TopKConfig(Config):
    """Options of `top_k`.

    Attributes:
        k: How many values to keep.
    """

    k: Annotated[int, integer(0)] = 1


@operator((*types.FLOATS, *types.INTEGERS))
def cumsum(x: Spec, *, config: CumsumConfig = CumsumConfig()) -> Plan:
    """Return the running sums `y[i] = x[0] + ... + x[i]` along an axis. Integers wrap.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.cumsum(jnp.array([1, 2, 3]), config=jacl.CumsumConfig(exclusive=True)).tolist()
    [0, 1, 3]
    """
    axis, direction = axis_of("axis", config.axis, x), {"exclusive": config.exclusive, "reverse": config.reverse}
    return dispatch_along(
        Plan(x, compiled(_cumsum, axis=axis, **direction)), problems.RunningSum, x, [axis], **direction
    )


def _cumsum(x: jax.Array, *, axis: int, exclusive: bool, reverse: bool) -> jax.Array:
    terms = x.astype(dtypes.accumulator(x.dtype)) if dtypes.is_float(x.dtype) else x
    if exclusive:  # Move the terms one place on.
        moved = (-1, 1, 0) if reverse else (1, -1, 0)
        terms = lax.pad(terms, terms.dtype.type(0), [moved if at == axis else (0, 0, 0) for at in range(x.ndim)])
    return lax.cumsum(terms, axis, reverse).astype(x.dtype)


@operator(types.NUMBERS, returns=tuple[LikeInput, jax.Array])
def top_k(x: Spec, *, config: TopKConfig = TopKConfig()) -> Plan:
    """Return the `k` largest values along the last axis, the largest first, and their int32 indices.

    Of equal values, the one with the lower index comes first. NaN comes last.

    >>> import jacl, jax.numpy as jnp
    >>> values, indices = jacl.top_k(jnp.array([3, 9, 3, 1]), config=jacl.TopKConfig(k=2))
    >>> values.tolist(), indices.tolist()
    ([9, 3], [1, 0])
    """
    require_single_scale("x", x)
    require(x.ndim > 0 and config.k <= x.shape[-1], "k", config.k, f"the last axis of x ({x}) must be that long")
    shape = (*x.shape[:-1], config.k)
    indices = dispatch_plan(Plan(Spec(shape, dtypes.INT32), compiled(by_sorting, k=config.k)), problems.TopK, [x])
    return Plan((x._replace(shape=shape), indices.output), compiled(_top_k, find=indices.compute))


def _top_k(x: jax.Array, *, find: Callable[[jax.Array], jax.Array]) -> tuple[jax.Array, jax.Array]:
    indices = find(lax.stop_gradient(x))
    return jnp.take_along_axis(x, indices, -1, mode="promise_in_bounds", wrap_negative_indices=False), indices
