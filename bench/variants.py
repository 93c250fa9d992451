"""jacl against itself: a float convolution's methods, and a model's profiles."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Literal

import jax
import numpy as np

import jacl
from bench import models
from jacl.benchmarking import machine, peers
from jacl.benchmarking.case import Case, Contender
from jacl.benchmarking.founding import reference

# method: (kernel side, image side, channels in and out)
_Method = Literal["direct", "gemm", "winograd", "fft"]
_METHODS: dict[_Method, list[tuple[int, int, int]]] = {
    "winograd": [(3, 56, 64), (3, 14, 256), (3, 56, 256), (5, 28, 128)],
    "fft": [(7, 28, 64), (15, 64, 16), (15, 64, 4), (31, 128, 3)],
}
_RECORDS: dict[jacl.ProfileName, str] = {"xnnpack": "xnnpack0", "tflite-micro": "micro0"}


def cases() -> dict[str, Callable[[], Case]]:
    methods = {
        f"method {name} {size}x{size} {side}x{side}x{depth}": functools.partial(_method, name, size, side, depth)
        for name, shapes in _METHODS.items()
        for size, side, depth in shapes
    }
    return methods | {f"profile {profile}": functools.partial(_profile, profile) for profile in _RECORDS}


def _method(method: _Method, size: int, side: int, channels: int) -> Case:
    random, batch = np.random.default_rng(0), 64 if machine.on_gpu() else 1
    x = random.standard_normal((batch, side, side, channels), np.float32)
    w = random.standard_normal((channels, size, size, channels), np.float32) / np.float32(size * math.sqrt(channels))

    def convolve(name: _Method, x: jax.Array, w: jax.Array) -> jax.Array:
        return jacl.conv2d(x, w, config=jacl.Conv2dConfig(padding="same", method=name))

    def check(y: np.ndarray) -> bool:
        return np.allclose(y[:1], reference.convolve(x[:1], w, 1, False), rtol=0, atol=1e-4)

    arguments = jax.device_put((x, w))
    others = {"direct": lambda: peers.jitted(functools.partial(convolve, "direct"), *arguments)}
    traffic, operations = 2 * x.nbytes + w.nbytes, 2 * x.size * w[0].size
    return Case(functools.partial(convolve, method), arguments, check, others, traffic, operations, "float32", method)


def _profile(profile: jacl.ProfileName) -> Case:
    batch = 256 if machine.on_gpu() else 1
    usual = models.case(models.MOBILENET_V2, batch)
    path, _, expected = models.recorded(models.MOBILENET_V2, batch, _RECORDS[profile])
    others = {name: start for name, start in usual.peers.items() if name == "xnnpack"}
    others["litert profile"] = lambda: Contender(lambda: usual.function(*usual.arguments), jax.block_until_ready)
    model = jacl.load_tflite(path, profile=profile)
    return dataclasses.replace(usual, function=model, check=functools.partial(np.array_equal, expected), peers=others)
