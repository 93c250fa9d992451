"""`top_k` against a stable sort in NumPy, on each of its kernels."""

import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core import dtypes
from jacl.kernels.xla.top_k import by_chunks
from tests.support import arrays
from tests.support.tiers import tiered

DTYPES = ("float32", "float16", "bfloat16", "int8", "uint16", "int32", "uint32")
CASES = [(dtype, length, k) for dtype in DTYPES for length, k in ((70, 3), (1001, 40), (4099, 200))]


def rows_and_indices(dtype, length, k):
    """The last rows rise throughout, and hold only the worst value."""
    random, dtype = np.random.default_rng(length), jnp.dtype(dtype)
    is_float = dtypes.is_float(dtype)
    x = np.stack([(arrays.floats if is_float else arrays.integers)(random, length, dtype) for _ in range(12)])
    x[-2], x[-1] = x[-2, np.argsort(x[-2].astype(float))], np.nan if is_float else np.iinfo(dtype).min
    return x, np.argsort(-x.astype(float), kind="stable")[:, :k].astype(np.int32)


@pytest.mark.parametrize("case", tiered(CASES, 0, lambda case: case[:2] in (("bfloat16", 1001), ("int8", 4099))))
def test_the_first_of_equal_values_wins_and_nan_comes_last(case):
    (x, expected), config = rows_and_indices(*case), jacl.TopKConfig(k=case[2])
    for backend in ("auto", "xla"):
        with jacl.use_backend(backend):
            values, indices = jacl.top_k(x, config=config)
        arrays.assert_same(indices, expected)
        arrays.assert_same(values.astype(np.float32), np.take_along_axis(x, expected, -1).astype(np.float32))
    arrays.assert_same(by_chunks(jnp.asarray(x), config.k), expected)


def test_a_gpu_sorts_chunks_of_long_rows():
    kernels = [
        jacl.top_k.explain(np.ones(n, "f"), config=jacl.TopKConfig(k=9), platform="cuda").kernel for n in (20, 900)
    ]
    assert kernels == ["xla", "best_chunks"]
