"""Depthwise convolution. A thread takes four channels, as one word, of a small patch of output pixels.

`dp2a` multiplies two taps at once, by 16-bit weights, which hold any 8-bit weight less its zero point.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import PixelSums, finish, padding_word
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Word
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.layouts import Plain
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.shares import even_share
from jacl.kernels.xla.windows import repeat_channels

# Every two taps keep their weights in four registers.
MOST_TAPS = 49
_ENOUGH_THREADS = 2**15

Position: TypeAlias = tuple[int, int]


def depthwise(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute a depthwise 8-bit layer."""
    x, layer = in_fours(call)
    kernel, raw = Depthwise.choose(call.problem.window, x.shape), call.packed.weights
    is_plain = isinstance(raw.layout, Plain) and raw.buffer.dtype == dtypes.INT8 and call.packed.offset is None
    if layer.subtracts_zero_point and is_plain and layer.channels % 4 == 0:
        kernel = dataclasses.replace(kernel, raw_strides=raw.layout.strides[:3])  # type: ignore[attr-defined]
        layer = dataclasses.replace(layer, weights=raw.buffer)
    return launch(kernel, call.result, x, layer, call.inputs[1:])


def in_fours(call: Call[Convolution, Parameters]) -> tuple[jax.Array, Operands]:
    """Return an image with a channel for each output, and the operands. Both are padded to a multiple of four."""
    layer = Operands.for_call(call, may_subtract=True)
    x, missing = repeat_channels(call.x, layer.channels), (0, -layer.channels % 4)
    if layer.channels % 4 == 0:
        return x, layer
    x, weights = (jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [missing]) for array in (x, layer.weights))
    return x, dataclasses.replace(layer, weights=weights)


@dataclasses.dataclass(frozen=True)
class Depthwise:
    """Each thread computes `patch[0]` rows by `patch[1]` columns. The image's channels are whole words.

    Weights are int32 HWO, or the caller's own int8 ones, which have `raw_strides` along the channels, rows and columns.
    """

    window: Window
    image: tuple[int, ...]
    patch: Position
    raw_strides: tuple[int, ...] | None = None

    @classmethod
    def choose(cls, window: Window, image: tuple[int, ...]) -> "Depthwise":
        """Pick a patch by a rule measured on an H100. A larger one loads each input fewer times, in more registers."""
        most = 7 if window.taps <= 9 else 4 if window.taps <= 25 else 2
        rows = min(most, max(image[0] * math.prod(window.output) * image[3] // (4 * _ENOUGH_THREADS), 1))
        shares_columns = rows == 7 and window.stride[1] == window.dilation[1] == 1
        return cls(window, image, (even_share(window.output[0], rows), 2 if shares_columns else 1))

    @property
    def _patches(self) -> Position:
        return -(-self.window.output[0] // self.patch[0]), -(-self.window.output[1] // self.patch[1])

    @property
    def _count(self) -> int:
        return self.image[0] * self._patches[0] * self._patches[1] * self.image[3] // 4

    @property
    def grid(self) -> Grid:
        return Grid.of(self._count)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, operands: Sequence[Buffer]) -> None:
        (height, width), words, (down, across) = self.window.output, self.image[3] // 4, self._patches
        index = smaller(threads.index(), self._count - 1)
        channel, patch = index % words * 4, index // words
        sample, row, column = patch // (down * across), patch // across % down, patch % across
        row, column = row * self.patch[0], column * self.patch[1]
        outputs = list(itertools.product(range(self.patch[0]), range(self.patch[1])))
        is_real, first = threads.within(threads.index(), self._count), (sample * height + row) * width + column
        fill, weights = padding_word(threads, layer, first), self._weight_pairs(threads, layer, channel)
        cells = self._cells(threads, x, fill, (sample, row, column, channel), outputs)
        starts: list[Any] = [0] * 4
        if layer.subtracts_zero_point:
            of_zero = self._sums(threads, dict.fromkeys(cells, fill), weights, outputs[:1], x, starts)[0]
            starts = [-total for total in of_zero]
        sums = self._sums(threads, cells, weights, outputs, x, starts)
        pixels = [
            PixelSums(i * width + j, is_real & threads.within(row + i, height) & threads.within(column + j, width), own)
            for (i, j), own in zip(outputs, sums, strict=True)
        ]
        finish(threads, layer, y, operands, (first, channel), pixels)

    def _cell(self, output: Position, tap: Position) -> Position:
        """Return the input that a tap of one of the patch's outputs reads, counted from the patch's first input."""
        stride, dilation = self.window.stride, self.window.dilation
        return output[0] * stride[0] + tap[0] * dilation[0], output[1] * stride[1] + tap[1] * dilation[1]

    def _cells(
        self, threads: Threads, x: Buffer, fill: Word, origin: Sequence[Word], outputs: Sequence[Position]
    ) -> dict[Position, Word]:
        """Load every word that the patch reads. `origin` is the NHWC index of its first output."""
        (sample, row, column, channel), (_, height, width, channels), window = origin, self.image, self.window
        top, left = row * window.stride[0] - window.padding[0][0], column * window.stride[1] - window.padding[1][0]
        source = x + (((sample * height + top) * width + left) * channels + channel)
        taps, cells = list(itertools.product(range(window.size[0]), range(window.size[1]))), {}
        for down, across in sorted({self._cell(output, tap) for output in outputs for tap in taps}):
            inside = threads.within(top + down, height) & threads.within(left + across, width)
            (cells[down, across],) = threads.load(source + (down * width + across) * channels, 4, inside, fill)
        return cells

    def _weight_pairs(
        self, threads: Threads, layer: Operands, channel: Word
    ) -> dict[tuple[Position, Position], list[Word]]:
        """Return each channel's two weights for pairs of taps, chosen so that outputs share their pairs of inputs.

        Taps are paired along the rows, and those left over down the last column.
        """
        height, width = self.window.size
        unused = {
            tap: self._tap(threads, layer.weights, channel, tap)
            for tap in itertools.product(range(height), range(width))
        }
        pairs = [((row, column - 1), (row, column)) for row in range(height) for column in range(1, width, 2)]
        if width % 2:
            lower_rows = [min(row, height - 1) for row in range(1, height + 1, 2)]
            pairs += [((max(row - 1, 0), width - 1), (row, width - 1)) for row in lower_rows]
        weights = {}
        for pair in pairs:
            first, second = (unused.pop(tap, [0] * 4) for tap in pair)
            weights[pair] = [threads.permute(low, high, 0x5410) for low, high in zip(first, second, strict=True)]
        return weights

    def _tap(self, threads: Threads, weights: Buffer, channel: Word, tap: Position) -> list[Word]:
        """Return the weights of four channels."""
        if self.raw_strides is None:
            return threads.load(weights + channel * 4 + (tap[0] * self.window.size[1] + tap[1]) * self.image[3] * 4, 16)
        step, down, across = self.raw_strides
        source, offsets = weights + channel * step, [at * step + tap[0] * down + tap[1] * across for at in range(4)]
        return [
            threads.byte(threads.word("ld.global.nc.b32", source + (at & -4)), at % 4, dtypes.INT8) for at in offsets
        ]

    def _sums(
        self,
        threads: Threads,
        cells: dict[Position, Word],
        weights: dict[tuple[Position, Position], list[Word]],
        outputs: Sequence[Position],
        x: Buffer,
        starts: Sequence[Word],
    ) -> list[list[Word]]:
        @functools.cache
        def interleaved(first: Position, second: Position) -> list[Word]:
            """Return two words, each half of which holds one channel of both cells."""
            return [threads.permute(cells[first], cells[second], selector) for selector in (0x5140, 0x7362)]

        sums = [list(starts) for _ in outputs]
        for totals, output in zip(sums, outputs, strict=True):
            for (first, second), factors in weights.items():
                values = interleaved(self._cell(output, first), self._cell(output, second))
                for channel, factor in enumerate(factors):
                    totals[channel] = threads.dot2(factor, values[channel // 2], channel % 2, x.dtype, totals[channel])
        return sums
