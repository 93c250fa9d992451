"""Compiles one node at a time, over a chunk of samples.

A network's repeated blocks then compile once, and its float nodes once for all the precisions that are tried. Compiling
a transformer as a whole takes longer than calibrating it.
"""

import functools
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jacl.graph.interpreter import run_node
from jacl.graph.ir import Array, Node, Stored, Value
from jacl.kernels.backend import current_backend, use_backend

_MOST_PROGRAMS = 512


class _Call(NamedTuple):
    """A node whose operands are numbered from 0, so that equal calls are equal. `axes` has None for a constant."""

    operator: Callable[..., object]
    config: Any
    inputs: tuple
    outputs: tuple[Value, ...]
    regions: tuple
    keywords: tuple[tuple[str, object], ...]
    axes: tuple[int | None, ...]
    chunk_size: int

    def run(self, *arrays: Stored) -> list[jax.Array]:
        node = Node(self.operator, self.config, self.inputs, self.outputs, self.regions, None, dict(self.keywords))
        is_quantized = any(value.spec.quantization for value in (*node.operands, *node.outputs))
        # XLA reads float weights as they lie, where a generated kernel would pack them on every call.
        with use_backend(current_backend() if is_quantized else "xla"):
            return run_node(node, dict(enumerate(arrays)))


class NodeRunner:
    """Runs nodes on arrays that are given by id. All but the constants have a leading axis of `chunk_size` samples."""

    def __init__(self, constants: Container[int], chunk_size: int) -> None:
        self._constants, self._chunk_size = constants, chunk_size

    def results(self, node: Node, stored: Mapping[int, Stored]) -> list[jax.Array]:
        call, ids = self._call(node)
        with node.precision():
            return _forward(call)(*(stored[key] for key in ids))

    def gradients(
        self, node: Node, stored: Mapping[int, Stored], operands: Sequence[Value], of_results: Sequence[Array | None]
    ) -> list[jax.Array]:
        """Return each sample's gradients of some operands, given those of some results."""
        call, ids = self._call(node)
        with node.precision():
            program = _backward(call, tuple(ids.index(value.id) for value in operands))
            return program(list(of_results), *(stored[key] for key in ids))

    def _call(self, node: Node) -> tuple[_Call, list[int]]:
        ids = list(dict.fromkeys(value.id for value in node.operands))
        inputs = jax.tree.map(lambda value: Value(ids.index(value.id), value.spec), node.inputs)
        outputs = tuple(Value(-1, value.spec) for value in node.outputs)
        axes = tuple(None if key in self._constants else 0 for key in ids)
        fields = node.operator, node.config, inputs, outputs, node.regions, tuple(node.keywords.items())
        return _Call(*fields, axes, self._chunk_size), ids


@functools.lru_cache(_MOST_PROGRAMS)
def _forward(call: _Call) -> Callable[..., list[jax.Array]]:
    return jax.jit(jax.vmap(call.run, call.axes, axis_size=call.chunk_size))


@functools.lru_cache(_MOST_PROGRAMS)
def _backward(call: _Call, wanted: tuple[int, ...]) -> Callable[..., list[jax.Array]]:
    def pull_back(of_results: list[Array | None], *arrays: Stored) -> list[jax.Array]:
        def results(*operands: Array) -> list[jax.Array | None]:
            changed = dict(zip(wanted, operands, strict=True))
            found = call.run(*(changed.get(position, array) for position, array in enumerate(arrays)))
            return [None if given is None else result for result, given in zip(found, of_results, strict=True)]

        gradients = jax.vjp(results, *(arrays[position] for position in wanted))[1](of_results)
        # An infinite mask, or a root of zero, must not spoil the gradients before it.
        return [jnp.where(jnp.isfinite(gradient), gradient, 0) for gradient in gradients]

    return jax.jit(jax.vmap(pull_back, (0, *call.axes)))
