"""Comparisons with live runtimes, with other profiles, and with dumps in which faults are planted."""

import functools
import json

import numpy as np
import pytest

import jacl
from jacl.formats.tflite.reader import read_graph
from tests.analysis.support import chain, litert_dump, one_by_one, output_dump, padded_convolution
from tests.support import digits
from tests.support.tflite import BUILDERS, RandomModel
from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter

CONTENT, IMAGES = digits.PATH.read_bytes(), digits.IMAGES[:8]
X = np.int32([[1, 2, 3, 4], [5, 6, 7, 8]])


@pytest.fixture(scope="module")
def model():
    return jacl.load_tflite(CONTENT)


@pytest.fixture(scope="module")
def reference():
    return output_dump(LiteRT, CONTENT, one_by_one(IMAGES))


@pytest.fixture(scope="module")
def xnnpack():
    return output_dump(functools.partial(LiteRT, xnnpack=True), CONTENT, one_by_one(IMAGES))


def differing(comparison):
    return [row.tensor for row in comparison.differences if row.differing]


def test_all_of_literts_tensors_are_equal_and_give_the_inputs(model):
    comparison = jacl.compare(model, litert_dump(CONTENT, one_by_one(IMAGES)))
    assert comparison.equal
    assert (comparison.samples, comparison.first, comparison.tolerance, comparison.unrecorded) == (8, None, None, ())
    assert [row.layer for row in comparison.differences] == list(range(10))
    assert comparison.best_profiles == ("litert",)


def test_two_profiles_differ_as_their_runtimes_do(model, reference, xnnpack):
    comparison = jacl.compare(model, "XNNPACK", IMAGES)
    assert [row.tensor for row in comparison.differences] == list(reference)
    for row in comparison.differences:
        distances = np.abs(reference[row.tensor].astype(int) - xnnpack[row.tensor])
        assert (row.size, row.differing, row.largest) == (distances.size, np.count_nonzero(distances), distances.max())
    assert (comparison.first.layer, comparison.first.operator, comparison.best_profiles) == (0, "CONV_2D", ())


def test_isolating_against_a_profile_equals_isolating_against_its_runtime(model, xnnpack):
    against_profile, against_dump = (
        jacl.compare(model, other, IMAGES, isolated=True) for other in ("xnnpack", xnnpack)
    )
    assert against_profile.differences == against_dump.differences
    assert max(row.largest for row in against_dump.differences) == 1


# XNNPACK rounds int8 layers alike on x86-64 and on Arm. Only the softmax, which follows the logits, tells them apart.
@pytest.mark.parametrize(("kept", "best"), [(None, ("xnnpack",)), (("layer3", "logits"), ("xnnpack", "xnnpack-arm"))])
def test_a_dump_from_xnnpack_is_recognized(model, xnnpack, kept, best):
    comparison = jacl.compare(model, {name: xnnpack[name] for name in kept or xnnpack}, IMAGES)
    assert not comparison.equal
    assert comparison.best_profiles == best
    assert list(comparison.fits[: len(best)]) == [(name, 0, 0) for name in best]


def test_isolation_tells_two_faulty_layers_from_those_that_inherit(model):
    faulty, graph = bytearray(CONTENT), read_graph(CONTENT)
    for weights in (graph.layers[at].inputs[1] for at in (2, 6)):
        faulty[CONTENT.index(graph.tensors[weights].data.tobytes()) + 5] ^= 0x40
    dump = output_dump(LiteRT, bytes(faulty), one_by_one(IMAGES))
    assert differing(jacl.compare(model, dump, IMAGES))[:5] == ["layer2", "layer3", "layer4", "layer5", "layer6"]
    isolated = jacl.compare(model, dump, IMAGES, isolated=True)
    assert differing(isolated) == ["layer2", "layer6"]
    assert isolated.fits[0][:2] == ("litert", 2)
    # On these samples, two profiles round alike.
    assert "No profile explains the whole dump. Closest: litert, tflite-micro." in str(isolated)


def test_one_wrong_value_is_located(model, reference):
    dump = {name: values.copy() for name, values in reference.items()}
    right = int(dump["layer4"][5, 1, 2, 30])
    dump["layer4"][5, 1, 2, 30] = 127
    comparison = jacl.compare(model, dump, IMAGES)
    assert differing(comparison) == ["layer4"]
    row = comparison.first
    assert (row.differing, row.share, row.largest) == (1, 1 / (8 * 4 * 4 * 64), 127 - right)
    assert (row.position, row.values) == ((5, 0, 1, 2, 30), (right, 127))


def test_a_fault_in_padding_is_not_blamed_on_the_convolution_that_absorbs_it():
    x = np.ones((1, 2, 2, 1), np.int8)
    dump = {"padded": np.ones((1, 4, 4, 1), np.int8), "y": np.full((1, 2, 2, 1), 9, np.int8)}
    model = jacl.load_tflite(padded_convolution())
    assert differing(jacl.compare(model, dump, x)) == ["padded", "y"]
    assert differing(jacl.compare(model, dump, x, isolated=True)) == ["padded"]


@pytest.mark.parametrize(("dump", "suspects"), [({"c": X}, (0, 1)), ({"a": -X, "c": X}, (1,)), ({"b": X, "c": X}, ())])
def test_a_partial_dump_names_the_layers_that_may_be_the_cause(dump, suspects):
    first = jacl.compare(jacl.load_tflite(chain()), dump, X).first
    assert (first.layer, first.unrecorded) == (2, suspects)


def test_replacing_a_reshape_that_changes_nothing_leaves_its_input_alone():
    writer = ModelWriter()
    x, same, negated = (writer.tensor((1, 4), np.int32, name=name) for name in ("x", "same", "negated"))
    writer.operator("RESHAPE", [x], same, newShape=[1, 4])
    writer.operator("NEG", [x], negated)
    model = jacl.load_tflite(writer.finish([x], [same, negated]))
    assert differing(jacl.compare(model, {"same": X + 1, "negated": -X}, X, isolated=True)) == ["same"]


def test_a_different_input_is_reported_before_any_layer():
    model, dump = jacl.load_tflite(chain()), {"x": X + 1, "c": -X - 1}
    assert differing(jacl.compare(model, dump, X)) == ["x", "c"]
    isolated = jacl.compare(model, dump, X, isolated=True)
    assert (differing(isolated), isolated.first.layer, isolated.first.operator) == (["x"], None, "input")


def test_a_shared_input_and_a_layer_with_two_results():
    writer = ModelWriter()
    x, shared, total = (writer.tensor(shape, np.int32) for shape in ((1, 4), (4,), (1, 4)))
    writer.operator("ADD", [x, shared], total, fusedActivationFunction=0)
    halves = [writer.tensor((1, 2), np.int32, name=name) for name in ("left", "right")]
    writer.operator("SPLIT", [writer.constant(np.int32([1])), total], halves, numSplits=2)
    content = writer.finish([x, shared], halves)
    model, dump = jacl.load_tflite(content), litert_dump(content, [[row[None], X[0]] for row in X])
    dump[shared] = X[0]
    assert jacl.compare(model, dump).equal
    assert jacl.compare(model, model.intermediates(X, X[0]), X, X[0]).equal
    dump[halves[1]][1] += 3
    rows = jacl.compare(model, dump, X, X[0]).differences
    assert [(row.layer, row.differing) for row in rows] == [(0, 0), (1, 0), (1, 2)]


@pytest.mark.parametrize("operator", ["READ_VARIABLE", "SVDF"])
def test_a_stream_carries_state(operator):
    writer = RandomModel(0, "int8")
    content, (x,) = BUILDERS[operator](writer)
    steps = [[writer.values(x.shape)] for _ in range(3)]
    model, streamed = jacl.load_tflite(content), litert_dump(content, steps, stream=True)
    assert jacl.compare(model, litert_dump(content, steps)).equal
    assert jacl.compare(model, streamed, stream=True).equal
    assert jacl.compare(model, streamed, stream=True, isolated=True).equal
    assert jacl.compare(model, streamed).first.position[0] > 0


def test_floats_are_equal_within_the_stated_tolerance():
    model, x = jacl.load_tflite(chain(dtype=np.float32)), np.float32([[1000, 1, np.nan, np.inf]])
    near = {"a": -x + np.float32([0, 0.0625, 0, 0])}
    comparison = jacl.compare(model, near, x)
    assert (comparison.equal, comparison.differences[0].largest) == (True, 0.0625)
    assert "within 0.0001 of" in str(comparison)
    assert jacl.compare(model, near, x, tolerance=6e-5).first.differing == 1
    broken = jacl.compare(model, {"a": np.float32([[-1000, np.nan, np.nan, np.inf]])}, x)
    first = json.loads(json.dumps(broken.to_dict(), allow_nan=False))["first"]
    assert (first["differing"], first["largest"], first["values"]) == (2, "inf", [-1.0, "nan"])


def test_the_distance_between_extreme_integers_does_not_wrap():
    x = np.full((1, 4), 2**31 - 1, np.int32)
    assert jacl.compare(jacl.load_tflite(chain()), {"a": x}, x).first.largest == 2**32 - 2
