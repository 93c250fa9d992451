"""Lets `jacl.trace` see each call of an operator or a model as one equation, and not as its implementation."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jacl.core.explanation import Target
from jacl.core.primitives import HeldWeakly, dispatch_at_lowering
from jacl.core.spec import Nested, values_of, wrap

# It is part of the key of JAX's caches, so a function that was traced before is traced again to be recorded.
_RECORDING = jax.make_user_context(default_value=False)


def is_recording() -> bool:
    return _RECORDING.value


def recording(enabled: bool = True) -> contextlib.AbstractContextManager[object]:
    """Record the operators and the models that are called under a trace."""
    return _RECORDING(enabled)


@dataclasses.dataclass(frozen=True, eq=False)
class RecordedCall(HeldWeakly):
    """The request of a `dispatch_at_lowering` that stands for an operator. Its operands are the traced leaves.

    Attributes:
        static: The config and the other arguments that are no arrays.
        structure: The tree of the array arguments, in the operator's order.
        leaves: Each concrete leaf, or None for a traced one. They stay here, where JAX cannot narrow an int64 bias.
        result: The specs of its results.
    """

    operator: Any
    static: Mapping[str, Any]
    structure: Any = dataclasses.field(repr=False)
    leaves: tuple[Any, ...] = dataclasses.field(repr=False)
    result: Nested = dataclasses.field(repr=False)
    batched_operands = ()

    def arguments(self, operands: Sequence[object]) -> list[Any]:
        """Return the array arguments, with `operands` in place of the traced leaves."""
        given = iter(operands)
        return jax.tree.unflatten(self.structure, [next(given) if leaf is None else leaf for leaf in self.leaves])

    def implementation(self, target: Target) -> Callable[..., list[jax.Array]]:
        def run(*operands: jax.Array) -> list[jax.Array]:
            with recording(False), jax.disable_jit(False):
                return jax.tree.leaves(values_of(self.operator(*self.arguments(operands), **self.static)))

        return run

    def explain(self, operands: Sequence[object], target: Target) -> None:
        return None


def _copied(leaf: Any) -> Any:
    """The user may write to a NumPy array before the jaxpr is read."""
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def record(operator: Callable[..., Any], arrays: list[Nested], static: Mapping[str, Any], result: Nested) -> Nested:
    """Add one equation for a checked call, whose result has the specs in `result`."""
    leaves, structure = jax.tree.flatten(arrays)
    traced = [leaf for leaf in leaves if isinstance(leaf, jax.core.Tracer)]
    concrete = tuple(None if isinstance(leaf, jax.core.Tracer) else _copied(leaf) for leaf in leaves)
    values = dispatch_at_lowering(RecordedCall(operator, static, structure, concrete, result), *traced)
    layout = jax.tree.structure(result, is_leaf=lambda node: hasattr(node, "quantization"))
    return wrap(result, jax.tree.unflatten(layout, values))


@dataclasses.dataclass(frozen=True, eq=False)
class RecordedModel(HeldWeakly):
    """The request of a `dispatch_at_lowering` that stands for a call or a step of a model.

    Attributes:
        run: What makes the call without recording it, from its operands to a list of arrays.
        batched: Which operands have a batch axis.
        takes_state: Whether it is a step, in which the state comes before the inputs and before the outputs.
    """

    model: Any
    run: Callable[..., list[jax.Array]] = dataclasses.field(repr=False)
    batched: tuple[bool, ...]
    takes_state: bool
    batched_operands = ()

    def implementation(self, target: Target) -> Callable[..., list[jax.Array]]:
        return self.run

    def explain(self, operands: Sequence[object], target: Target) -> None:
        return None


def record_model(
    model: Any, method: Callable[..., Any], arguments: Sequence[Any], batched: tuple[bool, ...], takes_state: bool
) -> Any:
    """Add one equation for `method(*arguments)`, and return what that does."""
    leaves, structure = jax.tree.flatten(arguments)

    def call(*operands: jax.Array) -> Any:
        with recording(False), jax.disable_jit(False):
            return method(*jax.tree.unflatten(structure, operands))

    layout = jax.tree.structure(jax.eval_shape(call, *leaves))
    request = RecordedModel(model, lambda *operands: jax.tree.leaves(call(*operands)), batched, takes_state)
    return jax.tree.unflatten(layout, dispatch_at_lowering(request, *leaves))
