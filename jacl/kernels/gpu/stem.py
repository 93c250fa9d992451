"""A large strided window over a few channels, as a small one over whole strides, whose pieces are aligned."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jacl.core.window import Window
from jacl.kernels.bundle import whole
from jacl.kernels.call import Call
from jacl.kernels.gpu.copier import PIECE
from jacl.kernels.layouts import Weights, module_of
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution


def by_strides(call: Call[Convolution, Parameters]) -> Call[Convolution, Parameters]:
    """Return the call that gives the same sums. The weights that it adds are zero, so the layer must be of integers."""
    window, packed = call.problem.window, call.packed.portable(call.problem)
    size = tuple(-(-taps // step) for taps, step in zip(window.size, window.stride, strict=True))
    image = tuple(length + taps - 1 for length, taps in zip(window.output, size, strict=True))
    sides = zip(window.padding, image, window.stride, call.x.shape[1:3], strict=True)
    widths = [(before, cells * step - before - length, 0) for (before, _), cells, step, length in sides]
    x = jax.lax.pad(call.x, whole(packed.x_zero_point).astype(call.x.dtype), [(0, 0, 0), *widths, (0, 0, 0)])
    missing = [(0, cells * step - taps) for cells, step, taps in zip(size, window.stride, window.size, strict=True)]
    ohwi = module_of(packed.weights).pad(packed.weights.buffer, [(0, 0), *missing, (0, 0)])
    return call.replace(
        problem=dataclasses.replace(call.problem, window=Window.over(image, size, (1, 1), "valid")),
        inputs=(_joined(x, window.stride), *call.inputs[1:]),
        packed=packed.replace(weights=Weights.in_order(_joined(ohwi, window.stride))),
    )


def _joined(images: Any, stride: tuple[int, ...]) -> Any:
    """Make the channels of one cell from each block of cells, and pad them to whole pieces."""
    count, height, width, channels = images.shape
    blocks = images.reshape(count, height // stride[0], stride[0], width // stride[1], stride[1] * channels)
    cells = blocks.swapaxes(2, 3).reshape(*blocks.shape[:2], blocks.shape[3], int(np.prod(stride)) * channels)
    return module_of(cells).pad(cells, [(0, 0)] * 3 + [(0, -cells.shape[3] % PIECE)])
