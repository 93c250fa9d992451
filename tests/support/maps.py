"""Seeded random calls of the elementwise operators: ragged shapes that broadcast, and extreme values."""

import jax.numpy as jnp
import numpy as np

import jacl
from jacl.core import dtypes
from jacl.core.operator import REGISTRY
from jacl.profiles import PROFILES
from tests.support import arrays

_ARITHMETIC = ("add", "subtract", "multiply", "divide", "floor_divide", "minimum", "maximum", "squared_difference")
_ARITHMETIC += ("power", "prelu")
_OF_TWO = (*_ARITHMETIC, "floor_mod", "atan2", "shift_left", "shift_right", "logical_and", "logical_or")
_OF_TWO += ("bitwise_and", "bitwise_or", "bitwise_xor", "equal", "not_equal", "less", "greater_equal")
_OF_ONE = ("abs", "negative", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "floor", "ceil", "round", "sign")
_OF_ONE += ("logical_not", "bitwise_not", "fake_quantize", "requantize")
_ACTIVATIONS = ("relu", "relu6", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "square", "leaky_relu")
_ACTIVATIONS += ("elu", "swish", "tanh", "linear")
_NOT_IN_FLOAT64 = ("exp",)
_SPECIAL = (0, -0.0, 1, -1, 0.5, 2.5, -3, 6, 1e-3, 100, -100, 6e4, np.inf, -np.inf, np.nan)


def _keys(*names):
    kinds = {name: [kind for kind in REGISTRY[name]._types if "complex" not in kind] for name in names}
    return [
        f"{name} {kind}" for name in names for kind in kinds[name] if (kind != "float64" or name not in _NOT_IN_FLOAT64)
    ]


# Each key is an operator or a kind of activation, and a kind of array. The first are one map, and nothing else.
KEYS = _keys(*_OF_TWO, *_OF_ONE, "select")
KEYS += [f"{name} {kind}" for name in _ACTIVATIONS for kind in ("float32", "bfloat16", "qint16")]
WRAPPED_KEYS = _keys("batch_norm", "normalize_channels", "add_mul_add", "fill")
WRAPPED_KEYS = [key for key in WRAPPED_KEYS if not key.endswith("64")]


def needs_x64(key):
    return key.endswith("64")


def _array(random, shape, kind):
    dtype = jnp.dtype(kind.removeprefix("q"))
    if kind[0] == "q":
        zero_point = int(random.integers(*dtypes.limits(dtype))) if dtype.itemsize == 1 else 0
        scale = float(random.uniform(2, 8)) / dtypes.limits(dtype)[1]
        return jacl.QuantizedArray(_array(random, shape, dtype.name), jacl.Quantization(scale, zero_point))
    if dtype == dtypes.BOOL:
        return np.asarray(random.random(shape) < 0.5)
    if dtypes.is_float(dtype):
        special, usual = random.choice(_SPECIAL, shape), random.normal(size=shape) * 3
    else:
        low, high = dtypes.limits(dtype)
        special = random.choice(np.array([low, low + 1, high, 0, 1, max(low, -1), 2], dtype), shape)
        usual = random.integers(low, high, shape, dtype) >> random.integers(0, 8 * dtype.itemsize, shape).astype(dtype)
    return np.where(random.random(shape) < 0.3, special, usual).astype(dtype)


def random_call(key, random):
    """Return an operator, its arguments and its config."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    name, kind = key.split()
    operator = jacl.activation if name in _ACTIVATIONS else REGISTRY[name]
    shape = pick((2, 3, 131), (41, 5, 3), (1, 2, 300), (9, 7, 24), (5, 2, 64))
    x, fields = _array(random, shape, kind), {"kind": name} if name in _ACTIVATIONS else {}
    other = _array(random, pick(shape, shape, shape[2:], (*shape[:2], 1), (shape[0], 1, shape[2]), ()), kind)
    arguments = pick((x, other), (other, x)) if name in _OF_TWO else (x,)
    if hasattr(operator.config_type, "profile") and (kind != "qint16" or name not in _OF_TWO):
        fields["profile"] = pick(*PROFILES)
    if name in _ARITHMETIC:
        fields |= _arithmetic(name, kind, pick)
    elif name == "select":
        other = jacl.QuantizedArray(other.values, x.quantization) if kind[0] == "q" else other
        arguments = _array(random, pick(shape, shape[2:]), pick("bool", "uint8")), x, other
    elif name.endswith("quantize"):
        dtype = pick(np.int8, np.uint8)
        arguments = x, arrays.quantization(random, dtype), dtype
    elif name in ("batch_norm", "normalize_channels"):
        fields["layout"], count = pick("NHWC", "NCHW"), pick(2, 3, 4) if name == "batch_norm" else 2
        arguments = x, *(_array(random, shape[0 if fields["layout"] == "NCHW" else 2], kind) for _ in range(count))
    elif name == "add_mul_add":
        arguments = x, *(_array(random, each, kind) for each in (shape, shape[2], shape[2]))
    elif name == "fill":
        fields["value"] = 1
    return operator, arguments, operator.config_type(**fields)


def _arithmetic(name, kind, pick):
    fields = {"activation": pick(None, None, None, "relu6")}
    if "float" in kind or kind[0] == "q":
        return fields
    if kind.endswith("64") or name == "power" or (name, kind) == ("multiply", "uint32"):
        return fields | {"overflow": "wrap"}
    scale = {"scale": pick(1.0, 1 / 255, 1 / 16)} if name == "multiply" else {}
    return fields | scale | {"overflow": pick("saturate", "saturate", "wrap")}


def assert_matches(actual, expected, is_exact=False):
    """Integers and exact floats keep every bit, but for a NaN's. Other floats keep all but the last few."""
    assert actual.dtype == expected.dtype
    if not dtypes.is_float(expected.dtype):
        return np.testing.assert_array_equal(actual.view(np.uint8), expected.view(np.uint8))
    step = float(jnp.finfo(expected.dtype).eps)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_allclose(actual, expected, 0 if is_exact else max(step, 2e-6), 0 if is_exact else 2e-6)
    are_zeros = (actual == 0) & (expected == 0)
    np.testing.assert_array_equal(np.signbit(actual[are_zeros]), np.signbit(expected[are_zeros]))
