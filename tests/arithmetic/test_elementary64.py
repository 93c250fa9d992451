"""The elementary functions of float64 against NumPy in long double, over the whole range."""

import re

import jax
import numpy as np
import pytest

import jacl
from jacl.arithmetic.steps import elementary64
from tests.arithmetic.test_elementary import SAMPLES, run_in_vectors
from tests.kernels.cpu.back_ends import NATIVE

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).nmant < 63 or not NATIVE, reason="needs long double and a kernel"
)

LIMITS = np.finfo(np.float64)
SPECIAL = [0, 5e-324, 3e-310, LIMITS.tiny, 1e-300, 0.5, 1, 2, 2.5, 3, 1023, 1074, 2.0**40, 2.0**52 + 1, 2.0**53]
SPECIAL = np.array([*SPECIAL, *np.nextafter(1, [0, 2]), LIMITS.max, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])
# These lie very near to multiples of pi / 2. No float64 number lies nearer than the first.
HARD_ANGLES = [6381956970095103 * 2.0**797, 6381956970095103 * 2.0**798, *(np.pi / 2 * np.array([1, 2, 29, 204551]))]

OF_ONE = {"sin": np.sin, "cos": np.cos, "log": np.log, "exp": np.exp}
OF_TWO = {"atan2": np.arctan2, "power": np.power, "remainder": np.fmod}


def numbers(random, count):
    """Return numbers of every size, subnormal ones, and many of moderate size, near 1 and near quarter turns."""
    anything = random.integers(0, 2**64, count, np.uint64).view(np.float64)
    exponents = ((-2, 2), (-3, 60), (-1074, -960), (-53, 0))
    *sized, small = (np.ldexp(random.normal(size=count), random.integers(*each, count)) for each in exponents)
    kinds = [anything + 0, *sized, 1 + small, sized[1].round() * (np.pi / 2)]
    return np.choose(random.integers(0, len(kinds), count), kinds)


def arguments(name, count):
    """Every combination of special numbers comes first. Half of the powers spread over the range of results."""
    random = np.random.default_rng(0)
    specials = np.meshgrid(SPECIAL, SPECIAL) if name in OF_TWO else [np.concatenate([SPECIAL, HARD_ANGLES])]
    arrays = [np.concatenate([special.ravel(), numbers(random, count)])[:count] for special in specials]
    if name == "exp":
        arrays[0][count // 2 :] = random.uniform(-750, 715, count - count // 2)
    if name == "power":
        bases = abs(arrays[0][count // 2 :])
        arrays[0][count // 2 :], arrays[1][count // 2 :] = bases, random.uniform(-750, 715, len(bases)) / np.log(bases)
    return arrays


def largest_error(name, arrays, actual):
    """Also check that NaNs, infinities and signs are right."""
    expected = (OF_ONE | OF_TWO)[name](*(array.astype(np.longdouble) for array in arrays))
    rounded = expected.astype(np.float64)
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~is_finite], rounded[~is_finite])
    np.testing.assert_array_equal(np.signbit(actual[is_finite]), np.signbit(rounded[is_finite]))
    exponents = np.frexp(np.maximum(abs(expected), LIMITS.tiny))[1]
    return np.ldexp(abs(actual - expected), 53 - exponents)[is_finite].max()


def stated_error(name):
    return (
        0 if name == "remainder" else float(re.search(r"within ([\d.]+) ulp", getattr(elementary64, name).__doc__)[1])
    )


@pytest.mark.parametrize("isa", {isa.lanes: isa for isa in NATIVE}.values(), ids=lambda isa: isa.name)
@pytest.mark.parametrize("name", OF_ONE | OF_TWO)
@pytest.mark.aarch64
@np.errstate(all="ignore")
def test_in_vectors(name, isa):
    arrays = arguments(name, SAMPLES)
    actual = run_in_vectors(getattr(elementary64, name), arrays, isa)
    assert largest_error(name, arrays, actual) <= stated_error(name)


@pytest.mark.parametrize("name", OF_ONE | OF_TWO)
@np.errstate(all="ignore")
def test_operators_in_threads_that_flush_subnormal_numbers(name):
    """`floor_mod` is the remainder, for positive operands."""
    arrays = [abs(array) if name == "remainder" else array for array in arguments(name, 2**13)]
    with jax.enable_x64(True):
        actual = np.asarray(getattr(jacl, "floor_mod" if name == "remainder" else name)(*arrays))
    assert largest_error(name, arrays, actual) <= stated_error(name)
