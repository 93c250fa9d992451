"""Operators that follow the order along an axis: running sums, rankings and reversals."""

import numpy as np

from jacl.formats.tflite import value_checks
from jacl.formats.tflite.translation import FLOAT, NUMBERS, Translation, Unsupported, translates
from jacl.formats.tflite.translators.movement import scalar
from jacl.formats.tflite.translators.scatters import as_int32, positions
from jacl.graph.ir import Value
from jacl.ops.detection.suppression import non_max_suppression
from jacl.ops.elementwise.binary import subtract
from jacl.ops.elementwise.logic import less, select
from jacl.ops.movement.indexing import gather
from jacl.ops.movement.shape import transpose
from jacl.ops.quantization.cast import cast
from jacl.ops.reduction.ordered import cumsum, top_k


@translates("CUMSUM", (*FLOAT, "int32", "int64"))
def _cumsum(node: Translation) -> Value:
    fields = {"exclusive": node.option("Exclusive", False), "reverse": node.option("Reverse", False)}
    return node.call(cumsum, node.input(0), axis=node.integers(1, ()), **fields)


@translates("TOPK_V2", (*NUMBERS, "int64"))
def _top_k(node: Translation) -> tuple[Value, Value]:
    values, indices = node.call_many(top_k, node.input(0), k=node.integers(1, ()))
    dtype = node.result(1).dtype
    return values, indices if dtype == indices.spec.dtype else node.call(cast, indices, dtype=dtype, overflow="wrap")


@translates("REVERSE_SEQUENCE", (*FLOAT, "uint8", "int16", "int32", "int64"))
def _reverse_sequence(node: Translation) -> Value:
    """Step `i` of a sequence comes from step `length - 1 - i`. Steps beyond its length stay."""
    x, batch, time = node.spec(0), node.option("BatchDim", 0), node.option("SeqDim", 0)
    if batch == time or not (0 <= batch < x.ndim and 0 <= time < x.ndim):
        raise Unsupported(f"its axes are {batch} and {time}, but its input is {x}")
    given = value_checks.input_within(node, 1, f"a length passes the {x.shape[time]} steps", high=x.shape[time])
    steps, lengths = positions(node, x.shape[time]), node.reshaped(as_int32(node, given), (x.shape[batch], 1))
    last = node.call(subtract, lengths, node.builder.constant(np.array(1, np.int32)))
    sources = node.call(select, node.call(less, steps, lengths), node.call(subtract, last, steps), steps)
    order = [batch, time, *(axis for axis in range(x.ndim) if axis not in (batch, time))]
    taken = node.call(gather, node.call(transpose, node.input(0), axes=order), sources, axis=1, batch_dims=1)
    return node.call(transpose, taken, axes=np.argsort(order))


def _suppress(node: Translation, sigma: float) -> tuple[Value, ...]:
    fields = {"max_boxes": node.integers(2, ()), "iou_threshold": scalar(node, 3), "score_threshold": scalar(node, 4)}
    return node.call_many(non_max_suppression, node.input(0), node.input(1), sigma=sigma, **fields)


@translates("NON_MAX_SUPPRESSION_V4", FLOAT)
def _hard_suppression(node: Translation) -> tuple[Value, ...]:
    indices, _, count = _suppress(node, sigma=0)
    return indices, count


@translates("NON_MAX_SUPPRESSION_V5", FLOAT)
def _soft_suppression(node: Translation) -> tuple[Value, ...]:
    return _suppress(node, sigma=scalar(node, 5))
