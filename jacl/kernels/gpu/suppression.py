"""Greedy non-maximum suppression that keeps few boxes. One block holds all the scores in its registers."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.rules.suppression import Box, Overlap
from jacl.arithmetic.steps.order import rank
from jacl.arithmetic.values import INT32_MAX, INT32_MIN
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Register, Word
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.xla.suppression import among_the_best

_MOST_THREADS = 1024
MOST_BOXES = 24 * _MOST_THREADS
FEW_KEPT = 12  # For more, it pays to sort the boxes.


def suppress(call: Call[operations.Suppression, Any]) -> jax.Array:
    def select(boxes: jax.Array, scores: jax.Array) -> jax.Array:
        return launch(Suppress(len(scores), call.problem.rule), call.result, boxes, scores)

    return among_the_best(select, call.x, call.inputs[1], call.problem.limit)


@dataclasses.dataclass(frozen=True)
class Suppress:
    """A thread's boxes lie as far apart as the block has threads. One that is out has the smallest key."""

    boxes: int
    rule: Overlap

    @property
    def grid(self) -> Grid:
        return Grid(1, min(-(-self.boxes // WARP) * WARP, _MOST_THREADS))

    def emit(self, threads: Threads, y: Buffer, boxes: Buffer, scores: Buffer) -> None:
        positions = [threads.thread + first for first in range(0, self.boxes, threads.block_threads)]
        shared = threads.shared_memory(8 * WARP)

        def box_at(position: Register) -> Box:
            words = threads.load(boxes + position.minimum(self.boxes - 1) * 16, 16)
            return self.rule.box(threads.unpack(words, boxes.dtype))

        def first_key(position: Register) -> Register:
            score = threads.load_value(scores + position.minimum(self.boxes - 1) * 4, scores.dtype)
            is_candidate = (score > -np.inf) & (position < self.boxes) & self.rule.is_large(box_at(position))
            return is_candidate.select(rank(score, True), INT32_MIN)

        def pick(step: Word, keys: list[Register]) -> list[Register]:
            key, position = keys[0], positions[0]
            for own, at in zip(keys[1:], positions[1:], strict=True):
                key, position = key.maximum(own), (own > key).select(at, position)
            warp, lane = threads.thread // WARP, threads.thread % WARP
            threads.store(shared + warp * 8, _best_in_warp(threads, key, position), 8, lane < 1)
            threads.barrier()
            of_warps = threads.load(shared + lane.minimum(threads.block_threads // WARP - 1) * 8, 8)
            threads.barrier()
            key, position = _best_in_warp(threads, *of_warps)
            threads.store(y + step * 4, [(key > INT32_MIN).select(position, -1)], 4, threads.thread < 1)
            best = box_at(position)
            drops = [self.rule.suppresses(best, box_at(at)) | at.equals(position) for at in positions]
            return [drop.select(INT32_MIN, own) for drop, own in zip(drops, keys, strict=True)]

        threads.loop(y.size, pick, [first_key(position) for position in positions])


def _best_in_warp(threads: Threads, key: Any, position: Any) -> list[Register]:
    """Return the largest key, and the first position that has it."""
    largest = threads.reduce_in_warp("max", key)
    return [largest, threads.reduce_in_warp("min", key.equals(largest).select(position, INT32_MAX))]
