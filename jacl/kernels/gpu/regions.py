"""The bins of regions of interest. A thread takes up to four channels of one bin."""

import dataclasses
import functools
import math
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.rules.regions import BinRule, Taps
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Register, Word
from jacl.kernels.gpu.threads import Threads


def region_bins(call: Call[operations.Regions, Any]) -> jax.Array:
    return launch(
        Regions(call.result.shape, math.gcd(call.result.shape[3], 2 if call.x.dtype.itemsize == 8 else 4)),
        call.result,
        *call.inputs,
        *call.packed,
    )


class _Side:
    """One bin's taps along an axis."""

    def __init__(self, threads: Threads, taps: Taps, number: Word) -> None:
        self._threads, self._taps, self._first = threads, taps, number * taps.cells.shape[2]
        self.count: Any = taps.cells.shape[2] if taps.counts is None else self._entry(taps.counts, number)
        self._start = self._entry(taps.cells, number) if taps.weights is None else None

    def cell(self, tap: Word) -> Register:
        return self._entry(self._taps.cells, self._first + tap) if self._start is None else self._start + tap

    def add(self, tap: Word, terms: list[Register], sums: list[Register]) -> list[Register]:
        weight = self._entry(self._taps.weights, self._first + tap).astype(sums[0].dtype)
        fused = weight.dtype == np.float32
        return [term.multiply_add(weight, total, fused) for term, total in zip(terms, sums, strict=True)]

    def _entry(self, table: Buffer, index: Word) -> Register:
        return self._threads.load_value(table + index * 4, table.dtype)


@dataclasses.dataclass(frozen=True)
class Regions:
    """`shape` is that of the result. A thread takes a `piece` of a bin's channels."""

    shape: tuple[int, ...]
    piece: int

    @property
    def grid(self) -> Grid:
        return Grid.of(math.prod(self.shape) // self.piece)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, images: Buffer, *packed: Any) -> None:
        (_, height, width, channels), piece, size = self.shape, self.piece, x.dtype.itemsize
        rows, columns, rule = packed
        first = threads.index().minimum(y.size // piece - 1) * piece
        row, column = first // (width * channels), first // channels % width
        down, across = _Side(threads, rows, row), _Side(threads, columns, row // height * width + column)
        top = threads.load_value(images + row // height * 4, images.dtype) * x.shape[1]

        def read(row: Register, column: Register) -> list[Register]:
            offset = ((top + row) * x.shape[2] + column) * channels + first % channels
            return threads.unpack(threads.load(x + offset * size, piece * size), x.dtype)[:piece]

        compute: Any = functools.partial(_largest, f"i{max(size, 4)}") if rows.weights is None else _weighted
        results = compute(threads, load_parameters(threads, rule)[0], read, down, across, piece)
        is_real = threads.within(threads.index(), y.size // piece)
        threads.store(y + first * y.dtype.itemsize, threads.pack(results, y.dtype), piece * y.dtype.itemsize, is_real)


def _weighted(threads: Threads, rule: BinRule, read: Any, down: _Side, across: _Side, piece: int) -> list[Register]:
    zeros = [threads.constant(-0.0, rule.sums)] * piece

    def add_row(tap: Word, totals: list[Register]) -> list[Register]:
        row = down.cell(tap)

        def add_cell(tap: Word, sums: list[Register]) -> list[Register]:
            column = across.cell(tap)
            values, is_inside = read(row.maximum(0), column.maximum(0)), (row | column) >= 0
            return across.add(tap, [is_inside.select(rule.term(x), rule.beyond) for x in values], sums)

        return down.add(tap, threads.loop(across.count, add_cell, zeros), totals)

    return [rule.of_sum(total) for total in threads.loop(down.count, add_row, zeros)]


def _largest(
    keys: str, threads: Threads, rule: BinRule, read: Any, down: _Side, across: _Side, piece: int
) -> list[Register]:
    def of_row(row: Word, best: list[Register]) -> list[Register]:
        def compare(column: Word, best: list[Register]) -> list[Register]:
            values = read(down.cell(row), across.cell(column))
            return [rule.key(x).maximum(own) for x, own in zip(values, best, strict=True)]

        return threads.loop(across.count, compare, best)

    is_empty = down.count.minimum(across.count) < 1
    lowest = threads.constant(np.iinfo(keys).min, keys)
    return [rule.of_key(key, is_empty) for key in threads.loop(down.count, of_row, [lowest] * piece)]
