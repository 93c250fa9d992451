"""`save_tflite`: published models, signatures, refusals, and whole files."""

import dataclasses
import io
import tracemalloc
import zipfile

import flatbuffers
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tflite
from ai_edge_litert.interpreter import Interpreter

import jacl
from jacl.formats.tflite.reader import read_file
from jacl.formats.tflite.writer import buffers
from jacl.formats.tflite.writer.contents import FileGraph
from jacl.loading import open_tflite
from jacl.models.model import network_of
from jacl.saving import tflite_bytes
from tests.formats.tflite.test_published_models import PATHS, RUNS, load
from tests.formats.tflite.writer.support import exported, runtime
from tests.support import digits
from tests.support.data import needs_data
from tests.support.files import size_limit
from tests.support.networks import dense, samples
from tests.support.tflite.runtimes import assert_matches
from tests.support.tiers import tiered
from tools.litert import LiteRT

ROWS = samples(4, 6)


@needs_data
@pytest.mark.parametrize("run", tiered(RUNS, 0, lambda run: run[0] in ("person_detect", "okay_nabu_int8")))
def test_published_models_keep_their_recorded_outputs(run, tmp_path):
    """Each is saved as it was loaded and also from its graph as a traced model is."""
    model, inputs, expected = load(*run)
    jacl.save_tflite(model, tmp_path / "saved.tflite")
    contents = [(tmp_path / "saved.tflite").read_bytes(), exported(network_of(model))]
    Interpreter(model_content=contents[0])  # LiteRT refuses some of the originals.
    for content in contents:
        outputs = runtime(model.profile, content)(*(values[0] for values in inputs))
        assert_matches(outputs, [values[0] for values in expected])


@needs_data
def test_a_loaded_model_gains_a_signature(tmp_path):
    model, (x,), (expected,) = load("kws_int8")
    assert not Interpreter(str(PATHS["kws_int8"])).get_signature_list()
    jacl.save_tflite(model, tmp_path / "saved.tflite")
    assert jacl.load_tflite(tmp_path / "saved.tflite").signatures == ("serving_default",)
    names = {"inputs": [model.inputs[0].name], "outputs": [model.outputs[0].name]}
    assert Interpreter(str(tmp_path / "saved.tflite")).get_signature_list() == {"serving_default": names}
    assert_matches(LiteRT((tmp_path / "saved.tflite").read_bytes())(x[0]), [expected[0]])


def test_names_come_from_the_function_and_files_are_deterministic(tmp_path):
    def function(left, right):
        return {"total": dense(left, 6) + right, "gap": left - right}

    for name in "ab":
        jacl.save_tflite(jacl.trace(function, ROWS[:1], ROWS[:1]), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    results = Interpreter(str(tmp_path / "a")).get_signature_runner()(left=ROWS[:1], right=ROWS[1:2])
    for key, expected in function(ROWS[:1], ROWS[1:2]).items():
        np.testing.assert_allclose(results[key], expected, atol=1e-6)
    assert "fully_connected_0" in jacl.load_tflite(tmp_path / "a").intermediates(ROWS, ROWS)


def test_everything_in_the_way_is_listed_and_the_old_file_stays(tmp_path):
    def function(x):
        fixed = jacl.quantize(x, jacl.FixedPoint(4), np.int8)
        return jacl.fft(x), fixed, jnp.tanh(x)

    (tmp_path / "old").write_bytes(b"old")
    with pytest.raises(jacl.ModelError) as caught:
        jacl.save_tflite(jacl.trace(function, ROWS[:1], profile="litert"), tmp_path / "old")
    assert str(caught.value).splitlines()[1:] == [
        "  quantize: TFLite cannot express FixedPoint values ('quantize_0')",
        "  fft: TFLite has no operator for it ('fft_0')",
    ]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("is_loaded", [True, False])
def test_a_write_that_fails_at_its_last_byte_leaves_the_old_file(tmp_path, is_loaded):
    model = jacl.load_tflite(digits.PATH) if is_loaded else jacl.trace(lambda x: dense(x, 2), ROWS[:1])
    (tmp_path / "old").write_bytes(b"old")
    with size_limit(len(tflite_bytes(model)) - 1), pytest.raises(OSError, match="File too large"):
        jacl.save_tflite(model, tmp_path / "old")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_weights_that_layers_share_are_stored_once():
    table, ids = samples(200, 32), np.int32([[3, 199]])
    model = jacl.trace(lambda ids: jnp.tanh(jnp.asarray(table)[ids]) @ table.T, ids)
    content = tflite_bytes(model)
    assert table.nbytes < len(content) < 1.25 * table.nbytes
    for profile in ("litert", "xnnpack"):
        assert_matches(runtime(profile, content)(ids), [np.tanh(table[ids]) @ table.T])


@pytest.mark.parametrize("is_loaded", [False, True])
def test_saving_makes_no_copy_of_the_weights(tmp_path, is_loaded):
    model = jacl.trace(lambda x: dense(dense(x, 2000), 1000), ROWS[:1])
    model = jacl.load_tflite(tflite_bytes(model)) if is_loaded else model
    tracemalloc.start()
    try:
        jacl.save_tflite(model, tmp_path / "saved")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "saved").stat().st_size / 4


def test_weights_beyond_the_reach_of_a_flatbuffer_lie_behind_it(monkeypatch):
    monkeypatch.setattr(buffers, "MOST_FLATBUFFER_BYTES", 1000)
    content = tflite_bytes(jacl.trace(lambda x: dense(x, 50), ROWS[:1]))
    assert tflite.Model.GetRootAs(content).Buffers(1).Offset() > 1
    assert_matches([*LiteRT(content)(ROWS[:1]), jacl.load_tflite(content)(ROWS[:1])], [dense(ROWS[:1], 50)] * 2)


def test_tensors_with_one_name_are_told_apart():
    graph = FileGraph("main")
    for name in ("a", "a", "a_1", "a", "a_1"):
        graph.integers(name, 0)
    assert graph.distinct_names() == ["a", "a_2", "a_1", "a_3", "a_1_1"]


@pytest.mark.parametrize(
    "metadata",
    [
        jacl.Metadata(("a", "", "caf\xe9"), (127.5,), (1.0, 2.0, 4.0)),
        jacl.Metadata(labels=("more", "than", "the", "scores")),
        jacl.Metadata(std=(255.0,)),
    ],
)
def test_the_metadata_and_the_signatures_key_are_written(metadata):
    x = ROWS.reshape(-1, 1, 2, 3)[:1]
    source = network_of(jacl.trace(lambda x: jnp.tanh(x).sum((1, 2)), x)).source
    content = exported(dataclasses.replace(source, metadata=metadata, signature="classify").translate("litert"))
    model = jacl.load_tflite(content)
    assert (model.metadata, model.signatures) == (metadata, ("classify",))
    results = Interpreter(model_content=content).get_signature_runner("classify")(x=x)
    assert_matches([results["output"]], [np.tanh(x).sum((1, 2))])


@needs_data
@pytest.mark.parametrize("changes", [{}, {"mean": (1.0, 2.0, 3.0)}])
def test_the_rest_of_a_files_metadata_is_kept(changes):
    original = PATHS["mobilenet_v1_025_128_uint8"].read_bytes()
    source = open_tflite(original, None, None)
    metadata = dataclasses.replace(source.metadata, **changes)
    content = exported(dataclasses.replace(source, metadata=metadata).translate("litert"))
    assert open_tflite(content, None, None).metadata == metadata
    assert texts_of_metadata(content) == texts_of_metadata(original)
    assert texts_of_metadata(content)[0] == b"ImageClassifier"
    before, after = (zipfile.ZipFile(io.BytesIO(file)) for file in (original, content))
    assert list(map(after.read, before.namelist())) == list(map(before.read, before.namelist())) != []


def texts_of_metadata(content):
    """Return the model's name and description."""
    stored = read_file(content).metadata
    root = flatbuffers.Table(stored, int.from_bytes(stored[:4], "little"))
    return [root.String(root.Pos + root.Offset(4 + 2 * slot)) for slot in (0, 1)]


def test_no_runtime_rounds_as_acl_does(tmp_path):
    with pytest.raises(jacl.ModelError, match=r"profile 'acl', and no \.tflite runtime rounds"):
        jacl.save_tflite(jacl.load_tflite(digits.PATH, profile="acl"), tmp_path / "a")


def test_changed_leaves_are_not_saved_as_the_old_weights(tmp_path):
    model = jacl.trace(lambda x: dense(x, 2), ROWS[:1])
    jacl.save_tflite(jax.tree.map(jnp.copy, model), tmp_path / "a")
    with pytest.raises(jacl.ValidationError, match="leaves were changed"):
        jacl.save_tflite(jax.tree.map(lambda leaf: 2 * leaf, model), tmp_path / "a")
