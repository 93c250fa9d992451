"""The cheaper forms of quantized quotients, requantizations and int16 tables, against the exact rules."""

import os

import numpy as np
import pytest

import jacl
from jacl.arithmetic.host_values import all_values, evaluate_on_host
from jacl.arithmetic.rules.elementwise import WholeNumber
from jacl.arithmetic.steps import gemmlowp, segments
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.cpu.routines.elementwise import Elementwise
from tests.kernels.cpu.back_ends import NATIVE
from tests.kernels.cpu.guarded import run_in_pieces
from tests.support.arrays import assert_same

SAMPLES = int(os.environ.get("JACL_SAMPLES", 2**16))
each_width = pytest.mark.parametrize("isa", {isa.lanes: isa for isa in NATIVE}.values(), ids=lambda isa: isa.name)


def rule_of(operator, arrays, config):
    return operator._plan(operator._bind(tuple(arrays), {"config": config})).kernel.packed[0]


def in_kernel(isa, rule, *arrays):
    network = Network(isa)
    network.add(Elementwise(isa, arrays, [rule]), [Input(at) for at in range(len(arrays))])
    return run_in_pieces(network, arrays, np.random.default_rng(0), at_start=True).view(rule.dtype)


@each_width
@pytest.mark.parametrize("profile", ["acl", "litert"])
@pytest.mark.parametrize(("scale", "stands_alone"), [(0.0314159, True), (1, False), (3e-9, True), (1e7, None)])
def test_every_quotient_of_bytes(scale, stands_alone, profile, isa):
    """A multiplier of 1 gives ties, which the exact rule rounds by the errors of its reciprocals."""
    pairs = [each.ravel() for each in np.meshgrid(all_values(np.int8), all_values(np.int8))]
    arrays = map(jacl.QuantizedArray, pairs, (jacl.Quantization(0.5, 7), jacl.Quantization(0.5, -20)))
    rule = rule_of(jacl.divide, arrays, jacl.ElementwiseConfig(output=jacl.Quantization(scale, 3), profile=profile))
    if profile == "acl" and stands_alone is not None:
        assert bool(rule.rule.estimate and rule.rule.estimate.correction is None) == stands_alone
    assert_same(in_kernel(isa, rule, *pairs), evaluate_on_host(rule, *pairs).astype(np.int8))


@each_width
@pytest.mark.parametrize("scale", [1, 2**-12, 3 / 4000, 2.718281e-5, 1e-9, 700.1])
def test_quotients_of_int16_near_ties(scale, isa):
    """Random pairs come first, and then those of many more that lie nearest to a tie."""
    random = np.random.default_rng(0)
    pairs = random.integers(-(2**15), 2**15, (2, 16 * SAMPLES)) >> random.choice([0, 0, 4, 13], (2, 16 * SAMPLES))
    with np.errstate(all="ignore"):
        nearest = np.argpartition(abs(pairs[0] / pairs[1] / float(np.float32(scale)) % 1 - 0.5), SAMPLES // 16)
    mixed = np.concatenate([pairs[:, :SAMPLES], pairs[:, nearest[: SAMPLES // 16]]], 1).astype(np.int16)
    arrays = [jacl.QuantizedArray(values, jacl.Quantization(1)) for values in mixed]
    rule = rule_of(jacl.divide, arrays, jacl.ElementwiseConfig(output=jacl.Quantization(scale)))
    assert_same(in_kernel(isa, rule, *mixed), evaluate_on_host(rule, *mixed).astype(np.int16))


@each_width
@pytest.mark.parametrize("function", [np.floor, np.ceil, np.round], ids=lambda each: each.__name__)
@pytest.mark.parametrize("scales", [(3.1e-4, 3.7e-4), (0.25, 2.0), (0.37, 0.011)], ids=str)
def test_whole_numbers_need_no_table(function, scales, isa):
    x, (source, target) = all_values(np.int16), np.float32(scales)
    config = jacl.UnaryConfig(output=jacl.Quantization(scales[1]))
    rule = rule_of(getattr(jacl, function.__name__), [jacl.QuantizedArray(x, jacl.Quantization(scales[0]))], config)
    real = (function(x * source) / target).astype(np.float64)
    assert isinstance(rule.rule, WholeNumber)
    assert_same(in_kernel(isa, rule, x), np.trunc(real + np.copysign(0.5, real)).clip(-32768, 32767).astype(np.int16))


@each_width
@pytest.mark.parametrize("operator", [jacl.exp, jacl.log], ids=lambda each: each.__name__)
def test_interpolation_in_registers_equals_the_table(operator, isa):
    x = all_values(np.int16)
    rule = rule_of(operator, [jacl.QuantizedArray(x, jacl.Quantization(1e-4))], jacl.UnaryConfig())
    assert rule.table.segments is not None
    assert_same(in_kernel(isa, rule, x), rule.table.entries)


def test_segments_are_found_only_in_interpolated_tables():
    knots = np.random.default_rng(0).integers(-(2**15), 2**15, 513)
    entries = segments.interpolate(knots, np.arange(-(2**15), 2**15)).astype(np.int16)
    assert_same(segments.segments_of(entries), np.int16([knots[:-1], np.diff(knots).astype(np.int16)]))
    entries[1000] += 1
    assert segments.segments_of(entries) is None


@each_width
@pytest.mark.parametrize("scale", [2, 3, 216.3, 30011])
@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int16, 0), (np.uint16, 30001)])
def test_every_requantization_to_bytes(dtype, zero_point, scale, isa):
    """x86 rounds in floats. The expectation is gemmlowp's rule in int64."""
    x, config = all_values(dtype), jacl.QuantizeConfig(profile="litert")
    arguments = jacl.QuantizedArray(x, jacl.Quantization(1, zero_point)), jacl.Quantization(scale, -5), np.int8
    expected = gemmlowp.scale_by(x.astype(np.int64) - zero_point, 1 / float(np.float32(scale))) - 5
    assert_same(
        in_kernel(isa, rule_of(jacl.requantize, arguments, config), x), expected.clip(-128, 127).astype(np.int8)
    )
