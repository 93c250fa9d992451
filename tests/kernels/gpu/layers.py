"""Seeded random layers for the fused kernels: ragged shapes, extreme values, every dtype and rule."""

import dataclasses
import functools

import jax
import numpy as np

import jacl
from jacl.core.explanation import Target
from jacl.kernels.call import Call
from tests.support import arrays, reference

# The row of the selection table for each kind of layer.
KERNELS = {
    "depthwise": "gpu_depthwise",
    "convolution": "gpu_direct_gemm",
    "gemm": "gpu_direct_gemm",
    "deep_convolution": "gpu_staged_gemm",
    "deep_gemm": "gpu_staged_gemm",
    "large_gemm": "gpu_warpgroup_gemm",
}


@dataclasses.dataclass
class Layer:
    operator: object
    x: object
    w: object
    bias: object
    config: object
    prepared: bool

    @functools.cached_property
    def weights(self):
        return self.operator.prepare(self.x, self.w, self.bias, config=self.config)

    @property
    def arguments(self):
        return (self.x, self.weights) if self.prepared else (self.x, self.w, self.bias)

    def __call__(self):
        return self.operator(*self.arguments, config=self.config)

    def kernel(self):
        return self.operator.explain(*self.arguments, config=self.config, platform="cuda").kernel

    def call(self):
        """Return the call with its parameters in NumPy, as a model makes it."""
        task = self.operator._plan(self.operator._bind((self.x, self.weights), {"config": self.config})).kernel
        packed, x = (
            jax.tree.map(np.asarray, self.weights._packed).open(),
            np.reshape(self.x.values, task.input_shapes[0]),
        )
        return Call(task.problem, (x,), packed, Target("cuda"), "auto")

    def expected(self):
        x, w = reference.centred(self.x), reference.centred(self.w)
        if self.operator is jacl.conv2d:
            return reference.finish_layer(
                reference.convolve(x, w, self.bias, self.config), self.x, self.w, self.config, "convolution"
            )
        sums = x @ w.T + (0 if self.bias is None else self.bias)
        return reference.finish_layer(sums, self.x, self.w, self.config, "fully_connected")


class Chooser:
    def __init__(self, kind, seed):
        self.random = np.random.default_rng([seed, *kind.encode()])

    def __call__(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high))

    def image(self, shape):
        return arrays.quantized(self.random, shape, self(np.int8, np.uint8))

    def layer(self, x, w_shape, symmetric=False, **options):
        """Return a layer on `x`: a convolution if it has options, and else a fully connected one."""
        w_dtype = np.int8 if symmetric else self(np.int8, np.int8, np.uint8)
        w = arrays.quantized(self.random, w_shape, w_dtype, self(None, 0))
        if symmetric or (w_dtype == np.int8 and self(False, True, True)):
            w = jacl.QuantizedArray(w.values, jacl.Quantization(w.quantization.scale, 0, w.quantization.axis))
        output = arrays.layer_output(self.random, x, w, np.prod(w_shape[1:]))
        if self.random.random() < 0.2:  # Multipliers of 1 and around it shift left, or not at all.
            scale = x.quantization.scale * np.max(w.quantization.scale) * self(0.3, 1, 1.5)
            output = jacl.Quantization(scale, output.zero_point)
        operator = jacl.conv2d if options else jacl.fully_connected
        profile, activation = self("acl", "litert", "xnnpack", "xnnpack-arm"), self(None, None, "relu", "relu6")
        config = operator.config_type(**options, output=output, profile=profile, activation=activation)
        bias = arrays.layer_bias(self.random, w_shape[0], x.dtype)
        return Layer(operator, x, w, bias, config, prepared=self(False, True))


def random_layer(kind, seed, scale=1):
    """`kind` is one of `KERNELS`. `scale` multiplies the number of pixels."""
    pick = Chooser(kind, seed)
    outputs = pick(1, 3, 8, 10, 16, 24, 40, 64, 96, 101, 128, 160)
    channels = pick(200, 208, 256, 400) if "deep" in kind else pick(1, 2, 3, 7, 8, 12, 20, 37, 68)
    if kind == "large_gemm":
        x = arrays.quantized(pick.random, (8 * pick.between(512, 700), 128 * pick.between(4, 12)), np.int8)
        return pick.layer(x, (8 * pick.between(64, 100), x.shape[1]), symmetric=True)
    if "gemm" in kind:
        depth = channels if "deep" in kind else pick(channels, channels, 16, 48, 64, 144)
        return pick.layer(pick.image((scale * pick.between(1, 90), depth)), (outputs, depth))
    size, dilation = pick((3, 3), (3, 3), (5, 5), (2, 4), (1, 7), (3, 1)), pick(1, 1, 1, 2)
    channels = {"deep_convolution": pick(80, 88, 128)}.get(kind, max(channels, 2))
    x = pick.image((scale * pick(1, 2), *((k - 1) * dilation + pick.between(1, 11) for k in size), channels))
    w_shape = (channels * pick(1, 1, 2), *size, 1) if kind == "depthwise" else (outputs, *size, channels)
    return pick.layer(
        x,
        w_shape,
        stride=pick(1, 1, 2, (1, 3)),
        dilation=dilation,
        padding=pick("same", "same", "valid", ((2, 0), (1, 3))),
        ceil_mode=pick(False, True),
        groups=channels if kind == "depthwise" else 1,
    )


def random_block(seed, scale=1):
    """Return a shallow convolution, and a 3x3 depthwise layer on its result."""
    pick = Chooser("block", seed)
    is_stem, channels = seed % 3 == 0, pick(4, 16, 32, 40, 72)
    size, depth = (3, pick(3, 3, 4)) if is_stem else (1, pick(5, 8, 16, 24, 32, 64, 96, 160))
    x = pick.image((scale * pick(1, 2, 3), pick.between(5, 12), pick(7, 14, pick.between(5, 33)), depth))
    first = pick.layer(x, (channels, size, size, depth), stride=pick(1, 2) if is_stem else 1, padding="same")
    between = jacl.QuantizedArray(np.asarray(first.expected()).astype(x.dtype), first.config.output)
    padding = pick("same", "same", "valid", ((1, 1), (1, 1)), ((2, 0), (0, 3)))
    return first, pick.layer(between, (channels, 3, 3, 1), stride=pick(1, 2), padding=padding, groups=channels)
