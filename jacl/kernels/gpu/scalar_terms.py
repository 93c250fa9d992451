"""How a thread adds one product to a sum, in each format that no tensor core takes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jacl.arithmetic.steps.fixed_point import accumulate, rounded_product, terms_without_saturation
from jacl.core import dtypes
from jacl.kernels.formats import FixedPoint, Format
from jacl.kernels.gpu.registers import Register
from jacl.kernels.gpu.threads import Threads

STEP_TERMS = 16
# Adds a step's terms to some sums, given the function that takes a sum, a value and the parts of a weight.
AddStep = Callable[[Callable[..., Register], list[Any]], list[Any]]


class Terms:
    """Floats, by a multiply-add. A weight takes `parts` words of shared memory."""

    parts = 1

    def __init__(self, threads: Threads) -> None:
        self.zero = threads.constant(0, np.float32)

    def value(self, x: Register) -> Register:
        return x

    def weight(self, w: Register) -> list[Register]:
        return [w]

    def add(self, total: Register, x: Register, *weight: Register) -> Any:
        return x.view(np.float32).multiply_add(weight[0].view(np.float32), total)

    def add_step(self, add_each: AddStep, sums: list[Any]) -> list[Any]:
        return add_each(self.add, sums)

    def result(self, total: Register) -> Register:
        return total


def terms_of(threads: Threads, format: Format) -> Terms:
    if not isinstance(format, FixedPoint):
        return Terms(threads)
    if terms_without_saturation(format.position) >= STEP_TERMS:
        return SeldomSaturating(threads, format)
    return (InDenormals if format.dtype == dtypes.INT8 else InIntegers)(threads, format)


class InIntegers(Terms):
    """Fixed point, by its definition."""

    def __init__(self, threads: Threads, format: FixedPoint) -> None:
        self._threads, self._format, self.zero = threads, format, threads.constant(0, np.int32)

    def add(self, total: Register, x: Register, *weight: Register) -> Any:
        return accumulate(total, rounded_product(x, weight[0], self._format.position), self._format.dtype)


class SeldomSaturating(InIntegers):
    """A term takes two instructions while all of a thread's sums are too far from their limits to reach them."""

    def add_step(self, add_each: AddStep, sums: list[Any]) -> list[Any]:
        half = 2 ** (16 * self._format.dtype.itemsize - 2)
        seen: Any = functools.reduce(lambda seen, total: seen | total + half, sums, 0)
        careful, plain = (functools.partial(add_each, add) for add in (self.add, self._add_plainly))
        return self._threads.branch(seen.view(np.uint32) >= 2 * half, careful, plain, sums)

    def _add_plainly(self, total: Register, x: Register, w: Register) -> Any:
        return total + rounded_product(x, w, self._format.position)


class InDenormals(Terms):
    """A saturating QS8 term in three float32 instructions, where integers take four, and mostly at half the rate.

    A denormal's bits are an integer, so a multiply-add into one rounds the product to a whole number. Values are moved
    by 256 to be positive, and weights by 2**-10, so that ties go up. The sum is kept 32,768 too high, so that the
    addition that takes out the values' move can saturate at zero.
    """

    parts = 2

    def __init__(self, threads: Threads, format: FixedPoint) -> None:
        self._threads, self._position = threads, format.position
        self.zero = threads.constant(2**15, np.int32).view(np.float32)

    def value(self, x: Register) -> Register:
        return (x + 256).astype(np.float32) * 2.0**-75

    def weight(self, w: Register) -> list[Register]:
        real = w.astype(np.float32)
        return [(real + 2.0**-10) * 2.0 ** (-74 - self._position), real * 2.0**-75 * -(2.0 ** (-66 - self._position))]

    def add(self, total: Register, x: Register, *weight: Register) -> Any:
        w, correction = weight
        moved = x.view(np.float32).multiply_add(w.view(np.float32), total)
        at_least_zero = self._threads.value(np.float32, "add.rn.sat.f32", moved, correction)
        return at_least_zero.minimum(self._threads.constant(2**16 - 1, np.int32).view(np.float32))

    def result(self, total: Register) -> Register:
        return total.view(np.int32) - 2**15
