"""The GPU's rows of the selection table."""

import dataclasses
from collections.abc import Callable, Sequence

import jax

from jacl.core.sharding import batch_split
from jacl.kernels import conditions as common
from jacl.kernels.bundle import whole
from jacl.kernels.call import AnyCall, Condition, as_nhwc, on_nhwc
from jacl.kernels.gpu import conditions, operands
from jacl.kernels.gpu.argmax import arg_extreme
from jacl.kernels.gpu.block_products import block_product
from jacl.kernels.gpu.convolution import convolution
from jacl.kernels.gpu.depthwise import depthwise
from jacl.kernels.gpu.elementwise import apply_map
from jacl.kernels.gpu.float_depthwise import float_depthwise
from jacl.kernels.gpu.joining import join
from jacl.kernels.gpu.padding import pad
from jacl.kernels.gpu.regions import region_bins
from jacl.kernels.gpu.resident_convolution import resident_convolution
from jacl.kernels.gpu.resize import bilinear
from jacl.kernels.gpu.scalar_convolution import scalar_convolution
from jacl.kernels.gpu.softmax import softmax
from jacl.kernels.gpu.staged_convolution import staged_convolution
from jacl.kernels.gpu.stem import by_strides
from jacl.kernels.gpu.strided_product import matrix_product
from jacl.kernels.gpu.suppression import suppress
from jacl.kernels.gpu.warpgroup_convolution import warpgroup_convolution
from jacl.kernels.kernel import Kernel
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


def _product(name: str, description: str, run: Run, arithmetic: tuple[Arithmetic, ...], *own: Condition) -> Kernel:
    def on_specs(condition: Condition) -> Condition:
        return lambda call: condition(as_nhwc(call.replace(inputs=(jax.ShapeDtypeStruct(call.x.shape, call.x.dtype),))))

    needs = (
        common.on("cuda"),
        conditions.usable,
        conditions.beats_the_libraries,
        *map(on_specs, (*own, conditions.fusable_layer)),
    )
    return Kernel(
        name,
        description,
        _on_each_device(on_nhwc(run, writes_planes=arithmetic == _BOTH)),
        needs,
        arithmetic,
        "cuda",
        lambda call: operands.pack(call.problem, call.packed),
    )


MATRIX_PRODUCTS = (
    _product(
        "gpu_resident_gemm",
        "one fused implicit GEMM on wgmma, with the weights in shared memory",
        resident_convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.has_warpgroup_operands,
        conditions.suits_resident_weights,
    ),
    _product(
        "gpu_warpgroup_gemm",
        "one fused implicit GEMM on wgmma",
        warpgroup_convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.has_warpgroup_operands,
        conditions.suits_warpgroups,
    ),
    _product(
        "gpu_staged_gemm",
        "one fused implicit GEMM on mma, through shared memory",
        staged_convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.suits_mma,
        conditions.long_aligned_sums,
    ),
    _product(
        "gpu_direct_gemm",
        "one fused implicit GEMM on mma",
        convolution,
        _BOTH,
        conditions.ungrouped,
        conditions.suits_mma,
    ),
    _product(
        "gpu_scalar_gemm",
        "one fused implicit GEMM without tensor cores",
        scalar_convolution,
        (Arithmetic.FIXED_POINT, Arithmetic.FLOAT),
        conditions.suits_scalar_tiles,
    ),
)
CONVOLUTIONS = (
    _product(
        "gpu_depthwise",
        "one fused kernel on dp2a, four channels to a thread",
        depthwise,
        _BYTES,
        common.depthwise,
        conditions.few_taps,
    ),
    _product(
        "gpu_float_depthwise",
        "one fused kernel, four channels of a few pixels to a thread",
        float_depthwise,
        (Arithmetic.FLOAT,),
        common.depthwise,
        conditions.narrow_float_window,
    ),
    _product(
        "gpu_stem",
        "an implicit GEMM on wgmma, over cells that each hold a stride",
        lambda call: resident_convolution(by_strides(call)),
        _BYTES,
        conditions.ungrouped,
        conditions.suits_stem,
    ),
    *MATRIX_PRODUCTS,
)
ARG_EXTREME = _kernel("gpu_argmax", "one thread for each row", arg_extreme, conditions.short_rows_of_bytes)
SOFTMAX = _kernel("gpu_softmax", "one kernel that holds each row in registers", softmax, conditions.fusable_softmax)
RESIZE = _kernel("gpu_resize", "one kernel that blends four cells", bilinear, conditions.fusable_resize)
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
SUPPRESSION = _kernel(
    "gpu_suppression", "one block that picks box after box", suppress, conditions.one_device, conditions.few_boxes
)
BLOCKS = dataclasses.replace(
    _kernel(
        "gpu_blocks",
        "mma on weights that are unpacked in registers, or for many rows a dot by the unpacked matrix",
        block_product,
        common.whole_records,
        conditions.fusable_blocks,
    ),
    arithmetic=(Arithmetic.BLOCKS,),
)
STRIDED = dataclasses.replace(
    _kernel("gpu_strided_gemm", "mma on both operands as they lie", matrix_product, conditions.suits_strides),
    arithmetic=_BYTES,
)
