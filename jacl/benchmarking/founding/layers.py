"""`conv2d` and `fully_connected` in each dtype: in a user's jit, under the default profile, with raw weights."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from jacl.benchmarking import litert, machine, peers, torch_peers
from jacl.benchmarking.case import Case, Contender
from jacl.benchmarking.founding import reference
from jacl.saving import tflite_bytes

Peers = dict[str, Callable[[], Contender]]
_FIXED_POINT = {"qs8": (np.int8, 5), "qs16": (np.int16, 11)}
_X, _W, _Y = jacl.Quantization(0.02, -5), jacl.Quantization(0.001), jacl.Quantization(0.1, -20)


@dataclasses.dataclass(frozen=True)
class Convolution:
    """A square image and kernel, padded by half the kernel."""

    size: int
    stride: int
    side: int
    channels: int
    outputs: int

    def __str__(self) -> str:
        return f"{self.size}x{self.size} stride {self.stride} {self.side}x{self.side}x{self.channels} to {self.outputs}"


CONVOLUTIONS = (
    Convolution(1, 1, 28, 256, 128),
    Convolution(1, 2, 56, 128, 256),
    Convolution(3, 1, 56, 64, 64),
    Convolution(3, 1, 14, 256, 256),
    Convolution(3, 2, 56, 64, 128),
    Convolution(3, 2, 224, 3, 32),
    Convolution(5, 1, 28, 32, 64),
    Convolution(5, 3, 57, 48, 96),
)


def cases() -> dict[str, Callable[[], Case]]:
    floats, layouts = ("float32", "float16", "bfloat16"), ("NHWC", "NCHW")
    products = [(1, 4096, 4096), (256, 4096, 1024), (4096, 1024, 4096)] if machine.on_gpu() else []
    products = products or [(1, 2048, 1000), (16, 1024, 1024), (256, 768, 768)]
    found: dict[str, Callable[[], Case]] = {
        f"conv2d {shape} {layout} {kind}": functools.partial(_convolution, shape, layout, kind)
        for kind in (*floats, *_FIXED_POINT)
        for shape in CONVOLUTIONS
        for layout in layouts
    }
    for rows, depth, outputs in products:
        name = f"fully_connected {rows}x{depth} to {outputs}"
        found |= {f"{name} {kind}": functools.partial(_float_product, rows, depth, outputs, kind) for kind in floats}
        for form in ("raw", "prepared"):
            found[f"{name} int8 {form}"] = functools.partial(_int8_product, rows, depth, outputs, form)
    return found


def _operands(kind: str, *shapes: tuple[int, ...]) -> list[np.ndarray]:
    """Return values, weights and a bias whose sums are near 1."""
    random = np.random.default_rng(0)
    x, w, bias = (random.standard_normal(shape, np.float32) for shape in (*shapes, shapes[1][:1]))
    if kind not in _FIXED_POINT:
        return [array.astype(jnp.dtype(kind)) for array in (x, w / math.sqrt(w[0].size), bias)]
    dtype, position = _FIXED_POINT[kind]
    return [(array.clip(-3, 3) * 2**position).astype(dtype) for array in (x, w / 8, bias)]


def _is_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    return np.allclose(actual.astype(np.float64), expected, rtol=float(jnp.finfo(actual.dtype).eps), atol=1e-4)


def _convolution(shape: Convolution, layout: Any, kind: str) -> Case:
    batch, size, padding = 64 if machine.on_gpu() else 1, shape.size, shape.size // 2
    x, w, bias = _operands(
        kind, (batch, shape.side, shape.side, shape.channels), (shape.outputs, size, size, shape.channels)
    )
    order = (0, 3, 1, 2) if layout == "NCHW" else (0, 1, 2, 3)
    arguments = jax.device_put((x.transpose(order), w.transpose(order), bias))
    config = jacl.Conv2dConfig(stride=shape.stride, padding=padding, layout=layout)
    padded = np.pad(x[-1:], [(0, 0), (padding, padding), (padding, padding), (0, 0)])

    def check(y: np.ndarray) -> bool:
        last = y[-1:].transpose(np.argsort(order))
        if kind in _FIXED_POINT:
            return np.array_equal(last, reference.convolve_fixed_point(padded, w, bias, shape.stride, position))
        return _is_close(last, reference.convolve(padded, w, shape.stride, False, "valid") + bias.astype(np.float64))

    if kind in _FIXED_POINT:
        position = _FIXED_POINT[kind][1]
        arguments = tuple(jacl.QuantizedArray(array, jacl.FixedPoint(position)) for array in arguments)
    theirs = "float32" if kind in _FIXED_POINT else kind
    others: Peers = {
        f"torch {theirs}": lambda: torch_peers.layer(x, w, bias, theirs, shape.stride, channels_last=layout == "NHWC")
    }
    if kind == "float32":
        others |= _xnnpack(
            functools.partial(jacl.conv2d, config=dataclasses.replace(config, layout="NHWC")), x, w, bias
        )
    return _case(jacl.conv2d, arguments, config, check, others, w)


def _xnnpack(function: Callable[..., Any], x: Any, *constants: Any) -> Peers:
    """Return XNNPACK on a function that is saved as a file. It packs its weights once, ahead of the timing."""

    def start() -> Contender:
        peers.module("ai_edge_litert")
        values = getattr(x, "values", x)
        model = jacl.trace(lambda x: function(x, *constants), jax.tree.map(lambda x: x[:1], x), profile="xnnpack")
        return litert.layer_contender(tflite_bytes(model), values)

    return {} if machine.on_gpu() else {"xnnpack": start}


def _case(operator: Any, arguments: tuple[Any, ...], config: Any, check: Any, others: Peers, w: np.ndarray) -> Case:
    (x, *_), (y,) = jax.tree.leaves(arguments), jax.tree.leaves(operator.validate(*arguments, config=config))
    is_fixed_point = isinstance(getattr(arguments[0], "quantization", None), jacl.FixedPoint)  # It has no dot product.
    return Case(
        functools.partial(operator, config=config),
        arguments,
        check,
        others | peers.dispatch_cost(),
        traffic=x.nbytes + w.nbytes + y.size * y.dtype.itemsize,
        operations=2 * y.size * w[0].size,
        arithmetic="float32" if is_fixed_point else machine.arithmetic_of(x.dtype),
        kernel=operator.explain(*arguments, config=config).kernel,
    )


def _float_product(rows: int, depth: int, outputs: int, kind: str) -> Case:
    x, w, bias = _operands(kind, (rows, depth), (outputs, depth))
    expected = x[-64:].astype(np.float64) @ w.T.astype(np.float64) + bias.astype(np.float64)
    others: Peers = {f"torch {kind}": lambda: torch_peers.layer(x, w, bias, kind)}
    others |= _xnnpack(jacl.fully_connected, x, w, bias) if kind == "float32" else {}
    arguments, config = jax.device_put((x, w, bias)), jacl.FullyConnectedConfig()
    return _case(jacl.fully_connected, arguments, config, lambda y: _is_close(y[-64:], expected), others, w)


def _int8_layer(depth: int, outputs: int) -> tuple[Any, np.ndarray]:
    random = np.random.default_rng(depth)
    w = jacl.QuantizedArray(random.integers(-127, 128, (outputs, depth), np.int8), _W)
    return w, random.integers(-5000, 5000, outputs, np.int32)


def _int8_result(x: np.ndarray, w: Any, bias: np.ndarray) -> np.ndarray:
    sums = (x.astype(np.float64) - _X.zero_point) @ w.values.T.astype(np.float64) + bias
    real = np.float32(_X.scale) * np.float32(_W.scale) / np.float32(_Y.scale)
    return reference.requantize(sums, *reference.split(np.array(real, np.float64)), _Y.zero_point)


def _int8_product(rows: int, depth: int, outputs: int, form: str) -> Case:
    x: Any = jacl.QuantizedArray(np.random.default_rng(0).integers(-128, 128, (rows, depth), np.int8), _X)
    (w, bias), config = _int8_layer(depth, outputs), jacl.FullyConnectedConfig(output=_Y)
    weights = (jacl.fully_connected.prepare(x, w, bias, config=config),) if form == "prepared" else (w, bias)
    expected = _int8_result(x.values[-64:], w, bias)
    others = _xnnpack(
        functools.partial(jacl.fully_connected, config=dataclasses.replace(config, profile="xnnpack")), x, w, bias
    )
    others = others or {"torch float16": lambda: torch_peers.product(x.values, w.values, integer=False)}
    arguments = jax.device_put((x, *weights))
    return _case(jacl.fully_connected, arguments, config, lambda y: np.array_equal(y[-64:], expected), others, w.values)
