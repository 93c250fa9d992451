"""Convolutions, matrix products and Fourier transforms."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import jacl
from bench.sweep.call import Call, functional, sweeps, torch
from bench.sweep.draw import Draw
from jacl.core import dtypes

_FIXED_POINT_POSITIONS = {"qint8": 5, "qint16": 11}
_BLOCK = 32


def _layer(
    draw: Draw,
    x_shape: Sequence[int],
    w_shape: Sequence[int],
    rows: int,
    fields: dict[str, Any],
    counterpart: Callable[..., Any],
    axis: int = 0,
) -> Call:
    """Return a call with a bias, in which each of `rows` positions meets every weight. `axis` has the outputs."""
    is_dynamic, depth = "dynamic-range" in draw.form, math.prod(w_shape) // w_shape[axis]
    x, w = draw.array(x_shape), draw.weights(w_shape, depth, axis, "qint8" if is_dynamic else None)
    bias, real_bias = draw.bias(w_shape[axis], x, w)
    return Call(
        (x, w, bias),
        fields | {"output": draw.quantization(6)},
        counterpart,
        inputs=1,
        torch_arrays=(x, w, real_bias),
        channels_first=fields.get("layout") != "NCHW",
        operations=2 * rows * math.prod(w_shape),
        steps=4 if draw.kind == "qint16" else None,  # Its multipliers have 15 bits.
        slack=600 if is_dynamic else 2,  # The first rounds its input to 8 bits.
    )


def _image(draw: Draw, axes: int = 2) -> tuple[int, ...]:
    """A CPU gets a smaller image, because each value takes hundreds of products."""
    return draw.image(1 if draw.on_gpu else 0.25, axes=axes)


def _positions(shape: Sequence[int], stride: int) -> int:
    return shape[0] * math.prod(-(-side // stride) for side in shape[1:-1])


@sweeps("conv2d", forms=("dynamic-range",), kinds=("float32",))
@sweeps("conv2d", forms=("3x3", "1x1", "5x5 strided", "3x3 grouped", "3x3 NCHW"))
def conv2d(draw: Draw) -> Call:
    shape, outputs = _image(draw), draw.channels()
    size, stride = {"1": (1, 1), "5": (5, 2)}.get(draw.form[0], (3, 1))
    groups = 8 if "grouped" in draw.form else 1
    shapes, layout = [shape, (outputs, size, size, shape[3] // groups)], "NCHW" if "NCHW" in draw.form else "NHWC"
    if layout == "NCHW":
        shapes = [(each[0], each[3], *each[1:3]) for each in shapes]
    fields = {"stride": stride, "padding": size // 2, "groups": groups, "layout": layout}

    def counterpart(*tensors: Any) -> Any:
        return torch.conv2d(*tensors, stride, size // 2, 1, groups)

    return _layer(draw, shapes[0], shapes[1], _positions(shape, stride), fields, counterpart)


@sweeps("conv2d", forms=("fixed-point",), kinds=tuple(_FIXED_POINT_POSITIONS))
def fixed_point_conv2d(draw: Draw) -> Call:
    """Each product is rounded, which adds an error of about 0.3 steps."""
    shape, outputs = _image(draw), draw.channels()
    point, w_shape = jacl.FixedPoint(_FIXED_POINT_POSITIONS[draw.kind]), (outputs, 3, 3, shape[3])
    sizes = (shape, 1), (w_shape, 0.1), ((outputs,), 1)
    return Call(
        tuple(draw.array(each, -reach, reach, quantization=point) for each, reach in sizes),
        {"padding": 1},
        lambda *tensors: torch.conv2d(*tensors, 1, 1),
        inputs=1,
        channels_first=True,
        operations=2 * _positions(shape, 1) * math.prod(w_shape),
        steps=2 * math.sqrt(9 * shape[3]) + 9 * shape[3] / 16,  # Ties, which go up, add a bias.
    )


@sweeps("depthwise_conv2d", forms=("3x3", "3x3 strided", "7x7"))
def depthwise_conv2d(draw: Draw) -> Call:
    shape, size, stride = draw.image(), int(draw.form[0]), 2 if "strided" in draw.form else 1

    def counterpart(*tensors: Any) -> Any:
        return torch.conv2d(*tensors, stride, size // 2, 1, shape[3])

    def prepare(x: Any, w: Any, bias: Any) -> tuple[Any, ...]:
        return x, w.permute(2, 0, 1)[:, None].contiguous(memory_format=torch.channels_last), bias

    fields = {"stride": stride, "padding": size // 2}
    call = _layer(draw, shape, (size, size, shape[3]), _positions(shape, stride), fields, counterpart, axis=2)
    return dataclasses.replace(call, prepare=prepare)


@sweeps("conv3d")
def conv3d(draw: Draw) -> Call:
    shape = _image(draw, axes=3)
    w_shape = draw.channels(), 3, 3, 3, shape[-1]
    return _layer(draw, shape, w_shape, _positions(shape, 1), {"padding": 1}, lambda *xs: torch.conv3d(*xs, 1, 1))


@sweeps("conv_transpose2d")
def conv_transpose2d(draw: Draw) -> Call:
    def prepare(x: Any, w: Any, bias: Any) -> tuple[Any, ...]:
        return x, w.transpose(0, 1).contiguous(memory_format=torch.channels_last), bias

    shape, fields = draw.image(0.25 if draw.on_gpu else 0.125), {"stride": 2, "padding": "same"}
    w_shape = draw.channels(), 4, 4, shape[-1]
    call = _layer(draw, shape, w_shape, _positions(shape, 1), fields, lambda *xs: torch.conv_transpose2d(*xs, 2, 1))
    return dataclasses.replace(call, prepare=prepare)


def _product(draw: Draw) -> tuple[int, int, int]:
    """Return the rows, the depth and the outputs. One row meets a matrix as large as a language model's."""
    if "one row" in draw.form:
        large = (3072, 6144) if draw.on_gpu else (1024, 3072)
        return 1, draw.by_size((256, 512), large, 128), draw.by_size((256, 512), large, 32)
    depth, outputs = draw.by_size((128, 256), (512, 1280), 128), draw.by_size((64, 256), (512, 1280), 32)
    return draw.batch * draw.by_size((24, 64), (128, 384)), depth, outputs


@sweeps("fully_connected", forms=("dynamic-range", "dynamic-range one row"), kinds=("float32",))
@sweeps("fully_connected", forms=("", "one row"))
def fully_connected(draw: Draw) -> Call:
    rows, depth, outputs = _product(draw)
    return _layer(draw, (1, rows, depth), (outputs, depth), rows, {}, lambda *xs: functional.linear(*xs))


@sweeps("blockwise_fully_connected", forms=("", "one row"), kinds=("float32",))
def blockwise_fully_connected(draw: Draw) -> Call:
    """PyTorch multiplies bfloat16 by the scaled weights. For one row on a GPU it has a kernel for int4."""
    rows, depth, outputs = _product(draw)
    w = draw.integers((outputs, depth), -8, 7, dtypes.INT4)
    scales = draw.array((outputs, depth // _BLOCK), 0.1 / math.sqrt(depth), 0.2 / math.sqrt(depth))
    arrays = draw.array((1, rows, depth)), w, scales.astype(np.float16).astype(np.float32)

    def scaled(w: Any, scales: Any) -> Any:
        return w * scales.repeat_interleave(_BLOCK, 1)

    def prepare(x: Any, w: Any, scales: Any) -> tuple[Any, ...]:
        x = x[0].bfloat16()
        if not (draw.on_gpu and rows == 1):
            return functional.linear, x, scaled(w, scales).bfloat16()
        nibbles = (w + 8).to(torch.uint8)
        packed = torch._convert_weight_to_int4pack(nibbles[:, ::2] << 4 | nibbles[:, 1::2], 8)
        return torch._weight_int4pack_mm, x, packed, _BLOCK, torch.stack([scales.T, 0 * scales.T], -1).bfloat16()

    return Call(
        arrays,
        torch=lambda product, *tensors: product(*tensors),
        reference=lambda x, w, scales: x @ scaled(w, scales).T,
        inputs=1,
        prepare=prepare,
        operations=2 * rows * w.size,
        slack=600,
    )


@sweeps("matmul", forms=("", "transposed"))
def matmul(draw: Draw) -> Call:
    """Attention's two products: of the scores and the values, and of the queries and the transposed keys."""
    heads = draw.by_size((2, 4), (8, 16))
    tokens = draw.by_size((48, 96), (128, 384), 8)
    depth = draw.length(32, 128, 32)
    is_transposed = bool(draw.form)
    summed = depth if is_transposed else tokens
    a = draw.array((draw.batch, heads, tokens, summed))
    reach = summed**-0.5
    own = jacl.Quantization(reach / 32000) if draw.kind == "qint16" else None
    b = draw.array((draw.batch, heads, tokens, depth), -reach, reach, quantization=own)
    return Call(
        (a, b),
        {"transpose_b": is_transposed, "output": draw.quantization(6)},
        lambda a, b: a @ b,
        prepare=lambda a, b: (a, b.mT if is_transposed else b),
        operations=2 * math.prod(b.shape) * tokens,
        steps=4 if draw.kind == "qint16" else None,
    )


@sweeps("gemm")
def gemm(draw: Draw) -> Call:
    rows, depth, outputs = _product(draw)
    arrays = draw.array((1, rows, depth)), draw.weights((depth, outputs), depth), draw.array((1, rows, outputs))
    return Call(
        arrays,
        {"alpha": 0.5, "beta": 2},
        lambda a, b, c: torch.addmm(c, a, b, beta=2, alpha=0.5),
        prepare=lambda a, b, c: (a[0], b, c[0]),
        operations=2 * rows * depth * outputs,
    )


@sweeps("gemmlowp")
def gemmlowp(draw: Draw) -> Call:
    """PyTorch's product takes int8 and no offsets."""
    rows, depth, outputs = _product(draw)
    return Call(
        (draw.array((rows, depth)), draw.array((depth, outputs))),
        {"a_offset": -3, "b_offset": 5},
        lambda a, b: torch._int_mm(a, b),
        lambda a, b: (a.double() - 3) @ (b.double() + 5),
        prepare=lambda a, b: (a.to(torch.int8), b.to(torch.int8).T.contiguous().T),
        operations=2 * rows * depth * outputs,
    )


@sweeps("fft", "fft2d")
def fourier(draw: Draw) -> Call:
    """The lengths have small factors, as people choose them."""
    length, side = (draw.length(2, 6) * 2**power for power in ((7, 4) if draw.is_large else (5, 3)))
    sides = (length,) if draw.operator == "fft" else (side, 2 * side)
    x = draw.array((draw.batch, max(draw.values // math.prod(sides), 1), *sides))
    return Call((x,), {}, lambda x: (torch.fft.fft if draw.operator == "fft" else torch.fft.fft2)(x))
