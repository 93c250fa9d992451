"""Convolutions and dot products."""

import math
from collections.abc import Sequence

import numpy as np

from jacl.core.window import Window
from jacl.formats.jaxpr.images import interpolates, resized
from jacl.formats.jaxpr.movement import cropped, spread
from jacl.formats.jaxpr.step import translates
from jacl.formats.jaxpr.terms import Term, Unsupported
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.graph.ir import Value
from jacl.ops.linear.conv3d import conv3d
from jacl.ops.linear.conv_transpose import conv_transpose2d
from jacl.ops.linear.convolution import conv2d, depthwise_conv2d
from jacl.ops.linear.matrix import fully_connected, matmul


@translates("conv_general_dilated")
def _convolution(term: Term, editor: ViewEditor, x: View, w: View) -> View:
    numbers, rank = term.params["dimension_numbers"], len(term.shape) - 2
    if not 1 <= rank <= 3 or term.params["batch_group_count"] != 1:
        raise Unsupported("only one to three spatial axes, without batch groups, are supported")
    x, w = x.transposed(_channels_last(numbers.lhs_spec)), w.transposed(_channels_last(numbers.rhs_spec))
    shape = [term.shape[axis] for axis in _channels_last(numbers.out_spec)]
    extra = int(rank == 1)  # A sequence is an image of one row.
    x, w = (View(view.value, (view.axes[0], *[None] * extra, *view.axes[1:])) for view in (x, w))
    stride, spacing, dilation = (
        (1,) * extra + tuple(term.params[name]) for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    padding, groups = ((0, 0),) * extra + tuple(term.params["padding"]), term.params["feature_group_count"]
    is_plain = rank < 3 and {*stride, *dilation, groups} == {1} and editor.known(w.value) is not None
    is_cropped = all(before < size for (before, _), size in zip(padding, w.shape[1:-1], strict=True))
    if set(spacing) != {1} and is_plain and is_cropped:
        flipped = editor.constant(np.asarray(editor.known(editor.array(w)))[:, ::-1, ::-1])
        y = _transposed(editor, editor.array(x), flipped, spacing, padding)
    else:  # Any other transposed convolution is a plain one, of an input with zeros between its cells.
        x = spread(editor, x, [0, *(step - 1 for step in spacing), 0])
        y = _plain(editor, x, w, stride, padding, dilation, groups)
    return editor.reshaped(View.of(y), shape).moved(_channels_last(numbers.out_spec))


def _channels_last(axes: Sequence[int]) -> list[int]:
    return [axes[0], *axes[2:], axes[1]]


def _plain(
    editor: ViewEditor,
    x: View,
    w: View,
    stride: tuple[int, ...],
    padding: tuple[tuple[int, int], ...],
    dilation: tuple[int, ...],
    groups: int,
) -> Value:
    images = editor.array(cropped(editor, x, [(0, 0), *padding, (0, 0)]))
    widths = tuple((max(before, 0), max(after, 0)) for before, after in padding)
    is_same = widths == Window.over(images.spec.shape[1:-1], w.shape[1:-1], stride, "same", dilation).padding
    fields = {"stride": stride, "padding": "same" if is_same else widths, "dilation": dilation}
    if len(stride) == 3:
        if groups != 1:
            raise Unsupported("a convolution along three axes must have no groups")
        return editor.apply(
            conv3d, images, editor.array(w.transposed((1, 2, 3, 4, 0))), weight_layout="DHWIO", **fields
        )
    if groups > 1 and w.shape[-1] == 1:
        return editor.apply(depthwise_conv2d, images, editor.array(w.transposed((1, 2, 0))), **fields)
    return editor.apply(conv2d, images, editor.array(w), groups=groups, **fields)


def _transposed(
    editor: ViewEditor, x: Value, w: Value, stride: tuple[int, ...], padding: tuple[tuple[int, int], ...]
) -> Value:
    """JAX pads the spread input, where jacl crops the full result."""
    image, kernel, steps = np.array(x.spec.shape[1:3]), np.array(w.spec.shape[1:3]), np.array(stride)
    before, after = np.transpose(padding)
    size, start = (image - 1) * steps + before + after + 2 - kernel, kernel - 1 - before
    is_same = (size == image * steps).all() and (start == np.maximum(kernel - steps, 0) // 2).all()
    crop = "same" if is_same else [(int(first), 0) for first in start]
    return editor.apply(conv_transpose2d, x, w, stride=stride, padding=crop, size=size)


@translates("dot_general")
def _dot(term: Term, editor: ViewEditor, a: View, b: View) -> View:
    (a_summed, b_summed), (a_batch, b_batch) = term.params["dimension_numbers"]
    a_free, b_free = (
        [axis for axis in range(len(view.axes)) if axis not in taken]
        for view, taken in ((a, (*a_summed, *a_batch)), (b, (*b_summed, *b_batch)))
    )
    is_single = all(a.shape[axis] == 1 for axis in a_batch)
    if is_single and editor.known(b.value) is not None:
        x, w = a.transposed([*a_batch, *a_free, *a_summed]), b.transposed([*b_free, *b_summed])
        return _by_constant(editor, x, w, len(b_summed))
    if is_single and editor.known(a.value) is not None:
        x, w = b.transposed([*b_batch, *b_free, *b_summed]), a.transposed([*a_free, *a_summed])
        y, lead = _by_constant(editor, x, w, len(a_summed)), len(b_batch) + len(b_free)
        return y.transposed([*range(len(b_batch)), *range(lead, len(y.axes)), *range(len(b_batch), lead)])
    batch = [a.shape[axis] for axis in a_batch if a.shape[axis] != 1]
    batch = [*[1] * (2 - len(batch)), *batch] if len(batch) <= 2 else [1, math.prod(batch)]
    depth = math.prod(a.shape[axis] for axis in a_summed)

    def rows_of(view: View, shared: Sequence[int], free: Sequence[int], summed: Sequence[int]) -> View:
        rows = math.prod(view.shape[axis] for axis in free)
        return editor.reshaped(view.transposed([*shared, *free, *summed]), (*batch, rows, depth))

    left, right = rows_of(a, a_batch, a_free, a_summed), rows_of(b, b_batch, b_free, b_summed)
    keeps_rows = right.long_axes[-1:] == sorted(right.long_axes)[-1:]  # Then the innermost axis need not move.
    right = right if keeps_rows else right.transposed((0, 1, 3, 2))
    y = View.of(editor.apply(matmul, editor.array(left), editor.array(right), transpose_b=keeps_rows))
    return editor.reshaped(y, term.shape)


def _by_constant(editor: ViewEditor, x: View, w: View, summed: int) -> View:
    """Sum the products over the last axes of both, and return the other axes of `x` followed by those of `w`."""
    leading, outputs = x.shape[: len(x.axes) - summed], w.shape[: len(w.axes) - summed]
    depth = math.prod(w.shape[len(outputs) :])
    matrix = editor.array(editor.reshaped(w, (math.prod(outputs), depth)))
    known = editor.known(matrix)
    if summed == len(outputs) == 1 and known is not None and interpolates(known.T):
        return resized(editor, x, len(leading), outputs[0], "bilinear")
    x = editor.reshaped(x, (*leading, depth))
    x = x if x.axes[-1] == x.value.spec.ndim - 1 else View.of(editor.array(x))
    return editor.reshaped(x.over(editor.apply(fully_connected, x.value, matrix)), (*leading, *outputs))
