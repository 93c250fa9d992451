"""The routines of one FFI call, and the arrays between them."""

import dataclasses
import functools
from collections.abc import Sequence

from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.routines.routine import Routine


@dataclasses.dataclass(frozen=True)
class Input:
    """An operand of the call."""

    position: int


@dataclasses.dataclass(frozen=True, eq=False)
class Stage:
    """A routine and its inputs. A stage also stands for its result: plain bytes, which any shape may be read from.

    A `private` result is one that a single later stage reads, in a form of its own.
    """

    routine: Routine
    inputs: tuple["Source", ...]
    private: bool = False

    @property
    def size(self) -> int:
        return self.routine.scattered_bytes or self.routine.rows * self.routine.row_bytes

    @functools.cached_property
    def step_rows(self) -> int:
        return self.routine.step_rows

    def rows_of(self, span: range) -> range:
        """Return the rows that hold some bytes."""
        return range(span.start // self.routine.row_bytes, -(-span.stop // self.routine.row_bytes))

    def needs(self, rows: range) -> list[tuple["Stage", range]]:
        """Return the earlier stages that some rows depend on, with the bytes of each."""
        spans = zip(self.inputs, self.routine.reads(rows.start, rows.stop), strict=True)
        return [(source, span) for source, span in spans if isinstance(source, Stage) and span]


Source = Input | Stage


class Network:
    """Stages in an order in which each comes after its inputs."""

    def __init__(self, isa: InstructionSet) -> None:
        self.isa = isa
        self.stages: list[Stage] = []

    def add(self, routine: Routine, inputs: Sequence[Source], private: bool = False) -> Stage:
        if routine.overread:
            assert getattr(inputs[0], "private", False), "only a private array has room past its end"
        self.stages.append(Stage(routine, tuple(inputs), private))
        return self.stages[-1]
