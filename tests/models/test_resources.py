"""A model's use of memory: its own, its caller's, and what a small file can ask for."""

import gc
import pickle
import tracemalloc
import weakref

import jax
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import jacl
from tests.support import digits
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data
from tests.support.tflite.interfaces import convolution, resized_in_litert
from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter


def aligned(like):
    """JAX reads such an array in place."""
    raw = np.empty(like.nbytes + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: like.nbytes].view(like.dtype).reshape(like.shape)


@pytest.mark.parametrize("repeats", [20, 30], ids=["a plain copy", "an aligned copy"])
def test_a_buffer_may_be_filled_again_as_soon_as_a_call_returns(repeats):
    model, frames = jacl.load_tflite(digits.PATH), digits.IMAGES.reshape(10, 45, 8, 8, 1).repeat(repeats, 1)
    buffer, results = aligned(frames[0]), []
    for at, frame in enumerate(frames):
        buffer[:] = frame
        results.append(model(jacl.QuantizedArray(buffer, model.inputs[0].quantization) if at % 2 else buffer))
    buffer[:] = 0
    assert_same(np.concatenate(results), digits.SCORES.repeat(repeats, 0))


def negated_sum():
    writer = ModelWriter()
    x, w = writer.tensor((1, 4), np.float32), writer.constant(np.full((3, 4), -1, np.float32))
    y = writer.operator("FULLY_CONNECTED", [x, w, -1], writer.tensor((1, 3), np.float32), keepNumDims=False)
    return writer.finish([x], [y])


@pytest.mark.parametrize(
    "use",
    [
        lambda model, x: model(x),
        lambda model, x: model.predict(x),
        lambda model, x: jax.vmap(model)(x[None]),
        lambda model, x: jax.jit(model)(x),
        lambda model, x: jax.device_put(model, jax.devices()[0]).intermediates(x),
    ],
)
def test_a_model_that_was_called_is_freed(use):
    model = jacl.load_tflite(negated_sum())
    jax.block_until_ready(use(model, np.ones((2, 4), np.float32)))
    references = list(map(weakref.ref, [model._program, *jax.tree.leaves(model)]))
    del model
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_a_model_is_pickled_after_a_call():
    model, x = jacl.load_tflite(convolution()), np.arange(48, dtype=np.int8).reshape(1, 4, 4, 3)
    model(x)
    assert_same(pickle.loads(pickle.dumps(model))(x), resized_in_litert(convolution(), x))
    model, x = jacl.load_tflite(negated_sum()), np.ones((1, 4), np.float32)
    model(x), jax.jit(lambda model: model(x))(model)
    assert_same(pickle.loads(pickle.dumps(model))(x), np.float32([[-4, -4, -4]]))


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_small_file_cannot_double_a_tensor_without_end(is_constant):
    writer = ModelWriter()
    x = writer.tensor((1,), np.float32)
    y = writer.constant(np.float32([1])) if is_constant else x
    for _ in range(30):
        y = writer.operator("CONCATENATION", [y, y], writer.tensor((), np.float32), axis=0)
    with pytest.raises(jacl.ModelError, match="for inputs and constants of this size"):
        jacl.load_tflite(writer.finish([x], [y]))


def test_a_small_file_cannot_hold_many_large_sparse_tensors():
    writer = ModelWriter()
    x = writer.tensor((1,), np.float32)
    for _ in range(8):
        writer.graph.tensors[writer.tensor((2**13, 2**13), np.float32)].sparsity = schema.SparsityParametersT()
    with pytest.raises(jacl.ModelError, match="for a file of this size"):
        jacl.load_tflite(writer.finish([x], [x]))


@needs_data
@pytest.mark.parametrize("name", ["constpool64", "dilated"])
def test_tiny_files_with_huge_windows_equal_litert(name):
    content = (DATA / "cases" / "costly" / f"{name}.tflite").read_bytes()
    model = jacl.load_tflite(content)
    inputs = [np.random.default_rng(0).integers(-128, 128, info.shape).astype(info.dtype) for info in model.inputs]
    assert_same(model(*inputs), LiteRT(content)(*inputs)[0])


def test_a_small_file_of_many_long_ranges_loads_in_little_memory():
    writer = ModelWriter()
    x, outputs = writer.tensor((1,), np.int32), []
    for first in range(40):
        ends = [writer.constant(np.int32(number)) for number in (first, 2**24, 1)]
        ramp = writer.operator("RANGE", ends, writer.tensor((), np.int32))
        outputs.append(writer.operator("ADD", [ramp, x], writer.tensor((), np.int32), fusedActivationFunction=0))
    content = writer.finish([x], outputs)
    tracemalloc.start()
    model = jacl.load_tflite(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [info.shape for info in model.outputs] == [(2**24 - first,) for first in range(40)]
    assert peak < 2**23
