"""Each operator that a loaded or a traced graph can hold is written so that the live runtimes compute it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core.operator import REGISTRY
from jacl.formats.tflite.reader import read_graph
from jacl.formats.tflite.translators import TRANSLATORS
from jacl.loading import open_tflite
from jacl.saving import tflite_bytes
from tests.formats.tflite.writer.support import exported, operators, runtime
from tests.support.examples import EXAMPLES, Key, build
from tests.support.examples.case import leaves
from tests.support.networks import samples
from tests.support.tflite import BUILDERS, RandomModel
from tests.support.tflite.narrow import blockwise_constant
from tests.support.tflite.runtimes import assert_matches, compared_in
from tests.support.tiers import tiered
from tools.litert import with_output_shapes

LOADED = [
    (name, kind, profile)
    for name, translator in TRANSLATORS.items()
    for kind in translator.kinds
    for profile in compared_in(name, kind)
]


def assert_written_alike(content, inputs, profile):
    """The live runtime gives the same for a file, and for the one that is written from its graph."""
    network = open_tflite(content, None, None).translate(profile)
    written = exported(network)
    if profile != "litert":
        content = with_output_shapes(content, [value.spec.shape for value in network.graph.outputs])
    before, after = runtime(profile, content), runtime(profile, written)
    for step in range(4 if network.graph.states else 1):
        given = [np.roll(x, step) for x in inputs]
        narrowed = [x.astype(value.spec.dtype) for x, value in zip(given, network.graph.inputs, strict=True)]
        assert_matches(after(*narrowed), before(*given))
    assert not open_tflite(written, None, None).translate(profile).problems
    return written


@pytest.mark.parametrize("case", tiered(LOADED, 12, lambda case: "LSTM" in case[0] or case[0] in ("WHILE", "IF")))
def test_what_the_loader_makes(case):
    name, kind, profile = case
    writer = RandomModel([1, *(name + kind).encode()], kind, modest=profile == "tflite-micro")
    assert_written_alike(*BUILDERS[name](writer), profile)


def traced(case, profile="litert"):
    """Return the model of an example, whose input is the first array, and that input."""
    first, *others = case.arrays

    def function(x):
        x = jax.tree.map(lambda array: array[0], x)
        return case((x, *first[1:]) if isinstance(first, tuple | list) else x, *others)

    x = jax.tree.map(lambda array: np.asarray(array)[None], leaves(first)[0])
    return jacl.trace(function, x, profile=profile), jax.tree.leaves(x)[0]


SPELLED_OUT = {
    "float32": "argmin atan2 bounding_box_transform crop dilate fill fuse_batch_norm gather gather_nd insert_zeros "
    "local_response_norm lstm max_unpool2d pad pool3d resize rnn svdf dynamic_slice dynamic_update_slice scatter_nd",
    "qint8": "activation argmax dilate lstm negative pad sin svdf vector_to_tensor dynamic_slice scatter_nd",
    "int32": "add subtract multiply bitwise_and bitwise_or bitwise_not shift_left cast",
    "uint8": "add subtract cast bitwise_or maximum",
    "bool": "pad stack scatter_nd",
}
SCALED_PRODUCTS = [("multiply", 1), ("multiply", 3), ("multiply", 4)]
TRACED = [
    Key(name, kind, variant)
    for kind, names in SPELLED_OUT.items()
    for name in names.split()
    for variant in range(min(EXAMPLES[name].variants, 5))
    if kind in REGISTRY[name]._types and (name, variant) not in SCALED_PRODUCTS
]


@pytest.mark.parametrize("key", tiered(TRACED, 12))
def test_operators_that_tflite_has_in_another_form(key):
    model, x = traced(build(key))
    assert_matches(runtime("litert", tflite_bytes(model))(x), jax.tree.map(np.asarray, jax.tree.leaves(model(x))))


@pytest.mark.parametrize("profile", ["litert", "xnnpack", "tflite-micro"])
def test_an_lstm_whose_state_is_an_argument_and_a_result(profile):
    gates = [jacl.LstmGate(samples(4, 3, seed=seed), samples(4, 4, seed=seed)) for seed in range(4)]

    def function(x, hidden, cell):
        return jacl.lstm(jnp.tanh(x), jacl.LstmWeights(*gates), jacl.LstmState(jnp.tanh(hidden), cell))

    inputs = samples(1, 5, 3), samples(1, 4), samples(1, 4, seed=2)
    live = runtime(profile, tflite_bytes(jacl.trace(function, *inputs, profile=profile)))
    for _ in range(2):
        assert_matches(live(*inputs), jax.tree.map(np.asarray, jax.tree.leaves(function(*inputs))))


@pytest.mark.parametrize("start", [-3, 1, 9])
@pytest.mark.parametrize("profile", ["xnnpack", "tflite-micro"])
def test_computed_starts_are_clamped(profile, start):
    def function(x, starts):
        part = jacl.dynamic_slice(x, starts[0], config=jacl.DynamicSliceConfig(sizes=(1, 2)))
        return jacl.dynamic_update_slice(x, -part, starts[0])

    x, starts = samples(1, 5), np.int32([[0, start]])
    expected, first = x.copy(), np.clip(start, 0, 3)
    expected[:, first : first + 2] *= -1
    content = tflite_bytes(jacl.trace(function, x, starts, profile=profile))
    assert_matches(runtime(profile, content)(x, starts), [expected])


def test_tflite_micro_tiles_by_joining():
    x = samples(1, 2, 3)
    model = jacl.trace(lambda x: jacl.tile(x, config=jacl.TileConfig(repeats=(1, 23, 2))), x, profile="tflite-micro")
    assert_matches(runtime("tflite-micro", tflite_bytes(model))(x), [np.tile(x, (1, 23, 2))])


def test_tflite_micro_gets_the_padding_of_space_to_batch_as_a_layer_of_its_own():
    x = jacl.QuantizedArray(np.ones((1, 3, 3, 1), np.int8), jacl.Quantization(0.5, -8))
    config = jacl.space_to_batch.config_type(block=2, padding=((1, 0), (1, 0)))

    def padded(x):
        return jacl.batch_to_space(jacl.space_to_batch(x, config=config), config=type(config)(block=2))

    content = tflite_bytes(jacl.trace(padded, x, profile="tflite-micro"))
    expected = np.pad(x.values, [(0, 0), (1, 0), (1, 0), (0, 0)], constant_values=-8)
    assert_matches(runtime("tflite-micro", content)(x.values), [expected])


def test_a_layer_that_the_runtime_cannot_compute_is_refused():
    x = jacl.QuantizedArray(np.ones((1, 3), np.uint8), jacl.Quantization(0.5, 8))
    with pytest.raises(jacl.ModelError, match="kernel"):
        tflite_bytes(jacl.trace(lambda x: jacl.add(x, x), x, profile="tflite-micro"))


@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
@pytest.mark.parametrize("dtype", [jnp.int8, jnp.int4])
def test_dynamic_range_weights_keep_their_width(dtype, profile):
    stored, x = np.random.default_rng(0).integers(-7, 8, (64, 128)).astype(dtype), samples(1, 3, 128)
    w = jacl.QuantizedArray(stored, jacl.Quantization(np.linspace(0.01, 0.02, 64), 0, 0))
    config = jacl.FullyConnectedConfig(asymmetric_inputs=True, profile=profile)
    model = jacl.trace(lambda x: jacl.fully_connected(x, w, config=config), x, profile=profile)
    content = tflite_bytes(model)
    assert np.dtype(dtype).name in [tensor.dtype for tensor in read_graph(content).tensors]
    assert_matches(runtime(profile, content)(x), [np.asarray(model(x))])


@pytest.mark.parametrize("size", [16, 32])
def test_a_blockwise_layer(size):
    model = RandomModel(size, "float32")
    inputs = [model.input((1, 3, 64), ()), blockwise_constant(model, (6, 64), size), model.constant(model.values(6))]
    content, feeds = model.done("FULLY_CONNECTED", inputs, model.output(()), keepNumDims=True)
    written = assert_written_alike(content, feeds, "xnnpack")
    assert [tensor.dtype for tensor in read_graph(written).tensors if tensor.blocks] == ["int4"]


@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
def test_a_table_of_4_bits_takes_half_a_byte_for_each_value(profile):
    model = RandomModel(0, "float32")
    inputs = [model.feed(np.int32([3, 0, 3, 699])), blockwise_constant(model, (700, 96), 32)]
    written = assert_written_alike(*model.done("EMBEDDING_LOOKUP", inputs, model.output(())), profile)
    assert len(written) < 0.7 * 700 * 96


def test_weights_that_are_dequantized_at_run_time_stay_small():
    model = RandomModel(0, "float32")
    w = model.constant(model.random.integers(-128, 128, (5, 8), np.int8), model.random.uniform(0.001, 0.01, 5))
    inputs = [model.input((1, 8), ()), model.operator("DEQUANTIZE", [w], model.tensor((5, 8), np.float32)), -1]
    written = assert_written_alike(*model.done("FULLY_CONNECTED", inputs, model.output(()), keepNumDims=True), "litert")
    assert operators(written) == ["DEQUANTIZE", "FULLY_CONNECTED"]
