"""Greedy non-maximum suppression. Boxes come best first out of a tree of maxima, and meet only those that were kept."""

import itertools
from collections.abc import Sequence

import numpy as np

from jacl.arithmetic.rules.suppression import Box
from jacl.arithmetic.steps.order import rank
from jacl.arithmetic.values import INT32_MIN
from jacl.kernels import operations
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import spans, zero_bytes
from jacl.kernels.cpu.routines.routine import Routine, Step, round_up
from jacl.kernels.cpu.vectors import Pointer, Vector


class _Tree:
    """Levels of keys in memory. Each key of a level is the largest in a vector of the one below it."""

    def __init__(self, memory: Pointer, sizes: Sequence[int], lanes: int) -> None:
        self._function, self._sizes, self._lanes = memory.function, sizes, lanes
        self._levels = [memory + 4 * start for start in itertools.accumulate(sizes[:-1], initial=0)]

    @staticmethod
    def sizes(count: int, lanes: int) -> list[int]:
        above = _Tree.sizes(-(-count // lanes), lanes) if count > lanes else []
        return [round_up(count, lanes), *above]

    def fill(self, scores: Pointer, count: int) -> None:
        for level, size in zip(self._levels, self._sizes, strict=True):
            (level + 4 * (size - self._lanes)).store(self._function.constant(INT32_MIN, np.int32, self._lanes))
        for at, width in spans(self._function, count, self._lanes):
            values = (scores + at * 4).load(np.float32, width)
            (self._levels[0] + at * 4).store((values > -np.inf).select(rank(values, True), INT32_MIN))
        for below, above, size in zip(self._levels, self._levels[1:], self._sizes, strict=False):
            for at in self._function.range(0, size // self._lanes):
                (above + at * 4).store((below + at * (4 * self._lanes)).load(np.int32, self._lanes).reduce("smax"))

    def largest(self) -> Vector:
        return self._levels[-1].load(np.int32, self._lanes).reduce("smax")

    def remove(self, key: Vector) -> Vector:
        """Take out the first entry that has the largest key, and return its position."""
        numbers, position, path = self._function.vector(range(self._lanes), np.int32), self._function.index(0), []
        for level in reversed(self._levels):
            node = level + position * (4 * self._lanes)
            keys = node.load(np.int32, self._lanes)
            lane = keys.equals(key).select(numbers, self._lanes).reduce("smin")
            position = position * self._lanes + lane.astype(np.int64)
            path.append((node, keys, lane))
        largest = self._function.constant(INT32_MIN, np.int32)
        for node, keys, lane in reversed(path):
            keys = numbers.equals(lane).select(largest, keys)
            node.store(keys)
            largest = keys.reduce("smax")
        return position


class Suppress(Routine):
    """Its one row is the whole result. Its scratch memory holds the kept boxes, field by field, and then the tree."""

    def __init__(self, isa: InstructionSet, problem: operations.Suppression, boxes: int) -> None:
        self.isa, self.problem, self.boxes, self.count = isa, problem, boxes, problem.result.size
        self.sizes, self.field_bytes = _Tree.sizes(boxes, isa.lanes), 4 * round_up(self.count, isa.lanes)
        self.rows, self.row_bytes, self.row_cost = 1, 4 * self.count, boxes + self.count * (200 + 2 * self.count)
        self.scratch_bytes = len(Box._fields) * self.field_bytes + 4 * sum(self.sizes)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [range(16 * self.boxes), range(4 * self.boxes)]

    def emit(self, step: Step) -> None:
        function, rule = step.function, self.problem.rule
        *fields, rest = (step.scratch + at * self.field_bytes for at in range(len(Box._fields) + 1))
        tree, counters = _Tree(rest, self.sizes, self.isa.lanes), function.stack(16)
        tree.fill(step.inputs[1], self.boxes)
        zero_bytes(self.isa, step.scratch, len(fields) * self.field_bytes)
        counters.store(function.constant(0, np.int64, 2))
        with function.forever() as leave_if:
            seen, kept, key = counters.load(np.int64), (counters + 8).load(np.int64), tree.largest()
            leave_if(key.equals(INT32_MIN) | (kept >= self.count) | (seen >= self.problem.limit))
            counters.store(seen + 1)
            position = tree.remove(key)
            box = rule.box([(step.inputs[0] + position * 16 + 4 * at).load(np.float32) for at in range(4)])
            with function.when(~self._is_suppressed(box, fields, kept) & rule.is_large(box)):
                for field, value in zip(fields, box, strict=True):
                    (field + kept * 4).store(value)
                (step.output + kept * 4).store(position.astype(np.int32))
                (counters + 8).store(kept + 1)
        with function.when(kept < self.count):
            for at in function.range(kept, self.count):
                (step.output + at * 4).store(function.constant(-1, np.int32))

    def _is_suppressed(self, box: Box, fields: Sequence[Pointer], kept: Vector) -> Vector:
        function, lanes = kept.function, self.isa.lanes
        repeated, numbers = Box(*(value.broadcast(lanes) for value in box)), function.vector(range(lanes), np.int32)

        def compare(at: Vector | int, found: list[Vector]) -> list[Vector]:
            best = Box(*((field + at * (4 * lanes)).load(np.float32, lanes) for field in fields))
            exists = numbers < (kept - at * lanes).astype(np.int32)
            return [found[0] | (self.problem.rule.suppresses(best, repeated) & exists)]

        nowhere = function.constant(False, bool, lanes)
        return function.fold(0, (kept + (lanes - 1)) // lanes, compare, [nowhere])[0].reduce("or")
