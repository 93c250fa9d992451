"""The generated map against the portable path, for each elementwise operator and dtype."""

import functools
import itertools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core import dtypes, types
from jacl.core.spec import values_of
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.instruction_sets.neon import Neon
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.compiler import compile_kernels
from jacl.kernels.cpu.program.launch import generate
from jacl.kernels.cpu.program.network import Input, Network
from tests.kernels.cpu.back_ends import BACK_ENDS
from tests.kernels.cpu.cases import Case
from tests.kernels.cpu.guarded import run_in_pieces
from tests.support import arrays
from tests.support.maps import KEYS, WRAPPED_KEYS, assert_matches, needs_x64, random_call
from tests.support.tiers import tiered

SEEDS = int(os.environ.get("JACL_SEEDS", "0"))
# XLA has elementary functions of its own, and multiplies by the reciprocal of a divisor that it broadcasts.
APPROXIMATE = {"exp", "log", "rsqrt", "sin", "cos", "power", "atan2", "divide", "logistic", "softplus", "elu", "swish"}
APPROXIMATE |= {"tanh", "gelu", "gelu_tanh"}
pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")


def sampled(keys, one_in):
    """Without JACL_SEEDS, even a thorough run takes only every other key that is not of float32."""
    return tiered([key for at, key in enumerate(keys) if SEEDS or at % 2 or key.endswith("float32")], one_in)


def network_of(call, isa):
    network = Network(isa)
    LOWERINGS[type(call.problem)].add(network, call, [Input(at) for at in range(len(call.inputs))])
    return network


@pytest.mark.parametrize("seed", range(SEEDS or 1))
@pytest.mark.parametrize("key", sampled(KEYS, one_in=4))
def test_equals_the_portable_path(key, seed):
    """Each call also links for NEON, which it would not if it needed a library."""
    random = np.random.default_rng([seed, *str(key).encode()])
    with jax.enable_x64(needs_x64(key)):
        case = Case(*random_call(key, random))
        expected = np.asarray(values_of(case.portable()))
    isa = list(BACK_ENDS.values())[random.integers(len(BACK_ENDS))]
    result = run_in_pieces(network_of(case.call, isa), case.inputs, random, at_start=random.integers(2))
    is_exact = key.split()[0] not in APPROXIMATE
    assert_matches(result.view(expected.dtype).reshape(expected.shape), expected, is_exact)
    assert compile_kernels(Neon(), [generate(stage) for stage in network_of(case.call, Neon()).stages])[0]


@pytest.mark.aarch64
@pytest.mark.parametrize("key", sampled(WRAPPED_KEYS, one_in=3))
def test_operators_around_a_map_equal_the_portable_path(key):
    operator, arguments, config = random_call(key, np.random.default_rng([*str(key).encode()]))
    with jax.default_device(jax.devices("cpu")[0]):
        assert operator.explain(*arguments, config=config).kernel == "cpu_map"
        actual = operator(*arguments, config=config)
        with jacl.use_backend("xla"):
            expected = operator(*arguments, config=config)
    for pair in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert_matches(*map(np.asarray, pair))


REAL = [*types.FLOATS, *types.INTEGERS, "bool"]


@pytest.mark.parametrize("pair", sampled([f"{a} {b}" for a, b in itertools.permutations(REAL, 2)], one_in=8))
def test_casts_keep_every_bit(pair):
    source, target = map(jnp.dtype, pair.split())
    powers = 2.0 ** np.arange(66)[:, None] * [1, 1 - 2**-53, 1 - 2**-24, 1 + 2**-8, 1 + 2**-11]
    numbers = np.concatenate(
        [powers.ravel(), -powers.ravel(), powers[:, 0] - 1, [0, -0.0, 0.5, np.inf, -np.inf, np.nan]]
    )
    with np.errstate(all="ignore"), jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        x, config = numbers.astype(source), jacl.CastConfig(dtype=target)
        is_generated = jacl.cast.explain(x, config=config).kernel == "cpu_map"
        assert is_generated != (source == dtypes.FLOAT64 and target.itemsize == 2 and dtypes.is_float(target))
        actual = jacl.cast(x, config=config)
        with jacl.use_backend("xla"):
            np.testing.assert_array_equal(
                *(np.asarray(y, np.longdouble) for y in (actual, jacl.cast(x, config=config)))
            )


@pytest.mark.parametrize(("source", "target"), [(np.complex64, np.complex128), (np.complex128, np.complex64)])
@pytest.mark.parametrize("name", ["cast", "fill"])
def test_complex_values_are_converted_and_filled_by_parts(name, source, target):
    x = np.random.default_rng(0).normal(size=(3, 7, 2 * 1111)).view(np.complex128).astype(source)
    config = jacl.CastConfig(dtype=target) if name == "cast" else jacl.FillConfig(value=-1.5)
    expected = x.astype(target) if name == "cast" else np.full_like(x, -1.5)
    call = functools.partial(getattr(jacl, name), config=config)
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        assert "jacl_cpu" in jax.jit(call).lower(x).as_text()
        arrays.assert_same(call(x), expected)
        arrays.assert_same(jax.vmap(call)(x), expected)


@pytest.mark.parametrize("shape", [(2,), (5, 6), (3, 5), (7, 22), (310, 223)], ids=str)
def test_int4_values_are_dequantized_in_pairs(shape):
    random = np.random.default_rng(0)
    stored, scales = random.integers(-8, 8, (3, *shape)), random.uniform(1, 2, shape[-1]).astype(np.float32)
    expected = stored.astype(np.float32) * scales

    def dequantize(values):
        return jacl.dequantize(jacl.QuantizedArray(values, jacl.Quantization(scales, axis=-1)))

    with jax.default_device(jax.devices("cpu")[0]):
        x = jnp.asarray(stored.astype(jnp.int4))
        assert ("jacl_cpu" in jax.jit(dequantize).lower(x[0]).as_text()) == (x[0].size % 2 == 0)
        arrays.assert_same(dequantize(x[0]), expected[0])
        arrays.assert_same(jax.vmap(dequantize)(x), expected)
        arrays.assert_same(jax.jit(lambda x: dequantize(x.astype(jnp.int4)))(stored[1].astype(np.int8)), expected[1])
        arrays.assert_same(jax.jit(lambda: dequantize(x[2]))(), expected[2])


def test_few_plain_values_stay_in_xla():
    assert [jacl.exp.explain(np.ones(size, np.float32), platform="cpu").kernel for size in (3, 3000)] == [
        "xla",
        "cpu_map",
    ]


def test_vmap_over_few_values_is_one_map():
    random = np.random.default_rng(0)
    a, b = arrays.quantized(random, (50, 4, 3), np.int8), arrays.quantized(random, (50, 1), np.int8)
    add = jax.jit(jax.vmap(jax.vmap(jacl.add, (0, None))))
    with jax.default_device(jax.devices("cpu")[0]):
        arrays.assert_same(add(a, b), np.asarray(jacl.add(a, jax.tree.map(lambda x: x[:, None], b)).values))


def test_a_model_applies_float_functions_in_the_epilogue_before_them():
    random = np.random.default_rng(0)
    x, w = (random.normal(size=shape).astype(np.float32) for shape in ((1, 40, 24), (24, 24)))

    def block(x):
        hidden = jacl.activation(jacl.fully_connected(x, w), config=jacl.ActivationConfig(kind="gelu"))
        return jacl.sin(jacl.exp(jacl.minimum(jacl.add(hidden, x), np.float32(2))))

    with jax.default_device(jax.devices("cpu")[0]):
        model = jacl.trace(block, x)
        assert jax.jit(model).lower(x).as_text().count("custom_call") == 1
        with jacl.use_backend("xla"):
            expected = block(x)
        np.testing.assert_allclose(model(x), expected, atol=1e-4)


@pytest.mark.parametrize("operator", [jacl.output_stage, jacl.add, jacl.prelu], ids=lambda each: each.__name__)
def test_a_donated_array_is_updated_in_place(operator):
    x, vector = jax.device_put((np.ones((500, 64), np.float32), np.ones(64, np.float32)), jax.devices("cpu")[0])
    in_place, plain = (jax.jit(operator, donate_argnums=donated).lower(x, vector) for donated in (0, ()))
    assert in_place.compile().memory_analysis().temp_size_in_bytes == 0
    assert "jacl_cpu" in plain.as_text()


def test_rsqrt_has_the_bits_of_a_root_and_a_division():
    x = np.exp(np.random.default_rng(0).uniform(-60, 60, 4096)).astype(np.float32)
    with jax.default_device(jax.devices("cpu")[0]):
        np.testing.assert_array_equal(jacl.rsqrt(x), 1 / np.sqrt(x))
