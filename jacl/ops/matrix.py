"""Matrix products: fully connected layers, `matmul`, and GEMMLowp's low-level form."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jacl.arithmetic.profiles import Profile
from jacl.core import dtypes
from jacl.core.config import Activation, Config, Flag, Int32, Output, Precision, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, broadcast_shapes, require_plain
from jacl.kernels.problems import Convolution, ZeroPoints
from jacl.ops.layer import Layer, RowLayout, integer_product, plan_layer
from jacl.ops.weighted import WeightedPlan, weighted_operator


@config
class FullyConnectedConfig(Config):
    """Options of `fully_connected`. The fields mean what they do in `Conv2dConfig`."""

    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    precision: Precision = "highest"


@config
class MatmulConfig(Config):
    """Options of `matmul`. `transpose_a` and `transpose_b` swap an operand's last two axes first.

    The other fields mean what they do in `Conv2dConfig`.
    """

    transpose_a: Flag = False
    transpose_b: Flag = False
    activation: Activation = None
    output: Output = None
    profile: Profile = "acl"
    precision: Precision = "highest"


@config
class GemmlowpConfig(Config):
    """Options of `gemmlowp`. The offsets are added, as in ACL: an offset is minus a zero point."""

    a_offset: Int32 = 0
    b_offset: Int32 = 0


@weighted_operator
def fully_connected(
    x: Spec, w: Spec, bias: Spec | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig()
) -> WeightedPlan:
    """Return `x @ w.T + bias`, for `x` of shape `[..., K]` and `w` of shape `[N, K]`.

    Dtypes and quantization are those of `conv2d`.

    >>> import jacl, jax.numpy as jnp
    >>> x = jacl.QuantizedArray(jnp.array([130, 125], jnp.uint8), jacl.Quantization(1.0, 128))
    >>> w = jacl.QuantizedArray(jnp.array([[7, 1]], jnp.uint8), jacl.Quantization(1.0, 3))
    >>> jacl.fully_connected(x, w).tolist()
    [14]
    """
    require(w.ndim == 2, "w", w, "it must have rank 2: [outputs, inputs]")
    require(x.shape[-1:] == w.shape[1:], "x", x, f"its last axis must match the {w.shape[1]} inputs of w")
    layout = RowLayout(x.shape[:-1])
    layer = Layer("fully_connected", Convolution(layout.window), layout, "OI", (*layout.leading, w.shape[0]))
    return plan_layer(layer, x, w, bias, config)


@operator()
def matmul(a: Spec, b: Spec, *, config: MatmulConfig = MatmulConfig()) -> Plan:
    """Return `a @ b`, for `[..., M, K]` and `[..., K, N]`. Leading axes broadcast as in NumPy.

    Dtypes and quantization are those of `conv2d`, with `b` as the weights: it may have a scale for each
    of its `N` columns.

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


@operator()
def gemmlowp(a: Spec, b: Spec, *, config: GemmlowpConfig = GemmlowpConfig()) -> Plan:
    """Return `(a + a_offset) @ (b + b_offset)` in int32, wrapping, for plain 8-bit arrays.

    Each operand is uint8 or int8. Leading axes broadcast as in NumPy. It runs as one signed dot, and an
    offset contribution from the row sums of `a` and the column sums of `b`.

    >>> import jacl, jax.numpy as jnp
    >>> a, b = jnp.array([[250, 240]], jnp.uint8), jnp.array([[120], [110]], jnp.int8)
    >>> jacl.gemmlowp(a, b, config=jacl.GemmlowpConfig(a_offset=-200)).tolist()
    [[10400]]
    """
    require_plain("a", a, dtypes.BYTES)
    require_plain("b", b, dtypes.BYTES)
    layer, batch = _product_layer(a, b, transpose_a=False, transpose_b=False)
    zeros = ZeroPoints.of(-config.a_offset, -config.b_offset, b.dtype)
    low, high = dtypes.limits(b.dtype)
    product = integer_product(layer, wild_offset=not low <= -config.b_offset <= high)
    compute = compiled(_batched_product, product=product, batch=batch, transpose_a=False)
    return Plan(Spec((*batch, *layer.output_shape), dtypes.INT32), compute, (zeros, None))


def _product_layer(a: Spec, b: Spec, transpose_a: bool, transpose_b: bool) -> tuple[Layer, tuple[int, ...]]:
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
    return Layer("matmul", Convolution(layout.window), layout, "OI" if transpose_b else "IO", shape, ("a", "b")), mapped


def _batched_product(
    a: jax.Array, b: jax.Array, *operands: Any, product: Callable[..., Any], batch: tuple[int, ...], transpose_a: bool
) -> jax.Array:
    def multiply(a: jax.Array, b: jax.Array) -> jax.Array:
        return product(a.mT if transpose_a else a, b, None, *operands)

    if not batch:
        return multiply(a, b)
    for _ in batch:
        multiply = jax.vmap(multiply)
    return multiply(jnp.broadcast_to(a, (*batch, *a.shape[-2:])), jnp.broadcast_to(b, (*batch, *b.shape[-2:])))
