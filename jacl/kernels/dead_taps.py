"""Drops the taps of a convolution that only ever meet padding, so that a huge dilation costs no memory.

This happens when a layer is traced, and not when its weights are packed, because those serve images of any size.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax

from jacl.core.window import Window
from jacl.kernels.bundle import opened, whole
from jacl.kernels.layouts import Weights
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution

_SMALL = 2**20  # A padded sample of fewer values costs too little to matter.
_Taps = tuple[slice, ...]


def has_costly_dead_taps(window: Window, shape: tuple[int, ...]) -> bool:
    """Tell whether most of the padding around NHWC images of this shape serves only such taps."""
    if not window.is_padded:
        return False
    image = shape[-3:-1]
    cells = _padded_cells(window, image)
    return cells * shape[-1] > _SMALL and cells > 4 * _padded_cells(_live(window, image)[0], image)


def run_live_taps(
    run: Callable[[Convolution, jax.Array, Any], jax.Array], problem: Convolution, x: jax.Array, packed: Any
) -> jax.Array:
    """Return `run(problem, x, packed)`, through a smaller problem."""
    window, taps, results = _live(problem.window, x.shape[1:3])
    parameters: Parameters = whole(opened(packed))
    kept = parameters.with_weights(Weights.in_order(parameters.ohwi[:, *taps]))
    return run(dataclasses.replace(problem, window=window), x, kept)[:, *results]


def _padded_cells(window: Window, image: tuple[int, ...]) -> int:
    return math.prod(length + sum(widths) for length, widths in zip(image, window.padding, strict=True))


def _live(window: Window, image: tuple[int, ...]) -> tuple[Window, _Taps, _Taps]:
    """Return a smaller window, the taps that it keeps, and where the original's results are among its own."""
    live = window.live_taps(image)
    taps, padding, results = [], [], []
    for axis, kept in enumerate(live):
        stride, step, count = window.stride[axis], window.dilation[axis], window.output[axis]
        last_start = (count - 1) * stride
        # If no tap meets the image, one stays, in padding just before it.
        before = window.padding[axis][0] - kept.start * step if kept else last_start + 1
        kept = kept or range(1)
        extra = max(-(before // stride), 0)  # More results in front take the place of a negative padding.
        after = max(last_start + (len(kept) - 1) * step + 1 - before - image[axis], 0)
        taps.append(slice(kept.start, kept.stop))
        padding.append((before + extra * stride, after))
        results.append(slice(extra, extra + count))
    size = tuple(part.stop - part.start for part in taps)
    dilation = tuple(step if length > 1 else 1 for step, length in zip(window.dilation, size, strict=True))
    return Window.over(image, size, window.stride, padding, dilation), tuple(taps), tuple(results)
