"""The GPU's rows of the selection table for operations without weights, and for recurrent layers."""

import dataclasses

from jacl.kernels import conditions as common
from jacl.kernels.gpu import conditions
from jacl.kernels.gpu.argmax import arg_extreme
from jacl.kernels.gpu.columns import reduce_columns, standardize_columns
from jacl.kernels.gpu.elementwise import apply_map, look_up_halves
from jacl.kernels.gpu.float64_softmax import float64_softmax
from jacl.kernels.gpu.moves import gather, join, move
from jacl.kernels.gpu.padding import pad
from jacl.kernels.gpu.pooling import max_pool
from jacl.kernels.gpu.recurrence import recur
from jacl.kernels.gpu.regions import region_bins
from jacl.kernels.gpu.resize import bilinear
from jacl.kernels.gpu.rows import row
from jacl.kernels.gpu.running_sum import running_sum
from jacl.kernels.gpu.softmax import softmax
from jacl.kernels.gpu.sorted_suppression import suppress_sorted
from jacl.kernels.gpu.suppression import suppress
from jacl.kernels.gpu.svdf import svdf
from jacl.kernels.kernel import Kernel

ARG_EXTREME = row("gpu_argmax", "a few threads for each row", arg_extreme, conditions.rows_of_short_integers)
RUNNING_SUM = row("gpu_cumsum", "a warp for each row", running_sum, conditions.forward_sums_of_rows)
MOVE = row("gpu_move", "a copy of up to 16 bytes for each thread", move, conditions.one_device, conditions.long_runs)
GATHER = row(
    "gpu_gather", "a copy of up to 16 bytes for each thread", gather, conditions.one_device, conditions.long_slices
)
SOFTMAX = row("gpu_softmax", "one kernel that holds each row in registers", softmax, conditions.fusable_softmax)
FLOAT64_SOFTMAX = row(
    "gpu_softmax", "one kernel that holds each row in registers", float64_softmax, conditions.rows_of_float64
)
POOL = row(
    "gpu_max_pool", "a thread for 16 channels of a window", max_pool, conditions.one_device, conditions.maxima_of_bytes
)
COLUMNS = row(
    "gpu_columns", "a block for a few columns", reduce_columns, conditions.one_device, conditions.long_columns
)
STANDARDIZE = dataclasses.replace(COLUMNS, run=standardize_columns)
EXTREMES = Kernel(
    "gpu_extremes",
    "XLA's reduction alone, which keeps a NaN on a GPU",
    lambda call: getattr(call.x, call.problem.kind)(call.problem.axes, keepdims=len(call.result.shape) == call.x.ndim),
    (common.on("cuda"), conditions.usable, conditions.one_device, conditions.extremes_of_floats),
)
RESIZE = row("gpu_resize", "one kernel that blends four cells", bilinear, conditions.fusable_resize)
HALF_TABLE = row(
    "gpu_half_table",
    "a table of every half float's result, in shared memory",
    look_up_halves,
    conditions.one_device,
    conditions.costly_function_of_halves,
    common.may_copy,
)
MAP = row(
    "gpu_map",
    "rules on 16 bytes at a time, with tables in shared memory",
    apply_map,
    conditions.one_device,
    conditions.suits_map,
    common.may_copy,
)
PAD = row("gpu_pad", "a gather of 16 bytes for each thread", pad, conditions.fusable_padding)
JOIN = row(
    "gpu_join", "a copy of 16 bytes for each thread", join, conditions.one_device, conditions.narrow_aligned_rows
)
REGIONS = row(
    "gpu_regions", "a thread for four channels of a bin", region_bins, conditions.one_device, conditions.fusable_regions
)
SUPPRESSIONS = (
    row(
        "gpu_sorted_suppression",
        "a sort, and one block that judges 32 boxes at a time",
        suppress_sorted,
        conditions.one_device,
        conditions.worth_sorting,
    ),
    row("gpu_suppression", "one block that picks box after box", suppress, conditions.one_device, conditions.few_boxes),
)
RECURRENCE = row(
    "gpu_recurrence",
    "one kernel for all steps, which holds the weights",
    recur,
    conditions.one_device,
    conditions.resident_recurrence,
)
SVDF = row(
    "gpu_svdf", "one kernel with a few lanes for each result", svdf, conditions.one_device, conditions.small_svdf
)
