"""What an operator's validation produces: the result's spec, and how to compute it."""

import dataclasses
import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np

from jacl.core.sharding import on_mesh_of


@dataclasses.dataclass(frozen=True)
class KernelTask:
    """A plan's work as data, so that a pass can fuse it with its neighbours.

    Attributes:
        problem: One of the problems in `jacl.kernels`.
        input_shapes: The shapes in which the kernel sees the call's first arrays. Reshaping those arrays is all that
            happens before the kernel, and reshaping its result is all that happens after it.
        packed: The problem's parameters, its epilogue among them. It is None for an operator with weights, whose
            `PreparedWeights` hold them.
    """

    problem: Hashable
    input_shapes: tuple[tuple[int, ...], ...]
    packed: Any = None


@dataclasses.dataclass(frozen=True)
class Plan:
    """A validated call: `compute(*stored values of the arrays, *operands)` gives `output`'s values.

    `output` is a `Spec`, or a tuple of them if there are several results.
    `operands` hold what is derived from scales and zero points, as NumPy arrays. They are arguments
    of the compiled function, so that layers that differ only in quantization compile once.
    `kernel` is None unless the call is one kernel between reshapes.
    `parts` has a plan for each of several results, if each is computed from the call's arrays on its own.
    """

    output: Any
    compute: Callable[..., Any]
    operands: tuple[Any, ...] = ()
    kernel: KernelTask | None = None
    parts: tuple["Plan", ...] = ()

    @functools.cached_property
    def eager_program(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """A jitted function like `compute`, and its last arguments on the device. A trace would leak into those."""
        leaves, structure = jax.tree.flatten(self.operands)
        if len(leaves) <= 1 or any(leaf.dtype.itemsize != 4 for leaf in leaves):
            return self.compute, jax.device_put(self.operands)
        # Each argument of a jitted call costs about as much as a small kernel.
        types = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        joined = np.concatenate([np.ravel(leaf).view(np.int32) for leaf in leaves])
        compute = compiled(_with_joined_operands, compute=self.compute, structure=structure, types=types)
        return compute, (jax.device_put(joined),)


def _with_joined_operands(*arguments: Any, compute: Callable[..., Any], structure: Any, types: Any) -> Any:
    *values, joined = arguments
    parts = zip(jax.lax.split(joined, [math.prod(shape) for shape, _ in types]), types, strict=True)
    return compute(*values, *structure.unflatten(part.view(dtype).reshape(shape) for part, (shape, dtype) in parts))


@functools.lru_cache(maxsize=1024)
def compiled(function: Callable[..., Any], /, **options: Any) -> Callable[..., Any]:
    """Return `function`, jitted, with static keyword `options`. Equal options share one function."""

    def bound(*arrays: Any) -> Any:
        with on_mesh_of(arrays):
            return function(*arrays, **options)

    bound.__name__ = function.__name__.lstrip("_")
    return jax.jit(bound)
