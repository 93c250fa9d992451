"""Convolution without tensor cores: for ACL's QS8 and QS16, which round every product, and for floats.

A block gathers 16 terms of its pixels' windows and of its channels' weights into shared memory, in ACL's order. Each
thread then adds them to a small tile of sums. The input is NCHW and the weights IHWO, so those gathers are coalesced.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from jacl.arithmetic.steps.fixed_point import accumulate
from jacl.arithmetic.values import smaller
from jacl.core.window import Window
from jacl.kernels.call import Call
from jacl.kernels.formats import FixedPoint, Format
from jacl.kernels.gpu.epilogue import PixelSums, finish, load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where, Word
from jacl.kernels.gpu.scalar_terms import STEP_TERMS, terms_of
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.shares import split

LEAST_CHANNELS = 4  # Those of a thread's tile.
_UNROLLED_TERMS, _THREADS = 4, 128
_ENOUGH_BLOCKS = 256


def scalar_convolution(call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute a layer that is ungrouped, or whose groups' outputs fill whole tiles."""
    problem, (x, *operands) = call.problem, call.inputs
    layer = Operands.of(dataclasses.replace(problem, depthwise=False), call.packed)
    layer = dataclasses.replace(layer, weights=layer.weights.transpose(3, 1, 2, 0))
    kernel = ScalarGemm.choose(problem.window, x.shape, problem.outputs, problem.groups, problem.x)
    bias = call.packed.bias if isinstance(problem.x, FixedPoint) else None  # A float's is in the epilogue.
    return launch(kernel, call.result, x.transpose(0, 3, 1, 2), layer, bias, operands)


@dataclasses.dataclass(frozen=True)
class ScalarGemm:
    """A thread has a `tile` of pixels by channels, and `across` threads share pixels. `image` is the NHWC shape."""

    window: Window
    image: tuple[int, ...]
    channels: int
    groups: int
    format: Format
    tile: tuple[int, int]
    across: int

    @classmethod
    def choose(cls, window: Window, image: tuple[int, ...], channels: int, groups: int, format: Format) -> "ScalarGemm":
        """Take the largest tile that still fills a GPU."""
        own = channels // groups
        across = min(1 << ((own - 1) // LEAST_CHANNELS).bit_length(), 8)
        width = 8 if -own % 64 < 32 and (groups == 1 or own % 8 == 0) else LEAST_CHANNELS
        tiles = [(8, width), *((height, LEAST_CHANNELS) for height in (8, 4, 2, 1))]
        options = [cls(window, image, channels, groups, format, tile, across) for tile in tiles if tile[0] <= across]
        return next((option for option in options if option.grid.blocks >= _ENOUGH_BLOCKS), options[-1])

    @property
    def pixels(self) -> int:
        return self.image[0] * math.prod(self.window.output)

    @property
    def block(self) -> tuple[int, int]:
        return _THREADS // self.across * self.tile[0], self.across * self.tile[1]

    @property
    def depth(self) -> int:
        return self.window.taps * self.image[3] // self.groups

    @property
    def _group_blocks(self) -> int:
        return -(-self.channels // self.groups // self.block[1])

    @property
    def grid(self) -> Grid:
        return Grid(-(-self.pixels // self.block[0]) * self.groups * self._group_blocks, _THREADS, 168)

    def emit(
        self, threads: Threads, y: Buffer, x: Buffer, layer: Operands, bias: Buffer | None, operands: list[Buffer]
    ) -> None:
        (height, width), terms, outputs = self.block, terms_of(threads, self.format), self.channels // self.groups
        values = threads.shared_memory(4 * STEP_TERMS * (height + terms.parts * width))
        weights, group = values + 4 * STEP_TERMS * height, threads.block // self._group_blocks % self.groups
        pixel = threads.block // (self.groups * self._group_blocks) * height
        channel = threads.block % self._group_blocks * width + group * outputs
        own = threads.thread // self.across * self.tile[0], threads.thread % self.across * self.tile[1]
        gather = self._value_gather(threads, x, pixel, group)

        def add_each(add: Callable[..., Register], sums: list[Any]) -> list[Any]:
            body = functools.partial(
                self._add_some, threads, add, terms.parts, values + 4 * own[0], weights + 4 * own[1]
            )
            return threads.loop(STEP_TERMS // _UNROLLED_TERMS, body, sums)

        def add_step(step: Word, sums: list[Any]) -> list[Any]:
            _fill(threads, values, height, step, lambda term: [terms.value(gather(term))])
            _fill(threads, weights, width, step, lambda term: terms.weight(self._weight(threads, layer, channel, term)))
            threads.barrier()
            sums = terms.add_step(add_each, sums)
            threads.barrier()
            return sums

        totals = threads.loop(-(-self.depth // STEP_TERMS), add_step, [terms.zero] * math.prod(self.tile))
        corner, results = (pixel + own[0], channel + own[1]), [terms.result(total) for total in totals]
        is_own = self.groups == 1 or corner[1] < (group + 1) * outputs
        finish(threads, layer, y, operands, corner, list(self._with_bias(threads, results, bias, corner, is_own)))

    def _with_bias(
        self, threads: Threads, sums: list[Any], bias: Buffer | None, corner: tuple[Any, Any], where: Where
    ) -> Iterator[PixelSums]:
        biases: Any = load_parameters(threads, bias, corner[1], self.tile[1])
        rows: Any = split(sums, self.tile[0])
        for at, row in enumerate(rows):
            if bias is not None:
                row = [accumulate(total, own, self.format.dtype) for total, own in zip(row, biases, strict=True)]
            yield PixelSums(at, where & threads.within(corner[0] + at, self.pixels), row)

    def _value_gather(self, threads: Threads, x: Buffer, first_pixel: Word, group: Word) -> Callable[[Word], Register]:
        """Return the function that loads a term of this thread's window."""
        window, (_, height, width, channels) = self.window, self.image
        pixel = smaller(first_pixel + threads.thread % self.block[0], self.pixels - 1)
        row, column = pixel // window.output[1] % window.output[0], pixel % window.output[1]
        top, left = row * window.stride[0] - window.padding[0][0], column * window.stride[1] - window.padding[1][0]
        plane = pixel // math.prod(window.output) * channels + group * (channels // self.groups)
        corner = plane * (height * width) + top * width + left

        def load(term: Word) -> Register:
            down = term // window.size[1] % window.size[0] * window.dilation[0]
            across, exists = term % window.size[1] * window.dilation[1], self._exists(threads, term)
            if window.is_padded:
                exists = exists & threads.within(top + down, height) & threads.within(left + across, width)
            position = corner + (term // window.taps * (height * width) + down * width + across)
            return threads.load_value(x + position * x.dtype.itemsize, x.dtype, exists)

        return load

    def _exists(self, threads: Threads, term: Word) -> Where:
        """Terms past the last are zeros."""
        return self.depth % STEP_TERMS == 0 or threads.within(term, self.depth)

    def _weight(self, threads: Threads, layer: Operands, first_channel: Word, term: Word) -> Register:
        channel, weights = smaller(first_channel + threads.thread % self.block[1], self.channels - 1), layer.weights
        source = weights + (term * self.channels + channel) * weights.dtype.itemsize
        return threads.load_value(source, weights.dtype, self._exists(threads, term))

    def _add_some(
        self, threads: Threads, add: Any, parts: int, values: Pointer, weights: Pointer, step: Word, sums: list[Any]
    ) -> list[Any]:
        def row(start: Pointer, width: int, term: int, count: int) -> list[Word]:
            source, piece = start + step * (4 * _UNROLLED_TERMS * width) + 4 * term * width, min(4 * count, 16)
            return [word for at in range(0, 4 * count, piece) for word in threads.load(source + at, piece)]

        for term in range(_UNROLLED_TERMS):
            rows = row(values, self.block[0], term, self.tile[0])
            by_part = [row(weights, self.block[1], part * STEP_TERMS + term, self.tile[1]) for part in range(parts)]
            pairs = ((value, column) for value in rows for column in zip(*by_part, strict=True))
            sums = [add(total, value, *column) for total, (value, column) in zip(sums, pairs, strict=True)]
        return sums


def _fill(
    threads: Threads, target: Pointer, width: int, step: Word, load: Callable[[Word], Sequence[Register]]
) -> None:
    """Write `[part, term, column]` words. A thread keeps its column."""
    together = _THREADS // width
    own = threads.thread // width % STEP_TERMS if together > 1 else 0
    is_needed = together <= STEP_TERMS or threads.thread < STEP_TERMS * width
    for first in range(0, STEP_TERMS, together):
        for part, word in enumerate(load(step * STEP_TERMS + own + first)):
            threads.store(target + threads.thread * 4 + 4 * (part * STEP_TERMS + first) * width, [word], 4, is_needed)
