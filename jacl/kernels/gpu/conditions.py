"""The conditions under which a GPU kernel applies. Each returns None if it holds, and else the reason why not."""

import math

import numpy as np

from jacl.arithmetic.rules.formula import Formula
from jacl.core import dtypes
from jacl.core.explanation import Target
from jacl.core.sharding import batch_split
from jacl.kernels.axes import runs_of
from jacl.kernels.backend import current_backend
from jacl.kernels.call import AnyCall
from jacl.kernels.gpu import (
    argmax,
    columns,
    elementwise,
    moves,
    pooling,
    recurrence,
    running_sum,
    softmax,
    sorted_suppression,
    support,
    suppression,
    svdf,
)
from jacl.kernels.gpu.copier import LEAST_PIECE
from jacl.kernels.gpu.threads import WARP
from jacl.kernels.views import composed

# Kernels index with int32, and round their grids up.
_MOST_BYTES = 2**31 - 2**24
_SHORT_INTEGERS = frozenset({dtypes.BOOL, dtypes.INT8, dtypes.UINT8, dtypes.INT16, dtypes.UINT16})


def refuse_target(target: Target) -> str | None:
    """Return why no fused kernel can be part of a program for an NVIDIA GPU, or None."""
    return "an exported program must not depend on one version of XLA" if target.exported else support.refusal()


def fuses_for(target: Target) -> bool:
    """Tell whether a model's layers may be fused into these kernels."""
    is_alone = target.platform == "cuda" and target.devices == 1 and not target.mapped
    return is_alone and current_backend() != "xla" and refuse_target(target) is None


def usable(call: AnyCall) -> str | None:
    """Hold where some fused kernel could run."""
    if call.target.devices > 1 and (call.target.mapped or batch_split(call.x, call.target.devices) is None):
        return "only a batch that is split evenly over the devices can be partitioned: use shard_map"
    return refuse_target(call.target)


def reachable(*sizes: int) -> str | None:
    """Hold if a kernel can index arrays of these numbers of bytes."""
    fits = all(0 < size < _MOST_BYTES for size in sizes)
    return None if fits else "it needs arrays that are not empty, and that 32-bit offsets reach"


def fusable_softmax(call: AnyCall) -> str | None:
    return _rows_up_to(softmax.LONGEST_ROW, call) or reachable(WARP * math.prod(call.x.shape[:-1]), 2 * call.x.size)


def rows_of_float64(call: AnyCall) -> str | None:
    if call.x.dtype != dtypes.FLOAT64:
        return "XLA takes narrower floats in one pass, and fuses them"
    return fusable_softmax(call) or reachable(8 * call.x.size)


def rows_of_short_integers(call: AnyCall) -> str | None:
    if call.x.dtype not in _SHORT_INTEGERS:
        return "it takes bools, and integers of up to 16 bits"
    return _rows_up_to(argmax.LONGEST_ROW, call) or reachable(2 * call.x.size, WARP * call.problem.result.size)


def forward_sums_of_rows(call: AnyCall) -> str | None:
    if call.problem.exclusive or call.problem.reverse:
        return "it takes inclusive sums from the first value on"
    sizes = call.x.size * call.x.dtype.itemsize, WARP * math.prod(call.x.shape[:-1])
    return _real_values(call, 8) or _rows_up_to(running_sum.LONGEST_ROW, call) or reachable(*sizes)


def _moved_one_by_one(call: AnyCall) -> str | None:
    """XLA moves these dtypes in narrow accesses. Floats stay there all the same, as it fuses them."""
    if call.x.dtype not in (*_SHORT_INTEGERS, np.complex128):
        return "it takes bools, integers of up to 16 bits, and complex128"
    if call.result.size < elementwise.LEAST_VALUES:
        return "so few values gain more from XLA's fusion"
    return reachable(*(x.size * x.dtype.itemsize for x in (*call.inputs, call.result)))


def long_runs(call: AnyCall) -> str | None:
    if reason := _moved_one_by_one(call):
        return reason
    views = composed(call.problem.views)
    if call.packed or call.problem.parts > 1 or len(views) != 1 or views[0].is_whole(call.x.size):
        return "it takes one strided view that moves the values, and changes none"
    return None if call.result.size < moves.FEW_VALUES else _in_pieces(moves.Move.of(call).piece)


def long_slices(call: AnyCall) -> str | None:
    if call.inputs[1].dtype.itemsize > 4:
        return "it takes indices of up to 32 bits"
    return _moved_one_by_one(call) or _in_pieces(moves.Gather.of(call).piece)


def _in_pieces(piece: int) -> str | None:
    return None if piece >= LEAST_PIECE else f"it copies aligned runs of {LEAST_PIECE} bytes or more"


def _of_bytes(call: AnyCall) -> str | None:
    return None if call.x.dtype in dtypes.BYTES else f"it takes {dtypes.either(dtypes.BYTES)}"


def _real_values(call: AnyCall, most_bytes: int) -> str | None:
    dtype = call.x.dtype
    fits = dtype.itemsize <= most_bytes and (dtype.kind in "biuf" or dtype == dtypes.BFLOAT16)
    return None if fits else f"it takes real values of 8 to {8 * most_bytes} bits"


def _rows_up_to(longest: int, call: AnyCall) -> str | None:
    if call.problem.axes != (-1,):
        return "it works along the last axis"
    if call.target.devices > 1 and len(call.x.shape) == 1:
        return "one row cannot be split over several devices"
    return reachable(call.x.size) if call.x.shape[-1] <= longest else f"registers hold rows of at most {longest} values"


def maxima_of_bytes(call: AnyCall) -> str | None:
    problem = call.problem
    if problem.kind != "max" or len(problem.window.size) != 2 or problem.layout.channels_first or not call.packed:
        return "it takes the maxima of quantized NHWC images"
    if call.x.shape[-1] % 4 or problem.window.taps > pooling.MOST_TAPS:
        return f"it needs channels in fours, and windows of up to {pooling.MOST_TAPS} cells"
    return _of_bytes(call) or reachable(call.x.size, call.result.size)


def long_columns(call: AnyCall) -> str | None:
    if getattr(call.problem, "kind", None) == "prod" or not dtypes.is_float(call.x.dtype):
        return "it takes floats, and no products"
    if -1 in call.problem.axes or len(runs_of(call.problem.axes, len(call.x.shape))) > 1:
        return "it works along consecutive axes before the last"
    strips = columns.Strips.of(call)
    if not columns.SHORTEST <= strips.rows <= columns.LONGEST:
        return f"it takes {columns.SHORTEST} to {columns.LONGEST} values in each column"
    if strips.grid.blocks > columns.MOST_BLOCKS or call.x.size >= columns.FEW_VALUES:
        return "XLA is as fast on so many values, and fuses them"
    return reachable(call.x.size)


def extremes_of_floats(call: AnyCall) -> str | None:
    is_extreme = call.problem.kind in ("min", "max") and dtypes.is_float(call.x.dtype)
    return None if is_extreme else "it takes the smallest or the largest floats"


def fusable_resize(call: AnyCall) -> str | None:
    return _of_bytes(call) or reachable(call.x.size, call.x.shape[0] * math.prod(call.problem.result.shape[1:]))


def fusable_padding(call: AnyCall) -> str | None:
    if call.target.devices > 1 and call.result.shape[0] != call.x.shape[0]:
        return "a padded batch cannot be split over several devices"
    return _real_values(call, 4) or reachable(call.x.size, call.result.size * call.x.dtype.itemsize)


def suits_map(call: AnyCall) -> str | None:
    """XLA moves few bytes with each instruction, and takes float32 steps in float64. But it fuses neighbours."""
    rule, arrays = call.packed[0], (*call.inputs, call.result)
    least = elementwise.LEAST_VALUES
    if isinstance(rule, Formula):
        is_fill = rule.cost == 0 and call.result.dtype.itemsize <= 2
        are_narrow = all(x.dtype in _SHORT_INTEGERS for x in arrays) and not rule.dtypes & {*dtypes.HALVES}
        if not (is_fill or are_narrow):
            return (
                "of the operators on plain arrays, it takes only those on bools and narrow integers, and narrow fills"
            )
        if "div" in rule.steps:
            return "XLA divides as fast"
        least = elementwise.LEAST_PLAIN_VALUES if is_fill or rule.dtypes == {dtypes.BOOL} else least
    elif any(dtypes.is_float(x.dtype) or x.dtype == dtypes.INT4 for x in arrays):
        return "it takes no floats, which XLA fuses with their neighbours, and no int4"
    if call.result.size < least:
        return "so few values gain more from XLA's fusion"
    return reachable(*(x.size * x.dtype.itemsize for x in arrays))


def costly_function_of_halves(call: AnyCall) -> str | None:
    rule, x = call.packed[0], call.x
    if not (isinstance(rule, Formula) and len(call.inputs) == 1 and x.dtype == call.result.dtype in dtypes.HALVES):
        return "it takes a function of one half float"
    if rule.cost < elementwise.LEAST_TABULATED_COST or x.size < elementwise.LEAST_TABULATED_VALUES:
        return "XLA computes it sooner, and fuses it with its neighbours"
    return reachable(2 * x.size) if support.has_warpgroups() else "only Hopper's shared memory holds the table"


def one_device(call: AnyCall) -> str | None:
    return None if call.target.devices == 1 else "its arrays may be sharded: use shard_map"


def fusable_regions(call: AnyCall) -> str | None:
    arrays = call.x, call.result, *(taps.cells for taps in call.packed[:2])
    most_bytes = 8 if call.packed[0].weights is None else 4
    return _real_values(call, most_bytes) or reachable(*(array.size * array.dtype.itemsize for array in arrays))


def worth_sorting(call: AnyCall) -> str | None:
    boxes, count = call.x.shape[0], call.result.size
    if boxes > sorted_suppression.MOST_BOXES or count > sorted_suppression.MOST_KEPT:
        return f"it keeps up to {sorted_suppression.MOST_KEPT} of {sorted_suppression.MOST_BOXES} boxes"
    if count <= suppression.FEW_KEPT and boxes <= min(call.problem.limit, suppression.MOST_BOXES):
        return "so few boxes are picked sooner than all are sorted"
    return reachable(call.x.size, count)


def few_boxes(call: AnyCall) -> str | None:
    most = suppression.MOST_BOXES
    if min(call.x.shape[0], call.problem.limit) > most:
        return f"registers hold the scores of at most {most} boxes"
    return reachable(call.x.size, call.result.size)


def narrow_aligned_rows(call: AnyCall) -> str | None:
    if any(call.packed[0]) or len(call.inputs) > moves.MOST_ARRAYS:
        return f"it joins up to {moves.MOST_ARRAYS} arrays of one quantization"
    if reason := (None if call.x.dtype == np.complex128 else _real_values(call, 2)) or reachable(
        *(x.size for x in call.inputs), call.result.size * call.x.dtype.itemsize
    ):
        return reason
    is_aligned = all(run % moves.PIECE == 0 for run in call.problem.runs(call.inputs))
    return None if is_aligned else f"each array must give a row a multiple of {moves.PIECE} bytes"


def resident_recurrence(call: AnyCall) -> str | None:
    if call.packed[0].matrices[0].shape[0] % recurrence.TERMS:
        return f"the units must be a multiple of {recurrence.TERMS}"
    if reason := reachable(4 * call.x.size):
        return reason
    kernel = recurrence.Recur.of(call)
    if kernel.grid.block_threads > 1024 or kernel.grid.shared_bytes > support.shared_bytes():
        return "registers and shared memory do not hold the weights"
    return (
        None if kernel.grid.blocks <= recurrence.MOST_BLOCKS else "so many sequences gain from a product in each step"
    )


def small_svdf(call: AnyCall) -> str | None:
    x, feature, _, state = call.inputs
    if x.dtype != feature.dtype:
        return "it takes values and weights of one dtype"
    is_few = (
        x.shape[0] * feature.size <= svdf.MOST_PRODUCTS
        and max(x.shape[1], state.shape[1] // feature.shape[0]) * call.problem.rank <= svdf.MOST_TERMS
    )
    return reachable(x.size, feature.size, 8 * state.size) if is_few else "so many products gain from tensor cores"
