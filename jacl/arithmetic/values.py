"""The scalar operations against which every rounding rule is written, once.

A back end subclasses `Value`: `ArrayValue` computes on JAX arrays, the CPU's `Vector` emits LLVM IR, and the GPU's
`Register` emits PTX. It implements the abstract methods. It may also replace a compound step by a cheaper sequence,
which `tests/arithmetic/test_back_ends.py` compares with the step's definition.
"""

from __future__ import annotations

import abc
import enum
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from jacl.arithmetic.parameters import Table

Arithmetic = Literal["add", "subtract", "multiply", "divide", "remainder", "left", "right", "and", "or", "xor"]
Relation = Literal["lt", "le", "gt", "ge", "eq"]
ExactFunction = Literal["sqrt", "floor", "ceil", "trunc", "roundeven"]

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
# `to_integers` saturates here, so that a zero point can still be added.
SATURATION = 2.0**30
# Adding this to a float32 of at most 2**22 in size leaves its nearest integer in the last bits.
ROUNDING_TERM = np.float32(1.5 * 2**23)


class Rounding(enum.Enum):
    """How a float becomes an integer: the nearest, with ties to even or away from zero, or the one below."""

    EVEN = enum.auto()
    AWAY = enum.auto()
    DOWN = enum.auto()


EVEN, AWAY, DOWN = Rounding


def _forward(operation: Arithmetic) -> Callable[[_Own, Any], _Own]:
    return lambda self, other: self.combine(operation, self.like(other))


def _reflected(operation: Arithmetic) -> Callable[[_Own, Any], _Own]:
    return lambda self, other: self.like(other).combine(operation, self)


def _comparison(relation: Relation) -> Callable[[_Own, Any], _Own]:
    return lambda self, other: self.compare(relation, self.like(other))


class Value(abc.ABC):
    """A number in each lane, with Python's operators. Both operands have one dtype, which a Python number takes too.

    Integers wrap, `//` and `%` truncate as in C, and a shift's count must be less than the width. Each float
    operation is rounded on its own: nothing is fused, reordered or approximated. A division by a Python number is
    for indices, and takes no negative values.
    """

    __slots__ = ()
    __array_ufunc__ = None  # A NumPy scalar on the left then leaves the operation to this class.
    dtype: np.dtype
    skips_rare_work: ClassVar[bool] = False  # Whether `select_rarely` does, so that an estimate can save time.

    @abc.abstractmethod
    def constant(self, number: float, dtype: DTypeLike) -> Self:
        """Return a value with this one's lanes and the same number in each."""

    @abc.abstractmethod
    def combine(self, operation: Arithmetic, other: Self) -> Self:
        """Apply an operator. A right shift keeps the sign of a signed dtype."""

    @abc.abstractmethod
    def compare(self, relation: Relation, other: Self) -> Self:
        """Return bools, which are false for a NaN."""

    @abc.abstractmethod
    def choose(self, chosen: Self, otherwise: Self) -> Self:
        """Do as `select`, for two values of one dtype."""

    @abc.abstractmethod
    def astype(self, dtype: DTypeLike) -> Self:
        """Convert as C does. A float is truncated, and must lie in the range of the integer dtype."""

    @abc.abstractmethod
    def view(self, dtype: DTypeLike) -> Self:
        """Read the same bits as another dtype."""

    @abc.abstractmethod
    def fused_multiply_add(self, factor: Self, term: Self) -> Self:
        """Return `self * factor + term` for floats, with one rounding."""

    @abc.abstractmethod
    def nearest_integer(self) -> Self:
        """Round floats that int32 holds to int32, with ties to even."""

    @abc.abstractmethod
    def apply(self, function: ExactFunction) -> Self:
        """Apply to floats a function that IEEE 754 defines to the last bit. `steps/elementary.py` has the others."""

    @abc.abstractmethod
    def leading_zeros(self) -> Self:
        """Count the zeros above the highest set bit of an int32."""

    @abc.abstractmethod
    def look_up(self, table: Table) -> Self:
        """Return the table's entry for each int32. Narrow integers are widened to int32."""

    __add__ = __radd__ = _forward("add")
    __mul__ = __rmul__ = _forward("multiply")
    __and__ = __rand__ = _forward("and")
    __or__ = __ror__ = _forward("or")
    __xor__ = __rxor__ = _forward("xor")
    __sub__, __rsub__ = _forward("subtract"), _reflected("subtract")
    __truediv__, __rtruediv__ = _forward("divide"), _reflected("divide")
    __lshift__, __rlshift__ = _forward("left"), _reflected("left")
    __rshift__, __rrshift__ = _forward("right"), _reflected("right")
    __floordiv__, __mod__ = _forward("divide"), _forward("remainder")
    __lt__, __le__, __gt__, __ge__ = _comparison("lt"), _comparison("le"), _comparison("gt"), _comparison("ge")
    equals = _comparison("eq")

    def __invert__(self) -> Self:
        return self ^ (True if self.dtype == np.bool_ else -1)

    def __neg__(self) -> Self:
        return self * -1 if self.is_float else 0 - self

    def __abs__(self) -> Self:
        if not self.is_float:
            return self.maximum(-self)
        return (self.bits & (2 ** (8 * self.dtype.itemsize - 1) - 1)).view(self.dtype)

    def __bool__(self) -> bool:
        raise TypeError("a value is unknown while its code is generated: use `select`")

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "biu"

    @property
    def bits(self) -> Self:
        """The same bits as a signed integer."""
        return self.view(f"i{self.dtype.itemsize}")

    def like(self, other: Any) -> Self:
        """Return another operand as a value that can be combined with this one."""
        return other if isinstance(other, type(self)) else self.constant(other, self.dtype)

    def select(self, chosen: Any, otherwise: Any) -> Self:
        """Return `chosen` where this condition holds, and `otherwise` elsewhere. Two numbers give int32."""
        model = next((value for value in (chosen, otherwise) if isinstance(value, type(self))), None)
        model = self.constant(0, np.int32) if model is None else model
        return self.choose(model.like(chosen), model.like(otherwise))

    # Compound steps.

    def minimum(self, other: Any) -> Self:
        """Return the smaller. A NaN in this value stays."""
        return (self.like(other) < self).select(other, self)

    def maximum(self, other: Any) -> Self:
        """Return the larger. A NaN in this value stays."""
        return (self.like(other) > self).select(other, self)

    def clip(self, low: Any = None, high: Any = None) -> Self:
        """Clamp to two bounds, either of which may be None."""
        values = self if low is None else self.maximum(low)
        return values if high is None else values.minimum(high)

    def clip_size(self, bound: Any) -> Self:
        """Clamp floats to the range from `-bound` to `bound`. A NaN gives anything."""
        return self.clip(bound.negated() if isinstance(bound, Value) else -bound, bound)

    def multiply_add(self, factor: Any, term: Any, fused: bool = True) -> Self:
        """Return `self * factor + term` for floats: with one rounding, or else with two."""
        return self.fused_multiply_add(self.like(factor), self.like(term)) if fused else self * factor + term

    def ieee_maximum(self, other: Self) -> Self:
        """Return the larger float. A NaN in either stays, and 0 is larger than -0."""
        larger = other.equals(other).select(self.maximum(other), other)
        return self.equals(other).select((self.bits & other.bits).view(self.dtype), larger)

    def ieee_minimum(self, other: Self) -> Self:
        """Return the smaller float. A NaN in either stays, and -0 is smaller than 0."""
        return self.negated().ieee_maximum(other.negated()).negated()

    def negated(self) -> Self:
        """Flip the sign bit of floats."""
        return (self.bits ^ -(2 ** (8 * self.dtype.itemsize - 1))).view(self.dtype)

    def times_sign_of(self, other: Self) -> Self:
        """Negate floats wherever another float has its sign bit set."""
        return (self.bits ^ (other.bits & -(2 ** (8 * self.dtype.itemsize - 1)))).view(self.dtype)

    def times_power_of_two(self, exponent: Self) -> Self:
        """Return `self * 2**exponent` for float32 values from 0.5 to 2, and whole exponents from -240 to 240."""
        total = exponent.nearest_small_integer() + 2 * 127
        first, second = ((part << 23).view(np.float32) for part in (total >> 1, total - (total >> 1)))
        return self * first * second

    def select_rarely(self, chosen: Callable[[], Self], otherwise: Self) -> Self:
        """Do as `select`. A back end may skip the work of `chosen` if the condition holds in no lane."""
        return self.select(chosen(), otherwise)

    def fold(
        self, numbers: Sequence[float], body: Callable[[Self, list[Self]], list[Self]], carry: list[Self]
    ) -> list[Self]:
        """Run `carry = body(number, carry)` for each number, as a value like this one. A back end may emit a loop."""
        for number in numbers:
            carry = body(self.like(number), carry)
        return carry

    def to_integers(self, rounding: Rounding) -> Self:
        """Round floats to int32, saturating at 2**30. NaN gives 0."""
        bounded = self.equals(self).select(self.clip_size(SATURATION), 0)
        if rounding is EVEN:
            return bounded.nearest_integer()
        if rounding is DOWN:
            return bounded.apply("floor").astype(np.int32)
        nearly_half = float(np.nextafter(self.dtype.type(0.5), self.dtype.type(0)))
        return (bounded + self.like(nearly_half).times_sign_of(self)).astype(np.int32)

    def truncated(self) -> Self:
        """Convert floats that are no NaN to int32, towards zero and saturating at 2**30."""
        return self.clip_size(SATURATION).astype(np.int32)

    def nearest_small_integer(self) -> Self:
        """Do as `nearest_integer`, for float32 values of at most 2**22 in size."""
        return (self + ROUNDING_TERM).view(np.int32) - int(ROUNDING_TERM.view(np.int32))

    def small_to_float32(self) -> Self:
        """Convert int32 values of at most 2**22 in size to float32."""
        return self.astype(np.float32)

    def saturating_add(self, other: Any) -> Self:
        """Add signed integers, and saturate to their dtype."""
        term, limits = self.like(other), np.iinfo(self.dtype)
        return self.clip(int(limits.min) - term.minimum(0), int(limits.max) - term.maximum(0)) + term

    def less_where_negative(self, sign: Self, amount: Self) -> Self:
        """Subtract `amount` where the int32 `sign` is negative."""
        return self - ((sign >> 31) & amount)

    def high_word(self, other: Any, doublings: int = 0, plus: Any = 0) -> Self:
        """Return `((self << doublings) * other >> 32) + plus`, for int32 values in which that shift does not wrap."""
        product = (self << doublings).astype(np.int64) * self.like(other).astype(np.int64)
        return (product >> 32).astype(np.int32) + plus

    def high_word_of_sum(self, other: Any, addend: Self) -> Self:
        """Return `(self * other + addend) >> 32`, for int32 factors and an int64 addend."""
        return ((self.astype(np.int64) * self.like(other).astype(np.int64) + addend) >> 32).astype(np.int32)

    def high_multiply(self, other: Any) -> Self:
        """Return gemmlowp's `(self * other + 2**30) >> 31`: a Q31 product with ties rounded up.

        The one product that does not fit, -2**31 times itself, gives either end of int32.
        """
        top_of_low_word = ((self * other) >> 30) & 3
        return (self.high_word(other) << 1) + ((top_of_low_word + 1) >> 1)

    def rounding_shift(self, shift: Any) -> Self:
        """Return `self / 2**shift` with ties away from zero, for int32 values and shifts from 0 to 31."""
        mask = (self.like(1) << shift) - 1
        return (self >> shift) + ((self & mask) > (mask >> 1) - (self >> 31)).astype(np.int32)

    def rounding_divide(self, divisor: Any) -> Self:
        """Return `self / divisor` with ties away from zero, for a positive int32 divisor."""
        half = self.like(divisor) >> 1
        return (self + (self < 0).select(-half, half)) // divisor


_Own = TypeVar("_Own", bound=Value)


def smaller(first: Any, second: Any) -> Any:
    """Return the minimum of two values or Python numbers."""
    if isinstance(first, Value):
        return first.minimum(second)
    return second.minimum(first) if isinstance(second, Value) else min(first, second)


def larger(first: Any, second: Any) -> Any:
    """Return the maximum of two values or Python numbers."""
    if isinstance(first, Value):
        return first.maximum(second)
    return second.maximum(first) if isinstance(second, Value) else max(first, second)
