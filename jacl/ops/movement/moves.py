"""Describes an operator that only moves values: once, for XLA and as the strided views that kernels copy."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.rules.formula import Formula
from jacl.core import sharding
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec
from jacl.core.window import ImageLayout, Window
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_plan
from jacl.kernels.views import Axis, View
from jacl.kernels.xla.windows import side_by_side


class _Step(NamedTuple):
    function: Callable[[jax.Array, Any], jax.Array]
    argument: Any
    view: View


@dataclasses.dataclass(frozen=True)
class Moves:
    """The steps so far from the array `x` to one of this `shape`. Each method returns them with one more."""

    x: Spec
    shape: tuple[int, ...]
    steps: tuple[_Step, ...] = ()

    @classmethod
    def of(cls, x: Spec) -> "Moves":
        return cls(x, x.shape)

    def reshape(self, *shape: int) -> "Moves":
        return self if shape == self.shape else self._then(sharding.reshape, shape, View.of(shape))

    def transpose(self, *order: int) -> "Moves":
        return self._then(lax.transpose, order, View(tuple(self._axes[axis] for axis in order)))

    def reverse(self, *axes: int) -> "Moves":
        own = tuple(Axis(length, -step if at in axes else step) for at, (length, step) in enumerate(self._axes))
        offset = sum((self.shape[axis] - 1) * self._axes[axis].stride for axis in axes)
        return self._then(lax.rev, axes, View(own, offset))

    def take(self, axis: int, indices: range) -> "Moves":
        """Keep a range of indices along an axis, which may fall."""
        if indices.step < 0:
            return self.take(axis, indices[::-1]).reverse(axis)
        indices, axes, stride = indices or range(0), list(self._axes), self._axes[axis].stride
        axes[axis] = Axis(len(indices), indices.step * stride)
        return self._then(_slice, (axis, indices), View(tuple(axes), indices.start * stride))

    def windows(self, window: Window) -> "Moves":
        """Take the windows along axis 1, which is already padded, and join their taps along the last axis."""
        batch, (_, stride), *others, last = self._axes
        outputs = Axis(window.output[0], stride * window.stride[0])
        taps = Axis(window.size[0], stride * window.dilation[0])
        shape = [*(axis.length for axis in (batch, outputs, *others)), taps.length * last.length]
        return self._then(_side_by_side, window, View((batch, outputs, *others, taps, last)), shape)

    def tile(self, *repeats: int) -> "Moves":
        pairs = list(zip(repeats, self._axes, strict=True))
        view = View(tuple(each for count, axis in pairs for each in (Axis(count, 0), axis)))
        return self._then(jnp.tile, repeats, view, [count * axis.length for count, axis in pairs])

    def to_kernel(self, layout: ImageLayout) -> "Moves":
        """Turn a user's image into a channels-last batch."""
        batch = self if layout.batched else self.reshape(1, *self.shape)
        return batch.transpose(0, 2, 3, 1) if layout.channels_first else batch

    def to_user(self, layout: ImageLayout) -> "Moves":
        """Undo `to_kernel`."""
        batch = self.transpose(0, 3, 1, 2) if layout.channels_first else self
        return batch if layout.batched else batch.reshape(*batch.shape[1:])

    def plan(self, output: Spec | None = None, conversion: Formula | None = None) -> Plan:
        """`output` is the result's spec, if it differs from that of `x` in more than its shape."""
        portable = compiled(_move, steps=tuple(step[:2] for step in self.steps))
        plan = Plan(output or self.x._replace(shape=self.shape), portable, (conversion,) if conversion else ())
        return dispatch_plan(plan, problems.Move, [self.x], views=tuple(step.view for step in self.steps))

    @property
    def _axes(self) -> tuple[Axis, ...]:
        return View.of(self.shape).axes

    def _then(self, function: Any, argument: Any, view: View, shape: Sequence[int] | None = None) -> "Moves":
        lengths = tuple(shape or (axis.length for axis in view.axes))
        return Moves(self.x, lengths, (*self.steps, _Step(function, argument, view)))


def in_sequence(first: Plan, *later: Plan) -> Plan:
    """Return the plan that gives each plan's result to the next."""
    plans = first, *later
    compute = compiled(_in_sequence, functions=tuple(plan.compute for plan in plans))
    return Plan(plans[-1].output, compute, tuple(plan.operands for plan in plans)) if later else first


def _in_sequence(x: jax.Array, *operands: Sequence[np.ndarray], functions: Sequence[Callable[..., Any]]) -> jax.Array:
    for function, own in zip(functions, operands, strict=True):
        x = function(x, *own)
    return x


def _move(x: jax.Array, conversion: Formula | None = None, *, steps: Sequence[tuple[Any, ...]]) -> jax.Array:
    for function, argument in steps:
        x = function(x, argument)
    return conversion.function(x) if conversion else x


def _slice(x: jax.Array, along: tuple[int, range]) -> jax.Array:
    axis, indices = along
    return lax.slice_in_dim(x, indices.start, min(indices.stop, x.shape[axis]), indices.step, axis)


def _side_by_side(x: jax.Array, window: Window) -> jax.Array:
    return side_by_side(x, window, 0)
