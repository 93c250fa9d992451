"""The bins of regions of interest. A row is one region's row of bins, and registers run along the channels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jacl.arithmetic.rules.regions import BinRule, Taps
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import narrow
from jacl.kernels.cpu.routines.routine import Constant, Routine, Step, load_parameters
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

_MOST_REGISTERS = 4


class Regions(Routine):
    """Its inputs are the images, and the index of each region's image."""

    def __init__(self, isa: InstructionSet, x: Any, rows: Taps, columns: Taps, rule: BinRule) -> None:
        self.isa, self.x, self.constants = isa, x, (rows, columns, rule)
        self.regions, self.height = rows.cells.shape[:2]
        self.width, self.channels = columns.cells.shape[1], x.shape[3]
        self.rows, self.row_bytes = self.regions * self.height, self.width * self.channels * rule.dtype.itemsize
        registers = -(-self.channels // isa.lanes)
        tiles = -(-registers * rule.sums.itemsize // (4 * _MOST_REGISTERS))
        self.tile = min(self.channels, -(-registers // tiles) * isa.lanes)
        self.row_cost = self.width * 9 * (4 * registers + 10 * tiles)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [range(math.prod(self.x.shape) * self.x.dtype.itemsize), range(4 * self.regions)]

    def emit(self, step: Step) -> None:
        function, (rows, columns, rule) = step.function, step.constants
        rule, pixel_bytes = load_parameters(self.isa, rule), self.channels * self.x.dtype.itemsize
        for row in function.range(step.start, step.stop):
            region = row // self.height
            image = (step.inputs[1] + region * 4).load(np.int32).astype(np.int64)
            source = step.inputs[0] + image * (self.x.shape[1] * self.x.shape[2] * pixel_bytes)
            down = _Side(rows, row, self.x.shape[2] * pixel_bytes)
            for column in function.range(0, self.width):
                across = _Side(columns, region * self.width + column, pixel_bytes)
                for channel in function.tiles(0, self.channels, self.tile):
                    compute = self._largest if rows.weights is None else self._weighted
                    results = compute(rule, source + channel * self.x.dtype.itemsize, down, across)
                    first = (row * self.width + column) * self.channels + channel
                    for result, (at, count) in zip(results, self._registers(), strict=True):
                        target = step.output + (first + at) * rule.dtype.itemsize
                        target.store(narrow(self.isa, [result], rule.dtype).part(0, count))

    def _registers(self) -> list[tuple[int, int]]:
        """Return the first channel of each of a tile's registers, and how many it holds."""
        return [(at, min(self.tile - at, self.isa.lanes)) for at in range(0, self.tile, self.isa.lanes)]

    def _load(self, cell: Pointer) -> list[Vector]:
        dtype, lanes = np.dtype(self.x.dtype), self.isa.lanes
        return [(cell + at * dtype.itemsize).load_first(dtype, count, lanes) for at, count in self._registers()]

    def _weighted(self, rule: BinRule, source: Pointer, down: "_Side", across: "_Side") -> list[Vector]:
        zeros = [source.function.constant(-0.0, rule.sums, self.isa.lanes)] * len(self._registers())

        def add_row(tap: Index, totals: list[Vector]) -> list[Vector]:
            line, is_row_inside = down.cell(source, tap)

            def add_cell(tap: Index, sums: list[Vector]) -> list[Vector]:
                cell, is_inside = across.cell(line, tap)
                terms = [(is_row_inside & is_inside).select(rule.term(x), rule.beyond) for x in self._load(cell)]
                return across.add(tap, terms, sums)

            return down.add(tap, across.fold(add_cell, zeros), totals)

        return [rule.of_sum(total) for total in down.fold(add_row, zeros)]

    def _largest(self, rule: BinRule, source: Pointer, down: "_Side", across: "_Side") -> list[Vector]:
        def keys(row: Index, column: Index) -> list[Vector]:
            return [rule.key(x) for x in self._load(across.cell(down.cell(source, row)[0], column)[0])]

        def of_row(row: Index, best: list[Vector]) -> list[Vector]:
            return across.fold(lambda column, best: list(map(Vector.maximum, best, keys(row, column))), best)

        is_empty = (down.count < 1) | (across.count < 1)
        return [rule.of_key(key, is_empty) for key in down.fold(of_row, keys(0, 0))]


class _Side:
    """One bin's taps along an axis whose cells are `pitch` bytes apart."""

    def __init__(self, taps: Taps, number: Index, pitch: int) -> None:
        self._taps, self._first, self._pitch = taps, number * taps.cells.shape[2], pitch
        self._function = taps.cells.pointer.function
        self.count: Any = taps.cells.shape[2] if taps.counts is None else _entry(taps.counts, number).astype(np.int64)

    def fold(self, body: Callable[[Index, list[Vector]], list[Vector]], carry: list[Vector]) -> list[Vector]:
        """An empty bin reads its first cell all the same."""
        return self._function.fold(0, self.count, body, carry)

    def cell(self, start: Pointer, tap: Index) -> tuple[Pointer, Vector]:
        """Return the address of a tap's cell, or of the first cell for one beyond the image, and which it is."""
        if self._taps.weights is None:
            cell = _entry(self._taps.cells, self._first).astype(np.int64) + tap
        else:
            cell = _entry(self._taps.cells, self._first + tap).astype(np.int64)
        return start + cell.maximum(0) * self._pitch, cell >= 0

    def add(self, tap: Index, terms: Sequence[Vector], sums: Sequence[Vector]) -> list[Vector]:
        weight = _entry(self._taps.weights, self._first + tap).astype(sums[0].dtype)
        return [term.multiply_add(weight, total) for term, total in zip(terms, sums, strict=True)]


def _entry(table: Constant, index: Index) -> Vector:
    return (table.pointer + index * 4).load(table.dtype)
