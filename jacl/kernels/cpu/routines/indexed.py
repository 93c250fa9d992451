"""Routines that read or write a block of an array, at coordinates that are known only at run time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.kernels import operations
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import copy_bytes
from jacl.kernels.cpu.routines.copying import StridedCopy
from jacl.kernels.cpu.routines.routine import Routine, Step
from jacl.kernels.cpu.vectors import Pointer, Vector
from jacl.kernels.views import Axis, View


class _Block:
    """A block of `sizes` inside the array `x`. Each row of `starts` has coordinates along its first axes."""

    def __init__(self, x: Any, sizes: Sequence[int], starts: Any) -> None:
        axes, itemsize, count = View.of(x.shape).axes, x.dtype.itemsize, starts.shape[-1]
        own = tuple(Axis(size, axis.stride) for size, axis in zip(sizes, axes, strict=True))
        self.view = View(own).in_bytes(itemsize)
        self.array_bytes, self.coordinate_bytes = math.prod(x.shape) * itemsize, count * starts.dtype.itemsize
        self._dtype = np.dtype(starts.dtype)
        self._lasts = [axis.length - size for axis, size in zip(axes[:count], sizes, strict=False)]
        self._strides = [axis.stride * itemsize for axis in axes[:count]]

    def locate(self, coordinates: Pointer) -> tuple[Vector, Vector]:
        """Return the first byte of the nearest block inside the array, and whether that is the one asked for."""
        position, is_inside = coordinates.function.index(0), coordinates.function.constant(True, bool)
        for at, (last, stride) in enumerate(zip(self._lasts, self._strides, strict=True)):
            index = (coordinates + at * self._dtype.itemsize).load(self._dtype).astype(f"{self._dtype.kind}8")
            nearest = index.clip(0, last)
            position, is_inside = position + nearest.astype(np.int64) * stride, is_inside & nearest.equals(index)
        return position, is_inside


class SliceAt(StridedCopy):
    """Its inputs are the array and the block's coordinates."""

    def __init__(self, isa: InstructionSet, x: Any, starts: Any, sizes: Sequence[int]) -> None:
        self.block = _Block(x, sizes, starts)
        super().__init__(isa, self.block.view)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [range(self.block.array_bytes), range(self.block.coordinate_bytes)]

    @property
    def step_rows(self) -> int:
        return self.rows

    def _origin(self, step: Step) -> Pointer:
        return step.inputs[0] + self.block.locate(step.inputs[1])[0]


class Overwrite(Routine):
    """Its result starts as the array itself. Its inputs are the updates and their coordinates.

    It has one row, because the updates must be written in their order.
    """

    def __init__(self, isa: InstructionSet, problem: operations.Overwrite, starts: Any) -> None:
        self.isa, self.clamps, self.block = isa, problem.clamps, _Block(problem.result, problem.sizes, starts)
        self.count = math.prod(starts.shape[:-1])
        self.rows, self.row_bytes = 1, self.block.array_bytes
        self.row_cost = self.count * (self.block.coordinate_bytes + 2 * self.block.view.size / isa.vector_bytes)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [range(self.count * self.block.view.size), range(self.count * self.block.coordinate_bytes)]

    def emit(self, step: Step) -> None:
        for at in step.function.range(0, self.count):
            position, is_inside = self.block.locate(step.inputs[1] + at * self.block.coordinate_bytes)
            with step.function.when(is_inside | self.clamps):
                self._write(self.block.view.axes, step.inputs[0] + at * self.block.view.size, step.output + position)

    def _write(self, axes: Sequence[Axis], source: Pointer, target: Pointer) -> None:
        if not axes or (len(axes) == 1 and axes[0].stride == 1):
            return copy_bytes(self.isa, source, target, View(tuple(axes)).size)
        for at in source.function.range(0, axes[0].length):
            self._write(axes[1:], source + at * View(tuple(axes[1:])).size, target + at * axes[0].stride)
