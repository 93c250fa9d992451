"""A large GEMM on Hopper's asynchronous tensor cores, fed through shared memory by the copy engine."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from jacl.core.threads import BLOCK_THREADS
from jacl.kernels.gpu.epilogue import Epilogue
from jacl.kernels.gpu.mosaic import MosaicThreads
from jacl.kernels.problems import Convolution, IntegerWeights

_ROWS, _COLUMNS, _DEPTH = 128, 128, 128
# Three stages fill under half of the shared memory, so one block's epilogue overlaps another's products.
_STAGES = 3
# Blocks walk down this many tiles of rows before they move right, so that both operands stay in the L2 cache.
_BAND = 16


def large_gemm(problem: Convolution, x: jax.Array, packed: IntegerWeights) -> jax.Array:
    """Multiply int8 rows by weights without a zero point. Rows and outputs are multiples of 8, the depth of 128."""
    assert packed.stage is not None
    rows, depth, outputs = math.prod(x.shape[:3]), x.shape[3], len(packed.weights)
    tiles = -(-rows // _ROWS), -(-outputs // _COLUMNS)
    epilogue, table = Epilogue.of(packed, _COLUMNS)

    @plgpu.inline_mgpu(arg_types=(plgpu.Layout.WGMMA, plgpu.RefType(), plgpu.RefType()))
    def finish(_: Any, accumulators: Any, table: Any, y: Any) -> None:
        threads = MosaicThreads()
        top, left = _corner(threads.index // BLOCK_THREADS, tiles)
        _finish(
            threads, epilogue, threads.pairs(accumulators), threads.address(table), threads.address(y), top, left, rows
        )

    def kernel(a: Any, b: Any, table: Any, y: Any, *scratch: Any) -> None:
        top, left = _corner(lax.axis_index("block"), tiles)
        operands = a.at[pl.ds(top, _ROWS)], b.at[pl.ds(left, _COLUMNS)]
        accumulate = lambda sums: _accumulate(sums, *operands, *scratch, steps=depth // _DEPTH)  # noqa: E731
        finish(pl.run_scoped(accumulate, plgpu.ACC((_ROWS, _COLUMNS), np.int32)), table, y)

    swizzled = (plgpu.TilingTransform((8, _DEPTH)), plgpu.SwizzleTransform(_DEPTH))
    buffers = [plgpu.SMEM((_STAGES, length, _DEPTH), jnp.int8, transforms=swizzled) for length in (_ROWS, _COLUMNS)]
    return plgpu.kernel(
        kernel,
        out_type=jax.ShapeDtypeStruct((*x.shape[:3], outputs), packed.stage.dtype),
        grid=(math.prod(tiles),),
        grid_names=("block",),
        scratch_types=[*buffers, plgpu.Barrier(num_arrivals=2, num_barriers=_STAGES)],
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )(x.reshape(rows, depth), packed.weights.reshape(outputs, depth), table)


def _corner(block: Any, tiles: tuple[int, int]) -> tuple[Any, Any]:
    """Return the first row and the first column of a block's tile."""
    band = max(size for size in range(1, _BAND + 1) if tiles[0] % size == 0)
    return (block // (band * tiles[1]) * band + block % band) * _ROWS, block // band % tiles[1] * _COLUMNS


def _accumulate(sums: Any, a: Any, b: Any, a_stages: Any, b_stages: Any, arrived: Any, *, steps: int) -> jax.Array:
    """Multiply while the next stages load. The copy engine fills what lies past an edge with zeros."""

    def fetch(step: Any) -> None:
        stage, part = lax.rem(step, np.int32(_STAGES)), pl.ds(step * _DEPTH, _DEPTH)
        plgpu.copy_gmem_to_smem(a.at[:, part], a_stages.at[stage], arrived.at[stage])
        plgpu.copy_gmem_to_smem(b.at[:, part], b_stages.at[stage], arrived.at[stage])

    for step in range(min(_STAGES, steps)):
        fetch(jnp.int32(step))

    @pl.loop(np.int32(0), np.int32(steps))
    def _(step: Any) -> None:
        stage = lax.rem(step, np.int32(_STAGES))
        plgpu.barrier_wait(arrived.at[stage])
        plgpu.wgmma(sums, a_stages.at[stage], b_stages.at[stage].transpose((1, 0)))
        plgpu.wgmma_wait(1)  # The step before this one is done, so its stage is free.
        pl.when((step > 0) & (step - 1 + _STAGES < steps))(lambda: fetch(step - 1 + _STAGES))

    return sums[...]


def _finish(
    threads: MosaicThreads, epilogue: Epilogue, pairs: list[Any], table: Any, y: Any, top: Any, left: Any, rows: int
) -> None:
    """Store a thread's sums: two columns in every 8, of two rows in every 64."""
    warp, lane = threads.index // 32 % 4, threads.index % 32
    pixels = [top + warp * 16 + lane // 4 + start + half for start in range(0, _ROWS, 64) for half in (0, 8)]
    groups = _COLUMNS // 8
    for group in range(groups):
        sums = [pairs[(index // 2 * groups + group) * 2 + index % 2] for index in range(len(pixels))]
        channel = left + group * 8 + lane % 4 * 2
        for pixel, words in zip(pixels, epilogue.finish(threads, table, channel, sums), strict=True):
            epilogue.store(threads, y, pixel, channel, words, 2, threads.within(pixel, rows))
