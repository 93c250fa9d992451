"""Pooling in two and three dimensions, and unpooling."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.arrays import Operand
from jacl.arithmetic.rules.output_stage import Clamped, activate
from jacl.arithmetic.rules.pooling import pooling_rule
from jacl.arithmetic.values import INT32_MIN
from jacl.core import dtypes, types
from jacl.core.config import (
    Activation,
    Config,
    Flag,
    Layout,
    Layout3d,
    Output,
    Padding,
    Padding3d,
    Pair,
    choice,
    config,
    integer,
    optional,
    several,
)
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.primitives import materialize
from jacl.core.spec import Spec, require_shape, require_single_scale, result_like
from jacl.core.window import ImageLayout, Window
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_plan
from jacl.kernels.xla.extremes import keeping_nan
from jacl.kernels.xla.sliding import lowest, overlaps_heavily, window_maxima, window_sums
from jacl.kernels.xla.sums import sum_in_int32
from jacl.ops.movement.pad import fill_value
from jacl.profiles import Profile

_FEW_TAPS = 256

_Kind = Annotated[str, choice("max", "average", "l2")]
_Two = Annotated[int | Sequence[int] | None, optional(several(2, integer(1)))]
_Three = Annotated[int | Sequence[int] | None, optional(several(3, integer(1)))]


@config
class Pool2dConfig(Config):
    """Options of `pool2d` and `argmax_pool2d`. Pairs are (height, width); an int stands for both.

    Attributes:
        kind: "max", "average" or, for floats, "l2": the root of the average square.
        window: The window's size. None is the whole image.
        stride: The step between windows. None is the window's size.
        padding: "valid", "same" (an odd cell goes last), an int, a pair, or `((top, bottom), (left, right))`.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        count_padding: Whether an average counts padded cells, which then hold a stored 0, as in ACL.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime to follow. All profiles pool alike.
    """

    kind: _Kind = "max"
    window: _Two = None
    stride: _Two = None
    padding: Padding = "valid"
    ceil_mode: Flag = False
    count_padding: Flag = False
    layout: Layout = "NHWC"
    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"


@config
class Pool3dConfig(Config):
    """Options of `pool3d`. Triples are (depth, height, width); an int stands for all three.

    Attributes:
        kind: "max", "average" or, for floats, "l2": the root of the average square.
        window: The window's size. None is the whole volume.
        stride: The step between windows. None is the window's size.
        padding: "valid", "same" (an odd cell goes last), an int, or a width or `(before, after)` for each axis.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        count_padding: Whether an average counts padded cells, which then hold a stored 0, as in ACL.
        layout: "NDHWC" (channels last) or "NCDHW" (channels first).
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime to follow. All profiles pool alike.
    """

    kind: _Kind = "max"
    window: _Three = None
    stride: _Three = None
    padding: Padding3d = "valid"
    ceil_mode: Flag = False
    count_padding: Flag = False
    layout: Layout3d = "NDHWC"
    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"


@config
class UnpoolConfig(Config):
    """Options of `max_unpool2d`.

    Attributes:
        size: The (height, width) of the image before it was pooled.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """

    size: Pair
    layout: Layout = "NHWC"


@dataclasses.dataclass(frozen=True)
class _Pool:
    """The static geometry of a pooling layer."""

    layout: ImageLayout
    image: tuple[int, ...]
    window: Window
    kind: str
    count_padding: bool

    @classmethod
    def of(cls, x: Spec, config: Pool2dConfig | Pool3dConfig) -> tuple["_Pool", tuple[int, ...]]:
        """Check the geometry, and return it with the shape of the result."""
        require_single_scale("x", x)
        layout = ImageLayout.of(x, config.layout)
        batch, *image, channels = layout.kernel_shape(x.shape)
        size = config.window or tuple(image)
        window = Window.over(tuple(image), size, config.stride or size, config.padding, ceil_mode=config.ceil_mode)
        pool = cls(layout, tuple(image), window, config.kind, config.count_padding)
        rule = f"some {window.size} window then covers no cell of the {'x'.join(map(str, image))} image"
        require(all(map(pool.always_covers_a_cell, range(len(image)))), "padding", window.padding, rule)
        return pool, layout.user_shape((batch, *window.output, channels))

    def always_covers_a_cell(self, axis: int) -> bool:
        """Return whether the first and the last window along an axis reach the image, as the others then do."""
        window, length = self.window, self.image[axis]
        before, last_start = window.padding[axis][0], (window.output[axis] - 1) * window.stride[axis]
        return length > 0 and window.size[axis] > before and last_start - before < length

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(1, 1 + len(self.image)))

    @property
    def is_global(self) -> bool:
        return self.image == self.window.size and not self.window.is_padded

    @property
    def trimmed(self) -> Window:
        """The windows without the cells that are padding in all of them."""
        window, live = self.window, self.window.live_taps(self.image)
        padding = tuple(
            (before - taps.start, after - (size - taps.stop))
            for (before, after), size, taps in zip(window.padding, window.size, live, strict=True)
        )
        return dataclasses.replace(window, size=tuple(map(len, live)), padding=padding, overhang=(0,) * len(live))

    def _counts_by_axis(self) -> list[np.ndarray]:
        """Return how many cells of each axis each window averages. An overhang never counts."""
        window, per_axis = self.window, []
        for axis, length in enumerate(self.image):
            before, after = window.padding[axis]
            first, end = (-before, length + after - window.overhang[axis]) if self.count_padding else (0, length)
            starts = np.arange(window.output[axis]) * window.stride[axis] - before
            per_axis.append(np.clip(starts + window.size[axis], first, end) - np.clip(starts, first, end))
        return per_axis

    def counts(self, dtype: np.dtype) -> Operand:
        """Return how many cells each window averages, shaped to broadcast. If all agree, it is a NumPy scalar."""
        per_axis = self._counts_by_axis()
        if not any(map(np.ptp, per_axis)):
            return np.asarray(math.prod(int(counts[0]) for counts in per_axis), dtype)
        factors = (jnp.asarray(counts.astype(dtype))[None, ..., None] for counts in np.ix_(*per_axis))
        return functools.reduce(jnp.multiply, factors)

    def reduce(self, x: jax.Array) -> jax.Array:
        """Return each window's maximum, or its sum."""
        if not self.is_global:
            return (window_maxima if self.kind == "max" else window_sums)(x, self.trimmed)
        if self.kind == "max":
            return keeping_nan(functools.partial(jnp.max, axis=self.axes, keepdims=True), x)
        return x.sum(self.axes, x.dtype, keepdims=True)


@operator(types.REAL)
def pool2d(x: Spec, *, config: Pool2dConfig = Pool2dConfig()) -> Plan:
    """Return the maximum, the average or the L2 mean of each window.

    A quantized average is `sum(stored values) / count`, with ties away from zero. With another `output`, the
    result is rescaled in float32 instead, with ties to even. Every window must cover a cell of the image.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.Pool2dConfig(window=(1, 3), stride=2, ceil_mode=True)
    >>> jacl.pool2d(jnp.arange(1.0, 7.0).reshape(1, 6, 1), config=config).ravel().tolist()
    [3.0, 5.0, 6.0]
    """
    return _plan(x, config)


@operator(types.REAL)
def pool3d(x: Spec, *, config: Pool3dConfig = Pool3dConfig()) -> Plan:
    """Pool a volume as `pool2d` pools an image. `x` has rank 5, or rank 4 without a batch.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.pool3d(jnp.arange(8.0).reshape(2, 2, 2, 1), config=jacl.Pool3dConfig(kind="average")).item()
    3.5
    """
    return _plan(x, config)


def _plan(x: Spec, config: Pool2dConfig | Pool3dConfig) -> Plan:
    pool, shape = _Pool.of(x, config)
    output = result_like(x, config.output, shape)
    if x.quantization is None:
        plan = Plan(output, compiled(_pool_floats, pool=pool, activation=config.activation))
        return _with_kernel(plan, x, pool, pool.kind, config.activation)
    require(config.kind != "l2", "kind", config.kind, "it is for floats")
    most, size = 2**31 // (dtypes.span(x.dtype) + 1), pool.window.size
    cells = (pool.window if config.count_padding else pool.trimmed).taps
    require(config.kind == "max" or cells < most, "window", size, f"int32 sums allow under {most} cells")
    rule = Clamped.to(output, pooling_rule(x, output), config.activation)
    return _with_kernel(Plan(output, compiled(_pool_quantized, pool=pool), (rule,)), x, pool, pool.kind)


def _with_kernel(plan: Plan, x: Spec, pool: _Pool, kind: str, activation: Activation = None) -> Plan:
    """Offer a plan to the generated kernel, unless visiting every tap of every window would be slow."""
    if pool.window.taps > max(4 * pool.trimmed.taps, _FEW_TAPS) or overlaps_heavily(pool.window):
        return plan
    geometry = {"layout": pool.layout, "window": pool.window, "count_padding": pool.count_padding}
    return dispatch_plan(plan, problems.Pool, [x], kind=kind, activation=activation, **geometry)


def _pool_floats(x: jax.Array, *, pool: _Pool, activation: Activation) -> jax.Array:
    image = pool.layout.to_kernel(x).astype(dtypes.accumulator(x.dtype))
    pooled = pool.reduce(image * image if pool.kind == "l2" else image)
    if pool.kind != "max":
        pooled = pooled / pool.counts(image.dtype)
    return pool.layout.to_user(activate(_root(pooled) if pool.kind == "l2" else pooled, activation).astype(x.dtype))


def _root(squares: jax.Array) -> jax.Array:
    """Return the square root. Its slope at zero, which is infinite, is kept out of the gradient."""
    is_zero = squares == 0
    return jnp.where(is_zero, squares, jnp.sqrt(jnp.where(is_zero, 1, squares)))


def _pool_quantized(x: jax.Array, rule: Clamped, *, pool: _Pool) -> jax.Array:
    image = pool.layout.to_kernel(x)
    if pool.kind == "max":
        return pool.layout.to_user(evaluate(rule, pool.reduce(materialize(image))))
    totals = sum_in_int32(image, pool.axes) if pool.is_global else pool.reduce(image.astype(np.int32))
    return pool.layout.to_user(evaluate(rule, totals, pool.counts(dtypes.INT32)))


@operator(types.REAL, returns=jax.Array)
def argmax_pool2d(x: Spec, *, config: Pool2dConfig = Pool2dConfig()) -> Plan:
    """Return where each window's first maximum is, as an int32 index into the flattened image, channels included.

    >>> import jacl, jax.numpy as jnp
    >>> x = jnp.array([[[1.0], [5.0], [7.0], [2.0]]])
    >>> jacl.argmax_pool2d(x, config=jacl.Pool2dConfig(window=(1, 2))).ravel().tolist()
    [1, 2]
    """
    require(config.kind == "max", "kind", config.kind, "only a maximum has a position")
    pool, shape = _Pool.of(x, config)
    require(math.prod(x.shape[-3:]) < 2**31, "x", x, "int32 must index an image")
    return _with_kernel(Plan(Spec(shape, dtypes.INT32), compiled(_argmax_pool, pool=pool)), x, pool, "argmax")


def _argmax_pool(x: jax.Array, *, pool: _Pool) -> jax.Array:
    window, layout = pool.trimmed, pool.layout
    positions = dataclasses.replace(layout, batched=False).to_kernel(
        jnp.arange(math.prod(x.shape[-3:]), dtype=np.int32).reshape(x.shape[-3:])
    )
    image = lax.stop_gradient(layout.to_kernel(x))
    best, nothing = (image, jnp.broadcast_to(positions, image.shape)), (lowest(x.dtype), np.int32(2**31 - 1))
    for axis in (1, 0):  # Along the rows, and then down the columns.
        size, stride, padding = [1] * 4, [1] * 4, [(0, 0)] * 4
        size[axis + 1], stride[axis + 1], padding[axis + 1] = (
            window.size[axis],
            window.stride[axis],
            window.padding[axis],
        )
        best = lax.reduce_window(best, nothing, _first_largest, size, stride, padding)
    return layout.to_user(best[1])


def _first_largest(one: Sequence[jax.Array], other: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array]:
    """Pick among two values with their positions. NaN is the largest value."""
    (value, position), (rival, rival_position) = one, other
    is_nan, rival_is_nan = value != value, rival != rival
    is_tie = (value == rival) | (is_nan & rival_is_nan)
    wins = lax.select(is_tie, position < rival_position, (value > rival) | is_nan)
    return lax.select(wins, value, rival), lax.select(wins, position, rival_position)


@operator(types.REAL)
def max_unpool2d(x: Spec, indices: Spec, *, config: UnpoolConfig) -> Plan:
    """Put pooled values back where `argmax_pool2d` found them, in an image of real zeros.

    An index outside the image is dropped. Of values with the same index, the largest stays.

    >>> import jacl, jax.numpy as jnp
    >>> x, indices = jnp.array([[[5.0], [7.0]]]), jnp.array([[[1], [2]]])
    >>> jacl.max_unpool2d(x, indices, config=jacl.UnpoolConfig(size=(1, 4))).ravel().tolist()
    [0.0, 5.0, 7.0, 0.0]
    """
    require_single_scale("x", x)
    layout = ImageLayout.of(x, config.layout)
    types.require_type("indices", indices, ("int32", "uint32"))
    require_shape("indices", indices, x.shape, "that of x")
    batch, _, _, channels = layout.kernel_shape(x.shape)
    shape = layout.user_shape((batch, *np.array(config.size).tolist(), channels))
    plan = Plan(x._replace(shape=shape), compiled(_unpool, shape=shape[-3:]), (fill_value(x),))
    return dispatch_plan(plan, problems.Unpool, [x, indices])


def _unpool(x: jax.Array, indices: jax.Array, zero: jax.Array, *, shape: tuple[int, ...]) -> jax.Array:
    if x.ndim == 4:
        return jax.vmap(functools.partial(_unpool, zero=zero, shape=shape))(x, indices)
    where: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}
    places, values, size = indices.ravel(), x.ravel(), math.prod(shape)
    if dtypes.is_float(x.dtype):
        cleared = jnp.full(size, zero, x.dtype).at[places].set(lowest(x.dtype), **where)
        return cleared.at[places].max(values, **where).reshape(shape)
    # A GPU has an atomic maximum of int32, which also has room for a mark of the empty cells.
    largest = jnp.full(size, INT32_MIN, np.int32).at[places].max(values.astype(np.int32), **where)
    return jnp.where(largest == INT32_MIN, zero, largest.astype(x.dtype)).reshape(shape)
