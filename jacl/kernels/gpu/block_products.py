"""Products by blockwise weights. Few rows unpack the weights in registers. For many, it pays to do that only once."""

import dataclasses

import jax
import jax.numpy as jnp

from jacl.core import dtypes
from jacl.kernels.blocks import BlockPanels
from jacl.kernels.call import Call
from jacl.kernels.epilogue import apply_to_arrays, full_epilogue
from jacl.kernels.formats import DynamicRange, Floats
from jacl.kernels.gpu import support
from jacl.kernels.gpu.block_product import BlockProduct, Dequantize, Stack
from jacl.kernels.gpu.launch import launch
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.warpgroup_block_product import WarpgroupBlockProduct
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Matmul, rows_of
from jacl.kernels.xla import blocks

_LEAST_WARPGROUP_ROWS, _MOST_ROWS = 17, 320


def block_product(call: Call[Matmul, Parameters]) -> jax.Array:
    """Multiply floats as half floats. float32 values are rounded to bfloat16, which holds quantized ones exactly."""
    problem, packed = call.problem, call.packed.in_panels(call.problem)
    if not isinstance(problem.x, DynamicRange):
        is_many = rows_of(problem, call.x) > _MOST_ROWS
        # Only then is a scaled weight the dequantized one, rounded once.
        may_round = call.x.dtype != dtypes.FLOAT16 and packed.scales.dtype == dtypes.BFLOAT16
        return _by_dot(call.replace(packed=packed)) if is_many else _fused(call.replace(packed=packed), may_round)
    floats = dataclasses.replace(problem, x=Floats(dtypes.FLOAT32), activation=None)
    steps, row_scales = blocks.quantized_rows(problem.x, call.x)
    sums = _fused(call.replace(problem=floats, inputs=(steps,), packed=packed.replace(bias=None, epilogue=())))
    return apply_to_arrays(packed.epilogue, blocks.finish(problem, sums * row_scales, packed.bias), call.inputs[1:])


def _halves(x: jax.Array, layout: BlockPanels) -> jax.Array:
    x = x.astype(dtypes.BFLOAT16) if x.dtype == dtypes.FLOAT32 else x
    return jnp.pad(x, [(0, 0), (0, 0), (0, layout.padded_depth - layout.depth)])


def _fused(call: Call[Matmul, Parameters], may_round: bool = False) -> jax.Array:
    problem, packed, layout = call.problem, call.packed, call.packed.layout
    assert isinstance(layout, BlockPanels)
    rules = tuple(rule.without_idle_bounds() for rule in full_epilogue(problem, packed))
    layer = Operands(None, None, None, None, rules, problem.outputs, dtypes.FLOAT32, call.result.dtype)
    rows = rows_of(problem, call.x)
    suits_warpgroups = rows >= _LEAST_WARPGROUP_ROWS and (may_round or layout.blocks == 1) and support.has_warpgroups()
    routine = (WarpgroupBlockProduct if suits_warpgroups else BlockProduct).choose(
        layout, rows, packed.scales.dtype.itemsize, may_round
    )
    stack = Stack(packed.weights.buffer, packed.scales, packed.layer)
    return launch(routine, call.result, _halves(call.x, layout), stack, layer, call.inputs[1:])


def _by_dot(call: Call[Matmul, Parameters]) -> jax.Array:
    problem, packed, layout = call.problem, call.packed, call.packed.layout
    assert isinstance(layout, BlockPanels)
    x, stack = _halves(call.x, layout), Stack(packed.weights.buffer, packed.scales, packed.layer)
    matrix = launch(Dequantize(layout), jax.ShapeDtypeStruct((layout.outputs, layout.padded_depth), x.dtype), stack)
    sums = jax.lax.dot_general(x, matrix, (((2,), (1,)), ((), ())), preferred_element_type=problem.float_dtype)
    return apply_to_arrays(packed.epilogue, blocks.finish(problem, sums, packed.bias), call.inputs[1:])
