"""Matrices with float scales, against NumPy on the plain integers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.ops.linear.scaled_matrix import ScaledMatrix
from tests.support.arrays import assert_same

# bits, block, outputs, depth
FORMS = [(4, 32, 16, 64), (4, 64, 37, 150), (8, 1000, 5, 7), (8, 32, 50, 96), (4, 128, 33, 128)]


def random_matrix(form, stack=(), scale_dtype=np.float32, seed=0):
    """Return a matrix, and its real values."""
    (bits, block, outputs, depth), random = form, np.random.default_rng(seed)
    integers = random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (*stack, outputs, depth), np.int8)
    scales = (random.normal(size=(*stack, outputs, -(-depth // block))) / 2**bits).astype(scale_dtype)
    real = integers * scales.astype(np.float32)[..., np.arange(depth) // block]
    return ScaledMatrix.of(integers, scales, bits, block), real


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_packing_loses_nothing_on_the_host_and_under_jit(form):
    matrix, real = random_matrix(form, (2, 3))
    assert_same(matrix.dequantize(), real)
    assert_same(jax.jit(ScaledMatrix.dequantize)(matrix), real)
    again = jax.jit(ScaledMatrix.of, static_argnums=(2, 3))(*matrix.unpack(), *form[:2])
    assert_same(again.values, matrix.values)


def test_the_layout_is_the_documented_one():
    integers = np.zeros((17, 32), np.int8)
    integers[16, 8 * 3 + 2 * 2 + 1] = 7
    values = ScaledMatrix.of(integers, np.ones((17, 1), np.float32), 4, 32).values
    assert np.argwhere(values != 0x88).tolist() == [[1, 2 * 64 + 3]]
    assert values[1, 2 * 64 + 3] == 0xF8


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_rows_are_read_alone(form):
    (matrix, real), indices = random_matrix(form), np.array([[0, form[2] - 1], [3, 3]])
    assert_same(matrix.rows(jnp.asarray(indices)), real[indices])


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_portable_product_and_its_gradient_are_those_of_the_real_values(form):
    matrix, real = random_matrix(form, (2, 3))
    x = np.random.default_rng(1).normal(size=(2, 3, form[3])).astype(np.float32)
    with jacl.use_backend("xla"):
        np.testing.assert_allclose(matrix.multiply(x, 4), x @ real[1, 1].T, atol=1e-5)
    gradient = jax.grad(lambda x: matrix.multiply(x, 4).sum())(x)
    np.testing.assert_allclose(gradient, np.broadcast_to(real[1, 1].sum(0), x.shape), atol=1e-5)
