"""Winograd's minimal filters for two outputs along one axis, of any kernel size and stride.

The taps are cut into runs of up to three that lie a stride apart. F(2, 3) takes 4 products for a run's 6, and F(2, 2)
takes 3 for 4. Each product goes to one of four sums, and the outputs are `s0 + s1 + s2` and `s1 - s2 - s3`. An output
reads only products of its own window's cells, so no value spreads further than in a direct sum.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Combination = Mapping[int, float]
RESULTS: tuple[Combination, ...] = ({0: 1, 1: 1, 2: 1}, {1: 1, 2: -1, 3: -1})


class Term(NamedTuple):
    """The product of some cells and some taps, each with a factor, which goes to the sum numbered `slot`."""

    slot: int
    cells: Combination
    taps: Combination


_FILTERS = {
    1: [Term(0, {0: 1}, {0: 1}), Term(3, {1: 1}, {0: -1})],
    2: [Term(0, {0: 1, 1: -1}, {0: 1}), Term(1, {1: 1}, {0: 1, 1: 1}), Term(3, {1: 1, 2: -1}, {1: 1})],
    3: [
        Term(0, {0: 1, 2: -1}, {0: 1}),
        Term(1, {1: 1, 2: 1}, {0: 0.5, 1: 0.5, 2: 0.5}),
        Term(2, {2: 1, 1: -1}, {0: 0.5, 1: -0.5, 2: 0.5}),
        Term(3, {1: 1, 3: -1}, {2: 1}),
    ],
}


@functools.cache
def terms(size: int, stride: int) -> list[Term]:
    """Return the products of an axis.

    >>> len(terms(3, 1)), len(terms(5, 1)), len(terms(3, 2))
    (4, 7, 5)
    """

    def placed(combination: Combination, first: int) -> Combination:
        return {first + at * stride: factor for at, factor in combination.items()}

    firsts = [first for phase in range(min(stride, size)) for first in range(phase, size, 3 * stride)]
    return [
        Term(term.slot, placed(term.cells, first), placed(term.taps, first))
        for first in firsts
        for term in _FILTERS[min(len(range(first, size, stride)), 3)]
    ]


def combine(combination: Combination, values: Mapping[int, Any] | Sequence[Any]) -> Any:
    """Return the sum of some values times their factors."""
    (first, factor), *others = combination.items()
    total = values[first] if factor == 1 else values[first] * factor
    for at, factor in others:
        if abs(factor) == 1:
            total = total + values[at] if factor > 0 else total - values[at]
        else:
            total = values[at].multiply_add(factor, total)
    return total
