"""Padding in plain XLA."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jacl.kernels.padding import Padding


def by_values(problem: Padding, x: jax.Array, value: Any) -> jax.Array:
    """Call XLA's own pad, or join mirrored slices."""
    if problem.mode == "constant":
        return lax.pad(x, value, [(axis.before, axis.after, axis.gap) for axis in problem.axes(x.shape)])
    if problem.mode == "edge":  # `jnp.pad` would slice every axis, a sharded batch too.
        return functools.reduce(_repeat_edges, enumerate(problem.widths), x)
    return jnp.pad(x, problem.widths, problem.mode) if problem.widths else x


def _repeat_edges(x: jax.Array, axis_and_sides: tuple[int, tuple[int, int]]) -> jax.Array:
    axis, sides = axis_and_sides
    if not any(sides):
        return x
    first, last = (jnp.repeat(lax.index_in_dim(x, at, axis), sides[at], axis) for at in (0, -1))
    return jnp.concatenate([first, x, last], axis)
