"""Float reductions, running sums, softmax and norms against NumPy in float64."""

import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set

needs_kernels = pytest.mark.skipif(host_instruction_set() is None, reason="XLA's own results are looser")
PRIME = 1_000_003


def ulps(actual, expected):
    return np.max(np.abs(np.asarray(actual, np.float64) - expected) / np.spacing(np.abs(expected).astype(np.float32)))


@needs_kernels
@pytest.mark.parametrize("shape", [(1, PRIME, 1), (1, PRIME, 2)])
def test_long_sums_keep_their_digits(shape):
    x = np.random.default_rng(0).uniform(1, 2, shape).astype(np.float32)
    assert ulps(jacl.reduce_sum(x, config=jacl.ReduceConfig(axis=1)), x.sum(1, np.float64)) <= 3
    assert ulps(jacl.cumsum(x, config=jacl.CumsumConfig(axis=1)), x.cumsum(1, np.float64)) <= 3


@needs_kernels
def test_softmax_is_accurate_over_the_whole_range():
    """The logits are multiples of 2**-10, so that their differences are exact."""
    x = np.random.default_rng(0).integers(-70 * 1024, 0, (37, 1001)) / 1024
    logarithms = x - np.log(np.exp(x).sum(-1, keepdims=True))
    assert ulps(jacl.softmax(x.astype(np.float32)), np.exp(logarithms)) <= 5
    assert ulps(jacl.log_softmax(x.astype(np.float32)), logarithms) <= 3


def test_a_large_mean_does_not_spoil_the_variance():
    x = (np.random.default_rng(0).normal(size=(19, 384)) + 1000).astype(np.float32)
    centred = x - x.mean(-1, np.float64, keepdims=True)
    np.testing.assert_allclose(jacl.mean_stddev_norm(x), centred / centred.std(-1, keepdims=True), atol=3e-4)


@needs_kernels
@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_extremes_order_the_zeros_and_keep_either_nan(dtype):
    x = np.zeros((4, 70), dtype)
    x[0, 66], x[1, :69], x[2, 3], x[3, 68] = -0.0, -0.0, np.nan, -np.nan
    for operator, is_negative in ((jacl.reduce_max, False), (jacl.reduce_min, True)):
        y = np.asarray(operator(x, config=jacl.ReduceConfig(axis=1)), np.float32)
        np.testing.assert_array_equal(y, [0, 0, np.nan, np.nan])
        assert np.signbit(y[:2]).tolist() == [is_negative] * 2
    assert jacl.argmax(x).tolist() == jacl.argmin(x).tolist() == [0, 0, 3, 68]
