"""A dynamic-range fully connected layer whose weights have a scale for each block of inputs."""

from typing import Any

import jax

from jacl.core import dtypes
from jacl.core.annotations import LikeInput
from jacl.core.config import Activation, Config, config
from jacl.core.errors import require
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_plain, require_shape
from jacl.kernels import formats
from jacl.kernels.bundle import Bundle
from jacl.kernels.layouts import Weights
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Contraction
from jacl.ops.linear.layer_shape import LayerShape, RowLayout
from jacl.ops.linear.planning import contract, contract_prepared
from jacl.ops.linear.weighted import WeightedPlan, concrete, weighted_operator
from jacl.profiles import Profile, operations, profile_named
from jacl.profiles.facts import DynamicRangeContraction


@config
class BlockwiseConfig(Config):
    """Options of `blockwise_fully_connected`.

    Attributes:
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        profile: The runtime whose quantization of the rows to follow.
    """

    activation: Activation = None
    profile: Profile = "acl"


@weighted_operator(("float32",), returns=LikeInput, rounding=("dynamic range",))
def blockwise_fully_connected(
    x: Spec,
    w: Spec,
    scales: Spec | None = None,
    bias: Spec | None = None,
    *,
    config: BlockwiseConfig = BlockwiseConfig(),
) -> Plan:
    """Return `x @ (w * scales).T + bias`, where each block of a row of `w` has its own scale.

    `x` is `[..., K]`, `w` is plain int4 or int8 `[N, K]`, and `scales` are floats `[N, blocks]`. Each row of `x` is
    first quantized to int8 with a zero point, as in other dynamic-range layers. The sums are float32.
    `prepare(x, w, scales, bias)` packs the weights once, which saves most of the time for a few rows.

    >>> import jacl, jax.numpy as jnp
    >>> x, w, scales = jnp.float32([255, 0, 1, 2]), jnp.int8([[1, 1, 7, -8]]), jnp.float32([[1, 0.5]])
    >>> jacl.blockwise_fully_connected(x, w, scales).tolist()
    [250.5]
    """
    require_plain("w", w, [dtypes.INT4, dtypes.INT8])
    require(w.ndim == 2 and 0 not in w.shape, "w", w, "it must have rank 2, [outputs, inputs], and not be empty")
    require(x.shape[-1:] == w.shape[1:], "x", x, f"its last axis must match the {w.shape[1]} inputs of w")
    require(scales is not None, "scales", None, "only prepared weights hold their own")
    assert scales is not None
    require_plain("scales", scales, [dtypes.FLOAT32, dtypes.FLOAT16, dtypes.BFLOAT16])
    fits = scales.shape[:-1] == w.shape[:1] and scales.shape[1] > 0 and w.shape[1] % scales.shape[1] == 0
    require(fits, "scales", scales, f"it must be [{w.shape[0]}, blocks], and the blocks must divide {w.shape[1]}")
    if bias is not None:
        require_plain("bias", bias, [dtypes.FLOAT32])
        require_shape("bias", bias, w.shape[:1], "a value for each output")
    facts = DynamicRangeContraction(
        dtype=x.dtype,
        is_convolution=False,
        is_depthwise=False,
        is_pointwise=True,
        has_channel_scales=True,
        asymmetric_inputs=True,
        transposition=None,
    )
    rule = profile_named(config.profile).rule(operations.DYNAMIC_RANGE, facts)
    output = x._replace(shape=(*x.shape[:-1], w.shape[0]))
    layout = RowLayout(x.shape[:-1])
    layer = LayerShape("fully_connected", layout, "OI", output.shape, layout.window)
    blocks = formats.Blocks(w.dtype, w.shape[1] // scales.shape[1])
    problem = layer.problem(formats.DynamicRange(x.dtype, rule), blocks, w, activation=config.activation)

    def pack(w: Any, scales: Any, bias: Any) -> Bundle:
        w, scales, bias = concrete(w, scales, bias)
        return layer.prepare(problem, x, Parameters(Weights(w, layer.weights(w.shape)), bias, scales=scales))

    compute, apply = (compiled(function, layer=layer, problem=problem) for function in (_multiply, contract_prepared))
    return WeightedPlan(output, compute, (), layer.task(problem, x), pack=pack, apply=apply)


def _multiply(
    x: jax.Array, w: jax.Array, scales: jax.Array, bias: jax.Array | None, *, layer: LayerShape, problem: Contraction
) -> jax.Array:
    return contract(x, w, bias, {"scales": scales}, layer=layer, problem=problem)
