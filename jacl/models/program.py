"""A straight-line program of public operator calls, for one sample."""

import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from jacl.core.operator import Operator
from jacl.core.primitives import materialize
from jacl.core.spec import Spec, spec_of, values_of
from jacl.ops.shape import ReshapeConfig, reshape
from jacl.ops.weighted import PreparedWeights, WeightedOperator


@dataclasses.dataclass(frozen=True)
class Value:
    """A slot that holds stored values, and the spec under which they are read. Prepared weights have none."""

    slot: int
    spec: Spec | None

    def read(self, slots: Mapping[int, Any]) -> Any:
        return slots[self.slot] if self.spec is None else self.spec.wrap(slots[self.slot])


@dataclasses.dataclass(frozen=True)
class Step:
    """`output = operator(*inputs, **keywords)`."""

    operator: Operator
    inputs: tuple[Value | None, ...]
    keywords: Mapping[str, Any]
    output: Value


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """Steps from the slots `inputs` to the slots `outputs`. `activations` names the file's tensors."""

    steps: tuple[Step, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    activations: Mapping[str, int]

    @property
    def widest_layer(self) -> int:
        """The largest number of values that one step gives."""
        return max((math.prod(step.output.spec.shape) for step in self.steps if step.output.spec), default=0)

    def run(self, constants: Mapping[int, Any], inputs: Sequence[Any], wanted: Sequence[int]) -> list[Any]:
        """Run the steps that the `wanted` slots need, and return those slots' stored values."""
        slots = {**constants, **dict(zip(self.inputs, inputs, strict=True))}
        uses, needed = collections.Counter(wanted), []
        for step in reversed(self.steps):
            if uses[step.output.slot]:
                uses.update(value.slot for value in step.inputs if value)
                needed.append(step)
        for step in reversed(needed):
            arguments = [None if value is None else value.read(slots) for value in step.inputs]
            result = values_of(step.operator(*arguments, **step.keywords))
            # Without this, XLA would compute a result once in each of its consumers.
            slots[step.output.slot] = materialize(result) if uses[step.output.slot] > 1 else result
        return [slots[slot] for slot in wanted]


class Recorder:
    """Records operator calls as steps, validating each and preparing constant weights."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._constants: dict[int, Any] = {}
        self._slots = 0

    def variable(self, spec: Spec | None) -> Value:
        """Return a new, empty slot."""
        self._slots += 1
        return Value(self._slots - 1, spec)

    def constant(self, array: Any) -> Value:
        """Return a new slot that holds an array, a `QuantizedArray` or prepared weights."""
        value = self.variable(None if isinstance(array, PreparedWeights) else spec_of("a constant", array))
        self._constants[value.slot] = values_of(array)
        return value

    def call(self, operator: Operator, *inputs: Value | None, **keywords: Any) -> Value:
        """Record a call, and return its result."""
        arguments = [self._argument(value) for value in inputs]
        output = self.variable(spec_of("the result", operator.validate(*arguments, **keywords)))
        if isinstance(operator, WeightedOperator) and all(map(self._is_known, inputs[1:])):
            inputs = (inputs[0], self.constant(operator.prepare(*arguments, **keywords)))
        self.steps.append(Step(operator, inputs, keywords, output))
        return output

    def reshape(self, value: Value, config: ReshapeConfig) -> Value:
        """Return `value` in another shape. That takes no step if it is a constant or has the shape already."""
        spec = spec_of("the result", reshape.validate(self._argument(value), config=config))
        if self._is_known(value):
            return self.constant(spec.wrap(self._constants[value.slot].reshape(spec.shape)))
        return value if spec == value.spec else self.call(reshape, value, config=config)

    def producer(self, value: Value) -> Step | None:
        """Return the step that gives `value`, under the same spec, if there is one."""
        return next((step for step in reversed(self.steps) if step.output == value), None)

    def constants(self, also: Sequence[int]) -> dict[int, Any]:
        """Return, on the device, the constants that the steps read, and those among the slots `also`."""
        read = {value.slot for step in self.steps for value in step.inputs if value is not None}
        return {slot: _on_device(array) for slot, array in self._constants.items() if slot in read or slot in also}

    def _is_known(self, value: Value | None) -> bool:
        return value is None or value.slot in self._constants

    def _argument(self, value: Value | None) -> Any:
        if value is None:
            return None
        if value.slot in self._constants:
            return value.read(self._constants)
        assert value.spec is not None
        return value.spec.abstract()


def _on_device(array: Any) -> Any:
    return array if isinstance(array, PreparedWeights) else jax.device_put(array.copy())
