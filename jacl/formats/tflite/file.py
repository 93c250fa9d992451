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

    def stored_form(self, index: int | None) -> Tensor | None:
        """Return the constant that a DENSIFY, a DEQUANTIZE or both expand into a tensor, or None if there is none."""
        source = index
        for operator in ("DEQUANTIZE", "DENSIFY"):
            layer = None if source is None else self.writers.get(source)
            source = layer.inputs[0] if layer and layer.operator == operator and layer.inputs else source
        return (
            None if source is None or source == index or self.tensors[source].stored is None else self.tensors[source]
        )


@dataclasses.dataclass(frozen=True)
class TfliteFile:
    """The subgraph to run, all signatures, the key of that subgraph's, and the bytes of the metadata."""

    graph: Subgraph
    signatures: Mapping[str, SignatureDef]
    signature: str | None
    metadata: bytes | None
