"""A layer as a model file declares it: the facts by which a runtime takes, declines or refuses a layer."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jacl.core.errors import invalid
from jacl.graph.source import Tensor

_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"}
_DATA_POSITIONS = {"TRANSPOSE_CONV": 2, "SPLIT": 1, "SELECT": 1, "SELECT_V2": 1, "FILL": 1, "EMBEDDING_LOOKUP": 1}


@dataclasses.dataclass(frozen=True)
class DeclaredLayer:
    """A layer that has a result, with its tensors in place of their indices. An omitted input is None.

    Attributes:
        stored_forms: By an input's position, the constant from which DENSIFY or DEQUANTIZE makes it, if there is one.
        block_scales: The scales of blockwise weights.
    """

    operator: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any]
    stored_forms: Mapping[int, Tensor] = dataclasses.field(default_factory=dict)
    block_scales: np.ndarray | None = None

    def input(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def operand(self, position: int) -> Tensor:
        """Return an input that the layer must have."""
        tensor = self.input(position)
        if tensor is None:
            raise invalid(f"input {position}", "missing", "the layer needs it")
        return tensor

    @property
    def given(self) -> list[Tensor]:
        """The inputs that are not omitted."""
        return [tensor for tensor in self.inputs if tensor is not None]

    @property
    def x(self) -> Tensor:
        """The input whose type selects the kernel."""
        return self.input(_DATA_POSITIONS.get(self.operator, 0)) or self.output

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def weights(self) -> Tensor | None:
        """The weights of a convolution, a fully connected layer or a matrix product."""
        return self.input(1) if self.operator in _WEIGHTED else None

    @property
    def bias(self) -> Tensor | None:
        return self.input(self.bias_position) if self.operator in _WEIGHTED else None

    @property
    def bias_position(self) -> int:
        return 3 if self.operator == "TRANSPOSE_CONV" else 2

    @property
    def kind(self) -> str:
        """The dtype of `x`, or "dynamic" for float32 values with quantized weights."""
        weights = self.input(2) if self.operator == "UNIDIRECTIONAL_SEQUENCE_LSTM" else self.weights
        weights = self.input(1) if self.operator == "SVDF" else weights
        return "dynamic" if self.x.dtype == "float32" and weights and "int" in weights.dtype else self.x.dtype
