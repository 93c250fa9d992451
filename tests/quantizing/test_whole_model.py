"""`quantize_model` against the float network, and against TFLite's rules and converter."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jacl
from jacl.models.model import network_of
from jacl.saving import tflite_bytes
from tests.support import digits, networks
from tests.support.data import DATA, needs_data
from tests.support.networks import dense, real, relative_error, samples, stored
from tools.litert import LiteRT

IMAGES, ROWS = samples(16, 6, 6, 2), samples(32, 6)


def error_of(model, x, expected):
    return relative_error(real(model(stored(x, model.inputs[0])), model.outputs[0]), expected)


def operators(model):
    return [layer.operator for layer in network_of(model).source.layers]


def two_layers(x):
    return dense(jax.nn.relu(dense(x, 8)), 3)


def test_the_file_follows_tflites_rules():
    model = jacl.quantize_model(jacl.trace(lambda x: jax.nn.softmax(networks.classifier(x)), IMAGES[:1]), [IMAGES])
    interpreter = LiteRT(tflite_bytes(model)).interpreter
    tensors = {detail["name"]: detail for detail in interpreter.get_tensor_details()}
    assert operators(model)[:4] == ["conv2d", "pool2d", "depthwise_conv2d", "add"]
    assert tensors["softmax_0"]["quantization"] == (1 / 256, -128)
    assert tensors["pool2d_0"]["quantization"] == tensors["conv2d_0"]["quantization"]
    weights, bias = (tensors[f"conv2d_0/{role}"] for role in ("weights", "bias"))
    assert (np.abs(interpreter.get_tensor(weights["index"])).max((1, 2, 3)) == 127).all()
    units = tensors["x"]["quantization"][0] * weights["quantization_parameters"]["scales"]
    np.testing.assert_allclose(bias["quantization_parameters"]["scales"], units, rtol=1e-6)


@pytest.mark.parametrize("activations", [np.int8, np.int16])
def test_a_channel_without_weights_keeps_its_bias(activations):
    w, bias = np.float32([[1, 1e-15, 0]] * 6), np.float32([[0, 3, -2]])
    model = jacl.quantize_model(jacl.trace(lambda x: x @ w + bias, ROWS[:1]), [ROWS], activations=activations)
    y = real(model(stored(ROWS, model.inputs[0])), model.outputs[0])
    np.testing.assert_allclose(y[:, 1:], np.tile(bias[:, 1:], (32, 1)), atol=model.outputs[0].quantization.scale)


def test_ranges_cover_all_batches_whatever_their_sizes():
    floats = jacl.trace(two_layers, ROWS[:1])
    whole, parts = (jacl.quantize_model(floats, data) for data in (ROWS, iter(np.split(ROWS, [20, 21]))))
    assert whole.inputs[0].quantization == jacl.choose_quantization(ROWS, np.int8)
    assert (parts.inputs, parts.outputs[0].quantization.zero_point) == (
        whole.inputs,
        whole.outputs[0].quantization.zero_point,
    )
    with pytest.warns(UserWarning, match="poor.*percentile=100"):
        clipped = jacl.quantize_model(floats, [ROWS], percentile=90)
    assert clipped.inputs[0].quantization.scale < 0.7 * whole.inputs[0].quantization.scale
    assert clipped.outputs == whole.outputs


def test_named_layers_stay_in_float():
    floats = jacl.trace(two_layers, ROWS[:1])
    model = jacl.quantize_model(floats, [ROWS], keep_float=["fully_connected_0"], float_io=True)
    assert operators(model) == ["fully_connected", "requantize", "fully_connected", "dequantize"]
    np.testing.assert_allclose(model.intermediates(ROWS)["fully_connected_0"], np.maximum(dense(ROWS, 8), 0), atol=1e-5)
    np.testing.assert_array_equal(LiteRT(tflite_bytes(model))(ROWS[:1])[0], model(ROWS[:1]))


def test_a_layer_without_an_integer_kernel_stays_in_float_with_a_warning():
    with pytest.warns(UserWarning, match=r"stay in float.*: sin_0 \(sin\)"):
        model = jacl.quantize_model(jacl.trace(lambda x: dense(jnp.sin(x), 3), ROWS[:1]), [ROWS])
    assert error_of(model, ROWS, dense(np.sin(ROWS), 3)) < 0.03


@pytest.mark.filterwarnings("ignore:the result is poor")
def test_compare_shows_the_layer_that_loses_most():
    gains = np.float32([[300, 1, 1, 1, 1, 1]])
    floats = jacl.trace(lambda x: dense(jnp.tanh(jnp.abs(x) * gains), 3), ROWS[:1])
    model = jacl.quantize_model(floats, [ROWS], activations=np.int8)
    rows = {row.tensor: row for row in jacl.compare(model, floats, ROWS).differences}
    expected = dense(np.tanh(np.abs(ROWS) * gains), 3)
    assert rows["fully_connected_0"].error == pytest.approx(error_of(model, ROWS, expected), rel=1e-3)
    isolated = jacl.compare(floats, model, ROWS, isolated=True)
    assert "The largest error is in layer 1 (multiply), tensor 'multiply_0'." in str(isolated)
    spared = jacl.quantize_model(
        floats, [ROWS], activations=np.int8, keep_float=["abs_0", "multiply", 2], float_io=True
    )
    assert error_of(spared, ROWS, expected) < rows["fully_connected_0"].error / 5


@pytest.mark.parametrize(
    ("batches", "options", "message"),
    [
        ([], {}, "calibration needs at least one"),
        (3, {}, "batches is 'a int'"),
        ([ROWS, ROWS[:, :3]], {}, r"batch 1: .*takes shape \[batch, 6\]"),
        ([ROWS * np.nan], {}, "batch 0: the range of tensor 'x'"),
        ([ROWS], {"keep_float": ["conv"]}, "keep_float is 'conv'"),
        ([ROWS], {"activations": np.uint8}, "activations is uint8"),
        ([ROWS], {"activations": "dynamic", "profile": "tflite-micro"}, "no dynamic-range kernels"),
        ([ROWS], {"weights": np.int16}, "weights is int16"),
        (None, {}, "only activations='dynamic' does without"),
        ([ROWS + np.float32(np.inf)], {"activations": np.int8}, "the range of tensor 'x'"),
        ([ROWS + np.float32(np.inf)], {}, "the range of tensor 'x'"),
    ],
)
def test_bad_arguments_are_named(batches, options, message):
    with pytest.raises(jacl.ValidationError, match=message):
        jacl.quantize_model(jacl.trace(two_layers, ROWS[:1]), batches, **options)


def test_a_quantized_model_is_refused():
    with pytest.raises(jacl.ValidationError, match="must be a float one"):
        jacl.quantize_model(jacl.load_tflite(digits.PATH), [digits.IMAGES])


def crops(names, count):
    photos, random = (
        [Image.open(DATA / "models" / "images" / name).convert("RGB") for name in names],
        np.random.default_rng(0),
    )
    for photo in photos * (count // len(photos)):
        side = int(min(photo.size) * random.uniform(0.3, 1))
        left, top = (int(random.integers(length - side + 1)) for length in photo.size)
        yield np.asarray(photo.resize((32, 32), box=(left, top, left + side, top + side)), np.float32)[None]


@pytest.mark.thorough
@needs_data
def test_resnet8_is_as_close_to_float_as_the_converters():
    """100 crops of four photos calibrate, and 100 other crops of them judge. All three files run in LiteRT."""
    floats, converters = DATA / "models/wide/resnet8_float.tflite", DATA / "models/core/resnet8_int8.tflite"
    images = list(crops(["astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg"], 200))
    model, images = jacl.quantize_model(jacl.load_tflite(floats), images[:100]), images[100:]

    assert {layer.precision for layer in jacl.quantization_report(model).layers} == {"int8"}

    def scores(content):
        ends, runtime = jacl.load_tflite(content), LiteRT(content)
        return np.array([real(runtime(stored(image, ends.inputs[0]))[0], ends.outputs[0]) for image in images])

    expected = scores(floats.read_bytes())
    ours, theirs = (
        relative_error(scores(content), expected) for content in (tflite_bytes(model), converters.read_bytes())
    )
    print(f"The error is {ours:.4f}, and the converter's {theirs:.4f}.")
    assert ours <= theirs
