"""The GPU's rows of the selection table."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax

from jacl.core.sharding import batch_split
from jacl.kernels import conditions as common
from jacl.kernels.bundle import whole
from jacl.kernels.call import AnyCall, Condition, as_nhwc, on_nhwc
from jacl.kernels.epilogue import with_wide_bias
from jacl.kernels.gpu import conditions, operands
from jacl.kernels.gpu.argmax import arg_extreme
from jacl.kernels.gpu.block_products import block_product
from jacl.kernels.gpu.boxes import move_boxes
from jacl.kernels.gpu.convolution import convolution
from jacl.kernels.gpu.depthwise import depthwise
from jacl.kernels.gpu.dynamic_range import on_quantized_values
from jacl.kernels.gpu.elementwise import apply_map, look_up_halves
from jacl.kernels.gpu.grouped import without_groups
from jacl.kernels.gpu.moves import gather, join, move
from jacl.kernels.gpu.padding import pad
from jacl.kernels.gpu.pooling import max_pool
from jacl.kernels.gpu.recurrence import recur
from jacl.kernels.gpu.regions import region_bins
from jacl.kernels.gpu.resident_convolution import resident_convolution
from jacl.kernels.gpu.resize import bilinear
from jacl.kernels.gpu.row_product import row_product
from jacl.kernels.gpu.running_sum import running_sum
from jacl.kernels.gpu.scalar_convolution import scalar_convolution
from jacl.kernels.gpu.sixteen_bits import over_byte_planes
from jacl.kernels.gpu.softmax import softmax
from jacl.kernels.gpu.sorted_suppression import suppress_sorted
from jacl.kernels.gpu.staged_convolution import staged_convolution
from jacl.kernels.gpu.stem import by_strides
from jacl.kernels.gpu.strided_product import matrix_product
from jacl.kernels.gpu.suppression import suppress
from jacl.kernels.gpu.svdf import svdf
from jacl.kernels.gpu.warpgroup_convolution import warpgroup_convolution
from jacl.kernels.gpu.wide_depthwise import wide_depthwise
from jacl.kernels.kernel import Kernel
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Arithmetic

Run = Callable[[AnyCall], jax.Array]
_BYTES, _BOTH = (Arithmetic.BYTES,), (Arithmetic.BYTES, Arithmetic.FLOAT)


def _on_each_device(run: Run) -> Run:
    """Run a kernel on each device's part of a sharded batch."""

    def split_and_run(call: AnyCall) -> jax.Array:
        def compute(inputs: Sequence[jax.Array], packed: object) -> jax.Array:
            return run(call.replace(inputs=inputs, packed=packed))

        split = batch_split(call.x, call.target.devices)
        return run(call) if split is None else split.map(compute, (True, False))(call.inputs, whole(call.packed))

    return split_and_run


def _kernel(name: str, description: str, run: Run, *own: Condition) -> Kernel:
    return Kernel(
        name, description, _on_each_device(run), (common.on("cuda"), conditions.usable, *own), generated_for="cuda"
    )


def _on_specs(condition: Condition) -> Condition:
    return lambda call: condition(as_nhwc(call.replace(inputs=(jax.ShapeDtypeStruct(call.x.shape, call.x.dtype),))))


class _Layer(NamedTuple):
    """A kernel for NHWC convolutions, with the conditions that are its own."""

    name: str
    description: str
    run: Run
    arithmetic: tuple[Arithmetic, ...]
    conditions: tuple[Condition, ...]

    def refusal(self, call: AnyCall) -> str | None:
        return next(filter(None, (condition(call) for condition in (*self.conditions, conditions.fusable_layer))), None)

    def row(self) -> Kernel:
        """Return the row that takes any product."""
        run = _on_each_device(on_nhwc(self.run, writes_planes=self.arithmetic == _BOTH))
        needs = common.on("cuda"), conditions.usable, conditions.beats_the_libraries, _on_specs(self.refusal)
        return Kernel(self.name, self.description, run, needs, self.arithmetic, "cuda", _pack)


def _pack(call: AnyCall) -> Parameters:
    return operands.pack(call.problem, call.packed)


def _layer(name: str, description: str, run: Run, arithmetic: tuple[Arithmetic, ...], *own: Condition) -> _Layer:
    return _Layer(name, description, run, arithmetic, own)


def _rewritten(
    name: str,
    description: str,
    rewrite: Callable[[AnyCall], AnyCall],
    arithmetic: Arithmetic,
    layers: Sequence[_Layer],
    *own: Condition,
) -> _Layer:
    """Return the kernel that rewrites a call, and gives it to the first of some `layers` that takes it."""

    def first(call: AnyCall) -> _Layer | None:
        takers = (layer for layer in layers if call.problem.arithmetic in layer.arithmetic and not layer.refusal(call))
        return next(takers, None)

    def is_taken(call: AnyCall) -> str | None:
        return None if first(rewrite(call)) else "no kernel takes the layer that it becomes"

    def run(call: AnyCall) -> jax.Array:
        layer = first(rewritten := rewrite(call))
        assert layer is not None
        return layer.run(rewritten)

    return _layer(name, description, run, (arithmetic,), *own, is_taken)


_DENSE = (
    _layer(
        "gpu_resident_gemm",
        "one fused implicit GEMM on wgmma, with the weights in shared memory",
        resident_convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.has_warpgroup_operands,
        conditions.suits_resident_weights,
    ),
    _layer(
        "gpu_warpgroup_gemm",
        "one fused implicit GEMM on wgmma",
        warpgroup_convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.has_warpgroup_operands,
        conditions.suits_warpgroups,
    ),
    _layer(
        "gpu_staged_gemm",
        "one fused implicit GEMM on mma, through shared memory",
        staged_convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.suits_mma,
        conditions.long_aligned_sums,
    ),
    _layer(
        "gpu_direct_gemm",
        "one fused implicit GEMM on mma",
        convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.suits_mma,
    ),
    _layer(
        "gpu_scalar_gemm",
        "one fused implicit GEMM without tensor cores",
        scalar_convolution,
        (Arithmetic.FIXED_POINT, Arithmetic.FLOAT),
        conditions.suits_scalar_tiles,
    ),
)
_DEPTHWISE = (
    _layer(
        "gpu_depthwise",
        "one fused kernel on dp2a, four channels to a thread",
        depthwise,
        _BYTES,
        common.depthwise,
        conditions.few_taps,
    ),
    _layer(
        "gpu_float_depthwise",
        "one fused kernel, four channels of a few pixels to a thread",
        wide_depthwise,
        (Arithmetic.FLOAT,),
        common.depthwise,
        conditions.narrow_window,
    ),
)
_STEM = _layer(
    "gpu_stem",
    "an implicit GEMM on wgmma, over cells that each hold a stride",
    lambda call: resident_convolution(by_strides(call)),
    _BYTES,
    conditions.ungrouped,
    conditions.suits_stem,
)
_GROUPED = _rewritten(
    "gpu_grouped_gemm",
    "an implicit GEMM by block-diagonal weights",
    without_groups,
    Arithmetic.BYTES,
    _DENSE,
    conditions.few_groups,
)
_INT16_DEPTHWISE = _layer(
    "gpu_int16_depthwise",
    "one fused kernel, four channels of a few pixels to a thread",
    lambda call: wide_depthwise(with_wide_bias(call)),
    (Arithmetic.WIDE,),
    common.depthwise,
    conditions.narrow_window,
    conditions.narrow_weights_and_result,
)
_REWRITTEN = (
    _rewritten(
        "gpu_int16_gemm",
        "an 8-bit implicit GEMM on the low and the high bytes, whose epilogue joins the sums",
        over_byte_planes,
        Arithmetic.WIDE,
        (*_DENSE, _GROUPED),
        conditions.narrow_weights_and_result,
    ),
    _rewritten(
        "gpu_dynamic_range",
        "a kernel that quantizes each sample, and an 8-bit one whose epilogue scales the sums",
        on_quantized_values,
        Arithmetic.DYNAMIC_RANGE,
        (*_DEPTHWISE, *_DENSE, _GROUPED),
        conditions.one_device,
        conditions.one_range_for_a_window,
    ),
)
MATRIX_PRODUCTS = tuple(layer.row() for layer in (*_DENSE, *_REWRITTEN))
CONVOLUTIONS = tuple(layer.row() for layer in (*_DEPTHWISE, _INT16_DEPTHWISE, _STEM, *_DENSE, _GROUPED, *_REWRITTEN))
ARG_EXTREME = _kernel("gpu_argmax", "a few threads for each row", arg_extreme, conditions.rows_of_short_integers)
RUNNING_SUM = _kernel("gpu_cumsum", "a warp for each row", running_sum, conditions.forward_sums_of_rows)
MOVE = _kernel(
    "gpu_move", "a copy of up to 16 bytes for each thread", move, conditions.one_device, conditions.long_runs
)
GATHER = _kernel(
    "gpu_gather", "a copy of up to 16 bytes for each thread", gather, conditions.one_device, conditions.long_slices
)
SOFTMAX = _kernel("gpu_softmax", "one kernel that holds each row in registers", softmax, conditions.fusable_softmax)
POOL = _kernel(
    "gpu_max_pool", "a thread for 16 channels of a window", max_pool, conditions.one_device, conditions.maxima_of_bytes
)
EXTREMES = Kernel(
    "gpu_extremes",
    "XLA's reduction alone, which keeps a NaN on a GPU",
    lambda call: getattr(call.x, call.problem.kind)(call.problem.axes, keepdims=len(call.result.shape) == call.x.ndim),
    (common.on("cuda"), conditions.usable, conditions.one_device, conditions.extremes_of_floats),
)
RESIZE = _kernel("gpu_resize", "one kernel that blends four cells", bilinear, conditions.fusable_resize)
HALF_TABLE = _kernel(
    "gpu_half_table",
    "a table of every half float's result, in shared memory",
    look_up_halves,
    conditions.one_device,
    conditions.costly_function_of_halves,
    common.may_copy,
)
MAP = _kernel(
    "gpu_map",
    "rules on 16 bytes at a time, with tables in shared memory",
    apply_map,
    conditions.one_device,
    conditions.suits_map,
    common.may_copy,
)
PAD = _kernel("gpu_pad", "a gather of 16 bytes for each thread", pad, conditions.fusable_padding)
JOIN = _kernel(
    "gpu_join", "a copy of 16 bytes for each thread", join, conditions.one_device, conditions.narrow_aligned_rows
)
REGIONS = _kernel(
    "gpu_regions", "a thread for four channels of a bin", region_bins, conditions.one_device, conditions.fusable_regions
)
BOXES = _kernel(
    "gpu_boxes", "a thread for each moved box", move_boxes, conditions.one_device, conditions.quantized_deltas
)
SUPPRESSIONS = (
    _kernel(
        "gpu_sorted_suppression",
        "a sort, and one block that judges 32 boxes at a time",
        suppress_sorted,
        conditions.one_device,
        conditions.worth_sorting,
    ),
    _kernel(
        "gpu_suppression", "one block that picks box after box", suppress, conditions.one_device, conditions.few_boxes
    ),
)
RECURRENCE = _kernel(
    "gpu_recurrence",
    "one kernel for all steps, which holds the weights",
    recur,
    conditions.one_device,
    conditions.resident_recurrence,
)
SVDF = _kernel(
    "gpu_svdf", "one kernel with a few lanes for each result", svdf, conditions.one_device, conditions.small_svdf
)
ROWS = dataclasses.replace(
    _kernel(
        "gpu_rows",
        "one kernel that quantizes a few rows, and multiplies them on dp4a",
        row_product,
        conditions.one_device,
        conditions.few_quantized_rows,
    ),
    arithmetic=(Arithmetic.DYNAMIC_RANGE,),
)
BLOCKS = (
    dataclasses.replace(ROWS, conditions=(*ROWS.conditions, common.whole_records), arithmetic=(Arithmetic.BLOCKS,)),
    dataclasses.replace(
        _kernel(
            "gpu_blocks",
            "mma on weights that are unpacked in registers, or for many rows a dot by the unpacked matrix",
            block_product,
            common.whole_records,
            conditions.fusable_blocks,
        ),
        arithmetic=(Arithmetic.BLOCKS,),
    ),
)
STRIDED = dataclasses.replace(
    _kernel("gpu_strided_gemm", "mma on both operands as they lie", matrix_product, conditions.suits_strides),
    arithmetic=(Arithmetic.BYTES, Arithmetic.WIDE),
)
