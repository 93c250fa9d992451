"""A precision is used only where the profile's runtime has a kernel for it, and then gives that runtime's bytes."""

import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from tests.quantizing.support import assert_the_runtime_agrees, quantized
from tests.support.networks import samples, weights

IMAGES = samples(4, 4, 4, 4)


def rare_functions(x):
    halves = jacl.space_to_depth(x, config=jacl.space_to_depth.config_type(block=2))
    blocks = jacl.space_to_batch(x, config=jacl.space_to_batch.config_type(block=2, padding=((1, 1), (1, 1))))
    return (
        jacl.depth_to_space(halves, config=jacl.depth_to_space.config_type(block=2)),
        jacl.batch_to_space(blocks, config=jacl.batch_to_space.config_type(block=2)),
        jacl.resize(x, config=jacl.resize.config_type(size=(8, 8), kind="bilinear")),
        jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), "reflect"),
        jacl.prelu(x, weights(4)),
        x.reshape(1, 4, 2, 2, 4)[:, 1:, 1, :, ::2],
    )


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:these layers stay in float")
@pytest.mark.parametrize("profile", ["litert", "tflite-micro"])
@pytest.mark.parametrize("activations", [np.int8, np.int16])
def test_functions_that_some_runtimes_lack(profile, activations):
    x = IMAGES + 1  # So that the zero point is not 0.
    assert_the_runtime_agrees(quantized(rare_functions, x, profile=profile, activations=activations), x)
