"""Products by blockwise weights. Few rows unpack the weights in registers. For many, it pays to do that only once."""

import operator

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from jacl.arithmetic.rules.output_stage import Clamped, Stored
from jacl.core import dtypes
from jacl.kernels.blocks import BlockPanels
from jacl.kernels.call import AnyCall, Call
from jacl.kernels.epilogue import WithOperand, apply_to_arrays, full_epilogue
from jacl.kernels.formats import DynamicRange
from jacl.kernels.gpu import support
from jacl.kernels.gpu.block_product import BlockProduct, Dequantize, Stack
from jacl.kernels.gpu.launch import launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.quantizer import quantize
from jacl.kernels.gpu.warpgroup_block_product import WarpgroupBlockProduct
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Matmul, rows_of
from jacl.kernels.xla import blocks

# The most rows for which each fused kernel beat the next choice on an H100.
_MOST_ROWS, _FEW_ROWS, _MOST_WARPGROUP_ROWS = 320, 64, 1024


def block_product(call: Call[Matmul, Parameters]) -> jax.Array:
    """Multiply floats as half floats. float32 values are rounded to bfloat16, which holds quantized ones exactly."""
    problem, packed = call.problem, call.packed.in_panels(call.problem)
    if not isinstance(problem.x, DynamicRange):
        call = call.replace(packed=packed)
        # Only then is a scaled weight the dequantized one, rounded once.
        may_round = call.x.dtype != dtypes.FLOAT16 and packed.scales.dtype == dtypes.BFLOAT16
        is_fused = rows_of(problem, call.x) <= _MOST_ROWS or _suits_warpgroups(call, may_round)
        return _fused(call, may_round) if is_fused else _by_dot(call)
    steps = quantize(problem.x.quantizer, call.x, dtypes.BFLOAT16)
    by_row = WithOperand(Clamped(Partial(operator.mul), dtypes.FLOAT32), dtypes.FLOAT32)
    return _fused(call.replace(inputs=(steps.values, steps.scales, *call.inputs[1:]), packed=packed), first=(by_row,))


def _suits_warpgroups(call: AnyCall, may_round: bool) -> bool:
    """That kernel cannot scale the sums of each block."""
    has_rows = _FEW_ROWS < rows_of(call.problem, call.x) <= _MOST_WARPGROUP_ROWS
    return has_rows and (may_round or call.packed.layout.blocks == 1) and support.has_warpgroups()


def _halves(x: jax.Array, layout: BlockPanels) -> jax.Array:
    x = x.astype(dtypes.BFLOAT16) if x.dtype == dtypes.FLOAT32 else x
    return jnp.pad(x, [(0, 0), (0, 0), (0, layout.padded_depth - layout.depth)])


def _fused(call: Call[Matmul, Parameters], may_round: bool = False, first: tuple[Stored, ...] = ()) -> jax.Array:
    """The `first` rules come before the layer's own epilogue."""
    problem, packed, layout = call.problem, call.packed, call.packed.layout
    assert isinstance(layout, BlockPanels)
    layer = Operands.for_floats((*first, *full_epilogue(problem, packed)), problem.outputs)
    kind = WarpgroupBlockProduct if _suits_warpgroups(call, may_round) else BlockProduct
    routine = kind.choose(layout, rows_of(problem, call.x), packed.scales.dtype.itemsize, may_round)
    stack = Stack(packed.weights.buffer, packed.scales, packed.layer)
    return launch(routine, call.result, _halves(call.x, layout), stack, layer, call.inputs[1:])


def _by_dot(call: Call[Matmul, Parameters]) -> jax.Array:
    problem, packed, layout = call.problem, call.packed, call.packed.layout
    assert isinstance(layout, BlockPanels)
    x, stack = _halves(call.x, layout), Stack(packed.weights.buffer, packed.scales, packed.layer)
    matrix = launch(Dequantize(layout), jax.ShapeDtypeStruct((layout.outputs, layout.padded_depth), x.dtype), stack)
    sums = jax.lax.dot_general(x, matrix, (((2,), (1,)), ((), ())), preferred_element_type=problem.float_dtype)
    return apply_to_arrays(packed.epilogue, blocks.finish(problem, sums, packed.bias), call.inputs[1:])
