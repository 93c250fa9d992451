"""Layers whose weights have a scale for each block of values. The translators of those operators come here."""

import numpy as np

from jacl.core import dtypes
from jacl.formats.tflite.runtimes.common import BLOCK_MULTIPLE
from jacl.formats.tflite.translation import Translation, Unsupported
from jacl.graph.ir import Deferred, Value
from jacl.ops.elementwise.binary import multiply
from jacl.ops.linear.blockwise import blockwise_fully_connected
from jacl.ops.movement.indexing import gather
from jacl.ops.quantization.cast import cast


def _weights(node: Translation) -> tuple[Value, np.ndarray]:
    """Return input 1, a matrix of integers, and its scales as `[rows, blocks]`."""
    tensor = node.tensor(1)
    assert tensor.blocks is not None
    w, scales, size = tensor.stored, node.workspace.graph.tensors[tensor.blocks.scales].data, tensor.blocks.size
    if w is None or len(w.shape) != 2 or w.dtype != dtypes.INT8 or scales is None or scales.dtype != dtypes.FLOAT16:
        raise Unsupported("blockwise weights must be a constant signed matrix, with constant float16 scales")
    if size < 1 or w.shape[1] % size or scales.size * size != w.size:
        raise Unsupported(f"{scales.size} blocks of {size} do not fill the rows of its weights of shape {w.shape}")
    value = node.builder.deferred(w) if isinstance(w, Deferred) else node.builder.constant(w)
    return value, scales.reshape(w.shape[0], w.shape[1] // size)


def blockwise_layer(node: Translation) -> Value:
    """Translate a FULLY_CONNECTED. Only LiteRT's default kernels have one, so every profile follows them."""
    w, scales = _weights(node)
    x = node.input(0) if node.option("KeepNumDims", False) else node.reshaped(node.input(0), (-1, w.spec.shape[1]))
    is_delegated = w.spec.shape[1] % (BLOCK_MULTIPLE * max(scales.shape[1], 1)) == 0
    if is_delegated:  # XNNPACK rounds the scales to bfloat16. LiteRT's own kernel takes them as they are.
        scales = scales.astype(dtypes.BFLOAT16)
    arrays = x, w, node.builder.constant(scales), node.optional_input(2)
    return node.call(
        blockwise_fully_connected, *arrays, activation=node.activation, profile="xnnpack" if is_delegated else "litert"
    )


def blockwise_rows(node: Translation, ids: Value) -> Value:
    """Translate an EMBEDDING_LOOKUP into float32. Only the rows that are taken are dequantized."""
    table, all_scales = _weights(node)
    rows, scales = (node.call(gather, each, ids) for each in (table, node.builder.constant(all_scales)))
    shape = scales.spec.shape
    blocks = node.reshaped(node.call(cast, rows, dtype=np.float32), (*shape, rows.spec.shape[-1] // max(shape[-1], 1)))
    factors = node.reshaped(node.call(cast, scales, dtype=np.float32), (*shape, 1))
    return node.reshaped(node.call(multiply, blocks, factors), rows.spec.shape)
