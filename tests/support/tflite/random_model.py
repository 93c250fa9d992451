"""The writer that builders use, and their registry."""

import functools

import numpy as np

from tests.support import arrays
from tools.tflite_writer import ACTIVATIONS, ModelWriter

BUILDERS = {}


def builds(*names):
    def register(builder):
        BUILDERS.update({name: functools.partial(builder, name=name) for name in names})
        return builder

    return register


class RandomModel(ModelWriter):
    """`kind` is a dtype, or "dynamic": float32 with int8 weights. `modest` keeps to tflite-micro's options."""

    def __init__(self, seed, kind, modest=False):
        super().__init__()
        self.random, self.is_dynamic, self.modest = np.random.default_rng(seed), kind == "dynamic", modest
        self.dtype = np.dtype("float32" if self.is_dynamic else kind)
        self.is_float, self.is_quantized = self.dtype.kind == "f", self.dtype.name in ("int8", "uint8", "int16")
        self.feeds = {}

    def between(self, low, high, count=None):
        return self.random.integers(low, high + 1, count).tolist()

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def rarely(self, probability=0.5):
        """A chance of an option that tflite-micro lacks."""
        return self.chance(probability) and not self.modest

    def shape(self, low=1, high=6, ranks=(1, 3)):
        return [1, *self.between(low, high, self.between(*ranks))]

    def activation(self):
        return self.random.choice([None, None, "relu", "relu6", "relu_n1_to_1"])

    def fused(self):
        return {"fusedActivationFunction": ACTIVATIONS[self.activation()]}

    def scale(self, low=-7, high=-2):
        """int16 values cover about the range that 8-bit ones do."""
        return arrays.scale(self.random, low, high) / (256 if self.dtype == np.int16 else 1)

    def quantization(self, scale=None, dtype=None):
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        if dtype.name not in ("int8", "uint8", "int16"):
            return ()
        return self.scale() if scale is None else scale, arrays.zero_point(self.random, dtype)

    def values(self, shape):
        if self.is_float:
            return self.random.normal(0, 2, shape).astype(self.dtype)
        if self.dtype == bool:
            return self.random.random(shape) < 0.7
        return arrays.integers(self.random, shape, self.dtype) if self.is_quantized else self.small(shape, 300)

    def small(self, shape, most):
        return self.random.integers(-most, most + 1, shape).astype(self.dtype)

    def input(self, shape, quantization):
        return self.feed(self.values(shape), quantization)

    def feed(self, values, quantization=()):
        index = self.tensor(values.shape, values.dtype, *quantization)
        self.feeds[index] = values
        return index

    def integers(self, values):
        return self.constant(np.array(values, np.int32))

    def output(self, quantization, dtype=None):
        """The shape is left to the runtimes to infer."""
        return self.tensor((), self.dtype if dtype is None else dtype, *quantization)

    def done(self, name, inputs, output, **options):
        self.operator(name, inputs, output, **options)
        return self.finish(list(self.feeds), output if isinstance(output, list) else [output]), list(
            self.feeds.values()
        )
