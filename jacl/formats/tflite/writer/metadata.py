"""Writes a model's metadata in TFLite Support's form, which `formats/tflite/metadata.py` describes.

All that came from another file is kept. New tables in front of it point into it, and add what has changed since.
"""

import io
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple

import flatbuffers
import numpy as np

from jacl.formats.tflite import metadata as schema
from jacl.formats.tflite.writer.tables import ALIGNMENT, tables
from jacl.graph.source import Metadata, Source, Tensor

_LABEL_FILE = "jacl_labels.txt"
_AXIS_LABELS, _VALUE_LABELS = schema.LABEL_FILES
_MOST_FIELDS = 16

Fields = dict[int, int]  # The offset of each of a table's fields, by its position.


class Attachments(NamedTuple):
    """The flatbuffer of a file's metadata, the archive that came with it, and new labels. Each may be empty."""

    entry: bytes = b""
    archive: bytes = b""
    labels: Sequence[str] = ()

    def write_archive(self, file: BinaryIO) -> None:
        """Write the archive anew, as it holds positions in the file. Each member has a fixed date."""
        if not self.archive and not self.labels:
            return
        with zipfile.ZipFile(file, "w") as new:
            if self.labels:
                new.writestr(zipfile.ZipInfo(_LABEL_FILE), "".join(f"{label}\n" for label in self.labels))
            if self.archive:
                with zipfile.ZipFile(io.BytesIO(self.archive)) as old:
                    for name in (name for name in dict.fromkeys(old.namelist()) if name not in new.namelist()):
                        with old.open(name) as source, new.open(zipfile.ZipInfo(name), "w") as copy:
                            shutil.copyfileobj(source, copy)


def attachments_for(source: Source, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Attachments:
    """Put a new mean and std on the first image, and new labels on the first output with a score for each."""
    metadata, (stored, archive) = source.metadata, source.stored_metadata
    before = schema.read_metadata(stored, archive) if stored else Metadata()
    if metadata == before:
        return Attachments(stored, archive)
    builder, labels = flatbuffers.Builder(), () if metadata.labels == before.labels else metadata.labels or ()
    root = flatbuffers.Table(stored, int.from_bytes(stored[:4], "little")) if stored else None
    subgraph = next(iter(_entries(root, schema.SUBGRAPHS)), None)
    old_inputs, old_outputs = (_entries(subgraph, slot) for slot in (schema.INPUTS, schema.OUTPUTS))
    sides = {schema.INPUTS: _fields_of_each(old_inputs, inputs), schema.OUTPUTS: _fields_of_each(old_outputs, outputs)}
    if (metadata.mean, metadata.std) != (before.mean, before.std):
        image = next((at for at, tensor in enumerate(inputs) if len(tensor.shape) == 4), 0)
        sides[schema.INPUTS][image][schema.PROCESS_UNITS] = tables(builder, [_normalization(builder, metadata)])
    if labels:
        scores = next((at for at, tensor in enumerate(outputs) if tensor.shape[-1:] == (len(labels),)), None)
        kind = {schema.FILE_KIND: _VALUE_LABELS if scores is None else _AXIS_LABELS}
        label_file = _table(builder, {schema.FILE_NAME: builder.CreateString(_LABEL_FILE)}, kind)
        sides[schema.OUTPUTS][scores or 0][schema.ASSOCIATED_FILES] = tables(builder, [label_file])
    tensors = {slot: tables(builder, [_table(builder, fields) for fields in side]) for slot, side in sides.items()}
    subgraphs = tables(builder, [_table(builder, _fields(subgraph) | tensors)])
    new_root = _table(builder, _fields(root) | {schema.SUBGRAPHS: subgraphs})
    builder.Prep(ALIGNMENT, 0)
    builder.Finish(new_root, b"M001")
    return Attachments(bytes(builder.Output()) + stored, archive, labels)


def _entries(table: flatbuffers.Table | None, slot: int) -> list[flatbuffers.Table]:
    return [] if table is None else list(schema.tables_in(table, slot))


def _fields(table: flatbuffers.Table | None) -> Fields:
    """Point at a stored table's fields, behind the new tables. Those of a model, a graph or a tensor are offsets."""
    if table is None:
        return {}
    offsets = {slot: schema.offset_of(table, slot) for slot in range(_MOST_FIELDS)}
    return {slot: -table.Indirect(table.Pos + offset) for slot, offset in offsets.items() if offset}


def _fields_of_each(stored: Sequence[flatbuffers.Table], tensors: Sequence[Tensor]) -> list[Fields]:
    return [_fields(stored[at] if at < len(stored) else None) for at in range(len(tensors))]


def _normalization(builder: flatbuffers.Builder, metadata: Metadata) -> int:
    numbers = {schema.MEAN: metadata.mean, schema.STD: metadata.std}
    arrays = {slot: np.array(values, np.float32) for slot, values in numbers.items() if values}
    vectors = {slot: builder.CreateNumpyVector(array) for slot, array in arrays.items()}
    return _table(builder, {schema.UNIT_OPTIONS: _table(builder, vectors)}, {schema.UNIT_KIND: schema.NORMALIZATION})


def _table(builder: flatbuffers.Builder, offsets: Fields, enums: Mapping[int, int] | None = None) -> int:
    builder.StartObject(_MOST_FIELDS)
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for slot, value in (enums or {}).items():
        builder.PrependUint8Slot(slot, value, 0)
    return builder.EndObject()
