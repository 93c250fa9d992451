"""Strided views: for each value of a result in row-major order, its position in a flat source."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np


class Axis(NamedTuple):
    """A stride may be negative, or zero for an axis that repeats the source."""

    length: int
    stride: int


@dataclasses.dataclass(frozen=True)
class View:
    """The position of the value at an index is `offset` plus the sum of `index[i] * axes[i].stride`."""

    axes: tuple[Axis, ...]
    offset: int = 0

    @classmethod
    def of(cls, shape: Sequence[int]) -> Self:
        """Return the view of a whole array."""
        return cls(tuple(Axis(length, math.prod(shape[at + 1 :])) for at, length in enumerate(shape)))

    @property
    def size(self) -> int:
        return math.prod(axis.length for axis in self.axes)

    def positions(self) -> np.ndarray:
        """Return every value's position."""
        steps = (np.arange(length, dtype=np.int64) * stride for length, stride in self.axes)
        return np.ravel(sum(np.ix_(*steps), np.int64(self.offset)))

    def in_bytes(self, itemsize: int) -> "View":
        """Return the same view of values that have this many bytes each."""
        axes = (Axis(length, stride * itemsize) for length, stride in self.axes)
        return View((*axes, Axis(itemsize, 1)), self.offset * itemsize).merged()

    def merged(self) -> "View":
        """Return an equal view with the fewest axes.

        >>> View.of((2, 1, 3)).merged().axes
        (Axis(length=6, stride=1),)
        """
        axes: list[Axis] = []
        for length, stride in self.axes:
            if axes and axes[-1].stride == length * stride:
                axes[-1] = Axis(axes[-1].length * length, stride)
            elif length > 1:
                axes.append(Axis(length, stride))
        return View(tuple(axes), self.offset)

    def is_whole(self, size: int) -> bool:
        """Tell whether this is all of a source of `size` values, in its own order."""
        return self.merged() == View.of([size]).merged()

    def after(self, earlier: "View") -> "View | None":
        """Return this view of the result of an `earlier` one as a view of its source, or None if strides cannot say it.

        Each axis is cut into parts that run along one axis of the earlier view. No index may then leave that axis.
        """
        earlier = earlier.merged()
        dense = View.of([axis.length for axis in earlier.axes]).axes
        first = [self.offset // stride % length for length, stride in dense]
        lowest, highest, axes = list(first), list(first), []
        for axis in self.merged().axes:
            parts = _parts(axis, dense) if axis.stride else []
            if parts is None:
                return None
            axes += [Axis(length, step * earlier.axes[at].stride) for at, length, step in parts] or [axis]
            for at, length, step in parts:
                (lowest if step < 0 else highest)[at] += (length - 1) * step
        if any(low < 0 or high >= axis.length for low, high, axis in zip(lowest, highest, dense, strict=True)):
            return None
        offset = earlier.offset + sum(index * axis.stride for index, axis in zip(first, earlier.axes, strict=True))
        return View(tuple(axes), offset).merged()


def _parts(axis: Axis, dense: Sequence[Axis]) -> list[tuple[int, int, int]] | None:
    """Cut an axis along those of a whole array. Return the number of each of those, a length, and a step along it."""
    at = next(at for at, own in enumerate(dense) if own.stride <= abs(axis.stride))
    step, remainder = divmod(axis.stride, dense[at].stride)
    room = -(-dense[at].length // abs(step))
    if remainder or (axis.length > room and axis.length % room):
        return None
    if axis.length <= room:
        return [(at, axis.length, step)]
    outer = _parts(Axis(axis.length // room, axis.stride * room), dense)
    return outer and [*outer, (at, room, step)]


def composed(views: Iterable[View]) -> list[View]:
    """Return the fewest views that do what these do, each to the result of the one before it."""
    found: list[View] = []
    for view in views:
        while found and (both := view.after(found[-1])):
            view = both
            found.pop()
        found.append(view)
    return found
