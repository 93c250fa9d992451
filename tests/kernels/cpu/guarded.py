"""Runs generated code on buffers that touch pages which cannot be read or written. A stray access ends the process."""

import ctypes
import mmap

import jax
import numpy as np

from jacl.kernels.cpu.program import compiler
from jacl.kernels.cpu.program.launch import generate
from jacl.kernels.cpu.program.network import Input

_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_FFI_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
_PROTECT = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
POISON = 0xA5


def as_bytes(array):
    return np.frombuffer(np.asarray(array).tobytes(), np.uint8)


def guarded(content, at_start, slack=0):
    """Copy bytes, and `slack` more, to lie right after a guard page or right before one."""
    size, page = len(content) + slack, mmap.PAGESIZE
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    memory[:] = POISON
    for guard in (0, page + room):
        assert _PROTECT(("mprotect", ctypes.CDLL(None)))(memory.ctypes.data + guard, page, 0) == 0
    start = page if at_start else page + room - size
    memory[start : start + len(content)] = content
    return memory[start : start + len(content)]


def run_in_pieces(network, inputs, random, at_start):
    """Compute each stage in random steps. A step sees only the bytes that its routine says it reads and writes."""
    arrays = {Input(position): as_bytes(array) for position, array in enumerate(inputs)}
    code, starts = compiler.compile_kernels(network.isa, [generate(stage) for stage in network.stages])
    code = guarded(np.frombuffer(code, np.uint8), at_start=True)
    assert _PROTECT(("mprotect", ctypes.CDLL(None)))(code.ctypes.data, len(code), mmap.PROT_READ | mmap.PROT_EXEC) == 0
    for stage, offset in zip(network.stages, starts, strict=True):
        routine, kernel, pieces = stage.routine, _KERNEL(code.ctypes.data + offset), []
        constants = [guarded(as_bytes(leaf), at_start) for leaf in jax.tree.leaves(routine.constants)]
        scattered = guarded(np.full(routine.scattered_bytes, POISON, np.uint8), at_start)
        for start, stop in _random_steps(routine, random):
            spans = routine.reads(start, stop)
            parts = [
                guarded(arrays[source][span.start : span.stop], at_start, routine.overread * (position == 0))
                for position, (source, span) in enumerate(zip(stage.inputs, spans, strict=True))
            ]
            assert [len(part) for part in parts] == [len(span) for span in spans]
            pieces.append(guarded(np.full((stop - start) * routine.row_bytes, POISON, np.uint8), at_start))
            scratch = guarded(np.full(routine.scratch_bytes, POISON, np.uint8), at_start)
            addresses = [
                scattered.ctypes.data if len(scattered) else pieces[-1].ctypes.data - start * routine.row_bytes
            ]
            addresses += [part.ctypes.data - span.start for part, span in zip(parts, spans, strict=True)]
            addresses += [constant.ctypes.data for constant in (*constants, scratch)]
            kernel((ctypes.c_int64 * len(addresses))(*addresses), start, stop)
        arrays[stage] = scattered if len(scattered) else np.concatenate(pieces)
    return arrays[network.stages[-1]]


def _random_steps(routine, random):
    start = 0
    while start < routine.rows:
        stop = start + routine.tile_rows + int(random.integers(0, routine.rows))
        stop = routine.rows if routine.rows - stop < routine.tile_rows else stop
        yield start, stop
        start = stop


def call_handler(operands, result_sizes, at_start):
    """Call the runtime as XLA does, with a pool that has no threads. Return the results' bytes, and any error."""
    buffers = [guarded(as_bytes(operand), at_start) for operand in operands]
    results = [guarded(np.full(size, POISON, np.uint8), at_start) for size in result_sizes]
    kept, errors = [], []

    def words(*fields):
        kept.append((ctypes.c_int64 * len(fields))(*fields))
        return ctypes.addressof(kept[-1])

    def listed(arrays):
        return 0, 0, len(arrays), 0, words(*(words(0, 0, 0, array.ctypes.data) for array in arrays))

    def create_error(arguments):
        errors.append(ctypes.c_char_p.from_address(arguments + 16).value.decode())
        return 1

    functions = [_FFI_FUNCTION(create_error), _FFI_FUNCTION(lambda arguments: None)]
    create, succeed = (ctypes.cast(function, ctypes.c_void_p).value for function in functions)
    api = words(*[0] * 6, create, *[succeed] * 12)
    _FFI_FUNCTION(compiler.loader().handler)(words(0, 0, api, 0, 3, *listed(buffers), *listed(results)))
    return results, errors
