"""Depthwise convolution with a depth multiplier of 1.

`PadImage` has split the columns by their phase in the stride, so each tap reads a row as one flat array, whatever the
number of channels. A register takes a block of that array. The weights repeat along it, and are stored for each
distinct block. Neighbouring taps of a row are interleaved into the words of a dot product, which output rows share.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.arithmetic.parameters import Table, Wide, map_parameters
from jacl.arithmetic.values import smaller
from jacl.core.window import Window
from jacl.kernels.cpu.instruction_sets.base import InstructionSet, Product
from jacl.kernels.cpu.routines.epilogues import SAMPLE_BYTES, Epilogue
from jacl.kernels.cpu.routines.lane_tables import Blocks, InputRows, LaneTable, WriteTables, in_numpy
from jacl.kernels.cpu.routines.routine import STEP_BYTES, Array, Routine, Step, load_parameters, scaled
from jacl.kernels.cpu.routines.staging import PadImage
from jacl.kernels.cpu.vectors import Index, Pointer, Vector
from jacl.kernels.layouts import is_known

# Up to this many rows of a window are unrolled, and up to this many words. Larger windows loop.
_UNROLLED_ROWS, _UNROLLED_WORDS = 7, 9


class Depthwise(Routine):
    """A row is a row of the image. `source` is the routine that pads the input.

    `arrays` are the HWO weights, the bias or None, and the weights' sums if `source` shifts the values. The
    first two may be `InputRows` of the `packer`.

    If there is a `packer`, its result is this routine's last input, and holds the weights and the parameters.
    """

    def __init__(
        self,
        isa: InstructionSet,
        product: Product,
        window: Window,
        source: PadImage,
        arrays: tuple[Array, Array | None, Array | None],
        epilogue: Epilogue,
    ) -> None:
        self.isa, self.product, self.window, self.source, self.epilogue = isa, product, window, source, epilogue
        self.length = window.output[1] * source.channels
        self.register_values = isa.vector_bytes // product.values.itemsize
        self.vectors, self.block = self.register_values // isa.lanes, min(self.register_values, self.length)
        self.words = -(-window.size[1] // product.group)
        self.rows, self.row_bytes = window.output[0], self.length * epilogue.dtype.itemsize
        self.tile_rows = self._choose_tile()
        vector_cost = window.size[0] * self.words * (product.instructions + 1) + epilogue.cost
        self.row_cost = -(-self.length // self.block) * self.vectors * vector_cost
        self.overread = (self.register_values - self.block) * product.values.itemsize
        self.period = min(source.channels // math.gcd(source.channels, self.block), self.length // self.block)
        tables = self._tables(*arrays)
        self.packer = None if is_known(arrays, epilogue.parameters) else WriteTables(isa, tables)
        self.constants = self.packer.others if self.packer else in_numpy(tables), epilogue.late

    def reads(self, start: int, stop: int) -> Sequence[range]:
        stride, reach = self.window.stride[0], (self.window.size[0] - 1) * self.window.dilation[0] + 1
        values = scaled(range(start * stride, (stop - 1) * stride + reach), self.source.row_bytes)
        samples = [] if self.epilogue.correction is None else [range(SAMPLE_BYTES)]
        return [values, *samples, *([range(self.packer.row_bytes)] if self.packer else [])]

    @property
    def step_rows(self) -> int:
        row_bytes = self.row_bytes + self.window.stride[0] * self.source.row_bytes
        return max(STEP_BYTES // row_bytes, 2 * self.tile_rows)

    def _choose_tile(self) -> int:
        """Return the output rows of a tile: as many as the registers hold, if they share rows of the input."""
        most = min(self.isa.registers // 2 // self.vectors, 4 if self.vectors > 1 else 8)
        shared = max(self.window.size[0] - self.window.stride[0], 0) if self.window.dilation[0] == 1 else 0
        heights = range(1, min(most, self.rows) + 1)
        return min(heights, key=lambda height: -(-self.rows // height) * (4 * height + shared + 1))

    def _distinct_blocks(self) -> Blocks:
        """An overlapping last block is the last of them."""
        starts = [*range(0, self.period * self.block, self.block), self.length - self.block]
        starts = starts if self.length % self.block else starts[:-1]
        return Blocks(self.isa, self.source.channels, self.vectors, np.array(starts, np.int32) % self.source.channels)

    def _tables(self, weights: Array, bias: Array | None, sums: Array | None) -> tuple[LaneTable, Any, Any]:
        """Arrange the weights as `[distinct block, word, row, vector, lane, tap]`, and the rest by block and lane."""
        blocks, (rows, columns), group = self._distinct_blocks(), self.window.size, self.product.group
        taps = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
        taps = np.pad(taps, [(0, 0), (0, self.words * group - columns)], constant_values=-1)
        taps = taps.reshape(rows, self.words, group).swapaxes(0, 1).reshape(-1, group)

        def by_lane(leaf: Any) -> Any:
            if not isinstance(leaf, InputRows) and (isinstance(leaf, Table) or math.prod(leaf.shape) == 1):
                return leaf
            table = LaneTable(blocks, leaf.words if isinstance(leaf, Wide) else leaf, np.dtype(leaf.dtype))
            return Wide(table, leaf.dtype) if isinstance(leaf, Wide) else table

        if sums is not None and is_known(bias, sums):
            bias, sums = bias - np.int32(self.source.conversion.shift) * sums, None
        start, parameters = map_parameters(by_lane, ((bias, sums), self.epilogue.parameters))
        return LaneTable(blocks, weights, self.product.weights, taps), start, parameters

    def emit(self, step: Step) -> None:
        with self.epilogue.environment(step.function):
            self._emit_tiles(step)

    def _emit_tiles(self, step: Step) -> None:
        function, whole_blocks = step.function, self.length // self.block
        for row in function.tiles(step.start, step.stop, self.tile_rows):
            for block in function.range(0, -(-self.length // self.block)):
                entry = function.index(block).astype(np.uint64) % self.period
                if self.length % self.block:
                    entry = (function.index(block) < whole_blocks).select(entry, self.period)
                self._emit_tile(
                    step, row, smaller(block * self.block, self.length - self.block), entry.astype(np.int64)
                )

    def _emit_tile(self, step: Step, row: Index, start: Index, entry: Index) -> None:
        tables, late = step.constants
        weights, start_sums, parameters = self.packer.stored(step.inputs[-1], tables) if self.packer else tables
        biases = [self._first_sums(step, *self._per_channel(start_sums, entry, at)) for at in range(self.vectors)]
        corner = step.inputs[0] + row * (self.window.stride[0] * self.source.row_bytes)
        table = weights.pointer + entry * (self.words * self.window.size[0] * self._word_weights)
        sums = self._multiply(corner + start * self.product.values.itemsize, table, biases * self.tile_rows)
        for vector in range(self.vectors):
            own = self._per_channel(parameters, entry, vector)
            for at in range(vector, len(sums), self.vectors):
                total = sums[at] if own[0] is None else own[0](sums[at], step.inputs[1], 0, None)
                sums[at] = self.epilogue.finish(own, [total])
        self._store(step.output + row * self.row_bytes + start * self.epilogue.dtype.itemsize, sums, late)

    def _first_sums(self, step: Step, bias: Vector | None, weight_sums: Vector | None) -> Vector:
        first = step.function.constant(0, self.product.sums, self.isa.lanes) if bias is None else bias
        return first if weight_sums is None else first - weight_sums * self.source.conversion.shift

    def _per_channel(self, constants: Any, entry: Index, vector: int) -> Any:
        return load_parameters(self.isa, constants, (entry * self.vectors + vector) * self.isa.lanes)

    @property
    def _word_weights(self) -> int:
        """The size of the weights of one word of one row, for a block."""
        return self.register_values * self.product.group * self.product.weights.itemsize

    def _multiply(self, corner: Pointer, table: Pointer, sums: list[Vector]) -> list[Vector]:
        add_word = functools.partial(self._add_word, corner, table)
        if self.words * self.window.size[0] > _UNROLLED_WORDS:
            return corner.function.fold(0, self.words, add_word, sums)
        for word in range(self.words):
            sums = add_word(word, sums)
        return sums

    def _add_word(self, corner: Pointer, table: Pointer, word: Index, sums: list[Vector]) -> list[Vector]:
        """Add one word of taps from each row of the window."""
        height, stride, dilation = self.window.size[0], self.window.stride[0], self.window.dilation[0]
        columns = [
            smaller(word * self.product.group + tap, self.window.size[1] - 1) for tap in range(self.product.group)
        ]
        taps = [corner + self._offset(column) for column in columns]
        table += word * (height * self._word_weights)

        def add_any_row(row: Index, sums: list[Vector]) -> list[Vector]:
            for output in range(self.tile_rows):
                values = self._interleaved(taps, output * stride + row * dilation)
                self._add_products(sums, output, values, table + row * self._word_weights)
            return sums

        if height > _UNROLLED_ROWS:
            return corner.function.fold(0, height, add_any_row, sums)
        users: dict[int, list[tuple[int, int]]] = {}
        for output, row in np.ndindex(self.tile_rows, height):
            users.setdefault(output * stride + row * dilation, []).append((output, row))
        for input_row in sorted(users):
            values = self._interleaved(taps, input_row)
            for output, row in users[input_row]:
                self._add_products(sums, output, values, table + row * self._word_weights)
        return sums

    def _offset(self, column: Index) -> Index:
        """Return the position in a padded row at which a column of the window starts."""
        distance, source = column * self.window.dilation[1], self.source
        return (distance % source.phases * source.columns + distance // source.phases) * source.pixel_bytes

    def _interleaved(self, taps: Sequence[Pointer], row: Index) -> list[Vector]:
        rows = [(tap + row * self.source.row_bytes).load(self.product.values, self.register_values) for tap in taps]
        return self.isa.interleave(rows)

    def _add_products(self, sums: list[Vector], output: int, values: Sequence[Vector], weights: Pointer) -> None:
        for vector, words in enumerate(values):
            factors = (weights + vector * self._word_weights // self.vectors).load(self.product.weights, words.lanes)
            at = output * self.vectors + vector
            sums[at] = self.isa.multiply_add(self.product, sums[at], words, factors)

    def _store(self, output: Pointer, results: list[Vector], late: Any) -> None:
        together = 4 // self.vectors if self.epilogue.dtype.itemsize == 1 else 1  # Four registers narrow to one.
        order = self.isa.interleaved_order(self.vectors)
        for first in range(0, self.tile_rows, together):
            rows = min(together, self.tile_rows - first)
            places = np.concatenate([order + row * self.register_values for row in range(rows)])
            own = results[first * self.vectors : (first + rows) * self.vectors]
            joined = self.epilogue.join(late, own, places)
            for row in range(rows):
                (output + (first + row) * self.row_bytes).store(joined.part(row * self.register_values, self.block))
