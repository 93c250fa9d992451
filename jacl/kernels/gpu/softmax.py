"""A quantized softmax along the last axis. A few lanes hold a row in registers."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.parameters import Table
from jacl.arithmetic.rules import softmax as rules
from jacl.arithmetic.rules.softmax import LANE_DISTANCES, LANES, Order
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.core.batching import over_batch
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where
from jacl.kernels.gpu.threads import WARP, Threads

LONGEST_ROW = 1024
_TABLE_ENTRIES = 256
_VALUES_PER_LANE, _ENOUGH_VALUES = 32, 2**19


def softmax(call: Call[operations.Softmax, tuple[rules.Softmax]]) -> jax.Array:
    """Compute a softmax by any rule."""
    x, (rule,), length = call.x, call.packed, call.x.shape[-1]

    def run(rows: jax.Array) -> jax.Array:
        lanes, piece = _team(rule.order, rows, call.result.dtype)
        kernel = Softmax(len(rows), length, lanes, piece, call.problem.zero_point)
        return launch(kernel, jax.ShapeDtypeStruct(rows.shape, call.result.dtype), rows, rule)

    return over_batch(run)(x.reshape(-1, length)).reshape(x.shape)


def _team(order: Order, rows: jax.Array, dtype: np.dtype) -> tuple[int, int]:
    """Return the lanes of a row, and their pieces' length. Few rows get more lanes, unless those must take turns."""
    if order is Order.IN_LANES:
        return LANES, 1
    per_lane = _VALUES_PER_LANE // (4 if order is Order.ANY and rows.size < _ENOUGH_VALUES else 1)
    lanes = min(1 << ((rows.shape[1] - 1) // per_lane).bit_length(), WARP)
    return lanes, math.gcd(rows.shape[1], 16 // dtype.itemsize, per_lane)


@dataclasses.dataclass(frozen=True)
class Softmax:
    """`lanes` neighbouring threads take a row, `piece` values each in turn."""

    rows: int
    length: int
    lanes: int
    piece: int
    zero_point: int

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows * self.lanes, _TABLE_ENTRIES)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, rule: Any) -> None:
        row, first = threads.index() // self.lanes, threads.thread % self.lanes * self.piece
        offset, turn = smaller(row, self.rows - 1) * self.length + first, self.lanes * self.piece
        pieces = {
            start: start + turn <= self.length or threads.within(first, self.length - start)
            for start in range(0, self.length, turn)
        }
        values, exists = self._load(threads, x + offset * x.dtype.itemsize, x.dtype, pieces)
        peak = threads.across_lanes(Register.maximum, functools.reduce(Register.maximum, values), self.lanes)
        if x.dtype.itemsize == 1:
            rule = dataclasses.replace(rule, exponentials=_in_shared_memory(threads, rule.exponentials))
        (rule,) = load_parameters(threads, rule)
        distances = [peak - value for value in values]
        whole = self.length // LANES if rule.order is Order.IN_LANES else len(values)
        exponentials = [rule.exponential(distance, in_tail=at >= whole) for at, distance in enumerate(distances)]
        terms = [threads.select(where, rule.term(own), 0) for own, where in zip(exponentials, exists, strict=True)]
        normalize = rule.normalizer(self._total(threads, rule.order, terms), peak)
        results = iter([normalize(*pair) + self.zero_point for pair in zip(distances, exponentials, strict=True)])
        for start, where in pieces.items():
            words, size = threads.pack([next(results) for _ in range(self.piece)], y.dtype), y.dtype.itemsize
            threads.store(
                y + offset * size + start * size, words, self.piece * size, where & threads.within(row, self.rows)
            )

    def _load(
        self, threads: Threads, source: Pointer, dtype: np.dtype, pieces: dict[int, Where]
    ) -> tuple[list[Register], list[Where]]:
        """Return a lane's values, and whether each exists. Those that do not are the dtype's smallest."""
        smallest = int(np.full(4, dtypes.limits(dtype)[0], dtype).view(np.int32)[0])
        values, exists = [], []
        for start, where in pieces.items():
            words = threads.load(source + start * dtype.itemsize, self.piece * dtype.itemsize, where, smallest)
            values += threads.unpack(words, dtype)[: self.piece]
            exists += [where] * self.piece
        return values, exists

    def _total(self, threads: Threads, order: Order, terms: Sequence[Any]) -> Register:
        """Add up a row's terms. Those past its end are zero."""
        if order is Order.ANY:
            return threads.across_lanes(Register.__add__, functools.reduce(Register.__add__, terms), self.lanes).astype(
                np.int64
            )
        first_lane, total = threads.thread % WARP & -self.lanes, threads.constant(0, np.float32)
        whole = self.length // LANES if order is Order.IN_LANES else 0
        if whole:
            total = functools.reduce(Register.__add__, terms[:whole])
            for distance in LANE_DISTANCES:
                total += threads.exchange_value(total, distance)
        for start in range(whole, len(terms), self.piece):
            for lane in range(min(self.lanes, -(-(self.length - start * self.lanes) // self.piece))):
                total = functools.reduce(Register.__add__, terms[start : start + self.piece], total)
                total = threads.from_lane(total, first_lane + lane).view(np.float32) if self.lanes > 1 else total
        return total


def _in_shared_memory(threads: Threads, table: Table) -> Table:
    """Copy a table of words, one for each thread of the block."""
    shared, offset = threads.shared_memory(4 * _TABLE_ENTRIES), threads.thread * 4
    threads.store(shared + offset, threads.load(table.entries + offset, 4), 4)
    threads.barrier()
    return Table(Buffer("shared", shared.base, 0, table.entries.shape, table.entries.dtype))
