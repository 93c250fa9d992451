"""Convolution in ACL's QS8 and QS16. Every product is rounded, so no tensor core can help.

A block gathers 16 terms of its pixels' windows and of its channels' weights into shared memory, in ACL's order. Each
thread then adds them to a small tile of sums. The input is NCHW and the weights IHWO, so those gathers are coalesced.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.steps.fixed_point import accumulate, rounded_product, terms_without_saturation
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.call import Call
from jacl.kernels.formats import FixedPoint
from jacl.kernels.gpu.epilogue import PixelSums, finish, load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Word
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.gpu.tiles import split
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution

_TERMS, _UNROLLED_TERMS = 16, 4
_DOWN, _ACROSS = 16, 8  # A block's threads along the pixels and along the channels.
_ENOUGH_BLOCKS = 256
# Takes a sum, a value and the parts of a weight.
AddTerm = Callable[..., Register]


def fixed_point(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute an ungrouped layer."""
    problem, (x, *operands) = call.problem, call.inputs
    assert isinstance(problem.x, FixedPoint)
    layer = Operands.of(problem, call.packed)
    layer = dataclasses.replace(layer, weights=layer.weights.transpose(3, 1, 2, 0))
    kernel = FixedPointGemm.choose(problem.window, x.shape, problem.outputs, problem.x)
    return launch(kernel, call.result, x.transpose(0, 3, 1, 2), layer, call.packed.bias, operands)


class _InDenormals:
    """A QS8 term in three float32 instructions, where integers take four, and mostly at half the rate.

    A denormal's bits are an integer, so a multiply-add into one rounds the product to a whole number. Values are moved
    by 256 to be positive, and weights by 2**-10, so that ties go up. The sum is kept 32,768 too high, so that the
    addition that takes out the values' move can saturate at zero.
    """

    parts = 2

    def __init__(self, threads: Threads, position: int) -> None:
        self._threads, self._position = threads, position
        self.zero = threads.constant(2**15, np.int32).view(np.float32)

    def value(self, x: Register) -> Register:
        return (x + 256).astype(np.float32) * 2.0**-75

    def weight(self, w: Register) -> list[Register]:
        real = w.astype(np.float32)
        return [(real + 2.0**-10) * 2.0 ** (-74 - self._position), real * 2.0**-75 * -(2.0 ** (-66 - self._position))]

    def add(self, total: Register, x: Register, w: Register, correction: Register) -> Register:
        moved = x.view(np.float32).multiply_add(w.view(np.float32), total)
        at_least_zero = self._threads.value(np.float32, "add.rn.sat.f32", moved, correction)
        return at_least_zero.minimum(self._threads.constant(2**16 - 1, np.int32).view(np.float32))

    def result(self, total: Register) -> Register:
        return total.view(np.int32) - 2**15


class _InIntegers:
    """QS16, by its definition."""

    parts = 1

    def __init__(self, threads: Threads, position: int) -> None:
        self._position, self.zero = position, threads.constant(0, np.int32)

    def value(self, x: Register) -> Register:
        return x

    result = value

    def weight(self, w: Register) -> list[Register]:
        return [w]

    def add(self, total: Register, x: Register, w: Register) -> Any:
        return accumulate(total, rounded_product(x, w, self._position), dtypes.INT16)

    def add_far_from_the_ends(self, total: Register, x: Register, w: Register) -> Any:
        return total + rounded_product(x, w, self._position)


@dataclasses.dataclass(frozen=True)
class FixedPointGemm:
    """A thread has a `tile` of pixels by channels. `image` is the NHWC shape of the input."""

    window: Window
    image: tuple[int, ...]
    channels: int
    format: FixedPoint
    tile: tuple[int, int]

    @classmethod
    def choose(cls, window: Window, image: tuple[int, ...], channels: int, format: FixedPoint) -> "FixedPointGemm":
        """Take the largest tile that still fills a GPU."""
        width = 8 if -channels % 64 < 32 else 4
        options = [cls(window, image, channels, format, tile) for tile in ((8, width), (8, 4), (4, 4), (2, 4), (1, 4))]
        return next((option for option in options if option.grid.blocks >= _ENOUGH_BLOCKS), options[-1])

    @property
    def pixels(self) -> int:
        return self.image[0] * math.prod(self.window.output)

    @property
    def block(self) -> tuple[int, int]:
        return _DOWN * self.tile[0], _ACROSS * self.tile[1]

    @property
    def depth(self) -> int:
        return self.window.taps * self.image[3]

    @property
    def grid(self) -> Grid:
        return Grid(-(-self.pixels // self.block[0]) * -(-self.channels // self.block[1]), _DOWN * _ACROSS, 128)

    def emit(
        self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, bias: Buffer | None, operands: list[Buffer]
    ) -> None:
        (height, width), across = self.block, -(-self.channels // self.block[1])
        terms = (_InDenormals if self.format.dtype == dtypes.INT8 else _InIntegers)(threads, self.format.position)
        values = threads.shared_memory(4 * _TERMS * (height + terms.parts * width))
        weights = values + 4 * _TERMS * height
        pixel, channel = threads.block // across * height, threads.block % across * width
        own_pixel, own_channel = threads.thread // _ACROSS * self.tile[0], threads.thread % _ACROSS * self.tile[1]
        gather = self._value_gather(threads, x, pixel)

        def add_step(step: Word, sums: list[Any]) -> list[Any]:
            self._fill(threads, values, height, step, lambda term: [terms.value(gather(term))])
            self._fill(
                threads, weights, width, step, lambda term: terms.weight(self._weight(threads, layer, channel, term))
            )
            threads.barrier()
            sums = self._add_terms(threads, terms, values + 4 * own_pixel, weights + 4 * own_channel, sums)
            threads.barrier()
            return sums

        totals = threads.loop(-(-self.depth // _TERMS), add_step, [terms.zero] * math.prod(self.tile))
        corner, results = (pixel + own_pixel, channel + own_channel), [terms.result(total) for total in totals]
        finish(threads, layer, y, operands, corner, list(self._with_bias(threads, results, bias, *corner)))

    def _with_bias(
        self, threads: Threads, sums: list[Any], bias: Buffer | None, pixel: Any, channel: Any
    ) -> Iterator[PixelSums]:
        biases: Any = load_parameters(threads, bias, channel, self.tile[1])
        rows: Any = split(sums, self.tile[0])
        for at, row in enumerate(rows):
            if bias is not None:
                row = [accumulate(total, own, self.format.dtype) for total, own in zip(row, biases, strict=True)]
            yield PixelSums(at, threads.within(pixel + at, self.pixels), row)

    def _fill(
        self, threads: Threads, target: Pointer, width: int, step: Word, load: Callable[[Word], Sequence[Register]]
    ) -> None:
        """Write `[part, term, column]` words. A thread keeps its column."""
        together = threads.block_threads // width
        for first in range(0, _TERMS, together):
            own = threads.thread // width if together > 1 else 0
            for part, word in enumerate(load(step * _TERMS + own + first)):
                threads.store(target + threads.thread * 4 + 4 * (part * _TERMS + first) * width, [word], 4)

    def _value_gather(self, threads: Threads, x: Buffer, first_pixel: Word) -> Callable[[Word], Register]:
        """Return the function that loads a term of this thread's window."""
        window, (_, height, width, channels) = self.window, self.image
        pixel = smaller(first_pixel + threads.thread % self.block[0], self.pixels - 1)
        sample, row, column = (
            pixel // math.prod(window.output),
            pixel // window.output[1] % window.output[0],
            pixel % window.output[1],
        )
        top, left = row * window.stride[0] - window.padding[0][0], column * window.stride[1] - window.padding[1][0]
        corner = sample * (channels * height * width) + top * width + left

        def load(term: Word) -> Register:
            down, across = (
                term // window.size[1] % window.size[0] * window.dilation[0],
                term % window.size[1] * window.dilation[1],
            )
            exists = self.depth % _TERMS == 0 or threads.within(term, self.depth)
            if window.is_padded:
                exists = exists & threads.within(top + down, height) & threads.within(left + across, width)
            position = corner + (term // window.taps * (height * width) + down * width + across)
            return threads.load_value(x + position * x.dtype.itemsize, x.dtype, exists)

        return load

    def _weight(self, threads: Threads, layer: Operands, first_channel: Word, term: Word) -> Register:
        """Terms past the last have weights of zero, which add nothing."""
        channel, weights = smaller(first_channel + threads.thread % self.block[1], self.channels - 1), layer.weights
        exists = self.depth % _TERMS == 0 or threads.within(term, self.depth)
        return threads.load_value(
            weights + (term * self.channels + channel) * weights.dtype.itemsize, weights.dtype, exists
        )

    def _add_terms(self, threads: Threads, terms: Any, values: Pointer, weights: Pointer, sums: list[Any]) -> list[Any]:
        def with_each_term(add: AddTerm, sums: list[Any]) -> list[Any]:
            body = functools.partial(self._add_some, threads, add, terms.parts, values, weights)
            return threads.loop(_TERMS // _UNROLLED_TERMS, body, sums)

        if isinstance(terms, _InDenormals) or terms_without_saturation(self.format.position) < _TERMS:
            return with_each_term(terms.add, sums)
        seen: Any = functools.reduce(lambda seen, total: seen | total + 2**30, sums, 0)
        careful, plain = (functools.partial(with_each_term, add) for add in (terms.add, terms.add_far_from_the_ends))
        return threads.branch(seen < 0, careful, plain, sums)

    def _add_some(
        self, threads: Threads, add: AddTerm, parts: int, values: Pointer, weights: Pointer, step: Word, sums: list[Any]
    ) -> list[Any]:
        def row(start: Pointer, width: int, term: int, count: int) -> list[Word]:
            source, piece = start + step * (4 * _UNROLLED_TERMS * width) + 4 * term * width, min(4 * count, 16)
            return [word for at in range(0, 4 * count, piece) for word in threads.load(source + at, piece)]

        for term in range(_UNROLLED_TERMS):
            rows = row(values, self.block[0], term, self.tile[0])
            columns = list(
                zip(
                    *(row(weights, self.block[1], part * _TERMS + term, self.tile[1]) for part in range(parts)),
                    strict=True,
                )
            )
            pairs = ((value, column) for value in rows for column in columns)
            sums = [add(total, value, *column) for total, (value, column) in zip(sums, pairs, strict=True)]
        return sums
