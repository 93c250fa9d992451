"""Runs the layers of a channels-first network channels-last, so that no transpositions lie between them."""

from typing import Any

import jax
import numpy as np

from jacl.arithmetic.parameters import varies_only_along
from jacl.core.plan import Plan
from jacl.graph.ir import Graph, Node, Value, identity
from jacl.graph.rewrites.editor import Editor, call_again, options
from jacl.ops.elementwise import binary
from jacl.ops.elementwise.unary import activation
from jacl.ops.image.pooling import pool2d
from jacl.ops.image.resize import resize
from jacl.ops.linear.conv_transpose import conv_transpose2d
from jacl.ops.linear.convolution import conv2d, depthwise_conv2d
from jacl.ops.movement.joining import concatenate
from jacl.ops.movement.pad import pad
from jacl.ops.movement.shape import transpose
from jacl.ops.normalization.batch_norm import batch_norm, normalize_channels
from jacl.ops.quantization.conversion import dequantize, quantize, requantize

_CONVOLUTIONS = conv2d, depthwise_conv2d, conv_transpose2d
_WITH_A_LAYOUT = pool2d, resize, batch_norm, normalize_channels
_ELEMENTWISE = (
    *(binary.add, binary.subtract, binary.multiply, binary.divide, binary.minimum, binary.maximum, binary.prelu),
    *(activation, quantize, dequantize, requantize),
)
_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def channels_last(graph: Graph) -> Graph:
    """Start from each NCHW convolution, and follow its result as far as the layers give the same bytes in NHWC.

    Each result is also transposed back. Those nodes are dead unless a layer that stays NCHW reads them.
    """
    if not any(node.operator in _CONVOLUTIONS and _is_nchw(node) for node in graph.nodes):
        return graph
    editor = _Images(graph)
    for node in graph.nodes:
        editor.origin = node.origin
        editor.add(node)
    return editor.finish(graph.inputs, graph.outputs, graph.states, graph.tensors)


def _is_nchw(node: Node) -> bool:
    return options(node).layout == "NCHW" and node.operands[0].spec.ndim == 4


class _Images(Editor):
    """Knows which NCHW values also exist in NHWC."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._nhwc: dict[int, Value] = {}

    def add(self, node: Node) -> None:
        if node.operator is transpose and options(node).axes == _TO_NCHW:
            self._nhwc[node.outputs[0].id] = node.operands[0]
        if node.operator is transpose and options(node).axes == _TO_NHWC and self._follows(node):
            return self.keep(Node(identity, None, (self._image(node.operands[0]),), node.outputs, origin=node.origin))
        if (result := self._in_nhwc(node)) is None:
            return self.keep(node)
        self._nhwc[node.outputs[0].id] = result
        self.keep(Node(identity, None, (self.transpose(result, _TO_NCHW),), node.outputs, origin=node.origin))

    def _follows(self, node: Node) -> bool:
        """Tell whether a node turns an image that exists in NHWC into another, with no scales along an axis."""
        quantizations = (value.spec.quantization for value in (*node.operands, *node.outputs))
        is_image = len(node.outputs) == 1 and node.outputs[0].spec.ndim == 4
        has_one_scale = all(quantization is None or quantization.axis is None for quantization in quantizations)
        return is_image and has_one_scale and any(value.id in self._nhwc for value in node.operands)

    def _in_nhwc(self, node: Node) -> Value | None:
        """Add a node's call on NHWC images, or return None if it must stay as it is."""
        if node.operator in _CONVOLUTIONS:
            return self._convolution(node) if _is_nchw(node) else None
        if not self._follows(node):
            return None
        if node.operator in _WITH_A_LAYOUT and _is_nchw(node):
            return call_again(self, node, self._image(node.operands[0]), *node.inputs[1:], layout="NHWC")
        if node.operator is pad:
            widths = [options(node).widths[axis] for axis in _TO_NHWC]
            return call_again(self, node, self._image(node.operands[0]), widths=widths)
        if node.operator is concatenate:
            return self._with_same_rule(node, axis=_TO_NHWC.index(options(node).axis % 4))
        return self._with_same_rule(node) if node.operator in _ELEMENTWISE else None

    def _image(self, value: Value) -> Value:
        """Return an array that broadcasts against NCHW images as one that does so against NHWC."""
        if value.id in self._nhwc:
            return self._nhwc[value.id].with_quantization(value.spec.quantization)
        return self.transpose(self.reshape(value, (1, 1, 1, 1, *value.spec.shape)[-4:]), _TO_NHWC)

    def _convolution(self, node: Node) -> Value:
        """The weights stay as they are, but their default layout follows that of the image."""
        (x, w), order = node.operands[:2], options(node).weight_layout or "OIHW"
        w = w if w.spec.ndim == 4 else self.reshape(w, (w.spec.shape[0], 1, *w.spec.shape[1:]))
        return call_again(self, node, self._image(x), w, *node.inputs[2:], layout="NHWC", weight_layout=order)

    def _with_same_rule(self, node: Node, **changes: object) -> Value | None:
        """A runtime may round by a value's position, or by the axis along which an operand is repeated."""
        result = call_again(self, node, *jax.tree.map(self._image, node.inputs), **changes)
        old, new = (_rules(each.plan({})) for each in (node, self._nodes[-1]))
        return result if old is not None and varies_only_along(old, 1) and _are_equal(old, new) else None


def _are_equal(first: Any, second: Any) -> bool:
    structures: list[Any] = [jax.tree.structure(rules) for rules in (first, second)]
    return structures[0] == structures[1] and jax.tree.all(jax.tree.map(np.array_equal, first, second))


def _rules(plan: Plan | None) -> Any:
    return plan.kernel.packed if plan and plan.kernel else None
