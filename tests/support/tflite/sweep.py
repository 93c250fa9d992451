"""Judges jacl's promise on a file: the runtime's bytes, a warning or a refusal, and never a silent difference."""

import dataclasses

import jax
import numpy as np

import jacl
from jacl.formats.tflite.opening import read_tflite
from jacl.formats.tflite.translators import TRANSLATORS
from jacl.graph.control_flow import require_success, with_status
from jacl.graph.guards import requirements_in
from jacl.graph.interpreter import run_graph
from jacl.graph.passes.fold_constants import fold_constants
from tests.support.tflite import BUILDERS, RandomModel
from tests.support.tflite.graphs import random_graph
from tests.support.tflite.runtimes import assert_matches
from tests.support.tflite.variations import vary
from tools.litert import with_output_shapes

FAULTS = ("differs in silence", "is silent although the runtime fails", "crashes")
NEEDLESS = ("warns, and is equal", "raises although the runtime does not")
SHAPES_FOR_EACH_OPERATOR = 3  # Seeds share few shapes, and so few compiled programs.
# MediaPipe adds its operators to LiteRT itself. XNNPACK fails on a DENSIFY that no layer reads, and on a resource
# variable whose nodes disagree on its quantization. jacl looks at one node at a time, and does not warn of those.
_LEFT_OUT = {"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "DENSIFY"}
_LEFT_OUT |= {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"}


@dataclasses.dataclass
class Case:
    label: str
    content: bytes
    inputs: list


def varied_operator(seed, name, kind):
    """Return a one-operator model with one or two of its fields changed."""
    random = np.random.default_rng([seed, *(name + kind).encode()])
    writer = RandomModel([seed % SHAPES_FOR_EACH_OPERATOR, *(name + kind).encode()], kind, modest=seed % 2 == 0)
    content, inputs = BUILDERS[name](writer)
    content, inputs, changes = vary(with_shapes(content), inputs, random, count=random.integers(1, 3))
    return Case(" ".join([name, kind, *changes]), content, inputs)


def varied_graph(seed, kind):
    """Return a graph of several operators, in half of which a field is changed."""
    content, inputs, names = random_graph(RandomModel(seed, kind))
    content, inputs, changes = vary(content, inputs, np.random.default_rng(seed), count=seed % 2)
    return Case(" ".join([*names, kind, *changes]), content, inputs)


def operator_cases():
    return [(name, kind) for name, each in TRANSLATORS.items() if name not in _LEFT_OUT for kind in each.kinds]


def with_shapes(content):
    outputs = read_tflite(content).translate("litert").graph.outputs
    return with_output_shapes(content, [value.spec.shape for value in outputs])


def verdict(case, profile, expected, whole_model=False):
    """Return what jacl does with a file, given the runtime's outputs or its complaint, and any details.

    The graph runs operator by operator, which reuses compiled programs, unless `whole_model` asks for a `Model`.
    """
    try:
        network = read_tflite(case.content).translate(profile)
        network.require_supported()
    except jacl.ModelError as error:
        return "refuses", str(error)
    if isinstance(expected, str) and network.departures:
        return "warns", ""
    try:
        outputs = _outputs(case, network, whole_model)
        if isinstance(expected, str):
            return FAULTS[1], expected
        assert_matches(outputs, expected)
    except jacl.ModelError as error:
        return "raises too" if isinstance(expected, str) else NEEDLESS[1], str(error)
    except jacl.ValidationError as error:  # A shape that is an input must be the declared one.
        return "refuses", str(error)
    except AssertionError as error:
        return ("warns", "") if network.departures else (FAULTS[0], str(error))
    return (NEEDLESS[0], next(iter(network.departures))) if network.departures else ("is equal", "")


def _outputs(case, network, whole_model):
    if whole_model or network.graph.states:
        model = jacl.load_tflite(case.content, profile=network.profile)
        return jax.tree.leaves(model.step(model.initial_state(), *case.inputs)[1])
    inputs = [x.astype(value.spec.dtype) for x, value in zip(case.inputs, network.graph.inputs, strict=True)]
    graph = with_status(fold_constants(network.graph))
    *outputs, status = map(np.asarray, run_graph(graph, inputs, lambda value, result: result))
    require_success(status, requirements_in(graph))
    return outputs
