"""Moving between arrays in memory and registers of 32-bit lanes."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jacl.arithmetic.parameters import lane_dtype
from jacl.core import dtypes
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.vectors import Index, Pointer, Vector, concatenate


def load_lanes(isa: InstructionSet, source: Pointer, dtype: np.dtype, count: int) -> list[Vector]:
    """Read exactly `count` values into full registers of int32 or float32. Lanes past them are zero."""
    starts = range(0, count, isa.lanes)
    stored = ((source + at * dtype.itemsize).load_first(dtype, min(count - at, isa.lanes), isa.lanes) for at in starts)
    return [values.astype(lane_dtype(dtype)) for values in stored]


def narrow(
    isa: InstructionSet,
    vectors: Sequence[Vector],
    dtype: np.dtype,
    zero_point: Vector | None = None,
    order: np.ndarray | None = None,
) -> Vector:
    """Join up to four registers into one vector of `dtype`. Integers saturate, bytes after `zero_point` is added.

    `order[v, i]` is the place of lane `i` of register `v` in the result. By default they follow each other.
    Three registers of bytes are followed by a spare fourth, as LLVM 20 aborts on some shuffles to 48 bytes.
    """
    count = len(vectors) * isa.lanes
    sources = np.arange(count) if order is None else np.argsort(order.ravel())
    if dtype not in dtypes.BYTES:
        saturates = dtype.kind in "iu" and dtype.itemsize < 4
        limited = [vector.clip(*dtypes.limits(dtype)) for vector in vectors] if saturates else vectors
        return concatenate([vector.astype(dtype) for vector in limited]).shuffle(sources.tolist())
    sources = np.concatenate([sources, np.arange(count, 4 * isa.lanes)]) if len(vectors) == 3 else sources
    pairs = (vectors[at : at + 2] for at in range(0, len(vectors), 2))
    shorts = [isa.pack(pair[0], pair[-1], dtypes.INT16) for pair in pairs]
    if zero_point is not None:
        shorts = [vector.saturating_add(zero_point.astype(np.int16)) for vector in shorts]
    return isa.pack(shorts[0], shorts[-1], dtype).shuffle(isa.interleaved_order(4).ravel()[sources].tolist())


def spans(function: Function, length: int, width: int) -> Iterator[tuple[Index, int]]:
    """Cover `length` values with vectors of at most `width`, and give each one's start and width.

    A last vector overlaps the one before it, so this suits only work that may be done twice.
    """
    if length == 0:
        return
    width = min(width, 1 << length.bit_length() - 1)  # LLVM would move any other width in many pieces.
    for at in function.range(0, length - width + 1, width):
        yield at, width
    if length % width:
        yield length - width, width


def copy_bytes(isa: InstructionSet, source: Pointer, target: Pointer, size: int) -> None:
    for at, count in spans(source.function, size, 2 * isa.vector_bytes):
        (target + at).store_in_stream((source + at).load(np.uint8, count))


def fill_bytes(isa: InstructionSet, value: Pointer, itemsize: int, target: Pointer, size: int) -> None:
    """Fill `size` bytes with copies of a value."""
    for at, count in spans(target.function, size, isa.vector_bytes):
        (target + at).store_in_stream(
            value.load(np.uint8, itemsize).shuffle([lane % itemsize for lane in range(count)])
        )


def zero_bytes(isa: InstructionSet, target: Pointer, size: int) -> None:
    for at, count in spans(target.function, size, isa.vector_bytes):
        (target + at).store(target.function.constant(0, np.uint8, count))


def fold_spans(
    function: Function,
    length: int,
    width: int,
    body: Callable[[Index, int, list[Vector]], list[Vector]],
    carry: list[Vector],
) -> list[Vector]:
    """Run `carry = body(start, count, carry)` over `length` values: whole vectors of `width`, and then the rest."""
    carry = function.fold(0, length // width, lambda at, carry: body(at * width, width, carry), carry)
    return body(length - length % width, length % width, carry) if length % width else carry


def sum_each(vectors: list[Vector]) -> Vector:
    """Return the vector whose lane `i` is the sum of the lanes of `vectors[i]`. There is a vector for each lane."""
    lanes = len(vectors)
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [a.shuffle(range(0, 2 * lanes, 2), b) + a.shuffle(range(1, 2 * lanes, 2), b) for a, b in pairs]
    return vectors[0]
