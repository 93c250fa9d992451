"""Passes views into calls, branches and loops. Each rule is given the interpreter, for the jaxprs that it holds."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal

from jacl.core.explanation import Target
from jacl.core.primitives import is_eager
from jacl.formats.jaxpr.jaxprs import equations_of, inner_jaxpr
from jacl.kernels.operations import Gather, Move, SliceAt
from jacl.weights.combinations import computed, is_lazy
from jacl.weights.derivatives import with_derivative_of
from jacl.weights.placement import shard_count
from jacl.weights.products import PRODUCTS
from jacl.weights.views import View

Interpreter = Callable[..., list[Any]]


def bind(equation: JaxprEqn, *arrays: Any) -> list[Any]:
    """Apply an equation's primitive as it is."""
    primitive = equation.primitive
    results = primitive.bind(*arrays, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]


def _arrays(values: Sequence[Any]) -> list[Any]:
    return list(map(computed, values))


def _multiplies(jaxpr: Any) -> bool:
    return any(eqn.primitive.name in (*PRODUCTS, "jacl_dispatch_at_lowering") for eqn in equations_of(jaxpr))


def _jit(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any]:
    jaxpr = equation.params["jaxpr"]
    if not (is_eager() and _multiplies(jaxpr)):
        return interpret(jaxpr, *operands)
    donations = enumerate(zip(equation.params["donated_invars"], operands, strict=True))
    donated = tuple(at for at, (is_donated, x) in donations if is_donated and not is_lazy(x))
    results = iter(_compiled(interpret, jaxpr, donated)(*operands))
    return [next(results) if at is None else operands[at] for at in _forwarded(jaxpr)]


@functools.lru_cache(maxsize=64)
def _compiled(interpret: Interpreter, jaxpr: Any, donated: tuple[int, ...]) -> Callable[..., list[Any]]:
    def run(*operands: Any) -> list[Any]:
        return [y for y, at in zip(interpret(jaxpr, *operands), _forwarded(jaxpr), strict=True) if at is None]

    return jax.jit(run, donate_argnums=donated)


def _forwarded(function: Any) -> list[int | None]:
    """Return, for each result of a jaxpr, the position of the argument that it is, or None."""
    jaxpr = inner_jaxpr(function)
    origins: dict[Any, int | None] = {var: at for at, var in enumerate(jaxpr.invars)}

    def origin(atom: Any) -> int | None:
        return None if isinstance(atom, Literal) else origins.get(atom)

    for equation in jaxpr.eqns:
        if equation.primitive.name in ("jit", "remat2"):
            inner = zip(equation.outvars, _forwarded(equation.params["jaxpr"]), strict=True)
            origins |= {var: origin(equation.invars[at]) for var, at in inner if at is not None}
    return list(map(origin, jaxpr.outvars))


def _call(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any]:
    return interpret(equation.params["call_jaxpr"], *operands)


def _remat(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any]:
    params = equation.params
    body = functools.partial(interpret, params["jaxpr"])
    results = jax.checkpoint(body, prevent_cse=bool(np.any(params["prevent_cse"])), policy=params["policy"])(*operands)
    return [y if at is None else operands[at] for y, at in zip(results, _forwarded(params["jaxpr"]), strict=True)]


def _custom_derivative(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any] | None:
    """The function's own rule gives the derivatives, from dequantized operands."""
    jaxpr = equation.params["call_jaxpr"]
    if not _multiplies(jaxpr):
        return None
    return with_derivative_of(
        lambda *values: _arrays(interpret(jaxpr, *values)), lambda *values: bind(equation, *_arrays(values)), *operands
    )


def _cond(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any]:
    def branch(jaxpr: Any) -> Callable[..., list[Any]]:
        return lambda: _arrays(interpret(jaxpr, *operands[1:]))

    branches, platforms = list(map(branch, equation.params["branches"])), equation.params.get("branches_platforms")
    if platforms is None:
        return lax.switch(operands[0], branches)
    named = {name: run for names, run in zip(platforms, branches, strict=True) for name in names or ["default"]}
    return lax.platform_dependent(**named)


class _Carry:
    """What a loop carries. A view that the body hands on unchanged stays outside the loop."""

    def __init__(self, initial: Sequence[Any], body: Any, first: int) -> None:
        origins = _forwarded(body)
        self._fixed = {at: x for at, x in enumerate(initial) if is_lazy(x) and origins[at] == first + at}

    def carried(self, values: Sequence[Any]) -> list[Any]:
        return [None if at in self._fixed else computed(value) for at, value in enumerate(values)]

    def whole(self, carried: Sequence[Any]) -> list[Any]:
        return [self._fixed.get(at, value) for at, value in enumerate(carried)]


def _while(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any]:
    params = equation.params
    middle, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    carry = _Carry(operands[end:], params["body_jaxpr"], end - middle)

    def goes_on(carried: list[Any]) -> Any:
        return interpret(params["cond_jaxpr"], *operands[:middle], *carry.whole(carried))[0]

    def step(carried: list[Any]) -> list[Any]:
        return carry.carried(interpret(params["body_jaxpr"], *operands[middle:end], *carry.whole(carried)))

    if inner_jaxpr(params["cond_jaxpr"]).outvars[0].aval.ndim:
        return _batched_while(goes_on, step, carry, operands[end:])
    return carry.whole(lax.while_loop(goes_on, step, carry.carried(operands[end:])))


def _batched_while(goes_on: Callable[..., Any], step: Callable[..., Any], carry: _Carry, initial: list[Any]) -> Any:
    """After `vmap`, a loop has a condition for each sample, and keeps the values of those that have ended."""

    def masked(carried: list[Any]) -> list[Any]:
        mask = goes_on(carried)

        def select(new: jax.Array, old: jax.Array) -> jax.Array:
            return lax.select(lax.broadcast_in_dim(mask, new.shape, range(mask.ndim)), new, old)

        return jax.tree.map(select, step(carried), carried)

    return carry.whole(lax.while_loop(lambda carried: goes_on(carried).any(), masked, carry.carried(initial)))


def _scan(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any] | None:
    """A stacked view is not scanned, which would copy each layer. The loop counts its steps instead."""
    params, body = equation.params, inner_jaxpr(equation.params["jaxpr"])
    carried, end = _unstacked(body.outvars, equation.outvars), _unstacked(body.invars, equation.invars)
    constants, stacks = operands[: end - carried], operands[end:]
    carry = _Carry(operands[end - carried : end], body, end - carried)
    origins = enumerate(_forwarded(body)[carried:])
    unchanged = {at: operands[origin] for at, origin in origins if origin is not None and origin >= end}

    def step(values: list[Any], scanned: tuple[jax.Array, list[Any]]) -> tuple[list[Any], list[Any]]:
        index, rows = scanned
        rows = [stack.item(index) if row is None else row for stack, row in zip(stacks, rows, strict=True)]
        results = interpret(params["jaxpr"], *constants, *carry.whole(values), *rows)
        outputs = [None if at in unchanged else computed(y) for at, y in enumerate(results[carried:])]
        return carry.carried(results[:carried]), outputs

    arrays = [None if isinstance(stack, View) else computed(stack) for stack in stacks]
    scanned = jnp.arange(params["length"], dtype=np.int32), arrays
    initial = carry.carried(operands[end - carried : end])
    last, outputs = lax.scan(step, initial, scanned, reverse=params["reverse"], unroll=params["unroll"])
    return [*carry.whole(last), *(unchanged.get(at, y) for at, y in enumerate(outputs))]


def _unstacked(inner: Sequence[Any], outer: Sequence[Any]) -> int:
    """A scan's parameters vary with JAX's version, but what it stacks has one axis more outside."""
    return sum(first.aval.ndim == second.aval.ndim for first, second in zip(inner, outer, strict=True))


def _shard_map(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any] | None:
    """Every device is given the whole of each view, and takes its own part."""
    params = equation.params
    mesh, given = params["mesh"], list(zip(operands, params["in_specs"], strict=True))

    def shard(view: View, spec: Any) -> View | None:
        part: View | None = view
        for axis, names in enumerate(spec):
            count = shard_count(mesh, names)
            size = view.shape[axis] // count
            if part and count > 1:
                split = part.reshaped((*part.shape[:axis], count, size, *part.shape[axis + 1 :]))
                index = lax.axis_index(names) if jax.sharding.get_abstract_mesh().manual_axes else 0
                others = [at for at in range(len(view.axes) + 1) if at != axis]
                part = split and split.transposed([axis, *others]).item(index)
        return part

    stays = [isinstance(x, View) and shard(x, spec) is not None for x, spec in given]
    values = [_replicated(x) if lazy else computed(x) for x, lazy in zip(operands, stays, strict=True)]
    specs = tuple(jax.P() if lazy else spec for (_, spec), lazy in zip(given, stays, strict=True))

    def body(*values: Any) -> tuple[Any, ...]:
        parts = [shard(x, spec) if is_lazy(x) else x for x, (_, spec) in zip(values, given, strict=True)]
        return tuple(_arrays(interpret(params["jaxpr"], *parts)))

    options = {"axis_names": params["newly_manual_axes"], "check_vma": params["check_vma"]}
    return list(jax.shard_map(body, mesh=mesh, in_specs=specs, out_specs=params["out_specs"], **options)(*values))


def _replicated(view: View) -> View:
    def gathered(array: Any) -> Any:
        sharding = jax.typeof(array).sharding
        return jax.sharding.reshard(array, sharding.update(spec=jax.P())) if any(sharding.spec) else array

    return jax.tree.map(gathered, view.replace(source=view.source.replicated()))


def _operator(interpret: Interpreter, equation: JaxprEqn, operands: list[Any]) -> list[Any] | None:
    """A call of one of jacl's own kernels is followed into its portable form, if it moves or multiplies a view."""
    if not any(isinstance(x, View) and x.picks is None for x in operands):
        return None
    request = equation.params["request"]
    jaxpr = jax.make_jaxpr(request.implementation(Target()))(*(var.aval for var in equation.invars))
    moves = isinstance(getattr(request, "problem", None), Move | Gather | SliceAt)
    return interpret(jaxpr, *operands) if moves or _multiplies(jaxpr) else None


CONTROL_FLOW: dict[str, Callable[[Interpreter, JaxprEqn, list[Any]], list[Any] | None]] = {
    "closed_call": _call,
    "cond": _cond,
    "custom_jvp_call": _custom_derivative,
    "custom_vjp_call": _custom_derivative,
    "jacl_dispatch_at_lowering": _operator,
    "jit": _jit,
    "remat2": _remat,
    "scan": _scan,
    "shard_map": _shard_map,
    "while": _while,
}
