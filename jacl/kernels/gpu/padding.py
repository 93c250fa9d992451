"""Padding of any rank and dtype. A thread gathers up to 16 consecutive bytes of the result, and stores them at once."""

import dataclasses
import math
from typing import Any

import jax

from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Where, Word
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.padding import PaddedRows, Padding


def pad(call: Call[Padding, Any]) -> jax.Array:
    return launch(Pad(PaddedRows.of(call.problem, call.x.shape, call.x.dtype)), call.result, call.x, call.packed)


@dataclasses.dataclass(frozen=True)
class Pad:
    """A unit is the widest piece that divides a cell. A thread's units lie in at most two rows."""

    rows: PaddedRows

    @property
    def unit(self) -> int:
        return math.gcd(self.rows.cell_bytes, 16)

    @property
    def piece(self) -> int:
        """The bytes of one thread. They divide the result, and are no more than a row."""
        return math.gcd(self.rows.count * self.rows.row_bytes, 1 << min(self.rows.row_bytes, 16).bit_length() - 1)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows.count * self.rows.row_bytes // self.piece, 256)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, value: Buffer | None) -> None:
        rows, unit, length, count = self.rows, self.unit, self.rows.row_bytes // self.unit, self.piece // self.unit
        is_real = threads.within(threads.index(), y.nbytes // self.piece)
        first, fill = threads.index().minimum(y.nbytes // self.piece - 1) * count, self._fill(threads, value)
        row, start = first // length, first % length
        sources = [rows.source_row(row + step) for step in range(1 + bool(length % count))]
        units = []
        for at in range(count):
            wraps: Where = start + at >= length if at and len(sources) > 1 else False
            source, is_inside = sources[0]
            if wraps is not False:
                source = threads.select(wraps, sources[1][0], source)
                is_inside = _either(wraps, sources[1][1], is_inside)
            position = threads.select(wraps, start + (at - length), start + at)
            units.append(self._load(threads, x, source, position, is_inside, fill))
        threads.store(y + first * unit, threads.join(units, unit), self.piece, is_real)

    def _load(self, threads: Threads, x: Buffer, row: Word, position: Word, is_inside: Where, fill: Word) -> list[Word]:
        axis, per_cell = self.rows.axis, self.rows.cell_bytes // self.unit
        cell, is_cell_inside = axis.source(position // per_cell, self.rows.mode)
        offset = ((row * axis.length + cell) * per_cell + position % per_cell) * self.unit
        return threads.load(x + offset, self.unit, is_inside & is_cell_inside, fill)

    def _fill(self, threads: Threads, value: Buffer | None) -> Word:
        """Return a word that repeats the constant, of which a narrow unit takes the first bytes."""
        if value is None:
            return 0
        (word,), size = threads.load(value, value.nbytes), value.nbytes
        return word * sum(1 << 8 * at for at in range(0, min(self.unit, 4), size))


def _either(condition: Any, chosen: Where, otherwise: Where) -> Where:
    return True if chosen is True else (condition & chosen) | (~condition & otherwise)
