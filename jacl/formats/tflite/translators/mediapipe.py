"""MediaPipe's custom operators. Of LiteRT's kernels, only the XNNPACK delegate has them."""

import numpy as np

from jacl.formats.tflite import value_checks
from jacl.formats.tflite.translation import FLOAT, Translation, Unsupported, require_short, translates
from jacl.formats.tflite.translators.layers import require_small_strides, window_options
from jacl.graph.ir import Value
from jacl.ops.elementwise.logic import equal, select
from jacl.ops.linear.conv_transpose import conv_transpose2d
from jacl.ops.movement.blocks import depth_to_space, space_to_depth
from jacl.ops.movement.pad import pad
from jacl.ops.quantization.cast import cast
from jacl.ops.reduction.reduce import argmax, reduce_max


@translates("Convolution2DTransposeBias", FLOAT)
def _transposed_convolution(node: Translation) -> Value:
    node.image()
    require_small_strides(node)
    return node.call(conv_transpose2d, node.input(0), node.input(1), node.input(2), **window_options(node))


def _window(node: Translation) -> tuple[int, int]:
    window = node.option("FilterHeight"), node.option("FilterWidth")
    require_short("its window", *window)
    if window != window_options(node)["stride"] or min(window) < 1 or node.activation is not None:
        raise Unsupported("its stride must equal its window, and it must have no fused activation")
    return window


@translates("MaxPoolingWithArgmax2D", FLOAT)
def _max_pool_with_argmax(node: Translation) -> tuple[Value, Value]:
    """An index is a position in its window, row by row."""
    x, window = node.input(0), _window(node)
    excess = [-length % size for length, size in zip(node.image().shape[1:3], window, strict=True)]
    if window_options(node)["padding"] == "valid" and any(excess):
        raise Unsupported(f"without padding, windows of {window} must cover its input ({x.spec})")
    widths = [(0, 0), *((cells // 2, cells - cells // 2) for cells in excess), (0, 0)]
    blocks = node.call(space_to_depth, node.call(pad, x, widths=widths, value=-np.inf), block=window)
    windows = node.reshaped(blocks, (*blocks.spec.shape[:3], window[0] * window[1], x.spec.shape[3]))
    indices = node.call(cast, node.call(argmax, windows, axis=3), dtype=node.result(1).dtype)
    return node.call(reduce_max, windows, axis=3), indices


@translates("MaxUnpooling2D", FLOAT)
def _max_unpool(node: Translation) -> Value:
    (*image, channels), window = node.image().shape, _window(node)
    cells, indices = window[0] * window[1], node.call(cast, node.input(1), dtype=np.int32)
    require_short("its window's area", cells)
    indices = value_checks.guarded(node, indices, f"an index lies outside its window of {cells} cells", 0, cells - 1)
    positions = node.builder.constant(np.arange(cells, dtype=np.int32)[:, None])
    is_chosen = node.call(equal, node.reshaped(indices, (*image, 1, channels)), positions)
    values, zero = node.reshaped(node.input(0), (*image, 1, channels)), node.builder.constant(np.zeros((), np.float32))
    blocks = node.reshaped(node.call(select, is_chosen, values, zero), (*image, cells * channels))
    return node.call(depth_to_space, blocks, block=window)
