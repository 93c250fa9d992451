"""Dense and grouped convolution as an implicit GEMM. A matrix product is the case of a 1x1 window.

A tile of pixels by channels stays in registers while the depth goes by. The values are read where they lie, so there
is no im2col buffer. Blocks of channels are the outer loop, which keeps one block's weights in the nearest cache.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jacl.arithmetic.values import smaller
from jacl.kernels.cpu.instruction_sets.base import InstructionSet, Product
from jacl.kernels.cpu.lanes import load_lanes
from jacl.kernels.cpu.panels import Panels
from jacl.kernels.cpu.routines.epilogues import Epilogue
from jacl.kernels.cpu.routines.geometry import Geometry
from jacl.kernels.cpu.routines.packing import Packer, PackWeights
from jacl.kernels.cpu.routines.register_tile import RegisterTile
from jacl.kernels.cpu.routines.routine import STEP_BYTES, Array, Routine, Step, load_parameters, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector
from jacl.kernels.layouts import Plain, Weights

# A step over fewer pixels than this is bound by the bandwidth of its weights, unless they stay in the cache.
PIXELS_THAT_HIDE_WEIGHTS = 96
# About this much of the weights, and as much of the values, stays in the second-level cache.
CACHED_BYTES = 3 * 2**17
# The fewest pixels for which a block of weights is packed, if there are so many.
_PIXELS_THAT_HIDE_PACKING = 512
_LINE = 64


@dataclasses.dataclass(frozen=True)
class Factors:
    """The weights of a dense routine, and what its sums start from: `bias - (zero_point + shift) * weight sums`.

    Attributes:
        weights: Either in `panels`, or a caller's own.
        panels: The layout in which they are multiplied.
        zero_point: That of the input, for integers.
        shift: What staging has added to each value of the input.
        offset: The weights' zero point, negated, which is added to each.
    """

    weights: Weights
    panels: Panels
    bias: Array | None = None
    zero_point: Array | None = None
    shift: int = 0
    offset: Array | None = None


class _Constants(NamedTuple):
    weights: Any
    start: Any
    parameters: Any
    late: Any


class Block(NamedTuple):
    """The `channels` from `channel` on, which fill `panels` panels from the `panel`-th on."""

    group: Index
    panel: Index
    channel: Index
    panels: int
    channels: int


class Work(NamedTuple):
    """A block's work on the geometry's rows from `start` to `stop`. `sums` has its first and its weights' sums."""

    step: Step
    block: Block
    start: Index
    stop: Index
    image: Pointer
    weights: Pointer
    sums: Pointer


# Takes a window's values and the number of the word at which they start, and adds to the sums.
AddWords = Callable[[Pointer, Index, list[Vector]], list[Vector]]


class Dense(Routine):
    """Its inputs are the values, any records of the epilogue's correction, its operands, and any `packer`'s result.

    Small weights stay in the cache, and a row of this routine is a row of the geometry. Large ones are read once for a
    large chunk of the geometry's rows: the routine then goes `by_channels`, and a row is one block's work on one chunk.
    """

    most_vectors = 4

    def __init__(
        self, isa: InstructionSet, product: Product, geometry: Geometry, factors: Factors, epilogue: Epilogue
    ) -> None:
        self.isa, self.product, self.geometry, self.factors, self.epilogue = isa, product, geometry, factors, epilogue
        self.panels = factors.panels
        self.packing = self._packing()
        self.pixels, self.vectors = self._choose_tile()
        self.group_blocks = -(-self.panels.group_panels // self.vectors)
        self.blocks, self.by_channels = geometry.groups * self.group_blocks, self._goes_by_channels()
        self.packer = PackWeights(self.packing, factors.weights) if self.packing and not self.by_channels else None
        self.overread = (self.panels.run_words * self.panels.word - self.panels.runs.length) * product.values.itemsize
        start = factors.bias, factors.zero_point, factors.offset
        self.constants = _Constants(
            None if self.packer else factors.weights.buffer, start, epilogue.parameters, epilogue.late
        )
        self._lay_out_rows()

    def _packing(self) -> Packer | None:
        weights = self.factors.weights
        if not isinstance(weights.layout, Plain):
            return None
        return Packer(self.isa, self.product, weights.layout, np.dtype(weights.buffer.dtype), self.panels)

    def _goes_by_channels(self) -> bool:
        if self.packing and self._chunks() == 1:
            return True
        return self.panels.nbytes > (2 * STEP_BYTES if self.geometry.pixels <= 32 else CACHED_BYTES)

    @property
    def _units(self) -> int:
        """The number of rows that are shared among the chunks."""
        return self.geometry.rows

    def _chunks(self) -> int:
        geometry = self.geometry
        wanted = math.prod(geometry.shape) * self.product.values.itemsize // CACHED_BYTES
        most = geometry.pixels // (_PIXELS_THAT_HIDE_PACKING if self.packing else 2 * PIXELS_THAT_HIDE_WEIGHTS)
        return max(min(wanted, most, self._units // self._least_rows), 1)

    @property
    def _least_rows(self) -> int:
        return self.pixels if self.geometry.is_flat else 1

    def _lay_out_rows(self) -> None:
        geometry, size = self.geometry, self.geometry.outputs * self.epilogue.dtype.itemsize
        cost = self._cost(self.pixels, self.vectors) * geometry.pixels / geometry.line
        self.chunks = self._chunks() if self.by_channels else 1
        if self.by_channels:
            self.rows, self.row_bytes, self.scattered_bytes = self.chunks * self.blocks, 0, geometry.pixels * size
            self.row_cost = cost / self.rows + (self.vectors * self.packing.cost if self.packing else 0)
            self.scratch_bytes = self.vectors * self.panels.panel_bytes if self.packing else 0
        else:
            self.rows, self.row_bytes, self.tile_rows = geometry.rows, geometry.row_pixels * size, self._least_rows
            self.row_cost = cost / self.rows

    @property
    def step_rows(self) -> int:
        if self.by_channels:
            return self.blocks
        input_bytes = math.prod(self.geometry.shape) * self.product.values.itemsize // self.rows
        stays_in_cache = self.panels.nbytes <= STEP_BYTES // 2
        least = self.tile_rows if stays_in_cache else -(-PIXELS_THAT_HIDE_WEIGHTS // self.geometry.row_pixels)
        return max(STEP_BYTES // (self.row_bytes + input_bytes), least)

    def _chunk_start(self, chunk: Any) -> Any:
        return chunk * self._units // self.chunks

    def _rows_of(self, start: int, stop: int) -> range:
        """Return the units that some of this routine's rows cover."""
        if not self.by_channels:
            return range(start, stop)
        return range(self._chunk_start(start // self.blocks), self._chunk_start((stop - 1) // self.blocks + 1))

    def reads(self, start: int, stop: int) -> Sequence[range]:
        geometry, rows = self.geometry, self._rows_of(start, stop)
        values = scaled(geometry.values_of(rows.start, rows.stop), self.product.values.itemsize)
        packed = [range(self.panels.nbytes)] if self.packer else []
        return [values, *self._epilogue_reads(scaled(rows, geometry.row_pixels)), *packed]

    def _epilogue_reads(self, pixels: range) -> list[range]:
        correction, outputs = self.epilogue.correction, self.geometry.outputs
        records = [scaled(range(1) if correction.is_shared else pixels, correction.record_bytes)] if correction else []
        return [*records, *(scaled(pixels, outputs * dtype.itemsize) for dtype in self.epilogue.operand_dtypes)]

    # The choice of a tile.

    @property
    def _loaded_words(self) -> int:
        most = min(self.isa.loaded_words, self.isa.vector_bytes // self.product.word_bytes)
        return math.gcd(most, self.panels.run_words) if self.product.pixels == 1 else 1

    def _choose_tile(self) -> tuple[int, int]:
        """Return the pixels and the panels of the cheapest tile that fits the registers."""
        step, most = self.product.pixels, 10 if self.product.sums.kind == "f" else 8
        counts = range(step, min(most, self._line) + 1, step)
        widths = range(1, min(self.most_vectors, self.panels.group_panels) + 1)
        tiles = [(pixels, vectors) for pixels in counts for vectors in widths if self._fits(pixels, vectors)]
        return min(tiles, key=lambda tile: self._cost(*tile))

    @property
    def _line(self) -> int:
        return self.geometry.line

    def _fits(self, pixels: int, vectors: int) -> bool:
        held = vectors + self.product.instructions
        if self.isa.loaded_words > 1:  # Every pixel's words stay in a register, and LLVM loads weights far ahead.
            held = pixels + max(2, self._loaded_words) * vectors
        return pixels * vectors + held <= self.isa.registers

    def _cost(self, pixels: int, vectors: int) -> float:
        """Estimate the instructions for a line of pixels. A block that leaves the cache is slower."""
        whole, rest = divmod(self.panels.group_panels, vectors)
        group = whole * self._tile_cost(pixels, vectors) + (self._tile_cost(pixels, rest) if rest else 0)
        leaves_cache = self._line > pixels and vectors * self._panel_footprint > CACHED_BYTES + STEP_BYTES * 4
        return group * self.geometry.groups * -(-self._line // pixels) * (1 + 0.1 * vectors * leaves_cache)

    @property
    def _panel_footprint(self) -> int:
        return self.panels.panel_bytes

    def _tile_cost(self, pixels: int, vectors: int) -> float:
        """Loads and the latency of a sum limit small tiles."""
        loads = pixels / self._loaded_words + vectors
        word = max(pixels * vectors * self.product.instructions, 1.25 * loads, 8) + 0.1 * loads + 0.3
        return self.panels.words * word + pixels * vectors * self.epilogue.cost + 3 * pixels + 4 * vectors + 10

    # The loops.

    def emit(self, step: Step) -> None:
        function = step.function
        with self.epilogue.environment(function):
            for row in function.range(*((step.start, step.stop) if self.by_channels else (0, self.blocks))):
                chunk = row // self.blocks
                rows = map(self._chunk_start, (chunk, chunk + 1)) if self.by_channels else (step.start, step.stop)
                self._emit_blocks(step, row % self.blocks if self.chunks > 1 else row, *rows)

    def _emit_blocks(self, step: Step, number: Index, start: Index, stop: Index) -> None:
        """A last block that is not full has code of its own."""
        function, panels, size = step.function, self.panels, self.product.values.itemsize
        group, own = (number // self.group_blocks, number % self.group_blocks) if panels.groups > 1 else (0, number)
        width = self.vectors * panels.lanes
        whole, rest = divmod(panels.group_outputs, width)
        image = step.inputs[0] + group * (self.geometry.channels // panels.groups * size)
        first = group * panels.group_panels + own * self.vectors, group * panels.group_outputs + own * width
        weights = self._weights(step, Block(group, *first, self.vectors, width))

        def emit(channels: int) -> None:
            block = Block(group, *first, -(-channels // panels.lanes), channels)
            work = Work(step, block, start, stop, image, weights, function.stack(8 * width))
            self._start_sums(work)
            self._emit_block(work)

        if not (whole and rest):
            return emit(rest or width)
        for channels, is_due in ((width, function.index(own) < whole), (rest, function.index(own) >= whole)):
            with function.when(is_due):
                emit(channels)

    def _weights(self, step: Step, block: Block) -> Pointer:
        """Return a block's first panel, after packing the block if that is this routine's job."""
        panels = self.panels
        if not (self.packing and self.by_channels):
            first = step.inputs[-1] if self.packer else step.constants.weights.pointer
            return first + block.panel * panels.panel_bytes
        count = smaller((block.group + 1) * panels.group_panels - block.panel, block.panels)
        for at in step.function.range(0, count):
            self.packing.emit(step.constants.weights.pointer, block.panel + at, step.scratch + at * panels.panel_bytes)
        return step.scratch

    def _lanes(self, block: Block) -> Iterator[tuple[int, int]]:
        """Give the start and the number of the channels in each register of a block's results."""
        return ((at, min(block.channels - at, self.isa.lanes)) for at in range(0, block.channels, self.isa.lanes))

    def _start_sums(self, work: Work) -> None:
        for vector, (at, count) in enumerate(self._lanes(work.block)):
            panel = work.weights + (vector * self.panels.panel_bytes + self.panels.sums_offset)
            sums = panel.load(np.int32, self.isa.lanes) if self.panels.has_sums else None
            first, sums = self._first_sums(work, at, count, sums)
            (work.sums + 8 * at).store(first)
            if sums is not None:
                (work.sums + 8 * at + self.isa.vector_bytes).store(sums)

    def _first_sums(self, work: Work, at: int, count: int, sums: Vector | None) -> tuple[Vector, Vector | None]:
        """Return what some channels' sums start from, and their weights' sums without the zero point."""
        bias, zero_point, offset = load_parameters(self.isa, work.step.constants.start, work.block.channel + at, count)
        first = work.step.function.constant(0, self.product.sums, self.isa.lanes) if bias is None else bias
        if sums is None:
            return first, None
        sums = sums if offset is None else sums + offset * self.panels.depth
        return first - sums * (self.factors.shift if zero_point is None else zero_point + self.factors.shift), sums

    def _firsts(self, work: Work) -> list[Vector]:
        return [(work.sums + 8 * at).load(self.product.sums, self.isa.lanes) for at, _ in self._lanes(work.block)]

    def _emit_block(self, work: Work) -> None:
        for number, (pixel, offset) in self._numbered(work, self._tiles(work)):
            window = work.image + offset * self.product.values.itemsize
            self.finish(work, self._multiply(work, window, self.pixels, self._prefetcher(work, number)), pixel)

    def _numbered(self, work: Work, tiles: Iterator[Any]) -> Iterator[tuple[Index, Any]]:
        counter = work.step.function.stack(8)
        counter.store(work.step.function.index(0))
        for tile in tiles:
            number = counter.load(np.int64) if self._prefetches else 0
            if self._prefetches:
                counter.store(number + 1)  # type: ignore[arg-type]
            yield number, tile

    def _tiles(self, work: Work) -> Iterator[tuple[Index, Index]]:
        """Give each tile's first pixel, and the position of that pixel's window among the values."""
        geometry, function = self.geometry, work.step.function
        if geometry.is_flat:
            for pixel in function.tiles(work.start, work.stop, self.pixels):
                yield pixel, pixel * geometry.pixel_step
            return
        for row in function.range(work.start, work.stop):
            first = geometry.row_start(row)
            for column in function.tiles(0, geometry.line, self.pixels):
                yield row * geometry.line + column, first + column * geometry.pixel_step

    @property
    def _prefetches(self) -> bool:
        layout = self.factors.weights.layout
        return self.by_channels and self.panels.nbytes > CACHED_BYTES and getattr(layout, "order", "O")[0] == "O"

    def _prefetcher(self, work: Work, tile: Index, steps: int | None = None) -> Callable[[Index], None] | None:
        """Return the function that, in each of a tile's steps, asks for its share of the next block's weights."""
        if not self._prefetches:
            return None
        steps, panels = steps or self.panels.words // self._loaded_words, self.panels
        tiles = max(self._units * self.geometry.row_pixels // (self.chunks * self.pixels), 1)
        if self.packing:
            row_bytes = panels.depth * self.packing.dtype.itemsize
            size = self.vectors * panels.lanes * row_bytes
            ahead = work.step.constants.weights.pointer + work.block.channel * row_bytes
        elif tiles == 1:
            return functools.partial(self._prefetch_streams, work, panels.sums_offset // steps)
        else:
            size, ahead = self.vectors * panels.panel_bytes, work.weights
        lines = -(-size // (_LINE * steps * tiles))
        ahead += size + smaller(tile * (steps * lines * _LINE), size - steps * lines * _LINE)

        def prefetch(step: Index) -> None:
            for line in range(lines):
                (ahead + (step * (lines * _LINE) + line * _LINE)).prefetch(level=2)

        return prefetch

    def _prefetch_streams(self, work: Work, step_bytes: int, step: Index) -> None:
        for panel in range(work.block.panels):
            for line in range(0, step_bytes, _LINE):
                (work.weights + (step * step_bytes + (panel * self.panels.panel_bytes + 16 * _LINE + line))).prefetch()

    def _over_depth(self, window: Pointer, words: int, add: AddWords, sums: list[Vector]) -> list[Vector]:
        """Run `sums = add(values, word, sums)` for every `words` words of a window."""
        function, (rows, columns, _), size = window.function, self.panels.runs, self.product.values.itemsize
        (row_step, column_step), steps = self.geometry.run_steps, self.panels.run_words // words

        def over_run(row: Index, column: Index, sums: list[Vector]) -> list[Vector]:
            values, first = window + (row * row_step + column * column_step) * size, (row * columns + column) * steps
            step_bytes = words * self.product.word_bytes
            return function.fold(0, steps, lambda at, sums: add(values + at * step_bytes, first + at, sums), sums)

        def over_row(row: Index, sums: list[Vector]) -> list[Vector]:
            return function.fold(0, columns, functools.partial(over_run, row), sums)

        return function.fold(0, rows, over_row, sums)

    def _register_tile(self, block: Block, pixels: int) -> RegisterTile:
        panels, pixel_bytes = self.panels, self.geometry.pixel_step * self.product.values.itemsize
        weights = block.panels * panels.lanes, panels.dtype, panels.word_bytes, panels.panel_bytes
        return RegisterTile(self.isa, self.product, pixels, pixel_bytes, *weights, self._loaded_words)

    def _multiply(
        self, work: Work, window: Pointer, pixels: int, prefetch: Callable[[Index], None] | None = None
    ) -> list[list[Vector]]:
        """Return the sums of a tile as `[pixel][vector]`."""
        tile = self._register_tile(work.block, pixels)

        def add(values: Pointer, step: Index, sums: list[Vector]) -> list[Vector]:
            if prefetch:
                prefetch(step)
            return tile.add(values, work.weights + step * (tile.words * tile.word_bytes), sums)

        return tile.by_pixel(self._over_depth(window, tile.words, add, tile.start(self._firsts(work))))

    # From sums to the result.

    def load_parameters(self, work: Work) -> Iterator[Any]:
        """Load the epilogue's parameters for each register of a block, only when its turn comes."""
        parameters, channel = work.step.constants.parameters, work.block.channel
        return (load_parameters(self.isa, parameters, channel + at, count) for at, count in self._lanes(work.block))

    def finish(
        self, work: Work, sums: list[list[Vector]], pixel: Index, parameters: Sequence[Any] | None = None
    ) -> None:
        """Apply the epilogue to the sums of consecutive pixels, and store them."""
        results: list[list[Vector]] = [[] for _ in sums]
        position = pixel * self.geometry.outputs + work.block.channel
        for vector, own in enumerate(parameters or self.load_parameters(work)):
            for at, row in enumerate(sums):
                total = self._corrected(work, own[0], row[vector], pixel + at, vector)
                operands = self._operands(work, position, at * self.geometry.outputs, vector)
                results[at].append(self.epilogue.finish(own, [total], operands))
        self._store(work, results, work.step.output + position * self.epilogue.dtype.itemsize)

    def _corrected(self, work: Work, correction: Any, sums: Vector, pixel: Index, vector: int) -> Vector:
        if correction is None:
            return sums
        record = work.step.inputs[1] + (0 if correction.is_shared else pixel * correction.record_bytes)
        weight_sums = (work.sums + (2 * vector + 1) * self.isa.vector_bytes).load(np.int32, self.isa.lanes)
        return correction(sums, record, work.block.group, weight_sums)

    def _operands(self, work: Work, position: Index, distance: int, vector: int) -> list[Vector]:
        at, count = list(self._lanes(work.block))[vector]
        arrays = zip(
            work.step.inputs[1 + (self.epilogue.correction is not None) :], self.epilogue.operand_dtypes, strict=False
        )
        starts = (
            (array + position * dtype.itemsize + (distance + at) * dtype.itemsize, dtype) for array, dtype in arrays
        )
        return [load_lanes(self.isa, start, dtype, count)[0] for start, dtype in starts]

    def _store(self, work: Work, results: list[list[Vector]], output: Pointer) -> None:
        """Four registers narrow to one of bytes, so they may come from several pixels."""
        size, lanes, vectors = self.epilogue.dtype.itemsize, self.isa.lanes, len(results[0])
        width = min(vectors, 4) if size == 1 else 1
        together = 4 // width if size == 1 else 1
        for first in range(0, len(results), together):
            for start in range(0, vectors, width):
                rows = [row[start : start + width] for row in results[first : first + together]]
                joined = self.epilogue.join(work.step.constants.late, [result for row in rows for result in row])
                count = min(work.block.channels - start * lanes, width * lanes)
                for at, row in enumerate(rows):
                    target = output + ((first + at) * self.geometry.outputs + start * lanes) * size
                    target.store(joined.part(at * len(row) * lanes, count))
