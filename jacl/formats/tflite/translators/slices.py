"""Slices. Their starts may be computed at run time, as long as their sizes are not."""

import dataclasses
import math

import numpy as np

from jacl.formats.tflite import value_checks
from jacl.formats.tflite.index_terms import Term, index_terms
from jacl.formats.tflite.translation import NUMBERS, Translation, Unsupported, translates
from jacl.formats.tflite.translators.scatters import as_int32, positions
from jacl.graph.ir import Value
from jacl.ops.elementwise.binary import add, maximum, minimum, multiply, subtract
from jacl.ops.elementwise.logic import equal, less, select
from jacl.ops.movement.indexing import gather, strided_slice
from jacl.ops.movement.updating import dynamic_slice

_OTHER_SHAPE = "for these values its result has another shape than when the model was loaded"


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
    shape, sizes, are_proven = node.spec(0).shape, [], True
    starts = _terms(node, 1, len(shape))
    for axis, (start, size) in enumerate(zip(starts, _terms(node, 2, len(shape)), strict=True)):
        known = (
            start.distance_to(Term(None, shape[axis])) if size == Term(None, -1) else Term(None, 0).distance_to(size)
        )
        sizes.append(_declared_length(node, axis, len(shape)) if known is None else known)
        are_proven &= known is not None
    firsts = [start.offset if start.unknown is None else 0 for start in starts]
    stops = [first + size for first, size in zip(firsts, sizes, strict=True)]
    if not all(0 <= first <= stop <= length for first, stop, length in zip(firsts, stops, shape, strict=True)):
        raise Unsupported(f"sizes {sizes} from {firsts} do not lie inside its input ({node.spec(0)})")
    x = node.input(0) if are_proven else _with_sizes_checked(node, sizes)
    if all(start.unknown is None for start in starts):
        return node.call(strided_slice, x, starts=firsts, stops=stops)
    last = tuple(length - size for length, size in zip(shape, sizes, strict=True))
    inside = value_checks.input_within(node, 1, f"sizes {sizes} from its start pass the shape {list(shape)}", 0, last)
    return node.call(dynamic_slice, x, inside, sizes=sizes)


def _with_sizes_checked(node: Translation, declared: list[int]) -> Value:
    """Return the input of a SLICE whose computed sizes must be the declared ones. A size of -1 runs to the end."""
    starts, sizes = (as_int32(node, node.input(position)) for position in (1, 2))
    rest = node.call(subtract, node.builder.constant(np.array(node.spec(0).shape, np.int32)), starts)
    actual = node.call(select, node.call(equal, sizes, _number(node, -1)), rest, sizes)
    return value_checks.guarded(node, node.input(0), _OTHER_SHAPE, tuple(declared), tuple(declared), tested=actual)


def _number(node: Translation, value: int) -> Value:
    return node.builder.constant(np.array(value).clip(-(2**31), 2**31 - 1).astype(np.int32))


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
            first, last = None if flagged("Begin", at) else begin, None if flagged("End", at) else end
            if node.option("Offset", False) and last and len(ranges) < len(shape) and not flagged("ShrinkAxis", at):
                last = _counted_from(first, last, shape[len(ranges)], step)
            ranges.append(_Range(first, last, step, flagged("ShrinkAxis", at), at))
    if len(ranges) > len(shape) or any(each.step == 0 for each in ranges):
        raise Unsupported(f"its strides are {steps}, and its input is {node.spec(0)}")
    return shape, ranges


def _counted_from(begin: Term | None, offset: Term, length: int, step: int) -> Term:
    """Return the end that lies `offset` beyond a beginning, once that has its place in the axis."""
    if begin is None or begin.unknown is None:
        begin = Term(None, slice(begin and begin.offset, None, step or 1).indices(length)[0])
    end = Term(begin.unknown if offset.unknown is None else (begin, offset), begin.offset + offset.offset)
    if end.unknown is None and not 0 <= end.offset <= length:
        raise Unsupported(f"its offset {offset.offset} leads outside an axis of length {length}")
    return end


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
    """Return the indices in a range, which must hold `count` of them."""
    step = taken.step
    before, after = (0, length) if step > 0 else (length - 1, -1)
    begin = _number(node, before) if taken.begin is None else _placed(node, _entry(node, 1, taken), length, step)
    indices = node.call(add, begin, node.call(multiply, positions(node, count), _number(node, step)))
    if taken.is_squeezed:
        return value_checks.guarded(node, indices, f"an index lies outside its axis, of length {length}", 0, length - 1)
    end = node.call(add, begin, _entry(node, 2, taken)) if node.option("Offset", False) else _entry(node, 2, taken)
    end = _number(node, after) if taken.end is None else _placed(node, end, length, step)
    distance = node.call(subtract, end, begin) if step > 0 else node.call(subtract, begin, end)
    shortest = (count - 1) * abs(step) + 1 if count else -math.inf
    return value_checks.guarded(node, indices, _OTHER_SHAPE, shortest, count * abs(step), tested=distance)


def _entry(node: Translation, position: int, taken: _Range) -> Value:
    return node.call(gather, as_int32(node, node.input(position)), _number(node, taken.position))


def _placed(node: Translation, index: Value, length: int, step: int) -> Value:
    """A negative index counts from the end, and one outside the axis moves to its edge, as in Python."""
    wrapped = node.call(add, index, _number(node, length), overflow="wrap")
    index = node.call(select, node.call(less, index, _number(node, 0)), wrapped, index)
    low, high = (0, length) if step > 0 else (-1, length - 1)
    return node.call(minimum, node.call(maximum, index, _number(node, low)), _number(node, high))
