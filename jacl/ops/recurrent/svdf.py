"""SVDF: a low-rank convolution over time, as in keyword-spotting models."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.rules.elementwise import Plain
from jacl.arithmetic.rules.output_stage import AfterBias, OutputStage, activate
from jacl.arithmetic.steps.multipliers import product_multiplier
from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Activation, Config, Count, Flag, Output, activation_range, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.sharding import reshape
from jacl.core.spec import Spec, abstract, per_tensor, require_like, require_plain, require_shape, result_like
from jacl.kernels.bundle import Bundle
from jacl.kernels.dispatch import dispatch_all, formula_plan, map_plan
from jacl.kernels.recurrence import ClampFloats, Svdf, SvdfRules
from jacl.ops.linear.matrix import FullyConnectedConfig, fully_connected
from jacl.ops.movement.joining import ConcatenateConfig, concatenate
from jacl.ops.movement.moves import Moves
from jacl.ops.quantization.conversion import dequantize
from jacl.ops.recurrent.sequences import product_config
from jacl.ops.reduction.reduce import ReduceConfig, reduce_sum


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
    options = product_config(config.asymmetric_inputs)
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
    wide = dtypes.accumulator(x.dtype) if x.quantization is None else dtypes.INT32
    sums, memory = Spec(output.shape, wide), Spec((batch, *time.shape), state.dtype)
    biases = [] if bias is None else [bias._replace(shape=(1, *bias.shape))]
    if x.quantization is None:
        require_like("state", state, "x", x)
        require_like("time", time, "feature", feature)
        factors, zero_point, remember = Spec((1, *time.shape), x.dtype), [], None
        emit = formula_plan(output, _activated, [sums, *biases], activation=config.activation, dtype=x.dtype)
    else:
        first, last = _stages(x, feature, time, state, output, config.activation)
        factors, zero_point = Spec((1, *time.shape), time.dtype), [first.zero_point]
        remember = map_plan(state._replace(shape=(batch, filters)), first, [Spec((batch, filters), wide)])
        emit = map_plan(output, AfterBias(last) if biases else last, [sums, *biases])
    weigh = formula_plan(memory._replace(dtype=wide), _weighed, [memory, factors, *[Spec((), wide)] * len(zero_point)])
    steps = remember and remember.compute, weigh.compute, emit.compute
    compute = compiled(_svdf, specs=(x, feature, time), options=options, rank=config.rank, steps=steps)
    results = tuple(jax.ShapeDtypeStruct(spec.shape, spec.dtype) for spec in (output, state))
    problem = Svdf(compiled(_by_steps, compute=compute), results, config.rank)
    compute = compiled(
        _dispatch, problem=problem, specs=(x, feature, time, state, output), activation=config.activation
    )
    return Plan((output, state), compute, ((remember and remember.operands, zero_point, emit.operands),))


def _dispatch(*arguments: Any, problem: Svdf, specs: tuple[Spec, ...], activation: Activation) -> tuple[jax.Array, ...]:
    (*inputs, bias, operands), (x, feature, time, state, output) = arguments, specs
    if x.quantization is None:
        rules = SvdfRules(Plain(), ClampFloats(*activation_range(activation)))
    else:
        zero_points = tuple(int(per_tensor("an array", spec).zero_point) for spec in (x, feature, state))
        rules = SvdfRules(*_stages(x, feature, time, state, output, activation), zero_points)
    return tuple(dispatch_all(problem, inputs, Bundle.of((bias, rules, operands))))


def _by_steps(*arguments: Any, compute: Callable[..., Any]) -> Any:
    *arrays, _, operands = arguments
    return compute(*arrays, operands)


def _stages(
    x: Spec, feature: Spec, time: Spec, state: Spec, output: Spec, activation: Activation
) -> tuple[OutputStage, OutputStage]:
    """Return the stages from sums to the state, and to the result."""
    types.require_type("state", state, ("qint16", "qint8"))
    require_like("time", time, "state", state)
    named = {"x": x, "feature": feature, "time": time, "state": state, "output": output}
    scales = [per_tensor(name, spec).scale for name, spec in named.items()]
    require(per_tensor("time", time).zero_point == 0, "time", time, "it must have zero point 0")
    remember = OutputStage.with_double_rounding(state, product_multiplier(np.float32, scales[0], scales[1], scales[3]))
    return remember, OutputStage.with_double_rounding(output, product_multiplier(np.float32, *scales[2:]), activation)


def _weighed(memory: jax.Array, time: jax.Array, zero_point: jax.Array | None = None) -> jax.Array:
    wide = dtypes.accumulator(memory.dtype) if zero_point is None else dtypes.INT32
    return (memory.astype(wide) if zero_point is None else memory.astype(wide) - zero_point) * time.astype(wide)


def _activated(sums: jax.Array, bias: jax.Array | None = None, *, activation: Activation, dtype: np.dtype) -> jax.Array:
    return activate(sums if bias is None else sums + bias.astype(sums.dtype), activation).astype(dtype)


def _svdf(
    x: jax.Array,
    feature: jax.Array,
    time: jax.Array,
    state: jax.Array,
    bias: jax.Array | None,
    operands: Sequence[Any],
    *,
    specs: tuple[Spec, Spec, Spec],
    options: FullyConnectedConfig,
    rank: int,
    steps: Sequence[Any],
) -> tuple[jax.Array, jax.Array]:
    (remember, weigh, emit), batch = steps, x.shape[0]
    newest = fully_connected(specs[0].wrap(x), specs[1].wrap(feature), config=options)
    if remember is not None:
        newest = remember(newest, *operands[0])
    elif specs[2].quantization is not None:
        time = dequantize(specs[2].wrap(time))
    memories = state.reshape(batch, *time.shape)
    older = Moves.of(Spec(memories.shape, state.dtype)).take(2, range(1, time.shape[1])).plan().compute(memories)
    memory = concatenate([older, newest[..., None]], config=ConcatenateConfig(axis=2))
    products = reshape(weigh(memory, time[None], *operands[1]), (batch, len(time) // rank, rank * time.shape[1]))
    sums = reduce_sum(products, config=ReduceConfig(axis=2))
    return emit(sums, *([] if bias is None else [bias[None]]), *operands[2]), memory.reshape(state.shape)
