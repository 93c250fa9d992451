"""Functions of one array: activations, and ACL's elementwise unary layer."""

import math
from collections.abc import Sequence
from typing import Annotated

import jax

from jacl.arithmetic.parameters import InVectors, Table
from jacl.arithmetic.rules.elementwise import LookUp, LookUpByPosition, cheapest_form
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.rules.tables import ByPosition, Tabulation, natural_output, tabulate
from jacl.arithmetic.steps.functions import Function
from jacl.core import dtypes, types
from jacl.core.config import ACTIVATION_RANGES, Config, Output, choice, config, interval, optional, read_float, real
from jacl.core.errors import require
from jacl.core.operator import Operator, named, operator
from jacl.core.plan import Plan
from jacl.core.spec import Spec, require_symmetric, result_like
from jacl.kernels.dispatch import formula_plan, map_plan
from jacl.profiles import Profile, operations, profile_named

# kind: the defaults of the parameters that it takes
_PARAMETERS: dict[str, dict[str, float]] = {
    **{kind: {} for kind in (*ACTIVATION_RANGES, "clamp", "identity", "logistic", "softplus", "hard_swish")},
    **{kind: {} for kind in ("gelu", "gelu_tanh", "abs", "square", "sqrt")},
    "leaky_relu": {"alpha": 0.01},
    "elu": {"alpha": 1.0},
    "swish": {"alpha": 1.0},
    "tanh": {"alpha": 1.0, "beta": 1.0},
    "linear": {"alpha": 1.0, "beta": 0.0},
}
ActivationKind = Annotated[str, choice(*_PARAMETERS)]

_OTHER_FUNCTIONS = (
    "ceil",
    "cos",
    "elu",
    "exp",
    "floor",
    "gelu",
    "gelu_tanh",
    "linear",
    "log",
    "negative",
    "round",
    "sin",
    "softplus",
    "square",
    "swish",
)
_OPERATIONS = {
    "clamp": operations.CLAMP,
    "leaky_relu": operations.LEAKY_RELU,
    "hard_swish": operations.HARD_SWISH,
    "logistic": operations.LOGISTIC,
    "tanh": operations.LOGISTIC,
    "abs": operations.ABS,
    "sqrt": operations.SQRT,
    "rsqrt": operations.RSQRT,
    **dict.fromkeys(_OTHER_FUNCTIONS, operations.FUNCTION),
}
_SIGNED = ("int8", "int16", "int32", "int64")


@config
class ActivationConfig(Config):
    """Options of `activation`.

    Attributes:
        kind: The function. See `activation`.
        alpha: ACL's `a`. By default it is 1, or 0.01 for "leaky_relu".
        beta: ACL's `b`. By default it is 1 for "tanh", and 0 for "linear".
        bounds: The real `(low, high)` of "clamp".
        output: The quantization of the result. If None, the logistic function and tanh fill the dtype with their
            range, and other functions keep the input's.
        profile: The runtime whose rounding to follow.
    """

    kind: ActivationKind = "relu"
    alpha: Annotated[float | None, optional(real())] = None
    beta: Annotated[float | None, optional(real())] = None
    bounds: Annotated[Sequence[float] | None, optional(interval(read_float))] = None
    output: Output = None
    profile: Profile = "acl"


@config
class UnaryConfig(Config):
    """Options of the elementwise functions, such as `exp`, `log`, `sqrt` and `abs`.

    Attributes:
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime whose rounding to follow.
    """

    output: Output = None
    profile: Profile = "acl"


@operator(
    types.REAL,
    rounding=("clamp", "leaky_relu", "hard_swish", "hard_swish of floats", "logistic", "abs", "sqrt", "function"),
)
def activation(x: Spec, *, config: ActivationConfig = ActivationConfig()) -> Plan:
    """Apply an activation function to each value. Quantized values go through a table.

    The kinds, with `a` for alpha and `b` for beta:

    - "relu", "relu6", "relu_n1_to_1", "identity" and "clamp" limit `x` to an interval.
    - "leaky_relu" is `a * x` below zero, and "elu" `a * (exp(x) - 1)`.
    - "logistic" is `1 / (1 + exp(-x))`, "tanh" `a * tanh(b * x)`, and "softplus" `log(1 + exp(x))`.
    - "swish" is `x * logistic(a * x)`, and "hard_swish" `x * relu6(x + 3) / 6`.
    - "gelu" is `x * (1 + erf(x / sqrt(2))) / 2`, and "gelu_tanh" its usual approximation.
    - "linear" is `a * x + b`. The others are "abs", "square" and "sqrt".

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([-100, 0, 20], jnp.int8), jacl.Quantization(0.1))
    >>> y = jacl.activation(x, config=jacl.ActivationConfig(kind="logistic"))
    >>> y.values.tolist(), y.quantization
    ([-128, 0, 97], Quantization(scale=0.00390625, zero_point=-128))
    """
    kind, defaults = config.kind, _PARAMETERS[config.kind]
    given = {name: value for name in ("alpha", "beta") if (value := getattr(config, name)) is not None}
    for name, value in given.items():
        require(name in defaults, name, value, f"kind {kind!r} takes none")
    rule = f"kind {kind!r} {'needs them' if kind == 'clamp' else 'takes none'}"
    require((config.bounds is not None) == (kind == "clamp"), "bounds", config.bounds, rule)
    bounds = {**ACTIVATION_RANGES, "identity": (-math.inf, math.inf)}.get(kind, config.bounds)
    if kind == "hard_swish" and x.dtype == dtypes.FLOAT32:
        hard_swish = profile_named(config.profile).rule(operations.FLOAT_HARD_SWISH, x)
        return formula_plan(result_like(x, config.output), hard_swish, [x])
    function = Function("clamp", *bounds) if bounds else Function(kind, **defaults | given)
    return _plan(x, function, config)


def _plan(x: Spec, function: Function, config: ActivationConfig | UnaryConfig) -> Plan:
    if x.quantization is None:
        return formula_plan(result_like(x, config.output), _evaluate, [x], function=function)
    output = result_like(x, config.output or natural_output(function, x.dtype))
    require_symmetric("x", x)
    require_symmetric("output", output)
    job = Tabulation.of(function, x, output)
    formula = profile_named(config.profile).rule(_OPERATIONS[function.name], job)
    table = Table.of_stored_values(tabulate(formula, job), x.dtype)
    if isinstance(formula, ByPosition) and (is_vector := InVectors.of(x.shape, formula.lanes)):
        tail = Table.of_stored_values(tabulate(formula.scalar, job), x.dtype)
        return map_plan(output, Clamped(LookUpByPosition(table, tail, is_vector), x.dtype), [x])
    return map_plan(output, LookUp(table) if x.dtype in dtypes.BYTES else cheapest_form(table, job), [x])


def _evaluate(x: jax.Array, *, function: Function) -> jax.Array:
    wide = dtypes.accumulator(x.dtype) if dtypes.is_float(x.dtype) else x.dtype
    return function.on_device(x.astype(wide)).astype(x.dtype)


def _unary(name: str, *, doc: str, integers: bool = False) -> Operator:
    def planner(x: Spec, *, config: UnaryConfig = UnaryConfig()) -> Plan:
        return _plan(x, Function(name), config)

    rounding = (_OPERATIONS[name].name,)
    return Operator(named(planner, name, doc), (*types.REAL, *_SIGNED * integers), rounding)


abs = _unary(
    "abs",
    integers=True,
    doc="""Return `|x|`, value by value.

    Quantized values go through a table, in which an undefined result is the zero point. Signed integers wrap.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.abs(jnp.array([-2, 3])).tolist()
    [2, 3]
    """,
)
negative = _unary(
    "negative",
    integers=True,
    doc="""Return `-x`, value by value.

    Quantized values go through a table, in which an undefined result is the zero point. Signed integers wrap.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.negative(jnp.array([-2, 3])).tolist()
    [2, -3]
    """,
)
exp = _unary(
    "exp",
    doc="""Return `e ** x`, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.exp(jnp.array([0.0])).tolist()
    [1.0]
    """,
)
log = _unary(
    "log",
    doc="""Return the natural logarithm of `x`, value by value.

    Quantized values go through a table. A negative one gives the lowest value, or in ACL's 8-bit table the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.log(jnp.array([1.0])).tolist()
    [0.0]
    """,
)
sqrt = _unary(
    "sqrt",
    doc="""Return `x ** 0.5`, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.sqrt(jnp.array([4.0])).tolist()
    [2.0]
    """,
)
rsqrt = _unary(
    "rsqrt",
    doc="""Return `x ** -0.5`, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.rsqrt(jnp.array([float('inf')])).tolist()
    [0.0]
    """,
)
sin = _unary(
    "sin",
    doc="""Return the sine of `x` in radians, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.sin(jnp.array([0.0])).tolist()
    [0.0]
    """,
)
cos = _unary(
    "cos",
    doc="""Return the cosine of `x` in radians, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.cos(jnp.array([0.0])).tolist()
    [1.0]
    """,
)
floor = _unary(
    "floor",
    doc="""Return the largest whole number that is at most `x`, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.floor(jnp.array([-0.5, 1.5])).tolist()
    [-1.0, 1.0]
    """,
)
ceil = _unary(
    "ceil",
    doc="""Return the smallest whole number that is at least `x`, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.ceil(jnp.array([-1.5, 0.5])).tolist()
    [-1.0, 1.0]
    """,
)
round = _unary(
    "round",
    doc="""Return the nearest whole number, with ties to even, value by value.

    Quantized values go through a table, in which an undefined result is the zero point.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.round(jnp.array([0.5, 1.5])).tolist()
    [0.0, 2.0]
    """,
)
