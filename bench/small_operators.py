"""The cost of an eager call."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from jacl.benchmarking import peers
from jacl.benchmarking.case import Case


def cases() -> dict[str, Callable[[], Case]]:
    return {"eager call": _eager_call}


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
