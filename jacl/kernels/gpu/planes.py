"""Cuts float32 images into three planes of bfloat16, whose sum holds all their bits."""

import dataclasses
import math
from typing import Any

import jax

from jacl.core import dtypes
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Register, Where, Word
from jacl.kernels.gpu.threads import Threads

CHANNEL_STEP = 8


def planes(nhwc: jax.Array, channels_first: bool = False) -> jax.Array:
    """Return `[3, N, H, W, C]`, with the channels padded by zeros. With `channels_first`, `nhwc` lies as NCHW."""
    routine = Planes(nhwc.shape, channels_first)
    result = jax.ShapeDtypeStruct((3, *nhwc.shape[:3], routine.channels), dtypes.BFLOAT16)
    return launch(routine, result, nhwc.transpose(0, 3, 1, 2) if channels_first else nhwc)


@dataclasses.dataclass(frozen=True)
class Planes:
    """A thread takes eight channels of a pixel. Where a value is not finite, only its first plane is meaningful."""

    shape: tuple[int, ...]
    channels_first: bool

    @property
    def channels(self) -> int:
        return self.shape[3] + -self.shape[3] % CHANNEL_STEP

    @property
    def _count(self) -> int:
        return math.prod(self.shape[:3]) * self.channels // CHANNEL_STEP

    @property
    def grid(self) -> Grid:
        return Grid.of(self._count, 256)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        index, runs, cells = threads.index(), self.channels // CHANNEL_STEP, self.shape[1] * self.shape[2]
        pixel, channel, exists = index // runs, index % runs * CHANNEL_STEP, index < self._count
        if self.channels_first:
            together = math.gcd(runs, 4)  # Then loads and stores both fill whole sectors.
            pixel = index // (runs * cells) * cells + index // together % cells
            channel = (index // (together * cells) % (runs // together) * together + index % together) * CHANNEL_STEP
        values, target = self._load(threads, x, pixel, channel, exists), y + 2 * (pixel * self.channels + channel)
        for plane in range(3):
            leading = [_leading_bits(value) for value in values]
            words = [threads.permute(leading[at], leading[at + 1], 0x7632) for at in range(0, CHANNEL_STEP, 2)]
            threads.store(target + plane * (y.nbytes // 3), words, 16, exists)
            values = [value - own for value, own in zip(values, leading, strict=True)]

    def _load(self, threads: Threads, x: Buffer, pixel: Any, channel: Word, exists: Where) -> list[Register]:
        cells, channels = self.shape[1] * self.shape[2], self.shape[3]
        first, step, width = pixel * channels + channel, 1, math.gcd(channels, 4)
        if self.channels_first:
            first, step, width = (pixel // cells * channels + channel) * cells + pixel % cells, cells, 1
        words = []
        for at in range(0, CHANNEL_STEP, width):
            is_real = exists & (channels == self.channels or threads.within(channel + at, channels))
            words += threads.load(x + 4 * first + 4 * at * step, 4 * width, is_real)
        return threads.unpack(words, dtypes.FLOAT32)


def _leading_bits(value: Register) -> Register:
    """Return the upper half of a float. A NaN that has no other bits there stays a NaN."""
    return value.equals(value).select((value.view(dtypes.INT32) & -(2**16)).view(dtypes.FLOAT32), float("nan"))
