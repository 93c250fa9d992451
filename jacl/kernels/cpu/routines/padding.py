"""Padding of any rank and dtype, as copies of whole runs of bytes."""

import dataclasses
import math
from collections.abc import Sequence

from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import copy_bytes, fill_bytes
from jacl.kernels.cpu.routines.routine import Array, Constant, Routine, Step, scaled
from jacl.kernels.cpu.vectors import Pointer, Vector
from jacl.kernels.padding import PaddedAxis, PaddedRows

# Up to this many cells beside a row are copied one by one, without a loop.
_UNROLLED_CELLS = 8


class Pad(Routine):
    """`value` is the constant, or None for the other modes."""

    def __init__(self, isa: InstructionSet, padded: PaddedRows, value: Array | None) -> None:
        self.isa, self.padded, self.constants = isa, padded, value
        self.rows, self.row_bytes = padded.count, padded.row_bytes
        self.row_cost = 10 * len(padded.outer) + 2 * self.row_bytes / isa.vector_bytes

    def reads(self, start: int, stop: int) -> Sequence[range]:
        """Whole slices along the first axis. A mirror may reach any of them."""
        first, *others = self.padded.outer or [PaddedAxis(1, 0, 0)]
        slice_rows = math.prod(axis.padded for axis in others)
        ends = start // slice_rows - first.before, -(-stop // slice_rows) - first.before
        slices = range(*(min(max(-(-end // (first.gap + 1)), 0), first.length) for end in ends))
        if self.padded.mode != "constant" and (ends[0] < 0 or ends[1] > first.length):
            slices = range(first.length)
        return [scaled(slices, math.prod(axis.length for axis in (*others, self.padded.axis)) * self.padded.cell_bytes)]

    def emit(self, step: Step) -> None:
        """Rows go in runs along the last outer axis, so that only a run's first row takes divisions."""
        function, (*outer, inner) = step.function, self.padded.outer or [PaddedAxis(1, 0, 0)]
        fill = step.constants
        source_bytes, mode = self.padded.axis.length * self.padded.cell_bytes, self.padded.mode
        for run in function.range(step.start // inner.padded, (step.stop - 1) // inner.padded + 1):
            first, has_source = dataclasses.replace(self.padded, outer=tuple(outer)).source_row(run)
            start = run * inner.padded
            for position in function.range((step.start - start).maximum(0), (step.stop - start).minimum(inner.padded)):
                row, exists = inner.source(position, mode)
                source = step.inputs[0] + (first * inner.length + row) * source_bytes
                self._emit_row(source, step.output + (start + position) * self.row_bytes, exists & has_source, fill)

    def _emit_row(self, source: Pointer, target: Pointer, has_source: Vector | bool, fill: Constant | None) -> None:
        if isinstance(has_source, bool):
            return self._copy_row(source, target, fill)
        with source.function.when(has_source):
            self._copy_row(source, target, fill)
        with source.function.when(~has_source):
            self._fill(target, self.padded.axis.padded, fill)

    def _copy_row(self, source: Pointer, target: Pointer, fill: Constant | None) -> None:
        axis, size = self.padded.axis, self.padded.cell_bytes
        first, spaced = target + axis.before * size, axis.length - 1 if axis.gap else 0
        for cell in source.function.range(0, spaced):
            own = first + cell * ((axis.gap + 1) * size)
            copy_bytes(self.isa, source + cell * size, own, size)
            self._fill(own + size, axis.gap, fill)
        last = first + spaced * (axis.gap + 1) * size
        copy_bytes(self.isa, source + spaced * size, last, (axis.length - spaced) * size)
        for start, stop in ((0, axis.before), (axis.before + axis.spread, axis.padded)):
            if fill is not None:
                self._fill(target + start * size, stop - start, fill)
                continue
            for cell in range(start, stop) if stop - start <= _UNROLLED_CELLS else source.function.range(start, stop):
                copy_bytes(self.isa, source + axis.source(cell, self.padded.mode)[0] * size, target + cell * size, size)

    def _fill(self, target: Pointer, cells: int, fill: Constant | None) -> None:
        assert fill is not None
        fill_bytes(self.isa, fill.pointer, fill.dtype.itemsize, target, cells * self.padded.cell_bytes)
