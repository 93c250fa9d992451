"""Operators that read or write at positions which are known only at run time."""

import numpy as np

from jacl.core import dtypes
from jacl.core.spec import Spec
from jacl.formats.tflite.writer.contents import FileOperator
from jacl.formats.tflite.writer.emission import Emission, emits, refuse_if
from jacl.formats.tflite.writer.expansion_rules import indexed_lengths
from jacl.graph.rewrites.decompose import function_of

_COMBINATIONS = {"sum": "ADD", "prod": "MULTIPLY", "min": "MINIMUM", "max": "MAXIMUM"}


def _indices(node: Emission, position: int) -> int:
    spec = node.node.operands[position].spec
    if spec.dtype in (dtypes.INT32, dtypes.INT64):
        return node.input(position, "indices")
    return node.step("CAST", [node.input(position, "indices")], spec._replace(dtype=dtypes.INT32))


@emits("gather", "gather_nd")
def _gather(node: Emission) -> None:
    known = node.known(1)
    refuse_if(known is not None and np.any((known < 0) | (known >= indexed_lengths(node.node))), "indices out of range")
    inputs = [node.input(), _indices(node, 1)]
    if function_of(node.node) == "gather_nd":
        node.emit("GATHER_ND", inputs)
    else:
        node.emit("GATHER", inputs, "Gather", Axis=node.config.axis % node.x.ndim, BatchDims=node.config.batch_dims)


@emits("int4_embedding")
def _int4_embedding(node: Emission) -> None:
    """The operator takes a vector of indices."""
    table, ids = node.x._replace(dtype=dtypes.INT4), node.node.operands[1].spec
    weights = node.scope.target.declare(f"{node.name}/table", table, node.known(0))
    count = int(np.prod(ids.shape))
    vector = node.reshaped(node.input(1), ids._replace(shape=(count,)))
    rows = node.step("EMBEDDING_LOOKUP", [vector, weights], node.y._replace(shape=(count, *table.shape[1:])))
    node.emit("RESHAPE", [rows, node.constant("shape", node.y.shape)])


@emits("dynamic_slice")
def _dynamic_slice(node: Emission) -> None:
    """SLICE does not clamp its starts."""
    node.limit_rank(5)
    spec = node.node.operands[1].spec
    refuse_if(spec.dtype != dtypes.INT32, f"starts of {spec.dtype}")
    starts = node.step("MINIMUM", [node.input(1), node.constant("last", np.subtract(node.x.shape, node.y.shape))], spec)
    starts = node.step("MAXIMUM", [starts, node.constant("first", [0] * node.x.ndim)], spec)
    node.emit("SLICE", [node.input(), starts, node.constant("size", node.y.shape)])


@emits("dynamic_update_slice")
def _dynamic_update_slice(node: Emission) -> None:
    node.emit("DYNAMIC_UPDATE_SLICE", [node.input(0), node.input(1), _indices(node, 2)])


@emits("scatter_nd")
def _scatter(node: Emission) -> None:
    """SCATTER_ND can only add to zeros, and fails on an index out of range. StableHLO's scatter has no such limits."""
    _, indices, updates = (value.spec for value in node.node.operands)
    indexed = np.arange(indices.shape[-1], dtype=np.int64)
    fields = {
        "UpdateWindowDims": np.arange(indices.ndim - 1, updates.ndim, dtype=np.int64),
        "InsertedWindowDims": indexed,
        "ScatterDimsToOperandDims": indexed,
        "IndexVectorDim": indices.ndim - 1,
        "UpdateComputationSubgraphIndex": _combination(node),
    }
    node.emit("STABLEHLO_SCATTER", [node.input(0), _indices(node, 1), node.input(2)], "StablehloScatter", **fields)


def _combination(node: Emission) -> int:
    """Add the subgraph that combines an old value and an update. One without operators replaces the value."""
    index, graph = node.scope.file.add_graph(f"{node.name}/{node.config.kind}")
    scalar = Spec((), node.x.dtype)
    graph.inputs = [graph.declare("old", scalar), graph.declare("update", scalar)]
    graph.outputs = graph.inputs[1:]
    if node.config.kind != "replace":
        name, graph.outputs = f"STABLEHLO_{_COMBINATIONS[node.config.kind]}", [graph.declare("new", scalar)]
        graph.operators.append(FileOperator(name, graph.inputs, graph.outputs))
    return index
