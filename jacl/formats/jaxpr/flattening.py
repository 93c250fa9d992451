"""Turns a jaxpr into terms: calls are inlined, constants computed, and what changes nothing is dropped."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal

from jacl.core import dtypes
from jacl.core.recording import RecordedCall, RecordedModel, recording
from jacl.formats.jaxpr.constants import POINTWISE, compute, compute_pointwise
from jacl.formats.jaxpr.control_flow import CONTROL_FLOW
from jacl.formats.jaxpr.jaxprs import Bindings, has_free_length, inner_jaxpr
from jacl.formats.jaxpr.rearranging import rearranged
from jacl.formats.jaxpr.step import expansion_for
from jacl.formats.jaxpr.term_builder import EXACT_PRIMITIVES, TermBuilder
from jacl.formats.jaxpr.terms import Params, Term, Unsupported, dtype_of

_CALLS = {"jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat", "remat2", "checkpoint"}
_RECORDED: dict[type, str] = {RecordedCall: "operator", RecordedModel: "model"}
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

        outer = self.terms.equation
        for equation in jaxpr.eqns:
            self.terms.equation = outer if self._keeps_line else equation
            terms.update(zip(equation.outvars, self._results(equation, [*map(read, equation.invars)]), strict=True))
        self.terms.equation = outer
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

    def _results(self, equation: JaxprEqn, operands: list[Term]) -> Sequence[Term]:
        name, params = equation.primitive.name, self._bindings.sized(equation.params)
        results = [self._bindings.sized_result(var.aval) for var in equation.outvars]
        if name in _CALLS:
            function = params.get("jaxpr") or params["call_jaxpr"]
            # The equations of JAX's own jitted functions have the lines of whatever called them first.
            is_jaxs = name == "jit" and "/jax/" in (inner_jaxpr(function).debug_info.func_filename or "")
            return (self._inline_at_this_line if is_jaxs else self.inline)(function, operands)
        if name == "call_hi_primitive":  # From jax 0.12 on, some functions stay whole until they are lowered.
            return self.call(functools.partial(equation.primitive.to_lojax, **params), operands)
        if name in _COPIES or not results:
            return operands[: len(results)]
        if name in CONTROL_FLOW:
            return CONTROL_FLOW[name](self, params, operands, results)
        if equation.effects or name.endswith("callback"):  # Even on constants, it must not run now.
            return [self.terms.refused(name, operands, result, "side effects are not supported") for result in results]
        if name == "dim_as_value":
            return [self._unfolded(self.terms.constant(np.asarray(params["dim"], results[0].dtype)))]
        if name not in _KEEP_BROADCASTS and has_free_length(equation) and all(x.value is not None for x in operands):
            return self._of_free_length(name, params, operands, results)
        if all(isinstance(item.dtype, np.dtype) for item in (*operands, *results)):  # Random keys are not.
            moved = rearranged(self.terms, name, params, operands, results)
            simplified = moved or self._pointwise(equation, params, operands)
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
        moved = rearranged(self.terms, name, params, operands, results)
        return moved or self._computed(name, params, operands, results)

    def _unfolded(self, constant: Term) -> Term:
        return self.terms.term("unfolded", [constant], {}, constant)

    def _computed(self, name: str, params: Params, operands: Sequence[Term], results: Sequence[Any]) -> list[Term]:
        """Return the results of a primitive that reads the inputs: by its expansion, or else as it is."""
        if not any(math.prod(result.shape) for result in results):
            return [self.terms.constant(np.zeros(result.shape, result.dtype)) for result in results]
        name = _RECORDED.get(type(params.get("request")), name)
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

    def _pointwise(self, equation: JaxprEqn, params: Params, operands: list[Term]) -> list[Term] | None:
        """Return the result of an elementwise primitive, broadcast after the operation and not before it."""
        name = equation.primitive.name
        if name not in POINTWISE or not all(math.prod(operand.shape) for operand in operands):
            return None
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        if name == "mul" and (masked := self._masked(operands, shape)):
            return masked
        operands = [self.terms.unbroadcast(operand) for operand in operands]
        if all(operand.value is not None for operand in operands):
            term = self.terms.constant(compute_pointwise(equation, params, [operand.value for operand in operands]))
        else:
            smaller = np.broadcast_shapes(*(operand.shape for operand in operands))
            result = jax.ShapeDtypeStruct(smaller, dtype_of(equation.outvars[0]))
            term = self._trivial(equation, operands) or self._computed(name, params, operands, [result])[0]
        return [self.terms.broadcast(term, shape)]

    def _masked(self, factors: list[Term], shape: tuple[int, ...]) -> list[Term] | None:
        """XLA takes a product with converted bools of the same shape as a choice, so a masked NaN becomes 0."""
        for mask, x in (factors, factors[::-1]):
            is_mask = mask.primitive == "convert_element_type" and mask.operands[0].dtype == dtypes.BOOL
            if is_mask and mask.shape == shape and x.value is None and dtypes.is_float(x.dtype):
                return self.call(lambda mask, x: jax.numpy.where(mask, x, 0), [mask.operands[0], x])
        return None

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
