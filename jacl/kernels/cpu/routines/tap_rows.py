"""Brings a caller's own 8-bit depthwise weights into rows, as `Parameters.portable` does, at the start of a call."""

import functools
from collections.abc import Sequence

import numpy as np

from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans, load_lanes
from jacl.kernels.cpu.routines.routine import Routine, Step, load_parameters
from jacl.kernels.cpu.shuffles import transpose_square
from jacl.kernels.cpu.vectors import Index, Vector
from jacl.kernels.layouts import Plain
from jacl.kernels.parameters import Parameters


class TapRows(Routine):
    """Writes an int32 for each channel: a row for each tap, less the zero point, and then one with the first sums.

    `shift` is what staging adds to each value of the input.
    """

    def __init__(self, isa: InstructionSet, packed: Parameters, shift: int) -> None:
        assert isinstance(packed.layout, Plain)
        self.isa, self.shift, self.dtype = isa, shift, np.dtype(packed.weights.buffer.dtype)
        self.constants = packed.weights.buffer, packed.offset, packed.bias, packed.x_zero_point
        self.channels, self.taps = packed.layout.shape[0], packed.layout.depth
        self.by_channel, self.width = packed.layout.order[0] == "O", min(self.channels, isa.lanes)
        self.rows, self.row_bytes = 1, 4 * (self.taps + 1) * self.channels
        self.row_cost = self.row_bytes / 4

    @staticmethod
    def takes(packed: Parameters) -> bool:
        return isinstance(packed.layout, Plain) and packed.layout.order.replace("I", "") in ("OHW", "HWO")

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return []

    def emit(self, step: Step) -> None:
        function, zeros = step.function, step.function.constant(0, np.int32, self.isa.lanes)
        for channel in function.tiles(0, self.channels, self.width):
            loaded = load_parameters(self.isa, step.constants[1:], channel, self.width)
            offset, bias, zero_point = (zeros if parameter is None else parameter for parameter in loaded)
            write = functools.partial(self._write_taps, step, channel, offset)
            (sums,) = fold_spans(function, self.taps, self.isa.lanes if self.by_channel else 1, write, [zeros])
            self._store(step, self.taps, channel, bias - sums * (zero_point + self.shift))

    def _write_taps(
        self, step: Step, channel: Index, offset: Vector, first: Index, count: int, sums: list[Vector]
    ) -> list[Vector]:
        for at, stored in enumerate(self._load(step, channel, first, count)):
            tap = stored + offset - 128 * (self.dtype == dtypes.UINT8)
            self._store(step, first + at, channel, tap)
            sums = [sums[0] + tap]
        return sums

    def _load(self, step: Step, channel: Index, first: Index, count: int) -> list[Vector]:
        """Return a register of channels for each of `count` taps."""
        weights = step.constants[0].pointer
        if not self.by_channel:
            return load_lanes(self.isa, weights + (first * self.channels + channel), self.dtype, self.width)
        channels = (channel + min(lane, self.width - 1) for lane in range(self.isa.lanes))
        starts = (weights + (each * self.taps + first) for each in channels)
        return transpose_square([load_lanes(self.isa, start, self.dtype, count)[0] for start in starts])[:count]

    def _store(self, step: Step, row: Index, channel: Index, values: Vector) -> None:
        (step.output + (row * self.channels + channel) * 4).store(values.part(0, self.width))
