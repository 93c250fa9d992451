"""Layers for which LiteRT's default kernels leave their usual rule, or round differently on Arm.

Random models meet these too rarely. Their scales make ties common.
"""

import functools

import numpy as np

from tests.support.tflite import layers
from tests.support.tflite.random_model import RandomModel
from tests.support.tflite.sweep import Case, with_shapes

CORNERS = {}


def corner(*kinds):
    def register(builder):
        CORNERS.update({f"{builder.__name__} {kind}": (builder, kind) for kind in kinds})
        return builder

    return register


def build(label):
    builder, kind = CORNERS[label]
    content, inputs = builder(RandomModel(0, kind))
    return Case(label, with_shapes(content), inputs)


@corner("int8")
def requantization(model):
    return model.done("QUANTIZE", [model.input((1, 9, 23), (0.3, 20))], model.output((1.0, 128), np.uint8))


@corner("int8")
def requantization_of_rows(model):
    return model.done("QUANTIZE", [model.input((40, 5), (0.25, 20))], model.output((1.0, 128), np.uint8))


@corner("float32")
def quantization_to_int16(model):
    return model.done("QUANTIZE", [model.feed(np.full((3, 7), 2.5, np.float32))], model.output((1.0, 0), np.int16))


@corner("int8", "uint8")
def log_softmax_of_large_logits(model):
    """The products of the stored values and this scale have too few fraction bits for the sum's logarithm."""
    output = model.output((1 / 16, np.iinfo(model.dtype).max))
    return model.done("LOG_SOFTMAX", [model.input((12, 300), (7777.7, 3))], output)


@corner("int8")
def resize_of_a_long_row(model):
    """Far from the origin, the rounding of a position reaches the 11 bits of its weight."""
    inputs = [model.input((1, 1, 3001, 1), (0.3, 20)), model.integers([1, 3333])]
    return model.done("RESIZE_BILINEAR", inputs, model.output((0.3, 20)), halfPixelCenters=True)


@corner("int16")
def addition_near_ties(model):
    inputs = [model.input((1, 1007), (0.003, 0)), model.input((1, 1007), (0.0009, 0))]
    return model.done("ADD", inputs, model.output((0.003, 0)))


@corner("int8", "uint8")
def sum_near_ties(model):
    inputs = [model.input((1, 500, 3), (0.03, 41)), model.integers([2])]
    return model.done("SUM", inputs, model.output((0.1, 27)), keepDims=True)


@corner("uint8")
def concatenation_near_ties(model):
    inputs = [model.input((1, 500), (0.03, 141)), model.input((1, 500), (0.07, 99))]
    return model.done("CONCATENATION", inputs, model.output((0.1, 127)), axis=1)


@corner("int16")
def sum_of_two(model):
    inputs = [model.input((1, 200, 2), (0.3, 0)), model.integers([2])]
    return model.done("SUM", inputs, model.output((1.0, 0)), keepDims=True)


@corner("int16")
def product_of_one(model):
    inputs = [model.input((1, 200, 1), (0.3, 0)), model.integers([2])]
    return model.done("REDUCE_PROD", inputs, model.output((1.0, 0)), keepDims=True)


@corner("int8")
def matmul_with_a_zero_point(model):
    inputs = [model.input((1, 60, 1), (0.1, 3)), model.input((1, 1, 60), (0.11, 5))]
    return model.done("BATCH_MATMUL", inputs, model.output((0.2, 0)), adjX=False)


@corner("int16")
def unbiased_16x8(model):
    inputs = [model.input((1, 200, 1), (0.1, 0)), model.constant(np.int8([[1], [3]]), 0.25), -1]
    return model.done("FULLY_CONNECTED", inputs, model.output((0.1, 0)), keepNumDims=True)


@corner("int16")
def transposed_16x8(model):
    x, w = model.input((1, 9, 9, 1), (0.125, 0)), model.constant(np.ones((11, 2, 2, 1), np.int8), 0.25)
    inputs = [model.integers([1, 18, 18, 11]), w, x, model.constant(np.zeros(11, np.int32), 2**-5)]
    options = {"strideH": 2, "strideW": 2, "quantizedBiasType": 2}
    return model.done("TRANSPOSE_CONV", inputs, model.output((0.125, 0)), **options)


@corner("dynamic")
def pointwise(model):
    return model.done("CONV_2D", *layers.layer(model, (1, 5, 5, 8), (4, 1, 1, 8), 0), strideH=1, strideW=1)


def _near_zero(model, shape, most):
    zero = 128 * (model.dtype == np.uint8)
    return (model.random.integers(-most, most + 1, shape) + zero).astype(model.dtype), zero


@corner("int8", "uint8")
def product_with_ties(model):
    operands = [_near_zero(model, (1, 500), 15) for _ in range(2)]
    inputs = [model.feed(values, (1.0, zero)) for values, zero in operands]
    return model.done("MUL", inputs, model.output((4.0, operands[0][1])), fusedActivationFunction=0)


def _every_byte(model, scale):
    values = np.arange(-128, 128).astype(model.dtype)[None]
    return model.feed(values, (scale, 128 * (model.dtype == np.uint8)))


@corner("int8", "uint8")
def square_with_ties(model):
    x = _every_byte(model, 2**-5)
    return model.done("MUL", [x, x], model.output((2**-5, 23)), fusedActivationFunction=3)


@corner("int8")
def elu_with_ties(model):
    return model.done("ELU", [_every_byte(model, 0.3)], model.output((0.6, -5)))


@corner("int8", "uint8")
def logistic_with_ties(model):
    return model.done("LOGISTIC", [_every_byte(model, 0.5)], model.output((2.0, 1)))


@corner("int8", "uint8")
def leaky_relu_with_a_negative_slope(model):
    """So large a ratio of scales makes XNNPACK decline the layer."""
    return model.done("LEAKY_RELU", [_every_byte(model, 0.1)], model.output((0.0005, 3)), alpha=-0.003)


@corner("int8", "uint8")
def hard_swish_past_whole_vectors(model):
    values = np.tile(np.arange(-128, 128), 2)[: 256 + 31][::-1].astype(model.dtype)
    return model.done("HARD_SWISH", [model.feed(values.reshape(41, 7), (2**-4, 100))], model.output((2**-3, 10)))


@corner("float32")
def hard_swish_before_quantizing(model):
    y = model.operator("HARD_SWISH", [model.input((1, 2000), ())], model.tensor((1, 2000), np.float32))
    return model.done("QUANTIZE", [y], model.output((2**-14 * 1.5, 0), np.int16))


@corner("uint8")
def softmax_in_255ths(model):
    return model.done("SOFTMAX", [model.input((1, 50, 19), (0.05, 100))], model.output((1 / 255, 0)), beta=1.0)


@corner("int16")
def interpolated_gelu(model):
    values = np.arange(-32768, 32768, 61).astype(np.int16)[None]
    return model.done("GELU", [model.feed(values, (1.37e-4, 0))], model.output((0.93e-4, 0)), approximate=False)


def _layer_with_ties(model, name, x_shape, w_shape, is_declined, **options):
    """Weights that are an input make XNNPACK decline a layer."""
    (x, zero), (w, _) = _near_zero(model, x_shape, 9), _near_zero(model, w_shape, 2)
    outputs = w_shape[3 if name == "DEPTHWISE_CONV_2D" else 0]
    inputs = [
        model.feed(x, (1.0, zero)),
        model.feed(w, (0.3125, zero)) if is_declined else model.constant(w, 0.3125, zero),
        model.constant(model.random.integers(-20, 20, outputs, np.int32), 0.3125),
    ]
    if name == "TRANSPOSE_CONV":
        inputs = [model.integers([1, 5, 5, outputs]), inputs[1], inputs[0], inputs[2]]
    options = {"keepNumDims": False} if name == "FULLY_CONNECTED" else {"strideH": 1, "strideW": 1} | options
    return model.done(name, inputs, model.output((1.0, zero)), **options)


for _label, _name, _x_shape, _w_shape, _options in (
    ("convolution", "CONV_2D", (1, 6, 6, 2), (11, 3, 3, 2), {}),
    ("grouped", "CONV_2D", (1, 6, 6, 4), (10, 3, 3, 2), {}),
    ("depthwise", "DEPTHWISE_CONV_2D", (1, 6, 6, 11), (1, 3, 3, 11), {"depthMultiplier": 1}),
    ("depthwise_3x3", "DEPTHWISE_CONV_2D", (1, 6, 6, 8), (1, 3, 3, 8), {"depthMultiplier": 1}),
    (
        "depthwise_uneven",
        "DEPTHWISE_CONV_2D",
        (1, 8, 8, 8),
        (1, 3, 3, 8),
        {"depthMultiplier": 1, "strideH": 2, "strideW": 2},
    ),
    ("rows", "FULLY_CONNECTED", (20, 8), (11, 8), {}),
    ("one_row", "FULLY_CONNECTED", (1, 8), (100, 8), {}),
    ("transposed", "TRANSPOSE_CONV", (1, 3, 3, 2), (19, 3, 3, 2), {"strideH": 2, "strideW": 2}),
):
    for _kind, _is_declined in (("int8", True), ("uint8", True), ("uint8", False)):
        _shapes = {"name": _name, "x_shape": _x_shape, "w_shape": _w_shape, "is_declined": _is_declined}
        _builder = functools.partial(_layer_with_ties, **_shapes, **_options)
        CORNERS[f"{'declined_' * _is_declined}{_label} {_kind}"] = _builder, _kind


def _declined_mean(model, channels):
    """A quantized dimension other than 0 makes XNNPACK decline a layer."""
    x, zero = _near_zero(model, (3, 2, 2, channels), 50)
    inputs = [model.feed(x, (0.25, zero + 3, 3)), model.integers([2, 1])]
    return model.done("MEAN", inputs, model.output((0.5, zero - 7)), keepDims=True)


for _kind in ("int8", "uint8"):
    CORNERS[f"declined_mean {_kind}"] = functools.partial(_declined_mean, channels=43), _kind


@corner("int16")
def approximate_gelu_with_a_fused_cube(model):
    """At these scales a knot moves if the cube and the sum are rounded together."""
    values = np.arange(-32768, 32768, 128).astype(np.int16)[None]
    return model.done(
        "GELU", [model.feed(values, (6.117325e-05, 0))], model.output((2.2849752e-05, 0)), approximate=True
    )
