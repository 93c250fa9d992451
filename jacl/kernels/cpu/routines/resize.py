"""Bilinear and nearest-neighbour resizing. Tables give each cell's sources, and a register runs along the channels."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import copy_bytes, load_lanes, narrow
from jacl.kernels.cpu.routines.routine import Constant, Routine, Step, load_parameters, scaled
from jacl.kernels.cpu.vectors import Index, Pointer


class _Resize(Routine):
    """A row is a row of one of the images. `source_rows` has a sequence for each source of a cell, in rising order."""

    def __init__(
        self,
        isa: InstructionSet,
        shape: tuple[int, ...],
        dtype: np.dtype,
        width: int,
        source_rows: Sequence[Sequence[int]],
        constants: Any,
    ) -> None:
        self.isa, self.dtype, self.source_rows, self.constants = isa, dtype, source_rows, constants
        batch, self.source_height, source_width, self.channels = shape
        self.height, self.width, self.pixel_bytes = len(source_rows[0]), width, self.channels * dtype.itemsize
        self.rows, self.row_bytes = batch * self.height, width * self.pixel_bytes
        self.source_row_bytes = source_width * self.pixel_bytes
        self.row_cost = width * (8 + -(-self.channels // isa.lanes) * (25 if len(source_rows) > 1 else 1))

    def reads(self, start: int, stop: int) -> Sequence[range]:
        def sources(row: int) -> list[int]:
            image, own = divmod(row, self.height)
            return [image * self.source_height + rows[own] for rows in self.source_rows]

        return [scaled(range(min(sources(start)), max(sources(stop - 1)) + 1), self.source_row_bytes)]

    def _source_row(self, step: Step, row: Index, table: Constant, first: int = 0) -> Pointer:
        own = (table.pointer + (row % self.height + first) * 4).load(np.int32).astype(np.int64)
        return step.inputs[0] + (row // self.height * self.source_height + own) * self.source_row_bytes

    def _source_column(self, column: Index, table: Constant) -> Index:
        return (table.pointer + column * 4).load(np.int32).astype(np.int64) * self.pixel_bytes


class Nearest(_Resize):
    """Its constants are the source of each row and of each column."""

    def emit(self, step: Step) -> None:
        rows, columns = step.constants
        for row in step.function.range(step.start, step.stop):
            source = self._source_row(step, row, rows)
            for column in step.function.range(0, self.width):
                target = step.output + (row * self.width + column) * self.pixel_bytes
                copy_bytes(self.isa, source + self._source_column(column, columns), target, self.pixel_bytes)


class Bilinear(_Resize):
    """Its constants are the two sources of each row and of each column, and the blend."""

    def emit(self, step: Step) -> None:
        rows, columns, blend = step.constants
        scalars = load_parameters(self.isa, dataclasses.replace(blend, down=None, across=None))
        for row in step.function.range(step.start, step.stop):
            lines = [self._source_row(step, row, rows, first) for first in (0, self.height)]
            down = self._weight(blend.down, row % self.height)
            for column in step.function.range(0, self.width):
                sides = [self._source_column(column + first, columns) for first in (0, self.width)]
                rule = dataclasses.replace(scalars, down=down, across=self._weight(blend.across, column))
                target = step.output + (row * self.width + column) * self.pixel_bytes
                self._blend(rule, [line + side for line in lines for side in sides], target)

    def _weight(self, table: Constant, position: Index) -> Any:
        weight = (table.pointer + position * table.dtype.itemsize).load(table.dtype)
        return weight.astype(np.float32 if table.dtype.kind == "f" else np.int32).broadcast(self.isa.lanes)

    def _blend(self, rule: Any, corners: Sequence[Pointer], target: Pointer) -> None:
        block = min(self.channels, self.isa.lanes)
        for channel in target.function.tiles(0, self.channels, block):
            offset = channel * self.dtype.itemsize
            values = (load_lanes(self.isa, corner + offset, self.dtype, block)[0] for corner in corners)
            (target + offset).store_in_stream(narrow(self.isa, [rule(*values)], self.dtype).part(0, block))
