"""Private JAX primitives. All use of JAX's internals, and every workaround for one version, is in this file.

`dispatch_at_lowering` leaves the choice of an implementation until lowering, when the platform and the number of
devices are known. It stays whole under `vmap`; derivatives go through its portable implementation.
The other primitives steer how XLA compiles, and change no value.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.layout import Layout, with_layout_constraint
from jax.extend.core import Primitive, get_opaque_trace_state
from jax.interpreters import ad, batching, mlir

from jacl.core.batching import merge_leading_axes, split_leading_axis
from jacl.core.explanation import Explanation, Target

_PLATFORMS = (None, "cpu", "cuda")
_DONATION_MARKS = "tf.aliasing_output", "jax.buffer_donor"


class Request(Protocol):
    """A hashable description of a computation from arrays to a list of arrays."""

    @property
    def batched_operands(self) -> tuple[int, ...]:
        """The positions of the operands whose axis 0 is a batch of independent samples, as that of the results is.

        `vmap` over these operands makes the batch longer. It is empty if the computation has no such axis.
        """

    def implementation(self, target: Target) -> Callable[..., list[jax.Array]]:
        """Return the function for `target`. `Target()` asks for the portable one."""

    def explain(self, operands: Sequence[Any], target: Target) -> Explanation | None:
        """Say which kernel runs on operands of these shapes and dtypes. None means that it is no single kernel."""


@runtime_checkable
class KnownResults(Protocol):
    """A request that can often tell the types of its results, which saves tracing its portable implementation."""

    def result_types(self, operands: Sequence[jax.core.ShapedArray]) -> list[jax.core.ShapedArray] | None:
        """Return the types, or None if it takes a trace."""


class HeldWeakly:
    """The base of a primitive's parameter that may refer to a model's weights.

    JAX's global caches keep their keys alive, and so would keep the model. They hold only callables weakly.
    """

    def __call__(self) -> None:
        raise TypeError("it is callable only to be held weakly")


_dispatch_p = Primitive("jacl_dispatch_at_lowering")
_dispatch_p.multiple_results = True


def dispatch_at_lowering(request: Request, *operands: Any) -> list[jax.Array]:
    """Compute `request` with the implementation that suits the device that runs it."""
    return _dispatch_p.bind(*operands, request=request)


_compiled_call = jax.jit(dispatch_at_lowering, static_argnums=0)


def _evaluate(*operands: jax.Array, request: Request) -> list[jax.Array]:
    with jax.disable_jit(False):  # Or this would call itself under `jax.disable_jit()`.
        return _compiled_call(request, *operands)


def _infer(*operands: Any, request: Request) -> list[Any]:
    if isinstance(request, KnownResults) and (known := request.result_types(operands)) is not None:
        return known
    # Tracing gives the results' shardings along with their shapes, and reports mismatched shardings.
    return jax.make_jaxpr(request.implementation(Target()))(*operands).out_avals


def _unsplit_devices(context: Any) -> int:
    """Return the number of devices that one call spans. Inside `shard_map`, each device has a call of its own."""
    return math.prod(size for axis, size in context.mesh.shape.items() if axis not in context.manual_axes)


def _target(context: Any, platform: str | None) -> Target:
    module = context.module_context
    devices = getattr(module.axis_context, "num_devices", None) or _unsplit_devices(module.axis_context)
    if jax.__version_info__ < (0, 12) and module.shape_poly_state.has_platform_index_argument:
        platform = None  # With several platforms, these versions reuse the first one's code for nested calls.
    return Target(platform, devices, module.lowering_parameters.for_export, donated=_donated_shapes(module))


def _donated_shapes(module: Any) -> frozenset[tuple[int, ...]]:
    """Return the shapes of the buffers that are donated to the whole program."""
    main = module.symbol_table["main"]
    if "arg_attrs" not in main.attributes:
        return frozenset()
    arguments = zip(main.type.inputs, main.arg_attrs, strict=True)
    return frozenset(tuple(kind.shape) for kind, marks in arguments if any(mark in marks for mark in _DONATION_MARKS))


def _lower(context: Any, *operands: Any, request: Request, platform: str | None) -> Any:
    return mlir.lower_fun(request.implementation(_target(context, platform)))(context, *operands)


@dataclasses.dataclass(frozen=True)
class _MappedRequest(HeldWeakly):
    """Another request under `vmap`. The operands that are `mapped` have the new axis first, as the results do."""

    request: Request
    mapped: tuple[bool, ...]
    batched_operands = ()

    def implementation(self, target: Target) -> Callable[..., list[jax.Array]]:
        function = self.request.implementation(dataclasses.replace(target, mapped=True))
        return jax.vmap(function, tuple(0 if is_mapped else None for is_mapped in self.mapped))

    def explain(self, operands: Sequence[Any], target: Target) -> Explanation | None:
        one_of_each = [
            jax.ShapeDtypeStruct(operand.shape[int(is_mapped) :], operand.dtype)
            for operand, is_mapped in zip(operands, self.mapped, strict=True)
        ]
        return self.request.explain(one_of_each, dataclasses.replace(target, mapped=True))


def _batch(operands: Sequence[jax.Array], axes: Sequence[int | None], *, request: Request) -> Any:
    moved = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes, strict=True)]
    mapped = tuple(position for position, axis in enumerate(axes) if axis is not None)
    if mapped == request.batched_operands:
        outer, inner = moved[mapped[0]].shape[:2]
        merged = [merge_leading_axes(x) if at in mapped else x for at, x in enumerate(moved)]
        results = [split_leading_axis(y, outer, inner) for y in dispatch_at_lowering(request, *merged)]
    else:
        results = dispatch_at_lowering(_MappedRequest(request, tuple(axis is not None for axis in axes)), *moved)
    return results, [0] * len(results)


def _differentiate(operands: Sequence[jax.Array], tangents: Sequence[Any], *, request: Request) -> Any:
    moving = [index for index, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]

    def partially(*varied: jax.Array) -> list[jax.Array]:
        replaced = dict(zip(moving, varied, strict=True))
        return request.implementation(Target())(*(replaced.get(at, given) for at, given in enumerate(operands)))

    return jax.jvp(partially, [operands[index] for index in moving], [tangents[index] for index in moving])


_dispatch_p.def_impl(_evaluate)
_dispatch_p.def_abstract_eval(_infer)
batching.primitive_batchers[_dispatch_p] = _batch
ad.primitive_jvps[_dispatch_p] = _differentiate
for _platform in _PLATFORMS:
    mlir.register_lowering(_dispatch_p, functools.partial(_lower, platform=_platform), platform=_platform)


def _elementwise(name: str, implementation: Callable[..., jax.Array]) -> Primitive:
    """Define a primitive over arrays of one shape and dtype, lowered as `implementation(target, *arrays)`."""

    def lower(context: Any, *operands: Any, platform: str | None) -> Any:
        function = functools.partial(implementation, _target(context, platform))
        return mlir.lower_fun(function, multiple_results=False)(context, *operands)

    primitive = Primitive(name)
    primitive.def_impl(functools.partial(implementation, Target()))
    primitive.def_abstract_eval(lambda first, *others: first)
    for platform in _PLATFORMS:
        mlir.register_lowering(primitive, functools.partial(lower, platform=platform), platform=platform)
    return primitive


def _fence(target: Target, x: jax.Array) -> jax.Array:
    x = jax.lax.optimization_barrier(x)
    # jax 0.10 drops barriers before it fuses CPU loops. It keeps to a layout, but cannot shard one.
    return with_layout_constraint(x, Layout(tuple(range(x.ndim)))) if target == Target("cpu") and x.ndim else x


_materialize_p = _elementwise("jacl_materialize", _fence)
batching.defvectorized(_materialize_p)
ad.deflinear2(_materialize_p, lambda cotangent, _: [cotangent])


def materialize(x: jax.Array) -> jax.Array:
    """Return `x`, written to memory. XLA would otherwise compute it again in each consumer, or for each tap."""
    return _materialize_p.bind(x)


def _multiply_high(target: Target, first: jax.Array, second: jax.Array) -> jax.Array:
    is_sharded = target.devices > 1 or jax.sharding.get_abstract_mesh().manual_axes
    is_missing = target.platform == "cpu" and jax.__version_info__ < (0, 11)
    if jax.__version_info__ >= (0, 12) or not (is_sharded or target.exported or is_missing):
        return jax.lax.mulhi(first, second)
    # Older versions cannot partition `mulhi`, or put it in every CPU loop. This form is as exact, but XLA can make it
    # three times slower by widening a multiplier ahead of time.
    with jax.enable_x64(True):
        return ((first.astype(np.int64) * second.astype(np.int64)) >> 32).astype(np.int32)


def _batch_high_word(operands: Sequence[jax.Array], axes: Sequence[int | None]) -> tuple[jax.Array, int]:
    mapped = [
        array if axis is None else jnp.moveaxis(array, axis, 0) for array, axis in zip(operands, axes, strict=True)
    ]
    return high_word(*jnp.broadcast_arrays(*mapped)), 0


_high_word_p = _elementwise("jacl_high_word", _multiply_high)
batching.primitive_batchers[_high_word_p] = _batch_high_word


def high_word(first: jax.Array, second: jax.Array) -> jax.Array:
    """Return the upper 32 bits of the product of two int32 arrays of one shape."""
    return _high_word_p.bind(first, second)


@dataclasses.dataclass(frozen=True, eq=False)
class _Literal(HeldWeakly):
    values: np.ndarray = dataclasses.field(repr=False)


_embed_p = Primitive("jacl_embed")
_embed_p.def_impl(lambda *, literal: jnp.asarray(literal.values))
_embed_p.def_abstract_eval(lambda *, literal: jax.core.ShapedArray(literal.values.shape, literal.values.dtype))
mlir.register_lowering(_embed_p, lambda context, *, literal: [mlir.ir_constant(literal.values)])


def embed(array: Any) -> jax.Array:
    """Return a concrete array as a constant of the program being traced.

    From jax 0.12 on, an array that a function closes over becomes an argument instead. Hundreds of
    arguments cost more on each call than a small model does, and XLA cannot fold work on them.
    """
    return _embed_p.bind(literal=_Literal(np.asarray(array)))


with jax.core.eval_context():
    _UNTRACED = get_opaque_trace_state()


def is_eager() -> bool:
    """Return whether the caller runs outside every JAX transformation."""
    return get_opaque_trace_state() == _UNTRACED


def varying_axes(array: jax.Array) -> frozenset[str]:
    """Return the axes of an enclosing `shard_map` along which an array may differ between devices."""
    return jax.typeof(array).manual_axis_type.varying
