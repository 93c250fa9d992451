"""The product of records of int8 values by int4 or int8 weights that have float scales.

The sums of each record are exact integers, which are then scaled and added in float32. Lanes run along the outputs, so
a row streams through the weights as they lie in their panels, and further rows share the work of unpacking them.
"""

from typing import Any, NamedTuple

import numpy as np

from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.core.pytree import pytree
from jacl.core.window import Window
from jacl.kernels.blocks import DEPTH_STEP, PANEL, BlockPanels
from jacl.kernels.cpu.instruction_sets.base import InstructionSet, Product
from jacl.kernels.cpu.lanes import fold_spans, load_lanes
from jacl.kernels.cpu.panels import Panels
from jacl.kernels.cpu.routines.block_records import RECORD_BYTES, SCALE_OFFSET, START_OFFSET, Records
from jacl.kernels.cpu.routines.dense import Block, Dense, Factors, Work
from jacl.kernels.cpu.routines.dynamic_range import SAMPLE_BYTES
from jacl.kernels.cpu.routines.epilogues import Epilogue
from jacl.kernels.cpu.routines.geometry import Geometry
from jacl.kernels.cpu.routines.routine import Array, Step
from jacl.kernels.cpu.shuffles import transpose_square
from jacl.kernels.cpu.vectors import Index, Pointer, Vector
from jacl.kernels.layouts import Weights
from jacl.kernels.shares import even_share, split

_WORD_BYTES = 4 * PANEL
_AHEAD = 8192  # The bytes by which the weights are prefetched.


class BlockWeights(NamedTuple):
    """The arrays of a matrix, or of a stack with the index of a `layer`. `totals` are each output's sum, if known."""

    values: Array
    scales: Array
    layer: Array | None = None
    totals: Array | None = None


@pytree
class RowScaling:
    """Applies the scale and the zero point of a row that was quantized as a whole."""

    record_bytes = SAMPLE_BYTES
    is_shared = False

    def __call__(self, sums: Vector, record: Pointer, group: Index, weight_sums: Vector | None) -> Vector:
        assert weight_sums is not None
        zero_point = (record + 8).load(np.int32).astype(np.float32)
        return weight_sums.view(np.float32).multiply_add(-zero_point, sums) * (record + 4).load(np.float32)


def records_for(isa: InstructionSet, layout: BlockPanels, rows: int, is_plain: bool) -> Records:
    """A word of int4 weights is multiplied as its bytes' lower halves, and then as their upper halves."""
    fields = np.arange(DEPTH_STEP) if is_plain else layout.order
    order = fields if layout.bits == 8 else fields.reshape(-1, 4, 2).swapaxes(1, 2).ravel()
    return Records(rows, layout.depth, tuple(order.tolist()), 0 if _reads_signed(isa, layout) else layout.bias)


def _reads_signed(isa: InstructionSet, layout: BlockPanels) -> bool:
    return layout.bits == 8 and isa.byte_product is not None and isa.byte_product.values == dtypes.INT8


class BlockProduct(Dense):
    """Its weights are in the panels of `layout`. Its first input is `records`."""

    _prefetches = False

    def __init__(
        self, isa: InstructionSet, layout: BlockPanels, records: Records, weights: BlockWeights, epilogue: Epilogue
    ) -> None:
        self.layout, self.records, self.scale_dtype = layout, records, np.dtype(weights.scales.dtype)
        geometry = Geometry(Window(output=(records.rows, 1)), (1, records.rows, 1, records.row_bytes), layout.outputs)
        panels = Panels(layout.shape, 1, geometry.runs, isa.lanes, 4, dtypes.INT8, dtypes.INT8)
        factors = Factors(Weights((weights, records.of_ones()), layout), panels)
        super().__init__(isa, Product("records", dtypes.INT8, dtypes.INT8, 4), geometry, factors, epilogue)
        self.overread = 0

    def _goes_by_channels(self) -> bool:
        return True

    def _choose_tile(self) -> tuple[int, int]:
        """Each sum takes two registers. A single row reads one panel at a time, which memory serves fastest."""
        isa, rows, least = self.isa, self.records.rows, PANEL // self.isa.lanes
        sums = 12 if isa.registers > 16 else 8
        vectors = least if rows == 1 else sums // 3
        return even_share(rows, sums // vectors), min(vectors, least * self.layout.panels)

    def _tile_cost(self, pixels: int, vectors: int) -> float:
        """Memory limits a few rows, at about a byte for each instruction."""
        per_record = max(11 * pixels + 12, 4 * self.layout.bits * self.isa.lanes)
        return vectors * (self.records.row_bytes // RECORD_BYTES * per_record + pixels * self.epilogue.cost)

    def _weights(self, step: Step, block: Block) -> Pointer:
        return self._first_panel(step, block, step.constants.weights[0].values, self.layout.panel_bytes)

    def _scales(self, work: Work) -> Pointer:
        return self._first_panel(work.step, work.block, work.step.constants.weights[0].scales, self._scale_bytes)

    @property
    def _scale_bytes(self) -> int:
        return self.layout.blocks * PANEL * self.scale_dtype.itemsize

    def _first_panel(self, step: Step, block: Block, array: Any, panel_bytes: int) -> Pointer:
        layer = step.constants.weights[0].layer
        earlier = 0 if layer is None else layer.pointer.load(np.int32).astype(np.int64) * self.layout.panels
        return array.pointer + (earlier + block.channel // PANEL) * panel_bytes

    def _start_sums(self, work: Work) -> None:
        """A row's zero point needs each output's sum of weights. A row of ones gives those that are not known."""
        weights, ones = work.step.constants.weights
        if self.epilogue.correction is None:
            return
        if weights.totals is None:
            (totals,) = self._sums(work, ones.pointer, 1, record_step=0)
        else:
            totals = load_lanes(
                self.isa, weights.totals.pointer + 4 * work.block.channel, dtypes.FLOAT32, work.block.channels
            )
        for vector, total in enumerate(totals):
            (work.sums + (2 * vector + 1) * self.isa.vector_bytes).store(total)

    def _multiply(self, work: Work, window: Pointer, pixels: int, prefetch: object = None) -> list[list[Vector]]:
        return self._sums(work, window, pixels, RECORD_BYTES)

    def _sums(self, work: Work, first: Pointer, rows: int, record_step: int) -> list[list[Vector]]:
        function, layout, scales = first.function, self.layout, self._scales(work)
        count, per_block = self.records.row_bytes // RECORD_BYTES, layout.block // DEPTH_STEP

        def scales_of(block: Index) -> list[Vector]:
            starts = self._starts(work, scales, self._scale_bytes, self.scale_dtype.itemsize)
            own = block * (PANEL * self.scale_dtype.itemsize)
            return [load_lanes(self.isa, start + own, self.scale_dtype, self.isa.lanes)[0] for start in starts]

        def add(at: Index, totals: list[Vector]) -> list[Vector]:
            records = [first + at * record_step + row * self.records.row_bytes for row in range(rows)]
            sums = self._integer_sums(work, records, at)
            if layout.blocks > 1:
                (scales + (_quotient(at, per_block) * (PANEL * self.scale_dtype.itemsize) + _AHEAD // 8)).prefetch()
            columns = scales_of(_quotient(at, per_block)) if layout.blocks > 1 else [None] * work.block.panels
            by_row = [(record + SCALE_OFFSET).load(np.float32).broadcast(self.isa.lanes) for record in records]
            factors = [row if column is None else row * column for row in by_row for column in columns]
            triples = zip(sums, factors, totals, strict=True)
            return [own.astype(np.float32).multiply_add(factor, total) for own, factor, total in triples]

        zeros = [function.constant(0, np.float32, self.isa.lanes)] * (rows * work.block.panels)
        totals = split(function.fold(0, count, add, zeros), rows)
        if layout.blocks > 1:
            return totals
        return [[total * scale for total, scale in zip(row, scales_of(0), strict=True)] for row in totals]

    def _prefetch(self, work: Work, word: Index) -> None:
        """Ask for a word's share of later panels, in the order in which they lie."""
        panels = -(-work.block.channels // PANEL)
        ahead = max(_AHEAD, (panels > 1) * panels * self.layout.panel_bytes)
        for line in range(panels):
            (work.weights + (word * (panels * _WORD_BYTES) + (ahead + line * _WORD_BYTES))).prefetch()

    def _starts(self, work: Work, first: Pointer, panel_bytes: int, size: int) -> list[Pointer]:
        """Return where each of a block's registers starts, in panels that hold `size` bytes of each output in turn."""
        places = (divmod(vector * self.isa.lanes, PANEL) for vector in range(work.block.panels))
        return [first + (panel * panel_bytes + place * size) for panel, place in places]

    def _integer_sums(self, work: Work, records: list[Pointer], at: Index) -> list[Vector]:
        """Return the sums of one record of each row, row by row."""
        isa, words = self.isa, self.layout.bits
        starts = [
            start + at * (words * _WORD_BYTES) for start in self._starts(work, work.weights, self.layout.panel_bytes, 4)
        ]
        firsts = [(record + START_OFFSET).load(np.int32).broadcast(isa.lanes) for record in records]
        count = len(starts)
        sums = _ByteSums(isa, self.layout, firsts, count) if isa.byte_product else _NibbleSums(isa, firsts, count)
        for word in range(words):
            self._prefetch(work, at * words + word)
            loaded = [(start + word * _WORD_BYTES).load(np.uint8, isa.vector_bytes) for start in starts]
            for plane in range(8 // words):
                values = [_word(isa, record + 4 * (word * 8 // words + plane)) for record in records]
                sums.add(values, loaded if words == 8 else [half_of_bytes(fields, plane) for fields in loaded], words)
        return sums.result()


def _quotient(index: Index, divisor: int) -> Index:
    return index // divisor if isinstance(index, int) else (index.view(np.uint64) // divisor).view(np.int64)


def _word(isa: InstructionSet, source: Pointer) -> Vector:
    return source.load(np.int32).broadcast(isa.lanes).view(np.int8)


def half_of_bytes(fields: Vector, upper: int) -> Vector:
    return ((fields.view(np.uint32) >> 4 * upper) & 0x0F0F0F0F).view(np.uint8)


class _ByteSums:
    """A record's sums, by an instruction that multiplies bytes."""

    def __init__(self, isa: InstructionSet, layout: BlockPanels, firsts: list[Vector], vectors: int) -> None:
        self.isa, self.flips = isa, _reads_signed(isa, layout)
        self.sums = [first for first in firsts for _ in range(vectors)]

    def add(self, values: list[Vector], weights: list[Vector], bits: int) -> None:
        product = self.isa.byte_product
        assert product is not None
        weights = [(fields ^ 0x80 if self.flips else fields).astype(product.values) for fields in weights]
        pairs = ((fields, row) for row in values for fields in weights)
        self.sums = [self.isa.multiply_add(product, total, *pair) for total, pair in zip(self.sums, pairs, strict=True)]

    def result(self) -> list[Vector]:
        return self.sums


class _NibbleSums:
    """A record's sums in int16, which holds 16 products of a byte and a nibble. A byte is two nibbles."""

    def __init__(self, isa: InstructionSet, firsts: list[Vector], vectors: int) -> None:
        self.isa, self.firsts = isa, [first for first in firsts for _ in range(vectors)]
        self.halves: dict[int, list[Vector]] = {}

    def add(self, values: list[Vector], weights: list[Vector], bits: int) -> None:
        for upper in range(bits // 4):
            nibbles = weights if bits == 4 else [half_of_bytes(fields, upper) for fields in weights]
            products = [self.isa.dot_nibble_pairs(fields, row) for row in values for fields in nibbles]
            earlier = self.halves.get(upper)
            self.halves[upper] = [a + b for a, b in zip(earlier, products, strict=True)] if earlier else products

    def result(self) -> list[Vector]:
        sums = self.firsts
        for upper, shorts in self.halves.items():
            pairs = zip(sums, shorts, strict=True)
            sums = [total + self.isa.dot_pairs(own, own.like(16**upper)) for total, own in pairs]
        return sums


class PlainBlockProduct(BlockProduct):
    """Its weights are the bytes of `[outputs, depth]`, with scales `[outputs, blocks]`. It packs each block."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.stored_dtype, self.scale_dtype = self.scale_dtype, dtypes.FLOAT32
        self.block_panels = self.vectors * self.isa.lanes // PANEL
        self.scratch_bytes = self.block_panels * (self.layout.panel_bytes + self._scale_bytes)

    def _scales(self, work: Work) -> Pointer:
        return work.step.scratch + self.block_panels * self.layout.panel_bytes

    def _weights(self, step: Step, block: Block) -> Pointer:
        layout = self.layout
        weights = step.constants.weights[0]
        flips = 0x88888888 if self.layout.bits == 4 else 0x80808080
        scales = step.scratch + self.block_panels * layout.panel_bytes
        for at in step.function.range(0, self.block_panels * PANEL, self.isa.lanes):
            outputs = [smaller(block.channel + at + lane, layout.outputs - 1) for lane in range(self.isa.lanes)]
            values = step.scratch + (at // PANEL * layout.panel_bytes + at % PANEL * 4)
            self._transpose(
                weights.values.pointer, outputs, layout.panel_bytes // _WORD_BYTES, dtypes.INT32, values, flips
            )
            target = scales + (at // PANEL * self._scale_bytes + at % PANEL * 4)
            self._transpose(weights.scales.pointer, outputs, layout.blocks, self.stored_dtype, target, 0)
        return step.scratch

    def _transpose(
        self, matrix: Pointer, outputs: list[Index], length: int, dtype: np.dtype, target: Pointer, flips: int
    ) -> None:
        """Move some rows of a matrix into a panel, as 32-bit values in which some bits are flipped."""
        rows = [matrix + output * (length * dtype.itemsize) for output in outputs]

        def move(start: Index, count: int, _: list[Vector]) -> list[Vector]:
            loaded = [load_lanes(self.isa, row + start * dtype.itemsize, dtype, count)[0] for row in rows]
            for at, column in enumerate(transpose_square(loaded)[:count]):
                (target + (start + at) * _WORD_BYTES).store(column.view(np.int32) ^ flips)
            return []

        fold_spans(matrix.function, length, self.isa.lanes, move, [])
