"""Interval analysis of a subgraph's integers. It finds int64 values that may pass int32, and proves indices valid."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jacl.formats.tflite.file import Subgraph, TfliteLayer


class Interval(NamedTuple):
    """The numbers from `low` to `high`. Each is an int, or infinite."""

    low: float
    high: float

    def is_within(self, other: "Interval") -> bool:
        return other.low <= self.low and self.high <= other.high


INT32 = Interval(-(2**31), 2**31 - 1)
_ANY, _ZERO, _FUSED_CLAMPS = Interval(-math.inf, math.inf), Interval(0, 0), Interval(-1, 6)


def _hull(*intervals: Interval) -> Interval:
    return Interval(min(each.low for each in intervals), max(each.high for each in intervals))


def _sum(*terms: Interval) -> Interval:
    return Interval(sum(term.low for term in terms), sum(term.high for term in terms))


def _negated(x: Interval) -> Interval:
    return Interval(-x.high, -x.low)


def _product(*factors: Interval) -> Interval:
    corners = [first * second for first in factors[0] for second in factors[-1]]
    return Interval(min(corners), max(corners)) if all(map(math.isfinite, corners)) else _ANY


def _up_to(x: Interval, by: Interval) -> Interval:
    """Return the values from zero to those of `x`, and their negatives unless `by` is positive."""
    return _hull(x, _ZERO if by.low > 0 else _negated(x))


def _remainder(x: Sequence[Interval]) -> Interval:
    return Interval(0, x[-1].high - 1) if x[-1].low > 0 else _hull(x[-1], _ZERO)


# From the intervals of the inputs and the shape of the first to that of the first result.
_Rule = Callable[[Sequence[Interval], tuple[int, ...]], Interval]
_RULES_BY_GROUP: dict[str, _Rule] = {
    "ADD ADD_N STABLEHLO_ADD": lambda x, shape: _sum(*x),
    "SUB": lambda x, shape: _sum(x[0], _negated(x[-1])),
    "MUL SQUARE STABLEHLO_MULTIPLY": lambda x, shape: _product(*x),
    "NEG": lambda x, shape: _negated(x[0]),
    "ABS": lambda x, shape: Interval(0, max(-x[0].low, x[0].high)),
    "DIV FLOOR_DIV": lambda x, shape: _up_to(x[0], by=x[-1]),
    "FLOOR_MOD": lambda x, shape: _remainder(x),
    "MINIMUM": lambda x, shape: Interval(*map(min, x[0], x[-1])),
    "MAXIMUM": lambda x, shape: Interval(*map(max, x[0], x[-1])),
    "SUM CUMSUM": lambda x, shape: _product(x[0], Interval(0, math.prod(shape))),
    "SHAPE": lambda x, shape: Interval(0, max(shape, default=0)),
    "ARG_MAX ARG_MIN": lambda x, shape: Interval(0, _searched_length(shape, x[-1]) - 1),
    "CAST RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE TILE BROADCAST_TO SLICE STRIDED_SLICE GATHER GATHER_ND UNPACK "
    "REDUCE_MAX REDUCE_MIN MEAN TOPK_V2": lambda x, shape: x[0],
    "CONCATENATION PACK SELECT SELECT_V2 RANGE": lambda x, shape: _hull(*x),
    "POW SQUARED_DIFFERENCE REDUCE_PROD REDUCE_WINDOW SCATTER_ND SEGMENT_SUM UNSORTED_SEGMENT_SUM "
    "UNSORTED_SEGMENT_PROD STABLEHLO_REDUCE_WINDOW STABLEHLO_SCATTER STABLEHLO_SHIFT_LEFT": lambda x, shape: _ANY,
}
_RULES = {operator: rule for group, rule in _RULES_BY_GROUP.items() for operator in group.split()}


def _searched_length(shape: tuple[int, ...], axis: Interval) -> int:
    is_known = axis.low == axis.high and -len(shape) <= axis.low < len(shape)
    return shape[int(axis.low)] if is_known else max(shape, default=1)


class IntegerRanges:
    """The interval in which the stored values of each tensor lie. Record the layers in execution order."""

    def __init__(self, graph: Subgraph) -> None:
        self._tensors, self._holds_int64 = graph.tensors, jax.enable_x64.value
        self._results: dict[int, Interval] = {}

    def __getitem__(self, index: int) -> Interval:
        tensor = self._tensors[index]
        if index not in self._results and tensor.data is not None and tensor.data.dtype.kind in "iu":
            values = tensor.data if tensor.data.size else np.zeros(1, int)
            self._results[index] = Interval(int(values.min()), int(values.max()))
        return self._results.get(index) or self._of_type(tensor.dtype)

    def record(self, layer: TfliteLayer, shape_of: Callable[[int], tuple[int, ...]]) -> None:
        """Work out the intervals of a layer's int32 and int64 results."""
        inputs = [index for index in layer.inputs if index is not None]
        for position, index in enumerate(layer.outputs if inputs else ()):
            tensor = self._tensors[index]
            if tensor.dtype in ("int32", "int64") and not tensor.is_quantized:
                result = self._result(layer, position, inputs, shape_of(inputs[0]))
                wraps = tensor.dtype == "int32" and not result.is_within(INT32)
                self._results[index] = INT32 if wraps else result

    def _result(self, layer: TfliteLayer, position: int, inputs: list[int], shape: tuple[int, ...]) -> Interval:
        if (layer.operator, position) == ("TOPK_V2", 1):
            return Interval(0, (1, *shape)[-1] - 1)
        if layer.operator not in _RULES:  # These make no value wider than their inputs are.
            wide = (self[index] for index in inputs if self._tensors[index].dtype == "int64")
            return INT32 if not self._holds_int64 and all(each.is_within(INT32) for each in wide) else _ANY
        result = _RULES[layer.operator]([self[index] for index in inputs], shape)
        return _hull(result, _FUSED_CLAMPS) if layer.options.get("FusedActivationFunction") else result

    def _of_type(self, dtype: str) -> Interval:
        if dtype == "int64" and not self._holds_int64:
            return INT32
        if dtype in ("int8", "uint8", "int16", "uint16", "int32", "uint32"):
            return Interval(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
        return Interval(0, 1) if dtype == "bool" else _ANY
