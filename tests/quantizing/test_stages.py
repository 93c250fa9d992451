"""Single stages: what they keep, and how much error they save in a network that must be int8."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.models.model import network_of
from jacl.quantizing import pipeline
from jacl.quantizing.request import Request
from jacl.quantizing.stages.observe import observe
from tests.quantizing.support import assert_the_runtime_agrees, precisions, predictions, quantized
from tests.support.networks import conv, dense, layer_norm, relative_error, samples, weights
from tests.support.tiers import tiered

ROWS, IMAGES = samples(64, 16), samples(16, 4, 4, 2)
GAINS = np.float32([[200] + [1] * 15])


def rms_norm(x):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-12)


@pytest.mark.parametrize("norm", [rms_norm, pytest.param(layer_norm, marks=pytest.mark.thorough)])
def test_one_zero_row_among_many_does_not_set_a_norms_range(norm):
    data = samples(1000, 16)
    data[777] = 0
    model = quantized(norm, data)
    assert precisions(model).keys() == {"int8"}
    assert relative_error(predictions(model, ROWS), norm(ROWS)) < 0.05


@pytest.mark.thorough
def test_a_rare_large_sample_is_not_clipped():
    def function(x):
        return dense(dense(x, 16), 4)

    data = samples(1000, 16)
    data[777] *= 20
    rare = data[777:778]
    assert relative_error(predictions(quantized(function, data, activations=np.int8), rare), function(rare)) < 0.05


UNEVEN = {
    "two layers": (ROWS, lambda x: jax.nn.relu(dense(x, 16) * GAINS) @ (weights(16, 4) / GAINS.T)),
    "a norm and a layer": (ROWS, lambda x: (rms_norm(x) * GAINS) @ (weights(16, 4) / GAINS.T)),
    "a depthwise layer": (
        IMAGES,
        lambda x: conv(conv(x, 16) * GAINS[None, None], 32, groups=16) / GAINS.repeat(2, 1)[None, None],
    ),
}


@pytest.mark.parametrize("name", tiered(list(UNEVEN), 0, lambda name: name == "two layers"))
def test_uneven_channels_are_equalized(name):
    x, function = UNEVEN[name]
    model = quantized(function, x, profile="tflite-micro")
    assert precisions(model).keys() == {"int8"}
    assert relative_error(predictions(model, x), function(x)) < 0.06
    assert max(row.error for row in jacl.compare(model, jacl.trace(function, x[:1]), x).differences) < 0.06
    assert_the_runtime_agrees(model, x)


@pytest.mark.thorough
def test_a_small_value_keeps_its_scale_beside_a_join():
    def function(x):
        small = dense(x, 4)
        return dense(small, 3), jnp.concatenate([small, dense(x, 4, seed=1) * 500], -1).sum(-1)

    model = quantized(function, ROWS, activations=np.int8, float_io=True)
    assert relative_error(model(ROWS)[0], function(ROWS)[0]) < 0.03


def test_observing_keeps_a_bounded_number_of_samples_and_no_batch():
    floats, given = jacl.trace(lambda x: x * 2, ROWS[:1]), []

    def batches():
        for seed in range(20):
            batch = samples(64, 16, seed=seed)
            given.append(weakref.ref(batch))
            yield batch

    request = Request.read(network_of(floats), "litert", "auto", np.int8, (), 100, False)
    recipe = observe(pipeline.first_recipe(floats, batches(), request))
    data = np.concatenate([samples(64, 16, seed=seed) for seed in range(20)])
    gc.collect()
    assert recipe.statistics["x"].range == (data.min(), data.max())
    assert recipe.sample_count() == 256
    assert not any(reference() is not None for reference in given)
