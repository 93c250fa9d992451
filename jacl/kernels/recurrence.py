"""The problems of recurrent layers: a loop over time, and a step of an SVDF."""

import dataclasses
from typing import Any

from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules.elementwise import Plain
from jacl.arithmetic.values import Value
from jacl.core.pytree import pytree, static
from jacl.kernels.operations import Operation


@dataclasses.dataclass(frozen=True)
class Recurrence(Operation):
    """The input holds the terms that the layer's own input adds to the gates: `[batch, time, gates * units]`.

    `packed` is a `RecurrentLayer`, and then whatever else the portable kernel reads. `result` is a pair: the hidden
    state after each step, and the last state.
    """

    result: Any
    time_major: bool


@pytree
class RecurrentLayer:
    """A layer whose units meet only in the products of its hidden state.

    Attributes:
        matrices: The `[units, units]` recurrent weights of each gate: floats of up to 32 bits, or bytes.
        state: `[batch, units]` arrays. The first is the hidden state.
        step: The rule that gives a unit's next state, from a list of its gates and the rest of its state.
        gate_rule: The rule that gives a gate from its product and its term. Parameters run along all gates' units.
        zero_point: That of the hidden state.
        weight_zero_points: Those of integer matrices.
    """

    matrices: tuple[Any, ...]
    state: tuple[Any, ...]
    step: Any
    gate_rule: Any = Plain("add")
    zero_point: int = static(default=0)
    weight_zero_points: tuple[int, ...] = static(default=())


@dataclasses.dataclass(frozen=True)
class Svdf(Operation):
    """A step of `svdf`, on its first four arguments. `result` is its pair of results.

    `packed` is its bias, an `SvdfRules`, and then whatever else the portable kernel reads.
    """

    result: Any
    rank: int
    is_made_of_others = True


@pytree
class ClampFloats:
    """A fused activation, for floats of any width. A NaN stays."""

    low: float = static()
    high: float = static()

    def __call__(self, x: Value) -> Value:
        return (x < self.low).select(self.low, (x > self.high).select(self.high, x))


@pytree
class SvdfRules:
    """`remember` stores a product in the state, and `emit` gives a result. Floats have no zero points.

    Attributes:
        zero_points: Those of the input, the feature weights and the state.
    """

    remember: Rule
    emit: Rule
    zero_points: tuple[int, ...] = static(default=(0, 0, 0))
