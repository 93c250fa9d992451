"""Networks of int8 operators in a user's jit, with the weights as arguments, beside the same as a `Model`."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jacl
from jacl.benchmarking import machine
from jacl.benchmarking.case import Case, Contender

_LINEAR, _RECTIFIED = jacl.Quantization(0.05), jacl.Quantization(0.025, -128)
_GPU_BATCH = 128
# `layer(x, outputs, size, stride, is_depthwise, is_rectified)` applies the next convolution.
Layer = Callable[..., Any]


def _resnet18(layer: Layer, x: Any) -> Any:
    x = jacl.pool2d(layer(x, 64, 7, 2), config=jacl.Pool2dConfig(window=3, stride=2, padding="same"))
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // x.shape[3]
        y = layer(layer(x, width, 3, stride), width, 3, is_rectified=False)
        shortcut = x if stride == 1 else layer(x, width, 1, stride, is_rectified=False)
        x = jacl.add(y, shortcut, config=jacl.ElementwiseConfig(activation="relu", output=_RECTIFIED))
    return x


def _mobilenet_v2(layer: Layer, x: Any) -> Any:
    x = layer(layer(layer(x, 32, 3, 2), 32, 3, is_depthwise=True), 16, is_rectified=False)
    for width, blocks, stride in ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)):
        for block in range(blocks):
            y = layer(x, 6 * x.shape[3])
            y = layer(layer(y, y.shape[3], 3, 1 if block else stride, is_depthwise=True), width, is_rectified=False)
            x = jacl.add(x, y) if block else y
    return layer(x, 1280)


_NETWORKS = {"resnet18": _resnet18, "mobilenet_v2": _mobilenet_v2}


def cases() -> dict[str, Callable[[], Case]]:
    batch = _GPU_BATCH if machine.on_gpu() else 1
    return {
        f"network {name} as operators, {form} weights, batch {batch}": functools.partial(_case, name, form, batch)
        for name in _NETWORKS
        for form in ("raw", "prepared")
    }


def _run(name: str, weights_for: Callable[..., tuple[Any, ...]], x: Any) -> Any:
    """Run a network, in which `weights_for(x, shape, config)` gives each convolution its other arguments."""

    def layer(
        x: Any, outputs: int, size: int = 1, stride: int = 1, is_depthwise: bool = False, is_rectified: bool = True
    ) -> Any:
        groups, output = outputs if is_depthwise else 1, _RECTIFIED if is_rectified else _LINEAR
        config = jacl.Conv2dConfig(
            stride=stride, padding="same", groups=groups, activation="relu" if is_rectified else None, output=output
        )
        return jacl.conv2d(x, *weights_for(x, (outputs, size, size, x.shape[3] // groups), config), config=config)

    return _NETWORKS[name](layer, x).values


def _random_weights(name: str, x: Any) -> list[tuple[Any, ...]]:
    """Return for each layer its input's spec, its weights, its bias and its config."""
    random, layers = np.random.default_rng(0), []

    def draw(x: Any, shape: tuple[int, ...], config: jacl.Conv2dConfig) -> tuple[Any, ...]:
        scales = random.uniform(0.8, 1.2, shape[0]) / (64 * math.sqrt(math.prod(shape[1:])))
        w = jacl.QuantizedArray(random.integers(-127, 128, shape, np.int8), jacl.Quantization(scales, axis=0))
        spec = jacl.QuantizedArray(jax.ShapeDtypeStruct(x.shape, x.dtype), x.quantization)
        layers.append((spec, w, random.integers(-2000, 2000, shape[0], np.int32), config))
        return layers[-1][1:3]

    jax.eval_shape(functools.partial(_run, name, draw), x)
    return layers


def _case(name: str, form: str, batch: int) -> Case:
    def network(weights: list[tuple[Any, ...]], x: Any) -> Any:
        remaining = iter(weights)
        return _run(name, lambda *_: next(remaining), x)

    x = jacl.QuantizedArray(np.random.default_rng(1).integers(-128, 128, (batch, 224, 224, 3), np.int8), _LINEAR)
    layers = _random_weights(name, x)
    raw = [(w, bias) for _, w, bias, _ in layers]
    model = jacl.trace(functools.partial(network, raw), jacl.QuantizedArray(x.values[:1], _LINEAR))
    prepared = ((jacl.conv2d.prepare(*layer[:3], config=layer[3]),) for layer in layers)
    weights, x = jax.device_put((raw if form == "raw" else list(prepared), x))
    run_model = functools.partial(model, x.values)
    results = (jacl.conv2d.validate(*layer[:3], config=layer[3]) for layer in layers)
    return Case(
        jax.jit(network),
        (weights, x),
        lambda y: np.array_equal(y, run_model()),
        {"the same as a Model": lambda: Contender(run_model, jax.block_until_ready, run_model)},
        traffic=sum(leaf.nbytes for leaf in jax.tree.leaves((raw, x))),
        operations=sum(2 * math.prod((*y.shape[:3], *w.shape)) for y, (w, _) in zip(results, raw, strict=True)),
        eager=True,
        samples=batch,
    )
