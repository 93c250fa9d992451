"""The conditions of the GPU's kernels for products. Each returns None if it holds, and else the reason why not."""

import math

from jacl.arithmetic.parameters import varies_only_along
from jacl.core import dtypes
from jacl.kernels.blocks import DEPTH_STEP
from jacl.kernels.call import AnyCall
from jacl.kernels.conditions import few_patches, suits_half_libraries
from jacl.kernels.formats import DynamicRange
from jacl.kernels.gpu import depthwise, grouped, row_product, support, wide_depthwise
from jacl.kernels.gpu.conditions import reachable
from jacl.kernels.gpu.copier import LEAST_PIECE, PIECE
from jacl.kernels.gpu.patches import Patches
from jacl.kernels.gpu.resident_convolution import ResidentGemm
from jacl.kernels.gpu.scalar_convolution import LEAST_CHANNELS
from jacl.kernels.gpu.sizes import is_small
from jacl.kernels.gpu.strided_product import views_of
from jacl.kernels.gpu.tiles import STEP_BYTES
from jacl.kernels.layouts import Plain, is_known
from jacl.kernels.problems import Arithmetic, Matmul, rows_of


def ungrouped(call: AnyCall) -> str | None:
    return None if call.problem.groups == 1 else "it takes no groups"


def fusable_layer(call: AnyCall) -> str | None:
    problem = call.problem
    if problem.arithmetic is Arithmetic.FLOAT and problem.method not in ("auto", "direct"):
        return f"the method is {problem.method!r}"
    if not varies_only_along(call.packed.epilogue, problem.outputs):
        return "its rounding depends on the position"
    sides = zip(call.x.shape[1:3], problem.window.padding, strict=True)
    cells = call.x.shape[0] * math.prod(length + sum(padding) for length, padding in sides)
    value_bytes = 6 if call.x.dtype == dtypes.FLOAT32 else call.x.dtype.itemsize
    cell_bytes = (max(call.x.shape[3], problem.outputs * problem.depthwise) + 7) * value_bytes
    results = rows_of(problem, call.x) * (problem.outputs + 3)
    result_bytes = results * max(x.dtype.itemsize for x in (call.result, *call.inputs[1:]))
    return reachable(
        cells * cell_bytes, result_bytes, problem.outputs * problem.window.taps * cell_bytes // problem.groups + 1
    )


def fusable_blocks(call: AnyCall) -> str | None:
    if call.target.devices > 1:
        return "the weights may be sharded: use shard_map"
    return reachable(4 * call.x.size, 4 * call.result.size, 2 * math.prod(call.packed.layout.shape))


def few_quantized_rows(call: AnyCall) -> str | None:
    problem, layout = call.problem, call.packed.layout
    if not (isinstance(problem.x, DynamicRange) and problem.x.quantizer.by_cell and isinstance(layout, Plain)):
        return "it is for rows that are quantized one by one, and plain weights"
    if layout.depth % DEPTH_STEP or layout.depth > row_product.MOST_DEPTH:
        return f"the depth must be a multiple of {DEPTH_STEP}, up to {row_product.MOST_DEPTH}"
    if not varies_only_along(call.packed.epilogue, problem.outputs):
        return "its rounding depends on the position"
    rows, weights = rows_of(problem, call.x), math.prod(layout.shape)
    is_few = rows <= row_product.BLOCK_ROWS or rows * weights <= row_product.MOST_PRODUCTS
    return reachable(4 * call.x.size, weights) if is_few else "so many rows gain from tensor cores"


def suits_strides(call: AnyCall) -> str | None:
    """Hold for small products by a caller's own weights, whose sums would otherwise take kernels of their own."""
    packed = call.packed
    if packed.sums is not None or not isinstance(packed.layout, Plain) or is_known(packed.weights) or call.inputs[1:]:
        return "it is for weights that change from call to call"
    if packed.bias is not None or not varies_only_along((packed.epilogue, packed.offset), 1):
        return "it takes no bias, and one scale"
    if packed.layout.depth > 1024 or math.prod(packed.layout.shape) > 2**18:
        return "large weights gain from shared memory"
    if call.x.dtype == dtypes.INT16 and (
        packed.offset is not None or call.problem.w.dtype.kind == "u" or not packed.epilogue
    ):
        return "beside int16 values it takes signed weights without a zero point, and gives no int64 sums"
    if not all(view.has_words for view in views_of(call)[:2]):
        return "its operands' rows must be whole words"
    return reachable(call.x.size * call.x.dtype.itemsize, 4 * call.result.size)


def few_taps(call: AnyCall) -> str | None:
    most = depthwise.MOST_TAPS
    return None if call.problem.window.taps <= most else f"registers hold the weights of at most {most} taps"


def narrow_window(call: AnyCall) -> str | None:
    """Sums of int16 values over so few taps fit int32."""
    widest, window = wide_depthwise.WIDEST_WINDOW, call.problem.window
    fits = (
        call.x.dtype.itemsize <= 4 and window.size[1] <= widest and (call.x.dtype != dtypes.INT16 or window.taps < 256)
    )
    return None if fits else f"it takes values of up to 32 bits, and windows up to {widest} wide"


def narrow_weights_and_result(call: AnyCall) -> str | None:
    fits = call.problem.w.dtype in dtypes.BYTES and call.packed.offset is None and call.packed.epilogue
    return None if fits else "it takes 8-bit weights without a zero point, and gives no int64 sums"


def one_range_for_a_window(call: AnyCall) -> str | None:
    is_whole = not call.problem.x.quantizer.by_cell or call.problem.window.visits_each_cell_of(call.x.shape[1:3])
    return reachable(4 * call.x.size) if is_whole else "each cell has its own scale"


def few_groups(call: AnyCall) -> str | None:
    most = grouped.MOST_GROUPS
    return None if 1 < call.problem.groups <= most and not call.problem.depthwise else f"it takes 2 to {most} groups"


def suits_mma(call: AnyCall) -> str | None:
    return None if call.x.dtype.itemsize <= 2 else "it multiplies 8-bit values and half floats"


def long_aligned_sums(call: AnyCall) -> str | None:
    if call.x.shape[3] * call.x.dtype.itemsize % LEAST_PIECE:
        return f"the channels must be a multiple of {LEAST_PIECE} bytes"
    is_long = call.packed.layout.depth * call.x.dtype.itemsize > 192
    return None if is_long else "the sums are too short to gain from shared memory"


def has_warpgroup_operands(call: AnyCall) -> str | None:
    if not support.has_warpgroups():
        return "it needs a Hopper GPU"
    if call.x.dtype in (dtypes.UINT8, dtypes.FLOAT64) or call.packed.offset is not None:
        return "it takes floats of up to 32 bits or int8, and weights without a zero point"
    if call.x.dtype == dtypes.FLOAT32 and call.problem.precision != "highest":
        return "XLA's own products are faster at this precision"
    size = call.x.dtype.itemsize
    if call.x.shape[3] < 16 or (size < 4 and call.x.shape[3] * size % LEAST_PIECE):
        return f"it needs 16 channels or more, in pieces of {LEAST_PIECE} bytes"
    return None


def suits_stem(call: AnyCall) -> str | None:
    window, outputs = call.problem.window, call.problem.outputs
    if not support.has_warpgroups() or call.x.dtype != dtypes.INT8 or call.packed.offset is not None:
        return "it needs a Hopper GPU, int8 values, and weights without a zero point"
    is_wide = 25 <= window.taps <= 128 and min(window.stride) > 1 and window.dilation == (1, 1)
    if not is_wide or call.x.shape[3] * math.prod(window.stride) > PIECE:
        return "it is for large strided windows over a few channels"
    is_large = outputs >= 32 and not is_small(rows_of(call.problem, call.x) // 8, outputs)
    return None if is_large else "the product is too small for its tiles"


def suits_warpgroups(call: AnyCall) -> str | None:
    depth, outputs = call.packed.layout.depth, call.problem.outputs
    is_deep = depth * min(outputs, 512) >= 2**16 and outputs >= 48 if call.x.dtype == dtypes.INT8 else depth >= 256
    is_large = is_deep and outputs >= 32 and not is_small(rows_of(call.problem, call.x), outputs)
    return None if is_large else "the product is too small for its tiles"


def suits_resident_weights(call: AnyCall) -> str | None:
    if call.x.dtype.itemsize > 2 or min(call.problem.outputs, call.packed.layout.depth) < 64:
        return "it takes int8 or half floats, with 64 terms and 64 outputs or more"
    kernel = ResidentGemm.choose(Patches.of(call, STEP_BYTES), call.problem.outputs)
    if kernel.stages < 2:
        return "shared memory does not hold the weights"
    if kernel.width == 64 and kernel.channels > 128 and kernel.patches.depth >= 1024:
        return "several narrow blocks would each copy the long windows"
    is_large = kernel.rounds > 1 and not is_small(kernel.patches.pixels, kernel.channels)
    return None if is_large else "too few pixels meet each weight"


def beats_the_libraries(call: AnyCall) -> str | None:
    if call.problem.arithmetic is not Arithmetic.FLOAT or call.x.dtype.itemsize != 2:
        return None
    is_vector = isinstance(call.problem, Matmul) and min(rows_of(call.problem, call.x), call.problem.outputs) < 8
    return "cuBLAS or cuDNN is faster" if is_vector or suits_half_libraries(call) is None else None


def suits_scalar_tiles(call: AnyCall) -> str | None:
    problem = call.problem
    if problem.groups > 1 and problem.outputs // problem.groups % LEAST_CHANNELS:
        return f"each group's outputs must be a multiple of {LEAST_CHANNELS}"
    if problem.arithmetic is Arithmetic.FIXED_POINT:
        return None
    if call.x.dtype == dtypes.FLOAT64 or problem.precision != "highest":
        return "it takes floats of up to 32 bits, at the highest precision"
    if problem.window.taps == 1 and problem.groups == 1:
        return "cuBLAS is faster"
    return "a dot over the patches is faster" if few_patches(call) is None else None
