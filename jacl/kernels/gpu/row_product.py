"""A few float32 rows times int4 or int8 weights that are not packed, for dynamic-range and blockwise layers.

Each block quantizes the rows into its shared memory. A lane then takes 32 terms of a few outputs at a time.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.rules.dynamic_range import Method, ScaleSums
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.blocks import DEPTH_STEP
from jacl.kernels.call import AnyCall
from jacl.kernels.epilogue import full_epilogue
from jacl.kernels.formats import Blocks
from jacl.kernels.gpu import quantizer
from jacl.kernels.gpu.epilogue import PixelSums, finish, load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.quantizer import BLOCK_THREADS, Parts
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where, Word
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.shares import even_share

BLOCK_ROWS, MOST_DEPTH = 4, 16384
MOST_PRODUCTS = 2**24  # With more rows than one block takes.
_OUTPUTS = 2
_RANGE_BYTES = BLOCK_ROWS * quantizer.SHARED_BYTES


def row_product(call: AnyCall) -> jax.Array:
    problem, packed, x = call.problem, call.packed, call.x.reshape(-1, call.x.shape[2])
    weights = packed.weights.ohwi.reshape(problem.outputs, -1)
    if weights.dtype == dtypes.INT4:
        weights = jax.lax.bitcast_convert_type(weights.reshape(problem.outputs, -1, 2), np.int8)
    layer = Operands.for_floats(full_epilogue(problem, packed), problem.outputs)
    block = problem.w.length if isinstance(problem.w, Blocks) else None
    kernel = RowProduct(len(x), x.shape[1], problem.outputs, block, problem.x.quantizer.method)
    return launch(kernel, call.result, x, weights, packed.scales, layer, call.inputs[1:])


@dataclasses.dataclass(frozen=True)
class RowProduct:
    """A scale serves a `block` of terms, or if that is None a whole sum. int4 weights come two to a byte."""

    rows: int
    depth: int
    outputs: int
    block: int | None
    method: Method

    @property
    def _lanes(self) -> int:
        """Those that share some outputs."""
        return min(1 << (self.depth // DEPTH_STEP - 1).bit_length(), WARP)

    @property
    def _height(self) -> int:
        """The rows of a block. Each takes a barrier, so a small product has one."""
        return 1 if self.rows * self._across <= 4 * MULTIPROCESSORS else even_share(self.rows, BLOCK_ROWS)

    @property
    def _across(self) -> int:
        return Grid.of(-(-self.outputs // _OUTPUTS) * self._lanes, BLOCK_THREADS).blocks

    @property
    def grid(self) -> Grid:
        blocks = -(-self.rows // self._height) * self._across
        return Grid(blocks, BLOCK_THREADS, shared_bytes=_RANGE_BYTES + self._height * self.depth)

    def emit(
        self,
        threads: Threads,
        y: Buffer,
        x: Buffer,
        weights: Buffer,
        scales: Buffer,
        layer: Operands,
        operands: Sequence[Buffer],
    ) -> None:
        shared, row = threads.dynamic_shared_memory(), threads.block // self._across * self._height
        output = (threads.thread + threads.block % self._across * BLOCK_THREADS) // self._lanes * _OUTPUTS
        row_scales, zeros = zip(
            *(self._quantize(threads, x, shared, row, at) for at in range(self._height)), strict=True
        )
        threads.barrier()
        totals, pixels = self._totals(threads, shared + _RANGE_BYTES, zeros, weights, scales, output), []
        for at, (own, scale) in enumerate(zip(totals, row_scales, strict=True)):
            sums = [threads.across_lanes(Register.__add__, total, self._lanes) for total in own]
            if self.block is None:
                rules = load_parameters(threads, ScaleSums(scales), output, _OUTPUTS)
                sums = [rule.scaled(total, scale) for rule, total in zip(rules, sums, strict=True)]
            else:
                sums = [total * scale for total in sums]
            pixels.append(PixelSums(at, threads.within(threads.thread % self._lanes, 1) & (row + at < self.rows), sums))
        finish(threads, layer, y, operands, (row, output), pixels)

    def _quantize(self, threads: Threads, x: Buffer, shared: Pointer, first: Word, at: int) -> tuple[Register, Word]:
        """Write a block's `at`-th row as int8. Return its scale, and a word with its zero point in each byte."""
        parts = Parts(self.rows, self.depth, self.depth, BLOCK_THREADS)
        runs = parts.load(threads, x, first + at)
        factor, scale, zero_point = self.method.for_range(
            *parts.range_of(threads, runs, shared + at * quantizer.SHARED_BYTES)
        )
        for (term, exists), run in zip(parts.runs(threads, 0), runs, strict=True):
            words = threads.pack([self.method(value, factor, zero_point) for value in run], dtypes.INT8)
            threads.store(shared + _RANGE_BYTES + at * self.depth + term, words, parts.run, exists)
        return scale, threads.permute(zero_point, 0, 0x0000)  # type: ignore[arg-type, return-value]

    def _totals(
        self, threads: Threads, rows: Pointer, zeros: Sequence[Word], weights: Buffer, scales: Buffer, output: Word
    ) -> list[list[Register]]:
        """Return a lane's part of the sums, for each row and output: in float32 if they are scaled block by block."""
        totals = [[threads.constant(0, np.float32 if self.block else np.int32)] * _OUTPUTS for _ in zeros]
        is_int4 = weights.shape[1] < self.depth
        for start in range(0, self.depth, self._lanes * DEPTH_STEP):
            term = (threads.thread & self._lanes - 1) * DEPTH_STEP + start
            exists, term = term < self.depth, term.minimum(self.depth - DEPTH_STEP)
            by_row = [_values(threads, rows + at * self.depth + term, is_int4) for at in range(self._height)]
            for at in range(_OUTPUTS):
                position = smaller(output + at, self.outputs - 1) * self.depth + term
                words = _weights(threads, weights + (position >> is_int4), is_int4, exists)
                scale = self.block and threads.load_value(
                    scales + position // self.block * scales.dtype.itemsize, scales.dtype
                )
                for own, values, zero in zip(totals, by_row, zeros, strict=True):
                    sums = (_dot(threads, words, values) - _dot(threads, words, [zero] * len(words))) >> 4 * is_int4
                    own[at] = sums.small_to_float32().multiply_add(scale, own[at]) if self.block else own[at] + sums
        return totals


def _weights(threads: Threads, source: Pointer, is_int4: bool, where: Where) -> list[Word]:
    """Return 32 weights as int8. Those of int4 are 16 times too large, and of each eight the even ones come first."""
    if not is_int4:
        return threads.load(source, 16, where) + threads.load(source + 16, 16, where)
    return [own & 0xF0F0F0F0 - 2**32 for word in threads.load(source, 16, where) for own in (word << 4, word)]


def _values(threads: Threads, source: Pointer, is_int4: bool) -> list[Word]:
    """Return 32 values in the order of the weights."""
    words = threads.load(source, 16) + threads.load(source + 16, 16)
    return (
        [word for pair in zip(*threads.low_and_high_bytes(words), strict=True) for word in pair] if is_int4 else words
    )


def _dot(threads: Threads, weights: Sequence[Word], values: Sequence[Word]) -> Any:
    total: Word = 0
    for pair in zip(weights, values, strict=True):
        total = threads.dot4(*pair, dtypes.INT8, total)
    return total
