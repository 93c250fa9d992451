"""Opens a `.tflite` file: one subgraph, with its signature's names, its free axes and the file's metadata."""

import dataclasses

from jacl.formats.tflite.file import Subgraph, TfliteFile
from jacl.formats.tflite.importer import source_of
from jacl.formats.tflite.metadata import archive_of, read_metadata
from jacl.formats.tflite.reader import read_file
from jacl.formats.tflite.signatures import keys_in_order
from jacl.graph.source import Source, Tensor


def read_tflite(content: bytes, signature: str | None = None) -> Source:
    """Read a signature, or else the first subgraph. Constants are views of `content`. Damage raises `ModelError`."""
    file = read_file(content, signature)
    source = dataclasses.replace(source_of(file.graph), tensors=_without_batch_axes(file.graph), content=content)
    return _with_metadata(_with_signatures(source, file, is_chosen=signature is not None), file, content)


def _without_batch_axes(graph: Subgraph) -> tuple[Tensor, ...]:
    """A free leading 1 is the batch, over which a model maps. If only vectors have one, it is their length instead."""
    inputs = [graph.tensors[index] for index in graph.inputs]
    if all(len(tensor.shape) == 1 for tensor in inputs if tensor.shape[:1] == (1,)):
        return graph.tensors
    tensors = list(graph.tensors)
    for index in (*graph.inputs, *graph.outputs):
        if tensors[index].shape[:1] == (1,):
            free_axes = tuple(axis for axis in tensors[index].free_axes if axis)
            tensors[index] = dataclasses.replace(tensors[index], free_axes=free_axes)
    return tuple(tensors)


def _with_signatures(source: Source, file: TfliteFile, is_chosen: bool) -> Source:
    names = {key: (tuple(entry.inputs), tuple(entry.outputs)) for key, entry in file.signatures.items()}
    source = dataclasses.replace(source, signatures=names, signature=file.signature)
    if not is_chosen and names.keys() - {file.signature}:
        runs = "its first subgraph" if file.signature is None else repr(file.signature)
        caution = f"the file has the signatures {', '.join(map(repr, names))}, and {runs} runs"
        source = dataclasses.replace(source, cautions=(f"{caution}: choose one with signature= or --signature",))
    if file.signature is None:
        return source
    entry = file.signatures[file.signature]
    input_keys, output_keys = keys_in_order(entry.inputs, source.inputs), keys_in_order(entry.outputs, source.outputs)
    return dataclasses.replace(source, input_keys=input_keys, output_keys=output_keys)


def _with_metadata(source: Source, file: TfliteFile, content: bytes) -> Source:
    """A runtime never reads the metadata, so damage to it must not stop the model."""
    if not file.metadata:
        return source
    try:
        metadata, stored = read_metadata(file.metadata, content), (file.metadata, archive_of(content))
        return dataclasses.replace(source, metadata=metadata, stored_metadata=stored)
    except Exception as error:  # A damaged flatbuffer or archive raises errors of many kinds.
        caution = f"the file's metadata is damaged, and is ignored: {error}"
        return dataclasses.replace(source, cautions=(*source.cautions, caution))
