"""Where the windows of a convolution lie in images whose padding is in memory."""

import dataclasses
import math
from typing import NamedTuple

from jacl.core.window import Window
from jacl.kernels.cpu.vectors import Index


class Runs(NamedTuple):
    """A window as runs of consecutive values: how many rows of runs, how many in a row, and their length."""

    rows: int
    columns: int
    length: int


@dataclasses.dataclass(frozen=True)
class Geometry:
    """A window over a batch of NHWC images of this `shape`. Distances count values.

    The result's pixels form lines, along which their windows lie `pixel_step` apart. A routine's row is a line, or a
    single pixel if the geometry is flat: if there is only one line.
    """

    window: Window
    shape: tuple[int, ...]
    outputs: int
    groups: int = 1

    @property
    def channels(self) -> int:
        return self.shape[3]

    @property
    def pixels(self) -> int:
        return self.shape[0] * math.prod(self.window.output)

    @property
    def _row_step(self) -> int:
        return self.window.stride[0] * self.shape[2] * self.channels

    @property
    def pixel_step(self) -> int:
        if self.window.output == (1, 1):
            return math.prod(self.shape[1:])
        return self._row_step if self.window.output[1] == 1 else self.window.stride[1] * self.channels

    @property
    def line(self) -> int:
        """The number of pixels in a line."""
        height, width = self.window.output
        if height > 1 and width > 1 and self._row_step != width * self.pixel_step:
            return width
        return self.pixels if height * width * self.pixel_step == math.prod(self.shape[1:]) else height * width

    @property
    def is_flat(self) -> bool:
        return self.line == self.pixels

    @property
    def row_pixels(self) -> int:
        return 1 if self.is_flat else self.line

    @property
    def rows(self) -> int:
        return self.pixels // self.row_pixels

    def row_start(self, row: Index) -> Index:
        """Return the position of a row's first window."""
        if self.is_flat or self.shape[0] == 1:
            return row * (self.pixel_step if self.is_flat else self._row_step)
        per_image = self.rows // self.shape[0]
        return row // per_image * math.prod(self.shape[1:]) + row % per_image * self._row_step

    def values_of(self, start: int, stop: int) -> range:
        """Return the values that the windows of some rows cover."""
        reach = sum((size - 1) * step for size, step in zip(self.window.size, self.run_steps, strict=True))
        last = self.row_start(stop - 1) + (self.row_pixels - 1) * self.pixel_step
        return range(self.row_start(start), last + reach + self.channels)  # type: ignore[arg-type]

    @property
    def runs(self) -> Runs:
        rows, columns = self.window.size
        if self.groups == 1 and (self.window.dilation[1] == 1 or columns == 1):
            return Runs(rows, 1, columns * self.channels)
        return Runs(rows, columns, self.channels // self.groups)

    @property
    def run_steps(self) -> tuple[int, int]:
        """The distances between the rows of runs, and between the runs in a row."""
        return self.window.dilation[0] * self.shape[2] * self.channels, self.window.dilation[1] * self.channels
