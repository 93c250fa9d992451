"""What only NaN and last digits need is gone before a graph is quantized."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from jacl.graph.interpreter import run_graph
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.integer_forms import integer_forms
from jacl.models.model import network_of
from tests.support.tiers import tiered

X = np.float32([[-2, 0.25, 3, 1.5]])
CASES = {
    "relu": (lambda x: jnp.where(x > 0, x, 0), ["relu"]),
    "upper bound": (lambda x: jnp.where(jnp.greater_equal(1, x), x, 1), ["minimum"]),
    "other bound": (lambda x: jnp.where(x > 1, x, 0), ["select"]),
    "take": (lambda x: jnp.take(x[0], x.astype(np.int32)), ["reshape", "gather"]),
    "fill value": (lambda x: jnp.take(x[0], x.astype(np.int32), fill_value=1), ["reshape", "gather", "select"]),
    "half floats": (lambda x: jnp.abs(x.astype(jnp.bfloat16)), ["abs"]),
    "top_k": (lambda x: lax.top_k(x, 2)[1], ["top_k"]),
    "expm1": (jnp.expm1, ["exp", "subtract"]),
}


@pytest.mark.parametrize("name", tiered(CASES, 3))
def test_float_layers_are_few_and_keep_ordinary_values(name):
    function, expected = CASES[name]
    graph = integer_forms(network_of(jacl.trace(function, X)).graph)
    assert [function_of(node) for node in graph.nodes if node.outputs[0].spec.dtype == np.float32] == expected
    np.testing.assert_allclose(run_graph(graph, [X])[0], np.asarray(function(jnp.asarray(X)), np.float32), rtol=1e-6)
