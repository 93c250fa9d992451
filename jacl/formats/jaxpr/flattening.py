"""Turns a jaxpr into terms: calls are inlined, constants computed, and what changes nothing is dropped."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal

from jacl.core import dtypes
from jacl.core.recording import RecordedCall, RecordedModel, recording
from jacl.formats.jaxpr.constants import POINTWISE, compute, compute_pointwise
from jacl.formats.jaxpr.jaxprs import Bindings, equations_of, has_free_length, inner_jaxpr
from jacl.formats.jaxpr.step import expansion_for
from jacl.formats.jaxpr.term_builder import EXACT_PRIMITIVES, TermBuilder
from jacl.formats.jaxpr.terms import Term, Unsupported, dtype_of

Params = Mapping[str, Any]

_CALLS = {"jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat", "remat2", "checkpoint"}
_COPIES = {
    *("copy", "copy_p", "stop_gradient", "name", "device_put", "optimization_barrier"),
    *("sharding_constraint", "layout_constraint", "reshard", "jacl_materialize"),
}
# The second operand with which a primitive returns its first. All but `sub` and `div` take either order.
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "max": -math.inf, "min": math.inf}
# Of constants that repeat along a free length, these make others that do. A saved file broadcasts those.
_KEEP_BROADCASTS = {"broadcast_in_dim", "reshape", "squeeze", "transpose", *POINTWISE}


class Flattener:
    """Turns equations into the terms of one builder."""

    def __init__(self, bindings: Bindings) -> None:
        self.terms, self._bindings = TermBuilder(), bindings
        self._keeps_line = False

    def inline(self, function: Any, arguments: Sequence[Term]) -> list[Term]:
        """Return the results of a jaxpr, which may be closed over constants."""
        jaxpr, constants = inner_jaxpr(function), map(self._constant, getattr(function, "consts", ()))
        terms = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

        def read(atom: Any) -> Term:
            return self._constant(atom.val, dtype_of(atom)) if isinstance(atom, Literal) else terms[atom]

        for equation in jaxpr.eqns:
            self._enter(equation)
            terms.update(zip(equation.outvars, self._results(equation, [*map(read, equation.invars)]), strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def call(self, function: Callable[..., Any], arguments: Sequence[Term]) -> list[Term]:
        """Return the results of one of jacl's own JAX functions. Their terms name the current line of the user's."""
        shapes = [jax.ShapeDtypeStruct(term.shape, term.dtype) for term in arguments]
        with recording(), jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            jaxpr = jax.make_jaxpr(function)(*shapes)
        return self._inline_at_this_line(jaxpr, arguments)

    def _inline_at_this_line(self, function: Any, arguments: Sequence[Term]) -> list[Term]:
        kept_line, self._keeps_line = self._keeps_line, True
        results = self.inline(function, arguments)
        self._keeps_line = kept_line
        return results

    def _constant(self, value: Any, dtype: np.dtype | None = None) -> Term:
        value = self._bindings.as_traced(value)
        return self.terms.constant(value if dtype is None else np.asarray(value, dtype))

    def _enter(self, equation: JaxprEqn) -> None:
        self.terms.equation = self.terms.equation if self._keeps_line else equation

    def _results(self, equation: JaxprEqn, operands: list[Term]) -> Sequence[Term]:
        name, params = equation.primitive.name, self._bindings.sized(equation.params)
        results = [self._bindings.sized_result(var.aval) for var in equation.outvars]
        if name in _CALLS:
            function = params.get("jaxpr") or params["call_jaxpr"]
            # The equations of JAX's own jitted functions have the lines of whatever called them first.
            is_jaxs = name == "jit" and "/jax/" in (inner_jaxpr(function).debug_info.func_filename or "")
            return (self._inline_at_this_line if is_jaxs else self.inline)(function, operands)
        if name in _COPIES or not results:
            return operands[: len(results)]
        if name in ("cond", "scan", "while"):
            return getattr(self, f"_{name}")(equation, params, operands, results)
        if name == "dim_as_value":
            return [self._unfolded(self.terms.constant(np.asarray(params["dim"], results[0].dtype)))]
        if name not in _KEEP_BROADCASTS and has_free_length(equation) and all(x.value is not None for x in operands):
            return self._of_free_length(name, params, operands, results)
        if all(isinstance(item.dtype, np.dtype) for item in (*operands, *results)):  # Random keys are not.
            simplified = self._moved(name, params, operands, results) or self._pointwise(equation, params, operands)
            if simplified:
                return simplified
        if all(operand.value is not None for operand in operands):
            values = compute(equation, params, [operand.value for operand in operands])
            return [self.terms.constant(value) for value in values]
        return self._computed(name, params, operands, results)

    def _of_free_length(self, name: str, params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term]:
        """Leave to run time what a length makes of constants, so that a saved file can compute it for any length."""
        if name == "iota":
            axis, shape = params["dimension"], params["shape"]
            positions = self._unfolded(self.terms.constant(np.arange(shape[axis], dtype=np.int32)))
            return self.call(lambda x: lax.broadcast_in_dim(x.astype(params["dtype"]), shape, [axis]), [positions])
        if name == "slice" and set(params["strides"] or [1]) == {1}:
            starts = [self.terms.constant(np.int32(start)) for start in params["start_indices"]]
            name, operands = "dynamic_slice", [*operands, *starts]
        first = int(name in ("dynamic_slice", "gather"))  # A table stays a constant, and so can be quantized.
        operands = [*operands[:first], *map(self._unfolded, operands[first:])]
        return self._moved(name, params, operands, results) or self._computed(name, params, operands, results)

    def _unfolded(self, constant: Term) -> Term:
        return self.terms.term("unfolded", [constant], {}, constant)

    def _computed(self, name: str, params: Params, operands: Sequence[Term], results: Sequence[Any]) -> list[Term]:
        """Return the results of a primitive that reads the inputs: by its expansion, or else as it is."""
        if not any(math.prod(result.shape) for result in results):
            return [self.terms.constant(np.zeros(result.shape, result.dtype)) for result in results]
        name = {RecordedCall: "operator", RecordedModel: "model"}.get(type(params.get("request")), name)  # type: ignore
        whole = Term(name, tuple(operands), params, tuple(results[0].shape), results[0].dtype, position=-1)
        try:
            if expand := expansion_for(whole):
                return self._expanded(expand, whole, results)
        except Unsupported as error:
            return [self.terms.refused(name, operands, result, str(error)) for result in results]
        if len(results) == 1 and name not in ("operator", "model"):
            return [self.terms.term(name, operands, params, results[0])]
        return self.terms.results(name, operands, params, results)

    def _expanded(self, expand: Callable[..., Any], whole: Term, results: Sequence[Any]) -> list[Term]:
        pairs = zip(self.call(functools.partial(expand, whole), whole.operands), results, strict=True)
        shaped = [(self.terms.reshape(term, tuple(result.shape)), result.dtype) for term, result in pairs]
        is_exact = whole.primitive in EXACT_PRIMITIVES
        return [term if is_exact else self.terms.narrowed(term, dtype) for term, dtype in shaped]

    def _moved(self, name: str, params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term] | None:
        """Return the results of a primitive that only rearranges one array."""
        terms, shape = self.terms, tuple(results[0].shape)
        if name in ("split", "unstack"):
            return self._parts(operands[0], params["axis"], params.get("sizes"), results)
        if name == "reshape" and params["dimensions"] is not None:
            return [terms.reshape(terms.transpose(operands[0], params["dimensions"]), shape)]
        if name in ("reshape", "squeeze"):
            return [terms.reshape(operands[0], shape)]
        if name == "transpose":
            return [terms.transpose(operands[0], params["permutation"])]
        if name == "slice":
            ends = params["start_indices"], params["limit_indices"], params["strides"] or [1] * len(shape)
            return [terms.slice(operands[0], list(map(range, *ends)))]
        if name == "broadcast_in_dim":
            axes = params["broadcast_dimensions"]
            x = terms.transpose(operands[0], np.argsort(axes).tolist())
            aligned = tuple(operands[0].shape[axes.index(axis)] if axis in axes else 1 for axis in range(len(shape)))
            return [terms.broadcast(terms.reshape(x, aligned), shape)]
        return None

    def _parts(self, x: Term, axis: int, sizes: Sequence[int] | None, results: Sequence[Any]) -> list[Term]:
        parts, start = [], 0
        for size, result in zip(sizes or [1] * len(results), results, strict=True):
            ranges = [range(start, start + size) if at == axis else range(length) for at, length in enumerate(x.shape)]
            parts.append(self.terms.reshape(self.terms.slice(x, ranges), tuple(result.shape)))
            start += size
        return parts

    def _pointwise(self, equation: JaxprEqn, params: Params, operands: list[Term]) -> list[Term] | None:
        """Return the result of an elementwise primitive, broadcast after the operation and not before it."""
        name = equation.primitive.name
        if name not in POINTWISE or not all(math.prod(operand.shape) for operand in operands):
            return None
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        operands = [self.terms.unbroadcast(operand) for operand in operands]
        if all(operand.value is not None for operand in operands):
            term = self.terms.constant(compute_pointwise(equation, params, [operand.value for operand in operands]))
        else:
            smaller = np.broadcast_shapes(*(operand.shape for operand in operands))
            result = jax.ShapeDtypeStruct(smaller, dtype_of(equation.outvars[0]))
            term = self._trivial(equation, operands) or self._computed(name, params, operands, [result])[0]
        return [self.terms.broadcast(term, shape)]

    def _trivial(self, equation: JaxprEqn, operands: list[Term]) -> Term | None:
        """Return the result of an elementwise primitive if it is one of the operands, at most rounded."""
        name, scalars = equation.primitive.name, [operand.scalar for operand in operands]
        given, wanted = dtype_of(equation.invars[0]), dtype_of(equation.outvars[0])
        if name == "convert_element_type" and (given == wanted or all(map(dtypes.is_float, (given, wanted)))):
            return operands[0] if given == wanted else self.terms.narrowed(operands[0], wanted)
        if name == "select_n" and scalars[0] is not None:
            return operands[1 + min(max(int(scalars[0]), 0), len(operands) - 2)]
        if name in _NEUTRAL and given == wanted:
            for position in (1,) if name in ("sub", "div") else (1, 0):
                if scalars[position] == _NEUTRAL[name]:
                    return operands[1 - position]
        return None

    def _cond(self, equation: JaxprEqn, params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term]:
        """Compute every branch and select one, as `vmap` would. So the layers in branches can be quantized."""
        (index, *arguments), branches = operands, params["branches"]
        if index.scalar is not None:
            return self.inline(branches[int(index.scalar)], arguments)
        if any(inner.primitive.name == "while" for branch in branches for inner in equations_of(branch)):
            problem = "a while loop in a branch is not supported, since every branch is computed"
            return [self.terms.refused("cond", operands, result, problem) for result in results]
        outcomes = [self.inline(branch, arguments) for branch in branches]
        self._enter(equation)
        return [self.call(_choose, [index, *cases])[0] for cases in zip(*outcomes, strict=True)]

    def _scan(self, equation: JaxprEqn, params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term]:
        """Unroll the loop. Its parameters vary with JAX's version, but what is stacked has one axis more outside."""
        body, length = inner_jaxpr(params["jaxpr"]), params["length"]
        carried = sum(var.aval.ndim == result.ndim for var, result in zip(body.outvars, results, strict=True))
        unstacked = sum(var.aval.ndim == len(x.shape) for var, x in zip(body.invars, operands, strict=True))
        fixed, carry = operands[: unstacked - carried], operands[unstacked - carried : unstacked]
        steps: list[list[Term]] = []
        for step in range(length)[:: -1 if params["reverse"] else 1]:
            rows = [self._row(x, step) for x in operands[unstacked:]]
            outputs = self.inline(params["jaxpr"], [*fixed, *carry, *rows])
            carry = outputs[:carried]
            steps.insert(0 if params["reverse"] else len(steps), outputs[carried:])
        self._enter(equation)
        if not steps:
            return [*carry, *(self.terms.constant(np.zeros(y.shape, y.dtype)) for y in results[carried:])]
        return [*carry, *(self.call(_stack, rows)[0] for rows in zip(*steps, strict=True))]

    def _row(self, x: Term, index: int) -> Term:
        return self.terms.reshape(self.terms.slice(x, [range(index, index + 1), *map(range, x.shape[1:])]), x.shape[1:])

    def _while(self, equation: JaxprEqn, params: Params, operands: list[Term], results: Sequence[Any]) -> list[Term]:
        """Flatten the condition and the body over new inputs. Constants stay so in them, and the rest is carried."""
        middle, end = params["cond_nconsts"], len(operands) - len(results)
        carried = [at for at, operand in enumerate(operands) if at >= end or operand.value is None]
        inner = [self.terms.input(x.shape, x.dtype) if at in carried else x for at, x in enumerate(operands)]
        condition = self.inline(params["cond_jaxpr"], [*inner[:middle], *inner[end:]])
        after = [*inner[:end], *self.inline(params["body_jaxpr"], inner[middle:])]
        self._enter(equation)
        inputs, body, arguments = ([terms[at] for at in carried] for terms in (inner, after, operands))
        loop = {"inputs": inputs, "condition": condition, "body": body}
        return self.terms.results("while", arguments, loop, inputs)[len(inputs) - len(results) :]


def _choose(index: jax.Array, *cases: jax.Array) -> jax.Array:
    return lax.select_n(index, *cases)


def _stack(*rows: jax.Array) -> jax.Array:
    return jax.numpy.stack(rows)
