"""Per-channel constants in the order of a depthwise routine's lanes: by NumPy, or at the start of a call if traced."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import spans, zero_bytes
from jacl.kernels.cpu.routines.routine import Constant, Routine, Step, round_up
from jacl.kernels.cpu.vectors import Index, Pointer, Vector


@dataclasses.dataclass(frozen=True)
class Blocks:
    """Blocks of `vectors` registers, along which `channels` repeat. They begin at the channels `starts`."""

    isa: InstructionSet
    channels: int
    vectors: int
    starts: np.ndarray

    @property
    def length(self) -> int:
        return self.vectors * self.isa.lanes

    @property
    def order(self) -> np.ndarray:
        """The place in its block of each lane of each register."""
        return self.isa.interleaved_order(self.vectors).ravel()


@dataclasses.dataclass(frozen=True)
class InputRows:
    """The int32 rows of the input of `WriteTables`, from the `first` on."""

    first: int
    count: int
    dtype = dtypes.INT32


@dataclasses.dataclass(frozen=True)
class LaneTable:
    """The table `[block, entry, lane, term]` of `dtype`, from a `source` that has rows of one value for each channel.

    `rows[entry, term]` is the row of a term, or -1 for zero. A 64-bit value is two words, in the source and the table.
    """

    blocks: Blocks
    source: Any  # An array, or `InputRows`.
    dtype: np.dtype
    rows: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((1, 1), np.int32))

    @property
    def stored(self) -> np.dtype:
        return self.dtype if self.dtype.itemsize == 8 else np.dtype(self.source.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.blocks.starts), len(self.rows), self.blocks.length, self.rows.shape[1]

    def in_numpy(self) -> np.ndarray:
        rows = np.ravel(self.source).view(self.stored).reshape(-1, self.blocks.channels)
        channels = (self.blocks.starts[:, None] + self.blocks.order) % self.blocks.channels
        table = np.pad(rows, [(0, 1), (0, 0)])[self.rows[None, :, None], channels[:, None, :, None]].astype(self.dtype)
        return table.view(np.int32) if self.dtype.itemsize == 8 else table


def in_numpy(tables: Any) -> Any:
    """Replace each `LaneTable` in a pytree by its values."""
    return jax.tree.map(lambda leaf: leaf.in_numpy() if isinstance(leaf, LaneTable) else leaf, tables)


class WriteTables(Routine):
    """Writes the `LaneTable`s of a pytree one after the other, as a single row. XLA would take a step for each.

    `others` is that pytree without them.
    """

    def __init__(self, isa: InstructionSet, tree: Any) -> None:
        self.isa, self.tree = isa, tree
        self.tables = [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, LaneTable)]
        self.others = jax.tree.map(lambda leaf: None if isinstance(leaf, LaneTable) else leaf, tree)
        sizes = [round_up(math.prod(table.shape) * table.dtype.itemsize, 64) for table in self.tables]
        self.offsets, self.blocks = list(itertools.accumulate(sizes, initial=0)), self.tables[0].blocks
        sources = [None if isinstance(table.source, InputRows) else table.source for table in self.tables]
        self.constants = self.blocks.starts, sources, [table.rows + np.int32(1) for table in self.tables]
        self.rows, self.row_bytes, self.row_cost = 1, self.offsets[-1], self.offsets[-1] / 8
        self.repeats = 1 + -(-self.blocks.length // self.blocks.channels)
        self.scratch_bytes = max((table.rows.max() + 2) * self._pitch(table) for table in self.tables)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        ends = [own.first + own.count for table in self.tables if isinstance(own := table.source, InputRows)]
        return [range(4 * max(ends) * self.blocks.channels)] if ends else []

    def stored(self, result: Pointer, others: Any) -> Any:
        """Return the whole pytree in memory, given this routine's result and the place of the `others`."""
        offsets = iter(self.offsets)

        def place(leaf: Any, other: Any) -> Any:
            return Constant(result + next(offsets), leaf.dtype, leaf.shape) if other is None else other

        return jax.tree.map(place, self.tree, others)

    def _pitch(self, table: LaneTable) -> int:
        return self.repeats * self.blocks.channels * table.dtype.itemsize

    def emit(self, step: Step) -> None:
        starts, *arrays = step.constants
        for table, source, rows, offset in zip(self.tables, *arrays, self.offsets, strict=False):
            values = source.pointer if source else step.inputs[0] + 4 * table.source.first * self.blocks.channels
            self._repeat_rows(table, values, step.scratch)
            for block in step.function.range(0, table.shape[0]):
                first = step.scratch + _index(starts, block) * table.dtype.itemsize
                for entry in step.function.range(0, table.shape[1]):
                    numbers = (_index(rows, entry * table.shape[3] + term) for term in range(table.shape[3]))
                    position = (block * table.shape[1] + entry) * (math.prod(table.shape[2:]) * table.dtype.itemsize)
                    terms = [(first + row * self._pitch(table)).load(table.dtype, table.shape[2]) for row in numbers]
                    self._write_entry(terms, step.output + offset + position)

    def _repeat_rows(self, table: LaneTable, source: Pointer, scratch: Pointer) -> None:
        """Write a row of zeros, and then each row repeated until a block can start at any channel."""
        function, channels, pitch = source.function, self.blocks.channels, self._pitch(table)
        zero_bytes(self.isa, scratch, pitch)
        for row in function.range(0, int(table.rows.max()) + 1):
            for at, count in spans(function, channels, self.isa.lanes):
                values = (source + (row * channels + at) * table.stored.itemsize).load(table.stored, count)
                for copy in function.range(0, self.repeats):
                    target = scratch + (row + 1) * pitch + (copy * channels + at) * table.dtype.itemsize
                    target.store(values.astype(table.dtype))

    def _write_entry(self, terms: Sequence[Vector], target: Pointer) -> None:
        vectors = self.isa.interleave(terms) if len(terms) > 1 else [terms[0].shuffle(self.blocks.order.tolist())]
        for at, vector in enumerate(vectors):
            (target + at * self.isa.vector_bytes).store(vector)


def _index(table: Constant, at: Index) -> Vector:
    return (table.pointer + at * 4).load(np.int32).astype(np.int64)
