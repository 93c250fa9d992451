"""Products by blockwise weights on the GPU's kernels, against NumPy."""

import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import block_product, block_products, row_product, warpgroup_block_product
from tests.kernels.gpu.layers import Chooser
from tests.kernels.gpu.test_formats import SEEDS
from tests.ops.linear.test_scaled_matrix import random_matrix
from tests.support.tiers import tiered

FLOATS = np.float32, np.float16, jnp.bfloat16


def random_product(seed):
    """Return a product's result in float32, and its operands in float64."""
    pick = Chooser("blocks", seed)
    form = (4, 8)[seed % 2], pick(32, 64, 96, 4096), pick(1, 16, 41, 150), pick(7, 64, 200, 576, 1100)
    (matrix, real), dtype = (
        random_matrix(form, (3,), pick(*FLOATS[: 3 if seed % 3 == 1 else 2]), seed),
        FLOATS[seed % 3],
    )
    x = pick.random.normal(size=(pick(1, 2, 9, 16, 70), form[3])).astype(jnp.bfloat16).astype(dtype)
    bias = pick.random.normal(size=form[2]).astype(np.float32)
    return matrix.multiply(x, 2, bias, dtype=np.float32), x.astype(float), real[2], bias


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 4))
def test_the_weights_are_unpacked_exactly(seed, gpu, monkeypatch):
    monkeypatch.setattr(block_products, "_MOST_WARPGROUP_ROWS", 0)
    monkeypatch.setattr(block_product, "MULTIPROCESSORS", (132, 132, 1, 2)[seed % 4])
    actual, x, real, bias = random_product(seed)
    np.testing.assert_allclose(actual, x @ real.T + bias, atol=1e-4)
    assert gpu.kernels == ["BlockProduct"]


@pytest.mark.parametrize("seed", tiered(SEEDS[:6], 0, lambda seed: seed < 2))
def test_many_rows_meet_the_matrix_in_half_floats(seed, gpu, monkeypatch):
    monkeypatch.setattr(block_products, "_MOST_ROWS", 0)
    monkeypatch.setattr(block_products, "_MOST_WARPGROUP_ROWS", 0)
    actual, x, real, bias = random_product(seed)
    rounded = real.astype(np.float16 if seed % 3 == 1 else jnp.bfloat16).astype(float)
    np.testing.assert_allclose(actual, x @ rounded.T + bias, atol=1e-4)
    assert gpu.kernels == ["Dequantize"]


@pytest.mark.parametrize("bits", [4, 8])
def test_more_rows_meet_weights_that_are_rounded_to_bfloat16(bits, gpu, monkeypatch):
    matrix, real = random_matrix((bits, 32, 70, 416), (), jnp.bfloat16)
    x = np.random.default_rng(0).normal(size=(50, 416)).astype(jnp.bfloat16)
    expected = x.astype(float) @ real.astype(jnp.bfloat16).astype(float).T
    np.testing.assert_allclose(matrix.multiply(x, dtype=np.float32), expected, atol=1e-4)
    assert gpu.kernels == ["BlockProduct"]


@pytest.mark.parametrize("seed", tiered(SEEDS[:12], 0, lambda seed: seed < 2))
def test_warpgroups_multiply_many_rows(seed, hopper, monkeypatch):
    pick, has_blocks = Chooser("warpgroup blocks", seed), seed % 2
    monkeypatch.setattr(warpgroup_block_product, "MULTIPROCESSORS", pick(1, 4, 132))
    form = pick(4, 8), pick(32, 96) if has_blocks else 4096, pick(5, 128, 150), pick(100, 256, 600, 1100)
    matrix, real = random_matrix(form, (2,), jnp.bfloat16 if has_blocks else np.float32, seed)
    x = pick.random.normal(size=(pick(65, 90, 128, 130), form[3])).astype(jnp.bfloat16)
    x = x if has_blocks else x.astype(pick(np.float16, jnp.bfloat16))
    rounded = real[1].astype(jnp.bfloat16) if has_blocks else real[1]
    expected = x.astype(float) @ rounded.astype(float).T
    np.testing.assert_allclose(matrix.multiply(x, 1, dtype=np.float32), expected, atol=1e-4)
    assert hopper.kernels == ["WarpgroupBlockProduct"]


@pytest.mark.parametrize(("rows", "depth"), [(6, 192), (1, 64), (3, 1088), (5, 128)])
@pytest.mark.parametrize("bits", [4, 8])
def test_quantized_rows_give_the_portable_result(bits, rows, depth, gpu, monkeypatch):
    monkeypatch.setattr(row_product, "MOST_PRODUCTS", 2**15)
    monkeypatch.setattr(row_product, "MULTIPROCESSORS", 1)
    integers, scales = random_matrix((bits, 64, 51, depth), (), np.float16)[0].unpack()
    x = np.random.default_rng(0).normal(0.5, size=(1, rows, depth)).astype(np.float32)
    arguments = x, jnp.asarray(integers, f"int{bits}"), scales, x[0, 0, :51].copy()
    with jacl.use_backend("xla"):
        expected = jacl.blockwise_fully_connected(*arguments)
    np.testing.assert_allclose(jacl.blockwise_fully_connected(*arguments), expected, atol=1e-4)
    assert gpu.kernels == (["RowProduct"] if rows < 6 else ["Quantize", "BlockProduct"])
