"""A model as its file describes it, in plain Python and NumPy."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Tensor:
    """A tensor of the file. `dtype` is the schema's name in lower case, and `data` is None for activations."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    scales: np.ndarray
    zero_points: np.ndarray
    quantized_axis: int
    data: np.ndarray | None
    unsupported: str | None = None


@dataclasses.dataclass(frozen=True)
class Node:
    """An operator of the file. An omitted input is None. Options have the schema's names, such as "StrideH"."""

    operator: str
    inputs: tuple[int | None, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Graph:
    """Nodes in execution order. Nodes, `inputs` and `outputs` refer to tensors by index."""

    tensors: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
