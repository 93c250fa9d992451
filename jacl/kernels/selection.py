"""The one table that picks a kernel for a problem, by its formats, its shape and the platform."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax

from jacl.core.errors import ValidationError
from jacl.core.explanation import Explanation
from jacl.kernels import composite, conditions, operations
from jacl.kernels.bundle import whole
from jacl.kernels.call import AnyCall, Call, Condition, as_nhwc, on_nhwc
from jacl.kernels.conditions import method, on
from jacl.kernels.cpu import kernel as cpu
from jacl.kernels.cpu import products as cpu_products
from jacl.kernels.epilogue import apply_to_arrays
from jacl.kernels.gpu import product_table as gpu_products
from jacl.kernels.gpu import table as gpu
from jacl.kernels.kernel import Kernel
from jacl.kernels.padding import Padding
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Arithmetic, Contraction, Convolution, Matmul
from jacl.kernels.recurrence import Recurrence, Svdf
from jacl.kernels.xla import blocks, fixed_point, floating, fourier, integer, padding, spectral, top_k

FLOAT, BYTES, WIDE, FIXED_POINT, DYNAMIC_RANGE, BLOCKS = Arithmetic


def _plain(function: Callable[..., jax.Array]) -> Callable[[AnyCall], jax.Array]:
    return lambda call: function(call.problem, call.x, call.packed)


def _product(function: Callable[..., jax.Array], **options: Any) -> Callable[[AnyCall], jax.Array]:
    """Wrap a function that gives a product's sums, or for floats its own result, from portable parameters."""

    def run(call: Call[Contraction, Parameters]) -> jax.Array:
        sums = function(call.problem, call.x, call.packed.portable(call.problem), **options)
        return apply_to_arrays(call.packed.epilogue, sums, call.inputs[1:])

    return run


def _xla(
    name: str,
    description: str,
    arithmetic: Arithmetic,
    sums: Callable[..., jax.Array],
    *needs: Condition,
    **options: Any,
) -> Kernel:
    return Kernel(name, description, on_nhwc(_product(sums, **options)), needs, (arithmetic,))


def _composite(name: str, description: str, arithmetic: Arithmetic, build: Callable[..., jax.Array]) -> Kernel:
    function = functools.partial(build, lambda call: run(call))
    kernel = Kernel(name, description, on_nhwc(function), (), (arithmetic,))
    return dataclasses.replace(kernel, pack=_pack_for_bytes) if arithmetic is WIDE else kernel


def _pack_for_bytes(call: Call[Contraction, Parameters]) -> Parameters:
    narrow = composite.low_byte_call(as_nhwc(call))
    return call.packed if narrow is None else composite.with_packed_weights(call.packed, prepare(narrow))


def _in_panels(call: Call[Contraction, Parameters]) -> Parameters:
    return call.packed.in_panels(call.problem)


def _cpu(name: str, description: str, *others: Condition) -> Kernel:
    return Kernel(
        name,
        description,
        cpu.run,
        (on("cpu"), lambda call: cpu.refuse_target(call.target), *others, cpu.refusal),
        generated_for="cpu",
    )


def _cpu_product(name: str, description: str, arithmetic: tuple[Arithmetic, ...], *others: Condition) -> Kernel:
    return dataclasses.replace(_cpu(name, description, *others), arithmetic=arithmetic, pack=cpu.pack)


_PORTABLE_OPERATION = Kernel(
    "xla", "plain XLA operations", lambda call: call.problem.portable(*call.inputs, *call.packed)
)
_CPU_NORM = _cpu("cpu_norm", "generated passes over each line")
_CPU_SOFTMAX = _cpu("cpu_softmax", "three generated passes over each line")
_HALF_LIBRARIES = Kernel(
    "half_floats",
    "cuBLAS or cuDNN on tensor cores",
    floating.in_half_floats,
    (on("cuda"), conditions.suits_half_libraries),
    (FLOAT,),
)
_INSTEAD_OF_CUDNN = on("cuda"), conditions.may_be_transformed
# Convolutions and matrix products share these.
_OTHER_FORMATS = (
    _cpu_product("cpu_fixed_point", "a generated implicit GEMM of rounded products", (FIXED_POINT,)),
    _xla("fixed_point", FIXED_POINT.value, FIXED_POINT, fixed_point.convolution),
    _cpu_product(
        "cpu_dynamic_range", "generated code that quantizes each sample, multiplies and scales", (DYNAMIC_RANGE,)
    ),
    _composite(
        "dynamic_range", "an 8-bit product between XLA's own conversions", DYNAMIC_RANGE, composite.around_integers
    ),
    _composite("by_bytes", "8-bit products of the high and the low bytes, joined in 64 bits", WIDE, composite.by_bytes),
)

# The first kernel for a problem's formats whose conditions hold runs. The last has no conditions.
TABLE: Mapping[type, tuple[Kernel, ...]] = {
    Convolution: (
        _xla("winograd", "Winograd's tiles", FLOAT, spectral.winograd, method("winograd")),
        _xla(
            "fft_by_dots",
            "a product of spectra, in steps that XLA can shard",
            FLOAT,
            spectral.fft,
            method("fft"),
            conditions.several_devices,
            by_dots=True,
        ),
        _xla("fft", "a product of spectra", FLOAT, spectral.fft, method("fft")),
        *gpu_products.CONVOLUTIONS,
        _HALF_LIBRARIES,
        _cpu_product(
            "cpu_depthwise", "a generated kernel that runs along the rows", (BYTES, FLOAT, WIDE), cpu_products.depthwise
        ),
        _cpu_product("cpu_winograd", "generated products of Winograd's 2x2 tiles", (FLOAT,), cpu_products.winograd),
        _cpu_product("cpu_convolution", "a generated implicit GEMM", (BYTES, FLOAT)),
        _xla("depthwise", "shifted multiply-adds in int32", BYTES, integer.depthwise, conditions.depthwise),
        _xla("tap_dots", "one int8 dot for each tap", BYTES, integer.tap_dots, method("direct")),
        _xla("im2col", "one int8 dot over patches, padded to a safe depth", BYTES, integer.im2col),
        _xla("im2col", "one dot over patches", FLOAT, floating.im2col, conditions.asked_for_or_pointwise),
        _xla(
            "depthwise",
            "shifted multiply-adds",
            FLOAT,
            floating.depthwise,
            conditions.depthwise,
            conditions.without_cudnn,
        ),
        _xla("im2col", "one dot over patches", FLOAT, floating.im2col, *_INSTEAD_OF_CUDNN, conditions.few_patches),
        _xla(
            "direct_sums",
            "cuDNN, kept from its transforms",
            FLOAT,
            floating.strided_convolution,
            *_INSTEAD_OF_CUDNN,
            conditions.dense_groups,
        ),
        _xla("convolution", "XLA's own convolution", FLOAT, floating.convolution),
        *_OTHER_FORMATS,
    ),
    Matmul: (
        gpu_products.STRIDED,
        gpu_products.ROWS,
        *gpu_products.MATRIX_PRODUCTS,
        _HALF_LIBRARIES,
        _cpu_product("cpu_matmul", "a generated GEMM", (BYTES, FLOAT)),
        _xla("dot", "one int8 dot, padded to a safe depth", BYTES, integer.im2col),
        _xla("dot", "XLA's own dot", FLOAT, floating.im2col),
        *_OTHER_FORMATS,
        *(dataclasses.replace(kernel, pack=_in_panels) for kernel in gpu_products.BLOCKS),
        dataclasses.replace(
            _cpu("cpu_blocks", "generated int8 products that are scaled block by block"),
            arithmetic=(BLOCKS,),
            pack=_in_panels,
        ),
        Kernel(
            "dequantized",
            "a float product by the scaled weights",
            lambda call: apply_to_arrays(call.packed.epilogue, _plain(blocks.product)(call), call.inputs[1:]),
            arithmetic=(BLOCKS,),
            pack=_in_panels,
        ),
    ),
    Padding: (
        gpu.PAD,
        _cpu("cpu_pad", "a generated copy"),
        Kernel("xla", "XLA's own padding", _plain(padding.by_values)),
    ),
    Recurrence: (gpu.RECURRENCE, _PORTABLE_OPERATION),
    Svdf: (gpu.SVDF, _PORTABLE_OPERATION),
    fourier.Fourier: (
        _cpu("cpu_fft", "generated butterflies, with a line in each lane"),
        Kernel(
            "dots",
            "small matrix products, which XLA can shard",
            _plain(fourier.by_dots),
            (conditions.several_devices, conditions.small_factors),
        ),
        Kernel("xla", "XLA's own transform", _plain(fourier.by_xla)),
    ),
    operations.Map: (
        gpu.MAP,
        gpu.HALF_TABLE,
        _cpu("cpu_map", "a generated loop", conditions.may_copy),
        _PORTABLE_OPERATION,
    ),
    operations.Move: (gpu.MOVE, _cpu("cpu_move", "a generated strided copy or transposition"), _PORTABLE_OPERATION),
    operations.Join: (gpu.JOIN, _cpu("cpu_join", "a generated copy of each array's rows"), _PORTABLE_OPERATION),
    operations.Gather: (gpu.GATHER, _cpu("cpu_gather", "a generated copy of each slice"), _PORTABLE_OPERATION),
    operations.SliceAt: (_cpu("cpu_slice_at", "a generated strided copy"), _PORTABLE_OPERATION),
    operations.Overwrite: (_cpu("cpu_overwrite", "a generated copy of each update, in place"), _PORTABLE_OPERATION),
    operations.Boxes: (_cpu("cpu_boxes", "a generated loop over whole boxes"), _PORTABLE_OPERATION),
    operations.Regions: (gpu.REGIONS, _cpu("cpu_regions", "a generated loop over each bin"), _PORTABLE_OPERATION),
    operations.Suppression: (
        *gpu.SUPPRESSIONS,
        _cpu("cpu_suppression", "a generated search that compares each box with those kept so far"),
        _PORTABLE_OPERATION,
    ),
    operations.Pool: (gpu.POOL, _cpu("cpu_pool", "two generated passes for each row of windows"), _PORTABLE_OPERATION),
    operations.Unpool: (_cpu("cpu_unpool", "a generated scatter"), _PORTABLE_OPERATION),
    operations.Reduce: (gpu.COLUMNS, gpu.EXTREMES, _cpu("cpu_reduce", "a generated reduction"), _PORTABLE_OPERATION),
    operations.RunningSum: (gpu.RUNNING_SUM, _cpu("cpu_cumsum", "a generated prefix sum"), _PORTABLE_OPERATION),
    operations.Standardize: (gpu.STANDARDIZE, _CPU_NORM, _PORTABLE_OPERATION),
    operations.L2Normalize: (_CPU_NORM, _PORTABLE_OPERATION),
    operations.ArgExtreme: (gpu.ARG_EXTREME, _cpu("cpu_argmax", "a generated search"), _PORTABLE_OPERATION),
    operations.TopK: (
        _cpu("cpu_top_k", "a generated scan that keeps a heap"),
        Kernel(
            "best_chunks",
            "two short sorts: of the chunks of each row, and of the best chunks' values",
            lambda call: top_k.by_chunks(call.x, call.problem.k),
            (on("cuda"), conditions.few_of_long_rows),
        ),
        _PORTABLE_OPERATION,
    ),
    operations.Softmax: (gpu.SOFTMAX, _CPU_SOFTMAX, _PORTABLE_OPERATION),
    operations.FloatSoftmax: (gpu.FLOAT64_SOFTMAX, _CPU_SOFTMAX, _PORTABLE_OPERATION),
    operations.Bilinear: (gpu.RESIZE, _cpu("cpu_resize", "a generated blend of four cells"), _PORTABLE_OPERATION),
    operations.Nearest: (_cpu("cpu_resize", "a generated copy of cells"), _PORTABLE_OPERATION),
}


def _candidates(call: AnyCall) -> list[Kernel]:
    kernels = TABLE[type(call.problem)]
    if not isinstance(call.problem, Contraction):
        return list(kernels)
    return [kernel for kernel in kernels if call.problem.arithmetic in kernel.arithmetic]


def select(call: AnyCall) -> Kernel:
    """Return the kernel that runs `call`."""
    kernels = _candidates(call)
    chosen = next(kernel for kernel in kernels if kernel.refusal(call) is None)
    is_forced = call.backend == "fused" and getattr(call.problem, "arithmetic", None) is BYTES
    if is_forced and chosen.generated_for is None:
        platform = "cpu" if call.target.platform == "cpu" else "cuda"
        reasons = "; ".join(
            f"not {each.name}: {each.refusal(call)}" for each in kernels if each.generated_for == platform
        )
        raise ValidationError(f'use_backend("fused"): no generated kernel takes this layer: {reasons}')
    return chosen


def run(call: AnyCall) -> jax.Array:
    """Compute a call with the kernel that the table picks for it."""
    kernel = select(call)
    return kernel.run(call if kernel.generated_for else call.replace(packed=whole(call.packed)))


def prepare(call: Call[Contraction, Parameters]) -> Parameters:
    """Pack a product's parameters for the kernel that would run `call`."""
    kernel = select(call.replace(backend="xla" if call.backend == "xla" else "auto"))
    return kernel.pack(call) if kernel.pack else call.packed.portable(call.problem)


def explain(call: AnyCall) -> Explanation:
    """Name the kernel that runs `call`, with the reason against each of the others."""
    chosen = select(call)
    others = (kernel for kernel in _candidates(call) if kernel is not chosen)
    rejected = {kernel.name: kernel.refusal(call) or f"{chosen.name} comes first" for kernel in others}
    return Explanation(call.target.platform, chosen.name, chosen.description, rejected)
