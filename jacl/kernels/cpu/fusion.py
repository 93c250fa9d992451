"""What a CPU fuses in a model: epilogues, and each run of layers as one program that works through them depth first."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import jax

from jacl.arithmetic.rules.elementwise import LookUp
from jacl.arithmetic.rules.output_stage import Stored
from jacl.core import dtypes
from jacl.core.batching import over_batch
from jacl.kernels import operations, selection
from jacl.kernels.call import AnyCall
from jacl.kernels.cpu import kernel, moves, products
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.launch import Program
from jacl.kernels.cpu.program.network import Input, Source, Stage
from jacl.kernels.epilogue import reads_array
from jacl.kernels.fusion import Fuser, Task
from jacl.kernels.problems import Contraction, rows_of

_MOST_READS = 384  # Of the tasks in one call. This bounds its operands and results.
# A product of fewer rows than this wastes its weights, each of which then costs as much as this many multiply-adds.
_FEW_ROWS = 32
_LARGE_WEIGHTS = 2**13


class CpuFuser(Fuser):
    """Threads take whole samples, which keeps those in the cache. But a batch's few-row products become one GEMM."""

    def takes(self, call: AnyCall) -> bool:
        if type(call.problem) not in LOWERINGS or kernel.refusal(call) or call.x.dtype == dtypes.INT4:
            return False
        if products.takes_one_image(call) and call.x.shape[0] > 1:
            return False
        return isinstance(call.problem, operations.Reshape) or selection.select(call).generated_for == "cpu"

    def extends_epilogue(self, call: AnyCall, rule: Stored) -> bool:
        """A table is read only in packed bytes, after all else. Other routines hold their lanes in another order."""
        rules = call.packed.epilogue if isinstance(call.problem, Contraction) else call.packed
        if rules and isinstance(rules[-1], LookUp):
            return False
        if isinstance(call.problem, operations.Map):
            return call.result.dtype.itemsize == 4 or isinstance(rule, LookUp)
        is_rearranged = getattr(call.problem, "channels_first", False) or products.depthwise(call) is None
        return not (reads_array(rule) and is_rearranged)

    def groups(self, tasks: Sequence[Task]) -> Iterator[Sequence[Task]]:
        merges, start, as_rows = self._gains_from_rows(tasks), 0, None
        reads = list(itertools.accumulate((len(task.inputs) for task in tasks), initial=0))
        for at, task in enumerate(tasks):
            own = _wants_rows(task.call) if merges else None
            if reads[at + 1] - reads[start] > _MOST_READS or (None not in (own, as_rows) and own != as_rows):
                yield tasks[start:at]
                start, as_rows = at, None
            as_rows = as_rows if own is None else own
        yield tasks[start:]

    def _gains_from_rows(self, tasks: Sequence[Task]) -> bool:
        calls = [task.call for task in tasks if isinstance(task.call.problem, Contraction)]
        wasted = sum(_FEW_ROWS * math.prod(call.packed.layout.shape) for call in calls if _wants_rows(call))
        total = sum(rows_of(call.problem, call.x) * math.prod(call.packed.layout.shape) for call in calls)
        return self.samples > 1 and wasted > total / 4

    def compile(
        self, tasks: Sequence[Task], inputs: Sequence[int], constants: Sequence[int], outputs: Sequence[int]
    ) -> Callable[..., Sequence[jax.Array]]:
        wishes = {_wants_rows(task.call) for task in tasks}
        if False in wishes or not self._gains_from_rows(tasks):
            return _program(tasks, (*inputs, *constants), outputs)

        def on_rows(held: Sequence[jax.Array], *batches: jax.Array) -> list[jax.Array]:
            count = len(batches[0])
            longer = [_lengthened(task, count, constants) for task in tasks]
            return [y.reshape(count, -1) for y in _program(longer, (*inputs, *constants), outputs)(*batches, *held)]

        def run(*arrays: jax.Array) -> Sequence[jax.Array]:
            return over_batch(functools.partial(on_rows, arrays[len(inputs) :]))(
                *(x.reshape(1, -1) for x in arrays[: len(inputs)])
            )

        return run


def _wants_rows(call: AnyCall) -> bool | None:
    """Tell whether a call gains from taking a batch as more rows, or cannot do so. None means either way."""
    if isinstance(call.problem, operations.Map | operations.Reshape | operations.AlongAxes):
        return None
    if not isinstance(call.problem, Contraction) or not products.is_matrix_product(call):
        return False
    has_few_rows = rows_of(call.problem, call.x) < _FEW_ROWS
    return True if has_few_rows and math.prod(call.packed.layout.shape) >= _LARGE_WEIGHTS else None


def _lengthened(task: Task, count: int, constants: Sequence[int]) -> Task:
    """Return a task for `count` samples, which follow each other in each array but the constants."""
    call, rank = task.call, len(task.call.result.shape)

    def longer(x: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
        if isinstance(call.problem, Contraction):
            return jax.ShapeDtypeStruct((count * x.shape[0], *x.shape[1:]), x.dtype)
        return jax.ShapeDtypeStruct((count, *[1] * (rank - len(x.shape)), *x.shape), x.dtype)

    inputs = tuple(x if id in constants else longer(x) for x, id in zip(call.inputs, task.inputs, strict=True))
    problem = (
        call.problem
        if isinstance(call.problem, Contraction)
        else dataclasses.replace(call.problem, result=longer(call.result))
    )
    return dataclasses.replace(task, call=call.replace(problem=problem, inputs=inputs))


def _program(tasks: Sequence[Task], operands: Sequence[int], outputs: Sequence[int]) -> Callable[..., list[jax.Array]]:
    network, tasks = kernel.new_network(), moves.merged(tasks, outputs)
    sources: dict[int, Source] = {id: Input(position) for position, id in enumerate(operands)}
    for task in tasks:
        sources[task.output] = LOWERINGS[type(task.call.problem)].add(
            network, task.call, [sources[id] for id in task.inputs]
        )
    results: Mapping[Source, jax.ShapeDtypeStruct] = {
        sources[task.output]: task.call.result for task in tasks if task.output in outputs
    }
    stages = [source for source in results if isinstance(source, Stage)]
    program = Program(network, len(operands), stages, [results[stage] for stage in stages]) if stages else None

    def run(*arrays: jax.Array) -> list[jax.Array]:
        found: dict[Source, jax.Array] = {Input(position): array for position, array in enumerate(arrays)}
        found |= zip(stages, program(*arrays) if program else [], strict=True)
        return [found[sources[id]] for id in outputs]

    return run
