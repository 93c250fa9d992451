"""Writes a model's labels, mean and std in TFLite Support's form, which `formats/tflite/metadata.py` describes."""

import zipfile
from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple

import flatbuffers
import numpy as np

from jacl.formats.tflite import metadata as schema
from jacl.formats.tflite.writer.tables import tables
from jacl.graph.source import Metadata, Tensor

_LABEL_FILE = "labels.txt"
_AXIS_LABELS, _VALUE_LABELS = schema.LABEL_FILES
_MOST_FIELDS = 8


class Attachments(NamedTuple):
    """A file's metadata entries, and the files in the archive at its end. Each is a name and its bytes."""

    entries: Sequence[tuple[str, bytes]] = ()
    files: Sequence[tuple[str, bytes]] = ()

    def write_archive(self, file: BinaryIO) -> None:
        if self.files:
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in self.files:
                    archive.writestr(zipfile.ZipInfo(name), content)  # It has a fixed date.


def attachments_for(metadata: Metadata, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Attachments:
    """Put the mean and std on the first image, and the labels on the first output with a score for each."""
    if metadata == Metadata():
        return Attachments()
    builder, labels = flatbuffers.Builder(), metadata.labels
    input_fields: list[dict[int, int]] = [{} for _ in inputs]
    output_fields: list[dict[int, int]] = [{} for _ in outputs]
    if metadata.mean or metadata.std:
        image = next((at for at, tensor in enumerate(inputs) if len(tensor.shape) == 4), 0)
        input_fields[image][schema.PROCESS_UNITS] = tables(builder, [_normalization(builder, metadata)])
    if labels:
        scores = next((at for at, tensor in enumerate(outputs) if tensor.shape[-1:] == (len(labels),)), None)
        kind = {schema.FILE_KIND: _VALUE_LABELS if scores is None else _AXIS_LABELS}
        label_file = _table(builder, {schema.FILE_NAME: builder.CreateString(_LABEL_FILE)}, kind)
        output_fields[scores or 0][schema.ASSOCIATED_FILES] = tables(builder, [label_file])
    sides = {schema.INPUTS: input_fields, schema.OUTPUTS: output_fields}
    tensors = {slot: tables(builder, [_table(builder, fields) for fields in side]) for slot, side in sides.items()}
    builder.Finish(_table(builder, {schema.SUBGRAPHS: tables(builder, [_table(builder, tensors)])}), b"M001")
    files = [(_LABEL_FILE, "".join(f"{label}\n" for label in labels).encode())] if labels else []
    return Attachments([(schema.ENTRY, bytes(builder.Output()))], files)


def _normalization(builder: flatbuffers.Builder, metadata: Metadata) -> int:
    numbers = {schema.MEAN: metadata.mean, schema.STD: metadata.std}
    arrays = {slot: np.array(values, np.float32) for slot, values in numbers.items() if values}
    vectors = {slot: builder.CreateNumpyVector(array) for slot, array in arrays.items()}
    return _table(builder, {schema.UNIT_OPTIONS: _table(builder, vectors)}, {schema.UNIT_KIND: schema.NORMALIZATION})


def _table(builder: flatbuffers.Builder, offsets: Mapping[int, int], enums: Mapping[int, int] | None = None) -> int:
    """Add a table whose fields are given by position."""
    builder.StartObject(_MOST_FIELDS)
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for slot, value in (enums or {}).items():
        builder.PrependUint8Slot(slot, value, 0)
    return builder.EndObject()
