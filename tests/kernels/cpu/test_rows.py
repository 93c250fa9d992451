"""Each back end's reductions, row kernels and pools against the portable path, with buffers against guard pages."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core import dtypes
from jacl.core.explanation import Target
from jacl.core.spec import values_of
from jacl.kernels.cpu import kernel
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.network import Input, Network
from tests.kernels.cpu.back_ends import BACK_ENDS
from tests.kernels.cpu.guarded import run_in_pieces
from tests.support import arrays

SEEDS = int(os.environ.get("JACL_SEEDS", "6"))
LENGTHS = (1, 2, 3, 5, 8, 9, 16, 21, 33, 64, 70, 131, 256, 1001, 5003)
pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")


class Maker:
    """Each public method returns an operator, its arguments and the fields of its config."""

    def __init__(self, name, seed):
        self._random, self._seed = np.random.default_rng([seed, *name.encode()]), seed

    def _pick(self, *choices):
        return choices[self._random.integers(len(choices))]

    def _array(self, operator, shape, kinds=None):
        """Successive seeds go through the operator's dtypes, in steps that mix the families."""
        kinds = kinds or operator._types
        kind = kinds[self._seed * (5 if len(kinds) % 5 else 3) % len(kinds)]
        dtype = jnp.dtype(kind.removeprefix("q"))
        if kind[0] == "q":
            return arrays.quantized(self._random, shape, dtype.type)
        if kind == "bool":
            return self._random.random(shape) < self._pick(0.01, 0.5, 0.99)
        return (
            arrays.floats(self._random, shape, dtype)
            if dtypes.is_float(dtype)
            else arrays.integers(self._random, shape, dtype)
        )

    def top_k(self):
        length = self._pick(*LENGTHS)
        k = min(self._pick(1, 5, 16, 40, 130, 700, length), length)
        return jacl.top_k, [self._array(jacl.top_k, (self._pick(1, 3), length))], {"k": k}


def call_in(jaxpr):
    """Return the request of the one kernel in a jaxpr."""
    inner = (call_in(each) for each in jax.extend.core.subjaxprs(jaxpr))
    own = (equation.params.get("request") for equation in jaxpr.eqns)
    return next(filter(None, (*own, *inner)), None)


@functools.lru_cache(maxsize=1)
def call_and_result(name, seed):
    operator, arguments, fields = getattr(Maker(name, seed), name)()
    config, stored = operator.config_type(**fields), [np.asarray(values_of(x)) for x in arguments]
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        plan = operator._plan(operator._bind(arguments, {"config": config}))
        request = call_in(jax.make_jaxpr(plan.compute)(*stored, *plan.operands).jaxpr)
        call = request._call([*stored, *jax.tree.leaves(plan.operands)], Target("cpu"))
        assert kernel.refusal(call) is None
        return call, np.asarray(call.problem.portable(*call.inputs, *call.packed))


def parameters():
    """Plain pytest runs this CPU's best back end. The others take turns."""
    others = [isa for isa in BACK_ENDS.values() if isa is not host_instruction_set()]
    for name in (name for name in vars(Maker) if name[0] != "_"):
        for seed in range(SEEDS * bool(BACK_ENDS)):
            marks = [pytest.mark.aarch64] if seed < 3 else [pytest.mark.thorough]
            yield pytest.param(name, seed, host_instruction_set(), marks=marks, id=f"{name}-{seed}")
            for isa in others[seed % 3 :: 3]:
                yield pytest.param(name, seed, isa, marks=pytest.mark.thorough, id=f"{name}-{seed}-{isa.name}")


@pytest.mark.parametrize(("name", "seed", "isa"), list(parameters()))
def test_equals_the_portable_path(name, seed, isa):
    (call, expected), network = call_and_result(name, seed), Network(isa)
    LOWERINGS[type(call.problem)].add(network, call, [Input(at) for at in range(len(call.inputs))])
    for at_start in (False, True):
        result = run_in_pieces(network, call.inputs, np.random.default_rng([seed, at_start]), at_start)
        arrays.assert_same(result.view(expected.dtype).reshape(expected.shape), expected)
