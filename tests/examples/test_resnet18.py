"""The ResNet example on small random weights. The fourth notebook runs it on the pretrained ones."""

import numpy as np
import pytest

from examples import resnet18
from examples.resnet18_lax import lax_logits

CALIBRATION, EVALUATION = np.random.default_rng(0).normal(size=(2, 16, 16, 16, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def weights():
    """A block of each kind, and a dead channel such as the pretrained network has."""
    random = np.random.default_rng(1)
    tensors = {"fc.weight": random.normal(size=(10, 8)), "fc.bias": random.normal(size=10)}
    layers = [("conv1", "bn1", (8, 3, 7, 7)), ("layer2.0.downsample.0", "layer2.0.downsample.1", (8, 8, 1, 1))]
    layers += [(f"layer{stage}.0.conv{n}", f"layer{stage}.0.bn{n}", (8, 8, 3, 3)) for stage in (1, 2) for n in (1, 2)]
    for name, norm, shape in layers:
        tensors[f"{name}.weight"] = random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        tensors |= {f"{norm}.{part}": random.uniform(0.5, 1.5, 8) for part in ("running_var", "weight")}
        tensors |= {f"{norm}.{part}": random.normal(0, 0.3, 8) for part in ("running_mean", "bias")}
    tensors["bn1.weight"][0], tensors["bn1.bias"][0] = 1e-15, 1.0
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def test_the_float_network_matches_lax(weights):
    actual = resnet18.logits(resnet18.float_network(weights), EVALUATION)
    np.testing.assert_allclose(actual, lax_logits(weights, EVALUATION), rtol=1e-5, atol=1e-5)


def test_every_int8_tensor_follows_the_float_one(weights):
    floats = resnet18.float_network(weights)
    integers = resnet18.int8_network(floats, resnet18.calibrate(floats, [CALIBRATION, EVALUATION]), percentile=99.99)
    tensors = resnet18.activations(integers, EVALUATION)
    for name, expected in resnet18.activations(floats, EVALUATION).items():
        assert tensors[name].dtype == np.int8
        assert np.linalg.norm(real(tensors[name]) - np.asarray(expected)) < 0.04 * np.linalg.norm(expected), name
    stem = tensors["conv1"]
    np.testing.assert_allclose(real(stem)[..., 0], 1.0, atol=stem.quantization.scale / 2)  # The dead channel's bias.


def real(tensor):
    return (np.asarray(tensor.values, float) - tensor.quantization.zero_point) * tensor.quantization.scale


def test_agreement_counts_equal_classes_and_measures_the_error():
    text = resnet18.agreement(np.array([[1.0, 0.0], [2.0, 1.0]]), np.array([[1.0, 0.0], [0.0, 1.0]]))
    assert text == "same top-1 on 1 of 2, logit error 1.000 RMS and 2.00 at most"
