"""A layer's parameters as the GPU's kernels take them. They read portable weights as they are."""

import math
from typing import Any

import numpy as np

from jacl.arithmetic.rules.merged_stage import MergedStage
from jacl.arithmetic.rules.output_stage import OutputStage, Stored
from jacl.arithmetic.rules.rescale import without_alternatives
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.kernels.epilogue import full_epilogue
from jacl.kernels.layouts import CentredTaps, is_known
from jacl.kernels.parameters import Parameters, centred
from jacl.kernels.problems import Arithmetic, Contraction, Convolution


@pytree
class Operands:
    """Each array is a `Buffer` inside the kernel, and one that is None has no effect on the result.

    Attributes:
        bias: What is added to integer sums before the epilogue.
        fills: A piece of 16 equal bytes for each value of a byte, in order.
        channels: The number of outputs.
        factors: The dtype in which values and weights are multiplied.
        dtype: That of the result.
        fit_int8: Whether the weights of a depthwise layer, which are stored as int32, are known to fit int8.
        plane: The number of pixels in an image, if the result is NCHW.
    """

    weights: Any
    offset: Any
    x_zero_point: Any
    bias: Any
    epilogue: tuple[Stored, ...]
    channels: int = static()
    factors: np.dtype = static()
    dtype: np.dtype = static()
    fit_int8: bool = static(default=False)
    plane: int | None = static(default=None)
    fills: Any = None

    @classmethod
    def of(cls, problem: Convolution, parameters: Parameters) -> "Operands":
        packed = pack(problem, parameters)
        rules, bias, layout = full_epilogue(problem, packed), packed.folded_bias, packed.layout
        if packed.merged_stage is not None:
            rules, bias = (packed.merged_stage, *rules[1:]), None
        epilogue = tuple(without_alternatives([rule.without_idle_bounds() for rule in rules]))
        factors = dtypes.INT8 if problem.arithmetic is Arithmetic.BYTES else problem.x.dtype
        offset, fit_int8 = (None, layout.fit_int8) if isinstance(layout, CentredTaps) else (packed.offset, False)
        arrays = packed.weights.buffer, offset, packed.x_zero_point, bias, epilogue
        plane = math.prod(problem.window.output) if problem.result_channels_first else None
        return cls(*arrays, problem.outputs, factors, problem.result_dtype(packed), fit_int8, plane)

    @property
    def is_merged(self) -> bool:
        return bool(self.epilogue) and isinstance(self.epilogue[0], MergedStage)


def pack(problem: Contraction, parameters: Parameters) -> Parameters:
    """Return portable parameters, with a merged stage if their values are known and prove one exact."""
    packed = parameters.portable(problem)
    stage = packed.epilogue[0] if packed.epilogue else None
    if (
        packed.merged_stage
        or not isinstance(stage, OutputStage)
        or not is_known(packed.weights, packed.folded_bias, stage)
    ):
        return packed
    if isinstance(packed.layout, CentredTaps):
        reach = 255 * np.abs(packed.weights.buffer).sum((0, 1), dtype=np.int64)
    else:
        reach = 128 * np.abs(centred(packed.weights.buffer, packed.offset)).sum((1, 2, 3), dtype=np.int64)
    return packed.replace(merged_stage=MergedStage.of(stage, packed.folded_bias, reach))
