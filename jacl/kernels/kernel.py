"""A row of the selection table."""

import dataclasses
from collections.abc import Callable, Iterable

import jax

from jacl.kernels.call import AnyCall, Condition
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Arithmetic


@dataclasses.dataclass(frozen=True)
class Kernel:
    """One way to compute a problem.

    Attributes:
        run: Takes the call, with real arrays in it and weights in any layout.
        conditions: What must hold for it to take a call.
        arithmetic: For a product, the pairs of formats that it multiplies.
        generated_for: The platform for which it generates code, or None if it is plain XLA.
        pack: For a product, returns the parameters in the form that `run` reads, unless that is the portable one.
    """

    name: str
    description: str
    run: Callable[[AnyCall], jax.Array]
    conditions: tuple[Condition, ...] = ()
    arithmetic: tuple[Arithmetic, ...] = ()
    generated_for: str | None = None
    pack: Callable[[AnyCall], Parameters] | None = None

    def refusal(self, call: AnyCall) -> str | None:
        return first_refusal(self.conditions, call)


def first_refusal(conditions: Iterable[Condition], call: AnyCall) -> str | None:
    """Return the reason of the first condition that does not hold, or None."""
    try:
        return next(filter(None, (condition(call) for condition in conditions)), None)
    except jax.errors.InconclusiveDimensionOperation:
        return "its choice depends on a size that is symbolic"
