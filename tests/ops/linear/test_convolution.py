import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jacl
from tests.support import arrays, reference
from tests.support.arrays import assert_close, assert_same

FLOATS = st.sampled_from([np.float32, np.float16, jnp.bfloat16])


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def geometries(draw, depthwise=False):
    """(NHWC shape, OHWI shape, config), with at least one window."""
    size, dilation = draw(pairs(1, 5)), draw(st.one_of(st.just((1, 1)), pairs(1, 3)))
    image = [(k - 1) * d + draw(st.integers(1, 7)) for k, d in zip(size, dilation, strict=True)]
    groups = draw(st.integers(1, 9) if depthwise else st.sampled_from([1, 1, 2, 3]))
    depth, outputs = (1, draw(st.integers(1, 3))) if depthwise else (draw(st.integers(1, 9)), draw(st.integers(1, 5)))
    config = jacl.Conv2dConfig(
        stride=draw(pairs(1, 4)),
        dilation=dilation,
        padding=draw(st.one_of(st.sampled_from(["valid", "same"]), st.tuples(pairs(0, 3), pairs(0, 3)))),
        groups=1 if depthwise else groups,
        ceil_mode=draw(st.booleans()),
        layout=draw(st.sampled_from(["NHWC", "NCHW"])),
        weight_layout=draw(st.sampled_from([None, None, "OHWI", "OIHW", "HWIO"])),
        method=draw(st.sampled_from(["auto", "direct", "gemm"])),
    )
    return (draw(st.integers(1, 2)), *image, groups * depth), (groups * outputs, *size, depth), config


def arrange(array, source, target):
    """Move a plain or quantized array from one order of lettered axes to another."""
    values = array.values if isinstance(array, jacl.QuantizedArray) else array
    dropped = [axis for axis in source if axis not in target]
    values = values.transpose([source.index(axis) for axis in [*dropped, *target]])[(0,) * len(dropped)]
    if not isinstance(array, jacl.QuantizedArray):
        return values
    old = array.quantization
    moved = old if old.axis is None else jacl.Quantization(old.scale, old.zero_point, target.index(source[old.axis]))
    return jacl.QuantizedArray(values, moved)


def run(x, w, bias, config, depthwise, prepared=False):
    """Call the operator in the config's layouts, on NHWC and OHWI arguments, and return NHWC values."""
    operator = jacl.depthwise_conv2d if depthwise else jacl.conv2d
    defaults = {"NHWC": "HWO", "NCHW": "OHW"} if depthwise else {"NHWC": "OHWI", "NCHW": "OIHW"}
    x, w = arrange(x, "NHWC", config.layout), arrange(w, "OHWI", config.weight_layout or defaults[config.layout])
    operands = (operator.prepare(x, w, bias, config=config),) if prepared else (w, bias)
    y = operator(x, *operands, config=config)
    if isinstance(y, jacl.QuantizedArray):
        assert y.quantization == (config.output or x.quantization)
    return arrange(np.asarray(jax.tree.leaves(y)[0]), config.layout, "NHWC")


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("x_dtype", [np.int8, np.uint8, np.int16])
@given(st.data(), arrays.RANDOM, arrays.BYTES, arrays.PROFILES, arrays.ACTIVATIONS, st.booleans(), st.booleans())
def test_quantized(depthwise, x_dtype, data, random, w_dtype, profile, activation, per_channel, prepared):
    x_shape, w_shape, config = data.draw(geometries(depthwise))
    x = arrays.quantized(random, x_shape, x_dtype)
    w = arrays.quantized(random, w_shape, w_dtype, axis=0 if per_channel else None)
    bias = arrays.layer_bias(random, w_shape[0], x_dtype)
    if x_dtype == np.int16 or random.random() < 0.8:
        output = arrays.layer_output(random, x, w, np.prod(w_shape[1:]))
        config = dataclasses.replace(config, output=output, activation=activation, profile=profile)
    sums = reference.convolve(reference.centred(x), reference.centred(w), bias, config)
    with jacl.use_backend(random.choice(["auto", "xla"])):
        actual = run(x, w, bias, config, depthwise, prepared)
    assert_same(actual, reference.finish_layer(sums, x, w, config, "convolution"))


@pytest.mark.parametrize("depthwise", [False, True])
@given(st.data(), arrays.RANDOM, FLOATS, arrays.ACTIVATIONS, st.booleans(), st.booleans())
def test_float(depthwise, data, random, dtype, activation, has_bias, prepared):
    x_shape, w_shape, config = data.draw(geometries(depthwise))
    config = dataclasses.replace(config, activation=activation)
    x, w, bias = (random.normal(size=shape).astype(dtype) for shape in (x_shape, w_shape, w_shape[:1]))
    bias = bias if has_bias else None
    sums = reference.convolve(x.astype(np.float64), w.astype(np.float64), bias, config)
    assert_close(run(x, w, bias, config, depthwise, prepared), sums.clip(*reference.ACTIVATIONS[activation]), dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@given(st.data(), arrays.RANDOM, st.booleans(), st.booleans())
def test_fixed_point(dtype, data, random, depthwise, has_bias):
    x_shape, w_shape, config = data.draw(geometries(depthwise))
    position = data.draw(st.integers(1, 6 if dtype == np.int8 else 14))
    narrowing = int(random.choice([0, 4 * np.dtype(dtype).itemsize]))
    x, w, bias = (arrays.integers(random, shape, dtype) >> narrowing for shape in (x_shape, w_shape, w_shape[:1]))
    bias = bias if has_bias else None
    fixed = [None if a is None else jacl.QuantizedArray(a, jacl.FixedPoint(position)) for a in (x, w, bias)]
    assert_same(run(*fixed, config, depthwise), reference.convolve_fixed_point(x, w, bias, position, config))


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_fixed_point_saturates_after_every_addition(dtype):
    top = np.iinfo(dtype).max
    x = np.full((1, 1, 1, 16), top, dtype)
    w = np.array([top] * 8 + [-top] * 8, dtype).reshape(1, 1, 1, 16)
    expected = reference.convolve_fixed_point(x, w, None, 1, jacl.Conv2dConfig())
    assert expected.item() == -top - 1  # The exact sum is about 0.
    assert_same(jacl.conv2d(*(jacl.QuantizedArray(a, jacl.FixedPoint(1)) for a in (x, w))), expected)


@pytest.mark.parametrize(("depthwise", "method"), [(True, "auto"), (False, "direct"), (False, "gemm")])
def test_kernels_too_large_to_unroll(depthwise, method):
    random = np.random.default_rng(0)
    x = arrays.quantized(random, (1, 21, 13, 3), np.uint8)
    w = arrays.quantized(random, (3, 9, 8, 1 if depthwise else 3), np.uint8)
    config = jacl.Conv2dConfig(stride=2, dilation=(2, 1), padding="same", method=method)
    expected = reference.convolve(reference.centred(x), reference.centred(w), None, config)
    assert_same(run(x, w, None, config, depthwise), expected.astype(np.int32))


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_an_unbatched_image_gives_an_unbatched_result(layout):
    random = np.random.default_rng(1)
    x, w = arrays.quantized(random, (1, 5, 6, 3), np.int8), arrays.quantized(random, (4, 3, 3, 3), np.int8)
    config = jacl.Conv2dConfig(layout=layout, weight_layout="OHWI")
    expected = reference.convolve(reference.centred(x), reference.centred(w), None, config).astype(np.int32)
    image = jax.tree.map(lambda values: values[0], arrange(x, "NHWC", layout))
    assert_same(jacl.conv2d(image, w, config=config), arrange(expected, "NHWC", layout)[0])


def test_half_floats_are_summed_in_float32():
    x, w = jnp.ones((1, 2, 2, 2048), jnp.bfloat16), jnp.ones((1, 2, 2, 2048), jnp.bfloat16)
    assert jacl.conv2d(x, w).item() == 8192


@pytest.mark.parametrize("groups", [1, 4])
def test_gradients_equal_those_of_lax(groups):
    random = np.random.default_rng(2)
    x, w, bias = (random.normal(size=s).astype(np.float32) for s in ((2, 6, 5, 4), (3, 3, 4 // groups, 8), (8,)))
    config = jacl.Conv2dConfig(stride=2, padding="same", groups=groups, weight_layout="HWIO", activation="relu")

    def plain(x, w, bias):
        numbers = ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, w, (2, 2), "SAME", None, None, numbers, groups, precision="highest")
        return jnp.sum(jax.nn.relu(y + bias[None, None, None]) ** 2)

    actual = jax.grad(lambda *a: jnp.sum(jacl.conv2d(*a, config=config) ** 2), (0, 1, 2))(x, w, bias)
    for ours, theirs in zip(actual, jax.grad(plain, (0, 1, 2))(x, w, bias), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def test_a_float_depthwise_convolution_of_values_cast_from_int8():
    random, config = np.random.default_rng(3), jacl.Conv2dConfig(groups=8)
    x, w = (random.integers(-128, 128, shape, np.int8) for shape in ((2, 9, 9, 8), (8, 3, 3, 1)))
    actual = jax.jit(lambda x, w: jacl.conv2d(x.astype(np.float32), w.astype(np.float32), config=config))(x, w)
    np.testing.assert_allclose(
        actual, reference.convolve(x.astype(np.int64), w.astype(np.int64), None, config), atol=0.1
    )


@pytest.mark.parametrize(
    ("method", "size", "fields"),
    [
        *(("winograd", size, {}) for size in [(3, 3), (5, 5), (1, 7), (2, 1)]),
        ("fft", (9, 4), {}),
        ("fft", (3, 2), {"stride": (2, 3), "dilation": 2, "groups": 2}),
    ],
)
def test_winograd_and_fft_give_the_sums(method, size, fields):
    random, config = np.random.default_rng(0), jacl.Conv2dConfig(padding="same", method=method, **fields)
    x, w = (random.normal(size=shape).astype(np.float32) for shape in [(2, 10, 11, 4), (6, *size, 4 // config.groups)])
    expected = jax.lax.conv_general_dilated(
        x, w, config.stride, "SAME", None, config.dilation, ("NHWC", "OHWI", "NHWC"), config.groups, precision="highest"
    )
    assert jacl.conv2d.explain(x, w, config=config).kernel == method
    np.testing.assert_allclose(jacl.conv2d(x, w, config=config), expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("backend", ["auto", "xla"])
@pytest.mark.parametrize("spoiler", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("w_shape", [(3, 31, 31, 3), (1, 15, 15, 3), (32, 3, 3, 32)])
def test_by_default_a_value_affects_only_the_windows_that_hold_it(w_shape, spoiler, backend):
    random, reach = np.random.default_rng(0), w_shape[1] // 2
    x, w = (random.normal(size=shape).astype(np.float32) for shape in [(1, 64, 64, w_shape[3]), w_shape])
    with jacl.use_backend(backend):
        clean = np.array(jacl.conv2d(x, w, config=jacl.Conv2dConfig(padding="same")))
        x[0, 40, 21, 1] = spoiler
        spoiled = np.array(jacl.conv2d(x, w, config=jacl.Conv2dConfig(padding="same")))
    for y in (clean, spoiled):
        y[0, 40 - reach : 41 + reach, 21 - reach : 22 + reach] = 0
    np.testing.assert_array_equal(spoiled, clean)


@pytest.mark.parametrize(("profile", "expected"), [("litert", 2**24 + 2), ("xnnpack", 2**24), ("xnnpack-arm", 2**24)])
@pytest.mark.parametrize("groups", [1, 2])
def test_cpu_kernels_add_a_float_bias_where_the_runtime_does(profile, expected, groups):
    """In float32, (1 + 1) + 2**24 is exact, but 2**24 + 1 rounds back to 2**24."""
    x, w = np.ones((1, 4, 5, 2), np.float32), np.zeros((2, 1, 2, 2 // groups), np.float32)
    w[..., 0] = 1
    bias, config = np.full(2, 2**24, np.float32), jacl.Conv2dConfig(groups=groups, profile=profile)
    if not jacl.conv2d.explain(x, w, bias, config=config).kernel.startswith("cpu_"):
        pytest.skip("no generated CPU kernel runs here")
    np.testing.assert_array_equal(jacl.conv2d(x, w, bias, config=config), np.full((1, 4, 4, 2), expected, np.float32))
