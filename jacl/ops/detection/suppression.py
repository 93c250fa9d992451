"""Non-maximum suppression on its own, hard or soft."""

import functools
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.rules.suppression import Overlap, OverlapOfAnyCorners
from jacl.core import dtypes
from jacl.core.config import Config, config, integer, optional, read_float, real
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.sharding import with_inferred_sharding
from jacl.core.spec import Spec, require_plain, require_shape
from jacl.kernels.dispatch import dispatch
from jacl.kernels.operations import Suppression
from jacl.kernels.xla import suppression


@config
class SuppressionConfig(Config):
    """Options of `non_max_suppression`.

    Attributes:
        max_boxes: The number of results.
        iou_threshold: The intersection over union with a selected box, from which a box is dropped.
        score_threshold: The score that a box must exceed, or None.
        sigma: The width of soft suppression, or 0 for none.
    """

    max_boxes: Annotated[int, integer(0)]
    iou_threshold: Annotated[float, real(0, 1)] = 0.5
    score_threshold: Annotated[float | None, optional(read_float)] = None
    sigma: Annotated[float, real(0)] = 0.0


@operator(("float32",), returns=tuple[jax.Array, jax.Array, jax.Array])
def non_max_suppression(boxes: Spec, scores: Spec, *, config: SuppressionConfig) -> Plan:
    """Select the best box, drop those that overlap it too much, and repeat. Return `(indices, scores, count)`.

    `boxes` are `[..., N, 4]`, two opposite corners each, and `scores` are `[..., N]`. Soft suppression also multiplies
    the other scores by `exp(-iou**2 / (2 * sigma))`. The first of equal scores wins. Results beyond `count` are zero.

    >>> import jacl, jax.numpy as jnp
    >>> boxes, scores = jnp.float32([[0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 9, 9]]), jnp.float32([0.5, 0.75, 0.25])
    >>> [y.tolist() for y in jacl.non_max_suppression(boxes, scores, config=jacl.SuppressionConfig(max_boxes=3))]
    [[1, 2, 0], [0.75, 0.25, 0.0], 2]
    """
    require(boxes.ndim >= 2 and boxes.shape[-1] == 4, "boxes", boxes, "it must be [..., boxes, 4]")
    require(boxes.shape[-2] != 0, "boxes", boxes, "it must hold at least one box")
    require_plain("scores", scores, [dtypes.FLOAT32])
    require_shape("scores", scores, boxes.shape[:-1], "a score for each box")
    batch = boxes.shape[:-2]
    shape = (*batch, config.max_boxes)
    outputs = Spec(shape, dtypes.INT32), Spec(shape, dtypes.FLOAT32), Spec(batch, dtypes.INT32)
    return Plan(outputs, compiled(_suppress, config=config))


def _suppress(boxes: jax.Array, scores: jax.Array, *, config: SuppressionConfig) -> tuple[jax.Array, ...]:
    if boxes.ndim > 2:
        each = jax.vmap(functools.partial(_suppress, config=config))
        return with_inferred_sharding(each, [boxes, scores])(boxes, scores)
    least = -np.inf if config.score_threshold is None else config.score_threshold
    rule, candidates = OverlapOfAnyCorners(config.iou_threshold), jnp.where(scores > least, scores, -np.inf)
    if config.sigma:
        indices, selected = _suppress_softly(boxes, candidates, least, config)
        is_real = selected > -np.inf
    else:
        indices, is_real = suppress(boxes, candidates, config.max_boxes, rule)
        selected = scores[indices]
    return jnp.where(is_real, indices, 0), jnp.where(is_real, selected, 0), is_real.sum(dtype=np.int32)


def suppress(
    boxes: jax.Array, scores: jax.Array, count: int, rule: Overlap, limit: int | None = None
) -> tuple[jax.Array, jax.Array]:
    """Return the indices of up to `count` boxes that a `Suppression` keeps, and which of them are real."""
    limit = limit or scores.shape[0]
    portable = compiled(suppression.suppress, rule=rule, count=count, limit=limit)
    problem = Suppression(portable, jax.ShapeDtypeStruct((count,), np.int32), rule, limit)
    kept = dispatch(problem, lax.stop_gradient([boxes, scores]), ())
    return jnp.maximum(kept, 0), kept >= 0


def _suppress_softly(
    boxes: jax.Array, candidates: jax.Array, least: float, config: SuppressionConfig
) -> tuple[jax.Array, jax.Array]:
    """Return each selected box's index, and its score by then. The scores have derivatives by the boxes too."""
    low, high = jnp.minimum(boxes[:, :2], boxes[:, 2:]).T, jnp.maximum(boxes[:, :2], boxes[:, 2:]).T
    areas = (high[0] - low[0]) * (high[1] - low[1])

    def select(scores: jax.Array, _: None) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        best = lax.argmax(scores, 0, np.int32)
        width, height = (
            jnp.maximum(jnp.minimum(last, last[best]) - jnp.maximum(first, first[best]), 0)
            for first, last in zip(low, high, strict=True)
        )
        union = areas + areas[best] - width * height
        overlaps, is_candidate = width * height / jnp.where(union > 0, union, 1), scores > -np.inf
        decayed = jnp.where(is_candidate, scores, 0) * jnp.exp(-0.5 / config.sigma * overlaps * overlaps)
        stays = is_candidate & (overlaps < config.iou_threshold) & (decayed > least)
        return jnp.where(stays, decayed, -np.inf).at[best].set(-np.inf), (best, scores[best])

    return lax.scan(select, candidates, length=config.max_boxes)[1]
