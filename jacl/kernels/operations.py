"""The problems of operators without weights. Each names the layout of `packed`, its parameters.

Their portable kernel is their plan's own function, so a problem carries it along.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

import jax

from jacl.core.window import Window
from jacl.kernels.problems import Problem


@dataclasses.dataclass(frozen=True)
class Operation(Problem):
    """`portable(*inputs, *packed)` gives an array like `result`."""

    portable: Callable[..., jax.Array] = dataclasses.field(repr=False)
    result: jax.ShapeDtypeStruct

    def result_for(self, x: Any, packed: Any) -> jax.ShapeDtypeStruct:
        return self.result


@dataclasses.dataclass(frozen=True)
class Reshape(Operation):
    """The same bytes. `packed` is empty."""


@dataclasses.dataclass(frozen=True)
class Map(Operation):
    """Rules at each position of arrays that broadcast: an epilogue with no sums before it. `packed` is the rules."""


@dataclasses.dataclass(frozen=True)
class Transpose(Operation):
    """The input, read as `shape`, with its axes in this `order`. `packed` is empty."""

    shape: tuple[int, ...]
    order: tuple[int, ...]


def swaps(shape: tuple[int, ...], order: tuple[int, ...]) -> list[tuple[int, int, int, int]]:
    """Write a transposition as swaps of the middle two of four merged axes, and return their lengths.

    >>> swaps((2, 3, 4, 5), (0, 2, 3, 1)), swaps((2, 1, 3), (1, 0, 2))
    ([(2, 3, 20, 1)], [])
    """
    wanted = [axis for axis in order if shape[axis] > 1]
    current, found = sorted(wanted), []
    while current != wanted:
        first = next(at for at, axis in enumerate(wanted) if current[at] != axis)
        start = stop = current.index(wanted[first])
        while stop < len(current) and current[stop] == wanted[first + stop - start]:
            stop += 1
        parts = current[:first], current[first:start], current[start:stop], current[stop:]
        found.append(tuple(math.prod(shape[axis] for axis in part) for part in parts))
        current = [*parts[0], *parts[2], *parts[1], *parts[3]]
    return found  # type: ignore[return-value]


@dataclasses.dataclass(frozen=True)
class Pool(Operation):
    """Pooling of NHWC images. `packed` is `(rule,)`, which takes a maximum, or a sum and its count."""

    window: Window
    kind: Literal["max", "average"]
    count_padding: bool


@dataclasses.dataclass(frozen=True)
class Sum(Operation):
    """A sum or a mean along `axes`. `packed` is `(rule,)`, which is a `Total`."""

    axes: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class ArgExtreme(Operation):
    """The index of the first largest or smallest value along the last axis. `packed` is empty."""

    largest: bool


@dataclasses.dataclass(frozen=True)
class TopK(Operation):
    """The indices of the largest values along the last axis, as `top_k` orders them. `packed` is empty."""

    @property
    def k(self) -> int:
        return self.result.shape[-1]


@dataclasses.dataclass(frozen=True)
class Softmax(Operation):
    """A quantized softmax along the last axis, whose result has this `zero_point`. `packed` is `(rule,)`."""

    zero_point: int


@dataclasses.dataclass(frozen=True)
class Bilinear(Operation):
    """A bilinear resize of NHWC images without a border.

    `packed` is `(None, rows, columns, blend)`, where `rows` and `columns` hold two sources for each cell of the result.
    `source_rows` repeats `rows`, because a schedule depends on them.
    """

    source_rows: tuple[tuple[int, ...], ...] = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Nearest(Operation):
    """A nearest-neighbour resize of NHWC images. `packed` is `(rows, columns)`, and `source_rows` repeats `rows`."""

    source_rows: tuple[int, ...] = dataclasses.field(repr=False)
