"""A JAX primitive that leaves the choice of formulation until lowering, when the platform is known.

All use of JAX's internals is in this file. Transformations that the primitive cannot keep whole
(derivatives, `vmap` over weights) go through the portable formulation.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jacl.core.explanation import Explanation, Target
from jacl.kernels import selection
from jacl.kernels.backend import current_backend


@dataclasses.dataclass(frozen=True)
class _Request:
    """The primitive's one parameter. Its operands are `x` and the leaves of the packed weights."""

    problem: Any
    packing: Any
    backend: str

    def implementation(self, target: Target) -> Callable[..., jax.Array]:
        def run(x: jax.Array, *leaves: jax.Array) -> jax.Array:
            packed = self.packing.unflatten(leaves)
            return selection.run(self.problem, x, packed, target=target, backend=self.backend)

        return run

    def portable(self) -> Callable[..., jax.Array]:
        return dataclasses.replace(self, backend="xla").implementation(Target())

    def explain(self, operands: Sequence[Any], target: Target) -> Explanation:
        packed = self.packing.unflatten(operands[1:])
        return selection.explain(selection.Call(self.problem, operands[0], packed, target, self.backend))

    def __repr__(self) -> str:
        return type(self.problem).__name__


_kernel_p = Primitive("jacl_kernel")


def dispatch(problem: Any, x: jax.Array, packed: Any) -> jax.Array:
    """Compute `problem` on a batch `x`, with the formulation that suits the device that runs it."""
    leaves, packing = jax.tree.flatten(packed)
    return _kernel_p.bind(x, *leaves, request=_Request(problem, packing, current_backend()))


@functools.partial(jax.jit, static_argnames="request")
def _compiled(*operands: jax.Array, request: _Request) -> jax.Array:
    return _kernel_p.bind(*operands, request=request)


def _evaluate(*operands: jax.Array, request: _Request) -> jax.Array:
    with jax.disable_jit(False):  # Or this would call itself under `jax.disable_jit()`.
        return _compiled(*operands, request=request)


def _infer(*operands: Any, request: _Request) -> Any:
    # Tracing gives the result's sharding along with its shape, and reports mismatched shardings.
    return jax.make_jaxpr(request.portable())(*operands).out_avals[0]


def _lower(context: Any, *operands: Any, request: _Request, platform: str | None) -> Any:
    module = context.module_context
    devices = getattr(module.axis_context, "num_devices", 1)
    target = Target(platform, devices, module.lowering_parameters.for_export)
    return mlir.lower_fun(request.implementation(target), multiple_results=False)(context, *operands)


def _batch(operands: Sequence[jax.Array], axes: Sequence[int | None], *, request: _Request) -> tuple[Any, int]:
    if axes[0] is None or any(axis is not None for axis in axes[1:]):
        return jax.vmap(request.portable(), tuple(axes))(*operands), 0
    x = jnp.moveaxis(operands[0], axes[0], 0)
    outer, inner = x.shape[:2]
    y = _kernel_p.bind(x.reshape(outer * inner, *x.shape[2:]), *operands[1:], request=request)
    return y.reshape(outer, inner, *y.shape[1:]), 0


def _differentiate(operands: Sequence[jax.Array], tangents: Sequence[Any], *, request: _Request) -> Any:
    moving = [index for index, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]

    def partially(*varied: jax.Array) -> jax.Array:
        replaced = dict(zip(moving, varied, strict=True))
        return request.portable()(*(replaced.get(index, operand) for index, operand in enumerate(operands)))

    return jax.jvp(partially, [operands[index] for index in moving], [tangents[index] for index in moving])


_kernel_p.def_impl(_evaluate)
_kernel_p.def_abstract_eval(_infer)
batching.primitive_batchers[_kernel_p] = _batch
ad.primitive_jvps[_kernel_p] = _differentiate
for _platform in (None, "cpu", "cuda"):
    mlir.register_lowering(_kernel_p, functools.partial(_lower, platform=_platform), platform=_platform)
