"""Operators that move values."""

import math

import numpy as np
import tflite

from jacl.formats.tflite.writer.emission import Emission, emits, refuse_if
from jacl.graph.rewrites.decompose import function_of

_LARGEST_END = 2**30  # The kernels add lengths to it.


@emits("reshape", "identity", "unfolded")
def _reshape(node: Emission) -> None:
    if function_of(node.node) == "identity" and node.config is not None:  # The activation, which may rescale.
        node.require_one_quantization()
    node.emit("RESHAPE", [node.input(), node.constant("shape", node.y.shape)])


@emits("transpose")
def _transpose(node: Emission) -> None:
    node.limit_rank(5 if node.is_for_micro else 6)
    axes = [axis % node.x.ndim for axis in node.config.axes or reversed(range(node.x.ndim))]
    node.emit("TRANSPOSE", [node.input(), node.constant("axes", axes)])


@emits("reverse")
def _reverse(node: Emission) -> None:
    """Kernels reverse one axis."""
    x, (*others, last) = node.input(), [axis % node.x.ndim for axis in node.config.axis or range(node.x.ndim)]
    for axis in others:
        x = node.step("REVERSE_V2", [x, node.constant("axis", [axis])], node.x)
    node.emit("REVERSE_V2", [x, node.constant("axis", [last])])


@emits("tile")
def _tile(node: Emission) -> None:
    """tflite-micro has no TILE, so a broadcast is written as one."""
    x, spec = node.input(), node.x._replace(shape=(*[1] * (node.y.ndim - node.x.ndim), *node.x.shape))
    if all(length in (1, wanted) for length, wanted in zip(spec.shape, node.y.shape, strict=True)) and spec.ndim <= 5:
        node.emit("BROADCAST_TO", [x, node.constant("shape", node.y.shape)])
        return
    x = x if spec == node.x else node.reshaped(x, spec)
    repeats = [wanted // max(length, 1) for length, wanted in zip(spec.shape, node.y.shape, strict=True)]
    node.emit("TILE", [x, node.constant("repeats", repeats)])


@emits("pad")
def _pad(node: Emission) -> None:
    config = node.config
    node.limit_rank(5)
    refuse_if(node.x.ndim != node.y.ndim or config.mode == "edge", "edge padding, or padding that adds axes")
    inputs = [node.input(), node.constant("widths", config.widths)]
    if config.mode != "constant":
        node.emit("MIRROR_PAD", inputs, "MirrorPad", Mode=getattr(tflite.MirrorPadMode, config.mode.upper()))
    elif config.value is None:
        node.emit("PAD", inputs)
    else:
        node.emit("PADV2", [*inputs, node.constant("value", [config.value], node.x)])


@emits("strided_slice")
def _slice(node: Emission) -> None:
    """The ends stay open or negative as they were given, and so suit any length."""
    config, rank = node.config, node.x.ndim
    node.limit_rank(5)
    given = config.starts, config.stops, config.strides
    starts, stops, steps = ([*part, *[None] * (rank - len(part))] for part in given)
    squeezed = {axis % rank for axis in config.squeeze}
    for axis in squeezed:
        starts[axis], stops[axis], steps[axis] = starts[axis] or 0, (starts[axis] or 0) + 1, 1
    fields = {
        "BeginMask": sum(1 << axis for axis, start in enumerate(starts) if start is None),
        "EndMask": sum(1 << axis for axis, stop in enumerate(stops) if stop is None),
        "ShrinkAxisMask": sum(1 << axis for axis in squeezed),
    }
    ends = {"start": [at or 0 for at in starts], "stop": [at or 0 for at in stops], "step": [at or 1 for at in steps]}
    inputs = [node.constant(role, np.clip(values, -_LARGEST_END, _LARGEST_END)) for role, values in ends.items()]
    node.emit("STRIDED_SLICE", [node.input(), *inputs], "StridedSlice", **fields)


@emits("arange")
def _arange(node: Emission) -> None:
    """Only a range that was too long to fold, or whose length is free, gets here."""
    config = node.config
    refuse_if(node.y.dtype.kind != "i" or node.y.quantization, "a range of floats")
    ends = {"start": config.start, "stop": config.start + config.step * node.y.shape[0], "step": config.step}
    node.emit("RANGE", [node.constant(role, value, node.y) for role, value in ends.items()])


@emits("dilate")
def _dilate(node: Emission) -> None:
    if not node.node.operands[1:] or node.known(1) is not None:
        return _dilate_by_padding(node)
    strides = np.ravel(node.config.strides).astype(np.int64)
    before, after = np.array(node.config.widths or [(0, 0)] * node.x.ndim, np.int64).T
    fields = {"EdgePaddingLow": before, "EdgePaddingHigh": after, "InteriorPadding": strides - 1}
    node.emit("STABLEHLO_PAD", node.inputs(), "StablehloPad", **fields)


def _dilate_by_padding(node: Emission) -> None:
    """Pad each value along a new axis, then pad and crop the whole axis. Every runtime has these operators."""
    x, shape = node.input(), list(node.x.shape)
    zero = node.x.quantization.zero_point if node.x.quantization else 0
    value = node.input(1) if node.node.operands[1:] else node.constant("value", zero, node.x)

    def padded(x: int, view: list[int], widths: list[tuple[int, int]]) -> int:
        result = tuple(length + sum(ends) for length, ends in zip(view, widths, strict=True))
        inputs = [node.reshaped(x, node.x._replace(shape=tuple(view))), node.constant("widths", widths), value]
        return node.step("PADV2", inputs, node.x._replace(shape=result))

    for axis, stride in enumerate(np.ravel(node.config.strides).tolist()):
        before, after = node.config.widths[axis] if node.config.widths else (0, 0)
        outer, length, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
        if stride > 1:
            x = padded(x, [outer * length, 1, inner], [(0, 0), (0, stride - 1), (0, 0)])
        if (stride, before, after) != (1, 0, 0):
            widths, shape[axis] = (max(before, 0), max(after, 0)), node.y.shape[axis]
            x = padded(x, [outer, length * stride, inner], [(0, 0), widths, (0, 0)])
            start, size = [0, max(-before, 0), 0], (outer, shape[axis], inner)
            inputs = [x, node.constant("start", start), node.constant("size", size)]
            x = node.step("SLICE", inputs, node.x._replace(shape=size))
    node.emit("RESHAPE", [x, node.constant("shape", node.y.shape)])


@emits("concatenate")
def _concatenate(node: Emission) -> None:
    if node.x.dtype != np.uint8:
        node.require_one_quantization()
    refuse_if(node.is_for_micro and len(node.node.operands) > 10, "a join of more than 10 arrays for this runtime")
    node.emit("CONCATENATION", node.inputs(), "Concatenation", Axis=node.config.axis % node.y.ndim)


@emits("stack")
def _stack(node: Emission) -> None:
    node.require_one_quantization()
    node.emit("PACK", node.inputs(), "Pack", Axis=node.config.axis % node.y.ndim, ValuesCount=len(node.node.operands))


@emits("unstack")
def _unstack(node: Emission) -> None:
    node.emit("UNPACK", node.inputs(), "Unpack", Axis=node.config.axis % node.x.ndim, Num=len(node.node.outputs))


@emits("split")
def _split(node: Emission) -> None:
    axis = node.config.axis % node.x.ndim
    sizes = [value.spec.shape[axis] for value in node.node.outputs]
    inputs = [node.input(), node.constant("sizes", sizes), node.constant("axis", axis)]
    node.emit("SPLIT_V", inputs, "SplitV", NumSplits=len(sizes))


@emits("space_to_depth", "depth_to_space")
def _depth_blocks(node: Emission) -> None:
    function, (height, width) = function_of(node.node), node.config.block
    refuse_if(height != width, "blocks that are not square")
    node.emit(function.upper(), node.inputs(), function.title().replace("_", ""), BlockSize=height)


@emits("space_to_batch", "batch_to_space")
def _batch_blocks(node: Emission) -> None:
    x, name, widths = node.input(), function_of(node.node).upper(), np.array(node.config.padding)
    if node.is_for_micro and name == "SPACE_TO_BATCH" and widths.any():  # That kernel pads with no defined value.
        outer = np.pad(widths, [(1, 1), (0, 0)])
        padded = node.x._replace(shape=tuple((node.x.shape + outer.sum(1)).tolist()))
        x, widths = node.step("PAD", [x, node.constant("widths", outer)], padded), 0 * widths
    node.emit(f"{name}_ND", [x, node.constant("block", node.config.block), node.constant("padding", widths)])
