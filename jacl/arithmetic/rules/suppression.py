"""When one box suppresses another. A box is two corners, as four float32 values."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from jacl.arithmetic.values import Value


class Box(NamedTuple):
    left: Any
    top: Any
    right: Any
    bottom: Any
    area: Any


@dataclasses.dataclass(frozen=True)
class Overlap:
    """ACL's rule: an intersection over union above `threshold` suppresses, but only between boxes that have an area.

    Attributes:
        extent: What is added to each length. It is 1 where corners name whole pixels.
        least_side: The length below which a box is dropped, or None.
    """

    threshold: float
    extent: float = 0.0
    least_side: float | None = None

    def box(self, corners: Sequence[Value]) -> Box:
        left, top, right, bottom = corners
        return Box(left, top, right, bottom, self._length(left, right) * self._length(top, bottom))

    def is_large(self, box: Box) -> Any:
        if self.least_side is None:
            return True
        width, height = self._length(box.left, box.right), self._length(box.top, box.bottom)
        return (width >= self.least_side) & (height >= self.least_side)

    def suppresses(self, best: Box, box: Box) -> Any:
        """Boxes that meet have an area. The others stay out of the division, as a GPU is slow to divide a zero."""
        shared = self._intersection(best, box)
        return (shared > 0) & ((shared > 0).select(shared, 1) / (best.area + box.area - shared) > self.threshold)

    def _intersection(self, best: Box, box: Box) -> Value:
        width = self._length(box.left.maximum(best.left), box.right.minimum(best.right))
        height = self._length(box.top.maximum(best.top), box.bottom.minimum(best.bottom))
        return width.maximum(0) * height.maximum(0)

    def _length(self, first: Value, last: Value) -> Value:
        return last - first + self.extent if self.extent else last - first


class OverlapOfAnyCorners(Overlap):
    """LiteRT's rule: the corners come in any order, and `threshold` itself suppresses. So does a NaN."""

    def box(self, corners: Sequence[Value]) -> Box:
        pairs = list(zip(corners[:2], corners[2:], strict=True))
        lows, highs = [first.minimum(last) for first, last in pairs], [last.maximum(first) for first, last in pairs]
        return super().box([*lows, *highs])

    def suppresses(self, best: Box, box: Box) -> Any:
        areas, shared = best.area + box.area, self._intersection(best, box)
        union = areas - shared
        return ~((shared / (union > 0).select(union, 1) < self.threshold) & areas.equals(areas))
