"""Layers of int16 values and 8-bit weights, as the kernels for other formats take them."""

import dataclasses
import math
from typing import Any

import jax
import numpy as np

from jacl.core import dtypes
from jacl.kernels.bundle import whole
from jacl.kernels.call import AnyCall
from jacl.kernels.epilogue import with_wide_bias
from jacl.kernels.formats import Integers
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.operands import OverBytePlanes
from jacl.kernels.gpu.patches import SIGN_BITS
from jacl.kernels.gpu.registers import Buffer
from jacl.kernels.gpu.threads import Threads

_LOW_ZERO = np.array(-128, np.int32)


def over_byte_planes(call: AnyCall) -> AnyCall:
    """Return the 8-bit call that gives an ungrouped layer's result. An input that is only a spec stays so."""
    x, packed = call.x, with_wide_bias(call).packed
    planes: Any = jax.ShapeDtypeStruct((2 * x.shape[0], *x.shape[1:]), dtypes.INT8)
    if isinstance(x, jax.Array):
        planes = launch(BytePlanes(x.size), planes, x)
        packed = packed if packed.sums is None else packed.replace(folded_bias=whole(packed.sums) * -_LOW_ZERO)
    problem = dataclasses.replace(OverBytePlanes(**vars(call.problem)), x=Integers(dtypes.INT8))
    return call.replace(
        problem=problem, inputs=(planes, *call.inputs[1:]), packed=packed.replace(x_zero_point=_LOW_ZERO)
    )


@dataclasses.dataclass(frozen=True)
class BytePlanes:
    """Writes the low bytes of int16 values less 128, and then their high bytes."""

    size: int

    @property
    def _run(self) -> int:
        return math.gcd(self.size, 8)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.size // self._run, 256)

    def emit(self, threads: Threads, y: Buffer, x: Buffer) -> None:
        first = threads.index() * self._run
        exists = first < self.size
        low, high = threads.low_and_high_bytes(threads.load(x + 2 * first, 2 * self._run, exists))
        threads.store(y + first, [word ^ SIGN_BITS for word in low], self._run, exists)
        threads.store(y + first + self.size, high, self._run, exists)
