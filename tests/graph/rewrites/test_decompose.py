"""What is spelled out for a runtime keeps the function's values, from tiny to huge ones."""

import jax
import numpy as np
import pytest

import jacl
from jacl.graph.interpreter import run_graph
from jacl.graph.rewrites.decompose import decompose, function_of
from jacl.models.model import network_of
from tests.formats.jaxpr.support import EXTREMES
from tests.support.tiers import tiered

X = np.concatenate([EXTREMES, np.linspace(-9, 9, 73, dtype=np.float32)[None]], 1)
ONES = np.ones(X.shape[1], np.float32)
FUNCTIONS = {
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": jax.nn.gelu,
    "hard_swish": jax.nn.hard_swish,
    "softplus": jax.nn.softplus,
    "elu": lambda x: jax.nn.elu(x, 2.0),
    "batch_norm": lambda x: jacl.batch_norm(x, ONES * 1e5, ONES * 3e-5),
}


@pytest.mark.parametrize("name", tiered(FUNCTIONS, 3))
def test_a_decomposed_function_keeps_its_values(name):
    graph = decompose(network_of(jacl.trace(FUNCTIONS[name], X)).graph, {name})
    assert name == "elu" or name not in map(function_of, graph.nodes)
    # JAX's own tanh form cancels to noise below -4.
    tolerance = 1e-6 if name == "gelu_tanh" else 1e-37
    np.testing.assert_allclose(run_graph(graph, [X])[0], FUNCTIONS[name](X), rtol=3e-5, atol=tolerance)
