"""When the generated kernels take a Fourier transform, and its routines: one for each axis."""

import math
from collections.abc import Sequence

from jacl.kernels.call import AnyCall
from jacl.kernels.cpu.program.network import Network, Source
from jacl.kernels.cpu.routines.butterflies import RADICES, radices
from jacl.kernels.cpu.routines.fourier import Transform

_LONGEST = 4096  # A register's lines then still fit the second-level cache.
_FEWEST_LINES = 4
_MOST_PLANE_VALUES = 2**19


def _shapes(call: AnyCall) -> list[tuple[int, int, int]]:
    """Return the array as `[outer, length, inner]` for each of its axes, from the last."""
    shape = call.x.shape
    axes = sorted((axis % len(shape) for axis in call.problem.axes), reverse=True)
    return [(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])) for axis in axes]


def refusal(call: AnyCall) -> str | None:
    if len(call.problem.axes) > 1 and math.prod(_shapes(call)[-1][1:]) > _MOST_PLANE_VALUES:
        return "a plane would leave the cache between its two passes, which XLA makes in place"
    for outer, length, inner in _shapes(call):
        if length > _LONGEST or radices(length)[-1] not in RADICES:
            return f"it takes lengths from 2 to {_LONGEST} whose prime factors are at most {max(RADICES)}"
        if (inner if inner > 1 else outer) < _FEWEST_LINES:
            return f"it transforms at least {_FEWEST_LINES} neighbouring lines at once"
    return None


def add(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    (values,), dtype = sources, call.x.dtype
    for shape in _shapes(call):
        values = network.add(Transform(network.isa, shape, dtype, call.problem.inverse), [values])
        dtype = call.result.dtype
    return values
