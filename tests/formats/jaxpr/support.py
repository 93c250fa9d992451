"""Checks of a traced model, and of its file in LiteRT, against the function itself."""

import jax
import numpy as np

import jacl
from jacl.models.model import network_of
from jacl.saving import tflite_bytes
from tests.support.networks import samples
from tools.litert import LiteRT

IMAGES, ROWS = samples(2, 6, 5, 4), samples(2, 5, 8)
FINITE = np.float32([0, 1e-30, 1e-12, 1e-7, 1e-3, 0.5, 1, 2.5, 3, 6, 14, 20, 60, 200, 1e5, 1e12, 1e30])
FINITE = np.concatenate([FINITE, -FINITE])[None]
EXTREMES = np.concatenate([FINITE, np.float32([[np.nan, np.inf, -np.inf]])], 1)


def layers(model):
    return [layer.operator for layer in network_of(model).source.layers]


def assert_close(actual, expected, rtol=1e-4, atol=2e-5):
    for got, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        wanted = np.asarray(wanted, np.float32 if jax.numpy.issubdtype(wanted.dtype, np.floating) else None)
        np.testing.assert_allclose(np.asarray(got), wanted, rtol=rtol, atol=atol, strict=True)


def check(function, *inputs, saved=True, **tolerances):
    """Compare one sample after another."""
    model = jacl.trace(function, *(x[:1] for x in inputs))
    runs, reference = [model, *([LiteRT(tflite_bytes(model))] if saved else [])], jax.jit(function)
    for at in range(len(inputs[0])):
        sample = [x[at : at + 1] for x in inputs]
        for run in runs:
            assert_close(run(*sample), reference(*sample), **tolerances)
    return model
