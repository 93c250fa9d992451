"""Errors that depend on a model's values, such as an index out of range.

A compiled program cannot raise. So a `guard` node marks each value that must meet a requirement, and passes it on. What
runs a graph also computes a *status* from its guards and its loops, and raises afterwards. A status is an int32: the
negative code of the first requirement that failed, or else the most steps that a loop took.
"""

import dataclasses
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.graph.ir import Array, Graph, Node

Bound = float | tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Requirement:
    """Stored values must lie from `low` to `high`, or outside that range if it `is_forbidden`.

    A tuple has a bound for each position on the last axis. `message` is that of the error.
    """

    message: str
    low: Bound = -math.inf
    high: Bound = math.inf
    is_forbidden: bool = False

    @property
    def code(self) -> int:
        return -1 - (zlib.crc32(self.message.encode()) >> 1)

    def holds(self, values: Array) -> Any:
        """Return whether all values meet it, as a NumPy or a JAX scalar."""
        low, high = (_in_dtype(bound, values) for bound in (self.low, self.high))
        is_inside = (values >= low) & (values <= high)
        return ~is_inside.any() if self.is_forbidden else is_inside.all()

    def holds_between(self, least: float, most: float) -> bool:
        """Return whether every value from `least` to `most` meets it."""
        low, high = np.array(self.low), np.array(self.high)
        return bool(np.all((most < low) | (least > high) if self.is_forbidden else (least >= low) & (most <= high)))


def _in_dtype(bound: Bound, like: Array) -> np.ndarray:
    if like.dtype.kind in "iu":
        limits = np.iinfo(like.dtype)
        bound = np.clip(np.array(bound, object), limits.min, limits.max)
    array = np.asarray(bound, like.dtype)
    return array.reshape((1,) * (like.ndim - array.ndim) + array.shape)


def guard(x: Any, tested: Array, *, requirement: Requirement) -> Any:
    """The operator of a node that passes `x` on, and asks that `tested` meet a requirement."""
    return x


def status(operands: Sequence[Array], *, requirements: Sequence[Requirement | None]) -> jax.Array:
    """The operator that joins guards and loops. An operand is a guard's tested value, or else a loop's own status."""
    joined = jnp.int32(0)
    for operand, requirement in zip(operands, requirements, strict=True):
        later = operand if requirement is None else jnp.where(requirement.holds(operand), 0, np.int32(requirement.code))
        joined = jnp.where(joined < 0, joined, jnp.where(later < 0, later, jnp.maximum(joined, later)))
    return joined


def requirement_of(node: Node) -> Requirement | None:
    """Return a guard's requirement, or None for any other node."""
    return node.static_arguments["requirement"] if node.operator is guard else None


def requirements_in(graph: Graph) -> Iterator[Requirement]:
    """Yield the requirement of each guard, those in regions included."""
    for node in graph.nodes:
        yield from filter(None, [requirement_of(node)])
        for region in node.regions:
            yield from requirements_in(region)


def drop_guards(graph: Graph) -> Graph:
    """Remove all guards, those in regions too. The nodes that computed only a tested value stay behind."""
    nodes = (dataclasses.replace(node, regions=tuple(map(drop_guards, node.regions))) for node in graph.nodes)
    return dataclasses.replace(graph, nodes=tuple(nodes)).without(guard)
