"""The part of the runtime that makes a tape's machine code executable.

The most recent copies stay mapped, in a table of a fixed size. A copy is unmapped once the table and every running call
have let go of it.
"""

import contextlib
import mmap
from collections.abc import Iterator

import numpy as np

from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.program.counter import Counter
from jacl.kernels.cpu.vectors import Pointer, Vector

_SETS, _WAYS = 128, 8
TABLE_BYTES = 8 * (1 + _SETS * _WAYS)  # A lock, and then a pointer to each `Code`.


class Code:
    """An executable copy of some machine code."""

    def __init__(self, record: Pointer) -> None:
        self.record, self.users = record, Counter(record)
        self._digest, self._size, self._start = (record + 8 * at for at in (1, 2, 3))

    @property
    def start(self) -> Pointer:
        return self._start.load_pointer()

    def has(self, digest: Vector) -> Vector:
        return self._digest.load(np.int64).equals(digest)

    def copy(self, source: Pointer, size: Vector, digest: Vector) -> Vector:
        """Fill a new record, and return whether the system gave it executable memory."""
        function = source.function
        protection, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        options = [function.constant(number, np.int32) for number in (protection, flags, -1)]
        start = function.call_for_pointer("mmap", function.index(0), size, *options, function.index(0))
        for field, value in ((self._digest, digest), (self._size, size), (self._start, start)):
            field.store(value)  # type: ignore[arg-type]
        with function.when(~self._start.load(np.int64).equals(-1)):
            function.call_for_pointer("memmove", start, source, size)
        executable = function.constant(mmap.PROT_READ | mmap.PROT_EXEC, np.int32)
        return function.call("mprotect", [start, size, executable], np.int32, None).equals(0)

    def release(self) -> None:
        function = self.record.function
        with function.when(self.users.add(-1).equals(1)):
            function.call("munmap", [self.start, self._size.load(np.int64)], np.int32, None)
            function.run("free", self.record)


def acquire(function: Function, table: Pointer, source: Pointer, size: Vector, digest: Vector) -> Code:
    """Return a copy of some code, which the caller must release. Its record is null if the system has refused."""
    ways, found = table + 8 + (digest & (_SETS - 1)) * (8 * _WAYS), function.stack(8)
    found.store(Pointer(function, "null"))
    with _locked(table):
        for way in function.range(0, _WAYS):
            code = Code((ways + 8 * way).load_pointer())
            with function.when(~code.record.is_null()), function.when(code.has(digest)):
                code.users.add(1)
                found.store(code.record)
        with function.when(found.load_pointer().is_null()):
            _insert(ways, found, source, size, digest)
    return Code(found.load_pointer())


def _insert(ways: Pointer, found: Pointer, source: Pointer, size: Vector, digest: Vector) -> None:
    """Put a new copy first in its set, in place of the oldest."""
    function = ways.function
    code = Code(function.call_for_pointer("calloc", function.index(4), function.index(8)))
    with function.when(~code.record.is_null()):
        code.users.add(1)
        with function.when(code.copy(source, size, digest)):
            oldest = Code((ways + 8 * (_WAYS - 1)).load_pointer())
            with function.when(~oldest.record.is_null()):
                oldest.release()
            function.call_for_pointer("memmove", ways + 8, ways, function.index(8 * (_WAYS - 1)))
            code.users.add(2)
            ways.store(code.record)
            found.store(code.record)
        code.release()


@contextlib.contextmanager
def _locked(lock: Pointer) -> Iterator[None]:
    function = lock.function
    with function.forever() as leave_if:
        leave_if(Counter(lock).exchange(function.index(1)).equals(0))
        function.call("sched_yield", [], np.int32, None)
    yield
    function.emit(f"store atomic i64 0, {lock} release, align 8")
