"""Routines that bring a convolution's input into the form that its multiply-add instruction reads.

They run a few rows ahead of the convolution, in the cache. Having the padding in memory keeps every test for an edge
out of the inner loops. Unlike im2col, they store each value once.
"""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import spans
from jacl.kernels.cpu.routines.routine import Array, Routine, Step, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector


@dataclasses.dataclass(frozen=True)
class Conversion:
    """From a stored dtype to that of a product. Between int8 and uint8, it moves the values by 128."""

    source: np.dtype
    target: np.dtype

    @property
    def shift(self) -> int:
        """What it adds to each value."""
        return {(dtypes.INT8, dtypes.UINT8): 128, (dtypes.UINT8, dtypes.INT8): -128}.get((self.source, self.target), 0)

    def __call__(self, values: Vector) -> Vector:
        return (values ^ 0x80 if self.shift else values).astype(self.target)


class Convert(Routine):
    """Converts an array that needs no padding. A row is one value."""

    def __init__(self, isa: InstructionSet, size: int, conversion: Conversion) -> None:
        self.isa, self.conversion = isa, conversion
        self.rows, self.row_bytes = size, conversion.target.itemsize
        self.tile_rows = min(size, 2 * isa.vector_bytes // self.row_bytes)
        self.row_cost = 6 / self.tile_rows

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(range(start, stop), self.conversion.source.itemsize)]

    def emit(self, step: Step) -> None:
        source = self.conversion.source
        for at in step.function.tiles(step.start, step.stop, self.tile_rows):
            values = (step.inputs[0] + at * source.itemsize).load(source, self.tile_rows)
            (step.output + at * self.row_bytes).store(self.conversion(values))


class PadImage(Routine):
    """Converts NHWC images, and pads them as far as a window reaches. `fill` is an int32 with a padded cell's bits.

    With several `phases`, each row holds its columns 0, `phases`, `2 * phases` and so on first, then those from 1 on,
    and so forth. A tap of a window with that stride then reads consecutive pixels.
    """

    def __init__(
        self,
        isa: InstructionSet,
        shape: tuple[int, ...],
        window: Window,
        conversion: Conversion,
        fill: Array,
        phases: int = 1,
    ) -> None:
        self.isa, self.conversion, self.phases, self.constants = isa, conversion, phases, fill
        images, self.height, self.width, self.channels = shape
        self.top, self.left = window.padding[0][0], window.padding[1][0]
        self.image_rows, padded_width = padded_size(window)
        self.rows = images * self.image_rows
        self.columns = -(-padded_width // phases)
        self.pixel_bytes = self.channels * conversion.target.itemsize
        self.row_bytes = phases * self.columns * self.pixel_bytes
        self.row_cost = 20 + 4 * self.row_bytes / isa.vector_bytes + (4 * padded_width if phases > 1 else 0)

    @property
    def _source_pixel_bytes(self) -> int:
        return self.channels * self.conversion.source.itemsize

    def reads(self, start: int, stop: int) -> Sequence[range]:
        def source(row: int, past: int) -> int:
            image, own = divmod(row, self.image_rows)
            return image * self.height + min(max(own + past - self.top, 0), self.height)

        return [scaled(range(source(start, 0), source(stop - 1, 1)), self.width * self._source_pixel_bytes)]

    def emit(self, step: Step) -> None:
        function = step.function
        stored = step.constants.pointer.load(np.int32).astype(f"i{self.conversion.source.itemsize}")
        fill = self.conversion(stored.view(self.conversion.source))
        for row in function.range(step.start, step.stop):
            image, own = (row // self.image_rows, row % self.image_rows) if self.rows > self.image_rows else (0, row)
            target, source_row = step.output + row * self.row_bytes, function.index(own - self.top)
            is_inside = source_row.astype(np.uint64) < self.height
            with function.when(is_inside):
                source = step.inputs[0] + (source_row + image * self.height) * (self.width * self._source_pixel_bytes)
                (self._copy_row if self.phases == 1 else self._split_row)(source, target, fill)
            with function.when(~is_inside):
                self._fill(target, self.phases * self.columns, fill)

    def _copy_row(self, source: Pointer, target: Pointer, fill: Vector) -> None:
        left = min(self.left, self.columns)
        inside = min(self.width, self.columns - left)
        self._fill(target, left, fill)
        self._copy(source, target + left * self.pixel_bytes, inside)
        self._fill(target + (left + inside) * self.pixel_bytes, self.columns - left - inside, fill)

    def _split_row(self, source: Pointer, target: Pointer, fill: Vector) -> None:
        function = source.function
        for phase in function.range(0, self.phases):
            for column in function.range(0, self.columns):
                cell = target + (phase * self.columns + column) * self.pixel_bytes
                source_column = function.index(column * self.phases + phase - self.left)
                is_inside = source_column.astype(np.uint64) < self.width
                with function.when(is_inside):
                    self._copy(source + source_column * self._source_pixel_bytes, cell, 1)
                with function.when(~is_inside):
                    self._fill(cell, 1, fill)

    def _spans(self, target: Pointer, pixels: int) -> Iterator[tuple[Index, int]]:
        return spans(target.function, pixels * self.channels, self.isa.vector_bytes // self.conversion.target.itemsize)

    def _copy(self, source: Pointer, target: Pointer, pixels: int) -> None:
        for at, count in self._spans(target, pixels):
            values = (source + at * self.conversion.source.itemsize).load(self.conversion.source, count)
            (target + at * self.conversion.target.itemsize).store(self.conversion(values))

    def _fill(self, target: Pointer, pixels: int, fill: Vector) -> None:
        for at, count in self._spans(target, pixels):
            (target + at * fill.dtype.itemsize).store(fill.broadcast(count))


def padded_size(window: Window) -> tuple[int, int]:
    """Return the height and the width of the part of the padded image that the windows cover."""
    height, width = (
        (window.output[axis] - 1) * window.stride[axis] + (window.size[axis] - 1) * window.dilation[axis] + 1
        for axis in (0, 1)
    )
    return height, width
