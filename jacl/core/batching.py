"""What `vmap` does to a kernel: all the axes that it adds become one."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

Mapped = tuple[bool, ...]


def merge_leading_axes(array: jax.Array) -> jax.Array:
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])


def split_leading_axis(array: jax.Array, outer: int, inner: int) -> jax.Array:
    return array.reshape(outer, inner, *array.shape[1:])


def over_copies(run: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of arrays that, under any nest of `vmap`s, makes one call `run(copies, mapped, *arrays)`.

    The arrays that are `mapped` and all results have a leading axis of length `copies`. The others serve every copy.
    Outside `vmap`, there is one copy and no array is mapped.
    """
    return lambda *arrays: jax.tree.map(
        lambda y: y.reshape(y.shape[1:]), _batched(run, 1, (False,) * len(arrays))(*arrays)
    )


def _batched(run: Callable[..., Any], copies: int, mapped: Mapped) -> Callable[..., Any]:
    function = jax.custom_batching.custom_vmap(functools.partial(run, copies, mapped))

    @function.def_vmap
    def _(size: int, added: Sequence[bool], *arrays: jax.Array) -> tuple[Any, Any]:
        merged = [_merged(array, size, copies, *flags) for array, *flags in zip(arrays, added, mapped, strict=True)]
        either = tuple(new or old for new, old in zip(added, mapped, strict=True))
        results = _batched(run, size * copies, either)(*merged)
        are_batched = jax.tree.map(lambda y: True, results)
        return jax.tree.map(lambda y: split_leading_axis(y, size, copies), results), are_batched

    return function


def _merged(array: jax.Array, size: int, copies: int, has_new_axis: bool, has_old_axis: bool) -> jax.Array:
    """An array has both axes or neither, so one that has only one of them is repeated along the other."""
    if not (has_new_axis or has_old_axis):
        return array
    both = jnp.expand_dims(array, [axis for axis, has in enumerate((has_new_axis, has_old_axis)) if not has])
    return merge_leading_axes(jnp.broadcast_to(both, (size, copies, *both.shape[2:])))


def over_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Declare that the first axis of a function's arrays and of its results is a batch of independent samples.

    `vmap` then makes that batch longer, which suits a kernel better than running a copy for each sample.
    """

    def run(copies: int, mapped: Mapped, *arrays: jax.Array) -> Any:
        batches = [x if own else jnp.broadcast_to(x, (copies, *x.shape)) for x, own in zip(arrays, mapped, strict=True)]
        results = function(*map(merge_leading_axes, batches))
        return jax.tree.map(lambda y: split_leading_axis(y, *batches[0].shape[:2]), results)

    return over_copies(run)
