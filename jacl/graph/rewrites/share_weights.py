"""Makes the layers that have the same weights read one constant, as tied embeddings and unrolled loops do."""

import collections
from collections.abc import Hashable

import numpy as np

from jacl.core import dtypes
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.rewrites.editor import Editor, options, rewrite
from jacl.graph.rewrites.fold_layers import compact, same_bits
from jacl.ops.linear.matrix import fully_connected, matmul
from jacl.ops.movement.indexing import gather

_SAMPLED_VALUES = 64


def share_weights(graph: Graph) -> Graph:
    """Merge equal weights. A layer whose matrix is the transpose of another constant multiplies by that one.

    Weights are compared by value, since transposes, casts and checkpoints make copies. Vectors and weights that repeat
    along an axis stay apart: they are often equal only because training has not begun.
    """
    weights = _Weights()
    arrays = {key: np.asarray(stored) for key, stored in graph.constants.items()}
    graph = graph.redirect({key: weights.add(key, array) for key, array in arrays.items() if _is_distinctive(array)})
    tables = {node.operands[0].id for node in graph.nodes if node.operator is gather}

    def rule(editor: Editor, node: Node) -> Value | None:
        if node.operator is not fully_connected or len(node.operands) != 2:
            return None
        x, w = node.operands
        if w.id not in arrays or w.id in tables or w.spec.dtype != dtypes.FLOAT32 or x.spec.ndim < 2:
            return None
        other = weights.find(arrays[w.id].T)
        if other is None or not (other in tables or other < w.id):
            return None
        fields = {name: getattr(options(node), name) for name in ("activation", "profile", "precision")}
        return editor.apply(matmul, x, Value(other, w.spec._replace(shape=w.spec.shape[::-1])), **fields)

    return rewrite(graph, rule)


def _is_distinctive(array: np.ndarray) -> bool:
    return sum(length > 1 for length in array.shape) > 1 and compact(array).shape == array.shape


class _Weights:
    """Finds an array's id by its values. Only arrays that agree in a sample of them are compared whole."""

    def __init__(self) -> None:
        self._by_sample: dict[Hashable, dict[int, np.ndarray]] = collections.defaultdict(dict)

    def add(self, key: int, array: np.ndarray) -> int:
        """Return the id of an equal array. Without one, keep this one under its own."""
        if (found := self.find(array)) is not None:
            return found
        self._by_sample[_sample(array)][key] = array
        return key

    def find(self, array: np.ndarray) -> int | None:
        candidates = self._by_sample[_sample(array)].items()
        return next((key for key, other in candidates if same_bits(array, other)), None)


def _sample(array: np.ndarray) -> Hashable:
    return array.shape, array.dtype, array.flat[:: array.size // _SAMPLED_VALUES + 1].tobytes()
