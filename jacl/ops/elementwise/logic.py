"""Comparisons, logical and bitwise operators, and `select`."""

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.rules.binary import Comparison
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.core import dtypes, types
from jacl.core.config import Config, EmptyConfig, config
from jacl.core.errors import require
from jacl.core.operator import Operator, named, operator
from jacl.core.plan import Plan
from jacl.core.spec import Spec, broadcast_shapes, require_like, require_single_scale
from jacl.kernels.dispatch import formula_plan, map_plan
from jacl.profiles import Profile, operations, profile_named

_TRUTHS = ("bool", "uint8")
_BITS = (*types.INTEGERS, "bool")


@config
class RelationConfig(Config):
    """Options of `equal`, `not_equal`, `greater`, `greater_equal`, `less` and `less_equal`.

    Attributes:
        profile: The runtime whose comparison of quantized arrays to follow.
    """

    profile: Profile = "acl"


def _common_shape(a: Spec, b: Spec) -> tuple[int, ...]:
    require_single_scale("a", a)
    require_like("b", b, "a", a)
    return broadcast_shapes(a.shape, b.shape, "the shape of b", "it must broadcast with")


def _apply(*arrays: jax.Array, name: str, dtype: np.dtype) -> jax.Array:
    return getattr(jnp, name)(*jnp.broadcast_arrays(*arrays)).astype(dtype)


def _comparison(name: str, operation: operations.ComparisonOperation, doc: str) -> Operator:
    def planner(a: Spec, b: Spec, *, config: RelationConfig = RelationConfig()) -> Plan:
        output = Spec(_common_shape(a, b), dtypes.BOOL)
        if a.quantization is None:
            return formula_plan(output, _apply, [a, b], name=name, dtype=dtypes.BOOL)
        first, second = (profile_named(config.profile).rule(operation, operand) for operand in (a, b))
        return map_plan(output, Clamped(Comparison(first, second, name), dtypes.BOOL), [a, b])

    return Operator(named(planner, name, doc), (*types.NUMBERS, "bool"), (operation.name,), returns=jax.Array)


def _of_two(name: str, kinds: tuple[str, ...], doc: str) -> Operator:
    def planner(a: Spec, b: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
        return formula_plan(Spec(_common_shape(a, b), a.dtype), _apply, [a, b], name=name, dtype=a.dtype)

    return Operator(named(planner, name, doc), kinds)


def _of_one(name: str, kinds: tuple[str, ...], doc: str) -> Operator:
    def planner(x: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
        return formula_plan(x, _apply, [x], name=name, dtype=x.dtype)

    return Operator(named(planner, name, doc), kinds)


equal = _comparison(
    "equal",
    operations.EQUALITY,
    doc="""Return `a == b` as bools, for two arrays of one dtype.

    Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
    `config.profile`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.equal(a, b).astype(jnp.uint8).tolist()
    [0, 1, 0]
    """,
)
not_equal = _comparison(
    "not_equal",
    operations.EQUALITY,
    doc="""Return `a != b` as bools, for two arrays of one dtype.

    Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
    `config.profile`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.not_equal(a, b).astype(jnp.uint8).tolist()
    [1, 0, 1]
    """,
)
greater = _comparison(
    "greater",
    operations.COMPARISON,
    doc="""Return `a > b` as bools, for two arrays of one dtype.

    Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
    `config.profile`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.greater(a, b).astype(jnp.uint8).tolist()
    [0, 0, 1]
    """,
)
greater_equal = _comparison(
    "greater_equal",
    operations.COMPARISON,
    doc="""Return `a >= b` as bools, for two arrays of one dtype.

    Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
    `config.profile`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.greater_equal(a, b).astype(jnp.uint8).tolist()
    [0, 1, 1]
    """,
)
less = _comparison(
    "less",
    operations.COMPARISON,
    doc="""Return `a < b` as bools, for two arrays of one dtype.

    Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
    `config.profile`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.less(a, b).astype(jnp.uint8).tolist()
    [1, 0, 0]
    """,
)
less_equal = _comparison(
    "less_equal",
    operations.COMPARISON,
    doc="""Return `a <= b` as bools, for two arrays of one dtype.

    Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
    `config.profile`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.less_equal(a, b).astype(jnp.uint8).tolist()
    [1, 1, 0]
    """,
)
logical_and = _of_two(
    "logical_and",
    _TRUTHS,
    doc="""Return whether both `a` and `b` are not zero, in their dtype.

    Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.logical_and(a, b).astype(jnp.uint8).tolist()
    [0, 1, 1]
    """,
)
logical_or = _of_two(
    "logical_or",
    _TRUTHS,
    doc="""Return whether `a` or `b` is not zero, in their dtype.

    Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.logical_or(a, b).astype(jnp.uint8).tolist()
    [1, 1, 1]
    """,
)
logical_not = _of_one(
    "logical_not",
    _TRUTHS,
    doc="""Return whether `x` is zero, in its dtype.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.logical_not(a).astype(jnp.uint8).tolist()
    [1, 0, 0]
    """,
)
bitwise_and = _of_two(
    "bitwise_and",
    _BITS,
    doc="""Return `a & b`, in their dtype.

    Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.bitwise_and(a, b).astype(jnp.uint8).tolist()
    [0, 2, 2]
    """,
)
bitwise_or = _of_two(
    "bitwise_or",
    _BITS,
    doc="""Return `a | b`, in their dtype.

    Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.bitwise_or(a, b).astype(jnp.uint8).tolist()
    [2, 2, 3]
    """,
)
bitwise_xor = _of_two(
    "bitwise_xor",
    _BITS,
    doc="""Return `a ^ b`, in their dtype.

    Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.bitwise_xor(a, b).astype(jnp.uint8).tolist()
    [2, 0, 1]
    """,
)
bitwise_not = _of_one(
    "bitwise_not",
    _BITS,
    doc="""Return `~x`, in its dtype.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
    >>> jacl.bitwise_not(a).astype(jnp.uint8).tolist()
    [255, 253, 252]
    """,
)


@operator(types.ANY, like="a")
def select(condition: Spec, a: Spec, b: Spec, *, config: EmptyConfig = EmptyConfig()) -> Plan:
    """Return `a` where the bool or uint8 `condition` is not zero, and `b` elsewhere. Shapes broadcast as in NumPy.

    `a` and `b` share their dtype and their quantization.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.select(jnp.array([True, False]), jnp.array([1, 2]), jnp.array(9)).tolist()
    [1, 9]
    """
    types.require_type("condition", condition, _TRUTHS)
    values = _common_shape(a, b)
    require(a.quantization == b.quantization, "b", b, f"it must have the quantization of a, {a.quantization}")
    shape = broadcast_shapes(values, condition.shape, "the shape of condition", "it must broadcast with")
    return formula_plan(a._replace(shape=shape), _select, [condition, a, b])


def _select(condition: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    condition, a, b = jnp.broadcast_arrays(condition.astype(bool), a, b)
    return jnp.where(condition, a, b)
