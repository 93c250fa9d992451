"""Whatever `quantize_model` takes can be saved: state, recurrent layers, loops and branches."""

import warnings

import jax
import numpy as np
import pytest

import jacl
from jacl.saving import tflite_bytes
from tests.formats.tflite.writer.support import operators, runtime
from tests.support.tflite import BUILDERS, RandomModel
from tests.support.tiers import tiered

KEPT = ["UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF", "READ_VARIABLE", "WHILE", "IF"]
CASES = [(name, profile) for name in KEPT for profile in ("litert", "xnnpack", "tflite-micro")]


def running_sum(model):
    """Each step adds its input to a resource variable, which does not start at zero."""
    first = model.subgraph()
    handles = [writer.resource() for writer in (first, model)]
    first.operator("VAR_HANDLE", [], handles[0], container="", sharedName="sum")
    first.operator("ASSIGN_VARIABLE", [handles[0], first.constant(model.values((1, 4)))], [])
    model.operator("CALL_ONCE", [], [], initSubgraphIndex=1)
    model.operator("VAR_HANDLE", [], handles[1], container="", sharedName="sum")
    x, before = model.input((1, 4), ()), model.operator("READ_VARIABLE", [handles[1]], model.tensor((1, 4), np.float32))
    total = model.operator("ADD", [x, before], model.tensor((1, 4), np.float32), fusedActivationFunction=0)
    model.operator("ASSIGN_VARIABLE", [handles[1], total], [])
    return model.finish([x], [total]), [model.feeds[x]]


@pytest.mark.parametrize("case", tiered(CASES, 0, lambda case: case[1] == "tflite-micro"))
def test_the_file_follows_the_model_step_by_step(case):
    name, profile = case
    builder = running_sum if name == "READ_VARIABLE" else BUILDERS[name]
    content, inputs = builder(RandomModel(0, "float32", modest=True))
    with warnings.catch_warnings(action="ignore"):  # Some layers stay in float.
        options = {"profile": profile, "activations": np.int8, "float_io": True}
        model = jacl.quantize_model(jacl.load_tflite(content), [tuple(inputs)], **options)
    saved = tflite_bytes(model)
    assert name in operators(saved)
    live, loaded = runtime(profile, saved), jacl.load_tflite(saved, profile=profile)
    states = [model.initial_state(), loaded.initial_state()]
    for step in range(4):
        given = [np.roll(x, step) for x in inputs]
        expected = live(*given)
        for position, ours in enumerate([model, loaded]):
            states[position], outputs = ours.step(states[position], *given)
            for actual, wanted in zip(jax.tree.leaves(outputs), expected, strict=True):
                np.testing.assert_allclose(actual, wanted, atol=1e-4, rtol=1e-5)
