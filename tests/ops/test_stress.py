"""Operators at large sizes, with huge windows, and on NaN and infinities."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import jacl
from tests.support.arrays import assert_same
from tests.support.tiers import tiered


def quantized(values, scale=1.0, zero_point=0):
    return jacl.QuantizedArray(values, jacl.Quantization(scale, zero_point))


def test_an_area_resize_of_a_large_image_does_not_overflow():
    x = np.full((1080, 1920, 1), 30000, np.int16)
    assert_same(jacl.resize(x, config=jacl.ResizeConfig(size=4, kind="area")), x[:4, :4])


def test_an_area_resize_keeps_a_nan_in_its_own_cell():
    x = np.ones((64, 64, 1), np.float32)
    x[8, 8] = np.nan
    y = jacl.resize(x, config=jacl.ResizeConfig(size=4, kind="area"))
    assert np.argwhere(np.isnan(y)).tolist() == [[0, 0, 0]]


def test_an_area_resize_reads_each_cell_a_few_times():
    resize = jax.jit(lambda x: jacl.resize(x, config=jacl.ResizeConfig(size=1000, kind="area")))
    on_cpu = jax.device_put(np.zeros((2000, 2000, 1), np.float32), jax.devices("cpu")[0])
    assert resize.lower(on_cpu).cost_analysis()["flops"] < 50 * 2000**2


@pytest.mark.parametrize("profile", tiered(["acl", "litert", "xnnpack"], 0, lambda profile: profile == "litert"))
def test_a_mean_whose_sum_passes_int32(profile):
    x = np.full((2, 9_000_000), 250, np.uint8)
    x[1] = 7
    y = jacl.mean(quantized(x), config=jacl.ReduceConfig(axis=1, profile=profile))
    assert y.values.tolist() == [250, 7]


@pytest.mark.parametrize("length", [7, 5000])
def test_extremes_keep_a_nan(length):
    x = np.ones((2, 1, length, 1), np.float32)
    x[0, 0, -1] = np.nan
    results = [operator(x, config=jacl.ReduceConfig(axis=2)) for operator in (jacl.reduce_max, jacl.reduce_min)]
    results += [
        jacl.pool2d(x),
        jacl.pool2d(x[:, :, 1:], config=jacl.Pool2dConfig(window=(1, length), padding=(0, 1)))[:, :, 0],
    ]
    for y in results:
        np.testing.assert_array_equal(y.ravel(), [np.nan, 1])


@pytest.mark.parametrize(("kernel", "stride"), [((3, 3), (2, 2)), ((1, 4), (2, 3))])
def test_a_transposed_convolution_keeps_an_infinity_to_the_cells_that_it_reaches(kernel, stride):
    random = np.random.default_rng(0)
    x, w, bias = (random.uniform(1, 2, shape).astype(np.float32) for shape in [(3, 3, 2), (5, *kernel, 2), 5])
    x[1, 1, 0] = np.inf
    expected = np.tile(bias, (2 * stride[0] + kernel[0], 2 * stride[1] + kernel[1], 1))
    for row, column in np.ndindex(3, 3):
        cells = expected[row * stride[0] :, column * stride[1] :][: kernel[0], : kernel[1]]
        cells += (w * x[row, column]).sum(-1).transpose(1, 2, 0)
    config = jacl.ConvTranspose2dConfig(stride=stride)
    prepared = jacl.conv_transpose2d.prepare(x, w, bias, config=config)
    for y in (jacl.conv_transpose2d(x, w, bias, config=config), jacl.conv_transpose2d(x, prepared, config=config)):
        np.testing.assert_allclose(y, expected, rtol=1e-6)


def test_l2_pooling_has_a_zero_gradient_at_zero():
    config = jacl.Pool2dConfig(kind="l2", window=(1, 2))
    gradient = jax.grad(lambda x: jacl.pool2d(x, config=config).sum())(jnp.array([[[0.0], [0.0], [3.0], [-3.0]]]))
    np.testing.assert_allclose(gradient.ravel(), [0, 0, 0.5, -0.5], rtol=1e-6)


@pytest.mark.parametrize(
    ("operator", "w_shape"),
    [(jacl.conv2d, (4, 3, 3, 2)), (jacl.depthwise_conv2d, (3, 3, 4)), (jacl.fully_connected, (4, 2))],
)
def test_a_dynamic_range_layer_has_the_gradient_of_the_float_layer(operator, w_shape):
    random = np.random.default_rng(0)
    x, w = random.normal(size=(1, 5, 5, 2)).astype(np.float32), random.integers(-127, 128, w_shape, np.int8)

    def gradient(weights):
        return jax.grad(lambda x: operator(x, weights).sum())(x)

    np.testing.assert_allclose(gradient(quantized(w, 0.25)), gradient(w * np.float32(0.25)), rtol=1e-6)


@pytest.mark.parametrize("kind", ["max", "average"])
@pytest.mark.parametrize(("window", "stride"), [((16384, 16384), 1), ((45, 38), (1, 2))])
def test_a_window_far_beyond_the_image(kind, window, stride):
    x = np.random.default_rng(0).integers(0, 256, (30, 40, 2), np.uint8)
    y = jacl.pool2d(quantized(x), config=jacl.Pool2dConfig(kind=kind, window=window, stride=stride, padding="same"))
    for row, column in np.ndindex(y.shape[:2]):
        steps = np.broadcast_to(stride, 2)
        before = ((np.array(y.shape[:2]) - 1) * steps + window - x.shape[:2]) // 2
        (top, left), (bottom, right) = np.maximum((row, column) * steps - before + [[0, 0], window], 0)
        cells = x[top:bottom, left:right]
        expected = cells.max((0, 1)) if kind == "max" else np.floor(cells.mean((0, 1)) + 0.5)
        assert np.asarray(y.values)[row, column].tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["conv2d", "depthwise_conv2d", "conv3d"])
def test_a_long_kernel(name):
    random = np.random.default_rng(0)
    x, w = random.integers(-128, 128, (90, 2), np.int8), random.integers(-127, 128, (70, 2), np.int8)
    products = sliding_window_view(x.astype(np.int32), 70, 0) * w.T
    shapes = {
        "conv2d": ((1, 90, 2), (1, 1, 70, 2)),
        "depthwise_conv2d": ((1, 90, 2), (1, 70, 2)),
        "conv3d": ((90, 1, 1, 2), (1, 70, 1, 1, 2)),
    }[name]
    with jacl.use_backend("xla"):
        y = getattr(jacl, name)(quantized(x.reshape(shapes[0])), quantized(w.reshape(shapes[1])))
    assert y.ravel().tolist() == products.sum(2 if name == "depthwise_conv2d" else (1, 2)).ravel().tolist()


def test_a_volume_with_a_huge_dilation():
    x = np.arange(4, dtype=np.float32).reshape(4, 1, 1, 1)
    w = np.float32([7, 2, 9]).reshape(1, 3, 1, 1, 1)
    assert_same(jacl.conv3d(x, w, config=jacl.Conv3dConfig(dilation=(2**28, 1, 1), padding="same")), 2 * x)


def _weights(*shape):
    return quantized(jnp.zeros(shape, np.int8))


WITH_A_WINDOW = {
    "argmax_pool2d": lambda x, side: jacl.argmax_pool2d(x, config=jacl.Pool2dConfig(window=side)),
    "pool2d": lambda x, side: jacl.pool2d(x, config=jacl.Pool2dConfig(kind="average", window=side)),
    "conv2d": lambda x, side: jacl.conv2d(x, _weights(2, side, side, 2)),
    "direct": lambda x, side: jacl.conv2d(x, _weights(2, side, side, 2), config=jacl.Conv2dConfig(method="direct")),
    "depthwise_conv2d": lambda x, side: jacl.depthwise_conv2d(x, _weights(side, side, 2)),
    "conv_transpose2d": lambda x, side: jacl.conv_transpose2d(x, _weights(2, side, side, 2)),
    "conv3d": lambda x, side: jacl.conv3d(x[:, :, None], _weights(2, side, side, 1, 2)),
}


@pytest.mark.parametrize("name", WITH_A_WINDOW)
def test_a_program_does_not_grow_with_its_window(name):
    def lines(side):
        with jacl.use_backend("xla"):
            return jax.jit(lambda x: WITH_A_WINDOW[name](x, side)).lower(_weights(200, 200, 2)).as_text().count("\n")

    assert lines(160) <= 1.1 * lines(20)


def test_the_first_largest_cell_of_a_large_window():
    x = np.zeros((56, 56, 3), np.float32)
    x[[9, 30], [40, 2], 0], x[[9, 30], [40, 2], 1], x[..., 2] = 1, np.nan, -np.inf
    assert jacl.argmax_pool2d(x).ravel().tolist() == [(9 * 56 + 40) * 3, (9 * 56 + 40) * 3 + 1, 2]


def test_the_offset_contribution_to_a_float_accumulator():
    random, scale = np.random.default_rng(0), np.float32(0.013)
    a, b = random.integers(0, 256, (5, 9), np.int32), random.integers(0, 256, (9, 21), np.int32)
    acc, sums = np.float32(a @ b) * scale, (b.sum(0, np.int32), a.sum(1, np.int32))
    config = jacl.OffsetContributionConfig(depth=9, a_offset=-120, b_offset=-7, scale=float(scale))
    assert_same(
        jacl.offset_contribution(acc, *sums, config=config), acc + np.float32((a - 120) @ (b - 7) - a @ b) * scale
    )
    with pytest.raises(jacl.ValidationError, match=r"scale is 0.013.*float32"):
        jacl.offset_contribution(a @ b, *sums, config=config)
