"""A large GEMM on Hopper's asynchronous tensor cores, fed through shared memory by the copy engine."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from jacl.kernels.gpu.epilogue import Epilogue
from jacl.kernels.gpu.mosaic import MosaicThreads
from jacl.kernels.problems import Convolution, IntegerWeights

_ROWS, _COLUMNS, _DEPTH = 64, 256, 128
# A block has this many warpgroups. Each takes `_ROWS` of its own, and they share the columns.
_GROUPS = 2
_STAGES = 4
# Blocks walk down this many tiles of rows before they move right, so that both operands stay in the L2 cache.
_BAND = 16


def large_gemm(problem: Convolution, x: jax.Array, packed: IntegerWeights) -> jax.Array:
    """Multiply int8 rows by weights without a zero point. Rows and outputs are multiples of 8, the depth of 128."""
    assert packed.stage is not None
    rows, depth, outputs = math.prod(x.shape[:3]), x.shape[3], len(packed.weights)
    tiles = -(-rows // (_GROUPS * _ROWS)), -(-outputs // _COLUMNS)
    epilogue, table = Epilogue.of(packed, _COLUMNS)

    @plgpu.inline_mgpu(arg_types=(plgpu.Layout.WGMMA, plgpu.RefType(), plgpu.RefType()))
    def finish(_: Any, accumulators: Any, table: Any, y: Any) -> None:
        threads = MosaicThreads()
        top, left = _corner(threads.block, tiles)
        _finish(
            threads, epilogue, threads.pairs(accumulators), threads.address(table), threads.address(y), top, left, rows
        )

    def kernel(a: Any, b: Any, table: Any, y: Any, *scratch: Any) -> None:
        top, left = _corner(lax.axis_index("block"), tiles)
        operands = a.at[pl.ds(top, _GROUPS * _ROWS)], b.at[pl.ds(left, _COLUMNS)]
        accumulate = functools.partial(_accumulate, *operands, *scratch, steps=depth // _DEPTH)
        finish(pl.run_scoped(accumulate, plgpu.ACC((_ROWS, _COLUMNS), np.dtype(np.int32))), table, y)

    swizzled = (plgpu.TilingTransform((8, _DEPTH)), plgpu.SwizzleTransform(_DEPTH))
    buffers = [
        plgpu.SMEM((_STAGES, length, _DEPTH), jnp.int8, transforms=swizzled) for length in (_GROUPS * _ROWS, _COLUMNS)
    ]
    return plgpu.kernel(
        kernel,
        out_type=jax.ShapeDtypeStruct((*x.shape[:3], outputs), packed.stage.dtype),
        grid=(math.prod(tiles),),
        grid_names=("block",),
        scratch_types=[*buffers, *(plgpu.Barrier(num_arrivals=count, num_barriers=_STAGES) for count in (2, _GROUPS))],
        num_threads=_GROUPS,
        thread_name="group",
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )(x.reshape(rows, depth), packed.weights.reshape(outputs, depth), table)


def _corner(block: Any, tiles: tuple[int, int]) -> tuple[Any, Any]:
    """Return the first row and the first column of a block's tile."""
    band = max(size for size in range(1, _BAND + 1) if tiles[0] % size == 0)
    return (block // (band * tiles[1]) * band + block % band) * _GROUPS * _ROWS, block // band % tiles[1] * _COLUMNS


def _accumulate(
    a: Any, b: Any, a_stages: Any, b_stages: Any, arrived: Any, consumed: Any, sums: Any, *, steps: int
) -> jax.Array:
    """Multiply while the first warpgroup loads the next stages. What lies past an edge is filled with zeros."""
    group = lax.axis_index("group")

    def stage_of(step: Any) -> Any:
        return lax.rem(step, np.int32(_STAGES))

    def fetch(step: Any) -> None:
        stage, part = stage_of(step), pl.ds(step * _DEPTH, _DEPTH)
        plgpu.copy_gmem_to_smem(a.at[:, part], a_stages.at[stage], arrived.at[stage])
        plgpu.copy_gmem_to_smem(b.at[:, part], b_stages.at[stage], arrived.at[stage])

    def refill(step: Any) -> None:
        plgpu.barrier_arrive(consumed.at[stage_of(step)])

        @pl.when(group == 0)
        def _() -> None:
            plgpu.barrier_wait(consumed.at[stage_of(step)])
            fetch(step + _STAGES)

    @pl.when(group == 0)
    def _() -> None:
        for step in range(min(_STAGES, steps)):
            fetch(jnp.int32(step))

    @pl.loop(np.int32(0), np.int32(steps))
    def _(step: Any) -> None:
        stage = stage_of(step)
        plgpu.barrier_wait(arrived.at[stage])
        plgpu.wgmma(sums, a_stages.at[stage, pl.ds(group * _ROWS, _ROWS)], b_stages.at[stage].transpose((1, 0)))
        plgpu.wgmma_wait(1)  # The step before this one is done, so this warpgroup has no more use for its stage.
        pl.when((step > 0) & (step - 1 + _STAGES < steps))(lambda: refill(step - 1))

    return sums[...]


def _finish(
    threads: MosaicThreads, epilogue: Epilogue, pairs: list[Any], table: Any, y: Any, top: Any, left: Any, rows: int
) -> None:
    """Store a thread's sums: two columns in every 8, of two of its warp's 16 rows."""
    warp, lane = threads.index_in_block // 32, threads.index_in_block % 32
    pixels = [top + warp * 16 + lane // 4 + half for half in (0, 8)]
    for group in range(_COLUMNS // 8):
        sums = pairs[2 * group : 2 * group + 2]
        channel = left + group * 8 + lane % 4 * 2
        for pixel, words in zip(pixels, epilogue.finish(threads, table, channel, sums), strict=True):
            epilogue.store(threads, y, pixel, channel, words, 2, threads.within(pixel, rows))
