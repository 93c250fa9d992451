"""Depthwise convolution of floats or int16. A thread takes four channels of a few pixels, one row of taps at a time."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax

from jacl.arithmetic.parameters import lane_dtype
from jacl.arithmetic.values import smaller
from jacl.core.window import Window
from jacl.kernels.call import Call
from jacl.kernels.gpu.depthwise import in_fours
from jacl.kernels.gpu.epilogue import PixelSums, finish
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Register, Word
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.shares import even_share

WIDEST_WINDOW = 15
_MOST_PIXELS, _ENOUGH_THREADS = 8, 2**16


def wide_depthwise(call: Call[Convolution, Parameters]) -> jax.Array:
    window, (x, layer) = call.problem.window, in_fours(call)
    most = min(_MOST_PIXELS // window.stride[1], call.result.size // (4 * _ENOUGH_THREADS))
    kernel = WideDepthwise(window, x.shape, even_share(window.output[1], max(most, 1)))
    return launch(kernel, call.result, x, layer, call.inputs[1:])


@dataclasses.dataclass(frozen=True)
class WideDepthwise:
    """Each thread computes this many `pixels` of a row. The image's channels are a multiple of four."""

    window: Window
    image: tuple[int, ...]
    pixels: int

    @property
    def _across(self) -> int:
        return -(-self.window.output[1] // self.pixels)

    @property
    def _count(self) -> int:
        return self.image[0] * self.window.output[0] * self._across * self.image[3] // 4

    @property
    def grid(self) -> Grid:
        return Grid.of(self._count)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, operands: Sequence[Buffer]) -> None:
        (height, width), quads = self.window.output, self.image[3] // 4
        index = smaller(threads.index(), self._count - 1)
        channel, line, column = index % quads * 4, index // (quads * self._across), index // quads % self._across
        origin = line // height, line % height, column * self.pixels, channel
        add_row = functools.partial(self._add_row, threads, x, layer.weights, origin)
        sums = threads.loop(
            self.window.size[0], add_row, [threads.constant(0, lane_dtype(x.dtype))] * (4 * self.pixels)
        )
        is_real = threads.within(threads.index(), self._count)
        pixels = [
            PixelSums(at, is_real & threads.within(origin[2] + at, width), sums[4 * at : 4 * at + 4])
            for at in range(self.pixels)
        ]
        finish(threads, layer, y, operands, (line * width + origin[2], channel), pixels)

    def _add_row(
        self, threads: Threads, x: Buffer, weights: Buffer, origin: Sequence[Word], tap_row: Word, sums: list[Any]
    ) -> list[Any]:
        """Add the terms of one row of taps. `origin` is the NHWC index of the thread's first output."""
        (sample, row, column, channel), (_, height, width, channels), window = origin, self.image, self.window
        top = row * window.stride[0] + tap_row * window.dilation[0] - window.padding[0][0]
        left, size = column * window.stride[1] - window.padding[1][0], x.dtype.itemsize
        source = x + (((sample * height + top) * width + left) * channels + channel) * size
        weight_size = weights.dtype.itemsize
        taps = weights + (tap_row * (window.size[1] * channels) + channel) * weight_size

        @functools.cache
        def cell(across: int) -> list[Register]:
            inside = threads.within(top, height) & threads.within(left + across, width)
            return threads.unpack(threads.load(source + across * channels * size, 4 * size, inside), x.dtype)

        for tap in range(window.size[1]):
            words = threads.load(taps + tap * channels * weight_size, 4 * weight_size)
            factors = threads.unpack(words, weights.dtype) * self.pixels
            cells = (cell(at * window.stride[1] + tap * window.dilation[1]) for at in range(self.pixels))
            terms = zip((value for own in cells for value in own), factors, sums, strict=True)
            sums = [value.multiply_add(factor, total, fused=value.is_float) for value, factor, total in terms]
        return sums
