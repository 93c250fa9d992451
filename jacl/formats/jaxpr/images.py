"""Pools and resizes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from jacl.core import dtypes
from jacl.core.window import Window
from jacl.formats.jaxpr.elementwise import elementwise, number
from jacl.formats.jaxpr.step import Step, pattern, translates
from jacl.formats.jaxpr.terms import Term, Unsupported
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.graph.ir import Value
from jacl.graph.rewrites.decompose import cells_in_windows
from jacl.graph.rewrites.fold_layers import compact
from jacl.ops.elementwise import binary, unary
from jacl.ops.image.pooling import pool2d, pool3d
from jacl.ops.image.resize import resize


def _as_images(
    editor: ViewEditor, x: View, axes: Sequence[int], run: Callable[[Value, list[int | None]], Value]
) -> View:
    """Present some axes as those of channels-last images or volumes.

    `run` gets the images and, for each of their spatial axes, the axis of `x` that it is or None.
    """
    stored = x.stored_axes(axes)
    if x.value.spec.ndim == 4 and len(stored) == len(axes) and set(stored) <= {1, 2}:
        return x.over(run(x.value, [x.axes.index(axis) if axis in stored else None for axis in (1, 2)]))
    others = [axis for axis in range(len(x.axes)) if axis not in axes]
    order, spatial = [*others[:-1], *axes, *others[-1:]], [*[None] * (2 - len(axes)), *axes]
    batch, channels = [x.shape[axis] for axis in others[:-1]], [x.shape[axis] for axis in others[-1:]]
    shape = (math.prod(batch), *(1 if axis is None else x.shape[axis] for axis in spatial), math.prod(channels))
    y = run(editor.array(editor.reshaped(x.transposed(order), shape)), spatial)
    sizes = y.spec.shape[-1 - len(axes) : -1]
    return editor.reshaped(View.of(y), (*batch, *sizes, *channels)).moved(order)


def _windowed_axes(term: Term) -> list[int]:
    steps = zip(*(term.params[name] for name in ("window_dimensions", "window_strides", "padding")), strict=True)
    return [axis for axis, step in enumerate(steps) if step != (1, 1, (0, 0))]


def _pool(term: Term, editor: ViewEditor, x: View, **fields: object) -> View:
    params, axes = term.params, _windowed_axes(term)
    if set(params["base_dilation"]) | set(params["window_dilation"]) != {1} or len(axes) > 3:
        raise Unsupported("only windows without dilation, along up to three axes, are supported")

    def run(images: Value, spatial: list[int | None]) -> Value:
        def along(name: str, default: object) -> list[object]:
            return [default if axis is None else params[name][axis] for axis in spatial]

        geometry = {"window": along("window_dimensions", 1), "stride": along("window_strides", 1)}
        operator = pool3d if len(spatial) == 3 else pool2d
        return editor.apply(operator, images, padding=along("padding", (0, 0)), **geometry, **fields)

    return _as_images(editor, x, axes, run) if axes else x


@translates("reduce_window_max")
def _max_pool(term: Term, editor: ViewEditor, x: View) -> View:
    return _pool(term, editor, x, kind="max")


@translates("reduce_window_min")
def _min_pool(term: Term, editor: ViewEditor, x: View) -> View:
    return elementwise(editor, unary.negative, _max_pool(term, editor, elementwise(editor, unary.negative, x)))


@translates("reduce_window_sum")
def _sum_pool(term: Term, editor: ViewEditor, x: View) -> View:
    average = _pool(term, editor, x, kind="average", count_padding=True)
    return elementwise(editor, binary.multiply, average, number(editor, x, math.prod(term.params["window_dimensions"])))


@pattern
def _average_pool(term: Term) -> Step | None:
    """A sum over windows, divided by their size or by the number of cells that each covers."""
    if term.primitive != "div" or term.operands[0].primitive != "reduce_window_sum" or term.dtype != dtypes.FLOAT32:
        return None
    total, divisor = term.operands
    counts_padding = divisor.scalar == math.prod(total.params["window_dimensions"])
    if divisor.value is None or total.shape != term.shape or not (counts_padding or _are_counts(divisor.value, total)):
        return None
    return Step(total.operands, lambda editor, x: _pool(total, editor, x, kind="average", count_padding=counts_padding))


def _are_counts(divisor: np.ndarray, total: Term) -> bool:
    counts = np.ones((), int)
    geometry = (total.params[name] for name in ("window_dimensions", "window_strides", "padding"))
    for length, size, stride, padding in zip(total.operands[0].shape, *geometry, strict=True):
        window = Window.over((length, 1), (size, 1), (stride, 1), (padding, (0, 0)))
        counts = np.multiply.outer(counts, compact(cells_in_windows(window, (length, 1))[:, 0]))
    return bool((counts == divisor).all())


def resized(editor: ViewEditor, x: View, axis: int, size: int, kind: str) -> View:
    """Resize one axis as `jax.image.resize` does. That function takes one axis at a time, which are joined here."""

    def run(images: Value, spatial: list[int | None]) -> Value:
        sizes, changed = list(images.spec.shape[1:3]), spatial.index(axis)
        earlier_kind, original = editor.resized.get(images, (None, images))
        joins = earlier_kind == kind and original.spec.shape[1 + changed] == sizes[changed]
        sizes[changed], source = size, original if joins else images
        result = editor.apply(resize, source, size=sizes, kind=kind, half_pixel_centers=True)
        editor.resized[result] = kind, source
        return result

    return _as_images(editor, x, [axis], run)


def interpolates(matrix: np.ndarray) -> bool:
    """Return whether `x @ matrix` is a bilinear enlargement with half-pixel centres."""
    length, size = matrix.shape
    if not 1 < length < size:
        return False
    places = np.clip((np.arange(size) + 0.5) * length / size - 0.5, 0, length - 1)
    weights = 1 - np.abs(places - np.arange(length)[:, None])
    tolerance = 4 * length * np.finfo(np.float32).eps  # JAX computes the places in float32.
    is_close = np.allclose(matrix, np.maximum(weights, 0), rtol=0, atol=tolerance)
    return is_close and not matrix[weights < -tolerance].any()
