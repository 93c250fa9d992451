"""Convolutions and matrix products, with a bias and a ReLU, in int8 and float32."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import jacl
from bench import runtimes, torch_float16
from jacl.benchmarking import machine, peers, torch_peers
from jacl.benchmarking.case import Case, Contender
from jacl.benchmarking.founding import reference

_X, _Y = jacl.Quantization(0.02, -5), jacl.Quantization(0.05, -20)


@dataclasses.dataclass(frozen=True)
class Shape:
    """A square kernel with "same" padding. No `outputs` means depthwise. A GEMM's rows are a column of pixels."""

    image: tuple[int, int, int, int]
    outputs: int | None
    size: int = 1
    stride: int = 1

    @property
    def weights(self) -> tuple[int, int, int, int]:
        return self.outputs or self.image[3], self.size, self.size, self.image[3] if self.outputs else 1

    @property
    def result(self) -> tuple[int, ...]:
        return self.image[0], *(-(-length // self.stride) for length in self.image[1:3]), self.weights[0]

    @property
    def groups(self) -> int:
        return 1 if self.outputs else self.image[3]


def cases() -> dict[str, Callable[[], Case]]:
    batch = 64 if machine.on_gpu() else 1
    products = [(3136 * batch, 24, 144), (196 * batch, 384, 96)]
    products += [(4096,) * 3, (8192,) * 3] if machine.on_gpu() else [(1, 1280, 1000), (1024,) * 3]
    shapes = {
        "pointwise 28x28x192 to 32": Shape((batch, 28, 28, 192), 32),
        "conv 3x3 56x56x64": Shape((batch, 56, 56, 64), 64, 3),
        "conv 3x3 14x14x256": Shape((batch, 14, 14, 256), 256, 3),
        "conv 5x5 28x28x32 to 64": Shape((batch, 28, 28, 32), 64, 5),
        "stem 224x224x3 to 32": Shape((batch, 224, 224, 3), 32, 3, 2),
        "depthwise 112x112x32": Shape((batch, 112, 112, 32), None, 3),
        "depthwise 56x56x144 stride 2": Shape((batch, 56, 56, 144), None, 3, 2),
        "depthwise 14x14x576": Shape((batch, 14, 14, 576), None, 3),
        **{f"gemm {m}x{k}x{n}": Shape((1, m, 1, k), n) for m, k, n in products},
    }
    kinds = {"int8": _int8_case, "float32": _float32_case}
    return {f"{name} {kind}": functools.partial(kinds[kind], shape) for kind in kinds for name, shape in shapes.items()}


def _int8_case(shape: Shape) -> Case:
    random = np.random.default_rng(0)
    x, w = random.integers(-128, 128, shape.image, np.int8), random.integers(-127, 128, shape.weights, np.int8)
    bias = random.integers(-5000, 5000, len(w), np.int32)
    scales = (random.uniform(0.5, 1.5, len(w)) * _Y.scale / _X.scale / (100 * math.sqrt(w[0].size))).astype(np.float32)
    multiplier, shift = reference.split(_X.scale * scales.astype(np.float64) / _Y.scale)

    def expected(part: np.ndarray) -> np.ndarray:
        sums = reference.convolve(part.astype(np.int32) - _X.zero_point, w, shape.stride, not shape.outputs) + bias
        return reference.requantize(sums, multiplier, shift, _Y.zero_point, low=_Y.zero_point)

    folded = bias - _X.zero_point * w.sum((1, 2, 3), dtype=np.int32)
    operands = jax.device_put((x, w.transpose(1, 2, 3, 0), folded, multiplier.astype(np.int32), shift.astype(np.int32)))
    others = {"lax": lambda: peers.jitted(functools.partial(_lax_int8, shape), *operands)}
    others |= runtimes.tflite_peers(lambda: _tflite(shape, w, bias, scales), x) | _torch_peers(shape, x, w)
    image = jacl.QuantizedArray(jax.device_put(x), _X)
    weights = jacl.QuantizedArray(w, jacl.Quantization(scales, axis=0))
    return _case(shape, image, weights, bias, _checker(x, expected, np.array_equal), others)


def _float32_case(shape: Shape) -> Case:
    random = np.random.default_rng(0)
    x, w, bias = (random.standard_normal(s, np.float32) for s in (shape.image, shape.weights, shape.weights[:1]))
    w /= math.sqrt(w[0].size)

    def expected(part: np.ndarray) -> np.ndarray:
        return np.maximum(reference.convolve(part, w, shape.stride, not shape.outputs) + bias, 0)

    image, *operands = jax.device_put((x, w.transpose(1, 2, 3, 0), bias))
    others = {"lax": lambda: peers.jitted(functools.partial(_lax_float32, shape), image, *operands)}
    others |= runtimes.tflite_peers(lambda: _tflite(shape, w, bias, None), x)
    return _case(shape, image, w, bias, _checker(x, expected, functools.partial(np.allclose, atol=1e-4)), others)


def _case(shape: Shape, x: Any, w: Any, bias: np.ndarray, check: Any, others: Any) -> Case:
    output = _Y if isinstance(x, jacl.QuantizedArray) else None
    config = jacl.Conv2dConfig(
        stride=shape.stride, padding="same", groups=shape.groups, activation="relu", output=output, profile="litert"
    )
    prepared = jacl.conv2d.prepare(x, w, bias, config=config)
    return Case(
        functools.partial(jacl.conv2d, config=config),
        (x, prepared),
        check,
        others | peers.dispatch_cost(),
        traffic=sum(map(math.prod, (shape.image, shape.weights, shape.result))) * x.dtype.itemsize,
        operations=2 * math.prod(shape.result) * math.prod(shape.weights[1:]),
        arithmetic=x.dtype.name,
        kernel=jacl.conv2d.explain(x, prepared, config=config).kernel,
    )


def _checker(x: np.ndarray, expected: Callable[..., Any], agree: Callable[..., Any]) -> Callable[[Any], bool]:
    """Check the first and the last image of a batch, or some 500 evenly spaced rows of a GEMM."""
    is_gemm = x.shape[2] == 1
    part = np.s_[:, :: x.shape[1] // 500 | 1] if is_gemm else np.s_[:: max(len(x) - 1, 1)]
    return lambda y: bool(agree(y[part], expected(x[part])))


def _lax_sums(shape: Shape, x: jax.Array, hwio: jax.Array, padding: str, dtype: Any) -> jax.Array:
    if shape.size == 1:
        return jnp.dot(x, hwio[0, 0], precision="highest", preferred_element_type=dtype)
    numbers = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, hwio, (shape.stride,) * 2, padding, None, None, numbers, shape.groups, 1, "highest", dtype
    )


def _lax_float32(shape: Shape, x: jax.Array, hwio: jax.Array, bias: jax.Array) -> jax.Array:
    return jnp.maximum(_lax_sums(shape, x, hwio, "SAME", np.float32) + bias[None, None, None], 0)


def _lax_int8(shape: Shape, x: jax.Array, hwio: jax.Array, *per_channel: jax.Array) -> jax.Array:
    widths = [(0, 0), *(reference.same_padding(n, shape.size, shape.stride) for n in x.shape[1:3]), (0, 0)]
    sums = _lax_sums(shape, jnp.pad(x, widths, constant_values=_X.zero_point), hwio, "VALID", np.int32)
    bias, multiplier, shift = (jnp.broadcast_to(vector, sums.shape) for vector in per_channel)
    product = (lax.mulhi((sums + bias) << 2, multiplier) + 1) >> 1
    return jnp.clip(((product + (1 << shift >> 1)) >> shift) + _Y.zero_point, _Y.zero_point, 127).astype(np.int8)


def _torch_peers(shape: Shape, x: np.ndarray, w: np.ndarray) -> dict[str, Callable[[], Contender]]:
    if not machine.on_gpu():
        return {}
    if shape.size > 1:
        return {"torch float16": lambda: torch_float16.convolution(x, w, shape.stride, shape.groups)}
    return {
        "torch float16": lambda: torch_peers.product(x, w, integer=False),
        "torch._int_mm": lambda: torch_peers.product(x, w, integer=True),
    }


def _tflite(shape: Shape, w: np.ndarray, bias: np.ndarray, scales: np.ndarray | None) -> bytes:
    tools = peers.module("tools.tflite_writer")
    writer, options = tools.ModelWriter(), tools.window_options((shape.stride,) * 2, "same", "relu")
    x_scale, y_scale, bias_scales = (None,) * 3 if scales is None else (_X.scale, _Y.scale, scales * _X.scale)
    x = writer.tensor(shape.image, w.dtype, x_scale, _X.zero_point)
    y = writer.tensor(shape.result, w.dtype, y_scale, _Y.zero_point)
    if shape.outputs:
        name, weights = "CONV_2D", writer.constant(w, scales)
    else:
        name, weights = "DEPTHWISE_CONV_2D", writer.constant(w.transpose(3, 1, 2, 0), scales, axis=3)
        options["depthMultiplier"] = 1
    return writer.finish([x], [writer.operator(name, [x, weights, writer.constant(bias, bias_scales)], y, **options)])
