"""An epilogue's parameters, kept in shared memory, where the lanes of a warp read them from different banks."""

import dataclasses
from typing import Any

import jax

from jacl.arithmetic.parameters import Table, map_parameters
from jacl.kernels.gpu.operands import Operands
from jacl.kernels.gpu.registers import Buffer, Pointer, Word
from jacl.kernels.gpu.threads import Threads

BYTES_FOR_A_CHANNEL = 32
_GAP = 16


@dataclasses.dataclass(frozen=True, eq=False)
class InRuns(Buffer):
    """An entry for each channel, with a gap after each lane's run. The run from channel `c` on is at `c * pitch`."""

    pitch: int


def with_shared_parameters(
    threads: Threads, layer: Operands, room: Pointer, channel: Word, count: int, run: int
) -> Operands:
    """Return the layer for `count` channels from `channel` on, to be used after a barrier. What does not fit stays."""
    used = 0

    def move(parameter: Any) -> Any:
        nonlocal used
        (array,), is_table = jax.tree.leaves(parameter), isinstance(parameter, Table)
        entry = array.nbytes if is_table else parameter.dtype.itemsize
        pitch = entry + _GAP // run
        size = entry if entry == array.nbytes else count * pitch
        if array.nbytes % 4 or used + size > count * BYTES_FOR_A_CHANNEL:
            return parameter
        target, used = room + used, used + size + -size % 16
        if entry == array.nbytes:
            _copy(threads, target, array, 0, size, size)
            moved = Buffer("shared", target.base, target.displacement, array.shape, array.dtype)
        else:
            _copy(threads, target, array, channel * entry, count * entry, run * entry)
            moved = InRuns(
                "shared", target.base - channel * pitch, target.displacement, array.shape, array.dtype, pitch
            )
        return jax.tree.map(lambda _: moved, parameter)

    bias, epilogue = map_parameters(move, (layer.bias, layer.epilogue))
    return dataclasses.replace(layer, bias=bias, epilogue=epilogue)


def _copy(threads: Threads, target: Pointer, array: Buffer, start: Word, size: int, run: int) -> None:
    """Copy `size` bytes from `start` on, in runs of `run` bytes. Those past the array's end are zero."""
    for first in range(0, size, 4 * threads.block_threads):
        at = threads.thread * 4 + first
        words = threads.load(array + (at + start), 4, (at < size) & (at + start < array.nbytes))
        threads.store(target + (at + at // run * _GAP), words, 4, at < size)
