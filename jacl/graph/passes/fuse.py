"""The one fusion pass. It finds the neighbours that could run together, and asks the target which of them do.

A layer takes over the elementwise layers after it as rules of its epilogue, and a change between uint8 and int8 before
it. The target then cuts each run of such layers into groups, and each group becomes one node.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.host_values import all_values
from jacl.arithmetic.parameters import varies_only_along
from jacl.arithmetic.rules.elementwise import as_table
from jacl.arithmetic.rules.formula import Formula
from jacl.arithmetic.rules.output_stage import Stored
from jacl.core import dtypes
from jacl.core.explanation import Target
from jacl.core.plan import Plan
from jacl.core.primitives import embed
from jacl.graph.ir import Graph, Node
from jacl.graph.liveness import use_counts
from jacl.kernels import operations
from jacl.kernels.backend import current_backend
from jacl.kernels.bundle import opened
from jacl.kernels.call import AnyCall, Call
from jacl.kernels.cpu import kernel as cpu
from jacl.kernels.cpu.fusion import CpuFuser
from jacl.kernels.epilogue import WithOperand
from jacl.kernels.formats import Integers
from jacl.kernels.fusion import Fuser, Task
from jacl.kernels.gpu import conditions as gpu
from jacl.kernels.gpu.fusion import GpuFuser
from jacl.kernels.layouts import is_known, on_host
from jacl.kernels.problems import Arithmetic, Contraction
from jacl.ops.linear.weighted import PreparedWeights

_MOST_RULES = 6


def fuse(graph: Graph, target: Target, samples: int) -> Graph:
    """Replace the nodes that the target's generated kernels take by nodes that each run a group of them."""
    fuser = _fuser_for(target, samples)
    if fuser is None:
        return graph
    tasks = _Tasks(graph, target, fuser)
    nodes: list[Node] = []
    for is_taken, run in itertools.groupby(tasks.items.values(), lambda item: isinstance(item, Task)):
        items: list[Any] = list(run)
        nodes += [tasks.node_for(group) for group in fuser.groups(items)] if is_taken else items
    return dataclasses.replace(graph, nodes=tuple(nodes))


def _fuser_for(target: Target, samples: int) -> Fuser | None:
    if current_backend() == "xla":
        return None
    if target.platform == "cpu":
        return None if cpu.refuse_target(target) else CpuFuser(samples)
    return GpuFuser(samples) if gpu.fuses_for(target) else None


class _Tasks:
    """A graph's nodes in order, with a task in place of each that the target takes.

    A task that has taken over later nodes stands in the place of the last.
    """

    def __init__(self, graph: Graph, target: Target, fuser: Fuser) -> None:
        self._graph, self._target, self._fuser, self._uses = graph, target, fuser, use_counts(graph)
        self._values = {
            value.id: value.with_quantization(None) for node in graph.nodes for value in (*node.operands, *node.outputs)
        }
        self.items: dict[object, Node | Task] = {}
        self._maps: dict[int, Task] = {}
        for node in graph.nodes:
            self._add(node)

    def _add(self, node: Node) -> None:
        plan = node.plan(self._graph.constants)
        if plan is not None and plan.parts:
            return self._add_parts(node, plan.parts)
        task = self._task(node, plan)
        if task is None:
            self.items[node] = node
            return
        if isinstance(task.call.problem, operations.Map):
            self._maps[task.output] = task
        task = self._as_epilogue(task) or self._without_sign_flip(task)
        self.items[task.output] = task if self._fuser.takes(task.call) else node

    def _add_parts(self, node: Node, plans: Sequence[Plan]) -> None:
        """Give each result of a node, such as a split, a task of its own."""
        parts = [dataclasses.replace(node, outputs=(value,)) for value in node.outputs]
        tasks = [task for task in map(self._task, parts, plans) if task and self._fuser.takes(task.call)]
        if len(tasks) < len(parts):
            self.items[node] = node
            return
        self._uses.subtract(value.id for value in node.operands)
        needed = {task.output: task for task in tasks if self._uses[task.output]}
        self._uses.update(id for task in needed.values() for id in task.inputs)
        self.items.update(needed.items())

    def _task(self, node: Node, plan: Plan | None) -> Task | None:
        if plan is None or plan.kernel is None or any(0 in x.spec.shape for x in (*node.operands, *node.outputs)):
            return None
        if any(x.id in self._graph.constants and x.spec.dtype == np.int64 for x in node.operands):
            return None  # While x64 is off, the device holds such a constant in int32.
        count, packed = len(plan.kernel.input_shapes), plan.kernel.packed
        if others := node.operands[count:]:
            prepared = self._graph.constants.get(others[0].id)
            if not isinstance(prepared, PreparedWeights):
                return None
            packed = opened(jax.tree.map(on_host, prepared._packed))
        inputs = (
            jax.ShapeDtypeStruct(shape, x.spec.dtype)
            for shape, x in zip(plan.kernel.input_shapes, node.operands, strict=False)
        )
        call: AnyCall = Call(plan.kernel.problem, tuple(inputs), packed, self._target, current_backend())  # type: ignore[type-var]
        output = node.outputs[0].id
        return Task(call, tuple(value.id for value in node.operands[:count]), output, self._uses[output] == 1)

    def _as_epilogue(self, task: Task) -> Task | None:
        """Return the task that computes one of a map's operands, with the map as one more rule."""
        if not isinstance(task.call.problem, operations.Map) or len(task.inputs) > 2:
            return None
        for position, id in enumerate(task.inputs):
            earlier = self.items.get(id)
            if not isinstance(earlier, Task) or not earlier.has_one_reader or not _has_room_for_rules(earlier.call):
                continue
            if task.call.inputs[position].size != task.call.result.size:
                continue
            rule, others = self._rule(task, position, earlier.call)
            if rule is None or not self._fuser.extends_epilogue(earlier.call, rule):
                continue
            call = _extended(earlier.call, rule, others and task.call.inputs[1 - position].dtype)
            if self._fuser.takes(call):
                del self.items[id]
                return Task(call, (*earlier.inputs, *others), task.output, task.has_one_reader)
        return None

    def _rule(self, task: Task, position: int, earlier: AnyCall) -> tuple[Stored | None, tuple[int, ...]]:
        """Return a map as a rule for the results of an earlier call, and the ids of the other arrays that it reads."""
        call, rule, last = task.call, task.call.packed[0], earlier.result.shape[-1:]
        # The channels are the last axis of both, unless a reshape or a channels-first layout is in between.
        has_channels = last == call.result.shape[-1:] and not getattr(earlier.problem, "channels_first", False)
        channels = last[0] if last and has_channels else 1
        if not varies_only_along(rule, channels) or not _suits_epilogue(rule):
            return None, ()
        if len(task.inputs) == 1:
            return as_table(rule, call.x.dtype) or rule, ()
        id, other = task.inputs[1 - position], call.inputs[1 - position]
        constant = self._graph.constants.get(id)
        if constant is not None and (other.size == 1 or other.size == channels == other.shape[-1]):
            return WithOperand(rule, other.dtype, position == 1, on_host(constant).reshape(other.size)), ()
        return (WithOperand(rule, other.dtype, position == 1), (id,)) if other.size == call.result.size else (None, ())

    def _without_sign_flip(self, task: Task) -> Task:
        """A dense layer's bias is folded for int8 values, whichever dtype holds them. So only its padding differs."""
        call, flip = task.call, self._maps.get(task.inputs[0])
        is_of_bytes = getattr(call.problem, "arithmetic", None) is Arithmetic.BYTES
        if not is_of_bytes or getattr(call.problem, "depthwise", False) or not is_known(call.packed.x_zero_point):
            return task
        if flip is None or len(flip.inputs) > 1 or flip.call.x.dtype == call.x.dtype:
            return task
        kept = self.items.get(flip.output)
        if call.problem.outputs == 1 or (isinstance(kept, Task) and kept is not flip):
            return task
        changes = as_table(flip.call.packed[0], flip.call.x.dtype)
        if changes is None or not np.array_equal(changes.table.entries, all_values(call.x.dtype)):
            return task
        dtype = flip.call.x.dtype
        packed = call.packed.replace(
            x_zero_point=call.packed.x_zero_point + np.int32(128 if dtype == dtypes.UINT8 else -128)
        )
        inputs = (jax.ShapeDtypeStruct(call.x.shape, dtype),)
        problem = dataclasses.replace(call.problem, x=Integers(dtype))
        self._uses.update(flip.inputs)
        if self._uses[flip.output] == 1:
            del self.items[flip.output]
            self._uses.subtract(flip.inputs)
        return dataclasses.replace(
            task, call=call.replace(problem=problem, inputs=inputs, packed=packed), inputs=flip.inputs
        )

    def node_for(self, tasks: Sequence[Task]) -> Node:
        made, reads = {task.output for task in tasks}, [id for task in tasks for id in task.inputs]
        needed = [id for id in dict.fromkeys(reads) if id not in made]
        held = {id: on_host(self._graph.constants[id]) for id in needed if id in self._graph.constants}
        inputs = [id for id in needed if id not in held]
        outputs = [task.output for task in tasks if self._uses[task.output] > reads.count(task.output)]
        run = self._fuser.compile(tasks, inputs, list(held), outputs)
        operator = Fused(run, tuple(held.values()), tuple(self._values[id].spec.shape for id in outputs))
        return Node(operator, None, tuple(self._values[id] for id in inputs), tuple(self._values[id] for id in outputs))


@dataclasses.dataclass(frozen=True, eq=False)
class Fused:
    """The operator of a node that runs a group of tasks, which also read these `constants`."""

    run: Callable[..., Sequence[jax.Array]]
    constants: tuple[Any, ...]
    shapes: tuple[tuple[int, ...], ...]

    def __call__(self, *inputs: jax.Array) -> list[jax.Array]:
        results = self.run(*inputs, *(embed(array) if is_known(array) else array for array in self.constants))
        return [result.reshape(shape) for result, shape in zip(results, self.shapes, strict=True)]


def _has_room_for_rules(call: AnyCall) -> bool:
    """A half float would have to be rounded between two rules."""
    is_half = call.result.dtype in dtypes.HALVES
    if is_half or not isinstance(call.problem, Contraction | operations.Map):
        return False
    return len(call.packed.epilogue if isinstance(call.problem, Contraction) else call.packed) < _MOST_RULES


def _extended(call: AnyCall, rule: Stored, operand_dtype: Any) -> AnyCall:
    has_operand = isinstance(operand_dtype, np.dtype)
    inputs = (*call.inputs, jax.ShapeDtypeStruct(call.result.shape, operand_dtype)) if has_operand else call.inputs
    if isinstance(call.problem, Contraction):
        return call.replace(inputs=inputs, packed=call.packed.replace(epilogue=(*call.packed.epilogue, rule)))
    problem = dataclasses.replace(call.problem, result=jax.ShapeDtypeStruct(call.result.shape, rule.dtype))
    return call.replace(problem=problem, inputs=inputs, packed=(*call.packed, rule))


def _suits_epilogue(rule: Stored) -> bool:
    return rule.suits_epilogue if isinstance(rule, Formula) else rule.dtype != dtypes.BOOL
