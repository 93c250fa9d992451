"""An operation along some axes, as lines that lie between outer and inner positions."""

import itertools
import math
from collections.abc import Sequence

from jacl.kernels.call import AnyCall


def runs_of(axes: Sequence[int], rank: int) -> list[range]:
    """Cut axes into runs of consecutive ones.

    >>> runs_of((-1, 0, 2), 4), runs_of((), 4)
    ([range(0, 1), range(2, 4)], [range(0, 0)])
    """
    groups = itertools.groupby(enumerate(sorted(axis % rank for axis in axes)), lambda pair: pair[1] - pair[0])
    runs = ([axis for _, axis in group] for _, group in groups)
    return [range(run[0], run[-1] + 1) for run in runs] or [range(0)]


def around(shape: Sequence[int], run: range) -> tuple[int, int, int]:
    """Return the number of positions before a run of axes, along it, and after it."""
    return math.prod(shape[: run.start]), math.prod(shape[run.start : run.stop]), math.prod(shape[run.stop :])


def lines_of(call: AnyCall) -> tuple[int, int, int]:
    """Do as `around`, for an operation whose axes are consecutive."""
    (run,) = runs_of(call.problem.axes, len(call.x.shape))
    return around(call.x.shape, run)
