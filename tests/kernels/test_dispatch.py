"""Problems and epilogues as data, and kernels with several batched operands."""

import jax
import numpy as np
import pytest

import jacl
from jacl.arithmetic.parameters import Table
from jacl.arithmetic.rules.elementwise import LookUp, Plain
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.kernels.bundle import whole
from jacl.kernels.dispatch import dispatch
from jacl.kernels.epilogue import WithOperand
from jacl.kernels.formats import Integers
from jacl.kernels.problems import Matmul
from tests.support.arrays import assert_same

UNIT = jacl.Quantization(1.0)


def test_a_batched_product_reaches_the_selection_table():
    a = jacl.QuantizedArray(np.ones((2, 64, 64), np.int8), UNIT)
    with jacl.use_backend("xla"):
        assert jacl.matmul.explain(a, a, config=jacl.MatmulConfig(output=UNIT)).kernel == "dot"


@pytest.mark.parametrize("in_axes", [(0, 0), (0, None), (None, 0)])
def test_an_epilogue_adds_a_second_operand_and_looks_up_a_table(in_axes):
    random = np.random.default_rng(0)
    x, other = (random.integers(-9, 10, (2, 1, 3, depth), np.int8) for depth in (4, 5))
    w, table = random.integers(-3, 4, (5, 4), np.int8), random.integers(-128, 128, 256, np.int8)
    arrays = (jacl.QuantizedArray(values, UNIT) for values in (x, w))
    packed = jacl.fully_connected.prepare(*arrays, config=jacl.FullyConnectedConfig(output=UNIT))._packed
    difference = WithOperand(Clamped(Plain("subtract"), x.dtype, np.int32(-50), np.int32(60)), x.dtype, swapped=True)
    packed = whole(packed.open())
    packed = packed.replace(epilogue=(*packed.epilogue, difference, LookUp(Table(table, -128))))

    def layer(x, other):
        return dispatch(Matmul(x=Integers(x.dtype), w=Integers(w.dtype), outputs=5), [x, other], packed)

    x, other = (array if axis == 0 else array[0] for array, axis in zip((x, other), in_axes, strict=True))
    expected = table[np.clip(other - x.astype(np.int32) @ w.T, -50, 60) + 128]
    assert_same(jax.vmap(layer, in_axes)(x, other), expected)
