"""Computes the equations that read only constants. NumPy does the common ones, since JAX would compile each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from jacl.core import dtypes
from jacl.core.explanation import Target
from jacl.formats.jaxpr.terms import Params, dtype_of

# The elementwise primitives. Each takes the primitive's operands. Those without a function are left to JAX.
POINTWISE: dict[str, Callable[..., np.ndarray] | None] = {
    **{name: getattr(np, name) for name in ("add", "abs", "square", "sign")},
    **dict.fromkeys(("pow", "integer_pow", "logistic", "erf", "erfc", "exp", "expm1", "log", "log1p", "tanh")),
    **dict.fromkeys(("sin", "cos", "floor", "ceil", "round", "convert_element_type")),
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "max": np.maximum,
    "min": np.minimum,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "select_n": lambda which, *cases: np.select([which <= at for at in range(len(cases))], cases, cases[-1]),
}


def compute(equation: JaxprEqn, params: Params, values: Sequence[Any]) -> Sequence[Any]:
    """Return an equation's results. Its operands first get back the dtypes that it expects."""
    expected = map(dtype_of, equation.invars)
    values = [x if x.dtype == dtype else x.astype(dtype) for x, dtype in zip(values, expected, strict=True)]
    if "request" in params:  # One of jacl's operators, or a model.
        return params["request"].implementation(Target())(*values)
    results = equation.primitive.bind(*values, **params)
    return results if equation.primitive.multiple_results else [results]


def compute_pointwise(equation: JaxprEqn, params: Params, values: Sequence[np.ndarray]) -> np.ndarray:
    """Return the result of an elementwise equation, for operands that broadcast."""
    name, dtype = equation.primitive.name, dtype_of(equation.outvars[0])
    function = POINTWISE[name]
    with np.errstate(all="ignore"):
        if name == "convert_element_type" and (dtypes.is_float(dtype) or not dtypes.is_float(values[0].dtype)):
            return values[0].astype(dtype, copy=False)
        if function is not None and (name != "div" or dtypes.is_float(dtype)):
            return np.asarray(function(*values)).astype(dtype, copy=False)
    return np.asarray(compute(equation, params, np.broadcast_arrays(*values))[0])
