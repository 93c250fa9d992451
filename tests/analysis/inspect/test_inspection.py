"""MACs, kernels, saturation and headroom, against values worked out apart from jacl."""

import numpy as np
import pytest

import jacl
from jacl.analysis.inspect.report import Inspection
from jacl.analysis.inspect.text import summary
from jacl.formats.tflite.opening import read_tflite
from tests.analysis.support import dense, padded_convolution, partly_unsupported
from tests.support import digits
from tests.support.data import DATA, needs_data
from tools.tflite_writer import ModelWriter, window_options


def report_of(content, *samples):
    inspection = Inspection(read_tflite(content), "litert")
    if samples:
        inspection.observe([[sample] for sample in samples])
    return inspection.report()


def test_macs_of_the_digits_network():
    report = report_of(digits.PATH.read_bytes())
    by_hand = [64 * 16 * 9, 64 * 16 * 9, 64 * 32 * 16, 16 * 32 * 9, 16 * 64 * 32, 16 * 64 * 9, 16 * 64 * 64, 0, 640, 0]
    assert [layer["macs"] for layer in report["layers"]] == by_hand
    assert report["macs"] == sum(by_hand)


@pytest.mark.parametrize(
    ("operator", "shapes", "options", "macs"),
    [
        ("BATCH_MATMUL", [(2, 5, 3), (5, 7)], {"adjX": True}, 2 * 3 * 5 * 7),
        ("BATCH_MATMUL", [(2, 3, 5), (2, 7, 5)], {"adjY": True}, 2 * 3 * 5 * 7),
        ("CONV_2D", [(1, 5, 5, 6), (4, 3, 3, 3)], window_options((2, 2), "valid"), 2 * 2 * 4 * 3 * 3 * 3),
        ("TRANSPOSE_CONV", [(5, 3, 3, 2), (1, 4, 4, 2)], window_options((2, 2), "same"), 4 * 4 * 2 * 3 * 3 * 5),
    ],
)
def test_macs_of_other_products(operator, shapes, options, macs):
    writer = ModelWriter()
    inputs = [writer.tensor(shape, np.float32) for shape in shapes]
    size = [writer.constant(np.int32([1, 8, 8, 5]))] * (operator == "TRANSPOSE_CONV")
    y = writer.operator(operator, size + inputs, writer.tensor((), np.float32), **options)
    assert report_of(writer.finish(inputs, [y]))["macs"] == macs


@needs_data
def test_macs_of_an_lstm():
    report = report_of((DATA / "models" / "wide" / "keras_lstm_mnist_int8.tflite").read_bytes())
    assert report["layers"][1]["macs"] == 28 * 4 * 20 * (28 + 20)


def test_kernels_are_those_that_run():
    with jacl.use_backend("xla"):
        absorbed_pad, convolution = report_of(padded_convolution())["layers"]
        layers = report_of(digits.PATH.read_bytes())["layers"]
    assert (absorbed_pad["kernels"], convolution["kernels"]) == ([], ["im2col"])
    by_hand = ["im2col", *["depthwise", "im2col"] * 3, "xla", "dot", "xla"]
    assert [layer["kernels"] for layer in layers] == [[name] for name in by_hand]


def test_a_convolutions_sums_equal_numpys():
    random, writer = np.random.default_rng(0), ModelWriter()
    images, w = random.integers(0, 256, (3, 1, 5, 5, 2), np.uint8), random.integers(0, 256, (4, 3, 3, 2), np.uint8)
    bias, x = np.int32([9000, -9000, 5, 0]), writer.tensor((1, 5, 5, 2), np.uint8, 1.0, 100)
    inputs = [x, writer.constant(w, 1.0, 140), writer.constant(bias, 1.0)]
    y = writer.tensor((), np.uint8, 300.0)
    writer.operator("CONV_2D", inputs, y, **window_options((1, 1), "same", "relu"))
    padded = np.pad(images[:, 0].astype(np.int64) - 100, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    sums = np.einsum("nijkrc,orck->nijo", windows, w.astype(np.int64) - 140) + bias
    headroom = 31 - int(np.ceil(np.log2(np.abs(sums).max())))
    accumulator = report_of(writer.finish([x], [y]), *images)["layers"][0]["accumulator"]
    assert accumulator == {"bits": 32, "lowest": sums.min(), "highest": sums.max(), "headroom": headroom}


@pytest.mark.parametrize(
    ("dtype", "bias", "bits", "headroom"),
    [
        (np.int8, np.int32([2**31 - 301]), 32, 0),
        (np.int8, np.int32([2**31 - 300]), 32, -1),
        (np.int16, np.int64([2**40]), 64, 22),
        (np.int16, np.int32([0]), 32, 22),
    ],
)
def test_headroom_follows_the_accumulators_width(dtype, bias, bits, headroom):
    report = report_of(dense(np.int8([[1, 2]]), bias, dtype), np.array([[100, 100]], dtype))
    total = int(bias[0]) + 300
    assert report["layers"][0]["accumulator"] == {"bits": bits, "lowest": total, "highest": total, "headroom": headroom}
    assert ("OVERFLOW" in summary(report)) == (headroom < 0)


def test_saturation_counts_each_end_unless_it_is_real_zero():
    content = dense(np.int8([[1], [2], [-2], [0]]), np.zeros(4, np.int32), zero_points=(-128, 0, 0))
    x, _, _, y = report_of(content, np.int8([[127]]), np.int8([[-28]]))["tensors"]  # The real inputs are 255 and 100.
    assert x["saturation"] == {"low": None, "high": 1 / 2}
    assert y["saturation"] == {"low": 2 / 8, "high": 3 / 8}


def test_the_layers_around_an_unsupported_one_are_described():
    report = report_of(partly_unsupported())
    assert [layer["macs"] for layer in report["layers"]] == [0, None, 12]
    assert [bool(layer["kernels"]) for layer in report["layers"]] == [True, False, True]
    problem = "custom operator 'Mystery': this operator is not supported"
    assert report["unsupported"] == [{"problem": problem, "places": ["operator 1"]}]


def test_a_model_compiled_for_an_accelerator_is_listed():
    writer = ModelWriter()
    x, scratch, y = (writer.tensor((1, 4), np.int8, 0.5) for _ in range(3))
    report = report_of(writer.finish([x], [writer.operator("ethos-u", [x, scratch], y)]))
    assert [layer["operator"] for layer in report["layers"]] == ["custom operator 'ethos-u'"]
    assert "compiled by Vela" in report["unsupported"][0]["problem"]
