"""JAX's elementwise primitives on `Value`s, with XLA's results.

A formula must avoid two cases, which are undefined: an integer divisor of zero, and a shift by the width or more.
"""

import functools
import operator
from collections.abc import Callable, Mapping

import numpy as np

from jacl.arithmetic.steps import elementary, elementary64
from jacl.arithmetic.values import Value
from jacl.core import dtypes

Step = Callable[..., Value]


def convert(x: Value, dtype: np.dtype) -> Value:
    """Convert to any real dtype. Floats saturate as integers, and NaN gives 0."""
    if x.dtype == dtype:
        return x
    x = x.astype(np.float32) if x.dtype in dtypes.HALVES or dtype in dtypes.HALVES else x
    if dtype == dtypes.BOOL:
        return ~x.equals(0)
    if not x.is_float or dtypes.is_float(dtype):
        return x.astype(dtype)
    low, high = dtypes.limits(dtype)
    below_limit = float(np.nextafter(x.dtype.type(high + 1), x.dtype.type(0)))
    whole = x.equals(x).select(x.clip(low, below_limit), 0).astype(dtype if dtype.itemsize >= 4 else np.int32)
    return whole.astype(dtype) if below_limit >= high else (x > below_limit).select(high, whole)


def _select(condition: Value, otherwise: Value, chosen: Value) -> Value:
    if chosen.dtype == dtypes.BOOL:
        return condition & chosen | ~condition & otherwise
    if chosen.dtype in dtypes.HALVES:
        return condition.select(chosen.bits, otherwise.bits).view(chosen.dtype)
    return condition.select(chosen, otherwise)


def _divide(a: Value, b: Value) -> Value:
    """The lowest integer wraps when it is divided by -1."""
    if a.dtype.kind != "i":
        return a / b
    return b.equals(-1).select(-a, a // b.equals(-1).select(1, b))


def _less(a: Value, b: Value) -> Value:
    return ~a & b if a.dtype == dtypes.BOOL else a < b


def _less_or_equal(a: Value, b: Value) -> Value:
    return ~a | b if a.dtype == dtypes.BOOL else a <= b


def _differ(a: Value, b: Value) -> Value:
    return a ^ b if a.dtype == dtypes.BOOL else ~a.equals(b)


def _shift_right(kind: str, x: Value, count: Value) -> Value:
    dtype = np.dtype(f"{kind}{x.dtype.itemsize}")
    return (x.view(dtype) >> count.view(dtype)).view(x.dtype)


# These take half floats as they are. For the others, those are widened first.
ON_BITS: Mapping[str, Step] = {
    "select_n": _select,
    "abs": abs,
    "neg": lambda x: x.negated() if x.is_float else -x,
    **dict.fromkeys(("copy", "stop_gradient", "optimization_barrier"), lambda x: x),
}
EXACT: Mapping[str, Step] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    **{name: operator.methodcaller("apply", name) for name in ("sqrt", "floor", "ceil")},
    "round": lambda x: x.apply("roundeven"),
    "div": _divide,
    "rem": lambda a, b: a - _divide(a, b) * b,
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype),
    "min": lambda a, b: a.ieee_minimum(b) if a.is_float else a.minimum(b),
    "max": lambda a, b: a.ieee_maximum(b) if a.is_float else a.maximum(b),
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "eq": lambda a, b: ~_differ(a, b),
    "ne": _differ,
    "lt": _less,
    "le": _less_or_equal,
    "gt": lambda a, b: _less(b, a),
    "ge": lambda a, b: _less_or_equal(b, a),
    "shift_left": operator.lshift,
    "shift_right_arithmetic": functools.partial(_shift_right, "i"),
    "shift_right_logical": functools.partial(_shift_right, "u"),
    # These two are jitted functions of `steps/float32.py`.
    "rounded_quotient": operator.truediv,
    "rounded_multiply_add": lambda a, b, c: convert(a, dtypes.FLOAT32).multiply_add(b, c),
}
# For floats of up to 32 bits: each function, and about how many instructions it takes.
ELEMENTARY: Mapping[str, tuple[Step, int]] = {
    **{name: (getattr(elementary, name), 25) for name in ("exp", "expm1", "log", "log1p", "tanh", "logistic", "rsqrt")},
    "erfc": (elementary.erfc, 35),
    **{name: (getattr(elementary, name), 100) for name in ("sin", "cos", "atan2")},
    "pow": (elementary.power, 100),
    "rem": (elementary.remainder, 100),
}
# XLA has vector code of its own for the others.
ELEMENTARY_64: Mapping[str, tuple[Step, int]] = {
    **{name: (getattr(elementary64, name), 200) for name in ("exp", "sin", "cos", "log", "atan2")},
    "pow": (elementary64.power, 300),
    "rem": (elementary64.remainder, 100),
    "rsqrt": ELEMENTARY["rsqrt"],
}
