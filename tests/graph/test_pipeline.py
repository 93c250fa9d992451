import jax
import numpy as np
import pytest

import jacl
from jacl.graph import pipeline
from jacl.models.model import network_of
from tests.support import digits
from tests.support.arrays import assert_same

IMAGES, SCORES = digits.IMAGES[:3], digits.SCORES[:3]


@pytest.fixture
def specialized(monkeypatch):
    """Install a pass that changes nothing, and return the `(graph, target)` pairs that it sees."""
    seen = []

    def record(graph, target, samples):
        seen.append((graph, target))
        return graph

    monkeypatch.setattr(pipeline, "TARGET_PASSES", (record,))
    return seen


@pytest.mark.parametrize("is_argument", [False, True])
def test_a_pass_for_the_target_sees_the_prepared_graph(specialized, is_argument):
    model = jacl.load_tflite(digits.PATH)
    assert_same(jax.jit(lambda model: model(IMAGES))(model) if is_argument else model(IMAGES), SCORES)
    graph, target = specialized[-1]
    assert target.platform is not None
    assert isinstance(graph.constants[graph.nodes[0].operands[1].id], jacl.PreparedWeights)
    assert {isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(graph.constants)} == {is_argument}


def test_intermediates_and_compare_use_the_unfused_graph(specialized):
    model = jacl.load_tflite(digits.PATH)
    assert_same(model.intermediates(IMAGES)["scores"], SCORES)
    assert jacl.compare(model, "litert", IMAGES[:1]).equal
    assert specialized == []


def test_the_raw_graph_holds_views_of_the_file():
    content = digits.PATH.read_bytes()
    constants = network_of(jacl.load_tflite(content)).graph.constants.values()
    assert len(constants) > 10
    assert all(np.shares_memory(array, np.frombuffer(content, np.uint8)) for array in constants)
