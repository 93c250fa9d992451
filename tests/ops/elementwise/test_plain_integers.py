"""The options of arithmetic on plain integers that ACL's recordings leave out."""

import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

LOW, HIGH = -(2**31), 2**31 - 1


@pytest.mark.parametrize(
    ("operator", "a", "b", "fields", "expected"),
    [
        (jacl.add, np.uint8([200]), np.uint8([100]), {"dtype": np.int16}, np.int16([300])),
        (jacl.subtract, np.uint8([200]), np.int16([-32700]), {}, np.int16([32767])),
        (jacl.multiply, np.int16([-300]), np.int16([300]), {"dtype": np.int32}, np.int32([-90000])),
        (jacl.add, np.int32([-5, 9]), np.int32([1]), {"activation": "relu6"}, np.int32([0, 6])),
        (jacl.divide, np.int32([-7, 7, LOW]), np.int32([2, 0, -1]), {}, np.int32([-3, 0, HIGH])),
        (jacl.floor_divide, np.int32([-7, 7]), np.int32([2, 0]), {}, np.int32([-4, 0])),
        (jacl.squared_difference, np.int32([HIGH, 3]), np.int32([LOW, 5]), {}, np.int32([HIGH, 4])),
        (jacl.power, np.int32([3, 2]), np.int32([4, -1]), {"overflow": "wrap"}, np.int32([81, 0])),
    ],
)
def test_arithmetic(operator, a, b, fields, expected):
    assert_same(operator(a, b, config=operator.config_type(**fields)), expected)


def test_a_whole_quotient_of_floats_is_not_floored_below_itself():
    divisors = np.arange(1, 200, dtype=np.float32)
    assert_same(jacl.floor_divide(3 * divisors, divisors), np.full(199, 3, np.float32))


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


EXACT = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: truncated(a * b, 4),
    "divide": lambda a, b: b and truncated(a, b),
    "floor_divide": lambda a, b: b and a // b,
    "squared_difference": lambda a, b: (a - b) ** 2,
}
DTYPES = ["int8 int8", "uint8 uint8", "int16 int16", "uint16 uint16", "int32 int32", "uint32 uint32", "uint8 int8"]
SATURATING = [f"{name} {pair}" for name in EXACT for pair in DTYPES if (name, pair[:6]) != ("multiply", "uint32")]


@pytest.mark.parametrize("key", tiered(SATURATING, one_in=3))
def test_saturation_equals_that_of_unbounded_integers(key):
    name, *dtypes = key.split()
    near_powers = [
        sign * 2**bits + step for sign in (1, -1) for bits in (0, 4, 7, 8, 15, 16, 31, 32) for step in (-1, 0, 1)
    ]
    numbers = [*near_powers, 11, 12, 181, 182, 46340, 46341]  # These lie around the square roots of the limits.
    a, b = (np.clip(numbers, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype) for dtype in dtypes)
    limits, operator = np.iinfo(np.promote_types(*dtypes)), getattr(jacl, name)
    expected = [[min(max(EXACT[name](x, y), limits.min), limits.max) for y in b.tolist()] for x in a.tolist()]
    config = jacl.MultiplyConfig(scale=0.25) if name == "multiply" else jacl.ElementwiseConfig()
    assert_same(operator(a[:, None], b, config=config), np.array(expected, limits.dtype))
