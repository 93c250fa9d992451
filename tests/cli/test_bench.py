"""`jacl bench`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jacl
from jacl import cli
from jacl.benchmarking import results
from jacl.benchmarking.founding import selection
from jacl.cli.commands import bench as command
from tests.support import digits
from tests.support.tflite import interfaces

RELEASED = sorted((Path(__file__).parents[1] / "data" / "release_0_2_0").glob("bench-*.json"))


@pytest.fixture
def bench(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "_SECONDS", 0)

    def bench(*arguments, status=0):
        actual = cli.main(["bench", *map(str, arguments)])
        printed = capsys.readouterr()
        assert actual == status, printed.err
        return printed.err if status else printed.out

    return bench


def test_a_model_is_timed_over_batch_sizes_beside_xnnpack(bench):
    run = json.loads(bench(digits.PATH, "--batch-sizes", "1,4", "--profile", "xnnpack", "--json", "--output", "a.json"))
    assert run == results.load(Path("a.json"))
    assert (run["version"], list(run["cases"])) == (2, ["digits batch 1", "digits batch 4"])
    one, four = run["cases"].values()
    assert (one["layers"][0]["operator"], four["layers"], four["operations"]) == ("CONV_2D", [], 4 * one["operations"])
    assert one["peers"]["xnnpack"]["output"] == four["peers"]["xnnpack, a loop"]["output"] == "equal"
    merged = bench("--merge", "a.json", *RELEASED, "--chart", "all.svg")
    assert "samples/s" in next(line for line in merged.splitlines() if line.startswith("digits batch 4"))
    assert "digits batch 4" in Path("all.svg").read_text()


def test_an_input_gives_free_axes_their_lengths(bench):
    Path("m.tflite").write_bytes(interfaces.convolution())
    assert "choose one with --input-shape, or give an INPUT" in bench("m.tflite", status=2)
    np.save("x.npy", np.ones((1, 6, 7, 3), np.int8))
    assert "[1, 4, 5, 2]" in bench("m.tflite", "x.npy", "--batch-sizes", "2")


def test_the_results_of_the_second_release_merge_and_chart(bench):
    rows = {line.split("  ")[0]: line for line in bench("--merge", *RELEASED, "--chart", "all.png").splitlines()}
    assert "NVIDIA H100 80GB HBM3, jax 0.11.2" in rows["Case"]
    assert "36.87 ms, 3,472 samples/s (0.29 of xnnpack)" in rows["mobilenet_v2_224_int8 batch 128"]
    assert "181.8 µs, 3,000 GB/s (0.55 of lax)" in rows["pad constant int8"]  # 545 MB, as its memory tells.
    assert Path("all.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_that_a_shell_has_saved_merge(bench, encoding):
    Path("a.json").write_text(RELEASED[0].read_text(), encoding=encoding, newline="\r\n")
    assert bench("--merge", "a.json") == bench("--merge", RELEASED[0])


def test_each_founding_operator_is_among_the_default_cases(bench):
    operators = {name.split()[0] for name in selection.matching(None)}
    assert operators >= {"conv2d", "output_stage", "offset_contribution", "pad", "vector_to_tensor"}
    assert "GB/s" in bench("--only", "pad constant NHWC int8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"version": 3}', "its format version is 3, and this jacl reads up to 2"),
        ('{"version": 1, "layers": []}', "it holds no results of a benchmark"),
        ("[]", "it holds no results of a benchmark"),
        ('{"version": 2, "cases"', "it is not JSON"),
    ],
)
def test_other_files_are_not_merged(bench, content, message):
    Path("a.json").write_text(content)
    assert f"a.json: {message}" in bench("--merge", "a.json", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.tflite --output m.tflite", "it is also an input"),
        ("m.tflite --batch-sizes 1,0", "'0' is no positive integer"),
        ("m.tflite --chart all.txt", "a chart must end in .png"),
        ("m.tflite --output absent/a.json", "its folder does not exist"),
        ("m.tflite --threads 100000", "--threads is 100000"),
        ("--json a.json", "--output saves results"),
        ("--merge a.json --json", "--merge measures nothing"),
        ("--only (", "is no regular expression"),
        ("--only absent", "no case matches 'absent'"),
    ],
)
def test_bad_arguments_are_refused_before_any_timing(bench, arguments, message):
    shutil.copy(digits.PATH, "m.tflite")
    assert message in bench(*arguments.split(), status=2)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "arguments", [[digits.PATH, "--batch-sizes", "1"], ["--only", "3x3 stride 2 224.*NHWC float32"]]
)
def test_it_needs_neither_the_checkout_nor_an_optional_package(arguments, tmp_path):
    shutil.copytree(Path(jacl.__file__).parent, tmp_path / "jacl")
    absent = "ai_edge_litert", "torch", "matplotlib", "openvino", "bench", "tools", "tests"
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); from jacl.cli import main; sys.exit(main())"
    call = [sys.executable, "-c", program, "bench", *arguments]
    result = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "missing: ai_edge_litert is not installed" in result.stdout
