"""Joins, strided copies and gathers of values that XLA would move one by one. A thread copies up to 16 bytes."""

import dataclasses
import math
from typing import Any

import jax
import numpy as np

from jacl.kernels import operations
from jacl.kernels.call import AnyCall, Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Word
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.views import View, composed

PIECE, MOST_ARRAYS = 16, 8
FEW_VALUES = 2**18  # Fewer are moved sooner in narrow pieces than by XLA's tiled transposition.


def join(call: Call[operations.Join, Any]) -> jax.Array:
    return launch(Join(call.problem.rows, call.problem.runs(call.inputs)), call.result, *call.inputs)


@dataclasses.dataclass(frozen=True)
class Join:
    rows: int
    runs: tuple[int, ...]

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows * sum(self.runs) // PIECE, 256)

    def emit(self, threads: Threads, y: Buffer, *arrays: Buffer) -> None:
        first = threads.index() * PIECE
        row, column, loaded = first // sum(self.runs), first % sum(self.runs), []
        is_real = threads.within(row, self.rows)
        for x, run in zip(arrays, self.runs, strict=True):
            loaded.append(threads.load(x + (row * run + column), PIECE, is_real & threads.within(column, run)))
            column -= run
        threads.store(y + first, [sum(words) for words in zip(*loaded, strict=True)], PIECE, is_real)


def move(call: Call[operations.Move, Any]) -> jax.Array:
    return launch(Move.of(call), call.result, call.x)


@dataclasses.dataclass(frozen=True)
class Move:
    """The `view` counts bytes. Each of its runs is made of aligned pieces."""

    view: View
    piece: int

    @classmethod
    def of(cls, call: AnyCall) -> "Move":
        size = call.x.dtype.itemsize
        view = composed(call.problem.views)[0].in_bytes(size)
        *outer, run = view.axes
        lengths = run.length, view.offset, call.x.size * size, *(axis.stride for axis in outer)
        return cls(view, math.gcd(PIECE, *lengths) if run.stride == 1 else 1)

    @property
    def _size(self) -> int:
        """The bytes that a thread writes: up to four pieces."""
        return math.gcd(PIECE, 4 * self.piece, self.view.size)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.view.size // self._size, 256)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        first = threads.index() * self._size
        sources = (x + self._position(first + at) for at in range(0, self._size, self.piece))
        pieces = [threads.load(source, self.piece, first < y.nbytes) for source in sources]
        threads.store(y + first, threads.join(pieces, self.piece), self._size, first < y.nbytes)

    def _position(self, index: Word) -> Word:
        position: Word = self.view.offset
        for length, stride in reversed(self.view.axes):
            index, position = index // length, index % length * stride + position
        return position


def gather(call: Call[operations.Gather, Any]) -> jax.Array:
    return launch(Gather.of(call), call.result, *call.inputs, *call.packed)


@dataclasses.dataclass(frozen=True)
class Gather:
    """A slice has `size` bytes. The other fields are the problem's."""

    batch: int
    outer: int
    lengths: tuple[int, ...]
    count: int
    size: int

    @classmethod
    def of(cls, call: AnyCall) -> "Gather":
        own = call.problem
        return cls(own.batch, own.outer, own.lengths, own.count, own.inner * call.x.dtype.itemsize)

    @property
    def piece(self) -> int:
        return math.gcd(PIECE, self.size)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.batch * self.outer * self.count * self.size // self.piece, 256)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, indices: Buffer, value: Buffer) -> None:
        first = (threads.index() * self.piece).minimum(y.nbytes - self.piece)
        place = first // self.size // self.count
        row = place // self.outer * self.count + first // self.size % self.count
        is_inside: Any = True
        for axis, length in enumerate(self.lengths):
            source = indices + (row * len(self.lengths) + axis) * indices.dtype.itemsize
            index = threads.load_value(source, indices.dtype).view(np.int32)
            place, is_inside = place * length + index, threads.within(index, length) & is_inside
        size = value.dtype.itemsize
        fills = threads.join([threads.load(value, size)] * (self.piece // size), size)
        words = threads.load(x + (place * self.size + first % self.size), self.piece, is_inside)
        words = [is_inside.select(word, fill) for word, fill in zip(words, fills, strict=True)]
        threads.store(y + first, words, self.piece, threads.index() < y.nbytes // self.piece)
