"""Packs a caller's own weights into panels while a call runs, from whichever layout they have."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import InstructionSet, Product
from jacl.kernels.cpu.lanes import fold_spans
from jacl.kernels.cpu.panels import Panels
from jacl.kernels.cpu.routines.routine import Routine, Step
from jacl.kernels.cpu.shuffles import transpose_square
from jacl.kernels.cpu.vectors import Index, Pointer, Vector
from jacl.kernels.layouts import Plain, Weights


def as_stored(values: Vector, dtype: np.dtype) -> Vector:
    """Convert a caller's weights to a wider dtype. uint8 ones become int8 first."""
    return ((values ^ 0x80).astype(np.int8) if values.dtype == dtypes.UINT8 else values).astype(dtype)


class Packer:
    """Writes the code that fills one panel. Words move as the 32-bit lanes of registers."""

    def __init__(self, isa: InstructionSet, product: Product, source: Plain, dtype: np.dtype, panels: Panels) -> None:
        self.isa, self.product, self.source, self.dtype, self.panels = isa, product, source, dtype, panels
        self._word = np.dtype(f"u{panels.word * panels.dtype.itemsize}")

    @staticmethod
    def reads(source: Plain, panels: Panels) -> bool:
        """Tell whether it can pack from a layout: whether each word lies at even distances there."""
        _, height, width, channels = source.shape
        is_channels_first = source.order.startswith("OI") and height * width > 1
        return panels.word * panels.dtype.itemsize <= 4 and not (is_channels_first and channels % panels.word)

    @property
    def cost(self) -> float:
        """About how many instructions a panel takes."""
        return 10 * self.panels.words * self.panels.lanes / self.isa.lanes

    def emit(self, weights: Pointer, panel: Index, target: Pointer) -> None:
        """Write the panel with this number."""
        panels, function, lanes = self.panels, weights.function, self.isa.lanes
        group, own = panel // panels.group_panels, panel % panels.group_panels
        for part in function.range(0, panels.lanes, lanes):
            first = group * panels.group_outputs + own * panels.lanes + part
            last = (group + 1) * panels.group_outputs - 1
            move = self._from_columns if self.source.order.endswith("O") else self._from_rows
            move(weights, first, last, target + part * self._word.itemsize)
        if panels.has_sums:
            (target + panels.sums_offset).store(self._sums(target))

    def _position(self, row: Index, column: Index, channel: Index) -> Index:
        """Return the offset in a panel of the word that starts at a tap's channel."""
        panels, (_, height, width, channels) = self.panels, self.source.shape
        if panels.channels_outer:
            return ((channel * height + row) * width + column) * panels.word_bytes
        if panels.runs.columns < width:
            return (row * panels.run_words + (column * channels + channel) // panels.word) * panels.word_bytes
        return ((row * width + column) * panels.run_words + channel // panels.word) * panels.word_bytes

    def _runs(self, pointer: Pointer) -> Iterator[tuple[Index, Index, int]]:
        """Give the first tap and the length of each run whose terms lie evenly apart, both here and in the source."""
        _, height, width, channels = self.source.shape
        columns = width if self.panels.channels_outer else self.panels.runs.columns
        for row in pointer.function.range(0, height):
            for column in pointer.function.range(0, columns):
                yield row, column, channels * width // columns

    def _from_rows(self, weights: Pointer, first: Index, last: Index, target: Pointer) -> None:
        """Each output's weights are consecutive. Lanes past the last output repeat it, and are never stored."""
        size, word, (_, height, width, channels) = self.dtype.itemsize, self.panels.word, self.source.shape
        is_whole = self.panels.group_outputs % self.panels.lanes == 0
        outputs = [first + lane if is_whole else smaller(first + lane, last) for lane in range(self.isa.lanes)]
        rows = [weights + output * (self.source.depth * size) for output in outputs]
        if self.source.order.startswith("OI") and height * width > 1:
            taps = height * width
            for at in weights.function.range(0, channels // word):
                start = at * (word * taps * size)
                step = self._position(0, 1, 0) if width > 1 else self._position(1, 0, 0)
                load = lambda row, tap, count: self._gather_words(row + (start + tap * size), taps * size, word, count)  # noqa: E731, B023
                self._transpose(rows, load, taps, 1, target + self._position(0, 0, at * word), step)
            return
        for row, column, length in self._runs(weights):
            start = (row * width + column) * (channels * size)
            load = lambda source, at, count: self._load_words(source + (start + at * size), count)  # noqa: E731, B023
            self._transpose(
                rows, load, length, word, target + self._position(row, column, 0), self._position(0, 0, word)
            )

    def _transpose(
        self,
        rows: Sequence[Pointer],
        load: Callable[[Pointer, Index, int], Vector],
        length: int,
        per_word: int,
        target: Pointer,
        step: Index,
    ) -> None:
        """Move `length` items of each row, `per_word` to a word, to words that lie `step` bytes apart."""

        def move(start: Index, count: int, _: list[Vector]) -> list[Vector]:
            columns = transpose_square([load(row, start, count) for row in rows])
            for at, column in enumerate(columns[: -(-count // per_word)]):
                (target + (start // per_word + at) * step).store(column.astype(self._word))
            return []

        fold_spans(target.function, length, self.isa.lanes * per_word, move, [])

    def _converted(self, source: Pointer, count: int, lanes: int) -> Vector:
        values = as_stored(source.load_first(self.dtype, count, lanes), self.panels.dtype)
        values = values.part(0, count).part(0, lanes) if self.dtype == dtypes.UINT8 else values
        return values << self.panels.left_shift if self.panels.left_shift else values

    def _load_words(self, source: Pointer, count: int) -> Vector:
        return self._converted(source, count, self.isa.lanes * self.panels.word).view(self._word).astype(np.uint32)

    def _gather_words(self, source: Pointer, stride: int, terms: int, count: int) -> Vector:
        """Return `count` words that start at consecutive values, and whose `terms` lie `stride` bytes apart."""
        size, words = self.panels.dtype.itemsize, source.function.constant(0, np.uint32, self.isa.lanes)
        for term in range(terms):
            values = self._converted(source + term * stride, count, self.isa.lanes).view(f"u{size}").astype(np.uint32)
            words = words | values << 8 * size * term if term else values
        return words

    def _from_columns(self, weights: Pointer, first: Index, last: Index, target: Pointer) -> None:
        """The outputs are consecutive. A last panel that is not full has code of its own, which reads less."""
        function, rest = weights.function, self.panels.group_outputs % self.isa.lanes
        left = function.index(last - first + 1)
        for count, condition in ((self.isa.lanes, left >= self.isa.lanes), (rest, left.equals(rest))):
            if 0 < count <= self.panels.group_outputs:
                with function.when(condition):
                    self._move_columns(weights + first * self.dtype.itemsize, count, target)

    def _move_columns(self, source: Pointer, count: int, target: Pointer) -> None:
        (outputs, _, width, channels), word = self.source.shape, self.panels.word
        stride, step = outputs * self.dtype.itemsize, self._position(0, 0, word)
        for row, column, length in self._runs(source):
            run, start = source + (row * width + column) * (channels * stride), target + self._position(row, column, 0)

            def move(
                at: Index, terms: int, _: list[Vector], run: Pointer = run, start: Pointer = start
            ) -> list[Vector]:
                words = self._gather_words(run + at * stride, stride, terms, count)
                (start + at // word * step).store(words.astype(self._word))
                return []

            fold_spans(source.function, length, word, move, [])

    def _sums(self, panel: Pointer) -> Vector:
        panels, function, product = self.panels, panel.function, self.product
        ones = function.constant(1, product.values, panels.lanes * panels.word)

        def add(start: Index, count: int, sums: list[Vector]) -> list[Vector]:
            words = [(panel + (start + at) * panels.word_bytes).load(panels.dtype, ones.lanes) for at in range(count)]
            pairs = zip(sums, words, strict=False)
            added = [self.isa.multiply_add(product, total, ones, word.astype(product.weights)) for total, word in pairs]
            return added + sums[count:]

        first, second, third, fourth = fold_spans(
            function, panels.words, 4, add, [function.constant(0, np.int32, panels.lanes)] * 4
        )
        return (first + second) + (third + fourth)


class PackWeights(Routine):
    """Packs all the panels at the start of a call. A row is one panel."""

    def __init__(self, packer: Packer, weights: Weights) -> None:
        self.isa, self.packer, self.constants, panels = packer.isa, packer, weights.buffer, packer.panels
        self.rows, self.row_bytes, self.row_cost = panels.groups * panels.group_panels, panels.panel_bytes, packer.cost

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return []

    def emit(self, step: Step) -> None:
        for panel in step.function.range(step.start, step.stop):
            self.packer.emit(step.constants.pointer, panel, step.output + panel * self.row_bytes)
