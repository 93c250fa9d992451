import re

import jax
import numpy as np
import pytest

import jacl
from tests.deployment.processes import started, status
from tests.support import digits
from tests.support.arrays import assert_same
from tests.support.tflite import RandomModel, layers
from tools.litert import LiteRT


def test_one_export_serves_two_platforms_and_any_batch_size_without_jacl(tmp_path):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 8, 8, 1"), np.int8)
    content = jax.export.export(jax.jit(jacl.load_tflite(digits.PATH)), platforms=["cpu", "cuda"])(spec).serialize()
    assert jax.export.deserialize(content).platforms == ("cpu", "cuda")
    (tmp_path / "model.jax").write_bytes(content)
    np.savez(tmp_path / "batches.npz", one=digits.IMAGES[:1], many=digits.IMAGES[:37])
    with started("export_consumer.py", folder=tmp_path, path=tmp_path) as consumer:
        assert status(consumer) == 0
    with np.load(tmp_path / "scores.npz") as scores:
        assert_same(scores["one"], digits.SCORES[:1])
        assert_same(scores["many"], digits.SCORES[:37])


@pytest.mark.parametrize("platforms", [("cpu", "cuda"), ("cuda", "cpu")])
def test_the_gpu_does_not_get_the_cpus_kernels(platforms):
    """A GPU miscomputes the CPU's dot of depth 50, so its own must be padded to 64."""
    model = RandomModel(0, "int8")
    tensors = layers.layer(model, (1, 50), (18, 50), 0)
    content, inputs = model.done("FULLY_CONNECTED", *tensors, keepNumDims=False)
    exported = jax.export.export(jax.jit(jacl.load_tflite(content)), platforms=platforms)(*inputs)
    assert re.search(r"dot_general.*tensor<18x64xi8>", exported.mlir_module())
    assert_same(exported.call(*inputs), LiteRT(content)(*inputs)[0])
