"""A model that jacl quantized gets the real values that it was calibrated on, although dim images span few of them."""

import numpy as np
import pytest
from PIL import Image

import jacl
from jacl import cli
from tests.support.networks import real
from tests.support.tflite.interfaces import described_identity

PIXELS = np.arange(1, 49, dtype=np.uint8).reshape(1, 4, 4, 3)


@pytest.fixture
def fed_values(run):
    """Return the real values that `jacl run` gives to the quantized model, with no flags."""
    Image.fromarray(PIXELS[0]).save("dim.png")
    jacl.save_tflite(jacl.trace(lambda x: x.reshape(1, 16, 3), np.float32(PIXELS)), "float.tflite")

    def fed_values():
        run("int8.tflite", "dim.png", "--output", "out.npy")
        return real(np.load("out.npy"), jacl.load_tflite("int8.tflite").outputs[0]).ravel()

    return fed_values


def assert_within_a_step(actual, expected):
    np.testing.assert_allclose(actual, expected.ravel(), atol=np.ptp([0, *expected.ravel()]) / 255, rtol=0)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], PIXELS / 255),
        (["--mean", "0", "--std", "1"], PIXELS / 1),
        (["--mean", "10,20,30", "--std", "58"], (PIXELS - np.array([10, 20, 30])) / 58),
    ],
)
def test_the_command_stores_how_it_read_the_images(fed_values, flags, expected):
    assert not cli.main(["quantize", "float.tflite", "dim.png", "-o", "int8.tflite", "--activations", "int8", *flags])
    assert_within_a_step(fed_values(), expected)


@pytest.mark.parametrize("data", [PIXELS / 255, PIXELS / 127.5 - 1, PIXELS / 1])
def test_a_file_without_metadata_gets_the_usual_scaling_that_has_its_range(fed_values, data):
    model = jacl.quantize_model(jacl.load_tflite("float.tflite"), [np.float32(data)], activations=np.int8)
    jacl.save_tflite(model, "int8.tflite")
    assert_within_a_step(fed_values(), data)


def test_the_float_files_metadata_is_kept(fed_values, tmp_path):
    (tmp_path / "float.tflite").write_bytes(described_identity())
    assert not cli.main(["quantize", "float.tflite", "dim.png", "-o", "int8.tflite", "--activations", "int8"])
    assert jacl.load_tflite("int8.tflite").metadata == jacl.Metadata(("red", "green", "blue"), (10, 20, 30), (2,))
