"""Elementwise primitives that no operator computes as JAX does, written in those that one does."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.formats.jaxpr.step import expands
from jacl.formats.jaxpr.terms import Term, Unsupported
from jacl.ops.elementwise import binary, plain

_HUGE = 1e9  # From here on `x * x + 1` rounds to `x * x`.


def _is_integer(term: Term) -> bool:
    return term.dtype.kind in "iu"


@expands("div", when=_is_integer)
def _integer_quotient(term: Term, a: jax.Array, b: jax.Array) -> jax.Array:
    """JAX gives -1 for a divisor of 0. Runtimes fail on that one, and on the smallest integer divided by -1."""
    known = term.operands[1].scalar
    if known and b.dtype.kind == "u" and math.log2(known).is_integer():  # TFLite divides no uint32 values.
        return plain.shift_right(a, b.dtype.type(math.log2(known)))
    minus_one = np.array(-1).astype(b.dtype)
    negates = (b == minus_one) & (b.dtype.kind == "i")
    divisor = jnp.where((b == 0) | negates, 1, b)
    quotient = binary.divide(a, divisor, config=binary.ElementwiseConfig(overflow="wrap"))
    return jnp.where(b == 0, minus_one, jnp.where(negates, 0 - a, quotient))


@expands("rem")
def _remainder(term: Term, a: jax.Array, b: jax.Array) -> jax.Array:
    if _is_integer(term):
        return a - b * _integer_quotient(term, a, b)
    size = plain.floor_mod(abs(a), abs(b))
    return jnp.where(a < 0, -size, size)


@expands("pow", when=lambda term: _is_integer(term.operands[1]) or term.operands[1].scalar in (2, 3, 4))
def _whole_power(term: Term, x: jax.Array, exponent: jax.Array) -> jax.Array:
    if (known := term.operands[1].scalar) is not None:
        return lax.integer_pow(x, int(known))
    return lax.pow(*jnp.broadcast_arrays(x, exponent.astype(x.dtype)))


@expands("select_n", when=lambda term: len(term.operands) != 3 or term.operands[0].dtype != dtypes.BOOL)
def _choice_by_index(term: Term, index: jax.Array, *cases: jax.Array) -> jax.Array:
    result = jnp.broadcast_to(cases[0], term.shape)
    for position, case in enumerate(cases[1:], 1):
        result = jnp.where(index >= position, case, result)
    return result


@expands("max", "min", "xor", "lt", "le", "gt", "ge", when=lambda term: term.operands[0].dtype == dtypes.BOOL)
def _of_bools(term: Term, a: jax.Array, b: jax.Array) -> jax.Array:
    results = {"max": a | b, "min": a & b, "xor": a != b, "lt": ~a & b, "le": ~a | b, "gt": a & ~b, "ge": a | ~b}
    return results[term.primitive]


def _reads_uint32(term: Term) -> bool:
    return term.operands[-1].dtype == np.uint32


@expands("add", "sub", "mul", "select_n", "max", "min", "eq", "ne", "lt", "le", "gt", "ge", when=_reads_uint32)
def _in_int32(term: Term, *operands: jax.Array) -> jax.Array:
    """TFLite has these only for int32. Wrapping gives the same bits, and a flipped sign bit the same order."""
    flip = 0 if term.primitive in ("add", "sub", "mul", "select_n") else np.iinfo(np.int32).min
    signed = [x.astype(np.int32) + flip if x.dtype == np.uint32 else x for x in operands]
    result = getattr(lax, term.primitive)(*jnp.broadcast_arrays(*signed))
    return result if term.dtype == dtypes.BOOL else (result + flip).astype(np.uint32)


@expands("reduce_sum", "reduce_prod", when=lambda term: _is_integer(term) and term.dtype.name not in ("int32", "int64"))
def _reduce_in_int32(term: Term, x: jax.Array) -> jax.Array:
    if x.dtype.itemsize > 4:
        raise Unsupported(f"{x.dtype} is not supported")
    return getattr(lax, term.primitive)(x.astype(np.int32), term.params["axes"]).astype(x.dtype)


@expands("shift_left", "shift_right_arithmetic", "shift_right_logical")
def _shift(term: Term, x: jax.Array, count: jax.Array) -> jax.Array:
    """A count beyond the dtype's bits, or below zero, moves all bits out."""
    bits, is_signed = 8 * x.dtype.itemsize, x.dtype.kind == "i"
    is_inside = (count >= 0) & (count < bits)
    if term.primitive == "shift_left":
        return jnp.where(is_inside, x * plain.shift_left(jnp.ones_like(count), count), 0)
    if (term.primitive == "shift_right_arithmetic") != is_signed:
        raise Unsupported(f"only the right shift that suits {x.dtype} is supported, as in `x >> count`")
    shifted = plain.shift_right(x, jnp.where(is_inside, count, bits - 1))
    return shifted if is_signed else jnp.where(is_inside, shifted, 0)


@expands("reduce_precision")
def _reduce_precision(term: Term, x: jax.Array) -> jax.Array:
    formats = {(8, 7): dtypes.BFLOAT16, (8, 23): dtypes.FLOAT32}
    if (dtype := formats.get((term.params["exponent_bits"], term.params["mantissa_bits"]))) is None:
        raise Unsupported("only the formats of bfloat16 and float32 are supported: cast to a dtype instead")
    return x.astype(dtype).astype(x.dtype)


def _sinh(x: jax.Array) -> jax.Array:
    """In halves of the argument, nothing overflows before the result does."""
    rising, falling = jnp.expm1(x / 2), jnp.expm1(-x / 2)
    return (rising - falling) * (0.5 * (rising + falling) + 1)


def _cosh(x: jax.Array) -> jax.Array:
    root = jnp.exp(abs(x) / 2)
    return root * 0.5 * root + 0.5 / root / root


def _asinh(x: jax.Array) -> jax.Array:
    size = abs(x)
    near = jnp.log1p(size + size * size / (1 + jnp.sqrt(size * size + 1)))
    return jnp.sign(x) * jnp.where(size > _HUGE, jnp.log(size) + math.log(2), near)


def _acosh(x: jax.Array) -> jax.Array:
    return jnp.where(x > _HUGE, jnp.log(x) + math.log(2), jnp.log1p(x - 1 + jnp.sqrt(x - 1) * jnp.sqrt(x + 1)))


_FUNCTIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "is_finite": lambda x: abs(x) < math.inf,
    "exp2": lambda x: jnp.exp(x * math.log(2)),
    "cbrt": lambda x: jnp.sign(x) * abs(x) ** (1 / 3),
    "tan": lambda x: jnp.sin(x) / jnp.cos(x),
    "atan": lambda x: lax.atan2(x, jnp.ones_like(x)),
    "asin": lambda x: lax.atan2(x, jnp.sqrt((1 - x) * (1 + x))),
    "acos": lambda x: lax.atan2(jnp.sqrt((1 - x) * (1 + x)), x),
    "sinh": _sinh,
    "cosh": _cosh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": lambda x: 0.5 * (jnp.log1p(x) - jnp.log1p(-x)),
}


@expands(*_FUNCTIONS, when=lambda term: term.operands[0].dtype == dtypes.FLOAT32)
def _function(term: Term, x: jax.Array) -> jax.Array:
    return _FUNCTIONS[term.primitive](x)
