"""Slices. Their starts may be computed at run time, as long as their sizes are not."""

import dataclasses

import numpy as np

from jacl.formats.tflite.index_terms import Term, index_terms
from jacl.formats.tflite.translation import NUMBERS, Translation, Unsupported, translates
from jacl.formats.tflite.translators.scatters import as_int32, positions
from jacl.graph.ir import Value
from jacl.ops.elementwise.binary import add, maximum, minimum, multiply
from jacl.ops.elementwise.logic import less, select
from jacl.ops.movement.indexing import gather, strided_slice
from jacl.ops.movement.updating import dynamic_slice


def _terms(node: Translation, position: int, count: int) -> list[Term]:
    """Return what is known of an input of `count` indices."""
    if node.builder.known(node.input(position)) is not None:
        return [Term(None, value) for value in node.integers(position, (count,))]
    graph, values = node.workspace.graph, node.workspace.values

    def known(index: int) -> np.ndarray | None:
        return node.builder.known(values[index]) if index in values else graph.tensors[index].data

    terms = index_terms(graph, node.index(position), known)
    if node.spec(position).shape != (count,) or len(terms) != count:
        raise Unsupported(f"input {position} is {node.spec(position)}, but it must hold {count} indices")
    return terms


def _declared_length(node: Translation, axis: int, rank: int) -> int:
    """Return the length of an axis of the result, for a slice whose inputs do not prove it."""
    shape = node.output.shape
    if len(shape) != rank or axis in node.workspace.graph.tensors[node.layer.outputs[0]].free_axes:
        raise Unsupported(f"the length of axis {axis} of its result depends on the model's inputs")
    return shape[axis]


@translates("SLICE", NUMBERS)
def _slice(node: Translation) -> Value:
    shape, sizes = node.spec(0).shape, []
    starts = _terms(node, 1, len(shape))
    for axis, (start, size) in enumerate(zip(starts, _terms(node, 2, len(shape)), strict=True)):
        known = (
            start.distance_to(Term(None, shape[axis])) if size == Term(None, -1) else Term(None, 0).distance_to(size)
        )
        sizes.append(_declared_length(node, axis, len(shape)) if known is None else known)
    firsts = [start.offset if start.unknown is None else 0 for start in starts]
    stops = [first + size for first, size in zip(firsts, sizes, strict=True)]
    if not all(0 <= first <= stop <= length for first, stop, length in zip(firsts, stops, shape, strict=True)):
        raise Unsupported(f"sizes {sizes} from {firsts} do not lie inside its input ({node.spec(0)})")
    if all(start.unknown is None for start in starts):
        return node.call(strided_slice, node.input(0), starts=firsts, stops=stops)
    return node.call(dynamic_slice, node.input(0), node.input(1), sizes=sizes)


@dataclasses.dataclass(frozen=True)
class _Range:
    """What a STRIDED_SLICE takes along one axis. An end that is None is open. `position` is its place in the inputs."""

    begin: Term | None = None
    end: Term | None = None
    step: int = 1
    is_squeezed: bool = False
    position: int = 0

    @property
    def is_constant(self) -> bool:
        ends = (self.begin,) if self.is_squeezed else (self.begin, self.end)
        return all(end is None or end.unknown is None for end in ends)


def _ranges(node: Translation) -> tuple[list[int], list[_Range]]:
    """Return the input's shape with the new axes, and a range for each of its first axes."""
    steps = node.integers(3)
    begins, ends = (_terms(node, position, len(steps)) for position in (1, 2))

    def flagged(mask: str, position: int) -> bool:
        return position < 32 and bool(node.option(f"{mask}Mask", 0) >> position & 1)

    shape, ranges = list(node.spec(0).shape), list[_Range]()
    is_new = [flagged("NewAxis", at) and not flagged("Ellipsis", at) for at in range(len(steps))]
    for at, (begin, end, step) in enumerate(zip(begins, ends, steps, strict=True)):
        if flagged("Ellipsis", at):
            ranges += [_Range()] * (len(shape) - len(ranges) - is_new[at + 1 :].count(False))
        elif is_new[at]:
            shape.insert(len(ranges), 1)
            ranges.append(_Range())
        else:
            if node.option("Offset", False):  # The end counts from the beginning.
                end = Term(begin.unknown if end.unknown is None else (begin, end), begin.offset + end.offset)
            first, last = None if flagged("Begin", at) else begin, None if flagged("End", at) else end
            ranges.append(_Range(first, last, step, flagged("ShrinkAxis", at), at))
    if len(ranges) > len(shape) or any(each.step == 0 for each in ranges):
        raise Unsupported(f"its strides are {steps}, and its input is {node.spec(0)}")
    return shape, ranges


@translates("STRIDED_SLICE", NUMBERS)
def _strided_slice(node: Translation) -> Value:
    shape, ranges = _ranges(node)
    x, squeezed = node.reshaped(node.input(0), shape), [axis for axis, each in enumerate(ranges) if each.is_squeezed]
    for axis, each in enumerate(ranges):
        if not each.is_constant:
            count = _count(node, each, axis - sum(at < axis for at in squeezed), len(shape) - len(squeezed))
            x, ranges[axis] = node.call(gather, x, _indices(node, each, count, shape[axis]), axis=axis), _Range()
    starts, stops = (
        [end and end.offset for end in (getattr(each, name) for each in ranges)] for name in ("begin", "end")
    )
    strides = [each.step for each in ranges]
    return node.call(strided_slice, x, starts=starts, stops=stops, strides=strides, squeeze=squeezed)


def _count(node: Translation, taken: _Range, result_axis: int, result_rank: int) -> int:
    """Return how many values a range with a computed end takes."""
    if taken.is_squeezed:
        return 1
    distance = taken.begin.distance_to(taken.end) if taken.begin and taken.end else None
    return _declared_length(node, result_axis, result_rank) if distance is None else len(range(0, distance, taken.step))


def _indices(node: Translation, taken: _Range, count: int, length: int) -> Value:
    """Return the indices in a range. A negative beginning counts from the end, and one outside the axis moves in."""

    def number(value: int) -> Value:
        return node.builder.constant(np.array(value).clip(-(2**31), 2**31 - 1).astype(np.int32))

    if taken.begin is None:
        begin = number(0 if taken.step > 0 else -1)
    else:
        begin = node.call(gather, as_int32(node, node.input(1)), number(taken.position))
    begin = node.call(select, node.call(less, begin, number(0)), node.call(add, begin, number(length)), begin)
    begin = node.call(maximum, begin, number(0)) if taken.step > 0 else node.call(minimum, begin, number(length - 1))
    return node.call(add, begin, node.call(multiply, positions(node, count), number(taken.step)))
