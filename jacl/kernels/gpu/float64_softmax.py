"""Softmax and log-softmax of float64 rows, which a few lanes hold in registers. XLA takes several passes."""

import dataclasses
import functools
import math
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.steps import elementary64
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.launch import Grid, launch_on_rows
from jacl.kernels.gpu.registers import Buffer, Register
from jacl.kernels.gpu.threads import WARP, Threads


def float64_softmax(call: Call[operations.FloatSoftmax, Any]) -> jax.Array:
    beta, logarithmic = call.problem.beta, call.problem.logarithmic
    return launch_on_rows(lambda rows, length: Float64Softmax(rows, length, beta, logarithmic), call.x)


@dataclasses.dataclass(frozen=True)
class Float64Softmax:
    rows: int
    length: int
    beta: float
    logarithmic: bool

    @property
    def _lanes(self) -> int:
        return min(1 << ((self.length - 1) // 4).bit_length(), WARP)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.rows * self._lanes)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        run, row = math.gcd(self.length, 2), threads.index() // self._lanes
        first = threads.thread % self._lanes * run
        offset = (row * self.length + first) * 8
        runs = {at: (row < self.rows) & (first < self.length - at) for at in range(0, self.length, self._lanes * run)}
        values = [
            exists.select(value * self.beta, -np.inf)
            for at, exists in runs.items()
            for value in threads.unpack(threads.load(x + offset + 8 * at, 8 * run, exists), x.dtype)
        ]
        results = iter(self._normalized(threads, values))
        for at, exists in runs.items():
            threads.store(
                y + offset + 8 * at, threads.pack([next(results) for _ in range(run)], y.dtype), 8 * run, exists
            )

    def _normalized(self, threads: Threads, values: list[Any]) -> list[Any]:
        peak = threads.across_lanes(Register.maximum, functools.reduce(Register.maximum, values), self._lanes)
        terms: list[Any] = [elementary64.exp(value - peak) for value in values]
        total = threads.across_lanes(Register.__add__, functools.reduce(Register.__add__, terms), self._lanes)
        if self.logarithmic:
            return [value - peak - elementary64.log(total) for value in values]
        return [term * (1 / total) for term in terms]
