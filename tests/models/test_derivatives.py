"""A derivative through quantized values raises, and any other is JAX's own."""

import jax
import numpy as np
import pytest

import jacl
from tests.support.tflite import RandomModel
from tests.support.tflite.narrow import blockwise_constant

REFUSAL = "quantizes floats on the way to this output.*jacl.trainable"
X = np.float32([[1, -2, 3]])


def two_outputs():
    """Return a model whose first output passes through int8, and whose second is the square of its input."""
    model = RandomModel(0, "float32")
    x = model.feed(X)
    stored = model.operator("QUANTIZE", [x], model.tensor(X.shape, np.int8, 0.25))
    rounded = model.operator("DEQUANTIZE", [stored], model.output(()))
    mixed = model.operator("ADD", [rounded, x], model.output(()), fusedActivationFunction=0)
    return jacl.load_tflite(model.finish([x], [mixed, model.operator("SQUARE", [x], model.output(()))]))


@pytest.mark.parametrize("transform", [jax.grad, lambda loss: jax.jit(jax.grad(jax.jit(loss)))])
def test_only_an_output_behind_a_quantization_is_refused(transform):
    model = two_outputs()
    with pytest.raises(TypeError, match=REFUSAL):
        transform(lambda x: model(x)[0].sum())(X)
    np.testing.assert_array_equal(transform(lambda x: model(x)[1].sum())(X), 2 * X)
    np.testing.assert_array_equal(transform(lambda w: (w * model(X)[0]).sum())(X), 2 * X)
    np.testing.assert_array_equal(transform(lambda x: (x * jax.lax.stop_gradient(model(x)[0])).sum())(X), 2 * X)


def test_forward_mode_is_refused():
    with pytest.raises(TypeError):
        jax.jvp(two_outputs(), [X], [X])


def test_a_dynamic_range_layer_has_the_slope_of_its_real_weights():
    model, weights = RandomModel(0, "dynamic"), np.int8([[1, 2, 3], [40, -50, 60]])
    inputs = [model.feed(X), model.constant(weights, 0.5), -1]
    loaded = jacl.load_tflite(model.done("FULLY_CONNECTED", inputs, model.output(()), keepNumDims=False)[0])
    np.testing.assert_allclose(jax.grad(lambda x: loaded(x).sum())(X), 0.5 * weights.sum(0)[None], rtol=1e-6)


def test_a_blockwise_layer_is_refused():
    model = RandomModel(0, "float32")
    inputs = [model.input((1, 32), ()), blockwise_constant(model, (4, 32), 32), -1]
    content, (x,) = model.done("FULLY_CONNECTED", inputs, model.output(()), keepNumDims=False)
    with pytest.raises(TypeError, match=REFUSAL):
        jax.grad(lambda x: jacl.load_tflite(content)(x).sum())(x)
