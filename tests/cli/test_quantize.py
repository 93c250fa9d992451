"""`jacl quantize`, and `jacl diff` against the float model."""

import json

import numpy as np
import pytest

import jacl
from jacl import cli
from tests.support.files import size_limit
from tests.support.networks import dense, real, relative_error, samples, stored
from tools.litert import LiteRT

ROWS = samples(12, 6)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jacl.save_tflite(jacl.trace(lambda x: dense(x, 3), ROWS[:1]), "float.tflite")
    np.save("data.npy", ROWS)


def test_the_file_runs_in_litert_with_the_error_that_diff_reports(tmp_path, capsys):
    assert not cli.main(["quantize", "float.tflite", "data.npy", "--output", "int8.tflite"])
    printed = capsys.readouterr().out
    assert "int8 in, int8 out" in printed
    assert "from 12 samples" in printed
    assert "it keeps the quality" in printed
    model, runtime = jacl.load_tflite("int8.tflite"), LiteRT((tmp_path / "int8.tflite").read_bytes())
    scores = np.concatenate([runtime(stored(row[None], model.inputs[0]))[0] for row in ROWS])
    error = relative_error(real(scores, model.outputs[0]), dense(ROWS, 3))
    assert error < 0.02
    assert cli.main(["diff", "int8.tflite", "data.npy", "--against", "float.tflite", "--json"]) == 1
    (row,) = json.loads(capsys.readouterr().out)["differences"]
    assert (row["tensor"], row["error"]) == ("fully_connected_0", pytest.approx(error, rel=1e-3))


def test_only_dynamic_range_needs_no_data(tmp_path, capsys):
    assert cli.main(["quantize", "float.tflite", "-o", "out.tflite"]) == 2
    assert "calibration needs DATA" in capsys.readouterr().err
    assert not cli.main(["quantize", "float.tflite", "-o", "out.tflite", "--activations=dynamic", "--weights=int4"])
    assert "dynamic    int4" in capsys.readouterr().out
    (scores,) = LiteRT((tmp_path / "out.tflite").read_bytes())(ROWS[:1])
    assert relative_error(scores, dense(ROWS[:1], 3)) < 0.2


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--output", "float.tflite"], "also an input"), (["--output", "out", "--keep-float", "7"], "keep_float is 7")],
)
def test_a_refusal_writes_nothing(flags, message, tmp_path, capsys):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cli.main(["quantize", "float.tflite", "data.npy", *flags])
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_write_that_fails_at_its_last_byte_leaves_the_old_file(tmp_path, capsys):
    command = ["quantize", "float.tflite", "data.npy", "--output", "int8.tflite"]
    assert not cli.main(command)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with size_limit(len(before[tmp_path / "int8.tflite"]) - 1):
        assert cli.main(command) == 2
    assert capsys.readouterr().err.endswith("jacl: int8.tflite: File too large\n")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
