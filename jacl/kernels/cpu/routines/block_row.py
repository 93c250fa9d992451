"""The product of one row by a caller's own int4 weights, which reads those where they lie.

Lanes run along the depth. Each holds a word of 8 terms, so it lies within one block, and has one scale.
"""

import functools
import math

import numpy as np

from jacl.core import dtypes
from jacl.kernels.blocks import DEPTH_STEP, BlockPanels
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans, sum_each
from jacl.kernels.cpu.routines.block_product import BlockProduct, half_of_bytes
from jacl.kernels.cpu.routines.block_records import RECORD_BYTES
from jacl.kernels.cpu.routines.dense import Block, Work
from jacl.kernels.cpu.routines.routine import Step
from jacl.kernels.cpu.vectors import Index, Pointer, Vector, concatenate

_WORD_TERMS, _OUTPUTS_AT_ONCE = 8, 4


class BlockRow(BlockProduct):
    """Its row was quantized as a whole. It takes the zero point off the integer sums, and not in its epilogue."""

    @staticmethod
    def suits(isa: InstructionSet, layout: BlockPanels, rows: int) -> bool:
        span = _WORD_TERMS * isa.lanes
        is_aligned = math.gcd(span, layout.block) == min(span, layout.block) or layout.blocks == 1
        return rows == 1 and layout.bits == 4 and isa.byte_product is not None and is_aligned

    def _weights(self, step: Step, block: Block) -> Pointer:
        return step.constants.weights[0].values.pointer

    def _start_sums(self, work: Work) -> None:
        zeros = work.step.function.constant(0, np.int32, self.isa.lanes)
        for vector in range(work.block.panels):
            (work.sums + (2 * vector + 1) * self.isa.vector_bytes).store(zeros)

    def _multiply(self, work: Work, window: Pointer, pixels: int, prefetch: object = None) -> list[list[Vector]]:
        function, isa, channels = window.function, self.isa, work.block.channels
        width, partial = min(_OUTPUTS_AT_ONCE, channels), function.stack(channels * isa.vector_bytes)
        zeros = function.constant(0, np.float32, isa.lanes)
        for first in function.tiles(0, channels, width):
            add = functools.partial(self._add_span, work, window, work.block.channel + first)
            sums = fold_spans(function, self.layout.depth, _WORD_TERMS * isa.lanes, add, [zeros] * width)
            for at, total in enumerate(sums):
                (partial + (first + at) * isa.vector_bytes).store(total)
        totals = [(partial + at * isa.vector_bytes).load(np.float32, isa.lanes) for at in range(channels)]
        totals += [zeros] * (-channels % isa.lanes)
        return [[sum_each(totals[at : at + isa.lanes]) for at in range(0, channels, isa.lanes)]]

    def _add_span(
        self, work: Work, records: Pointer, output: Index, start: Index, count: int, totals: list[Vector]
    ) -> list[Vector]:
        """Add `count` terms for some outputs. A field holds its weight plus 8, which the first sums take back."""
        size, row_bytes, function = self.isa.vector_bytes, self.layout.depth // 2, records.function
        evens, odds = self._values(records + start // DEPTH_STEP * RECORD_BYTES, count)
        zero_point = (work.step.inputs[1] + 8).load(np.int8).broadcast(size)
        zeros, eights = function.constant(0, np.int32, self.isa.lanes), function.constant(8, np.uint8, size)

        def centred(first: Vector, lower: Vector, upper: Vector) -> Vector:
            return self._dot(self._dot(first, lower, evens), upper, odds) - self._dot(zeros, lower + upper, zero_point)

        first, added = -centred(zeros, eights, eights), []
        for at, total in enumerate(totals):
            source = work.weights + ((output + at) * row_bytes + start // 2)
            (source + len(totals) * row_bytes).prefetch()
            fields = source.load_first(np.uint8, count // 2, size) ^ 0x88
            sums = centred(first, half_of_bytes(fields, 0), half_of_bytes(fields, 1))
            added.append(sums.astype(np.float32).multiply_add(self._scales_of(work, output + at, start, count), total))
        return added

    def _dot(self, sums: Vector, fields: Vector, values: Vector) -> Vector:
        assert self.isa.byte_product is not None
        return self.isa.multiply_add(self.isa.byte_product, sums, fields.astype(self.isa.byte_product.values), values)

    def _values(self, records: Pointer, count: int) -> list[Vector]:
        """Return the row's values for the lower halves of the weights' bytes, and those for the upper halves."""
        words = [(records + at * RECORD_BYTES).load(np.int32, DEPTH_STEP // 4) for at in range(count // DEPTH_STEP)]
        both = concatenate(words).part(0, 2 * self.isa.lanes)
        return [both.shuffle(range(first, both.size, 2)).view(np.int8) for first in (0, 1)]

    def _scales_of(self, work: Work, output: Index, start: Index, count: int) -> Vector:
        block, lanes = self.layout.block, self.isa.lanes
        first = output * self.layout.blocks + start // block
        source = work.step.constants.weights[0].scales.pointer + first * self.scale_dtype.itemsize
        scales = source.load_first(self.scale_dtype, -(-count // block), lanes).astype(dtypes.FLOAT32)
        return scales.shuffle([lane * _WORD_TERMS // block for lane in range(lanes)])
