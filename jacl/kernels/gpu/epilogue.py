"""What every kernel does with its sums: the rules of the epilogue, and the store."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from jacl.arithmetic.parameters import Table, Wide, lane_dtype, map_parameters, parameters_of
from jacl.arithmetic.values import smaller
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


def padding_word(threads: Threads, layer: Operands) -> Word:
    """Return a word of cells of padding: the zero point of an 8-bit input in each byte."""
    if layer.x_zero_point is None:
        return 0
    return threads.permute(threads.load_scalar(layer.x_zero_point, 4)[0], 0, 0x0000)


class Epilogue:
    """A layer's rules, with the parameters of `count` consecutive channels in registers."""

    def __init__(self, threads: Threads, layer: Operands, first: Word, count: int, skip: int = 0) -> None:
        self._threads, self._layer = threads, layer
        self._channels = load_parameters(threads, (layer.bias, layer.offset, layer.epilogue), first, count, skip)

    def value(self, channel: int, total: Any, row_sum: Word = 0, operands: Sequence[Register] = ()) -> Register:
        """Return the result for one sum of the `channel`-th channel. It is yet to be saturated, as `pack` does.

        `row_sum` is the sum of the inputs, which weights with a zero point need.
        """
        bias, offset, rules = self._channels[channel]
        total = total.view(lane_dtype(self._layer.factors))
        total = total if offset is None else offset * row_sum + total
        result = apply_in_kernel(rules, [total if bias is None else total + bias], operands)
        return result.clip(rules[-1].low, rules[-1].high) if rules else result

    def words(self, sums: Sequence[Word], row_sum: Word = 0, operands: Sequence[Sequence[Register]] = ()) -> list[Word]:
        """Return one pixel's stored results. Each of the `operands` has a value for each channel."""
        values = [self.value(at, total, row_sum, [own[at] for own in operands]) for at, total in enumerate(sums)]
        return self._threads.pack(values, self._layer.dtype)


class PixelSums(NamedTuple):
    """A thread's sums for consecutive channels of one pixel, which lies `distance` pixels after the thread's first."""

    distance: int
    exists: Where
    sums: Sequence[Word]
    row_sum: Word = 0


class _Run:
    """`count` consecutive channels of an array's pixels, from a thread's `first` pixel and channel on.

    It moves them in the widest aligned pieces, and leaves out those past the last channel. An operand that has a single
    channel serves them all.
    """

    def __init__(self, threads: Threads, array: Buffer, channels: int, first: tuple[Word, Word], count: int) -> None:
        self._threads, self._dtype, self._is_shared = threads, array.dtype, array.shape[-1] == 1 < channels
        (pixel, channel), size = first, array.dtype.itemsize
        if self._is_shared:
            channels, channel, count = 1, 0, 1
        self._start, self._pitch = array + (pixel * channels + channel) * size, channels * size
        self._piece = math.gcd(count * size, self._pitch, 16)
        starts = range(0, count * size, self._piece)
        self._exists = {start: threads.within(channel + start // size, channels) for start in starts}

    def load(self, pixel: PixelSums) -> list[Word]:
        source, words = self._start + pixel.distance * self._pitch, list[Word]()
        for start, exists in self._exists.items():
            loaded = self._threads.load(source + start, self._piece, pixel.exists & exists)
            if start % 4:
                words[-1] |= loaded[0] << 8 * (start % 4)
            else:
                words += loaded
        return words

    def four_values(self, words: Sequence[Word], start: int) -> list[Register]:
        """Return the values from the `start`-th channel on, given the words that `load` gave."""
        if self._is_shared:
            return self._threads.unpack(words, self._dtype)[:1] * 4
        return self._threads.unpack(words[start // 4 * self._dtype.itemsize :][: self._dtype.itemsize], self._dtype)

    def store(self, pixel: PixelSums, words: Sequence[Word]) -> None:
        target, piece = self._start + pixel.distance * self._pitch, self._piece
        for start, exists in self._exists.items():
            part = words[start // 4 : (start + piece) // 4] if piece >= 4 else [words[start // 4] >> 8 * (start % 4)]
            self._threads.store(target + start, part, piece, pixel.exists & exists)


def finish(
    threads: Threads,
    layer: Operands,
    y: Buffer,
    operands: Sequence[Buffer],
    first: tuple[Word, Word],
    pixels: Sequence[PixelSums],
) -> None:
    """Store the results of a thread whose `first` pixel and channel are given. The epilogue reads the `operands`."""
    count = len(pixels[0].sums)
    readers = [_Run(threads, x, layer.channels, first, count) for x in operands]
    loaded = [[reader.load(pixel) for reader in readers] for pixel in pixels]
    results: list[list[Word]] = [[] for _ in pixels]
    for start in range(0, count, 4):  # Registers hold the parameters of only four channels at a time.
        epilogue = Epilogue(threads, layer, first[1], min(count, 4), start)
        for pixel, own, words in zip(pixels, loaded, results, strict=True):
            values = [reader.four_values(part, start) for reader, part in zip(readers, own, strict=True)]
            words += epilogue.words(pixel.sums[start : start + 4], pixel.row_sum, values)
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
