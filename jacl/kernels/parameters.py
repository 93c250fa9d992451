"""The arrays of a `Contraction` besides its input."""

import dataclasses
from typing import Any, Self

import numpy as np

from jacl.arithmetic.rules.output_stage import Stored
from jacl.core import dtypes
from jacl.core.pytree import pytree
from jacl.kernels.blocks import BlockPanels
from jacl.kernels.bundle import Bundle, opened, whole
from jacl.kernels.layouts import CentredTaps, Layout, Plain, Weights, is_known
from jacl.kernels.offsets import signed, signed_zero_point
from jacl.kernels.problems import Arithmetic, Contraction


@pytree
class Parameters:
    """A caller's weights and bias as they are, or as `prepare` has packed them.

    Attributes:
        weights: In any layout. Packing makes uint8 weights int8, by subtracting 128.
        bias: A vector or None. An int64 one is pairs of int32 words.
        epilogue: The rules that turn the sums into the result, in order. Without any, integer sums are the result.
        x_zero_point: The stored value of an integer input's zero.
        offset: The zero point of the int8 weights, negated, which is added to each. None stands for 0.
        scales: The float scales of weights that meet float values.
        sums: Each output's sum of its weights plus their offset, if that has been computed.
        folded_bias: With the sums, `bias - zero point * sums`. The zero point is that of the input as int8, except in
            a depthwise layer, which reads the input as it is.
        merged_stage: A rule that does the work of the folded bias and of the first of the epilogue, if one is known.
        layer: If the weights and the scales are stacks of matrices, the index of the one to multiply.
    """

    weights: Weights
    bias: Any = None
    epilogue: tuple[Stored, ...] = ()
    x_zero_point: Any = None
    offset: Any = None
    scales: Any = None
    sums: Any = None
    folded_bias: Any = None
    merged_stage: Stored | None = None
    layer: Any = None

    @property
    def layout(self) -> Layout:
        return self.weights.layout

    @property
    def ohwi(self) -> Any:
        """The weights as OHWI. 8-bit ones are int8."""
        if isinstance(self.layout, CentredTaps):
            return centred(self.weights.ohwi, None if self.offset is None else -whole(self.offset)).astype(np.int8)
        return signed(self.weights.ohwi)

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def with_weights(self, weights: Weights) -> Self:
        """Return these parameters with other weights, and without what was derived from the old ones."""
        return self.replace(weights=weights, sums=None, folded_bias=None, merged_stage=None)

    def unpacked(self) -> Self:
        """Return parameters that are on the host with plain OHWI weights."""
        return self.with_weights(Weights.in_order(np.ascontiguousarray(self.ohwi)))

    def portable(self, problem: Contraction) -> Self:
        """Return the form that plain XLA and most kernels read.

        Weights are OHWI, or HWO if they are depthwise. 8-bit ones are signed, and have their sums and folded bias.
        """
        is_depthwise = getattr(problem, "depthwise", False)
        has_sums = problem.arithmetic in (Arithmetic.BYTES, Arithmetic.DYNAMIC_RANGE, Arithmetic.WIDE)
        if has_sums and problem.w.dtype in dtypes.BYTES:
            return self if self.sums is not None else self._with_sums(problem, is_depthwise)
        layout = Plain(self.layout.shape, "HWIO" if is_depthwise else "OHWI")
        return self if self.layout == layout else self.with_weights(Weights.in_order(self.weights.ohwi, layout.order))

    def _with_sums(self, problem: Contraction, is_depthwise: bool) -> Self:
        ohwi, (offset, bias, zero_point) = self.ohwi, whole((self.offset, self.bias, self.x_zero_point))
        with np.errstate(over="ignore"):  # Sums wrap, as they do in the runtimes.
            sums = ohwi.sum((1, 2, 3), dtype=np.int32)
            sums = sums if offset is None else sums + offset * np.int32(self.layout.depth)
            folded = sums * (0 if zero_point is None else -zero_as_read(zero_point, problem.x.dtype, is_depthwise))
            folded = folded + bias if bias is not None and problem.arithmetic is Arithmetic.BYTES else folded
        if not is_depthwise:
            return self.replace(weights=Weights.in_order(ohwi), sums=sums, folded_bias=folded)
        taps = centred(ohwi, offset)[..., 0].transpose(1, 2, 0)
        fit = np.array_equal(taps, taps.astype(np.int8)) if is_known(taps) else offset is None
        return self.replace(weights=Weights(taps, CentredTaps(ohwi.shape, fit)), sums=sums, folded_bias=folded)

    def in_panels(self, problem: Contraction) -> Self:
        """Return blockwise weights in the form that every device reads, if their blocks suit that."""
        if isinstance(self.layout, BlockPanels) or not BlockPanels.takes(problem.w):
            return self
        layout, integers = BlockPanels.for_weights(problem.w, self.layout), self.weights.buffer.astype(np.int8)
        if is_known(integers) and integers.min() >= -8 and integers.max() < 8:
            layout = dataclasses.replace(layout, bits=4)
        by_block = integers.reshape(*self.scales.shape, -1).sum(-1, np.int32).astype(np.float32)
        weights, scales = Weights(layout.pack(integers), layout), layout.pack_scales(self.scales)
        return self.replace(weights=weights, scales=scales, sums=(by_block * self.scales.astype(np.float32)).sum(-1))

    def bundled(self) -> Bundle:
        """Return these parameters in few leaves. Float weights and biases stay leaves, as they have derivatives."""
        blocks = [self.scales] * isinstance(self.layout, BlockPanels)
        apart = [
            self.weights.buffer,
            *blocks,
            *[self.bias] * (self.bias is not None and dtypes.is_float(self.bias.dtype)),
        ]
        return Bundle.of(self, lambda leaf: any(leaf is array for array in apart))


@pytree
class Unprepared:
    """A caller's own weights and bias, with the other fields of `Parameters`, which may be a bundle."""

    weights: Weights
    bias: Any
    fields: Any

    def open(self) -> Parameters:
        return Parameters(self.weights, self.bias, **opened(self.fields or {}))


def zero_as_read(zero_point: Any, dtype: np.dtype, is_depthwise: bool) -> Any:
    """Return the zero point of the values as kernels read them: dense ones read uint8 as int8."""
    return zero_point if is_depthwise else signed_zero_point(zero_point, dtype)


def centred(ohwi: Any, offset: Any) -> Any:
    """Return int8 weights without their zero point, as int32."""
    return ohwi.astype(np.int32) if offset is None else ohwi.astype(np.int32) + offset.reshape(-1, 1, 1, 1)


def offset_of(zero_point: Any, dtype: np.dtype) -> np.ndarray | None:
    """Return `Parameters.offset` for weights of `dtype` that have this zero point."""
    offset = np.asarray(-signed_zero_point(np.asarray(zero_point, np.int64), dtype)).astype(np.int32)
    return offset if offset.any() else None
