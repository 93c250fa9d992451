"""A routine: one generated function, and what the scheduler knows about it."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from jacl.arithmetic.parameters import Table, Wide, lane_dtype, map_parameters
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import load_lanes
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

# A constant: in NumPy if it is known when the program is lowered, and otherwise traced or a `Slice`.
Array: TypeAlias = Any

# A step should read and write about this much, so that the next one finds its result in the cache.
STEP_BYTES = 2**15


@dataclasses.dataclass(frozen=True)
class Constant:
    """One of a routine's constants, in memory."""

    pointer: Pointer
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclasses.dataclass(frozen=True)
class Step:
    """The arguments of a routine, which computes the rows from `start` to `stop`.

    Each pointer is the address that its array's first byte would have, although only a window of the array may be in
    memory. `constants` is the routine's pytree of constants, with a `Constant` for each leaf.
    `scratch` is this thread's own memory, which lasts for the step.
    """

    function: Function
    start: Vector
    stop: Vector
    output: Pointer
    inputs: Sequence[Pointer]
    constants: Any
    scratch: Pointer


class Routine(abc.ABC):
    """A routine, together with the shape and the constants that it is generated for.

    Its result is a sequence of rows. A row is whatever suits the routine: a row of an image, a pixel or a single value.
    A routine writes exactly the rows that it is asked for. It may write a byte twice, but only with its final value,
    because threads whose rows overlap share an array.

    Attributes:
        rows: The number of rows in the result.
        row_bytes: The size of one.
        row_cost: About how many instructions one takes.
        tile_rows: The fewest rows that the routine can compute. It is fastest on multiples of this.
        step_rows: How many rows one call should compute.
        overread: How many bytes the routine may load past those that `reads` names. Their values do not matter. If this
            is not 0, its first input must be another routine's private result.
        scratch_bytes: The size of the memory that it needs during a step.
        scattered_bytes: The size of the result, if a row is only a share of the work, whose results may lie anywhere in
            it. No later routine starts until all of that is complete.
        constants: A pytree of the arrays that it reads besides its inputs.
    """

    isa: InstructionSet
    rows: int
    row_bytes: int
    row_cost: float
    tile_rows: int = 1
    overread: int = 0
    scratch_bytes: int = 0
    scattered_bytes: int = 0
    constants: Any = ()

    @abc.abstractmethod
    def reads(self, start: int, stop: int) -> Sequence[range]:
        """Return the bytes of each input that some rows depend on."""

    @abc.abstractmethod
    def emit(self, step: Step) -> None:
        """Write the routine."""

    @property
    def step_rows(self) -> int:
        if self.scattered_bytes:
            return self.rows
        input_bytes = sum(map(len, self.reads(0, self.rows))) / self.rows
        return max(int(STEP_BYTES / (self.row_bytes + input_bytes)), self.tile_rows)


def load_parameters(isa: InstructionSet, rules: Any, first: Index = 0, count: int | None = None) -> Any:
    """Load each parameter of a pytree of rules into a register. Tables stay in memory.

    A scalar fills every lane. A vector gives `count` entries from `first`, and by default a full register.
    """

    def load(parameter: Any) -> Any:
        if isinstance(parameter, Table):
            return parameter
        pointer, dtype = (parameter.words if isinstance(parameter, Wide) else parameter).pointer, parameter.dtype
        if math.prod(parameter.shape) == 1:
            return load_lanes(isa, pointer, dtype, 1)[0].shuffle([0] * isa.lanes)
        return load_lanes(isa, pointer + first * dtype.itemsize, dtype, count or isa.lanes)[0]

    return map_parameters(load, rules)


def load_scalars(rules: Any, lanes: int | None = None) -> Any:
    """Load a pytree of rules whose parameters are scalars, and repeat each in some `lanes`. Tables stay in memory."""

    def load(parameter: Any) -> Any:
        if isinstance(parameter, Table):
            return parameter
        pointer, dtype = (parameter.words if isinstance(parameter, Wide) else parameter).pointer, parameter.dtype
        scalar = pointer.load(dtype).astype(lane_dtype(dtype))
        return scalar.broadcast(lanes) if lanes else scalar

    return map_parameters(load, rules)


def scaled(rows: range, row_bytes: int) -> range:
    """Return the bytes of some rows."""
    return range(rows.start * row_bytes, rows.stop * row_bytes)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
