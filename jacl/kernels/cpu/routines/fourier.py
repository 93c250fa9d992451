"""The fast Fourier transform along one axis. Each lane of a register belongs to another line, so no pass shuffles.

A register's lines are copied to scratch memory, with a vector of real parts and one of imaginary parts for each point.
Cooley and Tukey's passes decimate in frequency, in place. The copy back puts the points in order again.
"""

import math
from collections.abc import Sequence

import numpy as np

from jacl.arithmetic.rules.formula import part_dtype
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans
from jacl.kernels.cpu.routines.butterflies import Complex, butterfly, radices
from jacl.kernels.cpu.routines.routine import Routine, Step, scaled
from jacl.kernels.cpu.shuffles import transpose_square
from jacl.kernels.cpu.vectors import Index, Pointer, Vector


class Transform(Routine):
    """Transforms the middle axis of `[outer, length, inner]` values of `dtype`, which may be real.

    Lanes run along the inner axis if it has several values, and else along the outer one.
    """

    def __init__(self, isa: InstructionSet, shape: tuple[int, int, int], dtype: np.dtype, inverse: bool) -> None:
        self.isa, (self.outer, self.length, self.inner), self.sign = isa, shape, 1 if inverse else -1
        self.parts = 2 if dtype.kind == "c" else 1
        self.stored = part_dtype(dtype)
        self.real = dtypes.accumulator(self.stored)
        self.lanes, self.radices = isa.vector_bytes // self.real.itemsize, radices(self.length)
        self.lines = min(self.lanes, self.inner if self.inner > 1 else self.outer)
        self.point_bytes = 2 * isa.vector_bytes
        self.scratch_bytes, self.tiles = self.length * self.point_bytes, -(-self.inner // self.lines)
        self.rows, self.row_bytes = self.outer * self.tiles, 2 * self.length * self.real.itemsize
        if self.inner == 1:
            self.tile_rows = self.lines
        else:
            self.scattered_bytes = math.prod(shape) * 2 * self.real.itemsize
        self.row_cost = self.length * (20 + 5 * math.log2(self.length)) / self.tile_rows
        roots = np.exp(self.sign * 2j * np.pi * np.arange(self.length) / self.length)
        places = np.arange(self.length, dtype=np.int32).reshape(self.radices).T.ravel()
        self.constants = roots.view(np.float64).astype(self.real), places * np.int32(self.point_bytes)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        matrices = range(start // self.tiles, -(-stop // self.tiles))
        return [scaled(matrices, self.length * self.inner * self.parts * self.stored.itemsize)]

    def emit(self, step: Step) -> None:
        load = self._load_rows if self.inner == 1 else self._load_columns
        store = self._store_rows if self.inner == 1 else self._store_columns
        for row in step.function.tiles(step.start, step.stop, self.tile_rows):
            column = smaller(row % self.tiles * self.lines, self.inner - self.lines) if self.inner > 1 else 0
            first = row // self.tiles * (self.length * self.inner) + column
            load(step.inputs[0] + first * (self.parts * self.stored.itemsize), step.scratch)
            for at, radix in enumerate(self.radices):
                self._pass(step, radix, math.prod(self.radices[at + 1 :]))
            store(step, step.output + first * (2 * self.real.itemsize))

    def _pass(self, step: Step, radix: int, distance: int) -> None:
        """Combine each `radix` points that lie `distance` apart, and turn the results by their twiddle factors."""
        function, groups = step.function, self.length // (radix * distance)
        for group in function.range(0, groups):
            for at in function.range(0, distance):
                first = step.scratch + (group * (radix * distance) + at) * self.point_bytes
                points = [first + number * distance * self.point_bytes for number in range(radix)]
                results = butterfly([self._read(point) for point in points], self.sign)
                for number, (point, result) in enumerate(zip(points, results, strict=True)):
                    is_turned = number > 0 and distance > 1
                    self._write(point, result.times(self._root(step, at * (number * groups))) if is_turned else result)

    def _root(self, step: Step, power: Index) -> Complex:
        entry = step.constants[0].pointer + power * (2 * self.real.itemsize)
        return Complex(*((entry + part * self.real.itemsize).load(self.real).broadcast(self.lanes) for part in (0, 1)))

    def _read(self, point: Pointer) -> Complex:
        return Complex(*((point + part * self.isa.vector_bytes).load(self.real, self.lanes) for part in (0, 1)))

    def _write(self, point: Pointer, parts: Sequence[Vector]) -> None:
        """A single part is a real number."""
        point.store(parts[0])
        (point + self.isa.vector_bytes).store(parts[1] if len(parts) > 1 else parts[0].like(0))

    def _result(self, step: Step, frequency: Index) -> Complex:
        place = (step.constants[1].pointer + frequency * 4).load(np.int32).astype(np.int64)
        result = self._read(step.scratch + place)
        return Complex(*(part * (1 / self.length) for part in result)) if self.sign > 0 else result

    def _load_rows(self, source: Pointer, scratch: Pointer) -> None:
        size = self.parts * self.stored.itemsize

        def move(start: Index, count: int, _: list[Vector]) -> list[Vector]:
            starts = (source + (min(line, self.lines - 1) * self.length + start) * size for line in range(self.lanes))
            rows = [each.load_first(self.stored, count * self.parts, self.lanes).astype(self.real) for each in starts]
            columns = transpose_square(rows)
            for at in range(count):
                self._write(scratch + (start + at) * self.point_bytes, columns[at * self.parts :][: self.parts])
            return []

        fold_spans(source.function, self.length, self.lanes // self.parts, move, [])

    def _store_rows(self, step: Step, target: Pointer) -> None:
        def move(start: Index, count: int, _: list[Vector]) -> list[Vector]:
            columns = [part for at in range(count) for part in self._result(step, start + at)]
            rows = transpose_square(columns + columns[:1] * (self.lanes - len(columns)))
            for line, row in enumerate(rows[: self.lines]):
                first = target + (line * self.length + start) * (2 * self.real.itemsize)
                first.store_in_stream(row.part(0, 2 * count), one_of_many=True)
            return []

        fold_spans(step.function, self.length, self.lanes // 2, move, [])

    def _load_columns(self, source: Pointer, scratch: Pointer) -> None:
        count = self.parts * self.lanes
        for at in source.function.range(0, self.length):
            row = source + at * (self.inner * self.parts * self.stored.itemsize)
            values = row.load_first(self.stored, self.parts * self.lines, count).astype(self.real)
            parts = [values.shuffle(range(part, count, self.parts)) for part in range(self.parts)]
            self._write(scratch + at * self.point_bytes, parts)

    def _store_columns(self, step: Step, target: Pointer) -> None:
        alternating = [line + part * self.lanes for line in range(self.lines) for part in (0, 1)]
        for at in step.function.range(0, self.length):
            real, imaginary = self._result(step, at)
            row = target + at * (self.inner * 2 * self.real.itemsize)
            row.store_in_stream(real.shuffle(alternating, imaginary), one_of_many=True)
