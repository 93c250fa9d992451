"""Writes a model that was loaded: its own file, with all its metadata, signatures and free axes."""

import dataclasses
import io
import zipfile
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import flatbuffers
import tflite

from jacl.formats.tflite.writer.tables import finish, signature
from jacl.graph.in_memory import SIGNATURE_KEY

_MODEL_SLOTS = {
    "OperatorCodes": 6,
    "Subgraphs": 8,
    "Description": 10,
    "Buffers": 12,
    "MetadataBuffer": 14,
    "Metadata": 16,
}
_QUANTIZED_DIMENSION_SLOT = 16


@dataclasses.dataclass(frozen=True)
class LoadedFile:
    """A file's `content`, and the names and tensors of the signature that it gains if it has none."""

    content: bytes
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]

    def write(self, file: BinaryIO) -> None:
        """Write the file in a form that LiteRT takes."""
        model, content, start = tflite.Model.GetRootAs(self.content), memoryview(self.content), 0
        is_appended = any(model.Buffers(at).Offset() > 1 for at in range(model.BuffersLength()))
        # What lies behind the flatbuffer is found by its position in the file, so nothing may go in front.
        if not (model.SignatureDefsLength() or is_appended or zipfile.is_zipfile(io.BytesIO(self.content))):
            file.write(self._root_with_signature(model._tab))
        for place in sorted(set(_wrong_quantized_axes(model.Subgraphs(0)))):
            file.writelines([content[start:place], bytes(4)])
            start = place + 4
        file.write(content[start:])

    def _root_with_signature(self, root: flatbuffers.Table) -> bytearray:
        """Return a new root table, whose other fields point into the old file behind it."""
        builder, offsets = flatbuffers.Builder(), {name: root.Offset(slot) for name, slot in _MODEL_SLOTS.items()}
        fields = {name: -root.Indirect(root.Pos + offset) for name, offset in offsets.items() if offset}
        return finish(builder, SignatureDefs=signature(builder, SIGNATURE_KEY, self.inputs, self.outputs), **fields)


def _wrong_quantized_axes(graph: tflite.SubGraph) -> Iterator[int]:
    """Yield where the file gives a vector's scales another axis than 0. Old converters did, and LiteRT refuses it."""
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        quantization = tensor.Quantization()
        if tensor.ShapeLength() == 1 and quantization is not None and quantization.QuantizedDimension():
            yield quantization._tab.Pos + quantization._tab.Offset(_QUANTIZED_DIMENSION_SLOT)
