"""Each back end's reductions, row kernels and pools against the portable path, with buffers against guard pages."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core import dtypes, types
from jacl.core.explanation import Target
from jacl.core.spec import values_of
from jacl.kernels.cpu import kernel
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.network import Input, Network
from jacl.profiles import PROFILES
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

    def _lines(self, operator, longest=5003, kinds=None):
        """Return an array of rank 3, whose middle axis is followed by no other values, by a few or by many."""
        length, columns = (
            self._pick(*(n for n in LENGTHS if n <= longest)),
            self._pick(1, 1, 1, 1, 2, 3, 16, 24, 70, 300),
        )
        rows = self._pick(1, 2, 7, 19, 48) if columns == 1 else self._pick(1, 3)
        return self._array(operator, (rows, min(length, 60_000 // columns), columns), kinds)

    def _output(self, x):
        return arrays.quantization(self._random, x.dtype.type) if isinstance(x, jacl.QuantizedArray) else None

    def _reduction(self, operator, **fields):
        x = self._lines(operator)
        return operator, [x], {"axis": self._pick(1, 1, 1, (0, 2), (1, 2), None, ()), **fields}

    def total(self):
        operator, (x,), fields = self._reduction(self._pick(jacl.mean, jacl.reduce_sum, jacl.reduce_sum_of_squares))
        return (
            operator,
            [x],
            fields | {"output": self._output(x), "profile": self._pick("acl", "tflite-micro", "xnnpack")},
        )

    def long_total(self):
        shape, operator = self._pick((2, 192_000, 1), (1, 9000, 40)), self._pick(jacl.mean, jacl.reduce_max)
        return operator, [self._array(operator, shape, ("float32", "qint8", "bfloat16", "int32"))], {"axis": 1}

    def extreme(self):
        return self._reduction(self._pick(jacl.reduce_min, jacl.reduce_max))

    def product(self):
        x = self._lines(jacl.reduce_prod, longest=9)
        return jacl.reduce_prod, [x], {"axis": 1, "output": self._output(x), "profile": self._pick("acl", "litert")}

    def argmax(self):
        fields = {"axis": 1, "dtype": self._pick(np.int32, np.uint32, np.int64)}
        return self._pick(jacl.argmax, jacl.argmin), [self._lines(jacl.argmax)], fields

    def cumsum(self):
        fields = {"axis": 1, "exclusive": self._pick(True, False), "reverse": self._pick(True, False)}
        return jacl.cumsum, [self._lines(jacl.cumsum)], fields

    def float_softmax(self):
        x, fields = self._lines(None, kinds=types.FLOATS[:3]), {"axis": 1, "beta": self._pick(1.0, 1.0, 0.3, -2.0)}
        return self._pick(jacl.softmax, jacl.log_softmax), [x], fields

    def quantized_softmax(self):
        x = self._lines(None, kinds=types.QUANTIZED)
        fields = {"profile": self._pick(*PROFILES), "beta": self._pick(1.0, 0.01)}
        operator = (
            self._pick(jacl.softmax, jacl.log_softmax, jacl.wide_softmax) if x.dtype != np.int16 else jacl.softmax
        )
        if operator is jacl.wide_softmax:
            return operator, [jacl.QuantizedArray(x.values[..., 0], x.quantization)], fields
        return operator, [x], fields | {"axis": 1}

    def standardize(self):
        x = self._lines(jacl.mean_stddev_norm)
        if self._pick(True, False):
            return jacl.mean_stddev_norm, [x], {"axis": 1, "epsilon": 0.01}
        return jacl.instance_norm, [x], {"gamma": 0.5, "beta": 3, "epsilon": 0.01, "layout": self._pick("NHWC", "NCHW")}

    def l2_normalize(self):
        return jacl.l2_normalize, [self._lines(jacl.l2_normalize)], {"axis": 1, "epsilon": self._pick(1e-12, 9.0)}

    def _window(self, operator, layout):
        layout = self._pick(layout, layout, f"NC{layout[1:-1]}")
        lengths = {"N": self._pick(1, 2), "C": self._pick(1, 2, 3, 8, 24, 64, 70, 300), "W": self._pick(1, 5, 12, 75)}
        shape = [lengths.get(axis) or self._pick(1, 4, 7) for axis in layout]
        window, stride = ([self._pick(*choices) for _ in layout[2:]] for choices in ((1, 2, 3, 3, 9), (1, 2, 2, 3)))
        fields = {"window": window, "stride": stride, "padding": "same"}
        fields = self._pick(fields, fields, fields, {}, {"window": 3, "stride": 2, "padding": 1, "ceil_mode": False})
        return self._array(operator, shape), fields | {"layout": layout}

    def pool(self):
        operator, layout = self._pick((jacl.pool2d, "NHWC"), (jacl.pool2d, "NHWC"), (jacl.pool3d, "NDHWC"))
        x, fields = self._window(operator, layout)
        fields |= {"count_padding": self._pick(True, False), "activation": self._pick(None, None, "relu", (-0.3, 0.7))}
        kind = self._pick("max", "average", *["l2"] * (self._output(x) is None))
        return operator, [x], fields | {"kind": kind, "output": self._pick(None, self._output(x))}

    def argmax_pool(self):
        x, fields = self._window(jacl.argmax_pool2d, "NHWC")
        return jacl.argmax_pool2d, [x], fields

    def unpool(self):
        x = self._array(jacl.max_unpool2d, (self._pick(1, 3), 4, 5, self._pick(1, 7)))
        indices = self._random.integers(-9, 40 * x.shape[3], x.shape).astype(self._pick(np.int32, np.uint32))
        return jacl.max_unpool2d, [x, indices], {"size": (5, 7)}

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
        actual = result.view(expected.dtype).reshape(expected.shape)
        if not dtypes.is_float(expected.dtype):
            arrays.assert_same(actual, expected)
            continue
        actual, wanted = actual.astype(float), expected.astype(float)
        rounding, scale = float(jnp.finfo(expected.dtype).eps), np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        error = 1e-13 if expected.dtype == np.float64 else 1e-5
        np.testing.assert_allclose(actual, wanted, rtol=rounding + error, atol=error * max(scale, 1))
