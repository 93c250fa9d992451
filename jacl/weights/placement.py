"""Keeps the shardings that a function's float weights and their products would have."""

import math
from collections.abc import Callable
from typing import Any

import jax
from jax import lax

from jacl.core.primitives import varying_axes
from jacl.core.sharding import MeshAxis, with_automatic_axes
from jacl.ops.linear.quantized_weight import QuantizedWeight


def typed(function: Callable[..., jax.Array], aval: Any) -> Callable[..., jax.Array]:
    """Give a function's result the explicit sharding of a type, and its variance inside `shard_map`."""

    def run(*arguments: Any) -> jax.Array:
        result = with_automatic_axes(function, aval)(*arguments)
        missing = aval.manual_axis_type.varying - varying_axes(result)
        return lax.pcast(result, tuple(missing), to="varying") if missing else result

    return run


def names_of(axis: MeshAxis) -> tuple[str, ...]:
    return (axis,) if isinstance(axis, str) else axis or ()


def shard_count(mesh: Any, axis: MeshAxis) -> int:
    return math.prod(mesh.shape[name] for name in names_of(axis))


def sharded(weight: QuantizedWeight, sharding: Any) -> QuantizedWeight:
    """Place a leaf as a float array with this sharding would lie. An axis that it cannot split evenly is replicated."""
    if not isinstance(sharding, jax.NamedSharding):
        return jax.device_put(weight, sharding)
    axes = dict(zip(weight._arrangement.stored_axes(), sharding.spec, strict=False))
    counts = (*weight.values.shape[:-1], weight._matrix.layout.blocks)

    def place(array: Any, lengths: tuple[int, ...]) -> jax.Array:
        spec = (None if n % shard_count(sharding.mesh, axes.get(at)) else axes.get(at) for at, n in enumerate(lengths))
        return jax.device_put(array, sharding.update(spec=jax.P(*spec)))

    columns = jax.tree.map(lambda array: place(array, (*array.shape[:-2], 1, array.shape[-1])), weight.columns)
    values, scales = place(weight.values, weight.values.shape), place(weight.scales, counts)
    return QuantizedWeight(values, scales, columns, weight._format)
