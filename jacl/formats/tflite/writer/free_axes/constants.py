"""Computes at run time a constant that depends on the free lengths. Each function knows one kind of constant."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jacl.core import dtypes
from jacl.core.spec import Spec
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer.contents import FileOperator
from jacl.formats.tflite.writer.free_axes.run_time import RunTimeValues

_MOST_PARAMETERS = 64


@dataclasses.dataclass(frozen=True)
class Varying:
    """A tensor's values at each size. If `has_limit`, the model takes no longer lengths than the last."""

    index: int
    values: Sequence[np.ndarray]
    has_limit: bool

    @property
    def shapes(self) -> np.ndarray:
        return np.array([array.shape for array in self.values], np.int64)

    @property
    def free_axes(self) -> list[int]:
        return np.flatnonzero(np.ptp(self.shapes, axis=0)).tolist()


def compute(run_time: RunTimeValues, constant: Varying) -> None:
    """Add the operators that write a tensor, which then is no constant any more."""
    kinds = (_broadcast, _ramp, _triangle, _prefix) if constant.free_axes else (_parameters,)
    operator = next((found for kind in kinds if (found := kind(run_time, constant))), None)
    if operator is None:
        raise Unsupported("a constant depends on the free lengths, and is no range, causal mask or start of a table")
    tensors = run_time.graph.tensors
    tensors[constant.index] = dataclasses.replace(tensors[constant.index], stored=None)
    run_time.graph.operators.append(operator)


def _like(run_time: RunTimeValues, constant: Varying, values: np.ndarray) -> int:
    """Add a true constant with the dtype and the quantization of a varying one."""
    tensors = run_time.graph.tensors
    tensors.append(dataclasses.replace(tensors[constant.index], shape=values.shape, stored=values, free_axes=()))
    return len(tensors) - 1


def _as_result(run_time: RunTimeValues, constant: Varying, tensor: int) -> FileOperator:
    return FileOperator("RESHAPE", [tensor, run_time.vector(constant.shapes)], [constant.index])


def _parameters(run_time: RunTimeValues, constant: Varying) -> FileOperator | None:
    """A shape, the ends of a slice, or a factor such as the reciprocal of a count."""
    values = np.stack(constant.values)
    if values.dtype == dtypes.INT32 and values[0].size <= _MOST_PARAMETERS:
        return _as_result(run_time, constant, run_time.vector(values.reshape(len(values), -1)))
    if values.dtype == dtypes.FLOAT32 and values[0].size == 1:
        return _as_result(run_time, constant, run_time.real(values.ravel()))
    return None


def _broadcast(run_time: RunTimeValues, constant: Varying) -> FileOperator | None:
    first = constant.values[0]
    core = first[tuple(slice(1 if axis in constant.free_axes else None) for axis in range(first.ndim))]
    if not all((values == core).all() for values in constant.values):
        return None
    inputs = [_like(run_time, constant, core), run_time.vector(constant.shapes)]
    return FileOperator("BROADCAST_TO", inputs, [constant.index])


def _ramp(run_time: RunTimeValues, constant: Varying) -> FileOperator | None:
    """Positions, which rise by equal steps."""
    first, lengths = constant.values[0].ravel(), constant.shapes[:, constant.free_axes[0]]
    if first.dtype not in (dtypes.INT32, dtypes.FLOAT32) or first.size != lengths[0] or first.size < 2:
        return None
    start, step = first[0], first[1] - first[0]
    if not all(np.array_equal(x.ravel(), start + step * np.arange(x.size, dtype=x.dtype)) for x in constant.values):
        return None
    ramp, spec = run_time.positions(lengths, 0), Spec(first.shape, first.dtype)
    ramp = ramp if first.dtype == dtypes.INT32 else run_time.step("CAST", [ramp], spec)
    ramp = run_time.step("MUL", [ramp, run_time.constant(step, first.dtype)], spec, "Mul")
    ramp = run_time.step("ADD", [ramp, run_time.constant(start, first.dtype)], spec, "Add")
    return _as_result(run_time, constant, ramp)


def _triangle(run_time: RunTimeValues, constant: Varying) -> FileOperator | None:
    """A causal mask: one value below the diagonal, another above it, and either on it."""
    first = constant.values[0]
    if constant.free_axes != [first.ndim - 2, first.ndim - 1] or min(first.shape[-2:]) < 2:
        return None
    below, above = first[..., 1:2, :1], first[..., :1, 1:2]
    for name, diagonal in (("GREATER_EQUAL", 0), ("GREATER", -1)):
        masks = (np.tri(x.shape[-2], x.shape[-1], diagonal, bool) for x in constant.values)
        if all((np.where(mask, below, above) == x).all() for mask, x in zip(masks, constant.values, strict=True)):
            rows, columns = (run_time.positions(constant.shapes[:, axis], -1 - axis) for axis in (-2, -1))
            is_below = run_time.step(name, [rows, columns], Spec(first.shape[-2:], dtypes.BOOL))
            choices = [_like(run_time, constant, values) for values in (below, above)]
            return FileOperator("SELECT_V2", [is_below, *choices], [constant.index])
    return None


def _prefix(run_time: RunTimeValues, constant: Varying) -> FileOperator | None:
    """The first rows of a table, such as position embeddings."""
    table = constant.values[-1]
    if not constant.has_limit or not all(np.array_equal(table[tuple(map(slice, x.shape))], x) for x in constant.values):
        return None
    inputs = [_like(run_time, constant, table), run_time.constant([0] * table.ndim), run_time.vector(constant.shapes)]
    return FileOperator("SLICE", inputs, [constant.index])
