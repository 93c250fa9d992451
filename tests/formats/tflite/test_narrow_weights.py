"""Weights of 4 and 2 bits, against live LiteRT."""

import os
import pickle
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from tests.support.tflite import BUILDERS, RandomModel
from tests.support.tflite.narrow import NarrowModel, blockwise_constant
from tests.support.tflite.runtimes import assert_matches, run_in
from tests.support.tiers import tiered

SEEDS = int(os.environ.get("JACL_SEEDS", "4"))
LAYERS = [
    *(("FULLY_CONNECTED", kind, bits) for kind in ("int8", "int16", "dynamic") for bits in (4, 2)),
    *(("CONV_2D", kind, 4) for kind in ("int8", "int16", "dynamic")),
    ("DEPTHWISE_CONV_2D", "int8", 4),
    *(("EMBEDDING_LOOKUP", "dynamic", bits) for bits in (4, 2)),
]


def check(content, inputs, profile, runtime=None):
    model = jacl.load_tflite(content, profile=profile)
    assert_matches([model(*inputs)], *run_in(runtime or profile, content, [inputs], model))


@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
@pytest.mark.parametrize("case", tiered(LAYERS, 4, lambda case: case == ("FULLY_CONNECTED", "int8", 4)))
def test_a_layer(case, profile):
    name, kind, bits = case
    for seed in range(SEEDS):
        check(*BUILDERS[name](NarrowModel(seed, kind, bits)), profile)


@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
@pytest.mark.parametrize("depth", [7, 32])
def test_a_weight_only_layer(depth, profile):
    model = NarrowModel(depth, "float32")
    w = model.constant(model.random.integers(-128, 128, (5, depth), np.int8), model.random.uniform(0.001, 0.01, 5))
    real = model.operator("DEQUANTIZE", [w], model.tensor((5, depth), np.float32))
    inputs = [model.input((1, depth), ()), real, -1]
    check(*model.done("FULLY_CONNECTED", inputs, model.output(()), keepNumDims=True), profile)


@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
@pytest.mark.parametrize("size", [16, 32, 64])
def test_a_blockwise_layer_follows_the_default_kernels(size, profile):
    model = RandomModel(size, "float32")
    outputs, depth = model.between(4, 9), size * model.between(2, 3)
    inputs = [model.input((1, 3, depth), ()), blockwise_constant(model, (outputs, depth), size)]
    inputs.append(model.constant(model.values(outputs)) if model.chance() else -1)
    options = {"keepNumDims": model.chance(), **model.fused()}
    check(*model.done("FULLY_CONNECTED", inputs, model.output(()), **options), profile, runtime="xnnpack")


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.int2])
def test_a_blockwise_table(dtype):
    model = RandomModel(0, "float32")
    inputs = [model.feed(np.int32([3, 0, 3, 6])), blockwise_constant(model, (7, 96), 32, dtype)]
    check(*model.done("EMBEDDING_LOOKUP", inputs, model.output(())), "litert")


def test_blocks_that_do_not_fill_a_row_are_refused():
    model = RandomModel(0, "float32")
    inputs = [model.input((1, 40), ()), blockwise_constant(model, (4, 40), 32), -1]
    with pytest.raises(jacl.ModelError, match="4 blocks of 32 do not fill the rows of its weights of shape"):
        jacl.load_tflite(model.done("FULLY_CONNECTED", inputs, model.output(()), keepNumDims=True)[0])


def lookup_and_product(rows):
    """Return a file whose two blockwise matrices have 1,024 columns, and its input."""
    model = NarrowModel(0, "float32")
    looked_up = model.tensor((2, 1024), np.float32)
    ids = model.feed(np.int32([3, 0]))
    model.operator("EMBEDDING_LOOKUP", [ids, blockwise_constant(model, (8, 1024), 32)], looked_up)
    inputs = [looked_up, blockwise_constant(model, (rows, 1024), 32), -1]
    return model.done("FULLY_CONNECTED", inputs, model.output(()))


def test_a_model_keeps_its_blockwise_weights_only_in_packed_forms():
    content, inputs = lookup_and_product(4096)
    jacl.load_tflite(content, profile="xnnpack")  # This fills the caches.
    tracemalloc.start()
    model = jacl.load_tflite(content, profile="xnnpack")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 0.75 * 4096 * 1024
    assert_matches([model(*inputs)], *run_in("xnnpack", content, [inputs], model))


def test_blockwise_weights_are_unpacked_for_all_that_reads_the_graph():
    content, inputs = lookup_and_product(16)
    model = jacl.load_tflite(content, profile="xnnpack")
    (expected,) = run_in("xnnpack", content, [inputs], model)
    assert_matches([pickle.loads(pickle.dumps(model))(*inputs)], expected)
    traced = jacl.trace(lambda x: model(x[0])[None], inputs[0][None])
    assert_matches([traced(inputs[0][None])[0]], expected)
    assert jacl.compare(model, "xnnpack", *inputs).first is None
