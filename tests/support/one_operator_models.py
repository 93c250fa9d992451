"""Seeded random `.tflite` models of one operator each. A builder returns the file and its inputs."""

import numpy as np

from tests.support import arrays
from tools.tflite_writer import ACTIVATIONS, ModelWriter, window_options


class RandomModel(ModelWriter):
    def __init__(self, seed, dtype):
        super().__init__()
        self.random, self.dtype = np.random.default_rng(seed), np.dtype(dtype)
        self.is_float = self.dtype.kind == "f"
        self.feeds = {}

    def between(self, low, high, count=None):
        return self.random.integers(low, high + 1, count).tolist()

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def activation(self):
        return self.random.choice([None, None, "relu", "relu6", "relu_n1_to_1"])

    def quantization(self, scale=None, dtype=None):
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        scale = arrays.scale(self.random, -7, -2) if scale is None else scale
        return () if dtype.kind == "f" else (scale, arrays.zero_point(self.random, dtype))

    def values(self, shape):
        if self.is_float:
            return self.random.normal(0, 2, shape).astype(self.dtype)
        return arrays.integers(self.random, shape, self.dtype)

    def input(self, shape, quantization):
        index = self.tensor(shape, self.dtype, *quantization)
        self.feeds[index] = self.values(shape)
        return index

    def output(self, quantization, dtype=None):
        """The shape is left to both runtimes to infer."""
        return self.tensor((), self.dtype if dtype is None else dtype, *quantization)

    def layer(self, x_shape, w_shape, axis):
        """Return a layer's inputs and its output."""
        quantization, outputs = self.quantization(), w_shape[axis]
        x = self.input(x_shape, quantization)
        if self.is_float:
            return [x, self.constant(self.values(w_shape) / 8), self.constant(self.values(outputs))], self.output(())
        unsigned = self.dtype == np.uint8
        scales = arrays.scale(self.random, -9, -7, () if unsigned or self.chance(0.3) else outputs)
        weights = arrays.integers(self.random, w_shape, np.uint8 if unsigned else np.int8)
        if unsigned:
            w = self.constant(weights, scales, self.between(0, 255))
        else:
            w = self.constant(np.maximum(weights, -127), scales, axis=axis)
        wide = self.dtype == np.int16
        biases = self.random.integers(-9999, 9999, outputs, np.int64 if wide else np.int32) * (256 if wide else 1)
        bias = self.constant(biases, quantization[0] * scales)
        typical = quantization[0] * np.max(scales) * 2.0 ** np.round(np.log2(100 * np.sqrt(weights.size / outputs)))
        return [x, w, bias], self.output(self.quantization(typical * arrays.scale(self.random, -2, 2)))

    def window(self, size, dilated=False):
        """Return an image size, and options under which a window of `size` fits it."""
        options = window_options(self.between(1, 3, 2), self.random.choice(["same", "valid"]), self.activation())
        dilation = self.between(1, 3, 2) if dilated and self.chance(0.3) else [1, 1]
        if dilated:
            options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        return [(k - 1) * d + self.between(1, 12) for k, d in zip(size, dilation, strict=True)], options

    def done(self, name, inputs, output, **options):
        self.operator(name, inputs, output, **options)
        return self.finish(list(self.feeds), [output]), list(self.feeds.values())


def conv_2d(model):
    size, depth = model.between(1, 5, 2), model.between(1, 20)
    groups = model.between(2, 3) if model.chance(0.25) else 1
    image, options = model.window(size, dilated=True)
    tensors = model.layer((1, *image, depth * groups), (groups * model.between(1, 20), *size, depth), 0)
    return model.done("CONV_2D", *tensors, **options)


def depthwise_conv_2d(model):
    size, channels, multiplier = model.between(1, 5, 2), model.between(1, 20), model.between(1, 3)
    image, options = model.window(size, dilated=True)
    tensors = model.layer((1, *image, channels), (1, *size, channels * multiplier), 3)
    return model.done("DEPTHWISE_CONV_2D", *tensors, depthMultiplier=multiplier, **options)


def fully_connected(model):
    depth = model.between(1, 150)
    inputs, output = model.layer(
        (1, *model.between(1, 9, model.between(0, 2)), depth), (model.between(1, 60), depth), 0
    )
    inputs[2] = inputs[2] if model.chance(0.8) else -1
    options = {"fusedActivationFunction": ACTIVATIONS[model.activation()], "keepNumDims": model.chance()}
    return model.done("FULLY_CONNECTED", inputs, output, **options)


def batch_matmul(model):
    (rows, depth, columns), batch = model.between(1, 30, 3), model.between(1, 3)
    adjoints = model.chance(), model.chance()
    first, second = model.quantization(), model.quantization()
    a = model.input((1, batch, *((depth, rows) if adjoints[0] else (rows, depth))), first)
    b = model.input(
        (1, batch if model.chance() else 1, *((columns, depth) if adjoints[1] else (depth, columns))), second
    )
    output = model.output(model.quantization(None if model.is_float else first[0] * second[0] * 117 * depth**0.5))
    return model.done("BATCH_MATMUL", [a, b], output, adjX=adjoints[0], adjY=adjoints[1])


def add(model):
    shape = [1, *model.between(1, 12, model.between(1, 3))]
    other = [length if model.chance(0.8) else 1 for length in shape]
    a = model.input(shape, model.quantization())
    if model.chance(0.7):
        b = model.input(other, model.quantization())
    else:
        b = model.constant(model.values(other[1:]), *model.quantization())
    options = {"fusedActivationFunction": ACTIVATIONS[model.activation()], "potScaleInt16": False}
    return model.done("ADD", [a, b], model.output(model.quantization()), **options)


def pool(model, name):
    size, quantization = model.between(1, 5, 2), model.quantization()
    image, options = model.window(size)
    x = model.input((1, *image, model.between(1, 9)), quantization)
    return model.done(name, [x], model.output(quantization), filterHeight=size[0], filterWidth=size[1], **options)


def mean(model):
    shape, quantization = [1, *model.between(1, 12, model.between(1, 3))], model.quantization()
    axes = [1, 2] if len(shape) == 4 and model.chance(0.7) else model.between(1 - len(shape), -1, model.between(1, 2))
    inputs = [model.input(shape, quantization), model.constant(np.array(axes, np.int32))]
    output = model.output(quantization if model.chance(0.4) else model.quantization())
    return model.done("MEAN", inputs, output, keepDims=model.chance())


def softmax(model):
    x = model.input(
        (1, model.between(1, 200), model.between(1, 60)), model.quantization(arrays.scale(model.random, -9, 2))
    )
    output = model.output(() if model.is_float else (1 / 256, np.iinfo(model.dtype).min))
    return model.done("SOFTMAX", [x], output, beta=1.0 if model.chance() else model.random.uniform(0.1, 4))


def quantize(model):
    dtype = model.random.choice([np.int8, np.int16] if model.dtype == np.int16 else [np.int8, np.uint8, np.int16])
    x = model.input((1, 700), model.quantization())
    return model.done("QUANTIZE", [x], model.output(model.quantization(dtype=dtype), dtype))


def dequantize(model):
    return model.done("DEQUANTIZE", [model.input((1, 700), model.quantization())], model.output((), np.float32))


def reshape(model):
    shape, quantization = [1, *model.between(1, 6, 3)], model.quantization()
    x, target = model.input(shape, quantization), [1, -1, shape[1]]
    if model.chance():
        return model.done("RESHAPE", [x], model.output(quantization), newShape=target)
    return model.done("RESHAPE", [x, model.constant(np.array(target, np.int32))], model.output(quantization))


def pad(model, name):
    shape, quantization = [1, *model.between(3, 6, model.between(1, 3))], model.quantization()
    widths = np.array([[0, 0], *model.between(0, 2, (len(shape) - 1, 2))], np.int32)
    inputs = [model.input(shape, quantization), model.constant(widths)]
    if name == "PADV2":
        inputs.append(model.constant(model.values(1), *quantization))
    options = {"mode": model.between(0, 1)} if name == "MIRROR_PAD" else {}
    return model.done(name, inputs, model.output(quantization), **options)


ALL = ("int8", "uint8", "int16", "float32")
BUILDERS = {
    "ADD": (add, ALL),
    "AVERAGE_POOL_2D": (lambda model: pool(model, "AVERAGE_POOL_2D"), ALL),
    "BATCH_MATMUL": (batch_matmul, ("int8", "float32")),
    "CONV_2D": (conv_2d, ALL),
    "DEPTHWISE_CONV_2D": (depthwise_conv_2d, ALL),
    "DEQUANTIZE": (dequantize, ("int8", "uint8", "int16", "float16")),
    "FULLY_CONNECTED": (fully_connected, ALL),
    "MAX_POOL_2D": (lambda model: pool(model, "MAX_POOL_2D"), ALL),
    "MEAN": (mean, ALL),
    "MIRROR_PAD": (lambda model: pad(model, "MIRROR_PAD"), ALL),
    "PAD": (lambda model: pad(model, "PAD"), ALL),
    "PADV2": (lambda model: pad(model, "PADV2"), ALL),
    "QUANTIZE": (quantize, ALL),
    "RESHAPE": (reshape, ALL),
    "SOFTMAX": (softmax, ("int8", "uint8", "float32")),
}
