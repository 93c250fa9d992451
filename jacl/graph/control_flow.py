"""The operators of loops and branches, whose nodes hold regions.

A node's operands are a tuple of arguments, and then for each region a tuple of the constants that `prepare_regions`
moved out of it. A region's inputs are the arguments, and then those constants. All are plain stored values.

After its results, each node gives a status (see `guards.py`): the failure of a guard inside it, or else the steps that
its loops took, nested ones included. A loop stops on a failure, and once it passes `MOST_STEPS`.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.core.errors import ModelError
from jacl.core.explanation import Target
from jacl.core.primitives import dispatch_at_lowering, varying_axes
from jacl.core.spec import Spec
from jacl.graph.guards import Requirement, guard, requirement_of, status
from jacl.graph.interpreter import run_graph
from jacl.graph.ir import Array, Graph, Node, Value
from jacl.graph.liveness import live_nodes

MOST_STEPS = 1_000_000
_TOO_MANY_STEPS = MOST_STEPS + 1
STEP_COUNT = Spec((), dtypes.INT32)
# A loop's steps are counted at load time only if that takes no more than this many values a step.
_MOST_COUNTING_ELEMENTS = 256

Arrays = Sequence[jax.Array]


def counted_loop(arguments: Arrays, constants: Arrays, *, steps: int, regions: tuple[Graph]) -> Arrays:
    """Apply a body without loops a known number of times. Unlike `while_loop`, it has a reverse derivative."""

    def step(state: list[jax.Array], _: None) -> tuple[list[jax.Array], None]:
        carry, inner = _run(regions[0], constants, state[:-1])
        return [*carry, _joined(state[-1], inner, steps=1)], None

    return lax.scan(step, _varying_alike([*arguments, jnp.int32(0)]), length=steps)[0]


def while_loop(
    arguments: Arrays, condition_constants: Arrays, body_constants: Arrays, *, regions: tuple[Graph, Graph]
) -> Arrays:
    """Apply the second region for as long as the first gives true."""

    def tested(carry: Arrays, so_far: jax.Array) -> list[jax.Array]:
        (goes_on,), inner = _run(regions[0], condition_constants, carry)
        return [*carry, _joined(so_far, inner), goes_on.reshape(())]

    def step(state: list[jax.Array]) -> list[jax.Array]:
        carry, inner = _run(regions[1], body_constants, state[:-2])
        return tested(carry, _joined(state[-2], inner, steps=1))

    first, (most,) = _varying_alike(tested(arguments, jnp.int32(0))), dispatch_at_lowering(_StepLimit())
    return lax.while_loop(lambda state: state[-1] & (state[-2] >= 0) & (state[-2] <= most), step, first)[:-1]


@dataclasses.dataclass(frozen=True)
class _StepLimit:
    """An exported program cannot tell that it stopped a loop, so there a loop runs on, as it does in the runtimes."""

    batched_operands = ()

    def explain(self, operands: Sequence[object], target: Target) -> None:
        return None

    def implementation(self, target: Target) -> Callable[[], list[jax.Array]]:
        return lambda: [jnp.int32(_TOO_MANY_STEPS if target.exported else MOST_STEPS)]


def _joined(so_far: jax.Array, inner: jax.Array, steps: int = 0) -> jax.Array:
    """Return a loop's status after one of its regions has run."""
    total = jnp.minimum(so_far + inner + steps, _TOO_MANY_STEPS)
    return jnp.where(so_far < 0, so_far, jnp.where(inner < 0, inner, total))


def branch(
    arguments: Arrays, then_constants: Arrays, else_constants: Arrays, *, regions: tuple[Graph, Graph]
) -> Arrays:
    """Apply the first region to the later arguments if the first argument is true, and otherwise the second."""
    is_true, *operands = _varying_alike(arguments)

    def run(region: Graph, constants: Arrays) -> Arrays:
        results, inner = _run(region, constants, operands)
        return _varying_alike([is_true, *results, inner])[1:]

    sides = functools.partial(run, regions[0], then_constants), functools.partial(run, regions[1], else_constants)
    return lax.cond(is_true.reshape(()), *sides)


def is_control_flow(node: Node) -> bool:
    return node.operator in (counted_loop, while_loop, branch)


def has_loop(graph: Graph) -> bool:
    """Return whether a graph holds a loop, even inside a branch."""
    return any(node.operator is not branch or any(map(has_loop, node.regions)) for node in graph.nodes if node.regions)


def may_fail(graph: Graph) -> bool:
    """Return whether a graph's outputs depend on a guard, or on a loop that may not end."""
    nodes = live_nodes(graph.nodes, graph.outputs)
    return any(node.operator in (guard, while_loop) or any(map(may_fail, node.regions)) for node in nodes)


def with_status(graph: Graph) -> Graph:
    """Add a last output: the status of the guards and the loops on which the other outputs depend."""
    nodes = [node for node in live_nodes(graph.nodes, graph.outputs) if node.operator is guard or is_control_flow(node)]
    operands = tuple(node.operands[1] if node.operator is guard else node.outputs[-1] for node in nodes)
    output = Value(graph.first_unused_id(), STEP_COUNT)
    node = Node(status, None, (operands,), (output,), keywords={"requirements": tuple(map(requirement_of, nodes))})
    return dataclasses.replace(graph, nodes=(*graph.nodes, node), outputs=(*graph.outputs, output))


def require_success(statuses: Array, requirements: Iterable[Requirement]) -> None:
    """Raise a `ModelError` if any status shows that one of the requirements failed, or that a loop was stopped."""
    found = np.asarray(statuses)
    if (found < 0).any():
        message = next(each.message for each in requirements if each.code in found)
        raise ModelError(f"the model stopped at {message}")
    if (found > MOST_STEPS).any():
        raise ModelError(f"a loop of the model did not end within the limit of {MOST_STEPS:,} steps")


def count_steps(condition: Graph, body: Graph, known: Callable[[int], np.ndarray | None]) -> int | None:
    """Return a loop's number of steps, up to `MOST_STEPS + 1`, or None if it depends on the model's inputs.

    This runs only the counters: the part of the loop that the condition needs. `known` gives an argument's first value.
    """
    counters = _inputs_needed(condition, condition.outputs)
    while more := _inputs_needed(body, [body.outputs[at] for at in counters]) - counters:
        counters |= more
    positions = sorted(counters)
    regions = (
        _part(condition, positions, condition.outputs),
        _part(body, positions, [body.outputs[at] for at in positions]),
    )
    nodes = [node for region in regions for node in region.nodes]
    elements = sum(math.prod(value.spec.shape) for node in nodes for value in (*node.operands, *node.outputs))
    if elements > _MOST_COUNTING_ELEMENTS or any(node.regions for node in nodes):
        return None
    first: list = [known(position) for position in positions]
    if any(values is None for values in first):
        return None
    with jax.core.eval_context():  # A model may be loaded while a function is traced.
        steps = int(jax.jit(lambda: while_loop(first, (), (), regions=regions)[-1])())
    return None if steps < 0 else steps


def _inputs_needed(graph: Graph, wanted: Sequence[Value]) -> set[int]:
    read = {value.id for node in live_nodes(graph.nodes, wanted) for value in node.operands}
    read |= {value.id for value in wanted}
    return {position for position, value in enumerate(graph.inputs) if value.id in read}


def _part(graph: Graph, positions: Sequence[int], outputs: Sequence[Value]) -> Graph:
    inputs = tuple(graph.inputs[position] for position in positions)
    return Graph(live_nodes(graph.nodes, outputs), inputs, tuple(outputs), graph.constants)


def _run(region: Graph, constants: Arrays, arguments: Arrays) -> tuple[list[jax.Array], jax.Array]:
    """Return a region's results, and its status."""
    *results, inner = run_graph(with_status(region), [*arguments, *constants])
    return _varying_alike([*results, *arguments])[: len(results)], inner


def _varying_alike(arrays: Arrays) -> list[jax.Array]:
    """Inside `shard_map`, mark all arrays as varying over the same devices, as JAX asks of a loop's values."""
    arrays = list(map(jnp.asarray, arrays))
    own = [varying_axes(array) for array in arrays]
    missing = [tuple(frozenset().union(*own) - axes) for axes in own]
    return [lax.pcast(x, axes, to="varying") if axes else x for x, axes in zip(arrays, missing, strict=True)]
