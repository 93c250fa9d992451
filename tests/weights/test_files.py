"""Weights in safetensors files."""

import json
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

import jacl
from tests.weights.support import assert_close, normal, weights

# Version 1 of the format, by its description in the manual: int4 values -8 to 7, two scales a row, and two columns.
VALUES = (np.arange(16 * 35).reshape(16, 35) % 16 - 8).astype(np.int8)
SCALES, COLUMNS = normal(16, 2, dtype=jnp.bfloat16), np.arange(200, 235, dtype=np.uint8)
OFFSETS = np.arange(35, dtype=np.float32) / 4
AXES = [[["depth", 35]], [["outputs", 16]]]
ENTRY = {"kind": "quantized", "axes": AXES, "dtype": "float32", "bits": 4, "block": 32}
ENTRY["parts"] = ["values", "scales", "column_scales", "column_offsets"]


class Pair(NamedTuple):
    first: object
    second: object


def write(path, version=1, entry=ENTRY, scales=SCALES):
    nibbles = np.pad(VALUES, [(0, 0), (0, 1)]).astype(np.int32) % 16
    tensors = {"w.values": (nibbles[:, ::2] + 16 * nibbles[:, 1::2]).astype(np.uint8), "w.scales": scales}
    header = {"version": version, "leaves": {"w": entry}, "tree": {"dict": [["w", "w"]]}}
    save_file(
        tensors | {"w.column_scales": COLUMNS, "w.column_offsets": OFFSETS}, path, {"jacl.weights": json.dumps(header)}
    )
    return path


def test_version_1_is_read_and_written_as_the_manual_describes(tmp_path):
    loaded = jacl.load_weights(write(tmp_path / "file"))
    expected = VALUES * SCALES.astype(np.float32).repeat(32, 1)[:, :35] * COLUMNS / np.float32(256) + OFFSETS
    np.testing.assert_array_equal(loaded["w"].dequantize(), expected.T)
    jacl.save_weights(loaded, tmp_path / "again")
    assert_close(load_file(tmp_path / "again"), load_file(tmp_path / "file"), 0)
    with safetensors.safe_open(tmp_path / "again", "numpy") as file:
        assert json.loads(file.metadata()["jacl.weights"])["leaves"] == {"w": ENTRY}


@pytest.fixture(scope="module")
def params():
    others = {1: weights(4, 6).T, 2: None, 3: 2.5, 4: np.arange(3), 5: normal(2, dtype=jnp.bfloat16), 6: np.float32(1)}
    return {"layers": [(weights(2, 101, 3, 23),), weights(64, 101)], "others": others}


@pytest.fixture(scope="module")
def tree(params):
    def function(params, x):
        return jnp.tensordot(x, params["layers"][0][0][1], 1), params["layers"][1] @ x

    return jacl.quantize_weights(function, params, normal(101), overrides={"layers/0": jnp.int4})


def test_a_tree_comes_back_whole(tree, tmp_path):
    jacl.save_weights(tree, tmp_path / "file")
    loaded = jacl.load_weights(str(tmp_path / "file"))
    assert jax.tree.structure(loaded) == jax.tree.structure(tree)
    for ours, original in zip(jax.tree.leaves(loaded), jax.tree.leaves(tree), strict=True):
        np.testing.assert_array_equal(ours, original, strict=True)


def test_like_gives_other_containers_and_what_no_file_holds(tree, params, tmp_path):
    key = jax.random.key(3)
    jacl.save_weights(Pair(tree["layers"], Pair(abs, key)), tmp_path / "file")
    assert list(jacl.load_weights(tmp_path / "file")) == ["first", "second"]
    loaded = jacl.load_weights(tmp_path / "file", Pair(jax.eval_shape(lambda: params["layers"]), Pair(abs, key)))
    assert_close(loaded.first, tree["layers"], 0)
    assert loaded.second == (abs, key)
    with pytest.raises(jacl.ValidationError, match="like lacks the leaf 'second/first'"):
        jacl.load_weights(tmp_path / "file", Pair(params["layers"], None))
    with pytest.raises(jacl.ValidationError, match=r"'first/1' in like is \(101, 64\), but the file has \(64, 101\)"):
        jacl.load_weights(tmp_path / "file", Pair([params["layers"][0], weights(101, 64)], Pair(abs, key)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: write(path, version=2), "a later jacl wrote"),
        (lambda path: write(path, entry=ENTRY | {"bits": 3}), "damaged"),
        (lambda path: write(path, entry=ENTRY | {"block": 20}), "damaged"),
        (lambda path: write(path, entry=ENTRY | {"dtype": "int8"}), "damaged"),
        (lambda path: write(path, entry={"kind": "array"}), "damaged"),
        (lambda path: write(path, entry={"kind": "other"}), "damaged"),
        (lambda path: write(path, scales=SCALES[:8]), "damaged"),
        (lambda path: path.write_bytes(write(path).read_bytes()[:-1]), "damaged"),
        (Path.touch, "no safetensors file"),
        (lambda path: save_file({"w": SCALES}, path), "was not written by save_weights"),
    ],
)
def test_a_bad_file_is_refused(spoil, message, tmp_path):
    spoil(tmp_path / "file")
    with pytest.raises(jacl.ModelError, match=message):
        jacl.load_weights(tmp_path / "file")


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"a/b": SCALES, "a": {"b": SCALES}}, "the name of two leaves is 'a/b'"),
        ([jax.ShapeDtypeStruct((), np.float32)], "abstract"),
        ([np.array(["text"])], "safetensors cannot hold"),
    ],
)
def test_a_refused_tree_leaves_the_old_file(tree, message, tmp_path):
    before = write(tmp_path / "file").read_bytes()
    with pytest.raises(jacl.ValidationError, match=message):
        jacl.save_weights(tree, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == before
