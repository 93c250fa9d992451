"""Runs quantized models on real values, in jacl and in the runtime of their profile."""

import collections

import jax
import numpy as np

import jacl
from jacl.saving import tflite_bytes
from tests.formats.tflite.writer.support import runtime
from tests.support.networks import real, stored


def quantized(function, *inputs, **options):
    return jacl.quantize_model(jacl.trace(function, *(x[:1] for x in inputs)), [inputs], **options)


def predictions(model, *inputs):
    """Return the real values of a model's only output."""
    given = [stored(x, info) for x, info in zip(inputs, model.inputs, strict=True)]
    return np.asarray(real(model(*given), model.outputs[0]))


def precisions(model):
    return collections.Counter(layer.precision for layer in jacl.quantization_report(model).layers)


def assert_the_runtime_agrees(model, *inputs):
    """Integers must be equal. Where floats are rounded to integers on the way, one may fall on the other side."""
    given = [stored(x[:1], info) for x, info in zip(inputs, model.inputs, strict=True)]
    is_exact = precisions(model).keys() <= {"int8", "int16"}
    live = runtime(model.profile, tflite_bytes(model))(*given)
    for ours, theirs, info in zip(jax.tree.leaves(model(*given)), live, model.outputs, strict=True):
        ours, theirs = (np.asarray(real(y, info), np.float64) for y in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=0 if is_exact else 0.01 * np.abs(theirs).max())
