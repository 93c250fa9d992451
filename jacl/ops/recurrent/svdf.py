"""SVDF: a low-rank convolution over time, as in keyword-spotting models."""

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.rules.output_stage import OutputStage, activate
from jacl.arithmetic.steps.multipliers import product_multiplier
from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Activation, Config, Count, Flag, Output, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.sharding import reshape
from jacl.core.spec import Spec, abstract, per_tensor, require_like, require_plain, require_shape, result_like
from jacl.ops.linear.matrix import FullyConnectedConfig, fully_connected
from jacl.ops.quantization.conversion import dequantize


@config
class SvdfConfig(Config):
    """Options of `svdf`.

    Attributes:
        rank: How many neighbouring filters add up to each output.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the input.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """

    rank: Count = 1
    activation: Activation = None
    output: Output = None
    asymmetric_inputs: Flag = False


@operator((*types.FLOATS, "qint8"), returns=tuple[LikeInput, LikeInput])
def svdf(
    x: Spec, feature: Spec, time: Spec, state: Spec, bias: Spec | None = None, *, config: SvdfConfig = SvdfConfig()
) -> Plan:
    """Take one step of a low-rank convolution over time, and return `(result, state)`.

    `x @ feature.T` joins the end of each filter's memory in `state`, which is `[batch, filters * memory]`. The
    `[filters, memory]` weights `time` sum each memory, and `rank` neighbouring filters add up to an output.

    float32 values may have int8 weights. int8 values take int16 or int8 for both `time` and `state`, and an int32 bias.

    >>> import jacl, jax.numpy as jnp
    >>> x, feature, time = jnp.array([[3.0]]), jnp.ones((1, 1)), jnp.array([[10.0, 1.0]])
    >>> [array.tolist() for array in jacl.svdf(x, feature, time, jnp.array([[1.0, 2.0]]))]
    [[[23.0]], [[2.0, 3.0]]]
    """
    require(x.ndim == 2, "x", x, "it must be [batch, inputs]")
    options = FullyConnectedConfig(asymmetric_inputs=config.asymmetric_inputs, profile="litert")
    batch, filters = fully_connected.validate(abstract(x), abstract(feature), config=options).shape
    require(
        time.ndim == 2 and time.shape[0] == filters and time.shape[1] != 0,
        "time",
        time,
        f"it must be [{filters}, memory]",
    )
    require(filters % config.rank == 0, "rank", config.rank, f"it must divide the {filters} filters")
    require_shape("state", state, (batch, filters * time.shape[1]), "each sample's memory of each filter")
    output = result_like(x, config.output, (batch, filters // config.rank))
    if bias is not None:
        require_shape("bias", bias, output.shape[1:], "one for each output")
        require_plain("bias", bias, [x.dtype if x.quantization is None else dtypes.INT32])
    compute = compiled(_svdf, specs=(x, feature, time), options=options, config=config)
    if x.quantization is None:
        require_like("state", state, "x", x)
        require_like("time", time, "feature", feature)
        return Plan((output, state), compute, (None,))
    types.require_type("state", state, ("qint16", "qint8"))
    require_like("time", time, "state", state)
    named = {"x": x, "feature": feature, "time": time, "state": state, "output": output}
    scales = [per_tensor(name, spec).scale for name, spec in named.items()]
    require(per_tensor("time", time).zero_point == 0, "time", time, "it must have zero point 0")
    remember = OutputStage.with_double_rounding(state, product_multiplier(np.float32, scales[0], scales[1], scales[3]))
    emit = OutputStage.with_double_rounding(output, product_multiplier(np.float32, *scales[2:]), config.activation)
    return Plan((output, state), compute, ((remember, emit),))


def _svdf(
    x: jax.Array,
    feature: jax.Array,
    time: jax.Array,
    state: jax.Array,
    bias: jax.Array | None,
    stages: tuple[OutputStage, OutputStage] | None,
    *,
    specs: tuple[Spec, Spec, Spec],
    options: FullyConnectedConfig,
    config: SvdfConfig,
) -> tuple[jax.Array, jax.Array]:
    newest = fully_connected(specs[0].wrap(x), specs[1].wrap(feature), config=options)
    newest = newest if stages is None else evaluate(stages[0], newest)
    memory = jnp.concatenate([state.reshape(x.shape[0], *time.shape)[..., 1:], newest[..., None]], -1)
    if stages is None:
        wide = dtypes.accumulator(x.dtype)
        terms, time = memory.astype(wide), time if specs[2].quantization is None else dequantize(specs[2].wrap(time))
    else:
        wide, terms = dtypes.INT32, memory.astype(np.int32) - stages[0].zero_point
    grouped = x.shape[0], len(time) // config.rank, config.rank * time.shape[1]
    products = reshape(terms * time[None].astype(wide), grouped)
    sums = products.sum(-1, wide) + (0 if bias is None else bias[None].astype(wide))
    y = activate(sums, config.activation).astype(x.dtype) if stages is None else evaluate(stages[1], sums)
    return y, memory.reshape(state.shape)
