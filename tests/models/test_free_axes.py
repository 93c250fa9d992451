"""Free axes against LiteRT after `resize_tensor_input`."""

import jax
import numpy as np
import pytest

import jacl
from jacl.kernels.cpu.instruction_sets import host
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data
from tests.support.tflite.interfaces import convolution, free, resized_in_litert
from tests.support.tflite.runtimes import assert_matches
from tools.tflite_writer import ModelWriter


def images(*shape):
    return np.random.default_rng(0).integers(-128, 128, shape, np.int8)


@pytest.fixture(scope="module")
def model():
    return jacl.load_tflite(convolution())


def test_any_size_and_any_batch_equal_litert_although_the_placeholder_is_too_small(model):
    assert repr(model) == "<jacl.Model int8[1, ?, ?, 3] -> int8[1, ?, ?, 2], profile 'litert'>"
    for x in (images(1, 3, 9, 3), images(3, 6, 4, 3)):
        expected = resized_in_litert(convolution(), x)
        assert_same(model(x), expected)
    assert_same(model.predict(x, batch_size=1), expected)
    assert_same(model.step((), x)[1], expected)
    assert_same(list(model.intermediates(x).values())[-1], expected)
    assert jacl.compare(model, model.intermediates(x)).equal


def test_each_size_reads_the_models_own_leaves(model):
    x = images(1, 3, 9, 3)
    assert_same(jax.jit(lambda model, x: model(x))(model, x), resized_in_litert(convolution(), x))
    assert not jax.tree.map(jax.numpy.zeros_like, model)(x).any()


def test_sizes_that_would_pack_their_weights_in_other_ways_share_them_too(monkeypatch):
    """The oldest instruction sets widen the weights of a layer that has many pixels."""
    monkeypatch.setattr(host, "_choose", lambda: (next(iter(host.available_instruction_sets()), None), None))
    model, x = jacl.load_tflite(convolution()), images(1, 3, 9, 3)
    assert_same(model(x), resized_in_litert(convolution(), x))
    assert not jax.tree.map(jax.numpy.zeros_like, model)(x).any()


@pytest.mark.parametrize("shapes", [{"image": (1, 5, 4, 3)}, {0: [1, 5, 4, 3]}, [np.array([2, 5, 4, 3])]])
def test_input_shapes_pin_a_size(shapes):
    model = jacl.load_tflite(convolution(), input_shapes=shapes)
    x = images(*model.inputs[0].shape)
    assert (model.outputs[0].shape[1:], model.outputs[0].free_axes) == ((3, 2, 2), ())
    assert_same(model(x), resized_in_litert(convolution(), x))
    with pytest.raises(jacl.ValidationError, match=r"5, 4, 3\]"):
        model(images(1, 6, 4, 3))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"photo": (1, 5, 4, 3)}, r"'photo', but the model's inputs are \['image'\]"),
        ({0: (1, 5, 4, 1)}, r"the file's shape is \[1, \?, \?, 3\]"),
        ({0: (5, 4, 3)}, "the file's shape is"),
        ({0: (1, -1, 4, 3)}, "positive integers"),
        ((1, 5, 4, 3), "positive integers"),
    ],
)
def test_bad_input_shapes(shapes, message):
    with pytest.raises(jacl.ValidationError, match=message):
        jacl.load_tflite(convolution(), input_shapes=shapes)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 2, 9, 3), "cannot take the shapes"),
        ((5, 4, 3), r"\[batch, \?, \?, 3\]: add a batch axis"),
        ((1, 0, 4, 3), "at least 1"),
    ],
)
def test_bad_sizes(model, shape, message):
    with pytest.raises(jacl.ValidationError, match=message):
        model(images(*shape))


def test_the_only_axis_of_a_vector_is_no_batch():
    writer = ModelWriter()
    x = free(writer, writer.tensor((1,), np.float32), 0)
    content = writer.finish([x], [writer.operator("SOFTMAX", [x], writer.tensor((1,), np.float32), beta=1.0)])
    wave = np.float32([1, 2, 3])
    assert_matches([jacl.load_tflite(content)(wave)], [resized_in_litert(content, wave)])


@needs_data
@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
@pytest.mark.parametrize("name", ["keras_any_size_int8", "keras_any_length_float"])
def test_converted_models_give_their_recorded_outputs(name, profile):
    path = DATA / "models" / "recent" / f"{name}.tflite"
    model, recorded = jacl.load_tflite(path, profile=profile), np.load(path.with_suffix(".npz"))
    assert_matches([model(recorded["input0"][:, 0])], [recorded[f"{profile}0"][:, 0]])
