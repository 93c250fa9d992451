"""Reads a `.tflite` flatbuffer into a `Subgraph`, and refuses damaged files."""

import dataclasses
import functools
import math
import struct
from collections.abc import Callable
from typing import TypeVar

import flatbuffers
import numpy as np
import tflite

from jacl.core.errors import ModelError
from jacl.formats.tflite.file import Subgraph, TfliteFile, TfliteLayer
from jacl.formats.tflite.limits import (
    DEEPEST_CALL,
    EXPANDED_ELEMENTS_PER_BYTE,
    HIGHEST_RANK,
    MOST_ENTRIES,
    MOST_SPARSE_ELEMENTS,
)
from jacl.formats.tflite.options import CUSTOM_OPERATORS, enum_names, read_options
from jacl.formats.tflite.signatures import SignatureDef, choose_signature
from jacl.formats.tflite.storage import DTYPES, bits_of, decode, densify, require_size
from jacl.graph.builder import MOST_ELEMENTS
from jacl.graph.ir import Deferred
from jacl.graph.source import Blocks, Tensor

_Entry = TypeVar("_Entry")
_BUILTIN_CODE_SLOT = 10
_EXTERNAL_BUFFER_SLOT = 24
_BLOCKWISE = 2  # A kind of quantization details, whose fields are in these slots.
_SCALES_SLOT, _ZERO_POINTS_SLOT, _BLOCK_SIZE_SLOT, _BLOCK_SHAPE_SLOT = 4, 6, 8, 10
_ACCELERATOR_OPERATORS = {
    "custom operator 'ethos-u'": "Vela for an Ethos-U NPU",
    "custom operator 'edgetpu-custom-op'": "the Edge TPU compiler",
}
# The schema package predates the last few of each.
_OPERATORS = enum_names(tflite.BuiltinOperator) | {209: "STABLEHLO_CASE"}
_TYPES = enum_names(tflite.TensorType) | {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}


def read_graph(content: bytes) -> Subgraph:
    """Return the first subgraph of a `.tflite` file."""
    return read_file(content).graph


def read_file(content: bytes, signature: str | None = None) -> TfliteFile:
    """Read a signature's subgraph, or else the first."""
    if content.startswith(b"version https://git-lfs"):
        raise ModelError("this is a Git LFS pointer, not the model: fetch the file with `git lfs pull`")
    if content[4:8] != b"TFL3":
        raise ModelError(f"this is no .tflite file: it starts with {content[:8]!r}, without the mark 'TFL3'")
    try:
        file = _read_model(tflite.Model.GetRootAs(content), content, signature)
    except ModelError:
        raise
    except (struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        # The schema package checks nothing: a bad offset surfaces as one of these.
        raise ModelError("the file is cut short or corrupted: an offset points outside it") from error
    if not file.graph.outputs:
        raise ModelError("the graph has no outputs")
    return file


def _read_model(model: tflite.Model, content: bytes, wanted: str | None) -> TfliteFile:
    if model.Version() != 3:
        raise ModelError(f"the file has schema version {model.Version()}, and only version 3 exists")
    if model.SubgraphsLength() == 0:
        raise ModelError("the file holds no graph")
    codes = _entries("operator codes", model.OperatorCodesLength(), model.OperatorCodes)
    names = [_operator_name(code) for code in codes]
    signatures = _read_signatures(model)
    key = choose_signature(signatures, wanted)
    index = 0 if key is None else signatures[key].subgraph
    if index >= model.SubgraphsLength():
        raise ModelError(f"the signature {key!r} names subgraph {index}, but the file has {model.SubgraphsLength()}")
    entries = _entries("metadata entries", model.MetadataLength(), model.Metadata) if index == 0 else []
    buffers = (_buffer(model, entry.Buffer(), content) for entry in entries if entry.Name() == b"TFLITE_METADATA")
    metadata = next((buffer.tobytes() for buffer in buffers), None)
    return TfliteFile(_Subgraphs(model, names, content).read(index), signatures, key, metadata)


def _read_signatures(model: tflite.Model) -> dict[str, SignatureDef]:
    def named(length: int, entry: Callable[[int], tflite.TensorMap]) -> dict[str, int]:
        return {_text(item.Name()): item.TensorIndex() for item in _entries("names in a signature", length, entry)}

    stored = _entries("signatures", model.SignatureDefsLength(), model.SignatureDefs)
    if sum(item.InputsLength() + item.OutputsLength() for item in stored) > MOST_ENTRIES:
        raise ModelError(f"the signatures pass the limit of {MOST_ENTRIES} names")
    return {
        _text(item.SignatureKey()): SignatureDef(
            item.SubgraphIndex(), named(item.InputsLength(), item.Inputs), named(item.OutputsLength(), item.Outputs)
        )
        for item in stored
    }


@dataclasses.dataclass
class _Subgraphs:
    """Reads and checks a subgraph and those that it calls, each of them once."""

    model: tflite.Model
    names: list[str]
    content: bytes
    _read: dict[int, Subgraph] = dataclasses.field(default_factory=dict)
    _depths: dict[int, int] = dataclasses.field(default_factory=dict)
    _called_entries: int = 0
    _expanded_elements: int = 0

    def read(self, index: int, callers: tuple[int, ...] = ()) -> Subgraph:
        if index in callers:
            raise ModelError(f"subgraph {index} calls itself")
        if len(callers) + self._depths.get(index, 0) > DEEPEST_CALL:
            raise ModelError(f"subgraphs call each other beyond the limit of {DEEPEST_CALL} levels")
        if index not in self._read:
            graph = self._checked(index, is_called=bool(callers))
            options = (item for layer in graph.layers for item in layer.options.items())
            named = {value for name, value in options if name.endswith("SubgraphIndex")}
            present = [at for at in sorted(named) if 0 <= at < self.model.SubgraphsLength()]
            self._read[index] = dataclasses.replace(
                graph, called={at: self.read(at, (*callers, index)) for at in present}
            )
            self._depths[index] = max((1 + self._depths[at] for at in present), default=0)
        return self._read[index]

    def _count_expanded(self, graph: tflite.SubGraph) -> None:
        """Bound, before they are read, the constants that are no views of the file. Many may share one buffer."""
        for tensor in _entries("tensors", graph.TensorsLength(), graph.Tensors):
            if tensor.Sparsity() is not None or _TYPES.get(tensor.Type()) in ("INT2", "INT4", "UINT4"):
                shape = map(tensor.Shape, range(min(tensor.ShapeLength(), HIGHEST_RANK)))
                self._expanded_elements += min(abs(math.prod(shape)), MOST_SPARSE_ELEMENTS)
        most = MOST_SPARSE_ELEMENTS + EXPANDED_ELEMENTS_PER_BYTE * len(self.content)
        if self._expanded_elements > most:
            raise ModelError(f"sparse and 4-bit tensors pass the limit of {most} elements for a file of this size")

    def _checked(self, index: int, is_called: bool) -> Subgraph:
        self._count_expanded(self.model.Subgraphs(index))
        graph = _read_subgraph(self.model, index, self.names, self.content)
        self._called_entries += is_called * max(len(graph.tensors), len(graph.layers))
        if self._called_entries > MOST_ENTRIES:
            raise ModelError(f"the called subgraphs pass the limit of {MOST_ENTRIES} tensors or operators")
        _check_indices(graph)
        if not compiled_for_accelerator(graph):  # Those read scratch tensors that nothing writes.
            _check_order(graph)
        return graph


def _read_subgraph(model: tflite.Model, index: int, names: list[str], content: bytes) -> Subgraph:
    graph = model.Subgraphs(index)
    tensors = _entries("tensors", graph.TensorsLength(), graph.Tensors)
    operators = _entries("operators", graph.OperatorsLength(), graph.Operators)
    return Subgraph(
        tuple(_read_tensor(tensor, model, content) for tensor in tensors),
        tuple(_read_layer(operator, names, content) for operator in operators),
        tuple(_entries("inputs", graph.InputsLength(), graph.Inputs)),
        tuple(_entries("outputs", graph.OutputsLength(), graph.Outputs)),
    )


def _entries(what: str, length: int, entry: Callable[[int], _Entry], most: int = MOST_ENTRIES) -> list[_Entry]:
    if length > most:
        raise ModelError(f"the file declares {length} {what}, and the limit is {most}")
    return [entry(index) for index in range(length)]


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def _operator_name(code: tflite.OperatorCode) -> str:
    # Files set either of two fields, and the larger counts. The package's `BuiltinCode` hides the newer
    # one when it is small, which would turn every operator of some files into ADD.
    newer = code._tab.GetSlot(_BUILTIN_CODE_SLOT, 0, flatbuffers.number_types.Int32Flags)
    number = max(newer, code.DeprecatedBuiltinCode())
    name = _OPERATORS.get(number, f"builtin operator {number}")
    if name != "CUSTOM":
        return name
    custom = _text(code.CustomCode())
    return custom if custom in CUSTOM_OPERATORS else f"custom operator {custom!r}"


def _read_tensor(tensor: tflite.Tensor, model: tflite.Model, content: bytes) -> Tensor:
    name = _text(tensor.Name())
    shape = tuple(_entries(f"axes for tensor {name!r}", tensor.ShapeLength(), tensor.Shape, HIGHEST_RANK))
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MOST_ELEMENTS:
        raise ModelError(f"tensor {name!r} has shape {shape}, and the limit is {MOST_ELEMENTS} elements")
    dtype = _TYPES.get(tensor.Type(), f"type {tensor.Type()}").lower()
    unsupported = _unsupported_feature(tensor, dtype)
    is_variable = tensor.IsVariable()  # The runtimes reset these, whatever the file holds.
    has_values = not (unsupported or is_variable or dtype == "resource")
    data = _read_values(tensor, name, dtype, shape, _buffer(model, tensor.Buffer(), content)) if has_values else None
    return Tensor(
        name,
        shape,
        dtype,
        *_read_quantization(tensor.Quantization()),
        data,
        unsupported,
        is_variable,
        blocks=_read_blocks(tensor),
        sparse_block=_sparse_block(tensor),
        free_axes=_free_axes(tensor),
        has_ignored_values=bool(is_variable and len(_buffer(model, tensor.Buffer(), content))),
    )


def _sparse_block(tensor: tflite.Tensor) -> int:
    """The levels behind those of the tensor's own axes are the axes of a block."""
    sparsity = tensor.Sparsity()
    if sparsity is None:
        return 0
    levels = range(tensor.ShapeLength(), min(sparsity.DimMetadataLength(), 2 * HIGHEST_RANK))
    return max(math.prod(sparsity.DimMetadata(level).DenseSize() for level in levels), 1)


def _free_axes(tensor: tflite.Tensor) -> tuple[int, ...]:
    if tensor.ShapeSignatureLength() != tensor.ShapeLength():
        return ()
    return tuple(axis for axis in range(tensor.ShapeLength()) if tensor.ShapeSignature(axis) == -1)


def _read_values(
    tensor: tflite.Tensor, name: str, dtype: str, shape: tuple[int, ...], stored: np.ndarray
) -> np.ndarray | Deferred | None:
    if tensor.Sparsity() is not None:
        return densify(name, stored, dtype, shape, tensor.Sparsity())
    if not len(stored):
        return None
    if bits_of(dtype) >= 8 or not _read_blocks(tensor):
        return decode(name, stored, dtype, shape)
    require_size(name, stored, dtype, shape)
    return Deferred(shape, DTYPES[dtype], functools.partial(decode, name, stored, dtype, shape))


def _unsupported_feature(tensor: tflite.Tensor, dtype: str) -> str | None:
    if dtype not in DTYPES and dtype != "resource":
        return f"{dtype} tensors"
    if tensor._tab.GetSlot(_EXTERNAL_BUFFER_SLOT, 0, flatbuffers.number_types.Uint32Flags):
        return "constants that lie in another file"
    quantization = tensor.Quantization()
    has_details = quantization is not None and quantization.DetailsType()
    return "tensors with a custom or multi-axis quantization" if has_details and not _read_blocks(tensor) else None


def _read_blocks(tensor: tflite.Tensor) -> Blocks | None:
    """Return a blockwise quantization, if it has no zero points, and its blocks run along the last axis."""
    quantization = tensor.Quantization()
    table = quantization.Details() if quantization is not None and quantization.DetailsType() == _BLOCKWISE else None
    if table is None or table.Offset(_BLOCK_SHAPE_SLOT):
        return None
    slots = _SCALES_SLOT, _ZERO_POINTS_SLOT, _BLOCK_SIZE_SLOT
    scales, zero_points, size = (table.GetSlot(slot, 0, flatbuffers.number_types.Int32Flags) for slot in slots)
    return Blocks(scales, size) if zero_points < 0 else None


def _buffer(model: tflite.Model, index: int, content: bytes) -> np.ndarray:
    if index == 0:
        return np.zeros(0, np.uint8)
    if index >= model.BuffersLength():
        raise ModelError(f"a tensor names buffer {index}, but the file has {model.BuffersLength()}")
    buffer = model.Buffers(index)
    if buffer.Offset() > 1:  # Large models keep their weights behind the flatbuffer.
        return np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return buffer.DataAsNumpy() if buffer.DataLength() else np.zeros(0, np.uint8)


def _read_quantization(quantization: tflite.QuantizationParameters | None) -> tuple[np.ndarray, np.ndarray, int]:
    if quantization is None or quantization.ScaleLength() == 0:
        return np.zeros(0, np.float32), np.zeros(0, np.int64), 0
    zero_points = quantization.ZeroPointAsNumpy() if quantization.ZeroPointLength() else np.zeros(1, np.int64)
    return quantization.ScaleAsNumpy(), zero_points, quantization.QuantizedDimension()


def _read_layer(operator: tflite.Operator, names: list[str], content: bytes) -> TfliteLayer:
    if operator.OpcodeIndex() >= len(names):
        raise ModelError(f"an operator names code {operator.OpcodeIndex()}, but the file has {len(names)}")
    inputs = _entries("inputs of an operator", operator.InputsLength(), operator.Inputs)
    outputs = _entries("outputs of an operator", operator.OutputsLength(), operator.Outputs)
    present = tuple(None if index == -1 else index for index in inputs)
    intermediates = _entries("tensors inside an operator", operator.IntermediatesLength(), operator.Intermediates)
    name = names[operator.OpcodeIndex()]
    options = read_options(operator, name, content)
    return TfliteLayer(name, present, tuple(outputs), options, tuple(intermediates))


def compiled_for_accelerator(graph: Subgraph) -> str | None:
    """Return why no runtime on a CPU can run a graph, if an accelerator's compiler made it."""
    for layer in graph.layers:
        if compiler := _ACCELERATOR_OPERATORS.get(layer.operator):
            return (
                f"the model was compiled by {compiler}, and its layers are an opaque {layer.operator}: "
                "bring the uncompiled .tflite file from which it was made"
            )
    return None


def _check_indices(graph: Subgraph) -> None:
    named = [*graph.inputs, *graph.outputs, *(tensor.blocks.scales for tensor in graph.tensors if tensor.blocks)]
    named += [
        index
        for layer in graph.layers
        for index in (*layer.inputs, *layer.outputs, *layer.intermediates)
        if index is not None
    ]
    for index in named:
        if not 0 <= index < len(graph.tensors):
            raise ModelError(f"the graph names tensor {index}, but it has {len(graph.tensors)}")


def _check_order(graph: Subgraph) -> None:
    """Require that every tensor is written once, and before it is read."""

    def describe(index: int) -> str:
        return f"tensor {index} ({graph.tensors[index].name!r})"

    given = {
        index
        for index, tensor in enumerate(graph.tensors)
        if tensor.stored is not None or tensor.unsupported or tensor.is_variable
    }
    written: set[int] = set()
    ends = [("the input list", (), graph.inputs), ("the output list", graph.outputs, ())]
    steps = [
        (f"operator {at} ({layer.operator})", layer.inputs, layer.outputs) for at, layer in enumerate(graph.layers)
    ]
    for user, reads, writes in [ends[0], *steps, ends[1]]:
        for index in reads:
            if index is not None and index not in given and index not in written:
                problem = f"{user} reads {describe(index)} before anything writes it"
                if 0 not in graph.tensors[index].shape:  # An empty constant has no buffer.
                    raise ModelError(f"{problem}: the graph is cyclic or out of order")
        for index in writes:
            tensor = describe(index)
            if index in written or graph.tensors[index].stored is not None:
                raise ModelError(f"{user} writes {tensor}, which has a value already")
            written.add(index)
