"""A float depthwise convolution that reads its image in place, one window at a time.

With a stride, windows share few values, so copying the image to pad it would cost more than the products do.
"""

from collections.abc import Sequence

import numpy as np

from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import load_lanes, zero_bytes
from jacl.kernels.cpu.routines.epilogues import Epilogue
from jacl.kernels.cpu.routines.routine import Array, Routine, Step, load_parameters, scaled
from jacl.kernels.cpu.vectors import Index, Pointer

_MOST_TAPS = 25


class StridedDepthwise(Routine):
    """A row is a row of the result. The weights are HWO. A tap in the padding reads zeros from the scratch memory."""

    def __init__(
        self,
        isa: InstructionSet,
        shape: Sequence[int],
        dtype: np.dtype,
        window: Window,
        weights: Array,
        bias: Array | None,
        epilogue: Epilogue,
    ) -> None:
        self.isa, self.dtype, self.window, self.epilogue = isa, dtype, window, epilogue
        _, self.height, self.width, self.channels = shape
        self.constants = weights, bias, epilogue.parameters, epilogue.late
        self.scratch_bytes = self.pixel_bytes = self.channels * dtype.itemsize
        self.rows, self.row_bytes = window.output[0], window.output[1] * self.channels * epilogue.dtype.itemsize
        pixel_cost = self.channels / isa.lanes * (2 * window.taps + epilogue.cost) + 3 * window.taps
        self.row_cost = window.output[1] * pixel_cost

    @staticmethod
    def suits(isa: InstructionSet, shape: Sequence[int], dtype: np.dtype, window: Window) -> bool:
        has_stride = window.stride[1] > 1
        return dtypes.is_float(dtype) and has_stride and shape[3] >= isa.lanes and window.taps <= _MOST_TAPS

    def reads(self, start: int, stop: int) -> Sequence[range]:
        first, last = self._position(0, start, 0), self._position(0, stop - 1, self.window.size[0] - 1)
        return [scaled(range(*np.clip([first, last + 1], 0, self.height).tolist()), self.width * self.pixel_bytes)]

    def _position(self, axis: int, output: Index, tap: int) -> Index:
        return output * self.window.stride[axis] + (tap * self.window.dilation[axis] - self.window.padding[axis][0])

    def emit(self, step: Step) -> None:
        function, (height, width) = step.function, self.window.size
        zero_bytes(self.isa, step.scratch, self.pixel_bytes)
        for row in function.range(step.start, step.stop):
            for column in function.range(0, self.window.output[1]):
                taps = np.ndindex(width, height)
                cells = {down * width + across: self._cell(step, row, column, down, across) for across, down in taps}
                target, size = step.output + row * self.row_bytes, self.epilogue.dtype.itemsize
                for channel in function.tiles(0, self.channels, self.isa.lanes):
                    self._emit_register(step, cells, channel, target + (column * self.channels + channel) * size)

    def _cell(self, step: Step, row: Index, column: Index, tap_row: int, tap_column: int) -> Pointer:
        """Return the address of the values that a tap of a result's window reads."""
        row, column = self._position(0, row, tap_row), self._position(1, column, tap_column)
        down, across = (step.function.index(position).astype(np.uint64) for position in (row, column))
        inside = step.inputs[0] + (row * self.width + column) * self.pixel_bytes
        return step.function.pointer(f"select {(down < self.height) & (across < self.width)}, {inside}, {step.scratch}")

    def _emit_register(self, step: Step, cells: dict[int, Pointer], channel: Index, target: Pointer) -> None:
        isa, (weights, *others, late) = self.isa, step.constants
        bias, parameters = load_parameters(isa, others, channel)
        total = step.function.constant(0, np.float32, isa.lanes) if bias is None else bias
        for tap, cell in cells.items():
            (values,) = load_lanes(isa, cell + channel * self.dtype.itemsize, self.dtype, isa.lanes)
            own = weights.pointer + (tap * self.channels + channel) * weights.dtype.itemsize
            total = values.multiply_add(load_lanes(isa, own, weights.dtype, isa.lanes)[0], total)
        target.store(self.epilogue.join(late, [self.epilogue.finish(parameters, [total])]).part(0, isa.lanes))
