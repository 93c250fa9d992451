"""The prior boxes (anchors) of an SSD detector."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any

import jax
import numpy as np

from jacl.core import dtypes, types
from jacl.core.config import Config, Flag, Layout, Pair, Real, config, optional, read_positive, sequence, several
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.primitives import embed
from jacl.core.spec import Spec
from jacl.core.window import ImageLayout
from jacl.ops.detection.ssd import Four

_Sizes = Annotated[float | Sequence[float], sequence(read_positive)]


@config
class PriorBoxConfig(Config):
    """Options of `prior_box`.

    Attributes:
        image: The (height, width) of the network's input.
        min_sizes: The sides of the square boxes.
        max_sizes: None, or one for each of `min_sizes`. It adds a square with the geometric mean as its side.
        aspect_ratios: Widths over heights, besides 1.
        flip: Whether the reciprocal of each ratio is added.
        clip: Whether corners are limited to the image.
        variances: One value, or one for each coordinate.
        steps: The (height, width) between centres. None spreads the cells over the image.
        offset: Where in its cell a centre lies.
        layout: "NHWC" or "NCHW".
    """

    image: Pair
    min_sizes: _Sizes
    max_sizes: Annotated[float | Sequence[float] | None, optional(sequence(read_positive))] = None
    aspect_ratios: _Sizes = ()
    flip: Flag = True
    clip: Flag = False
    variances: Four = 0.1
    steps: Annotated[float | Sequence[float] | None, optional(several(2, read_positive))] = None
    offset: Real = 0.5
    layout: Layout = "NHWC"


@operator(types.ANY, returns=jax.Array)
def prior_box(x: Spec, *, config: PriorBoxConfig) -> Plan:
    """Return SSD's boxes for each cell of the feature map `x`, whose values do not matter.

    The result is float32 `[2, cells * boxes * 4]`. Its first row holds each box's (left, top, right, bottom) as
    shares of the image, and its second the variances.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.prior_box(jnp.zeros((1, 1, 3)), config=jacl.PriorBoxConfig(image=8, min_sizes=4))[0].tolist()
    [0.25, 0.25, 0.75, 0.75]
    """
    cells = ImageLayout.of(x, config.layout).kernel_shape(x.shape)[1:3]
    require(0 not in cells, "x", x, "an image must not be empty")
    sizes = tuple(_prior_sizes(config))
    output = Spec((2, math.prod(cells) * len(sizes) * 4), dtypes.FLOAT32)
    return Plan(output, compiled(_boxes, cells=cells, sizes=sizes, config=config))


def _prior_sizes(config: Any) -> list[tuple[float, float]]:
    """Return the (width, height) of a cell's boxes."""
    smallest, largest = config.min_sizes, config.max_sizes or ()
    require(smallest, "min_sizes", smallest, "it must hold at least one size")
    require(len(largest) in (0, len(smallest)), "max_sizes", largest, "it needs one for each of min_sizes")
    ratios = [1.0]
    for ratio in config.aspect_ratios:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if config.flip else [ratio]
    sizes = []
    for side, larger in itertools.zip_longest(smallest, largest):
        sizes += [(side, side)] + ([((side * larger) ** 0.5,) * 2] if larger else [])
        sizes += [(side * ratio**0.5, side / ratio**0.5) for ratio in ratios[1:]]
    return sizes


def _boxes(x: jax.Array, *, cells: tuple[int, ...], sizes: tuple[tuple[float, float], ...], config: Any) -> jax.Array:
    widths, heights = np.transpose(sizes)
    (top, bottom), (left, right) = _edges(config, 0, cells[0], heights), _edges(config, 1, cells[1], widths)
    corners = np.stack(np.broadcast_arrays(left[None], top[:, None], right[None], bottom[:, None]), -1)
    return embed(np.stack([corners, np.broadcast_to(np.float32(config.variances), corners.shape)]).reshape(2, -1))


def _edges(config: Any, axis: int, count: int, sides: np.ndarray) -> np.ndarray:
    """Return `[2, cells, boxes]`: where each box begins and ends along an axis, as shares of the image."""
    length = config.image[axis]
    step = length / count if config.steps is None else config.steps[axis]
    centres = ((np.arange(count) + config.offset) * step)[:, None]
    edges = np.stack([centres - sides / 2, centres + sides / 2]) / length
    return (edges.clip(0, 1) if config.clip else edges).astype(np.float32)
