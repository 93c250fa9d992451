"""A step of an SVDF in one kernel. A few lanes share a result: its filters' products, and their memories."""

import dataclasses
import math
from typing import Any

from jacl.arithmetic.parameters import lane_dtype
from jacl.kernels.call import AnyCall
from jacl.kernels.gpu.epilogue import load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Register, Where
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.recurrence import SvdfRules

# Of a layer, and of one result, whose code is unrolled.
MOST_PRODUCTS, MOST_TERMS = 2**24, 4096
_LANES = 16


def svdf(call: AnyCall) -> Any:
    results = call.problem.result
    return launch(SvdfStep(*results[0].shape, call.problem.rank), results, *call.inputs, *call.packed[:2])  # type: ignore[call-arg]


@dataclasses.dataclass(frozen=True)
class SvdfStep:
    """Neighbouring teams take the samples of one unit, whose weights then stay in the L1 cache."""

    batch: int
    units: int
    rank: int

    @property
    def grid(self) -> Grid:
        return Grid.of(self.batch * self.units * _LANES)

    def emit(
        self,
        threads: Threads,
        y: tuple[Buffer, Buffer],
        x: Buffer,
        feature: Buffer,
        time: Buffer,
        state: Buffer,
        bias: Buffer | None,
        rules: SvdfRules,
    ) -> None:
        team, lane, length = threads.index() // _LANES, threads.thread % _LANES, time.shape[1]
        sample, unit, exists = (
            team % self.batch,
            (team // self.batch).minimum(self.units - 1),
            team < self.batch * self.units,
        )
        (rules,), total = load_parameters(threads, rules), threads.constant(0, lane_dtype(state.dtype))
        values = _runs(threads, x, sample, rules.zero_points[0])
        for row in (unit * self.rank + at for at in range(self.rank)):
            product = _dot(values, _runs(threads, feature, row, rules.zero_points[1]), total.like(0))
            words = threads.pack([rules.remember(threads.across_lanes(Register.__add__, product, _LANES))], state.dtype)
            newest, first = threads.unpack(words, state.dtype)[0], (sample * time.shape[0] + row) * length
            for at in (lane + start for start in range(0, length, _LANES)):
                value = (at < length - 1).select(_load(threads, state, first + at + 1, at < length - 1), newest)
                _store(threads, y[1], first + at, value, exists & (at < length))
                term = (value - rules.zero_points[2]) * _load(threads, time, row * length + at, at < length)
                total += (at < length).select(term, 0)
        total = threads.across_lanes(Register.__add__, total, _LANES)
        result = rules.emit(total if bias is None else total + _load(threads, bias, unit))
        _store(threads, y[0], sample * self.units + unit, result, exists & (lane < 1))


def _runs(threads: Threads, matrix: Buffer, row: Register, zero_point: int) -> list[Register]:
    """Return a lane's values of a row, less their zero point. Those past its end are zero."""
    depth, size, values = matrix.shape[1], matrix.dtype.itemsize, []
    run = math.gcd(depth, 4, 16 // size)
    first = threads.thread % _LANES * run
    for start in range(0, depth, _LANES * run):
        exists = start + _LANES * run <= depth or first < depth - start
        words = threads.load(
            matrix + (row * depth + first) * size + start * size, run * size, exists, zero_point % 256 * 0x01010101
        )
        values += [value - zero_point if zero_point else value for value in threads.unpack(words, matrix.dtype)[:run]]
    return values


def _dot(first: list[Register], second: list[Register], total: Register) -> Register:
    for value, weight in zip(first, second, strict=True):
        total = value.multiply_add(weight, total, fused=total.is_float)
    return total


def _load(threads: Threads, array: Buffer, position: Register, where: Where = True) -> Register:
    return threads.load_value(array + position * array.dtype.itemsize, array.dtype, where)


def _store(threads: Threads, array: Buffer, position: Register, value: Any, where: Where) -> None:
    threads.store(
        array + position * array.dtype.itemsize, threads.pack([value], array.dtype), array.dtype.itemsize, where
    )
