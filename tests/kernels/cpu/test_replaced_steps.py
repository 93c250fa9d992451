"""The steps that only some CPUs take in another way: square roots of float64, gathers, and quotients of 64 bits."""

import math

import numpy as np
import pytest

from jacl.arithmetic.parameters import Table
from jacl.arithmetic.rules.elementwise import LookUp
from jacl.kernels.cpu.instruction_sets.x86 import Amx, Avx512
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.cpu.routines.elementwise import Elementwise
from tests.arithmetic.test_elementary import run_in_vectors
from tests.kernels.cpu.back_ends import NATIVE
from tests.kernels.cpu.guarded import run_in_pieces
from tests.support import arrays
from tests.support.arrays import assert_same


class WithStepsOfAmx(Avx512):
    """They need only AVX-512."""

    name = "avx512_with_steps_of_amx"
    gathers, refines_roots, prefetches_stores = Amx.gathers, Amx.refines_roots, Amx.prefetches_stores


SETS = [*NATIVE, *[WithStepsOfAmx()] * any(isinstance(isa, Avx512) for isa in NATIVE)]
pytestmark = pytest.mark.parametrize("isa", SETS, ids=lambda isa: isa.name)


def hard_squares(count):
    """Return numbers whose roots lie nearest to a tie: `m * m - k`, for an odd `m` of 54 bits and a small `k`."""
    squares = []
    for k in range(1 - 8 * count, 8 * count, 8):
        root = 1
        for bit in range(3, 56):  # Hensel's lifting.
            root += ((root * root - k) >> bit & 1) << (bit - 1)
        ties = (sign * root % 2**53 + 2**53 for sign in (1, -1))
        squares += [float(m * m - k) for m in ties if float(m * m - k) == m * m - k]
    return np.array(squares)


def test_square_roots_are_correctly_rounded(isa):
    random = np.random.default_rng(0)
    hard = hard_squares(1000)
    assert len(hard) > 1000
    scaled = [np.ldexp(hard, exponent) for exponent in (-1100, -1020, -106, 900)]
    powers = np.ldexp(1.0, np.arange(-1021, 1024))
    anything = random.integers(2**52, 2**63 - 2**52, 20_000).view(np.float64)
    special = np.repeat([0.0, -0.0, math.inf, np.finfo(np.float64).max], 9)
    x = np.concatenate([special, *scaled, powers, np.nextafter(powers, 0), np.nextafter(powers, math.inf), anything])
    assert_same(run_in_vectors(lambda x: x.apply("sqrt"), [x], isa).view(np.int64), np.sqrt(x).view(np.int64))
    undefined = np.repeat([-1.0, -1e-300, -math.inf, math.nan], 9)
    assert np.isnan(run_in_vectors(lambda x: x.apply("sqrt"), [undefined], isa)).all()


@pytest.mark.parametrize("entry_dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.float32])
@pytest.mark.parametrize("size", [3, 65536])
def test_every_entry_of_a_table_is_found(size, entry_dtype, isa):
    random, network = np.random.default_rng(0), Network(isa)
    entries = arrays.integers(random, (65536,), np.int32).astype(entry_dtype)
    x = random.permutation(np.arange(-32768, 32768).astype(np.int16))[:size]
    network.add(Elementwise(isa, [x], [LookUp(Table(entries, -32768))]), [Input(0)])
    assert_same(run_in_pieces(network, [x], random, at_start=False).view(entry_dtype), entries[x.astype(int) + 32768])


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize("bits", [20, 52, 53, 54, 64])
def test_quotients_of_64_bits_are_exact(bits, dtype, isa):
    """Dividends lie on a multiple of their divisor or just before one, where a float's rounding would tell."""
    random, most = np.random.default_rng(0), min(2**bits - 1, np.iinfo(dtype).max)
    sizes = random.integers(most // 2, most, 4000, dtype, endpoint=True)
    b = np.maximum(sizes[::-1] >> random.integers(1, bits, 4000, dtype), 1)
    a = sizes // b * b - random.integers(0, 2, 4000, dtype)
    a_sign, b_sign = random.choice([1, -1 if dtype == np.int64 else 1], (2, 4000)).astype(dtype)
    assert_same(run_in_vectors(lambda a, b: a // b, [a * a_sign, b * b_sign], isa), a // b * a_sign * b_sign)
