"""Gives lengths to the axes that a file leaves free. A graph has static shapes, so each size is translated anew."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import TypeVar

from jacl.graph.source import Network, Source, Tensor
from jacl.profiles import ProfileName

_Source = TypeVar("_Source", bound=Source)

# A file's placeholder is usually 1, which an unpadded convolution cannot take. These are tried next.
_TRIAL_LENGTHS = (64, 256, 840, 16_000, 48_000)
_MOST_TRIAL_ELEMENTS = 2**22


def pinned(source: _Source, shapes: Mapping[int, tuple[int, ...]]) -> _Source:
    """Return the source in which the inputs at some positions have these shapes, and no free axes."""
    changes = {source.inputs[position]: {"shape": shape, "free_axes": ()} for position, shape in shapes.items()}
    return with_tensors(source, changes)


def has_free_axes(source: Source) -> bool:
    return any(source.tensors[index].free_axes for index in source.inputs)


def translate_at_some_size(source: Source, profile: ProfileName) -> Network:
    """Translate a source at the first size that it takes. A second size shows which of its outputs' axes follow."""
    first = source.translate(profile)
    if not has_free_axes(source):
        return first
    networks = [] if first.problems else [first]
    for trial in _trials(source):
        if not (network := trial.translate(profile)).problems:
            networks.append(network)
        if len(networks) == 2:
            return _with_free_outputs(*networks)
    if networks:
        return networks[0]
    advice = "no length that was tried suits its free axes: pin them with input_shapes or --input-shape"
    return dataclasses.replace(first, problems={**first.problems, advice: ["the inputs"]})


def _trials(source: Source) -> Iterator[Source]:
    """Yield the source with one length on all free axes. Last come the inputs' own, which those may have to match."""
    inputs = {index: source.tensors[index] for index in source.inputs}
    own = [length for tensor in inputs.values() for length in tensor.shape if length > 1]
    for length in dict.fromkeys([*_TRIAL_LENGTHS, *own[: len(_TRIAL_LENGTHS)]]):
        shapes = {index: _at_length(tensor, length) for index, tensor in inputs.items() if tensor.free_axes}
        is_new = any(shape != inputs[index].shape for index, shape in shapes.items())
        if is_new and max(map(math.prod, shapes.values())) <= _MOST_TRIAL_ELEMENTS:
            yield with_tensors(source, {index: {"shape": shape} for index, shape in shapes.items()})


def _at_length(tensor: Tensor, length: int) -> tuple[int, ...]:
    return tuple(length if axis in tensor.free_axes else own for axis, own in enumerate(tensor.shape))


def _with_free_outputs(network: Network, other: Network) -> Network:
    changes = {}
    for index, ours, theirs in zip(network.source.outputs, network.graph.outputs, other.graph.outputs, strict=True):
        if ours.spec.ndim != theirs.spec.ndim:  # A SQUEEZE took the placeholder's axes.
            return other
        pairs = enumerate(zip(ours.spec.shape, theirs.spec.shape, strict=True))
        changes[index] = {"free_axes": tuple(axis for axis, (first, second) in pairs if first != second)}
    return dataclasses.replace(network, source=with_tensors(network.source, changes))


def with_tensors(source: _Source, changes: Mapping[int, dict]) -> _Source:
    tensors = list(source.tensors)
    for index, fields in changes.items():
        tensors[index] = dataclasses.replace(tensors[index], **fields)
    return dataclasses.replace(source, tensors=tuple(tensors))
