import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jacl
from tests.support import arrays
from tests.support.arrays import assert_same

DTYPES = st.sampled_from(
    [
        bool,
        np.int8,
        np.uint8,
        np.int16,
        np.uint16,
        np.int32,
        np.uint32,
        np.float16,
        jnp.bfloat16,
        np.float32,
        np.complex64,
    ]
)


@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric"])
@given(arrays.RANDOM, arrays.shapes(0, 6, most=4), DTYPES, st.integers(0, 2))
def test_pad_equals_numpy(mode, random, shape, dtype, new_axes):
    x = np.asarray(random.integers(0, 100, shape)).astype(dtype)
    grown = x.reshape((1,) * new_axes + shape)
    most = {"constant": [3] * grown.ndim, "reflect": np.subtract(grown.shape, 1), "symmetric": grown.shape}[mode]
    widths = [random.integers(0, limit + 1, 2) for limit in most]
    options = {"constant_values": 1} if mode == "constant" else {}
    config = jacl.PadConfig(widths=widths, mode=mode, value=options.get("constant_values"))
    assert_same(jacl.pad(x, config=config), np.pad(grown, widths, mode, **options) if widths else x)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float64])
def test_pad_keeps_all_bits_of_wide_dtypes(dtype):
    x, value = np.array([2**53 - 1], dtype), 2**62 + 1
    with jax.enable_x64(True):
        assert_same(jacl.pad(x, config=jacl.PadConfig(widths=[(1, 0)], value=value)), np.array([value, x[0]], dtype))


def test_pad_fills_with_the_zero_point_unless_told_otherwise():
    x = jacl.QuantizedArray(np.array([5], np.uint8), jacl.Quantization(0.5, 200))
    padded = jacl.pad(x, config=jacl.PadConfig(widths=[(1, 1)]))
    assert (padded.values.tolist(), padded.quantization) == ([200, 5, 200], x.quantization)
    assert jacl.pad(x, config=jacl.PadConfig(widths=[(1, 1)], value=0)).values.tolist() == [0, 5, 0]


def test_pad_keeps_special_floats_apart():
    for value in (0.0, -0.0, np.inf, np.nan):
        padded = jacl.pad(jnp.ones(1), config=jacl.PadConfig(widths=[(1, 0)], value=value))
        assert np.asarray(padded)[0].tobytes() == np.float32(value).tobytes()


@given(arrays.RANDOM, arrays.shapes(0, 2), arrays.shapes(3, 3), DTYPES, st.sampled_from(["NHWC", "NCHW"]))
def test_vector_to_tensor(random, leading, image, dtype, layout):
    channels, height, width = image
    x = random.integers(0, 100, (*leading, channels * height * width)).astype(dtype)
    expected = np.zeros((*leading, height, width, channels), dtype)
    for i, j, c in np.ndindex(height, width, channels):
        expected[..., i, j, c] = x[..., (c * height + i) * width + j]
    actual = jacl.vector_to_tensor(x, config=jacl.VectorToTensorConfig(height=height, width=width, layout=layout))
    assert_same(actual, expected if layout == "NHWC" else np.moveaxis(expected, -1, -3))


@given(arrays.RANDOM, arrays.shapes(), arrays.STORAGE)
def test_reshape(random, shape, dtype):
    x = arrays.quantized(random, shape, dtype)
    target = [-1, *random.permutation(shape)[1:]]
    actual = jacl.reshape(x, config=jacl.ReshapeConfig(shape=target))
    assert actual.quantization == x.quantization
    assert_same(actual, x.values.reshape(target))


def test_a_channel_axis_follows_its_values():
    x = jacl.QuantizedArray(np.ones((2, 12), np.int8), jacl.Quantization([1.0, 2.0], axis=0))
    real = np.asarray(jacl.dequantize(x))
    reshaped = jacl.reshape(x, config=jacl.ReshapeConfig(shape=(1, 2, 3, 4)))
    assert_same(jacl.dequantize(reshaped), real.reshape(1, 2, 3, 4))
    image = jacl.vector_to_tensor(x, config=jacl.VectorToTensorConfig(height=2, width=2))
    assert_same(jacl.dequantize(image), real.reshape(2, 2, 2, 3))
    with pytest.raises(jacl.ValidationError, match="splits or merges the axis"):
        jacl.reshape(x, config=jacl.ReshapeConfig(shape=(12, 2)))


def test_a_scatter_of_bfloat16_has_derivatives():
    x, updates, indices = jnp.ones(3, jnp.bfloat16), jnp.array([5, 7], jnp.bfloat16), jnp.array([[2], [2]])
    y, pull_back = jax.vjp(lambda x, updates: jacl.scatter_nd(x, indices, updates), x, updates)
    assert y.tolist() == [1, 1, 7]
    assert [part.tolist() for part in pull_back(jnp.array([2, 3, 4], jnp.bfloat16))] == [[2, 3, 0], [0, 4]]
