"""Published models against outputs recorded from LiteRT, and every activation against live LiteRT."""

import collections

import jax
import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data
from tools.litert import LiteRT

pytestmark = needs_data

MODELS = [
    "core/ad01_int8",
    "core/kws_int8",
    "core/mobilenet_v1_025_128_uint8",
    "core/mobilenet_v2_224_int8",
    "core/person_detect",  # Its biases declare a quantized axis that they lack.
    "core/resnet8_int8",
    "core/streaming_wakeword_int8",
    "core/toycar_int8_float_io",
    "core/vww_96_int8",
    "wide/resnet8_int8_pcfc",
    "wide/seanet_add_16x8",
    "wide/seanet_pad_16x8",
]


def load(name):
    """Return the model, and its recorded inputs and outputs with the samples on axis 0."""
    model, recorded = jacl.load_tflite(DATA / "models" / f"{name}.tflite"), np.load(DATA / "models" / f"{name}.npz")
    return model, [recorded[f"input{at}"] for at in range(len(model.inputs))], recorded["litert0"]


@pytest.mark.parametrize("name", MODELS)
def test_outputs_one_at_a_time_and_as_a_batch(name):
    model, inputs, expected = load(name)
    for *sample, output in zip(*inputs, expected, strict=True):
        assert_same(model(*sample), output)
    assert_same(model(*(samples[:, 0] for samples in inputs)), expected[:, 0])


@pytest.mark.parametrize("name", MODELS)
def test_every_activation_equals_live_litert(name):
    model, inputs, _ = load(name)
    litert = LiteRT((DATA / "models" / f"{name}.tflite").read_bytes(), keep_all=True)
    details = litert.interpreter.get_tensor_details()
    uses = collections.Counter(detail["name"] for detail in details)
    indices = {d["name"] if uses[d["name"]] == 1 else f"{d['name']}#{d['index']}": d["index"] for d in details}
    for sample in zip(*inputs, strict=True):
        litert(*sample)
        activations = model.intermediates(*sample)
        assert len(activations) == len(inputs) + len(litert.interpreter._get_ops_details())
        for tensor, values in activations.items():
            assert_same(values, litert.interpreter.get_tensor(indices[tensor]))


@pytest.mark.parametrize("name", ["core/mobilenet_v1_025_128_uint8", "core/resnet8_int8"])
def test_the_portable_path_under_a_users_jit(name):
    model, (inputs,), expected = load(name)
    with jacl.use_backend("xla"):
        assert_same(jax.jit(model)(inputs[:, 0]), expected[:, 0])


def test_a_float_model():
    model, (inputs,), expected = load("wide/resnet8_float")
    np.testing.assert_allclose(model(inputs[:, 0]), expected[:, 0], rtol=0, atol=1e-4)


def test_operator_codes_in_the_newer_field_alone_are_read():
    with pytest.raises(jacl.ModelError, match="STRIDED_SLICE") as caught:
        jacl.load_tflite(DATA / "models" / "wide" / "hps_presence_int8.tflite")
    assert "ADD" not in str(caught.value)


def test_a_vela_file_is_told_to_bring_its_source():
    with pytest.raises(jacl.ModelError, match=r"compiled by Vela.*bring the uncompiled \.tflite"):
        jacl.load_tflite(DATA / "models" / "unsupported" / "person_detect_vela.tflite")
