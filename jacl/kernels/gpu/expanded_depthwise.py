"""A shallow convolution and the 3x3 depthwise layer after it, as one kernel. The image between them stays in registers.

That image is the largest array of an inverted residual block, and of a MobileNet's stem.

A warp takes 32 channels and 16 columns of it, and walks down the rows. The first layer runs on tensor cores with the
weights as the left operand, so that lane `4 * g + q` gets the channels from `4 * g` and the columns from `4 * q`, four
of each. One channel's four columns make a word, and `dp4a` takes a row of three taps from it at once. The two columns
that a lane lacks come from the next lane, so a warp finishes 14 columns, or 7 at stride 2.
"""

import dataclasses
import math
from collections.abc import Sequence

import jax
import numpy as np

from jacl.arithmetic.values import larger, smaller
from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import Epilogue, padding_word
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import Patches
from jacl.kernels.gpu.registers import Buffer, Where, Word
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.gpu.tiles import multiply
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.shares import even_share, split

# The first layer's weights stay in registers: one for every four terms of its sums.
MOST_DEPTH = 160
_TAPS = 3
_CHANNELS = 32
# The columns from one warp's first to the next one's.
_ADVANCE = 14
_ENOUGH_WARPS = 1400
_MOST_ROWS = 28


def expanded_depthwise(calls: Sequence[Call[Convolution, Parameters]], inputs: Sequence[jax.Array]) -> jax.Array:
    """Compute an ungrouped 8-bit layer and then a depthwise one. Later `inputs` are for the second one's epilogue."""
    (x, *operands), (first, second) = inputs, (call.problem for call in calls)
    layers = [Operands.of(call.problem, call.packed) for call in calls]
    patches = Patches.over(first.window, x.shape, x.dtype)
    result = jax.ShapeDtypeStruct((x.shape[0], *second.window.output, layers[1].channels), layers[1].dtype)
    kernel = ExpandedDepthwise.choose(patches, second.window, layers[1].channels)
    kernel = dataclasses.replace(kernel, most_registers=_most_registers(kernel.patches, *layers))
    return launch(kernel, result, x, *layers, operands)


def _most_registers(patches: Patches, first: Operands, second: Operands) -> int | None:
    """Return the limit that fits four or three warps to a scheduler, if the parameters leave enough room under it."""
    weight_words = patches.steps * patches.piece
    if weight_words > 16 or not (first.is_merged and second.is_merged):
        return None
    return 128 if weight_words <= 12 and second.fit_int8 else 168


def suits(window: Window) -> bool:
    """Return whether the kernel has this window for its depthwise layer."""
    return window.size == (_TAPS, _TAPS) and window.dilation == (1, 1) and window.stride in ((1, 1), (2, 2))


@dataclasses.dataclass(frozen=True)
class ExpandedDepthwise:
    """`patches` belongs to the first layer, and `window` to the second. A block is one warp, for `rows` output rows.

    Narrow images would leave lanes idle, so `abreast` of them, one or all, lie side by side with their padding.
    """

    patches: Patches
    window: Window
    channels: int
    rows: int
    abreast: int
    most_registers: int | None = None

    @classmethod
    def choose(cls, patches: Patches, window: Window, channels: int) -> "ExpandedDepthwise":
        """Pick the layout with fewer warps. Then cut the rows, which repeats work, until the warps fill a GPU."""
        if patches.image[3] % 16 == 0 and 4 * patches.depth <= 3 * patches.steps * patches.step_pieces * patches.piece:
            # A quarter of the registers for the weights would hold zeros.
            patches = dataclasses.replace(patches, piece=min(patches.piece, 8))
        height = window.output[0]
        layouts = [cls(patches, window, channels, height, abreast) for abreast in (1, patches.image[0])]
        whole = min(layouts, key=lambda layout: layout.warps)
        rows = min(max(height * whole.warps // _ENOUGH_WARPS, 1), _MOST_ROWS)
        return dataclasses.replace(whole, rows=even_share(height, rows))

    @property
    def stride(self) -> int:
        return self.window.stride[0]

    @property
    def pitch(self) -> int:
        """The input columns from one image to the next. The padding after one is also that before the next."""
        before, after = self.window.padding[1]
        columns = max(self.patches.window.output[1] + max(before, after), self.window.output[1] * self.stride)
        return -(-columns // self.stride) * self.stride

    @property
    def counts(self) -> tuple[int, int, int, int]:
        """The number of warps along the batch, the rows, the columns and the channels."""
        columns = (self.abreast - 1) * self.pitch + self.window.output[1] * self.stride
        strips, groups = -(-self.window.output[0] // self.rows), -(-self.channels // _CHANNELS)
        return self.patches.image[0] // self.abreast, strips, -(-columns // _ADVANCE), groups

    @property
    def warps(self) -> int:
        return math.prod(self.counts)

    @property
    def grid(self) -> Grid:
        return Grid(self.warps, WARP, self.most_registers)

    def emit(
        self, threads: Threads, y: Buffer, x: Buffer, first: Operands, second: Operands, operands: Sequence[Buffer]
    ) -> None:
        place = _Place(self, threads)
        expansion = _Expansion(self, threads, place, x, first, padding_word(threads, second))
        taps = _Taps(threads, second, place.channel, first.dtype, self.stride)
        epilogue = Epilogue(threads, second, place.channel, 4)
        first_offset, outputs = place.outputs(taps.columns)
        (height, width), stride, lead = self.window.output, self.stride, _TAPS - self.stride
        top = place.row * stride - self.window.padding[0][0]

        def load(step: Word) -> list[Word]:
            return [word for row in range(stride) for word in expansion.load(top + lead + step * stride + row)]

        def add_output_row(step: Word, carry: list[Word]) -> list[Word]:
            """The carry holds the sums that earlier rows began, and this step's inputs, which were loaded early."""
            begun, loaded, upcoming = split(carry[:sum_count], lead), split(carry[sum_count:], stride), load(step + 1)
            rows = [expansion.compute(top + lead + step * stride + at, words) for at, words in enumerate(loaded)]
            if stride == 1:
                sums, begun = taps.add(2, rows[0], begun[0]), [taps.add(1, rows[0], begun[1]), taps.add(0, rows[0])]
            else:
                sums, begun = taps.add(2, rows[1], taps.add(1, rows[0], begun[0])), [taps.add(0, rows[1])]
            row_exists = height % self.rows == 0 or threads.within(place.row + step, height)
            target, *sources = (array + (step * (width * self.channels) + first_offset) for array in (y, *operands))
            for (distance, exists), totals in zip(outputs, split(sums, len(outputs)), strict=True):
                where = exists & row_exists
                words = (threads.load(source + distance, 4, where) for source in sources)
                others = [threads.unpack(word, operand.dtype) for word, operand in zip(words, operands, strict=True)]
                threads.store(target + distance, epilogue.words(totals, 0, others), 4, where)
            return [word for words in (*begun, upcoming) for word in words]

        first_inputs, next_inputs = [expansion.load(top + row) for row in range(lead)], load(0)
        rows = [expansion.compute(top + row, words) for row, words in enumerate(first_inputs)]
        begun = taps.add(0, rows[0])
        if stride == 1:
            begun = taps.add(1, rows[1], begun) + taps.add(0, rows[1])
        sum_count = len(begun)
        threads.loop(self.rows, add_output_row, begun + next_inputs)


class _Place:
    """A lane's share of the work. Columns are counted from the warp's first, in the image between the layers."""

    def __init__(self, kernel: ExpandedDepthwise, threads: Threads) -> None:
        self._kernel, self._threads = kernel, threads
        _, strips, tiles, groups = kernel.counts
        warp, lane = threads.block, threads.thread
        self.group, self.quarter = lane // 4, lane % 4
        self.channel = warp % groups * _CHANNELS + self.group * 4
        self.row = warp // (groups * tiles) % strips * kernel.rows
        self._first_column = warp // groups % tiles * _ADVANCE
        self._first_sample = warp // (groups * tiles * strips)

    def _locate(self, column: Word) -> tuple[Word, Word]:
        """Return a column's sample, and its place in that sample's padded row."""
        column += self._first_column
        if self._kernel.abreast == 1:
            return self._first_sample, column
        return column // self._kernel.pitch, column % self._kernel.pitch

    def input(self, column: Word) -> tuple[Word, Word, Where]:
        """Return a column's sample, its number in that image, and whether it exists."""
        (sample, padded), patches, within = self._locate(column), self._kernel.patches, self._threads.within
        own = padded - self._kernel.window.padding[1][0]
        return sample, own, within(sample, patches.image[0]) & within(own, patches.window.output[1])

    def outputs(self, columns: Sequence[int]) -> tuple[Word, list[tuple[Word, Where]]]:
        """Locate the first row's outputs whose windows start at some of this lane's four columns.

        Return the byte offset of the first, and for each its distance from that and whether it exists.
        """
        kernel, within, (height, width) = self._kernel, self._threads.within, self._kernel.window.output
        pixels, exists = [], []
        for column in (self.quarter * 4 + own for own in columns):
            sample, padded = self._locate(column)
            pixels.append((sample * height + self.row) * width + padded // kernel.stride)
            in_image = within(sample, kernel.patches.image[0]) & within(padded, width * kernel.stride)
            exists.append(in_image & within(column, _ADVANCE) & within(self.channel, kernel.channels))
        distances = range(len(pixels)) if kernel.abreast == 1 else [0, *(pixel - pixels[0] for pixel in pixels[1:])]
        outputs = [(distance * kernel.channels, where) for distance, where in zip(distances, exists, strict=True)]
        return pixels[0] * kernel.channels + self.channel, outputs


class _Expansion:
    """Computes rows of the first layer, padded with the word `padding`."""

    def __init__(
        self, kernel: ExpandedDepthwise, threads: Threads, place: _Place, x: Buffer, layer: Operands, padding: Word
    ) -> None:
        patches, weights = kernel.patches, layer.weights
        self._threads, self._patches, self._x, self._layer, self._padding = threads, patches, x, layer, padding
        self._fill = padding_word(threads, layer)
        self._pieces = [patches.locate(threads, step, place.quarter) for step in range(patches.steps)]
        self._weights = [
            [word for piece in self._pieces for word in patches.load_weights(threads, weights, channel, piece)]
            for channel in (place.channel + step for step in range(4))
        ]
        if layer.offset is not None:
            self._weights += [[word for piece in self._pieces for word in patches.ones(threads, piece)]] * 2
        self._epilogue = Epilogue(threads, layer, place.channel, 4)
        # Lane `4 * g + q` loads column `g` of two products, and gets their columns `2 * q` and `2 * q + 1`.
        self._sources = []
        for half in (0, 2):
            sample, column, exists = place.input(place.group // 2 * 4 + place.group % 2 + half)
            self._sources.append((threads.select(exists, sample, 0), threads.select(exists, column, 0)))
        self._mask: Word = 0
        for byte in range(4):
            self._mask |= threads.select(place.input(place.quarter * 4 + byte)[2], 0xFF << 8 * byte, 0)

    def load(self, row: Word) -> list[Word]:
        """Return this lane's inputs for a row. A row of the padding reads those of the nearest row."""
        patches, threads = self._patches, self._threads
        row = smaller(larger(row, 0), patches.window.output[0] - 1)
        corners = [patches.corner(sample, row, column) for sample, column in self._sources]
        pieces = (patches.load(threads, self._x, at, piece, self._fill) for at in corners for piece in self._pieces)
        return [word for words in pieces for word in words]

    def compute(self, row: Word, inputs: Sequence[Word]) -> list[tuple[Word, Word]]:
        """Return two words for each of the lane's channels: four columns from its first, and from its third."""
        threads, count = self._threads, len(self._weights)
        sums = split(multiply(threads, self._weights, split(inputs, 2), [0] * (4 * count)), count)
        mask, words = threads.select(threads.within(row, self._patches.window.output[0]), self._mask, 0), []
        for channel in range(4):
            values = [self._epilogue.value(channel, *pair) for pair in zip(sums[channel], sums[-1], strict=True)]
            word = threads.pack(values, self._layer.dtype)[0] & mask | self._padding & ~mask
            words.append((word, threads.permute(word, threads.from_next_lane(word), 0x5432)))
        return words


class _Taps:
    """The depthwise weights of four channels, laid out for windows that start at a word's first or second byte."""

    def __init__(self, threads: Threads, layer: Operands, channel: Word, dtype: np.dtype, stride: int) -> None:
        self._threads, self._dtype, self._are_bytes = threads, dtype, layer.fit_int8
        self.columns = range(0, 4, stride)
        source = layer.weights + smaller(channel, layer.channels - 4) * 4
        self._weights: dict[tuple[int, int, int], list[Word]] = {}
        for row in range(_TAPS):
            taps = [threads.load(source + (row * _TAPS + tap) * layer.channels * 4, 16) for tap in range(_TAPS)]
            for own, weights in enumerate(zip(*taps, strict=True)):
                for start in {column % 2 for column in self.columns}:
                    self._weights[row, own, start] = self._packed([0, *weights] if start else [*weights, 0])

    def _packed(self, weights: Sequence[Word]) -> list[Word]:
        """Return four weights as one word of int8, or as two words of int16."""
        if self._are_bytes:
            return self._threads.pack(weights, dtypes.INT8)
        return [self._threads.permute(weights[at], weights[at + 1], 0x5410) for at in (0, 2)]

    def add(self, row: int, words: Sequence[tuple[Word, Word]], sums: Sequence[Word] = ()) -> list[Word]:
        """Add one row of taps to the sums of a row of outputs, which list the four channels of each column."""
        results: list[Word] = list(sums) or [0] * (4 * len(self.columns))
        for index, total in enumerate(results):
            column, channel = self.columns[index // 4], index % 4
            weights, values = self._weights[row, channel, column % 2], words[channel][column // 2]
            if self._are_bytes:
                results[index] = self._threads.dot4(weights[0], values, self._dtype, total)
            else:
                total = self._threads.dot2(weights[0], values, 0, self._dtype, total)
                results[index] = self._threads.dot2(weights[1], values, 1, self._dtype, total)
        return results
