"""Concatenating and splitting arrays."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.requantize import Conversion
from jacl.core import types
from jacl.core.annotations import LikeInput
from jacl.core.config import Config, Int32, Output, config, integer, is_sequence, sequence
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, axis_of, require_like, result_like
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_plan
from jacl.ops.movement.moves import Moves
from jacl.ops.movement.shape import require_channels_kept, reshaped
from jacl.profiles import Profile, operations, profile_named

# Up to this many parts of an array are each a slice of their own, which a kernel may copy.
_MOST_PARTS = 16


def _read_sections(name: str, value: Any) -> int | tuple[int, ...]:
    return sequence(integer(-1))(name, value) if is_sequence(value) else integer(1)(name, value)


@config
class ConcatenateConfig(Config):
    """Options of `concatenate` and `stack`.

    Attributes:
        axis: The axis to join along, which `stack` adds.
        output: The quantization of the result. If None, it is that of the first array.
        profile: The runtime whose rounding to follow, for arrays with another quantization.
    """

    axis: Int32 = 0
    output: Output = None
    profile: Profile = "acl"


@config
class SplitConfig(Config):
    """Options of `split`.

    Attributes:
        sections: A number of equal parts, or each part's length. One length may be -1, for the rest.
        axis: The axis to cut.
    """

    sections: Annotated[int | Sequence[int], _read_sections]
    axis: Int32 = 0


@config
class UnstackConfig(Config):
    """Options of `unstack`.

    Attributes:
        axis: The axis to take apart.
    """

    axis: Int32 = 0


@operator(types.ANY, rounding=("concatenate",), groups={"arrays": tuple})
def concatenate(arrays: tuple[Spec, ...], *, config: ConcatenateConfig = ConcatenateConfig()) -> Plan:
    """Join a list of arrays of one dtype along an axis.

    An array whose quantization differs from that of the result is requantized.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = (jacl.QuantizedArray(jnp.array([10], jnp.int8), jacl.Quantization(scale)) for scale in (1.0, 2.0))
    >>> jacl.concatenate([a, b]).values.tolist()
    [10, 20]
    """
    return _plan_join(arrays, axis_of("axis", config.axis, arrays[0]), config, stacks=False)


@operator(types.ANY, rounding=("concatenate",), groups={"arrays": tuple})
def stack(arrays: tuple[Spec, ...], *, config: ConcatenateConfig = ConcatenateConfig()) -> Plan:
    """Join a list of arrays of one shape and dtype along a new axis.

    An array whose quantization differs from that of the result is requantized.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.stack([jnp.array([1, 2]), jnp.array([3, 4])], config=jacl.ConcatenateConfig(axis=1)).tolist()
    [[1, 3], [2, 4]]
    """
    first = arrays[0]
    axis = axis_of("axis", config.axis, first._replace(shape=(len(arrays), *first.shape)))
    for position, x in enumerate(arrays):
        require(x.shape == first.shape, f"arrays[{position}]", x, f"it must have the first one's shape, {first.shape}")
    expanded = tuple(x._replace(shape=(*x.shape[:axis], 1, *x.shape[axis:])) for x in arrays)
    return _plan_join(expanded, axis, config, stacks=True)


def _plan_join(arrays: tuple[Spec, ...], axis: int, config: ConcatenateConfig, stacks: bool) -> Plan:
    first = arrays[0]
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for position, x in enumerate(arrays):
        require_like(f"arrays[{position}]", x, "the first one", first)
        fits = x.ndim == first.ndim and (x.shape[:axis], x.shape[axis + 1 :]) == (before, after)
        require(fits, f"arrays[{position}]", x, f"it must have shape {first.shape}, except along axis {config.axis}")
    output = result_like(first, config.output, (*before, sum(x.shape[axis] for x in arrays), *after))
    rules = tuple(_rule(x, output, config.profile) for x in arrays)
    portable = compiled(_join, axis=axis, stacks=stacks)
    shapes = [x._replace(shape=(*before, *after)) for x in arrays] if stacks else arrays
    plan = dispatch_plan(Plan(output, portable, (rules,)), problems.Join, shapes, rows=math.prod(before))
    return dataclasses.replace(plan, compute=compiled(_with_each_array, compute=plan.compute))


def _with_each_array(arrays: Sequence[jax.Array], rules: object, *, compute: Callable[..., jax.Array]) -> jax.Array:
    return compute(*arrays, rules)


def _rule(x: Spec, output: Spec, profile: str) -> Clamped | None:
    if x.quantization == output.quantization:
        return None
    types.require_type("an array with another quantization", x, types.QUANTIZED)
    return Clamped(profile_named(profile).rule(operations.CONCATENATE, Conversion(x, output)), output.dtype)


def _join(*arguments: Any, axis: int, stacks: bool) -> jax.Array:
    *arrays, rules = arguments
    moved = [x if rule is None else evaluate(rule, x) for x, rule in zip(arrays, rules, strict=True)]
    return jnp.stack(moved, axis) if stacks else jnp.concatenate(moved, axis)


@operator(types.ANY, returns=tuple[LikeInput, ...])
def split(x: Spec, *, config: SplitConfig) -> Plan:
    """Cut an array along an axis, and return a tuple of the parts.

    >>> import jacl, jax.numpy as jnp
    >>> [part.tolist() for part in jacl.split(jnp.arange(3), config=jacl.SplitConfig(sections=(1, -1)))]
    [[0], [1, 2]]
    """
    axis, sections = axis_of("axis", config.axis, x), config.sections
    require_channels_kept(x, [axis])
    length, rule = x.shape[axis], f"axis {config.axis} of x has length {x.shape[axis]}"
    if isinstance(sections, int):
        require(length % sections == 0 and sections <= max(length, 1), "sections", sections, rule)
        sections = (length // sections,) * sections
    rest = length - sum(size for size in sections if size != -1)
    require(sections.count(-1) <= 1, "sections", sections, "only one length may be -1")
    require(len(sections) and (rest >= 0 if -1 in sections else rest == 0), "sections", sections, rule)
    sizes = tuple(rest if size == -1 else size for size in sections)
    parts = tuple(x._replace(shape=(*x.shape[:axis], size, *x.shape[axis + 1 :])) for size in sizes)
    if len(parts) > _MOST_PARTS or not isinstance(length, int):
        return Plan(parts, compiled(_split, sizes=sizes, axis=axis))
    ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return _plan_parts([Moves.of(x).take(axis, range(*each)).plan() for each in ends])


@operator(types.ANY, returns=tuple[LikeInput, ...])
def unstack(x: Spec, *, config: UnstackConfig = UnstackConfig()) -> Plan:
    """Return a tuple with the slice at each index of an axis.

    >>> import jacl, jax.numpy as jnp
    >>> [row.tolist() for row in jacl.unstack(jnp.array([[1, 2], [3, 4]]))]
    [[1, 2], [3, 4]]
    """
    axis = axis_of("axis", config.axis, x)
    require_channels_kept(x, [axis])
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    part = reshaped(x._replace(shape=(*before, 1, *after)), (*before, *after))
    if x.shape[axis] > _MOST_PARTS:
        return Plan((part,) * x.shape[axis], compiled(jnp.unstack, axis=axis))
    slices = (Moves.of(x).take(axis, range(index, index + 1)) for index in range(x.shape[axis]))
    return _plan_parts([each.reshape(*part.shape).plan(part) for each in slices])


def _plan_parts(plans: Sequence[Plan]) -> Plan:
    compute = compiled(_each, functions=tuple(plan.compute for plan in plans))
    return Plan(tuple(plan.output for plan in plans), compute, parts=tuple(plans))


def _each(x: jax.Array, *, functions: Sequence[Callable[..., jax.Array]]) -> tuple[jax.Array, ...]:
    return tuple(function(x) for function in functions)


def _split(x: jax.Array, *, sizes: tuple[int, ...], axis: int) -> tuple[jax.Array, ...]:
    return tuple(jax.lax.split(x, sizes, axis))
