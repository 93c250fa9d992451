"""Gives static shapes to the way in which TensorFlow's converter stores a loop's result for one step.

It writes `items[i] = item` as the concatenation of `items[:i]`, `item` and `items[i + 1:]`. The slices' shapes depend
on the counter, although the result's does not. A Keras layer with `return_sequences=True` has this form.
"""

import dataclasses

import numpy as np

from jacl.formats.tflite.file import Subgraph, TfliteLayer

LIST_UPDATE = "ListUpdate"  # The option that marks the DYNAMIC_UPDATE_SLICE which stands for this form.


def with_list_updates(graph: Subgraph) -> Subgraph:
    """Replace each such concatenation, and its two slices, by a DYNAMIC_UPDATE_SLICE."""
    matcher = _Matcher(graph, {index: layer for layer in graph.layers for index in layer.outputs})
    updates = [matcher.update(layer) for layer in graph.layers]
    layers = [update or layer for update, layer in zip(updates, graph.layers, strict=True)]
    sliced = {
        index for update, layer in zip(updates, graph.layers, strict=True) if update for index in layer.inputs[::2]
    }
    unused = sliced.difference(graph.outputs, *(layer.inputs for layer in layers))
    return dataclasses.replace(graph, layers=tuple(layer for layer in layers if unused.isdisjoint(layer.outputs)))


@dataclasses.dataclass(frozen=True)
class _Matcher:
    graph: Subgraph
    writers: dict[int, TfliteLayer]

    def update(self, layer: TfliteLayer) -> TfliteLayer | None:
        """Return the update that equals a layer, if there is one."""
        if not self._is(layer, "CONCATENATION", 3) or len(layer.outputs) != 1:
            return None
        head, item, tail = layer.inputs
        before, after = self._inputs(head, "SLICE", 3), self._inputs(tail, "SLICE", 3)
        if item is None or before is None or after is None or before[0] != after[0]:
            return None
        (items, origin, size), (_, start, rest) = before, after
        shape = self.graph.tensors[items].shape
        if not (self._holds(origin, 0) and self._is_whole(rest, (-1, *shape[1:])) and self._is_one_row(item, shape)):
            return None
        counter, successor = self._index_vector(size), self._index_vector(start)
        if counter is None or successor is None or not self._is_whole(counter[1], shape[1:]):
            return None
        is_next = self._holds(successor[1], 0) and self._is_successor(successor[0], counter[0])
        if not is_next or not self._share_a_quantization(items, head, item, tail, *layer.outputs):
            return None
        # Starts are clamped, so the first slice's size serves as the start: on whole axes, any start means 0.
        return TfliteLayer("DYNAMIC_UPDATE_SLICE", (items, item, size), layer.outputs, {LIST_UPDATE: True})

    @staticmethod
    def _is(layer: TfliteLayer, operator: str, inputs: int) -> bool:
        has_options = layer.options.get("Axis") or layer.options.get("FusedActivationFunction")
        return layer.operator == operator and len(layer.inputs) == inputs and not has_options

    def _inputs(self, index: int | None, operator: str, count: int) -> list[int] | None:
        """Return the inputs of the layer that writes a tensor, if that is of the given kind."""
        layer = None if index is None else self.writers.get(index)
        if layer is None or not self._is(layer, operator, count) or None in layer.inputs:
            return None
        return [index for index in layer.inputs if index is not None]

    def _index_vector(self, index: int) -> tuple[int, int] | None:
        """Split a vector into the scalar that it starts with, and the tensor of its other values."""
        parts = self._inputs(index, "CONCATENATION", 2)
        scalar = parts and (self._inputs(parts[0], "RESHAPE", 2) or self._inputs(parts[0], "EXPAND_DIMS", 2))
        return (scalar[0], parts[1]) if parts and scalar and not self.graph.tensors[scalar[0]].shape else None

    def _is_successor(self, successor: int, counter: int) -> bool:
        terms = self._inputs(successor, "ADD", 2)
        return terms is not None and terms[0] == counter and self._holds(terms[1], 1)

    def _is_one_row(self, item: int, shape: tuple[int, ...]) -> bool:
        tensor = self.graph.tensors[item]
        return tensor.shape == (1, *shape[1:]) and 0 not in tensor.free_axes

    def _holds(self, index: int, value: int) -> bool:
        data = self.graph.tensors[index].data
        return data is not None and bool((data == value).all())

    def _is_whole(self, sizes: int, shape: tuple[int, ...]) -> bool:
        data = self.graph.tensors[sizes].data
        return data is not None and data.shape == (len(shape),) and bool(((data == -1) | (data == shape)).all())

    def _share_a_quantization(self, *indices: int | None) -> bool:
        first, *others = (self.graph.tensors[index] for index in indices if index is not None)
        return all(
            np.array_equal(tensor.scales, first.scales) and np.array_equal(tensor.zero_points, first.zero_points)
            for tensor in others
        )
