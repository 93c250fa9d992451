import re

import jax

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
