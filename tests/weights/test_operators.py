"""`fully_connected` and `matmul` take a `QuantizedWeight`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from tests.weights.support import assert_close, normal, readers, weights

X = normal(2, 3, 100)


@pytest.fixture(scope="module")
def w():
    return jacl.quantize_weights(lambda w, x: jacl.fully_connected(x, w), weights(70, 100), X, dtype=jnp.int4)


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_fully_connected(w, dtype):
    x, bias, config = X.astype(dtype), normal(70, dtype=dtype), jacl.FullyConnectedConfig(activation="relu")
    expected = np.maximum(x.astype(np.float32) @ np.asarray(w.dequantize()).T + bias.astype(np.float32), 0)
    assert_close(jacl.fully_connected(x, w, bias, config=config), expected.astype(dtype), 0.02)
    assert jacl.fully_connected.validate(x, w) == jax.ShapeDtypeStruct((2, 3, 70), dtype)
    assert jacl.fully_connected.explain(x, w, platform="cpu").kernel == "cpu_blocks"


@pytest.mark.thorough
@pytest.mark.parametrize("b_shape", [(100, 70), (2, 100, 70), (4, 1, 100, 70)])
@pytest.mark.parametrize("transposes", [False, True])
def test_matmul(b_shape, transposes):
    config = jacl.MatmulConfig(transpose_a=transposes, transpose_b=transposes)
    a, floats = (array.mT if transposes else array for array in (X, weights(*b_shape)))
    b = jacl.quantize_weights(lambda b, a: jacl.matmul(a, b, config=config), floats, a)
    exact = np.asarray(b.dequantize())
    assert readers(lambda _: jacl.matmul(a, b, config=config), b) == {"kernel"}
    with jacl.use_backend("xla"):
        assert_close(jacl.matmul(a, b, config=config), X @ (exact.mT if transposes else exact))


def test_a_product_along_the_other_axis_reads_the_dequantized_leaf(w):
    assert_close(jacl.matmul(X[..., :70], w), X[..., :70] @ np.asarray(w.dequantize()))


def test_bad_calls_say_why(w):
    with pytest.raises(jacl.ValidationError, match=r"fully_connected: x is .*must match the 100 inputs"):
        jacl.fully_connected(X[..., 1:], w)
    with pytest.raises(jacl.ValidationError, match="it must be a plain float32"):
        jacl.fully_connected(jacl.QuantizedArray(X.astype(np.int8), jacl.Quantization(1.0)), w)
    with pytest.raises(jacl.ValidationError, match="packed already"):
        jacl.fully_connected.prepare(X, w)
    with pytest.raises(jacl.ValidationError, match="b is 'a QuantizedWeight'"):
        jacl.gemm(X[..., :70], w)
    with pytest.raises(jacl.ValidationError, match="trace takes floats"):
        jacl.trace(lambda x: jacl.fully_connected(x, w), X[:1])
    with pytest.raises(TypeError, match="with_quantized_weights"):
        X @ w
