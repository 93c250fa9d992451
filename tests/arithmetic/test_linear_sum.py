"""The cheap form of LiteRT's 8-bit sum, against the runtime on every pair of operands."""

import numpy as np
import pytest

import jacl
from jacl.arithmetic.rules.binary import FixedPointSum
from tests.support.arrays import assert_same
from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("name", "scales", "is_linear"),
    [
        ("ADD", (0.0314159, 0.0707107, 0.0826446), True),
        ("SUB", (0.9069, 0.112838, 0.4771212), True),
        ("SUB", (0.9, 0.113, 0.47), False),
    ],
)
def test_two_products_and_a_shift_give_the_bytes_of_litert(name, scales, is_linear, dtype):
    """Scales of few digits give many ties, which no linear form may follow."""
    low, writer = np.iinfo(dtype).min, ModelWriter()
    quantizations = [jacl.Quantization(scale, low + zero) for scale, zero in zip(scales, (3, 140, 77), strict=True)]
    a, b, y = (writer.tensor((1, 2**16), dtype, own.scale, own.zero_point) for own in quantizations)
    content = writer.finish([a, b], [writer.operator(name, [a, b], y)])
    values = list((np.indices((256, 256)) + low).astype(dtype).reshape(2, 1, -1))
    operator, arrays = (
        jacl.add if name == "ADD" else jacl.subtract,
        tuple(map(jacl.QuantizedArray, values, quantizations)),
    )
    config = jacl.ElementwiseConfig(output=quantizations[2], profile="litert")
    rule = operator._plan(operator._bind(arrays, {"config": config})).kernel.packed[0].rule
    assert isinstance(rule, FixedPointSum) == is_linear
    assert_same(operator(*arrays, config=config), LiteRT(content)(*values)[0])
