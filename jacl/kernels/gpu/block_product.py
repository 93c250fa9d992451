"""The product of half floats by int4 or int8 weights that have float scales, on `mma`.

The weights are the larger operand of the instruction, so it takes rows eight at a time. They are unpacked in registers
to exact integers. The sums of each 32 terms, a record, are then scaled and added in float32. For more rows it is
cheaper to scale the weights, which rounds them to half floats.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.blocks import DEPTH_STEP, PANEL, BlockPanels
from jacl.kernels.gpu import support
from jacl.kernels.gpu.copier import PIECE
from jacl.kernels.gpu.epilogue import PixelSums, finish
from jacl.kernels.gpu.launch import Grid
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where, Word
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.shares import even_share

_WARP_OUTPUTS = 2 * PANEL
_RECORD_BYTES = 2 * DEPTH_STEP

AddStep = Callable[[Word, list[Any]], list[Any]]


class Kinds(NamedTuple):
    """The dtypes of a product's rows and of its scales."""

    rows: np.dtype
    scales: np.dtype


class Stack(NamedTuple):
    """A matrix's buffers, or those of a stack with the index of a `layer`."""

    values: Any
    scales: Any
    layer: Any

    def starts(self, threads: Threads) -> list[Pointer]:
        """Return the addresses of the layer's values and of its scales."""
        if self.layer is None:
            return [self.values, self.scales]
        layer = threads.load_value(self.layer, dtypes.INT32).astype(np.int64)
        sizes = ((array, array.shape[-2] * array.shape[-1] * array.dtype.itemsize) for array in self[:2])
        return [Pointer("global", array.base + layer * size, array.displacement) for array, size in sizes]


@dataclasses.dataclass(frozen=True)
class BlockProduct:
    """A block takes `height` rows. Its warps go `across` the outputs and `deep` along the depth.

    In each stage, a warp multiplies `records` records.
    """

    layout: BlockPanels
    rows: int
    scale_size: int
    height: int
    across: int
    deep: int
    records: int
    scales_weights: bool

    @classmethod
    def choose(cls, layout: BlockPanels, rows: int, scale_size: int, may_round: bool) -> "BlockProduct":
        """Pick a block by a rule measured on an H100."""
        height = even_share(rows, 64 if layout.outputs > 8192 else 32)
        warps = -(-layout.outputs // _WARP_OUTPUTS) * -(-rows // height)
        across = min(-(-warps // MULTIPROCESSORS), 8)  # One block for each multiprocessor reads the rows least often.
        deep = min({1: 8, 2: 4, 3: 4, 4: 4}.get(across, 2), 1 << (layout.padded_depth // DEPTH_STEP).bit_length() - 1)
        options = [
            cls(layout, rows, scale_size, height, across, deep, records, may_round and height > 16)
            for records in (4, 2, 1)[int(across == 1) :]
        ]
        return next((each for each in options if 3 * each._offsets[2] <= support.shared_bytes()), options[-1])

    @property
    def _width(self) -> int:
        return self.across * _WARP_OUTPUTS

    @property
    def _stage_records(self) -> int:
        return self.deep * self.records

    @property
    def _count(self) -> int:
        """The number of records in a row."""
        return self.layout.padded_depth // DEPTH_STEP

    @property
    def _steps(self) -> int:
        return -(-self._count // self._stage_records)

    @property
    def _record_weights(self) -> int:
        """The bytes of one panel's weights for a record."""
        return self.layout.panel_bytes // self._count

    @property
    def _pitch(self) -> int:
        """One more piece puts the same piece of 8 rows into 8 different banks."""
        return self._stage_records * _RECORD_BYTES + PIECE

    @property
    def _offsets(self) -> tuple[int, int, int]:
        """A stage has the weights, the scales and the rows. These are the offsets at which each ends."""
        weights = self._width // PANEL * self._stage_records * self._record_weights
        scales = weights + self._width * self._stage_records * self.scale_size
        return weights, scales, scales + self.height * self._pitch

    @property
    def _stages(self) -> int:
        return min(max(min(support.shared_bytes() // self._offsets[2], 5), 2), self._steps + 1)

    @property
    def _sums_pitch(self) -> int:
        return 4 * self._width + PIECE

    @property
    def grid(self) -> Grid:
        blocks = -(-self.rows // self.height) * -(-self.layout.outputs // self._width)
        size = max(self._stages * self._offsets[2], self.deep * self.height * self._sums_pitch)
        return Grid(blocks, WARP * self.across * self.deep, shared_bytes=size)

    def emit(
        self, threads: Threads, y: Buffer, x: Buffer, stack: Stack, layer: Operands, operands: Sequence[Buffer]
    ) -> None:
        down, shared, ahead = -(-self.rows // self.height), threads.dynamic_shared_memory(), self._stages - 1
        corner = threads.block % down * self.height, threads.block // down * self._width
        starts, kinds = stack.starts(threads), Kinds(x.dtype, stack.scales.dtype)

        def fetch(step: Word) -> None:
            self._fetch(threads, shared + step % self._stages * self._offsets[2], x, starts, corner, step)
            threads.commit_copies()

        def add_step(step: Word, totals: list[Any]) -> list[Any]:
            threads.await_copies(ahead - 1)
            threads.barrier()
            fetch(step + ahead)
            stage = shared + step % self._stages * self._offsets[2]
            return self._add_stage(threads, stage, self._own_records(threads, step), kinds, totals)

        for step in range(ahead):
            fetch(step)
        totals = self._scaled_totals(threads, shared, stack.scales.dtype, self._over_steps(threads, add_step))
        threads.barrier()
        self._share(threads, shared, totals)
        threads.barrier()
        self._finish(threads, shared, y, layer, operands, corner)

    def _over_steps(self, threads: Threads, add_step: AddStep) -> list[Any]:
        return threads.loop(self._steps, add_step, [0] * (8 * -(-self.height // 8)))

    def _own_records(self, threads: Threads, step: Word) -> Iterator[tuple[Word, Where]]:
        """Give the number in the stage of each of this warp's records, and whether it lies inside the depth."""
        is_whole, first = self._count % self._stage_records == 0, self._staggered(threads, step) * self._stage_records
        for at in range(self.records):
            record = threads.thread // WARP // self.across * self.records + at
            yield record, is_whole or first + record < self._count

    def _add_stage(
        self, threads: Threads, stage: Pointer, records: Iterator[tuple[Word, Where]], kinds: Kinds, totals: list[Any]
    ) -> list[Any]:
        for record, exists in records:
            scales = self._scales(threads, stage, record, kinds.scales, exists)
            totals = self._add_record(threads, stage, record, kinds.rows, scales, totals)
        return totals

    def _scaled_totals(self, threads: Threads, stage: Pointer, dtype: np.dtype, totals: list[Any]) -> list[Any]:
        """Apply any scales that are still due."""
        return totals

    def _staggered(self, threads: Threads, step: Word) -> Word:
        """Blocks start at different depths. They would otherwise all queue for the same lines of the rows."""
        return (threads.block + step) % self._steps

    def _pieces(self, threads: Threads, *shape: int) -> Iterator[tuple[Where, Word, Word, Word]]:
        """Share the pieces of an array of three axes among the threads. Give whether each exists, and its indices."""
        count = shape[0] * shape[1] * shape[2]
        for first in range(0, count, threads.block_threads):
            piece = threads.thread + first
            exists = first + threads.block_threads <= count or piece < count
            yield exists, piece // (shape[1] * shape[2]), piece // shape[2] % shape[1], piece % shape[2]

    def _fetch(
        self,
        threads: Threads,
        stage: Pointer,
        x: Buffer,
        starts: Sequence[Pointer],
        corner: tuple[Word, Word],
        step: Word,
    ) -> None:
        """Start to copy a step's operands. The last row, panel and record stand in for those beyond them."""
        layout, is_due, (scales_start, rows_start, _) = self.layout, threads.within(step, self._steps), self._offsets
        panels, records = self._width // PANEL, self._stage_records
        first = self._staggered(threads, step) * records

        def panel_of(panel: Word) -> Word:
            return smaller(corner[1] // PANEL + panel, layout.panels - 1)

        def start_of(record: Word) -> Word:
            """Return what to add to a record's number in the stage. All else in an address is the same in each step."""
            return smaller(first, self._count - 1 - record) if self._count % records else first

        size, per_block = self._record_weights, layout.block // DEPTH_STEP
        for exists, panel, record, piece in self._pieces(threads, panels, records, size // PIECE):
            source = starts[0] + (panel_of(panel) * layout.panel_bytes + record * size + piece * PIECE)
            target = stage + ((panel * records + record) * size + _swizzled(piece))
            threads.start_copy(target, source + start_of(record) * size, is_due & exists, through_l1=False)
        size = PANEL * self.scale_size
        for exists, record, panel, piece in self._pieces(threads, records, panels, self.scale_size):
            source = starts[1] + (panel_of(panel) * (layout.blocks * size) + piece * PIECE)
            target = stage + scales_start + ((record * panels + panel) * size + piece * PIECE)
            source += (start_of(record) + record) // per_block * size
            threads.start_copy(target, source, is_due & exists, through_l1=per_block > 1)
        for exists, row, record, piece in self._pieces(threads, self.height, records, _RECORD_BYTES // PIECE):
            offset = record * _RECORD_BYTES + piece * PIECE
            source = x + (smaller(corner[0] + row, self.rows - 1) * (self._count * _RECORD_BYTES) + offset)
            target = stage + rows_start + self._row_offset(row, record, piece)
            threads.start_copy(target, source + start_of(record) * _RECORD_BYTES, is_due & exists, through_l1=False)

    def _row_offset(self, row: Word, record: Word, piece: Word) -> Word:
        return row * self._pitch + record * _RECORD_BYTES + piece * PIECE

    def _first_output(self, threads: Threads) -> Register:
        """Return the first of this lane's four outputs, within the block."""
        return threads.thread // WARP % self.across * _WARP_OUTPUTS + threads.thread % WARP // 4 * 4

    def _scales(self, threads: Threads, stage: Pointer, record: Word, dtype: np.dtype, exists: Where) -> list[Any]:
        source = stage + self._offsets[0] + (record * self._width + self._first_output(threads)) * self.scale_size
        return threads.unpack(
            [threads.select(exists, word, 0) for word in threads.load(source, 4 * self.scale_size)], dtype
        )

    def _weights(self, threads: Threads, stage: Pointer, record: Word, dtype: np.dtype) -> list[list[Word]]:
        """Return the four pairs of terms that this lane has of each of its outputs."""
        output, pairs = self._first_output(threads), [list[Word]() for _ in range(4)]
        start = stage + (output // PANEL * self._stage_records + record) * self._record_weights
        start += _swizzled(threads.thread % 4 * 4 + output % PANEL // 4)
        for group in range(0, self._record_weights, 16 * PIECE):
            for own, word in zip(pairs, threads.load(start + group, PIECE), strict=True):
                own += [
                    _pair(threads, word >> shift, self.layout.bits, dtype) for shift in range(0, 16, self.layout.bits)
                ]
        return pairs

    def _add_record(
        self, threads: Threads, stage: Pointer, record: Word, dtype: np.dtype, scales: list[Any], totals: list[Any]
    ) -> list[Any]:
        """`totals` has four words for each eight rows and each two of the lane's outputs."""
        pairs, results = self._weights(threads, stage, record, dtype), list[Any]()
        pairs = scaled_pairs(threads, pairs, scales, dtype) if self.scales_weights else pairs
        rows = [self._rows(threads, stage, record, first) for first in range(0, self.height, 8)]
        for values, output in itertools.product(rows, (0, 2)):
            own = totals[len(results) : len(results) + 4]
            sums: list[Any] = own if self.scales_weights else [0] * 4
            for at in (0, 2):
                sums = threads.multiply_tiles(tile_of(pairs, output, at), values[at : at + 2], sums, dtype)
            factors = [scales[output + place // 2] for place in range(4)]
            results += sums if self.scales_weights else map(_add_scaled, own, sums, factors)
        return results

    def _rows(self, threads: Threads, stage: Pointer, record: Word, first: int) -> list[Word]:
        """Return this lane's words of a record of eight rows."""
        lane = threads.thread % WARP
        row = lane % 8 + first if first + 8 <= self.height else (lane % 8 + first).minimum(self.height - 1)
        return threads.load_matrices(stage + self._offsets[1] + self._row_offset(row, record, lane // 8))

    def _share(self, threads: Threads, shared: Pointer, totals: list[Any]) -> None:
        """Write each warp's sums as `[part of the depth, row, output]`."""
        row, part = threads.thread % 4 * 2, threads.thread // WARP // self.across
        target = shared + ((part * self.height + row) * self._sums_pitch + 4 * self._first_output(threads))
        for first in range(0, self.height, 8):
            for second in (0, 1):
                exists = threads.within(row + (first + second), self.height)
                threads.store(
                    target + (first + second) * self._sums_pitch, totals[first + second : first + 8 : 2], 16, exists
                )

    def _finish(
        self,
        threads: Threads,
        shared: Pointer,
        y: Buffer,
        layer: Operands,
        operands: Sequence[Buffer],
        corner: tuple[Word, Word],
    ) -> None:
        """A thread adds up the parts of four outputs, in some rows."""
        quads, pixels = self._width // 4, []
        row, output, step = threads.thread // quads, threads.thread % quads * 4, threads.block_threads // quads
        for first in range(0, self.height, step):
            exists = threads.within(row + first, self.height)
            source = shared + (row * self._sums_pitch + 4 * output) + first * self._sums_pitch
            parts = [
                threads.load(source + part * self.height * self._sums_pitch, 16, exists) for part in range(self.deep)
            ]
            floats = zip(*(threads.unpack(part, dtypes.FLOAT32) for part in parts), strict=True)
            is_stored = exists & threads.within(corner[0] + row + first, self.rows)
            pixels.append(PixelSums(first, is_stored, [sum(others, own) for own, *others in floats]))
        finish(threads, layer, y, operands, (corner[0] + row, corner[1] + output), pixels)


def scaled_pairs(threads: Threads, pairs: list[list[Word]], scales: list[Any], dtype: np.dtype) -> list[list[Word]]:
    """Multiply each output's pairs of weights by its scale, which rounds them to half floats."""
    twice = [threads.pack([scale, scale], dtype)[0] for scale in scales]
    by_output = zip(pairs, twice, strict=True)
    return [[threads.multiply_halves(pair, scale, dtype) for pair in own] for own, scale in by_output]


def tile_of(pairs: list[list[Word]], output: int, first: int) -> list[Word]:
    """Return the matrix instruction's words for two of a lane's outputs, and two of their pairs."""
    return [pairs[output + side][first + half] for half in (0, 1) for side in (0, 1)]


def _add_scaled(total: Word, sums: Register, scale: Register) -> Register:
    return sums.view(np.float32).multiply_add(scale, sums.like(total).view(np.float32))


def _swizzled(piece: Word) -> Word:
    """Return the offset of a piece of weights. The pieces that eight lanes read lie in different banks."""
    return (piece ^ (piece >> 2 & 2)) * PIECE


def _pair(threads: Threads, word: Word, bits: int, dtype: np.dtype) -> Word:
    """Return the integers in the first field of each half of a word, as two half floats.

    A field becomes the last bits of a number whose last bit is worth one. bfloat16 has only seven such bits, so there
    the top bit of a byte picks what is subtracted.
    """

    def twice(number: float) -> int:
        return int(np.asarray(number, dtype).view(np.uint16)) * 0x10001

    base = 128 if dtype == dtypes.BFLOAT16 else 1024
    excess: Word = twice(base + 2 ** (bits - 1))
    if 2**bits > base:
        excess = threads.masked_xor(word, 0x00800080, twice(2 * base))
    return threads.subtract_halves(
        threads.masked_xor(word, (min(2**bits, base) - 1) * 0x10001, twice(base)), excess, dtype
    )


@dataclasses.dataclass(frozen=True)
class Dequantize:
    """Writes a matrix as `[outputs, padded depth]` half floats. A thread takes one output's group of terms."""

    layout: BlockPanels

    @property
    def _groups(self) -> int:
        return self.layout.padded_depth // self.layout.group

    @property
    def grid(self) -> Grid:
        return Grid.of(self.layout.panels * self._groups * PANEL, 256)

    def emit(self, threads: Threads, y: Buffer, stack: Stack) -> None:
        layout, (values, scales), dtype = self.layout, stack.starts(threads), stack.scales.dtype
        place = threads.index() % PANEL
        group = threads.index() // PANEL % self._groups
        panel = threads.index() // (PANEL * self._groups)
        exists = panel * PANEL + place < layout.outputs
        block = panel * layout.blocks + group // (layout.block // layout.group)
        scale = threads.unpack(
            threads.load(scales + (block * PANEL + place) * dtype.itemsize, dtype.itemsize, exists), dtype
        )[0]
        source = values + (threads.index() // PANEL * (4 * PANEL) + place) * 4
        words: list[Any] = [threads.load(source + at * 4 * PANEL, 4, exists)[0] for at in range(4)]
        target = y + ((panel * PANEL + place) * self._groups + group) * (2 * layout.group)
        for at, shift in enumerate(range(0, 16, layout.bits)):
            fields = [word >> (shift + half) & (2**layout.bits - 1) for word in words for half in (0, 16)]
            terms = [(field - layout.bias).small_to_float32() * scale for field in fields]
            threads.store(target + at * PIECE, threads.pack(terms, y.dtype), PIECE, exists)
