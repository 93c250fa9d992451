"""The tape: a schedule as an array of int64 words, which the runtime interprets.

It holds no address, and has its own machine code. So a program that JAX's persistent cache has stored runs in any
process.

    header    the fields of `Header`
    strides   for each operand and result of the call, the bytes from one sample to the next; 0 if all share it
    tasks     for each band of each phase: where its steps start and stop among the steps, and how many tasks of
              the sample must have finished before it starts
    steps     a kernel's offset in the code, its first row, the row at which it stops, a count, and that many
              `Address`es
    code      the kernels
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jacl.kernels.cpu.program.memory import ALIGNMENT, place_whole, place_windows
from jacl.kernels.cpu.program.network import Input, Source, Stage
from jacl.kernels.cpu.program.schedule import Band, Phase
from jacl.kernels.cpu.routines.routine import round_up, scaled

# The spaces that addresses refer to. Those of the call's operands and results follow them.
WHOLE_ARRAYS, WINDOWS, FIRST_BUFFER = range(3)
TASK_WORDS, STEP_HEAD_WORDS = 3, 4
MOST_ADDRESSES = 256
MOVE_KERNEL = -1  # The runtime has this one itself.


class Header(NamedTuple):
    """With `in_bands`, threads share each sample and its whole arrays. Otherwise each takes samples of its own."""

    samples: int
    threads: int
    in_bands: int
    whole_bytes: int
    window_bytes: int
    buffers: int
    tasks: int
    features: int
    code_start: int
    code_bytes: int
    digest: int

    @property
    def scratch_bytes(self) -> int:
        """Every thread's windows come first, and then the whole arrays."""
        return self.threads * self.window_bytes + (1 if self.in_bands else self.threads) * self.whole_bytes


class Address(NamedTuple):
    space: int
    offset: int = 0


@dataclasses.dataclass(frozen=True)
class Bindings:
    """What the tape calls things: each stage's kernel and constants, and the place of the call's inputs and outputs."""

    kernels: Mapping[Stage, int]
    constants: Mapping[Stage, Sequence[Address]]
    buffers: Mapping[Source, Address]


@dataclasses.dataclass(frozen=True)
class Tape:
    """The part of a tape that does not depend on the batch."""

    tasks: np.ndarray
    steps: np.ndarray
    whole_bytes: int
    window_bytes: int

    @property
    def widest_phase(self) -> int:
        return int(np.unique(self.tasks[:, 2], return_counts=True)[1].max())


def write_tape(phases: Sequence[Phase], bindings: Bindings) -> Tape:
    offsets, whole_bytes = place_whole(phases, [source for source in bindings.buffers if not isinstance(source, Input)])
    places = dict(bindings.buffers)
    places.update((stage, Address(WHOLE_ARRAYS, offset)) for stage, offset in offsets.items())
    tasks: list[tuple[int, int, int]] = []
    steps: list[int] = []
    window_bytes = 0
    for phase in phases:
        earlier = len(tasks)
        for band in phase.bands:
            start = len(steps)
            window_bytes = max(window_bytes, _write_band(steps, band, phase, places, bindings))
            tasks.append((start, len(steps), earlier))
    return Tape(np.array(tasks, np.int64), np.array(steps, np.int64), whole_bytes, window_bytes)


def as_one_task(tape: Tape) -> Tape:
    """Join all tasks, so that one thread takes a sample from start to end."""
    return dataclasses.replace(tape, tasks=np.array([(0, len(tape.steps), 0)], np.int64))


def _write_band(
    words: list[int], band: Band, phase: Phase, places: Mapping[Source, Address], bindings: Bindings
) -> int:
    """Append a band's steps, and return the size of its windows and of its routines' scratch memory."""
    windows, oldest_bytes, size = place_windows(band, phase.whole)

    def address(source: Source) -> Address:
        if isinstance(source, Stage) and source in windows:
            return Address(WINDOWS, windows[source].origin)
        return places.get(source, Address(WINDOWS))  # A band of padding alone reads nothing of its input.

    def append(kernel: int, rows: range, addresses: Sequence[Address]) -> None:
        assert len(addresses) <= MOST_ADDRESSES
        words.extend((kernel, rows.start, rows.stop, len(addresses), *itertools.chain.from_iterable(addresses)))

    for (stage, rows), oldest in zip(band, oldest_bytes, strict=True):
        if stage in windows and (move := windows[stage].make_room(oldest, scaled(rows, stage.routine.row_bytes))):
            append(MOVE_KERNEL, range(move[1]), [Address(WINDOWS, windows[stage].offset), Address(WINDOWS, move[0])])
        arrays = [address(stage), *map(address, stage.inputs), *bindings.constants[stage]]
        append(bindings.kernels[stage], rows, [*arrays, *[Address(WINDOWS, size)] * bool(stage.routine.scratch_bytes)])
    return size + round_up(max(stage.routine.scratch_bytes for stage, _ in band) if band else 0, ALIGNMENT)
