import jax
import numpy as np

import jacl
from tests.deployment.processes import started, status
from tests.support import digits
from tests.support.arrays import assert_same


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
