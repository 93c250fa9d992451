"""Functions of one, two or three values."""

import functools
from typing import Any

import numpy as np

from bench.sweep.call import Call, functional, sweeps, torch
from bench.sweep.draw import Draw

_TORCH_NAMES = {
    **{"equal": "eq", "floor_mod": "remainder", "power": "pow", "complex_abs": "abs"},
    **{"shift_left": "bitwise_left_shift", "shift_right": "bitwise_right_shift"},
}
# The largest real result, for inputs from -4 to 4. Divisors, and what must be positive, start at 0.25.
_REACH = {"add": 7, "subtract": 7, "multiply": 12, "divide": 8, "squared_difference": 49, "exp": 55, "log": 1.5}
_ACTIVATIONS = {
    **{"relu": "relu", "logistic": "sigmoid", "tanh": "tanh", "gelu": "gelu", "swish": "silu"},
    **{"hard_swish": "hardswish", "leaky_relu": "leaky_relu", "elu": "elu"},
}


def _namesake(draw: Draw) -> Any:
    return lambda *tensors: getattr(torch, _TORCH_NAMES.get(draw.operator, draw.operator))(*tensors)


def _pair(draw: Draw, low: float = -3) -> tuple[Any, Any]:
    """Return two arrays with different quantizations. In the form "broadcast" the second is a vector."""
    shape = draw.image()
    return draw.array(shape), draw.array(shape[-1:] if draw.form == "broadcast" else shape, low, 3)


def _output(draw: Draw) -> dict[str, Any]:
    return {"output": draw.quantization(_REACH.get(draw.operator, 4))}


def _arithmetic(draw: Draw) -> dict[str, Any]:
    """Integers saturate by default, but some cannot."""
    wraps = draw.dtype.itemsize == 8 or draw.operator == "power" or (draw.operator, draw.kind) == ("multiply", "uint32")
    return _output(draw) | ({"overflow": "wrap"} if draw.is_integer and wraps else {})


@sweeps("add", "multiply", forms=("", "broadcast"))
@sweeps("subtract", "minimum", "maximum")
def arithmetic(draw: Draw) -> Call:
    a, b = _pair(draw)
    a = a + b if draw.kind == "uint64" else a  # No difference wraps.
    return Call((a, b), _arithmetic(draw), _namesake(draw), inputs=1 if draw.form else None)


@sweeps("squared_difference")
def squared_difference(draw: Draw) -> Call:
    def loss(a: Any, b: Any) -> Any:
        return functional.mse_loss(a, b, reduction="none")

    return Call(_pair(draw), _arithmetic(draw), loss, lambda a, b: (a - b) ** 2)


@sweeps("divide")
def divide(draw: Draw) -> Call:
    mode = "trunc" if draw.is_integer else None
    return Call(_pair(draw, 0.25), _arithmetic(draw), lambda a, b: torch.div(a, b, rounding_mode=mode))


@sweeps("floor_divide", "floor_mod", "atan2")
def with_a_positive_operand(draw: Draw) -> Call:
    jumps = draw.operator != "atan2" and not draw.is_integer
    fields = _arithmetic(draw) if draw.operator == "floor_divide" else {}
    return Call(_pair(draw, 0.25), fields, _namesake(draw), misses=0.03 * jumps)


@sweeps("power", "shift_left", "shift_right")
def with_a_small_operand(draw: Draw) -> Call:
    shape, fields = draw.image(), _arithmetic(draw) if draw.operator == "power" else {}
    if draw.is_integer:
        return Call(tuple(draw.integers(shape, 0, most, draw.dtype) for most in (5, 3)), fields, _namesake(draw))
    return Call((draw.array(shape, 0.25), draw.array(shape, -2, 2)), {}, _namesake(draw))


@sweeps("prelu")
def prelu(draw: Draw) -> Call:
    shape = draw.image()
    arrays = draw.array(shape), draw.array(shape[-1:], -1, 1)
    return Call(arrays, _output(draw), _namesake(draw), inputs=1, channels_first=True)


@sweeps("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")
def relation(draw: Draw) -> Call:
    return Call(_pair(draw), {}, _namesake(draw), selects=not draw.is_quantized, misses=0.003 * draw.is_quantized)


@sweeps("logical_and", "logical_or", "logical_not", "bitwise_and", "bitwise_or", "bitwise_xor")
def logic(draw: Draw) -> Call:
    return Call(_pair(draw)[: 1 if draw.operator == "logical_not" else 2], {}, _namesake(draw))


@sweeps("bitwise_not")
def bitwise_not(draw: Draw) -> Call:
    x = draw.array(draw.image())
    return Call((x,), {}, _namesake(draw), lambda _: (~x).astype(np.float64))


@sweeps("select")
def select(draw: Draw) -> Call:
    shape = draw.image()
    condition = draw.array(shape, kind="bool")
    return Call((condition, draw.array(shape), draw.array(shape)), {}, lambda *xs: torch.where(*xs), selects=True)


@sweeps("abs", "negative", "exp", "sin", "cos", "floor", "ceil", "round", "log", "sqrt", "rsqrt")
def function(draw: Draw) -> Call:
    x = draw.array(draw.image(), 0.25 if draw.operator in ("log", "sqrt", "rsqrt") else -4)
    # A 16-bit table interpolates between 513 points, which blurs a jump.
    blurs = draw.kind == "qint16" and draw.operator in ("floor", "ceil", "round")
    return Call((x,), _output(draw), _namesake(draw), steps=_table_steps(draw), misses=0.03 * blurs)


def _table_steps(draw: Draw) -> float | None:
    return 64 if draw.kind == "qint16" else None


@sweeps("sign")
def sign(draw: Draw) -> Call:
    return Call((draw.array(draw.image()),), {}, _namesake(draw))


@sweeps("activation", forms=tuple(_ACTIVATIONS))
def activation(draw: Draw) -> Call:
    def apply(name: str, x: Any) -> Any:
        return getattr(functional, name)(x)

    x, counterpart = draw.array(draw.image()), functools.partial(apply, _ACTIVATIONS[draw.form])
    return Call((x,), {"kind": draw.form}, counterpart, steps=_table_steps(draw))


@sweeps("real_part", "imaginary_part", "complex_abs")
def complex_part(draw: Draw) -> Call:
    parts = {"real_part": lambda x: x.real.contiguous(), "imaginary_part": lambda x: x.imag.contiguous()}
    return Call((draw.array(draw.image()),), {}, parts.get(draw.operator) or _namesake(draw))
