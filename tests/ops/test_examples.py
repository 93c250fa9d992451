"""Every operator, on each kind of array and each layout that it takes, against NumPy or the real ACL."""

import contextlib
import dataclasses

import jax
import numpy as np
import pytest

import jacl
from jacl.core.operator import REGISTRY
from tests.support.examples import EXAMPLES, Key, build, recorded, recorded_keys
from tests.support.examples.case import BYTES, leaves, real
from tests.support.tiers import tiered

TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2}
HAS_VARIANTS_FOR_FLOATS = ("activation", "fft", "fft2d", "lstm", "conv_transpose2d", "pool2d", "pool3d")


def keys():
    for name, operator in REGISTRY.items():
        yield from (Key(name, kind) for kind in operator._types)
        if "layout" in {field.name for field in dataclasses.fields(operator.config_type)}:
            yield from (Key(name, kind, 0, "NCHW") for kind in ("float32", "qint8") if kind in operator._types)
        if name in HAS_VARIANTS_FOR_FLOATS:
            yield from (Key(name, "float32", variant) for variant in range(1, EXAMPLES[name].variants))


def with_enough_bits(kind):
    return jax.enable_x64(True) if kind in ("float64", "int64", "uint64", "complex128") else contextlib.nullcontext()


def assert_near(actual, expected, slack):
    """Compare a result with real values: floats by their precision, and stored values within `slack` steps."""
    assert actual.shape == np.shape(expected)
    if isinstance(actual, jacl.QuantizedArray):
        actual, expected = actual.values, expected / actual.quantization.scale + actual.quantization.zero_point
    if actual.dtype.kind in "iu":
        info = np.iinfo(actual.dtype)
        np.testing.assert_allclose(np.float64(actual), np.float64(expected).clip(info.min, info.max), 0, slack + 1e-6)
    else:
        tolerance = TOLERANCES.get(actual.dtype.name, 2e-5)
        np.testing.assert_allclose(real(actual), expected, tolerance, tolerance)


def like_acl(key):
    """Return the real results that ACL gave for the same real inputs, in this kind or in a twin of it."""
    twins = [key.kind, *(BYTES if key.kind in BYTES and recorded(key._replace(kind="quint8", layout="NCHW")) else [])]
    for kind in [*twins, "float32"]:
        for layout in (key.layout, "NHWC", "NCHW"):
            if results := recorded(twin := key._replace(kind=kind, layout=layout)):
                case = build(twin)
                specs = leaves(case.operator.validate(*case.arrays, **case.keywords))
                results = [real(array) for array in jax.tree.structure(specs).unflatten(results)]
                axes = (-1, 1) if layout == "NHWC" else (1, -1)
                return [np.moveaxis(y, *axes) if y.ndim == 4 and layout != key.layout else y for y in results]
    raise AssertionError(f"{key} has no expectation")


def test_every_operator_has_an_example():
    assert set(EXAMPLES) == set(REGISTRY)


@pytest.mark.parametrize("key", tiered(keys(), one_in=8, always=lambda key: key.kind in ("float32", "qint8")))
def test_each_kind_and_layout(key):
    case = build(key)
    with with_enough_bits(key.kind):
        results = leaves(computed := case(*case.arrays))
        specs = leaves(case.operator.validate(*jax.eval_shape(lambda: case.arrays), **case.keywords, out=computed))
    if case.reference is None:
        expected, slack = like_acl(key), 1
    else:
        arrays = jax.tree.map(real, case.arrays, is_leaf=lambda node: isinstance(node, jacl.QuantizedArray))
        expected, slack = leaves(case.reference(*arrays)), case.slack
    assert [spec.shape for spec in specs] == list(map(np.shape, expected)), (
        "validate must foresee the reference's shapes"
    )
    for actual, values in zip(results, expected, strict=True):
        assert_near(actual, values, slack)


@pytest.mark.parametrize("key", tiered(recorded_keys(), one_in=3))
def test_the_acl_profile_gives_what_acl_gave(key):
    case = build(key)
    for actual, expected in zip(jax.tree.leaves(case(*case.arrays)), recorded(key), strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
        elif case.acl.departure:
            limits = np.iinfo(expected.dtype)
            as_acl, as_documented = (values.clip(limits.min, limits.max) for values in case.acl.departure())
            np.testing.assert_array_equal(expected, as_acl)
            np.testing.assert_array_equal(actual, as_documented)
            assert np.abs(as_acl - as_documented).max() <= 1
        else:
            distances = np.abs(np.int64(actual) - np.int64(expected))
            assert distances.max() <= 1, f"{np.mean(distances > 0):.2%} differ, by up to {distances.max()}"
            assert distances.mean() <= case.acl.share, f"{distances.mean():.2%} differ by 1"
