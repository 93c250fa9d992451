"""Elementwise arithmetic on two arrays."""

import math
from collections.abc import Callable, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules import binary
from jacl.arithmetic.rules.elementwise import Plain
from jacl.arithmetic.rules.linear_sum import with_linear_sum
from jacl.arithmetic.rules.output_stage import Clamped, activate
from jacl.arithmetic.steps import integers
from jacl.core import dtypes, types
from jacl.core.config import Activation, Config, DType, Output, Overflow, Positive, activation_range, config
from jacl.core.errors import require
from jacl.core.operator import Operator, named, operator
from jacl.core.plan import Plan
from jacl.core.spec import Spec, broadcast_shapes, require_like, require_single_scale, require_symmetric, result_like
from jacl.kernels.dispatch import formula_plan, map_plan, materialized_map
from jacl.profiles import Profile, operations, profile_named

_ON_FLOATS: Mapping[str, Callable[[jax.Array, jax.Array], jax.Array]] = {
    "add": jnp.add,
    "subtract": jnp.subtract,
    "multiply": jnp.multiply,
    "divide": jnp.divide,
    "floor_divide": integers.floor_divide_floats,
    "minimum": jnp.minimum,
    "maximum": jnp.maximum,
    "squared_difference": lambda a, b: jnp.square(a - b),
    "power": jnp.power,
    "prelu": lambda a, b: jnp.where(a >= 0, a, a * b),
}
_OPERATIONS = {
    "add": operations.ADD,
    "subtract": operations.ADD,
    "multiply": operations.MULTIPLY,
    "divide": operations.DIVIDE,
    "squared_difference": operations.SQUARED_DIFFERENCE,
    "prelu": operations.PRELU,
}
_PLAIN = (*types.FLOATS, *types.INTEGERS)


@config
class ElementwiseConfig(Config):
    """Options of `add`, `subtract`, `divide` and the other arithmetic on two arrays.

    Attributes:
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the first operand.
        profile: The runtime whose rounding to follow.
        overflow: "saturate" or "wrap", for plain integers. 64-bit ones and powers can only wrap.
        dtype: A wider dtype for the result of plain integers. By default it is the one that holds both operands.
    """

    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    overflow: Overflow = "saturate"
    dtype: DType = None


@config
class MultiplyConfig(ElementwiseConfig):
    """Options of `multiply`.

    Attributes:
        activation: A fused clamp, as in `Conv2dConfig`.
        output: The quantization of the result. If None, it is that of the first operand.
        profile: The runtime whose rounding to follow.
        overflow: "saturate" or "wrap", for plain integers. 64-bit ones and powers can only wrap.
        dtype: A wider dtype for the result of plain integers. By default it is the one that holds both operands.
        scale: A factor on the product. Plain integers take 1/255, or `2**-n` for `n` up to 15.
    """

    scale: Positive = 1.0


def _plan(name: str, a: Spec, b: Spec, config: ElementwiseConfig, scale: float = 1.0) -> Plan:
    shape = broadcast_shapes(a.shape, b.shape, "the shape of b", "it must broadcast with")
    output = result_like(a, config.output, shape)
    if types.type_of(a) in types.INTEGERS:
        return _plan_integers(name, a, b, output, config, scale)
    takes_bytes = name == "prelu" and (types.type_of(a), types.type_of(b)) == ("qint16", "qint8")
    require_like("b", b, "a", a._replace(dtype=b.dtype) if takes_bytes else a)
    require(config.dtype is None, "dtype", config.dtype, "it is for plain integers")
    require(config.overflow == "saturate", "overflow", config.overflow, "only plain integers wrap")
    if a.quantization is None:
        return formula_plan(output, _combine_floats, [a, b], name=name, activation=config.activation, scale=scale)
    for argument, spec in (("a", a), ("b", b), ("output", output)):
        require_symmetric(argument, spec)
        if name in ("add", "subtract", "multiply", "divide"):
            require_single_scale(argument, spec)
    if name in ("minimum", "maximum") and a.quantization == b.quantization == output.quantization:
        return map_plan(output, Clamped.to(output, Plain(name), config.activation), [a, b])
    operands = binary.Operands.of(a, b, output, -1.0 if name == "subtract" else scale)
    stored = with_linear_sum(Clamped.to(output, _rule(name, operands, config.profile), config.activation), operands)
    # XLA would compute a whole chain of residual sums again in each consumer.
    return map_plan(output, stored, [a, b], materialized_map)


def _rule(name: str, operands: binary.Operands, profile: str) -> Rule:
    if name in ("minimum", "maximum"):  # Only ACL takes operands whose quantizations differ.
        with np.errstate(over="ignore"):
            return binary.RealOperation.of(operands, name)
    return profile_named(profile).rule(_OPERATIONS[name], operands)


def _plan_integers(name: str, a: Spec, b: Spec, output: Spec, config: ElementwiseConfig, scale: float) -> Plan:
    types.require_type("b", b, types.INTEGERS)
    common = np.promote_types(a.dtype, b.dtype)
    dtype = common if config.dtype is None else np.dtype(config.dtype)
    is_usable = dtype.kind in "iu" and jax.dtypes.canonicalize_dtype(dtype) == dtype
    require(is_usable and np.can_cast(common, dtype), "dtype", dtype, f"it must hold {a.dtype} and {b.dtype} in JAX")
    saturate = config.overflow == "saturate" and name not in ("minimum", "maximum")
    too_wide = common.itemsize == 8 or (name == "multiply" and common == np.uint32)
    rule = f"{name} of {common} can only wrap"
    require(not saturate or not (too_wide or name == "power"), "overflow", config.overflow, rule)
    is_shift = scale <= 1 and math.log2(scale) in range(-15, 1)
    rule = "plain integers of up to 32 bits take 1/255 or 2**-n, for n up to 15"
    require(scale == 1 or ((is_shift or abs(scale - 1 / 255) < 1e-5) and not too_wide), "scale", scale, rule)
    bounds = integers.bounds_within(*activation_range(config.activation), dtype)
    options = {"name": name, "dtype": dtype, "saturate": saturate, "scale": scale if is_shift else 1 / 255}
    return formula_plan(output._replace(dtype=dtype), _combine_integers, [a, b], bounds=bounds, **options)


def _combine_floats(a: jax.Array, b: jax.Array, *, name: str, activation: Activation, scale: float) -> jax.Array:
    wide = dtypes.accumulator(a.dtype)
    result = _ON_FLOATS[name](*jnp.broadcast_arrays(a.astype(wide), b.astype(wide)))
    return activate(result if scale == 1 else result * scale, activation).astype(a.dtype)


def _combine_integers(
    a: jax.Array, b: jax.Array, *, bounds: tuple[int, int], name: str, dtype: np.dtype, saturate: bool, scale: float
) -> jax.Array:
    result = integers.combine(*jnp.broadcast_arrays(a, b), name=name, dtype=dtype, saturate=saturate, scale=scale)
    return jnp.clip(result, *map(result.dtype.type, bounds))


@operator(types.NUMBERS, rounding=("multiply",))
def multiply(a: Spec, b: Spec, *, config: MultiplyConfig = MultiplyConfig()) -> Plan:
    """Return `a * b * scale`. Shapes broadcast.

    For plain integers `scale` is `2**-n`, which truncates towards zero, or 1/255, which rounds as for pixels.

    >>> import jacl, jax.numpy as jnp
    >>> pixels = jnp.array([255, 100], jnp.uint8)
    >>> jacl.multiply(pixels, pixels, config=jacl.MultiplyConfig(scale=1 / 255)).tolist()
    [255, 39]
    """
    return _plan("multiply", a, b, config, config.scale)


def _binary(name: str, kinds: Sequence[str], rounding: tuple[str, ...], doc: str) -> Operator:
    def planner(a: Spec, b: Spec, *, config: ElementwiseConfig = ElementwiseConfig()) -> Plan:
        return _plan(name, a, b, config)

    return Operator(named(planner, name, doc), kinds, rounding)


add = _binary(
    "add",
    types.NUMBERS,
    ("add",),
    doc="""Return `a + b`.

    Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.add(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [-5.0, 8.0]
    """,
)
subtract = _binary(
    "subtract",
    types.NUMBERS,
    ("add",),
    doc="""Return `a - b`.

    Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.subtract(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [-9.0, 4.0]
    """,
)
divide = _binary(
    "divide",
    types.NUMBERS,
    ("divide",),
    doc="""Return `a / b`, which plain integers truncate.

    An integer divided by zero gives zero, and a quantized value saturates. Shapes broadcast as in NumPy. A
    quantized result takes `config.output`, or else the quantization of `a`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.divide(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [-3.5, 3.0]
    """,
)
floor_divide = _binary(
    "floor_divide",
    _PLAIN,
    (),
    doc="""Return `floor(a / b)`.

    An integer divided by zero gives zero. Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.floor_divide(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [-4.0, 3.0]
    """,
)
minimum = _binary(
    "minimum",
    types.NUMBERS,
    (),
    doc="""Return the smaller of `a` and `b`.

    Quantized arrays that share the result's quantization are compared as stored, and others in float32. Shapes
    broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.minimum(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [-7.0, 2.0]
    """,
)
maximum = _binary(
    "maximum",
    types.NUMBERS,
    (),
    doc="""Return the larger of `a` and `b`.

    Quantized arrays that share the result's quantization are compared as stored, and others in float32. Shapes
    broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.maximum(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [2.0, 6.0]
    """,
)
squared_difference = _binary(
    "squared_difference",
    types.NUMBERS,
    ("squared_difference",),
    doc="""Return `(a - b) ** 2`.

    Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.squared_difference(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [81.0, 16.0]
    """,
)
power = _binary(
    "power",
    _PLAIN,
    (),
    doc="""Return `a ** b`.

    A negative power of an integer is zero. Shapes broadcast as in NumPy.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.power(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [49.0, 36.0]
    """,
)
prelu = _binary(
    "prelu",
    types.REAL,
    ("prelu",),
    doc="""Return `a`, or `a * b` where `a` is negative.

    int16 values also take int8 slopes. Shapes broadcast as in NumPy. A quantized result takes `config.output`, or
    else the quantization of `a`.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.prelu(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
    [-14.0, 6.0]
    """,
)
