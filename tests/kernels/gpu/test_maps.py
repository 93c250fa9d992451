"""The map against the portable path, and float functions as rules of a layer's epilogue."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import elementwise
from jacl.kernels.gpu.threads import Threads
from tests.support import arrays
from tests.support.maps import KEYS, WRAPPED_KEYS, assert_matches, random_call
from tests.support.tiers import tiered

FILLS = ["fill qint8", "fill bool", "fill float16", "fill bfloat16", "fill uint16"]
# Each other function of one quantized value is one more table.
OF_ONE = ("exp", "abs", "relu", "hard_swish", "requantize")
TAKEN = [
    key
    for key in KEYS + WRAPPED_KEYS
    if key.split()[1].startswith(("q", "bool", "int8", "uint8", "int16", "uint16")) and "select" not in key
]
TAKEN = [key for key in TAKEN if not re.match(r"fill|(divide|floor_divide) u?int", key)] + FILLS


@pytest.fixture
def any_size(monkeypatch):
    for name in ("LEAST_VALUES", "LEAST_PLAIN_VALUES"):
        monkeypatch.setattr(elementwise, name, 1)


def check(function, *arguments):
    actual = jax.jit(function)(*arguments)
    with jacl.use_backend("xla"):
        expected = jax.jit(function)(*arguments)
    for pair in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert_matches(*map(np.asarray, pair), is_exact=True)


def is_distinct(key):
    arguments = random_call(key, np.random.default_rng(0))[1]
    return len(arguments) > 1 or key.startswith((*OF_ONE, "fill")) or key.endswith(("bool", " int8", " uint16"))


@pytest.mark.parametrize("key", tiered(filter(is_distinct, TAKEN), one_in=4))
def test_equals_the_portable_path(key, gpu, any_size, monkeypatch):
    random = np.random.default_rng([*key.encode()])
    monkeypatch.setattr(elementwise, "_ENOUGH_THREADS", random.choice([2**17, 2**17, 20]))
    operator, arguments, config = random_call(key, random)
    count = 1 if operator is jacl.requantize else len(arguments)
    check(lambda *given: operator(*given, *arguments[count:], config=config), *arguments[:count])
    assert set(gpu.kernels) == {"Map"}


def test_a_table_of_int16_values_is_copied_to_shared_memory_on_hopper(hopper, monkeypatch):
    if not hopper.is_real:
        monkeypatch.setattr(elementwise, "MULTIPROCESSORS", 2)
        monkeypatch.setattr(elementwise, "_ENOUGH_THREADS", 100)
    shape = 9001 if hopper.is_real else 131, 536
    check(jacl.sin, arrays.quantized(np.random.default_rng(0), shape, np.int16))
    assert [program.shared_bytes for program in hopper.programs] == [2**17]


def test_vmap_and_parameters_for_each_channel(gpu, any_size):
    random = np.random.default_rng(0)
    sums, biases = arrays.accumulators(random, (3, 5, 7, 12)), arrays.accumulators(random, (2, 12)) >> 8
    config = jacl.OutputStageConfig(
        multiplier=[2**30 + 9**at for at in range(9)] + [2**30] * 3, shift=[*range(3, 15)], dtype=np.int16
    )
    over_sums = jax.vmap(lambda sums, bias: jacl.output_stage(sums, bias, config=config), (0, None))
    check(jax.vmap(over_sums, (None, 0)), sums, biases)
    assert gpu.kernels == ["Map"]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ((jacl.add, np.ones(2**20, np.float32)), "only those on bools"),
        ((jacl.add, jacl.QuantizedArray(np.ones(100, np.int8), jacl.Quantization(1))), "so few values"),
    ],
)
def test_what_xla_fuses_stays_there(call, reason, gpu):
    operator, x = call
    assert reason in operator.explain(x, x, platform="cuda").rejected["gpu_map"]


@pytest.mark.parametrize("kind", tiered(["gelu", "hard_swish", "softplus", "relu6", "elu", "swish", "tanh"], one_in=3))
def test_a_model_applies_float_functions_in_the_epilogue_before_them(kind, hopper):
    random = np.random.default_rng(0)
    x, w = (random.normal(size=shape).astype(np.float32) / 3 for shape in ((1, 6, 6, 32), (32, 3, 3, 32)))

    def block(x):
        hidden = jacl.conv2d(x, w, config=jacl.Conv2dConfig(padding="same"))
        return jacl.maximum(jacl.activation(hidden, config=jacl.ActivationConfig(kind=kind)), x)

    with jacl.use_backend("xla"):
        expected = block(x)
    np.testing.assert_allclose(jacl.trace(block, x)(x), expected, atol=2e-5)
    assert "max.NaN.f32" in hopper.programs[-1].source


@pytest.mark.parametrize("negate", [abs, lambda x: -x, lambda x: x * -1, lambda x: -1 * x])
def test_the_assembler_sees_no_negation_to_merge_into_a_maximum(negate):
    threads = Threads(32)
    negate(threads.thread)
    assert f"sub.s32 %w3, {threads.hidden_zero()}, {threads.thread};" in str(threads)


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_a_costly_function_of_half_floats_is_looked_up(dtype, hopper, monkeypatch):
    monkeypatch.setattr(elementwise, "LEAST_TABULATED_VALUES", 1)
    x = np.random.default_rng(0).permutation(2**16).astype(np.uint16).view(dtype)
    config = jacl.ActivationConfig(kind="gelu")
    with jacl.use_backend("xla"):
        expected = np.asarray(jacl.activation(x, config=config), np.float32)
    np.testing.assert_array_equal(np.asarray(jacl.activation(x, config=config), np.float32), expected)
    assert hopper.kernels == ["Map"]
