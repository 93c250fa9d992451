"""Arrays whose transposes and axes of length 1 are only noted, until an operator needs them in memory.

A channels-first network thus runs channels-last from its first convolution to its last, without transposes between.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from jacl.graph.ir import Value
from jacl.graph.rewrites.editor import Editor

_Item = TypeVar("_Item")


@dataclasses.dataclass(frozen=True)
class View:
    """A value with its axes rearranged. `axes` gives the value's axis for each of the view's, or None for a new one.

    New axes, and the axes of the value that are left out, have length 1.
    """

    value: Value
    axes: tuple[int | None, ...]

    @classmethod
    def of(cls, value: Value) -> "View":
        return cls(value, tuple(range(value.spec.ndim)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(1 if axis is None else self.value.spec.shape[axis] for axis in self.axes)

    @property
    def long_axes(self) -> list[int]:
        """The value's axes whose length is not 1, in the view's order."""
        return [axis for axis in self.axes if axis is not None and self.value.spec.shape[axis] != 1]

    def transposed(self, order: Iterable[int]) -> "View":
        return View(self.value, tuple(self.axes[axis] for axis in order))

    def moved(self, places: Sequence[int]) -> "View":
        """Return the view in which axis `n` has become axis `places[n]`."""
        return self.transposed(places.index(axis) for axis in range(len(places)))

    def over(self, value: Value) -> "View":
        """Return the same rearrangement of another value."""
        return View(value, self.axes)

    def stored_axes(self, axes: Iterable[int]) -> list[int]:
        """Return the value's axes for some of the view's, leaving out new ones."""
        return [stored for axis in axes if (stored := self.axes[axis]) is not None]

    def by_stored_axis(self, items: Sequence[_Item], default: _Item) -> list[_Item]:
        """Turn an item for each of the view's axes into one for each of the value's."""
        return [items[self.axes.index(axis)] if axis in self.axes else default for axis in range(self.value.spec.ndim)]


class ViewEditor(Editor):
    """Builds a graph from views.

    Attributes:
        resized: For the result of each resize, its kind and its input, so that one along the other axis can join it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.resized: dict[Value, tuple[str, Value]] = {}
        self._arranged: dict[View, Value] = {}
        self._before_reshape: dict[Value, Value] = {}

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        """Reshape what the last reshape started from, so that there are never two in a row."""
        if tuple(shape) == value.spec.shape:
            return value
        original = self._before_reshape.get(value, value)
        result = super().reshape(original, shape)
        self._before_reshape[result] = original
        return result

    def array(self, view: View) -> Value:
        """Return a value that has the view's order and shape."""
        if view not in self._arranged:
            self._arranged[view] = self.reshape(self._in_order(view), view.shape)
        return self._arranged[view]

    def reshaped(self, view: View, shape: Sequence[int]) -> View:
        """Return a view in another shape. That adds no node if only axes of length 1 come or go."""
        if [length for length in shape if length != 1] != [length for length in view.shape if length != 1]:
            return self._regrouped(view, shape) or View.of(self.reshape(self._in_order(view), shape))
        if tuple(shape) == view.value.spec.shape and view.long_axes == sorted(view.long_axes):
            return View.of(view.value)
        axes = iter(view.long_axes)
        return View(view.value, tuple(None if length == 1 else next(axes) for length in shape))

    def _regrouped(self, view: View, shape: Sequence[int]) -> View | None:
        """Split and merge axes where they are stored, without a transpose, if merged ones are neighbours there too."""
        stored, long = sorted(view.long_axes), [axis for axis, length in enumerate(shape) if length != 1]
        if view.long_axes == stored or 0 in shape:
            return None
        old = [(stored.index(axis), view.value.spec.shape[axis]) for axis in view.long_axes]
        groups = sorted(_groups(old, [(axis, shape[axis]) for axis in long]))
        if [place for places, _ in groups for place in places] != list(range(len(stored))):
            return None
        order = [*(axis for axis in range(len(shape)) if axis not in long), *(at for _, new in groups for at in new)]
        return View.of(self.reshape(view.value, [shape[axis] for axis in order])).moved(order)

    def covering(self, view: View, axes: Iterable[int]) -> View:
        """Return an equal view, whose value has an axis for each of these."""
        return view if all(view.axes[axis] is not None for axis in axes) else View.of(self.array(view))

    def aligned(self, view: View, lead: View) -> Value:
        """Return a view's values, arranged as those of `lead` are stored. A scalar stays one."""
        if not view.axes:
            return self.array(view)
        axes = [view.axes[lead.axes.index(axis)] if axis in lead.axes else None for axis in range(lead.value.spec.ndim)]
        return self.array(View(view.value, tuple(axes)))

    def _in_order(self, view: View) -> Value:
        if view.long_axes == sorted(view.long_axes):
            return view.value
        spare = [axis for axis in range(view.value.spec.ndim) if axis not in view.axes]
        order = [spare.pop(0) if axis is None else axis for axis in view.axes if axis is not None or spare]
        return self.transpose(view.value, [*spare, *order])


def _groups(old: list[tuple[int, int]], new: list[tuple[int, int]]) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the shortest runs of axes that hold the same values before and after a reshape. Axes come with lengths."""
    while old:
        before, after = [old.pop(0)], [new.pop(0)]
        while excess := math.prod(length for _, length in before) - math.prod(length for _, length in after):
            (after if excess > 0 else before).append((new if excess > 0 else old).pop(0))
        yield [axis for axis, _ in before], [axis for axis, _ in after]
