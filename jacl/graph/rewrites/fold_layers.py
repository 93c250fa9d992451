"""Folds constant factors and terms, such as a batch norm's, and then activations into the float layers before them."""

import collections
import dataclasses
from collections.abc import Collection

import numpy as np

from jacl.core import dtypes
from jacl.core.config import ACTIVATION_RANGES
from jacl.core.spec import spec_of
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.liveness import use_counts
from jacl.graph.rewrites.editor import options, tidy
from jacl.graph.rewrites.standard_forms import FUSE_ACTIVATION, WEIGHT_LAYOUTS
from jacl.ops.elementwise import binary, unary
from jacl.ops.linear.convolution import depthwise_conv2d
from jacl.ops.movement.shape import reshape

# Trained networks have dead channels, whose weights are so near zero that an ordinary factor makes some underflow.
_SMALLEST_FACTOR = 1e-10


def fold_layers(graph: Graph, apart: Collection[int] = ()) -> Graph:
    """Fold what follows each float32 layer into it. The result takes the id, and so the name, of the last part.

    `apart` holds the positions of the file's layers that are not folded into a layer that it does not hold.
    """
    folder = _Folder(graph, apart, unscaled=())
    folded = folder.run()
    # Layers that share weights must go on sharing them, so a factor is folded only if all of them have it.
    versions = collections.Counter(folder.originals.get(key, key) for key in folded.constants)
    diverged = {key for key, count in versions.items() if count > 1}
    return _Folder(graph, apart, diverged).run() if diverged else folded


def compact(values: np.ndarray) -> np.ndarray:
    """Return the smallest array of the same rank that broadcasts to `values`."""
    for axis in range(values.ndim):
        first, last = (values[(*[slice(None)] * axis, part)] for part in (slice(1), slice(-1, None)))
        if values.strides[axis] == 0 or (same_bits(last, first) and same_bits(values, first)):
            values = first
    return values


def same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    """Compare arrays of one dtype that broadcast. NaN equals itself, and the two zeros differ."""
    bits = f"u{a.itemsize}" if a.itemsize <= 8 else a.dtype
    return bool((a.view(bits) == b.view(bits)).all())


class _Folder:
    """It leaves the `unscaled` weights as they are. `originals` has the id from which each scaled copy comes."""

    def __init__(self, graph: Graph, apart: Collection[int], unscaled: Collection[int]) -> None:
        self.originals: dict[int, int] = {}
        self._unscaled, self._copies = unscaled, dict[tuple[int, bytes], Value]()
        self._graph, self._apart, self._constants = graph, apart, dict(graph.constants)
        self._uses = use_counts(dataclasses.replace(graph, tensors={}))
        self._next_id = graph.first_unused_id()
        self._nodes: list[Node] = []
        self._producers: dict[int, int] = {}  # For each id, the position in `_nodes` of the node that computes it.

    def run(self) -> Graph:
        for node in self._graph.nodes:
            if not self._fold(node):
                self._producers |= {value.id: len(self._nodes) for value in node.outputs}
                self._nodes.append(node)
        return tidy(dataclasses.replace(self._graph, nodes=tuple(self._nodes), constants=self._constants))

    def _fold(self, node: Node) -> bool:
        computed = [value for value in node.operands if value.id not in self._constants]
        if len(computed) != 1 or [value.spec for value in node.outputs] != [computed[0].spec]:
            return False
        chain = self._chain_to(computed[0]) if computed[0].spec.dtype == dtypes.FLOAT32 else []
        if not chain or (self._is_apart(node) and not self._is_apart(self._nodes[chain[0]])):
            return False
        folded = self._folded(self._nodes[chain[0]], node)
        if folded is None:
            return False
        self._nodes[chain[0]], previous = folded, None
        for position in chain:  # Each result on the way now holds other values, so it loses its id.
            link = self._nodes[position]
            result = node.outputs[0] if position == chain[-1] else Value(self._new_id(), link.outputs[0].spec)
            self._nodes[position] = dataclasses.replace(
                link, inputs=link.inputs if previous is None else (previous,), outputs=(result,)
            )
            self._producers[result.id], previous = position, result
            self._uses[result.id] = self._uses[result.id] if position == chain[-1] else 1
        return True

    def _is_apart(self, node: Node) -> bool:
        return node.origin is not None and node.origin.layer in self._apart

    def _chain_to(self, value: Value) -> list[int]:
        """Return the node that computes a value and the reshapes after it, if nothing else reads their results."""
        chain: list[int] = []
        while self._uses[value.id] == 1 and value.id in self._producers:
            chain.insert(0, self._producers[value.id])
            if self._nodes[chain[0]].operator is not reshape:
                return chain
            value = self._nodes[chain[0]].operands[0]
        return []

    def _folded(self, layer: Node, node: Node) -> Node | None:
        if layer.operator not in FUSE_ACTIVATION or options(layer).activation is not None:
            return None
        if node.operator is unary.activation and options(node).kind in ACTIVATION_RANGES:
            return _with_activation(layer, options(node).kind)
        step = self._as_affine(node)
        if step is None or not self._has_constant_weights(layer):
            return None
        factor, term = (_for_each_channel(part, node, layer) for part in step)
        if factor is None or term is None:
            return None
        x, w, *bias = layer.operands
        new_w = self._scaled(w, factor.reshape([-1 if axis == "O" else 1 for axis in WEIGHT_LAYOUTS[layer.operator]]))
        new_bias = _folded_bias(np.asarray(self._constants[bias[0].id]) if bias else np.zeros(()), factor, term)
        if new_w is None or new_bias is None:
            return None
        inputs = x, new_w, self._constant(new_bias)
        return _with_activation(dataclasses.replace(layer, inputs=inputs), options(node).activation)

    def _scaled(self, w: Value, factor: np.ndarray) -> Value | None:
        """Return weights times a factor, or None if they must stay or the product leaves float32's range."""
        if (factor == 1).all():
            return w
        key = w.id, factor.tobytes()
        if key not in self._copies and w.id not in self._unscaled:
            if (product := _product_in_range(np.asarray(self._constants[w.id]), factor)) is None:
                return None
            self._copies[key] = self._constant(product)
            self.originals[self._copies[key].id] = self.originals.get(w.id, w.id)
        return self._copies.get(key)

    def _has_constant_weights(self, layer: Node) -> bool:
        """Return whether a node is a layer in the standard form, whose weights and bias are float constants."""
        if layer.operator not in WEIGHT_LAYOUTS or getattr(layer.config, "layout", "NHWC")[-1] != "C":
            return False
        default = "HWO" if layer.operator is depthwise_conv2d else "OHWI"
        layout = getattr(layer.config, "weight_layout", "OI") or default
        are_constant = all(w.id in self._constants and w.spec.dtype == dtypes.FLOAT32 for w in layer.operands[1:])
        return are_constant and layout == WEIGHT_LAYOUTS[layer.operator]

    def _as_affine(self, node: Node) -> tuple[np.ndarray, np.ndarray] | None:
        """Return `(factor, term)` if the node computes `x * factor + term`."""
        if node.operator not in (binary.add, binary.subtract, binary.multiply, binary.divide):
            return None
        is_first = node.operands[0].id in self._constants
        constant = np.asarray(self._constants[node.operands[1 - is_first].id], np.float64)
        one, zero = np.ones(()), np.zeros(())
        if not np.isfinite(constant).all():
            return None
        if node.operator is binary.multiply:
            return constant * options(node).scale, zero
        if node.operator is binary.divide:
            return None if is_first or not constant.all() else (1 / constant, zero)
        if node.operator is binary.subtract:
            return (-one, constant) if is_first else (one, -constant)
        return one, constant

    def _constant(self, values: np.ndarray) -> Value:
        values = values.astype(np.float32)
        value = Value(self._new_id(), spec_of("a constant", values))
        self._constants[value.id] = values
        return value

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1


def _product_in_range(values: np.ndarray, factor: np.ndarray) -> np.ndarray | None:
    """Return a product, or None if it overflows float32, or if a factor below `_SMALLEST_FACTOR` makes it underflow."""
    with np.errstate(invalid="ignore"):
        product = values * factor
    size, limits = np.abs(product), np.finfo(np.float32)
    is_lost = (size < limits.tiny) & (size > 0) & (np.abs(factor) < _SMALLEST_FACTOR)
    return product if (size <= limits.max).all() and not is_lost.any() else None


def _folded_bias(bias: np.ndarray, factor: np.ndarray, term: np.ndarray) -> np.ndarray | None:
    """Return `bias * factor + term`, or None if that overflows, or if the term is an epsilon that it rounds away."""
    if (scaled := _product_in_range(bias, factor)) is None:
        return None
    with np.errstate(over="ignore"):
        total = (scaled + term).astype(np.float32)
    is_lost = compact(term).size == 1 and term.any() and not np.allclose(total - scaled, term, rtol=1e-3, atol=0)
    return total if np.isfinite(total).all() and not is_lost else None


def _for_each_channel(values: np.ndarray, node: Node, layer: Node) -> np.ndarray | None:
    """Return one value for each of the layer's channels, or None if `values` vary within a channel."""
    channels = layer.outputs[0].spec.shape[-1]
    rows = compact(np.broadcast_to(values, node.outputs[0].spec.shape).reshape(-1, channels))
    return np.broadcast_to(rows[0], channels) if len(rows) == 1 else None


def _with_activation(layer: Node, activation: object) -> Node:
    return dataclasses.replace(layer, config=dataclasses.replace(options(layer), activation=activation))
