"""Small tables that a routine gathers from traced constants at the start of a call."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.routines.routine import Array, Constant, Routine, Step, round_up
from jacl.kernels.cpu.vectors import Pointer


@dataclasses.dataclass(frozen=True)
class Selection:
    """The entries of the flattened `source` at `positions`, as `dtype`. Position -1 gives zero."""

    source: Array
    positions: np.ndarray
    dtype: np.dtype

    def in_numpy(self) -> np.ndarray:
        return np.asarray(np.append(self.source, np.zeros(1, self.source.dtype))[self.positions], self.dtype)


class Select(Routine):
    """Writes a pytree of selections one after the other, as a single row. XLA would take a step of its own for each."""

    def __init__(self, isa: InstructionSet, selections: Any) -> None:
        self.isa, self.selections = isa, selections
        leaves = jax.tree.leaves(selections)
        sizes = [round_up(leaf.positions.size * leaf.dtype.itemsize, 64) for leaf in leaves]
        self.offsets = list(itertools.accumulate(sizes, initial=0))
        self.constants = [(leaf.source, leaf.positions.astype(np.int32)) for leaf in leaves]
        self.rows, self.row_bytes, self.row_cost = 1, self.offsets[-1], 2 * self.offsets[-1]

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return []

    def stored(self, result: Pointer) -> Any:
        """Return the pytree with each selection's place in this routine's result."""
        offsets = iter(self.offsets)
        return jax.tree.map(
            lambda leaf: Constant(result + next(offsets), leaf.dtype, leaf.positions.shape), self.selections
        )

    def emit(self, step: Step) -> None:
        for (source, positions), target in zip(step.constants, jax.tree.leaves(self.stored(step.output)), strict=True):
            for at in step.function.range(0, target.size):
                position = (positions.pointer + 4 * at).load(np.int32).astype(np.int64)
                entry = (source.pointer + position.maximum(0) * source.dtype.itemsize).load(source.dtype)
                bits = entry.astype(target.dtype).view(f"i{target.dtype.itemsize}")
                (target.pointer + at * target.dtype.itemsize).store((position >= 0).select(bits, 0))
