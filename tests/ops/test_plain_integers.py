"""The options of operators on plain integers that ACL's recorded results leave out."""

import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same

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


@pytest.mark.parametrize(
    ("x", "fields", "expected"),
    [
        (np.int16([-5, 300]), {"overflow": "wrap"}, np.uint8([251, 44])),
        (np.uint32([2**32 - 1]), {}, np.int32([HIGH])),
        (np.uint8([255]), {"shift": 3}, np.int16([2040])),
        (np.int16([-9, 4000]), {"shift": 2}, np.int8([-3, 127])),
        (np.float32([np.nan, -1.9, 1e9, -np.inf]), {}, np.int8([0, -1, 127, -128])),
        (np.float32([0, -0.1]), {}, np.array([False, True])),
    ],
)
def test_cast(x, fields, expected):
    assert_same(jacl.cast(x, config=jacl.CastConfig(dtype=expected.dtype, **fields)), expected)


def test_a_whole_quotient_of_floats_is_not_floored_below_itself():
    divisors = np.arange(1, 200, dtype=np.float32)
    assert_same(jacl.floor_divide(3 * divisors, divisors), np.full(199, 3, np.float32))


def test_area_resizing_averages_a_box_around_each_centre():
    """Ratios 2 and 3 reach 1 and 2 cells from the cells (0, 2) and (1, 4)."""
    x = np.random.default_rng(0).integers(0, 256, (4, 6, 1), np.uint8)
    padded = np.pad(x[..., 0].astype(int), 1, "edge")
    expected = [[padded[top : top + 3, left : left + 5].sum() // 15 for left in (0, 3)] for top in (0, 2)]
    assert_same(jacl.resize(x, config=jacl.ResizeConfig(size=2, kind="area")), np.uint8(expected)[..., None])
