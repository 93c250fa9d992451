"""The rounding of quantized pooling, which is the same in every profile.

Each rule takes each window's int32 total and the number of cells in it, and gives int32 values that
the caller clamps. A maximum has no count.
"""

from collections.abc import Callable

import numpy as np

from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.values import Value
from jacl.core.pytree import pytree
from jacl.core.spec import Spec

Pooling = Callable[..., Value]


def pooling_rule(x: Spec, output: Spec) -> Pooling:
    """Return the rule that pools the stored values of `x` into those of `output`."""
    if output.quantization == x.quantization:
        return StoredPooling()
    return RealPooling(Affine.for_array(x), Affine.for_array(output))


@pytree
class StoredPooling:
    """Divides the total of the stored values by the count, with ties away from zero."""

    def __call__(self, totals: Value, counts: Value | None = None) -> Value:
        return totals if counts is None else totals.rounding_divide(counts)


@pytree
class RealPooling:
    """Computes the real average in float32, and multiplies by the reciprocal of the output's scale. Ties go to even."""

    source: Affine
    target: Affine

    def __call__(self, totals: Value, counts: Value | None = None) -> Value:
        if counts is None:
            return self.target.by_reciprocal(self.source.real(totals))
        real = (totals - self.source.zero_point * counts).astype(np.float32) * self.source.scale
        return self.target.by_reciprocal(real / counts.astype(np.float32))
