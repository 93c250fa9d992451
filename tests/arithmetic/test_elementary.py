"""The elementary functions against NumPy in float64, over the whole range of float32."""

import math
import os
import re
from collections.abc import Callable

import jax
import numpy as np
import pytest

from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.steps import elementary
from jacl.core.pytree import pytree, static
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.cpu.routines.elementwise import Elementwise
from jacl.kernels.gpu.launch import launch
from tests.arithmetic.test_back_ends import COUNT, StepOnGpu
from tests.kernels.cpu.back_ends import NATIVE
from tests.kernels.cpu.guarded import run_in_pieces
from tests.kernels.gpu.conftest import card, emulator, gpu  # noqa: F401

SAMPLES = int(os.environ.get("JACL_SAMPLES", 2**16))
SMALLEST, LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
SPECIAL = np.float32([0, 0.5, 1, 2, 3, 2.5, 2**23 + 1, 2**24, 88.7, 104, SMALLEST, LARGEST, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])
# The float32 numbers that lie nearest to multiples of pi / 2.
HARD_ANGLES = np.float32([16367173 * 2.0**72, 16367173 * 2.0**73, 10741887 * 2.0**11, 252.89821, 505.79642])

OF_ONE = {name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "tanh", "sqrt", "sin", "cos")}
OF_ONE |= {"erf": np.vectorize(math.erf), "erfc": np.vectorize(math.erfc)}
OF_ONE |= {"logistic": lambda x: 1 / (1 + np.exp(-x)), "rsqrt": lambda x: 1 / np.sqrt(x)}
OF_TWO = {"atan2": np.arctan2, "power": np.power, "remainder": np.fmod}
IN_FLOAT32 = [name for name in OF_ONE if name not in ("sin", "cos")]


@pytree
class Step:
    function: Callable = static()

    def __call__(self, *values):
        return self.function(*values)


def run_in_vectors(function, arrays, isa):
    network, dtype = Network(isa), arrays[0].dtype
    network.add(Elementwise(isa, arrays, [Clamped(Step(function), dtype)]), [Input(at) for at in range(len(arrays))])
    return run_in_pieces(network, arrays, np.random.default_rng(0), at_start=True).view(dtype)


def arguments(name, count):
    """Return numbers of every size, many of moderate size and near 1, and every combination of special ones."""
    random = np.random.default_rng(0)

    def numbers():
        anything = random.integers(0, 2**32, count, np.uint32).view(np.float32)
        moderate, near_one = (
            random.normal(size=count) * 2.0 ** random.integers(*each, count) for each in ((-3, 7), (-20, 0))
        )
        mixed = np.choose(random.integers(0, 4, count), [anything, moderate, moderate, 1 + near_one])
        return np.where(abs(mixed) < SMALLEST, 0, mixed).astype(np.float32)

    specials = np.meshgrid(SPECIAL, SPECIAL) if name in OF_TWO else [np.concatenate([SPECIAL, HARD_ANGLES])]
    return [np.concatenate([special.ravel(), numbers()])[:count] for special in specials]


def errors_in_ulp(name, arrays, actual):
    """Also check that NaNs, infinities and the signs of zeros are right. Subnormal results may be zero."""
    expected = (OF_ONE | OF_TWO)[name](*(array.astype(np.float64) for array in arrays))
    is_normal = (abs(expected) >= 2 * SMALLEST) & (abs(expected) <= LARGEST)
    np.testing.assert_allclose(actual[~is_normal], expected[~is_normal].astype(np.float32), 0, 2 * SMALLEST)
    np.testing.assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))
    return np.ldexp(abs(actual - expected), 24 - np.frexp(expected)[1])[is_normal]


def stated_error(name):
    stated = re.search(r"within ([\d.]+) ulp", getattr(elementary, name).__doc__)
    return float(stated[1]) if stated else {"sqrt": 0.5, "remainder": 0}[name]


@pytest.mark.parametrize("isa", {isa.lanes: isa for isa in NATIVE}.values(), ids=lambda isa: isa.name)
@pytest.mark.parametrize("name", OF_ONE | OF_TWO)
@pytest.mark.aarch64
@np.errstate(all="ignore")
def test_in_vectors(name, isa):
    arrays = arguments(name, SAMPLES)
    actual = run_in_vectors(getattr(elementary, name), arrays, isa)
    assert errors_in_ulp(name, arrays, actual).max() <= stated_error(name)


@pytest.mark.parametrize("name", IN_FLOAT32)
@np.errstate(all="ignore")
def test_in_registers(name, gpu):  # noqa: F811
    (x,) = arguments(name, COUNT)
    kernel = StepOnGpu(Step(getattr(elementary, name)))
    actual = jax.jit(lambda x: launch(kernel, jax.ShapeDtypeStruct(x.shape, x.dtype), x))(x)
    assert errors_in_ulp(name, [x], np.asarray(actual)).max() <= stated_error(name)
