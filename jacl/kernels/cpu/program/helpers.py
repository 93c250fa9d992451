"""The threads of XLA's pool that help with a call. Each has a mailbox, which holds the latest job for it.

Waking a thread takes longer than many kernels do. So a helper watches its mailbox for a moment before it goes back to
the pool, and calls that follow each other closely, as in a language model, find it awake.
"""

import time
from collections.abc import Callable

import numpy as np

from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.program.counter import Counter
from jacl.kernels.cpu.program.xla_ffi import CallFrame
from jacl.kernels.cpu.vectors import Pointer, Vector

MOST_HELPERS, MAILBOX_BYTES = 512, 128
_WATCHED_NANOSECONDS = 100_000


class Mailbox:
    """It is `attended` from when a helper is scheduled until that one leaves."""

    def __init__(self, address: Pointer) -> None:
        self.address, self._job, self._attended = address, Counter(address), Counter(address + 8)

    def post(self, job: Pointer, frame: CallFrame, helper: Function, release: Callable[[Pointer], None]) -> None:
        """Leave a job. One that was never taken is released: its caller does all that no helper does."""
        function = job.function
        earlier = _as_pointer(self._job.exchange(function.value(f"ptrtoint {job} to i64", np.int64, None)))
        with function.when(~earlier.is_null()):
            release(earlier)
        with function.when(self._attend()), function.when(frame.schedule(helper, self.address)):
            self._attended.exchange(function.index(0))

    def serve(self, run: Callable[[Pointer], None]) -> None:
        """Run the jobs that come, until none has for a while."""
        function = self.address.function
        with function.forever() as leave_if:
            job = _as_pointer(self._job.exchange(function.index(0)))
            with function.when(~job.is_null()):
                run(job)
            with function.when(~self._watch()):
                self._attended.exchange(function.index(0))
                leave_if(self._job.add(0).equals(0))  # Or a job came just now, whose caller woke nobody.
                leave_if(~self._attend())

    def _attend(self) -> Vector:
        """Return whether nobody attended it."""
        return self._attended.exchange(self.address.function.index(1)).equals(0)

    def _watch(self) -> Vector:
        """Wait for a moment, and return whether a job has come."""
        function = self.address.function
        deadline = _nanoseconds(function) + _WATCHED_NANOSECONDS
        with function.forever() as leave_if:
            leave_if(~self._job.read().equals(0))
            leave_if(_nanoseconds(function) > deadline)
        return ~self._job.read().equals(0)


def _as_pointer(address: Vector) -> Pointer:
    return address.function.pointer(f"inttoptr {address} to ptr")


def _nanoseconds(function: Function) -> Vector:
    now = function.stack(16)
    function.call("clock_gettime", [function.constant(time.CLOCK_MONOTONIC, np.int32), now], np.int32, None)
    return now.load(np.int64) * 10**9 + (now + 8).load(np.int64)
