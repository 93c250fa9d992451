"""A bilinear resize of 8-bit images. A thread takes up to four channels down a strip of one output column."""

import dataclasses
import math
from typing import Any

import jax

from jacl.arithmetic.values import smaller
from jacl.core.batching import over_batch
from jacl.kernels import operations
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Word
from jacl.kernels.gpu.threads import Threads
from jacl.kernels.shares import even_share

_MOST_ROWS = 8


def bilinear(call: Call[operations.Bilinear, Any]) -> jax.Array:
    """Resize NHWC images."""
    problem, (_, rows, columns, blend) = call.problem, call.packed

    def run(x: jax.Array) -> jax.Array:
        shape = (len(x), *problem.result.shape[1:])
        return launch(Bilinear(shape), jax.ShapeDtypeStruct(shape, x.dtype), x, rows, columns, blend)

    return over_batch(run)(call.x)


@dataclasses.dataclass(frozen=True)
class Bilinear:
    """`shape` is that of the result."""

    shape: tuple[int, ...]

    @property
    def _piece(self) -> int:
        return math.gcd(self.shape[3], 4)

    @property
    def _rows(self) -> int:
        return even_share(self.shape[1], _MOST_ROWS)

    @property
    def _count(self) -> int:
        return self.shape[0] * -(-self.shape[1] // self._rows) * self.shape[2] * self.shape[3] // self._piece

    @property
    def grid(self) -> Grid:
        return Grid.of(self._count)

    def emit(self, threads: Threads, y: Buffer, x: Buffer, rows: Buffer, columns: Buffer, blend: Any) -> None:
        (_, height, width, channels), piece, strips = self.shape, self._piece, -(-self.shape[1] // self._rows)
        start = smaller(threads.index(), self._count - 1) * piece
        in_row, strip = start % (width * channels), start // (width * channels)
        sample, first_row, column = strip // strips, strip % strips * self._rows, in_row // channels
        image = x + (sample * math.prod(x.shape[1:]) + in_row % channels)
        sides = [_entry(threads, columns, column + side * width) * channels for side in (0, 1)]
        across, is_real = _entry(threads, blend.across, column), threads.within(threads.index(), self._count)
        (scalars,) = load_parameters(threads, dataclasses.replace(blend, down=None, across=None))
        target = y + ((sample * height + first_row) * (width * channels) + in_row)
        for step in range(self._rows):
            row = smaller(first_row + step, height - 1)
            offsets = [_entry(threads, rows, row + side * height) * math.prod(x.shape[2:]) for side in (0, 1)]
            words = [threads.load(image + (offset + side), piece)[0] for offset in offsets for side in sides]
            rule = dataclasses.replace(scalars, down=_entry(threads, blend.down, row), across=across)
            corners = zip(*(threads.unpack([word], x.dtype)[:piece] for word in words), strict=True)
            results = threads.pack([rule(*own) for own in corners], y.dtype)
            exists = threads.within(first_row + step, height)
            threads.store(target + step * width * channels, results, piece, is_real & exists)


def _entry(threads: Threads, table: Buffer, index: Word) -> Any:
    return threads.unpack(threads.load(table + index * 4, 4), table.dtype)[0]
