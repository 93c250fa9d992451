"""The entry to the kernels: a problem becomes a kernel only when it is lowered for a device."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.formula import Formula, formula_of
from jacl.arithmetic.rules.output_stage import Stored
from jacl.core.explanation import Explanation, Target, explain
from jacl.core.plan import KernelTask, Plan, compiled
from jacl.core.primitives import dispatch_at_lowering, materialize
from jacl.core.recording import is_recording
from jacl.core.spec import Spec
from jacl.kernels import selection
from jacl.kernels.backend import current_backend
from jacl.kernels.bundle import Bundle, opened
from jacl.kernels.call import Call
from jacl.kernels.conditions import FEW_VALUES
from jacl.kernels.operations import AlongAxes, Map, Move, Operation
from jacl.kernels.problems import Contraction, Problem


@dataclasses.dataclass(frozen=True)
class _KernelRequest:
    """Its operands are `input_count` inputs, followed by the leaves of the packed parameters."""

    problem: Problem
    input_count: int
    packing: Any = dataclasses.field(repr=False)
    backend: str

    @property
    def batched_operands(self) -> tuple[int, ...]:
        return tuple(range(self.input_count)) if isinstance(self.problem, Contraction) else ()

    @property
    def is_move_or_map(self) -> bool:
        return isinstance(self.problem, Move | Map)

    def implementation(self, target: Target) -> Callable[..., list[jax.Array]]:
        return lambda *operands: jax.tree.leaves(selection.run(self._call(operands, target)))

    def result_types(self, operands: Sequence[Any]) -> list[jax.core.ShapedArray] | None:
        """Tracing the portable form of a large window takes seconds, and only a sharded result needs it."""
        if not all(mesh.empty for mesh in (jax.sharding.get_abstract_mesh(), *(x.sharding.mesh for x in operands))):
            return None
        call = self._call(operands, Target())
        result = call.problem.result_for(call.x, call.packed)
        return None if result is None else [jax.core.ShapedArray(y.shape, y.dtype) for y in jax.tree.leaves(result)]

    def explain(self, operands: Sequence[Any], target: Target) -> Explanation:
        call = self._call(operands, target)
        own = selection.explain(call)
        if not self.problem.is_made_of_others:
            return own
        steps = explain(jax.make_jaxpr(self.implementation(Target()))(*operands), target)
        if selection.select(call).generated_for is None:
            return dataclasses.replace(steps, rejected={**own.rejected, **steps.rejected})
        return dataclasses.replace(own, rejected={steps.kernel: f"{own.kernel} comes first", **steps.rejected})

    def _call(self, operands: Sequence[Any], target: Target) -> Call[Any, Any]:
        inputs, leaves = tuple(operands[: self.input_count]), operands[self.input_count :]
        backend = "xla" if target.platform is None else self.backend
        return Call(self.problem, inputs, opened(self.packing.unflatten(leaves)), target, backend)


def dispatch(problem: Problem, inputs: Sequence[jax.Array], packed: object) -> jax.Array:
    """Compute `problem`, with the kernel that suits the device that runs it.

    `inputs` are the arrays that change from call to call. `packed` is a pytree or a `Bundle` of its parameters.
    """
    return dispatch_all(problem, inputs, packed)[0]


def dispatch_all(problem: Problem, inputs: Sequence[jax.Array], packed: object) -> list[jax.Array]:
    """Do as `dispatch`, for a problem whose result is a pytree. Return its leaves."""
    leaves, packing = jax.tree.flatten(packed)
    request = _KernelRequest(problem, len(inputs), packing, current_backend())
    if is_recording() and not isinstance(problem, Contraction):  # The operator's own steps are being saved as layers.
        return request.implementation(Target())(*inputs, *leaves)
    return dispatch_at_lowering(request, *inputs, *leaves)


def describe_plan(
    plan: Plan, operation: type[Operation], inputs: Sequence[Spec], packed: object = None, **fields: object
) -> Plan:
    """Show a plan as an `operation` with these `fields`, so that a model can fuse it. Alone, it still runs in XLA.

    The operation's parameters are `packed`, and by default the plan's operands.
    """
    problem = operation(plan.compute, jax.ShapeDtypeStruct(plan.output.shape, plan.output.dtype), **fields)
    task = KernelTask(problem, tuple(x.shape for x in inputs), plan.operands if packed is None else packed)
    return dataclasses.replace(plan, kernel=task)


def dispatch_plan(plan: Plan, operation: type[Operation], inputs: Sequence[Spec], **fields: object) -> Plan:
    """Do as `describe_plan`. The plan then also goes through the selection table when it runs alone."""
    described = describe_plan(plan, operation, inputs, **fields)
    assert described.kernel is not None
    compute = compiled(_dispatch_operation, problem=described.kernel.problem, input_count=len(inputs))
    return dataclasses.replace(described, compute=compute)


def dispatch_along(plan: Plan, operation: type[AlongAxes], x: Spec, axes: Sequence[int], **fields: object) -> Plan:
    """Do as `dispatch_plan`, for an operation along some axes of one array."""
    return dispatch_plan(plan, operation, [x], axes=tuple(axis % x.ndim - x.ndim for axis in axes), **fields)


def _dispatch_operation(*arguments: jax.Array, problem: Operation, input_count: int) -> jax.Array:
    return dispatch(problem, arguments[:input_count], arguments[input_count:])


def map_plan(
    output: Spec, rule: Stored, inputs: Sequence[Spec], portable: Callable[..., jax.Array] | None = None
) -> Plan:
    """Return the plan that applies a rule to arrays that broadcast. `portable(*arrays, rule)` does so in XLA."""
    plan = describe_plan(Plan(output, compiled(portable or _map), (rule,)), Map, inputs)
    assert plan.kernel is not None
    compute = compiled(_dispatch_map, problem=plan.kernel.problem)
    return dataclasses.replace(plan, compute=compute, operands=(Bundle.of((rule,)),))


def formula_plan(output: Spec, function: Callable[..., jax.Array], inputs: Sequence[Spec], /, **options: Any) -> Plan:
    """Return the plan of an elementwise `function(*arrays, **options)`, which is a map if kernels have its steps."""
    plain = Plan(output, compiled(function, **options))
    formula, size = formula_of(plain.compute, tuple(x.dtype for x in inputs), output.dtype), math.prod(output.shape)
    if formula is None:
        return plain
    plan = describe_plan(Plan(output, compiled(_by_function)), Map, inputs, (formula,))
    assert plan.kernel is not None
    stays_in_xla = jax.export.is_symbolic_dim(size) or size < FEW_VALUES
    dispatched = compiled(_dispatch_formula, problem=plan.kernel.problem, formula=formula)
    return dataclasses.replace(plan, compute=plain.compute if stays_in_xla else dispatched)


def _dispatch_formula(*arrays: jax.Array, problem: Operation, formula: Formula) -> jax.Array:
    return dispatch(problem, arrays, (formula,))


def _dispatch_map(*arguments: Any, problem: Operation) -> jax.Array:
    return dispatch(problem, arguments[:-1], arguments[-1])


def _map(*arguments: Any) -> jax.Array:
    return evaluate(arguments[-1], *arguments[:-1])


def materialized_map(*arguments: Any) -> jax.Array:
    """A `portable` form whose result XLA writes to memory, and does not compute again in each consumer."""
    return materialize(_map(*arguments))


def _by_function(*arguments: Any) -> jax.Array:
    formula: Formula = arguments[-1]
    return formula.function(*arguments[:-1])
