"""Traced functions keep their values for tiny, huge, infinite and NaN inputs."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import special

import jacl
from jacl.saving import tflite_bytes
from tests.formats.jaxpr.support import EXTREMES, FINITE, assert_close, check, layers
from tests.support.networks import weights
from tests.support.tiers import tiered
from tools.litert import LiteRT

pytestmark = pytest.mark.usefixtures("standard_promotion")
SLOPE = math.sqrt(2 / math.pi)

SPELLINGS = {
    "relu by where": (lambda x: jnp.where(x < 0, 0, x), "relu"),
    "relu6 by clip": (lambda x: jnp.clip(x, 0, 6), "relu6"),
    "relu6 by clamp": (lambda x: lax.clamp(0.0, x, 6.0), "relu6"),
    "leaky by maximum": (lambda x: jnp.maximum(0.2 * x, x), "leaky_relu"),
    "leaky by halves": (lambda x: jnp.maximum(x, 0) + 0.1 * jnp.minimum(x, 0), "leaky_relu"),
    "leaky by less": (lambda x: jnp.where(x < 0, x / 8, x), "leaky_relu"),
    "elu by exp": (lambda x: jnp.where(x > 0, x, 2 * (jnp.exp(x) - 1)), "elu"),
    "celu": (jax.nn.celu, "elu"),
    "own softplus": (lambda x: jnp.log1p(jnp.exp(-abs(x))) + jnp.maximum(0, x), "softplus"),
    "swish by division": (lambda x: x / (1 + jnp.exp(-x)), "swish"),
    "hard swish by clip": (lambda x: jnp.clip(x / 6 + 0.5, 0, 1) * x, "hard_swish"),
    "hard swish, divided last": (lambda x: x * jax.nn.relu6(x + 3) / 6, "hard_swish"),
    "gelu by erf": (lambda x: x * 0.5 * (1 + special.erf(x / math.sqrt(2))), "gelu"),
    "gelu by halves": (lambda x: x * (0.5 + 0.5 * lax.erf(x * 0.70710678)), "gelu"),
    "gelu by pow": (lambda x: 0.5 * x * (1 + jnp.tanh(SLOPE * (x + 0.044715 * jnp.power(x, 3.0)))), "gelu_tanh"),
    "fast gelu": (lambda x: 0.5 * x * (1 + jnp.tanh(x * 0.7978845608 * (1 + 0.044715 * x * x))), "gelu_tanh"),
}
NEARLY_KNOWN = {
    "epsilon after softplus": lambda x: 1 / (jax.nn.softplus(x) + 1e-6),
    "epsilon after sigmoid": lambda x: jnp.log(jax.nn.sigmoid(x) + 1e-8),
    "epsilon in a gate": lambda x: x * (jax.nn.sigmoid(x) + 1e-9),
    "epsilon in gelu": lambda x: jnp.where(x < -10, 0.5 * x * ((1 + lax.erf(x / math.sqrt(2))) + 1e-3), 0),
    "epsilon in a divisor": lambda x: 1 / (1e-3 + jnp.exp(-x)),
    "clipped sigmoid": lambda x: jnp.log(jnp.clip(jax.nn.sigmoid(x), 1e-7, 1 - 1e-7)),
    "clipped tanh": lambda x: 1 - jnp.clip(jnp.tanh(x), -1, 1 - 1e-7) * (abs(x) > 10),
    "tiny floor": lambda x: 1 / jnp.maximum(jax.nn.relu(x), 1e-20),
    "band": lambda x: jnp.where((x > 10) & (x < 20), 0.0, x),
    "point": lambda x: jnp.where(x == 2.5, 0, jax.nn.relu(x)),
    "nan_to_num": jnp.nan_to_num,
    "finite only": lambda x: jnp.where(jnp.isfinite(x), x, 0),
    "relu that drops NaN": lambda x: jnp.where(x > 0, x, 0.0),
    "clamp that drops NaN": lambda x: jnp.where(x <= 6, x, 6.0),
    "crossed bounds": lambda x: jnp.minimum(jnp.maximum(x, 3), 1),
    "other bound": lambda x: jnp.where(x > 6, 5.0, x),
    "zero slope": lambda x: jnp.where(x >= 0, x, 0 * x),
    "steep slope": lambda x: jnp.maximum(x, 2 * x),
    "infinite slope": lambda x: jnp.where(x > 0, x, x * np.inf),
    "difference": lambda x: x - x,
}
FUNCTIONS = {
    **{name: getattr(lax, name) for name in ("erf", "erfc", "expm1", "log1p", "round", "cbrt", "sinh", "cosh")},
    **{name: getattr(lax, name) for name in ("atan", "asin", "acos", "asinh", "acosh", "atanh", "exp2")},
    **{name: getattr(jax.nn, name) for name in ("softplus", "log_sigmoid", "selu", "mish")},
    "tan": lambda x: jnp.tan(jnp.clip(x, -9, 9)),
    "remainder": lambda x: (jnp.fmod(x, 0.75), x % -2.5, jnp.fmod(7, x)),
    "logsumexp": lambda x: special.logsumexp(jnp.stack([x, x / 2, jnp.ones_like(x)]), 0),
}
NARROW = [jnp.float16, jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float8_e4m3fnuz, jnp.float4_e2m1fn]


@pytest.mark.parametrize("name", tiered(SPELLINGS, 4))
def test_an_activation_is_one_layer_in_its_usual_spellings(name):
    function, kind = SPELLINGS[name]
    assert layers(check(function, EXTREMES, saved=False, atol=1e-6)) == [kind]


@pytest.mark.parametrize("name", tiered(NEARLY_KNOWN, 4))
def test_what_a_formula_adds_to_an_activation_stays(name):
    check(NEARLY_KNOWN[name], EXTREMES, saved=False, atol=0)


@pytest.mark.parametrize("name", tiered(FUNCTIONS, 6))
def test_functions_keep_their_relative_accuracy_also_in_a_file(name):
    model, expected = check(FUNCTIONS[name], EXTREMES, saved=False, atol=0), FUNCTIONS[name](FINITE)
    saved = LiteRT(tflite_bytes(jacl.trace(FUNCTIONS[name], FINITE)))(FINITE)
    assert model.outputs[0].dtype == np.float32
    for got, wanted in zip(saved, jax.tree.leaves(expected), strict=True):
        is_finite = np.isfinite(wanted)  # LiteRT's reference kernels saturate at the largest float.
        np.testing.assert_allclose(got[is_finite], wanted[is_finite], rtol=2e-5, atol=1e-37)


@pytest.mark.parametrize("dtype", tiered([np.dtype(dtype) for dtype in NARROW], 3))
def test_a_cast_through_a_narrower_float_rounds(dtype):
    grid = np.arange(2 ** (8 * dtype.itemsize)).astype(f"u{dtype.itemsize}").view(dtype)
    with np.errstate(all="ignore"):
        grid = np.unique(grid.astype(np.float32))
        grid = grid[np.isfinite(grid) & (abs(grid) > 1e-36)]
        ties = grid[:-1] / 2 + grid[1:] / 2
        x = np.concatenate([grid, ties, np.nextafter(ties, 0), ties * 1.00001, grid[-1:] * 1.003, FINITE[0]])[None]
        expected = x.astype(dtype).astype(np.float32)
    model = jacl.trace(lambda x: x.astype(dtype).astype(np.float32), x)
    np.testing.assert_array_equal(model(x), expected)
    np.testing.assert_array_equal(LiteRT(tflite_bytes(model))(x)[0], expected)


def test_arithmetic_in_half_floats_rounds_and_overflows():
    def function(x):
        half = x.astype(jnp.float16)
        return (half * 300 + np.float16(0.1)) / 7, (x > 1).astype(jnp.bfloat16) * 257 + x.astype(jnp.bfloat16)

    with np.errstate(all="ignore"):
        expected = function(EXTREMES)  # In NumPy, which rounds after every step.
    assert_close(jacl.trace(function, EXTREMES)(EXTREMES), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "after", [lambda y: (y + 1) + 1e-9, lambda y: y * 1e-25 * 1e-25 * 1e30, lambda y: y * 1e20 * 1e20], ids=range(3)
)
def test_a_step_is_not_folded_into_a_layer_that_would_lose_it(after):
    model = jacl.trace(lambda x: after(x @ np.eye(2, dtype=np.float32)), np.ones((1, 2), np.float32))
    assert len(layers(model)) > 1


def test_a_nan_in_one_group_of_a_transposed_convolution_stays_in_it():
    def function(x):
        numbers = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, weights(2, 2, 1, 2), (1, 1), [(2, 2)] * 2, (2, 2), (2, 1), numbers, 2)

    x = np.ones((1, 3, 3, 2), np.float32)
    x[0, 1, 1, 0] = np.nan
    check(function, x)


def test_a_matrix_near_that_of_a_resize_is_no_resize():
    matrix = np.asarray(jax.image.resize(np.eye(3, dtype=np.float32), (3, 6), "bilinear")) + np.float32(1e-7)
    check(lambda x: x @ matrix, np.float32([[1e9, 0, 0]]))


def test_a_float64_constant_beyond_float32_is_refused():
    with jax.enable_x64(True), pytest.raises(jacl.ModelError, match="outside the range of float32"):
        jacl.trace(lambda x: jnp.log(x.astype(np.float64) + 1e-300), FINITE)
