"""The one FFI handler, which runs a tape on XLA's threads. It is generated like any kernel.

Tasks are handed out by a counter, in the tape's order, and the calling thread takes them too. So a thread only ever
waits for tasks that running threads have taken, never for one that sits in the pool's queue, and a full pool cannot
deadlock. A helper that starts after the call has returned finds no task left. It touches only the job, which the last
user frees.
"""

from typing import Self

import numpy as np

from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.program import code_cache
from jacl.kernels.cpu.program import tape as layout
from jacl.kernels.cpu.program.counter import Counter
from jacl.kernels.cpu.program.helpers import MAILBOX_BYTES, MOST_HELPERS, Mailbox
from jacl.kernels.cpu.program.tape import Header
from jacl.kernels.cpu.program.xla_ffi import CallFrame
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

MOST_BUFFERS = 1024
_NO_MEMORY = "jacl: the system has no executable memory for the CPU kernels"
_OTHER_CPU = (
    "jacl: this program's kernels were generated for another CPU. "
    'Compile it here, or under jacl.use_backend("xla") to move it between machines.'
)


class _Job:
    """What the threads of one call share. The addresses of its buffers follow the fields."""

    _SIZE = 128

    def __init__(self, address: Pointer) -> None:
        self.address = address
        self.taken, self.users, self.threads = (Counter(address + 8 * at) for at in range(3))
        self.total, self.tape, self.scratch, self.code = (address + 8 * at for at in range(3, 7))
        self.finished = Counter(address + 96)  # Waiting threads read this one, so it has another cache line.

    @classmethod
    def allocate(cls, function: Function, addresses: Vector) -> Self:
        size = addresses * 8 + cls._SIZE
        return cls(function.call_for_pointer("calloc", function.index(1), size))

    def slot(self, position: Index) -> Pointer:
        return self.address + self._SIZE + 8 * position

    def release(self) -> None:
        with self.address.function.when(self.users.add(-1).equals(1)):
            self.address.function.run("free", self.address)


class _Tape:
    """Reads the format that `tape.py` describes."""

    def __init__(self, start: Pointer) -> None:
        fields = {name: _word(start, at) for at, name in enumerate(Header._fields)}
        self.samples, self.threads, self.in_bands = fields["samples"], fields["threads"], fields["in_bands"]
        self.whole_bytes, self.window_bytes = fields["whole_bytes"], fields["window_bytes"]
        self.buffer_count, self.task_count, self.features = fields["buffers"], fields["tasks"], fields["features"]
        self.code = start + fields["code_start"], fields["code_bytes"], fields["digest"]
        self.strides = start + 8 * len(fields)
        self.tasks = self.strides + 8 * self.buffer_count
        self.steps = self.tasks + 8 * layout.TASK_WORDS * self.task_count


def _word(words: Pointer, position: Index) -> Vector:
    return (words + 8 * position).load(np.int64)


def runtime_module(isa: InstructionSet, features: int) -> list[Function]:
    """Return the runtime for a CPU that has some `features`, with the handler last."""
    move = _move(isa)
    work = _work(move)
    helper = Function(isa, "jacl_help", "p")

    def help_with(job: Pointer) -> None:
        helper.emit(f"call void @{work.name}({job})")
        _Job(job).release()

    Mailbox(helper.pointer_argument(0)).serve(help_with)
    return [move, work, helper, _handler(features, work, helper)]


def _move(isa: InstructionSet) -> Function:
    """Return the kernel that slides a window. Its rows are bytes."""
    function = Function(isa, "jacl_move", "pii")
    target, source = ((function.pointer_argument(0) + 8 * at).load_pointer() for at in (0, 1))
    function.call_for_pointer("memmove", target, source, function.index_argument(2))
    return function


def _handler(features: int, work: Function, helper: Function) -> Function:
    """The call's first operand is the tape, and its last result is the scratch memory, if it needs any."""
    function = Function(work.isa, "jacl_handler", "p", "ptr")
    frame = CallFrame(function.pointer_argument(0))
    with function.when(frame.asks_for_metadata):
        frame.answer_metadata()
        function.leave(Pointer(function, "null"))
    tape = _Tape(frame.operand(0))
    with function.when(~(tape.features & ~features).equals(0)):
        function.leave(frame.error(_OTHER_CPU))
    code = code_cache.acquire(function, function.static("jacl_code", code_cache.TABLE_BYTES), *tape.code)
    with function.when(code.record.is_null()):
        function.leave(frame.error(_NO_MEMORY))
    job = _Job.allocate(function, tape.buffer_count)
    with function.when(job.address.is_null()):
        code.release()
        function.leave(frame.error("jacl: out of memory"))
    job.users.add(1)
    job.code.store(code.start)
    _describe(job, tape, frame)
    with function.when(tape.threads > 1):
        _call_helpers(job, frame, helper, tape.threads.minimum(frame.pool_size()) - 1)
    function.emit(f"call void @{work.name}({job.address})")
    job.finished.wait_for(job.total.load(np.int64))
    job.release()
    code.release()
    return function


def _describe(job: _Job, tape: _Tape, frame: CallFrame) -> None:
    function, operands = job.address.function, frame.operand_count - 1
    job.total.store(tape.samples * tape.task_count)
    job.tape.store(frame.operand(0))
    job.scratch.store(frame.result(frame.result_count - 1))
    for position in function.range(0, operands):
        job.slot(position).store(frame.operand(position + 1))
    for position in function.range(0, tape.buffer_count - operands):
        job.slot(operands + position).store(frame.result(position))


def _call_helpers(job: _Job, frame: CallFrame, helper: Function, count: Vector) -> None:
    function = job.address.function
    mailboxes = function.static("jacl_mailboxes", MOST_HELPERS * MAILBOX_BYTES)
    with function.when(count > 0):
        for at in function.range(0, count.minimum(MOST_HELPERS)):
            job.users.add(1)
            Mailbox(mailboxes + at * MAILBOX_BYTES).post(job.address, frame, helper, lambda old: _Job(old).release())


def _work(move: Function) -> Function:
    """Return the function that takes a job's tasks until none is left."""
    function = Function(move.isa, "jacl_work", "p")
    job = _Job(function.pointer_argument(0))
    spaces = function.stack(8 * (layout.FIRST_BUFFER + MOST_BUFFERS))
    thread = job.threads.add(1)
    with function.forever() as leave_if:
        ticket = job.taken.add(1)
        leave_if(ticket >= job.total.load(np.int64))
        tape = _Tape(job.tape.load_pointer())
        sample, task = ticket // tape.task_count, tape.tasks + 8 * layout.TASK_WORDS * (ticket % tape.task_count)
        _locate_spaces(spaces, job, tape, thread, sample)
        with function.when(tape.in_bands > 0):
            job.finished.wait_for(sample * tape.task_count + _word(task, 2))
        _run_steps(job, tape, move, spaces, _word(task, 0), _word(task, 1))
        job.finished.add(1)
    return function


def _locate_spaces(spaces: Pointer, job: _Job, tape: _Tape, thread: Vector, sample: Vector) -> None:
    scratch = job.scratch.load_pointer()
    own_arrays = thread * (1 - tape.in_bands) * tape.whole_bytes
    (spaces + 8 * layout.WHOLE_ARRAYS).store(scratch + tape.threads * tape.window_bytes + own_arrays)
    (spaces + 8 * layout.WINDOWS).store(scratch + thread * tape.window_bytes)
    for position in spaces.function.range(0, tape.buffer_count):
        start = job.slot(position).load_pointer() + sample * _word(tape.strides, position)
        (spaces + 8 * (position + layout.FIRST_BUFFER)).store(start)


def _run_steps(job: _Job, tape: _Tape, move: Function, spaces: Pointer, first: Vector, end: Vector) -> None:
    function = spaces.function
    addresses, position = function.stack(8 * layout.MOST_ADDRESSES), function.stack(8)
    position.store(first)
    with function.forever() as leave_if:
        leave_if(position.load(np.int64) >= end)
        step = tape.steps + 8 * position.load(np.int64)
        kernel, start, stop, count = (_word(step, at) for at in range(layout.STEP_HEAD_WORDS))
        for at in function.range(0, count):
            space, offset = (_word(step, layout.STEP_HEAD_WORDS + 2 * at + part) for part in (0, 1))
            (addresses + 8 * at).store((spaces + 8 * space).load_pointer() + offset)
        is_move, own = kernel.equals(layout.MOVE_KERNEL), job.code.load_pointer() + kernel
        code = function.pointer(f"select {is_move}, ptr @{move.name}, {own}")
        function.emit(f"call void {code.name}({addresses}, {start}, {stop})")
        position.store(position.load(np.int64) + 2 * count + layout.STEP_HEAD_WORDS)
