"""What a GPU fuses in a model: epilogues, and a shallow convolution with the 3x3 depthwise layer after it."""

import functools
from collections.abc import Callable, Iterator, Sequence

import jax

from jacl.arithmetic.rules.output_stage import Stored
from jacl.core import dtypes
from jacl.core.batching import over_batch
from jacl.kernels import selection
from jacl.kernels.call import AnyCall
from jacl.kernels.fusion import Fuser, Task
from jacl.kernels.gpu import conditions, expanded_depthwise
from jacl.kernels.problems import Arithmetic, Contraction, Convolution


class GpuFuser(Fuser):
    """Under `vmap` a group gets one longer batch, for which its kernel picks its tiles."""

    def takes(self, call: AnyCall) -> bool:
        """The other operators run as they would alone."""
        is_product = isinstance(call.problem, Contraction) and call.problem.arithmetic is not Arithmetic.BLOCKS
        return is_product and selection.select(self._for_all(call)).generated_for == "cuda"

    def _for_all(self, call: AnyCall) -> AnyCall:
        return call.replace(
            inputs=(jax.ShapeDtypeStruct((self.samples * call.x.shape[0], *call.x.shape[1:]), call.x.dtype),)
        )

    def extends_epilogue(self, call: AnyCall, rule: Stored) -> bool:
        return True

    def groups(self, tasks: Sequence[Task]) -> Iterator[Sequence[Task]]:
        at = 0
        while at < len(tasks):
            size = 2 if at + 1 < len(tasks) and self._expands(*tasks[at : at + 2]) else 1
            yield tasks[at : at + size]
            at += size

    def _expands(self, first: Task, second: Task) -> bool:
        """Tell whether one kernel takes both layers."""
        problems = first.call.problem, second.call.problem
        if not first.has_one_reader or second.inputs[0] != first.output or len(first.inputs) > 1:
            return False
        if not all(
            isinstance(each, Convolution) and each.arithmetic is Arithmetic.BYTES and not each.channels_first
            for each in problems
        ):
            return False
        between, arrays = first.call.result, (*second.call.inputs, second.call.result)
        is_shallow = problems[0].groups == 1 and first.call.packed.layout.depth <= expanded_depthwise.MOST_DEPTH
        fits = second.call.x.shape == between.shape and between.shape[3] == problems[1].outputs
        is_reached = (
            conditions.reachable(self.samples * first.call.x.size, self.samples * second.call.result.size) is None
        )
        are_bytes = all(array.dtype in dtypes.BYTES for array in arrays)
        is_depthwise = problems[1].depthwise and expanded_depthwise.suits(problems[1].window)
        return is_shallow and fits and between.shape[3] % 4 == 0 and is_reached and are_bytes and is_depthwise

    def compile(
        self, tasks: Sequence[Task], inputs: Sequence[int], constants: Sequence[int], outputs: Sequence[int]
    ) -> Callable[..., Sequence[jax.Array]]:
        calls, ids = [task.call for task in tasks], (tasks[0].inputs[0], *tasks[-1].inputs[1:])
        shapes = calls[0].x.shape, *(x.shape for x in calls[-1].inputs[1:])

        def run(*arrays: jax.Array) -> list[jax.Array]:
            by_id = dict(zip((*inputs, *constants), arrays, strict=True))
            return [
                over_batch(functools.partial(_run, calls))(
                    *(by_id[id].reshape(shape) for id, shape in zip(ids, shapes, strict=True))
                )
            ]

        return run


def _run(calls: Sequence[AnyCall], *arrays: jax.Array) -> jax.Array:
    if len(calls) == 1:
        return selection.run(calls[0].replace(inputs=arrays))
    return expanded_depthwise.expanded_depthwise(calls, arrays)
