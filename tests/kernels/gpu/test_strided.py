"""Products of two computed 8-bit arrays on the GPU: alone against NumPy, and in attention against LiteRT."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.saving import tflite_bytes
from tests.kernels.gpu.layers import Chooser
from tests.kernels.gpu.test_formats import SEEDS
from tests.support import arrays, reference
from tests.support.arrays import assert_same
from tests.support.tiers import tiered
from tools.litert import LiteRT


@pytest.mark.parametrize("seed", tiered(SEEDS, 0, lambda seed: seed < 3))
def test_a_stack_of_products(seed, gpu):
    pick = Chooser("strided", seed)
    rows, depth, columns, is_transposed = pick(1, 7, 32, 70), pick(4, 32, 64, 100, 200), pick(4, 24, 64, 68), pick(0, 1)
    columns += is_transposed * pick(0, 1, 2)
    a = arrays.quantized(pick.random, (2, 3, rows, depth), pick(np.int8, np.uint8))
    b = arrays.quantized(pick.random, (2, 3, *((depth, columns)[:: -1 if is_transposed else 1])), a.dtype)
    output = pick(None, arrays.layer_output(pick.random, a, b, depth))
    config = jacl.MatmulConfig(transpose_b=bool(is_transposed), output=output, profile="litert")
    sums = reference.centred(a) @ (reference.centred(b).mT if is_transposed else reference.centred(b))
    with jacl.use_backend("xla"):
        expected = sums.astype(np.int32) if output is None else np.asarray(jacl.matmul(a, b, config=config).values)
    assert_same(jacl.matmul(a, b, config=config), expected)
    assert gpu.kernels == ["StridedGemm"]


@pytest.mark.parametrize(("tokens", "order"), [(20, "bhqk,bkhd->bqhd"), (36, "bhqk,bkhd->bhdq")])
def test_attention_moves_no_array(tokens, order, gpu):
    def attention(queries, keys, values):
        heads = [x.reshape(1, tokens, 3, 8) for x in (queries, keys, values)]
        return jnp.einsum(order, jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", *heads[:2]) * 0.3), heads[2])

    floats = tuple(np.random.default_rng(0).normal(size=(3, 2, tokens, 24)).astype(np.float32))
    with jacl.use_backend("xla"):
        quantized = jacl.quantize_model(jacl.trace(attention, *(x[:1] for x in floats)), [floats], activations=np.int8)
    content, inputs = tflite_bytes(quantized), arrays.integers(np.random.default_rng(0), (3, 2, tokens, 24), np.int8)
    expected, model = [LiteRT(content)(*inputs[:, at : at + 1])[0] for at in range(2)], jacl.load_tflite(content)
    assert_same(model(*inputs), np.concatenate(expected))
    assert gpu.kernels == ["StridedGemm", "Softmax", "StridedGemm"]
    assert "stablehlo.transpose" not in jax.jit(model).lower(*inputs).as_text()
