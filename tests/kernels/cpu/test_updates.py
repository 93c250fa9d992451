"""The kernel that writes updates in place, against loops in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from tests.kernels.cpu.test_moves import Cases

pytestmark = pytest.mark.skipif(
    host_instruction_set() is None or jax.default_backend() != "cpu", reason="this needs the generated CPU kernels"
)
INDICES = np.int32, np.int8, np.uint8, np.uint32, np.int64, np.uint64


def scattered(x, indices, updates):
    y, lengths = x.copy(), x.shape[: indices.shape[-1]]
    for at in np.ndindex(indices.shape[:-1]):
        if all(0 <= index < length for index, length in zip(indices[at].tolist(), lengths, strict=True)):
            y[*indices[at]] = updates[at]
    return y


@pytest.mark.aarch64
@pytest.mark.parametrize("seed", range(12))
def test_the_last_update_stays_and_those_outside_are_dropped(seed):
    make, rank = Cases(seed), 1 + seed % 3
    x = make.array((5, make.pick(7, 300), make.pick(16, 37)))
    indices = make.random.integers(-2, 8, (*make.pick((), (40,), (3, 9)), rank)).astype(INDICES[seed // 2])
    updates, before = make.array((*indices.shape[:-1], *x.shape[rank:]), x.dtype), x.tobytes()
    with jax.enable_x64(indices.itemsize == 8):
        on_device = jnp.asarray(x)
        assert jacl.scatter_nd.explain(x, indices, updates).kernel == "cpu_overwrite"
        assert (
            np.asarray(jacl.scatter_nd(on_device, indices, updates)).tobytes()
            == scattered(x, indices, updates).tobytes()
        )
    assert np.asarray(on_device).tobytes() == before


@pytest.mark.parametrize("seed", range(6))
def test_a_block_moves_inside(seed):
    make = Cases(seed)
    x = make.array((3, 20, 37), jnp.bfloat16)
    update = make.array([make.pick(length, make.between(1, length)) for length in x.shape], x.dtype)
    starts, expected = make.random.integers(-3, 22, 3).astype(INDICES[seed % 4]), x.copy()
    firsts = np.clip(starts.tolist(), 0, np.subtract(x.shape, update.shape))
    expected[*map(slice, firsts, firsts + update.shape)] = update
    assert jacl.dynamic_update_slice.explain(x, update, starts).kernel == "cpu_overwrite"
    assert np.asarray(jacl.dynamic_update_slice(x, update, starts)).tobytes() == expected.tobytes()


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("axes", [(0, 0, 0), (None, 0, 0), (0, None, None), (None, None, 0)])
def test_each_sample_of_a_vmap_has_its_own_result(axes, samples):
    make = Cases(0)
    batches = [make.array((samples, 30, 20), np.int16), make.indices((samples, 9, 1), 30)]
    batches.append(make.array((samples, 9, 20), np.int16))
    own = [
        [batch[0 if axis is None else at] for batch, axis in zip(batches, axes, strict=True)] for at in range(samples)
    ]
    arguments = (batch[0] if axis is None else batch for batch, axis in zip(batches, axes, strict=True))
    np.testing.assert_array_equal(jax.vmap(jacl.scatter_nd, axes)(*arguments), [scattered(*each) for each in own])


def test_a_loop_updates_its_array_in_place():
    def fill(cache, row):
        return jax.lax.fori_loop(0, 400, lambda at, cache: jacl.scatter_nd(cache, at[None], row + at), cache)

    cache, row = np.zeros((400, 256), np.int32), np.arange(256, dtype=np.int32)
    program = jax.jit(fill).lower(cache, row).compile()
    np.testing.assert_array_equal(program(cache, row), row + np.arange(400)[:, None])
    assert program.memory_analysis().temp_size_in_bytes < cache.nbytes / 8
