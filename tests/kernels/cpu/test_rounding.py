"""The double rounding in each back end's epilogue, on both sides of the sums at which a result changes."""

import numpy as np
import pytest

import jacl
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.network import Input, Network
from tests.kernels.cpu.back_ends import NATIVE
from tests.kernels.cpu.cases import Case
from tests.kernels.cpu.guarded import run_in_pieces
from tests.support import reference

CHANNELS = 1500
STEPS = np.arange(-2, 3, dtype=np.int8)


def layer_around_thresholds(random, output, dtype, activation, largest_shift):
    """A 1x1 convolution whose sums are `bias + STEPS`. Each channel has a multiplier and a threshold of its own."""
    input_scale = np.float32(0.7)
    multipliers = 2.0 ** -random.uniform(0, largest_shift + 1, CHANNELS)
    multipliers[:45] = 2.0 ** -(1 + np.arange(45) % largest_shift)  # Powers of two give exact ties.
    scales = (multipliers * 0.999).astype(np.float32) * np.float32(output.scale / input_scale)
    scales[:45] = multipliers[:45] * output.scale / input_scale
    multipliers = np.float64(input_scale) * scales / np.float64(output.scale)
    limits = np.iinfo(dtype)
    levels = random.integers(limits.min - 2, limits.max + 2, CHANNELS) - output.zero_point
    bias = np.rint((levels + 0.5) / multipliers).astype(np.int32)
    bias[-4:] = 2**28, -(2**28), 2**24 + 1, -(2**24) - 1
    x = jacl.QuantizedArray(STEPS.reshape(1, 1, -1, 1), jacl.Quantization(input_scale))
    w = jacl.QuantizedArray(np.ones((CHANNELS, 1, 1, 1), np.int8), jacl.Quantization(scales, axis=0))
    config = jacl.Conv2dConfig(output=output, activation=activation, profile="litert")
    results = reference.elementwise(reference.rescale_twice)(bias + STEPS[:, None], multipliers)
    return Case(jacl.conv2d, (x, w, bias), config), reference.store(results, output, dtype, activation)


@pytest.mark.parametrize("isa", NATIVE, ids=lambda isa: isa.name)
@pytest.mark.parametrize(
    ("zero_point", "activation", "output_scale", "largest_shift"),
    [(-128, "relu", 0.7, 14), (127, None, 0.3, 14), (0, None, 0.7, 14), (-9, "relu6", 0.05, 14), (5, None, 0.3, 19)],
)
def test_rounds_twice_at_the_thresholds(isa, zero_point, activation, output_scale, largest_shift):
    random, output = np.random.default_rng(zero_point + 128), jacl.Quantization(output_scale, zero_point)
    case, expected = layer_around_thresholds(random, output, np.int8, activation, largest_shift)
    network = Network(isa)
    LOWERINGS[type(case.call.problem)].add(network, case.call, [Input(0)])
    result = run_in_pieces(network, case.call.inputs, random, at_start=True)
    np.testing.assert_array_equal(result.view(np.int8).reshape(expected.shape), expected)
    # The kernel ran on this thread, which must round to nearest again.
    assert np.float32(1) - np.float32(2**-30) == 1
