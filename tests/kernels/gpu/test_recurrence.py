"""The GPU's kernels for recurrent layers: floats against NumPy, and integers against the portable path."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import recurrence
from tests.kernels.gpu.layers import Chooser
from tests.kernels.gpu.test_formats import SEEDS
from tests.support import arrays
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

INPUTS = 5


def draw_sizes(pick, seed, monkeypatch):
    """Return the batch, the steps and the units. Odd seeds take clusters, and put weights in shared memory."""
    if seed % 2:
        monkeypatch.setattr(recurrence, "_BLOCK_WEIGHTS", pick(64, 1024))
        monkeypatch.setattr(recurrence, "_OTHER_REGISTERS", pick(80, 244, 512))
    monkeypatch.setattr(recurrence, "_WAVE", pick(1, 3, 112))
    return pick(1, 3, 5), pick(1, 3, 4), pick(4, 20, 44, 72)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def assert_near(actual, expected):
    np.testing.assert_allclose(np.asarray(actual, float), expected, atol=max(jnp.finfo(actual.dtype).eps, 1e-5))


@pytest.mark.parametrize("seed", tiered(SEEDS[:8], 0, lambda seed: seed < 2))
def test_rnn(seed, hopper, monkeypatch):
    pick = Chooser("rnn", seed)
    (batch, steps, units), dtype = draw_sizes(pick, seed, monkeypatch), pick(np.float32, np.float16, jnp.bfloat16)
    shapes = (steps, batch, INPUTS), (units, INPUTS), (units, units), (batch, units), units
    given = [pick.random.uniform(-0.5, 0.5, shape).astype(dtype) for shape in shapes]
    (x, w, recurrent, state, bias), expected = (array.astype(float) for array in given), []
    for step in x:
        expected.append(state := np.tanh(step @ w.T + state @ recurrent.T + bias))
    y, last = jacl.rnn(*given, config=jacl.RnnConfig(time_major=True))
    assert_near(y, expected)
    assert_near(last, state)
    assert hopper.kernels[-1] == "Recur"


@pytest.mark.parametrize("seed", tiered(SEEDS[:8], 0, lambda seed: seed < 2))
def test_float_lstm(seed, hopper, monkeypatch):
    pick = Chooser("lstm", seed)
    (batch, steps, units), dtype = draw_sizes(pick, seed, monkeypatch), pick(np.float32, np.float16)

    def draw(*shapes):
        return [pick.random.uniform(-0.5, 0.5, shape).astype(dtype) for shape in shapes]

    gates = [jacl.LstmGate(*draw((units, INPUTS), (units, units), units)) for _ in range(4)]
    (x, *state), is_coupled = draw((batch, steps, INPUTS), (batch, units), (batch, units)), pick(False, True)
    (hidden, cell), expected = (array.astype(float) for array in state), []
    for step in x.astype(float).swapaxes(0, 1):
        admit, forget, candidate, output = (
            step @ gate.input.T + hidden @ gate.recurrent.T + gate.bias for gate in gates
        )
        cell = (sigmoid(forget) * cell + sigmoid(-forget if is_coupled else admit) * np.tanh(candidate)).clip(-0.4, 0.4)
        expected.append(hidden := sigmoid(output) * np.tanh(cell))
    weights = jacl.LstmWeights(None if is_coupled else gates[0], *gates[1:])
    y, last = jacl.lstm(x, weights, jacl.LstmState(*state), config=jacl.LstmConfig(cell_clip=0.4))
    for pair in zip((y, *last), (np.stack(expected, 1), hidden, cell), strict=True):
        assert_near(*pair)
    assert hopper.kernels[-1] == "Recur"


@pytest.mark.parametrize("seed", tiered(SEEDS[:6], 0, lambda seed: seed == 1))
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_integer_lstm_equals_the_portable_path(dtype, seed, hopper, monkeypatch):
    pick, is_unsigned = Chooser(np.dtype(dtype).name, seed), dtype == np.uint8
    batch, steps, units = draw_sizes(pick, seed, monkeypatch)

    def draw(shape, dtype, scale, zero_point=0):
        return jacl.QuantizedArray(arrays.integers(pick.random, shape, dtype), jacl.Quantization(scale, zero_point))

    def gate():
        form = (np.uint8, 0.002, pick(120, 128)) if is_unsigned else (np.int8, pick(0.002, 0.003))
        bias = pick.random.integers(-9000, 9000, units, np.int32)
        return jacl.LstmGate(draw((units, INPUTS), *form), draw((units, units), *form), bias)

    unit = (2.0**-15, 0) if dtype == np.int16 else (2.0**-7, 128 if is_unsigned else -3)
    state = jacl.LstmState(draw((batch, units), dtype, *unit), draw((batch, units), np.int16, 2.0**-11))
    arguments = draw((batch, steps, INPUTS), dtype, *unit), jacl.LstmWeights(*(gate() for _ in range(4))), state
    config = jacl.LstmConfig(profile=pick("acl", "litert", "tflite-micro"), cell_clip=pick(None, 9.0))
    actual = jacl.lstm(*arguments, config=config)
    assert hopper.kernels[-1] == "Recur"
    with jacl.use_backend("xla"):
        jax.tree.map(assert_same, actual, jacl.lstm(*arguments, config=config))


def svdf_shapes(pick):
    """Return the shapes of the five arguments, and the rank."""
    batch, inputs, units, rank, memory = pick(1, 3), pick(5, 64, 70), pick(1, 5), pick(1, 2), pick(1, 16, 21)
    filters = units * rank
    return [(batch, inputs), (filters, inputs), (filters, memory), (batch, filters * memory), (units,)], rank


@pytest.mark.parametrize("seed", tiered(SEEDS[:6], 0, lambda seed: seed < 3))
def test_float_svdf(seed, gpu):
    pick, dtype = Chooser("svdf", seed), (np.float32, np.float16, np.float64)[seed % 3]
    shapes, rank = svdf_shapes(pick)
    given = [pick.random.uniform(-0.3, 0.3, shape).astype(dtype) for shape in shapes]
    x, feature, time, state, bias = (array.astype(float) for array in given)
    memory = np.concatenate([state.reshape(len(x), *time.shape)[..., 1:], (x @ feature.T)[..., None]], -1)
    with jax.enable_x64(dtype == np.float64):
        y, last = jacl.svdf(*given, config=jacl.SvdfConfig(rank=rank, activation="relu"))
    assert_near(y, np.maximum((memory * time).reshape(len(x), len(bias), -1).sum(-1) + bias, 0))
    assert_near(last, memory.reshape(state.shape))
    assert gpu.kernels == ["SvdfStep"]


@pytest.mark.parametrize("seed", tiered(SEEDS[:6], 0, lambda seed: seed < 2))
def test_quantized_svdf_equals_the_portable_path(seed, gpu):
    pick, dtype = Chooser("quantized svdf", seed), (np.int16, np.int8)[seed % 2]
    (shapes, rank), step = svdf_shapes(pick), 2.0 ** (4 - 8 * dtype().itemsize)
    forms = (np.int8, 0.02, -7), (np.int8, 0.004, pick(0, 5)), (dtype, step / 16, 0), (dtype, step, seed % 2 * 3)
    given = [
        jacl.QuantizedArray(arrays.integers(pick.random, shape, stored), jacl.Quantization(*quantization))
        for shape, (stored, *quantization) in zip(shapes, forms, strict=False)
    ]
    bias = pick(None, pick.random.integers(-999, 999, shapes[4], np.int32))
    config = jacl.SvdfConfig(rank=rank, output=jacl.Quantization(0.2, 4))
    actual = jacl.svdf(*given, bias, config=config)
    assert gpu.kernels == ["SvdfStep"]
    with jacl.use_backend("xla"):
        jax.tree.map(assert_same, actual, jacl.svdf(*given, bias, config=config))
