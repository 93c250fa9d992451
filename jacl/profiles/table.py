"""What a profile is: a table that gives each operation's rounding rule."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Generic, Literal, Protocol, Self, TypeVar

import numpy as np

from jacl.core.errors import invalid

ProfileName = Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]


class Facts(Protocol):
    """What a runtime's choice of arithmetic depends on. The width of `dtype` picks the column of a profile's table."""

    @property
    def dtype(self) -> np.dtype: ...


_Facts = TypeVar("_Facts", bound=Facts)
_Rule = TypeVar("_Rule")


@dataclasses.dataclass(frozen=True)
class NamedRule(Generic[_Facts, _Rule]):
    """A function that derives a rule from facts, with the name under which the manual explains it."""

    name: str
    derive: Callable[[_Facts], _Rule]
    is_borrowed: bool = False

    def __call__(self, facts: _Facts) -> _Rule:
        return self.derive(facts)

    @property
    def borrowed(self) -> Self:
        """This rule, for a runtime that has no kernel of its own for the operation, or no single rule."""
        return dataclasses.replace(self, is_borrowed=True)


def named(name: str) -> Callable[[Callable[[_Facts], _Rule]], NamedRule[_Facts, _Rule]]:
    """Decorate a function that derives a rule."""
    return lambda derive: NamedRule(name, derive)


@dataclasses.dataclass(frozen=True)
class Operation(Generic[_Facts, _Rule]):
    """A kind of computation that runtimes round differently, typed by the facts that it takes and the rule it gives.

    `bits` lists the widths of the values for which each profile has a rule.
    """

    name: str
    bits: tuple[int, ...] = (8, 16)

    def by(self, *rules: NamedRule[_Facts, _Rule]) -> "Row":
        """Return a row of a profile's table, with a rule for each width in `bits`."""
        return {(self.name, bits): rule for bits, rule in zip(self.bits, rules, strict=True)}


Row = dict[tuple[str, int], NamedRule[Any, Any]]


class RuntimeProfile:
    """The arithmetic of one runtime.

    Attributes:
        rules: Maps the name of an operation and a width in bits to a rule.
        float_sums_start_from_bias: Float products are added to the bias. Otherwise the bias is added last.
        softmax_reads_output: An 8-bit softmax takes any scale and zero point for its result, and not only the usual.
    """

    def __init__(
        self,
        name: str,
        rows: Iterable[Row],
        *,
        float_sums_start_from_bias: bool = False,
        softmax_reads_output: bool = False,
    ) -> None:
        self.name = name
        self.rules: Row = {key: rule for row in rows for key, rule in row.items()}
        self.float_sums_start_from_bias, self.softmax_reads_output = float_sums_start_from_bias, softmax_reads_output

    def rule(self, operation: Operation[_Facts, _Rule], facts: _Facts) -> _Rule:
        """Return the rule by which this runtime rounds an operation. Raises `ValidationError` if it has none.

        >>> from jacl.core.quantization import Quantization
        >>> from jacl.core.spec import Spec
        >>> from jacl.profiles import operations, profile_named
        >>> output = Spec((4,), np.dtype("int8"), Quantization(0.1))
        >>> profile_named("xnnpack").rule(operations.QUANTIZE, output).__name__
        'quantize_by_reciprocal'
        """
        derive = self.rules.get((operation.name, 8 * facts.dtype.itemsize))
        if derive is None:
            raise invalid("profile", self.name, f"it has no rule for {operation.name} on {facts.dtype}")
        with np.errstate(over="ignore"):  # A ratio of extreme scales may be infinite. Rules refuse it, or saturate.
            return derive(facts)
