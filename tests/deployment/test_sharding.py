import re

import jax
import numpy as np
import pytest

import jacl
from tests.support import digits
from tests.support.arrays import assert_same

COLLECTIVES = re.compile(r"all-gather|all-reduce|all-to-all|collective-|reduce-scatter")


def test_every_activation_stays_sharded_and_the_devices_exchange_nothing():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices("cpu"), ("batch",)), jax.P("batch"))
    model, images = jacl.load_tflite(digits.PATH), jax.device_put(digits.IMAGES[:6], sharding)
    compiled = jax.jit(model.intermediates).lower(images).compile()
    assert not COLLECTIVES.search(compiled.as_text())
    activations = compiled(images)
    assert all(array.sharding.is_equivalent_to(sharding, array.ndim) for array in activations.values())
    assert_same(activations["scores"], digits.SCORES[:6])


def on_sharded_batch(operator, x, *rest, axis_type="Auto", **fields):
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",), (getattr(jax.sharding.AxisType, axis_type),))
    x = jax.device_put(x, jax.NamedSharding(mesh, jax.P("batch")))
    compiled = jax.jit(lambda x: operator(x, *rest, config=operator.config_type(**fields))).lower(x).compile()
    assert not COLLECTIVES.search(compiled.as_text())
    return compiled(x)


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
@pytest.mark.parametrize(("method", "size"), [("winograd", 3), ("fft", 4), ("auto", 21)])
def test_spectral_convolutions_stay_sharded(method, size, axis_type):
    random = np.random.default_rng(0)
    x, w = (random.normal(size=shape).astype(np.float32) for shape in [(2, 40, 41, 2), (3, size, size, 2)])
    expected = jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, ("NHWC", "OHWI", "NHWC"), 1, 1, "highest")
    actual = on_sharded_batch(jacl.conv2d, x, w, axis_type=axis_type, padding="same", method=method)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=5e-4)


@pytest.mark.parametrize(("length", "inverse"), [(1, False), (2 * 37 * 41, False), (4096, True)])
def test_a_sharded_fft_equals_numpy(length, inverse):
    x = np.random.default_rng(0).normal(size=(2, length, 2)).astype(np.float32).view(np.complex64)[..., 0]
    expected = (np.fft.ifft if inverse else np.fft.fft)(x.astype(np.complex128))
    actual = on_sharded_batch(jacl.fft, x, inverse=inverse)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
