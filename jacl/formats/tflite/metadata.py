"""Reads the labels, mean and std that a file may carry for its users.

The entry TFLITE_METADATA is a flatbuffer of TFLite Support's metadata schema. The files that it names lie in a zip
archive at the end of the model.
"""

import io
import re
import zipfile
from collections.abc import Iterator

import flatbuffers
import numpy as np

from jacl.graph.source import Metadata

ENTRY = "TFLITE_METADATA"
# The position of each field in its table of the schema.
SUBGRAPHS = 3
INPUTS, OUTPUTS = 2, 3
PROCESS_UNITS, ASSOCIATED_FILES = 4, 6
UNIT_KIND, UNIT_OPTIONS = 0, 1
MEAN, STD = 0, 1
FILE_NAME, FILE_KIND = 0, 2

NORMALIZATION = 1
LABEL_FILES = (2, 3)  # Labels along a tensor's axis, and labels of its values.
_MOST_ENTRIES = 256
_MOST_LABEL_BYTES = 2**24


def read_metadata(stored: bytes, content: bytes) -> Metadata:
    """Return the first normalization among the inputs, and the first labels among the outputs. Damage raises."""
    root = flatbuffers.Table(stored, int.from_bytes(stored[:4], "little"))
    subgraph = next(tables_in(root, SUBGRAPHS), None)
    if subgraph is None:
        return Metadata()
    units = (unit for tensor in tables_in(subgraph, INPUTS) for unit in tables_in(tensor, PROCESS_UNITS))
    files = (file for tensor in tables_in(subgraph, OUTPUTS) for file in tables_in(tensor, ASSOCIATED_FILES))
    unit = next((unit for unit in units if _byte(unit, UNIT_KIND) == NORMALIZATION), None)
    file = next((file for file in files if _byte(file, FILE_KIND) in LABEL_FILES), None)
    return Metadata(file and _labels(file, content), *(_normalization(unit) if unit else (None, None)))


def archive_of(content: bytes) -> bytes:
    """Return the zip archive at the end of a model, or no bytes."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return b""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return content[min((member.header_offset for member in archive.infolist()), default=len(content)) :]


def _normalization(unit: flatbuffers.Table) -> tuple[tuple[float, ...] | None, tuple[float, ...] | None]:
    options = flatbuffers.Table(unit.Bytes, unit.Indirect(unit.Pos + offset_of(unit, UNIT_OPTIONS)))
    mean, std = _floats(options, MEAN), _floats(options, STD)
    if not np.isfinite([*mean, *std]).all() or 0 in std:
        raise ValueError(f"its mean is {mean}, and its std {std}")
    return mean or None, std or None


def _labels(file: flatbuffers.Table, content: bytes) -> tuple[str, ...] | None:
    name = file.String(file.Pos + offset_of(file, FILE_NAME)).decode()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(name) as member:
        stored = member.read(_MOST_LABEL_BYTES + 1)
    if len(stored) > _MOST_LABEL_BYTES:
        raise ValueError(f"its labels pass the limit of {_MOST_LABEL_BYTES} bytes")
    text = stored.decode("utf-8-sig", errors="replace").rstrip()
    return tuple(line.strip() for line in re.split(r"\r\n?|\n", text)) if text else None


def offset_of(table: flatbuffers.Table, field: int) -> int:
    """Return where a field lies in its table, or 0 if it is absent."""
    return table.Offset(4 + 2 * field)


def tables_in(table: flatbuffers.Table, field: int) -> Iterator[flatbuffers.Table]:
    offset = offset_of(table, field)
    for index in range(min(table.VectorLen(offset), _MOST_ENTRIES) if offset else 0):
        yield flatbuffers.Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index))


def _byte(table: flatbuffers.Table, field: int) -> int:
    offset = offset_of(table, field)
    return table.Get(flatbuffers.number_types.Uint8Flags, table.Pos + offset) if offset else 0


def _floats(table: flatbuffers.Table, field: int) -> tuple[float, ...]:
    offset = offset_of(table, field)
    return tuple(table.GetVectorAsNumpy(flatbuffers.number_types.Float32Flags, offset).tolist()) if offset else ()
