"""What a file will hold: graphs of tensors and operators, before they are serialized."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jacl.core import dtypes
from jacl.core.spec import Spec, spec_of
from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer
from jacl.graph.in_memory import describe_tensor
from jacl.graph.source import Tensor


class FileOperator(NamedTuple):
    """An operator as the file lists it. Tensors are given by index, and an omitted input is None.

    Attributes:
        table: The name of its options' table, without "Options". It is None for a custom operator's.
        intermediates: Tensors without values, which hold the scales inside an integer LSTM.
    """

    name: str
    inputs: Sequence[int | None]
    outputs: Sequence[int]
    table: str | None = None
    options: Mapping[str, Any] = {}
    intermediates: Sequence[int] = ()


@dataclasses.dataclass
class FileGraph:
    """One of a file's subgraphs. The first is the model, and the others are loop bodies, branches and the like."""

    name: str
    tensors: list[Tensor] = dataclasses.field(default_factory=list)
    operators: list[FileOperator] = dataclasses.field(default_factory=list)
    inputs: Sequence[int] = ()
    outputs: Sequence[int] = ()

    def declare(self, name: str, spec: Spec, data: np.ndarray | None = None, **fields: Any) -> int:
        """Add a tensor, and return its index. `fields` are those of `Tensor` that a spec does not give."""
        if spec.dtype == dtypes.INT4 and spec.quantization is None and "blocks" not in fields:
            spec = spec._replace(dtype=dtypes.INT8)  # Only the kernels of quantized weights read packed values.
        self.tensors.append(dataclasses.replace(describe_tensor(name, spec, data), **fields))
        return len(self.tensors) - 1

    def integers(self, name: str, values: object) -> int:
        """Add a constant of int32."""
        data = np.array(values, np.int32)
        return self.declare(name, spec_of(name, data), data)

    def layer(self, operator: FileOperator) -> DeclaredLayer:
        """Return an operator with its tensors in place of their indices."""
        inputs = tuple(None if index is None else self.tensors[index] for index in operator.inputs)
        outputs = tuple(self.tensors[index] for index in operator.outputs)
        block_scales = next((self.tensors[x.blocks.scales].data for x in inputs if x and x.blocks), None)
        return DeclaredLayer(operator.name, inputs, outputs, operator.options, block_scales=block_scales)

    def distinct_names(self) -> list[str]:
        """Return a name for each tensor that no other has. A repeated one gains a count."""
        names, taken, counts = [], {tensor.name for tensor in self.tensors}, collections.Counter[str]()
        for tensor in self.tensors:
            name = tensor.name
            while counts[tensor.name] and name in taken:
                name = f"{tensor.name}_{counts[tensor.name]}"
                counts[tensor.name] += name in taken
            counts[tensor.name] += 1
            taken.add(name)
            names.append(name)
        return names
