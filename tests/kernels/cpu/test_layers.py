"""Each back end's kernels against the portable path, with every buffer against a guard page."""

import functools
import os

import jax.numpy as jnp
import numpy as np
import pytest

from jacl.core import dtypes
from jacl.core.spec import values_of
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.network import Input, Network
from tests.kernels.cpu.back_ends import BACK_ENDS, emulate_tiles
from tests.kernels.cpu.cases import KINDS, random_case
from tests.kernels.cpu.guarded import run_in_pieces

SEEDS = int(os.environ.get("JACL_SEEDS", "2"))
pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")


def parameters():
    """Integer layers get the most seeds. Plain pytest runs this CPU's best back end, and the others on those layers."""
    for name, numbers in KINDS:
        is_main = numbers == "integer" and name in ("dense", "depthwise", "product")
        for seed in range(SEEDS * (3 if is_main else 1)):
            for isa in BACK_ENDS.values():
                is_best = isa is host_instruction_set()
                marks = [] if is_best or (is_main and seed < 2) else [pytest.mark.thorough]
                marks += [pytest.mark.aarch64] * (is_best and seed < (4 if is_main else 1))
                yield pytest.param(name, numbers, seed, isa, marks=marks, id=f"{name}-{numbers}-{seed}-{isa.name}")


@functools.lru_cache(maxsize=1)
def case_and_result(name, numbers, seed):
    case = random_case(name, numbers, seed)
    return case, np.asarray(values_of(case.portable()))


@pytest.mark.parametrize(("name", "numbers", "seed", "isa"), list(parameters()))
def test_equals_the_portable_path(name, numbers, seed, isa, monkeypatch):
    emulate_tiles(monkeypatch, isa)
    case, expected = case_and_result(name, numbers, seed)
    call, network = case.traced_call if seed % 2 else case.call, Network(isa)
    with np.errstate(over="ignore"):
        LOWERINGS[type(call.problem)].add(network, call, [Input(at) for at in range(len(call.inputs))])
    for at_start in (False, True):
        result = run_in_pieces(network, call.inputs, np.random.default_rng([seed, at_start]), at_start)
        actual = result.view(expected.dtype).reshape(expected.shape)
        if dtypes.is_float(expected.dtype):
            tolerance = max(float(jnp.finfo(expected.dtype).eps), 1e-5)
            np.testing.assert_allclose(
                actual.astype(np.float32), expected.astype(np.float32), rtol=tolerance, atol=1e-5
            )
        else:
            np.testing.assert_array_equal(actual, expected)
