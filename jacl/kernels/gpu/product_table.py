"""The GPU's rows of the selection table for products."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax

from jacl.kernels import conditions as common
from jacl.kernels.call import AnyCall, Condition, as_nhwc, on_nhwc
from jacl.kernels.epilogue import with_wide_bias
from jacl.kernels.gpu import conditions, operands, product_conditions
from jacl.kernels.gpu.block_products import block_product
from jacl.kernels.gpu.convolution import convolution
from jacl.kernels.gpu.depthwise import depthwise
from jacl.kernels.gpu.dynamic_range import on_quantized_values
from jacl.kernels.gpu.grouped import without_groups
from jacl.kernels.gpu.resident_convolution import resident_convolution
from jacl.kernels.gpu.row_product import row_product
from jacl.kernels.gpu.rows import Run, on_each_device, row
from jacl.kernels.gpu.scalar_convolution import scalar_convolution
from jacl.kernels.gpu.sixteen_bits import over_byte_planes
from jacl.kernels.gpu.staged_convolution import staged_convolution
from jacl.kernels.gpu.stem import by_strides
from jacl.kernels.gpu.strided_product import matrix_product
from jacl.kernels.gpu.warpgroup_convolution import warpgroup_convolution
from jacl.kernels.gpu.wide_depthwise import wide_depthwise
from jacl.kernels.kernel import Kernel, first_refusal
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Arithmetic

_BYTES, _BOTH = (Arithmetic.BYTES,), (Arithmetic.BYTES, Arithmetic.FLOAT)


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
        return first_refusal((*self.conditions, product_conditions.fusable_layer), call)

    def as_row(self) -> Kernel:
        """Return the row that takes any product."""
        run = on_each_device(on_nhwc(self.run, writes_planes=self.arithmetic == _BOTH))
        needs = common.on("cuda"), conditions.usable, product_conditions.beats_the_libraries, _on_specs(self.refusal)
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
        product_conditions.ungrouped,
        product_conditions.has_warpgroup_operands,
        product_conditions.suits_resident_weights,
    ),
    _layer(
        "gpu_warpgroup_gemm",
        "one fused implicit GEMM on wgmma",
        warpgroup_convolution,
        _BOTH,
        product_conditions.ungrouped,
        product_conditions.has_warpgroup_operands,
        product_conditions.suits_warpgroups,
    ),
    _layer(
        "gpu_staged_gemm",
        "one fused implicit GEMM on mma, through shared memory",
        staged_convolution,
        _BOTH,
        product_conditions.ungrouped,
        product_conditions.suits_mma,
        product_conditions.long_aligned_sums,
    ),
    _layer(
        "gpu_direct_gemm",
        "one fused implicit GEMM on mma",
        convolution,
        _BOTH,
        product_conditions.ungrouped,
        product_conditions.suits_mma,
    ),
    _layer(
        "gpu_scalar_gemm",
        "one fused implicit GEMM without tensor cores",
        scalar_convolution,
        (Arithmetic.FIXED_POINT, Arithmetic.FLOAT),
        product_conditions.suits_scalar_tiles,
    ),
)
_DEPTHWISE = (
    _layer(
        "gpu_depthwise",
        "one fused kernel on dp2a, four channels to a thread",
        depthwise,
        _BYTES,
        common.depthwise,
        product_conditions.few_taps,
    ),
    _layer(
        "gpu_float_depthwise",
        "one fused kernel, four channels of a few pixels to a thread",
        wide_depthwise,
        (Arithmetic.FLOAT,),
        common.depthwise,
        product_conditions.narrow_window,
    ),
)
_STEM = _layer(
    "gpu_stem",
    "an implicit GEMM on wgmma, over cells that each hold a stride",
    lambda call: resident_convolution(by_strides(call)),
    _BYTES,
    product_conditions.ungrouped,
    product_conditions.suits_stem,
)
_GROUPED = _rewritten(
    "gpu_grouped_gemm",
    "an implicit GEMM by block-diagonal weights",
    without_groups,
    Arithmetic.BYTES,
    _DENSE,
    product_conditions.few_groups,
)
_INT16_DEPTHWISE = _layer(
    "gpu_int16_depthwise",
    "one fused kernel, four channels of a few pixels to a thread",
    lambda call: wide_depthwise(with_wide_bias(call)),
    (Arithmetic.WIDE,),
    common.depthwise,
    product_conditions.narrow_window,
    product_conditions.narrow_weights_and_result,
)
_REWRITTEN = (
    _rewritten(
        "gpu_int16_gemm",
        "an 8-bit implicit GEMM on the low and the high bytes, whose epilogue joins the sums",
        over_byte_planes,
        Arithmetic.WIDE,
        (*_DENSE, _GROUPED),
        product_conditions.narrow_weights_and_result,
    ),
    _rewritten(
        "gpu_dynamic_range",
        "a kernel that quantizes each sample, and an 8-bit one whose epilogue scales the sums",
        on_quantized_values,
        Arithmetic.DYNAMIC_RANGE,
        (*_DEPTHWISE, *_DENSE, _GROUPED),
        conditions.one_device,
        product_conditions.one_range_for_a_window,
    ),
)
MATRIX_PRODUCTS = tuple(layer.as_row() for layer in (*_DENSE, *_REWRITTEN))
CONVOLUTIONS = tuple(layer.as_row() for layer in (*_DEPTHWISE, _INT16_DEPTHWISE, _STEM, *_DENSE, _GROUPED, *_REWRITTEN))
ROWS = dataclasses.replace(
    row(
        "gpu_rows",
        "one kernel that quantizes a few rows, and multiplies them on dp4a",
        row_product,
        conditions.one_device,
        product_conditions.few_quantized_rows,
    ),
    arithmetic=(Arithmetic.DYNAMIC_RANGE,),
)
BLOCKS = (
    dataclasses.replace(ROWS, conditions=(*ROWS.conditions, common.whole_records), arithmetic=(Arithmetic.BLOCKS,)),
    dataclasses.replace(
        row(
            "gpu_blocks",
            "mma on weights that are unpacked in registers, or for many rows a dot by the unpacked matrix",
            block_product,
            common.whole_records,
            product_conditions.fusable_blocks,
        ),
        arithmetic=(Arithmetic.BLOCKS,),
    ),
)
STRIDED = dataclasses.replace(
    row("gpu_strided_gemm", "mma on both operands as they lie", matrix_product, product_conditions.suits_strides),
    arithmetic=(Arithmetic.BYTES, Arithmetic.WIDE),
)
