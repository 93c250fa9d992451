"""The problems of operators without weights. Each names the layout of `packed`, its parameters.

Their portable kernel is their plan's own function, so a problem carries it along.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax

from jacl.arithmetic.rules.boxes import Motion
from jacl.arithmetic.rules.suppression import Overlap
from jacl.core.config import Activation
from jacl.core.window import ImageLayout, Window
from jacl.kernels.problems import Problem
from jacl.kernels.views import View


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
class Move(Operation):
    """The bytes of these `views` of the input's values, each of the result of the one before.

    `packed` is empty, or has a `Formula` that then converts each value. With two `parts`, the views count the real
    and imaginary parts of complex values.
    """

    views: tuple[View, ...]
    parts: int = 1


@dataclasses.dataclass(frozen=True)
class Join(Operation):
    """Arrays that are joined along an axis, before which they have this many `rows`.

    `packed` is `(rules,)`: for each array, None or the rule that requantizes it.
    """

    rows: int

    def runs(self, arrays: Sequence[Any]) -> tuple[int, ...]:
        """Return the bytes that each array gives to a row of the result."""
        return tuple(x.size // self.rows * x.dtype.itemsize for x in arrays)


@dataclasses.dataclass(frozen=True)
class Gather(Operation):
    """Slices of `[batch, outer, *lengths, inner]` values, at `[batch, count, len(lengths)]` coordinates.

    The result is `[batch, outer, count, inner]`. `packed` is `(value,)`, which fills the slices that lie outside.
    """

    batch: int
    outer: int
    lengths: tuple[int, ...]
    count: int
    inner: int


@dataclasses.dataclass(frozen=True)
class SliceAt(Operation):
    """The block of the first input that starts at the second's coordinates, or the nearest one inside it."""


@dataclasses.dataclass(frozen=True)
class Overwrite(Operation):
    """The first input, with the second's blocks of `sizes` written in turn at the third's `[..., axes]` coordinates.

    A block that lies outside is dropped, or with `clamps` moved inside. `packed` is empty.
    """

    sizes: tuple[int, ...]
    clamps: bool


@dataclasses.dataclass(frozen=True)
class Pool(Operation):
    """Pooling of images or volumes. "argmax" gives the positions of the maxima, as `argmax_pool2d` counts them.

    For quantized results `packed` is `(rule,)`, which takes a maximum, or a sum and its count, and also clamps.
    """

    layout: ImageLayout
    window: Window
    kind: Literal["max", "average", "l2", "argmax"]
    count_padding: bool
    activation: Activation


@dataclasses.dataclass(frozen=True)
class Unpool(Operation):
    """The first input, scattered into images at the second's indices. `packed` is `(value,)`, which fills the rest."""


@dataclasses.dataclass(frozen=True)
class AlongAxes(Operation):
    """An operation on each line along some `axes`. They count from the end, so that a batch can be put in front."""

    axes: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Reduce(AlongAxes):
    """A quantized sum, mean or product has `(rule,)` as `packed`, which is a `Total` or a `Product`."""

    kind: Literal["sum", "mean", "sum_of_squares", "prod", "min", "max"]


@dataclasses.dataclass(frozen=True)
class ArgExtreme(AlongAxes):
    """The index of the first NaN, or else of the first largest or smallest value. `packed` is empty."""

    largest: bool


@dataclasses.dataclass(frozen=True)
class RunningSum(AlongAxes):
    """As `cumsum`. `packed` is empty."""

    exclusive: bool
    reverse: bool


@dataclasses.dataclass(frozen=True)
class Standardize(AlongAxes):
    """`gamma * (x - mean) / sqrt(variance + epsilon) + beta`. `packed` is empty."""

    epsilon: float
    gamma: float
    beta: float


@dataclasses.dataclass(frozen=True)
class L2Normalize(AlongAxes):
    """As `l2_normalize`. For bytes `packed` is `(rule,)`, which is a `DivideByNorm`."""

    epsilon: float


@dataclasses.dataclass(frozen=True)
class TopK(Operation):
    """The indices of the largest values along the last axis, as `top_k` orders them. `packed` is empty."""

    @property
    def k(self) -> int:
        return self.result.shape[-1]


@dataclasses.dataclass(frozen=True)
class FloatSoftmax(AlongAxes):
    """The softmax of `beta * x`, or its logarithm. `packed` is empty."""

    beta: float
    logarithmic: bool


@dataclasses.dataclass(frozen=True)
class Softmax(AlongAxes):
    """A quantized softmax, whose result has this `zero_point`. `packed` is `(rule,)`."""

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


@dataclasses.dataclass(frozen=True)
class Regions(Operation):
    """The bins of regions in NHWC images. The second input is the index of each region's image.

    `packed` is the `Taps` of the rows, those of the columns, and a `BinRule`.
    """


@dataclasses.dataclass(frozen=True)
class Boxes(Operation):
    """`[N, 4]` float boxes that `[N, 4 * classes]` deltas move. For bytes, `packed` is the words of `Motion.table`."""

    motion: Motion


@dataclasses.dataclass(frozen=True)
class Suppression(Operation):
    """Greedy non-maximum suppression of float32 `[N, 4]` boxes, among the `limit` best of their `[N]` scores.

    A score of -inf is no candidate, none is a NaN, and the first of equal scores wins. The result has the index of each
    box that is kept, and then -1. `packed` is empty.
    """

    rule: Overlap
    limit: int
