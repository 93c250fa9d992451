"""Elementwise functions that have no quantized form: remainders, angles, signs, shifts and complex parts."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jacl.arithmetic.rules.formula import part_dtype
from jacl.core import dtypes, types
from jacl.core.config import EmptyConfig
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, broadcast_shapes, require_like
from jacl.kernels.dispatch import dispatch_plan, formula_plan
from jacl.kernels.operations import Move
from jacl.kernels.views import Axis, View

_PLAIN = (*types.FLOATS, *types.INTEGERS)
_COMPLEX = ("complex64", "complex128")


def _broadcast(a: Spec, b: Spec) -> Spec:
    require_like("b", b, "a", a)
    return a._replace(shape=broadcast_shapes(a.shape, b.shape, "the shape of b", "it must broadcast with"))


@operator(_PLAIN)
def floor_mod(a: Spec, b: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return `a - floor(a / b) * b`, which has the sign of `b`.

    An integer modulo zero gives zero. Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.floor_mod(jnp.array([-7, 7]), jnp.array(3)).tolist()
    [2, 1]
    """
    return formula_plan(_broadcast(a, b), _floor_mod, [a, b])


def _floor_mod(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.remainder(*jnp.broadcast_arrays(a, b))


@operator(types.FLOATS)
def atan2(a: Spec, b: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return the angle of the point `(x, y) = (b, a)`, from `-pi` to `pi`. Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> round(float(jacl.atan2(jnp.array(0.0), jnp.array(-1.0))), 4)
    3.1416
    """
    return formula_plan(_broadcast(a, b), _atan2, [a, b])


def _atan2(a: jax.Array, b: jax.Array) -> jax.Array:
    wide = dtypes.accumulator(a.dtype)
    return jnp.arctan2(*jnp.broadcast_arrays(a.astype(wide), b.astype(wide))).astype(a.dtype)


@operator(_PLAIN)
def sign(x: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return 1 where `x > 0`, -1 where `x < 0`, and 0 elsewhere, which includes NaN.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.sign(jnp.array([-2.5, 0.0, 7.0])).tolist()
    [-1.0, 0.0, 1.0]
    """
    return formula_plan(x, _sign, [x])


def _sign(x: jax.Array) -> jax.Array:
    wide = dtypes.accumulator(x.dtype) if dtypes.is_float(x.dtype) else x.dtype
    return ((x > 0).astype(wide) - (x < 0).astype(wide)).astype(x.dtype)


@operator(types.INTEGERS)
def shift_left(a: Spec, b: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return `a << b`, wrapping. `b` is clamped to the dtype's bits, less one. Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.shift_left(jnp.uint8([3, 129]), jnp.uint8(1)).tolist()
    [6, 2]
    """
    return formula_plan(_broadcast(a, b), _shift, [a, b], left=True)


@operator(types.INTEGERS)
def shift_right(a: Spec, b: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return `a >> b`, which keeps the sign. `b` is clamped to the dtype's bits, less one. Shapes broadcast.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.shift_right(jnp.array([-7, 7]), jnp.array([1, 99])).tolist()
    [-4, 0]
    """
    return formula_plan(_broadcast(a, b), _shift, [a, b], left=False)


def _shift(a: jax.Array, b: jax.Array, *, left: bool) -> jax.Array:
    a, b = jnp.broadcast_arrays(a, jnp.clip(b, 0, 8 * a.dtype.itemsize - 1))
    return a << b if left else a >> b


def _real_spec(x: Spec) -> Spec:
    return x._replace(dtype=part_dtype(x.dtype))


def _plan_part(x: Spec, take: Callable[[jax.Array], jax.Array], position: int) -> Plan:
    every_other = View((Axis(math.prod(x.shape), 2),), position)
    return dispatch_plan(Plan(_real_spec(x), compiled(take)), Move, [x], views=(every_other,), parts=2)


@operator(_COMPLEX)
def real_part(x: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return the real part of each complex value.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.real_part(jnp.array([3 + 4j])).tolist()
    [3.0]
    """
    return _plan_part(x, jax.lax.real, 0)


@operator(_COMPLEX)
def imaginary_part(x: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return the imaginary part of each complex value.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.imaginary_part(jnp.array([3 + 4j])).tolist()
    [4.0]
    """
    return _plan_part(x, jax.lax.imag, 1)


@operator(_COMPLEX)
def complex_abs(x: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return the magnitude `sqrt(real**2 + imaginary**2)` of each complex value.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.complex_abs(jnp.array([3 + 4j])).tolist()
    [5.0]
    """
    return Plan(_real_spec(x), compiled(jax.lax.abs))
