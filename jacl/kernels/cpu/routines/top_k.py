"""The positions of the largest values in each row.

Whole vectors are compared with the worst of the best values so far, and few values get past that test.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jacl.arithmetic.steps.order import key_dtype, rank
from jacl.arithmetic.values import INT32_MAX
from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import copy_bytes, fold_spans
from jacl.kernels.cpu.routines.routine import Routine, Step, round_up, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

_ENTRY_BYTES = 16
_ROOT = 1
_MOST_SORTED_REGISTERS = 8


class _Entry(NamedTuple):
    key: Vector
    position: Vector

    def is_worse(self, other: "_Entry") -> Vector:
        return (self.key < other.key) | (self.key.equals(other.key) & (self.position > other.position))

    def unless(self, condition: Vector, other: "_Entry") -> "_Entry":
        return _Entry(condition.select(other.key, self.key), condition.select(other.position, self.position))


class _SortedList:
    """The best `size` entries, the best first, in a few vectors. An insertion moves all the worse ones at once."""

    def __init__(self, memory: Pointer, size: int, dtype: np.dtype) -> None:
        self._size, self._dtype, self._lanes = size, dtype, round_up(size, memory.function.isa.lanes)
        self._keys, self._positions = memory, memory + 8 * self._lanes

    @property
    def worst_key(self) -> Vector:
        return (self._keys + (self._size - 1) * self._dtype.itemsize).load(self._dtype)

    def offer(self, entry: _Entry, has_room: bool) -> None:
        """Entries must come in the order of their positions, from 0 on."""
        held = _Entry(self._keys.load(self._dtype, self._lanes), self._positions.load(np.int32, self._lanes))
        places, previous = self._keys.function.vector(range(self._lanes), np.int32), [0, *range(self._lanes - 1)]
        before = _Entry(*(vector.shuffle(previous) for vector in held))
        gives_way, moves_down = held.key < entry.key, before.key < entry.key
        if has_room:
            gives_way, moves_down = gives_way | (places >= entry.position), moves_down | (places > entry.position)
        keys, positions = held.unless(gives_way, entry.unless(moves_down & (places > 0), before))
        self._keys.store(keys)
        self._positions.store(positions)

    def write_positions(self, target: Pointer) -> None:
        copy_bytes(target.function.isa, self._positions, target, 4 * self._size)


class _Heap:
    """The best `size` entries as a binary heap, with the worst at its root. Node `n` has the children `2n`, `2n + 1`.

    It starts full of entries that any value beats. The children of its leaves are unbeaten, and so never move up.
    """

    def __init__(self, memory: Pointer, size: int, dtype: np.dtype) -> None:
        self._memory, self._size, self._dtype, function = memory, size, dtype, memory.function
        low, high = (function.constant(limit, dtype) for limit in dtypes.limits(dtype))
        self._unbeaten = _Entry(high, function.constant(-1, np.int32))
        for node in function.range(_ROOT, size + 1):
            self[node] = _Entry(low, function.constant(INT32_MAX, np.int32))
        for node in function.range(size + 1, 2 * size + 2):
            self[node] = self._unbeaten

    def __getitem__(self, node: Index) -> _Entry:
        place = self._memory + node * _ENTRY_BYTES
        return _Entry(place.load(self._dtype), (place + 8).load(np.int32))

    def __setitem__(self, node: Index, entry: _Entry) -> None:
        place = self._memory + node * _ENTRY_BYTES
        place.store(entry.key)
        (place + 8).store(entry.position)

    @property
    def worst_key(self) -> Vector:
        return self[_ROOT].key

    def offer(self, entry: _Entry, has_room: bool) -> None:
        with self._memory.function.when(self[_ROOT].is_worse(entry)):
            self._replace_root(entry)

    def write_positions(self, target: Pointer) -> None:
        for place in target.function.range(0, self._size):
            (target + 4 * (self._size - 1 - place)).store(self[_ROOT].position)
            self._replace_root(self._unbeaten)

    def _replace_root(self, entry: _Entry) -> None:
        """Sift an entry down. It always takes a step for each level, because a branch would be mispredicted."""

        def descend(_: Index, carry: list[Vector]) -> list[Vector]:
            (hole,) = carry
            left, right = self[2 * hole], self[2 * hole + 1]
            goes_right = right.is_worse(left)
            self[hole] = child = left.unless(goes_right, right)
            return [child.is_worse(entry).select(2 * hole + goes_right.astype(np.int64), hole)]

        function = self._memory.function
        self[function.fold(0, self._size.bit_length() - 1, descend, [function.index(_ROOT)])[0]] = entry


class TopK(Routine):
    """Gives `k` int32 positions for each row, the largest value's first. Of equals the first wins, and NaN is last."""

    def __init__(self, isa: InstructionSet, shape: tuple[int, int], dtype: np.dtype, k: int) -> None:
        self.isa, (self.rows, self.length), self.dtype, self.k = isa, shape, dtype, k
        self.keys = np.dtype(f"{key_dtype(dtype).kind}{max(dtype.itemsize, 4)}")
        self.width = min(4 * isa.vector_bytes // dtype.itemsize, 64)
        self.row_bytes, self.scratch_bytes = 4 * k, (2 * k + isa.lanes) * _ENTRY_BYTES
        self.row_cost = 30 * self.length / self.width + 10 * k * k.bit_length() * (1 + math.log(self.length / k))

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), self.length * self.dtype.itemsize)]

    def emit(self, step: Step) -> None:
        container = _SortedList if self.k <= _MOST_SORTED_REGISTERS * self.isa.lanes else _Heap
        for row in step.function.range(step.start, step.stop):
            best = container(step.scratch, self.k, self.keys)
            self._scan(step.inputs[0] + row * (self.length * self.dtype.itemsize), best)
            best.write_positions(step.output + row * self.row_bytes)

    def _entry(self, row: Pointer, position: Index) -> _Entry:
        value = (row + position * self.dtype.itemsize).load(self.dtype)
        return _Entry(
            rank(value, nan_is_largest=False).astype(self.keys), row.function.index(position).astype(np.int32)
        )

    def _scan(self, row: Pointer, best: _SortedList | _Heap) -> None:
        function = row.function

        def offer(start: Index, count: int, _: list[Vector]) -> list[Vector]:
            values = (row + (start + self.k) * self.dtype.itemsize).load_first(self.dtype, count, self.width)
            exists = function.vector([lane < count for lane in range(self.width)], bool)
            keys = rank(values, nan_is_largest=False)
            is_better = (keys > best.worst_key.astype(keys.dtype)) & exists
            with function.when(is_better.reduce("or")):
                self._offer_lanes(row, start + self.k, is_better, best)
            return []

        for position in function.range(0, self.k):
            best.offer(self._entry(row, position), has_room=True)
        fold_spans(function, self.length - self.k, self.width, offer, [])

    def _offer_lanes(self, row: Pointer, start: Index, lanes: Vector, best: _SortedList | _Heap) -> None:
        function = row.function

        def offer_lowest(_: Index, carry: list[Vector]) -> list[Vector]:
            (bits,) = carry
            lane = function.call("llvm.cttz.i64", [bits, function.constant(True, bool)], np.int64, None)
            best.offer(self._entry(row, lane + start), has_room=False)
            return [bits & (bits - 1)]

        bits = function.value(f"bitcast {lanes} to i{self.width}", f"u{self.width // 8}", None).astype(np.int64)
        function.fold(0, bits.intrinsic("ctpop"), offer_lowest, [bits])
