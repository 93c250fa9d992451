"""Views that are joined along an axis, or added to an array. A product by those is made of products by their parts."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.weights.views import PICK, View


@pytree
class Combination:
    """Views and arrays, concatenated along `axis`, or summed if that is None."""

    parts: tuple[Any, ...]
    axis: int | None = static()
    aval: Any = static()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.aval.shape

    def read(self) -> jax.Array:
        first, *others = parts = [computed(part).astype(self.aval.dtype) for part in self.parts]
        return sum(others, first) if self.axis is None else jnp.concatenate(parts, self.axis)


def is_lazy(value: object) -> bool:
    return isinstance(value, View | Combination)


def computed(value: Any) -> Any:
    """Return an array as it is, and the values of anything else."""
    return value.read() if is_lazy(value) else value


def combined(name: str, params: Mapping[str, Any], operands: Sequence[Any], result: Any) -> Combination | None:
    """Return the result of a primitive as a combination, if it is one."""
    first = operands[0]
    if isinstance(first, Combination) and name == "convert_element_type" and result.dtype in dtypes.FLOATS:
        return Combination(first.parts, first.axis, result)
    if isinstance(first, Combination) and name == "transpose":
        order = tuple(params["permutation"])
        parts = (part.transposed(order) if isinstance(part, View) else part.transpose(order) for part in first.parts)
        return Combination(tuple(parts), None if first.axis is None else order.index(first.axis), result)
    views = [operand for operand in operands if is_lazy(operand)]
    if not all(isinstance(view, View) and all(run.coordinate != PICK for run in view.runs) for view in views):
        return None
    if name == "concatenate":
        return Combination(tuple(operands), params["dimension"], result)
    is_sum = name == "add" and result.ndim >= 2 and all(getattr(x, "shape", ()) == result.shape for x in operands)
    return Combination(tuple(operands), None, result) if is_sum else None
