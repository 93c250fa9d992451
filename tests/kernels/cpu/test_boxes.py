"""The kernels for regions, moved boxes and suppression, with every buffer against a guard page."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.arithmetic.rules import regions
from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.rules.boxes import Motion
from jacl.arithmetic.rules.suppression import Overlap, OverlapOfAnyCorners
from jacl.arithmetic.steps.multipliers import split_words
from jacl.core.spec import Spec, values_of
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.cpu.routines.boxes import MoveBoxes
from jacl.kernels.cpu.routines.regions import Regions
from jacl.kernels.cpu.routines.suppression import Suppress
from jacl.kernels.operations import Suppression
from jacl.kernels.xla import suppression
from jacl.kernels.xla.regions import bins
from tests.kernels.cpu.back_ends import BACK_ENDS
from tests.kernels.cpu.cases import Maker
from tests.kernels.cpu.guarded import run_in_pieces
from tests.support import boxes

pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")
TAPS = (
    functools.partial(regions.aligned_taps, spatial_scale=0.9, sampling_ratio=0),
    functools.partial(regions.pooled_taps, spatial_scale=0.9),
    functools.partial(regions.aligned_taps, spatial_scale=0.9, sampling_ratio=2),
)


def results(routine, *inputs):
    network = Network(routine.isa)
    network.add(routine, [Input(0), Input(1)])
    return [run_in_pieces(network, inputs, np.random.default_rng(0), at_start) for at_start in (False, True)]


def seeds(count, plain):
    marks = [[pytest.mark.aarch64] if seed < plain else [pytest.mark.thorough] for seed in range(count)]
    return [pytest.param(seed, marks=own) for seed, own in enumerate(marks)]


def back_ends():
    """One for each width of a vector."""
    return {isa.lanes: isa for isa in (*BACK_ENDS.values(), host_instruction_set())}.values()


@pytest.mark.parametrize("seed", seeds(7, plain=2))
def test_regions_equal_the_portable_path(seed):
    x, rois = boxes.regions_case(seed)
    affine = Affine.of(x.quantization) if hasattr(x, "quantization") else None
    x, images, rule = np.asarray(values_of(x)), np.int32(rois[:, 0]) % 2, regions.BinRule(affine, affine, x.dtype)
    rois[0, 1], rois[1, 3:], rois[2, 1:3] = np.nan, np.inf, -1e30

    @jax.jit
    def portable():
        sides = ((rois[:, 2], rois[:, 4], x.shape[1], 3), (rois[:, 1], rois[:, 3], x.shape[2], 2))
        taps = [jax.vmap(functools.partial(TAPS[seed % 3], length=n, bins=k))(*ends) for *ends, n, k in sides]
        return taps, bins(x, images, *taps, rule)

    taps, expected = jax.tree.map(np.asarray, portable())
    for isa in back_ends():
        for result in results(Regions(isa, x, *taps, rule), x, images):
            actual = result.view(x.dtype).reshape(expected.shape)
            if affine:
                np.testing.assert_array_equal(actual, expected)
            else:
                boxes.assert_near(actual, boxes.real_values(expected))


@pytest.mark.parametrize("seed", seeds(8, plain=3))
def test_suppression_equals_a_greedy_loop(seed):
    total, count = ((300, 40), (1, 3), (17, 17), (5000, 90))[seed % 4]
    corners, scores = boxes.suppression_case(seed, total)
    rule = (OverlapOfAnyCorners(0.5), Overlap(0.5), Overlap(0.5, 1, 2))[seed % 3]
    limit = total // 8 + 1 if rule.least_side else total
    least = rule.least_side or -np.inf
    expected = boxes.greedy(corners, scores, count, seed % 3 == 0, rule.extent, least, limit)
    portable = jax.jit(functools.partial(suppression.suppress, rule=rule, count=count, limit=limit))
    # `top_k` tells the zeros apart, but a limit is only for positive scores.
    assert portable(corners, scores + 0).tolist() == expected
    problem = Suppression(portable, jax.ShapeDtypeStruct((count,), np.int32), rule, limit)
    for isa in back_ends():
        for result in results(Suppress(isa, problem, total), corners, scores):
            assert result.view(np.int32).tolist() == expected


@pytest.mark.parametrize("seed", seeds(12, plain=6))
def test_moved_boxes_equal_the_formula_in_float64(seed):
    make, dtype = Maker(seed), np.dtype((np.float32, np.int8, np.float16, np.uint8, jnp.bfloat16, np.float64)[seed % 6])
    count, classes, weights = make.pick(1, 3, 21), (1, 2, 7)[(seed + seed // 6) % 3], (10.0, 9.0, 5.0, 4.0)
    motion, is_quantized = Motion(2.0, seed % 2 == 0, seed % 4 < 2, (79.0, 59.0), weights, 0.5), dtype.itemsize == 1
    corners = np.sort(make.random.uniform(0, 150, (count, 2, 2)), 1).reshape(count, 4)
    corners = corners.astype(np.float32 if is_quantized else dtype)
    deltas = make.random.uniform(-4, 4, (count, 4 * classes))
    deltas = (deltas * 30 + 128 * (dtype == np.uint8) if is_quantized else deltas).astype(dtype)
    quantization = jacl.Quantization(1 / 32, 128 * (dtype == np.uint8)) if is_quantized else jacl.Quantization(1)
    moves = (deltas.astype(np.float64).reshape(count, -1, 4) - quantization.zero_point) * quantization.scale / weights
    first, last = np.split(corners.astype(np.float64)[:, None] / 2, 2, -1)
    centre, half = first + (0.5 + moves[..., :2]) * (last - first + 1), np.exp(moves[..., 2:].clip(None, 0.5)) / 2
    sides = centre - half * (last - first + 1), centre + half * (last - first + 1) - motion.correct_coordinates
    expected = np.concatenate(sides, -1).clip(0, 2 * motion.last).ravel() * (1 + motion.apply_scale)
    table = split_words(motion.table(Spec(deltas.shape, dtype, quantization))) if is_quantized else None
    for isa in back_ends():
        for actual in results(MoveBoxes(isa, motion, corners, deltas, table), corners, deltas):
            tolerance = float(jnp.finfo(corners.dtype).eps)
            np.testing.assert_allclose(actual.view(corners.dtype).astype(np.float64), expected, tolerance, 1e-4)
