"""What a rule is: a pytree of parameters that is called on values.

A parameter is an int32 or float32 array that broadcasts against the values, or one of the kinds below. A back end
replaces each by a `Value` before it calls the rule. Stored integers of up to 32 bits arrive as int32, and floats of up
to 32 bits as float32.
"""

import math
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import jax
import numpy as np

from jacl.arithmetic.steps.multipliers import split_words
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static

Parameter: TypeAlias = Any
"""A field of a rule: a NumPy array in a plan, a JAX array in the compiled function, and a `Value` in the call."""

Rule: TypeAlias = Callable[..., Value]


@pytree
class Table:
    """Entries that stay in memory, for `Value.look_up`. `first` is the index of the first.

    A table of int16 values may also have the `segments` between which it interpolates, which fit a CPU's registers.
    """

    entries: Parameter
    first: int = static(default=0)
    segments: Parameter | None = None

    @classmethod
    def of_stored_values(cls, entries: Parameter, dtype: np.dtype) -> Self:
        """Return the table that has an entry for each value of `dtype`, from the smallest up."""
        return cls(entries, dtypes.limits(dtype)[0])


@pytree
class Wide:
    """64-bit numbers as pairs of int32 words, which pass through `jax.jit` whole while x64 is off."""

    words: Parameter
    dtype: np.dtype = static()

    @classmethod
    def of(cls, numbers: np.ndarray) -> Self:
        return cls(split_words(numbers), numbers.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.words.shape[:-1]


@pytree
class InVectors:
    """1 for the values of a sample that a SIMD loop with `lanes` lanes handles, and 0 for those of its scalar tail."""

    shape: tuple[int, ...] = static()
    lanes: int = static()

    @classmethod
    def of(cls, shape: tuple[int, ...], lanes: int) -> Self | None:
        """Return the mask for an array of this shape, or None if its samples have no tail."""
        return cls(shape[1:] or shape, lanes) if sample_size(shape) % lanes else None

    def mask(self, module: Any) -> Any:
        """Return the mask as an int8 array of `numpy` or of `jax.numpy`."""
        size = math.prod(self.shape)
        return (module.arange(size, dtype=np.int32) < size - size % self.lanes).astype(np.int8).reshape(self.shape)


def in_whole_vectors(length: int, lanes: int) -> np.ndarray:
    """Tell which of `length` values a SIMD loop with `lanes` lanes handles, and which it leaves to its scalar tail."""
    return np.arange(length) < length - length % lanes


def sample_size(shape: tuple[int, ...]) -> int:
    """Return the number of values in one sample. The first axis is the batch, unless it is the only one."""
    return math.prod(shape[1:] or shape)


def vector_or_tail(is_vector: Parameter, vector: Value, tail: Value) -> Value:
    """Take the SIMD loop's results where `is_vector` is set, and those of its scalar tail elsewhere."""
    return is_vector.equals(0).select(tail, vector)


def _is_parameter(node: object) -> bool:
    return isinstance(node, Table | Wide | InVectors)


def parameters_of(rule: object) -> list[Parameter]:
    """Return the parameters of a pytree of rules, in the order in which `map_parameters` visits them."""
    return jax.tree.leaves(rule, is_leaf=_is_parameter)


def map_parameters(function: Callable[[Parameter], object], rule: Any) -> Any:
    """Return a pytree of rules with each parameter replaced."""
    return jax.tree.map(function, rule, is_leaf=_is_parameter)


def shapes_of(rule: object) -> list[tuple[int, ...]]:
    """Return the shape of each parameter that broadcasts against the values."""
    return [parameter.shape for parameter in parameters_of(rule) if not isinstance(parameter, Table)]


def varies_only_along(rule: object, channels: int) -> bool:
    """Tell whether every parameter is a scalar, or has an entry for each of the last axis's `channels`."""
    has_mask = any(isinstance(parameter, InVectors) for parameter in parameters_of(rule))
    return not has_mask and all(math.prod(shape) == 1 or shape == (channels,) for shape in shapes_of(rule))


def lane_dtype(stored: np.dtype) -> np.dtype:
    """Return the dtype in which a rule sees stored values."""
    if stored.itemsize == 8 or stored == dtypes.BOOL:
        return stored
    return dtypes.FLOAT32 if dtypes.is_float(stored) else dtypes.INT32
