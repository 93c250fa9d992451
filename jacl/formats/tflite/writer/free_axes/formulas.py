"""Finds how a number follows from the lengths of tensors, given its value and theirs at several sizes."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

Axis = tuple[int, int]  # A tensor's index, and one of its axes.
Lengths = Mapping[Axis, np.ndarray]  # The length of each axis at each size.

_DIVISORS = (2, 3, 4)
_EXPONENTS = (1, -1, 0.5, -0.5)


class IntegerFormula(NamedTuple):
    """`(factor * sum(product of each term's lengths) + offset) // divisor`"""

    terms: tuple[tuple[Axis, ...], ...]
    factor: int = 1
    offset: int = 0
    divisor: int = 1


class PowerFormula(NamedTuple):
    """`factor * base ** exponent`"""

    base: IntegerFormula
    factor: float
    exponent: float


def integer_formula(values: np.ndarray, lengths: Lengths) -> IntegerFormula | None:
    """Return the simplest formula that gives `values`, if one does.

    >>> integer_formula(np.array([7, 11, 19]), {(0, 1): np.array([3, 5, 9])})
    IntegerFormula(terms=(((0, 1),),), factor=2, offset=1, divisor=1)
    """
    counts = list(_counts(lengths))
    equal = (formula for formula, count in counts if (count == values).all())
    linear = (fit for formula, count in counts if (fit := _linear(formula, count, values)))
    divided = (fit for formula, count in counts[: len(lengths)] if (fit := _divided(formula, count, values)))
    return next(itertools.chain(equal, linear, divided), None)


def power_formula(values: np.ndarray, lengths: Lengths) -> PowerFormula | None:
    """Return the formula of a real number such as the reciprocal of a count, if there is one."""
    for (formula, count), exponent in itertools.product(_counts(lengths), _EXPONENTS):
        factors = values / count.astype(np.float64) ** exponent
        if np.allclose(factors, factors[0], rtol=1e-6, atol=0):
            return PowerFormula(formula, float(np.median(factors)), exponent)
    return None


def _counts(lengths: Lengths) -> Iterator[tuple[IntegerFormula, np.ndarray]]:
    """Yield the lengths themselves, then the products and the sums of two."""
    yield from ((IntegerFormula(((axis,),)), values) for axis, values in lengths.items())
    for first, second in itertools.combinations_with_replacement(lengths, 2):
        yield IntegerFormula(((first, second),)), lengths[first] * lengths[second]
        yield IntegerFormula(((first,), (second,))), lengths[first] + lengths[second]


def _linear(formula: IntegerFormula, count: np.ndarray, values: np.ndarray) -> IntegerFormula | None:
    low, high = count.argmin(), count.argmax()
    if len(set(count.tolist())) < 3:  # A line passes through any two points.
        return None
    factor = int((values[high] - values[low]) // (count[high] - count[low]))
    offset = int(values[low] - factor * count[low])
    return formula._replace(factor=factor, offset=offset) if (factor * count + offset == values).all() else None


def _divided(formula: IntegerFormula, count: np.ndarray, values: np.ndarray) -> IntegerFormula | None:
    """The sizes must leave no doubt about the rounding: either they allow one offset, or they are all multiples."""
    for divisor in _DIVISORS:
        for factor in range(1, divisor):
            excess = values * divisor - factor * count
            lowest, highest = excess.max(), excess.min() + divisor - 1
            if lowest == highest or (lowest <= highest and not (count % divisor).any()):
                return formula._replace(factor=factor, offset=int(lowest), divisor=divisor)
    return None
