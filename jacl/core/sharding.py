"""Helpers for operations whose output sharding JAX cannot infer on a mesh with explicit axes."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import jax

# One entry of a `PartitionSpec`: the names of the mesh axes over which an array's axis is sharded.
MeshAxis = str | tuple[str, ...] | None
_Result = TypeVar("_Result")


def on_mesh_of(arrays: object) -> contextlib.AbstractContextManager[object]:
    """Return a context that sets the explicit mesh of a pytree's arrays, unless the user has set a mesh.

    Without it, constants made during the trace have no mesh, and cannot be combined with those arrays.
    """
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(arrays) if isinstance(leaf, jax.core.Tracer))
    mesh = next((mesh for mesh in meshes if mesh.explicit_axes), None)
    if mesh is None or not jax.sharding.get_abstract_mesh().empty:
        return contextlib.nullcontext()
    return jax.sharding.use_abstract_mesh(mesh)


def sharded_as(like: jax.Array, axes: Sequence[MeshAxis]) -> jax.NamedSharding | None:
    """Return the sharding with these mesh `axes` on the mesh of `like`, or None if that has no explicit ones."""
    mesh = jax.typeof(like).sharding.mesh
    return jax.NamedSharding(mesh, jax.P(*axes)) if mesh.explicit_axes else None


def mesh_axes(x: jax.Array) -> tuple[MeshAxis, ...]:
    """Return the explicit mesh axis, or None, of each axis of `x`."""
    spec = tuple(jax.typeof(x).sharding.spec)
    return (*spec, *[None] * (x.ndim - len(spec)))


def placed_like(x: jax.Array, constant: jax.Array) -> jax.Array:
    """Give a constant of the shape of `x` the explicit sharding of `x`, if there is one."""
    return jax.sharding.reshard(constant, sharded_as(x, mesh_axes(x))) if any(mesh_axes(x)) else constant


def reshape(x: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Reshape an array. If only its batch is sharded and that axis is kept, so is the sharding."""
    axes = mesh_axes(x)
    keeps_batch = any(axes) and not any(axes[1:]) and shape[:1] == x.shape[:1]
    return jax.lax.reshape(x, shape, out_sharding=sharded_as(x, axes[:1]) if keeps_batch else None)


def with_inferred_sharding(function: Callable[..., Any], samples: Sequence[jax.Array]) -> Callable[..., Any]:
    """If a batch is sharded explicitly, let XLA shard the inside of `function`, whose results have that batch.

    Under `vmap`, JAX hides the batch's axis, and then cannot infer the sharding of most reshapes and scans.
    """
    first = next((array for array in samples if mesh_axes(array)[0] and array.shape[0] != 1), None)
    if first is None:
        return function
    return jax.sharding.auto_axes(function, out_sharding=sharded_as(first, mesh_axes(first)[:1]))


def with_automatic_axes(function: Callable[..., Any], result: Any) -> Callable[..., Any]:
    """If the type of a function's result has an explicit sharding, let XLA shard the inside of the function."""
    mesh = result.sharding.mesh
    if not mesh.explicit_axes:
        return function
    return jax.sharding.auto_axes(function, axes=mesh.explicit_axes, out_sharding=result.sharding)


@dataclasses.dataclass(frozen=True)
class BatchSplit:
    """The axes of a mesh along which a batch is sharded."""

    mesh: jax.sharding.AbstractMesh
    axes: tuple[Hashable, ...]

    def map(self, function: Callable[..., _Result], batched: Sequence[bool]) -> Callable[..., _Result]:
        """Return `function`, run by each device on its own samples. Every device gets the arguments that have no batch.

        XLA cannot partition a custom call, and would otherwise gather the batch for it.
        """
        specs = tuple(jax.P(self.axes) if has_batch else jax.P() for has_batch in batched)
        return jax.shard_map(function, mesh=self.mesh, in_specs=specs, out_specs=jax.P(self.axes), check_vma=False)


def batch_split(x: jax.Array, devices: int) -> BatchSplit | None:
    """Return how several devices can share the first axis of `x` without exchanging anything, or None.

    Explicit axes say how `x` is sharded. Automatic axes do not, so only a mesh with one long axis is taken to shard it.
    """
    sharding = (x if isinstance(x, jax.core.ShapedArray) else jax.typeof(x)).sharding
    mesh, first, others = sharding.mesh, next(iter(sharding.spec), None), tuple(sharding.spec)[1:]
    if devices == 1 or mesh.size != devices or mesh.manual_axes or any(others) or not x.shape:
        return None
    if mesh.explicit_axes:
        axes = (first if isinstance(first, tuple) else (first,)) if first and not mesh.auto_axes else ()
    else:
        axes = tuple(name for name, length in mesh.shape.items() if length == devices)
    return BatchSplit(mesh, axes) if axes and x.shape[0] % math.prod(mesh.shape[axis] for axis in axes) == 0 else None
