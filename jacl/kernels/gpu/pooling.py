"""Max pooling of 8-bit NHWC images. A thread takes up to 16 channels of one window."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import jax

from jacl.arithmetic.values import larger, smaller
from jacl.core.batching import over_batch
from jacl.core.window import Window
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Register
from jacl.kernels.gpu.threads import Threads

MOST_TAPS = 25


def max_pool(call: Call[operations.Pool, Any]) -> jax.Array:
    window, rule = call.problem.window, call.packed[0].without_idle_bounds()

    def run(images: jax.Array) -> jax.Array:
        result = jax.ShapeDtypeStruct((len(images), *window.output, images.shape[3]), call.result.dtype)
        return launch(MaxPool(window, images.shape), result, images, rule)

    return over_batch(run)(call.x.reshape(-1, *call.x.shape[-3:])).reshape(call.x.shape[:-3] + call.result.shape[-3:])


@dataclasses.dataclass(frozen=True)
class MaxPool:
    """The image's channels are whole words. Every window covers a cell, so a tap in the padding reads the nearest."""

    window: Window
    image: tuple[int, ...]

    @property
    def _run(self) -> int:
        return math.gcd(self.image[3], 16)

    @property
    def _count(self) -> int:
        return self.image[0] * math.prod(self.window.output) * self.image[3] // self._run

    @property
    def grid(self) -> Grid:
        return Grid.of(self._count)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, rule: Any) -> None:
        (_, height, width, channels), (down, across) = self.image, self.window.output
        first = smaller(threads.index(), self._count - 1) * self._run
        pixel, channel = first // channels, first % channels
        rows = [pixel // (down * across) * height + row for row in self._taps(pixel // across % down, 0)]
        cells = itertools.product(rows, self._taps(pixel % across, 1))
        by_tap = [threads.load(x + ((row * width + column) * channels + channel), self._run) for row, column in cells]
        (rule,) = load_parameters(threads, rule)
        peaks = (_largest_byte(words, at, x) for words in zip(*by_tap, strict=True) for at in range(4))
        results = [rule.unclamped(peak).clip(rule.low, rule.high) for peak in peaks]
        threads.store(y + first, threads.pack(results, y.dtype), self._run, threads.index() < self._count)

    def _taps(self, position: Register, axis: int) -> list[Register]:
        start = position * self.window.stride[axis] - self.window.padding[axis][0]
        return [smaller(larger(start + tap, 0), self.image[1 + axis] - 1) for tap in range(self.window.size[axis])]


def _largest_byte(words: Any, position: int, x: Buffer) -> Register:
    """Words order as their top bytes do, whatever lies below."""
    shifted = ((word << 8 * (3 - position)).view(f"{x.dtype.kind}4") for word in words)
    return (functools.reduce(Register.maximum, shifted) >> 24).view("i4")
