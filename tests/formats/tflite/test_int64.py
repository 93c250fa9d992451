"""int64 tensors whose values pass int32, while x64 is off."""

import jax
import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.tflite import RandomModel
from tests.support.tflite.control import apply, loop
from tools.litert import LiteRT

X = np.int32([[3, 70000, 100000, -50000]])
TOO_WIDE = "its int64 result passes int32.*with x64 on"
pytestmark = pytest.mark.filterwarnings("error::jacl.ModelWarning")


def squares():
    """Return a model so far, and its int64 tensor of the input's squares."""
    model = RandomModel(0, "int32")
    wide = model.operator("CAST", [model.feed(X)], model.tensor((1, 4), np.int64))
    return model, model.operator("MUL", [wide, wide], model.tensor((1, 4), np.int64), fusedActivationFunction=0)


# The operator that reads the squares, its other inputs, its result's shape and dtype, and its options.
READERS = [
    ("ADD", [np.int64([5])], (1, 4), np.int64, {"fusedActivationFunction": 1}),
    ("SUB", [np.int64([2**31 - 1])], (1, 4), np.int64, {"fusedActivationFunction": 0}),
    ("MAXIMUM", [np.int64([100])], (1, 4), np.int64, {}),
    ("FLOOR_MOD", [np.int64([1000003])], (1, 4), np.int64, {}),
    ("NEG", [], (1, 4), np.int64, {}),
    ("GREATER", [np.int64([2**31 - 1])], (1, 4), np.bool_, {}),
    ("SUM", [np.int32([1])], (1,), np.int64, {"keepDims": False}),
    ("MEAN", [np.int32([1])], (1,), np.int64, {"keepDims": False}),
    ("REDUCE_MAX", [np.int32([1])], (1,), np.int64, {"keepDims": False}),
    ("CUMSUM", [np.int32(1)], (1, 4), np.int64, {}),
    ("RESHAPE", [np.int32([1, 2, 2])], (1, 2, 2), np.int64, {}),
    ("GATHER", [np.int32([2, 0])], (1, 2), np.int64, {"axis": 1}),
    ("SLICE", [np.int32([0, 1]), np.int32([1, 2])], (1, 2), np.int64, {}),
    ("PAD", [np.int32([[0, 0], [1, 0]])], (1, 5), np.int64, {}),
    ("REVERSE_V2", [np.int32([1])], (1, 4), np.int64, {}),
    ("TILE", [np.int64([1, 2])], (1, 8), np.int64, {}),
]


@pytest.mark.parametrize(("name", "others", "shape", "dtype", "options"), READERS, ids=[row[0] for row in READERS])
def test_inner_values_keep_all_their_bits(name, others, shape, dtype, options):
    model, squared = squares()
    inputs = [squared, *(model.constant(np.asarray(other)) for other in others)]
    result = model.operator(name, inputs, model.tensor(shape, dtype), **options)
    content = model.done("CAST", [result], model.output((), np.float32))[0]
    loaded, runtime, batch = jacl.load_tflite(content), LiteRT(content), np.concatenate([X, X // 3])
    expected = np.concatenate([runtime(row[None])[0] for row in batch])
    assert_same(loaded(X), expected[:1])
    assert_same(jax.jit(lambda loaded, x: loaded(x))(loaded, batch), expected)


def test_inner_values_can_be_looked_at_while_they_fit():
    model, squared = squares()
    content = model.done("CAST", [squared], model.output((), np.float32))[0]
    loaded, small = jacl.load_tflite(content), X // 10
    assert_same(list(loaded.intermediates(small).values())[2], small * small)
    with pytest.raises(jacl.ModelError, match=TOO_WIDE):
        loaded.intermediates(X)


@pytest.mark.parametrize(
    ("name", "x", "options"),
    [
        ("MUL", [3, 100_000], {"fusedActivationFunction": 0}),
        ("ADD", [3, 2**30], {"fusedActivationFunction": 0}),
        ("STABLEHLO_MULTIPLY", [3, -100_000], {}),
        ("NEG", [3, -(2**31)], {}),
    ],
)
def test_an_output_is_right_or_an_error(name, x, options):
    model, x = RandomModel(0, "int64"), np.int64([x])
    operands = [model.feed(x)] * (1 if name == "NEG" else 2)
    content = model.done(name, operands, model.tensor(x.shape, np.int64), **options)[0]
    loaded, runtime = jacl.load_tflite(content), LiteRT(content)
    assert_same(loaded(x // 4), np.int32(runtime(x // 4)[0]))
    with pytest.raises(jacl.ModelError, match=TOO_WIDE):
        loaded(x)
    with jax.enable_x64(True):
        assert_same(jacl.load_tflite(content)(x), runtime(x)[0])


def test_a_loop_does_not_carry_the_low_bits():
    model = RandomModel(0, "int64")
    parameters = [((1,), np.int64)] * 2

    def condition(graph, x, limit):
        return [apply(graph, "LESS", x, limit, dtype=bool)]

    def body(graph, x, limit):
        return [apply(graph, "MUL", x, x), limit]

    inputs = [model.tensor(*parameter) for parameter in parameters]
    loaded = jacl.load_tflite(model.finish(inputs, loop(model, parameters, inputs, condition, body)[:1]))
    assert loaded(np.int64([2]), np.int64([1000])).tolist() == [2**16]
    with pytest.raises(jacl.ModelError, match=r"MUL in WHILE \(operator 0\): its int64 result passes int32"):
        loaded(np.int64([2]), np.int64([100_000]))


def test_updates_of_one_place_add_up_in_int64():
    model = RandomModel(0, "int64")
    inputs = [model.integers([[0], [0]]), model.feed(np.int64([2**30, 2**30])), model.integers([2])]
    content, (large,) = model.done("SCATTER_ND", inputs, model.tensor((2,), np.int64))
    assert jacl.load_tflite(content)(np.int64([3, 4])).tolist() == [7, 0]
    with pytest.raises(jacl.ModelError, match=TOO_WIDE):
        jacl.load_tflite(content)(large)


def test_a_float64_input_asks_for_x64():
    model = RandomModel(0, "float64")
    content, (x,) = model.done("NEG", [model.input((1, 2), ())], model.output(()))
    with pytest.raises((jacl.ModelError, jacl.ValidationError), match="x64"):
        jacl.load_tflite(content)(x)
    model = RandomModel(0, "float64")
    content, (x,) = model.done("RESHAPE", [model.input((1, 2), ()), model.integers([1, 2])], model.output(()))
    with pytest.raises(jacl.ValidationError, match="takes float64, which JAX narrows while x64 is off"):
        jacl.load_tflite(content)(x)
