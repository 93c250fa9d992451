"""The layers of a transformer's attention in int8, on a GPU: a batched matrix product, and a softmax of its result."""

import functools
from collections.abc import Callable

import jax
import numpy as np

import jacl
from bench import torch_float16
from jacl.benchmarking import machine, peers
from jacl.benchmarking.case import Case
from jacl.benchmarking.founding import reference

# 64 sequences with 12 heads.
_BATCH, _TOKENS, _DEPTH = 768, 256, 64
_QUERIES, _KEYS, _SCORES = jacl.Quantization(2**-5, -5), jacl.Quantization(2**-5, 3), jacl.Quantization(0.7, -20)
_LOGITS = jacl.Quantization(0.06, 10)


def cases() -> dict[str, Callable[[], Case]]:
    if not machine.on_gpu():
        return {}
    return {
        f"matmul {_BATCH} of {_TOKENS}x{_DEPTH}x{_TOKENS} int8": _matmul,
        f"softmax {_BATCH * _TOKENS}x{_TOKENS} int8": _softmax,
    }


def _matmul() -> Case:
    """Both operands are activations with a zero point, so nothing is prepared."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-128, 128, (_BATCH, *shape), np.int8) for shape in ((_TOKENS, _DEPTH), (_DEPTH, _TOKENS)))
    ends = [0, -1]
    sums = (a[ends].astype(np.int32) - _QUERIES.zero_point) @ (b[ends].astype(np.int32) - _KEYS.zero_point)
    multiplier, shift = reference.split(np.float64(_QUERIES.scale) * _KEYS.scale / np.float32(_SCORES.scale))
    expected = reference.requantize(sums, multiplier, shift, _SCORES.zero_point)
    arguments = jacl.QuantizedArray(jax.device_put(a), _QUERIES), jacl.QuantizedArray(jax.device_put(b), _KEYS)
    config = jacl.MatmulConfig(output=_SCORES, profile="litert")
    return Case(
        functools.partial(jacl.matmul, config=config),
        arguments,
        lambda y: np.array_equal(y[ends], expected),
        {"torch float16": lambda: torch_float16.batched_product(a, b)},
        traffic=a.size + b.size + _BATCH * _TOKENS**2,
        operations=2 * a.size * _TOKENS,
        kernel=jacl.matmul.explain(*arguments, config=config).kernel,
    )


def _softmax() -> Case:
    """LiteRT's reference kernel checks the last matrix."""
    x = np.random.default_rng(0).integers(-128, 128, (_BATCH, _TOKENS, _TOKENS), np.int8)
    writer = peers.module("tools.tflite_writer").ModelWriter()
    logits, result = (writer.tensor(x[-1].shape, np.int8, *own) for own in ((_LOGITS.scale, 10), (2**-8, -128)))
    content = writer.finish([logits], [writer.operator("SOFTMAX", [logits], result, beta=1.0)])
    (expected,) = peers.module("tools.litert").LiteRT(content)(x[-1])
    argument, config = jacl.QuantizedArray(jax.device_put(x), _LOGITS), jacl.SoftmaxConfig(profile="litert")
    return Case(
        functools.partial(jacl.softmax, config=config),
        (argument,),
        lambda y: np.array_equal(y[-1], expected),
        {"torch float16": lambda: torch_float16.softmax(x)},
        traffic=2 * x.size,
        kernel=jacl.softmax.explain(argument, config=config).kernel,
    )
