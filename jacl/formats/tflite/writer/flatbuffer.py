"""Serializes graphs in TFLite's schema. Equal arguments give equal bytes."""

import collections
import dataclasses
import struct
from collections.abc import Mapping, Sequence
from typing import BinaryIO

import flatbuffers
import numpy as np
import tflite
from flatbuffers import flexbuffers

from jacl.formats.tflite.importer import TfliteSource
from jacl.formats.tflite.metadata import ENTRY
from jacl.formats.tflite.writer import buffers
from jacl.formats.tflite.writer.buffers import Buffer, Buffers
from jacl.formats.tflite.writer.contents import FileGraph, FileOperator
from jacl.formats.tflite.writer.metadata import Attachments
from jacl.formats.tflite.writer.tables import finish, signature, table, tables
from jacl.formats.tflite.writer.versions import version_of
from jacl.graph.source import Blocks, Source, Tensor

_DESCRIPTION = "jacl"
_LAST_SMALL_CODE = 127
_BLOCKWISE = 2  # A kind of quantization details, which the schema package predates.


@dataclasses.dataclass(frozen=True)
class NewFile:
    """A file with one signature, whose `key` and names are for the first graph."""

    graphs: Sequence[FileGraph]
    key: str
    input_keys: Sequence[str]
    output_keys: Sequence[str]
    attachments: Attachments

    def write(self, file: BinaryIO) -> None:
        """Write the tables, then the constants, then the archive of the metadata's files."""
        stored = Buffers()
        indices = [[_buffer_of(tensor, stored) for tensor in graph.tensors] for graph in self.graphs]
        metadata = Buffer(np.frombuffer(self.attachments.entry, np.uint8))
        entries = {ENTRY: stored.add(metadata)} if metadata.size else {}
        is_large = stored.size > buffers.MOST_FLATBUFFER_BYTES
        head = self._tables(indices, entries, stored, 0 if is_large else None)
        if len(head) + stored.size > buffers.MOST_FLATBUFFER_BYTES:
            # The length of the tables does not depend on the positions that they hold.
            head = self._tables(indices, entries, stored, len(self._tables(indices, entries, stored, 0)))
        file.write(head)
        stored.write(file)
        self.attachments.write_archive(file)

    def _tables(
        self, indices: Sequence[Sequence[int]], entries: Mapping[str, int], stored: Buffers, position: int | None
    ) -> bytearray:
        builder, versions, main = flatbuffers.Builder(), _versions(self.graphs), self.graphs[0]
        graphs = [_graph(builder, *pair, list(versions)) for pair in zip(self.graphs, indices, strict=True)]
        inputs = dict(zip(self.input_keys, main.inputs, strict=True))
        outputs = dict(zip(self.output_keys, main.outputs, strict=True))
        metadata = [table(builder, "Metadata", Name=name, Buffer=index) for name, index in entries.items()]
        return finish(
            builder,
            OperatorCodes=tables(builder, [_code(builder, *item) for item in versions.items()]),
            Subgraphs=tables(builder, graphs),
            Description=_DESCRIPTION,
            Buffers=stored.tables(builder, position),
            Metadata=tables(builder, metadata),
            SignatureDefs=signature(builder, self.key, inputs, outputs),
        )


def is_written_by_jacl(source: Source) -> bool:
    """Tell whether a source is a file that was written from a traced or a quantized model."""
    try:
        description = isinstance(source, TfliteSource) and tflite.Model.GetRootAs(source.content).Description()
    except (struct.error, TypeError):  # No runtime reads this field, so a file that is damaged there still runs.
        return False
    return description == _DESCRIPTION.encode()


def _buffer_of(tensor: Tensor, stored: Buffers) -> int:
    return 0 if tensor.data is None else stored.add(Buffer(tensor.data, is_packed=tensor.dtype == "int4"))


def _versions(graphs: Sequence[FileGraph]) -> dict[str, int]:
    """Return the highest version that any use of each operator needs."""
    versions: dict[str, int] = collections.defaultdict(int)
    for graph in graphs:
        for operator in graph.operators:
            versions[operator.name] = max(versions[operator.name], version_of(graph.layer(operator)))
    return versions


def _graph(builder: flatbuffers.Builder, graph: FileGraph, buffer_indices: Sequence[int], codes: Sequence[str]) -> int:
    tensors = zip(graph.tensors, graph.distinct_names(), buffer_indices, strict=True)
    return table(
        builder,
        "SubGraph",
        Tensors=tables(builder, [_tensor(builder, *entry) for entry in tensors]),
        Inputs=list(graph.inputs),
        Outputs=list(graph.outputs),
        Operators=tables(builder, [_operator(builder, item, codes.index(item.name)) for item in graph.operators]),
        Name=graph.name,
    )


def _tensor(builder: flatbuffers.Builder, tensor: Tensor, name: str, buffer: int) -> int:
    fields: dict[str, object] = {"Name": name, "Shape": list(tensor.shape), "IsVariable": tensor.is_variable}
    if tensor.free_axes:
        fields["ShapeSignature"] = [-1 if axis in tensor.free_axes else at for axis, at in enumerate(tensor.shape)]
    if tensor.blocks:
        details = {"DetailsType": _BLOCKWISE, "Details": _blocks(builder, tensor.blocks)}
        fields["Quantization"] = table(builder, "QuantizationParameters", **details)
    elif tensor.scales.size:
        scales, zero_points = builder.CreateNumpyVector(tensor.scales), builder.CreateNumpyVector(tensor.zero_points)
        parameters = {"Scale": scales, "ZeroPoint": zero_points, "QuantizedDimension": tensor.quantized_axis}
        fields["Quantization"] = table(builder, "QuantizationParameters", **parameters)
    kind = getattr(tflite.TensorType, tensor.dtype.upper())
    return table(builder, "Tensor", Type=kind, Buffer=buffer, HasRank=True, **fields)


def _blocks(builder: flatbuffers.Builder, blocks: Blocks) -> int:
    """The fields are the tensor of the scales, that of the zero points, which is omitted, and the size of a block."""
    builder.StartObject(3)
    for slot, value in enumerate((blocks.scales, -1, blocks.size)):
        builder.PrependInt32Slot(slot, value, 0)
    return builder.EndObject()


def _code(builder: flatbuffers.Builder, name: str, version: int) -> int:
    code = getattr(tflite.BuiltinOperator, name, tflite.BuiltinOperator.CUSTOM)
    custom = {"CustomCode": name} if code == tflite.BuiltinOperator.CUSTOM else {}
    small = min(code, _LAST_SMALL_CODE)
    return table(builder, "OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=small, Version=version, **custom)


def _operator(builder: flatbuffers.Builder, operator: FileOperator, code: int) -> int:
    inputs = [-1 if index is None else index for index in operator.inputs]
    fields: dict[str, object] = {"Inputs": inputs, "Outputs": list(operator.outputs)}
    if operator.intermediates:
        fields["Intermediates"] = list(operator.intermediates)
    if operator.table is not None:
        kind = f"{operator.table}Options"
        union = "BuiltinOptions" if hasattr(tflite.BuiltinOptions, kind) else "BuiltinOptions2"
        arrays = {name: value for name, value in operator.options.items() if isinstance(value, np.ndarray)}
        vectors = {name: builder.CreateNumpyVector(value) for name, value in arrays.items()}
        fields[f"{union}Type"] = getattr(getattr(tflite, union), kind)
        fields[union] = table(builder, kind, **{**operator.options, **vectors})
    elif operator.options:
        fields["CustomOptions"] = builder.CreateByteVector(bytes(flexbuffers.Dumps(dict(operator.options))))
    return table(builder, "Operator", OpcodeIndex=code, **fields)
