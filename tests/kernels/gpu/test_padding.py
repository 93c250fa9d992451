"""The GPU's padding against NumPy's."""

import numpy as np
import pytest

import jacl
from tests.support import arrays
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

# The shape of an array, and the widths of its padding.
CASES = [
    ((3, 9, 21, 12), ((1, 0), (5, 8), (2, 7), (0, 0))),
    ((2, 5, 7, 13), ((0, 0), (0, 0), (2, 2), (3, 1))),
    ((4, 6, 6, 32), ((0, 0), (1, 1), (1, 1), (0, 0))),
    ((37,), ((3, 8),)),
    ((5, 2), ((1, 2), (1, 0))),
    ((3, 4, 5), ((2, 1), (0, 0), (0, 0))),
]


@pytest.mark.parametrize("case", tiered(CASES, 0, lambda case: len(case[0]) == 4))
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric"])
def test_padding(mode, dtype, case, gpu):
    shape, widths = case
    x = arrays.integers(np.random.default_rng(0), shape, dtype)
    options = {"constant_values": np.iinfo(dtype).min + 2} if mode == "constant" else {}
    config = jacl.PadConfig(widths=widths, mode=mode, value=options.get("constant_values"))
    assert_same(jacl.pad(x, config=config), np.pad(x, widths, mode, **options))
    assert gpu.kernels == ["Pad"]


@pytest.mark.parametrize(("shape", "strides"), [((2, 5, 7, 16), (1, 2, 2, 1)), ((3, 5, 3), (2, 1, 3))])
def test_dilation(shape, strides, gpu):
    x, widths = arrays.integers(np.random.default_rng(0), shape, np.int8), [(1, 2)] * 2 + [(0, 0)] * (len(shape) - 2)
    spread = np.zeros((np.array(shape) - 1) * strides + 1, np.int8)
    spread[*(slice(None, None, stride) for stride in strides)] = x
    assert_same(jacl.dilate(x, config=jacl.DilateConfig(strides=strides, widths=widths)), np.pad(spread, widths))
    assert gpu.kernels == ["Pad"]
