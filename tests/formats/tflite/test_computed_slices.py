"""Slices whose starts depend on the model's inputs, against live LiteRT."""

import contextlib

import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.tflite import RandomModel
from tests.support.tflite.control import apply
from tools.litert import LiteRT

X = np.arange(2 * 9 * 4, dtype=np.float32).reshape(2, 9, 4)


def free_result(writer, rank):
    index = writer.tensor([1] * rank, np.float32)
    writer.graph.tensors[index].shapeSignature = [-1] * rank
    return index


def along_axis_1(writer, index, others=0):
    return writer.operator(
        "PACK", [writer.integers(others), index, writer.integers(others)], writer.tensor((3,), np.int32), valuesCount=3
    )


def sliced(write, rank=3):
    """Return a model of `X` and a scalar. `write` gives its last operator's name, indices and options."""
    writer = RandomModel(0, "float32")
    x, start = writer.feed(X), writer.feed(np.array(0, np.int32))
    name, indices, options = write(writer, start)
    return writer.done(name, [x, *indices], free_result(writer, rank), **options)[0]


def window(length, step=1, **options):
    def write(writer, start):
        end = writer.integers(length) if options.get("offset") else apply(writer, "ADD", start, writer.integers(length))
        indices = [along_axis_1(writer, start), along_axis_1(writer, end), writer.integers([1, step, 1])]
        return "STRIDED_SLICE", indices, {"beginMask": 5, "endMask": 5, **options}

    return write


def slice_of(*sizes):
    return lambda writer, start: ("SLICE", [along_axis_1(writer, start), writer.integers(sizes)], {})


@pytest.mark.parametrize(
    ("write", "rank", "starts"),
    [
        (slice_of(-1, 3, 2), 3, [0, 4, 6]),
        (window(3), 3, [0, 6, -5]),
        (window(5, step=2), 3, [1, 4]),
        (window(-3, step=-1), 3, [8, 3, -2]),
        (window(1, shrinkAxisMask=2), 2, [0, 8, -1]),
    ],
)
def test_a_window_at_a_computed_start(write, rank, starts):
    content = sliced(write, rank)
    model = jacl.load_tflite(content)
    for start in starts:
        assert_same(model(X, np.array(start, np.int32)), LiteRT(content)(X, np.array(start, np.int32))[0])


@pytest.mark.parametrize(
    ("write", "starts"), [(window(3), [7, 9, -3, -1, -11]), (window(5, step=2), [5]), (window(-3, step=-1), [2, 1, 10])]
)
def test_a_window_that_the_edge_would_shorten_is_an_error(write, starts):
    content = sliced(write)
    model = jacl.load_tflite(content)
    for start in map(np.array, np.int32(starts)):
        runtime = LiteRT(content)
        with contextlib.suppress(ValueError):  # LiteRT's Python API cannot return an empty result.
            runtime(X, start)
        assert tuple(runtime.interpreter.get_output_details()[0]["shape"]) != model.outputs[0].shape
        with pytest.raises(jacl.ModelError, match="another shape"):
            model(X, start)


def test_sizes_that_are_computed_must_be_the_declared_ones():
    writer = RandomModel(0, "float32")
    inputs = [writer.feed(values) for values in (X, np.int32([1, 2, 0]), np.int32([-1, 3, 4]))]
    content, (x, starts, sizes) = writer.done("SLICE", inputs, writer.tensor((1, 3, 4), np.float32))
    assert_same(jacl.load_tflite(content)(x, starts, sizes), X[1:, 2:5])
    with pytest.raises(jacl.ModelError, match="another shape"):
        jacl.load_tflite(content)(x, starts, np.int32([1, 2, 4]))


def test_an_end_may_count_from_the_computed_start():
    assert_same(jacl.load_tflite(sliced(window(3, offset=True)))(X, np.array(5, np.int32)), X[:, 5:8])


def test_a_size_that_only_the_file_declares():
    writer = RandomModel(0, "float32")
    inputs = [writer.feed(values) for values in (X, np.int32([1, 2, 0]), np.int32([2, 6, 4]))]
    content, feeds = writer.done(
        "STRIDED_SLICE", [*inputs, writer.integers([1, 2, 1])], writer.tensor((1, 2, 4), np.float32), beginMask=0
    )
    assert_same(jacl.load_tflite(content)(*feeds), X[1:, 2:6:2])


def test_a_size_that_depends_on_the_inputs_is_refused():
    with pytest.raises(
        jacl.ModelError, match="SLICE: the length of axis 1 of its result depends on the model's inputs"
    ):
        jacl.load_tflite(sliced(slice_of(-1, -1, -1)))


@pytest.mark.parametrize("numbers", [(-2, 2, 1), (-9, 2, 1), (9, -2, -1), (1, 3, 2)])
def test_an_end_counts_from_where_a_constant_start_lands(numbers):
    writer = RandomModel(0, "float32")
    inputs = [writer.input((5,), ()), *(writer.integers([number]) for number in numbers)]
    content, feeds = writer.done("STRIDED_SLICE", inputs, writer.output(()), offset=True)
    assert_same(jacl.load_tflite(content)(*feeds), LiteRT(content)(*feeds)[0])
