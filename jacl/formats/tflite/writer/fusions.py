"""Joins pairs of nodes that are one operator in TFLite, and of which the first has none of its own."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.core.quantization import Quantization, QuantizedArray
from jacl.formats.tflite.runtimes import runtime_of
from jacl.graph.ir import Graph, Node
from jacl.graph.passes.drop_dead_nodes import drop_dead_nodes
from jacl.graph.rewrites.editor import options
from jacl.ops.linear.fourier import fft2d
from jacl.ops.movement.indexing import SliceConfig, gather, strided_slice
from jacl.ops.quantization.cast import cast
from jacl.ops.quantization.conversion import dequantize
from jacl.profiles import ProfileName


def int4_embedding(table: QuantizedArray, ids: jax.Array) -> jax.Array:
    """Return the real values of some rows of a table, which a file stores in 4 bits."""
    return dequantize(gather(table, ids))


def rfft2d(x: jax.Array) -> jax.Array:
    """Return the half of a real array's spectrum that is not redundant."""
    return jnp.fft.rfft2(x)


def fuse(graph: Graph, profile: ProfileName) -> Graph:
    """Replace the second node of each such pair by one of the functions above."""
    producers = {value.id: node for node in graph.nodes for value in node.outputs}

    def fused(node: Node) -> Node:
        first = producers.get(node.operands[0].id) if node.operands else None
        if first is not None and first.operator is gather and not runtime_of(profile).is_for_microcontrollers:
            return _as_embedding(first, node, graph) or node
        return (_as_real_transform(first, node) if first and first.operator is fft2d else None) or node

    nodes = tuple(map(fused, graph.nodes))
    return graph if nodes == graph.nodes else drop_dead_nodes(dataclasses.replace(graph, nodes=nodes, tensors={}))


def fits_int4(values: np.ndarray) -> bool:
    return values.dtype == dtypes.INT4 or bool(values.min(initial=0) >= -8 and values.max(initial=0) <= 7)


def _as_embedding(lookup: Node, conversion: Node, graph: Graph) -> Node | None:
    """A graph may hold a 4-bit table as int8. LiteRT reads one rightly only if each row starts on a whole byte."""
    table, ids = lookup.operands
    if conversion.operator not in (cast, dequantize) or conversion.outputs[0].spec.dtype != dtypes.FLOAT32:
        return None
    quantization = Quantization(1.0) if conversion.operator is cast else conversion.operands[0].spec.quantization
    if quantization is None or quantization.axis is not None or quantization.zero_point:
        return None
    is_table = table.id in graph.constants and table.spec.dtype in (dtypes.INT8, dtypes.INT4) and table.spec.ndim == 2
    takes_rows = options(lookup).axis in (0, -2) and not options(lookup).batch_dims and ids.spec.dtype == dtypes.INT32
    if not is_table or not takes_rows or table.spec.shape[1] % 2:
        return None
    if not fits_int4(np.asarray(graph.constants[table.id])):
        return None
    inputs = table.with_quantization(quantization), ids
    return Node(int4_embedding, None, inputs, conversion.outputs, origin=conversion.origin)


def _as_real_transform(transform: Node, crop: Node) -> Node | None:
    x, config = transform.operands[0].spec, options(transform)
    if crop.operator is not strided_slice or x.dtype != dtypes.FLOAT32 or config != fft2d.config_type():
        return None
    half = SliceConfig(stops=[*[None] * (x.ndim - 1), x.shape[-1] // 2 + 1])
    return Node(rfft2d, None, transform.inputs, crop.outputs, origin=crop.origin) if crop.config == half else None
