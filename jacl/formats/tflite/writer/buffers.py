"""The bytes of a file's constants. Equal ones are stored once, and none is ever copied whole."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator
from typing import BinaryIO

import flatbuffers
import numpy as np

from jacl.core import dtypes
from jacl.formats.tflite.writer.tables import ALIGNMENT, table, tables

MOST_FLATBUFFER_BYTES = 2**31 - 1
_CHUNK_ELEMENTS = 2**16
_LENGTH_BYTES = 4  # In front of a vector.


@dataclasses.dataclass(frozen=True, eq=False)
class Buffer:
    """An array's values in row-major order. If `is_packed`, two share a byte, with the first in its low bits."""

    values: np.ndarray
    is_packed: bool = False

    @property
    def size(self) -> int:
        return (self.values.size + 1) // 2 if self.is_packed else self.values.nbytes

    def chunks(self) -> Iterator[bytes]:
        flat = self.values.reshape(-1) if self.values.flags.c_contiguous else self.values.flat
        for start in range(0, self.values.size, _CHUNK_ELEMENTS):
            chunk = flat[start : start + _CHUNK_ELEMENTS]
            chunk = chunk.astype(np.int8) if chunk.dtype == dtypes.INT4 else chunk
            yield (_packed(chunk) if self.is_packed else chunk).tobytes()

    def equals(self, other: "Buffer") -> bool:
        return all(ours == theirs for ours, theirs in itertools.zip_longest(self.chunks(), other.chunks()))


def _packed(values: np.ndarray) -> np.ndarray:
    nibbles = np.pad(values, (0, len(values) % 2)).view(np.uint8)
    return nibbles[::2] & 15 | nibbles[1::2] << 4


class Buffers:
    """A file's buffers. Their bytes lie behind the tables, so that they can be written piece by piece."""

    def __init__(self) -> None:
        self._buffers: list[Buffer] = []
        self._similar: dict[tuple[int, int], list[int]] = collections.defaultdict(list)

    def add(self, buffer: Buffer) -> int:
        """Return the index of the buffer that holds these bytes. Buffer 0 is the empty one."""
        if buffer.size == 0:
            return 0
        similar = self._similar[buffer.size, hash(next(buffer.chunks()))]
        index = next((index for index in similar if self._buffers[index - 1].equals(buffer)), None)
        if index is None:
            self._buffers.append(buffer)
            similar.append(index := len(self._buffers))
        return index

    @property
    def size(self) -> int:
        """The number of bytes that `write` gives."""
        return sum(map(_space, self._buffers))

    def tables(self, builder: flatbuffers.Builder, file_position: int | None) -> int:
        """Add the vector of buffers, as vectors of the flatbuffer, or at a `file_position` that may pass 2 GiB."""
        entries, start = [table(builder, "Buffer")], ALIGNMENT
        for buffer in self._buffers:
            if file_position is None:
                entries.append(table(builder, "Buffer", Data=_LENGTH_BYTES - start))
            else:
                entries.append(table(builder, "Buffer", Offset=file_position + start, Size=buffer.size))
            start += _space(buffer)
        return tables(builder, entries)

    def write(self, file: BinaryIO) -> None:
        """Write each buffer at a multiple of `ALIGNMENT`, behind its length."""
        for buffer in self._buffers:
            length = min(buffer.size, MOST_FLATBUFFER_BYTES).to_bytes(_LENGTH_BYTES, "little")
            file.write(length.rjust(ALIGNMENT, b"\0"))
            file.writelines(buffer.chunks())
            file.write(bytes(-buffer.size % ALIGNMENT))


def _space(buffer: Buffer) -> int:
    return ALIGNMENT + buffer.size + -buffer.size % ALIGNMENT
