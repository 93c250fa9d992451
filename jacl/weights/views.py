"""Strided views of a leaf: its slices, transposes, reshapes and gathers, noted without reading it.

A view's source is an array with a few *coordinates*, such as the stack, the outputs and the depth. Each axis of the
view is a product of *runs*, each of which steps along one coordinate. A method returns None if no view is its result.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core.pytree import pytree, static
from jacl.weights.placement import typed

# One more coordinate, which counts the indices of a gather. A broadcast steps along it with a stride of 0.
PICK = -1


class Run(NamedTuple):
    coordinate: int
    stride: int
    size: int


Axis = tuple[Run, ...]


class Contraction(NamedTuple):
    """The axes of a product between an array and a view. Its result is `[*batch, *x's others, *the view's others]`."""

    x_summed: tuple[int, ...]
    summed: tuple[int, ...]
    x_batch: tuple[int, ...] = ()
    batch: tuple[int, ...] = ()


class Source(Protocol):
    """The pytree that a view reads."""

    @property
    def inspects_products(self) -> bool:
        """Whether it must see every product, even where multiplying the dequantized view would be faster."""

    def can_gather(self, coordinate: int) -> bool: ...

    def replicated(self) -> "Source":
        """Return what the source is once every device has all of it."""

    def read(self, view: "View") -> jax.Array: ...

    def multiply(self, view: "View", x: jax.Array, axes: Contraction, dtype: np.dtype) -> jax.Array | None:
        """Return a product, or None if it has no kernel."""


@pytree
class Offset:
    """Where a view starts along a coordinate: at `known + traced`, of which the second is a multiple of `step`."""

    known: int = static(default=0)
    traced: Any = None
    step: int = static(default=0)

    @property
    def value(self) -> Any:
        return self.known if self.traced is None else self.traced + self.known

    @property
    def alignment(self) -> int:
        return math.gcd(self.known, self.step)

    def plus(self, index: Any, stride: int) -> "Offset":
        if isinstance(index, int):
            return Offset(self.known + index * stride, self.traced, self.step)
        traced = index * stride if self.traced is None else self.traced + index * stride
        return Offset(self.known, traced, math.gcd(self.step, stride))


@pytree
class Picks:
    """The indices of a gather: a vector of offsets for each coordinate. Where `valid` is false, the value is `fill`."""

    offsets: tuple[Offset, ...]
    valid: Any
    fill: Any


@pytree
class View:
    """An array that has not been computed. `aval` gives its dtype and sharding, and `gain` is a scalar factor."""

    source: Source
    aval: Any = static()
    axes: tuple[Axis, ...] = static()
    offsets: tuple[Offset, ...]
    picks: Picks | None = None
    gain: Any = None

    @classmethod
    def of(cls, source: Source, aval: Any, axes: Iterable[Iterable[Run]], coordinates: int) -> Self:
        return cls(source, aval, tuple(map(merged, axes)), (Offset(),) * (coordinates + 1))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(size_of, self.axes))

    @property
    def runs(self) -> list[Run]:
        return [run for axis in self.axes for run in axis]

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def read(self) -> jax.Array:
        return typed(self.source.read, self.aval)(self)

    def transposed(self, order: Iterable[int]) -> Self:
        return self.replace(axes=tuple(self.axes[axis] for axis in order))

    def reshaped(self, shape: Sequence[int]) -> Self | None:
        runs, axes = list(merged(self.runs)), []
        for length in shape:
            axis: list[Run] = []
            while missing := length // size_of(axis) - 1:
                run = runs.pop(0)
                size = min(run.size, missing + 1)
                if run.size % size or (missing + 1) % size:
                    return None
                axis.append(Run(run.coordinate, run.stride * (run.size // size), size))
                runs[:0] = [run._replace(size=run.size // size)] * (size < run.size)
            axes.append(tuple(axis))
        return self.replace(axes=tuple(axes))

    def broadcast(self, shape: Sequence[int], places: Sequence[int]) -> Self:
        kept = dict(zip(places, self.axes, strict=True))
        return self.replace(axes=tuple(kept.get(at) or merged([Run(PICK, 0, n)]) for at, n in enumerate(shape)))

    def reversed(self, axis: int) -> Self:
        last = self.advanced(self.axes[axis], self.shape[axis] - 1)
        return last._with_axis(axis, [run._replace(stride=-run.stride) for run in self.axes[axis]])

    def sliced(self, axis: int, start: Any, size: int, step: int = 1) -> Self | None:
        """Take `size` values from `start` on, which may be traced, and must be in range."""
        runs = self.axes[axis]
        if size == self.shape[axis]:
            return self
        moved = self.advanced(runs, start)
        if size == 1:
            return moved._with_axis(axis, [])
        if len(runs) == 1:
            return moved._with_axis(axis, [Run(runs[0].coordinate, runs[0].stride * step, size)])
        for at, run in enumerate(runs if isinstance(start, int) and step == 1 else ()):
            inner = size_of(runs[at + 1 :])
            if start % inner == size % inner == 0 and start // inner % run.size + size // inner <= run.size:
                return moved._with_axis(axis, [run._replace(size=size // inner), *runs[at + 1 :]])
        return None

    def item(self, index: Any) -> Self:
        """Return `view[index]`."""
        return self.advanced(self.axes[0], index).replace(axes=self.axes[1:])

    def advanced(self, runs: Sequence[Run], index: Any) -> Self:
        """Move the view's start to the position `index` among some runs."""
        return self.replace(offsets=advanced(self.offsets, runs, index))

    def _with_axis(self, axis: int, runs: Iterable[Run]) -> Self:
        return self.replace(axes=(*self.axes[:axis], merged(runs), *self.axes[axis + 1 :]))

    def starts(self, runs: Sequence[Run] = ()) -> tuple[tuple[Offset, ...], Any]:
        """Return the offsets of each position among some runs, with the gather's added, and where those are valid."""
        offsets = advanced(self.offsets, runs, jnp.arange(size_of(runs), dtype=np.int32)) if runs else self.offsets
        if self.picks is None:
            return offsets, None
        pick, valid = offsets[PICK].value, self.picks.valid
        pairs = zip(offsets, self.picks.offsets, strict=True)
        moved = (own if by.traced is None else own.plus(by.traced[pick] // by.step, by.step) for own, by in pairs)
        return tuple(moved), None if valid is None else valid[pick]


def size_of(runs: Iterable[Run]) -> int:
    return math.prod(run.size for run in runs)


def merged(runs: Iterable[Run]) -> Axis:
    """Join neighbours that continue each other, and drop runs of one value."""
    result: list[Run] = []
    for run in (run for run in runs if run.size != 1):
        continues = result and result[-1][:2] == (run.coordinate, run.stride * run.size)
        result.append(run._replace(size=run.size * result.pop().size) if continues else run)
    return tuple(result)


def advanced(offsets: Sequence[Offset], runs: Sequence[Run], index: Any) -> tuple[Offset, ...]:
    moved = list(offsets)
    for at, run in enumerate(runs):
        inner = size_of(runs[at + 1 :])
        digit = index if inner == 1 else index // inner
        if run.stride:
            moved[run.coordinate] = moved[run.coordinate].plus(digit % run.size if at else digit, run.stride)
    return tuple(moved)


def is_range(runs: Sequence[Run]) -> bool:
    """Return whether runs of one coordinate visit consecutive positions, in order."""
    return [run.stride for run in merged(runs)] in ([], [1])


def positions(runs: Sequence[Run], offset: Offset) -> Any:
    """Return the positions that runs of one coordinate visit."""
    steps = np.zeros((), np.int32)
    for run in runs:
        steps = np.add.outer(steps, np.arange(run.size, dtype=np.int32) * run.stride)
    return steps.ravel() + offset.value


def taken(array: jax.Array, runs: Sequence[Run], offset: Offset) -> jax.Array:
    """Return the positions of an array's last axis that some runs visit."""
    if not is_range(runs):
        return array[..., positions(runs, offset)]
    whole = size_of(runs) == array.shape[-1]
    return array if whole else jax.lax.dynamic_slice_in_dim(array, offset.value, size_of(runs), array.ndim - 1)
