"""Rounds float rows to int8 for a product by blockwise weights.

Each 32 values become a record: the int8 values in the order in which the weights' words hold their terms, their
float32 scale, and the int32 from which their sums start. That takes back what the weights' fields hold too much.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from jacl.arithmetic.rules.dynamic_range import Method
from jacl.core import dtypes
from jacl.kernels.blocks import DEPTH_STEP
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans, load_lanes, narrow
from jacl.kernels.cpu.routines.dynamic_range import SAMPLE_BYTES
from jacl.kernels.cpu.routines.routine import Routine, Step, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector, concatenate

SCALE_OFFSET, START_OFFSET, RECORD_BYTES = DEPTH_STEP, DEPTH_STEP + 4, DEPTH_STEP + 8
_LEAST_REACH = 2.0**-119  # Its scale and its factor are both normal numbers.


@dataclasses.dataclass(frozen=True)
class Records:
    """The records of `rows` rows. `order` lists the terms of one, and each weight's field holds `bias` too much."""

    rows: int
    depth: int
    order: tuple[int, ...]
    bias: int

    @property
    def row_bytes(self) -> int:
        return -(-self.depth // DEPTH_STEP) * RECORD_BYTES

    def of_ones(self) -> np.ndarray:
        """Return the record of 32 ones."""
        tail = np.float32(1).tobytes() + np.int32(-self.bias * DEPTH_STEP).tobytes()
        return np.frombuffer(bytes([1] * DEPTH_STEP) + tail, np.uint8)


class QuantizeBlocks(Routine):
    """Gives each record a scale of its own. A NaN or an infinity makes that scale one too.

    With a `method`, a row is instead quantized as a whole, by the second input, which is that of `RangeOfSamples`.
    """

    def __init__(self, isa: InstructionSet, records: Records, dtype: np.dtype, method: Method | None) -> None:
        self.isa, self.records, self.dtype, self.method = isa, records, dtype, method
        self.rows, self.row_bytes = records.rows, records.row_bytes
        self.row_cost = self.row_bytes * (0.75 + 8 / isa.lanes)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        sizes = self.records.depth * self.dtype.itemsize, *[SAMPLE_BYTES] * bool(self.method)
        return [scaled(range(start, stop), size) for size in sizes]

    def emit(self, step: Step) -> None:
        for row in step.function.range(step.start, step.stop):
            fold_spans(step.function, self.records.depth, DEPTH_STEP, functools.partial(self._write, step, row), [])

    def _write(self, step: Step, row: Index, start: Index, count: int, _: list[Vector]) -> list[Vector]:
        source = step.inputs[0] + (row * self.records.depth + start) * self.dtype.itemsize
        floats = load_lanes(self.isa, source, self.dtype, count)
        floats += [floats[0].like(0)] * (DEPTH_STEP // self.isa.lanes - len(floats))
        steps, scale = (
            self._by_method(floats, step.inputs[1] + row * SAMPLE_BYTES) if self.method else _by_reach(floats)
        )
        parts = [steps[at : at + 4] for at in range(0, len(steps), 4)]
        values = concatenate([narrow(self.isa, part, dtypes.INT8) for part in parts]).shuffle(self.records.order)
        record = step.output + row * self.row_bytes + start // DEPTH_STEP * RECORD_BYTES
        record.store(values)
        (record + SCALE_OFFSET).store(scale)
        (record + START_OFFSET).store(sum(steps[1:], steps[0]).reduce("add") * -self.records.bias)
        return []

    def _by_method(self, floats: list[Vector], sample: Pointer) -> tuple[list[Vector], Vector]:
        """The row's own scale and zero point are applied to the finished sums."""
        assert self.method is not None
        factor, zero_point = sample.load(np.float32), (sample + 8).load(np.int32)
        steps = [values.like(self.method(values, factor, zero_point).clip(-128, 127)) for values in floats]
        return steps, factor.like(1)


def _by_reach(floats: list[Vector]) -> tuple[list[Vector], Vector]:
    sizes = [values.view(np.int32) & 0x7FFFFFFF for values in floats]
    reach = functools.reduce(Vector.maximum, sizes).reduce("smax").view(np.float32).maximum(_LEAST_REACH)
    factor = 127 / reach
    return [(values * factor).nearest_integer() for values in floats], reach * (1 / 127)
