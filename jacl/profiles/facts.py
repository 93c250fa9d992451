"""What a runtime's choice of arithmetic for a convolution, a fully connected layer or a matrix product depends on."""

import dataclasses

import numpy as np

from jacl.arithmetic.arrays import FloatType, Integers
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.rescale import Rescale
from jacl.arithmetic.steps.multipliers import product_multiplier, require_multiplier_in_range
from jacl.core.config import Activation
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, quantization_of
from jacl.core.window import Window


@dataclasses.dataclass(frozen=True)
class Transposition:
    """How a transposed convolution runs as a plain one.

    Attributes:
        stride: The transposed layer's stride. The plain one has a copy of the output channels for each cell in it.
        start: The first cell of the full result that is kept.
        size: The height and width that are kept.
        has_gaps: Whether the padding is "same" and the kernel is smaller than the stride.
    """

    stride: tuple[int, ...]
    start: tuple[int, ...]
    size: tuple[int, ...]
    has_gaps: bool

    @property
    def phases(self) -> int:
        return self.stride[0] * self.stride[1]


@dataclasses.dataclass(frozen=True)
class QuantizedContraction:
    """A layer on quantized values.

    Attributes:
        bound: A proven limit on `abs(accumulator)`, or None. It permits cheaper forms of a rule.
        transposition: None, unless the layer is a transposed convolution.
        channels: The number of output channels.
        is_depthwise: Whether the layer is a `depthwise_conv2d`.
    """

    x: Spec
    w: Spec
    output: Spec
    activation: Activation
    bound: Integers | None
    transposition: Transposition | None
    window: Window
    channels: int
    groups: int
    is_depthwise: bool

    @property
    def dtype(self) -> np.dtype:
        return self.x.dtype

    @property
    def weight_quantization(self) -> Quantization:
        return quantization_of("w", self.w)

    def multiplier(self, precision: FloatType) -> np.ndarray:
        """Return `x_scale * w_scale / output_scale`, with each step rounded to `precision`."""
        x, output = quantization_of("x", self.x), quantization_of("output", self.output)
        real = product_multiplier(precision, x.scale, self.weight_quantization.scale, output.scale)
        require_multiplier_in_range(real)
        return real

    def stage(self, rescale: Rescale) -> OutputStage:
        """Return the layer's output stage around a rule."""
        return OutputStage.to(self.output, rescale, self.activation)


@dataclasses.dataclass(frozen=True)
class DynamicRangeContraction:
    """A layer on float values with int8 weights.

    Attributes:
        is_convolution: False for a fully connected layer and a matrix product.
        is_depthwise: Whether the layer is a `depthwise_conv2d`.
        is_pointwise: Whether it is a 1x1 convolution without stride, padding or groups.
        has_channel_scales: Whether the scales of the weights differ between output channels.
        asymmetric_inputs: The option of that name, which convolutions lack.
        transposition: None, unless the layer is a transposed convolution.
    """

    dtype: np.dtype
    is_convolution: bool
    is_depthwise: bool
    is_pointwise: bool
    has_channel_scales: bool
    asymmetric_inputs: bool
    transposition: Transposition | None
