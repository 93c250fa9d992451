"""Computes in int64 the layers that may pass int32, which holds a file's int64 tensors while x64 is off."""

import contextlib
from collections.abc import Iterator, Mapping

import jax
import numpy as np

from jacl.formats.tflite.file import TfliteLayer
from jacl.formats.tflite.integer_ranges import INT32
from jacl.formats.tflite.translation import Translation, Workspace
from jacl.formats.tflite.value_checks import guarded
from jacl.graph.ir import Value
from jacl.ops.quantization.cast import CastConfig, cast

_TOO_WIDE = "its int64 result passes int32, which holds it while x64 is off: load and run the model with x64 on"
# These pass values to a subgraph or to a variable, read their bits, or fill places with the limits of their dtype.
_NARROW_OPERATORS = (
    *("WHILE", "IF", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE", "ASSIGN_VARIABLE"),
    *("BITCAST", "UNSORTED_SEGMENT_MIN", "UNSORTED_SEGMENT_MAX"),
)


class WideIntegers:
    """The whole values of a subgraph's tensors that may pass int32. Reading such a tensor itself raises if one does."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._wide: dict[int, Value] = {}

    def is_needed(self, layer: TfliteLayer) -> bool:
        """Tell whether a layer must be translated under `widened`."""
        if jax.enable_x64.value or layer.operator in _NARROW_OPERATORS:
            return False
        return any(index in self._wide for index in layer.inputs) or any(map(self._may_pass_int32, layer.outputs))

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

    def keep(self, node: Translation, results: Mapping[int, Value]) -> dict[int, Value]:
        """Remember the results that may pass int32, and return all results as their tensors hold them."""
        held = {
            index: self._cast(value, np.int32) if self._is_int64(index) else value for index, value in results.items()
        }
        for index in filter(self._may_pass_int32, results):
            self._wide[index] = results[index]
            held[index] = guarded(node, held[index], _TOO_WIDE, *INT32, tested=results[index])
        return held

    def _is_int64(self, index: int) -> bool:
        return self._workspace.graph.tensors[index].dtype == "int64"

    def _may_pass_int32(self, index: int) -> bool:
        return self._is_int64(index) and not self._workspace.ranges[index].is_within(INT32)

    def _cast(self, value: Value, dtype: type[np.integer]) -> Value:
        return self._workspace.builder.call(cast, value, config=CastConfig(dtype=dtype, overflow="wrap"))
