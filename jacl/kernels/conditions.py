"""The conditions under which a kernel applies. Each returns None if it holds, and else the reason why not."""

from jacl.core import dtypes
from jacl.kernels.blocks import DEPTH_STEP, BlockPanels
from jacl.kernels.call import AnyCall, Condition
from jacl.kernels.xla import fourier


def on(platform: str) -> Condition:
    def condition(call: AnyCall) -> str | None:
        if call.backend == "xla":
            return 'use_backend("xla") asks for the portable path'
        return None if call.target.platform == platform else f"it is for {platform} only"

    return condition


def without_cudnn(call: AnyCall) -> str | None:
    return "cuDNN is as fast" if call.target.platform == "cuda" and call.backend != "xla" else None


def method(*names: str) -> Condition:
    return lambda call: None if call.problem.method in names else f"the method is {call.problem.method!r}"


def depthwise(call: AnyCall) -> str | None:
    return None if call.problem.depthwise else "a group reads more than one channel"


def asked_for_or_pointwise(call: AnyCall) -> str | None:
    problem = call.problem
    pointwise = problem.method == "auto" and problem.window.taps == 1 and problem.groups == 1
    return None if problem.method == "gemm" or pointwise else 'it serves 1x1 kernels and method="gemm"'


def several_devices(call: AnyCall) -> str | None:
    return None if call.target.devices > 1 else "the program runs on one device"


def small_factors(call: AnyCall) -> str | None:
    largest = max(max(fourier.factors(call.x.shape[axis])) for axis in call.problem.axes)
    return None if largest <= fourier.LARGEST_FACTOR else f"a length has too large a factor, {largest}"


def whole_records(call: AnyCall) -> str | None:
    if call.x.dtype == dtypes.FLOAT64:
        return "it takes floats of up to 32 bits"
    return None if BlockPanels.takes(call.problem.w) else f"a block must be a multiple of {DEPTH_STEP}"
