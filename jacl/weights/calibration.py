"""Measures the second moments of the rows that meet each matrix, by running the function on batches."""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jacl.core.errors import ValidationError
from jacl.ops.linear.quantized_weight import QuantizedWeight
from jacl.weights.calls import Call
from jacl.weights.stored import view_of

# A matrix: its leaf's position, and its place in the leaf's stack.
Key = tuple[int, int]
# The moments of one pass over the batches take no more bytes than this, unless one matrix's do.
_MOST_BYTES = 2**31


class Moments:
    """Hands out each matrix's `x.T @ x`. They are measured in groups, so ask for them in order.

    Each row of `x` is scaled to length 1. A few rows, such as those of a text's first token, would outweigh the rest.
    """

    def __init__(self, calls: Sequence[Call], weights: Mapping[int, QuantizedWeight], names: Mapping[int, str]) -> None:
        """Run `calls` with `weights` in the place of those leaves, and observe the ones that have `names`."""
        self._calls, self._weights, self._names = calls, weights, names
        self._groups, self._mesh = self._grouped(), jax.sharding.get_mesh()
        self._sums: dict[Key, np.ndarray] = {}
        self._run, self._lock = jax.jit(self._observed), threading.Lock()

    def take(self, key: Key) -> np.ndarray:
        if key not in self._sums:
            self._sums = {key: np.zeros((depth, depth), np.float32) for key, depth in next(self._groups)}
            with jax.set_mesh(self._mesh):  # The caller's, which rounding leaves.
                for call in self._calls:
                    jax.block_until_ready(self._run(call, self._weights))
            jax.effects_barrier()
        if not np.isfinite(self._sums[key]).all():
            raise ValidationError(f"an input of the leaf {self._names[key[0]]!r} is NaN or infinite in a batch")
        return self._sums.pop(key)

    def _grouped(self) -> Iterator[list[tuple[Key, int]]]:
        group: list[tuple[Key, int]] = []
        for position in self._names:
            matrix = self._weights[position]._matrix
            for layer in range(np.prod(matrix.stack_shape, dtype=int)):
                if group and 4 * (sum(depth**2 for _, depth in group) + matrix.layout.depth**2) > _MOST_BYTES:
                    yield group
                    group = []
                group.append(((position, layer), matrix.layout.depth))
        yield group

    def _observed(self, call: Call, weights: Mapping[int, QuantizedWeight]) -> None:
        call.run({at: view_of(weight, at, self._observer(at)) for at, weight in weights.items()})

    def _observer(self, position: int) -> Callable[[Any, jax.Array], None] | None:
        add = functools.partial(self._add, position)
        return (lambda layer, x: jax.debug.callback(add, layer, x)) if position in self._names else None

    def _add(self, position: int, layer: Any, x: Any) -> None:
        if (key := (position, int(layer))) in self._sums:
            rows = np.asarray(x, np.float32).reshape(-1, x.shape[-1])
            with np.errstate(all="ignore"):
                lengths = np.linalg.norm(rows, axis=1, keepdims=True)
                units = rows / np.where(lengths == 0, 1, lengths)
                product = units.T @ units
                with self._lock:
                    self._sums[key] += product
