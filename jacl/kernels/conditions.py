"""The conditions under which a kernel applies. Each returns None if it holds, and else the reason why not."""

from jacl.arithmetic.rules.formula import Formula
from jacl.core import dtypes
from jacl.kernels.blocks import DEPTH_STEP, BlockPanels
from jacl.kernels.call import AnyCall, Condition
from jacl.kernels.problems import Matmul, rows_of
from jacl.kernels.xla import fourier, top_k

# XLA computes fewer values than this on the caller's thread, and fuses them with their neighbours.
FEW_VALUES = 512


def on(platform: str) -> Condition:
    def condition(call: AnyCall) -> str | None:
        if call.backend == "xla":
            return 'use_backend("xla") asks for the portable path'
        return None if call.target.platform == platform else f"it is for {platform} only"

    return condition


def without_cudnn(call: AnyCall) -> str | None:
    """Half floats would be widened first."""
    has_cudnn = call.target.platform == "cuda" and call.backend != "xla" and call.x.dtype.itemsize > 2
    return "cuDNN is as fast" if has_cudnn else None


def suits_half_libraries(call: AnyCall) -> str | None:
    """Hold where cuBLAS or cuDNN is as exact as jacl's own kernels, and faster.

    XLA turns a product with a single row or column into a loop, which would round each term. A bias needs the float32
    sums, which cost too much in a large result.
    """
    problem, has_bias = call.problem, call.packed.bias is not None
    if call.x.dtype.itemsize != 2 or getattr(problem, "method", "auto") not in ("auto", "direct"):
        return "it takes half floats, by the default method"
    if min(rows_of(problem, call.x), problem.outputs, call.packed.layout.shape[3]) < 8:
        return "the product is too small"
    if isinstance(problem, Matmul):
        return "it would round before it adds the bias" if has_bias and call.result.size > 2**21 else None
    if problem.groups > 1 or may_be_transformed(call) is None:
        return "it takes ungrouped layers with a stride or a 1x1 kernel"
    if problem.channels_first:
        return (
            None if problem.window.visits_each_cell_of(call.x.shape[2:]) else "of NCHW layers it takes pointwise ones"
        )
    return "it would round before it adds the bias" if has_bias else None


def may_be_transformed(call: AnyCall) -> str | None:
    """Hold where cuDNN might take the FFT or large Winograd tiles, which let a value spoil other windows' results."""
    window = call.problem.window
    return None if window.taps > 1 and window.stride == window.dilation == (1, 1) else "cuDNN sums it directly"


def few_patches(call: AnyCall) -> str | None:
    rows = rows_of(call.problem, call.x)
    is_few = rows * call.problem.outputs <= 2**19 and call.problem.window.taps <= 49 and not call.problem.depthwise
    return (
        None if is_few and rows * call.problem.groups * call.packed.layout.depth <= 2**24 else "it has too many patches"
    )


def method(*names: str) -> Condition:
    return lambda call: None if call.problem.method in names else f"the method is {call.problem.method!r}"


def depthwise(call: AnyCall) -> str | None:
    return None if call.problem.depthwise else "a group reads more than one channel"


def dense_groups(call: AnyCall) -> str | None:
    return "it is depthwise" if call.problem.depthwise else None


def asked_for_or_pointwise(call: AnyCall) -> str | None:
    problem = call.problem
    pointwise = problem.method == "auto" and problem.window.taps == 1 and problem.groups == 1
    return None if problem.method == "gemm" or pointwise else 'it serves 1x1 kernels and method="gemm"'


def several_devices(call: AnyCall) -> str | None:
    return None if call.target.devices > 1 else "the program runs on one device"


def small_factors(call: AnyCall) -> str | None:
    largest = max(max(fourier.factors(call.x.shape[axis])) for axis in call.problem.axes)
    return None if largest <= fourier.LARGEST_FACTOR else f"a length has too large a factor, {largest}"


def few_of_long_rows(call: AnyCall) -> str | None:
    if call.target.devices > 1:
        return "the rows may be sharded"
    return None if top_k.chunk_length(call.x.shape[-1], call.problem.k) else "k is too large a share of a row"


def whole_records(call: AnyCall) -> str | None:
    if call.x.dtype == dtypes.FLOAT64:
        return "it takes floats of up to 32 bits"
    return None if BlockPanels.takes(call.problem.w) else f"a block must be a multiple of {DEPTH_STEP}"


def may_copy(call: AnyCall) -> str | None:
    """A generated map cannot write over its input, and XLA's loops over plain arrays can."""
    is_in_place = isinstance(call.packed[0], Formula) and call.result.shape in call.target.donated
    return "its result may go to a donated buffer" if is_in_place else None
