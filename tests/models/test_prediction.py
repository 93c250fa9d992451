import jax
import numpy as np
import pytest

import jacl
from jacl.models.feeding import Batching, feed
from tests.support import digits
from tests.support.arrays import assert_same
from tools.tflite_writer import ModelWriter


@pytest.fixture
def adder():
    """Adds a shared input to a batched one. Its second output has no leading 1."""
    writer = ModelWriter()
    x, shared = writer.tensor((1, 2), np.int64), writer.tensor((2,), np.int64)
    total = writer.operator("ADD", [x, shared], writer.tensor((), np.int64))
    flat = writer.operator("RESHAPE", [total], writer.tensor((2,), np.int64), newShape=[2])
    return jacl.load_tflite(writer.finish([x, shared], [total, flat]))


def test_a_memory_mapped_file_of_any_length_runs_in_one_program_on_all_devices(tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", digits.IMAGES)
    images, model = np.load(tmp_path / "x.npy", mmap_mode="r"), jacl.load_tflite(digits.PATH)
    seen, call = set(), jacl.Model.__call__
    monkeypatch.setattr(jacl.Model, "__call__", lambda model, x: seen.add((len(x), len(x.devices()))) or call(model, x))
    for rows in (slice(None), slice(77), slice(None, None, -3)):
        scores = model.predict(images[rows], batch_size=16)
        assert type(scores) is np.ndarray
        assert_same(scores, digits.SCORES[rows])
    assert seen == {(16 * jax.local_device_count(), jax.local_device_count())}


@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_shared_inputs_and_outputs_without_a_batch_axis_are_as_in_a_call(adder, count):
    x, shared = np.arange(2 * count).reshape(count, 2), np.array([10, 20])
    total, flat = adder.predict(x, shared, batch_size=1)
    assert_same(total, np.int32(x + shared))
    assert_same(flat, np.int32(x + shared)[0 if count == 1 else slice(None)])


def test_a_placed_model_stays_on_its_device():
    model = jax.device_put(jacl.load_tflite(digits.PATH), jax.local_devices()[-1])
    assert_same(model.predict(digits.IMAGES[:5], batch_size=2), digits.SCORES[:5])


def test_bad_calls_are_refused(adder):
    x, shared = np.zeros((3, 2), np.int32), np.zeros(2, np.int32)
    with pytest.raises(jacl.ValidationError, match="batch_size is 0"):
        adder.predict(x, shared, batch_size=0)
    with pytest.raises(jacl.ValidationError, match="the model takes int32"):
        adder.predict(x.astype(np.float32), shared)
    with pytest.raises(jacl.ValidationError, match="predict works on the host"):
        jax.jit(adder.predict)(x, shared)


def test_an_endless_source_is_read_only_a_little_ahead():
    taken = []

    def blocks():
        while True:
            taken.append(len(taken))
            yield [np.full((3, 1), taken[-1], np.int32)]

    batches = feed(lambda x: x, blocks(), Batching(4, jax.local_devices()[:1]))
    assert [next(batches)[0].ravel().tolist() for _ in range(2)] == [[0, 0, 0, 1], [1, 1, 2, 2]]
    assert len(taken) < 30
