"""Which routines copy a strided view, and how moves that follow each other become one."""

from collections.abc import Sequence

from jacl.kernels import operations
from jacl.kernels.call import AnyCall
from jacl.kernels.cpu.instruction_sets.base import SEGMENT_BYTES
from jacl.kernels.cpu.program.network import Network, Source
from jacl.kernels.cpu.routines.copying import StridedCopy
from jacl.kernels.cpu.routines.elementwise import Elementwise
from jacl.kernels.cpu.routines.transposing import Transpose
from jacl.kernels.cpu.shuffles import BLOCK_BYTES
from jacl.kernels.fusion import Task
from jacl.kernels.views import Axis, View, composed


def add(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    """Append the routines of a `Move`. It takes none if every value stays in its place, and keeps its dtype."""
    (result,), itemsize = sources, call.x.dtype.itemsize // call.problem.parts
    size = call.x.size * call.x.dtype.itemsize
    for view in composed(view.in_bytes(itemsize) for view in call.problem.views):
        result, size = _add_view(network, view, result, size), view.size
    if call.packed:
        return network.add(Elementwise(network.isa, [call.result.update(dtype=call.x.dtype)], call.packed), [result])
    if result is sources[0] and call.result.dtype != call.x.dtype:
        return network.add(StridedCopy(network.isa, View.of([size])), [result])
    return result


def _add_view(network: Network, view: View, source: Source, size: int) -> Source:
    """A view in which small cells change rows is a transposition, of matrices that a strided copy may gather first."""
    if view.is_whole(size):
        return source
    has_cells = view.axes and view.axes[-1].stride == 1
    axes, cell = (view.axes[:-1], view.axes[-1].length) if has_cells else (view.axes, 1)
    at = next((at for at, axis in enumerate(axes) if axis.stride == cell), None)
    if at is not None and cell in (1, 2, 4, 8):
        outer, columns, rows = axes[:at], axes[at], axes[at + 1 :]
        matrices = View((*outer, *rows, Axis(columns.length * cell, 1)), view.offset).merged()
        shape = View(outer).size, View(rows).size, columns.length
        is_worth_a_pass = matrices.is_whole(size) or shape[1] * cell >= SEGMENT_BYTES
        if is_worth_a_pass and shape[1] * shape[2] * cell > BLOCK_BYTES:
            gathered = source if matrices.is_whole(size) else network.add(StridedCopy(network.isa, matrices), [source])
            return network.add(Transpose(network.isa, shape, cell), [gathered])
    return network.add(StridedCopy(network.isa, view), [source])


def merged(tasks: Sequence[Task], outputs: Sequence[int]) -> list[Task]:
    """Let each move read the source of the moves and reshapes before it, and drop those that are then unread."""
    by_output: dict[int, Task] = {}
    for task in tasks:
        earlier = by_output.get(task.inputs[0])
        by_output[task.output] = (earlier and _as_one(earlier, task)) or task
    needed, kept = set(outputs), []
    for task in reversed(by_output.values()):
        if task.output in needed:
            needed.update(task.inputs)
            kept.append(task)
    return kept[::-1]


def _as_one(earlier: Task, later: Task) -> Task | None:
    first, second = _views(earlier.call), _views(later.call)
    if first is None or second is None or not (earlier.has_one_reader or len(composed(first + second)) <= 1):
        return None
    problem = operations.Move(later.call.problem.portable, later.call.result, first + second)
    has_one_reader = earlier.has_one_reader and later.has_one_reader
    return Task(earlier.call.replace(problem=problem), earlier.inputs, later.output, has_one_reader)


def _views(call: AnyCall) -> tuple[View, ...] | None:
    is_move = isinstance(call.problem, operations.Move | operations.Reshape) and call.x.dtype == call.result.dtype
    return getattr(call.problem, "views", ()) if is_move else None
