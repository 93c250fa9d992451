"""The benchmark's machinery. Speed itself is not tested."""

import dataclasses
import functools
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from bench import convolutions, instructions, models, report, small_operators, suite
from bench.networks import quantized
from bench.sweep import cases as sweep
from bench.sweep import report as sweep_report
from bench.sweep.draw import Key
from bench.workers import Workers
from jacl.benchmarking import machine, peers, results
from jacl.core.operator import REGISTRY
from jacl.kernels.cpu.instruction_sets.host import INSTRUCTION_SETS
from tests.support.data import needs_data

ROOT = Path(__file__).parents[1]
LIMITS = {"bytes": 1e10, "int8": 1e11, "float32": 1e11, "bfloat16": 1e11}


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "bench", *map(str, arguments)], capture_output=True, text=True, cwd=ROOT
    )


def test_a_run_is_stored_merged_and_charted(tmp_path):
    result = bench("--quick", "--only", "pointwise.*int8", "--output", tmp_path / "run.json")
    assert result.returncode == 0, result.stderr
    run = json.loads((tmp_path / "run.json").read_text())
    (case,) = run["cases"].values()
    assert run["version"] == 2
    assert run["machine"]["versions"]["jax"]
    assert min(case["seconds"], case["peak_bytes"], case["share_of_limit"]) > 0
    assert case["peers"]["lax"]["output"] == "equal"
    assert machine.on_gpu() or case["peers"]["litert reference"]["output"] == "equal"
    merged = bench("--merge", tmp_path / "run.json", tmp_path / "run.json", "--chart", tmp_path / "chart.png")
    assert merged.stdout.splitlines()[2].count(" of ") == 2
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_result_is_not_timed():
    case = convolutions.cases()["depthwise 14x14x576 int8"]()
    wrong = dataclasses.replace(case, function=lambda *arguments: case.function(*arguments).values ^ 1)
    with pytest.raises(AssertionError, match="differs from the reference"):
        suite.measure(lambda: wrong, LIMITS, rounds=1)


def test_a_missing_peer_is_reported_as_missing():
    case = dataclasses.replace(small_operators.cases()["eager call"](), peers={"other": lambda: peers.module("absent")})
    assert suite.measure(lambda: case, LIMITS, rounds=1)["peers"] == {
        "other": {"unavailable": "missing: absent is not installed"}
    }


@needs_data
@pytest.mark.parametrize(("name", "arithmetic"), [("resnet8_int8", "int8"), ("resnet8_float", "float32")])
def test_a_model_is_set_against_the_peak_of_its_own_arithmetic(name, arithmetic):
    assert models.case(name, 1).arithmetic == arithmetic


def test_the_sweep_has_every_operator_in_each_of_its_dtypes():
    swept = {(key.operator, key.kind.removeprefix("q"), key.size) for key in sweep.rows()}
    for name, operator in REGISTRY.items():
        for kind, size in itertools.product(operator._types, ("small", "large")):
            assert (name, kind.removeprefix("q"), size) in swept


@pytest.mark.parametrize(
    ("on_gpu", "seed", "step"), [(False, 1, 23), (True, 2, 97), pytest.param(False, 3, 3, marks=pytest.mark.thorough)]
)
def test_the_calls_of_the_sweep_are_valid(on_gpu, seed, step):
    for key in sweep.rows()[::step]:
        operator, call = REGISTRY[key.operator], sweep.call_of(key, seed, on_gpu)
        with jax.enable_x64(True):
            outputs = operator.validate(*call.arrays, **call.static, config=operator.config_type(**call.fields))
        assert jax.tree.leaves(outputs)[0].size, key


def test_a_seed_fixes_the_shapes():
    def shape(kind, seed):
        return sweep.call_of(Key("conv2d", "3x3", kind, "small"), seed, on_gpu=False).arrays[0].shape

    assert shape("float32", 5) == shape("qint8", 5) != shape("float32", 6)


@pytest.mark.parametrize("name", ["conv2d 3x3 qint8", "softmax bfloat16", "top_k float64", "add_mul_add quint8"])
def test_the_sweep_tells_right_results_from_wrong_ones(name):
    pytest.importorskip("torch")
    case = sweep.cases()[f"sweep {name} small"]()
    assert results.ratio_to_peer(suite.measure(lambda: case, LIMITS, rounds=1))[1] > 0

    def shifted(*arguments):
        return jax.tree.map(lambda result: jax.numpy.roll(result, 1), case.function(*arguments))

    with pytest.raises(AssertionError, match="differs from the reference"):
        suite.measure(lambda: dataclasses.replace(case, function=shifted), LIMITS, rounds=1)


@pytest.mark.thorough
def test_workers_outlive_a_case_that_fails_or_crashes():
    good = small_operators.cases()["eager call"]
    cases = {"before": good, "raises": functools.partial(int, "x"), "crashes": functools.partial(os._exit, 1)}
    with Workers(1, patience=120) as workers:
        phases = list(workers.measure(cases | {"after": good}, LIMITS, 1, ""))
    rows = {name: row for phase in phases for name, row in phase.items()}
    assert min(rows["before"]["seconds"], rows["after"]["seconds"]) > 0
    assert rows["raises"]["unavailable"].startswith("FAILED: ValueError")
    assert rows["crashes"]["unavailable"] == "FAILED: its process crashed"


def test_the_sweeps_table_starts_with_the_worst_row():
    def row(seconds, **peers):
        timed = {name: {"seconds": theirs, "jacl_over_peer": seconds / theirs} for name, theirs in peers.items()}
        timed[results.EMPTY_CALL] = {"seconds": 1.0, "jacl_over_peer": seconds}
        return {"seconds": seconds, "kernel": "xla", "shapes": "1x8", "peers": timed}

    cases = {"sweep abs qint8 small": row(2, torch=4, xnnpack=8), "sweep exp qint8 small": row(17, torch=2, xnnpack=1)}
    run = results.load(ROOT / "bench/results/zen5-1-core.json") | {"cases": cases, "seed": 0}
    lines = report.markdown(sweep_report.parts(run)).splitlines()
    assert lines[2].startswith("| exp qint8 small | 1x8 | xla |")
    assert lines[2].endswith("| xnnpack | 1.00 s | 17.00 | 16.00 |")
    assert lines[3].endswith("| torch | 4.00 s | 0.50 | 0.25 |")
    assert "| All | 2 | 2.92 | 2.00 | 1 |" in lines


@pytest.mark.thorough
def test_a_network_is_quantized_once_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    build = next(build for name, build in quantized.cases().items() if "perceptron" in name)
    row = suite.measure(build, LIMITS, rounds=1, only_peers="jax")
    assert row["operations"] == 2 * row["samples"] * (784 * 1024 + 1024 * 1024 + 1024 * 10)
    assert min(peer["seconds"] for peer in row["peers"].values()) > 0
    (path,) = tmp_path.rglob("*.tflite")
    written, case = path.stat().st_mtime_ns, build()
    assert path.stat().st_mtime_ns == written
    assert not case.check(np.roll(case.function(*case.arguments), 1))


@pytest.mark.thorough
@pytest.mark.parametrize("isa", [isa for isa in INSTRUCTION_SETS if not isa.has_tiles], ids=lambda isa: isa.name)
def test_the_inner_loop_of_a_dense_layer_is_counted(isa):
    assert 1 / 64 < instructions.per_multiply_add(isa, (96, 1, 1, 384), 1) < 0.5
