"""A map over boxes, whose four values each depend on others of the same box. A row is one box and its deltas."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.arithmetic.rules.boxes import Motion
from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.routines.routine import Array, Routine, Step, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

_SIDES = 4


class MoveBoxes(Routine):
    """Computes a `Boxes` problem. A register holds whole boxes: of one row, or of several if a row has only one."""

    def __init__(self, isa: InstructionSet, motion: Motion, boxes: Any, deltas: Any, table: Array = None) -> None:
        formula = motion.formula(boxes.dtype, deltas.dtype)
        assert formula is not None
        self.isa, self.formula = isa, formula
        self.constants = motion.by_side(deltas.dtype if table is None else dtypes.FLOAT64), table
        self.box_dtype, self.delta_dtype = np.dtype(boxes.dtype), np.dtype(deltas.dtype)
        self.rows, self.columns = deltas.shape
        self.tile_rows = min(self.rows, isa.lanes // _SIDES) if self.columns == _SIDES else 1
        self.width = min(self.tile_rows * self.columns, isa.lanes)
        self.row_bytes, self.row_cost = self.columns * formula.dtype.itemsize, self.columns * formula.cost / isa.lanes

    def reads(self, start: int, stop: int) -> Sequence[range]:
        sizes = _SIDES * self.box_dtype.itemsize, self.columns * self.delta_dtype.itemsize
        return [scaled(range(start, stop), size) for size in sizes]

    def emit(self, step: Step) -> None:
        function, (by_side, _) = step.function, step.constants
        starts = (by_side.pointer + at * _SIDES * by_side.dtype.itemsize for at in range(by_side.shape[0]))
        constants = [self._repeated(start.load(by_side.dtype, _SIDES)) for start in starts]
        for row in function.tiles(step.start, step.stop, self.tile_rows):
            corners = self._halves(self._load(step.inputs[0], self.box_dtype, row * _SIDES, _SIDES * self.tile_rows))
            if self.tile_rows == 1:
                corners = [self._repeated(corner) for corner in corners]
            for column in function.tiles(0, self.tile_rows * self.columns, self.width):
                at = row * self.columns + column
                deltas = self._deltas(step, self._load(step.inputs[1], self.delta_dtype, at, self.width))
                results: Any = self.formula.on_stored(*corners, *deltas, *constants)
                (step.output + at * self.formula.dtype.itemsize).store(results.part(0, self.width))

    def _load(self, array: Pointer, dtype: np.dtype, first: Index, count: int) -> Vector:
        return (array + first * dtype.itemsize).load_first(dtype, count, self.isa.lanes)

    def _deltas(self, step: Step, stored: Vector) -> list[Vector]:
        if step.constants[1] is None:
            return self._halves(stored)
        sides = self._repeated(step.function.vector(range(_SIDES), np.int32))
        entries = stored.view(np.uint8).astype(np.int32) * _SIDES + sides
        return self._halves(step.constants[1].pointer.gather(np.float64, entries))

    def _halves(self, values: Vector) -> list[Vector]:
        """Return each box's first pair of values twice, and likewise its second."""
        pairs = np.arange(values.size).reshape(-1, 2, 2)
        return [values.shuffle(np.tile(pairs[:, half], 2).ravel().tolist()) for half in (0, 1)]

    def _repeated(self, box: Vector) -> Vector:
        return box.shuffle([at % _SIDES for at in range(self.isa.lanes)])
