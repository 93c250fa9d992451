"""The region proposals of a Faster R-CNN. A box is (left, top, right, bottom), and includes its last pixel."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.rules.affine import Affine, Dequantize, quantize_by_division
from jacl.arithmetic.rules.boxes import Motion
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.regions import unscaled_lengths
from jacl.arithmetic.rules.suppression import Overlap
from jacl.arithmetic.steps.multipliers import split_words
from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Config, Count, Flag, Layout, Pair, Positive, Real, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, require_like, require_shape, require_single_scale
from jacl.core.window import ImageLayout
from jacl.kernels.dispatch import dispatch, map_plan
from jacl.kernels.operations import Boxes
from jacl.kernels.xla.boxes import move
from jacl.ops.detection.ssd import Four, Share
from jacl.ops.detection.suppression import suppress
from jacl.ops.movement.pad import fill_value

_EIGHTHS = Quantization(0.125)
_Array = TypeVar("_Array")
_Count = TypeVar("_Count")


class _Grid(NamedTuple):
    """The rows and columns of a feature map, and its size over the image's."""

    cells: tuple[int, int]
    spatial_scale: float


class Proposals(NamedTuple, Generic[_Array, _Count]):
    """The best boxes first, each behind a batch index of 0. Rows from `count` on hold zeros."""

    boxes: _Array
    scores: _Array
    count: _Count  # type: ignore[assignment]


@config
class BoxTransformConfig(Config):
    """Options of `bounding_box_transform`.

    Attributes:
        image: The (height, width) of the scaled image.
        scale: The factor by which the image and the boxes were scaled. The result is unscaled.
        apply_scale: Whether to scale the result again.
        weights: What the deltas of (x, y, width, height) are divided by.
        correct_coordinates: Whether 1 is taken from the right and the bottom, so that no delta is no change.
        largest_growth: The limit on the deltas of width and height.
    """

    image: Pair
    scale: Positive = 1.0
    apply_scale: Flag = False
    weights: Four = 1.0
    correct_coordinates: Flag = False
    largest_growth: Real = math.log(1000 / 16)


@config
class ProposalsConfig(Config):
    """Options of `generate_proposals`.

    Attributes:
        image: The (height, width) of the scaled image.
        image_scale: The factor by which the image was scaled.
        spatial_scale: The feature map's size over the image's.
        pre_nms_count: How many of the best boxes take part.
        post_nms_count: How many boxes to keep.
        iou_threshold: The overlap above which the worse box is dropped.
        min_size: The smallest side of a box, before the image was scaled.
        layout: "NHWC" or "NCHW".
    """

    image: Pair
    image_scale: Positive = 1.0
    spatial_scale: Positive = 1.0
    pre_nms_count: Count = 6000
    post_nms_count: Count = 300
    iou_threshold: Share = 0.7
    min_size: Real = 16.0
    layout: Layout = "NHWC"


@operator((*types.FLOATS, "quint16"))
def bounding_box_transform(boxes: Spec, deltas: Spec, *, config: BoxTransformConfig) -> Plan:
    """Move `[N, 4]` boxes by `[N, 4 * classes]` deltas, and clip them to the image.

    A centre moves by `delta * size`, and a size grows by `exp(delta)`. Quantized boxes are uint16, take 8-bit
    deltas, and keep their quantization.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.BoxTransformConfig(image=100, correct_coordinates=True)
    >>> jacl.bounding_box_transform(jnp.array([[0.0, 0, 9, 9]]), jnp.array([[0.5, 0, 0, 0]]), config=config).tolist()
    [[5.0, 0.0, 14.0, 9.0]]
    """
    types.require_type("deltas", deltas, [boxes.dtype.name] if boxes.quantization is None else types.BYTES)
    require_single_scale("boxes", boxes)
    require_single_scale("deltas", deltas)
    require(boxes.ndim == 2 and boxes.shape[1] == 4, "boxes", boxes, "it must be [N, 4]")
    fits = deltas.ndim == 2 and deltas.shape[0] == boxes.shape[0] and deltas.shape[1] % 4 == 0
    require(fits, "deltas", deltas, f"it must be [{boxes.shape[0]}, 4 * classes]")
    return _plan_moved(boxes, deltas, boxes._replace(shape=deltas.shape), config)


def _plan_moved(boxes: Spec, deltas: Spec, output: Spec, config: BoxTransformConfig, grid: _Grid | None = None) -> Plan:
    """Plan to move boxes, or anchors in each cell of a `grid`."""
    last = unscaled_lengths(np.array(config.image)[::-1], config.scale) - 1
    options = config.scale, config.apply_scale, config.correct_coordinates
    motion = Motion(*options, tuple(last.tolist()), tuple(np.ravel(config.weights).tolist()), config.largest_growth)
    if output.quantization is None:
        return Plan(output, compiled(_move_floats, motion=motion, grid=grid))
    dequantize = Clamped(Dequantize(Affine.for_array(boxes)), dtypes.FLOAT32)
    real = map_plan(Spec(boxes.shape, dtypes.FLOAT32), dequantize, [boxes])
    store = map_plan(output, Clamped(quantize_by_division(output), output.dtype), [Spec(output.shape, dtypes.FLOAT32)])
    compute = compiled(_move_quantized, motion=motion, grid=grid, real=real.compute, store=store.compute)
    return Plan(output, compute, (real.operands, split_words(motion.table(deltas)), store.operands))


def _move_floats(boxes: jax.Array, deltas: jax.Array, *, motion: Motion, grid: _Grid | None) -> jax.Array:
    return _move(_placed(boxes, grid, dtypes.accumulator(boxes.dtype)), deltas, motion)


def _move_quantized(
    boxes: jax.Array,
    deltas: jax.Array,
    of_real: Sequence[object],
    table: jax.Array,
    of_store: Sequence[object],
    *,
    motion: Motion,
    grid: _Grid | None,
    real: Callable[..., jax.Array],
    store: Callable[..., jax.Array],
) -> jax.Array:
    reals = real(boxes, *of_real)
    with jax.enable_x64(True):
        moved = _move(_placed(reals, grid, dtypes.FLOAT64), deltas, motion, table)
    return store(moved, *of_store)


def _move(boxes: jax.Array, deltas: jax.Array, motion: Motion, *table: jax.Array) -> jax.Array:
    result = jax.ShapeDtypeStruct(deltas.shape, dtypes.FLOAT32 if table else deltas.dtype)
    return dispatch(Boxes(compiled(move, motion=motion), result, motion), [boxes, deltas], table)


def _placed(anchors: jax.Array, grid: _Grid | None, dtype: np.dtype) -> jax.Array:
    if grid is None:
        return anchors
    shifts = np.tile(np.indices(grid.cells).reshape(2, -1).T[:, None, ::-1] / grid.spatial_scale, 2)
    return (anchors.astype(dtype)[None] + shifts.astype(dtype)).reshape(-1, 4)


@operator((*types.FLOATS, *types.BYTES), returns=Proposals[LikeInput, jax.Array])
def generate_proposals(scores: Spec, deltas: Spec, anchors: Spec, *, config: ProposalsConfig) -> Plan:
    """Lay anchors over one image's feature map, move them by their deltas, and keep the best that overlap little.

    `scores` has a channel for each of the `[A, 4]` anchors, and `deltas` four. Boxes that are too small, or whose
    score is not positive, are dropped. Beside 8-bit scores and deltas the anchors are int16, and the boxes
    come as uint16 in steps of 1/8. Returns `Proposals`.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.ProposalsConfig(image=64, spatial_scale=1 / 32, min_size=1, post_nms_count=1)
    >>> scores, anchors = jnp.array([[[0.25], [0.75]]]), jnp.array([[0.0, 0, 15, 15]])
    >>> jacl.generate_proposals(scores, jnp.zeros((1, 2, 4)), anchors, config=config).boxes.tolist()
    [[0.0, 32.0, 0.0, 48.0, 16.0]]
    """
    require_single_scale("scores", scores)
    layout = ImageLayout.of(scores, config.layout)
    batch, height, width, count = layout.kernel_shape(scores.shape)
    require(batch == 1 and 0 not in scores.shape, "scores", scores, "it must be one image: use jax.vmap for more")
    require_like("deltas", deltas, "scores", scores)
    require_shape("deltas", deltas, layout.user_shape((1, height, width, 4 * count)), "four for each score")
    types.require_type("anchors", anchors, [scores.dtype.name if scores.quantization is None else "qint16"])
    require_single_scale("anchors", anchors)
    require_shape("anchors", anchors, (count, 4), "one for each channel of scores")
    rows = min(config.pre_nms_count, config.post_nms_count, height * width * count)
    boxes = Spec((rows, 5), scores.dtype) if scores.quantization is None else Spec((rows, 5), dtypes.UINT16, _EIGHTHS)
    output = Proposals(boxes, scores._replace(shape=(rows,)), Spec((), dtypes.INT32))
    moved, grid = boxes._replace(shape=(height * width * count, 4)), _Grid((height, width), config.spatial_scale)
    decoding = _plan_moved(anchors, deltas, moved, BoxTransformConfig(image=config.image), grid)
    compute = compiled(_propose, layout=layout, config=config, count=rows, decode=decoding.compute)
    return Plan(output, compute, (decoding.operands, fill_value(scores)))


def _propose(
    scores: jax.Array,
    deltas: jax.Array,
    anchors: jax.Array,
    of_decode: Sequence[object],
    zero: jax.Array,
    *,
    layout: ImageLayout,
    config: ProposalsConfig,
    count: int,
    decode: Callable[..., jax.Array],
) -> Proposals:
    scores = layout.to_kernel(scores).ravel()
    stored = decode(anchors, layout.to_kernel(deltas).reshape(-1, 4), *of_decode)
    boxes = stored.astype(np.float32) * (1 if dtypes.is_float(stored.dtype) else _EIGHTHS.scale)
    ranks = scores.astype(np.float32)
    candidates = jnp.where(ranks > zero.astype(np.float32), ranks, -np.inf)
    rule = Overlap(config.iou_threshold, extent=1, least_side=config.min_size * config.image_scale)
    kept, is_real = suppress(boxes, candidates, count, rule, config.pre_nms_count)
    rows = jnp.pad(jnp.where(is_real[:, None], stored[kept], 0), [(0, 0), (1, 0)])
    return Proposals(rows, jnp.where(is_real, scores[kept], zero), is_real.sum(dtype=np.int32))
