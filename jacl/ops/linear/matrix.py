"""Matrix products: fully connected layers, `matmul`, and GEMMLowp's low-level form."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.arrays import as_int32
from jacl.arithmetic.rules.output_stage import activate
from jacl.core import dtypes, types
from jacl.core.annotations import DependsOnConfig
from jacl.core.config import Activation, Config, DType, Flag, Int32, Output, Precision, Real, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, broadcast_shapes, require_plain
from jacl.kernels.dispatch import formula_plan
from jacl.kernels.parameters import offset_of
from jacl.ops.linear.contraction import integer_product, plan_float, plan_layer
from jacl.ops.linear.layer_shape import LayerShape, RowLayout
from jacl.ops.linear.quantized_operand import FullyConnectedOperator, MatrixOperator
from jacl.ops.linear.weighted import WeightedPlan
from jacl.profiles import Profile


@config
class FullyConnectedConfig(Config):
    """Options of `fully_connected`.

    Attributes:
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        accumulator: int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """

    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    precision: Precision = "highest"
    accumulator: DType = None
    asymmetric_inputs: Flag = False


@config
class MatmulConfig(Config):
    """Options of `matmul`.

    Attributes:
        transpose_a: Whether to swap the last two axes of `a` first.
        transpose_b: Whether to swap the last two axes of `b` first.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """

    transpose_a: Flag = False
    transpose_b: Flag = False
    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    precision: Precision = "highest"
    asymmetric_inputs: Flag = False


@config
class GemmConfig(Config):
    """Options of `gemm`.

    Attributes:
        alpha: The factor on the product.
        beta: The factor on `c`.
        transpose_a: Whether to swap the last two axes of `a` first.
        transpose_b: Whether to swap the last two axes of `b` first.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
    """

    alpha: Real = 1.0
    beta: Real = 1.0
    transpose_a: Flag = False
    transpose_b: Flag = False
    activation: Activation = None
    precision: Precision = "highest"


@config
class GemmlowpConfig(Config):
    """Options of `gemmlowp`.

    Attributes:
        a_offset: What is added to each value of `a`, as in ACL: minus its zero point.
        b_offset: What is added to each value of `b`.
    """

    a_offset: Int32 = 0
    b_offset: Int32 = 0


_ROUNDING = "fully_connected", "fully_connected in int32", "dynamic range"


@functools.partial(FullyConnectedOperator, types=types.REAL, rounding=_ROUNDING, returns=DependsOnConfig)
def fully_connected(
    x: Spec, w: Spec, bias: Spec | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig()
) -> WeightedPlan:
    """Return `x @ w.T + bias`, for `x` of shape `[..., K]` and `w` of shape `[N, K]`.

    Floats give floats. `QuantizedArray`s take an int32 bias in units of `x_scale * w_scale`, and the weights may have a
    scale for each output. float32 `x` with int8 weights is quantized row by row. Both may be int16.
    `conv2d` lists the other dtypes. With float `x`, `w` may be a `QuantizedWeight` from `quantize_weights`.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([130, 125], jnp.uint8), jacl.Quantization(1.0, 128))
    >>> w = jacl.QuantizedArray(jnp.array([[7, 1]], jnp.uint8), jacl.Quantization(1.0, 3))
    >>> jacl.fully_connected(x, w).tolist()
    [14]
    """
    require(w.ndim == 2, "w", w, "it must have rank 2: [outputs, inputs]")
    require(x.shape[-1:] == w.shape[1:], "x", x, f"its last axis must match the {w.shape[1]} inputs of w")
    layout = RowLayout(x.shape[:-1])
    layer = LayerShape("fully_connected", layout, "OI", (*layout.leading, w.shape[0]), layout.window)
    return plan_layer(layer, x, w, bias, config)


@functools.partial(MatrixOperator, types=types.REAL, rounding=("matmul", "dynamic range"), returns=DependsOnConfig)
def matmul(a: Spec, b: Spec, *, config: MatmulConfig = MatmulConfig()) -> Plan:
    """Return `a @ b`, for `[..., M, K]` and `[..., K, N]`. Leading axes broadcast as in NumPy.

    Dtypes and quantization are those of `conv2d`, with `b` as the weights: it may have a scale for each
    of its `N` columns. Both may be int16. With float `a`, `b` may be a `QuantizedWeight` from `quantize_weights`.

    >>> import jacl, jax.numpy as jnp
    >>> a = jacl.QuantizedArray(jnp.array([[100, 50]], jnp.int8), jacl.Quantization(0.5))
    >>> b = jacl.QuantizedArray(jnp.array([[2], [3]], jnp.int8), jacl.Quantization(1.0))
    >>> jacl.matmul(a, b, config=jacl.MatmulConfig(output=jacl.Quantization(5.0))).values.tolist()
    [[35]]
    """
    layer, batch = _product_layer(a, b, config.transpose_a, config.transpose_b)
    if b.quantization is not None and b.quantization.axis is not None:
        require(b.quantization.axis >= -2, "b", b, "its scales must run along the columns of the result")
    plan = plan_layer(layer, a, b._replace(shape=b.shape[-2:]), None, config)
    compute = compiled(_batched_product, product=plan.compute, batch=batch, transpose_a=config.transpose_a)
    return Plan(plan.output._replace(shape=(*batch, *layer.output_shape)), compute, plan.operands)


@operator(types.FLOATS)
def gemm(a: Spec, b: Spec, c: Spec | None = None, *, config: GemmConfig = GemmConfig()) -> Plan:
    """Return `alpha * (a @ b) + beta * c`. Leading axes broadcast, and `c` broadcasts to the product.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.gemm(jnp.ones((1, 3)), jnp.ones((3, 2)), jnp.array([0.0, 1.0]), config=jacl.GemmConfig(alpha=2)).tolist()
    [[6.0, 7.0]]
    """
    require_plain("b", b, [a.dtype])
    layer, batch = _product_layer(a, b, config.transpose_a, config.transpose_b)
    shape = (*batch, *layer.output_shape)
    if c is not None:
        require_plain("c", c, [a.dtype])
        rule = "it must broadcast to the product's"
        require(broadcast_shapes(shape, c.shape, "the shape of c", rule) == shape, "c", c, f"{rule} {shape}")
    options, is_half = MatmulConfig(precision=config.precision), a.dtype.itemsize == 2
    plan = plan_float(layer, a, b._replace(shape=b.shape[-2:]), None, options, keeps_float32=is_half)
    product = compiled(_batched_product, product=plan.compute, batch=batch, transpose_a=config.transpose_a)
    terms = [Spec(shape, dtypes.accumulator(a.dtype)), *([] if c is None else [c])]
    finish = formula_plan(Spec(shape, a.dtype), _scaled_sum, terms, config=config, dtype=a.dtype)
    return Plan(finish.output, compiled(_gemm, product=product, finish=finish.compute))


def _gemm(
    a: jax.Array, b: jax.Array, c: jax.Array | None, *, product: Callable[..., Any], finish: Callable[..., jax.Array]
) -> jax.Array:
    return finish(product(a, b), *([] if c is None else [c]))


def _scaled_sum(product: jax.Array, c: jax.Array | None = None, *, config: GemmConfig, dtype: np.dtype) -> jax.Array:
    y = product if config.alpha == 1 else config.alpha * product
    if c is not None:
        y = y + config.beta * jnp.broadcast_to(c.astype(y.dtype), y.shape)
    return activate(y, config.activation).astype(dtype)


@operator(("int8", "uint8"))
def gemmlowp(a: Spec, b: Spec, *, config: GemmlowpConfig = GemmlowpConfig()) -> Plan:
    """Return `(a + a_offset) @ (b + b_offset)` in int32, wrapping, for plain 8-bit arrays.

    Each operand is uint8 or int8. Leading axes broadcast as in NumPy. It runs as one signed dot, and an
    offset contribution from the row sums of `a` and the column sums of `b`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.array([[250, 240]], jnp.uint8), jnp.array([[120], [110]], jnp.int8)
    >>> jacl.gemmlowp(a, b, config=jacl.GemmlowpConfig(a_offset=-200)).tolist()
    [[10400]]
    """
    require_plain("b", b, dtypes.BYTES)
    layer, batch = _product_layer(a, b, transpose_a=False, transpose_b=False)
    compute = compiled(_batched_product, product=integer_product(layer, a, b), batch=batch, transpose_a=False)
    fields = {"x_zero_point": as_int32(-config.a_offset), "offset": offset_of(-config.b_offset, b.dtype)}
    return Plan(Spec((*batch, *layer.output_shape), dtypes.INT32), compute, (fields,))


def _product_layer(a: Spec, b: Spec, transpose_a: bool, transpose_b: bool) -> tuple[LayerShape, tuple[int, ...]]:
    """Return the layer that multiplies by one matrix of `b`, and the batch shape over which it is mapped."""
    for name, operand in (("a", a), ("b", b)):
        require(operand.ndim >= 2, name, operand, "it must have rank 2 or more")
    rows, depth = a.shape[:-3:-1] if transpose_a else a.shape[-2:]
    b_depth, columns = b.shape[:-3:-1] if transpose_b else b.shape[-2:]
    require(depth == b_depth, "b", b, f"its contracted axis must have length {depth}, like that of a ({a})")
    require(0 not in b.shape[-2:], "b", b, "its matrices must not be empty")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2], "the batch shape of b", "it must broadcast with")
    # A single matrix b serves all rows of a at once.
    layout, mapped = (RowLayout((*batch, rows)), ()) if b.ndim == 2 else (RowLayout((rows,)), batch)
    shape = (*layout.leading, columns)
    return LayerShape("matmul", layout, "OI" if transpose_b else "IO", shape, layout.window, names=("a", "b")), mapped


def _batched_product(
    a: jax.Array,
    b: jax.Array,
    *operands: object,
    product: Callable[..., jax.Array],
    batch: tuple[int, ...],
    transpose_a: bool,
) -> jax.Array:
    def multiply(a: jax.Array, b: jax.Array) -> jax.Array:
        return product(a.mT if transpose_a else a, b, None, *operands)

    if not batch:
        return multiply(a, b)
    for _ in batch:
        multiply = jax.vmap(multiply)
    return multiply(jnp.broadcast_to(a, (*batch, *a.shape[-2:])), jnp.broadcast_to(b, (*batch, *b.shape[-2:])))
