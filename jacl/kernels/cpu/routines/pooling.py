"""Maximum and average pooling. Windows are cut to the image, so no padding is stored."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jacl.arithmetic.parameters import lane_dtype
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.pooling import RealPooling
from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import load_lanes
from jacl.kernels.cpu.routines.epilogues import Epilogue
from jacl.kernels.cpu.routines.routine import Routine, Step, load_parameters, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector


class _Cells(NamedTuple):
    """The part of a window that lies in the image along one axis, and how many cells an average counts."""

    start: Vector
    stop: Vector
    counted: Vector


class Pool(Routine):
    """A row is a row of one of the images.

    With few channels and a stride of 1, a register spans several of the `inner` pixels, whose windows no side cuts.
    """

    def __init__(
        self, isa: InstructionSet, problem: operations.Pool, shape: tuple[int, ...], dtype: np.dtype, rule: Clamped
    ) -> None:
        self.isa, self.problem, self.window, self.dtype, self.rule = isa, problem, problem.window, dtype, rule
        self.epilogue = Epilogue(isa, [rule])
        self.constants = self.epilogue.parameters, self.epilogue.late
        batch, *self.image, self.channels = shape
        self.pixel_bytes = self.channels * dtype.itemsize
        self.rows, self.row_bytes = batch * self.window.output[0], self.window.output[1] * self.pixel_bytes
        self.inner = self._inner_columns()
        blocks = (self.window.output[1] - len(self.inner)) * -(-self.channels // (4 * isa.lanes))
        self.row_cost = (blocks + len(self.inner) * self.channels / (4 * isa.lanes)) * (6 * self.window.taps + 30)

    def _inner_columns(self) -> range:
        window, width, left = self.window, 4 * self.isa.lanes, self.window.padding[1][0]
        inner = range(left, min(left + self.image[1] - window.size[1] + 1, window.output[1]))
        return inner if window.stride[1] == 1 and self.channels < width <= len(inner) * self.channels else range(0)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        def source_row(row: int, offset: int) -> int:
            image, own = divmod(row, self.window.output[0])
            position = own * self.window.stride[0] - self.window.padding[0][0] + offset
            return image * self.image[0] + min(max(position, 0), self.image[0])

        rows = range(source_row(start, 0), source_row(stop - 1, self.window.size[0]))
        return [scaled(rows, self.image[1] * self.pixel_bytes)]

    def emit(self, step: Step) -> None:
        function, (height, width) = step.function, self.window.output
        for row in function.range(step.start, step.stop):
            image = step.inputs[0] + row // height * (self.image[0] * self.image[1] * self.pixel_bytes)
            rows = self._cells(function.index(row % height), 0)
            output = step.output + row * self.row_bytes
            for start, stop in ((0, self.inner.start), (self.inner.stop, width)):
                for column in function.range(start, stop):
                    columns, target = self._cells(function.index(column), 1), output + column * self.pixel_bytes
                    self._emit_run(step, image, (rows, columns), target, self.channels)
            if self.inner:
                columns = self._cells(function.index(self.inner.start), 1)
                target = output + self.inner.start * self.pixel_bytes
                self._emit_run(step, image, (rows, columns), target, len(self.inner) * self.channels)

    def _emit_run(self, step: Step, image: Pointer, cells: tuple[_Cells, _Cells], target: Pointer, length: int) -> None:
        """Compute `length` consecutive values, of which the first has these rows and columns as its window."""
        pool, block = self._maximum if self.problem.kind == "max" else self._average, min(length, 4 * self.isa.lanes)
        for at in step.function.tiles(0, length, block):
            offset = at * self.dtype.itemsize
            (target + offset).store(pool(step, image + offset, *cells, block))

    def _cells(self, position: Vector, axis: int) -> _Cells:
        window, length = self.window, self.image[axis]
        start = position * window.stride[axis] - window.padding[axis][0]
        stop = start + window.size[axis]
        inside = start.maximum(0), stop.minimum(length)
        padded_end = length + window.padding[axis][1] - window.overhang[axis]
        return _Cells(
            *inside, stop.minimum(padded_end) - start if self.problem.count_padding else inside[1] - inside[0]
        )

    def _fold(
        self,
        image: Pointer,
        rows: _Cells,
        columns: _Cells,
        add: Callable[[Pointer, list[Vector]], list[Vector]],
        start: list[Vector],
    ) -> list[Vector]:
        def over_row(row: Index, totals: list[Vector]) -> list[Vector]:
            cells = image + row * (self.image[1] * self.pixel_bytes)
            return image.function.fold(
                columns.start,
                columns.stop,
                lambda column, totals: add(cells + column * self.pixel_bytes, totals),
                totals,
            )

        return image.function.fold(rows.start, rows.stop, over_row, start)

    def _maximum(self, step: Step, image: Pointer, rows: _Cells, columns: _Cells, block: int) -> Vector:
        """Integers are compared as they are stored."""
        is_float = dtypes.is_float(self.dtype)

        def larger(cell: Pointer, best: list[Vector]) -> list[Vector]:
            values = cell.load(self.dtype, block).astype(best[0].dtype)
            return [
                values.equals(values).select(best[0].maximum(values), values) if is_float else best[0].maximum(values)
            ]

        least, lanes = (-np.inf, dtypes.FLOAT32) if is_float else (dtypes.limits(self.dtype)[0], self.dtype)
        lowest = image.function.constant(least, lanes, block)
        (best,) = self._fold(image, rows, columns, larger, [lowest])
        if self.dtype in dtypes.BYTES and not isinstance(self.rule.rule, RealPooling):
            return best.clip(
                *(bound and bound.pointer.load(np.int32).astype(self.dtype) for bound in step.constants[1][1:3])
            )
        parts = (best.part(at, self.isa.lanes).astype(lane_dtype(self.dtype)) for at in range(0, block, self.isa.lanes))
        return self._finish(step, [[part] for part in parts], block)

    def _average(self, step: Step, image: Pointer, rows: _Cells, columns: _Cells, block: int) -> Vector:
        def add(cell: Pointer, totals: list[Vector]) -> list[Vector]:
            return [a + b for a, b in zip(totals, load_lanes(self.isa, cell, self.dtype, block), strict=True)]

        zero = image.function.constant(0, lane_dtype(self.dtype), self.isa.lanes)
        totals = self._fold(image, rows, columns, add, [zero] * -(-block // self.isa.lanes))
        count = (rows.counted * columns.counted).astype(np.int32)
        return self._finish(step, [[total, count] for total in totals], block)

    def _finish(self, step: Step, arguments: Sequence[Sequence[Vector]], block: int) -> Vector:
        parameters = load_parameters(self.isa, step.constants[0])
        return self.epilogue.join(step.constants[1], [self.epilogue.finish(parameters, own) for own in arguments]).part(
            0, block
        )
