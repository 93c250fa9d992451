"""A product of a table and one-hot rows, which some models write in the place of a look-up, is that look-up."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn

from jacl.formats.jaxpr.jaxprs import inner_jaxpr
from jacl.weights.combinations import is_lazy
from jacl.weights.movement import picked
from jacl.weights.views import View


def looked_up(jaxpr: Any, equation: JaxprEqn, operands: Sequence[Any]) -> View | None:
    """Return the result of a dot as a view of its table's rows, if its first operand is one-hot."""
    (x_summed, summed), (batch, _) = equation.params["dimension_numbers"]
    x, table = operands
    if is_lazy(x) or not isinstance(table, View) or batch or len(summed) != 1:
        return None
    is_static = all(isinstance(length, int) and length for length in x.shape)
    if not (is_static and _is_one_hot(jaxpr, equation.invars[0], x_summed[0])):
        return None
    is_set = jnp.asarray(x) != 0
    indices = jnp.where(is_set.any(x_summed[0]), is_set.argmax(x_summed[0]), -1).astype(np.int32)
    others = [axis for axis in range(len(table.axes)) if axis not in summed]
    rows = picked(table.transposed([*summed, *others]), indices.ravel())
    return rows and rows.reshaped((*indices.shape, *rows.shape[1:]))


def _origin(jaxpr: Any, atom: Any) -> tuple[Any, Any]:
    """Return the equation that computes a value, through calls, with the jaxpr that holds it."""
    equation = next((eqn for eqn in jaxpr.eqns if any(atom is var for var in eqn.outvars)), None)
    if equation is None or equation.primitive.name != "jit":
        return jaxpr, equation
    inner = inner_jaxpr(equation.params["jaxpr"])
    return _origin(inner, inner.outvars[equation.outvars.index(atom)])


def _is_one_hot(jaxpr: Any, atom: Any, axis: int) -> bool:
    """That is a cast of `indices == iota`, where only the second varies along the axis."""
    jaxpr, equation = _origin(jaxpr, atom)
    if equation is not None and equation.primitive.name in ("convert_element_type", "copy"):
        return _is_one_hot(jaxpr, equation.invars[0], axis)
    if equation is None or equation.primitive.name != "eq":
        return False
    shapes = [operand.aval.shape for operand in equation.invars]
    varying = [x for x, shape in zip(equation.invars, shapes, strict=True) if shape[axis : axis + 1] not in ((), (1,))]
    return len(varying) == 1 and _counts(jaxpr, varying[0], axis)


def _counts(jaxpr: Any, atom: Any, axis: int) -> bool:
    """Return whether a value is an iota along an axis, in integers that are wide enough to differ."""
    jaxpr, equation = _origin(jaxpr, atom)
    if equation is None:
        return False
    if equation.primitive.name == "broadcast_in_dim" and axis in (places := equation.params["broadcast_dimensions"]):
        is_kept = equation.invars[0].aval.shape[places.index(axis)] == atom.aval.shape[axis]
        return is_kept and _counts(jaxpr, equation.invars[0], places.index(axis))
    is_iota = equation.primitive.name == "iota" and equation.params["dimension"] == axis
    return is_iota and atom.aval.dtype.kind in "iu" and atom.aval.dtype.itemsize >= 4
