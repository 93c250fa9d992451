"""Computes in int64 the layers that may pass int32, which holds a file's int64 tensors while x64 is off."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping

import jax
import numpy as np

from jacl.formats.tflite.file import TfliteLayer
from jacl.formats.tflite.int64_bounds import Int64Bounds
from jacl.formats.tflite.translation import Translation, Workspace
from jacl.graph.ir import Value
from jacl.ops.quantization.cast import CastConfig, cast

NARROWED = "its int64 result may pass int32, which holds it while x64 is off: load the model with x64 on"
# The operators that take and give whole int64 values. Any other reads the low 32 bits.
_WIDE_OPERATORS = frozenset(
    """ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD ADD_N POW SQUARE SQUARED_DIFFERENCE NEG ABS MINIMUM MAXIMUM CAST SELECT
    SELECT_V2 EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL SUM MEAN CUMSUM REDUCE_PROD REDUCE_MAX REDUCE_MIN
    RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE CONCATENATION PACK UNPACK SPLIT SPLIT_V TILE BROADCAST_TO""".split()  # noqa: SIM905
)


class WideIntegers:
    """The whole values of a subgraph's tensors that may pass int32. The tensors themselves keep their low 32 bits."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._bounds = workspace, Int64Bounds(workspace.graph)
        self._wide: dict[int, Value] = {}
        self._writers: dict[int, tuple[int, str]] = {}
        # The position and operator of each layer whose result is used without its high bits.
        self.narrowed: list[tuple[int, str]] = []

    def is_needed(self, position: int, layer: TfliteLayer) -> bool:
        """Tell whether a layer must be translated under `widened`. Give the layers in order."""
        if jax.enable_x64.value:
            return False
        may_overflow = self._bounds.may_overflow(layer)
        inputs = [index for index in layer.inputs if index is not None]
        if not may_overflow and not any(index in self._wide for index in inputs):
            return False
        if layer.operator in _WIDE_OPERATORS:
            self._writers.update(dict.fromkeys(layer.outputs, (position, layer.operator)))
            return True
        if any(index in self._wide for index in inputs):
            self.read_narrow(inputs)
        else:
            self.narrowed.append((position, layer.operator))
        return False

    def read_narrow(self, indices: Iterable[int]) -> None:
        """Note that only the low bits of some tensors are read."""
        self.narrowed += [self._writers[index] for index in indices if index in self._wide]

    @contextlib.contextmanager
    def widened(self, node: Translation) -> Iterator[None]:
        """Turn x64 on, and give a layer its int64 inputs whole."""
        indices = enumerate(node.layer.inputs)
        narrow = {index: node.input(at) for at, index in indices if index is not None and self._is_int64(index)}
        values = self._workspace.values
        try:
            with jax.enable_x64(True):
                for index, value in narrow.items():
                    values[index] = self._wide.get(index) or self._cast(value, np.int64)
                yield
        finally:
            values.update(narrow)

    def keep(self, results: Mapping[int, Value]) -> dict[int, Value]:
        """Remember the results that may pass int32, and return all results as their tensors hold them."""
        self._wide.update({index: value for index, value in results.items() if self._bounds.passes_int32(index)})
        return {
            index: self._cast(value, np.int32) if self._is_int64(index) else value for index, value in results.items()
        }

    def _is_int64(self, index: int) -> bool:
        return self._workspace.graph.tensors[index].dtype == "int64"

    def _cast(self, value: Value, dtype: type[np.integer]) -> Value:
        return self._workspace.builder.call(cast, value, config=CastConfig(dtype=dtype, overflow="wrap"))
