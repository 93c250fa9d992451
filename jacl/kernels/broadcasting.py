"""How the generated maps of every device walk arrays that broadcast."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.parameters import InVectors, map_parameters
from jacl.core.batching import Mapped, over_copies
from jacl.kernels.call import AnyCall


def merged_axes(shapes: Sequence[tuple[int, ...]]) -> tuple[list[int], list[list[int]]]:
    """Merge the neighbouring axes along which the same arrays vary. Return their lengths, and each array's strides.

    >>> merged_axes([(4, 5, 6), (6,)])
    ([20, 6], [[6, 1], [0, 1]])
    """
    result = np.broadcast_shapes(*shapes)
    patterns: list[tuple[bool, ...]] = []
    lengths: list[int] = []
    for length, *own in zip(result, *((1,) * (len(result) - len(shape)) + shape for shape in shapes), strict=True):
        pattern = tuple(size > 1 for size in own)
        if length > 1 and patterns[-1:] == [pattern]:
            lengths[-1] *= length
        elif length > 1:
            patterns.append(pattern)
            lengths.append(length)
    sizes = [
        [length if pattern[at] else 1 for length, pattern in zip(lengths, patterns, strict=True)]
        for at in range(len(shapes))
    ]
    strides = [[math.prod(own[axis + 1 :]) * (own[axis] > 1) for axis in range(len(own))] or [0] for own in sizes]
    return lengths or [1], strides


def offset_of(position: Any, lengths: Sequence[int], strides: Sequence[int]) -> Any:
    """Return the index of an array's value for a position among these lengths. It may be a `Value`.

    >>> offset_of(15, [20, 6], [0, 1])
    3
    """
    offset: Any = 0
    for length, stride in zip(reversed(lengths), reversed(strides), strict=True):
        offset, position = offset + position % length * stride if stride else offset, position // length
    return offset


def with_masks(rules: Any) -> Any:
    """Return rules with an array in place of each `InVectors`."""
    return map_parameters(lambda leaf: leaf.mask(np) if isinstance(leaf, InVectors) else leaf, rules)


def as_one_map(run: Callable[[AnyCall], jax.Array], call: AnyCall) -> jax.Array:
    """Run a map so that `vmap` gives it a new first axis, and does not repeat it for each sample."""
    result = call.result

    def run_copies(copies: int, mapped: Mapped, *inputs: jax.Array) -> jax.Array:
        ranked = (
            jax.lax.expand_dims(x, range(1, 2 + result.ndim - x.ndim)) if own else x
            for x, own in zip(inputs, mapped, strict=True)
        )
        problem = dataclasses.replace(call.problem, result=jax.ShapeDtypeStruct((copies, *result.shape), result.dtype))
        return (
            run(call.replace(problem=problem, inputs=tuple(ranked))) if copies else jax.numpy.zeros_like(problem.result)
        )

    return over_copies(run_copies)(*call.inputs)
