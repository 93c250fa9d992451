"""Which routines compute the operations that work along axes: reductions, norms, softmax and pools."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax
import numpy as np
from jax.tree_util import Partial

from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.reduction import Product
from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.axes import around, lines_of, runs_of
from jacl.kernels.call import AnyCall
from jacl.kernels.cpu.program.network import Network, Source
from jacl.kernels.cpu.routines import norms, pooling, reduction, softmax
from jacl.kernels.cpu.routines.lines import LineRoutine, Shape
from jacl.kernels.cpu.routines.reducers import Reducer
from jacl.kernels.cpu.routines.routine import STEP_BYTES
from jacl.kernels.cpu.routines.running_sum import RunningSum
from jacl.kernels.cpu.routines.transposing import Transpose
from jacl.kernels.cpu.vectors import Vector

_LONGEST_SHORT_ROW = 8
_FEWEST_TRANSPOSED_ROWS = 16
_FEWEST_TERMS_IN_A_CHUNK = 32


def _divisor(number: int, least: int, most: int) -> int:
    """Return the largest divisor of a number from `least` to `most`, or else the number itself."""
    return next((each for each in range(min(most, number), least - 1, -1) if number % each == 0), number)


def _add_lines(
    network: Network,
    source: Source,
    shape: Shape,
    dtype: np.dtype,
    make: Callable[[Shape], LineRoutine],
    lines: Literal["any", "rows", "columns"] = "any",
) -> Source:
    """Add a routine, between transpositions if it cannot take these `lines`, or if rows would fill few lanes."""
    outer, length, columns = shape
    is_short = 1 < length <= _LONGEST_SHORT_ROW and outer >= _FEWEST_TRANSPOSED_ROWS
    if columns == 1 and (lines == "columns" or (lines == "any" and is_short)):
        rows = _divisor(outer, _FEWEST_TRANSPOSED_ROWS, STEP_BYTES // (4 * length))
        matrices, routine = (outer // rows, rows, length), make((outer // rows, length, rows))
    elif columns > 1 and lines == "rows":
        matrices, routine = shape, make((outer * columns, length, 1))
    else:
        return network.add(make(shape), [source])
    batch, height, width = matrices
    result = network.add(routine, [network.add(Transpose(network.isa, matrices, dtype.itemsize), [source])])
    if routine.reduces:
        return result
    return network.add(Transpose(network.isa, (batch, width, height), routine.result_dtype.itemsize), [result])


def _stored(dtype: np.dtype) -> np.dtype:
    return dtypes.UINT8 if dtype == dtypes.BOOL else dtype


def _add_reduction(
    network: Network, source: Source, x: Any, axes: Sequence[int], reducer: Reducer, rule: Clamped | None
) -> Source:
    """Add a pass for each run of consecutive axes of an array like `x`. The last applies the rule."""
    shape, dtype, passes = list(x.shape), _stored(x.dtype), []
    for run in runs_of(axes, len(shape)):
        passes += _in_chunks(around(shape, run), dtype)
        shape[run.start : run.stop] = [1] * len(run)
    for number, lines in enumerate(passes, 1):
        own = rule if number == len(passes) else None
        make = functools.partial(reduction.Reduce, network.isa, dtype=dtype, reducer=reducer, rule=own)
        source, dtype = _add_lines(network, source, lines, dtype, make), reducer.dtype
        reducer = Reducer("sum", dtype) if reducer.operation == "sum_of_squares" else reducer
    return source


def _in_chunks(lines: Shape, dtype: np.dtype) -> list[Shape]:
    """Reduce long lines in two passes, if their length has a divisor. Threads share the chunks, which fit the cache."""
    outer, length, columns = lines
    most = max(2 * STEP_BYTES // (columns * dtype.itemsize), 2 * _FEWEST_TERMS_IN_A_CHUNK)
    chunk = _divisor(length, max(most // 16, _FEWEST_TERMS_IN_A_CHUNK), most) if length > 4 * most else length
    return (
        [lines] if chunk == length else [(outer * length // chunk, chunk, columns), (outer, length // chunk, columns)]
    )


def reduce(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    problem, (result,), dtype = call.problem, sources, _stored(call.x.dtype)
    if not call.packed:
        count = math.prod(call.x.shape[axis] for axis in problem.axes)
        return _add_reduction(network, result, call.x, problem.axes, *_plain(problem.kind, dtype, count))
    if isinstance(rule := call.packed[0], Product):
        make = functools.partial(reduction.QuantizedProduct, network.isa, dtype=dtype, rule=rule)
        return _add_lines(network, result, lines_of(call), dtype, make, "columns")
    x = call.x
    for axes, stage in rule.passes(tuple(axis % len(x.shape) for axis in problem.axes), dtype):
        result = _add_reduction(network, result, x, axes, Reducer("sum", dtypes.INT32), stage)
        x = jax.ShapeDtypeStruct([1 if axis in axes else length for axis, length in enumerate(x.shape)], stage.dtype)
    return result


def _plain(operation: Any, dtype: np.dtype, count: int) -> tuple[Reducer, Clamped | None]:
    """Return the reducer of values that are not quantized, and the rule after it."""
    if operation in ("min", "max"):
        return Reducer(operation, dtype), None
    wide = dtypes.accumulator(dtype) if dtypes.is_float(dtype) else dtypes.INT64 if operation == "mean" else dtype
    finish = Partial(lambda totals: totals / count if operation == "mean" else totals)
    return Reducer("sum" if operation == "mean" else operation, wide), Clamped(finish, dtype)


def over_lines(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    """Add any operation that is one routine over the lines of its input."""
    problem, isa, dtype = call.problem, network.isa, _stored(call.x.dtype)

    def make(shape: Shape) -> LineRoutine:
        match problem:
            case operations.ArgExtreme():
                return reduction.ArgExtreme(isa, shape, (dtype, call.result.dtype), problem.largest)
            case operations.Softmax():
                return softmax.QuantizedSoftmax(
                    isa, shape, (dtype, call.result.dtype), call.packed[0], problem.zero_point
                )
            case operations.FloatSoftmax():
                return softmax.FloatSoftmax(isa, shape, dtype, problem)
            case operations.Standardize():
                return norms.Standardize(isa, shape, dtype, problem)
            case operations.L2Normalize():
                return norms.L2Normalize(isa, shape, dtype, problem.epsilon, *call.packed)
        return RunningSum(isa, shape, dtype, problem)

    lines: Any = "rows" if isinstance(problem, operations.Softmax) else "any"
    return _add_lines(network, sources[0], lines_of(call), dtype, make, lines)


def pool(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    """Each channel of a channels-first image is an image of its own. A window over the whole image is a reduction."""
    problem, dtype = call.problem, call.x.dtype
    batch, *image, channels = problem.layout.kernel_shape(call.x.shape)
    planes = channels if problem.layout.channels_first else 1
    shape = batch * planes, *image, channels // planes
    if problem.kind == "argmax":
        return network.add(pooling.ArgMaxPool(network.isa, problem, shape, dtype, planes), sources)
    rule = call.packed[0].without_idle_bounds() if call.packed else None
    if problem.window.size != tuple(image) or problem.window.is_padded:
        return network.add(pooling.Pool(network.isa, problem, shape, dtype, rule), sources)

    def finish(rule: Clamped | None, totals: Vector) -> Vector:
        return pooling.pooled(problem, rule, totals, totals.constant(problem.window.taps, np.int32))

    x = jax.ShapeDtypeStruct(shape, dtype)
    axes = range(1, len(shape) - 1)
    reducer = pooling.reducer_of(problem.kind, dtype)
    return _add_reduction(network, sources[0], x, axes, reducer, Clamped(Partial(finish, rule), dtype))


def unpool(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    shape = math.prod(call.x.shape[:-3]), math.prod(call.x.shape[-3:]), math.prod(call.result.shape[-3:])
    return network.add(pooling.Unpool(network.isa, shape, call.x.dtype, call.packed[0]), sources)
