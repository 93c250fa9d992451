"""Quantizing each sample of a dynamic-range layer's input: one routine finds its range, and the next applies that."""

from collections.abc import Sequence

import numpy as np

from jacl.arithmetic.rules.dynamic_range import Method
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans, load_lanes, narrow
from jacl.kernels.cpu.routines.epilogues import SAMPLE_BYTES
from jacl.kernels.cpu.routines.routine import Routine, Step, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector


class RangeOfSamples(Routine):
    """Writes the `SAMPLE_BYTES` of each row of a float32 matrix. A row that holds a NaN gets a NaN as its scale."""

    def __init__(self, isa: InstructionSet, shape: tuple[int, int], method: Method) -> None:
        self.isa, self.method, (self.rows, self.length) = isa, method, shape
        self.row_bytes, self.row_cost = SAMPLE_BYTES, 5 * self.length / isa.lanes + 80

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), 4 * self.length)]

    def emit(self, step: Step) -> None:
        for row in step.function.range(step.start, step.stop):
            low, high = self._range(step.inputs[0] + row * (4 * self.length))
            for position, field in enumerate(self.method.for_range(low, high)):
                (step.output + row * SAMPLE_BYTES + 4 * position).store(low.like(field))

    def _range(self, source: Pointer) -> tuple[Vector, Vector]:
        def widen(start: Index, count: int, ends: list[Vector]) -> list[Vector]:
            (values,) = load_lanes(self.isa, source + 4 * start, np.dtype(np.float32), count)
            return [values.equals(values).select(ends[0].minimum(values), values), ends[1].maximum(values)]

        zero = source.function.constant(0, np.float32, self.isa.lanes)
        low, high = fold_spans(source.function, self.length, self.isa.lanes, widen, [zero, zero])
        return low.reduce("fminimum"), high.reduce("fmax")


class QuantizeSamples(Routine):
    """Quantizes the rows of a float32 matrix to int8. Its second input is that of `RangeOfSamples`."""

    def __init__(self, isa: InstructionSet, shape: tuple[int, int], method: Method) -> None:
        self.isa, self.method, (self.rows, self.row_bytes) = isa, method, shape
        self.row_cost = 10 * self.row_bytes / isa.lanes + 10

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), size) for size in (4 * self.row_bytes, SAMPLE_BYTES)]

    def emit(self, step: Step) -> None:
        width = min(self.row_bytes, 2 * self.isa.lanes)
        for row in step.function.range(step.start, step.stop):
            sample = step.inputs[1] + row * SAMPLE_BYTES
            factor, zero_point = sample.load(np.float32), (sample + 8).load(np.int32)
            for column in step.function.tiles(0, self.row_bytes, width):
                at = row * self.row_bytes + column
                floats = load_lanes(self.isa, step.inputs[0] + 4 * at, np.dtype(np.float32), width)
                steps = [values.like(self.method(values, factor, zero_point)) for values in floats]
                (step.output + at).store(narrow(self.isa, steps, np.dtype(np.int8)).part(0, width))
