"""Pad, the output stage, the fixed-point convolution, and the cost of a call."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from bench import machine, peers, reference
from bench.case import Case

_WIDTHS = ((0, 0), (1, 1), (1, 1), (0, 0))


def cases() -> dict[str, Callable[[], Case]]:
    pads = [*((mode, "int8") for mode in ("constant", "reflect", "symmetric")), ("constant", "float32")]
    return {
        **{f"pad {mode} {dtype}": functools.partial(_pad, mode, np.dtype(dtype)) for mode, dtype in pads},
        "output stage int8": _requantize,
        "output stage float32": _add_bias,
        "fixed-point conv 3x3 28x28x32": _fixed_point,
        "eager call": _eager_call,
    }


def _image_shape(itemsize: int) -> tuple[int, ...]:
    """Return a shape of 256 MiB on a GPU, which its cache cannot hold, and of 4 MiB on a CPU."""
    return (256 if machine.on_gpu() else 4) // itemsize, 128, 128, 64


def _pad(mode: Any, dtype: np.dtype) -> Case:
    x = np.random.default_rng(0).integers(-128, 128, _image_shape(dtype.itemsize), np.int8).astype(dtype)
    expected, image = np.pad(x, _WIDTHS, mode), jax.device_put(x)

    def tflite() -> bytes:
        writer, scale = peers.module("tools.tflite_writer").ModelWriter(), 1.0 if dtype == np.int8 else None
        inputs = [writer.tensor(x.shape, dtype, scale), writer.constant(np.array(_WIDTHS, np.int32))]
        name, options = ("PAD", {}) if mode == "constant" else ("MIRROR_PAD", {"mode": int(mode == "symmetric")})
        return writer.finish(
            inputs[:1], [writer.operator(name, inputs, writer.tensor(expected.shape, dtype, scale), **options)]
        )

    others = {"lax": lambda: peers.jitted(lambda x: jnp.pad(x, _WIDTHS, mode), image)} | peers.tflite_peers(tflite, x)
    function = functools.partial(jacl.pad, config=jacl.PadConfig(widths=_WIDTHS, mode=mode))
    return Case(function, (image,), functools.partial(np.array_equal, expected), others, x.nbytes + expected.nbytes)


def _requantize() -> Case:
    random = np.random.default_rng(0)
    sums, bias = (random.integers(-(2**16), 2**16, shape, np.int32) for shape in (_image_shape(4), 64))
    multiplier, shift = reference.split(random.uniform(0.0005, 0.002, 64))
    config = jacl.OutputStageConfig(multiplier=list(multiplier), shift=list(shift), offset=3, dtype=np.int8)
    expected, arguments = reference.requantize(sums[-1] + bias, multiplier, shift, 3), jax.device_put((sums, bias))
    scales = (multiplier / 2.0 ** (31 + shift)).astype(np.float32)[None, None, None]

    def in_floats(sums: jax.Array, bias: jax.Array) -> jax.Array:
        return jnp.clip(jnp.round((sums + bias[None, None, None]).astype(np.float32) * scales) + 3, -128, 127).astype(
            np.int8
        )

    function = functools.partial(jacl.output_stage, config=config)
    others = {"lax": lambda: peers.jitted(in_floats, *arguments)}
    return Case(function, arguments, lambda y: np.array_equal(y[-1], expected), others, 5 * sums.size)


def _add_bias() -> Case:
    sums, bias = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in (_image_shape(4), 64))
    arguments = jax.device_put((sums, bias))
    others = {"lax": lambda: peers.jitted(lambda sums, bias: sums + bias[None, None, None], *arguments)}
    return Case(jacl.output_stage, arguments, lambda y: np.array_equal(y, sums + bias), others, 2 * sums.nbytes)


def _fixed_point() -> Case:
    """No other runtime has this arithmetic, so it has no peers."""
    random, position = np.random.default_rng(0), 5
    x = random.integers(-16, 16, (64 if machine.on_gpu() else 1, 28, 28, 32), np.int8)
    w = random.integers(-16, 16, (32, 3, 3, 32), np.int8)
    expected = reference.convolve_fixed_point(x[-1:], w, position)
    arguments = tuple(jacl.QuantizedArray(jax.device_put(array), jacl.FixedPoint(position)) for array in (x, w))
    function = functools.partial(jacl.conv2d, config=jacl.Conv2dConfig(padding="same"))
    return Case(function, arguments, lambda y: np.array_equal(y[-1:], expected), {}, 2 * x.size, 2 * x.size * w[0].size)


def _eager_call() -> Case:
    """A convolution too small to matter, beside the same program as a bare jitted function of plain arrays."""
    ones = [jnp.ones((1, 1, 1, 4), np.int8)] * 2
    scale = jacl.Quantization(1.0)
    function = functools.partial(jacl.conv2d, config=jacl.Conv2dConfig(output=scale))
    bias = jnp.ones(1, np.int32)

    def bare(x: jax.Array, w: jax.Array, bias: jax.Array) -> jax.Array:
        return function(jacl.QuantizedArray(x, scale), jacl.QuantizedArray(w, scale), bias).values

    arguments = (*(jacl.QuantizedArray(array, scale) for array in ones), bias)
    others = {"bare jit": lambda: peers.jitted(bare, *ones, bias)}
    return Case(function, arguments, lambda y: y.item() == 5, others, traffic=13, eager=True)
