"""A straight-line program of public operator calls, for one sample."""

import collections
import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from jacl.core.operator import Operator
from jacl.core.primitives import materialize
from jacl.core.spec import Spec, values_of
from jacl.models.source import Source


@dataclasses.dataclass(frozen=True)
class Value:
    """A slot that holds stored values, and the spec under which they are read. Prepared weights have none."""

    slot: int
    spec: Spec | None

    def read(self, slots: Mapping[int, Any]) -> Any:
        return slots[self.slot] if self.spec is None else self.spec.wrap(slots[self.slot])


@dataclasses.dataclass(frozen=True)
class Step:
    """`outputs = operator(*inputs, **keywords)`. An input is a value, None, or nested tuples of those."""

    operator: Operator
    inputs: tuple[Any, ...]
    keywords: Mapping[str, Any]
    outputs: tuple[Value, ...]

    @property
    def reads(self) -> list[int]:
        return [value.slot for value in jax.tree.leaves(self.inputs)]

    def arguments(self, slots: Mapping[int, Any]) -> tuple[Any, ...]:
        return jax.tree.map(lambda value: value.read(slots), self.inputs)


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """Steps from the slots `inputs` to the slots `outputs`. `activations` names the file's tensors.

    Each part of the state is read from a slot among `states`, whose constant is its initial value, and ends in one
    among `next_states`. It has a leading axis of length 1.
    """

    steps: tuple[Step, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    activations: Mapping[str, int]
    states: tuple[int, ...] = ()
    next_states: tuple[int, ...] = ()
    source: Source = dataclasses.field(kw_only=True, repr=False)

    @property
    def widest_layer(self) -> int:
        """The largest number of values in one result."""
        return max(
            (math.prod(value.spec.shape) for step in self.steps for value in step.outputs if value.spec), default=0
        )

    @functools.cached_property
    def stepping(self) -> "Program":
        """This program, with the state after its inputs and the next state after its outputs."""
        return dataclasses.replace(
            self, inputs=(*self.inputs, *self.states), outputs=(*self.outputs, *self.next_states)
        )

    def run(self, constants: Mapping[int, Any], inputs: Sequence[Any], wanted: Sequence[int]) -> list[Any]:
        """Run the steps that the `wanted` slots need, and return those slots' stored values."""
        slots = {**constants, **dict(zip(self.inputs, inputs, strict=True))}
        uses, needed = collections.Counter(wanted), []
        for step in reversed(self.steps):
            if any(uses[value.slot] for value in step.outputs):
                uses.update(step.reads)
                needed.append(step)
        for step in reversed(needed):
            results = jax.tree.leaves(values_of(step.operator(*step.arguments(slots), **step.keywords)))
            for value, result in zip(step.outputs, results, strict=True):
                # Without this, XLA would compute a result once in each of its consumers.
                slots[value.slot] = materialize(result) if uses[value.slot] > 1 else result
        return [slots[slot] for slot in wanted]
