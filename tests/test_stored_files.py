"""The files that release 0.2.0 wrote still open, and the command still writes each of their fields."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jacl
from jacl import cli
from tests.support.stored_files import COMMANDS, SAVE_OUTPUTS
from tests.support.tflite.runtimes import assert_matches
from tools.litert import LiteRT

RELEASED = Path(__file__).parent / "data" / "release_0_2_0"
# These name kernels and the device, which are not promised.
INTERNAL = {"platform", "kernels"}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copy"))


@pytest.mark.parametrize("name", ["float", "int8", "int16"])
def test_a_saved_model_gives_literts_results_and_is_saved_unchanged(name):
    content, x = Path(f"{name}.tflite").read_bytes(), np.load("data.npz")["x"][:1]
    model = jacl.load_tflite(content)
    if quantization := model.inputs[0].quantization:
        x = np.asarray(jacl.quantize(x, quantization, model.inputs[0].dtype).values)
    assert_matches([model(x=x)["output"]], LiteRT(content)(x))
    jacl.save_tflite(model, "again.tflite")
    assert Path("again.tflite").read_bytes() == content


def test_saved_outputs_are_a_dump_and_equal_todays():
    assert cli.main(["diff", "int8.tflite", "data.npz", "--dump", "run.npz"]) == 0
    assert cli.main(SAVE_OUTPUTS.split()) == 0
    np.testing.assert_equal(dict(np.load("run.npz")), dict(np.load(RELEASED / "run.npz")))


def assert_holds(new, old):
    """Check that a JSON value has all of an older one. It may have gained fields."""
    if isinstance(old, dict):
        for key in old.keys() - INTERNAL:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, rel=1e-3) if isinstance(old, float) else old)


@pytest.mark.parametrize("name", COMMANDS)
def test_json_keeps_every_field(name, capsys):
    assert cli.main(COMMANDS[name].split()) == (name == "diff.json")
    assert_holds(json.loads(capsys.readouterr().out), json.loads(Path(name).read_text()))
