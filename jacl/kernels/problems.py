"""What kernels are asked to compute. This file has the problems with weights, and `operations` has the others."""

import dataclasses
import enum
import math
from typing import Any

import jax
import numpy as np

from jacl.core import dtypes
from jacl.core.config import Activation
from jacl.core.window import Window
from jacl.kernels.formats import Blocks, DynamicRange, FixedPoint, Floats, Format


@dataclasses.dataclass(frozen=True)
class Problem:
    """A static, hashable description of what a kernel computes. Its type is the key of the selection table."""

    # Whether its portable kernel goes through the table again, so that an explanation names what that picks.
    is_made_of_others = False

    def result_for(self, x: Any, packed: Any) -> jax.ShapeDtypeStruct | None:
        """Return the result's shape and dtype for the first input `x`, or None if only tracing tells them."""
        return None


class Arithmetic(enum.Enum):
    """How a pair of formats is multiplied."""

    FLOAT = "floats, summed in at least float32"
    BYTES = "8-bit values and weights, summed in int32, wrapping"
    WIDE = "16-bit values, summed in int64"
    FIXED_POINT = "rounded products, added with saturation"
    DYNAMIC_RANGE = "floats that are quantized to int8, and int8 weights"
    BLOCKS = "weights with a scale for each block"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Contraction(Problem):
    """Sums of products of values and weights. Its `Parameters` hold the weights, the bias and the epilogue.

    Attributes:
        x: The format of the values.
        w: That of the weights.
        outputs: The number of output channels.
        activation: The clamp on a float result. That of integers is in the epilogue.
        bias_first: Whether the runtime's float sums start from the bias. Only the CPU's kernels follow that order.
        keeps_float32: Whether the result is float32 for half floats too.
    """

    x: Format
    w: Format
    outputs: int
    activation: Activation = None
    precision: str = "highest"
    bias_first: bool = False
    keeps_float32: bool = False

    @property
    def arithmetic(self) -> Arithmetic:
        if isinstance(self.w, Blocks):
            return Arithmetic.BLOCKS
        by_format = {
            Floats: Arithmetic.FLOAT,
            FixedPoint: Arithmetic.FIXED_POINT,
            DynamicRange: Arithmetic.DYNAMIC_RANGE,
        }
        return by_format.get(type(self.x), Arithmetic.BYTES if self.x.dtype in dtypes.BYTES else Arithmetic.WIDE)

    @property
    def float_dtype(self) -> np.dtype:
        """The dtype to which float sums are rounded."""
        return dtypes.FLOAT32 if self.keeps_float32 else self.x.dtype

    def result_dtype(self, parameters: Any) -> np.dtype:
        if parameters.epilogue:
            return parameters.epilogue[-1].dtype
        return {Arithmetic.BYTES: dtypes.INT32, Arithmetic.WIDE: dtypes.INT64}.get(self.arithmetic, self.float_dtype)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Convolution(Contraction):
    """Maps a batch of images to another, NHWC or else NCHW. It is `depthwise` if each group reads one channel.

    With `result_channels_first`, NHWC images give NCHW ones.
    """

    window: Window
    groups: int = 1
    depthwise: bool = False
    method: str = "auto"
    channels_first: bool = False
    result_channels_first: bool = False

    def result_for(self, x: Any, packed: Any) -> jax.ShapeDtypeStruct:
        is_planar = self.channels_first or self.result_channels_first
        image = (self.outputs, *self.window.output) if is_planar else (*self.window.output, self.outputs)
        return jax.ShapeDtypeStruct((x.shape[0], *image), self.result_dtype(packed))

    def image_shape(self, x: Any) -> tuple[int, ...]:
        """Return the shape of the input as NHWC."""
        return (x.shape[0], *x.shape[2:], x.shape[1]) if self.channels_first else x.shape


@dataclasses.dataclass(frozen=True, kw_only=True)
class Matmul(Contraction):
    """Multiplies each row of `[batch, rows, depth]` by one matrix. The batch is more rows, along which to shard."""

    def result_for(self, x: Any, packed: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((*x.shape[:2], self.outputs), self.result_dtype(packed))


def as_convolution(problem: Contraction, x: Any) -> tuple[Convolution, tuple[int, ...]]:
    """Return a problem as a convolution, with its input's NHWC shape. Rows are the pixels of images one cell wide."""
    if isinstance(problem, Convolution):
        return problem, problem.image_shape(x)
    return Convolution(**vars(problem), window=Window(output=(x.shape[1], 1))), (*x.shape[:2], 1, x.shape[2])


def rows_of(problem: Contraction, x: Any) -> int:
    """Return how many sums each output channel has."""
    return x.shape[0] * math.prod(as_convolution(problem, x)[0].window.output)
