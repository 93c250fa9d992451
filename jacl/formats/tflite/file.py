"""The contents of a `.tflite` file, in plain Python and NumPy."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from jacl.formats.tflite.signatures import SignatureDef
from jacl.graph.source import Layer, Tensor


@dataclasses.dataclass(frozen=True)
class TfliteLayer(Layer):
    """An operator of the file. Its options have the schema's names, such as "StrideH", and the schema's types.

    A custom operator has its own name, and its own names for its options.
    """

    options: Mapping[str, Any]
    intermediates: tuple[int, ...] = ()


@dataclasses.dataclass(frozen=True)
class Subgraph:
    """Operators in execution order. They refer to tensors by index, as do `inputs` and `outputs`.

    `called` are the subgraphs that its operators run, by their index in the file.
    """

    tensors: tuple[Tensor, ...]
    layers: tuple[TfliteLayer, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    called: Mapping[int, "Subgraph"] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def writers(self) -> dict[int, TfliteLayer]:
        """The operator that writes each tensor."""
        return {index: layer for layer in self.layers for index in layer.outputs}


@dataclasses.dataclass(frozen=True)
class TfliteFile:
    """The subgraph to run, all signatures, the key of that subgraph's, and the bytes of the metadata."""

    graph: Subgraph
    signatures: Mapping[str, SignatureDef]
    signature: str | None
    metadata: bytes | None
