"""The post-processing of an SSD detector: box decoding and non-maximum suppression."""

import functools
from collections.abc import Sequence
from typing import Annotated, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.affine import Affines, Dequantize, affines_of
from jacl.arithmetic.rules.suppression import Overlap
from jacl.core import dtypes, types
from jacl.core.config import Config, Count, Flag, Real, config, read_positive, real, several
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_shape, require_single_scale
from jacl.ops.detection.suppression import suppress

_KINDS = ("float32", *types.BYTES)
Four = Annotated[float | Sequence[float], several(4, read_positive)]
Share = Annotated[float, real(0, 1)]
_Array = TypeVar("_Array")


class Detections(NamedTuple, Generic[_Array]):
    """float32 results, best first. Rows from `count` on hold zeros. A box is (top, left, bottom, right)."""

    boxes: _Array
    classes: _Array
    scores: _Array
    count: _Array  # type: ignore[assignment]


@config
class DetectionConfig(Config):
    """Options of `detection_postprocess`.

    Attributes:
        classes: The number of classes. If the scores have one more column, the first is the background.
        max_detections: How many boxes to keep.
        score_threshold: The lowest score to keep.
        iou_threshold: The overlap above which the worse box is dropped.
        scales: What the encodings of (y, x, height, width) are divided by.
        per_class: Whether each class is suppressed on its own. If not, a box competes with its best score.
        detections_per_class: How many boxes each class keeps, with `per_class`.
        classes_per_detection: How many rows each box gives, one for each of its best classes, without `per_class`.
    """

    classes: Count
    max_detections: Count = 10
    score_threshold: Real = 0.0
    iou_threshold: Share = 0.6
    scales: Four = (10.0, 10.0, 5.0, 5.0)
    per_class: Flag = False
    detections_per_class: Count = 100
    classes_per_detection: Count = 1


@operator(_KINDS, returns=Detections[jax.Array])
def detection_postprocess(encodings: Spec, scores: Spec, anchors: Spec, *, config: DetectionConfig) -> Plan:
    """Decode boxes against their anchors, suppress overlapping ones, and return `Detections`.

    `encodings` is `[batch, boxes, 4 or more]`, `scores` is `[batch, boxes, classes]`, and `anchors` is
    `[boxes, 4]`: the centre's y and x, the height and the width. A centre is `encoding * size + centre`, and a
    size is `exp(encoding) * size`.

    >>> import jacl, jax.numpy as jnp
    >>> anchors, scores = jnp.array([[1.0, 1.0, 2.0, 2.0]] * 2), jnp.array([[[0.25], [0.75]]])
    >>> config = jacl.DetectionConfig(classes=1, max_detections=2)
    >>> found = jacl.detection_postprocess(jnp.zeros((1, 2, 4)), scores, anchors, config=config)
    >>> found.count.tolist(), found.scores.tolist(), found.boxes[0, 0].tolist()
    ([1.0], [[0.75, 0.0]], [0.0, 0.0, 2.0, 2.0])
    """
    specs = {"encodings": encodings, "scores": scores, "anchors": anchors}
    for name, spec in specs.items():
        types.require_type(name, spec, _KINDS)
        require_single_scale(name, spec)
    is_usable = encodings.ndim == 3 and encodings.shape[1] > 0 and encodings.shape[2] >= 4
    require(is_usable, "encodings", encodings, "it must be [batch, boxes, 4 or more], with at least one box")
    batch, boxes, _ = encodings.shape
    require_shape("anchors", anchors, (boxes, 4), "one for each box")
    allowed = [(batch, boxes, config.classes + background) for background in (0, 1)]
    require(scores.shape in allowed, "scores", scores, f"its shape must be {dtypes.either(allowed)}")
    rows = config.max_detections * config.classes_per_detection
    output = Detections(*(Spec((batch, *shape), dtypes.FLOAT32) for shape in [(rows, 4), (rows,), (rows,), ()]))
    affines = affines_of(*specs.values())
    return Plan(output, compiled(_postprocess, config=config), (affines,))


def _postprocess(
    encodings: jax.Array, scores: jax.Array, anchors: jax.Array, affines: Affines, *, config: DetectionConfig
) -> Detections:
    scores = scores[..., -config.classes :]
    # The largest stored value is the largest real one, and is found sooner.
    rivals = scores if config.per_class or affines[1] is None else scores.max(-1, keepdims=True)
    pairs = zip((encodings, scores, anchors, rivals), (*affines, affines[1]), strict=True)
    encodings, scores, anchors, rivals = (
        array if affine is None else evaluate(Dequantize(affine), array) for array, affine in pairs
    )
    moves, anchors = encodings[..., :4] / np.array([[config.scales]], np.float32), anchors[None]
    centres = moves[..., :2] * anchors[..., 2:] + anchors[..., :2]
    halves = 0.5 * jnp.exp(moves[..., 2:]) * anchors[..., 2:]
    boxes = jnp.concatenate([centres - halves, centres + halves], -1)
    return jax.vmap(functools.partial(_detect, config=config))(boxes, scores, rivals)


def _detect(boxes: jax.Array, scores: jax.Array, rivals: jax.Array, config: DetectionConfig) -> Detections:
    """`rivals` are the scores with which boxes compete: those of every class, or already the best."""
    candidates = jnp.where(rivals >= np.float32(config.score_threshold), rivals, -np.inf)
    indices, classes, is_real, count = (_by_class if config.per_class else _by_box)(boxes, scores, candidates, config)
    columns = boxes[indices], classes.astype(np.float32), scores[indices, classes]
    rows = config.max_detections * config.classes_per_detection

    def padded(column: jax.Array) -> jax.Array:
        kept = jnp.where(lax.broadcast_in_dim(is_real, column.shape, [0]), column, 0.0)
        return jnp.pad(kept, [(0, rows - len(kept)), *[(0, 0)] * (kept.ndim - 1)])

    return Detections._make([*map(padded, columns), count.astype(np.float32)])


def _best(scores: jax.Array, count: int) -> jax.Array:
    """Return the indices of the largest scores along the last axis. `lax.top_k` would gather a sharded batch."""
    if count == 1:
        return lax.argmax(scores, scores.ndim - 1, np.int32)[..., None]
    return jnp.argsort(scores, descending=True, stable=True).astype(np.int32)[..., :count]


def _by_box(
    boxes: jax.Array, scores: jax.Array, candidates: jax.Array, config: DetectionConfig
) -> tuple[jax.Array, ...]:
    indices, is_real = suppress(boxes, candidates.max(1), config.max_detections, Overlap(config.iou_threshold))
    each, best = config.classes_per_detection, min(config.classes_per_detection, config.classes)
    classes = jnp.pad(_best(scores[indices], best), [(0, 0), (0, each - best)])
    has_class = is_real[:, None] & (np.arange(each) < best)[None]
    return indices.repeat(each), classes.ravel(), has_class.ravel(), is_real.sum(dtype=np.int32)


def _by_class(
    boxes: jax.Array, scores: jax.Array, candidates: jax.Array, config: DetectionConfig
) -> tuple[jax.Array, ...]:
    each = min(config.detections_per_class, config.max_detections)
    columns = candidates.T
    indices, is_real = jax.vmap(lambda column: suppress(boxes, column, each, Overlap(config.iou_threshold)))(columns)
    ranks = jnp.where(is_real, jnp.take_along_axis(columns, indices, 1), -np.inf).ravel()
    order = _best(ranks, config.max_detections)
    is_kept = is_real.ravel()[order]
    return indices.ravel()[order], order // each, is_kept, is_kept.sum(dtype=np.int32)
