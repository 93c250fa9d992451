"""The sum of LiteRT's optimized kernels, whose SIMD loops bring the operands to one scale in ways of their own."""

import itertools
import math
from typing import NamedTuple, Self

from jacl.arithmetic.arrays import as_int32
from jacl.arithmetic.parameters import InVectors, Parameter, Rule, vector_or_tail
from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.rules.binary import Operands, ShiftedSum
from jacl.arithmetic.steps.multipliers import split_multiplier
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static


@pytree
class VectorTerm:
    """A `Term` without its second rounding: `((x << left_shift) * multiplier) >> right_shift`."""

    zero_point: Parameter
    multiplier: Parameter
    left_shift: int = static()
    right_shift: int = static()

    @classmethod
    def of(cls, operand: Affine, common_scale: float, headroom: int, shifts_early: bool) -> Self:
        """With `shifts_early` both shifts come before the product. Otherwise the second one truncates."""
        multiplier, shift = split_multiplier(float(operand.scale) / common_scale)
        shifts = (headroom - int(shift), 0) if shifts_early else (headroom, int(shift))
        return cls(operand.zero_point, as_int32(multiplier), *shifts)

    def __call__(self, values: Value) -> Value:
        steps = (values - self.zero_point) << max(self.left_shift, 0) >> max(-self.left_shift, 0)
        return steps.high_multiply(self.multiplier) >> self.right_shift


@pytree
class VectorSum:
    """The sum of `VectorTerm`s in a loop's whole vectors, and a `ShiftedSum` in its tail."""

    a: VectorTerm
    b: VectorTerm
    tail: ShiftedSum
    is_vector: Parameter | None

    def __call__(self, a: Value, b: Value) -> Value:
        total = self.a(a) + self.b(b)
        if self.is_vector is not None:
            total = vector_or_tail(self.is_vector, total, self.tail.a(a) + self.tail.b(b))
        return self.tail.rescale(total) + self.tail.zero_point


def vector_sum(operands: Operands) -> Rule:
    """Return the rule for `a + b`. Only 8-bit values have loops for operands that broadcast."""
    tail, is_wide = ShiftedSum.of(operands), operands.dtype == dtypes.INT16
    loop = _inner_loop(*operands.shapes)
    if loop is None or (is_wide and loop.broadcasts):
        return tail
    shifts_early = operands.dtype != dtypes.UINT8 and not loop.has_scalar
    lanes = 16 if shifts_early else 8
    if math.prod(loop.shape) < lanes:
        return tail
    common, headroom = 2 * float(max(operands.scales[:2])), 15 if is_wide else 20
    a, b = (VectorTerm.of(operand, common, headroom, shifts_early) for operand in (operands.a, operands.b))
    return VectorSum(a, b, tail, InVectors.of((1, *loop.shape), lanes))


class _Loop(NamedTuple):
    """The last axes of a result, which one loop covers.

    Attributes:
        has_scalar: Whether an operand is constant along them.
        broadcasts: Whether an operand is constant along any axis.
    """

    shape: tuple[int, ...]
    has_scalar: bool
    broadcasts: bool


def _inner_loop(first: tuple[int, ...], second: tuple[int, ...]) -> _Loop | None:
    """Return the innermost loop over one sample, or None if the broadcast is too intricate for the SIMD kernels.

    From the last axis on, those take a run of equal axes, one that an operand lacks, equal ones again, one that the
    other operand lacks, and equal ones once more.
    """
    axes = list(itertools.zip_longest(first[::-1], second[::-1], fillvalue=1))
    axes = axes[:-1] or axes
    if next((a != 1 for a, b in axes if a != b), False):
        axes = [(b, a) for a, b in axes]
    runs = []
    for belongs in (_are_equal, lambda a, b: a == 1, _are_equal, lambda a, b: b == 1, _are_equal):
        count = next((at for at, pair in enumerate(axes) if not belongs(*pair)), len(axes))
        runs.append(tuple(b for _, b in axes[:count])[::-1])
        axes = axes[count:]
    if axes:
        return None
    has_scalar = math.prod(runs[0]) == 1
    return _Loop(runs[1] + runs[0] if has_scalar else runs[0], has_scalar, broadcasts=bool(runs[1]))


def _are_equal(a: int, b: int) -> bool:
    return a == b
