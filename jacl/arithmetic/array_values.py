"""The back end of the scalar operations for JAX arrays. It is the portable path."""

import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import DTypeLike

from jacl.arithmetic.parameters import InVectors, Parameter, Table, Wide, lane_dtype, map_parameters
from jacl.arithmetic.steps.float32 import Float32, to_integers
from jacl.arithmetic.values import Arithmetic, ExactFunction, Relation, Rounding, Value
from jacl.core import dtypes
from jacl.core.primitives import high_word
from jacl.core.sharding import mesh_axes, placed_like, sharded_as

_OPERATIONS: dict[str, Callable[..., jax.Array]] = {
    "add": lax.add,
    "subtract": lax.sub,
    "multiply": lax.mul,
    "divide": lax.div,
    "remainder": lax.rem,
    "left": lax.shift_left,
    "right": jnp.right_shift,
    "and": lax.bitwise_and,
    "or": lax.bitwise_or,
    "xor": lax.bitwise_xor,
}


def evaluate(rule: Any, *arrays: Any) -> jax.Array:
    """Apply a rule to arrays that broadcast. A rule that has a `dtype` gives that, and any other its own lanes.

    >>> from jacl.arithmetic.rules.rescale import double_rounding_by
    >>> evaluate(double_rounding_by(0.25), jnp.array([5, -6], jnp.int8)).tolist()
    [2, -2]
    """
    result = load(rule)(*map(ArrayValue.of, arrays))
    with jax.enable_x64(True):
        return result.array.astype(getattr(rule, "dtype", result.dtype))


def load(rule: Any) -> Any:
    """Return a pytree of rules with an `ArrayValue` for each parameter."""
    return map_parameters(_load, rule)


def _load(parameter: Parameter) -> object:
    if isinstance(parameter, Wide):
        with jax.enable_x64(True):
            return ArrayValue(lax.bitcast_convert_type(parameter.words, parameter.dtype))
    if isinstance(parameter, InVectors):
        return ArrayValue.of(parameter.mask(jnp))
    return parameter if isinstance(parameter, Table) else ArrayValue.of(parameter)


def spread(operand: Any, like: jax.Array) -> jax.Array:
    """Broadcast an operand to the shape of `like`, and to its explicit sharding."""
    return operand if jnp.shape(operand) == like.shape else placed_like(like, jnp.broadcast_to(operand, like.shape))


def _broadcast(function: Callable[..., jax.Array], *operands: "ArrayValue") -> "ArrayValue":
    """Apply a function of arrays of one shape."""
    arrays = [operand.array for operand in operands]
    shape = jnp.broadcast_shapes(*(array.shape for array in arrays))
    with jax.enable_x64(True):
        whole = [array for array in arrays if array.shape == shape] or jnp.broadcast_arrays(*arrays)
        model = max(whole, key=lambda array: any(mesh_axes(array)))
        return ArrayValue(function(*(spread(array, model) for array in arrays)))


class ArrayValue(Value):
    """An array of any shape. Operands broadcast.

    XLA may fuse, reorder or approximate float32 steps, so those go through `Float32`. Only a product of two values
    that no step has made is safe as it is, until something is added to it.
    """

    def __init__(self, array: jax.Array, exact: Callable[[], Float32] | None = None, is_step: bool = False) -> None:
        self.array, self.dtype, self._exact, self._is_step = array, np.dtype(array.dtype), exact, is_step

    @classmethod
    def of(cls, stored: Any) -> "ArrayValue":
        """Widen stored values to the dtype in which rules see them."""
        with jax.enable_x64(True):
            array = jnp.asarray(stored)
            return cls(array.astype(lane_dtype(array.dtype)))

    @functools.cached_property
    def exact(self) -> Float32:
        return Float32.of(self.array) if self._exact is None else self._exact()

    @classmethod
    def _of_step(cls, exact: Float32) -> Self:
        return cls(exact.narrow(), lambda: exact, is_step=True)

    def constant(self, number: float, dtype: DTypeLike) -> Self:
        with jax.enable_x64(True):
            return type(self)(jnp.asarray(np.asarray(number).astype(dtype)))

    def combine(self, operation: Arithmetic, other: Self) -> Any:
        function = _OPERATIONS[operation]
        if self.dtype != dtypes.FLOAT32:
            return _broadcast(function, self, other)
        if operation == "multiply" and not (self._is_step or other._is_step):
            return ArrayValue(_broadcast(function, self, other).array, lambda: self.exact * other.exact, is_step=True)
        return self._of_step(self.exact.step(function, other.exact))

    def compare(self, relation: Relation, other: Self) -> Any:
        return _broadcast(getattr(lax, relation), self, other)

    def choose(self, chosen: Self, otherwise: Self) -> Any:
        return _broadcast(lax.select, self, chosen, otherwise)

    def astype(self, dtype: DTypeLike) -> Self:
        if dtype == self.dtype:
            return self
        if (self.dtype, dtype) == (dtypes.FLOAT64, dtypes.FLOAT32):
            return self._of_step(Float32.of(self.array))
        with jax.enable_x64(True):
            if (self.dtype, dtype) == (dtypes.FLOAT32, dtypes.FLOAT64):
                return type(self)(self.exact.wide)
            return type(self)(self.array.astype(np.dtype(dtype)), lambda: Float32.of(self.array))

    def view(self, dtype: DTypeLike) -> Self:
        with jax.enable_x64(True):
            return type(self)(lax.bitcast_convert_type(self.array, np.dtype(dtype)))

    def fused_multiply_add(self, factor: Self, term: Self) -> Self:
        return self._of_step(self.exact.multiply_add(factor.exact, term.exact))

    def nearest_integer(self) -> Self:
        return type(self)(lax.round(self.array, lax.RoundingMethod.TO_NEAREST_EVEN).astype(np.int32))

    def apply(self, function: ExactFunction) -> Any:
        exact = getattr(jnp, "rint" if function == "roundeven" else function)
        rounds = self.dtype == dtypes.FLOAT32 and function == "sqrt"  # The others give whole numbers, with no error.
        return self._of_step(self.exact.step(exact)) if rounds else _broadcast(exact, self)

    def leading_zeros(self) -> Self:
        return type(self)(lax.clz(self.array))

    def look_up(self, table: Table) -> Any:
        """JAX infers no sharding for a gather on an explicit mesh, so the entries get that of the indices."""
        indices = self.array - np.int32(table.first) if table.first else self.array
        entries, sharding = jnp.asarray(table.entries).at[indices], sharded_as(indices, mesh_axes(indices))
        return self.of(entries.get(mode="promise_in_bounds", wrap_negative_indices=False, out_sharding=sharding))

    def minimum(self, other: Any) -> Any:
        return _broadcast(lax.min, self, self.like(other))

    def maximum(self, other: Any) -> Any:
        return _broadcast(lax.max, self, self.like(other))

    def to_integers(self, rounding: Rounding) -> Self:
        with jax.enable_x64(True):
            return type(self)(to_integers(self.array, rounding))

    def nearest_small_integer(self) -> Self:
        return self.nearest_integer()

    def high_word(self, other: Any, doublings: int = 0, plus: Any = 0) -> Any:
        high = _broadcast(high_word, self << doublings if doublings else self, self.like(other))
        return high + plus if isinstance(plus, Value) or plus else high
