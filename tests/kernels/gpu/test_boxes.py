"""The GPU's kernels for regions, suppression and joins."""

import functools

import jax
import numpy as np
import pytest

import jacl
from tests.support import arrays, boxes
from tests.support.arrays import assert_same
from tests.support.tiers import tiered


def portable(operator, *arguments, config):
    with jacl.use_backend("xla"):
        return operator(*arguments, config=config)


@pytest.mark.parametrize("seed", tiered(range(3), one_in=3))
def test_roi_align_and_roi_pool(seed, gpu):
    (x, rois), ratio = boxes.regions_case(seed), (2, 0, 0)[seed]
    config = jacl.RoiAlignConfig(size=(2, 4), sampling_ratio=ratio)
    actual = jacl.roi_align(x, rois, config=config)
    boxes.assert_near(actual, boxes.by_loops(x, rois, (2, 4), functools.partial(boxes.aligned, ratio=ratio)))
    largest = jacl.roi_pool(x, rois, config=jacl.RoiPoolConfig(size=(4, 2)))
    boxes.assert_near(largest, boxes.by_loops(x, rois, (4, 2), boxes.pooled))
    assert gpu.kernels == ["Regions"] * 2
    if isinstance(x, jacl.QuantizedArray):
        assert_same(actual.values, portable(jacl.roi_align, x, rois, config=config).values)


def test_roi_pool_of_float64(gpu):
    x, rois = np.random.default_rng(0).normal(size=(2, 9, 8, 6)), np.array([[0.0, 1, 1, 6, 7], [1, 0, 2, 3, 8]])
    with jax.enable_x64(True):
        actual = jacl.roi_pool(x, rois, config=jacl.RoiPoolConfig(size=(4, 2)))
    np.testing.assert_array_equal(actual, boxes.by_loops(x, rois, (4, 2), boxes.pooled))
    assert gpu.kernels == ["Regions"]


@pytest.mark.parametrize("dtype", tiered([np.int16, np.uint32], one_in=0))
def test_crop_resize(dtype, gpu):
    random, config = np.random.default_rng(0), jacl.CropResizeConfig(size=(3, 5), extrapolation=2.5)
    corners = random.uniform(-0.3, 1.3, (9, 4)).astype(np.float32)
    arguments = arrays.integers(random, (2, 7, 9, 6), dtype), corners, random.integers(-1, 3, 9, np.int32)
    expected = portable(jacl.crop_resize, *arguments, config=config)
    np.testing.assert_allclose(jacl.crop_resize(*arguments, config=config), expected, atol=np.iinfo(dtype).max * 1e-6)
    assert gpu.kernels == ["Regions"]


@pytest.mark.parametrize("total", tiered([1100, 1, 70], one_in=3))
def test_suppression(total, gpu):
    corners, scores = (
        np.stack(parts) for parts in zip(*(boxes.suppression_case(at, total) for at in (0, 1)), strict=True)
    )
    indices, _, counts = jacl.non_max_suppression(corners, scores, config=jacl.SuppressionConfig(max_boxes=12))
    expected = np.array([boxes.greedy(*pair, 12, drops_half=True) for pair in zip(corners, scores, strict=True)])
    assert (indices.tolist(), counts.tolist()) == (expected.clip(0).tolist(), (expected >= 0).sum(1).tolist())
    assert gpu.kernels == ["Suppress"]


@pytest.mark.parametrize(
    "form", tiered([(600, 70), (1, 20), (70, 90), (2100, 33)], 0, lambda form: form[0] in (600, 70)), ids=str
)
def test_suppression_of_sorted_boxes(form, gpu):
    total, count = form
    cases = [boxes.suppression_case(at, total) for at in (0, 1)]
    corners, scores = map(np.stack, zip(*cases, strict=True))
    indices, _, counts = jacl.non_max_suppression(corners, scores, config=jacl.SuppressionConfig(max_boxes=count))
    expected = np.array([boxes.greedy(*pair, count, drops_half=True) for pair in cases])
    assert (indices.tolist(), counts.tolist()) == (expected.clip(0).tolist(), (expected >= 0).sum(1).tolist())
    assert gpu.kernels == ["SortChunks", "MergeChunks", "SuppressSorted"]


def test_a_chain_of_overlaps_keeps_every_other_box(gpu):
    corners = np.float32([0, 0, 10, 10]) + np.arange(80, dtype=np.float32)[:, None] * np.float32([2, 0, 2, 0])
    indices, _, count = jacl.non_max_suppression(
        corners, np.ones(80, np.float32), config=jacl.SuppressionConfig(max_boxes=50)
    )
    assert (indices.tolist(), count) == ([*range(0, 80, 2), *[0] * 10], 40)


def test_proposals_among_the_best_scores(gpu):
    random, anchors = np.random.default_rng(0), np.float32([[-8, -4, 23, 19], [0, -12, 15, 27]])
    scores = random.integers(0, 9, (1, 8, 9, 2)).astype(np.float32)
    deltas = random.uniform(-0.5, 0.5, (1, 8, 9, 8)).astype(np.float32)
    config = jacl.ProposalsConfig(image=70, spatial_scale=1 / 8, pre_nms_count=40, iou_threshold=0.4, min_size=20)
    actual = jacl.generate_proposals(scores, deltas, anchors, config=config)
    assert 5 < actual.count < 30
    jax.tree.map(assert_same, actual, portable(jacl.generate_proposals, scores, deltas, anchors, config=config))
    assert "SuppressSorted" in gpu.kernels


@pytest.mark.parametrize(("dtype", "lengths"), [(np.int8, (16, 48, 32)), (np.int16, (24, 8))])
def test_concatenate(dtype, lengths, gpu):
    parts = [arrays.integers(np.random.default_rng(length), (3, 37, length), dtype) for length in lengths]
    assert_same(jacl.concatenate(parts, config=jacl.ConcatenateConfig(axis=2)), np.concatenate(parts, 2))
    assert gpu.kernels == ["Join"]
