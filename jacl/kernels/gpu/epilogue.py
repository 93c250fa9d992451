"""What every kernel does with its sums: the rules of the epilogue, and the store."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jacl.arithmetic.parameters import Table, Wide, map_parameters, parameters_of
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.epilogue import apply_in_kernel
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Register, Where, Word
from jacl.kernels.gpu.shared_parameters import InRuns
from jacl.kernels.gpu.threads import Threads


def load_parameters(threads: Threads, rules: Any, first: Word = 0, count: int = 1, skip: int = 0) -> list[Any]:
    """Return a pytree of rules for each of `count` channels, from a multiple of `count` on: `first + skip`.

    Tables stay in memory.
    """
    columns = [
        [own] * count if isinstance(own, Table) else _read(threads, own, first, count, skip)
        for own in parameters_of(rules)
    ]

    def for_channel(channel: int) -> Any:
        values = (column[channel] for column in columns)
        return map_parameters(lambda _: next(values), rules)

    return [for_channel(channel) for channel in range(count)]


def _read(threads: Threads, parameter: Buffer | Wide, first: Word, count: int, skip: int) -> list[Register]:
    """A scalar serves every channel. Channels past the last get the parameters of some other channel."""
    array, dtype = parameter.words if isinstance(parameter, Wide) else parameter, parameter.dtype
    if array.nbytes == dtype.itemsize:
        return threads.unpack(threads.load_scalar(array, dtype.itemsize), dtype)[:1] * count
    piece, values = math.gcd(16, array.nbytes, count * dtype.itemsize), []
    for start in range(skip * dtype.itemsize, (skip + count) * dtype.itemsize, piece):
        if isinstance(array, InRuns):
            words = threads.load(array + first * array.pitch + start, piece)
        else:
            words = threads.load(array + smaller(first * dtype.itemsize + start, array.nbytes - piece), piece)
        values += threads.unpack(words, dtype)[: piece // dtype.itemsize]
    return values


def zero_point_of(threads: Threads, layer: Operands, row: Word = 0) -> Word:
    """Return the stored zero of the input, for a row of the product."""
    zero_points = layer.x_zero_point
    if zero_points is None:
        return 0
    if zero_points.size > 1:
        sample = smaller(row // layer.sample_pixels, zero_points.size - 1)
        return threads.word("ld.global.nc.s32", zero_points + sample * 4)
    (zero_point,) = threads.load_scalar(zero_points, 4)
    return threads.select(row % 16 < 8, zero_point, 0) if layer.has_byte_planes else zero_point


def padding_word(threads: Threads, layer: Operands, row: Word = 0) -> Word:
    """Return a word of cells of padding: the zero point of an 8-bit input in each byte."""
    return 0 if layer.x_zero_point is None else threads.permute(zero_point_of(threads, layer, row), 0, 0x0000)


class Epilogue:
    """A layer's rules, with the parameters of `count` consecutive channels in registers."""

    def __init__(self, threads: Threads, layer: Operands, first: Word, count: int, skip: int = 0) -> None:
        self._threads, self._layer = threads, layer
        self._channels = load_parameters(threads, (layer.bias, layer.offset, layer.epilogue), first, count, skip)

    def value(
        self, channel: int, total: Any, row_sum: Word = 0, operands: Sequence[Register] = (), high: Any = None
    ) -> Register:
        """Return the result for one sum of the `channel`-th channel. It is yet to be saturated, as `pack` does.

        `row_sum` is the sum of the inputs, which weights with a zero point need. `high` is the sum for the high
        bytes of 16-bit values, whose low bytes gave the `total`.
        """
        bias, offset, rules = self._channels[channel]
        total = total.view(np.float32) if dtypes.is_float(self._layer.factors) else total
        total = total if offset is None else offset * row_sum + total
        total = total if bias is None else total + bias
        total = total if high is None else (high.astype(np.int64) << 8) + total.astype(np.int64)
        result = apply_in_kernel(rules, [total], operands)
        return result.clip(rules[-1].low, rules[-1].high) if rules else result

    def words(
        self,
        sums: Sequence[Word],
        row_sum: Word = 0,
        operands: Sequence[Sequence[Register]] = (),
        high: Sequence[Word] = (),
    ) -> list[Word]:
        """Return one pixel's stored results. Each of the `operands` has a value for each channel."""
        values = [
            self.value(at, total, row_sum, [own[at] for own in operands], high[at] if high else None)
            for at, total in enumerate(sums)
        ]
        return self._threads.pack(values, self._layer.dtype)


class PixelSums(NamedTuple):
    """A thread's sums for consecutive channels of one pixel, which lies `distance` pixels after the thread's first."""

    distance: int
    exists: Where
    sums: Sequence[Word]
    row_sum: Word = 0
    high_sums: Sequence[Word] = ()


class _Run:
    """`count` consecutive channels of an array's pixels, from a thread's `first` pixel and channel on.

    It moves them in the widest aligned pieces, and leaves out those past the last channel.
    """

    def __init__(self, threads: Threads, array: Buffer, channels: int, first: tuple[Word, Word], count: int) -> None:
        self._threads, self._dtype = threads, array.dtype
        (pixel, channel), size = first, array.dtype.itemsize
        self._start, self._pitch = array + (pixel * channels + channel) * size, channels * size
        self._piece = math.gcd(count * size, self._pitch, 16)
        starts = range(0, count * size, self._piece)
        self._exists = {start: threads.within(channel + start // size, channels) for start in starts}

    def load(self, pixel: PixelSums) -> list[Word]:
        source, words = self._start + pixel.distance * self._pitch, list[Word]()
        for start, exists in self._exists.items():
            loaded = self._threads.load(source + start, self._piece, pixel.exists & exists, ahead=True)
            if start % 4:
                words[-1] |= loaded[0] << 8 * (start % 4)
            else:
                words += loaded
        return words

    def four_values(self, words: Sequence[Word], start: int) -> list[Register]:
        """Return the values from the `start`-th channel on, given the words that `load` gave."""
        return self._threads.unpack(words[start // 4 * self._dtype.itemsize :][: self._dtype.itemsize], self._dtype)

    def store(self, pixel: PixelSums, words: Sequence[Word]) -> None:
        target, piece = self._start + pixel.distance * self._pitch, self._piece
        for start, exists in self._exists.items():
            part = words[start // 4 : (start + piece) // 4] if piece >= 4 else [words[start // 4] >> 8 * (start % 4)]
            self._threads.store(target + start, part, piece, pixel.exists & exists)


class _BySample:
    """An operand with one value for each sample, which serves all the channels of as many consecutive pixels."""

    def __init__(self, threads: Threads, array: Buffer, pixels: int, first_pixel: Word) -> None:
        self._threads, self._array, self._first, self._sample_pixels = threads, array, first_pixel, pixels // array.size

    def load(self, pixel: PixelSums) -> list[Any]:
        sample, dtype = (self._first + pixel.distance) // self._sample_pixels, self._array.dtype
        return [self._threads.load_value(self._array + sample * dtype.itemsize, dtype, pixel.exists)]

    def four_values(self, words: Sequence[Any], start: int) -> list[Register]:
        return [words[0]] * 4


def finish(
    threads: Threads,
    layer: Operands,
    y: Buffer,
    operands: Sequence[Buffer],
    first: tuple[Word, Word],
    pixels: Sequence[PixelSums],
) -> None:
    """Store the results of a thread whose `first` pixel and channel are given. The epilogue reads the `operands`."""
    count, pixel_count = len(pixels[0].sums), y.size // layer.channels
    readers: list[_Run | _BySample] = [
        _Run(threads, x, layer.channels, first, count)
        if x.size == y.size
        else _BySample(threads, x, pixel_count, first[0])
        for x in operands
    ]
    loaded = [[reader.load(pixel) for reader in readers] for pixel in pixels]
    results: list[list[Word]] = [[] for _ in pixels]
    for start in range(0, count, 4):  # Registers hold the parameters of only four channels at a time.
        epilogue = Epilogue(threads, layer, first[1], min(count, 4), start)
        for pixel, own, words in zip(pixels, loaded, results, strict=True):
            values = [reader.four_values(part, start) for reader, part in zip(readers, own, strict=True)]
            four = slice(start, start + 4)
            words += epilogue.words(pixel.sums[four], pixel.row_sum, values, pixel.high_sums[four])
    writer = _Run(threads, y, layer.channels, first, count)
    for pixel, words in zip(pixels, results, strict=True):
        if layer.plane is None:
            writer.store(pixel, words)
        else:
            _store_in_planes(threads, layer, y, (first[0] + pixel.distance, first[1]), words, pixel.exists)


def _store_in_planes(
    threads: Threads, layer: Operands, y: Buffer, first: tuple[Word, Word], words: Sequence[Word], where: Where
) -> None:
    """Store consecutive channels of a pixel of an NCHW result. Neighbouring lanes have the next pixels."""
    assert layer.plane is not None
    (pixel, channel), size = first, layer.dtype.itemsize
    target = y + ((pixel // layer.plane * layer.channels + channel) * layer.plane + pixel % layer.plane) * size
    for at, start in enumerate(range(0, 4 * len(words), size)):
        exists = where & threads.within(channel + at, layer.channels)
        threads.store(
            target + at * layer.plane * size,
            [words[start // 4] >> 16 if start % 4 else words[start // 4]],
            size,
            exists,
        )
