"""Masks and other fillers are found by their effect, in any spelling, and leave the other values their steps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.nn import log_softmax, softmax

import jacl
from tests.quantizing.support import assert_the_runtime_agrees, predictions, quantized
from tests.support.networks import dense, pool, samples
from tests.support.tiers import tiered

SCORES = samples(16, 8)
KEEP = (np.arange(8) < np.random.default_rng(0).integers(2, 8, (16, 1))).astype(np.float32)
LOWEST = np.finfo(np.float32).min
LAST_TWO = np.float32([[0] * 6 + [-1e9] * 2])


def padded_pool(x, filler):
    return pool(jnp.pad(x.reshape(-1, 2, 4, 1), ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=filler), "max")


SPELLINGS = {
    "subtracted": lambda s, m: softmax(s - (1 - m) * 1e9),
    "added": lambda s, m: softmax(s + (m - 1) * -LOWEST),
    "mild": lambda s, m: softmax(s + (1 - m) * -100),
    "blended": lambda s, m: softmax(s * m + (1 - m) * -1e4),
    "logarithm": lambda s, m: softmax(s + jnp.log(m)),
    "selected, then scaled": lambda s, m: softmax(jnp.where(m > 0, s, -jnp.inf) / 3),
    "where=": lambda s, m: softmax(s, where=m > 0),
    "in a bias": lambda s, m: softmax(dense(s * m, 8) + LAST_TWO),
    "log-softmax": lambda s, m: jnp.exp(log_softmax(s + (1 - m) * -1e9)) / 2,
    "logistic": lambda s, m: jax.nn.sigmoid(s + (1 - m) * -1e9),
    "maximum": lambda s, m: (s - (1 - m) * 1e30).max(-1) / 2,
    "minimum": lambda s, m: jnp.where(m > 0, s, jnp.inf).min(-1) / 2,
    "top k": lambda s, m: jax.lax.top_k(s + (1 - m) * -1e9, 2)[0] / 2,
    "padding of -inf": lambda s, m: padded_pool(s * m, -np.inf) / 2,
    "padding of the lowest float": lambda s, m: padded_pool(s * m, LOWEST) / 2,
}


@pytest.mark.filterwarnings("ignore:these layers stay in float", "error:the result is poor")
@pytest.mark.parametrize("name", tiered(list(SPELLINGS), 0, lambda name: name == "subtracted"))
def test_a_mask_leaves_int8_its_steps(name):
    function = SPELLINGS[name]
    model = quantized(function, SCORES, KEEP, activations=np.int8)
    np.testing.assert_allclose(predictions(model, SCORES, KEEP), function(SCORES, KEEP), atol=0.03)
    assert_the_runtime_agrees(model, SCORES, KEEP)


@pytest.mark.thorough
def test_an_input_may_be_the_mask_itself():
    bias = np.where(KEEP > 0, 0, -np.inf).astype(np.float32)
    model = quantized(lambda s, bias: softmax(s + bias), SCORES, bias, profile="tflite-micro")
    assert [info.dtype for info in model.inputs] == [np.int8, np.int8]
    np.testing.assert_allclose(predictions(model, SCORES, bias), softmax(SCORES + bias), atol=0.03)


@pytest.mark.thorough
def test_a_float_output_keeps_its_masked_logarithms():
    model = quantized(lambda s: log_softmax(s + LAST_TWO), SCORES, float_io=True)
    np.testing.assert_allclose(model(SCORES), log_softmax(SCORES + LAST_TWO), rtol=1e-6, atol=0.03)


@pytest.mark.thorough
def test_compare_does_not_rank_masked_logits():
    floats = jacl.trace(lambda s, m: softmax(s - (1 - m) * 1e9), SCORES[:1], KEEP[:1])
    rows = jacl.compare(jacl.quantize_model(floats, [(SCORES, KEEP)]), floats, SCORES, KEEP).differences
    assert len(rows) == 4
    assert max(row.error for row in rows) < 0.03
    assert max(row.largest for row in rows) < 0.1
