"""Gives operators the layouts and the options that runtimes have. No integer result changes."""

import math

from jacl.arithmetic.rules.output_stage import stored_range
from jacl.core import dtypes
from jacl.core.config import activation_range
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.rewrites.editor import Editor, call_again, options, rewrite
from jacl.ops.elementwise import binary
from jacl.ops.image.pooling import pool2d
from jacl.ops.image.resize import resize
from jacl.ops.linear.conv3d import conv3d
from jacl.ops.linear.conv_transpose import conv_transpose2d
from jacl.ops.linear.convolution import conv2d, depthwise_conv2d
from jacl.ops.linear.matrix import fully_connected
from jacl.ops.movement import blocks
from jacl.ops.movement.shape import copy
from jacl.ops.normalization.norms import l2_normalize
from jacl.ops.reduction.softmax import log_softmax, softmax

# The layout of each layer's weights in the standard form.
WEIGHT_LAYOUTS: dict[object, str] = {
    conv2d: "OHWI",
    depthwise_conv2d: "HWO",
    conv_transpose2d: "OHWI",
    conv3d: "DHWIO",
    fully_connected: "OI",
}
# Runtimes fuse a named activation into these operators, and into no others.
FUSE_ACTIVATION = {*WEIGHT_LAYOUTS, pool2d, binary.add, binary.subtract, binary.multiply, binary.divide}

_CONVOLUTIONS = {conv2d, depthwise_conv2d, conv_transpose2d, conv3d}
_BLOCKS = {blocks.space_to_depth, blocks.depth_to_space, blocks.space_to_batch, blocks.batch_to_space}
_ON_IMAGES = {*_CONVOLUTIONS, *_BLOCKS, pool2d, resize, blocks.channel_shuffle}


def standard_forms(graph: Graph) -> Graph:
    """Make images channels-last batches, put weights in `WEIGHT_LAYOUTS`, and normalize only along last axes."""
    for rule in (_standard_weights, _channels_last, _along_last_axis, _as_movement, _unfused_clamp):
        graph = rewrite(graph, rule)
    return graph


def clamp(editor: Editor, x: Value, low: float, high: float) -> Value:
    """Limit stored values by a maximum and a minimum, as far as the bounds lie inside the dtype.

    Each bound is the first operand, since LiteRT's reference kernels pass on a NaN only as the second.
    """
    first, last = (-math.inf, math.inf) if dtypes.is_float(x.spec.dtype) else dtypes.limits(x.spec.dtype)
    x = editor.apply(binary.maximum, editor.like(x, low), x) if low > first else x
    return editor.apply(binary.minimum, editor.like(x, high), x) if high < last else x


def _standard_weights(editor: Editor, node: Node) -> Value | None:
    if node.operator not in _CONVOLUTIONS:
        return None
    config, wanted, (x, w, *bias) = options(node), WEIGHT_LAYOUTS[node.operator], node.operands
    if node.operator is depthwise_conv2d:
        default = "OHW" if config.layout == "NCHW" else "HWO"
    else:
        axes = config.layout[1:].replace("C", "")
        default = f"OI{axes}" if config.layout[1] == "C" else f"O{axes}I"
    given = config.weight_layout or default
    if given == wanted and config.layout[1] != "C":
        return None
    # A depthwise layer's weights get an I axis here, so that they can name their layout whatever the image's is.
    if node.operator is depthwise_conv2d:
        w, given = (w, given) if "I" in given else (editor.reshape(w, (1, *w.spec.shape)), f"I{given}")
        wanted = "HWIO"
    w = editor.transpose(w, [given.index(axis) for axis in wanted])
    if node.operator is depthwise_conv2d and config.layout == "NHWC":
        w = editor.reshape(w, (*w.spec.shape[:2], w.spec.shape[3]))
        return call_again(editor, node, x, w, *bias, weight_layout=None)
    return call_again(editor, node, x, w, *bias, weight_layout=wanted)


def _channels_last(editor: Editor, node: Node) -> Value | None:
    if node.operator not in _ON_IMAGES:
        return None
    layout, (x, *others) = options(node).layout, node.operands
    wanted = f"{layout.replace('C', '')}C"
    if layout == wanted and x.spec.ndim == len(layout):
        return None
    x = editor.reshape(x, (1, *x.spec.shape)[-len(layout) :])
    x = editor.transpose(x, [layout.index(axis) for axis in wanted])
    changes: dict[str, str | None] = {"layout": wanted}
    if node.operator is depthwise_conv2d and (shape := others[0].spec.shape)[3:]:
        others[0], changes["weight_layout"] = editor.reshape(others[0], (*shape[:2], shape[3])), None
    y = editor.transpose(call_again(editor, node, x, *others, **changes), [wanted.index(axis) for axis in layout])
    return editor.reshape(y, node.outputs[0].spec.shape)


def _along_last_axis(editor: Editor, node: Node) -> Value | None:
    if node.operator not in (softmax, log_softmax, l2_normalize):
        return None
    (x,) = node.operands
    axis, order = options(node).axis, list(range(x.spec.ndim))
    if order[axis] == order[-1]:
        return None
    order[axis], order[-1] = order[-1], order[axis]
    return editor.transpose(call_again(editor, node, editor.transpose(x, order), axis=-1), order)


def _as_movement(editor: Editor, node: Node) -> Value | None:
    if node.operator is copy:
        return node.operands[0]
    if node.operator is not blocks.channel_shuffle:
        return None
    (x,), groups = node.operands, options(node).groups
    grouped = editor.reshape(x, (-1, groups, x.spec.shape[-1] // groups))
    return editor.reshape(editor.transpose(grouped, (0, 2, 1)), x.spec.shape)


def _unfused_clamp(editor: Editor, node: Node) -> Value | None:
    """Move an activation that no runtime fuses behind its operator."""
    activation = getattr(node.config, "activation", None)
    if (
        activation is None
        or len(node.outputs) != 1
        or (isinstance(activation, str) and node.operator in FUSE_ACTIVATION)
    ):
        return None
    y = call_again(editor, node, *node.inputs, activation=None)
    low, high = activation_range(activation) if y.spec.quantization is None else stored_range(y.spec, activation)
    return clamp(editor, y, float(low), float(high))
