"""Area resizing, of which ACL has no recording, and the blend of 16-bit values."""

import numpy as np
import pytest

import jacl
from jacl.arithmetic.host_values import evaluate_on_host
from jacl.arithmetic.rules.interpolation import FixedPointBlend
from tests.support.arrays import assert_same


def test_area_resizing_averages_a_box_around_each_centre():
    """Ratios 2 and 3 reach 1 and 2 cells from the cells (0, 2) and (1, 4)."""
    x = np.random.default_rng(0).integers(0, 256, (4, 6, 1), np.uint8)
    padded = np.pad(x[..., 0].astype(int), 1, "edge")
    expected = [[padded[top : top + 3, left : left + 5].sum() // 15 for left in (0, 3)] for top in (0, 2)]
    assert_same(jacl.resize(x, config=jacl.ResizeConfig(size=2, kind="area")), np.uint8(expected)[..., None])


@pytest.mark.parametrize(("bits", "ties_away"), [(10, True), (11, False)])
@pytest.mark.parametrize(("low", "high"), [(-32768, 32767), (0, 65535), (-2, 2)])
def test_the_blend_of_16_bit_values_equals_sums_in_64_bits(low, high, bits, ties_away):
    """Round weights give ties. Before the first cell, LiteRT's weights are negative."""
    random, one = np.random.default_rng(0), 2**bits
    corners = random.integers(2 * low, 2 * high, (4, 50_000)).clip(low, high)
    down, across = random.integers(-one // 2, one + 1, (2, 50_000)) & -(1 << random.integers(0, bits, 50_000))
    total = sum(corners * [row * column for row in (one - down, down) for column in (one - across, across)])
    expected = np.sign(total) * ((abs(total) + one**2 // 2) // one**2) if ties_away else (total + one**2 // 2) // one**2
    blend = FixedPointBlend(np.int32(down), np.int32(across), bits, ties_away, is_wide=True)
    assert_same(evaluate_on_host(blend, *np.int32(corners)), np.int32(expected))
