"""A layer's parameters as the GPU's kernels take them. They read portable weights as they are."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.rules.merged_stage import MergedStage
from jacl.arithmetic.rules.output_stage import OutputStage, Stored, StoredAsInner
from jacl.arithmetic.rules.rescale import BoundedDoubleRounding, without_alternatives
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.kernels.bundle import whole
from jacl.kernels.call import AnyCall
from jacl.kernels.epilogue import full_epilogue
from jacl.kernels.gpu.sizes import is_small
from jacl.kernels.layouts import CentredTaps, is_known
from jacl.kernels.parameters import Parameters, centred, zero_as_read
from jacl.kernels.problems import Arithmetic, Contraction, Convolution, rows_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class OverBytePlanes(Convolution):
    """A 16-bit layer as an int8 one, on the images of the low bytes less 128 and then those of the high bytes.

    The zero point is that of the low bytes. The epilogue gets the int64 sums of the 16-bit values.
    """

    def result_for(self, x: Any, packed: Any) -> jax.ShapeDtypeStruct:
        return super().result_for(jax.ShapeDtypeStruct((x.shape[0] // 2, *x.shape[1:]), x.dtype), packed)


@pytree
class Operands:
    """Each array is a `Buffer` inside the kernel, and one that is None has no effect on the result.

    Attributes:
        x_zero_point: One number, or one for each sample, which has `sample_pixels` pixels of the result.
        bias: What is added to integer sums before the epilogue.
        fills: A piece of 16 equal bytes for each value of a byte, in order.
        channels: The number of outputs.
        factors: The dtype in which values and weights are multiplied.
        dtype: That of the result.
        fit_int8: Whether the weights of a depthwise layer, which are stored as int32, are known to fit int8.
        plane: The number of pixels in an image, if the result is NCHW.
        subtracts_zero_point: Whether the kernel subtracts the sums that the zero point gives, as the bias lacks them.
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
    sample_pixels: int = static(default=1)
    has_byte_planes: bool = static(default=False)
    subtracts_zero_point: bool = static(default=False)

    @classmethod
    def of(cls, problem: Convolution, parameters: Parameters) -> "Operands":
        packed = pack(problem, parameters)
        rules, bias, layout = full_epilogue(problem, packed), packed.folded_bias, packed.layout
        if packed.merged_stage is not None:
            rules, bias = (packed.merged_stage, *rules[1:]), None
        epilogue = tuple(without_alternatives([_in_one_product(rule.without_idle_bounds()) for rule in rules]))
        factors = dtypes.INT8 if problem.arithmetic is Arithmetic.BYTES else problem.x.dtype
        offset, fit_int8 = (None, layout.fit_int8) if isinstance(layout, CentredTaps) else (packed.offset, False)
        arrays = packed.weights.buffer, offset, packed.x_zero_point, bias, epilogue
        plane = math.prod(problem.window.output) if problem.result_channels_first else None
        layer = cls(*arrays, problem.outputs, factors, problem.result_dtype(packed), fit_int8, plane)
        return dataclasses.replace(layer, has_byte_planes=isinstance(problem, OverBytePlanes))

    @classmethod
    def for_call(cls, call: AnyCall, may_subtract: bool = False) -> "Operands":
        """Do as `of`, for a kernel that takes a zero point for each sample, and maybe subtracts its sums."""
        packed, subtracts = call.packed, may_subtract and subtracts_zero_point(call)
        layer = cls.of(call.problem, packed.replace(x_zero_point=None) if subtracts else packed)
        samples = 1 if packed.x_zero_point is None else packed.x_zero_point.size
        return dataclasses.replace(
            layer,
            x_zero_point=packed.x_zero_point,
            sample_pixels=rows_of(call.problem, call.x) // samples,
            subtracts_zero_point=subtracts,
        )

    @classmethod
    def for_floats(cls, rules: Sequence[Stored], channels: int) -> "Operands":
        """Return only an epilogue, for float32 sums."""
        epilogue = tuple(rule.without_idle_bounds() for rule in rules)
        return cls(None, None, None, None, epilogue, channels, dtypes.FLOAT32, rules[-1].dtype)

    @property
    def is_merged(self) -> bool:
        return bool(self.epilogue) and isinstance(self.epilogue[0], MergedStage)


@pytree
class _RectifiedStage(StoredAsInner):
    """gemmlowp's rule for unbounded sums before a ReLU, as one 64-bit multiply-add, which needs no clamp before it.

    A rule that `clamps` shifts right, and by so little that the zero point fits the addend too.
    """

    rule: OutputStage

    def unclamped(self, *values: Value) -> Value:
        rescale: Any = self.rule.rescale
        nudge, zero_point, shift = (
            each.astype(np.int64) for each in (rescale.nudge, self.rule.zero_point, rescale.right_shift)
        )
        addend = (nudge + (zero_point << shift)) << 30
        return values[0].high_word_of_sum(rescale.multiplier, addend) >> (rescale.right_shift - 2)


def _in_one_product(rule: Stored) -> Stored:
    if not (isinstance(rule, OutputStage) and isinstance(rule.rescale, BoundedDoubleRounding)):
        return rule
    return _RectifiedStage(rule) if rule.rescale.clamps and rule.rescale.if_negative is None else rule


def subtracts_zero_point(call: AnyCall) -> bool:
    """Tell whether a layer's kernel multiplies its zero point too. That spares raw weights a pass to sum them.

    Without an epilogue it may be `gemmlowp`, whose zero point need not fit a byte.
    """
    problem, packed = call.problem, call.packed
    if problem.arithmetic is not Arithmetic.BYTES or packed.x_zero_point is None or not packed.epilogue:
        return False
    is_cheap = problem.depthwise or (is_small(rows_of(problem, call.x), problem.outputs) and not call.target.mapped)
    return is_cheap and packed.sums is None and not is_known(packed.weights)


def pack(problem: Contraction, parameters: Parameters) -> Parameters:
    """Return portable parameters, with a merged stage if their values are known and prove one exact."""
    packed = parameters.portable(problem)
    if problem.arithmetic is Arithmetic.WIDE:
        return packed.replace(folded_bias=None)
    if problem.arithmetic is Arithmetic.BYTES and parameters.sums is None and not is_known(parameters.weights):
        return packed.replace(folded_bias=_folded_in_one_pass(problem, parameters))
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


def _folded_in_one_pass(problem: Contraction, raw: Parameters) -> Any:
    """Return the folded bias as a single reduction. XLA would give each step after the sum a kernel of its own."""
    offset, bias, zero_point = whole((raw.offset, raw.bias, raw.x_zero_point))
    if zero_point is None:
        return bias
    zero_point = zero_as_read(zero_point, problem.x.dtype, getattr(problem, "depthwise", False))
    terms = centred(raw.ohwi, offset).reshape(problem.outputs, -1) * -zero_point
    if bias is not None:
        terms += jnp.where(jnp.arange(raw.layout.depth)[None] == 0, bias[:, None], 0)
    return terms.sum(1, dtype=np.int32)
