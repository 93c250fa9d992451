"""Finds how a function uses its float leaves, and from that the axes along which to quantize each."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core.pytree import pytree, static
from jacl.ops.linear.quantized_weight import Arrangement, Factor, Role
from jacl.weights.views import PICK, Contraction, Run, View, size_of


class _Use(NamedTuple):
    """A product or a look-up. The runs' coordinates are the leaf's axes, and `alignments` those of their offsets."""

    summed: list[Run]
    outputs: list[Run]
    alignments: list[int]

    @property
    def summed_axes(self) -> frozenset[int]:
        return frozenset(run.coordinate for run in self.summed)


@dataclasses.dataclass(eq=False)
class Uses:
    """The products by one leaf, and the look-ups of its rows."""

    shape: tuple[int, ...]
    products: list[_Use] = dataclasses.field(default_factory=list)
    lookups: list[_Use] = dataclasses.field(default_factory=list)

    def view(self, aval: Any) -> View:
        """Return a view of the leaf that notes its uses here, and computes nothing."""
        return View.of(_Probe(self), aval, [[Run(axis, 1, n)] for axis, n in enumerate(self.shape)], len(self.shape))

    def arrangement(self) -> Arrangement | None:
        """Return the arrangement that suits the most weights in products, or else in look-ups.

        The first wins a tie, such as that between a forward and a backward pass.
        """
        uses = self.products or self.lookups
        groups = [[use for use in uses if use.summed_axes == other.summed_axes] for other in uses]
        best = max(groups, key=lambda group: sum(size_of(use.summed + use.outputs) for use in group), default=None)
        return Arrangement(tuple(_factors(at, n, best) for at, n in enumerate(self.shape))) if best else None


def _factors(axis: int, length: int, uses: Sequence[_Use]) -> tuple[Factor, ...]:
    """Split an axis around the strides that are summed. What is left counts outputs if any product has it so."""
    summed = [run for use in uses for run in use.summed if run.coordinate == axis]
    strides = [abs(run.stride) for use in uses for run in use.outputs if run.coordinate == axis]

    def factor(low: int, high: int) -> Factor:
        return Factor(Role.OUTPUTS if any(low <= stride < high for stride in strides) else Role.STACK, high // low)

    if not summed:
        return (factor(1, length),)
    low, high = min(abs(run.stride) for run in summed), max(abs(run.stride) * run.size for run in summed)
    are_aligned = length % high == 0 and all(use.alignments[axis] % high == 0 for use in uses)
    low, high = low if length % low == 0 else 1, high if are_aligned else length
    factors = factor(high, length), Factor(Role.DEPTH, high // low), factor(1, low)
    return tuple(factor for factor in factors if factor.length > 1)


@pytree
class _Probe:
    uses: Uses = static()

    @property
    def inspects_products(self) -> bool:
        return True

    def can_gather(self, coordinate: int) -> bool:
        return True

    def replicated(self) -> Self:
        return self

    def read(self, view: View) -> jax.Array:
        if view.picks:
            picked = [Run(axis, 1, 2) for axis, by in enumerate(view.picks.offsets) if by.traced is not None]
            self.uses.lookups.append(_use(view, _own(view.runs), picked))
        return jnp.zeros(view.shape, view.aval.dtype)

    def multiply(self, view: View, x: jax.Array, axes: Contraction, dtype: np.dtype) -> jax.Array | None:
        free = [axis for axis in range(len(view.axes)) if axis not in (*axes.summed, *axes.batch)]
        summed, outputs = (_own([run for axis in group for run in view.axes[axis]]) for group in (axes.summed, free))
        if not summed or not outputs:
            return None
        self.uses.products.append(_use(view, summed, outputs))
        own = [length for axis, length in enumerate(x.shape) if axis not in (*axes.x_summed, *axes.x_batch)]
        return jnp.zeros([*(view.shape[axis] for axis in axes.batch), *own, *(view.shape[at] for at in free)], dtype)


def _own(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.coordinate != PICK]


def _use(view: View, summed: list[Run], outputs: list[Run]) -> _Use:
    picks = view.picks.offsets if view.picks else view.offsets
    return _Use(summed, outputs, [math.gcd(a.alignment, b.alignment) for a, b in zip(view.offsets, picks, strict=True)])
