"""The Flax example, against `nnx.Conv`."""

import re

import chex
import jax
import numpy as np
import pytest

# Flax uses private names of jax and can lag behind it: 0.12.12 does not import with jax 0.12.2.
# CI requires the import with the two older series.
nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)

from examples.flax_module import Conv, main  # noqa: E402

X = np.random.default_rng(0).normal(size=(2, 7, 6, 6)).astype(np.float32)


@pytest.fixture(autouse=True, scope="module")
def settings():
    """Flax's own layers and optax promote implicitly. JAX's default generator takes seconds to compile."""
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"), jax.default_prng_impl("unsafe_rbg"):
        yield


@pytest.fixture(scope="module")
def reference():
    bias_init = nnx.initializers.constant(np.float32([0.5, -1, 0, 2]))
    options = {"strides": 2, "padding": "SAME", "feature_group_count": 2, "precision": "highest"}
    return nnx.Conv(6, 4, (3, 3), bias_init=bias_init, rngs=nnx.Rngs(0), **options)


@pytest.fixture
def layer(reference):
    layer = Conv(6, 4, 3, stride=2, padding="same", groups=2, rngs=nnx.Rngs(1))
    nnx.update(layer, nnx.state(reference))
    return layer


@nnx.jit
def output_and_gradients(module):
    return module(X), nnx.to_pure_dict(nnx.grad(lambda module: (module(X) ** 2).mean())(module))


def test_the_state_of_nnx_conv_gives_its_output_and_gradients(layer, reference):
    chex.assert_trees_all_close(output_and_gradients(layer), output_and_gradients(reference), atol=1e-5)


def test_the_int8_layer_is_within_a_step_of_what_training_saw(layer, reference):
    with pytest.raises(ValueError, match="calibrate first"):
        layer.to_int8()
    layer.calibrate(X)
    y, output = layer.to_int8()(X), layer.quantizations.output
    steps = np.asarray(y.values, int) - output.zero_point
    assert np.abs(steps - np.rint(np.asarray(layer(X)) / output.scale)).max() <= 1
    assert np.abs(steps - np.asarray(reference(X)) / output.scale).max() < 3


def test_training_through_fake_quantize_lowers_the_loss(capsys):
    main()
    _, _, before, after, integer = map(float, re.findall(r"\d+\.\d+", capsys.readouterr().out))
    assert max(after, integer) < before / 5
