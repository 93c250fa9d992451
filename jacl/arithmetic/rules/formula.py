"""A rule that is written in `jax.numpy`. Kernels evaluate its jaxpr on `Value`s, so it has no second definition."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jacl.arithmetic.array_values import ArrayValue
from jacl.arithmetic.parameters import lane_dtype
from jacl.arithmetic.rules.output_stage import Stored
from jacl.arithmetic.steps.primitives import ELEMENTARY, ELEMENTARY_64, EXACT, ON_BITS, Step, convert
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}  # The parameter that holds what each one calls.


@pytree
class Formula(Stored):
    """An elementwise `function` of arrays that broadcast, and its `jaxpr` for scalars.

    Of complex numbers it can only be a copy or a conversion, which a kernel applies to each part.

    Attributes:
        dtypes: Those of its arguments, its steps and its result.
        cost: About how many instructions it takes.
    """

    function: Callable[..., jax.Array] = static()
    jaxpr: Any = static()
    dtype: np.dtype = static()
    dtypes: frozenset[np.dtype] = static()
    cost: int = static()
    low = high = None

    def on_stored(self, *values: Value) -> Value:
        """Apply the function to values in their own dtypes, where other rules take widened ones."""
        if isinstance(values[0], ArrayValue):
            with jax.enable_x64(any(dtype.itemsize >= 8 for dtype in self.dtypes)):
                return ArrayValue(self.function(*(value.array for value in values)))  # type: ignore[attr-defined]
        return _Interpreter(values[0]).run(self.jaxpr, values)[0]

    def unclamped(self, *values: Value) -> Value:
        stored = (value.astype(aval.dtype) for value, aval in zip(values, self.jaxpr.in_avals, strict=True))
        return self.on_stored(*stored).astype(lane_dtype(self.dtype))

    __call__ = unclamped

    @property
    def steps(self) -> set[str]:
        """The names of its primitives."""
        return set(map(_name, _equations(self.jaxpr)))

    @property
    def suits_epilogue(self) -> bool:
        """Whether it is a short function from float32 to float32, which a layer can repeat for each register."""
        ends = {aval.dtype for aval in (*self.jaxpr.in_avals, *self.jaxpr.out_avals)}
        return ends == {dtypes.FLOAT32} and self.dtypes <= {dtypes.FLOAT32, dtypes.BOOL} and self.cost < 100


def part_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype of a complex number's parts, and any other as it is."""
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


@functools.lru_cache(maxsize=1024)
def formula_of(function: Callable[..., jax.Array], arguments: tuple[np.dtype, ...], result: np.dtype) -> Formula | None:
    """Return a function of arrays of these dtypes as a rule, or None if kernels lack one of its steps or it has none.

    >>> import jax.numpy as jnp
    >>> [formula_of(jnp.tanh, (dtype,), dtype) is None for dtype in (dtypes.FLOAT32, dtypes.FLOAT64)]
    [False, True]
    """
    ends = (*arguments, result)
    is_complex = all(dtype.kind == "c" for dtype in ends)
    if not is_complex and not all(dtype.kind in "biuf" or dtype in dtypes.HALVES for dtype in ends):
        return None
    with jax.enable_x64(any(dtype.itemsize >= 8 for dtype in ends)), jax.disable_jit(False):
        jaxpr = jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct((), dtype) for dtype in arguments))
    equations = list(_equations(jaxpr))
    variables = [atom for each in equations for atom in each.outvars]
    used = frozenset({*arguments, *(np.dtype(variable.aval.dtype) for variable in variables)})
    if not all(map(_is_known, equations)) or (len(arguments) == 1 and not equations):
        return None
    cost = sum(_library(each)[_name(each)][1] if _is_elementary(each) else 1 for each in equations)
    return Formula(function, jaxpr, result, used, cost)


def _name(equation: Any) -> str:
    """Return the primitive's name, or that of a jitted function which is one step."""
    is_step = equation.primitive.name == "jit" and equation.params["name"].startswith("rounded_")
    return equation.params["name"] if is_step else equation.primitive.name


def _equations(closed: Any) -> Iterator[Any]:
    for equation in getattr(closed, "jaxpr", closed).eqns:
        yield from _equations(equation.params[_CALLS[_name(equation)]]) if _name(equation) in _CALLS else [equation]


def _is_elementary(equation: Any) -> bool:
    return _name(equation) in ELEMENTARY and dtypes.is_float(equation.outvars[0].aval.dtype)


def _library(equation: Any) -> Mapping[str, tuple[Step, int]]:
    return ELEMENTARY_64 if equation.outvars[0].aval.dtype == dtypes.FLOAT64 else ELEMENTARY


def _is_known(equation: Any) -> bool:
    name, source, result = _name(equation), equation.invars[0].aval.dtype, equation.outvars[0].aval.dtype
    if "c" in (source.kind, result.kind):
        return name == "convert_element_type" and source.kind == result.kind
    if _is_elementary(equation):
        return name in _library(equation)
    if name == "convert_element_type":  # No CPU has an instruction from float64 to a half float.
        return not (source == dtypes.FLOAT64 and result in dtypes.HALVES and not equation.invars[0].aval.weak_type)
    if name == "round":
        return equation.params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN
    if name == "sign":
        return not dtypes.is_float(source)
    return equation.params["y"] > 0 if name == "integer_pow" else name in ON_BITS or name in EXACT


class _Interpreter:
    """Evaluates jaxprs on values that have the lanes of a `model`.

    As XLA does, it fuses a product of floats into a sum, and multiplies by the reciprocal of a constant divisor.
    """

    def __init__(self, model: Value) -> None:
        self._model = model
        self._factors: dict[Value, Sequence[Value]] = {}

    def run(self, closed: Any, arguments: Sequence[Value]) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = [self._constant(number, number.dtype) for number in getattr(closed, "consts", ())]
        values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *arguments), strict=True))

        def read(atom: Any) -> Value:
            return self._constant(atom.val, atom.aval.dtype) if hasattr(atom, "val") else values[atom]

        for equation in jaxpr.eqns:
            operands, inner = [read(atom) for atom in equation.invars], _CALLS.get(_name(equation))
            results = self.run(equation.params[inner], operands) if inner else [self._step(equation, operands)]
            values |= zip(equation.outvars, results, strict=True)
        return [read(atom) for atom in jaxpr.outvars]

    def _constant(self, number: Any, dtype: np.dtype) -> Value:
        return self._model.constant(np.asarray(number).item(), dtype)

    def _step(self, equation: Any, operands: Sequence[Value]) -> Value:
        name, dtype = _name(equation), np.dtype(equation.outvars[0].aval.dtype)
        if name in ON_BITS:
            return ON_BITS[name](*operands)
        if name == "convert_element_type":
            return convert(operands[0], part_dtype(dtype))
        wide = [operand.astype(np.float32) if operand.dtype in dtypes.HALVES else operand for operand in operands]
        result = self._compute(equation, wide)
        return result.astype(dtype) if dtype in dtypes.HALVES else result

    def _compute(self, equation: Any, operands: Sequence[Value]) -> Value:
        name, first, last = _name(equation), operands[0], equation.invars[-1]
        if _is_elementary(equation):
            return _library(equation)[name][0](*operands)
        if name == "integer_pow":
            return math.prod([first] * (equation.params["y"] - 1), start=first)  # type: ignore[call-overload]
        if name == "div" and first.is_float and isinstance(last, Literal):
            return first * (1 / float(last.val))
        for product, term in (operands, operands[::-1]) if name == "add" else ():
            if product in self._factors:
                return self._factors[product][0].multiply_add(self._factors[product][1], term)
        result = EXACT[name](*operands)
        if name == "mul" and result.dtype == dtypes.FLOAT32:
            self._factors[result] = operands
        return result
