"""Sorts boxes by their scores. Each block sorts a chunk, and searches in the other chunks give each box's place."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from jacl.arithmetic.rules.suppression import Overlap
from jacl.arithmetic.steps.order import rank
from jacl.arithmetic.values import INT32_MIN
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Register, Word
from jacl.kernels.gpu.threads import WARP, Threads

# What stands for the index of a box that is too small, and of one without a score.
TOO_SMALL, NO_SCORE = -1, -2
_CHUNK = 256
_MOST_WARPS, _SEARCHES_AT_ONCE = 8, 3


class Ranked(NamedTuple):
    """The best boxes first, with their indices."""

    boxes: Any
    indices: Any


class _Chunks(NamedTuple):
    """The scores' keys, in descending order within each chunk, and where each came from."""

    keys: Any
    positions: Any


def best_boxes(boxes: jax.Array, scores: jax.Array, limit: int, rule: Overlap) -> Ranked:
    """Return up to `limit` boxes. The first of equal scores comes first."""
    chunks, count = -(-len(scores) // _CHUNK), min(limit, len(scores))
    words = jax.ShapeDtypeStruct((chunks, _CHUNK), np.int32)
    result = Ranked(jax.ShapeDtypeStruct((count, 4), np.float32), jax.ShapeDtypeStruct((count,), np.int32))
    return launch(
        MergeChunks(chunks, rule), result, launch(SortChunks(chunks), _Chunks(words, words), scores), boxes, scores
    )


@dataclasses.dataclass(frozen=True)
class SortChunks:
    """A thread counts the keys that precede its own. The last chunk is filled up with the smallest key."""

    chunks: int

    @property
    def grid(self) -> Grid:
        return Grid(self.chunks, _CHUNK)

    def emit(self, threads: Threads, y: _Chunks, scores: Buffer) -> None:
        position, shared = threads.index(), threads.shared_memory(4 * _CHUNK)
        exists = position < scores.size
        key = exists.select(rank(threads.load_value(scores + position * 4, scores.dtype, exists), True), INT32_MIN + 1)
        threads.store(shared + threads.thread * 4, [key], 4)
        threads.barrier()
        others = (word for first in range(0, _CHUNK, 4) for word in threads.load(shared + 4 * first, 16))
        place: Any = sum(
            ((threads.thread > at).select(key - 1, key) < other).astype(np.int32) for at, other in enumerate(others)
        )
        for array, word in zip(y, (key, position), strict=True):
            threads.store(array + (threads.block * _CHUNK + place) * 4, [word], 4)


@dataclasses.dataclass(frozen=True)
class MergeChunks:
    """A block takes 32 neighbours in a chunk, and its warps share the chunks in which to search for them."""

    chunks: int
    rule: Overlap

    @property
    def _warps(self) -> int:
        return min(self.chunks, _MOST_WARPS)

    @property
    def grid(self) -> Grid:
        return Grid(self.chunks * _CHUNK // WARP, self._warps * WARP)

    def emit(self, threads: Threads, y: Ranked, chunks: _Chunks, boxes: Buffer, scores: Buffer) -> None:
        warp, lane, shared = (
            threads.thread // WARP,
            threads.thread % WARP,
            threads.shared_memory(4 * threads.block_threads),
        )
        own, at_once = threads.block * WARP + lane, min(-(-self.chunks // self._warps), _SEARCHES_AT_ONCE)
        key, position = (threads.load_value(array + own * 4, array.dtype) for array in chunks)
        exists = position < scores.size
        corners, score = (
            threads.load(boxes + position * 16, 16, exists),
            threads.load_value(scores + position * 4, scores.dtype, exists),
        )

        def preceding(chunk: Register) -> Register:
            bound = (chunk < own // _CHUNK).select(key - 1, key)
            larger = _count_above(threads, chunks.keys, chunk.minimum(self.chunks - 1) * _CHUNK, bound)
            return (chunk < self.chunks).select(chunk.equals(own // _CHUNK).select(own % _CHUNK, larger), 0)

        def add_chunks(step: Word, counts: list[Word]) -> list[Word]:
            return [sum((preceding(warp + (step * at_once + at) * self._warps) for at in range(at_once)), counts[0])]

        counts = threads.loop(-(-self.chunks // (at_once * self._warps)), add_chunks, [0])
        threads.store(shared + threads.thread * 4, counts, 4)
        threads.barrier()
        place: Any = sum(threads.load(shared + lane * 4 + 4 * WARP * at, 4)[0] for at in range(self._warps))
        index = threads.select(
            self.rule.is_large(self.rule.box(threads.unpack(corners, boxes.dtype))), position, TOO_SMALL
        )
        is_stored = (place < y.indices.size) & (warp < 1)
        threads.store(y.boxes + place * 16, corners, 16, is_stored)
        threads.store(y.indices + place * 4, [(score > -np.inf).select(index, NO_SCORE)], 4, is_stored)


def _count_above(threads: Threads, keys: Buffer, first: Register, bound: Register) -> Register:
    """Return how many keys are above a bound, in the chunk from `first` on."""
    end = first
    for step in (*(_CHUNK >> shift for shift in range(1, _CHUNK.bit_length())), 1):
        end += (threads.load_value(keys + end * 4 + 4 * (step - 1), keys.dtype) > bound).select(step, 0)
    return end - first
