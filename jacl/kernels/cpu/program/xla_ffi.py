"""The parts of XLA's FFI that the runtime uses. Offsets are those of `xla/ffi/api/c_api.h`, which only ever appends."""

import numpy as np

from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

_EXTENSION, _API, _CONTEXT, _OPERANDS, _RESULTS = 8, 16, 24, 40, 80  # In a call frame.
_LIST_SIZE, _LIST_ITEMS, _BUFFER_DATA = 16, 32, 24
_METADATA, _METADATA_VERSION = 24, 24
_VERSION = 0, 3  # That of the header which these offsets come from.
_FUNCTIONS = {"Error_Create": 48, "Error_Destroy": 64, "ThreadPool_Schedule": 136, "ThreadPool_NumThreads": 144}
_FAILED_PRECONDITION = 9


class CallFrame:
    """What XLA passes to a handler."""

    def __init__(self, frame: Pointer) -> None:
        self._frame, self._function = frame, frame.function

    @property
    def asks_for_metadata(self) -> Vector:
        return ~self._field(_EXTENSION).is_null()

    def answer_metadata(self) -> None:
        """Report the version that this code was written for, so that XLA refuses it if the layout has changed."""
        metadata = (self._field(_EXTENSION) + _METADATA).load_pointer()
        (metadata + _METADATA_VERSION).store(self._function.vector(_VERSION, np.int32))

    @property
    def operand_count(self) -> Vector:
        return (self._frame + _OPERANDS + _LIST_SIZE).load(np.int64)

    @property
    def result_count(self) -> Vector:
        return (self._frame + _RESULTS + _LIST_SIZE).load(np.int64)

    def operand(self, position: Index) -> Pointer:
        return self._data(_OPERANDS, position)

    def result(self, position: Index) -> Pointer:
        return self._data(_RESULTS, position)

    def error(self, message: str) -> Pointer:
        text = self._function.stack(len(message) + 1)
        text.store(self._function.vector([*message.encode("ascii"), 0], np.uint8))
        return self._call("Error_Create", text, self._function.index(_FAILED_PRECONDITION))

    def pool_size(self) -> Vector:
        """Return the number of threads in XLA's pool, or 0 if there is none."""
        size = self._function.stack(8)
        size.store(self._function.index(0))
        self._failed(self._call("ThreadPool_NumThreads", self._field(_CONTEXT), size))
        return size.load(np.int64)

    def schedule(self, task: Function, argument: Pointer) -> Vector:
        """Ask the pool to run `task(argument)`, and return whether it refused."""
        address = Pointer(self._function, f"@{task.name}")
        return self._failed(self._call("ThreadPool_Schedule", self._field(_CONTEXT), address, argument))

    def _field(self, offset: int) -> Pointer:
        return (self._frame + offset).load_pointer()

    def _data(self, buffers: int, position: Index) -> Pointer:
        buffer = (self._field(buffers + _LIST_ITEMS) + 8 * position).load_pointer()
        return (buffer + _BUFFER_DATA).load_pointer()

    def _failed(self, error: Pointer) -> Vector:
        failed = ~error.is_null()
        with self._function.when(failed):
            self._call("Error_Destroy", error)
        return failed

    def _call(self, name: str, *fields: Vector | Pointer) -> Pointer:
        """Each function takes a structure that starts with its own size and an extension, and returns an error."""
        function, size = self._function, 8 * (2 + len(fields))
        arguments = function.stack(size)
        for position, field in enumerate([function.index(size), function.index(0), *fields]):
            (arguments + 8 * position).store(field)
        return function.pointer(f"call ptr {(self._field(_API) + _FUNCTIONS[name]).load_pointer().name}({arguments})")
