"""The operators on regions against plain loops, in XLA and in this machine's kernels."""

import functools

import jax
import numpy as np
import pytest

import jacl
from tests.support import boxes
from tests.support.tiers import tiered

BACKENDS = pytest.mark.parametrize("backend", ["auto", "xla"])


@BACKENDS
@pytest.mark.parametrize("seed", tiered(range(5), one_in=5))
def test_roi_align(seed, backend):
    (x, rois), ratio = boxes.regions_case(seed), (0, 2, 1, 6)[seed % 4]
    with jacl.use_backend(backend):
        actual = jacl.roi_align(x, rois, config=jacl.RoiAlignConfig(size=(2, 4), sampling_ratio=ratio))
    boxes.assert_near(actual, boxes.by_loops(x, rois, (2, 4), functools.partial(boxes.aligned, ratio=ratio)))


@BACKENDS
@pytest.mark.parametrize("seed", tiered(range(3), one_in=3))
def test_roi_pool(seed, backend):
    x, rois = boxes.regions_case(seed)
    with jacl.use_backend(backend):
        actual = jacl.roi_pool(x, rois, config=jacl.RoiPoolConfig(size=(4, 2)))
    boxes.assert_near(actual, boxes.by_loops(x, rois, (4, 2), boxes.pooled))


@BACKENDS
@pytest.mark.parametrize("operator", [jacl.roi_align, jacl.roi_pool])
def test_a_nan_reaches_only_the_bins_that_read_it(operator, backend):
    x, rois = np.ones((1, 8, 8, 1), np.float32), np.float32([[0, 0, 0, 8, 8]])
    x[0, 1, 1], x[0, 6, 6] = -np.nan, np.inf
    with jacl.use_backend(backend):
        actual = operator(x, rois, config=operator.config_type(size=2))
    np.testing.assert_array_equal(actual.ravel(), [np.nan, 1, 1, np.inf])


@pytest.mark.parametrize("ratio", [0, 2])
def test_the_gradient_of_roi_align_is_its_transpose(ratio):
    (x, rois), config = boxes.regions_case(0), jacl.RoiAlignConfig(size=(2, 4), sampling_ratio=ratio)
    weights = np.random.default_rng(0).normal(size=(len(rois), 2, 4, x.shape[3])).astype(np.float32)
    gradient = jax.jit(jax.grad(lambda x: (jacl.roi_align(x, rois, config=config) * weights).sum()))(x)
    expected = boxes.by_loops(x, rois, (2, 4), functools.partial(boxes.aligned, ratio=ratio))
    np.testing.assert_allclose(np.vdot(gradient, x), np.vdot(expected, weights), 1e-4)


@pytest.mark.parametrize(
    ("first", "last"), [((-2, 6), (1, -3)), ((9, 1), (7, 2)), ((-4, -1), (-1, -9)), ((1, 1), (1, 1))]
)
def test_crop_beyond_the_image(first, last):
    x = np.arange(20, dtype=np.uint8).reshape(4, 5, 1)
    padded = np.pad(np.float32(x), [(10, 10), (10, 10), (0, 0)], constant_values=0.5)
    cells = (np.linspace(a, b, abs(b - a) + 1).round().astype(int) + 10 for a, b in zip(first, last, strict=True))
    actual = jacl.crop(x, config=jacl.CropConfig(first=first, last=last, extrapolation=0.5))
    np.testing.assert_array_equal(actual, padded[np.ix_(*cells)])
