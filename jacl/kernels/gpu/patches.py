"""The two operands of a convolution as an implicit GEMM: the pixels' windows, and the rows of OHWI weights.

A sum does not depend on the order of its terms. So the depth is cut into pieces of contiguous bytes, and in each step
four neighbouring lanes take one piece each. A window is made of segments that are contiguous in the image: one for
each tap, or, if the channels are no whole words, as in an RGB image, one for each row of taps.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from jacl.arithmetic.values import larger, smaller
from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.call import AnyCall
from jacl.kernels.gpu.operands import OverBytePlanes
from jacl.kernels.gpu.registers import Buffer, Where, Word
from jacl.kernels.gpu.threads import Threads

SIGN_BITS = 0x80808080 - 2**32
_ONES = 0x01010101


class Corner(NamedTuple):
    """The first tap of a window, which may lie in the padding: its byte offset in the image, its row and its column."""

    offset: Word
    row: Word
    column: Word


class Piece(NamedTuple):
    """Where a piece lies: its tap's distance from the corner, its first byte in its segment, and in a row of weights.

    A piece past the last repeats the last, and does not `exist`.
    """

    down: Word
    across: Word
    start: Word
    term: Word
    exists: Where


@dataclasses.dataclass(frozen=True)
class Patches:
    """The windows over an NHWC image whose channels count bytes. A step takes `step_pieces` pieces of `piece` bytes.

    With `has_byte_planes`, the first half of the batch has the low bytes of 16-bit images, and the second half their
    high bytes. The product then has eight rows of each in turn, so that a lane gets both sums of a pixel.
    """

    window: Window
    image: tuple[int, ...]
    dtype: np.dtype
    piece: int
    step_pieces: int
    has_byte_planes: bool = False

    @classmethod
    def over(
        cls, window: Window, shape: tuple[int, ...], dtype: np.dtype, piece: int | None = None, step_pieces: int = 4
    ) -> "Patches":
        size = shape[3] * dtype.itemsize
        return cls(window, (*shape[:3], size), dtype, piece or cls._piece_for(window, size), step_pieces)

    @classmethod
    def of(cls, call: AnyCall, step_bytes: int | None = None) -> "Patches":
        """Return a layer's patches: to be loaded into registers, or else copied `step_bytes` at a time."""
        x = call.x
        piece = math.gcd(x.shape[3] * x.dtype.itemsize, 16)
        patches = cls.over(call.problem.window, x.shape, x.dtype, *((piece, step_bytes // piece) if step_bytes else ()))
        return dataclasses.replace(patches, has_byte_planes=isinstance(call.problem, OverBytePlanes))

    @staticmethod
    def _piece_for(window: Window, channels: int) -> int:
        """Return the largest piece that the channels allow, and that gives at least three of four lanes work."""
        if channels % 4:
            segment = channels * _segment_taps(window, channels)
            return min(4 * -(-segment // 4), 16)
        return next(
            size for size in (16, 8, 4) if size == 4 or (channels % size == 0 and 2 * size < channels * window.taps)
        )

    @property
    def pixels(self) -> int:
        """The number of rows in the product."""
        return self._windows + -self._windows % 16 * self.has_byte_planes

    @property
    def _windows(self) -> int:
        return self.image[0] * math.prod(self.window.output)

    @property
    def depth(self) -> int:
        return self.window.taps * self.image[3]

    @property
    def steps(self) -> int:
        return -(-self._pieces // self.step_pieces)

    @property
    def _is_aligned(self) -> bool:
        return self.image[3] % 4 == 0

    @property
    def _segment(self) -> int:
        return self.image[3] * _segment_taps(self.window, self.image[3])

    @property
    def _segment_pieces(self) -> int:
        return -(-self._segment // self.piece)

    @property
    def _pieces(self) -> int:
        return self.depth // self._segment * self._segment_pieces

    def corner(self, sample: Word, row: Word, column: Word) -> Corner:
        """Return the corner of the window of one output pixel."""
        top = row * self.window.stride[0] - self.window.padding[0][0]
        left = column * self.window.stride[1] - self.window.padding[1][0]
        _, height, width, channels = self.image
        return Corner(top * (width * channels) + (sample * (height * width) + left) * channels, top, left)

    def corner_of(self, threads: Threads, pixel: Word) -> Corner:
        """Return the corner of the `pixel`-th window. Pixels past the last repeat it."""
        (height, width), half = self.window.output, self._windows // 2
        if self.has_byte_planes:
            pixel = smaller(pixel // 16 * 8 + pixel % 8, half - 1) + pixel // 8 % 2 * half
        else:
            pixel = smaller(pixel, self.pixels - 1)
        if self.window.visits_each_cell_of(self.image[1:3]):
            return Corner(pixel * self.image[3], 0, 0)
        row = pixel // width
        return self.corner(row // height, row % height, pixel % width)

    def locate(self, threads: Threads, step: Word, lane: Word) -> Piece:
        """Return the piece that a lane takes in a step."""
        number, window = step * self.step_pieces + lane, self.window
        is_whole = self._pieces % self.step_pieces == 0 or (isinstance(step, int) and step < self.steps - 1)
        exists = True if is_whole else threads.within(number, self._pieces)
        number = number if is_whole else smaller(number, self._pieces - 1)
        if self._segment == self.depth:
            return Piece(0, 0, number * self.piece, number * self.piece, exists)
        segment, start = number // self._segment_pieces, number % self._segment_pieces * self.piece
        in_a_row = window.size[1] // _segment_taps(window, self.image[3])
        down, across = segment // in_a_row * window.dilation[0], segment % in_a_row * window.dilation[1]
        return Piece(down, across, start, segment * self._segment + start, exists)

    def offset(self, corner: Corner, piece: Piece) -> Word:
        """Return the byte offset of a window's piece in the image."""
        return corner.offset + ((piece.down * self.image[2] + piece.across) * self.image[3] + piece.start)

    def inside(self, threads: Threads, corner: Corner, piece: Piece) -> Where:
        """Return whether a piece of one tap lies in the image, and not in its padding.

        A float that meets a weight of zero could be a NaN, so a piece of floats must also exist.
        """
        return (
            self._row_inside(threads, corner, piece)
            & (piece.exists if dtypes.is_float(self.dtype) else True)
            & (threads.within(corner.column + piece.across, self.image[2]) if any(self.window.padding[1]) else True)
        )

    def _row_inside(self, threads: Threads, corner: Corner, piece: Piece) -> Where:
        return threads.within(corner.row + piece.down, self.image[1]) if any(self.window.padding[0]) else True

    def signed(self, words: list[Word]) -> list[Word]:
        """Return int8 values as they are, and uint8 values less 128."""
        return [word ^ SIGN_BITS for word in words] if self.dtype == dtypes.UINT8 else words

    def load(self, threads: Threads, x: Buffer, corner: Corner, piece: Piece, fill: Word) -> list[Word]:
        """Return a window's piece as signed bytes. Bytes past the end of its segment meet weights of zero."""
        offset = self.offset(corner, piece)
        if self._is_aligned:
            return self.signed(threads.load(x + offset, self.piece, self.inside(threads, corner, piece), fill))
        words = load_unaligned(threads, x, offset, min(self.piece, self._segment))
        if self.window.is_padded:
            first = (corner.column + piece.across) * -self.image[3] - piece.start
            end = threads.select(self._row_inside(threads, corner, piece), -1, 0)
            masks = [mask & end for mask in self._masks(threads, first + self.image[2] * self.image[3])]
            if self.window.padding[1][0]:
                masks = [mask & ~before for mask, before in zip(masks, self._masks(threads, first), strict=True)]
            words = [word & mask | fill & ~mask for word, mask in zip(words, masks, strict=True)]
        if dtypes.is_float(self.dtype):
            return [word & mask for word, mask in zip(words, self._term_masks(threads, piece), strict=True)]
        return self.signed(words)

    def load_weights(self, threads: Threads, weights: Buffer, channel: Word, piece: Piece) -> list[Word]:
        """Return a piece of one channel's weights, with zeros where it has no terms."""
        offset = smaller(channel, weights.shape[0] - 1) * self.depth + piece.term
        if self._is_aligned:
            return threads.load(weights + offset, self.piece, piece.exists)
        words = load_unaligned(threads, weights, offset, min(self.piece, self._segment))
        return [word & mask for word, mask in zip(words, self._term_masks(threads, piece), strict=True)]

    def ones(self, threads: Threads, piece: Piece) -> list[Word]:
        """Return weights of 1 for a piece's terms. Their product with a window is the window's sum."""
        return [mask & _ONES for mask in self._term_masks(threads, piece)]

    def _term_masks(self, threads: Threads, piece: Piece) -> list[Word]:
        if self._is_aligned:
            return [threads.select(piece.exists, -1, 0)] * (self.piece // 4)
        return self._masks(threads, threads.select(piece.exists, self._segment - piece.start, 0))

    def _masks(self, threads: Threads, count: Word) -> list[Word]:
        """Return the words of a piece whose first `count` bytes are all ones."""
        return [_first_bytes(threads, count - start) for start in range(0, self.piece, 4)]


def load_unaligned(threads: Threads, array: Buffer, offset: Word, size: int) -> list[Word]:
    """Read `size` bytes at any offset, from the words around them. Words outside the array are not read."""
    first, words = offset & -4, []
    source = array + first
    for start in range(0, size + 3, 4):
        words += threads.load(source + start, 4, threads.within(first + start, array.nbytes))
    words.append(0)
    return [threads.funnel_shift(words[at], words[at + 1], offset * 8) for at in range(-(-size // 4))]


def _first_bytes(threads: Threads, count: Word) -> Word:
    """Return a word whose first `count` bytes are all ones. `count` may be negative, or more than four."""
    return ~(-1 << 8 * smaller(larger(count, 0), 4))


def _segment_taps(window: Window, channels: int) -> int:
    return window.size[1] if channels % 4 and window.dilation[1] == 1 else 1
