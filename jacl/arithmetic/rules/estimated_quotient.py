"""A quantized quotient in float32, which spares a CPU the table and the 64-bit products of the exact rule."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from jacl.arithmetic.parameters import Parameter
from jacl.arithmetic.steps.approximation import nearest_whole
from jacl.arithmetic.values import ROUNDING_TERM, Value
from jacl.core.pytree import pytree

_SATURATION = 2.0**17
# The float32 division errs by up to 2**-24 of the quotient, and the exact rule by less than 2**-26.
_RELATIVE_ERROR = 2.0**-24 + 2.0**-26
_NEARLY_HALF = 0.5 - 2.0**-22  # This covers the errors that do not grow with the result.
_NEARLY_ZERO = 2.0**-60  # As a divisor it saturates any result but 0. Added to any other, it changes nothing.


@pytree
class EstimatedQuotient:
    """The nearest integer to `dividend / divisor * (multiplier + correction)`, for integers of up to 17 bits.

    Attributes:
        correction: What float32 loses of the real multiplier. With None, no result is checked.
        bound: The quotient at which the result saturates.
    """

    multiplier: Parameter
    correction: Parameter | None
    bound: Parameter

    @classmethod
    def of(cls, real: float) -> Self:
        numbers = real, real - float(np.float32(real)), _SATURATION / max(real, 2.0**-40)
        return cls(*(np.asarray(number, np.float32) for number in numbers))

    @classmethod
    def unchecked_near(cls, real: float) -> Iterator[Self]:
        """Give estimates without a check, whose multipliers lie ever further from `real`."""
        for offset in (0, 1, -1, 4, -4):
            nearby = cls.of(real * (1 + offset * 2**-23))
            yield cls(nearby.multiplier, None, nearby.bound)

    def __call__(self, dividend: Value, divisor: Value) -> tuple[Value, Value | None]:
        """Return the result, and whether it lies so near to a tie that the exact rule may round the other way."""
        quotient = dividend.small_to_float32() / (divisor.small_to_float32() + _NEARLY_ZERO)
        quotient = quotient.clip_size(self.bound)
        whole, total = nearest_whole(quotient, self.multiplier)
        steps = total.bits - int(ROUNDING_TERM.view(np.int32))
        if self.correction is None:
            return steps, None
        fraction = quotient.multiply_add(self.correction, quotient.multiply_add(self.multiplier, whole.negated()))
        return steps, abs(whole).multiply_add(_RELATIVE_ERROR, abs(fraction)) >= _NEARLY_HALF
