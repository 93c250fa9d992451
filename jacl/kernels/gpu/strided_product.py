"""Many small products of two integer arrays that both change from call to call, as in attention.

It reads its operands and writes its result through any strides, so no transposition runs before or after it. The
instruction that multiplies also takes the sums that the zero points need, from a row and a column of ones. 16-bit
values have no zero point, and are multiplied byte by byte.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jacl.arithmetic.rules.rescale import without_alternatives
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.kernels.call import Call
from jacl.kernels.gpu.epilogue import Epilogue
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.patches import SIGN_BITS
from jacl.kernels.gpu.registers import Buffer, Where, Word
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.gpu.tiles import multiply
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Matmul
from jacl.kernels.shares import split

_SIDE, _ONES = 32, 0x01010101
# Where a lane's sums have each of its eight consecutive columns.
_ORDER = [2 * (at % 4) + at // 4 for at in range(8)]
# Some rows' words: as int8, or else their unsigned low bytes and then their signed high bytes.
_Planes = list[list[list[Word]]]


class View(NamedTuple):
    """The shape of a stack of matrices in a buffer, and its strides in values."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Self:
        return cls(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @property
    def transposed(self) -> "View":
        return View(*((*own[:-2], own[-1], own[-2]) for own in self))

    @property
    def run(self) -> int:
        """The most values, up to 16, that are consecutive and aligned along the last axis."""
        others = (stride for length, stride in zip(self.shape[:-1], self.strides[:-1], strict=True) if length > 1)
        return math.gcd(16, self.shape[-1], *others) if self.strides[-1] == 1 else 1

    @property
    def has_words(self) -> bool:
        return max(self.run, self.transposed.run) >= 4

    def start(self, matrix: Word) -> Word:
        """Return the offset of a matrix, by its number in the stack."""
        offset: Word = 0
        for length, stride in zip(self.shape[-3::-1], self.strides[-3::-1], strict=True):
            offset, matrix = offset + matrix % length * stride, matrix // length
        return offset


@pytree
class _Offset:
    """What is added to each of an operand's values as int8: `factor * number + term`. No number stands for 0."""

    number: Any
    factor: int = static()
    term: int = static()

    def load(self, threads: Threads) -> Word:
        return 0 if self.number is None else threads.load_scalar(self.number, 4)[0] * self.factor + self.term


def strided_product(views: Sequence[View], arrays: Sequence[jax.Array], packed: Parameters) -> jax.Array:
    """Return the flat result of `a @ b.T`. `views` are those of `a`, `b` and the result. Parameters are scalars."""
    (a, b), (left, right, result) = arrays, views
    zero_point = np.zeros((), np.int32) if packed.x_zero_point is None else packed.x_zero_point
    offsets = [_Offset(zero_point, -1, 128 * (a.dtype == dtypes.UINT8)), _Offset(packed.offset, 1, 0)]
    if result.run < result.transposed.run:
        (a, b), (left, right, result), offsets = (b, a), (right, left, result.transposed), offsets[::-1]
    rules = tuple(without_alternatives([rule.without_idle_bounds() for rule in packed.epilogue]))
    dtype = packed.epilogue[-1].dtype if packed.epilogue else dtypes.INT32
    layer = Operands(None, None, None, None, rules, result.shape[-1], dtypes.INT8, dtype)
    shape = jax.ShapeDtypeStruct((math.prod(result.shape),), dtype)
    kind = WideStridedGemm if dtypes.INT16 in (a.dtype, b.dtype) else StridedGemm
    return launch(kind(left, right, result), shape, a, b, offsets, layer)


def views_of(call: Call[Matmul, Parameters]) -> tuple[View, View, View]:
    """Return the views of a product by plain weights."""
    layout, rows = call.packed.layout, math.prod(call.x.shape[:2])
    weights = View((layout.shape[0], layout.depth), layout.strides[::3])  # type: ignore[attr-defined]
    return View.of((rows, layout.depth)), weights, View.of((rows, layout.shape[0]))


def matrix_product(call: Call[Matmul, Parameters]) -> jax.Array:
    return strided_product(views_of(call), (call.x, call.packed.weights.buffer), call.packed).reshape(call.result.shape)


@dataclasses.dataclass(frozen=True)
class StridedGemm:
    """A warp computes up to 64 rows by 32 columns. Lane `4 * g + q` loads rows and columns `4 * g` to `4 * g + 3`."""

    a: View
    b: View
    result: View

    @property
    def _height(self) -> int:
        return _SIDE if -self.result.shape[-2] % (2 * _SIDE) >= _SIDE else 2 * _SIDE

    @property
    def _tiles(self) -> tuple[int, int, int]:
        *stack, rows, columns = self.result.shape
        return math.prod(stack), -(-rows // self._height), -(-columns // _SIDE)

    @property
    def _piece(self) -> int:
        """The terms that a lane takes in a step."""
        return 8 if -self.a.shape[-1] % 64 >= 32 else 16

    @property
    def _steps(self) -> int:
        return -(-self.a.shape[-1] // (4 * self._piece))

    @property
    def grid(self) -> Grid:
        return Grid.of(WARP * math.prod(self._tiles))

    def emit(self, threads: Threads, y: Buffer, a: Buffer, b: Buffer, offsets: Sequence[Any], layer: Operands) -> None:
        (count, down, across), warp, lane = self._tiles, threads.index() // WARP, threads.thread % WARP
        matrix = smaller(warp // (down * across), count - 1)
        row, column = warp // across % down * self._height + lane // 4 * 4, warp % across * _SIDE

        def load(step: Word) -> list[_Planes]:
            term = (step * 4 + lane % 4) * self._piece
            parts = [self._load(threads, a, self.a, matrix, row + at, term) for at in range(0, self._height, _SIDE)]
            rows = [[own for part in plane for own in part] for plane in zip(*parts, strict=True)]
            return [rows, self._load(threads, b, self.b, matrix, column + lane // 4 * 4, term)]

        by_row, epilogue = self._totals(threads, load, offsets), Epilogue(threads, layer, 0, 1)
        for at, totals in enumerate(by_row):
            words = threads.pack([epilogue.value(0, total) for total in totals], layer.dtype)
            own_row = row + (at // 4 * _SIDE + at % 4)
            exists = (warp < count * down * across) & threads.within(own_row, self.result.shape[-2])
            start = self.result.start(matrix) + own_row * self.result.strides[-2]
            self._store(threads, y, start, column + lane % 4 * 8, words, exists)

    def _totals(
        self, threads: Threads, load: Callable[[Word], list[_Planes]], offsets: Sequence[Any]
    ) -> list[list[Any]]:
        """Return the sums of eight columns in each of a lane's rows. `load` gives both operands for a step."""
        ones: list[Word] = [_ONES] * (self._piece // 4)

        def add_step(step: Word, sums: list[Word]) -> list[Word]:
            (rows,), (columns,) = load(step)
            return multiply(threads, [*rows, ones, ones], [*columns, ones], sums)

        count = self._height // 8 + 2
        *rows, _, column_sums = split(threads.loop(self._steps, add_step, [0] * (10 * count)), count)
        a_offset, b_offset = (own.load(threads) for own in offsets)
        by_column = {at: (column_sums[at] + b_offset * self.a.shape[-1]) * a_offset for at in _ORDER}
        return [[sums[at] + sums[-1] * b_offset + by_column[at] for at in _ORDER] for sums in rows]

    def _load(self, threads: Threads, x: Buffer, view: View, matrix: Word, first: Word, term: Word) -> _Planes:
        """Return a piece of each of four rows. Terms past the last are zero, and later rows repeat others."""
        (rows, depth), (row_step, term_step), size = view.shape[-2:], view.strides[-2:], x.dtype.itemsize
        start, flip = view.start(matrix), SIGN_BITS * (x.dtype == dtypes.UINT8)

        def planes(position: Word, count: int, step: int) -> list[list[Word]]:
            """Load `count` values for every `step` terms of the piece."""
            source, words = x + position * size, list[Word]()
            for at in range(0, self._piece, step):
                exists = depth % (4 * self._piece) == 0 or threads.within(term + at, depth)
                words += [
                    word ^ flip for word in threads.load(source + at * term_step * size, count * size, exists, flip)
                ]
            return [words] if size == 1 else threads.low_and_high_bytes(words)

        if view.run >= 4:
            count = min(view.run, self._piece)
            by_row = [planes(start + term + smaller(first + at, rows - 1) * row_step, count, count) for at in range(4)]
            return [list(plane) for plane in zip(*by_row, strict=True)]
        return [_by_row(threads, plane) for plane in planes(start + smaller(first, rows - 4) + term * term_step, 4, 1)]

    def _store(self, threads: Threads, y: Buffer, start: Word, column: Word, words: list[Word], where: Where) -> None:
        """Store eight columns of a row."""
        size, step = y.dtype.itemsize, self.result.strides[-1]
        count, target = min(self.result.run, 8, 16 // size), y + (start + column * step) * size
        for at in range(0, 8, count):
            first, shift = divmod(at * size, 4)
            own = words[first : first + count * size // 4] or [words[first] >> 8 * shift]
            exists = where & threads.within(column + at, self.result.shape[-1])
            threads.store(target + at * step * size, own, count * size, exists)


@dataclasses.dataclass(frozen=True)
class WideStridedGemm(StridedGemm):
    """One operand or both are int16. Products of bytes that have the same weight share their sums."""

    _height, _piece = _SIDE, 8

    def _totals(
        self, threads: Threads, load: Callable[[Word], list[_Planes]], offsets: Sequence[Any]
    ) -> list[list[Any]]:
        def add_step(step: Word, words: list[Word]) -> list[Word]:
            sums, (a, b) = split(words, 3), load(step)
            for i, j in itertools.product(range(len(a)), range(len(b))):
                kinds = (dtypes.INT8 if is_last else dtypes.UINT8 for is_last in (i + 1 == len(a), j + 1 == len(b)))
                sums[i + j] = multiply(threads, a[i], b[j], sums[i + j], *kinds)
            return [word for own in sums for word in own]

        words = threads.loop(self._steps, add_step, [threads.constant(0, np.int32)] * 96)
        low, middle, high = split([word.astype(np.int64) for word in words], 3)
        totals = [first + (second << 8) + (third << 16) for first, second, third in zip(low, middle, high, strict=True)]
        return [[sums[at] for at in _ORDER] for sums in split(totals, 4)]


def _by_row(threads: Threads, by_term: Sequence[Word]) -> list[list[Word]]:
    """Return the words of four rows, given a word with a byte of each row for each term."""
    squares = (_transposed(threads, four) for four in split(by_term, len(by_term) // 4))
    return [list(words) for words in zip(*squares, strict=True)]


def _transposed(threads: Threads, words: Sequence[Word]) -> list[Word]:
    """Transpose four words of four bytes."""
    pairs = [[threads.permute(words[at], words[at + 1], selector) for at in (0, 2)] for selector in (0x5140, 0x7362)]
    return [threads.permute(low, high, selector) for low, high in pairs for selector in (0x5410, 0x7632)]
