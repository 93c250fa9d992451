"""Builds a graph, one validated operator call at a time."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jacl.core.config import Config
from jacl.core.errors import require
from jacl.core.operator import Operator
from jacl.core.quantization import QuantizedArray
from jacl.core.spec import Spec, abstract, describe, leaves_of, spec_of, values_of
from jacl.graph.guards import Requirement, guard
from jacl.graph.ir import Deferred, Graph, Node, Operand, Origin, State, Value, identity
from jacl.graph.passes.fold_constants import FoldingBudget, fold
from jacl.ops.movement.shape import ReshapeConfig, reshape

MOST_ELEMENTS = 2**31 - 1  # In one array.
# A result may be this large in any graph, and larger in proportion to the inputs and constants that come before it.
_BASE_ELEMENTS, _ELEMENTS_PER_GIVEN = 2**26, 1024


class GraphBuilder:
    """Collects nodes and constants. Each new node gets the builder's current `origin`.

    >>> import jacl
    >>> builder = GraphBuilder()
    >>> x = builder.placeholder(Spec((1, 2), np.dtype(np.float32)))
    >>> y = builder.call(jacl.add, x, builder.constant(np.float32([1, 2])))
    >>> builder.finish([x], [y])
    graph(%0):
      %2 = add(%0, %1)
      return %2
    """

    def __init__(self) -> None:
        self.origin: Origin | None = None
        self._ids = itertools.count()
        self._nodes: list[Node] = []
        self._constants: dict[int, Any] = {}
        # Each id that does not depend on the inputs: the node that computes it, or its values once they are known.
        self._foldable: dict[int, Node | np.ndarray] = {}
        self._budget, self._most_elements = FoldingBudget(), _BASE_ELEMENTS

    def placeholder(self, spec: Spec) -> Value:
        """Return a new value that nothing in the graph defines: an input, or the current value of a state."""
        self._most_elements = min(self._most_elements + _ELEMENTS_PER_GIVEN * math.prod(spec.shape), MOST_ELEMENTS)
        return self._new_value(spec)

    def constant(self, array: np.ndarray | QuantizedArray) -> Value:
        """Return a new constant. The graph refers to the array, and does not copy it."""
        value = self.placeholder(spec_of("a constant", array))
        self._constants[value.id] = self._foldable[value.id] = values_of(array)
        self._budget.add_constant(math.prod(value.spec.shape))
        return value

    def deferred(self, constant: Deferred) -> Value:
        """Return a new constant that is decoded only while it is read. Nothing is folded with it while building."""
        value = self.placeholder(Spec(constant.shape, constant.dtype))
        self._constants[value.id] = constant
        self._budget.add_constant(constant.size)
        return value

    def call(self, operator: Operator, *inputs: Operand, config: Config | None = None, **keywords: object) -> Value:
        """Add a call of an operator that has one result. An invalid call raises `ValidationError`."""
        (output,) = self.call_many(operator, *inputs, config=config, **keywords)
        return output

    def call_many(
        self, operator: Operator, *inputs: Operand, config: Config | None = None, **keywords: object
    ) -> tuple[Value, ...]:
        """Add a call of any operator, and return all the arrays in its result."""
        config = operator.config_type() if config is None else config
        arguments = jax.tree.map(lambda value: abstract(value.spec), inputs)
        specs = leaves_of(describe("the result", operator.validate(*arguments, config=config, **keywords)))
        for spec in specs:
            rule = f"the limit is {MOST_ELEMENTS} elements"
            require(math.prod(spec.shape) <= MOST_ELEMENTS, "its result", spec, rule)
            rule = f"the limit is {self._most_elements} elements, for inputs and constants of this size"
            require(math.prod(spec.shape) <= self._most_elements, "its result", spec, rule)
        outputs = tuple(map(self._new_value, specs))
        self._add(Node(operator, config, inputs, outputs, origin=self.origin, keywords=keywords))
        return outputs

    def control_flow(
        self,
        operator: Callable[..., object],
        arguments: Sequence[Value],
        regions: Sequence[Graph],
        results: Sequence[Spec],
        **keywords: object,
    ) -> tuple[Value, ...]:
        """Add a node of one of the operators in `control_flow.py`, whose results have the given specs."""
        inputs = (tuple(value.with_quantization(None) for value in arguments), *[()] * len(regions))
        outputs = tuple(map(self._new_value, results))
        self._add(Node(operator, None, inputs, outputs, tuple(regions), self.origin, keywords))
        return outputs

    def for_region(self) -> "GraphBuilder":
        """Return the builder of a graph that the next node will hold."""
        builder = GraphBuilder()
        builder.origin, builder._budget = self.origin, self._budget
        return builder

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        """Return `value` in another shape. That adds no node if it is a constant, or has the shape already."""
        config = ReshapeConfig(shape=shape)
        if value.id in self._constants:
            spec = spec_of("the result", reshape.validate(abstract(value.spec), config=config))
            return self.constant(spec.wrap(self._constants[value.id].reshape(spec.shape)))
        return value if config.shape == value.spec.shape else self.call(reshape, value, config=config)

    def copy(self, value: Value) -> Value:
        """Return the same array under a new id."""
        output = self._new_value(value.spec)
        self._add(Node(identity, None, (value,), (output,), origin=self.origin))
        return output

    def guard(self, value: Value, tested: Value, requirement: Requirement) -> Value:
        """Return the same array. A model that reads it raises unless `tested` meets the requirement."""
        require(tested.spec.dtype.kind in "iuf", "an operand", tested.spec, "it must hold real numbers")
        if (known := self.known(tested)) is not None and requirement.holds(known):
            return value
        output, inputs = self._new_value(value.spec), (value, tested.with_quantization(None))
        self._add(Node(guard, None, inputs, (output,), origin=self.origin, keywords={"requirement": requirement}))
        return output

    def known(self, value: Value) -> np.ndarray | None:
        """Return the stored values that `fold_constants` will give `value`, or None if it is left to run time."""
        if value.id not in self._foldable:
            return None
        computed, pending = {}, [value.id]
        while pending:  # A file may chain more nodes than Python allows recursive calls.
            entry = self._foldable[pending[-1]]
            if not isinstance(entry, Node):
                computed[pending.pop()] = entry
            elif missing := [operand.id for operand in entry.operands if operand.id not in computed]:
                pending += missing
            else:
                self._foldable.update(fold(entry, computed))
        return computed[value.id]

    def finish(
        self,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        states: Sequence[State] = (),
        tensors: Mapping[int, Value] | None = None,
    ) -> Graph:
        """Return the graph as it was built, before any pass."""
        nodes, constants = tuple(self._nodes), dict(self._constants)
        return Graph(nodes, tuple(inputs), tuple(outputs), constants, tuple(states), dict(tensors or {}))

    def _new_value(self, spec: Spec) -> Value:
        return Value(next(self._ids), spec)

    def _add(self, node: Node) -> None:
        self._nodes.append(node)
        if self._budget.admits(node, self._foldable):
            self._foldable.update({value.id: node for value in node.outputs})
