"""Operators that move values, and those that give shapes."""

import math

import numpy as np
import tflite

from jacl.arithmetic.steps.ranges import range_length
from jacl.core import dtypes
from jacl.core.spec import axis_of, broadcast_shapes
from jacl.formats.tflite import value_checks
from jacl.formats.tflite.translation import FLOAT, NUMBERS, Translation, Unsupported, translates
from jacl.graph.ir import Value
from jacl.ops.movement.creation import arange, fill
from jacl.ops.movement.indexing import gather, gather_nd
from jacl.ops.movement.joining import concatenate, split, stack, unstack
from jacl.ops.movement.pad import pad
from jacl.ops.movement.shape import reverse, tile, transpose


@translates("SHAPE", NUMBERS)
def _shape(node: Translation) -> Value:
    return node.builder.constant(np.array(node.spec(0).shape, np.int64).astype(_index_dtype(node)))


@translates("RANK", NUMBERS)
def _rank(node: Translation) -> Value:
    return node.builder.constant(np.array(node.spec(0).ndim, _index_dtype(node)))


@translates("BROADCAST_ARGS", ("int32", "int64"))
def _broadcast_args(node: Translation) -> Value:
    shape = broadcast_shapes(tuple(node.integers(0)), tuple(node.integers(1)), "a shape", "it must broadcast with")
    return node.builder.constant(np.array(shape, _index_dtype(node)))


def _index_dtype(node: Translation) -> np.dtype:
    return dtypes.INT64 if node.output.dtype == dtypes.INT64 else dtypes.INT32


@translates("RESHAPE", NUMBERS)
def _reshape(node: Translation) -> Value:
    if node.has_input(1) and node.spec(1).ndim == 1 and node.spec(1).dtype.kind == "i":
        return node.reshaped(node.input(0), node.lengths(1, node.output.shape))
    shape = node.layer.options.get("NewShape")
    if shape is None:
        return node.reshaped(node.input(0), node.output.shape)
    return node.reshaped(node.input(0), [] if shape.tolist() == [0] else shape.tolist())  # [0] is a scalar.


@translates("SQUEEZE", NUMBERS)
def _squeeze(node: Translation) -> Value:
    shape, named = node.spec(0).shape, node.layer.options.get("SqueezeDims")
    axes = [axis for axis, length in enumerate(shape) if length == 1] if named is None or not named.size else named
    if not all(-len(shape) <= axis < len(shape) and shape[axis] == 1 for axis in axes):
        raise Unsupported(f"axes {list(map(int, axes))} of its input ({node.spec(0)}) must have length 1")
    return node.reshaped(node.input(0), np.delete(np.array(shape, np.int64), np.array(axes, int)).tolist())


@translates("EXPAND_DIMS", NUMBERS)
def _expand_dims(node: Translation) -> Value:
    shape, axis = node.spec(0).shape, node.integers(1, ())
    if not -len(shape) - 1 <= axis <= len(shape):
        raise Unsupported(f"its axis is {axis}, but its input is {node.spec(0)}")
    axis %= len(shape) + 1
    return node.reshaped(node.input(0), (*shape[:axis], 1, *shape[axis:]))


@translates("TRANSPOSE", NUMBERS)
def _transpose(node: Translation) -> Value:
    return node.call(transpose, node.input(0), axes=node.integers(1))


@translates("REVERSE_V2", NUMBERS)
def _reverse(node: Translation) -> Value:
    return node.call(reverse, node.input(0), axis=node.integers(1))


@translates("TILE", NUMBERS)
def _tile(node: Translation) -> Value:
    return node.call(tile, node.input(0), repeats=node.integers(1, (node.spec(0).ndim,)))


def broadcast(node: Translation, value: Value, shape: list[int]) -> Value:
    """Return `value`, repeated to fill `shape`."""
    own = (*[1] * (len(shape) - value.spec.ndim), *value.spec.shape)
    if len(own) != len(shape) or any(length not in (1, wanted) for length, wanted in zip(own, shape, strict=True)):
        raise Unsupported(f"{value.spec} does not broadcast to shape {shape}")
    return node.call(
        tile, value, repeats=[wanted if length == 1 else 1 for length, wanted in zip(own, shape, strict=True)]
    )


@translates("FILL", (*FLOAT, "int8", "int16", "int32"))
def _fill(node: Translation) -> Value:
    return broadcast(node, node.reshaped(node.input(1), ()), node.lengths(0, node.output.shape))


@translates("BROADCAST_TO", NUMBERS)
def _broadcast_to(node: Translation) -> Value:
    return broadcast(node, node.input(0), node.lengths(1, node.output.shape))


@translates("ZEROS_LIKE", (*FLOAT, "int32"))
def _zeros_like(node: Translation) -> Value:
    return node.call(fill, node.input(0))


@translates("RANGE", (*FLOAT, "int32"))
def _range(node: Translation) -> Value:
    start, stop, step = (scalar(node, position) for position in range(3))
    count = range_length(np.float32, start, stop, step)
    if node.output.dtype == dtypes.FLOAT32 and 0 < count < math.inf:  # LiteRT counts the values in float32.
        stop = start + (count - 0.5) * step
    return node.call(arange, start=start, stop=stop, step=step, dtype=node.output.dtype)


def scalar(node: Translation, position: int) -> float:
    """Return a constant input of one value."""
    if math.prod(node.spec(position).shape) != 1:
        raise Unsupported(f"input {position} is {node.spec(position)}, but it must be a scalar")
    return node.constant(position).item()


@translates("PAD", NUMBERS)
@translates("PADV2", NUMBERS)
def _constant_pad(node: Translation) -> Value:
    value = scalar(node, 2) if node.has_input(2) else None
    return node.call(pad, node.stored(0), widths=node.integers(1, (node.spec(0).ndim, 2)), value=value)


@translates("MIRROR_PAD", NUMBERS)
def _mirror_pad(node: Translation) -> Value:
    mode = "reflect" if node.option("Mode") == tflite.MirrorPadMode.REFLECT else "symmetric"
    return node.call(pad, node.input(0), widths=node.integers(1, (node.spec(0).ndim, 2)), mode=mode)


@translates("GATHER", NUMBERS)
def _gather(node: Translation) -> Value:
    shared = node.option("BatchDims", 0)
    shared += node.spec(1).ndim if shared < 0 else 0
    axis = axis_of("its axis", node.option("Axis", 0), node.spec(0))
    indices = value_checks.indices(node, 1, node.spec(0).shape[axis])
    return node.call(gather, node.input(0), indices, axis=axis, batch_dims=shared)


@translates("GATHER_ND", NUMBERS)
def _gather_nd(node: Translation) -> Value:
    return node.call(gather_nd, node.input(0), value_checks.coordinates(node, 1, node.spec(0).shape))


@translates("CONCATENATION", NUMBERS)
def _concatenation(node: Translation) -> Value:
    if node.activation is not None:
        raise Unsupported("a fused activation is not supported")
    copies = node.oddities.int16_concatenation_copies and node.output.dtype == dtypes.INT16
    arrays = tuple(map(node.stored if copies else node.input, range(len(node.layer.inputs))))
    return node.call(concatenate, arrays, axis=node.option("Axis", 0), **node.rounding)


@translates("PACK", NUMBERS)
def _pack(node: Translation) -> Value:
    return node.call(stack, tuple(map(node.stored, range(len(node.layer.inputs)))), axis=node.option("Axis", 0))


@translates("UNPACK", NUMBERS)
def _unpack(node: Translation) -> tuple[Value, ...]:
    shape, axis = node.spec(0).shape, node.option("Axis", 0)
    if -len(shape) <= axis < len(shape):
        _require_outputs(node, shape[axis])
    return node.call_many(unstack, node.input(0), axis=axis)


@translates("SPLIT", NUMBERS)
def _split(node: Translation) -> tuple[Value, ...]:
    return node.call_many(split, node.input(1), sections=len(node.layer.outputs), axis=node.integers(0, ()))


@translates("SPLIT_V", NUMBERS)
def _split_v(node: Translation) -> tuple[Value, ...]:
    _require_outputs(node, math.prod(node.spec(1).shape))
    return node.call_many(split, node.input(0), sections=node.integers(1), axis=node.integers(2, ()))


def _require_outputs(node: Translation, count: int) -> None:
    """Refuse a wrong number of results before any is planned, as each takes memory."""
    if count != len(node.layer.outputs):
        raise Unsupported(f"it has {len(node.layer.outputs)} outputs, but it must have {count}")
