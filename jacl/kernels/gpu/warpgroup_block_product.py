"""The product of hundreds of rows by int4 or int8 weights, on Hopper's `wgmma`.

With `mma`, each warp loads all the rows, and shared memory limits the kernel. `wgmma` reads them once for four warps,
and takes the unpacked weights from registers.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from jacl.kernels.blocks import BlockPanels
from jacl.kernels.gpu import support
from jacl.kernels.gpu.block_product import AddStep, BlockProduct, Kinds, scaled_pairs, tile_of
from jacl.kernels.gpu.copier import PIECE
from jacl.kernels.gpu.launch import Grid
from jacl.kernels.gpu.registers import Pointer, Where, Word
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import Threads

_GROUP_OUTPUTS = 128
_ROW_BYTES, _ALIGNMENT = 128, 1024  # Of a swizzled tile, which holds two records of each row.


@dataclasses.dataclass(frozen=True)
class WarpgroupBlockProduct(BlockProduct):
    """Warps go `across` in fours, and `records` is even. Unless it `scales_weights`, each output has one scale."""

    @classmethod
    def choose(cls, layout: BlockPanels, rows: int, scale_size: int, may_round: bool) -> "WarpgroupBlockProduct":
        """Take the highest blocks that occupy most multiprocessors, since each unpacks its weights for itself.

        Two warpgroups share a block's depth, or its outputs if there are more blocks than multiprocessors.
        """
        for most in (128, 64, 32):
            height = -(-rows // (8 * -(-rows // most))) * 8
            blocks = -(-rows // height) * -(-layout.outputs // _GROUP_OUTPUTS)
            if blocks >= 0.7 * MULTIPROCESSORS:
                break
        warps = (8, 1) if blocks > MULTIPROCESSORS else (4, 2)
        options = (cls(layout, rows, scale_size, height, *warps, records, layout.blocks > 1) for records in (4, 2))
        return next(each for each in options if 3 * each._offsets[2] <= support.shared_bytes())

    @property
    def _offsets(self) -> tuple[int, int, int]:
        weights, scales, _ = super()._offsets
        rows = scales + -scales % _ALIGNMENT
        return weights, rows, rows + self._stage_records // 2 * self.height * _ROW_BYTES

    @property
    def grid(self) -> Grid:
        return super().grid._replace(architecture="sm_90a")

    def _row_offset(self, row: Word, record: Word, piece: Word) -> Word:
        return (record // 2 * self.height + row) * _ROW_BYTES + ((record % 2 * 4 + piece) ^ (row % 8)) * PIECE

    def _over_steps(self, threads: Threads, add_step: AddStep) -> list[Any]:
        """The totals are variables, which the instruction writes in place. So the loop carries nothing."""
        totals = [threads.variable(0) for _ in range(self.height)]
        threads.loop(self._steps, lambda step, _: add_step(step, totals), [])
        return totals

    def _add_stage(
        self, threads: Threads, stage: Pointer, records: Iterator[tuple[Word, Where]], kinds: Kinds, totals: list[Any]
    ) -> list[Any]:
        by_tile = [[total for at, total in enumerate(totals) if at // 4 % 2 == tile] for tile in (0, 1)]
        for at, (record, exists) in enumerate(records):
            pairs = self._weights(threads, stage, record, kinds.rows)
            if self.scales_weights:
                pairs = scaled_pairs(
                    threads, pairs, self._scales(threads, stage, record, kinds.scales, exists), kinds.rows
                )
            else:
                pairs = [[threads.select(exists, pair, 0) for pair in own] for own in pairs]
            rows = stage + self._offsets[1] + record // 2 * (self.height * _ROW_BYTES) + at % 2 * 64
            products = [
                (tile_of(pairs, 2 * tile, 2 * half), rows + 32 * half, by_tile[tile])
                for half in (0, 1)
                for tile in (0, 1)
            ]
            threads.multiply_registers_in_warpgroup(products, kinds.rows)
            threads.await_products(1)
        threads.await_products(0)
        return []

    def _scaled_totals(self, threads: Threads, stage: Pointer, dtype: np.dtype, totals: list[Any]) -> list[Any]:
        if self.scales_weights:
            return totals
        scales = self._scales(threads, stage, 0, dtype, True)
        return [total.view(np.float32) * scales[at // 2 % 4] for at, total in enumerate(totals)]
