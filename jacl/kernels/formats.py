"""The formats of a product's operands: a dtype, and what its stored values mean."""

import dataclasses

import numpy as np

from jacl.arithmetic.rules.dynamic_range import SampleQuantizer


@dataclasses.dataclass(frozen=True)
class Format:
    dtype: np.dtype


@dataclasses.dataclass(frozen=True)
class Floats(Format):
    """Floats of any width. Their products are summed in at least float32."""


@dataclasses.dataclass(frozen=True)
class Integers(Format):
    """8- or 16-bit values around a zero point. Their scales are the epilogue's business."""


@dataclasses.dataclass(frozen=True)
class FixedPoint(Format):
    """ACL's QS8 or QS16, with `position` fraction bits."""

    position: int


@dataclasses.dataclass(frozen=True)
class DynamicRange(Format):
    """Floats that are quantized to int8 on the way in, sample by sample."""

    quantizer: SampleQuantizer


@dataclasses.dataclass(frozen=True)
class Blocks(Format):
    """int4 or int8 weights with a float scale for every `length` terms of a sum."""

    length: int
