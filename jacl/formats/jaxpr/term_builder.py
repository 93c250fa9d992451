"""Makes terms. Equal ones are shared, and each kind of data movement has one spelling."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from jacl.core import dtypes
from jacl.formats.jaxpr.terms import Params, Shape, Term, held_dtype, is_narrow_float, unreshaped
from jacl.graph.rewrites.fold_layers import compact

# These give only values that their operands hold, or whole numbers, so a narrow float needs no rounding after them.
EXACT_PRIMITIVES = {
    *("reshape", "transpose", "broadcast", "slice", "concatenate", "pad", "rev", "tile", "take", "gather", "scatter"),
    *("dynamic_slice", "dynamic_update_slice", "select_n", "max", "min", "clamp", "neg", "abs", "sign", "floor"),
    *("ceil", "round", "reduce_max", "reduce_min", "reduce_window_max", "reduce_window_min", "sort", "top_k"),
}


class TermBuilder:
    """Each new term gets the builder's current `equation`. Moving a constant's values gives a view of them."""

    def __init__(self) -> None:
        self.equation: JaxprEqn | None = None
        self._positions = itertools.count()
        self._shared: dict[Hashable, Term] = {}

    def input(self, shape: Shape, dtype: np.dtype) -> Term:
        return Term("input", (), {}, shape, held_dtype(dtype), next(self._positions))

    def constant(self, value: Any) -> Term:
        if jax.dtypes.issubdtype(getattr(value, "dtype", np.float32), jax.dtypes.extended):
            return Term("constant", (), {}, value.shape, value.dtype, next(self._positions), value)
        if isinstance(value, jax.Ref):
            return self.refused("constant", [], value, "a mutable reference is not supported: close over its value")
        given = np.asarray(value)
        with np.errstate(over="ignore"):
            array = given.astype(held_dtype(given.dtype), copy=False)
        if given.dtype == dtypes.FLOAT64 and _leaves_range(given, array):
            return self.refused("constant", [], array, "a float64 value lies outside the range of float32")
        term = Term("constant", (), {}, array.shape, array.dtype, next(self._positions), array)
        return self._shared.setdefault(_identity(array), term)

    def term(self, name: str, operands: Sequence[Term], params: Params, result: Any) -> Term:
        """Return the term of a primitive. `result` has its shape, and the dtype that the function gives it."""
        shape, dtype = tuple(result.shape), held_dtype(result.dtype)
        rounds_to = result.dtype if is_narrow_float(result.dtype) and name not in EXACT_PRIMITIVES else None
        term = Term(name, tuple(operands), params, shape, dtype, next(self._positions), None, self.equation, rounds_to)
        return self._shared.setdefault((name, term.operands, tuple(params.items()), shape, dtype, rounds_to), term)

    def results(self, name: str, operands: Sequence[Term], params: Params, results: Sequence[Any]) -> list:
        """Return a term for each result of a call."""
        call = Term(name, tuple(operands), params, (), dtypes.FLOAT32, next(self._positions), equation=self.equation)
        return [self.term("result", [call], {"index": index}, result) for index, result in enumerate(results)]

    def refused(self, name: str, operands: Sequence[Term], result: Any, problem: str) -> Term:
        shape, dtype, position = tuple(result.shape), held_dtype(result.dtype), next(self._positions)
        return Term(name, tuple(operands), {}, shape, dtype, position, equation=self.equation, problem=problem)

    def narrowed(self, x: Term, dtype: np.dtype) -> Term:
        """Return float32 values, rounded to a dtype if that is a narrower float."""
        if not is_narrow_float(dtype):
            return x
        return self.term("round_floats", [x], {}, jax.ShapeDtypeStruct(x.shape, dtype))

    def unbroadcast(self, x: Term) -> Term:
        """Return the smallest term that broadcasts to this one."""
        if x.value is None:
            return x.operands[0] if x.primitive == "broadcast" else x
        values = compact(x.value)
        return self.constant(values.reshape(()) if values.size == 1 else values)

    def reshape(self, x: Term, shape: Shape) -> Term:
        if x.value is not None:
            return self.constant(x.value.reshape(shape))
        return unreshaped(x) if unreshaped(x).shape == shape else self._moved("reshape", unreshaped(x), {}, shape)

    def transpose(self, x: Term, order: Sequence[int]) -> Term:
        if x.value is not None:
            return self.constant(x.value.transpose(order))
        shape, moved = tuple(x.shape[axis] for axis in order), [axis for axis in order if x.shape[axis] != 1]
        if moved == sorted(moved):
            return self.reshape(x, shape)
        return self._moved("transpose", x, {"permutation": tuple(order)}, shape)

    def broadcast(self, x: Term, shape: Shape) -> Term:
        if x.value is not None:
            return self.constant(np.broadcast_to(x.value, shape))
        x = self.reshape(x, (*[1] * (len(shape) - len(x.shape)), *x.shape))
        return x if x.shape == shape else self._moved("broadcast", x, {}, shape)

    def slice(self, x: Term, parts: Sequence[range]) -> Term:
        """Take a rising range of indices along each axis."""
        shape = tuple(map(len, parts))
        if 0 in shape:
            return self.constant(np.zeros(shape, x.dtype))
        if x.value is not None:
            return self.constant(x.value[(*(slice(part.start, part.stop, part.step) for part in parts), ...)])
        return x if shape == x.shape else self._moved("slice", x, {"parts": tuple(parts)}, shape)

    def _moved(self, name: str, x: Term, params: Params, shape: Shape) -> Term:
        return self.term(name, [x], params, jax.ShapeDtypeStruct(shape, x.dtype))


def _identity(array: np.ndarray) -> Hashable:
    """Tell single values by their bytes, and arrays by the memory that they view."""
    if array.size == 1:
        return array.dtype, array.shape, array.tobytes()
    strides = tuple(stride for stride, length in zip(array.strides, array.shape, strict=True) if length > 1)
    return array.dtype, array.shape, array.ctypes.data, strides


def _leaves_range(wide: np.ndarray, narrow: np.ndarray) -> bool:
    """Return whether narrowing made a value infinite, or a lone value, such as an epsilon, zero."""
    return bool((np.isinf(narrow) & np.isfinite(wide)).any() or (wide.size == 1 and wide != 0 and narrow == 0))
