"""Swapping two neighbouring axes of an array."""

from collections.abc import Sequence

import numpy as np

from jacl.arithmetic.values import smaller
from jacl.kernels.cpu.instruction_sets.base import SEGMENT_BYTES, InstructionSet
from jacl.kernels.cpu.lanes import copy_bytes
from jacl.kernels.cpu.routines.routine import STEP_BYTES, Routine, Step, scaled
from jacl.kernels.cpu.shuffles import pick, power_of_two_below, transpose_segments
from jacl.kernels.cpu.vectors import Index, Pointer, concatenate

_LINE = 64


class Transpose(Routine):
    """Turns `[batch, height, width]` cells into `[batch, width, height]`. A cell is some bytes that move together.

    A row is a strip of the result's rows, which reads a whole matrix. With `by_source`, it is a strip of the source's
    rows, so that it can follow the routine that makes those.
    """

    def __init__(
        self, isa: InstructionSet, shape: tuple[int, int, int], cell_bytes: int, by_source: bool = False
    ) -> None:
        self.isa, (self.batch, self.height, self.width), self.cell, self.by_source = isa, shape, cell_bytes, by_source
        self.is_value = cell_bytes in (1, 2, 4, 8)
        self.side = SEGMENT_BYTES // cell_bytes if self.is_value else 1
        self.block = self._choose_block()
        length, across = (self.height, self.width) if by_source else (self.width, self.height)
        # A strip takes whole cache lines from each row that it crosses.
        unit = max(self.block[not by_source], _LINE // cell_bytes)
        self.strip = min(max(STEP_BYTES // (across * cell_bytes) // unit, 1) * unit, length)
        self.strips, self.matrix_bytes = -(-length // self.strip), self.height * self.width * cell_bytes
        self.rows, self.row_cost = self.batch * self.strips, 8 * self.strip * across * cell_bytes / isa.vector_bytes
        self.row_bytes = self.strip * across * cell_bytes
        self.scattered_bytes = self.batch * self.matrix_bytes if by_source or length % self.strip else 0

    def _choose_block(self) -> tuple[int, int]:
        """Return the rows and the columns that move at once."""
        if not self.is_value:
            return 1, 1
        lanes = self.isa.vector_bytes // self.cell
        if self.height < self.side:
            return self.height, power_of_two_below(min(lanes, self.width))
        height = power_of_two_below(min(lanes, self.height))
        if self.width >= lanes and -self.height % height > self.height // 4:  # Tall blocks would overlap too much.
            return self.side, lanes
        return height, min(self.side, self.width)

    @property
    def step_rows(self) -> int:
        return max(STEP_BYTES // self.row_bytes, 1)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        if not self.by_source:
            return [scaled(range(start // self.strips, -(-stop // self.strips)), self.matrix_bytes)]
        first, last = (row // self.strips * self.height + self._first(row) for row in (start, stop - 1))
        return [scaled(range(first, last + self.strip), self.width * self.cell)]  # type: ignore[arg-type]

    def _first(self, row: Index) -> Index:
        return smaller(row % self.strips * self.strip, (self.height if self.by_source else self.width) - self.strip)

    def emit(self, step: Step) -> None:
        function, (height, width) = step.function, self.block
        for row in function.range(step.start, step.stop):
            source, target = (array + row // self.strips * self.matrix_bytes for array in (step.inputs[0], step.output))
            first = self._first(row)
            for outer in function.tiles(0, *((self.width, width) if self.by_source else (self.height, height))):
                for inner in function.tiles(0, self.strip, height if self.by_source else width):
                    top, left = (first + inner, outer) if self.by_source else (outer, first + inner)
                    start = source + (top * self.width + left) * self.cell
                    self._move(start, target + (left * self.height + top) * self.cell)

    def _move(self, source: Pointer, target: Pointer) -> None:
        if not self.is_value:
            return copy_bytes(self.isa, source, target, self.cell)
        (height, width), dtype, side = self.block, np.dtype(f"i{self.cell}"), self.side
        if height < side:  # The block's rows interleave to one run of the result.
            rows = [(source + row * self.width * self.cell).load(dtype, width) for row in range(height)]
            for at in range(height):
                positions = (divmod(position, height) for position in range(at * width, (at + 1) * width))
                (target + at * width * self.cell).store_in_stream(
                    pick(rows, [(row, column) for column, row in positions])
                )
        elif width < side:  # The block is one run of the source.
            parts = [(source + at * height * self.cell).load(dtype, height) for at in range(width)]
            for column in range(width):
                picked = pick(parts, [divmod(row * width + column, height) for row in range(height)])
                (target + column * self.height * self.cell).store_in_stream(picked, one_of_many=True)
        else:
            # Each segment of a register is a row of a square. The squares lie below each other, or side by side.
            starts = ((source + row * self.width * self.cell for row in range(at, height, side)) for at in range(side))
            rows = [concatenate([start.load(dtype, width) for start in own]) for own in starts]
            columns = transpose_segments(rows)
            for column in range(width):
                values = columns[column % side].part(column // side * side, height)
                (target + column * self.height * self.cell).store_in_stream(values, one_of_many=True)
