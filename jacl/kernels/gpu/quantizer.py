"""Quantizes each sample of a float32 array by its own range, for dynamic-range layers."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jacl.arithmetic.rules.dynamic_range import Method, SampleQuantizer
from jacl.core import dtypes
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where, Word
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import WARP, Threads

BLOCK_THREADS = 256
SHARED_BYTES = 8 * BLOCK_THREADS // WARP
# A block holds a sample of up to this length in its registers. It takes a longer one in parts of that length.
LONGEST_WHOLE, _PART = 8192, 4096


class Quantized(NamedTuple):
    """`values` have the input's shape, and the others an entry for each sample."""

    values: Any
    scales: Any
    zero_points: Any

    @classmethod
    def specs(cls, quantizer: SampleQuantizer, x: Any, dtype: np.dtype = dtypes.INT8) -> "Quantized":
        samples = math.prod(x.shape[:-1]) if quantizer.by_cell else x.shape[0]
        by_sample = (jax.ShapeDtypeStruct((samples,), own) for own in (dtypes.FLOAT32, dtypes.INT32))
        return cls(jax.ShapeDtypeStruct(x.shape, dtype), *by_sample)


def quantize(quantizer: SampleQuantizer, x: jax.Array, dtype: np.dtype = dtypes.INT8) -> Quantized:
    """Do as the `quantizer` does. Values of a float `dtype` have their zero point subtracted."""
    specs, extremes = Quantized.specs(quantizer, x, dtype), None
    parts = measured = Parts.of(specs.scales.size, x.size // specs.scales.size)
    while measured.count > 1:
        ranges = jax.ShapeDtypeStruct((parts.samples, 2 * measured.count), dtypes.FLOAT32)
        extremes = launch(Ranges(measured), ranges, x if extremes is None else extremes)
        measured = Parts(parts.samples, ranges.shape[1], min(ranges.shape[1], _PART), BLOCK_THREADS)
    return launch(Quantize(parts, measured, quantizer.method), specs, x, extremes)


@dataclasses.dataclass(frozen=True)
class Parts:
    """Samples of some `length`, in parts of a `size`. Each part has a team of neighbouring `lanes`."""

    samples: int
    length: int
    size: int
    lanes: int

    @classmethod
    def of(cls, samples: int, length: int) -> "Parts":
        """Few samples get more lanes each."""
        if length > LONGEST_WHOLE:
            return cls(samples, length, _PART, BLOCK_THREADS)
        per_lane = 32 if samples >= 8 * MULTIPROCESSORS else 8
        return cls(samples, length, length, min(1 << ((length - 1) // per_lane).bit_length(), BLOCK_THREADS))

    @property
    def count(self) -> int:
        """The parts of a sample."""
        return -(-self.length // self.size)

    @property
    def run(self) -> int:
        """The values in one access."""
        return math.gcd(self.length, 4)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.samples * self.count * self.lanes, BLOCK_THREADS)

    def runs(self, threads: Threads, team: Word) -> list[tuple[Word, Where]]:
        """Return the position of each of this thread's runs, and whether it exists."""
        sample, first = team // self.count, team % self.count * self.size + threads.thread % self.lanes * self.run
        return [
            (sample * self.length + first + at, (first + at < self.length) & (sample < self.samples))
            for at in range(0, self.size, self.lanes * self.run)
        ]

    def load(self, threads: Threads, x: Buffer, team: Word) -> list[list[Register]]:
        """Return this thread's runs. Those that do not exist are zeros."""
        runs = self.runs(threads, team)
        return [threads.unpack(threads.load(x + 4 * at, 4 * self.run, exists), x.dtype) for at, exists in runs]

    def range_of(self, threads: Threads, runs: Sequence[Sequence[Register]], shared: Pointer) -> list[Register]:
        """Return the smallest and the largest of zero and a team's values."""
        zero, extremes = threads.constant(0, np.float32), (Register.minimum, Register.maximum)
        values = [value for run in runs for value in run]
        own = [functools.reduce(pick, values, zero) for pick in extremes]
        own = [threads.across_lanes(*pair, min(self.lanes, WARP)) for pair in zip(extremes, own, strict=True)]
        if self.lanes <= WARP:
            return own
        warp, warps = threads.thread // WARP, self.lanes // WARP
        threads.store(shared + warp * 8, own, 8, threads.thread % WARP < 1)
        threads.barrier()
        pairs = [threads.load(shared + (warp & -warps) * 8 + 8 * at, 8) for at in range(warps)]
        columns = (threads.unpack(column, dtypes.FLOAT32) for column in zip(*pairs, strict=True))
        return [functools.reduce(*pair) for pair in zip(extremes, columns, strict=True)]


@dataclasses.dataclass(frozen=True)
class Ranges:
    """Writes the two ends of each part's range. A block is a team."""

    parts: Parts

    @property
    def grid(self) -> Grid:
        return self.parts.grid

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        runs = self.parts.load(threads, x, threads.block)
        ends = self.parts.range_of(threads, runs, threads.shared_memory(SHARED_BYTES))
        threads.store(y + threads.block * 8, ends, 8, threads.thread < 1)


@dataclasses.dataclass(frozen=True)
class Quantize:
    """A sample of several parts has the range of its `extremes`, which are `measured` as one part."""

    parts: Parts
    measured: Parts
    method: Method

    @property
    def grid(self) -> Grid:
        return self.parts.grid

    def emit(self, threads: Threads, y: Quantized, x: Buffer, extremes: Buffer | None) -> None:
        parts, dtype, team = self.parts, y.values.dtype, threads.index() // self.parts.lanes
        sample, runs = team // parts.count, parts.load(threads, x, team)
        seen = runs if extremes is None else self.measured.load(threads, extremes, sample)
        factor, scale, zero_point = self.method.for_range(
            *parts.range_of(threads, seen, threads.shared_memory(SHARED_BYTES))
        )
        is_first = (threads.index() % (parts.count * parts.lanes) < 1) & (sample < parts.samples)
        for array, value in ((y.scales, scale), (y.zero_points, zero_point)):
            threads.store(array + sample * 4, [value], 4, is_first)  # type: ignore[list-item]
        for (at, exists), run in zip(parts.runs(threads, team), runs, strict=True):
            values = [self.method(value, factor, zero_point) for value in run]
            if dtypes.is_float(dtype):
                values = [(value.clip(-128, 127) - zero_point).small_to_float32() for value in values]
            threads.store(
                y.values + at * dtype.itemsize, threads.pack(values, dtype), parts.run * dtype.itemsize, exists
            )
