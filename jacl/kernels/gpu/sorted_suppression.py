"""Greedy non-maximum suppression of sorted boxes, 32 at a time. Each is compared only with those that are kept."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.rules.suppression import Box, Overlap
from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.ranking import NO_SCORE, Ranked, best_boxes
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Word
from jacl.kernels.gpu.threads import WARP, Threads

MOST_BOXES, MOST_KEPT = 2**18, 4096
_VERDICT_BYTES = 8 * WARP


def suppress_sorted(call: Call[operations.Suppression, Any]) -> jax.Array:
    problem = call.problem
    ranked = best_boxes(call.x, call.inputs[1], problem.limit, problem.rule)
    return launch(SuppressSorted(call.result.size, problem.rule), call.result, ranked)


@dataclasses.dataclass(frozen=True)
class SuppressSorted:
    """One block keeps up to `count` boxes, in shared memory. Each of its warps judges one box of a batch."""

    count: int
    rule: Overlap

    @property
    def grid(self) -> Grid:
        return Grid(1, WARP * WARP, shared_bytes=_VERDICT_BYTES + 16 * self.count)

    def emit(self, threads: Threads, y: Buffer, ranked: Ranked) -> None:
        warp, lane, verdicts = threads.thread // WARP, threads.thread % WARP, threads.dynamic_shared_memory()
        kept_boxes = verdicts + _VERDICT_BYTES

        def fetch(batch: Word) -> list[Word]:
            at = lane + batch * WARP
            exists = at < ranked.indices.size
            return [
                *threads.load(ranked.indices + at * 4, 4, exists, NO_SCORE),
                *threads.load(ranked.boxes + at * 16, 16, exists),
            ]

        def judge_batch(batch: Register, carry: list[Any]) -> tuple[list[Any], Register]:
            (count, index, *corners), following = carry, fetch(batch + 1)
            own = self._box(threads, [threads.from_lane(corner, warp) for corner in corners])
            rivals = threads.ballot(self.rule.suppresses(self._box(threads, corners), own) & (lane < warp))
            threads.store(verdicts + warp * 8, [rivals, self._hits(threads, own, kept_boxes, count)], 8, lane < 1)
            threads.barrier()
            rivals, hits = threads.unpack(threads.load(verdicts + lane * 8, 8), dtypes.INT32)
            kept = _survivors(threads, rivals, hits.equals(0) & (index >= 0))
            place = count + threads.count_bits(kept & ((1 << lane) - 1))
            is_stored = ((kept >> lane & 1) > 0) & (place < self.count) & (warp < 1)
            threads.store(kept_boxes + place * 16, corners, 16, is_stored)
            threads.store(y + place * 4, [index], 4, is_stored)
            threads.barrier()
            count += threads.count_bits(kept)
            return [count, *following], (count < self.count) & threads.ballot(index.equals(NO_SCORE)).equals(0)

        count = threads.repeat(judge_batch, [0, *fetch(0)])[0]
        for first in range(0, self.count, threads.block_threads):
            at = threads.thread + first
            threads.store(y + at * 4, [-1], 4, (at >= count) & (at < self.count))

    def _box(self, threads: Threads, words: list[Any]) -> Box:
        return self.rule.box(threads.unpack(words, dtypes.FLOAT32))

    def _hits(self, threads: Threads, box: Box, kept_boxes: Pointer, count: Register) -> Register:
        """Return a word that is not zero if one of the kept boxes suppresses a warp's box."""

        def compare(step: Word, hits: list[Register]) -> list[Register]:
            at = threads.thread % WARP + step * WARP
            best = self._box(threads, threads.load(kept_boxes + at * 16, 16, at < count))
            return [hits[0] | threads.ballot(self.rule.suppresses(best, box) & (at < count))]

        return threads.loop((count + (WARP - 1)) // WARP, compare, [threads.constant(0, np.int32)])[0]


def _survivors(threads: Threads, rivals: Register, is_candidate: Register) -> Register:
    """Return a bit for each lane's box that stays. `rivals` has one for each earlier box that would suppress it.

    Each round settles at least one more box, so the first that changes nothing has the greedy result.
    """

    def refine(_: Register, kept: list[Register]) -> tuple[list[Register], Register]:
        better = threads.ballot(is_candidate & (rivals & kept[0]).equals(0))
        return [better], ~better.equals(kept[0])

    return threads.repeat(refine, [threads.ballot(is_candidate)])[0]
