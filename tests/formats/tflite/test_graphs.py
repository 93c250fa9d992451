"""Models of several operators: folded shapes, batches, int64, half floats and state."""

import jax
import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.tflite import BUILDERS, RandomModel
from tests.support.tflite.runtimes import assert_matches, run_in
from tests.support.tiers import tiered
from tools.litert import LiteRT


def each_sample(content, *inputs):
    """Return LiteRT's outputs for each sample in turn, as a batch."""
    outputs = [LiteRT(content)(*(x[None] for x in sample)) for sample in zip(*inputs, strict=True)]
    return [np.concatenate(parts) if len(parts[0]) == 1 else np.stack(parts) for parts in zip(*outputs, strict=True)]


def test_shape_arithmetic_is_folded_and_a_batch_equals_a_loop():
    """The batch size of 1 reaches a reshape through SHAPE, and a gather as a constant index."""
    writer = RandomModel(0, np.float32)
    x, add = writer.input((1, 4, 6), ()), writer.operator
    shape = add("SHAPE", [x], writer.output((), np.int64), outType=4)
    doubled = add(
        "MUL",
        [add("CAST", [shape], writer.output((), np.int32)), writer.integers([1, 2, 1])],
        writer.output((), np.int32),
    )
    target = add("FLOOR_DIV", [doubled, writer.integers([1, 1, 2])], writer.output((), np.int32))
    rows = add("RESHAPE", [x, target], writer.output(()))
    best = add("ARG_MAX", [rows, writer.integers(1)], writer.output((), np.int64), outputType=4)
    first = add("GATHER", [rows, writer.integers(0)], writer.output(()), axis=0)
    picked = add("GATHER", [first, best], writer.output(()), axis=0)
    content, images = writer.finish([x], [picked, best, first]), writer.values((5, 4, 6))
    model = jacl.load_tflite(content)
    assert_matches(model(images), each_sample(content, images))
    assert "multiply" not in jax.jit(model).lower(images[:1]).as_text()


def test_int64_is_int32_unless_x64_is_on():
    writer = RandomModel(0, np.int64)
    x = writer.feed(np.int64([[3, 4]]))
    content, (small,) = writer.done("MUL", [x, writer.constant(np.int64([2, 5]))], writer.output(()))
    model, large = jacl.load_tflite(content), small << 40
    assert_same(model(small), np.int32([[6, 20]]))
    with pytest.raises(jacl.ValidationError, match="beyond int32"):
        model(large)
    with jax.enable_x64(True):
        assert_same(jacl.load_tflite(content)(large), LiteRT(content)(large)[0])


def test_half_float_weights_are_widened_at_load():
    writer = RandomModel(0, np.float32)
    x, halves = writer.input((1, 9), ()), writer.constant(writer.values((5, 9)).astype(np.float16))
    w = writer.operator("DEQUANTIZE", [halves], writer.tensor((5, 9), np.float32))
    content, inputs = writer.done("FULLY_CONNECTED", [x, w, -1], writer.output(()), keepNumDims=False)
    model = jacl.load_tflite(content)
    assert_matches([model(*inputs)], LiteRT(content)(*inputs))
    assert [leaf.dtype for leaf in jax.tree.leaves(model)] == [np.float32] * len(jax.tree.leaves(model))


def test_a_model_loads_while_a_function_is_traced():
    content, inputs = BUILDERS["RANGE"](RandomModel(0, np.int32))
    assert_same(jax.jit(lambda: jacl.load_tflite(content)(*inputs))(), LiteRT(content)(*inputs)[0])


STREAMS = [(name, kind, "litert") for name in ("UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF") for kind in ("int8", "float32")]
STREAMS += [(name, "int8", "tflite-micro") for name in ("UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF")] + [
    ("CALL_ONCE", "int8", "litert")
]


@pytest.mark.parametrize("seed", tiered(range(4), 0, lambda seed: seed == 0))
@pytest.mark.parametrize(("name", "kind", "profile"), STREAMS)
def test_a_scan_equals_the_live_runtime_for_200_steps(name, kind, profile, seed):
    writer = RandomModel(seed, kind, modest=profile == "tflite-micro")
    content, (first,) = BUILDERS[name](writer)
    model, frames = jacl.load_tflite(content, profile=profile), writer.values((200, *first.shape))
    outputs = jax.lax.scan(model.step, model.initial_state(), frames)[1]
    assert_matches([outputs], [np.stack([y for (y,) in run_in(profile, content, frames[:, None], model)])])


def test_a_bad_state():
    content, (x,) = BUILDERS["SVDF"](RandomModel(0, np.float32))
    model = jacl.load_tflite(content)
    with pytest.raises(jacl.ValidationError, match=r"state\[0\] is float32\[2, \d+\], but a batch of 1 needs"):
        model.step(model.initial_state(2), x)
    with pytest.raises(jacl.ValidationError, match="must come from initial_state"):
        model.step((), x)
