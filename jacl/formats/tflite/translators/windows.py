"""General windows: dilation, padding with a computed value, windowed reductions and their relatives."""

from collections.abc import Sequence

import numpy as np
import tflite

from jacl.core.operator import Operator
from jacl.formats.tflite.options import enum_names
from jacl.formats.tflite.translation import FLOAT, NUMBERS, Translation, Unsupported, require_short, translates
from jacl.formats.tflite.translators.scatters import filled, positions
from jacl.graph.ir import Value
from jacl.ops.elementwise import binary
from jacl.ops.elementwise.unary import activation
from jacl.ops.linear.conv3d import conv3d
from jacl.ops.movement.dilate import dilate
from jacl.ops.movement.indexing import gather
from jacl.ops.movement.shape import reverse, transpose
from jacl.ops.normalization.norms import local_response_norm
from jacl.ops.quantization.cast import cast
from jacl.ops.reduction import reduce

_FUNCTIONS = enum_names(tflite.ReduceWindowFunction)
# kind: the reduction, and the operator that joins its result to the initial value
_REDUCTIONS: dict[str, tuple[Operator, Operator]] = {
    "sum": (reduce.reduce_sum, binary.add),
    "prod": (reduce.reduce_prod, binary.multiply),
    "min": (reduce.reduce_min, binary.minimum),
    "max": (reduce.reduce_max, binary.maximum),
}
_KINDS = {"ADD": "sum", "MUL": "prod", "MINIMUM": "min", "MAXIMUM": "max", "ALL": "min", "ANY": "max"}


@translates("DILATE", NUMBERS)
def _dilate(node: Translation) -> Value:
    return node.call(dilate, node.stored(0), node.reshaped(node.stored(2), ()), strides=node.integers(1))


@translates("STABLEHLO_PAD", NUMBERS)
def _stablehlo_pad(node: Translation) -> Value:
    before, after, gaps = (node.axes_option(name) for name in ("EdgePaddingLow", "EdgePaddingHigh", "InteriorPadding"))
    fields = {"strides": [gap + 1 for gap in gaps], "widths": list(zip(before, after, strict=True))}
    return node.call(dilate, node.stored(0), node.reshaped(node.stored(1), ()), **fields)


def reduce_windows(node: Translation, x: Value, kind: str, windows: Sequence[Sequence[int]]) -> Value:
    """Reduce windows, axis by axis, with input 1 as the initial value. Each is a size, a stride and a dilation."""
    reduction, join = _REDUCTIONS[kind]
    dtype = x.spec.dtype
    x = x.with_quantization(None)
    initial = node.reshaped(node.input(1), ()).with_quantization(None)
    is_narrow = dtype.kind in "iub" and dtype.itemsize < 4  # These wrap, so they may as well wrap at the end.
    if is_narrow:
        x, initial = (node.call(cast, value, dtype=np.int32) for value in (x, initial))
    for axis, (size, stride, dilation) in enumerate(windows):
        if (size, stride) != (1, 1):
            cells = _window_cells(node, x.spec.shape[axis], size, stride, dilation)
            x = node.call(reduction, node.call(gather, x, cells, axis=axis), axis=axis + 1)
    x = node.call(join, x, initial, overflow="wrap" if x.spec.dtype.kind in "iu" else "saturate")
    return node.call(cast, x, dtype=dtype, overflow="wrap") if is_narrow else x


def _window_cells(node: Translation, length: int, size: int, stride: int, dilation: int) -> Value:
    """Return the index of each cell of each window along an axis."""
    require_short("its window, its stride and its dilation", size, stride, dilation)
    if min(size, stride, dilation) < 1:
        raise Unsupported("its windows, strides and dilations must be positive")
    count = max((length - (size - 1) * dilation - 1) // stride + 1, 0)
    starts = node.call(binary.multiply, positions(node, count, 1), node.builder.constant(np.array(stride, np.int32)))
    return node.call(binary.add, starts, node.builder.constant(np.arange(size, dtype=np.int32) * dilation))


@translates("REDUCE_WINDOW", (*NUMBERS, "bool"))
def _reduce_window(node: Translation) -> Value:
    function = _FUNCTIONS.get(node.option("ReduceFunction"), "")
    if function not in _KINDS:
        raise Unsupported("its function is unknown")
    windows = zip(*(node.integers(position, (node.spec(0).ndim,)) for position in (2, 3, 4)), strict=True)
    return reduce_windows(node, node.input(0), _KINDS[function], list(windows))


@translates("LOCAL_RESPONSE_NORMALIZATION", FLOAT)
def _local_response_normalization(node: Translation) -> Value:
    radius = min(node.option("Radius"), node.image().shape[3])
    require_short("its radius", radius)
    fields = {"alpha": node.option("Alpha"), "beta": node.option("Beta"), "kappa": node.option("Bias")}
    if node.runtime.oddities.local_response_omits_last_channel:
        return _normalize_by_even_window(node, radius, **fields)
    return node.call(local_response_norm, node.input(0), size=2 * radius + 1, scaled=False, **fields)


def _normalize_by_even_window(node: Translation, radius: int, alpha: float, beta: float, kappa: float) -> Value:
    """Return `x * (kappa + alpha * sum(x**2)) ** -beta`, with the sum from channel `c - radius` to `c + radius - 1`."""
    x = node.input(0)
    if radius:
        widths = [(0, 0)] * 3 + [(radius, radius - 1)]
        squares = node.call(dilate, node.call(binary.multiply, x, x), strides=[1] * 4, widths=widths)
        cells = _window_cells(node, squares.spec.shape[3], 2 * radius, 1, 1)
        sums = node.call(reduce.reduce_sum, node.call(gather, squares, cells, axis=3), axis=4)
    else:
        sums = filled(node, [], x.spec.dtype)
    base = node.call(activation, sums, kind="linear", alpha=alpha, beta=kappa)
    return node.call(binary.multiply, x, node.call(binary.power, base, filled(node, [], x.spec.dtype, -beta)))


@translates("CONV_3D_TRANSPOSE", FLOAT)
def _conv_3d_transpose(node: Translation) -> Value:
    """It is a convolution of the spread input with the mirrored kernel."""
    shape, w, x = node.lengths(0, node.output.shape), node.spec(1), node.spec(2)
    if (len(shape), w.ndim, x.ndim) != (5, 5, 5) or (shape[0], shape[4]) != (x.shape[0], w.shape[3]):
        raise Unsupported(f"its result has shape {shape}, which does not suit its input ({x}) and its weights ({w})")
    strides = [node.option(f"Stride{axis}") for axis in "DHW"]
    dilations = [node.option(f"Dilation{axis}Factor") for axis in "DHW"]
    require_short("its stride and its dilation", *strides, *dilations)
    widths = []
    for length, size, kernel, stride, dilation in zip(
        x.shape[1:4], shape[1:4], w.shape, strides, dilations, strict=False
    ):
        reach, spread = (kernel - 1) * dilation, (length - 1) * stride + 1
        before = reach - max(spread + reach - size, 0) // 2
        widths.append((before, size + reach - spread - before))
    volume = node.call(dilate, node.input(2), strides=(1, *strides, 1), widths=[(0, 0), *widths, (0, 0)])
    mirrored = node.call(transpose, node.call(reverse, node.input(1), axis=(0, 1, 2)), axes=(3, 0, 1, 2, 4))
    return node.call(conv3d, volume, mirrored, node.optional_input(3), dilation=dilations, **node.output_options)
