"""Each release's pickles load, and new ones name no internal module."""

import copy
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jacl
from jacl import pickles
from tests.support import digits
from tests.support.networks import dense, samples
from tests.support.stored import objects
from tests.support.tflite import interfaces

ROOT = Path(__file__).parents[1]
RELEASED = {"0.1.0": "release_0_1_0.pickle", "0.2.0": "release_0_2_0/objects.pickle"}
OBJECTS = objects()


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, jacl.RangeObserver):
        assert actual.choose_quantization(np.int8) == jacl.Quantization(0.25, -64)
        actual, expected = (seen.choose_quantization(np.int8, percentile=75) for seen in (actual, expected))
    if isinstance(expected, jacl.Explanation):  # Its text is not promised.
        actual, expected = actual.platform, expected.platform
    if isinstance(expected, jacl.Config | jacl.Quantization):
        assert hash(actual) == hash(expected)
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for pair in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


def modules_named_in(content):
    texts = {argument for _, argument, _ in pickletools.genops(content) if isinstance(argument, str)}
    return {text for text in texts if text.startswith("jacl")}


def released(release):
    return pickle.loads((ROOT / "tests" / "data" / RELEASED[release]).read_bytes())


@pytest.mark.parametrize("release", RELEASED)
@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_that_a_release_pickled_loads(name, release):
    assert_same(released(release)["objects"][name], OBJECTS[name])


@pytest.mark.parametrize(("release", "operators"), [("0.1.0", 111), ("0.2.0", 129)])
def test_every_operator_and_config_class_that_a_release_pickled_loads(release, operators):
    named = released(release)["named"]
    assert sum(isinstance(value, jacl.Operator) for value in named.values()) == operators
    assert all(value is getattr(jacl, name) for name, value in named.items())


def test_the_reports_that_the_second_release_pickled_load():
    stored = released("0.2.0")
    assert stored["metadata"] == jacl.Metadata(("a", "b"), (127.5,), (1.0, 2.0, 3.0))
    assert stored["tensor"] == jacl.TensorInfo("x", (1, 4, 4, 2), np.int8, jacl.Quantization(0.021123318, -5))
    comparison = stored["comparison"]
    assert (comparison.equal, comparison.first.operator, len(comparison.differences)) == (False, "TRANSPOSE_CONV", 4)
    assert "0.67%" in str(comparison)


def test_an_old_pickle_loads_before_jacl_is_imported():
    program = "import pickle; print(pickle.loads(b'cjacl.ops.convolution\\nconv2d\\n.'))"
    result = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True)
    assert result.stdout == "<jacl operator conv2d>\n"


def test_a_field_that_is_newer_than_a_pickle_gets_its_default():
    config = jacl.Conv2dConfig.__new__(jacl.Conv2dConfig)
    config.__setstate__({"stride": (2, 2), "_key": ((2, 2),)})
    assert config == jacl.Conv2dConfig(stride=2)


def test_no_alias_hides_a_module():
    aliases = [name for name, module in sys.modules.items() if name.startswith("jacl.") and module.__spec__ is None]
    paths = [ROOT.joinpath(*name.split(".")) for name in aliases]
    assert "jacl.ops.convolution" in aliases
    assert [path for path in paths if (path / "__init__.py").exists() or path.with_suffix(".py").exists()] == []


@pytest.mark.parametrize("name", OBJECTS)
def test_a_new_pickle_names_no_internal_module(name):
    content = pickle.dumps(OBJECTS[name])
    assert modules_named_in(content) == {"jacl.pickles"}
    assert_same(pickle.loads(content), OBJECTS[name])


def test_operators_are_pickled_by_name():
    operators = [jacl.conv2d, jacl.abs]
    assert modules_named_in(pickle.dumps(operators)) == {"jacl.pickles"}
    assert pickle.loads(pickle.dumps(operators)) == copy.deepcopy(operators) == operators


def test_a_tree_of_placeholders_is_copied():
    assert copy.deepcopy(jax.tree.map(lambda _: "leaf", OBJECTS["array"])).values == "leaf"


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(pickle.UnpicklingError, match="a later jacl wrote this FixedPoint"):
        pickles.restore(pickles.VERSION + 1, "FixedPoint", {"position": 4})


ROWS = samples(4, 2)
MODELS = {
    "loaded": lambda: (jacl.load_tflite(digits.PATH, profile="acl"), [digits.IMAGES[:2]]),
    "signature": lambda: (jacl.load_tflite(interfaces.two_signatures(), signature="difference"), [ROWS, -ROWS]),
    "pinned": lambda: (
        jacl.load_tflite(interfaces.convolution(), input_shapes=[(1, 4, 5, 3)]),
        [np.ones((1, 4, 5, 3), np.int8)],
    ),
    "quantized": lambda: (
        jacl.quantize_model(jacl.trace(lambda x: dense(x, 3), ROWS[:1]), [ROWS], activations=np.int8),
        [np.int8(ROWS * 50)],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_loads_in_a_later_release_without_its_packed_weights(name, monkeypatch):
    model, inputs = MODELS[name]()
    content = pickle.dumps(model)
    assert modules_named_in(content) == {"jacl.pickles"}
    for release in (jacl.__version__, "99.0.0"):
        monkeypatch.setattr(jacl, "__version__", release)
        loaded = pickle.loads(content)
        assert (loaded.inputs, loaded.outputs, loaded.profile) == (model.inputs, model.outputs, model.profile)
        assert_same(loaded(*inputs), model(*inputs))


def test_packed_weights_that_no_file_holds_load_only_in_their_own_release(monkeypatch):
    doubled = jax.tree.map(lambda leaf: 2 * leaf, jacl.trace(lambda x: x @ ROWS.T, ROWS[:1]))
    contents = [pickle.dumps(doubled), pickle.dumps(jacl.fully_connected.prepare(ROWS, ROWS))]
    for model in (pickle.loads(contents[0]), copy.copy(doubled), copy.deepcopy(doubled)):
        np.testing.assert_allclose(model(ROWS), 2 * ROWS @ ROWS.T, atol=1e-5)
    np.testing.assert_allclose(jacl.fully_connected(ROWS, pickle.loads(contents[1])), ROWS @ ROWS.T, atol=1e-5)
    monkeypatch.setattr(jacl, "__version__", "99.0.0")
    for content in contents:
        with pytest.raises(pickle.UnpicklingError, match="only that release has the layout"):
            pickle.loads(content)
