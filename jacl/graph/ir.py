"""A model as a graph of operator calls on one sample. It knows no file format."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

import jax
import numpy as np

from jacl.core.config import Config
from jacl.core.operator import Operator
from jacl.core.plan import Plan
from jacl.core.quantization import Quantization, QuantizedArray
from jacl.core.spec import Spec, abstract
from jacl.ops.linear.weighted import PreparedWeights


@dataclasses.dataclass(frozen=True, eq=False)
class Deferred:
    """A constant that is decoded each time that it is read, so that only its packed bytes stay in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype
    decode: Callable[[], np.ndarray]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.decode(), dtype)


Array: TypeAlias = np.ndarray | jax.Array
Stored: TypeAlias = Array | PreparedWeights


def decoded(stored: Any) -> Any:
    return stored.decode() if isinstance(stored, Deferred) else stored


@dataclasses.dataclass(frozen=True)
class Value:
    """An edge of a graph: the id of an array of stored values, and the spec under which a node reads or writes it.

    Two values of one id may differ in quantization, because runtimes often reinterpret bytes without converting them.
    Prepared weights have the spec of the weights from which they were made.
    """

    id: int
    spec: Spec

    def with_quantization(self, quantization: Quantization | None) -> "Value":
        """Return the same stored values, read under another quantization."""
        return Value(self.id, self.spec._replace(quantization=quantization))

    def as_argument(self, stored: Stored) -> Stored | QuantizedArray:
        """Return stored values as an operator takes them."""
        return stored if isinstance(stored, PreparedWeights) else self.spec.wrap(decoded(stored))


# One argument of an operator: an array, an omitted array, or a group of arrays such as the weights of an LSTM.
Operand: TypeAlias = "Value | tuple[Operand, ...] | None"


class Origin(NamedTuple):
    """The layer that a node comes from: its position in the file, and the file's name for its operator."""

    layer: int
    operator: str


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    """The call `outputs = operator(*inputs, config=config, **keywords)`.

    Attributes:
        operator: One of jacl's operators, or any function that returns an array or a sequence of arrays.
        config: The operator's config. If it is None, the operator gets no such argument.
        inputs: The array arguments, in order.
        outputs: All the arrays in the result, in order.
        regions: Graphs that the node holds, such as the nodes that it fuses. The operator gets them as `regions=`, if
            there are any. A region reads only its own inputs and constants.
        origin: The layer of the file that it comes from, if there is one.
        keywords: Static arguments other than the config.
    """

    operator: Callable[..., object]
    config: Config | None
    inputs: tuple[Operand, ...]
    outputs: tuple[Value, ...]
    regions: tuple["Graph", ...] = ()
    origin: Origin | None = None
    keywords: Mapping[str, object] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def operands(self) -> tuple[Value, ...]:
        """Every value that the node reads, with groups flattened and omitted inputs left out."""
        return tuple(jax.tree.leaves(self.inputs))

    @property
    def static_arguments(self) -> dict[str, Any]:
        """The keyword arguments of the call."""
        config = {} if self.config is None else {"config": self.config}
        return {**self.keywords, **config, **({"regions": self.regions} if self.regions else {})}

    @functools.cached_property
    def has_int64(self) -> bool:
        """Whether an operand or a result is int64, as some are even while x64 is off."""
        return any(value.spec.dtype == np.int64 for value in (*self.operands, *self.outputs))

    def precision(self) -> contextlib.AbstractContextManager[object]:
        """Return the context in which to call or plan the operator."""
        return jax.enable_x64(True) if self.has_int64 else contextlib.nullcontext()

    def arguments(self, stored: Mapping[int, Stored]) -> tuple[object, ...]:
        """Return the positional arguments of the call. A value that `stored` lacks becomes a `ShapeDtypeStruct`."""

        def argument(value: Value) -> object:
            return value.as_argument(stored[value.id]) if value.id in stored else abstract(value.spec)

        return jax.tree.map(argument, self.inputs)

    def plan(self, constants: Mapping[int, Stored]) -> Plan | None:
        """Return the operator's plan for this call, given the graph's constants. A plain function has none."""
        if not isinstance(self.operator, Operator):
            return None
        with self.precision():
            return self.operator._plan(self.operator._bind(self.arguments(constants), self.static_arguments))


class State(NamedTuple):
    """An array that a model carries from one step to the next. It has a leading axis of length 1.

    Nodes read it as `current`, and leave it as `next`. `initial` is the constant that it holds before the first step.
    """

    initial: Value
    current: Value
    next: Value


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Nodes in execution order. Each id is defined once: as an input, a constant, a state or a node's output.

    Attributes:
        nodes: The calls.
        inputs: What the caller gives.
        outputs: What the caller gets.
        constants: The stored values of each constant, by id.
        states: What is carried between steps.
        tensors: The value of each of the file's inputs, activations and outputs, by its index in the file. Passes keep
            these computable, so that users can look at them.
    """

    nodes: tuple[Node, ...]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    constants: Mapping[int, Stored] = dataclasses.field(default_factory=dict)
    states: tuple[State, ...] = ()
    tensors: Mapping[int, Value] = dataclasses.field(default_factory=dict)

    def first_unused_id(self) -> int:
        """Return the id from which a pass may number new values."""
        results = (value for node in self.nodes for value in (*node.operands, *node.outputs))
        values = (
            *self.inputs,
            *(state.current for state in self.states),
            *self.outputs,
            *self.tensors.values(),
            *results,
        )
        return 1 + max((*self.constants, *(value.id for value in values)), default=-1)

    def redirect(self, replacements: Mapping[int, int]) -> Self:
        """Return the graph in which whatever read an id among `replacements` reads the id that it maps to."""
        if not replacements:
            return self

        def redirected(value: Value) -> Value:
            return Value(replacements.get(value.id, value.id), value.spec)

        return dataclasses.replace(
            self,
            nodes=tuple(dataclasses.replace(node, inputs=jax.tree.map(redirected, node.inputs)) for node in self.nodes),
            outputs=tuple(map(redirected, self.outputs)),
            states=tuple(state._replace(next=redirected(state.next)) for state in self.states),
            tensors={index: redirected(value) for index, value in self.tensors.items()},
        )

    def without(self, operator: Callable[..., object]) -> Self:
        """Remove the nodes of an operator that returns its first operand, and let their readers read that."""
        originals: dict[int, int] = {}
        for node in self.nodes:
            if node.operator is operator:
                originals[node.outputs[0].id] = originals.get(node.operands[0].id, node.operands[0].id)
        nodes = tuple(node for node in self.nodes if node.operator is not operator)
        return dataclasses.replace(self, nodes=nodes).redirect(originals)

    def __repr__(self) -> str:
        lines = [f"graph({_ids(self.inputs)}):"]
        for node in self.nodes:
            name = getattr(node.operator, "__name__", type(node.operator).__name__)
            lines.append(f"  {_ids(node.outputs)} = {name}({_ids(node.operands)})")
            lines += [f"    {line}" for region in node.regions for line in repr(region).splitlines()]
        return "\n".join([*lines, f"  return {_ids(self.outputs)}"])


def identity(x: Array | QuantizedArray) -> Array | QuantizedArray:
    """The operator of a node that only gives an array a second id."""
    return x


def _ids(values: tuple[Value, ...]) -> str:
    return ", ".join(f"%{value.id}" for value in values)
