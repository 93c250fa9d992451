"""Rules that compute a node exactly with other operators. The writer tries them if the node's own operator fails."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence

import jax
import numpy as np

from jacl.arithmetic.rules.affine import Quantize
from jacl.core import dtypes
from jacl.core.operator import Operator
from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import Editor, call_again, options
from jacl.graph.rewrites.standard_forms import clamp
from jacl.ops.elementwise import binary, logic, unary
from jacl.ops.elementwise.plain import shift_right
from jacl.ops.image.pooling import pool2d
from jacl.ops.movement.creation import fill
from jacl.ops.movement.dilate import dilate
from jacl.ops.movement.indexing import gather, strided_slice
from jacl.ops.movement.joining import concatenate
from jacl.ops.movement.shape import tile
from jacl.ops.quantization.cast import cast
from jacl.ops.reduction.reduce import reduce_min

# It adds calls to the editor and returns their results, or returns None if it does not apply.
Rule = Callable[[Editor, Node], Value | Sequence[Value] | None]

_GROUP = 10  # The most arrays that tflite-micro joins.
_DEPEND_ON_WIDTH = {"cast", "bitcast", "shift_left", "shift_right"}
_FUNCTIONS_OF_ONE_VALUE = {"activation", "abs", "negative", "exp", "log", "sqrt", "rsqrt"}
_FUNCTIONS_OF_ONE_VALUE |= {"sin", "cos", "floor", "ceil", "round"}


def rules_for(node: Node) -> list[Rule]:
    """Return the rules that may apply to a node, the best first."""
    own = [_RULES[function_of(node)]] if function_of(node) in _RULES else []
    return [*own, _as_table, _in_32_bits]


def indexed_lengths(node: Node) -> int | tuple[int, ...]:
    """Return the length of the axis that a `gather` indexes, or those of the axes that a `gather_nd` does."""
    x, indices = (value.spec for value in node.operands)
    return x.shape[options(node).axis] if node.operator is gather else x.shape[: indices.shape[-1]]


def _as_table(editor: Editor, node: Node) -> Value | None:
    """A function of 8-bit values is a look-up in a table of its 256 results."""
    if getattr(node.operator, "__name__", None) not in _FUNCTIONS_OF_ONE_VALUE:
        return None
    (x,) = node.operands
    if x.spec.dtype not in dtypes.BYTES or x.spec.quantization is None or x.spec.quantization.axis is not None:
        return None
    low, high = dtypes.limits(x.spec.dtype)
    table, stored = call_again(editor, node, editor.like(x, np.arange(low, high + 1))), _as_int32(editor, x)
    return editor.call(gather, table, editor.apply(binary.subtract, stored, editor.like(stored, low), overflow="wrap"))


def _in_32_bits(editor: Editor, node: Node) -> list[Value] | None:
    """Compute half floats in float32, and bools and narrow integers in int32, which have more kernels."""
    is_plain = all(value.spec.quantization is None for value in (*node.operands, *node.outputs))
    condition = node.operands[0] if node.operator is logic.select else None
    narrow = [value for value in node.operands if value.spec.dtype.itemsize < 4 and value is not condition]
    if not is_plain or not narrow or function_of(node) in _DEPEND_ON_WIDTH:
        return None

    def widened(value: Value) -> Value:
        dtype = dtypes.FLOAT32 if dtypes.is_float(value.spec.dtype) else dtypes.INT32
        return editor.apply(cast, value, dtype=dtype) if value in narrow else value

    config, overflow = options(node), getattr(node.config, "overflow", "wrap")
    fits_int32 = node.operator in (binary.add, binary.subtract) or narrow[0].spec.dtype.itemsize == 1
    if overflow == "saturate" and fits_int32 and node.operator is not binary.power:
        config = dataclasses.replace(config, overflow="wrap")
    assert isinstance(node.operator, Operator)
    results = editor.call_many(node.operator, *jax.tree.map(widened, node.inputs), config=config, **node.keywords)
    return [
        y if y.spec == wanted.spec else editor.apply(cast, y, dtype=wanted.spec.dtype, overflow=overflow)
        for y, wanted in zip(results, node.outputs, strict=True)
    ]


def _as_int32(editor: Editor, x: Value) -> Value:
    plain = x.with_quantization(None)
    return plain if x.spec.dtype == dtypes.INT32 else editor.apply(cast, plain, dtype=np.int32)


def _cast(editor: Editor, node: Node) -> Value | None:
    """CAST wraps, and does not shift."""
    config, source, target = options(node), node.operands[0].spec.dtype, node.outputs[0].spec.dtype
    if not all(dtype.kind in "iu" and np.can_cast(dtype, np.int32) for dtype in (source, target)):
        return None
    x = _as_int32(editor, node.operands[0])
    if config.shift and target.itemsize < source.itemsize:
        x = editor.call(shift_right, x, editor.like(x, config.shift))
    x = clamp(editor, x, *dtypes.limits(target)) if config.overflow == "saturate" else x
    if config.shift and target.itemsize > source.itemsize:
        x = editor.apply(binary.multiply, x, editor.like(x, np.int32(1) << config.shift), overflow="wrap")
    return x if target == dtypes.INT32 else editor.apply(cast, x, dtype=target, overflow="wrap")


def _in_64_bits(editor: Editor, node: Node) -> Value | None:
    """TFLite's int32 arithmetic wraps. To saturate, it is done in int64."""
    if any(value.spec.dtype != dtypes.INT32 for value in node.operands) or options(node).overflow != "saturate":
        return None
    with jax.enable_x64(True):
        wide = [editor.apply(cast, value, dtype=np.int64) for value in node.operands]
        y = clamp(editor, call_again(editor, node, *wide, overflow="wrap"), *dtypes.limits(dtypes.INT32))
        return editor.apply(cast, y, dtype=np.int32, overflow="wrap")


def _rounding_shift(editor: Editor, node: Node) -> Value | None:
    """An output stage that only halves and shifts, as in LiteRT's sum of int16 values with power-of-two scales."""
    (x, *bias), config = node.operands, options(node)
    only_shifts = dataclasses.replace(config, shift=0) == type(config)(multiplier=2**30, dtype=config.dtype)
    if bias or not only_shifts or np.ndim(config.shift) or not 1 <= config.shift <= 30:
        return None

    def shifted(value: Value, bits: int) -> Value:
        return editor.call(shift_right, value, editor.like(x, bits))

    half = editor.apply(binary.subtract, x, shifted(x, 1), overflow="wrap")
    nudge = editor.apply(binary.add, shifted(half, 31), editor.like(x, 1 << config.shift - 1), overflow="wrap")
    rounded = shifted(editor.apply(binary.add, half, nudge, overflow="wrap"), config.shift)
    return editor.apply(cast, rounded, dtype=config.dtype)


def _bitwise_or(editor: Editor, node: Node) -> Value:
    both, either = (editor.call(operator, *node.operands) for operator in (logic.bitwise_and, logic.bitwise_xor))
    return editor.call(logic.bitwise_xor, either, both)


def _bitwise_not(editor: Editor, node: Node) -> Value:
    (x,) = node.operands
    return editor.call(logic.bitwise_xor, x, editor.like(x, ~np.zeros((), x.spec.dtype)))


def _select_integers(editor: Editor, node: Node) -> Value | None:
    """tflite-micro selects no int32 values, as indices are. `b + condition * (a - b)` is exact even if it wraps."""
    condition, a, b = node.operands
    if a.spec.dtype != dtypes.INT32 or a.spec.quantization or condition.spec.dtype != dtypes.BOOL:
        return None
    difference = editor.apply(binary.subtract, a, b, overflow="wrap")
    step = editor.apply(binary.multiply, editor.apply(cast, condition, dtype=np.int32), difference, overflow="wrap")
    return editor.apply(binary.add, b, step, overflow="wrap")


def _broadcast(editor: Editor, x: Value, shape: tuple[int, ...]) -> Value:
    own = (1,) * (len(shape) - x.spec.ndim) + x.spec.shape
    repeats = [wanted if length == 1 else 1 for length, wanted in zip(own, shape, strict=True)]
    return x if x.spec.shape == shape else editor.apply(tile, editor.reshape(x, own), repeats=repeats)


def _without_broadcasting(editor: Editor, node: Node) -> Value | None:
    operands = tuple(_broadcast(editor, value, node.outputs[0].spec.shape) for value in node.operands)
    return None if operands == node.operands else call_again(editor, node, *operands)


def _tile(editor: Editor, node: Node) -> Value:
    shape, rank = node.outputs[0].spec.shape, node.operands[0].spec.ndim
    x = editor.reshape(node.operands[0], (1,) * (len(shape) - rank) + node.operands[0].spec.shape)
    for axis, length in enumerate(shape):
        if length > x.spec.shape[axis]:
            x = editor.apply(concatenate, (x,) * (length // x.spec.shape[axis]), axis=axis)
    return x


def _slice_axis_by_axis(editor: Editor, node: Node) -> Value | None:
    """tflite-micro slices no rank above 4. Each axis is sliced as the middle one of three."""
    (x,), config = node.operands, options(node)
    if x.spec.ndim <= 4:
        return None
    shape, squeezed = list(x.spec.shape), {axis % x.spec.ndim for axis in config.squeeze}
    for axis, start, stop, step in itertools.zip_longest(
        range(len(shape)), config.starts, config.stops, config.strides
    ):
        if axis not in squeezed and range(shape[axis])[start:stop:step] == range(shape[axis]):
            continue
        x = editor.reshape(x, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))
        ends = {"starts": (None, start), "stops": (None, stop), "strides": (1, step or 1)}
        x = editor.apply(strided_slice, x, **ends, squeeze=(1,) * (axis in squeezed))
        shape[axis] = 1 if axis in squeezed else x.spec.shape[1]
    return editor.reshape(x, node.outputs[0].spec.shape)


def _concatenate_in_groups(editor: Editor, node: Node) -> Value | None:
    parts = node.operands
    if len(parts) <= _GROUP or any(part.spec.quantization != node.outputs[0].spec.quantization for part in parts):
        return None
    while len(parts) > 1:
        groups = [parts[start : start + _GROUP] for start in range(0, len(parts), _GROUP)]
        parts = tuple(call_again(editor, node, group) if group[1:] else group[0] for group in groups)
    return parts[0]


def _fill(editor: Editor, node: Node) -> Value:
    return _broadcast(editor, call_again(editor, node, editor.like(node.operands[0], 0)), node.outputs[0].spec.shape)


def _find(editor: Editor, node: Node) -> Value:
    found = call_again(editor, node, *node.operands, keepdims=False, dtype=np.int32)
    found = editor.reshape(found, node.outputs[0].spec.shape)
    dtype = node.outputs[0].spec.dtype
    return found if dtype == dtypes.INT32 else editor.apply(cast, found, dtype=dtype, overflow="wrap")


def _guarded_gather(editor: Editor, node: Node) -> Value | None:
    """Runtimes fail on an index out of range. So it is clamped, and its slice is replaced by real zeros."""
    x, indices = node.operands[0], _as_int32(editor, node.operands[1])
    last = editor.like(indices, np.subtract(indexed_lengths(node), 1))
    inside = editor.call(binary.maximum, editor.call(binary.minimum, indices, last), editor.like(indices, 0))
    y, is_valid = call_again(editor, node, x, inside), editor.call(logic.equal, inside, indices)
    if (known := editor.known(is_valid)) is None or known.all():
        return None
    if node.operator is gather:
        axis, shared = options(node).axis % x.spec.ndim, options(node).batch_dims
        shape = (*indices.spec.shape[:shared], *[1] * (axis - shared), *indices.spec.shape[shared:])
    else:
        is_valid = editor.apply(reduce_min, is_valid, axis=-1)
        shape = is_valid.spec.shape
    is_valid = editor.reshape(is_valid, (*shape, *[1] * (y.spec.ndim - len(shape))))
    return editor.call(logic.select, is_valid, y, editor.call(fill, editor.like(y, 0)))


def _pad(editor: Editor, node: Node) -> Value | None:
    """TFLite's padding neither adds axes nor repeats an edge."""
    (x,), widths = node.operands, options(node).widths
    if len(widths) > x.spec.ndim:
        return call_again(editor, node, editor.reshape(x, (*[1] * (len(widths) - x.spec.ndim), *x.spec.shape)))
    if options(node).mode != "edge":
        return None
    for axis, (before, after) in enumerate(widths):
        if before or after:
            first = editor.apply(strided_slice, x, stops=[*[None] * axis, 1])
            last = editor.apply(strided_slice, x, starts=[*[None] * axis, -1])
            x = editor.apply(concatenate, (*[first] * before, x, *[last] * after), axis=axis)
    return x


def _insert_zeros(editor: Editor, node: Node) -> Value:
    (x,), config = node.operands, options(node)
    before, after = x.spec.ndim - 3 + (config.layout == "NCHW"), int(config.layout == "NHWC")
    strides, widths = [*[1] * before, *config.stride, *[1] * after], [*[(0, 0)] * before, *config.padding]
    return editor.apply(dilate, x, strides=strides, widths=[*widths, *[(0, 0)] * after])


def _pool3d(editor: Editor, node: Node) -> Value | None:
    """Pool along each axis in turn. That would round a quantized average three times."""
    (x,), config = node.operands, options(node)
    if x.spec.quantization is not None and (config.kind != "max" or config.output is not None):
        return None
    shape, first = list(x.spec.shape), x.spec.ndim - 4 + (config.layout == "NCDHW")
    window = config.window or shape[first : first + 3]
    shared = {name: getattr(config, name) for name in ("kind", "ceil_mode", "count_padding", "profile")}
    for at, (size, stride) in enumerate(zip(window, config.stride or window, strict=True)):
        axis, padding = first + at, config.padding if isinstance(config.padding, str) else (config.padding[at], 0)
        column = editor.reshape(x, (math.prod(shape[:axis]), shape[axis], 1, math.prod(shape[axis + 1 :])))
        x = editor.apply(pool2d, column, window=(size, 1), stride=(stride, 1), padding=padding, **shared)
        shape[axis] = x.spec.shape[1]
    return editor.reshape(x, shape)


def _quantizes_by_division(node: Node) -> bool:
    plan = node.plan({})
    rule = plan.kernel.packed[0].rule if plan and plan.kernel else None
    return isinstance(rule, Quantize) and rule.divides


def _quantize_to_uint16(editor: Editor, node: Node) -> Value | None:
    """QUANTIZE has no such result. This rounds ties away from zero, as the reference kernels do."""
    (x,), (y,) = node.operands, node.outputs
    quantization = y.spec.quantization
    if (x.spec.dtype, y.spec.dtype) != (dtypes.FLOAT32, dtypes.UINT16) or not _quantizes_by_division(node):
        return None
    if quantization is None or quantization.axis is not None or quantization.zero_point:
        return None
    steps = clamp(
        editor, editor.call(binary.divide, x, editor.like(x, quantization.scale)), *dtypes.limits(y.spec.dtype)
    )
    whole = editor.call(unary.floor, steps)
    rounds_up = editor.call(logic.greater_equal, editor.call(binary.subtract, steps, whole), editor.like(x, 0.5))
    rounded = editor.call(binary.add, whole, editor.apply(cast, rounds_up, dtype=np.float32))
    return editor.apply(cast, rounded, dtype=np.uint16)


def _dequantize(editor: Editor, node: Node) -> Value | None:
    """DEQUANTIZE lacks uint16 and int32."""
    quantization = node.operands[0].spec.quantization
    if quantization is None or quantization.axis is not None:
        return None
    x = _as_int32(editor, node.operands[0])
    steps = editor.apply(binary.subtract, x, editor.like(x, quantization.zero_point), overflow="wrap")
    steps = editor.apply(cast, steps, dtype=np.float32)
    return editor.call(binary.multiply, steps, editor.like(steps, quantization.scale))


_RULES: dict[str, Rule] = {
    **dict.fromkeys(["atan2", "bitwise_and", "shift_left"], _without_broadcasting),
    **dict.fromkeys(["add", "subtract", "multiply"], _in_64_bits),
    **dict.fromkeys(["argmax", "argmin"], _find),
    **dict.fromkeys(["gather", "gather_nd"], _guarded_gather),
    "bitwise_not": _bitwise_not,
    "bitwise_or": _bitwise_or,
    "cast": _cast,
    "concatenate": _concatenate_in_groups,
    "dequantize": _dequantize,
    "fill": _fill,
    "insert_zeros": _insert_zeros,
    "output_stage": _rounding_shift,
    "pad": _pad,
    "pool3d": _pool3d,
    "quantize": _quantize_to_uint16,
    "select": _select_integers,
    "tile": _tile,
    "strided_slice": _slice_axis_by_axis,
}
