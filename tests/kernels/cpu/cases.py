"""Seeded random calls for the generated kernels: ragged shapes, extreme values, and every dtype and profile."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from jacl.arithmetic.steps.multipliers import split_words
from jacl.core.explanation import Target
from jacl.core.spec import values_of
from jacl.kernels.bundle import opened
from jacl.kernels.call import Call
from jacl.kernels.cpu import kernel
from jacl.kernels.layouts import Plain, Weights
from jacl.kernels.parameters import Parameters
from jacl.profiles import PROFILES
from tests.support import arrays

CHANNELS = (1, 2, 3, 7, 8, 16, 21, 24, 33, 48, 64, 70, 131)


@dataclasses.dataclass
class Case:
    operator: object
    arguments: tuple
    config: object

    def __post_init__(self):
        self.plan = self.operator._plan(self.operator._bind(self.arguments, {"config": self.config}))
        self.inputs = [np.asarray(values_of(x)) for x in self.arguments[: len(self.plan.kernel.input_shapes)]]

    def _call(self, packed):
        inputs = tuple(x.reshape(shape) for x, shape in zip(self.inputs, self.plan.kernel.input_shapes, strict=True))
        return Call(self.plan.kernel.problem, inputs, packed, Target("cpu"), "auto")

    @property
    def call(self):
        """The call as a model makes it: its weights are prepared, and all its parameters are known."""
        if not isinstance(self.operator, jacl.WeightedOperator):
            return self._call(self.plan.kernel.packed)
        prepared = self.operator.prepare(*self.arguments, config=self.config)
        return self._call(opened(jax.tree.map(np.asarray, prepared._packed)))

    @property
    def traced_call(self):
        """The call as a user's jit makes it: on the weights as they are, with no parameter on the host."""
        packed = self.plan.kernel.packed
        if isinstance(self.operator, jacl.WeightedOperator):
            w, bias = (*(values_of(array) for array in self.arguments[1:]), None)[:2]
            bias = split_words(bias) if bias is not None and bias.dtype == np.int64 else bias
            order = "OI" if w.ndim == 2 else self.config.weight_layout or "OHWI"
            fields = opened(self.plan.operands[0]) if self.plan.operands else {}
            packed = Parameters(Weights(w, Plain.of(w.shape, order)), bias, **fields)
        return self._call(jax.device_put(packed, jax.devices("cpu")[0]))

    def portable(self):
        with jacl.use_backend("xla"), jax.default_device(jax.devices("cpu")[0]):
            return self.operator(*self.arguments, config=self.config)


def _transposed(array, order):
    if not isinstance(array, jacl.QuantizedArray):
        return array.transpose(order).copy()
    quantization = array.quantization
    if quantization.axis is not None:
        quantization = jacl.Quantization(quantization.scale, quantization.zero_point, order.index(0))
    return jacl.QuantizedArray(np.asarray(array.values).transpose(order).copy(), quantization)


class Maker:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.dtype, self.profile = self.pick(np.int8, np.uint8), self.pick(*PROFILES)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def values(self, shape, is_float=False):
        if is_float:
            return self.random.normal(size=shape).astype(np.float32)
        return arrays.quantized(self.random, shape, self.dtype)

    def output(self):
        return arrays.quantization(self.random, self.dtype)

    def activation(self):
        return self.pick(None, None, "relu", "relu6")

    def layer(self, operator, x_shape, w_shape, numbers, **fields):
        """`numbers` is "integer", "float", "half", "fixed" or "dynamic"."""
        if numbers == "fixed":
            return self.fixed_point_layer(operator, x_shape, w_shape, **fields)
        x, depth = self.values(x_shape, numbers != "integer"), np.prod(w_shape[1:])
        fields |= {"profile": self.profile, "activation": self.activation()}
        bias = self.pick(None, self.values(w_shape[0], True))
        if numbers in ("float", "half"):
            dtype = self.pick(np.float16, jnp.bfloat16) if numbers == "half" else np.float32
            x, w = x.astype(dtype), (self.values(w_shape, True) / np.float32(np.sqrt(depth))).astype(dtype)
            bias = bias if bias is None else bias.astype(self.pick(dtype, np.float32))
            x.flat[self.between(0, x.size - 1)] = self.pick(1, 1, np.nan, np.inf)
        elif numbers == "dynamic":
            scales = self.pick(0.01, self.random.uniform(0.005, 0.01, w_shape[0])) / np.sqrt(depth)
            w = jacl.QuantizedArray(arrays.integers(self.random, w_shape, np.int8), jacl.Quantization(scales, axis=0))
        else:
            w = arrays.quantized(self.random, w_shape, self.pick(np.int8, np.uint8), self.pick(None, 0))
            if self.pick(True, True, False):
                w = jacl.QuantizedArray(w.values.view(np.int8), jacl.Quantization(w.quantization.scale, axis=0))
            bias, fields["output"] = arrays.layer_bias(self.random, w_shape[0], x.dtype), None
            if self.pick(True, True, True, False) or fields["activation"]:
                fields["output"] = arrays.layer_output(self.random, x, w, depth)
        return self.arranged(operator, x, w, bias, **fields)

    def fixed_point_layer(self, operator, x_shape, w_shape, **fields):
        """Small values never saturate a sum, and those of the whole range often do."""
        dtype = self.pick(np.int8, np.int16)
        format, shift = jacl.FixedPoint(self.between(1, 8 * dtype().itemsize - 2)), self.pick(0, 4 * dtype().itemsize)
        x, w, bias = (
            jacl.QuantizedArray(arrays.integers(self.random, shape, dtype) >> shift, format)
            for shape in (x_shape, w_shape, w_shape[:1])
        )
        return self.arranged(operator, x, w, self.pick(bias, None), activation=self.activation(), **fields)

    def arranged(self, operator, x, w, bias, **fields):
        """Give a convolution's image and weights any of their layouts."""
        if operator is jacl.conv2d:
            fields |= {"layout": self.pick("NHWC", "NHWC", "NCHW"), "weight_layout": self.pick("OHWI", "OIHW", "HWIO")}
            orders = [
                [whole.index(axis) for axis in fields[name]]
                for whole, name in (("NHWC", "layout"), ("OHWI", "weight_layout"))
            ]
            x, w = (_transposed(array, order) for array, order in zip((x, w), orders, strict=True))
        return Case(operator, (x, w, bias), operator.config_type(**fields))

    def convolution(self, numbers, channels, outputs, groups):
        size = self.pick((1, 1), (3, 3), (3, 3), (5, 5), (2, 4), (1, 11), (9, 2))
        dilation = self.pick((1, 1), (1, 1), (1, 1), (2, 2), (1, 3))
        extra = self.pick((0, 0), (6, 0), (0, 37), (self.between(1, 12), self.between(1, 20)), (9, 17))
        image = [(taps - 1) * step + 1 + more for taps, step, more in zip(size, dilation, extra, strict=True)]
        fields = {"stride": self.pick(1, 1, 2, (1, 3), (5, 1)), "dilation": dilation, "groups": groups}
        fields |= {"padding": self.pick("same", "valid", ((2, 0), (1, 12))), "ceil_mode": self.pick(False, False, True)}
        batch = 1 if numbers == "dynamic" or channels == outputs == groups else self.pick(1, 1, 3)
        return self.layer(
            jacl.conv2d, (batch, *image, channels), (outputs, *size, channels // groups), numbers, **fields
        )

    def dense(self, numbers):
        return self.convolution(numbers, self.pick(*CHANNELS, 32, 64), self.pick(*CHANNELS, 32), 1)

    def small_tiles(self, numbers):
        """Layers that take Winograd's tiles."""
        size, stride = self.pick(((3, 3), 1), ((3, 3), 1), ((5, 5), self.pick(1, 2)), ((3, 3), 2), ((4, 7), (1, 2)))
        image, channels = (self.between(1, 2), self.between(27, 33), self.between(27, 33)), self.pick(64, 67, 80)
        fields = {"padding": self.pick("same", "valid", ((2, 0), (1, 3))), "stride": stride}
        return self.layer(jacl.conv2d, (*image, channels), (self.pick(64, 70), *size, channels), numbers, **fields)

    def large_weights(self, numbers):
        depth, rows = self.pick(1000, 1024, 1201), self.pick(1, 7, 40, 1100)
        return self.layer(
            jacl.fully_connected, (rows, depth), (self.pick(70, 400) if rows < 99 else 20, depth), numbers
        )

    def to_image(self, numbers):
        height, channels = self.pick(1, 2, 3, 7, 19, 70), self.pick(*CHANNELS[1:])
        x = self.values((self.between(1, 2), 3 * height * channels), True)
        x = (x * 30).astype(self.pick(np.float32, np.float16) if numbers == "float" else self.pick(np.int8, np.int16))
        return Case(jacl.vector_to_tensor, (x,), jacl.VectorToTensorConfig(height=height, width=3))

    def grouped(self, numbers):
        groups = self.pick(2, 3)
        return self.convolution(numbers, groups * self.pick(1, 1, 3, 8, 66), groups * self.pick(2, 5, 20), groups)

    def depthwise(self, numbers):
        channels = self.pick(*CHANNELS[1:])
        return self.convolution(numbers, channels, channels, channels)

    def int16_depthwise(self, numbers):
        """The values and the weights reach both ends, and the bias may need 64 bits."""
        channels, size = self.pick(*CHANNELS[1:]), self.pick((3, 3), (5, 5), (2, 7), (16, 16))
        x = arrays.quantized(self.random, (1, size[0] + 5, size[1] + 9, channels), np.int16)
        w = arrays.integers(self.random, (channels, *size, 1), np.int8)
        w = jacl.QuantizedArray(w, jacl.Quantization(self.random.uniform(0.005, 0.01, channels), axis=0))
        fields = {"groups": channels, "stride": self.pick(1, 2), "padding": self.pick("same", "valid")}
        fields |= {"output": arrays.layer_output(self.random, x, w, np.prod(size)), "activation": self.activation()}
        bias = self.pick(None, *[arrays.layer_bias(self.random, channels, x.dtype)] * 3)
        return self.arranged(jacl.conv2d, x, w, bias, profile=self.profile, **fields)

    def product(self, numbers):
        depth, rows = self.pick(*CHANNELS, 64, 128, 192, 257), self.pick(1, 1, 2, 5, 13, 43, 70)
        return self.layer(jacl.fully_connected, (rows, depth), (self.pick(*CHANNELS), depth), numbers)

    def image(self, numbers):
        shape = self.between(1, 2), self.between(1, 9), self.between(1, 9), self.pick(*CHANNELS)
        return self.values(shape, numbers == "float")

    def binary(self, numbers):
        a = self.image(numbers)
        b = self.values(self.pick(a.shape, a.shape, a.shape[3:], (*a.shape[:3], 1), ()), numbers == "float")
        others = () if numbers == "float" else (jacl.squared_difference, jacl.prelu)
        operator = self.pick(jacl.add, jacl.add, jacl.subtract, jacl.multiply, jacl.multiply, *others)
        fields = {"activation": self.activation(), "output": None if numbers == "float" else self.output()}
        return Case(operator, self.pick((a, b), (b, a)), operator.config_type(profile=self.profile, **fields))

    def unary(self, numbers):
        kind = "relu6" if numbers == "float" else self.pick("logistic", "gelu", "tanh")
        return Case(jacl.activation, (self.image(numbers),), jacl.ActivationConfig(kind=kind, profile=self.profile))

    def conversion(self, numbers):
        x, config = self.image(numbers), jacl.QuantizeConfig(profile=self.profile)
        if numbers == "float":
            x.flat[:3] = (np.nan, np.inf, -3e9)[: x.size]
        elif self.pick(True, False, False):
            return Case(jacl.dequantize, (x,), config)
        dtype = self.pick(np.int8, np.uint8)
        return Case(jacl.requantize, (x, arrays.quantization(self.random, dtype), dtype), config)

    def pad(self, numbers):
        x = self.image(numbers)
        x = self.pick(x, np.asarray(values_of(x))[0, 0], np.asarray(values_of(x)).astype(np.int16))
        mode = self.pick("constant", "reflect", "symmetric", "edge")
        widths = [self.pick((0, 0), (self.between(0, n - 1), self.between(0, n - 1))) for n in x.shape]
        return Case(jacl.pad, (x,), jacl.PadConfig(widths=widths, mode=mode, value=7 if mode == "constant" else None))

    def resize(self, numbers):
        fields = self.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        fields |= {
            "size": (self.between(1, 20), self.between(1, 20)),
            "kind": self.pick("bilinear", "bilinear", "nearest"),
        }
        return Case(jacl.resize, (self.image(numbers),), jacl.ResizeConfig(profile=self.profile, **fields))


_LAYERS = ("dense", "grouped", "depthwise", "product")
_OTHERS = ("binary", "unary", "conversion", "pad", "resize", "to_image")
KINDS = [(name, numbers) for name in _LAYERS for numbers in ("integer", "float", "half", "fixed", "dynamic")]
KINDS += [
    ("int16_depthwise", "integer"),
    ("small_tiles", "float"),
    ("small_tiles", "half"),
    *(("large_weights", numbers) for numbers in ("integer", "float", "half")),
]
KINDS += [(name, numbers) for name in _OTHERS for numbers in ("integer", "float")]


def random_case(name, numbers, seed):
    case = getattr(Maker([seed, *(name + numbers).encode()]), name)(numbers)
    assert kernel.refusal(case.call) is None
    return case
