"""Merges the files of one model at several sizes into one that takes any size."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from jacl.formats.tflite.runtimes import runtime_of
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer.buffers import Buffer
from jacl.formats.tflite.writer.contents import FileGraph, FileOperator
from jacl.formats.tflite.writer.free_axes.constants import Varying, compute
from jacl.formats.tflite.writer.free_axes.run_time import RunTimeValues
from jacl.formats.tflite.writer.free_axes.sizes import Size, Sizes
from jacl.formats.tflite.writer.scope import File
from jacl.graph.source import Network, Tensor

_FEWEST_SIZES = 3
# The operators with a shape for an input that round, so that it matters which kernels run them.
_ROUND_AND_TAKE_A_SHAPE = ("RESIZE_BILINEAR", "TRANSPOSE_CONV")

# It fills an empty file with a network.
Write = Callable[[Network, File], File]


def with_free_axes(network: Network, write: Write) -> File:
    """Return the file of a network whose inputs have free axes. Otherwise raise `Unsupported`."""
    sizes, padded = Sizes(network), set[str]()

    def written(sized: Network) -> File:
        return write(sized, File(network.profile, has_free_axes=True, explicitly_padded=padded))

    files = _at_each_size(sizes, written)
    if len({_structure(file) for file in files.values()}) > 1 and padded:  # Later sizes may have added to `padded`.
        files = _at_each_size(sizes, written)
    alike, has_limit = _alike(files), False
    # A long size shows where a rule ends, as for a sliding window. Its operators may differ, since less is folded.
    if longest := sizes.longest(max(files, key=min)):
        file = written(longest[0])
        if _structure(file) == _structure(alike[0]):
            alike, has_limit = [*alike, file], longest[1]
    merged = dataclasses.replace(alike[0], graphs=[])
    for graphs in zip(*(file.graphs for file in alike), strict=True):
        merged.graphs.append(_Merger(merged, graphs, has_limit).run())
    return merged


def _at_each_size(sizes: Sizes, written: Callable[[Network], File]) -> dict[Size, File]:
    """Return the files, which share one copy of their equal constants."""
    files: dict[Size, File] = {}
    known: dict[Hashable, np.ndarray] = {}
    for size, network in sizes.samples():
        files[size] = written(network)
        for graph in files[size].graphs:
            for index, tensor in enumerate(graph.tensors):
                if tensor.data is not None:
                    first = known.setdefault((graph.name, index, tensor.shape, tensor.dtype), tensor.data)
                    if first is not tensor.data and Buffer(first).equals(Buffer(tensor.data)):
                        graph.tensors[index] = dataclasses.replace(tensor, stored=first)
    return files


def _alike(files: dict[Size, File]) -> list[File]:
    """Return the files that have the operators of the largest. Only smaller ones may differ, as axes shrink to 1."""
    structures = {size: _structure(file) for size, file in files.items()}
    general = structures[max(files, key=min)]
    alike = [size for size in files if structures[size] == general]
    if any(min(size) >= min(map(min, alike)) for size in files if size not in alike):
        raise Unsupported("its operators, their options or their quantizations depend on the free lengths")
    if len(alike) < _FEWEST_SIZES:
        raise Unsupported("too few of the lengths that were tried suit it, or give the same operators")
    return [files[size] for size in alike]


def _structure(file: File) -> Hashable:
    """Return all of a file but the lengths of its tensors and the values of its constants."""

    def of_tensor(tensor: Tensor) -> Hashable:
        quantization = tensor.scales.tobytes(), tensor.zero_points.tobytes()
        return len(tensor.shape), tensor.dtype, tensor.data is None, quantization

    return tuple((repr(graph.operators), *map(of_tensor, graph.tensors)) for graph in file.graphs)


class _Merger:
    """Merges one of a file's subgraphs. The result has the lengths of the first."""

    def __init__(self, file: File, graphs: Sequence[FileGraph], has_limit: bool) -> None:
        self._file, self._graphs, self._has_limit = file, graphs, has_limit
        self._shapes = [
            np.array([tensor.shape for tensor in tensors], np.int64)
            for tensors in zip(*(graph.tensors for graph in graphs), strict=True)
        ]
        tensors = [
            dataclasses.replace(tensor, free_axes=tuple(np.flatnonzero(np.ptp(shapes, axis=0)).tolist()))
            for tensor, shapes in zip(graphs[0].tensors, self._shapes, strict=True)
        ]
        self._merged = dataclasses.replace(graphs[0], tensors=tensors, operators=[])
        self._run_time = RunTimeValues(self._merged)

    def run(self) -> FileGraph:
        if any(tensor.is_variable and tensor.free_axes for tensor in self._merged.tensors):
            raise Unsupported("its state depends on the free lengths")
        self._offer(self._merged.inputs)
        for operator in self._graphs[0].operators:
            for index in operator.inputs:
                if index is not None and (constant := self._varying(index)):
                    self._replace(constant, operator)
            self._merged.operators.append(operator)
            self._offer(operator.outputs)
        return self._merged

    def _offer(self, indices: Sequence[int]) -> None:
        for index in indices:
            self._run_time.offer(index, self._shapes[index])

    def _varying(self, index: int) -> Varying | None:
        first = self._graphs[0].tensors[index].data
        if first is None or self._merged.tensors[index].data is not first:
            return None
        values = [np.asarray(graph.tensors[index].data) for graph in self._graphs]
        if all(other is first or np.array_equal(other, first, equal_nan=True) for other in values):
            return None
        return Varying(index, values, self._has_limit)

    def _replace(self, constant: Varying, reader: FileOperator) -> None:
        tensors, runtime = self._merged.tensors, runtime_of(self._file.profile)
        if reader.name == "RESHAPE" and constant.index == reader.inputs[1]:
            is_free = np.ptp(constant.values, axis=0) > 0
            if is_free.sum() == 1:  # The kernel infers one length.
                data = np.where(is_free, -1, constant.values[0]).astype(np.int32)
                tensors[constant.index] = dataclasses.replace(tensors[constant.index], stored=data)
                return
        place, kernels = repr(tensors[reader.outputs[0]].name), runtime.for_layer(self._merged.layer(reader))
        try:
            compute(self._run_time, constant)
        except Unsupported as error:
            raise Unsupported(f"{error} ({place})") from None
        layer = self._merged.layer(reader)
        if reader.name in _ROUND_AND_TAKE_A_SHAPE and layer.x.is_quantized and runtime.for_layer(layer) != kernels:
            self._file.departures[f"{reader.name}: the delegate declines it, as its shape is computed"].append(place)
