"""Convolution in ACL's QS8 and QS16, in which each product is rounded and each addition saturates.

The order of the terms matters, so channels are the outer loop and taps the inner one. Each value is staged as a 32-bit
word, which a load can broadcast.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jacl.arithmetic.steps.fixed_point import accumulate, rounded_product, terms_without_saturation
from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet, Product
from jacl.kernels.cpu.lanes import fold_spans
from jacl.kernels.cpu.panels import Panels
from jacl.kernels.cpu.routines.dense import Dense, Work
from jacl.kernels.cpu.routines.geometry import Geometry, Runs
from jacl.kernels.cpu.routines.staging import Conversion
from jacl.kernels.cpu.vectors import Index, Pointer, Vector
from jacl.kernels.formats import FixedPoint
from jacl.kernels.shares import split

# Takes the sums, a word of values in each lane, and a register of weights.
AddTerm = Callable[[Vector, Vector, Vector], Vector]


@dataclasses.dataclass(frozen=True)
class _Words(Conversion):
    """QS8 fills both halves of a word with `x << 8`. QS16 pairs `x` with 1, if it is multiplied in pairs."""

    in_pairs: bool = False

    def __call__(self, values: Vector) -> Vector:
        if self.source == dtypes.INT8:
            shifted = values.astype(np.uint8).astype(np.int32) << 8
            return shifted | shifted << 16
        return values.astype(np.uint16).astype(np.int32) | 1 << 16 if self.in_pairs else values.astype(np.int32)


def operands(
    isa: InstructionSet, format: FixedPoint, geometry: Geometry, ohwi: tuple[int, ...]
) -> tuple[Product, Conversion, Panels]:
    """Return the product, the staging of the values and the layout of the weights."""
    is_narrow, runs = format.dtype == dtypes.INT8, Runs(1, 1, ohwi[1] * ohwi[2] * ohwi[3])
    product = Product("rounded", dtypes.INT32, dtypes.INT16, 1, instructions=2 if is_narrow else 3)
    lanes, shift = (2 * isa.lanes, 7 - format.position) if is_narrow else (isa.lanes, 0)
    panels = Panels(ohwi, geometry.groups, runs, lanes, 1, dtypes.INT16, format.dtype, False, True, shift)
    return product, _Words(format.dtype, dtypes.INT32, isa.short_product.group == 2), panels


class FixedPointDense(Dense):
    """QS8 multiplies `x << 8` by `w << (7 - position)`, whose rounded high half is the term, in 16-bit lanes.

    x86 cannot add int32 with saturation. So QS16 adds without, and checks often enough that its sums are far from
    the ends of int32. A tile that fails the check is computed again, step by step.
    """

    def __init__(self, *arguments: Any, format: FixedPoint) -> None:
        self.format = format
        super().__init__(*arguments)
        self.overread = 0

    _loaded_words = 1

    def _fits(self, pixels: int, vectors: int) -> bool:
        return pixels * vectors + vectors + (2 if self.format.dtype == dtypes.INT8 else 4) <= self.isa.registers

    def _multiply(self, work: Work, window: Pointer, pixels: int, prefetch: Any = None) -> list[list[Vector]]:
        totals = self._in_shorts(work, window) if self.format.dtype == dtypes.INT8 else self._in_words(work, window)
        biases = self._firsts(work)
        return [[accumulate(*pair, self.format.dtype) for pair in zip(row, biases, strict=False)] for row in totals]  # type: ignore[misc]

    def _in_shorts(self, work: Work, window: Pointer) -> list[list[Vector]]:
        def add(total: Vector, words: Vector, weights: Vector) -> Vector:
            return total.saturating_add(self.isa.high_multiply_shorts(words.view(np.int16), weights))

        lanes, zero = self.isa.lanes, window.function.constant(0, np.int16, self.panels.lanes)
        sums = self._add_channels(
            work, window, add, 0, self.panels.shape[3], [zero] * (self.pixels * work.block.panels)
        )
        return split([total.part(at, lanes).astype(np.int32) for total in sums for at in (0, lanes)], self.pixels)

    def _term(self, words: Vector, weights: Vector) -> Any:
        position = self.format.position
        if self.isa.short_product.group == 1:
            return rounded_product(words, weights.astype(np.int32), position)
        with_half = weights.astype(np.uint16).astype(np.int32) | 1 << (position + 15)
        return self.isa.dot_pairs(words.view(np.int16), with_half.view(np.int16)) >> position

    def _in_words(self, work: Work, window: Pointer) -> list[list[Vector]]:
        function, channels = window.function, self.panels.shape[3]
        zeros = [function.constant(0, np.int32, self.isa.lanes)] * (self.pixels * work.block.panels)
        between_checks = min(terms_without_saturation(self.format.position) // self.geometry.window.taps, channels)

        def step_by_step() -> list[Vector]:
            saturating: AddTerm = lambda total, *pair: total.saturating_add(self._term(*pair))  # noqa: E731
            return self._add_channels(work, window, saturating, 0, channels, zeros)

        def add_and_check(first: Index, count: int, carry: list[Vector]) -> list[Vector]:
            *sums, seen = carry
            sums = self._add_channels(work, window, lambda total, *pair: total + self._term(*pair), first, count, sums)
            return [*sums, functools.reduce(lambda seen, total: seen | total + 2**30, sums, seen)]

        if self.isa.has_saturating_words or between_checks == 0:
            return split(step_by_step(), self.pixels)
        *sums, seen = fold_spans(function, channels, between_checks, add_and_check, [*zeros, zeros[0]])
        return split(function.if_any(seen < 0, step_by_step, sums), self.pixels)

    def _add_channels(
        self, work: Work, window: Pointer, add: AddTerm, first: Index, count: int, sums: list[Vector]
    ) -> list[Vector]:
        function, panels, (height, width) = window.function, self.panels, self.geometry.window.size
        row_step, column_step = self.geometry.run_steps

        def add_tap(channel: Index, row: Index, column: Index, sums: list[Vector]) -> list[Vector]:
            values = window + (channel + row * row_step + column * column_step) * 4
            weights = work.weights + ((channel * height + row) * width + column) * panels.word_bytes
            columns = [
                (weights + at * panels.panel_bytes).load(np.int16, panels.lanes) for at in range(work.block.panels)
            ]
            words = [(values + 4 * at * self.geometry.pixel_step).load(np.int32) for at in range(self.pixels)]
            pairs = ((row, column) for row in (word.broadcast(self.isa.lanes) for word in words) for column in columns)
            return [add(total, *pair) for total, pair in zip(sums, pairs, strict=True)]

        def add_row(channel: Index, row: Index, sums: list[Vector]) -> list[Vector]:
            return function.fold(0, width, functools.partial(add_tap, channel, row), sums)

        def add_channel(at: Index, sums: list[Vector]) -> list[Vector]:
            return function.fold(0, height, functools.partial(add_row, first + at), sums)

        return function.fold(0, count, add_channel, sums)
