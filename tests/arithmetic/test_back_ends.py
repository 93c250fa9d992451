"""Each back end's steps equal their definitions, which NumPy evaluates."""

import dataclasses

import jax
import numpy as np
import pytest

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.host_values import evaluate_on_host
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.values import AWAY, DOWN, EVEN
from jacl.core.pytree import pytree, static
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.cpu.routines.elementwise import Elementwise
from jacl.kernels.gpu.launch import Grid, launch
from tests.kernels.cpu.back_ends import NATIVE
from tests.kernels.cpu.guarded import run_in_pieces
from tests.kernels.gpu.conftest import card, emulator, gpu  # noqa: F401
from tests.support.arrays import assert_same

COUNT = 4096


def words(random, bits=32, least=None):
    """Return integers of every size up to `bits`, with both ends of that range."""
    low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    numbers = random.integers(low, high + 1, COUNT) >> random.integers(0, bits, COUNT)
    numbers[random.integers(0, COUNT, 256)] = random.choice([low, high, 0, -1, 1], 256)
    return np.maximum(numbers, low if least is None else least).astype(np.int32)


def floats(random, bits=34, special=()):
    """Return ties, their neighbours and whole numbers, of every size up to 2**bits."""
    halves = (random.uniform(-2, 2, COUNT) * 2.0 ** random.integers(0, bits, COUNT)).round() / 2
    numbers = (halves.astype(np.float32).view(np.int32) + random.integers(-1, 2, COUNT) * (halves != 0)).astype("i4")
    numbers = numbers.view(np.float32) + np.float32(0)
    numbers[: len(special)] = special
    return numbers


def counts(random):
    return random.integers(0, 32, COUNT).astype(np.int32)


def infinite(random):
    return floats(random, special=[np.inf, -np.inf])


def any_floats(random):
    return floats(random, special=[np.inf, -np.inf, np.nan])


def sized(bits, least=None):
    return lambda random: words(random, bits, least)


def with_addend(x, y):
    return x.high_word_of_sum(y, (x.astype(np.int64) << 20) + y.astype(np.int64))


def is_nan_or_bits(x):
    return x.equals(x).select(x.view(np.int32), -1)


# name: (the step, the maker of each of its operands)
STEPS = {
    "minimum": (lambda x, y: x.minimum(y), words, words),
    "maximum": (lambda x, y: x.maximum(y), words, words),
    "float minimum": (lambda x, y: is_nan_or_bits(x.minimum(y)), any_floats, infinite),
    "float maximum": (lambda x, y: is_nan_or_bits(x.maximum(y)), any_floats, infinite),
    "clip_size": (lambda x: x.clip_size(1000.5).bits, infinite),
    "fold": (lambda x: x.fold([3, -5, 7], lambda number, carry: [carry[0] * number + 1], [x])[0], words),
    "abs": (lambda x: abs(x), words),
    "quotient": (lambda x, y: x // y, words, sized(32, 1)),
    "remainder": (lambda x, y: x % y, words, sized(32, 1)),
    "quotient of an index": (lambda x: x // 7 + x % 1000 + x // 64, sized(32, 0)),
    "leading_zeros": (lambda x: x.leading_zeros(), words),
    "fused": (lambda x, y: (x / 3).multiply_add(y, -x * y / 3).view(np.int32), floats, floats),
    "unfused": (lambda x, y: (x / 3).multiply_add(y, 0.1, fused=False).view(np.int32), floats, floats),
    **{f"to_integers {way.name}": (lambda x, way=way: x.to_integers(way), any_floats) for way in (EVEN, AWAY, DOWN)},
    **{
        name: (lambda x, name=name: is_nan_or_bits(x.apply(name)), any_floats)
        for name in ("sqrt", "floor", "ceil", "trunc", "roundeven")
    },
    "times_power_of_two": (
        lambda x: x.constant(0.7, np.float32).times_power_of_two(x.astype(np.float32)).bits,
        sized(7),
    ),
    "truncated": (lambda x: x.truncated(), infinite),
    "nearest_integer": (lambda x: x.nearest_integer(), lambda random: floats(random, 30)),
    "nearest_small_integer": (lambda x: x.nearest_small_integer(), lambda random: floats(random, 22)),
    "small_to_float32": (lambda x: x.small_to_float32().view(np.int32), sized(23)),
    "saturating_add": (lambda x, y: x.saturating_add(y), words, words),
    "less_where_negative": (lambda x, y, z: x.less_where_negative(y, z), words, words, words),
    "high_word": (lambda x, y, z: x.high_word(y, plus=z), words, words, sized(20)),
    "doubled high_word": (lambda x, y, z: x.high_word(y, 2, z), sized(30), sized(32, 0), sized(20)),
    "high_word_of_sum": (with_addend, words, words),
    "high_multiply": (lambda x, y: x.high_multiply(y), words, sized(32, 1 - 2**31)),
    "rounding_shift": (lambda x, y: x.rounding_shift(y), words, counts),
    "rounding_divide": (lambda x, y: x.rounding_divide(y), sized(30), sized(30, 1)),
}


@pytree
class Step:
    name: str = static()

    def __call__(self, *values):
        return STEPS[self.name][0](*values)


@dataclasses.dataclass(frozen=True)
class StepOnGpu:
    step: Step
    grid = Grid.of(COUNT)

    def emit(self, threads, y, *arrays):
        offset = threads.index() * 4
        values = [threads.unpack(threads.load(array + offset, 4), array.dtype)[0] for array in arrays]
        threads.store(y + offset, [self.step(*values)], 4)


def case(name):
    random = np.random.default_rng(0)
    arrays = [make(random) for make in STEPS[name][1:]]
    return arrays, evaluate_on_host(Step(name), *arrays)


@pytest.mark.parametrize("name", STEPS)
def test_on_arrays(name):
    arrays, expected = case(name)
    assert_same(jax.jit(evaluate)(Step(name), *arrays), expected)


@pytest.mark.parametrize("isa", NATIVE, ids=lambda isa: isa.name)
@pytest.mark.parametrize("name", STEPS)
def test_in_vectors(name, isa):
    (arrays, expected), network = case(name), Network(isa)
    routine = Elementwise(isa, arrays, [Clamped(Step(name), expected.dtype)])
    network.add(routine, [Input(at) for at in range(len(arrays))])
    assert_same(run_in_pieces(network, arrays, np.random.default_rng(0), at_start=True).view(np.int32), expected)


@pytest.mark.parametrize("name", STEPS)
def test_in_registers(name, gpu):  # noqa: F811
    arrays, expected = case(name)
    result = jax.ShapeDtypeStruct(expected.shape, expected.dtype)
    assert_same(jax.jit(lambda *arrays: launch(StepOnGpu(Step(name)), result, *arrays))(*arrays), expected)
