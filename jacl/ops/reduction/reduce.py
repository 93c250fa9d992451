"""Reductions along axes."""

import functools
import math
from collections.abc import Sequence
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jacl.arithmetic.rules.nan_search import largest_number
from jacl.arithmetic.rules.reduction import GuardedTotal, Reduction, Terms
from jacl.arithmetic.steps.integers import truncated_mean
from jacl.core import dtypes, types
from jacl.core.config import Axes, Config, Flag, Int32, Output, choice, config, read_dtype
from jacl.core.errors import require
from jacl.core.operator import Operator, named, operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, axes_of, axis_of, require_single_scale, result_like
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_along
from jacl.kernels.xla.extremes import keeping_nan
from jacl.kernels.xla.sums import sum_in_int32
from jacl.profiles import Profile, operations, profile_named

_OPERATIONS = {"mean": operations.MEAN, "sum": operations.SUM, "prod": operations.PRODUCT}
_WIDE_INTEGERS = ("int32", "int64")


@config
class ReduceConfig(Config):
    """Options of `mean`, `reduce_sum` and the other reductions.

    Attributes:
        axis: The axis or axes to reduce. None is all of them. ACL's quantized mean takes them in this order.
        keepdims: Whether reduced axes stay, with length 1.
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime whose rounding to follow.
    """

    axis: Axes = None
    keepdims: Flag = False
    output: Output = None
    profile: Profile = "acl"


@config
class ArgReduceConfig(Config):
    """Options of `argmax` and `argmin`.

    Attributes:
        axis: The axis to search.
        keepdims: Whether the reduced axis stays, with length 1.
        dtype: The dtype of the indices: int32, uint32 or, while x64 is on, int64.
        nan: When a NaN wins: "always", "never", or "leading" (in the first place only, as in tflite-micro). "sse" and
            "neon" are "never" with the defect of LiteRT's vector loop on x86-64 and on Arm. If all are NaN, it is 0.
    """

    axis: Int32 = -1
    keepdims: Flag = False
    dtype: Annotated[DTypeLike, read_dtype] = np.int32
    nan: Annotated[str, choice("always", "never", "leading", "sse", "neon")] = "always"


def _reduced_shape(x: Spec, axes: tuple[int, ...], keepdims: bool) -> tuple[int, ...]:
    return tuple(1 if axis in axes else length for axis, length in enumerate(x.shape) if keepdims or axis not in axes)


def _plan(name: str, x: Spec, config: ReduceConfig) -> Plan:
    require_single_scale("x", x)
    axes = axes_of("axis", config.axis, x)
    count = math.prod(x.shape[axis] for axis in axes)
    require(count != 0, "x", x, f"a reduction along axes {axes} needs at least one value")
    output = result_like(x, config.output, _reduced_shape(x, axes, config.keepdims))
    if x.quantization is None or name in ("min", "max"):
        require(output.quantization == x.quantization, "output", config.output, f"the {name}imum keeps that of x")
        plan = Plan(output, compiled(_reduce_plain, name=name, axes=axes, keepdims=config.keepdims))
        return dispatch_along(plan, problems.Reduce, x, axes, kind=name)
    terms = Terms(x, output, axes, average=name == "mean")
    if name != "prod":
        most = 2**31 // (dtypes.span(x.dtype) + 1) * 2
        require(count <= most, "the number of terms in a sum", count, f"int32 sums allow {most}")
        require(terms.ratio < 2**30, "output", output, "its scale is 2**30 times too small")
    rule = profile_named(config.profile).rule(_OPERATIONS[name], terms)
    compute = compiled(_reduce_quantized, axes=axes, keepdims=config.keepdims)
    if name != "prod" and terms.may_overflow:
        return Plan(output, compute, (GuardedTotal.of(terms, rule),))
    return dispatch_along(Plan(output, compute, (rule,)), problems.Reduce, x, axes, kind=name)


def _reduce_plain(x: jax.Array, *, name: str, axes: tuple[int, ...], keepdims: bool) -> jax.Array:
    if name in ("min", "max"):
        return keeping_nan(functools.partial(getattr(jnp, name), axis=axes, keepdims=keepdims), x, name == "max")
    if name == "mean" and not dtypes.is_float(x.dtype):
        return truncated_mean(x, axes, keepdims)
    wide = x.astype(dtypes.accumulator(x.dtype)) if dtypes.is_float(x.dtype) else x
    reduce, terms = (jnp.sum, wide * wide) if name == "sum_of_squares" else (getattr(jnp, name), wide)
    return reduce(terms, axes, wide.dtype, keepdims=keepdims).astype(x.dtype)


def _reduce_quantized(x: jax.Array, rule: Reduction, *, axes: tuple[int, ...], keepdims: bool) -> jax.Array:
    result = rule(x, axes, sum_in_int32)
    return result if keepdims else result.squeeze(axes)


@operator((*types.REAL, *_WIDE_INTEGERS), rounding=("mean",))
def mean(x: Spec, *, config: ReduceConfig = ReduceConfig()) -> Plan:
    """Return the mean along some axes. That of plain integers is truncated towards zero.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([[1, 2, 6], [10, 20, 30]], jnp.int8), jacl.Quantization(0.5))
    >>> jacl.mean(x, config=jacl.ReduceConfig(axis=1)).values.tolist()
    [3, 20]
    """
    return _plan("mean", x, config)


def _reduction(name: str, kinds: Sequence[str], rounding: tuple[str, ...], doc: str) -> Operator:
    def planner(x: Spec, *, config: ReduceConfig = ReduceConfig()) -> Plan:
        return _plan(name, x, config)

    return Operator(named(planner, f"reduce_{name}", doc), kinds, rounding)


def _position(name: str, doc: str) -> Operator:
    def planner(x: Spec, *, config: ArgReduceConfig = ArgReduceConfig()) -> Plan:
        require_single_scale("x", x)
        axis, dtype = axis_of("axis", config.axis, x), np.dtype(config.dtype)
        require(x.shape[axis] != 0, "x", x, f"axis {config.axis} must not be empty")
        is_index = dtype.name in ("int32", "uint32", "int64") and jax.dtypes.canonicalize_dtype(dtype) == dtype
        require(is_index, "dtype", dtype, "it must be int32, uint32 or, while x64 is on, int64")
        nan = config.nan if dtypes.is_float(x.dtype) else "always"
        compute = compiled(_find, name=name, axis=axis, keepdims=config.keepdims, dtype=dtype, nan=nan)
        plan = Plan(Spec(_reduced_shape(x, (axis,), config.keepdims), dtype), compute)
        return (
            dispatch_along(plan, problems.ArgExtreme, x, [axis], largest=name == "argmax") if nan == "always" else plan
        )

    return Operator(named(planner, name, doc), (*types.NUMBERS, "bool"), returns=jax.Array)


def _find(x: jax.Array, *, name: str, axis: int, keepdims: bool, dtype: np.dtype, nan: str) -> jax.Array:
    if nan == "always":
        indices = getattr(jax.lax, name)(x, axis, np.int32).astype(dtype)
    else:
        indices = largest_number(jnp.moveaxis(x if name == "argmax" else -x, axis, -1), nan).astype(dtype)
    return jnp.expand_dims(indices, axis) if keepdims else indices


_SUMMED = (*types.REAL, *_WIDE_INTEGERS)

reduce_sum = _reduction(
    "sum",
    _SUMMED,
    ("sum",),
    doc="""Return the sum along `config.axis`, or along all axes.

    Plain integers wrap.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reduce_sum(jnp.array([2, 5, 5, -1])).tolist()
    11
    """,
)
reduce_prod = _reduction(
    "prod",
    _SUMMED,
    ("product",),
    doc="""Return the product along `config.axis`, or along all axes.

    Plain integers wrap.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reduce_prod(jnp.array([2, 5, 5, -1])).tolist()
    -50
    """,
)
reduce_sum_of_squares = _reduction(
    "sum_of_squares",
    (*types.FLOATS, *_WIDE_INTEGERS),
    (),
    doc="""Return `sum(x * x)` along `config.axis`, or along all axes.

    Plain integers wrap.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reduce_sum_of_squares(jnp.array([2, 5, 5, -1])).tolist()
    55
    """,
)
reduce_min = _reduction(
    "min",
    (*types.NUMBERS, "bool"),
    (),
    doc="""Return the smallest value along `config.axis`, or along all axes.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reduce_min(jnp.array([2, 5, 5, -1])).tolist()
    -1
    """,
)
reduce_max = _reduction(
    "max",
    (*types.NUMBERS, "bool"),
    (),
    doc="""Return the largest value along `config.axis`, or along all axes.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.reduce_max(jnp.array([2, 5, 5, -1])).tolist()
    5
    """,
)
argmin = _position(
    "argmin",
    doc="""Return the index of the smallest value along `config.axis`.

    Of equal values, the first wins. By default the first NaN wins over any number.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.argmin(jnp.array([2, 5, 5, -1])).tolist()
    3
    """,
)
argmax = _position(
    "argmax",
    doc="""Return the index of the largest value along `config.axis`.

    Of equal values, the first wins. By default the first NaN wins over any number.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.argmax(jnp.array([2, 5, 5, -1])).tolist()
    1
    """,
)
