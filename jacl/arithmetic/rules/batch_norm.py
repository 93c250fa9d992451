"""ACL's quantized batch norms. They compute in float32, and round with ties away from zero."""

import numpy as np

from jacl.arithmetic.rules.affine import Affine
from jacl.arithmetic.values import AWAY, Value
from jacl.core.pytree import pytree


@pytree
class ChannelNormalization:
    """`(x - mean) / stddev`, on stored values of one shape. Each field is the quantization of that array."""

    x: Affine
    mean: Affine
    stddev: Affine
    output: Affine

    def __call__(self, x: Value, mean: Value, stddev: Value) -> Value:
        return self.output.by_division((self.x.real(x) - self.mean.real(mean)) / self.stddev.real(stddev))


@pytree
class AddMulAdd:
    """`(a + b) * scale + offset`, with two fused multiply-adds. Without `scale` and `offset` it is `a + b`."""

    a: Affine
    b: Affine
    output: Affine
    scale: Affine | None = None
    offset: Affine | None = None

    def __call__(self, a: Value, b: Value, *scale_and_offset: Value) -> Value:
        total = (b - self.b.zero_point).astype(np.float32).multiply_add(self.b.scale, self.a.real(a))
        if self.scale is not None and self.offset is not None:
            total = total.multiply_add(self.scale.real(scale_and_offset[0]), self.offset.real(scale_and_offset[1]))
        return self.output.by_reciprocal(total, AWAY)
