"""Operators that take rows from a table."""

import math

import numpy as np
import tflite

from jacl.core import dtypes
from jacl.formats.tflite import value_checks
from jacl.formats.tflite.translation import FLOAT, NUMBERS, Translation, Unsupported, translates
from jacl.formats.tflite.translators.blockwise import blockwise_rows
from jacl.formats.tflite.translators.scatters import filled
from jacl.graph.ir import Value
from jacl.ops.elementwise.binary import divide, multiply
from jacl.ops.elementwise.logic import equal, select
from jacl.ops.elementwise.unary import sqrt
from jacl.ops.movement.indexing import gather, strided_slice
from jacl.ops.movement.updating import scatter_nd
from jacl.ops.quantization.cast import cast
from jacl.ops.reduction.reduce import argmax, reduce_max


@translates("EMBEDDING_LOOKUP", (*NUMBERS, "dynamic"))
def _embedding_lookup(node: Translation) -> Value:
    """A quantized table stays so. For a float result, only the rows that are taken are dequantized."""
    ids = _row_ids(node, table=1)
    if node.tensor(1).blocks:
        rows = blockwise_rows(node, ids)
    elif node.spec(1).dtype == node.output.dtype:
        rows = node.call(gather, node.stored(1), ids)
    else:
        rows = _dequantized_rows(node, ids, _as_litert_reads(node))
    return rows if rows.spec.dtype == node.output.dtype else node.call(cast, rows, dtype=node.output.dtype)


def _row_ids(node: Translation, table: int) -> Value:
    """Return input 0, whose values name rows of the input at position `table`."""
    return value_checks.indices(node, 0, math.prod(node.workspace.shape_of(node.index(table))[:1]))


def _as_litert_reads(node: Translation) -> Value:
    """Return the table. LiteRT starts each row on a whole byte, so it reads one that starts within a byte too early."""
    table, per_byte = node.input(1), {"int4": 2, "int2": 4}.get(node.tensor(1).dtype, 1)
    length = math.prod(table.spec.shape[1:])
    if length % per_byte == 0 or 0 in table.spec.shape:
        return table
    values = node.constant(1).ravel()
    starts = np.arange(0, values.size, length) // per_byte * per_byte
    rows = np.lib.stride_tricks.sliding_window_view(values, length)[starts]
    return node.builder.constant(table.spec.wrap(rows.reshape(table.spec.shape)))


def _dequantized_rows(node: Translation, ids: Value, table: Value) -> Value:
    quantization = table.spec.quantization
    if quantization is None or table.spec.dtype not in dtypes.BYTES or not dtypes.is_float(node.output.dtype):
        raise Unsupported(f"its table is {table.spec}, but its result is {node.output.dtype}")
    if quantization.axis not in (None, -table.spec.ndim) or np.any(quantization.zero_point):
        raise Unsupported(
            f"its table is {table.spec}, but it must have zero point 0, and one scale or one for each row"
        )
    scales = np.float32(quantization.scale).reshape(-1, *[1] * (table.spec.ndim - 1))
    row_scales = node.builder.constant(scales)
    if quantization.axis is not None:
        row_scales = node.call(gather, row_scales, ids)
    rows = node.call(gather, table.with_quantization(None), ids)
    if rows.spec.dtype == dtypes.UINT8:  # Early converters declared signed values as uint8.
        rows = node.call(cast, rows, dtype=np.int8, overflow="wrap")
    return node.call(multiply, node.call(cast, rows, dtype=np.float32), row_scales)


@translates("HASHTABLE_LOOKUP", (*FLOAT, "int32"))
def _hashtable_lookup(node: Translation) -> tuple[Value, Value]:
    """The results are the rows whose keys were found, or zeros, and which keys were."""
    matches = node.call(equal, node.reshaped(node.input(0), (-1, 1)), node.input(1))
    hits = node.call(reduce_max, matches, axis=1)
    rows = node.call(gather, node.input(2).with_quantization(None), node.call(argmax, matches, axis=1))
    is_found = node.reshaped(hits, (-1, *[1] * (rows.spec.ndim - 1)))
    return node.call(select, is_found, rows, filled(node, [], rows.spec.dtype)), node.call(cast, hits, dtype=np.uint8)


@translates("EMBEDDING_LOOKUP_SPARSE", FLOAT)
def _embedding_lookup_sparse(node: Translation) -> Value:
    """Sum the weighted rows of each bag. The ids are a sparse array, whose last axis runs through a bag."""
    (*bags, _), table = node.integers(2) or [0], node.input(4)
    if node.spec(1).shape[1:] != (len(bags) + 1,) or not bags:
        raise Unsupported(f"its indices ({node.spec(1)}) do not suit their dense shape")
    places = node.call(strided_slice, node.input(1), stops=(None, -1))
    last = tuple(length - 1 for length in bags)
    places = value_checks.guarded(node, places, f"an index lies outside the bags, of shape {bags}", 0, last)
    weights = node.reshaped(node.input(3), (-1, *[1] * (table.spec.ndim - 1)))

    def summed(terms: Value) -> Value:
        zeros = filled(node, [*bags, *terms.spec.shape[1:]], terms.spec.dtype)
        return node.call(scatter_nd, zeros, places, terms, kind="sum")

    totals = summed(node.call(multiply, node.call(gather, table, _row_ids(node, table=4)), weights))
    combiner = node.option("Combiner", tflite.CombinerType.SUM)
    if combiner == tflite.CombinerType.SUM:
        return totals
    is_mean = combiner == tflite.CombinerType.MEAN
    divisors = summed(weights) if is_mean else node.call(sqrt, summed(node.call(multiply, weights, weights)))
    is_empty = node.call(equal, divisors, filled(node, [], divisors.spec.dtype))
    return node.call(select, is_empty, totals, node.call(divide, totals, divisors))
