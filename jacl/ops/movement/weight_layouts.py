"""ACL's operators that put weights in another layout."""

import math
from typing import Annotated

import numpy as np

from jacl.core import types
from jacl.core.config import Config, Layout, Triple, config, integer
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan
from jacl.core.spec import Spec, require_single_scale
from jacl.ops.movement.moves import Moves, in_sequence
from jacl.ops.movement.pad import plan_padding
from jacl.ops.movement.shape import require_channels_kept


@config
class ConvertWeightsConfig(Config):
    """Options of `convert_fully_connected_weights`.

    Attributes:
        image: The (height, width, channels) of the image that is flattened in front of the layer.
        layout: The layout of that image in training. The result suits the other one.
    """

    image: Triple
    layout: Layout = "NCHW"


@config
class ReorderConfig(Config):
    """Options of `reorder_weights`.

    Attributes:
        interleave: How many outputs a block interleaves. ACL's formats use 4 or 8.
    """

    interleave: Annotated[int, integer(1, 128)] = 4


@operator(types.ANY)
def convert_fully_connected_weights(w: Spec, *, config: ConvertWeightsConfig) -> Plan:
    """Reorder the inputs of `[outputs, inputs]` weights, for an image that is flattened in the other layout.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.ConvertWeightsConfig(image=(1, 3, 2), layout="NCHW")
    >>> jacl.convert_fully_connected_weights(jnp.arange(6)[None], config=config).tolist()
    [[0, 3, 1, 4, 2, 5]]
    """
    *size, channels = np.array(config.image).tolist()
    cells = math.prod(size)
    require(w.ndim == 2 and w.shape[1] == cells * channels, "w", w, f"it must be [outputs, {cells * channels}]")
    require_channels_kept(w, [1])
    split = (w.shape[0], *((channels, cells) if config.layout == "NCHW" else (cells, channels)))
    return Moves.of(w).reshape(*split).transpose(0, 2, 1).reshape(*w.shape).plan()


@operator(types.ANY)
def reorder_weights(w: Spec, *, config: ReorderConfig = ReorderConfig()) -> Plan:
    """Put `[outputs, ...]` weights in ACL's blocked format: `y[b, ..., o] = w[b * interleave + o, ...]`.

    Real zero fills the last block. jacl's own kernels do not need this: see `prepare`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reorder_weights(jnp.array([[1, 2], [3, 4], [5, 6]])).tolist()
    [[[1, 3, 5, 0], [2, 4, 6, 0]]]
    """
    require(w.ndim >= 2, "w", w, "it must have rank 2 or more")
    require_single_scale("w", w)
    padding = plan_padding(w, [(0, -w.shape[0] % config.interleave), *[(0, 0)] * (w.ndim - 1)])
    blocks = Moves.of(padding.output).reshape(-(-w.shape[0] // config.interleave), config.interleave, *w.shape[1:])
    plan = blocks.transpose(0, *range(2, w.ndim + 1), 1).plan()
    return plan if padding.output == w else in_sequence(padding, plan)
